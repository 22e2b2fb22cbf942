package playground

import (
	"fmt"
	"slices"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/nn"
)

// outputLayer returns the last layer and the loss for the task.
func (s *Setup) outputLayer() (nn.Layer, nn.Loss) {
	switch classCount := s.classCount(); {
	case classCount == 0:
		return nn.Dense(1, nn.Identity), nn.Squared
	case classCount > 2:
		return nn.Dense(classCount, nn.Softmax), nn.CrossEntropy
	case s.Optimizer == fit.Perceptron:
		return nn.Dense(1, nn.Step), nn.Squared
	}
	return nn.Dense(1, nn.Sigmoid), nn.BinaryCrossEntropy
}

func (s *Setup) buildSpec() (nn.Spec, error) {
	spec := nn.Spec{Numbers: len(s.Inputs)}
	for _, activations := range s.Layers {
		layer := nn.Layer{Width: len(activations)}
		for _, activation := range activations {
			if last := len(layer.Activations) - 1; last >= 0 && layer.Activations[last].Activation == activation {
				layer.Activations[last].Count++
			} else {
				layer.Activations = append(layer.Activations, nn.ActivationRun{Count: 1, Activation: activation})
			}
		}
		spec.Layers = append(spec.Layers, layer)
	}
	output, loss := s.outputLayer()
	spec.Layers, spec.Heads = append(spec.Layers, output), []nn.Head{{Width: output.Width, Loss: loss}}
	for _, cut := range s.Cuts {
		index, err := cut.weightIndex(&spec)
		if err != nil {
			return spec, err
		}
		layer := &spec.Layers[cut.Layer]
		if layer.Mask == nil {
			layer.Mask = slices.Repeat([]bool{true}, layer.Width*spec.FanIn(cut.Layer))
		}
		layer.Mask[index] = false
	}
	return spec, nil
}

// weightIndex returns the link's index in its layer's weight matrix.
func (l Link) weightIndex(spec *nn.Spec) (int, error) {
	if min(l.Layer, l.Neuron, l.Source) < 0 || l.Layer >= len(spec.Layers) || l.Neuron >= spec.Layers[l.Layer].Width || l.Source >= spec.FanIn(l.Layer) {
		return 0, fmt.Errorf("the network has no link %d_%d_%d", l.Layer, l.Neuron, l.Source)
	}
	return l.Neuron*spec.FanIn(l.Layer) + l.Source, nil
}

// buildNetwork validates the setup and returns its network with params, or with the initial
// weights if params is nil. Cut links have weight 0.
func (s *Setup) buildNetwork(params []float32) (*nn.Network, error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	spec, err := s.buildSpec()
	if err != nil {
		return nil, err
	}
	network, err := nn.New(spec, nn.Start{Init: nn.Glorot, Seed: s.Seed})
	if err != nil {
		return nil, err
	}
	for _, weight := range s.Written {
		index, err := Link{weight.Layer, weight.Neuron, max(weight.Source, 0)}.weightIndex(&spec)
		switch {
		case err != nil:
			return nil, err
		case weight.Source < 0:
			network.Biases(weight.Layer)[weight.Neuron] = weight.Value
		default:
			network.Weights(weight.Layer)[index] = weight.Value
		}
	}
	if params != nil && len(params) != len(network.Params) {
		return nil, fmt.Errorf("got %d parameters, expected %d", len(params), len(network.Params))
	}
	copy(network.Params, params)
	for i, layer := range spec.Layers {
		for index, connected := range layer.Mask {
			if !connected {
				network.Weights(i)[index] = 0
			}
		}
	}
	return network, nil
}
