package serve

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/table"
)

const (
	maxUnknownNames = 1000 // in a request, beyond one for each input: each costs a search
	maxNameBytes    = 4096
)

// A nameMatcher maps the keys of a row to the model's inputs, by the rules for a file's header.
type nameMatcher struct {
	fields         []field
	aliases        map[string]int // input index of each key that is not an exact column name
	unknownCount   int            // aliases added by this request
	flattener      table.JSONFlattener
	cellBytes      []byte   // the text of the current row's cells
	unmatchedNames []string // names that matched nothing; kept only to explain an error
}

// An inputValue is the data for one input: a JSON cell or a tensor.
type inputValue struct {
	cell   jsonCell
	tensor *tensor
}

type field struct {
	inputValue
	exactCount, normalizedCount int // keys that matched it exactly, and after normalization
}

// reset prepares the matcher for a request.
func (r *nameMatcher) reset() {
	if r.unknownCount = 0; len(r.aliases) > len(r.fields)+maxUnknownNames/10 {
		clear(r.aliases)
	}
	r.unmatchedNames = nil
	clear(r.fields)
}

// assignValue assigns v to the input that matches name, if any.
func (state *requestState) assignValue(name []byte, v inputValue) error {
	r := &state.matcher
	index, exact := state.inputIndexes[string(name)]
	if !exact {
		var known bool
		if index, known = r.aliases[string(name)]; !known {
			if r.unknownCount++; r.unknownCount > len(r.fields)+maxUnknownNames || len(name) > maxNameBytes {
				return errors.New("too many or too long names are not the model's columns; leave them out")
			}
			index = notInput
			if column := state.model.Schema.Column(string(name)); column != nil {
				index = state.inputIndexes[column.Name]
			}
			r.aliases[string(name)] = index
		}
	}
	switch {
	case index == notInput:
		if !exact && r.unmatchedNames != nil && len(r.unmatchedNames) < maxUnknownNames {
			r.unmatchedNames = append(r.unmatchedNames, string(name))
		}
	case exact:
		r.fields[index].inputValue = v
		r.fields[index].exactCount++
	default:
		if r.fields[index].normalizedCount++; r.fields[index].exactCount == 0 {
			r.fields[index].inputValue = v
		}
	}
	return nil
}

// matchInputs calls assignAll, and checks that it assigned each input exactly once.
// Only a JSON record may omit an optional input.
func (state *requestState) matchInputs(isRecord bool, assignAll func() error) error {
	r := &state.matcher
	clear(r.fields)
	if err := assignAll(); err != nil {
		return err
	}
	for i, f := range r.fields {
		switch name := state.inputs[i].Name; {
		case f.exactCount > 1 || f.exactCount == 0 && f.normalizedCount > 1:
			return fmt.Errorf("column %q is given twice", name)
		case f.exactCount+f.normalizedCount == 0 && isRecord && state.model.Schema.IsOptional(name): // The zero cell is null.
		case f.exactCount+f.normalizedCount == 0:
			r.unmatchedNames = []string{}
			_ = assignAll() // It has just succeeded.
			if near := suggest.Nearest(name, r.unmatchedNames); near != "" {
				return fmt.Errorf("column %q is absent; is %s meant to be it?", name, quote(near))
			}
			return fmt.Errorf("column %q is absent; give it a null or empty value if it is missing", name)
		}
	}
	return nil
}

// assignMembers assigns the cells of a JSON object, flattened as in a file.
func (state *requestState) assignMembers(row jsonValue) error {
	r := &state.matcher
	r.cellBytes = r.cellBytes[:0]
	return r.flattener.Flatten(row, func(key, text []byte, kind table.JSONKind) error {
		r.cellBytes = append(r.cellBytes, text...)
		return state.assignValue(key, inputValue{cell: jsonCell{r.cellBytes[len(r.cellBytes)-len(text):], kind}})
	})
}

// readJSON reads {"rows": [{"COLUMN": value, ...}, ...]}.
func (state *requestState) readJSON() error {
	const form = `send {"rows": [{"COLUMN": value, ...}]}, or CSV with "Content-Type: text/csv"`
	body, err := parseJSON(state.body)
	if err != nil {
		return fmt.Errorf("%w; %s", err, form)
	}
	var rows jsonValue
	if body.startsWith('{') {
		for key, member := range body.members() {
			if string(key) != "rows" || rows != nil {
				return fmt.Errorf("the body has an unexpected key %s; %s", quote(string(key)), form)
			}
			rows = member
		}
	}
	if !rows.startsWith('[') {
		return errors.New("the body has no list of rows; " + form)
	}
	if err := state.reserveResponse(bytes.Count(rows, []byte("{"))); err != nil {
		return err
	}
	if state.matcher.reset(); state.options.keep != nil {
		state.keepIndexes = map[string]int{}
	}
	for row := range rows.elements() {
		if !row.startsWith('{') {
			return state.wrapRowError(errors.New("it is not an object; " + form))
		}
		if err := state.matchInputs(true, func() error { return state.assignMembers(row) }); err != nil {
			return state.wrapRowError(err)
		}
		if state.options.keep != nil {
			if err := state.keepJSONCells(row); err != nil {
				return state.wrapRowError(err)
			}
		}
		if err := state.addRow(func(i int, c *features.Column) error { return state.setValue(c, state.matcher.fields[i].cell) }); err != nil {
			return err
		}
	}
	return nil
}

func (state *requestState) setValue(c *features.Column, v jsonCell) error {
	switch {
	case c.Kind == features.Image:
		text := v.text
		if _, data, isURL := bytes.Cut(text, []byte(";base64,")); isURL {
			text = data
		}
		file, err := base64.StdEncoding.AppendDecode(nil, text)
		if err != nil || v.kind != table.JSONString {
			return fmt.Errorf("column %q: it takes an image file in base64", c.Name)
		}
		return state.setImage(c, file)
	case v.kind == table.JSONNumber && c.Kind != features.Category && c.Kind != features.Text: // A long code would lose digits as a float.
		number, _ := strconv.ParseFloat(string(v.text), 64) // An overflow gives infinity, which is rejected.
		return state.setNumber(c, number)
	case v.kind == table.JSONArray && c.Kind != features.Category && c.Kind != features.Vector && c.Kind != features.Text:
		return fmt.Errorf("column %q: it takes one value, not a list", c.Name)
	}
	return state.setBytes(c, v.text)
}

// setBytes rejects text that is not UTF-8, which would otherwise be read as an unseen category.
func (state *requestState) setBytes(c *features.Column, text []byte) error {
	if !utf8.Valid(text) {
		return fmt.Errorf("column %q: its text is not UTF-8", c.Name)
	}
	return state.setText(c, string(text))
}
