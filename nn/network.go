package nn

import (
	"fmt"
	"slices"
	"strconv"
)

// Network is a shape and its parameters.
type Network struct {
	Spec Spec
	// Params holds every tensor in turn, as listed by Tensors.
	Params []float32
}

// Tensor is a named view of a network's parameters.
type Tensor struct {
	Name  string
	Shape []int
	Data  []float32
}

// tensorKind identifies a parameter tensor. Its value seeds the tensor's initialization, so a new kind goes last.
type tensorKind int

const (
	frequencyTensor tensorKind = iota
	phaseTensor
	binSlopeTensor
	binOffsetTensor
	projectionTensor
	projectionBiasTensor
	scaleTensor
	categoryTensor
	weightTensor
	biasTensor
	gainTensor
	shiftTensor
	bagTensor
)

var tensorKindNames = [...]string{
	"frequency", "phase", "slope", "offset", "mix", "mix_bias", "scale", "category", "weight", "bias", "gain", "shift", "bag",
}

// tensorLayout locates a tensor in Params.
type tensorLayout struct {
	kind         tensorKind
	index        int // of the category, bag or layer
	shape        []int
	offset, size int
}

func (s tensorLayout) view(params []float32) []float32 {
	return params[s.offset : s.offset+s.size : s.offset+s.size]
}

func (s tensorLayout) name() string {
	switch {
	case s.kind < categoryTensor:
		return "embedding." + tensorKindNames[s.kind]
	case s.kind == categoryTensor, s.kind == bagTensor:
		return tensorKindNames[s.kind] + "." + strconv.Itoa(s.index)
	}
	return "layer." + strconv.Itoa(s.index) + "." + tensorKindNames[s.kind]
}

// tensorLayouts lists the tensors in stored order, leaving out empty ones.
func (s *Spec) tensorLayouts() []tensorLayout {
	var list []tensorLayout
	offset := 0
	add := func(r tensorKind, index int, shape ...int) {
		size := 1
		for _, n := range shape {
			size *= n
		}
		if size > 0 {
			list = append(list, tensorLayout{r, index, shape, offset, size})
			offset += size
		}
	}
	e := s.Embedding
	add(frequencyTensor, 0, e.Count, e.PeriodicCount)
	add(phaseTensor, 0, e.Count, e.PeriodicCount)
	add(binSlopeTensor, 0, e.Count, e.BinCount)
	add(binOffsetTensor, 0, e.Count, e.BinCount)
	add(projectionTensor, 0, e.Count, e.Width, e.PeriodicCount+e.BinCount)
	add(projectionBiasTensor, 0, e.Count, e.Width)
	add(scaleTensor, 0, e.Count)
	for i, c := range s.Categories {
		add(categoryTensor, i, c.LevelCount, c.Width)
	}
	for i, bag := range s.Bags {
		add(bagTensor, i, bag.TokenCount, bag.Width)
	}
	for i, l := range s.Layers {
		add(weightTensor, i, l.Width, s.FanIn(i))
		if !l.NoBias {
			add(biasTensor, i, l.Width)
		}
		if l.LayerNorm {
			add(gainTensor, i, l.Width)
			add(shiftTensor, i, l.Width)
		}
	}
	return list
}

// ParamCount returns the length of Params for this spec, masked weights included.
func (s *Spec) ParamCount() int {
	n := 0
	for _, t := range s.tensorLayouts() {
		n += t.size
	}
	return n
}

// Validate checks the spec, and that Params has Spec.ParamCount values.
func (n *Network) Validate() error {
	if err := n.Spec.Validate(); err != nil {
		return err
	}
	if expected := n.Spec.ParamCount(); len(n.Params) != expected {
		return fmt.Errorf("the network has %d parameters, expected %d", len(n.Params), expected)
	}
	return nil
}

// Tensors returns views of Params in order. Those a network lacks are left out.
//
//	embedding.frequency, embedding.phase   [Count, PeriodicCount]
//	embedding.slope, embedding.offset      [Count, BinCount]
//	embedding.mix                          [Count, Width, PeriodicCount+BinCount]
//	embedding.mix_bias                     [Count, Width]
//	embedding.scale                        [Count]
//	category.I                             [LevelCount, Width]
//	bag.I                                  [TokenCount, Width]
//	layer.I.weight                         [out, in]
//	layer.I.bias, .gain, .shift            [out]
func (n *Network) Tensors() []Tensor {
	var list []Tensor
	for _, s := range n.Spec.tensorLayouts() {
		list = append(list, Tensor{s.name(), s.shape, s.view(n.Params)})
	}
	return list
}

// Tensor returns a view of the named tensor, or nil if there is none.
func (n *Network) Tensor(name string) []float32 {
	for _, s := range n.Spec.tensorLayouts() {
		if s.name() == name {
			return s.view(n.Params)
		}
	}
	return nil
}

// Weights returns a view of a layer's weights, [out, in].
func (n *Network) Weights(layer int) []float32 {
	return n.Tensor(tensorLayout{kind: weightTensor, index: layer}.name())
}

// Biases returns a view of a layer's biases, or nil if it has none.
func (n *Network) Biases(layer int) []float32 {
	return n.Tensor(tensorLayout{kind: biasTensor, index: layer}.name())
}

// Clone returns a copy that shares nothing with n.
func (n *Network) Clone() *Network {
	return &Network{n.Spec.clone(), slices.Clone(n.Params)}
}

func (s *Spec) clone() Spec {
	c := *s
	c.Categories, c.Bags = slices.Clone(s.Categories), slices.Clone(s.Bags)
	c.Layers = slices.Clone(s.Layers)
	for i, l := range s.Layers {
		c.Layers[i].Activations = slices.Clone(l.Activations)
		c.Layers[i].Mask = slices.Clone(l.Mask)
	}
	c.Heads = slices.Clone(s.Heads)
	for i, h := range s.Heads {
		c.Heads[i].ClassWeights = slices.Clone(h.ClassWeights)
	}
	return c
}
