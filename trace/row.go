package trace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/table"
)

// newSingleRowTable makes a table of one row. An unknown key is an error, since a misspelled target
// would otherwise silently omit the backward pass.
func newSingleRowTable(model *lamina.Model, row lamina.Row) (table.Source, error) {
	values := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(row)) {
		column := model.Schema.Column(key)
		if column == nil {
			return nil, fmt.Errorf("the model has no column %q%s", key, suggest.DidYouMean(key, model.Schema.Names()))
		}
		if _, duplicate := values[column.Name]; duplicate {
			return nil, fmt.Errorf("the row gives %q twice", column.Name)
		}
		values[column.Name] = row[key]
	}
	absent := slices.DeleteFunc(model.InputColumns(), func(name string) bool { _, ok := values[name]; return ok })
	if len(absent) > 0 {
		return nil, fmt.Errorf("the row has no %s; an empty value stands for a missing one", phrase.List(absent))
	}
	columns := slices.Concat(model.InputColumns(), model.Targets())
	cells := make([]any, len(columns))
	for i, name := range columns {
		cells[i] = values[name]
	}
	return table.FromRows("the row", columns, [][]any{cells})
}

// readRow parses one row as prediction would, with its targets if the table has them.
func readRow(ctx context.Context, model *lamina.Model, src table.Source, row int) (*features.Block, []string, error) {
	schema := model.Schema
	src, err := schema.Reopen(src, false)
	if err != nil {
		return nil, nil, err
	}
	withTargets := !slices.ContainsFunc(model.Targets(), func(name string) bool { return features.MatchName(name, src.Columns()) < 0 })
	parser, err := schema.NewParser(src, withTargets)
	if err != nil {
		return nil, nil, err
	}
	block, stats, rows, found := new(features.Block), schema.NewParseStats(), 0, errors.New("found")
	err = src.Scan(ctx, func(chunk *table.Chunk) error {
		index := row - rows
		if rows += chunk.Rows; index < 0 || index >= chunk.Rows {
			return nil
		}
		if err := parser.Parse(chunk, block, stats); err != nil {
			return err
		}
		block = sliceBlockRow(block, index)
		return found
	})
	switch {
	case err == nil:
		return nil, nil, fmt.Errorf("there is no row %d: %s has %s", row+1, src.Name(), phrase.Count(rows, "row"))
	case !errors.Is(err, found):
		return nil, nil, err
	}
	for t, label := range block.Targets {
		if head := &model.Heads[t]; head.Classes != nil && label == features.UnseenLevel {
			return nil, nil, fmt.Errorf("the row's %s is not one of its classes: %s", head.Target, phrase.List(head.Classes))
		}
	}
	if rows > 1 {
		return block, nil, nil // The statistics include the chunk's other rows.
	}
	return block, stats.Notes(), nil
}

func sliceBlockRow(b *features.Block, row int) *features.Block {
	return &features.Block{
		RowCount: 1, Numbers: sliceRow(b.Numbers, row, b.RowCount), Levels: sliceRow(b.Levels, row, b.RowCount),
		Texts: sliceRow(b.Texts, row, b.RowCount), Pixels: sliceRow(b.Pixels, row, b.RowCount), Targets: sliceRow(b.Targets, row, b.RowCount),
	}
}

func sliceRow[T any](all []T, row, rows int) []T { return all[row*len(all)/rows:][:len(all)/rows] }
