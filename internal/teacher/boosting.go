package teacher

import (
	"math"
	"slices"

	"github.com/lamina/lamina/nn"
)

// boostingOptions size a booster.
type boostingOptions struct {
	treeCount, depth int
	learningRate     float32
}

// chooseBoosting returns options for a teacher. More rows support a closer fit.
func chooseBoosting(rowCount int) boostingOptions {
	const minRowsForDeepTrees = 3000
	o := boostingOptions{treeCount: 200, depth: 5, learningRate: 0.07 * float32(math.Pow(float64(rowCount)/700, 0.3))}
	if rowCount >= minRowsForDeepTrees {
		o.depth++
	}
	return o
}

const (
	// leafPenalty is the L2 penalty on a leaf's value, in rows.
	leafPenalty = 3
	// A tree is grown on a fraction of the rows, up to about maxTreeRows.
	rowFraction, maxTreeRows = 0.7, 8000
	// A split is chosen among a fraction of the columns, up to about maxSplitColumns.
	columnFraction, maxSplitColumns = 0.5, 24
)

// A tree is oblivious: all nodes of a level share one split, which regularizes it strongly.
type tree struct {
	splits []split
	values []float32 // [leaves, outputs]
}

// A split separates a column's bins up to lastLeftBin from the rest.
type split struct {
	column      int
	lastLeftBin uint8
}

// booster is a sum of trees, each fitted by a Newton step on the loss of those before it.
type booster struct {
	*sample
	columns []column
	biases  []float32
	trees   []tree
	// gains has the total split gain of each input.
	gains []float64
}

// treeGrower holds the state of one boosting round.
type treeGrower struct {
	*booster
	// residuals and hessians are [rows, outputs], and weighted.
	residuals, hessians []float32
	// variance is the mean gain of a split on noise.
	variance float32
	rows     []int32 // that choose the splits
	leaves   []uint8 // of every row
	// histogram is [leaves, bins].
	histogram []binTotal
}

type binTotal struct{ sum, weight float32 }

func (s *sample) fitBoosting(o boostingOptions) *booster {
	b := &booster{sample: s, columns: s.listColumns(), biases: slices.Clone(s.means), gains: make([]float64, s.spec.Numbers+len(s.spec.Categories))}
	for output := 0; output < s.outputCount && s.isClass; output++ {
		odds := min(max(float64(s.means[output]), 1e-6), 1-1e-6)
		if s.outputCount == 1 {
			odds /= 1 - odds
		}
		b.biases[output] = float32(math.Log(odds))
	}
	scores := slices.Repeat(b.biases, s.rowCount)
	g := &treeGrower{
		booster: b, residuals: make([]float32, len(scores)), hessians: make([]float32, len(scores)),
		leaves: make([]uint8, s.rowCount), histogram: make([]binTotal, maxBinCount<<o.depth),
	}
	for range o.treeCount {
		g.startRound(scores)
		var t tree
		for range o.depth {
			if next, gain := g.findSplit(1 << len(t.splits)); gain > 0 {
				t.splits = append(t.splits, next)
				b.gains[b.columns[next.column].input] += float64(gain)
				next.apply(g.leaves, b.columns[next.column].bins)
			}
		}
		t.values = g.fitLeaves(1<<len(t.splits), o.learningRate)
		t.addValues(scores, g.leaves)
		b.trees = append(b.trees, t)
	}
	return b
}

// startRound computes the derivatives of the loss at scores, and samples the rows.
func (g *treeGrower) startRound(scores []float32) {
	copy(g.residuals, scores)
	clear(g.leaves)
	g.rows, g.variance = g.rows[:0], 0
	fraction := min(rowFraction, maxTreeRows/float32(g.rowCount))
	for row, weight := range g.weights {
		residuals := g.residuals[row*g.outputCount:][:g.outputCount]
		g.toPrediction(residuals)
		for output, prediction := range residuals {
			hessian := weight
			if g.isClass {
				hessian *= prediction * (1 - prediction)
			}
			residual := weight * (g.getLabels(row)[output] - prediction)
			residuals[output], g.hessians[row*g.outputCount+output] = residual, hessian
			g.variance += residual * residual
		}
		if g.random.Float32() < fraction {
			g.rows = append(g.rows, int32(row))
		}
	}
	g.variance /= float32(g.rowCount)
}

// findSplit returns the best split of all leaves. Noise on the gains makes the trees differ.
func (g *treeGrower) findSplit(leafCount int) (best split, bestGain float32) {
	fraction, bestScore := min(columnFraction, maxSplitColumns/float32(len(g.columns))), float32(math.Inf(-1))
	for index := range g.columns {
		if g.random.Float32() >= fraction {
			continue
		}
		c := &g.columns[index]
		gains := make([]float32, len(c.borders), maxBinCount)
		for output := range g.outputCount {
			for bins := range slices.Chunk(g.fillHistogram(c, output, leafCount), len(gains)) {
				addSplitGains(gains, bins)
			}
		}
		gain := slices.Max(gains)
		if score := gain + g.variance*float32(g.random.NormFloat64()); score > bestScore {
			best, bestGain, bestScore = split{index, uint8(slices.Index(gains, gain))}, gain, score
		}
	}
	return best, bestGain
}

// fillHistogram returns the totals of one output, [leafCount, bins].
func (g *treeGrower) fillHistogram(c *column, output, leafCount int) []binTotal {
	binCount, bins, leaves, weights := len(c.borders), c.bins, g.leaves, g.weights
	histogram, residuals, stride := g.histogram[:leafCount*binCount], g.residuals[output:], g.outputCount
	clear(histogram)
	for _, row := range g.rows {
		total := &histogram[int(leaves[row])*binCount+int(bins[row])]
		total.sum += residuals[int(row)*stride]
		total.weight += weights[row]
	}
	return histogram
}

// addSplitGains adds the fall in one leaf's squared error for a split after each bin.
func addSplitGains(gains []float32, bins []binTotal) {
	var all, left binTotal
	for _, bin := range bins {
		all.sum, all.weight = all.sum+bin.sum, all.weight+bin.weight
	}
	unsplit, gain := all.sum*all.sum/(all.weight+leafPenalty), float32(0)
	for i := 0; i < len(bins) && all.weight > 0; i++ {
		if bins[i].weight > 0 {
			left.sum, left.weight = left.sum+bins[i].sum, left.weight+bins[i].weight
			right := all.sum - left.sum
			gain = left.sum*left.sum/(left.weight+leafPenalty) + right*right/(all.weight-left.weight+leafPenalty) - unsplit
		}
		gains[i] += gain
	}
}

func (g *treeGrower) fitLeaves(leafCount int, learningRate float32) []float32 {
	values, hessians := make([]float32, leafCount*g.outputCount), make([]float32, leafCount*g.outputCount)
	for row, leaf := range g.leaves {
		for output := range g.outputCount {
			values[int(leaf)*g.outputCount+output] += g.residuals[row*g.outputCount+output]
			hessians[int(leaf)*g.outputCount+output] += g.hessians[row*g.outputCount+output]
		}
	}
	for i := range values {
		values[i] *= learningRate / (hessians[i] + leafPenalty)
	}
	return values
}

// apply moves each row from its leaf to a child.
func (s split) apply(leaves, bins []uint8) {
	for row, bin := range bins[:len(leaves)] {
		leaves[row] = leaves[row]<<1 | (s.lastLeftBin-bin)>>7 // The difference wraps around for a later bin.
	}
}

// addValues adds the values of each row's leaf to scores, [rows, outputs].
func (t *tree) addValues(scores []float32, leaves []uint8) {
	outputCount := len(t.values) >> len(t.splits)
	for output := range outputCount {
		for row, leaf := range leaves {
			scores[row*outputCount+output] += t.values[int(leaf)*outputCount+output]
		}
	}
}

func (b *booster) predictRows(rows *nn.Batch) []float32 {
	bins := make([][]uint8, len(b.columns))
	for i := range b.columns {
		bins[i] = b.columns[i].findBins(b.columns[i].readValues(b.spec, rows))
	}
	scores, leaves := slices.Repeat(b.biases, rows.Rows), make([]uint8, rows.Rows)
	for _, t := range b.trees {
		clear(leaves)
		for _, s := range t.splits {
			s.apply(leaves, bins[s.column])
		}
		t.addValues(scores, leaves)
	}
	for row := range slices.Chunk(scores, b.outputCount) {
		b.toPrediction(row)
	}
	return scores
}

// generateRows returns the real rows, and then mixtures of any two. Those break the correlations
// between columns, so that a student sees which of them the trees read.
func (b *booster) generateRows(rowCount int) *nn.Batch {
	const maxSwapRate, jitter = 0.4, 0.2
	rows := &nn.Batch{Rows: b.rowCount, Numbers: slices.Clone(b.batch.Numbers), IDs: slices.Clone(b.batch.IDs)}
	for rows.Rows < rowCount {
		b.appendMixedRow(rows, rows.Rows%b.rowCount, b.random.IntN(b.rowCount), maxSwapRate*b.random.Float32(), jitter)
	}
	rows.Targets = b.predictRows(rows)
	return rows
}
