package screening

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// newTable draws 2,000 rows. Numbers 0 to 2 are uniform in [1, 2), and number 3 is an integer below 100,
// which is also code 0. Codes 1 and 2 are categories of 10 levels. The target has noise of size 0.1.
func newTable(seed uint64, computeTarget func(x []float64, codes []int) float64) *Table {
	random := rand.New(rand.NewPCG(seed, 2))
	t := &Table{Targets: make([][]float32, 1), Numbers: make([][]float64, 4), Codes: []Code{{nil, 100, 3}, {nil, 10, -1}, {nil, 10, -1}}}
	for range 2000 {
		codes := []int{random.IntN(100), random.IntN(10), random.IntN(10)}
		x := []float64{1 + random.Float64(), 1 + random.Float64(), 1 + random.Float64(), float64(codes[0])}
		for i, value := range x {
			t.Numbers[i] = append(t.Numbers[i], value)
		}
		for i, id := range codes {
			t.Codes[i].IDs = append(t.Codes[i].IDs, int32(id))
		}
		t.Targets[0] = append(t.Targets[0], float32(computeTarget(x, codes)+0.1*random.NormFloat64()))
	}
	return t
}

func lookUp(key int) float64 { return rand.New(rand.NewPCG(uint64(key), 3)).NormFloat64() }

func TestSelectsTheStructureOfTheTarget(t *testing.T) {
	for seed := range uint64(3) {
		if s := Select(newTable(seed, func([]float64, []int) float64 { return 0 }), 8, 8); s.Keys != nil || s.Operations != nil {
			t.Errorf("noise gives %+v", s)
		}
		s := Select(newTable(seed, func(x []float64, codes []int) float64 { return lookUp(codes[0]) + 3*x[1] }), 8, 8)
		if len(s.Keys) == 0 || !slices.Equal(s.Keys[0], []int{0}) || !slices.Contains(s.OffsetNumbers, 1) || slices.Contains(s.OffsetNumbers, 3) {
			t.Errorf("a lookup by integer gives %+v", s)
		}
		s = Select(newTable(seed, func(_ []float64, codes []int) float64 { return lookUp(10*codes[1] + codes[2]) }), 8, 8)
		if len(s.Keys) != 1 || !slices.Equal(s.Keys[0], []int{1, 2}) {
			t.Errorf("a lookup by pair gives %+v", s)
		}
		s = Select(newTable(seed, func(x []float64, _ []int) float64 { return math.Sin(20 * x[0] / x[2]) }), 8, 8)
		if len(s.Operations) == 0 || s.Operations[0].Operator != Ratio || s.Operations[0].Operands[0]+s.Operations[0].Operands[1] != 2 {
			t.Errorf("a function of a ratio gives %+v", s)
		}
	}
}

func TestOrderedIntegerIsNotACode(t *testing.T) {
	s := Select(newTable(1, func(_ []float64, codes []int) float64 { return float64(codes[0])/10 + 0.3*lookUp(codes[0]) }), 8, 0)
	if slices.ContainsFunc(s.Keys, func(key []int) bool { return len(key) == 1 }) {
		t.Errorf("a trend gives %+v", s)
	}
}

func TestOperatorsGiveNoInfinity(t *testing.T) {
	for _, result := range []float64{Ratio.Apply(1, 0), Product.Apply(1e200, 1e200), Sum.Apply(1, math.NaN()), Operator("^").Apply(1, 1)} {
		if !math.IsNaN(result) {
			t.Errorf("got %v, expected NaN", result)
		}
	}
}
