package serve

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

// An outputTensor is one output of an inference response.
type outputTensor struct {
	name     string
	column   *postprocess.Column // nil for the warnings
	isBinary bool
}

func getDatatype(o *postprocess.Column) string {
	switch {
	case o == nil || o.Kind == postprocess.LabelColumn:
		return "BYTES"
	case o.Kind == postprocess.ProbabilityColumn:
		return "FP32"
	}
	return "FP64"
}

// selectOutputs returns the requested outputs, or by default all but the warnings.
func (s *servedModel) selectOutputs(requested []tensorHeader, isBinary bool) (selected []outputTensor, err error) {
	columns := s.defaultLayout.outputs
	if len(requested) == 0 {
		for i := range columns {
			selected = append(selected, outputTensor{columns[i].Name, &columns[i], isBinary})
		}
	}
	for _, header := range requested {
		t := outputTensor{name: header.Name, isBinary: isBinary}
		if index, ok := s.outputIndexes[t.name]; ok {
			t.column = &columns[index]
			s.usage.outputs[index].Store(true)
		} else if t.name != warningsColumn {
			return nil, fmt.Errorf("the model has no output %s%s", quote(t.name), suggest.DidYouMean(t.name, postprocess.ColumnNames(columns)))
		}
		if header.Parameters.Classification != 0 {
			return nil, errors.New("the classification extension is not supported; ask for the _pred output, which is the label")
		}
		if header.Parameters.Binary != nil {
			t.isBinary = *header.Parameters.Binary
		}
		selected = append(selected, t)
	}
	return selected, nil
}

func (state *requestState) writeInference(header http.Header, id string, outputs []outputTensor) {
	header["Content-Type"] = jsonType
	if slices.ContainsFunc(outputs, func(t outputTensor) bool { return t.isBinary }) {
		var counter responseBuffer
		state.appendInferenceJSON(&counter, id, outputs)
		header["Content-Type"] = binaryType
		header.Set(jsonLengthHeader, strconv.Itoa(counter.sentBytes+len(counter.data)))
	}
	state.appendInferenceJSON(&state.response, id, outputs)
	for _, t := range outputs {
		if t.isBinary {
			state.appendElements(&state.response, t)
		}
	}
}

func (state *requestState) appendInferenceJSON(out *responseBuffer, id string, outputs []outputTensor) {
	out.appendText(`{"id":`)
	out.appendJSON(id)
	out.appendText(`,"model_name":`)
	out.appendJSON(state.name)
	out.appendText(`,"model_version":"` + state.id + `","outputs":[`)
	for i, t := range outputs {
		out.appendText(`,{"name":`[1-min(i, 1):])
		out.appendJSON(t.name)
		out.data = fmt.Appendf(out.data, `,"datatype":%q,"shape":[%d],`, getDatatype(t.column), state.rowCount)
		if t.isBinary {
			out.data = fmt.Appendf(out.data, `"parameters":{"binary_data_size":%d}}`, state.measureBinary(t))
			continue
		}
		out.appendText(`"data":[`)
		state.appendElements(out, t)
		out.appendText("]}")
	}
	out.appendText("]}")
}

func (state *requestState) measureBinary(t outputTensor) (size int) {
	if size = elementSize(getDatatype(t.column)); size > 0 {
		return size * state.rowCount
	}
	for row := range state.rowCount {
		size += 4 + len(state.getTextElement(t, row))
	}
	return size
}

func (state *requestState) getTextElement(t outputTensor, row int) string {
	if t.column == nil {
		return state.formatWarnings(row)
	}
	return t.column.Label(state.predictions[row*state.width:])
}

// appendElements appends a tensor's elements, in binary or as JSON values separated by commas.
func (state *requestState) appendElements(out *responseBuffer, t outputTensor) {
	size := elementSize(getDatatype(t.column))
	for row := 0; row < state.rowCount && out.flushIfFull(); row++ {
		if row > 0 && !t.isBinary {
			out.appendText(",")
		}
		if size == 0 {
			if text := state.getTextElement(t, row); t.isBinary {
				out.data = append(binary.LittleEndian.AppendUint32(out.data, uint32(len(text))), text...)
			} else {
				out.appendJSON(text)
			}
			continue
		}
		value := t.column.Number(state.predictions[row*state.width:])
		if size == 8 && !needsFloat64(t.column, value) {
			value = table.WidenFloat32(float32(value)) // the digits that lamina predict prints
		}
		switch {
		case !t.isBinary && size == 4:
			out.data = strconv.AppendFloat(out.data, float64(float32(value)), 'g', -1, 32)
		case !t.isBinary:
			out.appendJSON(value)
		case size == 4:
			out.data = binary.LittleEndian.AppendUint32(out.data, math.Float32bits(float32(value)))
		default:
			out.data = binary.LittleEndian.AppendUint64(out.data, math.Float64bits(value))
		}
	}
}
