package diagnostics

import (
	"cmp"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/display"
	"github.com/lamina/lamina/postprocess"
)

// Leaks and residual patterns are found by one method: rows are binned by a column, and each
// is predicted by the leave-one-out mean of its bin.
const (
	// MaxPatternColumns is the number of a Target's Columns that are searched one at a time.
	MaxPatternColumns = 24
	maxPairedColumns  = 6
	minPatternRows    = 50
	maxPatternRows    = 4000
	maxPatternClasses = 100
	maxReportedLeaks  = 3
	leakScreenRows    = 400
	// minLeakVariation is the sum of squares of one-hot labels with about five rows outside the majority.
	minLeakVariation = 10
)

// selectDistinctRows returns labeled rows with distinct inputs, since a duplicate would predict
// its row exactly. It returns nil if the search for patterns does not apply.
func (t *Target) selectDistinctRows() (rows []int) {
	seen := map[uint64]bool{}
	for _, row := range t.LabeledRows {
		if hash := t.evaluation.Sample.Hash(row); !seen[hash] {
			seen[hash], rows = true, append(rows, row)
		}
		if len(rows) == maxPatternRows {
			break
		}
	}
	if len(rows) < minPatternRows || t.Width() > maxPatternClasses {
		return nil
	}
	return rows
}

func (t *Target) selectPatternColumns() []*features.Column {
	return t.Columns[:min(len(t.Columns), MaxPatternColumns)]
}

// encodeLabels returns each row's number, or its class one-hot: [len(rows), Width].
func (t *Target) encodeLabels(rows []int) []float64 {
	values := make([]float64, len(rows)*t.Width())
	for i, row := range rows {
		if t.Task() == postprocess.Regression {
			values[i] = t.Label(row)
		} else {
			values[i*t.Width()+int(t.Label(row))] = 1
		}
	}
	return values
}

// binColumn returns each row's bin index: one bin for each level of a category, or else bins of
// at least minBinSize adjacent values. Missing values have their own bin.
func (t *Target) binColumn(rows []int, column *features.Column, minBinSize int) []int {
	values := make([]float64, len(rows))
	for i, row := range rows {
		values[i] = t.evaluation.Schema.Value(t.evaluation.Sample, row, column)
	}
	if column.Kind == features.Category {
		minBinSize = 1
	}
	return binValues(values, minBinSize)
}

// binValues returns each value's bin index. Equal values share a bin, and minBinSize equal
// values get a bin of their own.
func binValues(values []float64, minBinSize int) []int {
	order, bins := make([]int, len(values)), make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(values[a], values[b]) })
	bin, binSize := 0, 0
	for start, end := 0, 0; start < len(order); start = end {
		for end < len(order) && cmp.Compare(values[order[end]], values[order[start]]) == 0 {
			end++
		}
		if binSize >= minBinSize || binSize > 0 && (end-start >= minBinSize || math.IsNaN(values[order[start-1]])) {
			bin, binSize = bin+1, 0
		}
		for _, i := range order[start:end] {
			bins[i], binSize = bin, binSize+1
		}
	}
	return bins
}

// computeLeaveOneOutError predicts each row of values by the mean of the other rows in its bin,
// or of all other rows if the bin has none, and returns the sum of squared residuals.
func computeLeaveOneOutError(values []float64, bins []int) (total float64) {
	width, overall := len(values)/len(bins), slices.Max(bins)+1
	sums, counts := make([]float64, (overall+1)*width), make([]float64, overall+1)
	for i, bin := range bins {
		counts[bin]++
		counts[overall]++
		for j, v := range values[i*width:][:width] {
			sums[bin*width+j] += v
			sums[overall*width+j] += v
		}
	}
	for i, bin := range bins {
		if counts[bin] == 1 {
			bin = overall
		}
		for j, v := range values[i*width:][:width] {
			residual := v - (sums[bin*width+j]-v)/(counts[bin]-1)
			total += residual * residual
		}
	}
	return total
}

// checkLeaks reports the inputs that almost determine the target by themselves. It needs
// neither scores nor predictions.
func (t *Target) checkLeaks() (findings []Finding) {
	rows := t.selectDistinctRows()
	if rows == nil || len(t.evaluation.Schema.Inputs()) < 2 {
		return nil
	}
	threshold := 0.95
	if t.Task() == postprocess.Regression {
		threshold = 0.99
	}
	// A first pass on few rows rejects most columns of a wide table cheaply.
	screen, measure := t.newLeakMeasure(rows[:min(len(rows), leakScreenRows)]), t.newLeakMeasure(rows)
	for _, column := range t.evaluation.Schema.Inputs() {
		if column.Kind == features.Image || column.Kind == features.Text || len(findings) == maxReportedLeaks || column.Kind != features.Category && screen(column) < 0.2 {
			continue
		}
		if explained := measure(column); explained >= threshold {
			findings = append(findings, newWarning(Leak, display.Quote(column.Name)+" may leak the target",
				"By itself this column accounts for %s of the differences in %s. If it is derived from the target, or is not known when a prediction is needed, the scores are optimistic: train again with `drop` for it.",
				display.Percent(explained), display.Quote(t.Target))...)
			findings[len(findings)-1].Columns = []string{column.Name}
		}
	}
	return findings
}

// newLeakMeasure returns a function that gives the fraction of the variation of these rows'
// labels that one column explains. It gives NaN if a class is too rare to tell.
func (t *Target) newLeakMeasure(rows []int) func(*features.Column) float64 {
	values := t.encodeLabels(rows)
	if t.Task() == postprocess.Regression {
		// Ranks, so that a heavy tail neither hides a leak nor causes a false one.
		sorted := slices.Sorted(slices.Values(values))
		for i, v := range values {
			rank, _ := slices.BinarySearch(sorted, v)
			values[i] = float64(rank)
		}
	}
	total := computeLeaveOneOutError(values, make([]int, len(rows)))
	return func(column *features.Column) float64 {
		if total < minLeakVariation {
			return math.NaN()
		}
		return 1 - computeLeaveOneOutError(values, t.binColumn(rows, column, min(max(len(rows)/100, 2), 8)))/total
	}
}

// checkResidualPattern finds a column, or a pair, that predicts the model's residuals.
func (t *Target) checkResidualPattern() []Finding {
	rows, columns := t.selectDistinctRows(), t.selectPatternColumns()
	if rows == nil || !t.estimatesMean() {
		return nil
	}
	residuals, singleBin := t.encodeLabels(rows), make([]int, len(rows))
	labelVariation := computeLeaveOneOutError(residuals, singleBin)
	for i, row := range rows {
		for j, prediction := range t.Prediction(row) {
			residuals[i*t.Width()+j] -= prediction
		}
	}
	total := computeLeaveOneOutError(residuals, singleBin)
	// A pattern must explain a tenth of the residuals, more than chance does, and 2% of the
	// labels' variation.
	bestGain, bestName := max(0.1*total, 40*total/float64(len(rows)), 0.02*labelVariation), ""
	scoreBins := func(bins []int, name string) {
		if gain := total - computeLeaveOneOutError(residuals, bins); gain > bestGain {
			bestGain, bestName = gain, name
		}
	}
	for _, column := range columns {
		scoreBins(t.binColumn(rows, column, len(rows)/12), display.Quote(column.Name))
	}
	if bestName == "" {
		var coarseBins [][]int
		for i, column := range columns[:min(len(columns), maxPairedColumns)] {
			coarseBins = append(coarseBins, t.binColumn(rows, column, len(rows)/4))
			for j := range i {
				pairs := make([]float64, len(rows))
				for row := range pairs {
					pairs[row] = float64(coarseBins[i][row]*len(rows) + coarseBins[j][row])
				}
				scoreBins(binValues(pairs, 1), display.Quote(columns[j].Name)+" and "+display.Quote(column.Name)+" together")
			}
		}
	}
	if bestName == "" || t.isWorse(t.TableScores, t.ValidationScores()) {
		return nil // Distribution shift has its own finding.
	}
	return newWarning(Underfitting, "The model underfits",
		"Its errors are not random: %s can predict %s of their variation. It has missed a pattern that more neurons, layers or epochs could learn.", bestName, display.Percent(bestGain/total))
}
