package train

import (
	"cmp"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/thresholds"
	"github.com/lamina/lamina/nn"
)

// selectFeatures returns an encoder with only the maxCount numeric inputs of highest split gain
// on its training rows. Among hundreds of uninformative columns, a network overfits before it
// finds the few that matter.
func selectFeatures(encoder *features.Encoder, data fit.Data, targets []Target, maxCount, revision int) (*features.Encoder, error) {
	columns, err := findSplits(data, encoder.ValueCount(), targets, revision)
	if err != nil {
		return nil, err
	}
	order := make([]int, len(columns))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(columns[b].Gain, columns[a].Gain) })
	dropped := map[int]bool{} // by slot
	for _, i := range order[maxCount:] {
		dropped[encoder.Numbers[i].Slot] = true
	}
	selected := *encoder
	selected.Numbers = slices.DeleteFunc(slices.Clone(encoder.Numbers), func(in features.NumberInput) bool { return dropped[in.Slot] })
	selected.Categories = slices.DeleteFunc(slices.Clone(encoder.Categories), func(in features.CategoryInput) bool {
		return in.Values != nil && dropped[in.Slot]
	})
	return &selected, nil
}

const (
	// Splits are searched on about sampleCellCount cells, within these row counts.
	sampleCellCount              = 1 << 21
	minSampleRows, maxSampleRows = 1 << 10, 1 << 14
	// Only the first maxSplitClasses classes of a target guide the splits.
	maxSplitClasses = 32
)

// findSplits finds where the targets change along each of the first count inputs, in a sample of the rows.
func findSplits(data fit.Data, count int, targets []Target, revision int) ([]thresholds.Column, error) {
	sample, err := sampleEvenly(data, min(max(sampleCellCount/count, minSampleRows), maxSampleRows))
	if err != nil {
		return nil, err
	}
	columns := make([][]float32, count)
	for c := range columns {
		columns[c] = mathx.Strided(sample.Numbers, c, len(sample.Numbers)/sample.Rows)
	}
	significance := thresholds.Significance(count)
	if revision < 2 {
		significance = thresholds.Significance(1)
	}
	return thresholds.Find(columns, expandTargets(targets, sample), significance), nil
}

// sampleEvenly takes about rows rows, in short runs spread over data.
func sampleEvenly(data fit.Data, rows int) (*nn.Batch, error) {
	const runLength = 16
	var spans [][2]int
	var selected []int32
	stride := runLength * ((data.RowCount() + rows - 1) / rows)
	for start := 0; start < data.RowCount(); start += stride {
		spans = append(spans, [2]int{start, min(start+runLength, data.RowCount())})
		for row := start; row < spans[len(spans)-1][1]; row++ {
			selected = append(selected, int32(row))
		}
	}
	if err := data.Stage(spans); err != nil {
		return nil, err
	}
	sample := &nn.Batch{}
	data.Fill(sample, selected, 0)
	return sample, nil
}

// expandTargets returns a column for each regression target, and an indicator column for each class.
func expandTargets(targets []Target, sample *nn.Batch) (columns [][]float32) {
	if count := len(sample.Targets) / sample.Rows; count > len(targets) { // Soft targets are such columns already.
		for t := range min(count, maxSplitClasses*len(targets)) {
			columns = append(columns, mathx.Strided(sample.Targets, t, count))
		}
		return columns
	}
	for t, target := range targets {
		values := mathx.Strided(sample.Targets, t, len(targets))
		if target.Head.OutputCount() == 1 {
			columns = append(columns, values)
			continue
		}
		for class := range min(target.Head.Width(), maxSplitClasses) {
			isClass := make([]float32, len(values))
			for row, value := range values {
				if value == float32(class) {
					isClass[row] = 1
				}
			}
			columns = append(columns, isClass)
		}
	}
	return columns
}
