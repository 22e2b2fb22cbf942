package studio

import (
	"bytes"
	"context"
	"encoding/csv"
	"net/http"
	"regexp"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/table"
)

const numberSampleRowCount = 100

// ambiguousNumber matches a number such as 1.500, whose separator may be a decimal mark or not.
var ambiguousNumber = regexp.MustCompile(`(^|[^\d.,])[1-9]\d{0,2}[.,]\d{3}($|[^\d.,])`)

// prediction is the model's output for the what-if form.
type prediction struct {
	Target        string    `json:"target"`
	Value         float64   `json:"value"`
	Label         string    `json:"label"`
	Classes       []string  `json:"classes"`
	Probabilities []float64 `json:"probabilities"`
	// Notes report values that are missing, or outside the training data.
	Notes []string `json:"notes"`
}

func (s *server) predict(r *http.Request, cells map[string]string) (*prediction, error) {
	t, err := s.findModel(r)
	if err != nil {
		return nil, err
	}
	row := lamina.Row{}
	for name, cell := range cells {
		row[name] = cell
	}
	if err := t.numberSample.resolveNumbers(r.Context(), t.model, row); err != nil {
		return nil, err
	}
	predictor := t.model.NewPredictor()
	predictor.ParseStats = t.model.Schema.NewParseStats()
	predictions, err := predictor.PredictRow(row)
	if err != nil {
		return nil, err
	}
	p := predictions[0]
	return &prediction{p.Target, p.Value, p.Label, p.Classes, p.Probabilities, s.formatMessages(predictor.ParseStats.Notes())}, nil
}

// numberSample is the start of the training file. A typed row has no evidence of its decimal mark,
// so it is parsed together with these rows.
type numberSample struct {
	separator string
	columns   []string
	rows      [][]string
}

// readNumberSample returns no rows unless source is delimited text.
func readNumberSample(ctx context.Context, source table.Source) (sample numberSample, err error) {
	if source.Info().Format == "csv" {
		sample.separator, sample.columns = source.Info().Separator, source.Columns()
		sample.rows, err = readFirstRows(ctx, source, numberSampleRowCount)
	}
	return sample, err
}

// resolveNumbers replaces each ambiguous number in row by the value that lamina predict would read
// if row were part of the training file.
func (n *numberSample) resolveNumbers(ctx context.Context, model *lamina.Model, row lamina.Row) error {
	var ambiguous []*features.Column
	typed := make([]string, len(n.columns))
	for i, name := range n.columns {
		cell, _ := row[name].(string)
		if column := model.Schema.Column(name); column != nil && column.IsInput() && column.Kind == features.Number && ambiguousNumber.MatchString(cell) {
			ambiguous, typed[i] = append(ambiguous, column), cell
		}
	}
	if len(ambiguous) == 0 {
		return nil
	}

	var text bytes.Buffer
	writer := csv.NewWriter(&text)
	if writer.Comma = '\t'; len(n.separator) == 1 && n.separator != " " {
		writer.Comma = rune(n.separator[0])
	}
	if err := writer.WriteAll(append([][]string{n.columns, typed}, n.rows...)); err != nil {
		return err
	}
	source, err := table.Read("the form", &text, table.Options{Separator: string(writer.Comma), Header: new(true)})
	if err != nil {
		return err
	}
	defer source.Close()
	parser, err := model.Schema.NewParser(source, false)
	if err != nil {
		return err
	}
	var block features.Block
	return source.Scan(ctx, func(chunk *table.Chunk) error {
		if block.RowCount > 0 {
			return nil
		}
		if err := parser.Parse(chunk, &block, model.Schema.NewParseStats()); err != nil {
			return err
		}
		for _, column := range ambiguous {
			row[column.Name] = block.Numbers[column.Slot]
		}
		return nil
	})
}
