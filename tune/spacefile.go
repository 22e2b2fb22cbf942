package tune

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/settings"
	"github.com/lamina/lamina/internal/suggest"
)

// maxDepth keeps a mistyped depth from allocating a huge list of layers.
const maxDepth = 1000

// ReadSpace decodes a space from YAML. Each key has a list of choices or a range:
//
//	lr: {min: 0.001, max: 0.03, log: true}
//	hidden: [[64, 64], [256]]
func ReadSpace(r io.Reader) (Space, error) {
	var document yaml.Node
	if err := yaml.NewDecoder(r).Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		return nil, errs.Configf("space", "%s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode || len(document.Content[0].Content) == 0 {
		return nil, errs.Configf("space", "a space names settings and their values, such as lr: {min: 0.001, max: 0.03, log: true}")
	}
	var space Space
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		d, err := readDimension(pair[0], pair[1])
		if space = append(space, d); err == nil {
			err = space.validate()
		}
		if err != nil {
			return nil, errs.Configf("space", "line %d: %v", pair[0].Line, err)
		}
	}
	return space, nil
}

func readDimension(key, node *yaml.Node) (Dimension, error) {
	d := Dimension{Key: key.Value}
	if err := checkKey(d.Key); err != nil {
		return d, err
	}
	switch node = cmp.Or(node.Alias, node); node.Kind {
	case yaml.SequenceNode:
		d.Choices = []json.RawMessage{}
		for i, item := range node.Content {
			value := readChoice(key, item)
			if value == nil {
				return d, fmt.Errorf("choice %d is of the wrong type for %s", i+1, d.Key)
			}
			d.Choices = append(d.Choices, value)
		}
	case yaml.MappingNode:
		fields, missingKeys := map[string]any{"min": &d.Min, "max": &d.Max, "log": &d.Log, "relative": &d.Relative}, []string{"min", "max"}
		for pair := range slices.Chunk(node.Content, 2) {
			name := pair[0].Value
			if fields[name] == nil {
				return d, fmt.Errorf("a range has min, max, log and relative, not %q", name)
			}
			if pair[1].Decode(fields[name]) != nil {
				return d, fmt.Errorf("the %s of %s is of the wrong type", name, d.Key)
			}
			missingKeys = slices.DeleteFunc(missingKeys, func(n string) bool { return n == name })
		}
		if len(missingKeys) > 0 {
			return d, fmt.Errorf("the range of %s needs a %s", d.Key, missingKeys[0])
		}
	default:
		return d, fmt.Errorf("%s needs a list of choices, such as [%s], or a range, such as {min: 1, max: 9}", d.Key, node.Value)
	}
	return d, nil
}

// readChoice reads a value as a config file would. It returns nil for one of the wrong type.
func readChoice(key, item *yaml.Node) json.RawMessage {
	var s struct {
		lamina.Settings `yaml:",inline"`
		Width           *int `json:"width,omitzero"`
		Depth           *int `json:"depth,omitzero"`
	}
	v := settingValues{}
	if (&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, item}}).Decode(&s) == nil {
		data, _ := json.Marshal(s) // Infinities give no data, and so no value.
		_ = json.Unmarshal(data, &v)
	}
	return v[key.Value]
}

func checkKey(key string) error {
	keys := []string{Width, Depth}
	for setting := range settings.All(lamina.Settings{}) {
		keys = append(keys, setting.Key)
	}
	if !slices.Contains(keys, key) {
		return fmt.Errorf("%q is not a setting that can be searched%s", key, suggest.DidYouMean(key, keys))
	}
	return nil
}

func (s Space) validate() error {
	seen := map[string]bool{}
	for _, d := range s {
		if seen[d.Key] {
			return fmt.Errorf("%s is given twice", d.Key)
		}
		seen[d.Key] = true
		if err := cmp.Or(checkKey(d.Key), d.validate()); err != nil {
			return err
		}
	}
	if (seen["hidden"] || seen["layers"]) && (seen[Width] || seen[Depth]) {
		return errors.New("width and depth define the hidden layers: set them or hidden, not both")
	}
	return nil
}

func (d Dimension) validate() error {
	samples := d.Choices
	switch {
	case d.Choices != nil && len(d.Choices) == 0:
		return fmt.Errorf("%s has no choices", d.Key)
	case d.Choices != nil:
	case !(d.Min <= d.Max) || math.IsInf(d.Max-d.Min, 0):
		return fmt.Errorf("the range of %s must be finite with min <= max, got min %g and max %g", d.Key, d.Min, d.Max)
	case (d.Log || d.Relative) && d.Min <= 0:
		return fmt.Errorf("a log or relative range of %s must have min > 0", d.Key)
	case d.Relative:
		samples = []json.RawMessage{mustMarshal(0)}
	default:
		a := d.newAxis(nil)
		samples = []json.RawMessage{a.valueAt(0), a.valueAt(1)}
	}
	for _, sample := range samples {
		v := settingValues{d.Key: sample}
		if x := v.getNumber(d.Key); !d.Relative && ((d.Key == Depth && (x < 0 || x > maxDepth)) || (d.Key == Width && x < 1)) {
			return fmt.Errorf("%s cannot be %s", d.Key, sample)
		}
		sampled, err := v.toSettings(nil)
		if err != nil {
			return fmt.Errorf("%s cannot be %s; give a list of its choices", d.Key, sample)
		}
		if err := (lamina.Config{Settings: sampled}).Validate(); err != nil && !d.Relative {
			return err
		}
	}
	return nil
}
