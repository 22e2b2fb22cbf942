package table

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"
)

// This file finds rows of subtotals and totals by their arithmetic: a label alone proves nothing,
// since "Total" is also a company.

const (
	maxSummedColumns = 16
	maxLabelColumns  = 4

	// The evidence that a row needs, in bits: about -log2 of the probability of a chance match.
	labeledBits      = 4
	unlabeledBits    = 12
	strongBits       = 16 // for an unlabeled grand total, or a labeled subtotal that fits no pattern
	droppedTotalBits = 8  // if rows must be kept
)

// A rowGroup accumulates the numbers of consecutive rows.
type rowGroup struct {
	rowCount       int
	sums, maxima   [maxSummedColumns]float64
	numberCounts   [maxSummedColumns]int
	previousValues [maxSummedColumns]float64
}

func (g *rowGroup) add(amounts []amount) {
	g.rowCount++
	for j, a := range amounts {
		if g.previousValues[j] = a.value; !math.IsNaN(a.value) {
			g.sums[j], g.maxima[j] = g.sums[j]+a.value, max(g.maxima[j], math.Abs(a.value))
			g.numberCounts[j]++
		}
	}
}

// measureEvidence returns the evidence, in bits, that amounts are the sums of the group. A labeled
// row may also hold means, and may be off by half a percent, as totals of suppressed or rounded values are.
func (g *rowGroup) measureEvidence(amounts []amount, label string) (bits float64) {
	matchCount, mismatchCount, isLabeled := 0, 0, label != ""
	for j, a := range amounts {
		count, size := float64(g.numberCounts[j]), math.Abs(a.value)
		if math.IsNaN(a.value) || size == 0 || count == 0 {
			continue
		}
		// Rounding each row adds an error with a standard deviation of 0.29 of the resolution.
		tolerance := a.resolution*(0.5+min(count/2, 1.2*math.Sqrt(count))) + 1e-9*size
		if isLabeled {
			tolerance = max(tolerance, size/200)
		}
		switch residual := math.Abs(a.value - g.sums[j]); {
		case residual <= tolerance && (size > g.maxima[j]+tolerance || isLabeled && residual <= a.resolution):
			bits += min(30, max(0, math.Log2(size/max(2*residual, a.lastDigit))))
			matchCount++
		case a.value == g.previousValues[j]: // a key of the group, such as its year
		case isLabeled && count > 2 && math.Abs(a.value-g.sums[j]/count) <= a.resolution/2+1e-9*size:
			if isMeanLabel(label) {
				bits += min(4, math.Log2(size/a.lastDigit)/2)
			}
		default:
			mismatchCount++
		}
	}
	if !isLabeled && (g.rowCount < 2 || mismatchCount > 0 && matchCount < 2) {
		return 0
	}
	return bits - 2*math.Log2(float64(1+mismatchCount))
}

// A totalRow is a row that is or may be a total.
type totalRow struct {
	line            int
	label           string // empty if no cell has a word for a total
	amounts         []amount
	bits            float64
	rowCount        int // of its group
	coveredRowCount int // itself, and the rows that no earlier total includes
}

// verify reports whether the row is the total of a group, and keeps the evidence.
func (t *totalRow) verify(g *rowGroup) bool {
	t.rowCount, t.bits = g.rowCount, g.measureEvidence(t.amounts, t.label)
	return t.bits >= unlabeledBits || t.label != "" && t.bits >= labeledBits
}

// isCertain reports whether a verified row is a total whatever the rest of the table is like.
func (t *totalRow) isCertain() bool { return t.label != "" && t.rowCount > 2 && t.bits >= strongBits }

// A totalDetector is given every row of a table in order.
type totalDetector struct {
	numericColumns  []int
	hasDecimalComma bool

	// Totals below their rows. levels[k] has the rows since the last total of level k or above, so
	// the last has all of them; run has the rows that share their first cell.
	levels   [4]rowGroup
	run      rowGroup
	runKey   []byte
	amounts  []amount
	lastLine int

	// Totals above their rows: the table's first row, and the last labeled row that was not verified.
	first, pending           totalRow
	afterFirst, afterPending rowGroup

	totals      []totalRow
	labelCounts map[string]int // rows with each label, verified or not
	labelCache  map[string]bool
	rowCount    int
}

func (d *totalDetector) addRow(c *Chunk, row int) {
	t := totalRow{line: c.Origin.Positions[row], amounts: d.amounts[:0]}
	for _, j := range d.numericColumns {
		t.amounts = append(t.amounts, parseAmount(c.Columns[j].Text(row), d.hasDecimalComma))
	}
	d.amounts, d.lastLine = t.amounts, t.line
	for j := range min(len(c.Columns), maxLabelColumns) {
		if text := c.Columns[j].Text(row); d.isLabel(text) {
			t.label = string(text)
			d.labelCounts[t.label]++
			d.resolvePending()
			break
		}
	}
	if d.rowCount++; d.matchPreceding(&t) {
		return
	}
	switch {
	case d.rowCount == 1:
		d.first = t
		d.first.amounts = slices.Clone(t.amounts)
	case t.label == "":
		d.afterFirst.add(t.amounts)
	}
	if t.label == "" {
		d.afterPending.add(t.amounts)
	} else {
		d.pending, d.afterPending = t, rowGroup{}
		d.pending.amounts = slices.Clone(t.amounts)
	}
	if key := c.Columns[0].Text(row); len(key) > 0 && !bytes.Equal(key, d.runKey) {
		d.run, d.runKey = rowGroup{}, append(d.runKey[:0], key...)
	}
	d.run.add(t.amounts)
	for k := range d.levels {
		d.levels[k].add(t.amounts)
	}
}

// isLabel is isTotalLabel with a cache, since most text recurs.
func (d *totalDetector) isLabel(text []byte) bool {
	if len(text) == 0 || isDigit(text[0]) && isDigit(text[len(text)-1]) {
		return false
	}
	isLabel, ok := d.labelCache[string(text)]
	if !ok {
		if isLabel = isTotalLabel(text); len(d.labelCache) < 1<<12 {
			d.labelCache[string(text)] = isLabel
		}
	}
	return isLabel
}

// matchPreceding records a row if it is the total of rows above it.
func (d *totalDetector) matchPreceding(t *totalRow) bool {
	level := -1
	for k := 0; k < len(d.levels) && level < 0; k++ {
		if (k == 0 || d.levels[k].rowCount > d.levels[k-1].rowCount) && t.verify(&d.levels[k]) {
			level = k
		}
	}
	if level < 0 && (t.label == "" && d.run.rowCount < 4 || !t.verify(&d.run)) {
		return false
	}
	coveredRowCount := d.levels[0].rowCount
	if level < 0 {
		coveredRowCount = d.run.rowCount
	}
	d.totals = append(d.totals, totalRow{line: t.line, label: t.label, bits: t.bits, rowCount: t.rowCount, coveredRowCount: coveredRowCount + 1})
	clear(d.levels[:min(max(level, 0)+1, len(d.levels)-1)])
	d.run = rowGroup{}
	return true
}

// resolvePending records the pending row if it is the total of the rows that followed it.
func (d *totalDetector) resolvePending() {
	if d.pending.label != "" && d.pending.verify(&d.afterPending) {
		d.pending.coveredRowCount = d.afterPending.rowCount + 1
		d.totals = append(d.totals, d.pending)
		d.levels[0], d.run = rowGroup{}, rowGroup{}
	}
	d.pending = totalRow{}
}

func (d *totalDetector) countCoveredRows() (count int) {
	for _, t := range d.totals {
		count += t.coveredRowCount
	}
	return count
}

// mayHaveTotals reports whether the rows so far justify reading the rest of the table.
func (d *totalDetector) mayHaveTotals() bool {
	isFirstLargest := false
	for j, a := range d.first.amounts {
		isFirstLargest = isFirstLargest || d.afterFirst.maxima[j] > 0 && a.value > 10*d.afterFirst.maxima[j] && a.value >= d.afterFirst.sums[j]
	}
	return isFirstLargest || 2*d.countCoveredRows() >= d.rowCount || slices.ContainsFunc(d.totals, func(t totalRow) bool { return t.isCertain() })
}

// finish returns the totals that are not better explained by chance, in order.
func (d *totalDetector) finish() []totalRow {
	d.resolvePending()
	if d.afterFirst.rowCount > 2 && d.first.verify(&d.afterFirst) {
		d.totals = append(d.totals, d.first)
	}
	slices.SortFunc(d.totals, func(a, b totalRow) int { return cmp.Or(a.line-b.line, b.rowCount-a.rowCount) })
	d.totals = slices.CompactFunc(d.totals, func(a, b totalRow) bool { return a.line == b.line })
	verifiedCounts := map[string]int{}
	for _, t := range d.totals {
		verifiedCounts[t.label]++
	}
	// A label whose rows mostly do not add up is a value of its column.
	d.totals = slices.DeleteFunc(d.totals, func(t totalRow) bool {
		return t.label != "" && 2*verifiedCounts[t.label] <= d.labelCounts[t.label]
	})
	// Real subtotals partition a table, while chance matches cover few of its rows.
	isGrandTotal := func(t totalRow) bool { return 5*t.rowCount >= 4*(d.rowCount-len(d.totals)) }
	coveredRowCount, hasSum := 0, false
	for _, t := range d.totals {
		if !isGrandTotal(t) {
			coveredRowCount, hasSum = coveredRowCount+t.coveredRowCount, hasSum || t.rowCount > 1
		}
	}
	isPartition := hasSum && 5*coveredRowCount >= 4*(d.rowCount-1)
	return slices.DeleteFunc(slices.Clone(d.totals), func(t totalRow) bool {
		if isGrandTotal(t) {
			return t.rowCount < 2 || t.label == "" && (t.bits < strongBits || t.rowCount < 4)
		}
		return !isPartition && !t.isCertain()
	})
}

// findTotalLines returns the ascending lines of the rows that are totals. It reads past the first
// block only if that block, or the end of the file, suggests that there are any.
func (r *delimitedReader) findTotalLines() (lines []int) {
	d := &totalDetector{hasDecimalComma: r.hasDecimalComma, labelCounts: map[string]int{}, labelCache: map[string]bool{}}
	for j, index := range r.cellIndices {
		if r.numeric[index] && len(d.numericColumns) < maxSummedColumns {
			d.numericColumns = append(d.numericColumns, j)
		}
	}
	hasLabel, isTailKnown := r.findLabelInTail()
	if len(d.numericColumns) == 0 || r.width == 1 || r.keepRows && isTailKnown && !hasLabel {
		return nil
	}
	_, err := ScanReader(unfilteredReader{r}, func(c *Chunk) error {
		isFirstBlock := d.rowCount == 0
		for row := range c.Rows {
			d.addRow(c, row)
		}
		if isFirstBlock && c.Rows > 0 && r.hasSeveralBlocks && !hasLabel && !d.mayHaveTotals() {
			return errors.ErrUnsupported
		}
		return nil
	})
	if err != nil { // Either there are no totals, or the scan will meet the same error.
		return nil
	}
	totals := d.finish()
	// Dropping a row within the table would misalign the predictions after it.
	if r.keepRows && (len(totals) != 1 || totals[0].label == "" || totals[0].line != d.lastLine || totals[0].bits < droppedTotalBits) {
		return nil
	}
	for _, t := range totals {
		lines = append(lines, t.line)
	}
	return lines
}

// findLabelInTail looks for the label of a total in the last lines of the file, if they can be read directly.
func (r *delimitedReader) findLabelInTail() (found, isKnown bool) {
	if r.compression != nil || r.encoding != "utf-8" {
		return false, false
	}
	tail := make([]byte, min(r.stored.Size(), 4<<10))
	if _, err := r.stored.ReadAt(tail, r.stored.Size()-int64(len(tail))); err != nil {
		return false, false
	}
	for line := range bytes.FieldsFuncSeq(tail, func(c rune) bool { return c == '\n' || c == '\r' }) {
		cells := bytes.SplitN(line, []byte{r.separator}, maxLabelColumns+1)
		if slices.ContainsFunc(cells[:min(len(cells), maxLabelColumns)], isTotalLabel) {
			return true, true
		}
	}
	return false, true
}

// unfilteredReader yields the totals of a table among its other rows.
type unfilteredReader struct{ *delimitedReader }

func (r unfilteredReader) Start() (Cursor, error) { return r.newCursor(nil, nil) }
