package serve

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/table"
)

// A tensorHeader is the protocol's JSON for an input or output, in metadata or a request.
type tensorHeader struct {
	Name       string          `json:"name"`
	Datatype   string          `json:"datatype"`
	Shape      []int           `json:"shape"`
	Parameters parameters      `json:"parameters,omitzero"`
	Data       json.RawMessage `json:"data,omitempty"`
}

type parameters struct {
	BinarySize     *int  `json:"binary_data_size,omitempty"`
	Binary         *bool `json:"binary_data,omitempty"`
	BinaryOutput   bool  `json:"binary_data_output,omitempty"`
	Classification int   `json:"classification,omitempty"`
}

// elementSize returns a datatype's size in bytes: 0 for BYTES, whose elements each start
// with a four-byte length, and -1 for a name that the protocol lacks.
func elementSize(datatype string) int {
	switch datatype {
	case "BYTES":
		return 0
	case "BOOL", "INT8", "UINT8":
		return 1
	case "INT16", "UINT16", "FP16", "BF16":
		return 2
	case "INT32", "UINT32", "FP32":
		return 4
	case "INT64", "UINT64", "FP64":
		return 8
	}
	return -1
}

// A tensor is an input that is being read, an element at a time in row-major order.
type tensor struct {
	*tensorHeader
	size int
	text jsonValue // the elements that are left, as JSON
	raw  []byte    // or as bytes
}

// open checks that the element count matches the shape. A binary tensor consumes its bytes from the
// front of raw.
func (t *tensor) open(header *tensorHeader, raw *[]byte) error {
	t.tensorHeader, t.size = header, elementSize(header.Datatype)
	if t.size < 0 {
		return fmt.Errorf("unknown datatype %s", quote(t.Datatype))
	}
	if len(t.Shape) == 0 || len(t.Shape) > 4 {
		return errors.New("its shape must have 1 to 4 dimensions, the first being rows")
	}
	expected, elementCount := 1.0, 0 // A float cannot overflow into a match.
	for _, length := range t.Shape {
		if expected *= float64(length); length < 0 {
			return fmt.Errorf("its shape %v has a negative length", t.Shape)
		}
	}
	switch size := t.Parameters.BinarySize; {
	case size == nil && !jsonValue(t.Data).startsWith('['):
		return errors.New(`it needs a list as "data", or the parameter "binary_data_size"`)
	case size == nil:
		t.text = jsonValue(t.Data)
		for rest := t.text; rest.nextLeaf() != nil; {
			elementCount++
		}
	case *size < 0 || *size > len(*raw):
		return fmt.Errorf("its binary_data_size is %d, but the body has %d bytes left", *size, len(*raw))
	default:
		t.raw, *raw = (*raw)[:*size], (*raw)[*size:]
		for rest := *t; len(rest.raw) > 0; elementCount++ {
			if rest.nextElement() == nil {
				return errors.New("its bytes end within an element")
			}
		}
	}
	if float64(elementCount) != expected {
		return fmt.Errorf("it has %d elements, but its shape is %v", elementCount, t.Shape)
	}
	return nil
}

// nextElement returns the bytes of the next element, or nil if it is truncated.
func (t *tensor) nextElement() (element []byte) {
	size := uint64(t.size)
	if size == 0 {
		if len(t.raw) < 4 {
			return nil
		}
		size, t.raw = uint64(binary.LittleEndian.Uint32(t.raw)), t.raw[4:]
	}
	if size <= uint64(len(t.raw)) {
		element, t.raw = t.raw[:size], t.raw[size:]
	}
	return element
}

// read sets column c of the request's next row.
func (t *tensor) read(state *requestState, c *features.Column) error {
	switch {
	case c.Kind == features.Image && t.Datatype == "UINT8":
		size := c.Shape[0] * c.Shape[1] * c.Shape[2]
		return t.readPixels(state.batch.Pixels[state.pendingRowCount*size:][:size])
	case c.Kind == features.Vector && t.Datatype != "BYTES":
		return t.readVector(state, c)
	case t.text != nil:
		v := t.text.nextLeaf()
		if v.startsWith('{') {
			return fmt.Errorf("column %q: it takes a value, not an object", c.Name)
		}
		if t.Datatype == "FP32" && v.isNumber() { // Clients print a float32 with a float64's digits.
			single, _ := strconv.ParseFloat(string(v), 32)
			return state.setNumber(c, table.WidenFloat32(float32(single)))
		}
		return state.setValue(c, v.toCell())
	case t.size == 0 && c.Kind == features.Image:
		return state.setImage(c, t.nextElement())
	case t.size == 0:
		return state.setBytes(c, t.nextElement())
	}
	bits := t.nextBits()
	switch t.Datatype {
	case "BOOL":
		return state.setText(c, strconv.FormatBool(bits != 0))
	case "FP64", "BF16", "FP16":
		return state.setNumber(c, t.decodeNumber(bits))
	case "FP32":
		return state.setNumber(c, table.WidenFloat32(math.Float32frombits(uint32(bits))))
	case "UINT8", "UINT16", "UINT32", "UINT64":
		return state.setValue(c, jsonCell{strconv.AppendUint(nil, bits, 10), table.JSONNumber})
	}
	return state.setValue(c, jsonCell{strconv.AppendInt(nil, t.extendSign(bits), 10), table.JSONNumber})
}

func (t *tensor) nextBits() uint64 {
	var word [8]byte
	copy(word[:], t.nextElement())
	return binary.LittleEndian.Uint64(word[:])
}

func (t *tensor) extendSign(bits uint64) int64 {
	unused := 64 - 8*t.size
	return int64(bits<<unused) >> unused
}

func (t *tensor) decodeNumber(bits uint64) float64 {
	switch t.Datatype {
	case "FP64":
		return math.Float64frombits(bits)
	case "FP32":
		return float64(math.Float32frombits(uint32(bits)))
	case "BF16":
		return float64(math.Float32frombits(uint32(bits << 16)))
	case "FP16":
		return decodeFloat16(uint16(bits))
	case "UINT8", "UINT16", "UINT32", "UINT64":
		return float64(bits)
	}
	return float64(t.extendSign(bits))
}

func (t *tensor) readVector(state *requestState, c *features.Column) error {
	schema := state.model.Schema
	elements := schema.Elements(state.batch, state.pendingRowCount, c)
	for i := range elements {
		if t.text == nil {
			elements[i] = t.decodeNumber(t.nextBits())
		} else if leaf := t.text.nextLeaf(); leaf.isNumber() {
			elements[i], _ = strconv.ParseFloat(string(leaf), 64) // An overflow gives infinity, which is rejected.
		} else if elements[i] = math.NaN(); string(leaf) != "null" {
			return fmt.Errorf("column %q: element %d, %s, is not a number", c.Name, i+1, quote(string(leaf)))
		}
	}
	return schema.SetVector(state.batch, state.pendingRowCount, c, elements, state.statistics)
}

func (t *tensor) readPixels(pixels []byte) error {
	if t.text == nil {
		t.raw = t.raw[copy(pixels, t.raw):]
		return nil
	}
	for i := range pixels {
		level, err := strconv.ParseUint(string(t.text.nextLeaf()), 10, 8)
		if err != nil {
			return errors.New("a pixel is not an integer from 0 to 255")
		}
		pixels[i] = byte(level)
	}
	return nil
}

// decodeFloat16 decodes IEEE 754 binary16: a sign, five bits of exponent and ten of fraction.
func decodeFloat16(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return sign * math.Inf(1)
	}
	return math.NaN()
}
