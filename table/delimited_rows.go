package table

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
)

// A rowKind says why a row is reported in a note.
type rowKind int

const (
	dataRow rowKind = iota
	emptyRow
	commentRow
	headerRow
	footerRow
	subtotalRow
	reorderedHeaderRow
	strayQuoteRow
	rowKindCount
)

// reportedRows counts the rows of one kind, and remembers the first.
type reportedRows struct {
	count, line int
	excerpt     string
}

// A delimitedCursor turns blocks of text into chunks, without the rows that are not data.
type delimitedCursor struct {
	*delimitedReader
	splitter   *splitter
	totalLines []int
	// nextOrder receives the column order in force at the end of the last block taken. It is nil
	// before the first block.
	nextOrder chan []int

	mu       sync.Mutex
	reported [rowKindCount]reportedRows
}

// A repeatedHeader is a header within the data, at a row of a grid.
type repeatedHeader struct {
	row   int
	order []int // see headerMatcher.match
}

type delimitedScratch struct {
	buffer  []byte
	grid    grid
	headers []repeatedHeader
	cells   []span
	lines   []int
	chunk   Chunk
}

func (r *delimitedReader) newCursor(totalLines []int, progress func(done, total int64)) (Cursor, error) {
	s, err := r.splitRows(progress)
	return &delimitedCursor{delimitedReader: r, splitter: s, totalLines: totalLines}, err
}

func (c *delimitedCursor) Next(scratch *any) (func() (*Chunk, error), error) {
	s := GetScratch[delimitedScratch](scratch)
	b, err := c.splitter.next(s.buffer)
	if err != nil {
		return nil, err
	}
	s.buffer = b.data
	// A spreadsheet may export thousands of empty rows after the table's end.
	b.last = b.last || c.width > 1 && len(bytes.Trim(c.splitter.remainder, "\r\n ,;\t|")) == 0
	previous, next := c.nextOrder, make(chan []int, 1)
	c.nextOrder = next
	return func() (*Chunk, error) {
		defer close(next)
		err := c.parseBlock(b, s)
		// Blocks are parsed in parallel. Only the column order passes from each to the next.
		var order []int
		if previous != nil {
			order = <-previous
		}
		if err != nil {
			return nil, err
		}
		if n := len(s.headers); n > 0 {
			next <- s.headers[n-1].order
		} else {
			next <- order
		}
		return c.buildChunk(s, order, previous == nil, b.last)
	}, nil
}

// parseBlock splits a block into cells, and finds the headers in it.
func (c *delimitedCursor) parseBlock(b block, s *delimitedScratch) error {
	if err := c.validate(b.data, b.line); err != nil {
		return err
	}
	g := &s.grid
	g.quotes = c.quotes
	if err := g.parse(b.data, c.separator, b.line, math.MaxInt); err != nil {
		return err.withFileName(c.Name)
	}
	for _, line := range g.strayQuoteLines {
		c.report(strayQuoteRow, line, func() string { return "" })
	}
	s.headers = s.headers[:0]
	first := 0
	for i, end := range g.ends {
		if c.headers.mayBeHeader(g, g.cells[first:end]) {
			if order, isHeader := c.headers.match(g, g.cells[first:end]); isHeader {
				s.headers = append(s.headers, repeatedHeader{i, order})
			}
		}
		first = end
	}
	return nil
}

func (c *delimitedCursor) buildChunk(s *delimitedScratch, order []int, isFirst, isLast bool) (*Chunk, error) {
	g := &s.grid
	end := g.rowCount()
	if isLast {
		l := c.layout
		if order != nil || slices.ContainsFunc(s.headers, func(h repeatedHeader) bool { return h.order != nil }) {
			l.numeric = slices.Repeat([]bool{true}, l.width) // the numbers may be in any column
			l.keepRows = true
		}
		end = l.findFooter(g, isFirst)
	}
	for i := end; i < g.rowCount(); i++ {
		if countNonEmpty(g.row(i)) > 0 {
			c.reportRow(footerRow, g, i)
		} else if !g.isBlankLine(i) && c.sheet == "" || c.width == 1 {
			c.reportRow(emptyRow, g, i)
		}
	}
	cells, lines, err := c.collectRows(s, end, order)
	if err != nil {
		return nil, err
	}
	s.chunk = Chunk{Rows: len(lines), Columns: s.chunk.Columns[:0], Origin: Origin{Name: c.Name, Unit: c.positionUnit(), Positions: lines}}
	if len(lines) == 0 {
		return &s.chunk, nil
	}
	if c.sheet != "" {
		g.fillMergedCells(cells[:len(lines)*c.width], c.width)
	}
	for _, j := range c.cellIndices {
		column := Column{data: g.data, cells: cells[j:], stride: c.width}
		if c.sheet != "" {
			column = decodeSheetColumn(column, len(lines))
		}
		s.chunk.Columns = append(s.chunk.Columns, column)
	}
	return &s.chunk, nil
}

// collectRows returns the cells and lines of the data among a grid's first rows, each row of the same width.
func (c *delimitedCursor) collectRows(s *delimitedScratch, rowCount int, order []int) (cells []span, lines []int, err error) {
	g, headers := &s.grid, s.headers
	regular := 0 // rows that need no copy
	if order == nil && len(headers) == 0 && len(c.totalLines) == 0 {
		for regular < rowCount && g.ends[regular] == (regular+1)*c.width {
			regular++
		}
	}
	if regular == rowCount {
		return g.cells, g.lines[:rowCount], nil
	}
	cells, lines = append(s.cells[:0], g.cells[:regular*c.width]...), append(s.lines[:0], g.lines[:regular]...)
	for i := regular; i < rowCount; i++ {
		row := g.row(i)
		if len(headers) > 0 && headers[0].row == i {
			order, headers = headers[0].order, headers[1:]
			if err := c.checkHeader(g, i, order); err != nil {
				return nil, nil, err
			}
			continue
		}
		if kind := c.classifyRow(g, i); kind != dataRow {
			c.reportRow(kind, g, i)
			continue
		}
		if order == nil && c.isRagged(row) || order != nil && len(row) <= slices.Max(order) {
			return nil, nil, c.newRaggedRowError(g, i)
		}
		for j := range c.width {
			if order != nil {
				j = order[j]
			}
			if j >= 0 && j < len(row) {
				cells = append(cells, row[j])
			} else {
				cells = append(cells, span{})
			}
		}
		lines = append(lines, g.lines[i])
	}
	s.cells, s.lines = cells, lines
	return cells, lines, nil
}

// checkHeader reports a repeated header, and rejects one that lacks a column.
func (c *delimitedCursor) checkHeader(g *grid, i int, order []int) error {
	var absent []string
	for j, index := range order {
		if index < 0 && c.header[j] != "" {
			absent = append(absent, strconv.Quote(c.header[j]))
		}
	}
	if absent != nil {
		return errs.Inputf(errs.MissingColumn, "%s, %s %d: this header lacks %s of the first header; give both the same columns, or split the file",
			c.Name, c.positionUnit(), g.lines[i], phrase.List(absent)).WithRow(g.lines[i])
	}
	if order == nil {
		c.reportRow(headerRow, g, i)
	} else {
		c.reportRow(reorderedHeaderRow, g, i)
	}
	return nil
}

func (c *delimitedCursor) classifyRow(g *grid, i int) rowKind {
	row := g.row(i)
	first := g.text(row[0])
	switch {
	case c.width == 1:
		return dataRow
	case len(first) == 0 && len(row) < max(2, c.minWidth) && countNonEmpty(row) == 0:
		// A full row of empty cells stays: without it, later predictions would be misaligned.
		return emptyRow
	case len(first) > 0 && len(row) == 1 && (first[0] == '#' || c.minWidth > 1 && hasNotePrefix(first)):
		return commentRow
	}
	if _, isTotal := slices.BinarySearch(c.totalLines, g.lines[i]); isTotal {
		return subtotalRow
	}
	return dataRow
}

func (c *delimitedCursor) newRaggedRowError(g *grid, i int) error {
	row, others := g.row(i), "the other rows have"
	if c.header != nil {
		others = "the header has"
	}
	advice := fmt.Sprintf("put quotes around a cell that holds %q, or set `separator`", c.separator)
	if len(row) < c.width {
		advice = "is the row truncated? Keep a separator for each empty cell"
	}
	return errs.Inputf(errs.MalformedInput, "%s, line %d: the row has %s, but %s %d; %s. It starts %s",
		c.Name, g.lines[i], phrase.Count(len(row), "cell"), others, c.width, advice, g.formatExcerpt(row)).WithRow(g.lines[i])
}

func (c *delimitedCursor) reportRow(kind rowKind, g *grid, i int) {
	c.report(kind, g.lines[i], func() string { return g.formatExcerpt(g.row(i)) })
}

func (c *delimitedCursor) report(kind rowKind, line int, formatExcerpt func() string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := &c.reported[kind]
	if r.count++; r.count == 1 || line < r.line {
		r.line, r.excerpt = line, formatExcerpt()
	}
}

func (c *delimitedCursor) Close() (notes []string) {
	c.splitter.Close()
	for kind, r := range c.reported {
		if r.count == 0 {
			continue
		}
		location := fmt.Sprintf(", the first at %s %d", c.positionUnit(), r.line)
		if r.count == 1 {
			location = fmt.Sprintf(", at %s %d", c.positionUnit(), r.line)
		}
		notes = append(notes, [rowKindCount]string{
			emptyRow:           "skipped " + phrase.Count(r.count, "empty row") + location,
			commentRow:         "skipped " + phrase.Count(r.count, "comment") + location,
			headerRow:          "skipped " + phrase.Count(r.count, "repeated header") + location,
			footerRow:          "skipped " + phrase.Count(r.count, "row") + " of notes or totals below the table" + location + ": " + r.excerpt,
			subtotalRow:        "skipped " + phrase.Count(r.count, "row") + " of totals of other rows" + location + ": " + r.excerpt,
			reorderedHeaderRow: "matched the columns by name after " + phrase.Count(r.count, "repeated header") + " in another order" + location,
			strayQuoteRow:      "read " + phrase.Count(r.count, "opening quote") + " as text" + location + ", since rows follow before its closing quote; use `quotes: true` if they are one cell",
		}[kind])
	}
	return notes
}
