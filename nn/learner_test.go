package nn

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina/internal/kernel"
)

var adam = Update{Rule: Adam, Rate: 0.01, Beta1: 0.9, Beta2: 0.95, Epsilon: 1e-8}

func listUpdates() map[string]Update {
	full := adam
	full.WeightDecay, full.L1, full.L2, full.AveragingWeight, full.EmbeddingRate, full.ScaleRate = 0.1, 0.001, 0.01, 0.3, 0.5, 3
	return map[string]Update{
		"sgd":      {Rule: SGD, Rate: 0.05},
		"momentum": {Rule: SGD, Rate: 0.05, Momentum: 0.9, MaxGradientNorm: 0.1},
		"nesterov": {Rule: SGD, Rate: 0.05, Momentum: 0.9, Nesterov: true},
		"rmsprop":  {Rule: RMSProp, Rate: 0.001, Beta2: 0.99, Epsilon: 1e-6, Momentum: 0.5},
		"adamw":    full,
	}
}

func listPrecisions(k *kernel.Backend) []Precision {
	if k.BF16 {
		return []Precision{F32, BF16}
	} else if k.Int16 {
		return []Precision{F32, Auto}
	}
	return []Precision{F32}
}

// forceInt16 makes the Auto precision use int16 in every layer that can, however small.
func forceInt16(t *testing.T) {
	original := benefitsFromInt16
	t.Cleanup(func() { benefitsFromInt16 = original })
	benefitsFromInt16 = func(int, int, int) bool { return true }
}

func trainSteps(l *Learner, b *Batch, u Update, from, to int) {
	for u.Step = from; u.Step <= to; u.Step++ {
		l.Step(b, Dropout{Rate: 0.2, Key: uint64(u.Step)}, &u)
	}
}

// forceAllThreads makes learners use all the threads they are given, however small the work.
func forceAllThreads(t *testing.T) {
	work, limit := workPerThread, maxThreads
	t.Cleanup(func() { workPerThread, maxThreads = work, limit })
	workPerThread, maxThreads = 1, func() int { return math.MaxInt }
}

// referenceParam is one parameter under an optimizer, in float64.
type referenceParam struct{ weight, first, second, average float64 }

func (p *referenceParam) update(u Update, r tensorKind, g float64) {
	rate, momentum, beta1, beta2 := float64(u.Rate), float64(u.Momentum), float64(u.Beta1), float64(u.Beta2)
	if r < scaleTensor && u.EmbeddingRate != 0 {
		rate *= float64(u.EmbeddingRate)
	} else if r == scaleTensor && u.ScaleRate != 0 {
		rate *= float64(u.ScaleRate)
	}
	if (r == weightTensor || r == projectionTensor || r == categoryTensor) && p.weight != 0 {
		g += float64(u.L2)*p.weight + math.Copysign(float64(u.L1), p.weight)
		p.weight *= 1 - rate*float64(u.WeightDecay)
	}
	p.second = beta2*p.second + (1-beta2)*g*g
	switch u.Rule {
	case Adam:
		p.first = beta1*p.first + (1-beta1)*g
		step := float64(u.Step)
		g = p.first / (1 - math.Pow(beta1, step)) / (math.Sqrt(p.second/(1-math.Pow(beta2, step))) + float64(u.Epsilon))
	case RMSProp:
		p.first = momentum*p.first + g/(math.Sqrt(p.second)+float64(u.Epsilon))
		g = p.first
	case SGD:
		if p.first = momentum*p.first + g; u.Nesterov {
			g += momentum * p.first
		} else {
			g = p.first
		}
	}
	p.weight -= rate * g
	p.average += float64(u.AveragingWeight) * (p.weight - p.average)
}

func TestOptimizersMatchReference(t *testing.T) {
	spec := newAllFeaturesSpec()
	n, b := randomNetwork(t, spec, 1), randomBatch(&spec, 5, 1)
	forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
		for name, u := range listUpdates() {
			l := newTestLearner(t, n, LearnerOptions{Batch: b.Rows, Precision: F32})
			expected := make([]referenceParam, len(n.Params))
			for i, w := range n.Params {
				expected[i] = referenceParam{weight: float64(w), average: float64(w)}
			}
			for u.Step = 1; u.Step <= 3; u.Step++ {
				_, gradient := computeGradient(l, b, Dropout{})
				l.Apply(&u)
				scale, norm := 1.0, 0.0
				for _, g := range gradient {
					norm = math.Hypot(norm, float64(g))
				}
				if u.MaxGradientNorm > 0 {
					scale = min(1, float64(u.MaxGradientNorm)/norm)
				}
				for _, s := range spec.tensorLayouts() {
					for i := s.offset; i < s.offset+s.size; i++ {
						expected[i].update(u, s.kind, scale*float64(gradient[i]))
					}
				}
			}
			weights, average := make([]float32, len(expected)), make([]float32, len(expected))
			l.Export(weights, false)
			l.Export(average, true)
			for i, p := range expected {
				if !isClose(float64(weights[i]), p.weight, 2e-5) || !isClose(float64(average[i]), p.average, 2e-5) {
					t.Fatalf("%s: parameter %d is %g with average %g, expected %+v", name, i, weights[i], average[i], p)
				}
			}
			trained := Network{spec, weights}
			for layer := range spec.Layers {
				for i, present := range spec.Layers[layer].Mask {
					if !present && trained.Weights(layer)[i] != 0 {
						t.Fatalf("%s: a masked weight of layer %d is not zero", name, layer)
					}
				}
			}
		}
	})
}

// Any thread count, and resuming from State, must give the same bytes after the same steps.
func TestStateIsIndependentOfThreadsAndResuming(t *testing.T) {
	forceInt16(t)
	forceAllThreads(t)
	forEachKernel(t, func(t *testing.T, k *kernel.Backend) {
		for _, precision := range listPrecisions(k) {
			for rows, spec := range map[int]Spec{37: newAllFeaturesSpec(), 70: newDenseSpec(ReLU, 101, 17, 2), 530: newDenseSpec(Tanh, 5, 16, 1)} {
				n, b, u := randomNetwork(t, spec, 1), randomBatch(&spec, rows, 1), listUpdates()["adamw"]
				learner := func(threads int) *Learner { return newTestLearner(t, n, LearnerOptions{rows, threads, precision}) }
				single := learner(1)
				trainSteps(single, b, u, 1, 1)
				halfway := single.State()
				trainSteps(single, b, u, 2, 2)
				check := func(variant string, l *Learner) {
					if !slices.Equal(l.State(), single.State()) {
						t.Errorf("%s, %d rows: %s gives different weights", precision, rows, variant)
					}
				}
				for _, threads := range []int{2, 8} {
					l := learner(threads)
					trainSteps(l, b, u, 1, 2)
					check(fmt.Sprint(threads, " threads"), l)
				}

				resumed := learner(3)
				trainSteps(resumed, b, Update{Rule: SGD, Rate: float32(math.NaN()), Momentum: 0.5}, 1, 2) // fills every buffer with NaN
				if resumed.SetState(halfway[1:]) == nil || resumed.SetState(halfway) != nil {
					t.Fatal("SetState accepted a short state or rejected a valid one")
				}
				u.Step = 2
				_, gradient := computeGradient(resumed, b, Dropout{Rate: 0.2, Key: 2})
				resumed.ImportGradient(gradient)
				resumed.Apply(&u)
				check("resuming, then Gradient and Apply", resumed)
			}
		}
	})
}

// A learner replays full-batch steps from call caches, and runs any other step uncached.
func TestCachedStepsMatchUncachedSteps(t *testing.T) {
	const rows = 19
	forceInt16(t)
	forEachKernel(t, func(t *testing.T, k *kernel.Backend) {
		for name, spec := range listTestSpecs() {
			n, precision := randomNetwork(t, spec, 1), listPrecisions(k)[len(name)%len(listPrecisions(k))]
			cached, fresh := newTestLearner(t, n, LearnerOptions{rows, 1, precision}), newTestLearner(t, n, LearnerOptions{rows + 1, 1, precision})
			for step, rule := range []string{"adamw", "adamw", "adamw", "rmsprop", "adamw", "nesterov", "momentum", "sgd", "adamw", "sgd"} {
				b, u := randomBatch(&spec, rows, uint64(step)), listUpdates()[rule]
				u.Step, u.Rate, u.MaxGradientNorm, u.AveragingWeight = step+1, 0.01/float32(step+1), float32(step/6), float32(step%2)/2
				d := Dropout{Rate: float32(step%3) / 10, Key: uint64(step)}
				if a, b := cached.Step(b, d, &u), fresh.Step(b, d, &u); a != b || !slices.Equal(cached.State(), fresh.State()) {
					t.Fatalf("%s, step %d: losses %v and %v, or different weights", name, step+1, a, b)
				}
			}
		}
	})
}

func TestStepAndForwardDoNotAllocate(t *testing.T) {
	forceInt16(t)
	forceAllThreads(t)
	spec := newAllFeaturesSpec()
	n, b := randomNetwork(t, spec, 1), randomBatch(&spec, 33, 1)
	l, runner, row := newTestLearner(t, n, LearnerOptions{Batch: b.Rows, Threads: 2}), Compile(n).NewRunner(), b.slice(&spec, 0, 1)
	for name, work := range map[string]func(){
		"a step":         func() { trainSteps(l, b, adam, 1, 1) },
		"a clipped step": func() { trainSteps(l, b, Update{Rule: SGD, Rate: 0.01, MaxGradientNorm: 1}, 1, 1) },
		"a prediction":   func() { runner.Forward(b); runner.Forward(row) },
	} {
		if n := testing.AllocsPerRun(5, work); n > 0 {
			t.Errorf("%s allocates %g times", name, n)
		}
	}
}

func TestNewLearnerErrors(t *testing.T) {
	headless := newDenseSpec(ReLU, 2, 1)
	headless.Heads = nil
	for expected, c := range map[string]struct {
		spec    Spec
		options LearnerOptions
	}{
		"layer 1 has a step activation": {newDenseSpec(Step, 2, 3, 1), LearnerOptions{Batch: 1}},
		"no heads":                      {headless, LearnerOptions{Batch: 1}},
		"batch size is 0":               {newDenseSpec(ReLU, 2, 1), LearnerOptions{}},
		`unknown precision "f16"`:       {newDenseSpec(ReLU, 2, 1), LearnerOptions{Batch: 1, Precision: "f16"}},
	} {
		if _, err := NewLearner(randomNetwork(t, c.spec, 1), c.options); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}
