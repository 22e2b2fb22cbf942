package onnx

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"

	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
)

// tensor is a value that does not depend on the graph's inputs. It holds numbers or texts.
type tensor struct {
	shape   []int
	numbers []float64
	texts   []string
}

func newVector(numbers []float64) *tensor {
	return &tensor{shape: []int{len(numbers)}, numbers: numbers}
}

func elementCount(shape []int) int {
	n := 1
	for _, dimension := range shape {
		n *= dimension
	}
	return n
}

// clampToInt converts a size or index, clamped to the int32 range.
func clampToInt(v float64) int {
	if math.IsNaN(v) {
		return 0
	}
	return int(min(max(v, math.MinInt32), math.MaxInt32))
}

func toFloat64[T int | int32 | int64 | float32](v T) float64 { return float64(v) }

// labels returns the values as the names of classes.
func (t *tensor) labels() []string {
	if t.texts != nil {
		return t.texts
	}
	return mapSlice(t.numbers, func(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) })
}

func (im *importer) decodeTensor(from *pb.TensorProto) (*tensor, error) {
	t := &tensor{shape: mapSlice(mapSlice(from.GetDims(), toFloat64), clampToInt)}
	if len(t.shape) > maxRank || slices.ContainsFunc(t.shape, func(dimension int) bool { return dimension < 0 }) {
		return nil, errors.New("its shape is out of range")
	}
	raw, err := from.GetRawData(), error(nil)
	if from.GetDataLocation() == pb.TensorProto_EXTERNAL {
		if raw, err = im.readExternal(from.GetExternalData()); err != nil {
			return nil, err
		}
	}
	if err := im.budget.reserve(t.shape...); err != nil {
		return nil, err
	}
	switch kind := pb.TensorProto_DataType(from.GetDataType()); kind {
	case pb.TensorProto_FLOAT:
		t.numbers = mapSlice(decodeValues(from.FloatData, raw), toFloat64)
	case pb.TensorProto_DOUBLE:
		t.numbers = decodeValues(from.DoubleData, raw)
	case pb.TensorProto_INT32:
		t.numbers = mapSlice(decodeValues(from.Int32Data, raw), toFloat64)
	case pb.TensorProto_INT64:
		t.numbers = mapSlice(decodeValues(from.Int64Data, raw), toFloat64)
	case pb.TensorProto_BOOL:
		t.numbers = append(mapSlice(from.Int32Data, toFloat64), mapSlice(raw, func(b byte) float64 { return float64(b) })...)
	case pb.TensorProto_STRING:
		t.texts = toStrings(from.StringData)
	default:
		return nil, fmt.Errorf("it holds %v values; export the network in float32", kind)
	}
	if valueCount := len(t.numbers) + len(t.texts); valueCount != elementCount(t.shape) {
		return nil, fmt.Errorf("it holds %d values for the shape %v", valueCount, t.shape)
	}
	return t, nil
}

func toStrings(data [][]byte) []string {
	return mapSlice(data, func(text []byte) string { return string(text) })
}

// decodeValues returns a tensor's values from whichever of its two fields holds them.
func decodeValues[T float32 | float64 | int32 | int64](values []T, raw []byte) []T {
	if len(raw) > 0 {
		values = make([]T, len(raw)/binary.Size(T(0)))
		_, _ = binary.Decode(raw, binary.LittleEndian, values) // raw is long enough.
	}
	return values
}

// readExternal reads a tensor's bytes from a file beside the model.
func (im *importer) readExternal(entries []*pb.StringStringEntryProto) ([]byte, error) {
	entriesByKey := map[string]string{"offset": "0", "length": "-1"}
	for _, entry := range entries {
		entriesByKey[entry.GetKey()] = entry.GetValue()
	}
	name := path.Clean(entriesByKey["location"])
	if im.files == nil || !fs.ValidPath(name) {
		return nil, fmt.Errorf("its weights are in %q, which is not in the model's directory", entriesByKey["location"])
	}
	info, err := fs.Stat(im.files, name)
	if err != nil {
		return nil, fmt.Errorf("its weights are in %q, which must be in the model's directory: %w", name, err)
	}
	offset, offsetErr := strconv.ParseInt(entriesByKey["offset"], 10, 64)
	length, lengthErr := strconv.ParseInt(entriesByKey["length"], 10, 64)
	if length == -1 {
		length = info.Size() - offset
	}
	if !info.Mode().IsRegular() || offsetErr != nil || lengthErr != nil || offset < 0 || length < 0 || length > info.Size()-offset {
		return nil, fmt.Errorf("%q does not hold its weights where it says", name)
	}
	if im.externalBytes += length; im.externalBytes > maxFileBytes {
		return nil, fmt.Errorf("the weights are larger than the limit of %d MB", maxFileBytes>>20)
	}
	file, err := im.files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	index, ok := file.(io.ReaderAt)
	if !ok {
		return nil, fmt.Errorf("%q cannot be read in parts", name)
	}
	im.budget += budget(length * valuesPerByte)
	data := make([]byte, length)
	_, err = io.ReadFull(io.NewSectionReader(index, offset, length), data)
	return data, err
}

// gatherStrided returns the values at each index of shape, where axis i moves by steps[i].
func gatherStrided[T any](values []T, shape, steps []int) []T {
	out := make([]T, elementCount(shape))
	for i := range out {
		index := 0
		for axis, rest := len(shape)-1, i; axis >= 0; axis-- {
			index, rest = index+rest%shape[axis]*steps[axis], rest/shape[axis]
		}
		out[i] = values[index]
	}
	return out
}

// broadcast returns the tensor's numbers repeated to fill a shape.
func (t *tensor) broadcast(shape []int) ([]float64, error) {
	steps := make([]int, len(shape))
	for i, dimension := range t.shape {
		index := i + len(shape) - len(t.shape)
		if dimension != 1 && (index < 0 || shape[index] != dimension) {
			return nil, fmt.Errorf("a constant of shape %v does not fit the shape %v", t.shape, shape)
		}
		if dimension != 1 {
			steps[index] = elementCount(t.shape[i+1:])
		}
	}
	return gatherStrided(t.numbers, shape, steps), nil
}

func transposeValues[T any](values []T, shape, order []int) []T {
	return gatherStrided(values, permute(shape, order), mapSlice(order, func(axis int) int { return elementCount(shape[axis+1:]) }))
}

func permute[T any](values []T, order []int) []T {
	return mapSlice(order, func(index int) T { return values[index] })
}
