// Package worker lets another process, such as the Python package, train and predict over a pipe.
//
// Each message is a frame: the lengths of a header and of a payload, as little-endian uint32 and
// uint64, then the header in JSON and the payload. A request gets any number of "progress" frames,
// and then one "result" or "error". docs/python.md specifies the headers.
package worker

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/sysmem"
	"github.com/lamina/lamina/table"
)

// Version is in every header. It rises when a peer of the previous version would misread one.
const Version = 1

const maxHeaderSize = 1 << 30

type request struct {
	Version   int    `json:"version"`
	Operation string `json:"operation"`
	// ModelID names a model that was trained or loaded before.
	ModelID string `json:"model"`
	// RowCount and Columns describe the table in the payload.
	RowCount int      `json:"rows"`
	Columns  []column `json:"columns"`
	// Config has the keys of a config file. Metadata is stored in a new model.
	Config   json.RawMessage   `json:"config"`
	Metadata map[string]string `json:"metadata"`
	Threads  int               `json:"threads"`
	Seconds  float64           `json:"seconds"`
	Interval float64           `json:"interval"`

	payload []byte
}

// column is stored as a float64 for each row or, if it has Texts, as an int32 index in them; -1 is missing.
// If it has a Length, it is that many float32 for each row.
type column struct {
	Name   string   `json:"name"`
	Texts  []string `json:"texts"`
	Length uint16   `json:"length"`
}

func readRequest(r *bufio.Reader) (*request, error) {
	var sizes [12]byte
	if _, err := io.ReadFull(r, sizes[:]); err != nil {
		return nil, err
	}
	headerSize, payloadSize := binary.LittleEndian.Uint32(sizes[:]), binary.LittleEndian.Uint64(sizes[4:])
	if headerSize > maxHeaderSize || payloadSize > uint64(sysmem.Limit()) {
		return nil, fmt.Errorf("a frame has a header of %d bytes and a payload of %d, more than fits in memory", headerSize, payloadSize)
	}
	frame := make([]byte, uint64(headerSize)+payloadSize)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil, err
	}
	request := &request{payload: frame[headerSize:]}
	return request, json.Unmarshal(frame[:headerSize], request)
}

// openTable decodes the payload.
func (r *request) openTable() (table.Source, error) {
	names, columns, rest := make([]string, len(r.Columns)), make([]any, len(r.Columns)), r.payload
	for i, c := range r.Columns {
		cellSize := 8
		if c.Texts != nil {
			cellSize = 4
		} else if c.Length > 0 {
			cellSize = 4 * int(c.Length)
		}
		if r.RowCount < 0 || r.RowCount > len(rest)/cellSize {
			return nil, fmt.Errorf("the payload ends within column %q", c.Name)
		}
		data := rest[:r.RowCount*cellSize]
		names[i], rest = c.Name, rest[len(data):]
		if c.Texts == nil && c.Length > 0 {
			columns[i] = decodeVectors(data, int(c.Length))
			continue
		}
		if c.Texts == nil {
			numbers := make([]float64, r.RowCount)
			for row := range numbers {
				numbers[row] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*row:]))
			}
			columns[i] = numbers
			continue
		}
		texts := make([]string, r.RowCount)
		for row := range texts {
			if index := binary.LittleEndian.Uint32(data[4*row:]); index < uint32(len(c.Texts)) {
				texts[row] = c.Texts[index]
			}
		}
		columns[i] = texts
	}
	r.payload = nil
	return table.FromColumns("X", names, columns...)
}

func decodeVectors(data []byte, length int) [][]float32 {
	elements := make([]float32, len(data)/4)
	for i := range elements {
		elements[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return slices.Collect(slices.Chunk(elements, length))
}

// fields are those of a response header, apart from its version and type.
type fields map[string]any

func writeFrame(w *bufio.Writer, frameType string, header fields, payload []byte) error {
	header["version"], header["type"] = Version, frameType
	encoded, err := json.Marshal(header)
	if err != nil {
		return err
	}
	sizes := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(nil, uint32(len(encoded))), uint64(len(payload)))
	for _, part := range [][]byte{sizes, encoded, payload} {
		_, _ = w.Write(part) // Flush reports the first error.
	}
	return w.Flush()
}

var errUnknownModel = errors.New("the model is not loaded")

func describeError(err error) fields {
	header := fields{"kind": "other", "message": err.Error()}
	if e, ok := errors.AsType[*lamina.ConfigError](err); ok {
		header["kind"], header["code"], header["key"] = "config", e.Code, e.Key
	} else if e, ok := errors.AsType[*lamina.InputError](err); ok {
		header["kind"], header["code"], header["key"], header["column"], header["row"] = "input", e.Code, e.Key, e.Column, e.Row
	} else if _, ok := errors.AsType[*fit.DivergedError](err); ok {
		header["kind"] = "diverged"
	} else if errors.Is(err, errUnknownModel) {
		header["kind"] = "unknown_model"
	}
	return header
}

// Serve handles requests until in is closed, which also cancels the request in progress, so that
// the process does not outlive its parent.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s, requests := &server{out: bufio.NewWriterSize(out, 1<<16)}, make(chan *request)
	go func() {
		for reader := bufio.NewReaderSize(in, 1<<16); ctx.Err() == nil; {
			request, err := readRequest(reader)
			if err != nil {
				cancel(err)
				return
			}
			select {
			case requests <- request:
			case <-ctx.Done():
			}
		}
	}()
	for {
		select {
		case request := <-requests:
			if err := s.respond(ctx, request); err != nil {
				return err
			}
		case <-ctx.Done():
			if cause := context.Cause(ctx); !errors.Is(cause, io.EOF) {
				return cause
			}
			return nil
		}
	}
}
