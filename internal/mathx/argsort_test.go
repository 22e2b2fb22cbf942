package mathx

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestArgsortMatchesStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, count := range []int{0, 1, 2, 50, 3000} {
		values, expected := make([]float64, count), make([]int32, count)
		for i := range values {
			x := random.NormFloat64()
			kinds := []float64{x, math.Round(x), math.Copysign(0, x), 1 + 1e-12*x, 1e300 * x, 1e-300 * x, math.Inf(int(x))}
			values[i], expected[i] = kinds[random.IntN(len(kinds))], int32(i)
		}
		slices.SortStableFunc(expected, func(a, b int32) int { return cmp.Compare(values[a], values[b]) })
		if actual := Argsort(values); !slices.Equal(actual, expected) {
			t.Errorf("%d values: got %v, expected %v", count, Take(values, actual), Take(values, expected))
		}
	}
}
