package histogram

import (
	"slices"
	"testing"

	"github.com/lamina/lamina/features"
)

// Of 4 and 4 cups, Fisher's tea table [[4 0] [0 4]] has the one-sided probability 1/70, and [[3 1] [1 3]] 17/70.
func TestFishersExactTest(t *testing.T) {
	for count, probability := range map[int]float64{4: 2.0 / 70, 3: 34.0 / 70, 0: 2.0 / 70} {
		if !isSignificant(count, 4, 4-count, 4, probability*1.001) || isSignificant(count, 4, 4-count, 4, probability*0.999) {
			t.Errorf("%d of 4: the two-sided probability is not %v", count, probability)
		}
	}
}

func TestEdgesAreRoundAndSeparateFrequentValues(t *testing.T) {
	for _, c := range []struct{ values, expected []float64 }{
		{append(slices.Repeat([]float64{1}, 97), 0, 0, 0), []float64{0}},
		{append(slices.Repeat([]float64{5}, 98), 1.234, 9.876), []float64{3, 7}},
		{[]float64{52_318.77, 61_204.13}, []float64{60_000}},
		{[]float64{7, 7}, nil},
	} {
		if edges := selectEdges(c.values); !slices.Equal(edges, c.expected) {
			t.Errorf("got %v, expected %v", edges, c.expected)
		}
	}
}

func TestDistanceRunsFromZeroToOne(t *testing.T) {
	if equal, disjoint := measureDistance([]int{50, 50}, []int{5, 5}), measureDistance([]int{100, 0}, []int{0, 10}); equal != 0 || disjoint != 1 {
		t.Errorf("equal histograms give %v, and disjoint ones %v", equal, disjoint)
	}
}

func TestBindRejectsMalformedHistograms(t *testing.T) {
	for _, h := range []Histogram{{Counts: []int{1}}, {Counts: []int{-1, 2}}, {Edges: []float64{2, 1}, Counts: make([]int, 4)}} {
		if _, err := (&Profile{Inputs: []Histogram{h}}).Bind(&features.Schema{}, nil); err == nil {
			t.Errorf("%+v was accepted", h)
		}
	}
}
