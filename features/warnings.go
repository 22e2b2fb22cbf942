package features

import "math"

// A WarningKind is the way in which a cell differs from the training data.
type WarningKind string

// The kinds of warning.
const (
	UnseenCategory    WarningKind = "unseen_category"
	OutOfRange        WarningKind = "out_of_range"
	UnexpectedMissing WarningKind = "unexpected_missing" // training had no missing cell in the column
)

// CheckCell returns the warning for input c in a parsed row, or "". A date is never out of range,
// since most rows to predict are later than the training rows.
func (s *Schema) CheckCell(b *Block, row int, c *Column) WarningKind {
	isMissing := false
	switch c.Kind {
	case Number, Date:
		value := b.Numbers[row*s.numberSlotCount+c.Slot]
		if c.Kind == Number && c.isOutOfRange(value) && !c.Reading.isInfinity(value) {
			return OutOfRange
		}
		isMissing = math.IsNaN(value)
	case Vector:
		isMissing = areAllMissing(s.Elements(b, row, c))
	case Category:
		level := b.Levels[row*s.levelSlotCount+c.Slot]
		if level == UnseenLevel {
			return UnseenCategory
		}
		isMissing = level == MissingLevel
	case Text:
		isMissing = s.GetText(b, row, c) == ""
	case Image, Ignore:
	}
	if isMissing && c.MissingCount == 0 {
		return UnexpectedMissing
	}
	return ""
}

// SliceInputs returns a view of the inputs of rowCount rows of b, starting at first.
func (s *Schema) SliceInputs(b *Block, first, rowCount int) Block {
	return Block{
		RowCount: rowCount,
		Numbers:  b.Numbers[first*s.numberSlotCount:][:rowCount*s.numberSlotCount],
		Levels:   b.Levels[first*s.levelSlotCount:][:rowCount*s.levelSlotCount],
		Texts:    b.Texts[first*s.textSlotCount:][:rowCount*s.textSlotCount],
		Pixels:   b.Pixels[first*s.pixelCount:][:rowCount*s.pixelCount],
	}
}
