package table

import (
	"bytes"
	"math"
	"unicode"
	"unicode/utf8"
)

// A Builder makes a column cell by cell, for formats that type each cell. The zero value is ready.
type Builder struct {
	values                 []float64
	data                   []byte
	cells                  []span // lags behind values: numbers are formatted only once some cell has text
	textCount, numberCount int
}

// Len returns the number of cells so far.
func (b *Builder) Len() int { return len(b.values) }

// Reset empties the builder. The column that it last returned is no longer valid.
func (b *Builder) Reset() {
	*b = Builder{data: b.data[:0], cells: b.cells[:0], values: b.values[:0]}
}

// AppendMissing adds an empty cell.
func (b *Builder) AppendMissing() { b.values = append(b.values, math.NaN()) }

// AppendText adds a copy of text.
func (b *Builder) AppendText(text []byte) {
	if cell := b.appendCell(math.NaN(), text); cell.end > cell.start {
		b.textCount++
	}
}

// AppendNumber adds a number; NaN is missing. Digits is its text, which may be more exact than v,
// or nil for the shortest one.
func (b *Builder) AppendNumber(v float64, digits []byte) {
	if !math.IsNaN(v) {
		b.numberCount++
	}
	if digits == nil {
		b.values = append(b.values, v)
	} else {
		b.appendCell(v, digits)
	}
}

func (b *Builder) appendCell(v float64, text []byte) span {
	b.formatPending()
	start := len(b.data)
	b.data = append(b.data, text...)
	cell := trimSpan(b.data, start, len(b.data))
	b.cells, b.values = append(b.cells, cell), append(b.values, v)
	return cell
}

// formatPending formats the values that came without text.
func (b *Builder) formatPending() {
	for _, v := range b.values[len(b.cells):] {
		start := len(b.data)
		if !math.IsNaN(v) {
			b.data = appendNumber(b.data, v, 64)
		}
		b.cells = append(b.cells, span{uint32(start), uint32(len(b.data))})
	}
}

// Column returns the cells: a Number column if there are numbers and no text, else Text.
func (b *Builder) Column() Column {
	c := Column{Storage: Mixed}
	if b.numberCount > 0 {
		c.Numbers = b.values
		if b.textCount == 0 {
			c.Type = Number
		}
	}
	if len(b.cells) > 0 || b.numberCount == 0 {
		b.formatPending()
		c.data, c.cells, c.stride = b.data, b.cells, 1
	}
	return c
}

// trimSpan returns data[start:end] without surrounding whitespace.
func trimSpan(data []byte, start, end int) span {
	if start < end && isGraphicASCII(data[start]) && isGraphicASCII(data[end-1]) {
		return span{uint32(start), uint32(end)}
	}
	for start < end && data[start] == ' ' {
		start++
	}
	if start < end && (!isGraphicASCII(data[start]) || !isGraphicASCII(data[end-1])) {
		start = end - len(bytes.TrimLeftFunc(data[start:end], isWhitespace))
		end = start + len(bytes.TrimRightFunc(data[start:end], isWhitespace))
	}
	return span{uint32(start), uint32(end)}
}

// isGraphicASCII reports whether c is visible ASCII, and so not part of a whitespace character.
func isGraphicASCII(c byte) bool { return c-'!' < utf8.RuneSelf-'!' }

// isWhitespace includes the zero-width space and the byte-order mark, which are invisible.
func isWhitespace(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }
