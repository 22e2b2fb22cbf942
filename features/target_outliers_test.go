package features

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// findExcludedValues reads a table of a noise input and the given labels.
func findExcludedValues(t *testing.T, seed uint64, rowCount int, label func(i int, r *rand.Rand) float64) []float64 {
	r := rand.New(rand.NewPCG(seed, 1))
	text := generateCSV("x,y", rowCount, func(i int) string { return fmt.Sprint(r.Float64(), ",", label(i, r)) })
	return readCSV(t, text, ReadOptions{Targets: []string{"y"}}).Schema.Column("y").ExcludedValues
}

func TestSentinelsAndOutliersAreExcluded(t *testing.T) {
	normal := func(r *rand.Rand) float64 { return 20 + 15*r.NormFloat64() }
	amount := func(r *rand.Rand) float64 { return math.Round(1000 * math.Exp(r.NormFloat64())) }
	rating := func(r *rand.Rand) float64 { return float64(1 + r.IntN(5)) }
	for name, c := range map[string]struct {
		draw   func(*rand.Rand) float64
		period int
		values []float64
	}{
		"round negative":    {normal, 7, []float64{-500}},
		"both sides":        {normal, 10, []float64{-9999, 9998, 9999}},
		"only negative":     {amount, 20, []float64{-1}},
		"survey code":       {rating, 15, []float64{99}},
		"integer limit":     {amount, 2, []float64{2147483647}},
		"one typing error":  {normal, 1000, []float64{31415}},
		"wrong units":       {amount, 300, []float64{1.2e7, 4.5e7, 7.1e7}},
		"sentinel and typo": {normal, 500, []float64{-999, 123456}},
	} {
		actual := findExcludedValues(t, 1, 1000, func(i int, r *rand.Rand) float64 {
			if i%c.period == 0 {
				return c.values[i/c.period%len(c.values)]
			}
			return c.draw(r)
		})
		if !slices.Equal(actual, c.values) {
			t.Errorf("%s: excluded %v, expected %v", name, actual, c.values)
		}
	}
}

func TestRealTailsAndAtomsAreKept(t *testing.T) {
	mix := func(r *rand.Rand, probability, value, other float64) float64 {
		if r.Float64() < probability {
			return value
		}
		return other
	}
	for name, draw := range map[string]func(*rand.Rand) float64{
		"lognormal":     func(r *rand.Rand) float64 { return math.Round(100 * math.Exp(2.5*r.NormFloat64())) },
		"Pareto":        func(r *rand.Rand) float64 { return math.Pow(1-r.Float64(), -1/0.8) },
		"Cauchy":        func(r *rand.Rand) float64 { return r.NormFloat64() / r.NormFloat64() },
		"zero-inflated": func(r *rand.Rand) float64 { return mix(r, 0.95, 0, math.Exp(7+1.5*r.NormFloat64())) },
		"distant zero":  func(r *rand.Rand) float64 { return mix(r, 0.1, 0, 1000+r.NormFloat64()) },
		"cap":           func(r *rand.Rand) float64 { return min(9999, math.Round(math.Exp(8+r.NormFloat64()))) },
		"fixed payout":  func(r *rand.Rand) float64 { return mix(r, 0.15, 50000, 500*r.Float64()) },
		"lost stake":    func(r *rand.Rand) float64 { return mix(r, 0.6, -100, 300*r.Float64()) },
		"signed scale":  func(r *rand.Rand) float64 { return float64(r.IntN(40) - 1) },
		"price list":    func(r *rand.Rand) float64 { return []float64{9, 19, 29, 49, 999}[r.IntN(5)] },
	} {
		for seed := range uint64(9) {
			rowCount := []int{100, 400, 2000}[seed%3]
			if actual := findExcludedValues(t, seed, rowCount, func(_ int, r *rand.Rand) float64 { return draw(r) }); actual != nil {
				t.Errorf("%s, seed %d: excluded %v", name, seed, actual)
			}
		}
	}
}

func TestOutliersThatAnInputExplainsAreKept(t *testing.T) {
	for _, rareCells := range []string{"5000,retail", "1.5,wholesale"} {
		r := rand.New(rand.NewPCG(1, 1))
		text := generateCSV("size,kind,y", 600, func(i int) string {
			if i%300 == 0 {
				return fmt.Sprint(rareCells, ",", 50000+i)
			}
			return fmt.Sprint(1+r.Float64(), ",", []string{"retail", "online"}[i%2], ",", 10+r.NormFloat64())
		})
		assertEqual(t, readCSV(t, text, ReadOptions{Targets: []string{"y"}}).RowCount, 600)
	}
}
