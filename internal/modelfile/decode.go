package modelfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// ErrCorrupt is wrapped by every error of Decode that is due to the content and not to the reader.
var ErrCorrupt = errors.New("the model file is corrupt or damaged")

func newCorruptError(cause string) error { return fmt.Errorf("%w: %s", ErrCorrupt, cause) }

// Decode reads a whole file and checks it against its id.
func Decode(r io.Reader) (*File, error) {
	var file *File
	if err := DecodeWith(r, func(f *File, _ []float32) { file = f }); err != nil {
		return nil, err
	}
	return file, nil
}

// DecodeWith is Decode, but calls use while another goroutine verifies the content. use must not modify
// the file, and its results are valid only if the error is nil. The tensors are consecutive parts of
// values. Memory is proportional to the bytes read, not to the sizes that the header declares.
func DecodeWith(r io.Reader, use func(f *File, values []float32)) error {
	start := make([]byte, idEnd)
	n, err := io.ReadFull(r, start)
	if err != nil && !isEOF(err) {
		return err
	}
	if n < idStart || string(start[lengthBytes:idStart]) != headerPrefix {
		return fmt.Errorf("%w, or is not a Lamina model", ErrCorrupt)
	}
	length := binary.LittleEndian.Uint64(start)
	if length > maxHeader || length < uint64(idEnd-lengthBytes) {
		return newCorruptError("its header length is out of range")
	}
	head := bytes.NewBuffer(slices.Grow(start[:n], int(min(length, 1<<20))+bytes.MinRead))
	if _, err := io.CopyN(head, r, int64(lengthBytes+length)-int64(n)); err != nil {
		return wrapReadError(err)
	}
	f, total, err := decodeHeader(head.Bytes()[lengthBytes:])
	if err != nil {
		return newCorruptError("its header is not valid: " + err.Error())
	}
	values, err := readValues(r, total)
	if err != nil {
		return err
	}
	if n, err := io.ReadFull(r, make([]byte, 1)); n > 0 {
		return newCorruptError("there are bytes after its end")
	} else if !isEOF(err) {
		return err
	}
	rest := values
	for i := range f.Tensors {
		size := valueCount(f.Tensors[i].Shape)
		f.Tensors[i].Data, rest = rest[:size:size], rest[size:]
	}
	verifyErr := make(chan error, 1)
	go func() { verifyErr <- verifyContent(head.Bytes(), values, f.ID) }()
	use(f, values)
	return <-verifyErr
}

// verifyContent checks that values are finite and that the checksum equals id. It overwrites the id in head.
func verifyContent(head []byte, values []float32, id string) error {
	hash := sha256.New()
	copy(head[idStart:], blankID)
	hash.Write(head)
	for chunk := range slices.Chunk(values, 4096) { // small enough to stay in cache
		if !AllFinite(chunk) {
			return newCorruptError("a weight is not a finite number")
		}
		hash.Write(littleEndianBytes(chunk))
	}
	if hex.EncodeToString(hash.Sum(nil)) != id {
		return newCorruptError("its content does not match its checksum")
	}
	return nil
}

// littleEndianBytes gives values as the file has them, on most CPUs without a copy.
func littleEndianBytes(values []float32) []byte {
	if cpu.IsBigEndian {
		data, _ := binary.Append(nil, binary.LittleEndian, values) // Floats always encode.
		return data
	}
	return nativeBytes(values)
}

func nativeBytes(values []float32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values))
}

// AllFinite reports whether no value is NaN or infinite.
func AllFinite(values []float32) bool {
	// Adding one to an exponent of all ones carries into the sign bit. A word holds two values.
	const exponents, ones, signs = 0x7f800000_7f800000, 0x00800000_00800000, 0x80000000_80000000
	var carries uint64
	data := nativeBytes(values)
	for ; len(data) >= 16; data = data[16:] {
		carries |= (binary.NativeEndian.Uint64(data)&exponents + ones) | (binary.NativeEndian.Uint64(data[8:])&exponents + ones)
	}
	for ; len(data) >= 4; data = data[4:] {
		carries |= uint64(binary.NativeEndian.Uint32(data))&exponents + ones
	}
	return carries&signs == 0
}

// decodeHeader returns a file without tensor data, and the number of values that follow the header.
func decodeHeader(header []byte) (f *File, total int64, err error) {
	f = &File{}
	d := json.NewDecoder(bytes.NewReader(header))
	for range 2 { // the brace and the metadata key, which Decode has seen
		if _, err := d.Token(); err != nil {
			return nil, 0, err
		}
	}
	if err := d.Decode(&f.Metadata); err != nil {
		return nil, 0, err
	}
	f.ID = f.Metadata[idKey]
	delete(f.Metadata, idKey)

	usedNames := map[string]bool{metadataKey: true}
	for d.More() {
		key, err := d.Token()
		if err != nil {
			return nil, 0, err
		}
		name, _ := key.(string)
		var e tensorEntry
		if err := d.Decode(&e); err != nil {
			return nil, 0, err
		}
		size := valueCount(e.Shape)
		if usedNames[name] || e.Type != "F32" || size < 0 || total+size > maxValues || e.Offsets != [2]int64{4 * total, 4 * (total + size)} {
			return nil, 0, fmt.Errorf("tensor %q has an invalid name, type, shape or offset", name)
		}
		usedNames[name] = true
		total += size
		f.Tensors = append(f.Tensors, Tensor{Name: name, Shape: e.Shape})
	}
	if string(bytes.TrimRight(header[d.InputOffset():], " ")) != "}" {
		return nil, 0, errors.New("it does not end with its last tensor")
	}
	return f, total, nil
}

func readValues(r io.Reader, total int64) ([]float32, error) {
	const initialCapacity = 4 << 20 // values
	var values []float32
	for have := int64(0); have < total; have = int64(len(values)) {
		grown := make([]float32, min(total, max(initialCapacity, 4*have)))
		copy(grown, values)
		if _, err := io.ReadFull(r, nativeBytes(grown[have:])); err != nil {
			return nil, wrapReadError(err)
		}
		values = grown
	}
	if cpu.IsBigEndian {
		_, err := binary.Decode(nativeBytes(values), binary.LittleEndian, values)
		return values, err
	}
	return values, nil
}

func isEOF(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func wrapReadError(err error) error {
	if isEOF(err) {
		return newCorruptError("it is truncated")
	}
	return err
}
