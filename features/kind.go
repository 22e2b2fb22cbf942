package features

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/suggest"
)

// A Kind is the type of a column. In [ReadOptions] it may carry a format after a colon:
// number:point, number:comma, date:dmy, date:mdy or date:ymd. A number may also carry a unit, as
// in number:kg or number:comma:kg.
//
// A switch on a Kind lists every kind, which the exhaustive linter checks, so that a new kind
// is never treated as a number by default.
type Kind string

// The kinds of column.
const (
	Number   Kind = "number"
	Category Kind = "category"
	Date     Kind = "date"
	Text     Kind = "text"
	Image    Kind = "image"
	Vector   Kind = "vector"
	Ignore   Kind = "ignore"
)

// CategoryAndText requests a category with NGrams in [ReadOptions]. No column has it as its Kind.
const CategoryAndText = "category:text"

// A kindDefinition holds the properties that all columns of a kind share.
type kindDefinition struct {
	kind        Kind
	cellClass   cell.Class    // what its cells are parsed as
	formats     []cell.Format // that may follow its name
	canBeTarget bool
}

var kindDefinitions = [...]kindDefinition{
	{kind: Number, cellClass: cell.Number, formats: []cell.Format{cell.Point, cell.Comma}, canBeTarget: true},
	{kind: Category, cellClass: cell.Text, canBeTarget: true},
	{kind: Date, cellClass: cell.Date, formats: []cell.Format{cell.DMY, cell.MDY, cell.YMD}},
	{kind: Text, cellClass: cell.Text},
	{kind: Image, cellClass: cell.Text},
	{kind: Vector, cellClass: cell.Text},
	{kind: Ignore, cellClass: cell.Text},
}

var unknownKindDefinition = kindDefinition{cellClass: cell.Text}

// define returns the definition of k. Its kind is empty if k is unknown.
func (k Kind) define() *kindDefinition {
	for i := range kindDefinitions {
		if kindDefinitions[i].kind == k {
			return &kindDefinitions[i]
		}
	}
	return &unknownKindDefinition
}

func (k Kind) cellClass() cell.Class { return k.define().cellClass }

// ParseKind parses a column type such as "category" or "date:dmy".
func ParseKind(text string) (Kind, error) {
	var names []string
	for _, definition := range kindDefinitions {
		names = append(names, string(definition.kind))
		for _, format := range definition.formats {
			names = append(names, fmt.Sprintf("%s:%s", definition.kind, format))
		}
	}
	names = append(names, CategoryAndText)
	if i := MatchName(text, names); i >= 0 {
		return Kind(names[i]), nil
	}
	if colon := strings.LastIndexByte(text, ':'); colon > 0 {
		symbol, isUnit := cell.NormalizeUnit([]byte(text[colon+1:]))
		if i := MatchName(text[:colon], names); isUnit && i >= 0 && strings.HasPrefix(names[i], string(Number)) {
			if unit := cell.LookupUnits(symbol)[0]; unit.Dimension != cell.Dimensionless {
				return Kind(names[i] + ":" + unit.Name), nil
			}
		}
	}
	return "", fmt.Errorf("%q is not a column type; the types are %s, and number:UNIT such as number:kg%s", text, strings.Join(names, ", "), suggest.DidYouMean(text, names))
}

// split separates a kind that ParseKind returned from its format and unit.
func (k Kind) split() (kind Kind, format cell.Format, unit string) {
	parts := strings.Split(string(k), ":")
	for _, part := range parts[1:] {
		if parsed := cell.ParseFormat(part); parsed != cell.Unknown {
			format = parsed
		} else {
			unit = part
		}
	}
	return Kind(parts[0]), format, unit
}

// slotCounts are the numbers of entries per row in the slices of a Block.
type slotCounts struct{ numberSlotCount, levelSlotCount, textSlotCount, pixelCount int }

// allocate reserves the slots of the input c and returns the first.
func (s *slotCounts) allocate(c *Column) (slot int) {
	switch c.Kind {
	case Number:
		slot, s.numberSlotCount = s.numberSlotCount, s.numberSlotCount+1
	case Date:
		slot, s.numberSlotCount = s.numberSlotCount, s.numberSlotCount+len(c.Parts)
	case Vector:
		slot, s.numberSlotCount = s.numberSlotCount, s.numberSlotCount+c.Length
	case Category:
		slot, s.levelSlotCount = s.levelSlotCount, s.levelSlotCount+1
	case Image:
		s.pixelCount = c.Shape[0] * c.Shape[1] * c.Shape[2]
	case Text, Ignore:
	}
	return slot
}

// allocateText reserves the text slot of the input c, if it has text, and returns it.
func (s *slotCounts) allocateText(c *Column) (slot int) {
	if c.HasText() {
		slot, s.textSlotCount = s.textSlotCount, s.textSlotCount+1
	}
	return slot
}

// validateForKind checks the fields of an input or target that depend on its kind, and indexes
// a category's levels.
func (c *Column) validateForKind() error {
	const maxImageSide, maxChannels = 1 << 13, 4
	switch c.Kind {
	case Number, Text, Ignore:
	case Vector:
		if c.Length < 1 || c.Length > MaxVectorLength {
			return fmt.Errorf("its vectors have the length %d", c.Length)
		}
	case Date:
		if len(c.Parts) == 0 || len(c.Parts) > len(allDateParts) || slices.ContainsFunc(c.Parts, DatePart.isUnknown) {
			return fmt.Errorf("its date parts are %q", c.Parts)
		}
	case Category:
		if len(c.Levels) > MaxLevels || c.Role == Target && len(c.Levels) < 2 {
			return fmt.Errorf("it has %d levels", len(c.Levels))
		}
		if c.levels = newLevelIndex(c.Levels, c.Reading == nil); len(c.levels.exact) != len(c.Levels) {
			return errors.New("it lists a level twice")
		}
	case Image:
		if slices.Min(c.Shape[:]) < 1 || slices.Max(c.Shape[:]) > maxImageSide || c.Shape[2] > maxChannels {
			return fmt.Errorf("its images have the shape %v", c.Shape)
		}
	}
	return nil
}
