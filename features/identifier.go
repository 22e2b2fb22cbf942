package features

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
)

// Duplicates are weak evidence in few rows. A tiny table keeps every non-constant column, and a
// small one loses only obvious identifiers.
const (
	tinyTableRows  = 10
	smallTableRows = 30
)

// findExclusionReason returns why a category is uninformative, or "".
func (l *levelSet) findExclusionReason(rows int) string {
	switch {
	case l.missingCount == rows:
		return "empty"
	case len(l.names) == 1 && l.missingCount == 0:
		return "constant"
	}
	return l.findDistinctnessReason(rows)
}

// findDistinctnessReason returns why the levels repeat too rarely for a category, or "".
func (l *levelSet) findDistinctnessReason(rows int) string {
	nonMissingCount, singletonCount, words := rows-l.missingCount, l.countSingletons(), 0
	for _, name := range l.names {
		words += strings.Count(name, " ") + 1
	}
	isFreeText := words >= 5*len(l.names)
	switch {
	case rows < tinyTableRows, rows < smallTableRows && singletonCount < rows:
		return ""
	case isFreeText && singletonCount >= tinyTableRows && 2*singletonCount > len(l.names):
		return fmt.Sprintf("free text: %d different values in %d rows", len(l.names), nonMissingCount)
	case 2*singletonCount > rows:
		return fmt.Sprintf("identifier: %d different values in %d rows", len(l.names), nonMissingCount)
	}
	return ""
}

// excludeCounters excludes integer columns that have a distinct assigned value in each row, unless
// they predict a target or are the only inputs.
func (c *schemaBuilder) excludeCounters() error {
	var head recordSample
	var counters []*field
	inputs, n := 0, len(c.data.selectSampleRows())
	for _, f := range c.allFields {
		if f.IsInput() {
			inputs++
		}
		if f.Role != Input || f.pinned || f.Kind != Number || !f.Integer || f.isMeasured() || n < tinyTableRows || 10*f.DistinctCount < 9*min(n, MaxDistinctCount) {
			continue
		}
		// Consecutive rows reveal a counter; the evenly spaced sample shows what it predicts.
		if head.records == nil {
			var buffer []float64
			records, err := c.data.records.read(0, n, &buffer)
			if err != nil {
				return err
			}
			head = recordSample{records, c.recordWidth}
		}
		first, x := head.extractColumn(f.offset), c.sample.extractColumn(f.offset)
		if c.options.Version1 && looksLikeIdentifiers(first, x) && !c.predictsTarget(x, isExactSortKey) || !c.options.Version1 && c.isRowCounter(f, first, x) {
			counters = append(counters, f)
		}
	}
	if len(counters) < inputs || len(c.targets) == 0 {
		for _, f := range counters {
			f.exclude("identifier: a different whole number in each row")
		}
	}
	return nil
}

// looksLikeIdentifiers reports whether integers have fewer ties than measurements would. Among
// measurements each nonzero distance between two values is about twice as frequent as a tie, so
// the number of close pairs gives the expected number of ties.
func looksLikeIdentifiers(head, sample []float64) bool {
	const maxDistance = 4
	ties := func(sorted []float64) int { return len(sorted) - len(slices.Compact(slices.Clone(sorted))) }
	head = sortedValues(head)
	if len(head) < tinyTableRows || 20*ties(head) > len(head) {
		return false
	}
	near := 0
	for i, v := range head {
		for j := i + 1; j < min(len(head), i+1+maxDistance) && head[j]-v <= maxDistance; j++ {
			near++
		}
	}
	tied, expected := max(ties(head), ties(sortedValues(sample))), float64(near)/(2*maxDistance)
	first, last := head[0], head[len(head)-1]
	run := tied == 0 && last-first == float64(len(head)-1)
	// Measurements do not have a constant length of nine or more significant digits.
	serial := first >= 1e8 && len(formatNumber(first)) == len(formatNumber(last)) && 20*tied <= len(head) && len(head) >= smallTableRows &&
		slices.ContainsFunc(head, func(v float64) bool { return math.Mod(v, 10) != 0 })
	return run || serial || expected >= 7 && 20*float64(tied) <= expected
}

func sortedValues(values []float64) []float64 {
	values = slices.DeleteFunc(slices.Clone(values), math.IsNaN)
	slices.Sort(values)
	return values
}

// predictsTarget reports whether x, a column of the sample, is informative about a target that
// isSortKey, if not nil, does not take for the file's sort key.
func (c *schemaBuilder) predictsTarget(x []float64, isSortKey func(kind Kind, x, y []float64) bool) bool {
	order := make([]int, 0, len(x))
	for row, v := range x {
		if !math.IsNaN(v) {
			order = append(order, row)
		}
	}
	sort.SliceStable(order, func(i, j int) bool { return x[order[i]] < x[order[j]] })
	if c.options.Version1 && (!slices.IsSorted(order) || len(order) < smallTableRows) {
		isSortKey = nil
	}
	for _, f := range c.targets {
		o := c.sources[f]
		var positions, y []float64 // in the order of x
		for _, row := range order {
			if v := o.getTarget(c.sample.records[row*c.recordWidth:]); !math.IsNaN(v) {
				positions, y = append(positions, x[row]), append(y, v)
			}
		}
		if isSortKey != nil && isSortKey(f.Kind, positions, y) {
			continue
		}
		if f.Kind == Number && dependsOnOrder(y) || f.Kind == Category && classesDependOnOrder(y, len(f.Levels)) {
			return true
		}
	}
	return false
}

// dependsOnOrder reports whether y has a linear trend or a lag-1 autocorrelation that is both
// significant and large.
func dependsOnOrder(y []float64) bool {
	n := float64(len(y))
	mean, stdDev := computeMeanAndStdDev(y)
	if stdDev == 0 {
		return false
	}
	var trend, autocorrelation, last float64
	for i, v := range y {
		z := (v - mean) / stdDev
		trend += z * (float64(i) - (n-1)/2) / (n / math.Sqrt(12)) / n
		autocorrelation += z * last / n
		last = z
	}
	chance := min(4/math.Sqrt(n), 0.6)
	return math.Abs(trend) > max(chance, 0.15) || math.Abs(autocorrelation) > max(chance, 0.1)
}

func classesDependOnOrder(y []float64, classes int) bool {
	const maxTestedClasses = 32
	member := make([]float64, len(y))
	for class := range min(classes, maxTestedClasses) {
		rows := 0
		for i, v := range y {
			if member[i] = 0; v == float64(class) {
				member[i], rows = 1, rows+1
			}
		}
		if 50*rows >= len(y) && dependsOnOrder(member) { // a rare class can appear ordered by chance
			return true
		}
	}
	return false
}

// isExactSortKey is the rule of format version 1: each class forms one run, or the numbers are
// monotonic with irregular steps.
func isExactSortKey(kind Kind, _, y []float64) bool {
	if runs := slices.Compact(slices.Clone(y)); kind == Category {
		return len(runs) == len(slices.Compact(sortedValues(runs)))
	}
	var rises, falls bool
	var uneven int
	for i := 2; i < len(y); i++ {
		last, step := y[i-1]-y[i-2], y[i]-y[i-1]
		rises, falls = rises || step > 0, falls || step < 0
		if larger := max(math.Abs(step), math.Abs(last)); larger == 0 || math.Abs(step-last) > larger/2 {
			uneven++
		}
	}
	return rises != falls && 2*uneven > len(y)
}
