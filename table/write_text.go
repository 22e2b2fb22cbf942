package table

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"unicode"
)

func init() {
	Register(Format{Name: "csv", Extensions: []string{".csv", ".txt"}, NewWriter: delimitedFormat(',').newWriter})
	Register(Format{Name: "tsv", Extensions: []string{".tsv", ".tab"}, NewWriter: delimitedFormat('\t').newWriter})
	Register(Format{Name: "jsonl", Extensions: []string{".jsonl", ".ndjson"}, NewWriter: jsonFormat{}.newWriter})
	Register(Format{Name: "json", Extensions: []string{".json"}, NewWriter: jsonFormat{array: true}.newWriter})
}

// textWriter writes a format in which rows are encoded one by one.
type textWriter struct {
	w       io.Writer
	encode  func(dst []byte, c *Chunk) []byte
	opening []byte // written with the first rows, so that a run that fails at once prints nothing
	closing string
	skip    int // bytes that separate a row from the one before, which the first row omits
	buffer  []byte
}

func (w *textWriter) Encode(dst []byte, c *Chunk) []byte { return w.encode(dst, c) }

func (w *textWriter) Write(c *Chunk) error {
	w.buffer = w.encode(w.buffer[:0], c)
	return w.WriteEncoded(w.buffer)
}

func (w *textWriter) WriteEncoded(rows []byte) error {
	if len(rows) == 0 {
		return nil
	}
	if w.opening != nil {
		rows, w.opening = append(w.opening, rows[w.skip:]...), nil
	}
	_, err := w.w.Write(rows)
	return err
}

func (w *textWriter) Close() error {
	rest := append(w.opening, w.closing...)
	if w.opening, w.closing = nil, ""; len(rest) == 0 {
		return nil
	}
	_, err := w.w.Write(rest)
	return err
}

// A delimitedFormat is its separator.
type delimitedFormat byte

func (f delimitedFormat) newWriter(w io.Writer, columns []string) (Writer, error) {
	header := &Chunk{Rows: 1}
	for _, name := range columns {
		header.Columns = append(header.Columns, TextColumn([]string{name}))
	}
	return &textWriter{w: w, encode: f.encode, opening: f.encode(nil, header)}, nil
}

func (f delimitedFormat) encode(dst []byte, c *Chunk) []byte {
	for row := range c.Rows {
		start := len(dst)
		for j := range c.Columns {
			if j > 0 {
				dst = append(dst, byte(f))
			}
			if column := &c.Columns[j]; column.stride == 0 && column.Type == Number {
				dst = column.appendValue(dst, row)
			} else {
				dst = f.appendText(dst, column.Text(row))
			}
		}
		if len(dst) == start { // most readers would skip a blank line
			dst = append(dst, `""`...)
		}
		dst = append(dst, '\n')
	}
	return dst
}

func (f delimitedFormat) appendText(dst, text []byte) []byte {
	quote := false
	for _, c := range text {
		// A semicolon or tab is quoted too, since a spreadsheet may split there and find a formula after it.
		quote = quote || c == byte(f) || c == '"' || c == ';' || c <= '\r'
	}
	if quote {
		dst = append(dst, '"')
	}
	if isFormula(text) {
		dst = append(dst, '\'')
	}
	if !quote {
		return append(dst, text...)
	}
	for _, c := range text {
		if dst = append(dst, c); c == '"' {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// isFormula reports whether a spreadsheet would compute text that it met in a CSV file. Numbers,
// and labels made only of signs, such as "+" and "--", have nothing to compute.
func isFormula(text []byte) bool {
	if len(text) < 2 {
		return false
	}
	switch text[0] {
	case '=', '@':
		return true
	case '+', '-':
		rest := bytes.TrimLeft(text, "+-/")
		if len(rest) == 0 || string(text[1:]) == "Inf" {
			return false
		}
		if mantissa, exponent, ok := bytes.Cut(bytes.ToLower(text[1:]), []byte("e")); ok {
			return !isAmount(mantissa) || !isAmount(bytes.TrimLeft(exponent, "+-"))
		}
		return !isAmount(text[1:])
	}
	return false
}

func isAmount(text []byte) bool {
	return len(text) > 0 && !bytes.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsDigit(r) && r != '.' && r != ',' && r != '%' && !unicode.IsSpace(r) && !unicode.Is(unicode.Sc, r)
	})
}

type jsonFormat struct {
	array bool
	keys  [][]byte // each with what goes before and after it
}

func (f jsonFormat) newWriter(w io.Writer, columns []string) (Writer, error) {
	for j, name := range columns {
		key := append(appendJSONString([]byte{','}, []byte(name)), ':')
		if j == 0 {
			key = key[1:]
		}
		f.keys = append(f.keys, key)
	}
	if f.array {
		return &textWriter{w: w, encode: f.encode, opening: []byte("["), closing: "\n]\n", skip: len(",")}, nil
	}
	return &textWriter{w: w, encode: f.encode}, nil
}

func (f jsonFormat) encode(dst []byte, c *Chunk) []byte {
	for row := range c.Rows {
		if f.array {
			dst = append(dst, ",\n"...)
		}
		dst = append(dst, '{')
		for j := range c.Columns {
			dst = appendJSONValue(append(dst, f.keys[j]...), &c.Columns[j], row)
		}
		if dst = append(dst, '}'); !f.array {
			dst = append(dst, '\n')
		}
	}
	return dst
}

func appendJSONValue(dst []byte, c *Column, row int) []byte {
	isNumber := c.Numbers != nil && c.Type != Time && math.Abs(c.Numbers[row]) <= math.MaxFloat64
	if isNumber && c.stride == 0 {
		return c.appendValue(dst, row)
	}
	switch text := c.Text(row); {
	case len(text) == 0:
		return append(dst, "null"...)
	case isNumber:
		return append(dst, text...)
	default:
		return appendJSONString(dst, text)
	}
}

func appendJSONString(dst, text []byte) []byte {
	for _, c := range text {
		if c < ' ' || c == '"' || c == '\\' {
			escaped, _ := json.Marshal(string(text))
			return append(dst, escaped...)
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}
