package histogram

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/postprocess"
)

const (
	valueBinCount = 16
	// A profile is built from at most maxRowCount rows, and fewer of a table with more than maxCellCount cells.
	minRowCount, maxRowCount, maxCellCount = 1000, 10_000, 2_000_000
)

// Sources are what a Profile is built from.
type Sources struct {
	Data  *features.Data
	Heads postprocess.Heads
	// Predict returns a row of predictions for each row of a block.
	Predict func(*features.Block) []float64
	// OutOfFold has rows of Heads.Width predictions, in any number of parts.
	OutOfFold [][]float64
	// Schema is the model's. The profile names no level that it lacks.
	Schema *features.Schema
}

// Build returns the profile of a sample of the training rows.
func Build(s Sources) (*Profile, error) {
	schema := s.Data.Schema
	inputs, err := fitComponents(listInputVariables(schema), s.Data)
	if err = cmp.Or(err, fitFrequentWords(inputs, s.Data)); err != nil {
		return nil, err
	}
	variables := append(inputs, listPredictionVariables(s.Heads)...)
	values := make([][]float64, len(variables))
	rowLimit := min(max(maxCellCount/len(variables), minRowCount), maxRowCount)
	err = s.forEachSampledBlock(rowLimit, func(b *features.Block, tableRows []int) {
		predictions := s.Predict(b)
		for row, tableRow := range tableRows {
			cells := schema.SliceInputs(b, row, 1)
			for i := range variables {
				if !variables[i].isCounted(&cells, tableRow) {
					continue
				}
				values[i] = append(values[i], variables[i].read(&cells, predictions[row*(len(predictions)/b.RowCount):]))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	histograms := make([]Histogram, len(variables))
	for i, v := range variables {
		h, counted := &histograms[i], values[i]
		if h.Name, h.Statistic, h.Words = v.name(), v.statistic, v.words; v.isComponent {
			h.Direction = v.direction
		}
		switch {
		case v.levels() != nil:
			h.Levels, counted = selectLevels(v.levels(), counted)
			if stored := s.Schema.Column(h.Name); v.head == nil {
				h.Levels = slices.DeleteFunc(h.Levels, func(level string) bool { return stored.LevelIndex(level) < 0 })
			}
		case v.head != nil && v.head.Task() == postprocess.Binary:
			// Quantiles would resolve differences near 0 and 1 that no decision depends on.
			h.Edges = []float64{0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95}
		case v.head != nil || v.column.Kind != features.Date: // Later dates are not drift.
			h.Edges, h.Integer = selectEdges(counted), v.head == nil && v.column.Integer
		}
		b := newBinner(v, h)
		h.Counts = b.countValues(counted)
		if v.head != nil && s.OutOfFold != nil {
			h.ValidationCounts = b.countValues(s.sampleOutOfFold(&v))
		}
	}
	return &Profile{Inputs: histograms[:len(inputs)], Predictions: histograms[len(inputs):]}, nil
}

// forEachSampledBlock gathers the inputs of about sampleSize rows into blocks, since a block is predicted
// several times as fast as its rows one by one.
func (s *Sources) forEachSampledBlock(sampleSize int, visit func(b *features.Block, tableRows []int)) error {
	const blockRows = 64
	var sample features.Block
	var tableRows []int
	err := s.Data.ForEachBlock(func(first int, b *features.Block) error {
		for row := range b.RowCount {
			if !isSampled(first+row, sampleSize, s.Data.RowCount) {
				continue
			}
			sample.AppendInputs(b, row)
			if tableRows = append(tableRows, first+row); len(tableRows) == blockRows {
				visit(&sample, tableRows)
				sample.Reset()
				tableRows = tableRows[:0]
			}
		}
		return nil
	})
	if len(tableRows) > 0 {
		visit(&sample, tableRows)
	}
	return err
}

func isSampled(row, sampleSize, rowCount int) bool {
	return mathx.SplitMix64(uint64(row))%uint64(rowCount) < uint64(sampleSize)
}

func (s *Sources) sampleOutOfFold(v *variable) (values []float64) {
	width, rowCount, row := s.Heads.Width(), 0, 0
	for _, part := range s.OutOfFold {
		rowCount += len(part) / width
	}
	for _, part := range s.OutOfFold {
		for predictions := range slices.Chunk(part, width) {
			if row++; isSampled(row, maxRowCount, rowCount) {
				values = append(values, v.read(nil, predictions))
			}
		}
	}
	return values
}

func (b *binner) countValues(values []float64) []int {
	counts := make([]int, b.binCount())
	for _, value := range values {
		counts[b.findBin(value)]++
	}
	return counts
}

// selectLevels returns the most frequent levels, and the values that may be counted. If the choice of
// levels is uncertain it uses up a third of the values, since those would overstate the chosen levels.
func selectLevels(levels []string, values []float64) (selected []string, counted []float64) {
	countLevels := func(values []float64) map[int]int {
		counts := map[int]int{}
		for _, value := range values {
			if value >= 0 {
				counts[int(value)]++
			}
		}
		return counts
	}
	counts, singletonCount, counted := countLevels(values), 0, values
	for _, count := range counts {
		if count == 1 {
			singletonCount++
		}
	}
	if len(counts) > 2*valueBinCount || singletonCount > 2 {
		var choosing []float64
		counted = nil
		for i, value := range values {
			if mathx.Mix64(uint64(i))%3 == 0 {
				choosing = append(choosing, value)
			} else {
				counted = append(counted, value)
			}
		}
		counts = countLevels(choosing)
		// Whether the model keeps a rarer level would depend on the counted values.
		maps.DeleteFunc(counts, func(_, count int) bool { return count < 3 })
	}
	order := slices.SortedFunc(maps.Keys(counts), func(a, b int) int { return cmp.Or(counts[b]-counts[a], a-b) })
	for _, level := range order[:min(len(order), 2*valueBinCount)] {
		selected = append(selected, levels[level])
	}
	return selected, counted
}

// selectEdges returns round numbers that separate the values near their quantiles.
func selectEdges(values []float64) (edges []float64) {
	sorted := slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return !mathx.IsFinite(v) })
	slices.Sort(sorted)
	addEdgeBelow := func(index int) {
		if index > 0 && index < len(sorted) {
			edges = append(edges, findRoundNumber(sorted[index-1], sorted[index]))
		}
	}
	for bin := 1; bin < valueBinCount && len(sorted) > 0; bin++ {
		value := sorted[bin*len(sorted)/valueBinCount]
		first, _ := slices.BinarySearch(sorted, value)
		end, _ := slices.BinarySearch(sorted, math.Nextafter(value, math.Inf(1)))
		if addEdgeBelow(end); end-first > len(sorted)/valueBinCount+1 { // A frequent value gets its own bin.
			addEdgeBelow(first)
		}
	}
	slices.Sort(edges)
	return slices.Compact(edges)
}

// findRoundNumber returns a number in [low, high) with few significant digits.
func findRoundNumber(low, high float64) float64 {
	if low == math.Trunc(low) && high-low <= 1 {
		return low
	}
	for digits := range 16 {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(low/2+high/2, 'e', digits, 64), 64)
		if rounded >= low && rounded < high {
			return rounded
		}
	}
	return low
}
