package postprocess

import (
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
)

// Fallback applies to rows unlike the training rows: those after the last training time, or
// of an entity that training did not see. Members that memorize what they have seen predict such
// rows badly, so it can give the members other weights, and it widens intervals.
type Fallback struct {
	Column string `json:"column"`
	// Slot is the column's, in Block.Levels for NewLevel and otherwise in Block.Numbers.
	Slot      int       `json:"slot"`
	Condition Condition `json:"condition"`
	// After is the last training time, for Later.
	After float64 `json:"after,omitempty"`
	// Known are the training ids, ascending, for NewNumber.
	Known []float64 `json:"known,omitempty"`
	// Weights, if set, has a weight for each member, in place of its own.
	Weights []float64 `json:"weights,omitempty"`
	// IntervalScales, if set, multiplies each head's intervals. More than Horizon past After,
	// they also grow with the square root of the distance.
	IntervalScales []float64 `json:"interval_scales,omitempty"`
	Horizon        float64   `json:"horizon,omitempty"`
}

// Condition is the test that selects a Fallback's rows.
type Condition string

// The conditions.
const (
	Later     Condition = "later"      // the number or date is above After
	NewLevel  Condition = "new_level"  // the category is unseen or missing
	NewNumber Condition = "new_number" // the number is not in Known
)

// Matches reports whether the fallback's condition holds for a row of b.
func (f *Fallback) Matches(b *features.Block, row int) bool {
	if f.Condition == NewLevel {
		return b.Levels[row*(len(b.Levels)/b.RowCount)+f.Slot] < 0
	}
	value := b.Numbers[row*(len(b.Numbers)/b.RowCount)+f.Slot]
	if f.Condition == Later {
		return value > f.After
	}
	_, isKnown := slices.BinarySearch(f.Known, value)
	return !isKnown
}

// Describe names the rows that the fallback applies to.
func (f *Fallback) Describe() string {
	if f.Condition == Later {
		return fmt.Sprintf("rows whose %s is later than any in training", f.Column)
	}
	return fmt.Sprintf("rows whose %s was not seen in training", f.Column)
}

// Validate checks the fallback against a model's schema and counts.
func (f *Fallback) Validate(schema *features.Schema, memberCount, headCount int) error {
	slotCount, levelSlotCount, _ := schema.SlotCounts()
	if f.Condition == NewLevel {
		slotCount = levelSlotCount
	}
	total := 0.0
	for _, weight := range f.Weights {
		total += weight
	}
	switch {
	case !slices.Contains([]Condition{Later, NewLevel, NewNumber}, f.Condition):
		return fmt.Errorf("unknown condition %q", f.Condition)
	case f.Slot < 0 || f.Slot >= slotCount || !slices.IsSorted(f.Known) || (f.Condition == NewNumber) != (len(f.Known) > 0) || f.Horizon < 0:
		return fmt.Errorf("slot %d, known values or horizon are invalid", f.Slot)
	case f.Weights != nil && (len(f.Weights) != memberCount || !(math.Abs(total-1) < 1e-6) || slices.Min(f.Weights) < 0):
		return fmt.Errorf("%d weights add up to %v, expected %d that add up to 1", len(f.Weights), total, memberCount)
	case f.IntervalScales != nil && (len(f.IntervalScales) != headCount || !mathx.IsFinite(f.IntervalScales...)):
		return fmt.Errorf("%d interval scales, expected %d finite ones", len(f.IntervalScales), headCount)
	}
	return nil
}

// Fallbacks are in order of precedence.
type Fallbacks []Fallback

// FindWeights returns the index of the first fallback with weights that matches a row of b, or -1.
func (fs Fallbacks) FindWeights(b *features.Block, row int) int {
	for i := range fs {
		if fs[i].Weights != nil && fs[i].Matches(b, row) {
			return i
		}
	}
	return -1
}

// FindIntervalScale returns the largest scale of head's intervals among the fallbacks that match a row of b.
func (fs Fallbacks) FindIntervalScale(b *features.Block, row, head int) float64 {
	largest := 1.0
	for i := range fs {
		f := &fs[i]
		if f.IntervalScales == nil || !f.Matches(b, row) {
			continue
		}
		scale := f.IntervalScales[head]
		if f.Horizon > 0 {
			scale *= math.Sqrt(max(1, (b.Numbers[row*(len(b.Numbers)/b.RowCount)+f.Slot]-f.After)/f.Horizon))
		}
		largest = max(largest, scale)
	}
	return largest
}
