package modelfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"testing/iotest"
)

func newSampleFile() *File {
	return &File{
		Metadata: map[string]string{"recipe": `{"name":"<größe>"}`, "format": "1"},
		Tensors: []Tensor{
			{"weight", []int{2, 3}, []float32{1, 2, 3, 4, 5, -6.5}},
			{"empty", []int{0, 4}, []float32{}},
			{"bias", []int{1}, []float32{0.25}},
		},
	}
}

func encode(t testing.TB, f *File) []byte {
	t.Helper()
	content, err := Encode(f)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// withChecksum returns content with the id that the format defines for it.
func withChecksum(content []byte) []byte {
	content = slices.Clone(content)
	if len(content) >= idEnd {
		copy(content[idStart:], blankID)
		sum := sha256.Sum256(content)
		hex.Encode(content[idStart:], sum[:])
	}
	return content
}

func TestRoundTrip(t *testing.T) {
	expected := newSampleFile()
	long := make([]float32, 40_001)
	for i := range long {
		long[i] = float32(i)
	}
	expected.Tensors = append(expected.Tensors, Tensor{"long", []int{len(long)}, long})
	content := encode(t, expected)
	actual, err := Decode(iotest.HalfReader(bytes.NewReader(content)))
	if err != nil || !reflect.DeepEqual(actual, expected) {
		t.Fatalf("the file changed in the round trip (error %v)", err)
	}
	if !bytes.Equal(content, withChecksum(content)) || !bytes.Equal(content, encode(t, actual)) {
		t.Error("the bytes are not a function of the content")
	}
}

func TestDecodeRejectsAnyCorruption(t *testing.T) {
	content := encode(t, newSampleFile())
	assertRejected := func(what string, content []byte) {
		if _, err := Decode(bytes.NewReader(content)); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("%s: got %v", what, err)
		}
	}
	assertRejected("one byte more", append(slices.Clone(content), 0))
	for i := range content {
		assertRejected(fmt.Sprint("cut at ", i), content[:i])
		for bit := range 8 {
			changed := slices.Clone(content)
			changed[i] ^= 1 << bit
			assertRejected(fmt.Sprint("byte ", i, " bit ", bit), changed)
		}
	}
}

func TestReaderErrorIsNotCorruption(t *testing.T) {
	content, readErr := encode(t, newSampleFile()), errors.New("broken")
	for _, n := range []int{0, idEnd + 1, len(content) - 1, len(content)} {
		_, err := Decode(io.MultiReader(bytes.NewReader(content[:n]), iotest.ErrReader(readErr)))
		if !errors.Is(err, readErr) {
			t.Errorf("after %d bytes: got %v", n, err)
		}
	}
}

func TestEncodeRejectsInvalidFiles(t *testing.T) {
	for name, corrupt := range map[string]func(*File){
		"NaN":         func(f *File) { f.Tensors[0].Data[1] = float32(math.NaN()) },
		"wrong shape": func(f *File) { f.Tensors[0].Shape[0] = 3 },
		"same name":   func(f *File) { f.Tensors[1].Name = "bias" },
		"id key":      func(f *File) { f.Metadata["id"] = "x" },
		"not UTF-8":   func(f *File) { f.Metadata["a"] = "\xff" },
	} {
		f := newSampleFile()
		corrupt(f)
		if _, err := Encode(f); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestPythonSafetensorsReadsTheFile(t *testing.T) {
	python := os.Getenv("LAMINA_PYTHON")
	if python == "" {
		t.Skip("set LAMINA_PYTHON to a Python with safetensors and numpy")
	}
	f, path := newSampleFile(), filepath.Join(t.TempDir(), "m.lamina")
	if err := os.WriteFile(path, encode(t, f), 0o600); err != nil {
		t.Fatal(err)
	}
	const script = `import sys, safetensors
f = safetensors.safe_open(sys.argv[1], "numpy")
print(f.metadata()["id"], f.get_tensor("weight").tolist(), end="")`
	actual, err := exec.Command(python, "-c", script, path).CombinedOutput()
	if expected := f.ID + " [[1.0, 2.0, 3.0], [4.0, 5.0, -6.5]]"; err != nil || string(actual) != expected {
		t.Errorf("got %s (%v), expected %s", actual, err, expected)
	}
}

// FuzzDecode gives each input a valid checksum, so that it reaches the decoder.
func FuzzDecode(f *testing.F) {
	f.Add(encode(f, newSampleFile()))
	f.Add(encode(f, &File{}))
	f.Fuzz(func(t *testing.T, content []byte) {
		file, err := Decode(bytes.NewReader(withChecksum(content)))
		if err != nil {
			if !errors.Is(err, ErrCorrupt) {
				t.Fatal(err)
			}
			return
		}
		encode(t, file)
	})
}

func BenchmarkDecode(b *testing.B) {
	f := &File{}
	for i := range 100 {
		f.Tensors = append(f.Tensors, Tensor{fmt.Sprint("layer.", i), []int{64, 64}, make([]float32, 64*64)})
	}
	content := encode(b, f)
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		if _, err := Decode(bytes.NewReader(content)); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAllFiniteChecksEveryIndex(t *testing.T) {
	for n := 1; n < 12; n++ {
		values := slices.Repeat([]float32{-math.MaxFloat32}, n)
		for i := range values {
			for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
				if values[i] = float32(bad); AllFinite(values) {
					t.Errorf("%v passed at %d of %d", bad, i, n)
				}
			}
			values[i] = math.MaxFloat32
		}
		if !AllFinite(values) {
			t.Errorf("%d finite values were rejected", n)
		}
	}
}
