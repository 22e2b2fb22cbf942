package nn

import (
	"math"
	"slices"
	"testing"

	"github.com/lamina/lamina/internal/kernel"
)

// A fixed key fixes the dropped tokens, so the engine's own loss is a function to differentiate.
func TestGradientWithTokenDropout(t *testing.T) {
	forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
		spec := newBagSpec()
		n, b, d := randomNetwork(t, spec, 1), randomBatch(&spec, 5, 1), Dropout{TokenRate: 0.4, Key: 7}
		l := newTestLearner(t, n, LearnerOptions{Batch: 5, Precision: F32})
		loss, gradient := computeGradient(l, b, d)
		if loss == l.Gradient(b, Dropout{TokenRate: 0.4, Key: 8}) || loss == l.Gradient(b, Dropout{}) {
			t.Error("the key or the rate made no difference")
		}
		for i := 0; i < len(gradient); i += 5 {
			computeLossAt := func(change float32) float64 {
				params := slices.Clone(n.Params)
				params[i] += change
				l.Import(params)
				return l.Gradient(b, d)
			}
			if expected := (computeLossAt(0.003) - computeLossAt(-0.003)) / 0.006; !isClose(float64(gradient[i]), expected, 2e-3) {
				t.Errorf("gradient[%d] = %g, expected %g", i, gradient[i], expected)
			}
		}
	})
}

func TestTokenDropoutPreservesTheMeanWeight(t *testing.T) {
	const tokenCount = 20_000
	b := &Batch{Rows: 1, Tokens: Tokens{Ends: []int{tokenCount}, IDs: make([]int32, tokenCount), Weights: slices.Repeat([]float32{1}, tokenCount)}}
	var g bagGradient
	g.reserve(b, 1)
	_, weights := g.keepTokens(0, b.Tokens.IDs, b.Tokens.Weights, Dropout{TokenRate: 0.75, Key: 1})
	if !isClose(float64(len(weights))/tokenCount, 0.25, 0.01) || weights[0] != 4 {
		t.Errorf("kept %d of %d tokens with the weight %g, expected a quarter with 4", len(weights), tokenCount, weights[0])
	}
}

// The reference takes each row's gradient from a learner of its own.
func TestBagUpdateIsRowWiseAdagrad(t *testing.T) {
	const rowCount, rate = 4, 0.1
	spec := newBagSpec()
	n, b := randomNetwork(t, spec, 1), randomBatch(&spec, rowCount, 3)
	for list := range b.Tokens.Ends {
		ids, _ := b.Tokens.List(list)
		for i := range ids {
			ids[i] = int32(list/2+i) % 6 // distinct within a list, and never the last row of a table
		}
	}
	forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
		l, squareSums := newTestLearner(t, n, LearnerOptions{Batch: rowCount, Precision: F32}), make([]float64, 11)
		current := n.Clone()
		for range 2 {
			probe, width := newTestLearner(t, current, LearnerOptions{Batch: 1, Precision: F32}), spec.Bags[1].Width
			sums := make([]float64, 11*width)
			for row := range rowCount {
				_, gradient := computeGradient(probe, b.slice(&spec, row, 1), Dropout{})
				for i, g := range (&Network{spec, gradient}).Tensor("bag.1") {
					sums[i] += float64(g)
					squareSums[i/width] += float64(g*g) / float64(width)
				}
			}
			prior := 0.0
			for _, sum := range squareSums {
				prior += priorWeight * sum / 11
			}
			previous := slices.Clone(current.Tensor("bag.1"))
			l.Step(b, Dropout{}, &Update{Rule: SGD, Rate: 0.01, BagRate: rate})
			l.Export(current.Params, false)
			for i, actual := range current.Tensor("bag.1") {
				if expected := float64(previous[i]) - rate*sums[i]*math.Sqrt((1+priorWeight)/(squareSums[i/width]+prior)); !isClose(float64(actual), expected, 1e-4) {
					t.Fatalf("weight %d of the table is %g, expected %g", i, actual, expected)
				}
			}
		}
	})
}

func TestBagStateIsIndependentOfThreadsAndResuming(t *testing.T) {
	const rowCount = chunkRows + 30
	forceAllThreads(t)
	spec := newBagSpec()
	n, b, u := randomNetwork(t, spec, 1), randomBatch(&spec, rowCount, 1), listUpdates()["adamw"]
	u.BagRate = 0.05
	forEachKernel(t, func(t *testing.T, _ *kernel.Backend) {
		single, resumed := newTestLearner(t, n, LearnerOptions{rowCount, 1, F32}), newTestLearner(t, n, LearnerOptions{rowCount, 3, F32})
		d := Dropout{TokenRate: 0.3, Key: 1}
		single.Step(b, d, &u)
		state := single.State()
		if limit := len(n.Params) + 3*(len(n.Params)-spec.CountBagParams()) + 8 + 12; len(state) != limit {
			t.Errorf("the state has %d values, expected %d", len(state), limit)
		}
		if err := resumed.SetState(state); err != nil {
			t.Fatal(err)
		}
		single.Step(b, d, &u)
		resumed.Gradient(b, d)
		resumed.Apply(&u)
		if !slices.Equal(single.State(), resumed.State()) {
			t.Error("resuming on 3 threads gives a different state")
		}
		if count := testing.AllocsPerRun(2, func() { single.Step(b, d, &u) }); count != 0 {
			t.Errorf("a step allocates %v times", count)
		}
	})
}

func TestImportedBagGradientExportsUnchanged(t *testing.T) {
	spec := newBagSpec()
	l := newTestLearner(t, randomNetwork(t, spec, 1), LearnerOptions{Batch: 9})
	_, gradient := computeGradient(l, randomBatch(&spec, 9, 1), Dropout{})
	l.ImportGradient(gradient)
	exported := make([]float32, len(gradient))
	if l.ExportGradient(exported); !slices.Equal(exported, gradient) {
		t.Error("the exported gradient differs from the imported one")
	}
}

func TestInvalidTokensAreRejected(t *testing.T) {
	bags := []Bag{{TokenCount: 3, Width: 1}}
	for name, tokens := range map[string]Tokens{
		"no list":         {},
		"end past ids":    {Ends: []int{2}, IDs: []int32{0}, Weights: []float32{1}},
		"id out of range": {Ends: []int{1}, IDs: []int32{3}, Weights: []float32{1}},
		"negative id":     {Ends: []int{1}, IDs: []int32{-1}, Weights: []float32{1}},
	} {
		if tokens.Validate(bags, 1) == nil {
			t.Errorf("%s: expected an error", name)
		}
	}
}
