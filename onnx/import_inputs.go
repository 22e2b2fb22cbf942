package onnx

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/phrase"
)

// graphColumn is one value of a row of the graph's inputs.
type graphColumn struct {
	name              string
	isText, isInteger bool
	categories        []string // of its OneHotEncoder, including any that the graph then drops
}

// inputEncoding replaces a graph's inputs and the operators before its first layer.
type inputEncoding struct {
	columns []features.Column
	encoder features.Encoder
	// width is the first layer's new input count. Input i of the chain is offsets[i] plus the sum of terms[i].
	width   int
	terms   [][]term
	offsets []float64
}

// A term is a multiple of one input of the model's first layer.
type term struct {
	index       int
	coefficient float64
}

// rewriteLayer returns the first layer's weights and biases for the encoder's inputs.
func (e *inputEncoding) rewriteLayer(b *budget, l *layer) (weights, biases []float64, err error) {
	if err := b.reserve(len(l.biases), max(e.width, len(slices.Concat(e.terms...)))); err != nil {
		return nil, nil, err
	}
	weights, biases = make([]float64, len(l.biases)*e.width), slices.Clone(l.biases)
	for i, weight := range l.weights {
		neuron, input := i/len(e.terms), i%len(e.terms)
		biases[neuron] += weight * e.offsets[input]
		for _, t := range e.terms[input] {
			weights[neuron*e.width+t.index] += weight * t.coefficient
		}
	}
	return weights, biases, nil
}

// encodeColumns makes a category of each column that the graph one-hot or ordinal encodes, and a
// number of any other.
func (im *importer) encodeColumns(inputs []input, names []string) (*inputEncoding, error) {
	if names == nil {
		names = mapSlice(im.columns, func(c graphColumn) string { return c.name })
	} else if len(names) != len(im.columns) {
		return nil, fmt.Errorf("the network has %s, and %s given", phrase.Count(len(im.columns), "input"), formatNameCount(names))
	}
	e := &inputEncoding{terms: make([][]term, len(inputs)), offsets: make([]float64, len(inputs))}
	lookupIndexes := make([][]int, len(names)) // in inputs, for each column
	for i, in := range inputs {
		if in.lookup != nil {
			lookupIndexes[in.slot] = append(lookupIndexes[in.slot], i)
		}
	}
	numberSlots, numberCount := make([]int, len(names)), 0
	for slot, name := range names {
		column := features.Column{Name: name, Kind: features.Number, Role: features.Input}
		switch {
		case lookupIndexes[slot] != nil:
			column.Kind = features.Category
		case im.columns[slot].isText:
			column.Kind, column.Role, column.Reason = features.Ignore, features.Unused, "the imported graph does not read it"
		default:
			numberSlots[slot], numberCount = numberCount, numberCount+1
		}
		e.columns = append(e.columns, column)
	}
	for i, in := range inputs {
		if in.lookup != nil {
			continue
		}
		name, center := names[in.slot], -in.shift/in.scale
		if e.columns[in.slot].Kind != features.Number || in.isCode {
			return nil, fmt.Errorf("input %q is a category or is cast to an integer, and the network also reads it as a number", name)
		}
		if math.IsNaN(in.fill) {
			in.fill = center
		}
		e.encoder.Numbers = append(e.encoder.Numbers, features.NumberInput{
			Name: name, Column: name, Slot: numberSlots[in.slot], Center: center, Scale: 1 / in.scale, Fill: in.fill,
		})
		e.terms[i], e.width = []term{{e.width, 1}}, e.width+1
	}
	for slot, indexes := range lookupIndexes {
		if indexes != nil {
			e.addCategory(&e.columns[slot], im.columns[slot].categories, inputs, indexes)
		}
	}
	return e, nil
}

// addCategory one-hot encodes a column, which inputs[indexes] look up. An unseen category has
// no indicator, so the terms are relative to each lookup's fallback.
func (e *inputEncoding) addCategory(column *features.Column, categories []string, inputs []input, indexes []int) {
	ids := map[string]int32{}
	for _, key := range categories {
		ids[key] = 0
	}
	for _, i := range indexes {
		for key := range inputs[i].lookup.values {
			ids[key] = 0
		}
	}
	category := features.CategoryInput{Name: column.Name, Column: column.Name, Slot: len(e.encoder.Categories), LevelCount: len(ids), MissingID: -1, UnseenID: -1}
	for id, key := range slices.Sorted(maps.Keys(ids)) {
		if ids[key] = int32(id); key != "" {
			column.Levels, category.IDs = append(column.Levels, key), append(category.IDs, int32(id))
		}
	}
	for _, key := range []string{"None", "NaN", "nan", ""} { // The first three are how skl2onnx writes a missing category.
		if id, found := ids[key]; found {
			category.MissingID = id
		}
	}
	for _, i := range indexes {
		in := inputs[i]
		e.offsets[i] = in.scale*in.lookup.fallback + in.shift
		for key, value := range in.lookup.values {
			e.terms[i] = append(e.terms[i], term{e.width + int(ids[key]), in.scale * (value - in.lookup.fallback)})
		}
	}
	e.encoder.Categories, e.width = append(e.encoder.Categories, category), e.width+len(ids)
}
