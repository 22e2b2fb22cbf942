package serve

import (
	"bytes"
	"encoding/json"
	"iter"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

// flushBytes is about how much of a response is formatted before it is sent.
const flushBytes = 64 << 10

// A responseBuffer sends a response in pieces, since its text is several times larger than the predictions.
type responseBuffer struct {
	writer    http.ResponseWriter // nil only counts
	data      []byte
	sentBytes int
	err       error // of a write, which fails only if the client has gone
}

func (b *responseBuffer) appendText(text string) { b.data = append(b.data, text...) }

func (b *responseBuffer) appendJSON(value any) {
	text, err := json.Marshal(value)
	if err != nil { // A number is not finite.
		text = []byte("null")
	}
	b.data = append(b.data, text...)
}

// flushIfFull reports whether more of the response should be formatted.
func (b *responseBuffer) flushIfFull() bool {
	if len(b.data) >= flushBytes {
		b.flush()
	}
	return b.err == nil
}

func (b *responseBuffer) flush() {
	if b.writer != nil && b.err == nil {
		_, b.err = b.writer.Write(b.data)
	}
	b.sentBytes, b.data = b.sentBytes+len(b.data), b.data[:0]
}

func (b *responseBuffer) finish() {
	if b.sentBytes == 0 && len(b.data) > 1024 { // net/http measures shorter ones itself.
		b.writer.Header().Set("Content-Length", strconv.Itoa(len(b.data)))
	}
	b.flush()
}

// appendJSONList appends `,"key":[...]` with one element on each line.
func appendJSONList[T any](b *responseBuffer, key string, elements []T) {
	b.appendText(`,"` + key + `":[`)
	for i := 0; i < len(elements) && b.flushIfFull(); i++ {
		b.appendText(",\n"[1-min(i, 1):])
		b.appendJSON(&elements[i])
	}
	b.appendText("\n]")
}

// outputChunks yields the predictions in chunks that fill the response buffer about once, each
// with the index of its first row.
func (state *requestState) outputChunks() iter.Seq2[int, *table.Chunk] {
	return func(yield func(int, *table.Chunk) bool) {
		size := max(1, flushBytes/state.options.layout.rowBytes)
		for first := 0; first < state.rowCount && state.response.flushIfFull(); first += size {
			if !yield(first, state.buildOutputChunk(first, min(size, state.rowCount-first))) {
				return
			}
		}
	}
}

// buildOutputChunk converts predictions to columns, which package table formats as it does in files.
// Unlike postprocess.Column.Extract, it reuses its buffers.
func (state *requestState) buildOutputChunk(first, rowCount int) *table.Chunk {
	outputs, predictions, labels := state.options.layout.outputs, state.predictions[first*state.width:], state.labels
	state.chunk.Rows, state.chunk.Columns = rowCount, state.chunk.Columns[:0]
	state.numbers = slices.Grow(state.numbers[:0], rowCount*len(outputs))
	for i := range outputs {
		o := &outputs[i]
		if o.Kind == postprocess.LabelColumn {
			labels[0].Reset()
			for row := range rowCount {
				labels[0].AppendText([]byte(o.Label(predictions[row*state.width:])))
			}
			state.chunk.Columns, labels = append(state.chunk.Columns, labels[0].Column()), labels[1:]
			continue
		}
		start, newColumn := len(state.numbers), table.Float32Column
		for row := range rowCount {
			value := o.Number(predictions[row*state.width:])
			if state.numbers = append(state.numbers, value); needsFloat64(o, value) {
				newColumn = table.NumberColumn
			}
		}
		state.chunk.Columns = append(state.chunk.Columns, newColumn(state.numbers[start:]))
	}
	return &state.chunk
}

func needsFloat64(o *postprocess.Column, value float64) bool {
	return o.IsFloat64() || math.Abs(value) > math.MaxFloat32
}

func (state *requestState) writeCSV() {
	o, out := &state.options, &state.response
	if o.keep == nil && !o.warnings {
		out.data = append(out.data, o.layout.csvHeader...)
	} else {
		names := slices.Concat(o.keep, postprocess.ColumnNames(o.layout.outputs))
		if o.warnings {
			names = append(names, warningsColumn)
		}
		_, header := newCSVEncoder(names)
		out.data = append(out.data, header...)
	}
	for first, chunk := range state.outputChunks() {
		newTextColumn := func(getText func(row int) string) table.Column {
			texts := make([]string, chunk.Rows)
			for i := range texts {
				texts[i] = getText(first + i)
			}
			return table.TextColumn(texts)
		}
		var kept []table.Column
		for k := range o.keep {
			kept = append(kept, newTextColumn(func(row int) string { return string(state.keptCells[row*len(o.keep)+k].text) }))
		}
		if chunk.Columns = slices.Insert(chunk.Columns, 0, kept...); o.warnings {
			chunk.Columns = append(chunk.Columns, newTextColumn(state.formatWarnings))
		}
		out.data = o.layout.csv.Encode(out.data, chunk)
	}
}

func (state *requestState) writeJSON() {
	const rowStart = ",\n{" // how the encoder begins every row
	o, out := &state.options, &state.response
	out.data = append(append(append(out.data, `{"model_id":"`...), state.id...), `","predictions":`...)
	if state.rowCount == 0 {
		out.appendText("[")
	}
	for first, chunk := range state.outputChunks() {
		start := len(out.data)
		if o.keep == nil {
			out.data = o.layout.json.Encode(out.data, chunk)
		} else {
			for i, members := range bytes.Split(o.layout.json.Encode(nil, chunk), []byte(rowStart))[1:] {
				out.appendText(rowStart)
				state.appendKeptMembers(first + i)
				out.data = append(out.data, members...)
			}
		}
		if first == 0 {
			out.data[start] = '['
		}
	}
	out.appendText("\n]")
	if len(state.warnings) > 0 {
		appendJSONList(out, "warnings", state.warnings)
	}
	if o.explain {
		appendJSONList(out, "explanations", state.explanations)
	}
	out.appendText("}\n")
}

// appendKeptMembers appends a row's kept cells with the JSON types that they came with.
func (state *requestState) appendKeptMembers(row int) {
	out, keep := &state.response, state.options.keep
	for k, name := range keep {
		out.appendJSON(name)
		out.appendText(":")
		switch cell := state.keptCells[row*len(keep)+k]; cell.kind {
		case table.JSONNull:
			out.appendText("null")
		case table.JSONString:
			out.appendJSON(string(cell.text))
		default:
			out.data = append(out.data, cell.text...)
		}
		out.appendText(",")
	}
}
