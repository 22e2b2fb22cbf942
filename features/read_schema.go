package features

import (
	"context"
	"errors"
	"slices"

	"github.com/lamina/lamina/internal/parallel"
	"github.com/lamina/lamina/table"
)

// ReadWithSchema parses a table by a stored schema, for validation or further training. Unseen
// categories are counted in the notes, and unseen classes are an error. Only r.Memory and
// r.Threads are used.
func ReadWithSchema(ctx context.Context, src table.Source, s *Schema, r ReadOptions) (*Data, error) {
	p, err := s.newParser(ctx, src, true, true)
	if err != nil {
		return nil, err
	}
	l, width := newBlockLayout(s, p.optional)
	d := newData(r, width, s.pixelCount)
	d.Schema, d.layout = s, l
	for _, field := range l.texts {
		d.storedTextOffsets = append(d.storedTextOffsets, field.offset)
	}
	if err := d.parseAll(ctx, src, p); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// newBlockLayout returns the layout of records that hold the rows of a Block unchanged.
func newBlockLayout(s *Schema, optional optionalFields) (l recordLayout, width int) {
	next := func(n int, present bool) (origins []recordField) {
		for i := 0; i < n && present; i++ {
			origins, width = append(origins, recordField{offset: width}), width+1
		}
		return origins
	}
	l.numbers, l.levels, l.targets = next(s.numberSlotCount, true), next(s.levelSlotCount, true), next(len(s.targets), true)
	l.weight, l.group, l.time = next(1, optional.weights), next(1, optional.groups), next(1, optional.times)
	for range s.textSlotCount {
		l.texts, width = append(l.texts, textField{offset: width}), width+textFieldWidth
	}
	return l, width
}

// pack converts b to records in the layout of newBlockLayout.
func (p *recordBatch) pack(b *Block) {
	p.rowCount, p.pixels, p.records, p.texts, p.kept = b.RowCount, b.Pixels, p.records[:0], p.texts[:0], p.kept[:0]
	for row := range b.RowCount {
		p.records = append(p.records, sliceRow(b.Numbers, row, b.RowCount)...)
		for _, level := range sliceRow(b.Levels, row, b.RowCount) {
			p.records = append(p.records, float64(level))
		}
		targets := sliceRow(b.Targets, row, b.RowCount)
		p.records = append(append(p.records, targets...), sliceRow(b.Weights, row, b.RowCount)...)
		for _, group := range sliceRow(b.Groups, row, b.RowCount) {
			p.records = append(p.records, float64(group))
		}
		p.records = append(p.records, sliceRow(b.Times, row, b.RowCount)...)
		for _, text := range sliceRow(b.Texts, row, b.RowCount) {
			p.records = append(p.records, 0, 0)
			p.addText(p.records[len(p.records)-textFieldWidth:], viewBytes(text))
		}
		if !areAllMissing(targets) {
			p.kept = append(p.kept, int32(row))
		}
	}
}

func (d *Data) parseAll(ctx context.Context, src table.Source, p *Parser) error {
	type result struct {
		recordBatch
		block Block
		stats *ParseStats
		chunk *table.Chunk
	}
	s, total := d.Schema, d.Schema.NewParseStats()
	results := make([]result, parallel.ResolveThreadCount(d.threads))
	var firstDropped cellExample
	err := table.Map(ctx, src, len(results), func(worker int, c *table.Chunk) (*result, error) {
		r := &results[worker]
		r.chunk, r.stats = c, s.NewParseStats()
		if err := p.Parse(c, &r.block, r.stats); err != nil {
			return nil, err
		}
		r.pack(&r.block)
		return r, nil
	}, func(r *result) error {
		total.Add(r.stats)
		if len(r.kept) < r.rowCount && len(d.dropped) == 0 {
			target := slices.IndexFunc(p.bindings, func(b *binding) bool { return b.Role == Target })
			firstDropped = newCellExample(r.chunk, p.bindings[target].index, findFirstDropped(r.kept))
		}
		return d.append(&r.recordBatch)
	})
	if err != nil {
		return err
	}
	var names []string
	for _, c := range s.targets {
		if unseen := total.UnseenValues(c); len(unseen) > 0 {
			return newUnknownClassError(src.Name(), c.Name, c.Levels, unseen)
		}
		names = append(names, c.Name)
	}
	zeroWeightCount := 0
	if weight := p.filter.weight; weight != nil {
		zeroWeightCount = total.columns[weight.position].excludedCount
	}
	err = d.checkRows(src, names, firstDropped, zeroWeightCount)
	d.Notes = append(d.Notes, total.Notes()...)
	return err
}
