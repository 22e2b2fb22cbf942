package serve

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/lamina/lamina/features"
)

// This file is the Open Inference Protocol, version 2, over REST. With the binary tensor
// extension, a body is JSON of the length in this header, then each tensor's bytes in order.
const jsonLengthHeader = "Inference-Header-Content-Length"

func (h *Handler) getServerMetadata(*http.Request) (any, error) {
	return object{"name": "lamina", "version": h.options.Version, "extensions": []string{"binary_tensor_data"}}, nil
}

func (h *Handler) getModelReadiness(r *http.Request) (any, error) {
	s, err := h.findModel(r)
	if err != nil {
		return nil, err
	}
	return object{"name": s.name, "ready": true}, nil
}

func (h *Handler) getModelMetadata(r *http.Request) (any, error) {
	s, err := h.findModel(r)
	if err != nil {
		return nil, err
	}
	var inputs, outputs []tensorHeader
	for _, c := range s.inputs {
		datatype, shape := "BYTES", []int{-1}
		if c.Kind == features.Number {
			datatype = "FP64"
		}
		if c.Kind == features.Vector {
			datatype, shape = "FP32", []int{-1, c.Length}
		}
		inputs = append(inputs, tensorHeader{Name: c.Name, Datatype: datatype, Shape: shape})
	}
	for _, o := range s.defaultLayout.outputs {
		outputs = append(outputs, tensorHeader{Name: o.Name, Datatype: getDatatype(&o), Shape: []int{-1}})
	}
	return object{"name": s.name, "versions": []string{s.id}, "platform": "lamina", "inputs": inputs, "outputs": outputs}, nil
}

// infer handles POST /v2/models/NAME/infer.
func (state *requestState) infer(header http.Header, r *http.Request) error {
	length := len(state.body)
	if text := r.Header.Get(jsonLengthHeader); text != "" {
		if length, _ = strconv.Atoi(text); length < 1 || length > len(state.body) {
			return fmt.Errorf("%s must be the length of the JSON that starts the body", jsonLengthHeader)
		}
	}
	body, err := parseJSON(state.body[:length])
	if err != nil {
		return err
	}
	// The lists are decoded only after their lengths have been checked.
	var request struct {
		ID              string
		Parameters      parameters
		Inputs, Outputs json.RawMessage
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return fmt.Errorf("the body is not an inference request: %w", err)
	}
	requested, err := decodeHeaders("outputs", jsonValue(request.Outputs), len(state.defaultLayout.outputs)+1)
	if err != nil {
		return err
	}
	inputs, err := decodeHeaders("inputs", jsonValue(request.Inputs), len(state.inputs)+maxUnknownNames)
	if err != nil {
		return err
	}
	outputs, err := state.selectOutputs(requested, request.Parameters.BinaryOutput)
	if err != nil {
		return err
	}
	state.options.layout = state.defaultLayout
	state.options.warnings = slices.ContainsFunc(outputs, func(t outputTensor) bool { return t.column == nil })
	if err := state.readTensors(inputs, state.body[length:]); err != nil {
		return err
	}
	state.setWarningHeader(header)
	state.writeInference(header, request.ID, outputs)
	return nil
}

func decodeHeaders(description string, list jsonValue, maxCount int) (headers []tensorHeader, err error) {
	if list == nil || list.startsWith('n') {
		return nil, nil
	}
	if !list.startsWith('[') {
		return nil, fmt.Errorf("%q must be a list", description)
	}
	for element := range list.elements() {
		if len(headers) == maxCount {
			return nil, fmt.Errorf("the request has more %s than the model", description)
		}
		var t tensorHeader
		if err := json.Unmarshal(element, &t); err != nil {
			return nil, fmt.Errorf("entry %d of %q: %w", len(headers)+1, description, err)
		}
		headers = append(headers, t)
	}
	return headers, nil
}

func (state *requestState) readTensors(headers []tensorHeader, raw []byte) error {
	tensors := make([]tensor, len(headers))
	for i := range headers {
		if err := tensors[i].open(&headers[i], &raw); err != nil {
			return fmt.Errorf("input %s: %w", quote(headers[i].Name), err)
		}
	}
	if len(raw) > 0 {
		return fmt.Errorf("%d bytes at the end of the body belong to no input", len(raw))
	}
	sources, err := state.bindTensors(tensors)
	if err != nil {
		return err
	}
	rows := sources[0].Shape[0]
	if err := cmp.Or(state.checkRowCount(rows), state.reserveResponse(rows)); err != nil {
		return err
	}
	for range rows {
		if err := state.addRow(func(i int, c *features.Column) error { return sources[i].read(state, c) }); err != nil {
			return err
		}
	}
	return state.flush()
}

// bindTensors returns the tensor that each input reads from: its own, or one matrix for all. The
// name of a single tensor does not matter if its shape fits.
func (state *requestState) bindTensors(tensors []tensor) ([]*tensor, error) {
	state.matcher.reset()
	if len(tensors) == 1 && len(state.inputs) > 1 && len(tensors[0].Shape) == 2 && tensors[0].Shape[1] == len(state.inputs) &&
		!slices.ContainsFunc(state.inputs, func(c *features.Column) bool { return c.Kind == features.Vector }) {
		state.usage.positional.Store(true)
		return slices.Repeat([]*tensor{&tensors[0]}, len(state.inputs)), nil
	}
	if len(tensors) == 1 && len(state.inputs) == 1 {
		tensors[0].Name = state.inputs[0].Name
	}
	err := state.matchInputs(false, func() error {
		for i := range tensors {
			if err := state.assignValue([]byte(tensors[i].Name), inputValue{tensor: &tensors[i]}); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	sources := make([]*tensor, len(state.inputs))
	for i, c := range state.inputs {
		t := state.matcher.fields[i].tensor
		sources[i] = t
		switch row := t.Shape[1:]; {
		case c.Kind == features.Image && t.Datatype != "BYTES":
			if t.Datatype != "UINT8" || !slices.Equal(row, c.Shape[:]) && (c.Shape[2] != 1 || !slices.Equal(row, c.Shape[:2])) {
				return nil, fmt.Errorf("input %q takes image files as BYTES, or UINT8 pixels of the shape [rows %d %d %d]", c.Name, c.Shape[0], c.Shape[1], c.Shape[2])
			}
			state.usage.pixels.Store(true)
		case c.Kind == features.Vector && t.Datatype != "BYTES":
			if t.Datatype == "BOOL" || !slices.Equal(row, []int{c.Length}) {
				return nil, fmt.Errorf("input %q is %s with the shape %v, expected numbers with the shape [rows %d]", c.Name, t.Datatype, t.Shape, c.Length)
			}
		case len(row) > 1 || len(row) == 1 && row[0] != 1:
			return nil, fmt.Errorf("input %q has the shape %v, not [rows] or [rows 1]", c.Name, t.Shape)
		}
		if t.Shape[0] != sources[0].Shape[0] {
			return nil, fmt.Errorf("input %q has %d rows, but %q has %d", c.Name, t.Shape[0], state.inputs[0].Name, sources[0].Shape[0])
		}
	}
	if len(sources) == 0 {
		return nil, errors.New("the model has no input to count rows by")
	}
	return sources, nil
}
