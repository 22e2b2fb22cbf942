package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/phrase"
	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
)

// Options supply what a graph does not state.
type Options struct {
	// Columns name the inputs, in order. By default they are c1, c2 and so on, or the
	// graph's own names if it has an input for each.
	Columns []string
	// Targets name what is predicted. The default is y, or y1, y2 and so on.
	Targets []string
	// Classes label a classifier's outputs, in order; a single output is the second of
	// two classes. The default is the graph's own labels, or 0, 1 and so on.
	Classes []string
	// Task is "classification" or "regression". By default a network is a classifier
	// if it has Classes or ends in a softmax, a sigmoid or a label.
	Task string
	// Image applies to a network whose input is an image.
	Image ImageOptions
	// Note, if set, is called with each assumption that the user should check.
	Note func(string)
	// Files holds the weights that the model keeps in other files.
	Files fs.FS
}

// ImportFile is Import for a file, whose external data may be in the same directory.
func ImportFile(path string, o Options) (*lamina.Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// os.Root rejects symlinks that leave the directory.
	if directory, err := os.OpenRoot(filepath.Dir(path)); err == nil {
		defer directory.Close()
		o.Files = directory.FS()
	}
	model, err := Import(file, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return model, nil
}

// Import reads a chain of dense layers as a model that can predict and train further.
func Import(r io.Reader, o Options) (*lamina.Model, error) {
	if !slices.Contains([]string{"", classification, regression}, o.Task) {
		return nil, fmt.Errorf("the task is %s or %s, not %q", classification, regression, o.Task)
	}
	file, length, err := readFile(r)
	if err != nil {
		return nil, err
	}
	im := &importer{files: o.Files, budget: budget(baseBudget + valuesPerByte*length), values: map[string]any{}}
	if err := im.runGraph(file); err != nil {
		return nil, err
	}
	result, err := im.findOutputChain(file.Graph.Output)
	if err != nil {
		return nil, err
	}
	return im.buildModel(result, o)
}

// importer evaluates a graph symbolically, on a batch of one row.
type importer struct {
	files         fs.FS
	externalBytes int64 // bytes read from them
	budget        budget
	values        map[string]any
	columns       []graphColumn
	rowShape      []int // of the graph's input, if it has only one
	classes       []string
	isClassifier  bool // the graph shows that it is a classifier
}

func (im *importer) runGraph(file *pb.ModelProto) (err error) {
	known := listOperators()
	if err := checkOperators(file, known); err != nil {
		return err
	}
	for _, t := range file.Graph.Initializer {
		if im.values[t.GetName()], err = im.decodeTensor(t); err != nil {
			return fmt.Errorf("tensor %q: %w", t.GetName(), err)
		}
	}
	if err := im.declareInputs(file.Graph.Input); err != nil {
		return err
	}
	for i, node := range file.Graph.Node {
		if err := im.applyNode(node, known[node.GetOpType()]); err != nil {
			return fmt.Errorf("%s (node %q): %w", node.GetOpType(), cmp.Or(node.GetName(), strconv.Itoa(i+1)), err)
		}
	}
	return nil
}

func checkOperators(file *pb.ModelProto, known map[string]func(*nodeCall) (any, error)) error {
	if file.GetProducerName() == producer {
		return errors.New("it was exported by Lamina, and only the .lamina file that it came from can be loaded")
	}
	var unknown []string
	for _, node := range file.Graph.Node {
		if !slices.Contains([]string{"", "ai.onnx", mlDomain}, node.GetDomain()) {
			unknown = append(unknown, node.GetDomain()+"."+node.GetOpType())
		} else if known[node.GetOpType()] == nil {
			unknown = append(unknown, node.GetOpType())
		}
	}
	if slices.Sort(unknown); unknown != nil {
		return fmt.Errorf("it uses %s, which Lamina cannot import: it takes a chain of dense layers", phrase.List(slices.Compact(unknown)))
	}
	return nil
}

// declareInputs gives each value of a row of the graph's inputs a column.
func (im *importer) declareInputs(valueInfos []*pb.ValueInfoProto) error {
	var names []string
	for _, valueInfo := range valueInfos {
		if im.values[valueInfo.GetName()] != nil {
			continue // Old files list their weights as inputs too.
		}
		dims := valueInfo.GetType().GetTensorType().GetShape().GetDim()
		shape := mapSlice(dims, func(d *pb.TensorShapeProto_Dimension) int { return max(0, clampToInt(toFloat64(d.GetDimValue()))) })
		if len(shape) == 0 || len(shape) > maxRank || slices.Contains(shape[1:], 0) {
			return fmt.Errorf("input %q does not state the size of a row", valueInfo.GetName())
		}
		shape[0] = max(shape[0], 1)
		row := shape[min(1, len(shape)-1):]
		if im.budget.reserve(shape...) != nil || len(im.columns)+elementCount(row) > maxWidth {
			return fmt.Errorf("input %q is too large: a row may have %d values", valueInfo.GetName(), maxWidth)
		}
		if im.rowShape = nil; names == nil {
			im.rowShape = row
		}
		dataType := pb.TensorProto_DataType(valueInfo.GetType().GetTensorType().GetElemType())
		column := graphColumn{isText: dataType == pb.TensorProto_STRING, isInteger: strings.Contains(dataType.String(), "INT")}
		inputs := make([]input, elementCount(row))
		for i := range inputs {
			inputs[i] = input{slot: len(im.columns), fill: math.NaN()}
			column.name = "c" + strconv.Itoa(len(im.columns)+1)
			im.columns = append(im.columns, column)
		}
		im.values[valueInfo.GetName()], names = &symbol{chain: newChain(inputs, nil, len(inputs)), shape: shape}, append(names, valueInfo.GetName())
	}
	if len(names) > 1 && len(names) == len(im.columns) {
		for i, name := range names {
			im.columns[i].name = name
		}
	}
	return nil
}

func (im *importer) applyNode(node *pb.NodeProto, operator func(*nodeCall) (any, error)) error {
	c := &nodeCall{importer: im, node: node}
	for _, name := range node.Input {
		value := im.values[name]
		if value == nil && name != "" {
			return fmt.Errorf("it reads %q, which nothing before it gives", name)
		}
		// An operator's work is in proportion to its inputs.
		work := elementCount(shapeOf(value))
		if f, ok := value.(*symbol); ok {
			work = f.chain.width() + len(samplePoints())
		}
		if err := im.budget.reserve(work); err != nil {
			return err
		}
		c.args = append(c.args, value)
	}
	result, err := operator(c)
	if err != nil {
		return err
	}
	results, several := result.([]any)
	if !several {
		results = []any{result}
	}
	for i, name := range node.Output[:min(len(results), len(node.Output))] {
		if name != "" {
			im.values[name] = results[i]
		}
	}
	return nil
}

// findOutputChain finds the one chain that the graph's outputs come from.
func (im *importer) findOutputChain(valueInfos []*pb.ValueInfoProto) (*chain, error) {
	var predictions, labels []*chain
	for _, valueInfo := range valueInfos {
		switch x := im.values[valueInfo.GetName()].(type) {
		case *symbol:
			resolved, err := x.resolveChain(&im.budget)
			if err != nil {
				return nil, fmt.Errorf("output %q: %w", valueInfo.GetName(), err)
			}
			predictions = append(predictions, resolved)
		case *classProbabilities:
			predictions, im.isClassifier = append(predictions, x.scores), true
		case *labelValue:
			labels, im.isClassifier = append(labels, x.scores), true
		}
		if len(predictions) > 1 {
			return nil, errors.New("it has several outputs, and Lamina's networks are one chain of layers; export it with one")
		}
	}
	if predictions = append(predictions, labels...); len(predictions) == 0 {
		return nil, errors.New("no output of it depends on its inputs")
	}
	return predictions[0], nil
}
