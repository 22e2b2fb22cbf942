package postprocess

import (
	"math"
	"slices"

	"github.com/lamina/lamina/features"
)

// MissingError is the error that a prediction gains when an input has no value, or an unseen
// level, although training had no such row. Conformal residuals cannot show it.
type MissingError struct {
	Column string `json:"column"`
	// Slot is in Block.Levels if IsLevel, and otherwise in Block.Numbers.
	Slot    int  `json:"slot"`
	IsLevel bool `json:"level,omitempty"`
	// WasMissing marks a category with missing cells in training, so that only an unseen level counts.
	WasMissing bool `json:"was_missing,omitempty"`
	// Scale is relative to the usual interval. Independent errors add in quadrature.
	Scale float64 `json:"scale"`
}

func (m *MissingError) matches(b *features.Block, row int) bool {
	if !m.IsLevel {
		return math.IsNaN(b.Numbers[row*(len(b.Numbers)/b.RowCount)+m.Slot])
	}
	level := b.Levels[row*(len(b.Levels)/b.RowCount)+m.Slot]
	return level == features.UnseenLevel || (level == features.MissingLevel && !m.WasMissing)
}

// FitMissingErrors sets the MissingErrors of each head that has intervals, from how far the
// predictions for a sample of training rows move when an input is removed. It skips the inputs
// for which a fallback already widens intervals.
func (hs Heads) FitMissingErrors(schema *features.Schema, fallbacks Fallbacks, sample *features.Block, predict func(*features.Block) []float64) {
	// Below minScale, an interval would grow by under 5%.
	const coverage, normalQuantile, minScale, maxInputCount = 0.9, 1.645, 0.3, 256
	for t := range hs {
		if hs[t].Conformal != nil {
			conformal := *hs[t].Conformal // A continued model shares it with the previous one.
			conformal.MissingErrors, hs[t].Conformal = nil, &conformal
		}
	}
	sample = selectRows(sample, 96)
	expected, inputs := slices.Clone(predict(sample)), schema.Inputs()
	for _, column := range inputs[:min(len(inputs), maxInputCount)] {
		masked := maskColumn(sample, column)
		if masked == nil || slices.ContainsFunc(fallbacks, func(f Fallback) bool { return f.Column == column.Name && f.Condition != Later }) {
			continue
		}
		actual := predict(masked)
		for t := range hs {
			if hs[t].Conformal == nil {
				continue
			}
			var shifts, halfWidths float64 // sums of squares
			for i := hs.Offset(t); i < len(actual); i += hs.Width() {
				low, high := hs[t].Interval(expected[i], 1, coverage)
				shift, halfWidth := actual[i]-expected[i], (high-low)/2
				shifts, halfWidths = shifts+float64(shift*shift), halfWidths+float64(halfWidth*halfWidth)
			}
			if scale := float32(normalQuantile * math.Sqrt(shifts/halfWidths)); scale >= minScale && scale <= math.MaxFloat32 {
				isLevel := column.Kind == features.Category
				hs[t].Conformal.MissingErrors = append(hs[t].Conformal.MissingErrors, MissingError{column.Name, column.Slot, isLevel, column.MissingCount > 0, float64(scale)})
			}
		}
	}
}

// selectRows returns the inputs of at most rowCount evenly spaced rows of b.
func selectRows(b *features.Block, rowCount int) *features.Block {
	selected := new(features.Block)
	rowCount = min(rowCount, b.RowCount)
	for i := range rowCount {
		selected.AppendInputs(b, i*b.RowCount/rowCount)
	}
	return selected
}

// maskColumn returns a copy of b in which column has a value that training never saw, or nil if there is none.
func maskColumn(b *features.Block, column *features.Column) *features.Block {
	masked := *b
	switch column.Kind {
	case features.Category:
		masked.Levels = slices.Clone(b.Levels)
		for i := column.Slot; i < len(b.Levels); i += len(b.Levels) / b.RowCount {
			masked.Levels[i] = features.UnseenLevel
		}
		return &masked
	case features.Number, features.Date, features.Vector:
		if column.MissingCount > 0 {
			return nil
		}
		masked.Numbers = slices.Clone(b.Numbers)
		for i := column.Slot; i < len(b.Numbers); i += len(b.Numbers) / b.RowCount {
			for part := range column.NumberSlotCount() {
				masked.Numbers[i+part] = math.NaN()
			}
		}
		return &masked
	case features.Text, features.Image, features.Ignore:
	}
	return nil
}
