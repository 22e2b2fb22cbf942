// Package modelfile reads and writes the container of a model: a safetensors file of float32 tensors
// that carries its own checksum.
//
// The layout is an 8-byte little-endian header length, a JSON header padded with spaces to a multiple
// of 8, and the tensors back to back. The header opens with the metadata key "id", whose value is the
// SHA-256 of the whole file with those 64 hexadecimal digits set to '0'.
package modelfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"
)

// Tensor is a named array in row-major order.
type Tensor struct {
	Name  string
	Shape []int
	Data  []float32
}

// File is the content of a model file. Tensors keep their order.
type File struct {
	Metadata map[string]string // any key but "id"
	Tensors  []Tensor
	ID       string // set by Encode and Decode
}

const (
	metadataKey  = "__metadata__"
	idKey        = "id"
	headerPrefix = `{"` + metadataKey + `":{"` + idKey + `":"`
	blankID      = "0000000000000000000000000000000000000000000000000000000000000000"
	lengthBytes  = 8
	idStart      = lengthBytes + len(headerPrefix)
	idEnd        = idStart + len(blankID)
	maxHeader    = 100_000_000 // the limit of the reference safetensors reader
	maxValues    = 1 << 40     // keeps byte offsets far from overflow
)

// tensorEntry describes one tensor in the header. Offsets are bytes from the end of the header.
type tensorEntry struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// Encode returns the bytes of f and sets f.ID. The same content always gives the same bytes.
// It rejects a weight that is not finite.
func Encode(f *File) ([]byte, error) {
	parts, err := EncodeParts(f)
	return slices.Concat(parts...), err
}

// EncodeParts is Encode in consecutive parts, which may alias the tensors instead of copying them.
func EncodeParts(f *File) ([][]byte, error) {
	header, err := encodeHeader(f)
	if err != nil {
		return nil, err
	}
	parts := [][]byte{binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header}
	for _, t := range f.Tensors {
		if !AllFinite(t.Data) {
			return nil, fmt.Errorf("tensor %q holds a weight that is not a finite number", t.Name)
		}
		parts = append(parts, littleEndianBytes(t.Data))
	}
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(part)
	}
	f.ID = hex.EncodeToString(hash.Sum(nil))
	copy(header[idStart-lengthBytes:], f.ID)
	return parts, nil
}

func encodeHeader(f *File) ([]byte, error) {
	var dataBytes int64
	out := bytes.NewBufferString(headerPrefix + blankID + `"`)
	writeMember := func(key string, value any) {
		// Strings and entries always marshal.
		k, _ := json.Marshal(key)
		v, _ := json.Marshal(value)
		fmt.Fprintf(out, ",%s:%s", k, v)
	}
	for _, key := range slices.Sorted(maps.Keys(f.Metadata)) {
		if key == idKey || !utf8.ValidString(key) || !utf8.ValidString(f.Metadata[key]) {
			return nil, fmt.Errorf("metadata %q is reserved or is not UTF-8", key)
		}
		writeMember(key, f.Metadata[key])
	}
	out.WriteByte('}')

	usedNames := map[string]bool{metadataKey: true}
	for _, t := range f.Tensors {
		if usedNames[t.Name] || !utf8.ValidString(t.Name) {
			return nil, fmt.Errorf("tensor name %q is a duplicate or is not UTF-8", t.Name)
		}
		usedNames[t.Name] = true
		size := valueCount(t.Shape)
		if size != int64(len(t.Data)) {
			return nil, fmt.Errorf("tensor %q has shape %v but %d values", t.Name, t.Shape, len(t.Data))
		}
		writeMember(t.Name, tensorEntry{"F32", append([]int{}, t.Shape...), [2]int64{dataBytes, dataBytes + 4*size}})
		dataBytes += 4 * size
	}
	out.WriteByte('}')
	for out.Len()%8 != 0 {
		out.WriteByte(' ')
	}
	if out.Len() > maxHeader {
		return nil, fmt.Errorf("the model's description takes %d bytes, and the format allows %d", out.Len(), maxHeader)
	}
	return out.Bytes(), nil
}

// valueCount returns the product of shape, or -1 if a dimension is negative or the product exceeds maxValues.
func valueCount(shape []int) int64 {
	count := int64(1)
	for _, n := range shape {
		if n < 0 || n > 0 && count > maxValues/int64(n) {
			return -1
		}
		count *= int64(n)
	}
	return count
}
