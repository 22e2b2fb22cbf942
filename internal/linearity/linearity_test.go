package linearity

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// newTable draws rows of uniform numbers in [0, 1) and one category of 10 levels. computeTarget may modify x.
func newTable(seed uint64, rowCount int, computeTarget func(x []float64, level int, random *rand.Rand) float64) *Table {
	random := rand.New(rand.NewPCG(seed, 1))
	t := &Table{Numbers: make([][]Cell, 4), Categories: make([][]int32, 1), Weights: slices.Repeat([]float64{1}, rowCount)}
	for row := range rowCount {
		x, level := []float64{random.Float64(), random.Float64(), random.Float64(), random.Float64()}, random.IntN(10)
		t.Target, t.Categories[0] = append(t.Target, computeTarget(x, level, random)), append(t.Categories[0], int32(level))
		for i, value := range x {
			t.Numbers[i] = append(t.Numbers[i], Cell{value, int32(row)})
		}
	}
	for _, cells := range t.Numbers {
		slices.SortFunc(cells, func(a, b Cell) int { return cmp.Compare(a.Value, b.Value) })
	}
	return t
}

// computeEdgeSlopes returns the slopes of a column's relations just below 0 and just above 1.
func computeEdgeSlopes(r Result, column int) (low, high float64) {
	for _, relation := range r.Relations {
		if relation.Column == column && relation.Min < -0.1 {
			low += relation.Slope
		}
		if relation.Column == column && relation.Max > 1.1 {
			high += relation.Slope
		}
	}
	return low, high
}

func TestSlopesAtTheEdges(t *testing.T) {
	anySlope := math.NaN()
	for name, c := range map[string]struct {
		curve            func(x float64) float64
		noise, low, high float64
	}{
		"line":             {func(x float64) float64 { return 3 * x }, 0.1, 3, 3},
		"exact line":       {func(x float64) float64 { return 3 * x }, 0, 3, 3},
		"noisy line":       {func(x float64) float64 { return 3 * x }, 1, 3, 3},
		"line and season":  {func(x float64) float64 { return 3*x + 0.3*math.Sin(6*math.Pi*x)*math.Sin(2+7*math.Pi*x) }, 0.05, 3, 3},
		"hinge":            {func(x float64) float64 { return 3 * max(x-0.4, 0) }, 0.05, 0, 3},
		"absolute value":   {func(x float64) float64 { return 3 * math.Abs(x-0.5) }, 0.05, -3, 3},
		"capped":           {func(x float64) float64 { return 3 * min(x, 0.7) }, 0.1, 3, 0},
		"capped late":      {func(x float64) float64 { return 3 * min(x, 0.9) }, 0.05, 3, 0},
		"exponential":      {func(x float64) float64 { return 1 - math.Exp(-4*x) }, 0.03, anySlope, 0},
		"Michaelis-Menten": {func(x float64) float64 { return x / (0.1 + x) }, 0.01, anySlope, 0},
		"logistic":         {func(x float64) float64 { return math.Tanh(6*x - 3) }, 0.1, 0, 0},
		"step":             {func(x float64) float64 { return math.Round(x) }, 0.05, 0, 0},
		"noise":            {func(float64) float64 { return 0 }, 1, 0, 0},
	} {
		for seed := range uint64(10) {
			result := Find(newTable(seed, 600, func(x []float64, level int, random *rand.Rand) float64 {
				return c.curve(x[0]) + 2*x[1] + float64(level%3) + c.noise*random.NormFloat64()
			}))
			low, high := computeEdgeSlopes(result, 0)
			if math.Abs(low-c.low) > 0.15*math.Abs(c.low) || math.Abs(high-c.high) > 0.15*math.Abs(c.high) {
				t.Errorf("%s, seed %d: slopes are %.3g and %.3g, expected %v and %v", name, seed, low, high, c.low, c.high)
			}
			if c.noise > 0 && slices.ContainsFunc(result.Relations, func(r Relation) bool { return r.Column > 1 }) {
				t.Errorf("%s, seed %d: a noise column has a relation: %+v", name, seed, result.Relations)
			}
		}
	}
}

func TestCorrelatedColumnsKeepTheirOwnSlopes(t *testing.T) {
	result := Find(newTable(1, 500, func(x []float64, _ int, random *rand.Rand) float64 {
		x[1] = 0.8*x[0] + 0.2*x[1]
		return 5*x[0] - 4*x[1] + 0.02*random.NormFloat64()
	}))
	for column, expected := range []float64{5, -4} {
		if _, actual := computeEdgeSlopes(result, column); math.Abs(actual-expected) > 0.1 || !result.Dominant {
			t.Errorf("column %d has slope %v, expected %v in %+v", column, actual, expected, result)
		}
	}
}

func TestOutlierDoesNotSetTheSlopeOrTheBound(t *testing.T) {
	table := newTable(1, 300, func(x []float64, _ int, random *rand.Rand) float64 { return 3*x[0] + 0.1*random.NormFloat64() })
	table.Numbers[0][299].Value = 1e9
	if r := Find(table).Relations; len(r) != 1 || math.Abs(r[0].Slope-3) > 0.1 || r[0].Max > 2 {
		t.Errorf("got %+v, expected slope 3 up to at most 2", r)
	}
}

func TestMinorColumnContinuesForOneRange(t *testing.T) {
	r := Find(newTable(1, 300, func(x []float64, _ int, random *rand.Rand) float64 {
		return 30*x[0] + x[1] + 0.1*random.NormFloat64()
	})).Relations
	if len(r) != 2 || r[0].Max < 1000 || r[1].Max > 2 {
		t.Errorf("got %+v, expected bounds over 1000 and at most 2", r)
	}
}
