package features

import (
	"strconv"

	"github.com/lamina/lamina/nn"
)

// NetworkInput is one input of a network's first layer.
type NetworkInput struct {
	// Name is the column's, or a form of it such as "zip=02116" or "size[2]".
	Name   string
	Column string
}

// NameInputs names the first-layer inputs of a network that reads e, in the order of its weights.
func (e *Encoder) NameInputs(schema *Schema, spec *nn.Spec) []NetworkInput {
	inputs := make([]NetworkInput, 0, spec.InputCount())
	add := func(name, column string, index int) {
		inputs = append(inputs, NetworkInput{name + "[" + strconv.Itoa(index+1) + "]", column})
	}
	for segment := range spec.InputLayout() {
		switch i := segment.Index; segment.Kind {
		case nn.NumberInput:
			if i < len(e.Numbers) {
				inputs = append(inputs, NetworkInput{e.Numbers[i].Name, e.Numbers[i].Column})
			} else {
				add(e.Image.Column, e.Image.Column, i-len(e.Numbers))
			}
		case nn.NumberEmbeddingInput:
			for k := range segment.Count {
				add(e.Numbers[i].Name, e.Numbers[i].Column, k)
			}
		case nn.CategoryEmbeddingInput:
			for k := range segment.Count {
				add(e.Categories[i].Name, e.Categories[i].Column, k)
			}
		case nn.BagInput:
			for k := range segment.Count {
				add(e.Texts[i].Name, e.Texts[i].Column, k)
			}
		case nn.OneHotInput:
			for _, level := range nameLevels(schema, &e.Categories[i]) {
				inputs = append(inputs, NetworkInput{e.Categories[i].Name + "=" + level, e.Categories[i].Column})
			}
		}
	}
	return inputs
}

// nameLevels returns the name of each id of a category input.
func nameLevels(schema *Schema, category *CategoryInput) []string {
	names := make([]string, category.LevelCount)
	name := func(id int32, text string) {
		if id >= 0 && names[id] != "" {
			text = "(other)"
		}
		if id >= 0 {
			names[id] = text
		}
	}
	for id, value := range category.Values {
		name(int32(id), strconv.FormatFloat(value, 'g', -1, 64))
	}
	if category.Values == nil {
		for level, id := range category.IDs {
			name(id, schema.Column(category.Column).Levels[level])
		}
		name(category.MissingID, "(missing)")
		name(category.UnseenID, "(other)")
	}
	return names
}

// NameDerivedInputs returns the names of the derived inputs, such as "rooms / households".
func (e *Encoder) NameDerivedInputs() (names []string) {
	for _, in := range e.Numbers {
		if in.Derived != nil {
			names = append(names, in.Name)
		}
	}
	return names
}
