package playground

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/nn"
)

// maxFrameEpochs is the maximum number of epochs between two frames.
const maxFrameEpochs = 100

// run is a network in training. It is not safe for concurrent use.
type run struct {
	setup       Setup
	network     *nn.Network
	trainer     *fit.Trainer
	points      []Point
	train, test *nn.Batch
	grids       map[int]*nn.Batch // by resolution
}

// frame is the state of a run, ready to draw. A heatmap is a square with one byte per cell, row
// by row from the top left: 0 is the most negative value or the first class, and 255 the opposite.
type frame struct {
	// EpochCount is the number of epochs trained since the previous frame.
	EpochCount int `json:"epochCount"`
	// Outcome is the text of a fit.Outcome.
	Outcome string `json:"outcome"`
	// Params holds, for each layer, the weights [out, in] and then the biases.
	Params []float32 `json:"params"`
	Train  *score    `json:"train"`
	Test   *score    `json:"test"` // nil if there are no test points
	// Neurons has a heatmap for each hidden neuron, by layer, and Outputs one for each output.
	Neurons [][][]byte `json:"neurons"`
	Outputs [][]byte   `json:"outputs"`
	// Inputs and Points do not change in training, so only a frame of 0 epochs has them.
	Inputs map[string][]byte `json:"inputs,omitempty"`
	Points []Point           `json:"points,omitempty"`
}

type score struct {
	Loss     float64  `json:"loss"`
	Accuracy *float64 `json:"accuracy,omitempty"` // nil for regression
}

// newRun starts from params, or from the initial weights if params is nil. Close the run when done.
func newRun(setup Setup, params []float32) (*run, error) {
	network, err := setup.buildNetwork(params)
	if err != nil {
		return nil, err
	}
	r := &run{setup: setup, network: network, points: setup.loadPoints(), grids: map[int]*nn.Batch{}}
	byTest := map[bool][]Point{}
	for _, point := range r.points {
		byTest[point.Test] = append(byTest[point.Test], point)
	}
	r.train, r.test = newBatch(byTest[false], setup.enabledInputs()), newBatch(byTest[true], setup.enabledInputs())
	if r.trainer, err = fit.New(network, fit.InMemory(r.train), setup.trainerConfig(), fit.Options{Threads: 1}); err != nil {
		return nil, err
	}
	return r, nil
}

// canResume reports whether the run has this setup and these params, so that its optimizer state is valid.
func (r *run) canResume(setup Setup, params []float32) bool {
	return slices.Equal(r.network.Params, params) && reflect.DeepEqual(r.setup, setup)
}

func (r *run) close() { r.trainer.Close() }

// advance trains for epochCount epochs, or fewer if the optimizer stops, and renders a frame.
// A draft frame has output heatmaps of lower resolution.
func (r *run) advance(epochCount int, draft bool) (*frame, error) {
	if epochCount < 0 || epochCount > maxFrameEpochs {
		return nil, fmt.Errorf("epochCount is %d, expected 0 to %d", epochCount, maxFrameEpochs)
	}
	f := &frame{}
	for f.EpochCount < epochCount && !r.trainer.Done() {
		if r.trainer.Step() != nil { // With data in memory, the only error is a non-finite loss.
			return nil, r.newDivergenceError()
		}
		if r.trainer.Progress().EpochEnded {
			f.EpochCount++
		}
	}
	if r.network = r.trainer.Current(); r.trainer.Done() {
		r.network = r.trainer.Best()
	}
	f.Outcome, f.Params = r.trainer.Outcome().String(), r.network.Params

	runner := nn.Compile(r.network).NewRunner()
	f.Train, f.Test = r.evaluate(runner, r.train), r.evaluate(runner, r.test)
	if !mathx.IsFinite(f.Train.Loss) || f.Test != nil && !mathx.IsFinite(f.Test.Loss) {
		return nil, r.newDivergenceError()
	}
	resolution := outputResolution
	if draft {
		resolution = draftResolution
	}
	f.Outputs, f.Neurons = r.renderOutputs(runner, resolution), r.renderNeurons()
	if epochCount == 0 {
		f.Points, f.Inputs = r.points, renderInputs()
	}
	return f, nil
}

func (r *run) newDivergenceError() error {
	return fmt.Errorf("training diverged: the loss is too large to compute; choose a learning rate below %g or smaller weights, and reset", r.setup.Rate)
}

// evaluate returns nil for an empty batch.
func (r *run) evaluate(runner *nn.Runner, batch *nn.Batch) *score {
	if len(batch.Targets) == 0 {
		return nil
	}
	outputs, width := runner.Forward(batch), r.network.Spec.OutputCount()
	result := &score{Loss: r.network.Spec.ComputeLoss(outputs, batch)}
	if r.setup.classCount() == 0 {
		return result
	}
	correctCount := 0
	for row, target := range batch.Targets {
		probabilities := outputs[row*width:][:width]
		if width == 1 {
			probabilities = []float32{1 - probabilities[0], probabilities[0]}
		}
		if slices.Index(probabilities, slices.Max(probabilities)) == int(target) {
			correctCount++
		}
	}
	result.Accuracy = new(float64(correctCount) / float64(len(batch.Targets)))
	return result
}
