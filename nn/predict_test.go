package nn

import (
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/lamina/lamina/internal/kernel"
	"github.com/lamina/lamina/internal/mathx"
)

func TestForward(t *testing.T) {
	all := listTestSpecs()
	all["step"] = newDenseSpec(Step, 3, 5, 2)
	for name, spec := range all {
		n, b, width := randomNetwork(t, spec, 1), randomBatch(&spec, 69, 1), spec.OutputCount()
		r, maxFloats := newReference(n), b.slice(&spec, 60, 9)
		t.Run(name, func(t *testing.T) {
			forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
				runner := Compile(n).NewRunner()
				groupSize := slices.Clone(runner.Forward(b))[60*width:]
				if loss := spec.ComputeLoss(groupSize, maxFloats); !isClose(loss, r.computeLoss(maxFloats), 1e-5) {
					t.Errorf("ComputeLoss = %g, expected %g", loss, r.computeLoss(maxFloats))
				}
				for row := range maxFloats.Rows {
					single := runner.Forward(maxFloats.slice(&spec, row, 1))
					if !slices.Equal(single, groupSize[row*width:][:width]) {
						t.Fatalf("row %d gives %v alone and %v in a batch", row, single, groupSize[row*width:][:width])
					}
					for i, expected := range r.outputs(maxFloats, row) {
						if !isClose(float64(single[i]), expected, 1e-5) {
							t.Fatalf("row %d, output %d = %g, expected %g", row, i, single[i], expected)
						}
					}
				}
			})
		})
	}
}

func TestSingleRowIsIndependentOfThreadCount(t *testing.T) {
	forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
		for _, activation := range []Activation{ReLU, Tanh} {
			spec := newDenseSpec(activation, 500, 700, 650, 3)
			b, compiled := randomBatch(&spec, 12, 1), Compile(randomNetwork(t, spec, 1))
			expected := compiled.NewRunner().Forward(b)
			var callers sync.WaitGroup // they compete for one pool
			for _, threads := range []int{2, 3, 64} {
				callers.Go(func() {
					runner := compiled.NewRunner()
					runner.Threads = threads
					for row := range b.Rows {
						if actual := runner.Forward(b.slice(&spec, row, 1)); !slices.Equal(actual, expected[3*row:][:3]) {
							t.Errorf("%s, %d threads, row %d: %v, expected %v", activation, threads, row, actual, expected[3*row:][:3])
						}
					}
					if runner.singleRow.rowProduct.threadCount < 2 {
						t.Error("the network is too small to use several threads")
					}
				})
			}
			callers.Wait()
		}
	})
}

func TestRowIndexesMatchCopiedRows(t *testing.T) {
	forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
		spec := newAllFeaturesSpec()
		runner, b := Compile(randomNetwork(t, spec, 1)).NewRunner(), randomBatch(&spec, 66, 1)
		expected := slices.Clone(runner.Forward(b))
		indexed := *b
		indexed.Numbers = nil
		for row := range b.Rows {
			indexed.Numbers = append(indexed.Numbers, b.slice(&spec, b.Rows-1-row, 1).Numbers...)
			indexed.RowIndexes = append(indexed.RowIndexes, int32(b.Rows-1-row))
		}
		if !slices.Equal(runner.Forward(&indexed), expected) {
			t.Error("indexed rows and copied rows give different outputs")
		}
	})
}

// copiedNumbers serves the rows of a batch as a NumberSource.
type copiedNumbers Batch

func (c *copiedNumbers) ReadNumbers(dst []float32, first, rowCount int) {
	width := len(c.Numbers) / c.Rows
	copy(dst, c.Numbers[first*width:][:rowCount*width])
}

func TestNumberSourceMatchesCopiedRows(t *testing.T) {
	forceAllThreads(t)
	spec := newAllFeaturesSpec()
	n, b := randomNetwork(t, spec, 1), randomBatch(&spec, chunkRows+66, 1)
	deferred := *b
	deferred.Numbers, deferred.NumberSource = nil, (*copiedNumbers)(b)
	l := newTestLearner(t, n, LearnerOptions{Batch: b.Rows, Threads: 3})
	_, expected := computeGradient(l, b, Dropout{})
	if _, actual := computeGradient(l, &deferred, Dropout{}); !slices.Equal(actual, expected) {
		t.Error("a NumberSource and copied rows give different gradients")
	}
	if !slices.Equal(Compile(n).NewRunner().Forward(&deferred), Compile(n).NewRunner().Forward(b)) {
		t.Error("a NumberSource and copied rows give different outputs")
	}
}

func TestSoftmaxWithLargeLogits(t *testing.T) {
	n := randomNetwork(t, newDenseSpec(ReLU, 1, 3), 1)
	copy(n.Params, []float32{-1047, -981, 1891, 0, 0, 0})
	b := &Batch{Rows: 1, Numbers: []float32{1}, Targets: []float32{0}}
	forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
		loss, gradient := computeGradient(newTestLearner(t, n, LearnerOptions{Batch: 1}), b, Dropout{})
		if loss != 1891+1047 || gradient[0] != -1 || gradient[2] != 1 || !mathx.IsFinite(gradient...) {
			t.Errorf("loss %g, gradient %v", loss, gradient)
		}
		if loss := n.Spec.ComputeLoss(Compile(n).NewRunner().Forward(b), b); !mathx.IsFinite(float32(loss)) {
			t.Errorf("ComputeLoss = %g", loss)
		}
	})
}

func TestHugeInputsGiveFiniteOutputs(t *testing.T) {
	forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
		for name, spec := range listTestSpecs() {
			runner, b := Compile(randomNetwork(t, spec, 1)).NewRunner(), randomBatch(&spec, 8, 1)
			for i := range b.Numbers {
				b.Numbers[i] = []float32{1e30, -1e30, math.MaxFloat32, 1, float32(math.Inf(-1))}[i%5]
			}
			for _, b := range []*Batch{b, b.slice(&spec, 1, 1)} {
				outputs := runner.Forward(b)
				if !mathx.IsFinite(outputs...) {
					t.Errorf("%s: %v", name, outputs)
				}
				if name == "relu" && !isClose(float64(outputs[0]+outputs[1]), 1, 1e-6) {
					t.Errorf("the probabilities %v do not sum to 1", outputs[:2])
				}
			}
		}
	})
}

func TestTrace(t *testing.T) {
	spec := Spec{Numbers: 3, Layers: []Layer{Dense(4, ReLU), Dense(1, Sigmoid)}, Heads: []Head{{Width: 1, Loss: HalfSum}}}
	n := &Network{spec, make([]float32, spec.ParamCount())}
	copy(n.Weights(0), []float32{0.3, 0.8, 0.62, 0.9, 0.1, 0.1, 0.7, 0.2, 0.4, -0.01, -0.5, -0.2})
	copy(n.Weights(1), []float32{0.05, -0.1, 0.1, 0.42})
	forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
		b := &Batch{Rows: 1, Numbers: []float32{7, 8, 10}}
		if trace, err := n.Trace(b); err != nil || trace.Gradient != nil || trace.Layers[0].Deltas != nil {
			t.Fatalf("with no target: %+v, %v", trace, err)
		}
		b.Targets = []float32{1}
		trace, err := n.Trace(b)
		if err != nil {
			t.Fatal(err)
		}
		y := 1 / (1 + math.Exp(-0.975))
		d := (y - 1) * y * (1 - y)
		hidden, last := trace.Layers[0], trace.Layers[1]
		actual := slices.Concat(trace.Inputs, hidden.PreActivations, hidden.Outputs, hidden.Deltas, last.PreActivations, last.Outputs, last.Deltas, trace.Gradient[:1])
		for i, expected := range []float64{
			7, 8, 10, 14.7, 8.1, 10.5, -6.07, 14.7, 8.1, 10.5, 0, 0.05 * d, -0.1 * d, 0.1 * d, 0, 0.975, y, d, 7 * 0.05 * d,
		} {
			if !isClose(float64(actual[i]), expected, 1e-6) {
				t.Errorf("value %d = %g, expected %g", i, actual[i], expected)
			}
		}
		if !isClose(trace.Loss, (y-1)*(y-1)/2, 1e-6) {
			t.Errorf("loss = %g", trace.Loss)
		}
	})
}

func TestTraceShowsEncodedInputs(t *testing.T) {
	spec := newAllFeaturesSpec()
	n, b := randomNetwork(t, spec, 1), randomBatch(&spec, 1, 1)
	b.IDs = []int32{-1, 4, 2}
	trace, err := n.Trace(b)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.EqualFunc(trace.Inputs, newReference(n).inputs(b, 0), func(actual float32, expected float64) bool { return isClose(float64(actual), expected, 1e-5) }) {
		t.Errorf("inputs = %v, expected %v", trace.Inputs, newReference(n).inputs(b, 0))
	}
	if actual, expected := trace.Layers[3].Outputs, Compile(n).NewRunner().Forward(b); !slices.Equal(actual, expected) {
		t.Errorf("the trace ends in %v, and prediction in %v", actual, expected)
	}
}
