package onnx

import (
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
)

// Limits on an imported file.
const (
	maxFileBytes = 512 << 20
	maxFields    = 1 << 19 // nodes, names, attributes and the like
	maxDepth     = 32
	maxRank      = 8
	maxWidth     = 1 << 18
	// An import may allocate baseBudget values, plus valuesPerByte for each byte of the files.
	baseBudget, valuesPerByte = 1 << 22, 4
	lookupCost                = 8 // values charged for a categoryLookup
)

var errNotONNX = errors.New("it is not an ONNX file, or it is corrupt")

// readFile returns a file's model and its length.
func readFile(r io.Reader) (*pb.ModelProto, int, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return nil, 0, err
	}
	if len(data) > maxFileBytes {
		return nil, 0, fmt.Errorf("it is larger than the limit of %d MB", maxFileBytes>>20)
	}
	file, parts := &pb.ModelProto{}, 0
	if err := countFields(data, file.ProtoReflect().Descriptor(), 0, &parts); err != nil {
		return nil, 0, err
	}
	if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, file) != nil || file.Graph == nil {
		return nil, 0, errNotONNX
	}
	return file, len(data), nil
}

// countFields counts a message's fields before decoding, because two encoded bytes can allocate a
// struct of hundreds.
func countFields(data []byte, message protoreflect.MessageDescriptor, depth int, parts *int) error {
	for len(data) > 0 {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 || depth > maxDepth {
			return errNotONNX
		}
		if field := message.Fields().ByNumber(number); field != nil && kind == protowire.BytesType {
			if *parts++; *parts > maxFields {
				return fmt.Errorf("its graph has more than the limit of %d fields", maxFields)
			}
			if field.Message() != nil {
				_, _, tag := protowire.ConsumeTag(data)
				inner, _ := protowire.ConsumeBytes(data[tag:])
				if err := countFields(inner, field.Message(), depth+1, parts); err != nil {
					return err
				}
			}
		}
		data = data[length:]
	}
	return nil
}

// budget is the number of values that an import may still allocate. It keeps time and memory
// proportional to the file size, whatever shapes the graph declares.
type budget int

func (b *budget) reserve(shape ...int) error {
	values := 1.0
	for _, size := range shape {
		values *= float64(max(size, 1))
	}
	if values > float64(*b) {
		return errors.New("it asks for far more numbers than the file holds")
	}
	*b -= budget(values)
	return nil
}
