package fit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/nn"
)

// perceptron applies Rosenblatt's rule to each neuron of a single layer:
//
//	weights += rate * (target - output) * inputs
//
// On rows that are not linearly separable the weights never converge, so each neuron keeps its best
// weights by the pocket algorithm (Gallant, 1990). On a small table every update is evaluated on all rows.
// On a large one that would take quadratic time, so each epoch has two candidates: its final weights, and
// those with the longest streak without a mistake.
type perceptron struct {
	perceptronState
	config        *Config
	reader        *reader
	orderedReader *reader // in order, for counting mistakes
	net           *nn.Network
	runner        *nn.Runner // nil when the weights have changed
	fanIn         int
}

type perceptronState struct {
	current, longestLived, pocket []float32 // parameters
	streak, longestStreak         []int64   // per neuron: consecutive correct rows, currently and the maximum in this epoch
	mistakes                      []float64 // per neuron: weighted, of the pocket
	pocketEpoch                   int64
}

func newPerceptronState(n *nn.Network) perceptronState {
	width := n.Spec.OutputCount()
	return perceptronState{
		current: slices.Clone(n.Params), longestLived: slices.Clone(n.Params), pocket: slices.Clone(n.Params),
		streak: make([]int64, width), longestStreak: make([]int64, width), mistakes: slices.Repeat([]float64{math.Inf(1)}, width),
	}
}

// storedFields is the layout of the state in a version 1 snapshot.
func (s *perceptronState) storedFields() []any {
	return []any{s.current, s.longestLived, s.pocket, s.streak, s.longestStreak, s.mistakes, &s.pocketEpoch}
}

func newPerceptron(t *Trainer) (*perceptron, error) {
	spec := t.initial.Spec
	layer := &spec.Layers[0]
	switch {
	case len(spec.Layers) > 1:
		return nil, errors.New("the perceptron rule cannot train a hidden layer: remove it, or use sigmoid activations and another optimizer")
	case slices.ContainsFunc(layer.Activations, func(r nn.ActivationRun) bool { return r.Activation != nn.Step }):
		return nil, errors.New("the perceptron rule needs the step activation on every output")
	case layer.LayerNorm || spec.Embedding.Count > 0 || len(spec.Bags) > 0 || slices.ContainsFunc(spec.Categories, func(c nn.Category) bool { return c.Width > 0 }):
		return nil, errors.New("the perceptron rule cannot train an embedding or layer normalization")
	}
	p := &perceptron{
		perceptronState: newPerceptronState(t.initial), config: &t.config,
		reader: t.reader, orderedReader: newReader(t.reader.data, false), fanIn: spec.InputCount(),
	}
	p.net = &nn.Network{Spec: spec, Params: p.current}
	return p, nil
}

// withMistakeLoss gives each head the loss that, on step outputs, counts misclassified rows.
func withMistakeLoss(spec nn.Spec) nn.Spec {
	spec.Heads = slices.Clone(spec.Heads)
	for i := range spec.Heads {
		spec.Heads[i].Loss, spec.Heads[i].LabelSmoothing = nn.Squared, 0
	}
	return spec
}

// forEachResidual calls each with target - output, times the row's weight, for every neuron that has a target.
func (p *perceptron) forEachResidual(b *nn.Batch, row int, outputs []float32, each func(neuron int, residual float32)) error {
	heads, first := p.net.Spec.Heads, 0
	outputs = outputs[row*len(p.streak):]
	for i := range heads {
		h, target := &heads[i], b.Targets[row*len(heads)+i]
		first += h.Width
		if math.IsNaN(float64(target)) {
			continue
		}
		class, weight := int(target), cmp.Or(h.Weight, 1)
		if float32(class) != target || class < 0 || class >= max(h.Width, 2) {
			return fmt.Errorf("the perceptron rule needs classes as targets, but target %d holds %v", i+1, target)
		}
		if len(b.Weights) > 0 {
			weight *= b.Weights[row]
		}
		if len(h.ClassWeights) > 0 {
			weight *= h.ClassWeights[class]
		}
		for j := range h.Width {
			neuron, expected := first-h.Width+j, choose(h.Width == 1, target, choose[float32](j == class, 1, 0))
			each(neuron, weight*(expected-outputs[neuron]))
		}
	}
	return nil
}

func (p *perceptron) step(s *stepPlan) (float64, error) {
	settings := p.config.ScheduleStep(s.StepPosition)
	b, err := p.reader.nextBatch(1, settings.AugmentationKey)
	if err != nil {
		return 0, err
	}
	// A pre-activation of exactly 0 is common here, so the output must round as it does in prediction.
	if p.runner == nil {
		p.runner = nn.Compile(p.net).NewRunner()
	}
	loss := 0.0
	err = p.forEachResidual(b, 0, p.runner.Forward(b), func(neuron int, residual float32) {
		if residual == 0 {
			p.streak[neuron]++
			return
		}
		if p.streak[neuron] > p.longestStreak[neuron] {
			p.longestStreak[neuron] = p.streak[neuron]
			p.copyNeuron(p.longestLived, p.current, neuron)
		}
		p.streak[neuron], p.runner = 0, nil
		p.updateNeuron(neuron, float32(settings.LearningRate)*residual, b)
		loss += math.Abs(float64(residual))
	})
	switch {
	case err != nil || loss == 0:
	case firstNonFinite(p.current) >= 0:
		loss = math.NaN()
	case p.orderedReader.rowCount <= forwardRows && p.orderedReader.windowCount == 1: // so this stages the rows that are staged already
		err = p.updatePocket(p.current, int(s.Step)/p.orderedReader.rowCount+1)
	}
	return loss, err
}

// updateNeuron adds amount times the row's inputs to a neuron. The parameters are the weights, then the biases.
func (p *perceptron) updateNeuron(neuron int, amount float32, b *nn.Batch) {
	spec := &p.net.Spec
	layer, offset := &spec.Layers[0], neuron*p.fanIn
	add := func(i int, input float32) {
		if layer.Mask == nil || layer.Mask[i] {
			p.current[i] += amount * input
		}
	}
	for segment := range spec.InputLayout() { // newPerceptron rejects embeddings
		if segment.Kind == nn.NumberInput {
			add(offset+segment.Offset, b.Numbers[segment.Index])
		} else if id := int(b.IDs[segment.Index]); id >= 0 && id < segment.Count {
			add(offset+segment.Offset+id, 1)
		}
	}
	if !layer.NoBias {
		p.current[layer.Width*p.fanIn+neuron] += amount
	}
}

func (p *perceptron) copyNeuron(to, from []float32, neuron int) {
	copy(to[neuron*p.fanIn:], from[neuron*p.fanIn:][:p.fanIn])
	if bias := len(p.streak)*p.fanIn + neuron; bias < len(to) {
		to[bias] = from[bias]
	}
}

func (p *perceptron) endEpoch(epoch int, last bool) (Outcome, error) {
	for _, candidate := range [][]float32{p.current, p.longestLived} {
		if err := p.updatePocket(candidate, epoch); err != nil {
			return Running, err
		}
	}
	clear(p.longestStreak)
	switch patience := int64(p.config.Patience); {
	case slices.Max(p.mistakes) == 0:
		return Separated, nil
	case last || patience > 0 && int64(epoch)-p.pocketEpoch >= patience:
		return NotSeparated, nil
	}
	return Running, nil
}

// updatePocket stores each neuron of candidate that makes fewer mistakes than the one in the pocket.
func (p *perceptron) updatePocket(candidate []float32, epoch int) error {
	mistakes := make([]float64, len(p.mistakes))
	count := func(neuron int, residual float32) { mistakes[neuron] += math.Abs(float64(residual)) }
	var badTarget error
	err := forwardAll(&nn.Network{Spec: p.net.Spec, Params: candidate}, p.orderedReader, 1, func(_ int, b *nn.Batch, outputs []float32) {
		for row := 0; row < b.Rows && badTarget == nil; row++ {
			badTarget = p.forEachResidual(b, row, outputs, count)
		}
	})
	if err := cmp.Or(err, badTarget); err != nil {
		return err
	}
	for neuron, m := range mistakes {
		if m < p.mistakes[neuron] {
			p.mistakes[neuron], p.pocketEpoch = m, int64(epoch)
			p.copyNeuron(p.pocket, candidate, neuron)
		}
	}
	return nil
}

func (p *perceptron) export(params []float32) { copy(params, p.current) }

func (p *perceptron) save() []byte { return pack(nil, p.storedFields()...) }

func (p *perceptron) load(state []byte) error {
	s := newPerceptronState(p.net)
	if err := unpack(state, s.storedFields()...); err != nil {
		return err
	}
	if firstNonFinite(slices.Concat(s.current, s.longestLived, s.pocket)) >= 0 {
		return errors.New("a weight is not finite")
	}
	p.perceptronState, p.net.Params, p.runner = s, s.current, nil
	return nil
}

func (p *perceptron) close() {}
