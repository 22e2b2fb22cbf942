package nn

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// newCategoryNetwork returns a random network with embedded numbers and categories, and rows for it.
func newCategoryNetwork(categories []Category, rowCount int) (*Network, *Batch) {
	r := rand.New(rand.NewPCG(1, 2))
	n := &Network{Spec: Spec{
		Numbers: 3, Embedding: Embedding{Count: 2, PeriodicCount: 2, Width: 2}, Categories: categories,
		Layers: []Layer{Dense(96, Tanh), Dense(2, Identity)},
	}}
	for range n.Spec.ParamCount() {
		n.Params = append(n.Params, float32(0.3*r.NormFloat64()))
	}
	b := &Batch{Rows: rowCount}
	for range rowCount {
		b.Numbers = append(b.Numbers, r.Float32(), r.Float32(), r.Float32())
		for _, c := range categories {
			b.IDs = append(b.IDs, r.Int32N(int32(c.LevelCount)+1)-1)
		}
	}
	return n, b
}

func TestFoldedCategoriesKeepThePredictions(t *testing.T) {
	for _, c := range []struct{ categories, expected []Category }{
		{[]Category{{5000, 8}, {40, 8}, {3, 0}, {9, 4}}, []Category{{5000, 8}, {40, 0}, {3, 0}, {9, 0}}},
		{[]Category{{600, 8}, {50, 8}, {60, 8}}, []Category{{600, 8}, {50, 0}, {60, 0}}},
		{[]Category{{40, 8}}, []Category{{40, 8}}},
	} {
		n, b := newCategoryNetwork(c.categories, 200)
		folded := FoldCategories(n)
		if actual := folded.Spec.Categories; fmt.Sprint(actual) != fmt.Sprint(c.expected) {
			t.Errorf("%v became %v, expected %v", c.categories, actual, c.expected)
		}
		actual := Compile(folded).NewRunner().Forward(b)
		for i, expected := range Compile(n).NewRunner().Forward(b) {
			if math.Abs(float64(actual[i]-expected)) > 1e-5 {
				t.Fatalf("%v, output %d: got %v, expected %v", c.categories, i, actual[i], expected)
			}
		}
	}
}

func BenchmarkFoldCategories(b *testing.B) {
	n, batch := newCategoryNetwork([]Category{{40, 8}, {60, 8}, {100, 8}, {200, 8}, {4, 0}}, 1024)
	for name, network := range map[string]*Network{"vectors": n, "folded": FoldCategories(n)} {
		runner := Compile(network).NewRunner()
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				runner.Forward(batch)
			}
		})
	}
}
