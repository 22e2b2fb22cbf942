// Package playground trains small networks on points in a plane, a few epochs at a time, and
// renders each neuron's output as a heatmap. It runs in the studio's server and, compiled to
// WebAssembly, in the static site.
package playground

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/nn"
)

// Limits on a Setup. web/playground/setup.js has the same values.
const (
	MaxLayers = 6
	MaxWidth  = 8
	MaxAdded  = 200
)

// perceptronPatience is the early-stopping patience of the perceptron rule, in epochs.
const perceptronPatience = 50

// Setup defines the data, the network and the optimizer. Equal setups train to equal weights.
type Setup struct {
	// Data names a synthetic dataset. File, if set, replaces it.
	Data string `json:"data"`
	File *File  `json:"file"`
	// Noise, which applies to synthetic data only, and Train, the training fraction, are percentages.
	Noise int `json:"noise"`
	Train int `json:"train"`
	// Added holds extra training points as x, y and target.
	Added [][3]float64 `json:"added"`
	// Sample seeds the points and their split. Seed seeds the initial weights and the shuffling.
	Sample uint64 `json:"sample"`
	Seed   uint64 `json:"seed"`

	Inputs []string `json:"inputs"`
	// Layers holds the activation of each hidden neuron.
	Layers [][]nn.Activation `json:"layers"`
	Cuts   []Link            `json:"cuts"`
	// Written overrides some of the random initial weights.
	Written []Weight `json:"written"`

	Optimizer fit.Optimizer `json:"optimizer"`
	Rate      float64       `json:"rate"`
	// Batch is the batch size; 0 means all training points.
	Batch int `json:"batch"`
	// Penalty is "none", "l1" or "l2".
	Penalty  string  `json:"penalty"`
	Strength float64 `json:"strength"`
}

// Link connects neuron Source of the previous layer to a neuron. All indexes start at 0.
type Link struct {
	Layer  int `json:"layer"`
	Neuron int `json:"neuron"`
	Source int `json:"source"`
}

// Weight is a link's weight, or a neuron's bias if Source is -1.
type Weight struct {
	Link
	Value float32 `json:"value"`
}

// input is a feature that the network can read.
type input struct {
	key, name string
	compute   func(x, y float64) float64
}

// The products are divided by 4 so that their range is close to that of x and y.
var allInputs = []input{
	{"x", "x", func(x, _ float64) float64 { return x }},
	{"y", "y", func(_, y float64) float64 { return y }},
	{"xx", "x²/4", func(x, _ float64) float64 { return x * x / 4 }},
	{"yy", "y²/4", func(_, y float64) float64 { return y * y / 4 }},
	{"xy", "xy/4", func(x, y float64) float64 { return x * y / 4 }},
	{"sinx", "sin 2x", func(x, _ float64) float64 { return math.Sin(2 * x) }},
	{"siny", "sin 2y", func(_, y float64) float64 { return math.Sin(2 * y) }},
}

func (s *Setup) enabledInputs() []input {
	return slices.DeleteFunc(slices.Clone(allInputs), func(in input) bool { return !slices.Contains(s.Inputs, in.key) })
}

func (s *Setup) labels() Labels {
	if s.File != nil {
		return s.File.Labels
	}
	return findGenerator(s.Data).labels()
}

// classCount is 0 for regression.
func (s *Setup) classCount() int { return len(s.labels().Classes) }

func (s *Setup) isValidTarget(target float64) bool {
	if s.classCount() == 0 {
		return math.Abs(target) <= 1
	}
	return target == math.Trunc(target) && target >= 0 && target < float64(s.classCount())
}

func (s *Setup) validate() error {
	if s.File != nil {
		if err := s.File.validate(); err != nil {
			return err
		}
	} else if findGenerator(s.Data) == nil {
		return fmt.Errorf("unknown dataset %q", s.Data)
	}
	switch {
	case s.Noise < 0 || s.Noise > 100:
		return fmt.Errorf("noise is %d, expected 0 to 100", s.Noise)
	case s.Train < 5 || s.Train > 100:
		return fmt.Errorf("train is %d, expected 5 to 100", s.Train)
	case len(s.Added) > MaxAdded:
		return fmt.Errorf("%d points were added, expected at most %d", len(s.Added), MaxAdded)
	case len(s.Inputs) == 0 || len(s.enabledInputs()) != len(s.Inputs):
		return fmt.Errorf("inputs are %q, expected one or more of x, y, xx, yy, xy, sinx and siny", s.Inputs)
	case len(s.Layers) > MaxLayers || slices.ContainsFunc(s.Layers, func(layer []nn.Activation) bool { return len(layer) > MaxWidth }):
		return fmt.Errorf("the playground allows at most %d hidden layers of %d neurons", MaxLayers, MaxWidth)
	case !slices.Contains([]string{"none", "l1", "l2"}, s.Penalty):
		return fmt.Errorf("penalty is %q, expected none, l1 or l2", s.Penalty)
	case s.Optimizer == fit.Perceptron && s.classCount() != 2:
		return errors.New("the perceptron rule needs data with two classes")
	}
	for _, added := range s.Added {
		if max(math.Abs(added[0]), math.Abs(added[1])) > Extent || !s.isValidTarget(added[2]) {
			return fmt.Errorf("added point %v is outside the plane, or has an invalid target", added)
		}
	}
	return nil
}

// trainerConfig has no practical epoch limit, because the user decides when to stop.
func (s *Setup) trainerConfig() fit.Config {
	config := fit.Config{Optimizer: s.Optimizer, Rate: s.Rate, Batch: s.Batch, Epochs: 1_000_000, Precision: nn.F32, Seed: s.Seed}
	if s.Batch == 0 {
		config.Batch = MaxFilePoints + MaxAdded
	}
	switch s.Penalty {
	case "l1":
		config.L1 = s.Strength
	case "l2":
		config.L2 = s.Strength
	}
	if s.Optimizer == fit.Perceptron {
		config.Patience = perceptronPatience
	}
	return config.WithoutUnusedSettings()
}
