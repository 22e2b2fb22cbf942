package trace

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/nn"
)

// Loss is the network's loss on the row, in the units of its outputs.
type Loss struct {
	Total float64 `json:"total"`
	// Targets has the targets that the row has a label for.
	Targets []TargetLoss `json:"targets"`
}

// TargetLoss is one target's term of the loss.
type TargetLoss struct {
	Target string  `json:"target"`
	Loss   nn.Loss `json:"loss"`
	// Cell is the target in the row, and Value what the loss takes: a scaled number or a class's index.
	Cell  string  `json:"cell"`
	Value float32 `json:"value"`
	// Weight is the target's weight times its class's, and is part of Cost.
	Weight    float32 `json:"weight"`
	Smoothing float32 `json:"smoothing,omitempty"`
	Cost      float64 `json:"cost"`

	predictionIndex int // in Trace.Answers
}

// Backward is the chain rule at one neuron: Delta = ByOutput * Slope, unless layer
// normalization comes between.
type Backward struct {
	// ByOutput is dLoss/dOutput, and Slope the derivative of the activation.
	// Both are nil for a softmax and for an output that the engine fuses with its loss.
	ByOutput *float32 `json:"by_output,omitempty"`
	Slope    *float32 `json:"slope,omitempty"`
	// Delta is the derivative of the loss with respect to the pre-activation.
	Delta float32 `json:"delta"`
}

// Step is one update on the row alone, from a new optimizer at its full learning rate, with no dropout.
type Step struct {
	Optimizer fit.Optimizer `json:"optimizer"`
	Rate      float64       `json:"rate"`
	// Also names the regularizers that affect the update.
	Also []string `json:"also,omitempty"`
	// Cost is the row's loss after the step.
	Cost float64 `json:"cost"`
	// Others are the learned tensors that belong to no link or bias.
	Others []Tensor `json:"others,omitempty"`

	config        fit.Config
	clipFactor    float64 // by which gradient clipping scales the gradient
	replacesLBFGS bool
}

// Tensor is a tensor of an embedding or of layer normalization, named as in [nn.Network.Tensors].
type Tensor struct {
	Name     string    `json:"name"`
	Shape    []int     `json:"shape"`
	Values   []float32 `json:"values"`
	Gradient []float32 `json:"gradient"`
	After    []float32 `json:"after"`
	// Tokens, for the table of a text, are the rows that the fields above hold.
	Tokens []int32 `json:"tokens,omitempty"`
}

func (r *tracer) traceTrainingStep(o Options) error {
	r.readLoss()
	gradient := &nn.Network{Spec: r.network.Spec, Params: r.engineTrace.Gradient}
	if !allFinite(gradient.Params) || math.IsInf(r.Cost.Total, 0) {
		return errOverflow
	}
	if gradient.Params != nil {
		if err := r.readBackward(); err != nil {
			return err
		}
		r.forEachNeuron(func(neuron *Neuron, layer, n int) { neuron.Gradient = neuron.selectParameters(gradient, layer, n) })
	} else if len(r.Layers) > 1 || r.model.Trainer(r.memberIndex).Optimizer != fit.Perceptron {
		return nil // Only the perceptron rule trains a step activation.
	}
	config, err := r.resolveOptimizer(o)
	if err != nil {
		return err
	}
	after, err := r.applyStep(config)
	if err != nil {
		return err
	}
	retraced, err := after.Trace(&r.batch)
	if err != nil {
		return err
	}
	if !allFinite(after.Params) || !allFinite([]float32{float32(retraced.Loss)}) {
		return errOverflow
	}
	r.Step = &Step{Optimizer: config.Optimizer, Rate: config.Rate, Also: listRegularizers(config), Cost: retraced.Loss}
	r.Step.config, r.Step.clipFactor = config, computeClipFactor(gradient.Params, config.Clip)
	r.Step.replacesLBFGS = r.model.Trainer(r.memberIndex).Optimizer == fit.LBFGS
	r.forEachNeuron(func(neuron *Neuron, layer, n int) { neuron.After = neuron.selectParameters(after, layer, n) })
	for _, t := range r.network.Tensors() {
		if kind := t.Name[strings.LastIndex(t.Name, ".")+1:]; !slices.Contains([]string{"weight", "bias", "slope", "offset"}, kind) {
			r.Step.Others = append(r.Step.Others, r.selectTokenRows(Tensor{Name: t.Name, Shape: t.Shape, Values: t.Data, Gradient: gradient.Tensor(t.Name), After: after.Tensor(t.Name)}))
		}
	}
	return nil
}

// selectTokenRows reduces the table of an embedding bag to the rows of the text's tokens, since
// a step changes no other. It returns any other tensor as it is.
func (r *tracer) selectTokenRows(t Tensor) Tensor {
	var bag int
	if _, err := fmt.Sscanf(t.Name, "bag.%d", &bag); err != nil {
		return t
	}
	ids, _ := r.batch.Tokens.List(bag)
	width := t.Shape[1]
	selectRows := func(table []float32) (rows []float32) {
		for _, id := range ids {
			rows = append(rows, table[int(id)*width:][:width]...)
		}
		return rows
	}
	return Tensor{Name: t.Name, Shape: []int{len(ids), width}, Tokens: ids, Values: selectRows(t.Values), Gradient: selectRows(t.Gradient), After: selectRows(t.After)}
}

func (r *tracer) forEachNeuron(visit func(neuron *Neuron, layer, n int)) {
	for layer := range r.Layers {
		for n := range r.Layers[layer].Neurons {
			visit(&r.Layers[layer].Neurons[n], layer, n)
		}
	}
}

// maskOtherTargets returns the row with every target but one missing.
func (r *tracer) maskOtherTargets(target int) *nn.Batch {
	b := r.batch
	b.Targets = slices.Repeat([]float32{float32(math.NaN())}, len(b.Targets))
	b.Targets[target] = r.batch.Targets[target]
	return &b
}

func (r *tracer) readLoss() {
	r.Cost = &Loss{Total: r.engineTrace.Loss}
	for t, value := range r.batch.Targets {
		if !isPresent(value) {
			continue
		}
		head := &r.network.Spec.Heads[t]
		part := TargetLoss{
			Target: r.Answers[t].Target, Loss: head.Loss, Cell: formatNumberCell(r.block.Targets[t]), Value: value,
			Weight: cmp.Or(head.Weight, 1), Smoothing: head.LabelSmoothing, predictionIndex: t,
		}
		if classes := r.Answers[t].Classes; classes != nil {
			part.Cell = classes[int(value)]
			if head.ClassWeights != nil {
				part.Weight *= head.ClassWeights[int(value)]
			}
		}
		if isolated, err := r.network.Trace(r.maskOtherTargets(t)); err == nil { // It has just run on the whole row.
			part.Cost = isolated.Loss
		}
		r.Cost.Targets = append(r.Cost.Targets, part)
	}
}

// isFusedWithLoss reports whether the engine computes the loss directly from the head's logits.
func isFusedWithLoss(a nn.Activation, loss nn.Loss) bool {
	return a == nn.Softmax || loss == nn.BinaryCrossEntropy || (a == nn.Exp && loss == nn.Poisson)
}

// readBackward splits each of the engine's deltas into the two factors of the chain rule.
func (r *tracer) readBackward() error {
	last := len(r.Layers) - 1
	outputGradients, isSeparable, err := r.computeLossDerivatives()
	if err != nil {
		return err
	}
	for i := last; i >= 0; i-- {
		derivatives, err := r.computeActivationDerivatives(i)
		if err != nil {
			return err
		}
		before := make([]float32, r.network.Spec.FanIn(i))
		for n, delta := range r.engineTrace.Layers[i].Deltas {
			neuron := &r.Layers[i].Neurons[n]
			if neuron.Backward = (&Backward{Delta: delta}); i < last || isSeparable[n] {
				neuron.Backward.ByOutput, neuron.Backward.Slope = &outputGradients[n], &derivatives[n]
			}
			for k, source := range neuron.Sources {
				before[source] += neuron.Weights[k] * delta
			}
		}
		outputGradients = before
	}
	return nil
}

// computeLossDerivatives returns dLoss/dOutput for each output, and whether it is separable from the
// activation's derivative.
func (r *tracer) computeLossDerivatives() (derivatives []float32, isSeparable []bool, err error) {
	spec, last := &r.network.Spec, len(r.Layers)-1
	heads := slices.Clone(spec.Heads)
	for i, head := range heads {
		isFused := isFusedWithLoss(spec.Layers[last].ActivationAt(len(isSeparable)), head.Loss)
		if isFused {
			heads[i] = nn.Head{Width: head.Width, Loss: nn.Squared}
		}
		isSeparable = append(isSeparable, slices.Repeat([]bool{!isFused}, head.Width)...)
	}
	derivatives, err = computeDeltas(r.engineTrace.Layers[last].Outputs, nn.Dense(len(isSeparable), nn.Identity), heads, r.batch.Targets)
	return derivatives, isSeparable, err
}

// computeActivationDerivatives gives each neuron a loss with dLoss/dOutput = 1, so that its delta is
// the derivative of its activation.
func (r *tracer) computeActivationDerivatives(layer int) ([]float32, error) {
	preActivations, runs := r.engineTrace.Layers[layer].PreActivations, slices.Clone(r.network.Spec.Layers[layer].Activations)
	if normalized := r.engineTrace.Layers[layer].Normalized; normalized != nil {
		preActivations = normalized
	}
	for i := range runs {
		if runs[i].Activation == nn.Softmax {
			runs[i].Activation = nn.Identity
		}
	}
	const distantTarget = -1e30
	heads := slices.Repeat([]nn.Head{{Width: 1, Loss: nn.Absolute}}, len(preActivations))
	return computeDeltas(preActivations, nn.Layer{Width: len(preActivations), Activations: runs}, heads, slices.Repeat([]float32{distantTarget}, len(preActivations)))
}

// computeDeltas runs the engine on a single layer with the given pre-activations.
func computeDeltas(preActivations []float32, layer nn.Layer, heads []nn.Head, targets []float32) ([]float32, error) {
	probe, err := nn.New(nn.Spec{Numbers: 1, Layers: []nn.Layer{layer}, Heads: heads}, nn.Start{Init: nn.Zero})
	if err != nil {
		return nil, err
	}
	copy(probe.Biases(0), preActivations)
	t, err := probe.Trace(&nn.Batch{Rows: 1, Numbers: []float32{0}, Targets: targets})
	if err != nil {
		return nil, err
	}
	return t.Layers[0].Deltas, nil
}

// resolveOptimizer returns the member's optimizer settings with o applied, and without the schedule.
func (r *tracer) resolveOptimizer(o Options) (fit.Config, error) {
	c := r.model.Trainer(r.memberIndex)
	if c.Optimizer == fit.LBFGS { // It has no step for one row.
		c = fit.Config{Optimizer: fit.SGD, L2: c.L2}
	}
	if o.Optimizer != "" && o.Optimizer != c.Optimizer {
		c = fit.Config{Optimizer: o.Optimizer}
	}
	switch {
	case c.Optimizer == fit.LBFGS:
		return c, errs.Configf("optimizer", "lbfgs steps on all rows at once, so a trace cannot show it; choose another optimizer")
	case (c.Optimizer == fit.Perceptron) != (r.engineTrace.Gradient == nil):
		return c, errs.Configf("optimizer", "the perceptron rule is for step outputs, and the other optimizers for the rest")
	}
	c.Rate = cmp.Or(o.Rate, c.Rate)
	c.Schedule, c.Warmup, c.StepEvery, c.StepFactor, c.Batch, c.Epochs = fit.Constant, 0, 0, 0, 1, 1
	if err := c.Validate(); err != nil {
		return c, errs.Configf("", "%w", err)
	}
	return c.WithDefaults(), nil
}

func (r *tracer) applyStep(c fit.Config) (*nn.Network, error) {
	if c.Optimizer == fit.Perceptron {
		trainer, err := fit.New(r.network, fit.InMemory(&r.batch), c, fit.Options{Threads: 1})
		if err != nil {
			return nil, err
		}
		defer trainer.Close()
		if !trainer.Done() {
			err = trainer.Step()
		}
		return trainer.Current(), err
	}
	learner, err := nn.NewLearner(r.network, nn.LearnerOptions{Batch: 1, Threads: 1, Precision: nn.F32})
	if err != nil {
		return nil, err
	}
	defer learner.Close()
	after := r.network.Clone()
	learner.Step(&r.batch, nn.Dropout{}, new(c.InitialUpdate()))
	learner.Export(after.Params, false)
	return after, nil
}

// computeClipFactor returns the factor that limits the gradient's norm to maxNorm, which is 0 for no limit.
func computeClipFactor(gradient []float32, maxNorm float64) float64 {
	sumOfSquares := 0.0
	for _, value := range gradient {
		sumOfSquares += float64(value) * float64(value)
	}
	if norm := math.Sqrt(sumOfSquares); maxNorm > 0 && norm > maxNorm {
		return maxNorm / norm
	}
	return 1
}

func listRegularizers(c fit.Config) (names []string) {
	for i, value := range []float64{c.WeightDecay, c.L1, c.L2, c.Clip} {
		if value != 0 {
			names = append(names, []string{"weight decay", "an L1 penalty", "an L2 penalty", "gradient clipping"}[i])
		}
	}
	return names
}
