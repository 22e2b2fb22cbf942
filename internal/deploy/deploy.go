// Package deploy lowers a model to the few operations that every export implements.
//
// Masks are applied, an embedding's scale and bias are folded into the first layer,
// and every category becomes a table that is indexed by a code which all members share.
package deploy

import (
	"slices"
	"strconv"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// MaxExponent is where the exp activation stops growing, to stay within float32.
const MaxExponent = 88

// Model is a model ready to be written out.
type Model struct {
	Keys    []Key
	Derived Derived
	Members []Member
	// Linear has, for each head, all members' linear terms.
	Linear [][]LinearTerm
	// Fallbacks are those that change the members' weights, in order of precedence.
	Fallbacks []Fallback
}

// LinearTerm is weighted as its Member is.
type LinearTerm struct {
	features.LinearTerm
	Member int
}

// Fallback gives the members other Weights for some rows: those whose code of Key is marked in
// IsNew or, if that is nil, those whose number in Slot is above After.
type Fallback struct {
	Key, Slot int
	IsNew     []bool
	After     float64
	Weights   []float64
}

// Member is one network. Its first layer reads, in order, the encoder's numbers, the
// embedding's mixes, the pixels, the Vectors and the Bags.
type Member struct {
	Weight  float64
	Encoder *features.Encoder

	// The embedding's tensors have the shapes that package nn gives them.
	Embedding                            nn.Embedding
	Frequency, Phase, Slope, Offset, Mix []float32

	// Vectors give inputs of the first layer. The rows of OneHots are added to its pre-activations.
	Vectors, OneHots []Lookup
	Bags             []Bag
	Layers           []Layer
}

// Lookup picks a row of a table by a key's code.
type Lookup struct {
	Key   int     // in Model.Keys
	Rows  []int32 // for each code
	Width int
	Table []float32 // [rows, Width]; the last row is zeros
}

// Layer is a dense layer. Gain and Shift are nil without layer normalization.
type Layer struct {
	Inputs, Width       int
	Weights             []float32 // [Inputs, Width]
	Biases, Gain, Shift []float32
	Runs                []nn.ActivationRun
}

// New lowers a valid description.
func New(d *lamina.Description) *Model {
	keys := newKeySet(d)
	m := &Model{Keys: keys.list, Linear: make([][]LinearTerm, len(d.Heads))}
	for i := range d.Members {
		m.Members = append(m.Members, newMember(&d.Members[i], keys))
		for _, term := range d.Members[i].Encoder.Linear {
			m.Linear[term.Target] = append(m.Linear[term.Target], LinearTerm{term, i})
		}
	}
	slotCount, _, _ := d.Schema.SlotCounts()
	m.lowerDerived(keys, slotCount)
	for _, f := range d.Fallbacks {
		if f.Weights == nil {
			continue
		}
		fallback := Fallback{Slot: f.Slot, After: f.After, Weights: f.Weights}
		if f.Condition != postprocess.Later {
			fallback.Key, fallback.IsNew = keys.markNewCodes(&f)
		}
		m.Fallbacks = append(m.Fallbacks, fallback)
	}
	return m
}

func newMember(from *lamina.Member, keys *keySet) Member {
	spec, tensors := &from.Network.Spec, map[string][]float32{}
	for _, tensor := range from.Network.Tensors() {
		tensors[tensor.Name] = tensor.Data
	}
	m := Member{
		Weight: from.Weight, Encoder: from.Encoder, Embedding: spec.Embedding,
		Frequency: tensors["embedding.frequency"], Phase: tensors["embedding.phase"],
		Slope: tensors["embedding.slope"], Offset: tensors["embedding.offset"], Mix: tensors["embedding.mix"],
	}
	for i := range spec.Layers {
		m.Layers = append(m.Layers, newLayer(spec, i, tensors))
	}
	first := &m.Layers[0]
	var numbers, mixes, pixels, vectors []float32
	for segment := range spec.InputLayout() {
		i, weights := segment.Index, first.Weights[segment.Offset*first.Width:][:segment.Count*first.Width]
		switch segment.Kind {
		case nn.NumberInput:
			if i >= len(from.Encoder.Numbers) {
				pixels = append(pixels, weights...)
			} else {
				numbers = append(numbers, foldScale(weights, tensors["embedding.scale"], i)...)
			}
		case nn.NumberEmbeddingInput:
			mixes = append(mixes, foldScale(weights, tensors["embedding.scale"], i)...)
		case nn.OneHotInput:
			m.OneHots = append(m.OneHots, keys.lookup(&from.Encoder.Categories[i], weights, first.Width))
		case nn.CategoryEmbeddingInput:
			m.Vectors = append(m.Vectors, keys.lookup(&from.Encoder.Categories[i], tensors["category."+strconv.Itoa(i)], segment.Count))
			vectors = append(vectors, weights...)
		case nn.BagInput: // These follow the categories.
			m.Bags = append(m.Bags, Bag{&from.Encoder.Texts[i], segment.Count, tensors["bag."+strconv.Itoa(i)]})
			vectors = append(vectors, weights...)
		}
	}
	foldMixBias(first.Biases, mixes, tensors["embedding.mix_bias"])
	first.Weights = slices.Concat(numbers, mixes, pixels, vectors)
	first.Inputs = len(first.Weights) / first.Width
	return m
}

func newLayer(spec *nn.Spec, index int, tensors map[string][]float32) Layer {
	from, prefix := &spec.Layers[index], "layer."+strconv.Itoa(index)+"."
	l := Layer{
		Inputs: spec.FanIn(index), Width: from.Width, Runs: from.Activations,
		Biases: make([]float32, from.Width), Gain: tensors[prefix+"gain"], Shift: tensors[prefix+"shift"],
	}
	copy(l.Biases, tensors[prefix+"bias"])
	l.Weights = make([]float32, l.Inputs*l.Width)
	for index, weight := range tensors[prefix+"weight"] {
		if from.Mask == nil || from.Mask[index] {
			l.Weights[index%l.Inputs*l.Width+index/l.Inputs] = weight
		}
	}
	return l
}

// foldScale multiplies weights, in place, by the learned scale of the number at index, if it has one.
func foldScale(weights, scales []float32, index int) []float32 {
	if index < len(scales) {
		for i := range weights {
			weights[i] *= scales[index]
		}
	}
	return weights
}

// foldMixBias adds mixBias times weights, which are [len(mixBias), len(biases)], to biases.
func foldMixBias(biases, weights, mixBias []float32) {
	sums := make([]float64, len(biases))
	for i, weight := range weights {
		sums[i%len(biases)] += float64(weight) * float64(mixBias[i/len(biases)])
	}
	for i := range biases {
		biases[i] += float32(sums[i])
	}
}

// NameSet generates unique names.
type NameSet map[string]int

// Reserve returns name, or if that is taken, name_2, name_3 and so on.
func (taken NameSet) Reserve(name string) string {
	candidate := name
	for taken[candidate] > 0 {
		taken[name]++
		candidate = name + "_" + strconv.Itoa(taken[name])
	}
	taken[candidate] = 1
	return candidate
}
