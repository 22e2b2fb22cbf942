package thresholds

import (
	"math"
	"math/bits"
)

// A histogram has a cell for each bin of each column. A cell holds a sum of fixed-point residuals above
// a row count, so that a row costs one addition and a child's histogram is exactly its parent's minus
// its sibling's.
type histogram []int64

// groupSize is how many columns one pass over the rows adds to a histogram.
const groupSize = 4

// treeGrower grows one tree after another on the same columns.
type treeGrower struct {
	columns      []binnedColumn
	significance float64
	histograms   [maxDepth]histogram  // one for each level of splits
	groupBins    [][][groupSize]uint8 // for each group of columns and each row
	unusedCells  [maxBinCount]int64   // for the columns that the last group lacks
	countBits    int
	rows         []int32
	rowCells     []int64 // what each of some rows adds to a cell

	residuals []float64
	unit      float64 // of the fixed-point residuals
}

// node is a set of rows, with the sums of their residuals.
type node struct {
	rows         []int32
	sum, squares float64
}

func newTreeGrower(columns []binnedColumn, significance float64) *treeGrower {
	rowCount, cellCount := len(columns[0].bin), 0
	g := &treeGrower{
		columns: columns, significance: significance, countBits: bits.Len(uint(rowCount)),
		rows: make([]int32, rowCount), rowCells: make([]int64, rowCount),
	}
	for c := range columns {
		columns[c].firstCell = cellCount
		cellCount += len(columns[c].borders) + 1
		if c%groupSize == 0 {
			g.groupBins = append(g.groupBins, make([][groupSize]uint8, rowCount))
		}
		for row, bin := range columns[c].bin {
			g.groupBins[c/groupSize][row][c%groupSize] = bin
		}
	}
	for level := range g.histograms {
		g.histograms[level] = make(histogram, cellCount, cellCount+maxBinCount)
	}
	return g
}

// startTree returns the root of a tree for residuals, and its histogram.
func (g *treeGrower) startTree(residuals []float64) (node, histogram) {
	maxMagnitude := 1e-100
	for row, residual := range residuals {
		if g.rows[row] = int32(row); math.Abs(residual) > maxMagnitude {
			maxMagnitude = math.Abs(residual)
		}
	}
	g.residuals, g.unit = residuals, math.Ldexp(maxMagnitude, 2*g.countBits-62)
	g.fillHistogram(g.histograms[0], g.rows)
	return g.newNode(g.rows), g.histograms[0]
}

func (g *treeGrower) newNode(rows []int32) node {
	var sum, squares float64
	for _, row := range rows {
		sum, squares = sum+g.residuals[row], squares+g.residuals[row]*g.residuals[row]
	}
	return node{rows, sum, squares}
}

func (g *treeGrower) fillHistogram(h histogram, rows []int32) {
	clear(h)
	rowCells, inverseUnit := g.rowCells[:len(rows)], 1/g.unit
	for i, row := range rows {
		rowCells[i] = int64(g.residuals[row]*inverseUnit)<<(g.countBits&63) + 1
	}
	for group, bins := range g.groupBins {
		var cells [groupSize]*[maxBinCount]int64
		for i := range cells {
			cells[i] = &g.unusedCells
			if c := group*groupSize + i; c < len(g.columns) {
				cells[i] = (*[maxBinCount]int64)(h[g.columns[c].firstCell:][:maxBinCount])
			}
		}
		addRows(cells[0], cells[1], cells[2], cells[3], bins, rows, rowCells)
	}
}

// addRows is not inlined, so that its loop gets all the registers.
//
//go:noinline
func addRows(a, b, c, d *[maxBinCount]int64, bins [][groupSize]uint8, rows []int32, rowCells []int64) {
	for i, cell := range rowCells[:len(rows)] {
		bin := &bins[rows[i]]
		a[bin[0]] += cell
		b[bin[1]] += cell
		c[bin[2]] += cell
		d[bin[3]] += cell
	}
}

// grow splits n while the gain is significant, then subtracts shrinkage times each leaf's mean from its
// residuals. It overwrites h, which is n's histogram unless level is maxDepth.
func (g *treeGrower) grow(n node, h histogram, level int) {
	var best *binnedColumn
	count := float64(len(n.rows))
	bestBorder, bestGain := 0, max(g.significance*(n.squares-n.sum*n.sum/count)/count, 1e-9)
	for c := 0; c < len(g.columns) && level < maxDepth && len(n.rows) >= 2*minLeafRows; c++ {
		if border, gain := g.findBestSplit(&g.columns[c], h, n, bestGain); gain > bestGain {
			best, bestBorder, bestGain = &g.columns[c], border, gain
		}
	}
	if best == nil {
		step := shrinkage * n.sum / count
		for _, row := range n.rows {
			g.residuals[row] -= step
		}
		return
	}
	best.gains[bestBorder] += bestGain
	leftCount := 0
	for i, row := range n.rows { // without a branch, which would be unpredictable
		n.rows[i], n.rows[leftCount] = n.rows[leftCount], row
		leftCount -= (int(best.bin[row]) - bestBorder - 1) >> 63
	}
	smaller, larger := n.rows[:leftCount], n.rows[leftCount:]
	if len(smaller) > len(larger) {
		smaller, larger = larger, smaller
	}
	var ofSmaller histogram
	if level++; level < maxDepth {
		ofSmaller = g.histograms[level]
		g.fillHistogram(ofSmaller, smaller)
		for i, cell := range ofSmaller {
			h[i] -= cell
		}
	}
	g.grow(g.newNode(smaller), ofSmaller, level)
	g.grow(g.newNode(larger), h, level)
}

// findBestSplit returns the border that lowers n's squared error most, and by how much, if that is over minGain.
func (g *treeGrower) findBestSplit(column *binnedColumn, h histogram, n node, minGain float64) (border int, gain float64) {
	count, countBits, unit := int64(len(n.rows)), g.countBits&63, g.unit
	mean, limit := n.sum/float64(count), minGain/float64(count)
	var total int64
	for i, cell := range h[column.firstCell:][:len(column.borders)] {
		total += cell
		left := total & (1<<countBits - 1)
		excess, product := float64(total>>countBits)*unit-mean*float64(left), float64(left*(count-left))
		if excess*excess > limit*product && cell != 0 && min(left, count-left) >= minLeafRows {
			border, limit = i, excess*excess/product
			gain = limit * float64(count)
		}
	}
	return border, gain
}
