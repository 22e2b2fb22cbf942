package nn

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"
	"time"
)

// newTabularSpec is the kind of network that the auto preset builds.
func newTabularSpec(numbers, periodicCount, binCount int) Spec {
	spec := newDenseSpec(SiLU, numbers, 128, 128, 128, 1)
	spec.Embedding = Embedding{Count: numbers, PeriodicCount: periodicCount, BinCount: binCount, Width: 3}
	spec.Categories = []Category{{LevelCount: 3}, {LevelCount: 7}, {LevelCount: 12}, {LevelCount: 90, Width: 8}}
	return spec
}

type workload struct {
	name    string
	spec    Spec
	batch   int
	dropout float32
	update  Update
}

func listWorkloads() []workload {
	averaged := adam
	averaged.WeightDecay, averaged.AveragingWeight = 0.05, 0.01
	return []workload{
		{"tiny", newDenseSpec(ReLU, 8, 64, 64, 1), 32, 0, adam},
		{"table", newDenseSpec(ReLU, 54, 256, 256, 256, 7), 256, 0, adam},
		{"image", newDenseSpec(ReLU, 784, 256, 128, 10), 128, 0, adam},
		{"wide", newDenseSpec(ReLU, 1024, 1024, 1024, 1024, 10), 512, 0, adam},
		{"auto32", newTabularSpec(12, 16, 0), 32, 0.1, averaged},
		{"auto256", newTabularSpec(12, 16, 0), 256, 0.1, averaged},
		{"auto256x100", newTabularSpec(100, 16, 16), 256, 0.1, averaged},
		{"few-rows", newDenseSpec(ReLU, 300, 650, 500, 3), 20, 0, adam},
		{"some-rows", newDenseSpec(ReLU, 90, 420, 333, 1), 60, 0, adam},
		{"many-rows", newDenseSpec(ReLU, 11, 37, 21, 5), 900, 0, adam},
		{"ragged", newDenseSpec(ReLU, 170, 83, 270, 18, 1), 333, 0, adam},
		{"photo", newDenseSpec(ReLU, 12288, 256, 128, 2), 128, 0, adam},
		{"vast", newDenseSpec(ReLU, 100, 3000, 3000, 10), 128, 0, adam},
		{"deep", newDenseSpec(ReLU, 599, 451, 258, 632, 20), 672, 0, adam},
		{"shallow", newDenseSpec(ReLU, 576, 149, 1), 494, 0, adam},
		{"minute", newDenseSpec(ReLU, 3, 4, 1), 1, 0, adam},
		{"narrow", newDenseSpec(ReLU, 4, 32, 16, 4), 256, 0, adam},
		{"funnel", newDenseSpec(ReLU, 300, 30, 5), 64, 0, adam},
		{"small", newDenseSpec(ReLU, 30, 80, 80, 10), 256, 0, adam},
	}
}

// reportTime reports the time of work, and the rate of the equivalent dense products. That rate is not a
// hardware utilization, since zeros may be skipped. It takes the lower quartile, which other programs
// disturb least.
func reportTime(b *testing.B, multiplyAdds int, work func()) {
	repeats := 1 + 5_000_000/(multiplyAdds+10_000)
	var times []float64
	for b.Loop() {
		start := time.Now()
		for range repeats {
			work()
		}
		times = append(times, time.Since(start).Seconds()/float64(repeats))
	}
	slices.Sort(times)
	b.ReportMetric(1e9*times[len(times)/4], "ns/op")
	b.ReportMetric(2e-9*float64(multiplyAdds)/times[len(times)/4], "dense-GFLOP/s")
}

// countMultiplyAdds returns the multiply-adds that one row needs going forward, and in all of a step.
func countMultiplyAdds(spec *Spec) (forward, step int) {
	l := newLayout(spec, true)
	for _, layer := range l.layers {
		forward += layer.in * layer.Width
	}
	return forward, 3*forward - (l.layers[0].in-planPass(l, trainingMode, 1, 1).inputDeltas.rows)*l.layers[0].Width
}

func benchmarkStep(b *testing.B, w workload, threads int, precision Precision) {
	l := newTestLearner(b, randomNetwork(b, w.spec, 1), LearnerOptions{w.batch, threads, precision})
	batches := []*Batch{randomBatch(&w.spec, w.batch, 1), randomBatch(&w.spec, w.batch, 2), randomBatch(&w.spec, w.batch, 3)}
	_, step := countMultiplyAdds(&w.spec)
	u := w.update
	u.Rate = 1e-4
	reportTime(b, step*w.batch, func() {
		u.Step++
		l.Step(batches[u.Step%len(batches)], Dropout{Rate: w.dropout, Key: uint64(u.Step)}, &u)
	})
}

func BenchmarkStep(b *testing.B) {
	for _, w := range listWorkloads() {
		for _, precision := range []Precision{F32, Auto} {
			for threads := 1; threads <= runtime.GOMAXPROCS(0); threads *= 2 {
				b.Run(fmt.Sprintf("%s/%s/threads=%d", w.name, precision, threads), func(b *testing.B) { benchmarkStep(b, w, threads, precision) })
			}
		}
	}
}

// BenchmarkOption changes one thing at a time about a plain step.
func BenchmarkOption(b *testing.B) {
	options := map[string]func(w *workload){
		"plain":   func(*workload) {},
		"dropout": func(w *workload) { w.dropout = 0.1 },
		"norm":    func(w *workload) { w.spec.Layers[0].LayerNorm, w.spec.Layers[1].LayerNorm = true, true },
		"mask":    func(w *workload) { w.spec.Layers[1].Mask = randomMask(w.spec.Layers[1].Width * w.spec.FanIn(1)) },
		"one-hot": func(w *workload) { w.spec.Categories = []Category{{LevelCount: 2}, {LevelCount: 5}, {LevelCount: 9}} },
		"vectors": func(w *workload) { w.spec.Categories = []Category{{LevelCount: 20, Width: 8}} },
	}
	for _, a := range []Activation{Sigmoid, Tanh, LeakyReLU, ELU, GELU, SiLU, Mish, Softplus} {
		options[string(a)] = func(w *workload) {
			w.spec.Layers[0].Activations[0].Activation, w.spec.Layers[1].Activations[0].Activation = a, a
		}
	}
	for _, loss := range []Loss{Absolute, Huber, Poisson, BinaryCrossEntropy} {
		options[string(loss)] = func(w *workload) { w.spec.Layers[2], w.spec.Heads[0].Loss = Dense(1, Sigmoid), loss }
	}
	for name, u := range listUpdates() {
		options[name] = func(w *workload) { w.update = u }
	}
	for _, size := range [][3]int{{8, 64, 32}, {50, 300, 200}} {
		for _, name := range slices.Sorted(maps.Keys(options)) {
			w := workload{spec: newDenseSpec(ReLU, size[0], size[1], size[1], 1), batch: size[2], update: adam}
			options[name](&w)
			b.Run(fmt.Sprintf("width=%d/%s", size[1], name), func(b *testing.B) { benchmarkStep(b, w, 1, F32) })
		}
	}
}

func BenchmarkForward(b *testing.B) {
	for _, w := range listWorkloads()[:5] {
		for _, rows := range []int{1, 4096} {
			b.Run(fmt.Sprintf("%s/rows=%d", w.name, rows), func(b *testing.B) {
				runner, batch := Compile(randomNetwork(b, w.spec, 1)).NewRunner(), randomBatch(&w.spec, rows, 1)
				forward, _ := countMultiplyAdds(&w.spec)
				reportTime(b, forward*rows, func() { runner.Forward(batch) })
			})
		}
	}
}

// BenchmarkExportAndCompile measures the fixed cost of validation in each epoch.
func BenchmarkExportAndCompile(b *testing.B) {
	spec := newTabularSpec(12, 16, 0)
	n, batch := randomNetwork(b, spec, 1), randomBatch(&spec, 16, 1)
	l := newTestLearner(b, n, LearnerOptions{Batch: 32})
	b.ReportAllocs()
	for b.Loop() {
		l.Export(n.Params, true)
		Compile(n).NewRunner().Forward(batch)
	}
}
