package serve

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/table"
)

// Header values shared by all responses.
var (
	jsonType   = []string{"application/json"}
	csvType    = []string{"text/csv; charset=utf-8"}
	binaryType = []string{"application/octet-stream"}
)

// predict handles POST /predict. The body is JSON unless Content-Type says otherwise, because curl
// sends application/x-www-form-urlencoded by default.
func (state *requestState) predict(header http.Header, r *http.Request) (err error) {
	contentType := strings.ToLower(r.Header.Get("Content-Type"))
	isCSV := strings.HasPrefix(contentType, "text/csv")
	if state.options, err = state.parseOptions(r, isCSV); err != nil {
		return err
	}
	switch {
	case strings.HasPrefix(contentType, "multipart/"):
		err = statusErrorf(http.StatusUnsupportedMediaType, "send the file itself as the body, not in a form: curl --data-binary @FILE")
	case isCSV:
		err = state.readCSV()
	case state.isImageModel && !strings.Contains(contentType, "json") && !bytes.HasPrefix(bytes.TrimSpace(state.body), []byte("{")):
		err = state.readImage()
	case strings.HasPrefix(contentType, "image/"):
		err = statusErrorf(http.StatusUnsupportedMediaType, "this model reads columns, not an image; send JSON or CSV")
	default:
		err = state.readJSON()
	}
	if err == nil {
		err = state.flush()
	}
	if err != nil {
		return err
	}
	if state.setWarningHeader(header); state.options.respondsInCSV {
		header["Content-Type"] = csvType
		state.writeCSV()
	} else {
		header["Content-Type"] = jsonType
		state.writeJSON()
	}
	return nil
}

func (state *requestState) setWarningHeader(header http.Header) {
	if state.warningCount > 0 {
		header.Set("Lamina-Warning-Count", strconv.Itoa(state.warningCount))
	}
}

func (state *requestState) readImage() error {
	if state.options.keep != nil {
		return errors.New("an image body has no column to keep; send JSON")
	}
	if err := state.reserveResponse(1); err != nil {
		return err
	}
	return state.addRow(func(_ int, c *features.Column) error { return state.setImage(c, state.body) })
}

// readCSV reads the body as lamina predict reads a file.
func (state *requestState) readCSV() error {
	// Package table would also unpack an archive or a workbook, to far past the body's limit.
	if !utf8.Valid(state.body) || bytes.IndexByte(state.body, 0) >= 0 {
		return errors.New("the body is not UTF-8 text; save it as CSV in UTF-8")
	}
	conversion := state.model.Schema.TableConversion()
	conversion.Image = table.ImageConversion{} // A response has no field for a row whose pixels are invalid.
	options := table.Options{ExpectedColumns: state.model.InputColumns(), Conversion: &conversion, KeepRows: true, Threads: 1}
	src, err := table.Read("the body", bytes.NewReader(state.body), options)
	if err != nil {
		return err
	}
	defer src.Close()
	parser, err := state.model.Schema.NewParser(src, false)
	if err != nil {
		return err
	}
	keptIndexes, err := state.findKeptColumns(src)
	if err == nil {
		err = state.reserveResponse(1 + max(bytes.Count(state.body, []byte("\n")), bytes.Count(state.body, []byte("\r"))))
	}
	if err != nil {
		return err
	}
	inputIndexes := map[int]int{} // in the body, for each input that has had a warning
	getText := func(c *table.Chunk, row, input int) []byte {
		if _, known := inputIndexes[input]; !known {
			inputIndexes[input] = features.MatchName(state.inputs[input].Name, src.Columns())
		}
		if inputIndexes[input] < 0 {
			return nil
		}
		return c.Columns[inputIndexes[input]].Text(row)
	}
	var block features.Block
	return src.Scan(state.ctx, func(c *table.Chunk) error {
		if err := state.checkRowCount(state.rowCount + c.Rows); err != nil {
			return err
		}
		if err := parser.Parse(c, &block, state.statistics); err != nil {
			return err
		}
		for _, counts := range state.statistics.Columns() {
			if counts.InvalidCount > 0 {
				return state.findInvalidCell(c, counts.Name, features.MatchName(counts.Name, src.Columns()))
			}
		}
		for row := range c.Rows {
			err := state.collectWarnings(&block, row, func(input int) []byte { return getText(c, row, input) })
			if err = cmp.Or(err, state.keepCSVCells(c, row, keptIndexes)); err != nil {
				return err
			}
			state.rowCount++
		}
		for first := 0; first < c.Rows; first += maxBatchRows {
			if err := state.predictRows(&block, first, min(maxBatchRows, c.Rows-first)); err != nil {
				return err
			}
		}
		return nil
	})
}

// findInvalidCell returns the error for a cell that is not a number or a date. A file reader treats
// such a cell as missing and reports a note, which an HTTP client would not see.
func (state *requestState) findInvalidCell(c *table.Chunk, name string, index int) error {
	column := state.model.Schema.Column(name)
	for row := range c.Rows {
		if err := state.setText(column, string(c.Columns[index].Text(row))); err != nil {
			return fmt.Errorf("%s: %w", c.Where(row), err)
		}
	}
	return fmt.Errorf("column %q has a cell that is not a %s", name, column.Kind)
}
