// Command gomlx times GoMLX's pure Go backend for `go run ./bench`. It is a module of its own, so
// that Lamina does not depend on GoMLX.
package main

import (
	"errors"
	"log"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/gobackend"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/autodiff"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/layers/activation"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/nn"
	"github.com/gomlx/gomlx/ml/train"
	"github.com/gomlx/gomlx/ml/train/loss"
	"github.com/gomlx/gomlx/ml/train/optimizer"
	"github.com/lamina/lamina/bench/internal/timing"
)

func main() {
	if err := timing.Serve(measureFastestStep); err != nil {
		log.Fatal(err)
	}
}

// measureFastestStep times derived and hand-written gradients, and keeps the faster.
func measureFastestStep(r timing.Request) (timing.Reply, error) {
	best := timing.Reply{Seconds: math.Inf(1), Version: "0.28.57"}
	var failures error
	for _, usesAutodiff := range []bool{false, true} {
		if seconds, err := timeStep(r, usesAutodiff); err != nil {
			failures = errors.Join(failures, err)
		} else {
			best.Seconds = min(best.Seconds, seconds)
		}
	}
	if math.IsInf(best.Seconds, 1) {
		return best, failures
	}
	return best, nil
}

func timeStep(r timing.Request, usesAutodiff bool) (float64, error) {
	options := ""
	if runtime.GOMAXPROCS(0) == 1 {
		options = "ops_sequential"
	}
	backend, err := gobackend.New(options)
	if err != nil {
		return 0, err
	}
	defer backend.Finalize()
	step, err := model.NewExec(backend, model.NewStore(), func(scope *model.Scope, x, y, rows *graph.Node) *graph.Node {
		return buildStep(scope, r.Widths[1:], graph.Gather(x, rows), graph.Gather(y, rows), usesAutodiff)
	})
	if err != nil {
		return 0, err
	}
	x, y := makeTable(r)
	var order []int32
	times, err := timing.MeasureMedians(r.Seconds/2, func() error {
		if len(order) == 0 {
			for _, row := range rand.Perm(r.Rows) {
				order = append(order, int32(row))
			}
		}
		rows := tensors.FromFlatDataAndDimensions(order[:r.Batch], r.Batch, 1)
		order = order[r.Batch:]
		meanLoss, err := step.Call1(x, y, rows)
		if err != nil {
			return err
		}
		return errors.Join(meanLoss.FinalizeAll(), rows.FinalizeAll())
	})
	if err != nil {
		return 0, err
	}
	return times[0], nil
}

// buildStep is the graph of one Adam step. It returns the loss.
func buildStep(scope *model.Scope, widths []int, x, y *graph.Node, usesAutodiff bool) *graph.Node {
	g := x.Graph()
	var inputs []*graph.Node
	var weights, biases []*model.Variable
	for i, width := range widths {
		if i > 0 {
			x = activation.Relu(x)
		}
		layer := scope.In("layer%d", i)
		inputs = append(inputs, x)
		weights = append(weights, layer.VariableWithShape("weights", shapes.Make(x.DType(), x.Shape().Dim(1), width)))
		biases = append(biases, layer.VariableWithShape("biases", shapes.Make(x.DType(), width)))
		x = nn.Dense(x, weights[i].NodeValue(g), biases[i].NodeValue(g), compute.DenseLayoutInputOutputs)
	}
	lossFunc := loss.SparseCategoricalCrossEntropyLogits
	if widths[len(widths)-1] == 1 {
		lossFunc = loss.MeanSquaredError
	}
	meanLoss := graph.ReduceAllMean(lossFunc([]*graph.Node{y}, []*graph.Node{x}))
	adam := optimizer.Adam().LearningRate(0.001).Done()
	if usesAutodiff {
		adam.UpdateGraph(scope, g, meanLoss)
		return meanLoss
	}

	delta, gradients := autodiff.Gradient(meanLoss, x)[0], map[*model.Variable]*graph.Node{}
	for i, input := range slices.Backward(inputs) {
		gradients[weights[i]], gradients[biases[i]] = graph.Einsum("ri,ro->io", input, delta), graph.ReduceSum(delta, 0)
		if i > 0 {
			delta = graph.Mul(graph.Einsum("ro,io->ri", delta, weights[i].NodeValue(g)), graph.Sign(input))
		}
	}
	var ordered []*graph.Node
	for v := range scope.IterVariables() {
		if gradient, ok := gradients[v]; ok {
			ordered = append(ordered, gradient)
		}
	}
	adam.(train.OptimizeWithGradients).UpdateGraphWithGradients(scope, ordered, meanLoss.DType())
	return meanLoss
}

func makeTable(r timing.Request) (x, y *tensors.Tensor) {
	normal := func(columns int) *tensors.Tensor {
		values := make([]float32, r.Rows*columns)
		for i := range values {
			values[i] = float32(rand.NormFloat64())
		}
		return tensors.FromFlatDataAndDimensions(values, r.Rows, columns)
	}
	outputs := r.Widths[len(r.Widths)-1]
	if outputs == 1 {
		return normal(r.Widths[0]), normal(1)
	}
	classes := make([]int32, r.Rows)
	for i := range classes {
		classes[i] = int32(i % outputs)
	}
	return normal(r.Widths[0]), tensors.FromFlatDataAndDimensions(classes, r.Rows, 1)
}
