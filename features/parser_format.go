package features

import (
	"context"
	"slices"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/table"
)

// resolveFormats chooses the format of each number or date column.
func (p *Parser) resolveFormats(ctx context.Context, src table.Source) error {
	values := slices.DeleteFunc(slices.Clone(p.bindings), func(b *binding) bool { return b.Kind.cellClass() == cell.Text })
	if len(values) == 0 {
		return nil
	}
	var rows []int32
	unresolved := slices.Clone(values)
	err := scan(ctx, src, 1, func(_ int, c *table.Chunk) (*table.Chunk, error) { return c, nil }, func(c *table.Chunk) error {
		// A prefix resolves nearly every column, so the rest of a chunk is parsed only for the
		// others.
		const prefixRows = 256
		rows = makeIndexes(rows, c.Rows)
		for _, part := range [][]int32{rows[:min(prefixRows, c.Rows)], rows[min(prefixRows, c.Rows):]} {
			for _, b := range unresolved {
				r, discard := chunkProfile{cellStats: cellStats{notCodes: true}}, [1]float64{}
				if column := &c.Columns[b.index]; b.hasOnlyFiniteFloats(column, part) {
					r.count[cell.Number] = len(part)
				} else {
					r.parseRows(column, part, new(b.newConverter(cell.Unknown)), discard[:], 0)
				}
				b.add(&r, c, b.index)
				p.dialect.add(b.Kind.cellClass(), b.flags)
			}
			if unresolved = slices.DeleteFunc(unresolved, p.isResolved); len(unresolved) == 0 {
				return errStopScan
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, b := range values {
		b.format = p.resolveFormat(b)
		if err := p.checkFlags(b, 0, cellExample{}); err != nil {
			return err
		}
		if err := b.checkValues(); err != nil {
			return err
		}
	}
	return nil
}

// hasOnlyFiniteFloats reports whether the given consecutive rows are stored numbers that pass
// every check.
func (b *binding) hasOnlyFiniteFloats(column *table.Column, rows []int32) bool {
	floats := column.Floats()
	return floats != nil && len(rows) > 0 && b.Kind == Number && !b.Percent && mathx.IsFinite(floats[rows[0]:][:len(rows)]...)
}

func (p *Parser) resolveFormat(b *binding) cell.Format {
	return p.dialect.resolvePredictionFormat(b.Column, b.flags, b.findExample(getAmbiguityFlags(b.Kind.cellClass())).text)
}

// isResolved reports whether more rows could change the column's format only by contradicting it.
func (p *Parser) isResolved(b *binding) bool {
	class := b.Kind.cellClass()
	switch {
	case b.checkValues() != nil:
		return false
	case p.dialect.findProvenFormat(class, b.flags) != cell.Unknown:
		return true
	case class == cell.Date:
		return b.flags&dateAmbiguities == 0 && b.countNonMissing() > 0
	}
	return p.resolveFormat(b) != cell.Unknown
}

// checkFlags records a cell with flags that are new for its column. It fails if the column now has
// both an ambiguous cell and evidence for another format, in either order.
func (p *Parser) checkFlags(b *binding, flags cell.Flags, at cellExample) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recordFlags(flags, func(cell.Flags) cellExample { return at })
	class := b.Kind.cellClass()
	forced := class == cell.Number && b.Format != "" && len(listCandidateFormats(class, b.flags)) == 0
	if forced && b.format == cell.Unknown && at == (cellExample{}) {
		b.format = cell.ParseFormat(b.Format) // the training file also mixed decimal marks
	}
	if b.flags&getAmbiguityFlags(class) != 0 && !forced && (b.format == cell.Unknown || p.resolveFormat(b) != b.format) {
		return newAmbiguityError(b.Name, class, &b.columnProfile, false)
	}
	b.checkedFlags.Store(uint64(b.flags))
	return nil
}

// checkValues rejects a column whose cells, in aggregate, do not match the training column.
func (b *binding) checkValues() error {
	invalidCount := b.invalidCount
	if b.holdsBooleans() {
		invalidCount -= b.boolCount
	}
	if 2*invalidCount > b.countNonMissing() {
		at, converter := b.invalidExamples[0], b.newConverter(b.format)
		v := cell.Parse([]byte(at.text), converter.syntax)
		if _, status := converter.convertTrained(&v, []byte(at.text)); status == mismatchCell {
			return b.newMismatchError(&v, at)
		}
		return newCellError(errs.InvalidValue, at.location, b.Name, "%s is not a %s, as this column was in training", quote(at.text), b.Kind)
	}
	if b.Kind != Number || !b.hasRange() || !b.values.nonEmpty {
		return nil
	}
	trained, found := max(-b.Min, b.Max), b.values.maxAbs()
	several := b.count[cell.Number] >= 5
	at, signed := b.findExample(cell.Percent), b.flags&cell.Percent != 0
	switch {
	case signed && !b.Percent && (b.holdsFractions() && several && found > 0 && found <= trained || !b.holdsFractions() && trained < 10 && found > 10*trained):
		return newCellError(errs.InvalidValue, at.location, b.Name, "%s has a percent sign, but training had plain numbers from %v to %v; write them on that scale", quote(at.text), b.Min, b.Max)
	case !signed && b.Percent && b.fractional && trained > 2 && found <= trained/50 && (several || b.Min > 1):
		return newColumnError("", b.Name, "it seems to hold fractions, but training had percentages from %v%% to %v%%; write them with a percent sign", b.Min, b.Max)
	}
	return nil
}
