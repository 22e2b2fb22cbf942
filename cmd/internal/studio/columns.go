package studio

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/xlsx"
)

const (
	previewRowCount = 3
	// maxColumnErrors limits the passes over a table, since each finds one invalid column.
	maxColumnErrors = 10
)

// tableRequest holds the page's choices for reading a table.
type tableRequest struct {
	Reading readingOptions           `json:"reading"`
	Targets []string                 `json:"targets"`
	Task    string                   `json:"task"`
	Drop    []string                 `json:"drop"`
	Types   map[string]features.Kind `json:"types"`
}

// tableDescription reports how a table is read. An error that another choice can resolve is part
// of the description, so that the page can show it beside the controls.
type tableDescription struct {
	Info     table.Info          `json:"info"`
	Sheets   []string            `json:"sheets"`
	RowCount int                 `json:"rowCount"`
	Columns  []columnDescription `json:"columns"`
	Notes    []string            `json:"notes"`
	Error    string              `json:"error"`
}

type columnDescription struct {
	features.Column
	// Cells holds the first few cells, as text.
	Cells []string `json:"cells"`
	// Conversions names the units and conventions that the cells were read with.
	Conversions []string `json:"conversions"`
	Error       string   `json:"error"`
}

func (s *server) describeTable(r *http.Request, request tableRequest) (*tableDescription, error) {
	u, err := s.findUpload(r)
	if err != nil {
		return nil, err
	}
	description := &tableDescription{Columns: []columnDescription{}}
	description.Sheets, _ = xlsx.ListSheets(bytes.NewReader(u.content), int64(len(u.content))) // Other formats have none.
	source, err := u.open(request.tableOptions())
	if inputErr, ok := errors.AsType[*errs.InputError](err); ok && (readingControls[inputErr.Key] != "" || len(description.Sheets) > 1) {
		description.Error = s.formatMessage(err.Error())
		return description, nil
	} else if err != nil {
		return nil, err
	}
	defer source.Close()

	description.Info = source.Info()
	rows, _ := readFirstRows(r.Context(), source, previewRowCount) // inferColumns reports the same error.
	for i, name := range source.Columns() {
		column := columnDescription{Column: features.Column{Name: name}, Cells: []string{}}
		for _, row := range rows {
			column.Cells = append(column.Cells, row[i])
		}
		description.Columns = append(description.Columns, column)
	}
	if err := s.inferColumns(r.Context(), source, request, description); err != nil {
		description.Error = s.formatMessage(err.Error())
	}
	return description, nil
}

// inferColumns fills in the description of each column. It records the error of an invalid column
// and reads the table again without it.
func (s *server) inferColumns(ctx context.Context, source table.Source, request tableRequest, description *tableDescription) error {
	byName := map[string]*columnDescription{}
	for i := range description.Columns {
		byName[description.Columns[i].Name] = &description.Columns[i]
	}
	options := features.ReadOptions{Targets: request.Targets, Task: request.Task, Drop: request.Drop, Types: maps.Clone(request.Types), Threads: s.Threads}
	for errorCount := 0; ; errorCount++ {
		data, err := features.Read(ctx, source, options)
		if err == nil {
			description.RowCount, description.Notes = data.RowCount, s.formatMessages(data.Notes)
			for _, column := range data.Schema.Columns {
				if described := byName[column.Name]; described != nil {
					described.Column, described.Conversions = column, column.DescribeReading()
				}
			}
			return data.Close()
		}
		inputErr, ok := errors.AsType[*errs.InputError](err)
		if !ok || byName[inputErr.Column] == nil || slices.Contains(options.Drop, inputErr.Column) || errorCount == maxColumnErrors {
			if errorCount > 0 && ok && inputErr.Code == errs.InsufficientData {
				return nil // Only the invalid columns were usable.
			}
			return err
		}
		name := inputErr.Column
		byName[name].Error = s.formatMessage(err.Error())
		options.Drop = append(options.Drop, name)
		delete(options.Types, name)
		if slices.Contains(options.Targets, name) {
			options.Targets, options.Task = nil, ""
		}
	}
}

// readFirstRows returns up to rowCount rows as text. Image cells are empty.
func readFirstRows(ctx context.Context, source table.Source, rowCount int) (rows [][]string, err error) {
	errStop := errors.New("stop scanning")
	err = source.Scan(ctx, func(chunk *table.Chunk) error {
		for row := range min(chunk.Rows, rowCount) {
			cells := make([]string, len(chunk.Columns))
			for i := range cells {
				if chunk.Columns[i].Type != table.Image {
					cells[i] = string(chunk.Columns[i].Text(row))
				}
			}
			rows = append(rows, cells)
		}
		return errStop
	})
	if errors.Is(err, errStop) {
		err = nil
	}
	return rows, err
}
