package explain

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/parallel"
	"github.com/lamina/lamina/table"
)

// The limits of a sample's size.
const (
	maxSampleRows  = 50_000
	maxSampleBytes = 128 << 20
)

// Sample holds parsed rows of a table, with the model's predictions. Its Targets are
// empty if the table has none.
type Sample struct {
	features.Block
	// RowNumbers holds each row's number in the table, from 1.
	RowNumbers []int
	// Predictions are as lamina.Predictor.PredictBlock gives them.
	Predictions []float64

	schema *features.Schema
	// rawCells keeps, for each row, the text of the cells that parsing does not preserve.
	rawCells [][]rawCell
}

type rawCell struct {
	column *features.Column
	text   string
}

// Label returns a row's number or class index for a head. It is not known if it is
// missing, or a label that the model never saw.
func (s *Sample) Label(row, head int) (label float64, known bool) {
	if len(s.Targets) == 0 {
		return 0, false
	}
	label = s.Targets[row*(len(s.Targets)/s.RowCount)+head]
	if label == features.UnseenLevel && s.schema.Targets()[head].Kind == features.Category {
		return 0, false
	}
	return label, !math.IsNaN(label)
}

// Value returns a row's number, level index or first date part; NaN if it is missing.
func (s *Sample) Value(row int, column *features.Column) float64 {
	return s.schema.Value(&s.Block, row, column)
}

// Text returns the text of a row's input; "" if it is missing. For an image it is the file's name.
func (s *Sample) Text(row int, column *features.Column) string {
	for _, cell := range s.rawCells[row] {
		if cell.column == column {
			return cell.text
		}
	}
	if column.HasText() {
		return s.schema.GetText(&s.Block, row, column)
	}
	if column.Kind == features.Vector {
		return formatVector(s.schema.Elements(&s.Block, row, column))
	}
	if value := s.Value(row, column); !math.IsNaN(value) {
		switch column.Kind {
		case features.Category:
			return column.Levels[int(value)]
		case features.Number, features.Date:
			return formatNumber(value, column)
		case features.Text, features.Image, features.Vector, features.Ignore:
		}
	}
	return ""
}

// formatVector abbreviates a vector to its first elements.
func formatVector(elements []float64) string {
	const maxShownCount = 3
	if !slices.ContainsFunc(elements, isNumber) {
		return ""
	}
	var texts []string
	for _, element := range elements[:min(len(elements), maxShownCount)] {
		texts = append(texts, strconv.FormatFloat(element, 'g', 4, 32))
	}
	if len(elements) > maxShownCount {
		texts = append(texts, "…")
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

func formatNumber(value float64, column *features.Column) string {
	format := byte('f')
	if size := math.Abs(value); size != 0 && (size < 1e-5 || size >= 1e15) {
		format = 'g'
	}
	text := strconv.FormatFloat(value, format, -1, 64)
	if column.Percent {
		text += "%"
	}
	return text
}

// setRow copies a row of a block to index, which may be one past the end.
func (s *Sample) setRow(index int, from *features.Block, row, rowNumber int, rawCells []rawCell) {
	s.Numbers = copyRow(s.Numbers, index, from.Numbers, row, from.RowCount)
	s.Levels = copyRow(s.Levels, index, from.Levels, row, from.RowCount)
	s.Texts = copyRow(s.Texts, index, from.Texts, row, from.RowCount)
	s.Pixels = copyRow(s.Pixels, index, from.Pixels, row, from.RowCount)
	s.Targets = copyRow(s.Targets, index, from.Targets, row, from.RowCount)
	if index == s.RowCount {
		s.RowCount, s.RowNumbers, s.rawCells = s.RowCount+1, append(s.RowNumbers, 0), append(s.rawCells, nil)
	}
	s.RowNumbers[index], s.rawCells[index] = rowNumber, rawCells
}

func copyRow[T any](destination []T, index int, from []T, row, rows int) []T {
	width := len(from) / rows
	if index*width == len(destination) {
		return append(destination, from[row*width:][:width]...)
	}
	copy(destination[index*width:], from[row*width:][:width])
	return destination
}

// readSample fills the sample by the inside-out Fisher-Yates shuffle, truncated to the sample size:
// each row takes a random index among the rows so far, and the row at that index moves to the end.
func (e *Explainer) readSample(ctx context.Context, src table.Source) error {
	schema := e.model.Schema
	src, err := schema.Reopen(src, false)
	if err != nil {
		return err
	}
	withTargets := !slices.ContainsFunc(e.model.Targets(), func(name string) bool { return features.MatchName(name, src.Columns()) < 0 })
	parser, err := schema.NewParser(src, withTargets)
	if err != nil {
		return err
	}
	s, random, rawReader := &Sample{schema: schema}, e.newRandom(samplingStream, 0), newRawCellReader(schema, src.Columns())
	e.Sample, e.requested = s, &Sample{schema: schema}
	rowBytes, textBytes := e.rowBytes(), 0
	if schema.TextSlotCount() > 0 {
		rowBytes += features.MaxTextBytes / 16 // The size is fixed before the texts' lengths are known.
	}
	size := min(max(maxSampleBytes/rowBytes, 2), maxSampleRows)

	type parsed struct {
		chunk *table.Chunk
		block *features.Block
		stats *features.ParseStats
	}
	workers, stats := make([]parsed, parallel.ResolveThreadCount(e.options.Threads)), schema.NewParseStats()
	err = table.Map(ctx, src, len(workers), func(worker int, c *table.Chunk) (*parsed, error) {
		p := &workers[worker]
		if p.chunk = c; p.block == nil {
			p.block, p.stats = new(features.Block), schema.NewParseStats()
		}
		return p, parser.Parse(c, p.block, p.stats)
	}, func(p *parsed) error {
		stats.Add(p.stats)
		p.stats.Reset()
		if withTargets {
			e.digest.Add(p.block)
		}
		for _, text := range p.block.Texts {
			textBytes += len(text)
		}
		for row := range p.block.RowCount {
			e.RowCount++
			if slices.Contains(e.options.Rows, e.RowCount) {
				e.requested.setRow(e.requested.RowCount, p.block, row, e.RowCount, rawReader.readRow(p.chunk, e.getRowInputs(p.block, row), row))
			}
			index := random.IntN(e.RowCount)
			if index < s.RowCount && s.RowCount < size {
				s.setRow(s.RowCount, &s.Block, index, s.RowNumbers[index], s.rawCells[index])
			}
			if index < size {
				s.setRow(index, p.block, row, e.RowCount, rawReader.readRow(p.chunk, e.getRowInputs(p.block, row), row))
			}
		}
		return nil
	})
	e.meanTextBytes = float64(textBytes) / float64(max(e.RowCount, 1))
	e.Notes = slices.Concat(src.Info().Notes, stats.Notes())
	return err
}

func isNumber(v float64) bool { return !math.IsNaN(v) }

// rawCellReader finds the text of dates, unseen categories and image names.
type rawCellReader []rawColumn

type rawColumn struct {
	*features.Column
	tableIndex int // in the table
}

func newRawCellReader(schema *features.Schema, names []string) (s rawCellReader) {
	for _, column := range schema.Inputs() {
		if column.Kind == features.Number || column.Kind == features.Vector || column.HasText() {
			continue
		}
		name := column.Name
		if column.Kind == features.Image {
			name = "file"
		}
		if index := features.MatchName(name, names); index >= 0 {
			s = append(s, rawColumn{column, index})
		}
	}
	return s
}

func (s rawCellReader) readRow(chunk *table.Chunk, parsed rowInputs, row int) (rawCells []rawCell) {
	for _, c := range s {
		if c.Kind != features.Category || parsed.levels[c.Slot] == features.UnseenLevel {
			rawCells = append(rawCells, rawCell{c.Column, string(chunk.Columns[c.tableIndex].Text(row))})
		}
	}
	return rawCells
}

// findRow returns the sample that holds a row of the table, and its index in that sample.
func (e *Explainer) findRow(row int) (*Sample, int, error) {
	for _, s := range []*Sample{e.requested, e.Sample} {
		if index := slices.Index(s.RowNumbers, row); index >= 0 {
			return s, index, nil
		}
	}
	return nil, 0, fmt.Errorf("row %d is not in the sample; list it in Options.Rows", row)
}
