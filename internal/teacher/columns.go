package teacher

import (
	"math"
	"slices"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/nn"
)

const (
	maxBinCount = 64
	// A category gives a column for each of its first maxEncodedOutputs outputs.
	maxEncodedOutputs = 4
	// priorWeight shrinks a level's mean toward the mean of all rows.
	priorWeight = 5
)

// A column is what trees split on: a number, or a category's target encoding, in quantile bins.
type column struct {
	// input counts the numbers, and then the categories.
	input int
	// levelMeans is indexed by a category's id plus 1. It is nil for a number.
	levelMeans []float32
	// borders are the lower bounds of the bins, and bins has the bin of each row of the sample.
	borders []float32
	bins    []uint8
}

// listColumns omits the constant columns.
func (s *sample) listColumns() (columns []column) {
	add := func(c column, values []float32) {
		if c.borders = findBorders(values); len(c.borders) > 1 {
			c.bins = c.findBins(values)
			columns = append(columns, c)
		}
	}
	for number := range s.spec.Numbers {
		add(column{input: number}, mathx.Strided(s.batch.Numbers, number, s.spec.Numbers))
	}
	for index, category := range s.spec.Categories {
		for output := range min(s.outputCount, maxEncodedOutputs, category.LevelCount) {
			levelMeans, values := s.encodeCategory(index, output)
			add(column{input: s.spec.Numbers + index, levelMeans: levelMeans}, values)
		}
	}
	return columns
}

// encodeCategory returns the mean of an output for each level, and its value for each row. With many
// levels those values are out of fold, or the trees would read each row's own label.
func (s *sample) encodeCategory(index, output int) (levelMeans, values []float32) {
	const foldCount = 5
	type total struct{ sum, weight float32 }
	ids, levelCount := mathx.Strided(s.batch.IDs, index, len(s.spec.Categories)), s.spec.Categories[index].LevelCount
	getFold := func(row int) uint64 { return mathx.SplitMix64(uint64(row)) % foldCount }
	totals := make([][foldCount + 1]total, levelCount+1) // The last is over all folds.
	for row, id := range ids {
		for _, fold := range [...]uint64{getFold(row), foldCount} {
			totals[id+1][fold].sum += s.weights[row] * (s.getLabels(row)[output] - s.means[output])
			totals[id+1][fold].weight += s.weights[row]
		}
	}
	for _, folds := range totals {
		levelMeans = append(levelMeans, folds[foldCount].sum/(folds[foldCount].weight+priorWeight))
	}
	for row, id := range ids {
		all, excluded := totals[id+1][foldCount], total{}
		if levelCount > maxDiscreteCount {
			excluded = totals[id+1][getFold(row)]
		}
		values = append(values, (all.sum-excluded.sum)/(all.weight-excluded.weight+priorWeight))
	}
	return levelMeans, values
}

// findBorders returns minus infinity, and then midpoints between neighboring values: all of them if
// they are few, or else those at the quantiles.
func findBorders(values []float32) []float32 {
	sorted, borders := slices.Sorted(slices.Values(values)), []float32{float32(math.Inf(-1))}
	minBinRows := 1
	if len(slices.Compact(slices.Clone(sorted))) > maxBinCount {
		minBinRows = (len(sorted) + maxBinCount - 1) / maxBinCount
	}
	for i, binStart := 1, 0; i < len(sorted); i++ {
		if sorted[i] != sorted[i-1] && i-binStart >= minBinRows {
			borders, binStart = append(borders, sorted[i-1]/2+sorted[i]/2), i
		}
	}
	return borders
}

func (c *column) findBins(values []float32) []uint8 {
	bins := make([]uint8, len(values))
	for row, value := range values {
		bins[row] = uint8(mathx.FindLastAtMost(c.borders, value))
	}
	return bins
}

// readValues returns the column's value in each row of b.
func (c *column) readValues(spec *nn.Spec, b *nn.Batch) (values []float32) {
	if c.levelMeans == nil {
		return mathx.Strided(b.Numbers, c.input, spec.Numbers)
	}
	for _, id := range mathx.Strided(b.IDs, c.input-spec.Numbers, len(spec.Categories)) {
		values = append(values, c.levelMeans[id+1])
	}
	return values
}
