package features

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRowCountersAreExcludedAndNumericInputsKept(t *testing.T) {
	const rowCount = 300
	for seed := range uint64(5) {
		r := rand.New(rand.NewPCG(seed, 1))
		sorted, gapped := make([]float64, rowCount), make([]int, rowCount+1)
		for i := range sorted {
			sorted[i], gapped[i+1] = math.Exp(r.NormFloat64()), gapped[i]+1+r.IntN(3)
		}
		slices.Sort(sorted)
		getClass := func(i int) string { return []string{"a", "b"}[2*i/rowCount] }
		moveSome := func(i int) int {
			if i%70 == 69 {
				return r.IntN(rowCount)
			}
			return i
		}
		for description, c := range map[string]struct {
			name    string
			isInput bool
			cells   func(i int) (x, z, y any)
		}{
			"roughly sorted by class":  {"n", false, func(i int) (x, z, y any) { return i, r.Float64(), getClass(moveSome(i)) }},
			"roughly sorted by number": {"n", false, func(i int) (x, z, y any) { return i, r.Float64(), sorted[moveSome(i)] }},
			"gaps":                     {"n", false, func(i int) (x, z, y any) { return gapped[i], r.Float64(), sorted[i] }},
			"misplaced counts":         {"n", false, func(i int) (x, z, y any) { return moveSome(i), r.Float64(), getClass(i) }},
			"descending by tens":       {"n", false, func(i int) (x, z, y any) { return 5000 - 10*i, r.Float64(), getClass(i) }},
			"sorted by an input":       {"n", false, func(i int) (x, z, y any) { return i, sorted[i], sorted[i] + r.Float64() }},
			"named, with wide gaps":    {"OrderId", false, func(i int) (x, z, y any) { return 40*gapped[i] + r.IntN(40), r.Float64(), float64(i) + 50*r.Float64() }},
			"exact line":               {"n", true, func(i int) (x, z, y any) { return i, r.Float64(), 100000 + 3000*i }},
			"line with little noise":   {"n", true, func(i int) (x, z, y any) { return i, r.Float64(), 3*float64(i) + 1.2*r.NormFloat64() }},
			"noisy trend":              {"n", true, func(i int) (x, z, y any) { return i, r.Float64(), float64(i) + 30*r.NormFloat64() }},
			"dose and response":        {"n", true, func(i int) (x, z, y any) { return i, r.Float64(), r.IntN(rowCount) < i }},
			"sorted measurement":       {"n", true, func(i int) (x, z, y any) { return int(1e6 * sorted[i]), r.Float64(), getClass(i) }},
		} {
			text := generateCSV(c.name+",z,y", rowCount, func(i int) string {
				x, z, y := c.cells(i)
				return fmt.Sprint(x, ",", z, ",", y)
			})
			if actual := readCSV(t, text, ReadOptions{Targets: []string{"y"}}).Schema.Column(c.name).IsInput(); actual != c.isInput {
				t.Errorf("%s, seed %d: IsInput is %v", description, seed, actual)
			}
		}
	}
}
