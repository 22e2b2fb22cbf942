package sketch

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

// drawValues returns integers whose frequencies follow a power law if skew is above 1.
func drawValues(random *rand.Rand, count int, distinctCount, skew float64) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = math.Floor(distinctCount * math.Pow(random.Float64(), skew))
	}
	return values
}

func readValues(t *testing.T, values []float64) *features.Data {
	rows := make([][]any, len(values))
	for i, value := range values {
		rows[i] = []any{value, value}
	}
	data := testutil.Must(features.Read(t.Context(), testutil.Must(table.FromRows("rows", []string{"x", "y"}, rows)),
		features.ReadOptions{Targets: []string{"y"}, Task: "regression", Types: map[string]features.Kind{"x": features.Number}}))
	t.Cleanup(func() { data.Close() })
	return data
}

func estimateOverlap(s *Sketch, values []float64) float64 {
	sample := s.NewSample()
	sample.Add(&features.Block{RowCount: len(values), Numbers: values, Targets: values})
	return sample.EstimateOverlap()
}

func TestOverlapIsDetectedAtAnySize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, rowCount := range []int{60, 5000, 300_000} {
		values := drawValues(random, rowCount, 1e12, 1)
		s := testutil.Must(New(readValues(t, values), nil, 0))
		if overlap := estimateOverlap(s, values[:min(rowCount, 100)]); !s.IsValid() || overlap != 1 {
			t.Errorf("%d rows: the overlap of a subset is %v", rowCount, overlap)
		}
		shared := values[:min(rowCount, 1000)]
		if overlap := estimateOverlap(s, slices.Concat(shared, drawValues(random, len(shared), 1e12, 1))); math.Abs(overlap-0.5) > 0.12 {
			t.Errorf("%d rows: an overlap of 0.5 is estimated as %v", rowCount, overlap)
		}
	}
}

func TestFreshRowsDoNotOverlapEvenIfValuesRepeat(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, distinctCount := range []float64{8, 300, 5000, 1e5, 1e12} {
		for trial := range 40 {
			skew := float64(1 + trial%4)
			s := testutil.Must(New(readValues(t, drawValues(random, 100+20*trial, distinctCount, skew)), nil, 0))
			if overlap := estimateOverlap(s, drawValues(random, []int{10, 300, 5000}[trial%3], distinctCount, skew)); overlap != 0 {
				t.Errorf("%v distinct values, trial %d: the overlap is %v", distinctCount, trial, overlap)
			}
		}
	}
}

func TestContinuedSketchHasEveryGeneration(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var s *Sketch
	var all []float64
	for range 30 {
		values := drawValues(random, 200, 1e12, 1)
		s, all = testutil.Must(New(readValues(t, values), s, len(all))), append(all, values...)
	}
	first, last, fresh := estimateOverlap(s, all[:100]), estimateOverlap(s, all[len(all)-100:]), estimateOverlap(s, drawValues(random, 3000, 1e12, 1))
	if first != 1 || last != 1 || fresh != 0 {
		t.Errorf("the overlaps of the first, last and fresh rows are %v, %v and %v", first, last, fresh)
	}
}
