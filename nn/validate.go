package nn

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Limits on a Spec. They keep every size and offset within 32 bits.
const (
	maxWidth  = 1 << 24
	maxBasis  = 64
	maxLayers = 1 << 12
	maxParams = 1<<31 - 1
)

// Validate returns the first error in the spec.
func (s *Spec) Validate() error {
	if err := s.validateInputs(); err != nil {
		return err
	}
	if len(s.Layers) == 0 || len(s.Layers) > maxLayers {
		return fmt.Errorf("the network has %d layers; it needs 1 to %d", len(s.Layers), maxLayers)
	}
	for i := range s.Layers {
		if err := s.Layers[i].validate(s.FanIn(i), i == len(s.Layers)-1); err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	if n := s.ParamCount(); n > maxParams {
		return fmt.Errorf("the network is too large: it has %d parameters, and the limit is %d", n, maxParams)
	}
	return s.validateHeads()
}

func (s *Spec) validateInputs() error {
	e := s.Embedding
	switch {
	case !inRange(s.Numbers, 0, maxWidth):
		return fmt.Errorf("the network has %d numeric inputs; the limit is %d", s.Numbers, maxWidth)
	case !inRange(e.Count, 0, s.Numbers):
		return fmt.Errorf("the embedding covers %d numeric inputs, but there are %d", e.Count, s.Numbers)
	case !inRange(e.PeriodicCount, 0, maxBasis) || !inRange(e.BinCount, 0, maxBasis) || !inRange(e.Width, 0, maxBasis):
		return fmt.Errorf("the embedding's waves, ramps and width must each be 0 to %d", maxBasis)
	case e.Count > 0 && (e.Width == 0) != (e.PeriodicCount+e.BinCount == 0):
		return errors.New("the embedding needs both a width and some waves or ramps, or neither")
	}
	for i, c := range s.Categories {
		if !inRange(c.LevelCount, 1, maxWidth) || !inRange(c.Width, 0, 1<<12) {
			return fmt.Errorf("category %d: %d levels with width %d is out of range", i+1, c.LevelCount, c.Width)
		}
	}
	for i, bag := range s.Bags {
		if !inRange(bag.TokenCount, 1, maxWidth) || !inRange(bag.Width, 1, 1<<12) {
			return fmt.Errorf("bag %d: %d tokens with width %d is out of range", i+1, bag.TokenCount, bag.Width)
		}
	}
	if n := s.InputCount(); !inRange(n, 1, maxWidth) {
		return fmt.Errorf("the network has %d inputs; it needs 1 to %d", n, maxWidth)
	}
	return nil
}

func (l *Layer) validate(fanIn int, last bool) error {
	if !inRange(l.Width, 1, maxWidth) {
		return fmt.Errorf("the width is %d; it must be 1 to %d", l.Width, maxWidth)
	}
	covered := 0
	for _, r := range l.Activations {
		switch {
		case !slices.Contains(Activations, r.Activation):
			return fmt.Errorf("unknown activation %q", r.Activation)
		case r.Activation == Softmax && !last:
			return errors.New("softmax belongs on the output layer")
		case !inRange(r.Count, 1, l.Width):
			return fmt.Errorf("%s covers %d of %d neurons", r.Activation, r.Count, l.Width)
		}
		covered += r.Count
	}
	if covered != l.Width {
		return fmt.Errorf("the activations cover %d neurons, but there are %d", covered, l.Width)
	}
	if l.Mask != nil && len(l.Mask) != l.Width*fanIn {
		return fmt.Errorf("the mask has %d entries; %d neurons with %d inputs need %d", len(l.Mask), l.Width, fanIn, l.Width*fanIn)
	}
	return nil
}

func (s *Spec) validateHeads() error {
	if len(s.Heads) == 0 {
		return nil
	}
	covered := 0
	for i, h := range s.Heads {
		if !inRange(h.Width, 1, s.OutputCount()-covered) {
			return fmt.Errorf("head %d has width %d, but %d outputs are left", i+1, h.Width, s.OutputCount()-covered)
		}
		if err := h.validate(&s.Layers[len(s.Layers)-1], covered); err != nil {
			return fmt.Errorf("head %d: %w", i+1, err)
		}
		covered += h.Width
	}
	if covered != s.OutputCount() {
		return fmt.Errorf("the heads cover %d outputs, but there are %d", covered, s.OutputCount())
	}
	return nil
}

// validate checks a head that starts at neuron first of the last layer.
func (h *Head) validate(last *Layer, first int) error {
	position := 0
	for _, r := range last.Activations {
		overlaps := position < first+h.Width && first < position+r.Count
		if overlaps && r.Activation == Softmax && (position != first || r.Count != h.Width || h.Width < 2) {
			return errors.New("softmax must cover exactly one head of two or more outputs")
		}
		position += r.Count
	}
	a := last.ActivationAt(first)
	switch {
	case !slices.Contains(Losses, h.Loss):
		return fmt.Errorf("unknown loss %q", h.Loss)
	case h.SoftTargets && (h.Loss != CrossEntropy || h.ClassWeights != nil || h.LabelSmoothing != 0):
		return fmt.Errorf("soft targets need the loss %s, with no class weights or label smoothing", CrossEntropy)
	case h.Loss == CrossEntropy && a != Softmax:
		return fmt.Errorf("%s needs a softmax output, not %s", h.Loss, a)
	case h.Loss == BinaryCrossEntropy && a != Sigmoid && a != Step:
		return fmt.Errorf("%s needs a sigmoid output, not %s", h.Loss, a)
	case h.Width > 1 && h.Loss != CrossEntropy && h.Loss != Squared && h.Loss != HalfSum:
		return fmt.Errorf("%s needs one output, not %d", h.Loss, h.Width)
	case !isValidWeight(h.Weight) || !isValidWeight(h.Param):
		return errors.New("the weight and the loss parameter must be finite and not negative")
	case h.Loss == Quantile && h.Param >= 1:
		return fmt.Errorf("the quantile is %g; it must be between 0 and 1", h.Param)
	case !isValidWeight(h.LabelSmoothing) || h.LabelSmoothing >= 1:
		return fmt.Errorf("the label smoothing is %g; it must be at least 0 and under 1", h.LabelSmoothing)
	case len(h.ClassWeights) != 0 && len(h.ClassWeights) != max(h.Width, 2):
		return fmt.Errorf("there are %d class weights for %d classes", len(h.ClassWeights), max(h.Width, 2))
	case slices.ContainsFunc(h.ClassWeights, func(w float32) bool { return !isValidWeight(w) }):
		return errors.New("class weights must be finite and not negative")
	}
	return nil
}

func inRange(n, low, high int) bool { return low <= n && n <= high }

func isValidWeight(w float32) bool { return w >= 0 && w <= math.MaxFloat32 }
