package serve

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/table"
)

// This file collects what a response has besides predictions: warnings, kept cells and explanations.

// A warning is a cell that differs from the training data.
type warning struct {
	Row    int                  `json:"row"` // from 1
	Column string               `json:"column"`
	Kind   features.WarningKind `json:"kind"`
	Value  string               `json:"value,omitempty"`
}

const (
	maxWarningValueRunes = 80
	maxListedWarnings    = 100_000
	// maxExplainPredictions bounds the work of one request with the explain option.
	maxExplainPredictions = 250_000
	// Approximate sizes, for Options.MaxInFlight. They include the slack of a growing slice.
	warningBytes, keptCellBytes, explainPredictionBytes = 128, 64, 16
)

// collectWarnings checks row of b, which is the request's next row. getText returns an input's cell.
func (state *requestState) collectWarnings(b *features.Block, row int, getText func(input int) []byte) error {
	for i, column := range state.inputs {
		kind := state.model.Schema.CheckCell(b, row, column)
		if kind == "" {
			continue
		}
		if state.warningCount++; !state.options.warnings || state.warningCount > maxListedWarnings {
			continue
		}
		value := phrase.Truncate(string(getText(i)), maxWarningValueRunes)
		if err := state.reserveBytes(warningBytes + len(value)); err != nil {
			return err
		}
		state.warnings = append(state.warnings, warning{state.rowCount + 1, column.Name, kind, strings.Clone(value)})
	}
	return nil
}

// formatWarnings returns the warnings of the row with this index as one line.
func (state *requestState) formatWarnings(row int) string {
	first, _ := slices.BinarySearchFunc(state.warnings, row+1, func(w warning, number int) int { return w.Row - number })
	var parts []string
	for _, w := range state.warnings[first:] {
		if w.Row != row+1 {
			break
		}
		parts = append(parts, string(w.Kind)+":"+w.Column)
	}
	return strings.Join(parts, "|")
}

// keepJSONCells appends the kept cells of a JSON row to state.keptCells.
func (state *requestState) keepJSONCells(row jsonValue) error {
	keep := state.options.keep
	if err := state.reserveBytes(keptCellBytes * len(keep)); err != nil {
		return err
	}
	cells, isExact, isFound := make([]jsonCell, len(keep)), make([]bool, len(keep)), make([]bool, len(keep))
	err := state.matcher.flattener.Flatten(row, func(key, text []byte, kind table.JSONKind) error {
		index, known := state.keepIndexes[string(key)]
		if !known {
			index = features.MatchName(string(key), keep)
			state.keepIndexes[string(key)] = index
		}
		if index < 0 || isExact[index] {
			return nil
		}
		cells[index], isFound[index], isExact[index] = jsonCell{slices.Clone(text), kind}, true, keep[index] == string(key)
		return state.reserveBytes(len(text))
	})
	if index := slices.Index(isFound, false); err == nil && index >= 0 {
		return fmt.Errorf("it has no column %s to keep", quote(keep[index]))
	}
	state.keptCells = append(state.keptCells, cells...)
	return err
}

// findKeptColumns returns the index in a CSV body of each kept column.
func (state *requestState) findKeptColumns(src table.Source) (indexes []int, err error) {
	for _, name := range state.options.keep {
		index := features.MatchName(name, src.Columns())
		if index < 0 {
			return nil, fmt.Errorf("the body has no column %s to keep%s", quote(name), suggest.DidYouMean(name, src.Columns()))
		}
		if slices.Contains(indexes, index) {
			return nil, fmt.Errorf("keep names the column %s twice", quote(name))
		}
		indexes = append(indexes, index)
	}
	return indexes, nil
}

// keepCSVCells appends the cells of one row in the columns at indexes to state.keptCells.
func (state *requestState) keepCSVCells(c *table.Chunk, row int, indexes []int) error {
	for _, index := range indexes {
		column := &c.Columns[index]
		cell := jsonCell{slices.Clone(column.Text(row)), table.JSONString}
		if _, isNumber := column.Number(row); len(cell.text) == 0 {
			cell.kind = table.JSONNull
		} else if isNumber && json.Valid(cell.text) {
			cell.kind = table.JSONNumber
		}
		if err := state.reserveBytes(keptCellBytes + len(cell.text)); err != nil {
			return err
		}
		state.keptCells = append(state.keptCells, cell)
	}
	return nil
}

// An explanation is an explain.Attribution without the cells, which the client has.
type explanation struct {
	Row int `json:"row"`
	explain.ExplainedOutput
	Parts []effect                  `json:"parts"`
	Texts []explain.TextAttribution `json:"texts,omitempty"`
}

type effect struct {
	Column        string  `json:"column"`
	Effect        float64 `json:"effect"`
	StandardError float64 `json:"spread"`
}

// checkExplainLimit returns an error if rowCount rows are too many to explain. One row never is.
func (state *requestState) checkExplainLimit(rowCount int) error {
	if limit := max(1, maxExplainPredictions/state.explainCost); rowCount > limit {
		return statusErrorf(http.StatusRequestEntityTooLarge, "the request has more than the limit of %s for explain with this model; send fewer at a time", phrase.Count(limit, "row"))
	}
	return nil
}

// explainBlock appends the explanations of b, which has the rows that follow those explained so far.
func (state *requestState) explainBlock(b *features.Block) error {
	const textBytesPerRow = 512 // take about as long to explain as a row
	if len(state.explanations) == 0 {
		state.explainedTextBytes = 0
	}
	for _, text := range b.Texts {
		state.explainedTextBytes += len(text)
	}
	if (b.RowCount > 1 || len(state.explanations) > 0) && state.checkExplainLimit(state.explainedTextBytes/textBytesPerRow) != nil {
		return statusErrorf(http.StatusRequestEntityTooLarge, "the request has too much text for explain with this model; send fewer rows at a time")
	}
	if err := state.reserveBytes(explainPredictionBytes * state.explainCost * (b.RowCount + len(state.model.Heads))); err != nil {
		return err
	}
	release, err := state.acquireCore()
	if err != nil {
		return err
	}
	defer release()
	rows, err := explain.AttributeBlock(state.ctx, state.model, b)
	for _, targets := range rows {
		for _, a := range targets {
			e := explanation{Row: len(state.explanations)/len(targets) + 1, ExplainedOutput: a.ExplainedOutput, Texts: a.Texts}
			for _, part := range a.Parts {
				e.Parts = append(e.Parts, effect{part.Column, part.Effect, part.StandardError})
			}
			state.explanations = append(state.explanations, e)
		}
	}
	return err
}
