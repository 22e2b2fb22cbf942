package main

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/s2"

	"github.com/lamina/lamina/table"
)

// partWriter encodes consecutive chunks of a table as a compressed gob stream. Cells are stored as
// the reader returned them, so a worker needs neither the file nor the options it was read with.
type partWriter struct {
	data                bytes.Buffer
	compressor          *s2.Writer
	encoder             *gob.Encoder
	rowCount, byteCount int
}

type storedChunk struct {
	Rows    int
	Origin  table.Origin
	Columns []storedColumn
}

type storedColumn struct {
	Type    table.Type
	Storage table.Storage
	Single  bool
	Numbers []float64
	Pixels  []byte
	Shape   [3]int
	// Text holds the concatenated cells, and Lengths their sizes. Both are empty if Numbers determines the text.
	Text    []byte
	Lengths []int
}

func newPartWriter() *partWriter {
	w := &partWriter{}
	w.compressor = s2.NewWriter(&w.data, s2.WriterConcurrency(1))
	w.encoder = gob.NewEncoder(w.compressor)
	return w
}

// write adds a chunk. Its first fileColumnCount columns come from a file, so their original text is kept.
func (w *partWriter) write(c *table.Chunk, fileColumnCount int) error {
	stored := storedChunk{Rows: c.Rows, Origin: c.Origin}
	for i := range c.Columns {
		column := &c.Columns[i]
		s := storedColumn{Type: column.Type, Storage: column.Storage, Single: isFloat32(*column), Numbers: column.Numbers, Pixels: column.Pixels, Shape: column.Shape}
		if column.Type == table.Text || (i < fileColumnCount && column.Type != table.Image && !s.Single) {
			s.Lengths = make([]int, c.Rows)
			for row := range c.Rows {
				cell := column.Text(row)
				s.Text, s.Lengths[row] = append(s.Text, cell...), len(cell)
			}
		}
		stored.Columns = append(stored.Columns, s)
		w.byteCount += len(s.Text) + len(s.Lengths) + len(s.Pixels) + 8*len(s.Numbers)
	}
	w.rowCount += c.Rows
	return w.encoder.Encode(stored)
}

// isFloat32 reports whether a column has float32 precision, by testing whether it rounds π.
func isFloat32(c table.Column) bool {
	c.Numbers = []float64{math.Pi}
	read, ok := c.Number(0)
	return ok && read != math.Pi
}

func (w *partWriter) finish() ([]byte, error) {
	err := w.compressor.Close()
	return w.data.Bytes(), err
}

func readPart(data []byte, yield func(*table.Chunk) error) error {
	decoder := gob.NewDecoder(s2.NewReader(bytes.NewReader(data)))
	for {
		var stored storedChunk
		if err := decoder.Decode(&stored); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		chunk := &table.Chunk{Rows: stored.Rows, Origin: stored.Origin}
		for _, s := range stored.Columns {
			chunk.Columns = append(chunk.Columns, s.toColumn())
		}
		if err := yield(chunk); err != nil {
			return err
		}
	}
}

func (s storedColumn) toColumn() (c table.Column) {
	if s.Single {
		c = table.Float32Column(nil)
	}
	if s.Lengths != nil {
		cells, text := make([]string, len(s.Lengths)), string(s.Text)
		for row, length := range s.Lengths {
			cells[row], text = text[:length], text[length:]
		}
		c = table.TextColumn(cells)
	}
	c.Type, c.Storage, c.Numbers, c.Pixels, c.Shape = s.Type, s.Storage, s.Numbers, s.Pixels, s.Shape
	return c
}
