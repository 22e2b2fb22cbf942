// Package features converts the cells of a table to the inputs of a network.
//
// It works in two steps. Parsing converts each cell, according to a [Schema], to a [Block] of
// float64 values and level indexes. Encoding scales and indexes those with an [Encoder], which is
// fitted on training rows only, to give an nn.Batch. [Read] infers the schema and parses a
// training table; a [Parser] parses later tables in the same way.
package features

import (
	"errors"
	"fmt"
	"slices"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/table"
)

// Limits on what a column may hold.
const (
	MaxLevels        = 100_000  // distinct values in a category
	MaxLevelBytes    = 16 << 20 // their total length
	MaxClasses       = 10_000   // distinct values in a class target
	MaxDistinctCount = 1000     // the count of a column's distinct numbers saturates here
)

// A Role is what a column is used for.
type Role string

// The roles of a column.
const (
	Input  Role = "input"
	Target Role = "target"
	Weight Role = "weight" // the sample weight
	Group  Role = "group"  // rows that share a value stay on one side of a split
	Time   Role = "time"   // orders the rows for a split; also an input, unless Slot is -1
	Unused Role = "unused"
)

// A Column describes one column of the training table.
type Column struct {
	Name   string `json:"name"`
	Kind   Kind   `json:"kind"`
	Role   Role   `json:"role"`
	Reason string `json:"reason,omitempty"` // why it is unused

	// Slot is the column's index in a row of a Block: in Numbers for a number, and for the first
	// of a date's Parts or a vector's elements; in Levels for a category; in Targets for a target.
	Slot int `json:"slot,omitempty"`

	// NGrams marks a category of phrases, whose cells are also kept as text.
	NGrams bool `json:"ngrams,omitempty"`
	// TextSlot is the index in a row of Block.Texts, for an input that HasText.
	TextSlot int `json:"text_slot,omitempty"`

	// MeanBytes is about the mean size of a text column's training cells.
	MeanBytes int `json:"mean_bytes,omitempty"`

	// Levels are a category's values, each in its most frequent variant, sorted bytewise.
	Levels []string `json:"levels,omitempty"`

	// Min and Max bound the finite training values, in seconds since 1970-01-01 for a date. Both
	// are 0 if unknown.
	Min float64 `json:"min,omitempty"`
	Max float64 `json:"max,omitempty"`

	MissingCount  int  `json:"missing,omitempty"`  // cells with no value in training
	DistinctCount int  `json:"distinct,omitempty"` // for numbers and dates, saturates at MaxDistinctCount
	Integer       bool `json:"whole,omitempty"`    // every number was an integer
	Percent       bool `json:"percent,omitempty"`  // the numbers had a percent sign: 12% is stored as 12

	// Format resolves ambiguous cells in later files that have no evidence of their own. It is the
	// training file's order of day and month, or a requested decimal mark.
	Format string `json:"spelling,omitempty"`

	// ExcludedValues are a numeric target's sentinels and outliers, which are read as missing.
	ExcludedValues []float64 `json:"excluded_values,omitempty"`

	// Reading is nil in a column that is read as in format version 1.
	Reading *Reading `json:"reading,omitempty"`

	// UnboundedTrend leaves a date's trend unclamped, for the encoder to extrapolate.
	UnboundedTrend bool `json:"unbounded_trend,omitempty"`

	Parts []DatePart `json:"parts,omitempty"` // of a date
	Shape [3]int     `json:"shape,omitzero"`  // of an image: height, width, channels

	// Length is the element count of a vector.
	Length int `json:"length,omitempty"`

	position int         // in Schema.Columns
	levels   *levelIndex // of Levels
}

// IsInput reports whether the network reads the column.
func (c *Column) IsInput() bool { return c.Role == Input || c.Role == Time && c.Slot >= 0 }

// hasRange reports whether Min and Max are known.
func (c *Column) hasRange() bool { return c.Min != 0 || c.Max != 0 }

// isOutOfRange reports whether v is outside the training range.
func (c *Column) isOutOfRange(v float64) bool { return (v < c.Min || v > c.Max) && c.hasRange() }

// A Schema describes the columns of a training table, in file order. A schema that was decoded or
// built by hand must pass Validate before use. After that it must not be modified, and it is safe
// for concurrent use.
type Schema struct {
	Columns []Column `json:"columns"`
	// Conversion is how the training file was turned into cells.
	Conversion table.Conversion `json:"conversion,omitzero"`

	inputs, targets []*Column
	slotCounts
}

// Inputs returns the columns that the network reads, in file order.
func (s *Schema) Inputs() []*Column { return slices.Clone(s.inputs) }

// Targets returns the target columns in the requested order.
func (s *Schema) Targets() []*Column { return slices.Clone(s.targets) }

// SlotCounts returns the number of entries per row in a Block's Numbers, Levels and Pixels.
func (s *Schema) SlotCounts() (numbers, levels, pixels int) {
	return s.numberSlotCount, s.levelSlotCount, s.pixelCount
}

// Names returns the name of every column.
func (s *Schema) Names() []string {
	names := make([]string, len(s.Columns))
	for i := range s.Columns {
		names[i] = s.Columns[i].Name
	}
	return names
}

// Column returns the column that [MatchName] finds for name, or nil.
func (s *Schema) Column(name string) *Column {
	for i := range s.Columns {
		if s.Columns[i].Name == name {
			return &s.Columns[i]
		}
	}
	if i := MatchName(name, s.Names()); i >= 0 {
		return &s.Columns[i]
	}
	return nil
}

// NewSchema assigns slots to the inputs in order and validates the result. Targets keep their
// slots, unless those are all 0.
func NewSchema(columns []Column) (*Schema, error) {
	var counts slotCounts
	targetCount := 0
	ordered := slices.ContainsFunc(columns, func(c Column) bool { return c.Role == Target && c.Slot != 0 })
	for i := range columns {
		if c := &columns[i]; c.Role == Target && !ordered {
			c.Slot, targetCount = targetCount, targetCount+1
		} else if c.IsInput() {
			c.Slot, c.TextSlot = counts.allocate(c), counts.allocateText(c)
		}
	}
	s := &Schema{Columns: columns}
	return s, s.Validate()
}

// Validate checks the schema, and builds the indexes that parsing needs.
func (s *Schema) Validate() error {
	*s = Schema{Columns: s.Columns, Conversion: s.Conversion}
	seen := make(map[string]bool, len(s.Columns))
	for i := range s.Columns {
		c := &s.Columns[i]
		if seen[c.Name] {
			return fmt.Errorf("two columns are named %q", c.Name)
		}
		seen[c.Name] = true
		c.position = i
		if err := errors.Join(c.validate(), c.Reading.validate(), s.addSlots(c)); err != nil {
			return fmt.Errorf("column %q: %w", c.Name, err)
		}
	}
	slices.SortStableFunc(s.targets, func(a, b *Column) int { return a.Slot - b.Slot })
	for slot, c := range s.targets {
		if c.Slot != slot {
			return fmt.Errorf("target %q has slot %d, expected %d", c.Name, c.Slot, slot)
		}
	}
	return nil
}

// addSlots counts a column's slots, which must follow those of the preceding columns.
func (s *Schema) addSlots(c *Column) error {
	if c.Role == Target {
		s.targets = append(s.targets, c)
	}
	if !c.IsInput() {
		return nil
	}
	s.inputs = append(s.inputs, c)
	if c.Kind == Image && s.pixelCount != 0 {
		return errors.New("a table may have only one column of images")
	}
	if expected := s.allocate(c); c.Slot != expected {
		return fmt.Errorf("its slot is %d, expected %d", c.Slot, expected)
	}
	if expected := s.allocateText(c); c.TextSlot != expected {
		return fmt.Errorf("its text slot is %d, expected %d", c.TextSlot, expected)
	}
	return nil
}

func (c *Column) validate() error {
	used := c.isParsed()
	switch definition := c.Kind.define(); {
	case definition.kind == "":
		return fmt.Errorf("unknown kind %q", c.Kind)
	case !slices.Contains([]Role{Input, Target, Weight, Group, Time, Unused}, c.Role):
		return fmt.Errorf("unknown role %q", c.Role)
	case used && c.Kind == Ignore, c.Role == Target && !definition.canBeTarget:
		return fmt.Errorf("kind %q cannot have role %q", c.Kind, c.Role)
	case c.NGrams && (c.Kind != Category || c.Role != Input):
		return errors.New("only a category input can have ngrams")
	case !mathx.IsFinite(c.Min, c.Max) || c.Min > c.Max:
		return fmt.Errorf("its range is %v to %v", c.Min, c.Max)
	case c.Format != "" && !slices.Contains(definition.formats, cell.ParseFormat(c.Format)):
		return fmt.Errorf("unknown format %q", c.Format)
	case !used:
		return nil
	}
	return c.validateForKind()
}
