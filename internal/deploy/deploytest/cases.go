// Package deploytest holds the models on which every export must agree with prediction.
package deploytest

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// Case is a model with rows to try it on.
type Case struct {
	Name  string
	Model *lamina.Model
	// Rows have a cell for each input: a float64, a string, a time.Time, an image's pixels, a []float32, or nil.
	Rows [][]any
}

// Cases returns a model for each kind of network, encoder and head. Most have random weights, which
// cover cases that training does not reach.
func Cases(t testing.TB) []Case {
	number, class := []postprocess.Head{{Target: "y"}}, []string{"a", "b", "c"}
	var cases []Case
	add := func(name string, s modelSpec) {
		random := rand.New(rand.NewPCG(uint64(len(cases)), 1))
		model := s.build(t, random)
		cases = append(cases, Case{name, model, sampleRows(model.Schema, random)})
	}
	var everyNeuron nn.Layer
	for _, a := range nn.Activations {
		if a != nn.Softmax {
			add(string(a), modelSpec{inputs: newMixedColumns(), heads: number, hidden: []nn.Layer{nn.Dense(9, a)}, clip: 3})
			everyNeuron.Width, everyNeuron.Activations = everyNeuron.Width+2, append(everyNeuron.Activations, nn.ActivationRun{Count: 2, Activation: a})
		}
	}
	relu := []nn.Layer{nn.Dense(12, nn.ReLU), nn.Dense(5, nn.Tanh)}
	normed := nn.Dense(11, nn.GELU)
	normed.LayerNorm, normed.NoBias = true, true
	image := []features.Column{{Name: "image", Kind: features.Image, Role: features.Input, Shape: [3]int{3, 4, 3}}}

	add("linear", modelSpec{inputs: newMixedColumns()[:1], heads: number})
	add("only-categories", modelSpec{inputs: newMixedColumns()[2:4], heads: number, hidden: relu, vectors: []int{0, 2}})
	add("only-one-hots", modelSpec{inputs: newMixedColumns()[2:4], heads: number})
	add("per-neuron", modelSpec{inputs: newMixedColumns(), heads: number, hidden: []nn.Layer{everyNeuron}, clip: 2})
	add("norm-no-bias", modelSpec{inputs: newMixedColumns(), heads: number, hidden: []nn.Layer{normed, normed}})
	add("masks", modelSpec{inputs: newMixedColumns(), heads: number, hidden: relu, masked: true, embedding: nn.Embedding{PeriodicCount: 2, Width: 1}})
	add("periodic-embedding", modelSpec{inputs: newMixedColumns(), heads: number, hidden: relu, embedding: nn.Embedding{PeriodicCount: 16, Width: 3}, clip: 3})
	add("bin-embedding", modelSpec{inputs: newMixedColumns(), heads: number, hidden: relu, embedding: nn.Embedding{BinCount: 5, Width: 2}})
	add("scale-only", modelSpec{inputs: newMixedColumns(), heads: number, hidden: relu, embedding: nn.Embedding{Count: 2}})
	add("vectors", modelSpec{inputs: newMixedColumns(), heads: number, hidden: relu, vectors: []int{3, 3, 0, 2}})
	add("image", modelSpec{inputs: image, heads: []postprocess.Head{{Target: "label", Classes: class}}, hidden: relu})
	add("image-and-columns", modelSpec{inputs: append(newMixedColumns(), image...), heads: number, hidden: relu, embedding: nn.Embedding{PeriodicCount: 3, Width: 2}, vectors: []int{2}})
	add("log-target", modelSpec{inputs: newMixedColumns(), heads: number, hidden: relu, members: 3, logs: true})
	add("poisson", modelSpec{inputs: newMixedColumns(), heads: number, hidden: relu, output: nn.Exp})
	add("floor", modelSpec{inputs: newMixedColumns(), heads: []postprocess.Head{{Target: "y", NonNegative: true}}, clip: 3})
	add("perceptron", modelSpec{inputs: newMixedColumns(), heads: []postprocess.Head{{Target: "y", Classes: class[:2]}}, output: nn.Step})
	add("steps", modelSpec{inputs: newMixedColumns(), heads: []postprocess.Head{{Target: "y", Classes: class}}, output: nn.Step})
	// Dividing by a small sum of outputs amplifies float32 rounding, so the inputs are kept small.
	add("linear-classes", modelSpec{inputs: newMixedColumns(), heads: []postprocess.Head{{Target: "y", Classes: class}}, output: nn.Identity, clip: 1})
	add("ensemble", modelSpec{
		inputs: newMixedColumns(), hidden: relu, members: 4, clip: 3, vectors: []int{0, 4}, embedding: nn.Embedding{PeriodicCount: 8, BinCount: 8, Width: 3},
		heads: []postprocess.Head{
			{Target: "kind", Classes: class, InverseTemperature: 1.7}, {Target: "price"},
			{Target: "first", Classes: class[:2], Threshold: 0.45, InverseTemperature: 0.6}, {Target: "second", Classes: class[:2], Positive: 1, Threshold: 0.55},
		},
	})
	unbounded := newMixedColumns()
	unbounded[4].UnboundedTrend = true
	add("extrapolation", modelSpec{
		inputs: unbounded, hidden: relu, members: 3, clip: 3, logs: true, extrapolates: true,
		heads: []postprocess.Head{{Target: "kind", Classes: class}, {Target: "price"}, {Target: "count", NonNegative: true}},
	})
	add("fallbacks", modelSpec{inputs: newMixedColumns(), heads: []postprocess.Head{{Target: "kind", Classes: class}, {Target: "y"}}, hidden: relu, members: 3, extrapolates: true, fallbacks: postprocess.Fallbacks{
		{Column: "city", Condition: postprocess.NewLevel, Weights: []float64{0, 0, 1}},
		{Column: "sold", Slot: 2, Condition: postprocess.Later, After: 15000, Weights: []float64{0.5, 0.5, 0}},
		{Column: "sold", Slot: 3, Condition: postprocess.NewNumber, Known: []float64{1, 2, 3, 7}, Weights: []float64{1, 0, 0}},
	}})
	add("derived", modelSpec{inputs: newMixedColumns(), heads: number, hidden: relu, members: 3, clip: 3, derives: true, embedding: nn.Embedding{BinCount: 2, Width: 2}})
	add("awkward-names", newCollidingNamesSpec())
	embedding := features.Column{Name: "embedding", Kind: features.Vector, Role: features.Input, Length: 5, Min: -1, Max: 2}
	add("vector-and-columns", modelSpec{inputs: slices.Insert(newMixedColumns(), 1, embedding), heads: number, hidden: relu, members: 2, clip: 3, extrapolates: true, embedding: nn.Embedding{BinCount: 2, Width: 2}})
	add("only-vector", modelSpec{inputs: []features.Column{embedding}, heads: number, hidden: relu})
	review := features.Column{Name: "review", Kind: features.Text, Role: features.Input}
	withText := append(newMixedColumns(), review, features.Column{Name: "review_ids", Kind: features.Text, Role: features.Input})
	withText[2].NGrams = true
	add("text-and-columns", modelSpec{inputs: withText, heads: number, hidden: relu, members: 3, clip: 3, vectors: []int{2}})
	add("only-text", modelSpec{inputs: []features.Column{review}, heads: []postprocess.Head{{Target: "y", Classes: class}}})
	return append(cases, trainCases(t)...)
}

func newMixedColumns() []features.Column {
	columns := []features.Column{
		{Name: "size", Kind: features.Number, Min: -3, Max: 12, Reading: &features.Reading{Unit: "m2", Infinities: [2]float64{-4.5, 13.5}}},
		{Name: "far from zero", Kind: features.Number, Min: 1.7e12, Max: 1.7e12 + 10},
		{Name: "city", Kind: features.Category, Levels: []string{"02116", "Oslo", "São Paulo", "none"}},
		{Name: "pet", Kind: features.Category, Levels: []string{"no", "yes"}},
		{Name: "sold", Kind: features.Date, Min: -3e9, Max: 5e9, Parts: features.ListDateParts()},
	}
	for i := range columns {
		columns[i].Role = features.Input
	}
	return columns
}

// newCollidingNamesSpec has names that collide with each other, with the outputs, and with Go and
// template syntax.
func newCollidingNamesSpec() modelSpec {
	labels := []string{"\"); panic(`", "*/ {{.}}", "a b", "a\nb\\", "a_b", "日本"}
	s := modelSpec{heads: []postprocess.Head{{Target: "y", Classes: labels}, {Target: "type"}}}
	for _, name := range []string{"y_pred", "y_pred_2", "/constant", "a b", "a_b", "func", "1st", "価格", "x\n//go:build no", "`\"", "-", "a,b", "\ufeff\u202e"} {
		s.inputs = append(s.inputs, features.Column{Name: name, Kind: features.Number, Role: features.Input, Max: 1})
	}
	s.inputs = append(s.inputs, features.Column{Name: "Predict", Kind: features.Category, Role: features.Input, Levels: labels})
	return s
}

// modelSpec describes a model with random weights.
type modelSpec struct {
	inputs       []features.Column
	heads        []postprocess.Head
	hidden       []nn.Layer
	output       nn.Activation
	embedding    nn.Embedding // with no Count, of every value
	vectors      []int        // widths of the first categories
	clip         float64
	members      int
	fallbacks    postprocess.Fallbacks
	masked, logs bool
	derives      bool // adds operations and statistic tables
	extrapolates bool // adds ranges, corrections and linear terms
}

func (s modelSpec) build(t testing.TB, random *rand.Rand) *lamina.Model {
	columns := slices.Clone(s.inputs)
	for _, head := range s.heads {
		target := features.Column{Name: head.Target, Kind: features.Number, Role: features.Target, Levels: head.Classes}
		if head.Classes != nil {
			target.Kind = features.Category
		}
		columns = append(columns, target)
	}
	schema, err := features.NewSchema(columns)
	testutil.NoError(t, err)
	d, members := lamina.Description{Schema: schema, Heads: s.heads, Fallbacks: s.fallbacks}, max(1, s.members)
	for i := range members {
		encoder := s.buildEncoder(schema, i, random)
		weight := float64(2*(i+1)) / float64(members*(members+1))
		d.Members = append(d.Members, lamina.Member{Weight: weight, Encoder: encoder, Network: s.buildNetwork(encoder, random)})
	}
	model, err := lamina.NewModel(d)
	testutil.NoError(t, err)
	return model
}

// buildEncoder differs from member to member, as one fitted on each fold does.
func (s modelSpec) buildEncoder(schema *features.Schema, member int, random *rand.Rand) *features.Encoder {
	e := &features.Encoder{}
	var elements, flags []features.NumberInput
	number := func(c *features.Column, slot int, low, high float64) {
		center := low + (high-low)*(0.4+0.2*random.Float64())
		e.Numbers = append(e.Numbers, features.NumberInput{Column: c.Name, Slot: slot, Center: center, Scale: (high - low) / 3, Fill: low, Clip: s.clip * float64(1-slot%3/2)})
		if s.extrapolates {
			s.addExtrapolation(e, low, high, random)
		}
		if (slot+member)%2 == 0 {
			flags = append(flags, features.NumberInput{Column: c.Name, Slot: slot, Flag: true})
		}
	}
	for _, c := range schema.Inputs() {
		if c.HasText() {
			e.Texts = append(e.Texts, newTextInput(c, member, random))
		}
		switch c.Kind {
		case features.Image:
			e.Image = &features.ImageInput{Column: c.Name, Shape: c.Shape, Center: []float64{120, 99.5, 140}, Scale: []float64{60, 70, 81.3}}
		case features.Category:
			in := features.CategoryInput{Column: c.Name, Slot: c.Slot, LevelCount: len(c.Levels) + 1, MissingID: int32(len(c.Levels)), UnseenID: int32((c.Slot+member)%2 - 1)}
			for _, id := range random.Perm(len(c.Levels)) {
				in.IDs = append(in.IDs, int32(id))
			}
			e.Categories = append(e.Categories, in)
		case features.Date:
			for i, span := range [][2]float64{{c.Min / 86400, c.Max / 86400}, {1, 12}, {1, 7}, {0, 23}, {1, 31}, {1, 366}} {
				number(c, c.Slot+i, span[0], span[1])
			}
			e.Categories = append(e.Categories, features.CategoryInput{Column: c.Name, Slot: c.Slot + 2, LevelCount: 2, Values: []float64{6, 7}})
		case features.Vector:
			for i := range c.Length {
				elements = append(elements, features.NumberInput{Column: c.Name, Slot: c.Slot + i, Element: true, Center: random.Float64(), Scale: 1 + random.Float64(), Fill: 0.5, Clip: s.clip})
			}
			flags = append(flags, features.NumberInput{Column: c.Name, Slot: c.Slot, Flag: true})
		case features.Text, features.Ignore:
		case features.Number:
			number(c, c.Slot, c.Min, c.Max)
			values := []float64{c.Min, math.Round((c.Min+c.Max)/2) + float64(member), c.Max + 5}
			e.Categories = append(e.Categories, features.CategoryInput{Column: c.Name, Slot: c.Slot, LevelCount: len(values), Values: values})
		}
	}
	if s.derives {
		addDerivedInputs(e, member, random)
	}
	e.Numbers = slices.Concat(e.Numbers, elements, flags)
	for _, head := range s.heads {
		scale := features.TargetScale{Scale: 1}
		if head.Classes == nil {
			scale = features.TargetScale{Center: random.Float64() / 10, Scale: 1 + random.Float64(), Log: s.logs && member != 1}
		}
		e.Targets = append(e.Targets, scale)
	}
	return e
}

// addExtrapolation may give the last number a range, a correction, and a linear term for each regression head.
func (s modelSpec) addExtrapolation(e *features.Encoder, low, high float64, random *rand.Rand) {
	in, span := &e.Numbers[len(e.Numbers)-1], high-low
	if random.IntN(3) > 0 {
		in.Range = &[2]float64{low + span/10, high}
	}
	if knotCount := random.IntN(5); knotCount > 1 {
		in.Correction = &features.PiecewiseLinear{}
		for k := range knotCount {
			in.Correction.X = append(in.Correction.X, low+span*(float64(k)+random.Float64())/float64(knotCount))
			in.Correction.Y = append(in.Correction.Y, float64(k-1)+random.Float64())
		}
	}
	for t, head := range s.heads {
		if head.Classes == nil && random.IntN(2) == 0 {
			e.Linear = append(e.Linear, features.LinearTerm{
				Column: in.Column, Slot: in.Slot, Target: t, Slope: random.NormFloat64() / span, Center: in.Center, Min: low - span/10, Max: high + span,
			})
		}
	}
}

func (s modelSpec) buildNetwork(e *features.Encoder, random *rand.Rand) *nn.Network {
	spec := nn.Spec{Numbers: e.NumericInputCount(), Embedding: s.embedding}
	if spec.Embedding.Width > 0 {
		spec.Embedding.Count = e.ValueCount()
	}
	for i, in := range e.Categories {
		spec.Categories = append(spec.Categories, nn.Category{LevelCount: in.LevelCount})
		if i < len(s.vectors) {
			spec.Categories[i].Width = s.vectors[i]
		}
	}
	for i, in := range e.Texts {
		spec.Bags = append(spec.Bags, nn.Bag{TokenCount: in.TokenCount(), Width: 3 + i})
	}
	var last nn.Layer
	for _, head := range s.heads {
		a := s.output
		if a == "" {
			a = map[postprocess.Task]nn.Activation{postprocess.Regression: nn.Identity, postprocess.Binary: nn.Sigmoid, postprocess.Multiclass: nn.Softmax}[head.Task()]
		}
		last.Width, last.Activations = last.Width+head.OutputCount(), append(last.Activations, nn.ActivationRun{Count: head.OutputCount(), Activation: a})
		spec.Heads = append(spec.Heads, nn.Head{Width: head.OutputCount(), Loss: nn.Squared})
	}
	spec.Layers = append(slices.Clone(s.hidden), last)
	for i := range spec.Layers {
		for l := &spec.Layers[i]; s.masked && len(l.Mask) < l.Width*spec.FanIn(i); {
			l.Mask = append(l.Mask, random.IntN(3) > 0)
		}
	}
	n := &nn.Network{Spec: spec, Params: make([]float32, spec.ParamCount())}
	for _, tensor := range n.Tensors() {
		deviation := 1.0
		if len(tensor.Shape) > 1 && tensor.Name != "embedding.frequency" && tensor.Name != "embedding.slope" {
			deviation = 1 / math.Sqrt(float64(tensor.Shape[len(tensor.Shape)-1]))
		}
		for i := range tensor.Data {
			tensor.Data[i] = float32(deviation * random.NormFloat64())
		}
	}
	return n
}
