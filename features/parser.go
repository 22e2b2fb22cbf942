package features

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/table"
)

// A Parser reads the rows of one table by a stored schema.
type Parser struct {
	schema   *Schema
	optional optionalFields
	bindings []*binding
	dialect  dialect
	filter   labelFilter
}

// A binding associates a schema column with a source column.
type binding struct {
	*Column
	index  int
	format cell.Format

	checkedFlags atomic.Uint64 // the flags that have been checked against format
	mu           sync.Mutex
	columnProfile
}

// NewParser matches the schema's inputs, and its targets and any row weights if withTargets is set, to the columns of
// src by name. It reads the start of src to resolve number and date formats, and continues only
// while one is ambiguous.
func (s *Schema) NewParser(src table.Source, withTargets bool) (*Parser, error) {
	return s.newParser(context.Background(), src, withTargets, false)
}

// newParser also binds the weight, group and time if training is set and src has them.
func (s *Schema) newParser(ctx context.Context, src table.Source, withTargets, training bool) (*Parser, error) {
	p := &Parser{schema: s, optional: optionalFields{targets: withTargets}, dialect: dialect{separator: src.Info().Separator}}
	names := src.Columns()
	index, own := newNameIndex(names), indexBy(s.Names(), func(name string) string { return name })
	var absent []string
	for i := range s.Columns {
		c := &s.Columns[i]
		at := index.find(c.Name)
		if at >= 0 && names[at] != c.Name {
			if _, taken := own[names[at]]; taken { // x must not match X when the model has both
				at = -1
			}
		}
		needed := c.IsInput() || c.Role == Target && withTargets
		switch {
		case needed && at < 0:
			absent = append(absent, c.Name)
		case needed, at >= 0 && (training && c.Role != Unused || withTargets && c.Role == Weight):
			p.bind(c, at, training)
		}
		if c.Kind == Image {
			table.SetImageConversion(src, s.getImageConversion(c))
		}
	}
	if len(absent) > 0 {
		return nil, newAbsentColumnsError(src, absent, own)
	}
	err := p.resolveFormats(ctx, src)
	for _, b := range p.bindings {
		if b.Reading != nil { // A version 1 schema keeps its rows of weight 0.
			p.filter.add(b.Column, b.index, b.newConverter(b.format))
		}
	}
	return p, err
}

func (p *Parser) bind(c *Column, index int, training bool) {
	p.bindings = append(p.bindings, &binding{Column: c, index: index})
	p.optional.weights = p.optional.weights || c.Role == Weight
	p.optional.groups = p.optional.groups || c.Role == Group
	p.optional.times = p.optional.times || c.Role == Time && training
}

// newAbsentColumnsError suggests only source columns that are not in the schema.
func newAbsentColumnsError(src table.Source, absent []string, own map[string]int) error {
	if len(absent) > 1 {
		return errs.Inputf(errs.MissingColumn, "%s lacks %d columns that the model needs: %s; it has %s",
			src.Name(), len(absent), quoteAll(absent), quoteAll(src.Columns())).WithColumn(absent[0])
	}
	unusedNames := slices.DeleteFunc(slices.Clone(src.Columns()), func(name string) bool { _, used := own[name]; return used })
	return errs.Inputf(errs.MissingColumn, "%s has no column %q, which the model needs%s",
		src.Name(), absent[0], suggest.DidYouMean(absent[0], unusedNames)).WithColumn(absent[0])
}

// Parse parses a chunk into a block, reusing its buffers. It may be called concurrently with
// distinct blocks and statistics.
func (p *Parser) Parse(c *table.Chunk, into *Block, t *ParseStats) error {
	if p.optional.targets {
		c = p.filter.apply(c, t.addExcluded)
	}
	s := p.schema
	s.resize(into, c.Rows, p.optional)
	into.Pixels = into.Pixels[:0]
	var stored floatColumnRun
	first, end := 0, 0 // the bindings of the float run
	for i, b := range p.bindings {
		column := &c.Columns[b.index]
		if i >= end && column.Floats() != nil {
			first, end = i, i+stored.copy(p.bindings[i:], c, into)
		}
		if i < end && stored.margin[i-first] >= 0 {
			continue
		}
		if err := p.parseColumn(b, c, into, t); err != nil {
			return err
		}
	}
	return nil
}

func (p *Parser) parseColumn(b *binding, c *table.Chunk, into *Block, t *ParseStats) error {
	column := &c.Columns[b.index]
	if b.Role == Group {
		for row := range c.Rows {
			into.Groups[row] = hashGroup(column.Text(row))
		}
		return nil
	}
	if b.HasText() {
		p.parseTexts(b, column, into, t)
	}
	switch b.Kind {
	case Number, Date:
		return p.parseValues(b, c, into, t)
	case Category:
		p.parseLevels(b, column, into, t)
	case Vector:
		return p.parseVectors(b, c, into, t)
	case Image:
		if column.Type != table.Image || column.Shape != b.Shape {
			return newCellError(errs.InvalidValue, locateRow(c, 0), b.Name, "the model needs images of the shape %v here", b.Shape)
		}
		into.Pixels = append(into.Pixels, column.Pixels[:c.Rows*p.schema.pixelCount]...)
	case Text, Ignore:
	}
	return nil
}

func (p *Parser) parseLevels(b *binding, column *table.Column, into *Block, t *ParseStats) {
	texts := column.Texts()
	for row := range into.RowCount {
		text := texts.At(row)
		i, exact := b.levels.exact[string(text)]
		level := int32(i)
		if !exact {
			variant := string(text)
			if level = b.searchLevel(variant); level == UnseenLevel {
				t.addUnseen(b.Column, variant)
			}
		}
		p.schema.putLevel(into, row, b.Column, level, t)
	}
}

// parseValues reads numbers or dates.
func (p *Parser) parseValues(b *binding, c *table.Chunk, into *Block, t *ParseStats) error {
	s, column := p.schema, &c.Columns[b.index]
	converter, known := b.newConverter(b.format), cell.Flags(b.checkedFlags.Load())
	plain, floats := b.isNumberInput(), column.Floats()
	var (
		texts table.Texts
		short shortNumberParser
	)
	if plain && column.Numbers == nil {
		texts, short = column.Texts(), b.newShortNumberParser(known)
	}
	for row := 0; row < c.Rows; row++ {
		if plain && floats != nil {
			if row += copyWithin(into.Numbers[row*s.numberSlotCount+b.Slot:], s.numberSlotCount, floats[row:c.Rows], b.Min, b.Max); row == c.Rows {
				break
			}
		} else if plain && column.Numbers == nil {
			if row = short.parse(into.Numbers[b.Slot:], s.numberSlotCount, &texts, row, c.Rows); row == c.Rows {
				break
			}
			if v, flags, ok := cell.ParsePlainNumber(texts.At(row), b.format); ok && flags&^known == 0 && v >= b.Min && v <= b.Max {
				into.Numbers[row*s.numberSlotCount+b.Slot] = v
				continue
			}
		}
		if b.Kind == Date && b.Role == Input && column.Numbers == nil {
			if seconds, flags, ok := cell.ParsePlainDate(column.Text(row)); ok && flags == 0 {
				s.putValue(into, row, b.Column, seconds, t)
				continue
			}
		}
		parsed := parseCell(column, row, converter.syntax)
		if parsed.Flags&^known != 0 {
			if err := p.checkFlags(b, parsed.Flags, newCellExample(c, b.index, row)); err != nil {
				return err
			}
			known |= parsed.Flags
			short = b.newShortNumberParser(known)
		}
		var text []byte
		if column.Type == table.Text || parsed.Class != converter.class || parsed.Flags&cell.Infinite != 0 {
			text = column.Text(row) // a typed column formats its text on demand
		}
		v, status := converter.convertTrained(&parsed, text)
		switch {
		case status == mismatchCell:
			return b.newMismatchError(&parsed, newCellExample(c, b.index, row))
		case status == invalidCell && b.Role == Target && b.Reading == nil:
			return newCellError(errs.InvalidValue, locateRow(c, row), b.Name, "the target %s is not a number; correct or empty it", quote(string(text)))
		case status == invalidCell && b.isParsed():
			t.addInvalid(b.Column, func() cellExample { return newCellExample(c, b.index, row) })
			s.putValue(into, row, b.Column, v, nil)
		case b.isParsed():
			s.putValue(into, row, b.Column, v, t)
		}
		if b.Role == Weight {
			into.Weights[row] = v
		} else if b.Role == Time && p.optional.times {
			into.Times[row] = v
		} else {
			continue
		}
		if err := checkRequired(b.Column, c, b.index, row, v); err != nil {
			return err
		}
	}
	return nil
}
