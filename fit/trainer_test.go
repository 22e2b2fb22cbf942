package fit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

func TestBestWeightsAreThoseOfTheBestEpoch(t *testing.T) {
	validation := generateRows(2, 12, 5, randomBinaryTarget)
	for patience, expected := range map[int]Outcome{100: Finished, 3: StoppedEarly} {
		n := newNetwork(t, 5, nn.BinaryCrossEntropy, nn.Dense(32, nn.ReLU), nn.Dense(1, nn.Sigmoid))
		c := Config{Rate: 0.02, Epochs: 40, Patience: patience}
		trainer := runToEnd(t, newTestTrainer(t, n, generateRows(1, 48, 5, randomBinaryTarget), c, Options{Validation: InMemory(validation)}))
		history := trainer.History()
		best := slices.MinFunc(history, func(a, b Epoch) int { return cmp.Compare(a.Validation, b.Validation) })
		if trainer.Outcome() != expected || trainer.BestEpoch() != best.Epoch || best.Epoch == len(history) || len(history) != min(40, best.Epoch+patience) {
			t.Errorf("%v after %d epochs, keeping %d; the best was %d", trainer.Outcome(), len(history), trainer.BestEpoch(), best.Epoch)
		}
		if actual := computeLoss(trainer.Best(), validation); math.Abs(actual-best.Validation) > 1e-9 {
			t.Errorf("the kept weights have loss %v, and the best epoch %v", actual, best.Validation)
		}
	}
}

func TestScoreSelectsBestEpochAndReducesRate(t *testing.T) {
	scores, rows := []float64{5, 1, 2, 2, 2, 2, 2}, generateRows(1, 20, 2, linearTarget)
	o := Options{Validation: InMemory(rows), Score: func([]float32) (score float64) {
		score, scores = scores[0], scores[1:]
		return score
	}}
	trainer := runToEnd(t, newTestTrainer(t, newRegressor(t, 2), rows, Config{Rate: 0.04, Schedule: Plateau, StepEvery: 2, Epochs: 7}, o))
	var rates []float64
	for _, e := range trainer.History() {
		rates = append(rates, e.Rate)
	}
	if trainer.BestEpoch() != 2 || !slices.Equal(rates, []float64{0.04, 0.04, 0.04, 0.04, 0.02, 0.02, 0.01}) {
		t.Errorf("best epoch %d, rates %v", trainer.BestEpoch(), rates)
	}
}

func TestDivergence(t *testing.T) {
	rows, classes := generateRows(1, 200, 2, linearTarget), generateRows(1, 200, 2, noisyBinaryTarget)
	line := newNetwork(t, 2, nn.Squared, nn.Dense(1, nn.Identity))
	classifier := newNetwork(t, 2, nn.BinaryCrossEntropy, nn.Dense(8, nn.ReLU), nn.Dense(1, nn.Sigmoid))
	for name, c := range map[string]struct {
		n      *nn.Network
		rows   *nn.Batch
		config Config
	}{
		"overflow":             {newRegressor(t, 2), rows, Config{Optimizer: SGD, Rate: 1e6, Epochs: 5}},
		"finite explosion":     {line, rows, Config{Rate: 1e6, Epochs: 5}},
		"classifier":           {classifier, classes, Config{Optimizer: SGD, Rate: 1e6, Epochs: 5}},
		"saturated logistic":   {newNetwork(t, 2, nn.BinaryCrossEntropy, nn.Dense(1, nn.Sigmoid)), classes, Config{Optimizer: SGD, Rate: 1e6, Epochs: 5}},
		"slow growth":          {line, rows, Config{Optimizer: SGD, Rate: 1.3, Batch: 200, Epochs: 8}},
		"only the last update": {line, rows, Config{Optimizer: SGD, Rate: 1e6, Batch: 200, Epochs: 1}},
		"infinite weights":     {line, rows, Config{Optimizer: SGD, Rate: 3e38, Batch: 200, Epochs: 1}},
	} {
		for _, o := range []Options{{}, {Validation: InMemory(c.rows)}} {
			if name == "slow growth" && o.Validation != nil {
				continue // the first epoch's weights are kept, and have not diverged
			}
			trainer := newTestTrainer(t, c.n, c.rows, c.config, o)
			for !trainer.Done() {
				_ = trainer.Step() // the error is repeated below
				if firstNonFinite(trainer.Best().Params) >= 0 || firstNonFinite(trainer.Current().Params) >= 0 {
					t.Fatalf("%s: weights are not finite", name)
				}
			}
			diverged, ok := errors.AsType[*DivergedError](trainer.Step())
			if !ok || diverged.Step != trainer.Progress().Step || trainer.Outcome() != Diverged {
				t.Errorf("%s: %v, with %v", name, trainer.Outcome(), trainer.History())
			}
		}
	}
}

func TestLargeLossesAreNotDivergence(t *testing.T) {
	sorted := generateRows(1, 640, 2, linearTarget)
	for row := 320; row < 640; row++ {
		sorted.Targets[row] += 1e7
	}
	runToEnd(t, newTestTrainer(t, newRegressor(t, 2), sorted, Config{Epochs: 2, InOrder: true}, Options{}))

	unscaled := generateRows(1, 640, 2, noisyBinaryTarget)
	for i := range unscaled.Numbers {
		unscaled.Numbers[i] *= 1e9
	}
	runToEnd(t, newTestTrainer(t, newNetwork(t, 2, nn.BinaryCrossEntropy, nn.Dense(1, nn.Sigmoid)), unscaled, Config{Epochs: 2}, Options{}))

	exact := newNetwork(t, 2, nn.Squared, nn.Dense(1, nn.Identity))
	copy(exact.Params, []float32{2, -1, 0.5})
	runToEnd(t, newTestTrainer(t, exact, generateRows(1, 64, 2, linearTarget), Config{Rate: 0.1, Epochs: 5}, Options{}))
}

func TestHugeBatchEqualsOneStepOfTheLearner(t *testing.T) {
	const rows = 9000
	for _, losses := range [][2]nn.Loss{{nn.Squared, nn.Huber}, {nn.HalfSum, nn.HalfSum}, {nn.Squared, nn.HalfSum}} {
		n := newNetwork(t, 2, nn.Squared, nn.Dense(3, nn.Tanh), nn.Dense(2, nn.Identity))
		n.Spec.Heads = []nn.Head{{Width: 1, Loss: losses[0]}, {Width: 1, Loss: losses[1], Weight: 0.001}}
		b := generateRows(1, rows, 2, linearTarget)
		b.Targets = generateRows(2, 2*rows, 2, linearTarget).Targets
		c := Config{Optimizer: SGD, Rate: 0.1, Clip: 2, Batch: math.MaxInt, Epochs: 1}
		trainer := runToEnd(t, newTestTrainer(t, n, b, c, Options{}))

		learner, err := nn.NewLearner(n, nn.LearnerOptions{Batch: rows})
		testutil.NoError(t, err)
		update, expected := c.InitialUpdate(), make([]float32, len(n.Params))
		loss := learner.Step(b, nn.Dropout{}, &update)
		learner.Export(expected, false)
		learner.Close()
		expectNear(t, trainer.Best().Params, expected, 1e-5)
		expectNear(t, []float32{float32(trainer.Progress().Loss / loss)}, []float32{1}, 1e-4)
	}
}

func TestAverageOverTheWholeRunIsTheMean(t *testing.T) {
	n, rows := newRegressor(t, 2), generateRows(1, 40, 2, noisyLinearTarget)
	c := Config{Rate: 0.05, Batch: 10, Epochs: 3}
	plain, mean := newTestTrainer(t, n, rows, c, Options{}), make([]float32, len(n.Params))
	for !plain.Done() {
		testutil.NoError(t, plain.Step())
		for i, w := range plain.Current().Params {
			mean[i] += w / 12
		}
	}
	c.Average = 1
	expectNear(t, runToEnd(t, newTestTrainer(t, n, rows, c, Options{})).Best().Params, mean, 1e-5)
}

func TestThreadsDoNotChangeTheResult(t *testing.T) {
	n := newNetwork(t, 20, nn.Squared, nn.Dense(96, nn.ReLU), nn.Dense(64, nn.ReLU), nn.Dense(1, nn.Identity))
	var first []byte
	for _, threads := range []int{1, 3} {
		o := Options{Threads: threads, Validation: InMemory(generateRows(2, 600, 20, noisyLinearTarget))}
		state := runToEnd(t, newTestTrainer(t, n, generateRows(1, 300, 20, noisyLinearTarget), Config{Batch: 256, Epochs: 1, Dropout: 0.1}, o)).Snapshot()
		if first != nil && !slices.Equal(state, first) {
			t.Errorf("%d threads differ from one", threads)
		}
		first = state
	}
}

func TestSetStepCountShortensTheSchedule(t *testing.T) {
	rows := generateRows(1, 100, 2, linearTarget)
	trainer := newTestTrainer(t, newRegressor(t, 2), rows, Config{Schedule: Cosine, Batch: 10, Epochs: 100}, Options{Validation: InMemory(rows)})
	testutil.NoError(t, trainer.Step())
	trainer.SetStepCount(25)
	p := runToEnd(t, trainer).Progress()
	if p.Step != 25 || p.Epoch != 3 || p.EpochCount != 3 || !p.EpochEnded || trainer.History()[2].Rate > 1e-5 {
		t.Errorf("ended at %+v with %+v", p, trainer.History())
	}
}

func TestNoEpochsKeepsAnyNetwork(t *testing.T) {
	n := newNetwork(t, 2, nn.Squared, nn.Dense(2, nn.Step), nn.Dense(1, nn.Step))
	actual, err := Train(t.Context(), n, InMemory(generateRows(1, 4, 2, randomBinaryTarget)), Config{}, Options{})
	testutil.NoError(t, err)
	expectNear(t, actual.Params, n.Params, 0)
}

func TestTrainStopsOnContextCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Train(ctx, newRegressor(t, 2), InMemory(generateRows(1, 4, 2, linearTarget)), Config{Epochs: 1}, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestInvalidInputErrors(t *testing.T) {
	good, nan := generateRows(1, 10, 2, linearTarget), generateRows(1, 10, 2, linearTarget)
	nan.Numbers[5] = float32(math.NaN())
	steps := newNetwork(t, 2, nn.Squared, nn.Dense(2, nn.Step), nn.Dense(1, nn.Sigmoid))
	for expected, c := range map[string]struct {
		n         *nn.Network
		rows      *nn.Batch
		optimizer Optimizer
		batch     int
	}{
		"no rows":                         {newRegressor(t, 2), &nn.Batch{}, Adam, 0},
		"needs 3 a row":                   {newRegressor(t, 3), good, Adam, 0},
		"row 3: number 2 is NaN":          {newRegressor(t, 2), nan, Adam, 0},
		"class index from 0 to 2":         {newNetwork(t, 2, nn.CrossEntropy, nn.Dense(3, nn.Softmax)), good, Adam, 0},
		"layer 1 has a step":              {steps, good, Adam, 0},
		"gradients cannot train it":       {steps, good, LBFGS, 0},
		"uses all 10 rows":                {newRegressor(t, 2), good, LBFGS, 4},
		"cannot train a hidden layer":     {steps, good, Perceptron, 0},
		"needs the step activation":       {newNetwork(t, 2, nn.Squared, nn.Dense(1, nn.Sigmoid)), good, Perceptron, 0},
		"needs classes as targets, but t": {newNetwork(t, 2, nn.Squared, nn.Dense(1, nn.Step)), good, Perceptron, 0},
	} {
		_, err := Train(t.Context(), c.n, InMemory(c.rows), Config{Optimizer: c.optimizer, Batch: c.batch, Epochs: 1}, Options{})
		if !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func newTinyTrainer(t testing.TB) *Trainer {
	n := newNetwork(t, 8, nn.Squared, nn.Dense(64, nn.ReLU), nn.Dense(64, nn.ReLU), nn.Dense(1, nn.Identity))
	return newTestTrainer(t, n, generateRows(1, 32_000, 8, noisyLinearTarget), Config{Epochs: 1 << 20}, Options{})
}

func TestStepAllocatesNothing(t *testing.T) {
	trainer := newTinyTrainer(t)
	if allocations := testing.AllocsPerRun(20, func() { _ = trainer.Step() }); allocations > 0 || trainer.Done() {
		t.Errorf("%v allocations a step; %v", allocations, trainer.Outcome())
	}
}

func BenchmarkTinyStep(b *testing.B) {
	trainer := newTinyTrainer(b)
	for b.Loop() {
		if err := trainer.Step(); err != nil {
			b.Fatal(err)
		}
	}
}
