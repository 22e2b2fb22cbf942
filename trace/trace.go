// Package trace shows every number that one row produces in a model: each neuron's
// products, pre-activation and output and, when the row has its target, the loss, the gradients
// and the weights after one step of training.
//
// The pre-activations, outputs, deltas, gradients and new weights are read from the engine
// that trains and predicts. [Trace.Sections] formats them. Field names follow the JSON keys.
package trace

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/table"
)

// Options choose the network and the step.
type Options struct {
	// Member is the network of an ensemble to trace, from 0.
	Member int
	// Optimizer and Rate, if set, replace those of the model's resolved config.
	Optimizer fit.Optimizer
	Rate      float64
}

// Trace is the forward and backward pass of one row through one network of a model.
type Trace struct {
	// Member counts from 1.
	Member  int `json:"member"`
	Members int `json:"members"`
	// Network is the shape in words, such as "3-4-1, a 2-layer network".
	Network string       `json:"network"`
	Inputs  []Input      `json:"inputs"`
	Layers  []Layer      `json:"layers"`
	Answers []Prediction `json:"answers"`
	// Cost and Step are nil for a row with no target.
	Cost *Loss `json:"cost,omitempty"`
	Step *Step `json:"step,omitempty"`
	// Notes report missing cells, unknown categories and values out of range.
	Notes []string `json:"notes,omitempty"`
}

// Layer is a layer's neurons.
type Layer struct {
	Name    string   `json:"name"`
	Neurons []Neuron `json:"neurons"`
}

// Neuron is one neuron's arithmetic.
type Neuron struct {
	Name       string        `json:"name"`
	Activation nn.Activation `json:"activation"`
	// Sources are the indexes in the previous layer, or in Trace.Inputs, of the links
	// that are present. Weights and Products follow their order.
	Sources  []int     `json:"sources"`
	Weights  []float32 `json:"weights"`
	Products []float32 `json:"products"`
	// Bias is nil when biases are switched off. Sum is the pre-activation, and includes it.
	Bias *float32 `json:"bias,omitempty"`
	Sum  float32  `json:"sum"`
	// Normalised is the pre-activation after layer normalization, if the layer has it.
	Normalised *float32 `json:"normalised,omitempty"`
	Output     float32  `json:"output"`

	// Backward is nil when there is no gradient. Gradient holds the derivatives of the loss
	// with respect to the parameters, and After the parameters after the step.
	Backward *Backward   `json:"backward,omitempty"`
	Gradient *Parameters `json:"gradient,omitempty"`
	After    *Parameters `json:"after,omitempty"`
}

// Parameters has a value for each of a neuron's weights, and one for its bias.
type Parameters struct {
	Weights []float32 `json:"weights"`
	Bias    *float32  `json:"bias,omitempty"`
}

// Row traces a row given by column name. Every input needs its key, and targets are optional.
func Row(model *lamina.Model, row lamina.Row, o Options) (*Trace, error) {
	src, err := newSingleRowTable(model, row)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	return Table(context.Background(), model, src, 0, o)
}

// Table traces one row of a table, counted from 0.
func Table(ctx context.Context, model *lamina.Model, src table.Source, row int, o Options) (*Trace, error) {
	if err := model.CheckMember(o.Member); err != nil {
		return nil, err
	}
	block, notes, err := readRow(ctx, model, src, row)
	if err != nil {
		return nil, err
	}
	member := &model.Members[o.Member]
	r := &tracer{model: model, memberIndex: o.Member, member: member, network: member.Network, block: block}
	member.Encoder.Encode(model.Schema, block, &r.batch)
	r.batch.Weights = nil
	if r.engineTrace, err = r.network.Trace(&r.batch); err != nil {
		return nil, err
	}
	r.Trace = Trace{Member: o.Member + 1, Members: len(model.Members), Network: member.Notation(), Notes: notes}
	r.readInputs()
	r.readLayers()
	if err := r.readPredictions(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(r.batch.Targets, isPresent) {
		if err := r.traceTrainingStep(o); err != nil {
			return nil, err
		}
	}
	for _, layer := range r.engineTrace.Layers {
		if !allFinite(layer.PreActivations) || !allFinite(layer.Deltas) {
			return nil, errOverflow
		}
	}
	return &r.Trace, nil
}

var errOverflow = errors.New("the values overflow float32; use smaller inputs, weights or learning rate")

// tracer builds a Trace.
type tracer struct {
	Trace
	model       *lamina.Model
	memberIndex int
	member      *lamina.Member
	network     *nn.Network
	block       *features.Block
	batch       nn.Batch
	engineTrace *nn.Trace
}

func (r *tracer) readLayers() {
	names, inputs := r.model.NeuronNames(r.memberIndex), r.engineTrace.Inputs
	for i, values := range r.engineTrace.Layers {
		spec, layer := &r.network.Spec.Layers[i], Layer{Name: r.member.LayerName(i)}
		allSources := make([]int, len(inputs))
		for source := range allSources {
			allSources[source] = source
		}
		for n, name := range names[i] {
			neuron := Neuron{Name: name, Activation: spec.ActivationAt(n), Sources: allSources, Sum: values.PreActivations[n], Output: values.Outputs[n]}
			if spec.Mask != nil {
				neuron.Sources = slices.DeleteFunc(slices.Clone(allSources), func(source int) bool { return !spec.Mask[n*len(inputs)+source] })
			}
			own := neuron.selectParameters(r.network, i, n)
			neuron.Weights, neuron.Bias, neuron.Products = own.Weights, own.Bias, make([]float32, len(own.Weights))
			for k, source := range neuron.Sources {
				neuron.Products[k] = own.Weights[k] * inputs[source]
			}
			if values.Normalized != nil {
				neuron.Normalised = &values.Normalized[n]
			}
			layer.Neurons = append(layer.Neurons, neuron)
		}
		r.Layers, inputs = append(r.Layers, layer), values.Outputs
	}
}

// selectParameters returns the neuron's values from anything that is laid out as a network, such as
// a gradient.
func (n *Neuron) selectParameters(from *nn.Network, layer, neuron int) *Parameters {
	row, own := from.Weights(layer)[neuron*from.Spec.FanIn(layer):], &Parameters{Weights: make([]float32, len(n.Sources))}
	for k, source := range n.Sources {
		own.Weights[k] = row[source]
	}
	if biases := from.Biases(layer); biases != nil {
		own.Bias = new(biases[neuron])
	}
	return own
}

// getLayerInput returns the name and value of a layer's input at index.
func (t *Trace) getLayerInput(layer, index int) (string, float32) {
	if layer == 0 {
		return t.Inputs[index].Name, t.Inputs[index].Value
	}
	neuron := &t.Layers[layer-1].Neurons[index]
	return neuron.Name, neuron.Output
}

func isPresent(v float32) bool { return !math.IsNaN(float64(v)) }

func allFinite(values []float32) bool {
	return !slices.ContainsFunc(values, func(v float32) bool { return !isPresent(v - v) })
}
