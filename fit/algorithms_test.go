package fit

import (
	"math"
	"slices"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

func newLogicGate(targets ...float32) *nn.Batch {
	return &nn.Batch{Rows: 4, Numbers: []float32{0, 0, 0, 1, 1, 0, 1, 1}, Targets: targets}
}

func TestPerceptronOnLogicGates(t *testing.T) {
	for rows, expected := range map[*nn.Batch]Outcome{newLogicGate(0, 0, 0, 1): Separated, newLogicGate(0, 1, 1, 1): Separated, newLogicGate(0, 1, 1, 0): NotSeparated} {
		for seed := range uint64(10) {
			n, err := nn.New(newNetwork(t, 2, nn.Squared, nn.Dense(1, nn.Step)).Spec, nn.Start{Seed: seed, ZeroLast: seed < 3})
			testutil.NoError(t, err)
			trainer, minMistakes := newTestTrainer(t, n, rows, Config{Optimizer: Perceptron, Epochs: 60, Seed: seed}, Options{}), 1.0
			for !trainer.Done() {
				testutil.NoError(t, trainer.Step())
				minMistakes = min(minMistakes, computeLoss(trainer.Current(), rows))
			}
			kept, epochs := computeLoss(trainer.Best(), rows), trainer.Progress().Epoch
			if trainer.Outcome() != expected || kept != minMistakes || (kept == 0 && epochs < 60) != (expected == Separated) {
				t.Errorf("%v, seed %d: %v after %d epochs; kept %v mistakes a row, saw %v", rows.Targets, seed, trainer.Outcome(), epochs, kept, minMistakes)
			}
		}
	}
}

func TestPerceptronUpdateRule(t *testing.T) {
	n := newNetwork(t, 2, nn.Squared, nn.Dense(1, nn.Step))
	clear(n.Params)
	trainer := newTestTrainer(t, n, newLogicGate(0, 0, 0, 1), Config{Optimizer: Perceptron, Rate: 1, Epochs: 10, InOrder: true}, Options{})
	for _, expected := range [][]float32{{0, 0, -1}, {0, 0, -1}, {0, 0, -1}, {1, 1, 0}, {1, 1, -1}, {1, 0, -2}} {
		testutil.NoError(t, trainer.Step())
		expectNear(t, trainer.Current().Params, expected, 0)
	}
}

func TestPerceptronWithHeadsMaskAndCategory(t *testing.T) {
	missing := float32(math.NaN())
	rows := newLogicGate(0, 2, 0, 0, 1, 1, missing, 2)
	rows.IDs = []int32{2, 0, 1, 2}
	layer := nn.Dense(4, nn.Step)
	layer.Mask = slices.Repeat([]bool{true}, 20)
	clear(layer.Mask[1:5]) // the first neuron reads only the first number
	n, err := nn.New(nn.Spec{
		Numbers: 2, Categories: []nn.Category{{LevelCount: 3}}, Layers: []nn.Layer{layer},
		Heads: []nn.Head{{Width: 1, Loss: nn.Squared}, {Width: 3, Loss: nn.Squared}},
	}, nn.Start{Init: nn.Zero})
	testutil.NoError(t, err)
	trainer := runToEnd(t, newTestTrainer(t, n, rows, Config{Optimizer: Perceptron, Epochs: 100}, Options{}))
	if best := trainer.Best(); trainer.Outcome() != Separated || computeLoss(best, rows) != 0 || !slices.Equal(best.Params[1:5], make([]float32, 4)) {
		t.Errorf("%v with %v", trainer.Outcome(), best.Params)
	}
}

func TestLBFGSSolvesABadlyScaledLineInChunks(t *testing.T) {
	rows := generateRows(1, 5000, 2, linearTarget)
	for row := range rows.Rows {
		rows.Numbers[2*row] = 100*rows.Numbers[2*row] + 300
	}
	n := newNetwork(t, 2, nn.HalfSum, nn.Dense(1, nn.Identity))
	trainer := runToEnd(t, newTestTrainer(t, n, rows, Config{Optimizer: LBFGS, Epochs: 200}, Options{}))
	expectNear(t, trainer.Best().Params, []float32{0.02, -1, -5.5}, 1e-4)
	if trainer.Outcome() != Converged {
		t.Error(trainer.Outcome())
	}
}

func TestLBFGSRidge(t *testing.T) {
	// Here the loss is (w-3)² + (b-5)², so with the penalty w²/2 the best w is 2.
	rows := &nn.Batch{Rows: 2, Numbers: []float32{-1, 1}, Targets: []float32{2, 8}}
	n := newNetwork(t, 1, nn.Squared, nn.Dense(1, nn.Identity))
	trainer := runToEnd(t, newTestTrainer(t, n, rows, Config{Optimizer: LBFGS, L2: 1, Epochs: 50}, Options{}))
	expectNear(t, append(trainer.Best().Params, float32(trainer.Progress().Loss)), []float32{2, 5, 1}, 1e-5)
}

func TestLBFGSLearnsXOR(t *testing.T) {
	for _, hidden := range []nn.Activation{nn.Tanh, nn.ReLU} {
		n, rows := newNetwork(t, 2, nn.BinaryCrossEntropy, nn.Dense(16, hidden), nn.Dense(1, nn.Sigmoid)), newLogicGate(0, 1, 1, 0)
		trainer := runToEnd(t, newTestTrainer(t, n, rows, Config{Optimizer: LBFGS, Epochs: 200}, Options{}))
		expectNear(t, nn.Compile(trainer.Best()).NewRunner().Forward(rows), rows.Targets, 1e-3)
	}
}

func TestLineSearchMeetsStrongWolfe(t *testing.T) {
	for _, scale := range []float64{1e-6, 1e-2, 1, 30, 1e6} {
		// exp(x) - 3x overflows at long lengths, and has its minimum at log 3.
		evaluate := func(length float64) (linePoint, error) {
			x := scale * length
			return linePoint{length, math.Exp(x) - 3*x, scale * (math.Exp(x) - 3)}, nil
		}
		origin, _ := evaluate(0)
		p, _ := searchLine(origin, evaluate)
		if p.loss > origin.loss+sufficientDecrease*p.stepSize*origin.derivative || math.Abs(p.derivative) > -curvatureFactor*origin.derivative {
			t.Errorf("scale %g: stopped at %+v", scale, p)
		}
	}
}
