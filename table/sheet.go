package table

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/lamina/lamina/internal/errs"
)

// A Sheet collects the cells of a worksheet, row by row and left to right, so that its table can
// be found by the same rules as in delimited text.
//
// It keeps them as such text, one line a row. A text cell is quoted and a number is bare.
type Sheet struct {
	out            *bufio.Writer
	row, column    int   // of the last cell, from 0
	left, right    int   // the outermost columns with a cell
	remainingBytes int64 // bytes left under the limit
	cell           []byte
	merges         []mergedRange
}

type mergedRange struct{ top, left, bottom, right int }

// A mergeFill is the text of a column's cells down to a row.
type mergeFill struct {
	cell    []byte
	lastRow int
}

// mergedCell is a cell that is merged with the one on its left. It stays empty until the layout is
// detected, so that a title across the table is not mistaken for a header.
const mergedCell = `""`

// lineBreak stands for a line break inside a cell, so that lines count rows.
const lineBreak = '\v'

// OpenSheet returns a reader of the cells that fill adds.
func OpenSheet(in *Input, name string, fill func(*Sheet) error, o Options) (Reader, error) {
	ragged, text := new(spool), new(spool)
	defer ragged.Close()
	in.closers = append(in.closers, text)
	s := &Sheet{out: bufio.NewWriter(ragged), left: math.MaxInt, remainingBytes: in.ExpansionLimit()}
	if err := fill(s); err != nil {
		return nil, err
	}
	if err := errors.Join(s.out.Flush(), s.padRows(text, ragged.reader())); err != nil {
		return nil, errs.Inputf(errs.MalformedInput, "%s: %w", in.Name, err)
	}
	file := &textFile{Input: &Input{Name: fmt.Sprintf("%s, sheet %q", in.Name, name), stored: text.reader()}, encoding: "utf-8", progress: o.Progress}
	r := &delimitedReader{textFile: file, separator: ',', sheet: name}
	return r, r.detectLayout(o)
}

// Merge makes a range of cells, given by its inclusive corners, repeat the value of its first cell.
func (s *Sheet) Merge(top, left, bottom, right int) error {
	s.merges = append(s.merges, mergedRange{top, left, bottom, right})
	return s.chargeBytes(32 + right - left)
}

// padRows copies the lines without the empty columns on their left, pads them on the right, and
// fills the merged ranges.
func (s *Sheet) padRows(to io.Writer, from io.Reader) error {
	lines, out := bufio.NewScanner(from), bufio.NewWriter(to)
	lines.Buffer(nil, MaxRowBytes)
	slices.SortStableFunc(s.merges, func(a, b mergedRange) int { return a.top - b.top })
	var (
		cells  = make([][]byte, s.right+1)
		fills  = make([]mergeFill, s.right+1)
		padded []byte
	)
	for row := 0; lines.Scan(); row++ {
		line := lines.Bytes()
		if padded = padded[:0]; len(line) > 0 {
			splitSheetLine(cells, line)
		}
		for ; len(s.merges) > 0 && s.merges[0].top <= row; s.merges = s.merges[1:] {
			if m := s.merges[0]; len(line) > 0 && m.left <= s.right && len(cells[m.left]) > 0 {
				fills[m.left] = mergeFill{bytes.Clone(cells[m.left]), m.bottom}
				for column := m.left + 1; column <= min(m.right, s.right); column++ {
					fills[column] = mergeFill{[]byte(mergedCell), m.bottom}
				}
			}
		}
		for column := s.left; column <= s.right && len(line) > 0; column++ {
			cell := cells[column]
			if fill := fills[column]; fill.cell != nil && row <= fill.lastRow {
				cell = fill.cell
			}
			if padded = append(padded, cell...); column < s.right {
				padded = append(padded, ',')
			}
			if len(padded) > MaxRowBytes {
				return fmt.Errorf("row %d is longer than the limit of %d MB", row+1, MaxRowBytes>>20)
			}
		}
		if err := s.chargeBytes(max(0, len(padded)+s.left-len(line))); err != nil {
			return err
		}
		if _, err := out.Write(append(padded, '\n')); err != nil {
			return err
		}
	}
	return errors.Join(lines.Err(), out.Flush())
}

// splitSheetLine sets cells to those of a line, with their quotes.
func splitSheetLine(cells [][]byte, line []byte) {
	column, start, isQuoted := 0, 0, false
	for i, c := range line {
		if isQuoted = isQuoted != (c == '"'); c == ',' && !isQuoted {
			cells[column], column, start = line[start:i], column+1, i+1
		}
	}
	cells[column] = line[start:]
	clear(cells[column+1:])
}

// isMergedCell reports whether a cell of a worksheet is a mergedCell.
func (g *grid) isMergedCell(cell span) bool {
	return cell.start == cell.end && cell.start > 0 && g.data[cell.start-1] == '"'
}

// fillMergedCells gives each mergedCell the value on its left, except in a heading that is alone in its row.
func (g *grid) fillMergedCells(cells []span, width int) {
	for row := range slices.Chunk(cells, width) {
		if !slices.ContainsFunc(row, g.isMergedCell) || countNonEmpty(row) == 1 && width > 2 {
			continue
		}
		for j := 1; j < width; j++ {
			if g.isMergedCell(row[j]) {
				row[j] = row[j-1]
			}
		}
	}
}

// chargeBytes counts text against the limit, since a few bytes of a workbook can stand for many.
func (s *Sheet) chargeBytes(size int) error {
	if s.remainingBytes -= int64(size); s.remainingBytes < 0 {
		return errors.New("the sheet expands past the limit for a file of its size")
	}
	return nil
}

func appendRepeat(dst []byte, c byte, n int) []byte {
	for range n {
		dst = append(dst, c)
	}
	return dst
}

func (s *Sheet) add(row, column int, cell []byte) error {
	if row < s.row || row == s.row && column <= s.column && s.left != math.MaxInt {
		return errors.New("the cell is out of order")
	}
	if row > s.row {
		s.column = 0
	}
	text := appendRepeat(s.out.AvailableBuffer(), '\n', row-s.row)
	text = append(appendRepeat(text, ',', column-s.column), cell...)
	s.row, s.column, s.left, s.right = row, column, min(s.left, column), max(s.right, column)
	if _, err := s.out.Write(text); err != nil {
		return err
	}
	return s.chargeBytes(len(text))
}

// AddText adds a cell at a row and column counted from 0, which must come after the last cell added.
func (s *Sheet) AddText(row, column int, text []byte) error {
	if text = bytes.TrimFunc(text, isWhitespace); len(text) == 0 {
		return nil
	}
	s.cell = append(s.cell[:0], '"')
	for _, c := range text {
		switch c {
		case '"':
			s.cell = append(s.cell, c, c)
		case '\n':
			s.cell = append(s.cell, lineBreak)
		case '\r':
		default:
			s.cell = append(s.cell, c)
		}
	}
	s.cell = append(s.cell, '"')
	return s.add(row, column, s.cell)
}

// AddNumber is like [Sheet.Text] for a number. NaN is a missing value that does not leave its row empty.
func (s *Sheet) AddNumber(row, column int, v float64) error {
	s.cell = appendNumber(s.cell[:0], v, 64)
	return s.add(row, column, s.cell)
}

// decodeSheetColumn restores the numbers and line breaks of a column.
func decodeSheetColumn(c Column, rows int) Column {
	texts := 0
	for row := range rows {
		cell, text := c.cells[row*c.stride], c.Text(row)
		if len(text) == 0 {
			continue
		}
		if cell.start > 0 && c.data[cell.start-1] == '"' {
			texts++
			for at := bytes.IndexByte(text, lineBreak); at >= 0; at = bytes.IndexByte(text, lineBreak) {
				text[at] = '\n'
			}
			continue
		}
		if string(text) == "NaN" {
			c.cells[row*c.stride] = span{}
			continue
		}
		for len(c.Numbers) < rows {
			c.Numbers = append(c.Numbers, math.NaN())
		}
		c.Numbers[row], _ = strconv.ParseFloat(string(text), 64)
	}
	if c.Storage = Mixed; texts == 0 && c.Numbers != nil {
		c.Type = Number
	}
	return c
}
