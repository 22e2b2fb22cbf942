package lamina

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/lamina/lamina/internal/atomicfile"
	"github.com/lamina/lamina/internal/modelfile"
	"github.com/lamina/lamina/nn"
)

// FormatVersion is the version of the model files that this package writes. It reads
// this and every earlier one. docs/model-format.md specifies it.
const FormatVersion = 2

// ErrCorrupt is wrapped by the error for a model file that was truncated or changed.
var ErrCorrupt = modelfile.ErrCorrupt

// Save writes the model to a file. The file is replaced atomically.
func (m *Model) Save(path string) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := m.WriteTo(w)
		return err
	})
}

// WriteTo writes the model file to w.
func (m *Model) WriteTo(w io.Writer) (int64, error) {
	parts, _, err := m.encode()
	var size int64
	for i := 0; i < len(parts) && err == nil; i++ {
		var n int
		n, err = w.Write(parts[i])
		size += int64(n)
	}
	return size, err
}

// optionalSections are omitted from a file if they are nil.
var optionalSections = []string{"fallbacks", "profile", "metadata"}

// sections maps each JSON-valued metadata key to the part that it holds.
func (d *Description) sections(networks *[]nn.Spec) map[string]any {
	return map[string]any{
		"schema": &d.Schema, "heads": &d.Heads, "members": &d.Members, "networks": networks,
		"recipe": &d.Config, "training": &d.Training, "fallbacks": &d.Fallbacks, "profile": &d.Profile, "metadata": &d.Metadata,
	}
}

func tensorName(member int, name string) string { return "member." + strconv.Itoa(member) + "." + name }

func (d *Description) encode() (parts [][]byte, id string, err error) {
	file := &modelfile.File{Metadata: map[string]string{"format": "lamina", "version": strconv.Itoa(FormatVersion)}}
	var networks []nn.Spec
	for i, member := range d.Members {
		networks = append(networks, member.Network.Spec)
		for _, t := range member.Network.Tensors() {
			file.Tensors = append(file.Tensors, modelfile.Tensor{Name: tensorName(i, t.Name), Shape: t.Shape, Data: t.Data})
		}
	}
	for key, section := range d.sections(&networks) {
		text, err := json.Marshal(section)
		if err != nil {
			return nil, "", fmt.Errorf("writing the model's %s: %w", key, err)
		}
		if !slices.Contains(optionalSections, key) || string(text) != "null" {
			file.Metadata[key] = string(text)
		}
	}
	parts, err = modelfile.EncodeParts(file)
	return parts, file.ID, err
}

// LoadFile reads a model file.
func LoadFile(path string) (*Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	model, err := Load(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return model, nil
}

// Load reads a model and checks it against its id.
func Load(r io.Reader) (model *Model, err error) {
	if decodeErr := modelfile.DecodeWith(r, func(file *modelfile.File, values []float32) { model, err = decodeFile(file, values) }); decodeErr != nil {
		return nil, decodeErr
	}
	return model, err
}

func decodeFile(file *modelfile.File, values []float32) (*Model, error) {
	version, err := strconv.Atoi(file.Metadata["version"])
	if file.Metadata["format"] != "lamina" || err != nil || version < 1 {
		return nil, fmt.Errorf("this is a safetensors file, but not a Lamina model")
	}
	if version > FormatVersion {
		return nil, fmt.Errorf("the model has format version %d and this Lamina reads up to %d: install a newer one", version, FormatVersion)
	}
	model, err := decodeModel(file, values)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	id := file.ID
	model.id = func() string { return id }
	return model, nil
}

func decodeModel(file *modelfile.File, values []float32) (*Model, error) {
	var d Description
	var networks []nn.Spec
	for key, section := range d.sections(&networks) {
		if slices.Contains(optionalSections, key) && file.Metadata[key] == "" {
			continue
		}
		if err := json.Unmarshal([]byte(file.Metadata[key]), section); err != nil {
			return nil, fmt.Errorf("its %s: %w", key, err)
		}
	}
	if len(networks) != len(d.Members) {
		return nil, fmt.Errorf("%d networks for %d members", len(networks), len(d.Members))
	}
	stored := make(map[string]modelfile.Tensor, len(file.Tensors))
	for _, t := range file.Tensors {
		stored[t.Name] = t
	}
	for i, spec := range networks {
		if err := spec.Validate(); err != nil {
			return nil, err
		}
		count := spec.ParamCount()
		if count > len(values) {
			return nil, fmt.Errorf("member %d has more weights than the file", i)
		}
		network := &nn.Network{Spec: spec, Params: values[:count:count]}
		if err := assignTensors(network, i, stored); err != nil {
			return nil, err
		}
		d.Members[i].Network, values = network, values[count:]
	}
	return NewModel(d)
}

// assignTensors gives a member's network its stored tensors. Its Params alias the range where Save
// puts them, and are copied only from a file in another order.
func assignTensors(network *nn.Network, member int, stored map[string]modelfile.Tensor) error {
	var parts [][]float32
	inPlace := true
	for _, expected := range network.Tensors() {
		name := tensorName(member, expected.Name)
		t := stored[name]
		if !slices.Equal(t.Shape, expected.Shape) {
			return fmt.Errorf("tensor %s should have shape %v", name, expected.Shape)
		}
		parts, inPlace = append(parts, t.Data), inPlace && &t.Data[0] == &expected.Data[0]
	}
	if !inPlace {
		network.Params = slices.Concat(parts...)
	}
	return nil
}
