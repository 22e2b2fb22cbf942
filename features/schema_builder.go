package features

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
)

// A schemaBuilder converts the statistics of the last pass to a schema.
type schemaBuilder struct {
	*typeInference
	sample  recordSample
	sources map[*field]recordField
	notes   map[*field][]string // reported only if the column is used
}

// A recordSample is a subset of the records.
type recordSample struct {
	records []float64
	width   int
}

// extractColumn returns the value at one offset of each record.
func (e recordSample) extractColumn(offset int) []float64 {
	values := make([]float64, len(e.records)/e.width)
	for row := range values {
		values[row] = e.records[row*e.width+offset]
	}
	return values
}

func (v *typeInference) buildSchema() error {
	names := make([]string, len(v.targets))
	for i, f := range v.targets {
		names[i] = f.Name
	}
	zeroWeightCount := 0
	if weight := v.filter.weight; weight != nil && len(v.targets) > 0 {
		zeroWeightCount = v.excludedCounts[weight.Column]
	}
	if err := v.data.checkRows(v.src, names, v.firstDropped, zeroWeightCount); err != nil {
		return err
	}
	for _, f := range v.fields {
		if count := v.excludedCounts[f.Column]; count > 0 {
			v.data.Notes = append(v.data.Notes, formatExcludedNote(f.Column, count))
		}
	}
	records, err := v.data.records.gather(v.data.selectSampleRows())
	if err != nil {
		return err
	}
	c := &schemaBuilder{v, recordSample{records, v.recordWidth}, map[*field]recordField{}, map[*field][]string{}}
	for _, f := range v.fields {
		if err := c.describeColumn(f); err != nil {
			return err
		}
	}
	for _, f := range v.vectors {
		c.describeVector(f)
	}
	doubtful, err := c.inferTexts()
	if err != nil {
		return err
	}
	if err := c.excludeCounters(); err != nil {
		return err
	}
	c.excludeDoubtful(doubtful)
	return c.finishSchema()
}

func (c *schemaBuilder) addNote(f *field, format string, args ...any) {
	c.notes[f] = append(c.notes[f], fmt.Sprintf("column %q: ", f.Name)+fmt.Sprintf(format, args...))
}

func (c *schemaBuilder) newError(f *field, format string, args ...any) error {
	return newColumnError(c.src.Name(), f.Name, format, args...)
}

func (c *schemaBuilder) describeColumn(f *field) error {
	f.Kind, c.sources[f] = f.plan.kind, recordField{offset: f.offset}
	if !f.isVersion1 {
		f.Reading = new(Reading)
	}
	switch f.Role {
	case Target:
		return c.describeTarget(f)
	case Group:
		return nil
	}
	switch f.Kind {
	case Number, Date:
		return c.describeValueColumn(f)
	case Category:
		return c.describeCategory(f)
	case Text:
		c.describeText(f)
	case Image, Vector, Ignore:
	}
	return nil
}

// describeValueColumn describes a number or date column that is not a target.
func (c *schemaBuilder) describeValueColumn(f *field) error {
	if err := c.describeValues(f); err != nil {
		return err
	}
	if f.invalidCount > 0 {
		c.notes[f] = append(c.notes[f], formatInvalidNote(f.Column, f.invalidCount, f.invalidExamples))
	}
	switch {
	case f.invalidCount > 0 && (f.Role == Weight || f.Role == Time):
		return newRequiredError(f.Column, f.invalidExamples[0])
	case f.Role == Weight && f.Max == 0:
		return c.newError(f, "every weight is 0")
	case f.pinned:
	case f.MissingCount == c.data.RowCount:
		f.exclude("empty")
	case f.MissingCount == 0 && f.Min == f.Max && !f.Reading.HasInfinities():
		f.exclude("constant")
	case f.holdsPhoneNumbers():
		f.exclude(phoneReason)
	}
	return nil
}

var (
	levelLimit          = fmt.Sprintf("more than %d distinct values, or %d MB of them", MaxLevels, MaxLevelBytes>>20)
	tooManyLevelsReason = "identifier: " + levelLimit
)

func (c *schemaBuilder) newTooManyLevelsError(f *field) error {
	return c.newError(f, "it has %s, which is too many for a category; drop it, or give it the type %s", levelLimit, Text)
}

func (c *schemaBuilder) describeCategory(f *field) error {
	if f.dictionary.full {
		if f.pinned {
			return c.newTooManyLevelsError(f)
		}
		f.exclude(tooManyLevelsReason)
		return nil
	}
	l := f.dictionary.buildLevels(isMissing, f.dictionary.newMergeKey(false, cell.Point), f.isVersion1)
	f.DistinctCount, f.MissingCount = len(l.names), l.missingCount
	f.hasFewRepeats = l.findDistinctnessReason(c.data.RowCount) != ""
	if reason := c.findExclusionReason(f, l); reason != "" {
		f.exclude(reason)
		return nil
	}
	c.setLevels(f, l, f.offset)
	if f.requestedKind != "" || areBooleanTokens(l.names) || f.count[cell.Number]-f.quantityCount <= f.count[cell.Text] && !f.hasMixedUnits() {
		return nil
	}
	setting := formatTypeSetting(f.Name, Number)
	others := slices.DeleteFunc(slices.Clone(l.names), func(text string) bool {
		v := cell.Parse([]byte(text), cell.Syntax{})
		return v.Class != cell.Text
	})
	switch pattern := f.findCodePattern(); {
	case f.hasMixedUnits():
		c.addNote(f, "read as a category, because it mixes the units %s; %s reads those that convert to %s",
			quoteAll(f.listUnits()), setting, quote(cmp.Or(f.chooseUnit(), "plain numbers")))
	case pattern != noCodePattern:
		c.addNote(f, "read as a category, because %s; %s reads it as amounts", pattern, setting)
	case len(others) > 0:
		c.addNote(f, "read as a category, because it has %s beside its numbers; %s reads it as numbers", quoteAll(others), setting)
	}
	return nil
}

// findExclusionReason returns why a category is not an input, or "".
func (c *schemaBuilder) findExclusionReason(f *field, l levelSet) string {
	if f.pinned {
		return ""
	}
	reason := cmp.Or(f.findContactReason(l.names), l.findExclusionReason(c.data.RowCount))
	if reason != "" && f.hasRaggedLists {
		return "lists of numbers that vary in length; a vector needs one length"
	}
	if strings.HasPrefix(reason, "identifier") && f.hasMixedUnits() {
		return "numbers in units that do not convert: " + quoteAll(f.listUnits())
	}
	return reason
}

func (c *schemaBuilder) setLevels(f *field, l levelSet, offset int) {
	f.Levels, c.sources[f] = l.names, recordField{offset: offset, remap: l.remap}
	if len(l.merged) > 0 {
		c.addNote(f, "read %s", phrase.List(l.merged))
	}
}

// finishSchema builds the schema, the record layout and the notes.
func (c *schemaBuilder) finishSchema() error {
	columns := make([]Column, len(c.allFields))
	var reasons []string
	for i, f := range c.allFields {
		if columns[i] = *f.Column; f.Role == Unused {
			columns[i] = Column{Name: f.Name, Kind: Ignore, Role: Unused, Reason: f.Reason}
			reasons = append(reasons, fmt.Sprintf("%q (%s)", f.Name, f.Reason))
		}
	}
	s, err := NewSchema(columns)
	if err != nil {
		return err
	}
	if len(s.inputs) == 0 && len(s.targets) > 0 {
		if len(reasons) == 0 {
			return errs.Inputf(errs.InsufficientData, "%s has no column to learn from, besides the %s", c.src.Name(), Target)
		}
		return errs.Inputf(errs.InsufficientData, "%s has no column to learn from, after leaving out %s; `types` keeps a column", c.src.Name(), phrase.List(reasons))
	}
	l := &c.data.layout
	c.data.Schema, l.targets = s, make([]recordField, len(s.targets))
	for _, f := range c.allFields {
		o := c.sources[f]
		switch f.Role {
		case Unused:
			continue
		case Target:
			l.targets[f.Slot] = o
		case Weight:
			l.weight = []recordField{o}
		case Group:
			l.group = []recordField{o}
		case Time:
			l.time = []recordField{o}
		}
		if f.IsInput() {
			l.addInput(&s.Columns[f.index], o)
		}
		if f.IsInput() && f.HasText() {
			l.texts = append(l.texts, f.getTextField())
		}
		c.data.Notes = append(c.data.Notes, c.notes[f]...)
	}
	return nil
}
