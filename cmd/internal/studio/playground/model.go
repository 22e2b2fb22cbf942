package playground

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/trace"
)

// inputAxes returns the model's input columns. x and y have the names and units of the data.
func (s *Setup) inputAxes() (axes []Axis) {
	for _, in := range s.enabledInputs() {
		switch in.key {
		case "x":
			axes = append(axes, s.labels().X)
		case "y":
			axes = append(axes, s.labels().Y)
		default:
			axes = append(axes, Axis{Name: in.name, Scale: 1})
		}
	}
	return axes
}

// buildModel wraps the network in a model that takes and predicts values in the units of the data.
// Hidden neurons are named as on the page: a1, a2, ... in the first layer, then b1, b2, ...
func (s *Setup) buildModel(params []float32) (*lamina.Model, error) {
	network, err := s.buildNetwork(params)
	if err != nil {
		return nil, err
	}
	output, loss := s.outputLayer()
	labels, trainer := s.labels(), s.trainerConfig()
	config := lamina.Config{Targets: []string{labels.Target.Name}, Task: "regression"}
	if labels.Classes != nil {
		config.Task, config.Heads = "", map[string]lamina.HeadConfig{labels.Target.Name: {Classes: labels.Classes}}
	}
	config.OutputActivation, config.Loss, config.Optimizer = output.ActivationAt(0), loss, s.Optimizer
	config.Rate, config.L1, config.L2 = nilIfZero(trainer.Rate), nilIfZero(trainer.L1), nilIfZero(trainer.L2)
	for _, axis := range s.inputAxes() {
		config.Inputs = append(config.Inputs, axis.Name)
	}
	// The names stay out of the config, which would reject one that is also a column's name.
	names := make([][]string, len(s.Layers), len(s.Layers)+1)
	for i, activations := range s.Layers {
		var layer lamina.Layer
		for neuron, activation := range activations {
			layer.Neurons = append(layer.Neurons, lamina.Neuron{Activation: activation})
			names[i] = append(names[i], fmt.Sprintf("%c%d", 'a'+i, neuron+1))
		}
		config.Layers = append(config.Layers, layer)
	}
	config.Layers = append(config.Layers, lamina.Layer{Width: output.Width})
	untrained, err := lamina.Build(config)
	if err != nil {
		return nil, err
	}

	description := untrained.Description
	member := &description.Members[0]
	member.Network, member.Neurons = network, append(names, make([]string, output.Width))
	for i, axis := range s.inputAxes() {
		member.Encoder.Numbers[i].Center, member.Encoder.Numbers[i].Scale, member.Encoder.Numbers[i].Fill = axis.Center, axis.Scale, axis.Center
	}
	member.Encoder.Targets[0] = features.TargetScale{Center: labels.Target.Center, Scale: labels.Target.Scale}
	return lamina.NewModel(description)
}

func nilIfZero(value float64) *float64 {
	if value == 0 {
		return nil
	}
	return &value
}

// formatRow returns the names and cells of the model's inputs and target for point.
func (s *Setup) formatRow(point Point) (names, cells []string) {
	addNumber := func(axis Axis, value float64) {
		// 12 digits drop the rounding error of the conversion to plane coordinates and back.
		names, cells = append(names, axis.Name), append(cells, strconv.FormatFloat(axis.Center+axis.Scale*value, 'g', 12, 64))
	}
	axes, labels := s.inputAxes(), s.labels()
	for i, in := range s.enabledInputs() {
		addNumber(axes[i], in.compute(point.X, point.Y))
	}
	if labels.Classes != nil {
		return append(names, labels.Target.Name), append(cells, labels.Classes[int(point.Target)])
	}
	addNumber(labels.Target, point.Target)
	return names, cells
}

// pointTrace holds the sections that lamina trace prints, split after the prediction.
type pointTrace struct {
	Forward  []trace.Section `json:"forward"`
	Backward []trace.Section `json:"backward"`
}

func (s *Setup) tracePoint(params []float32, point Point) (*pointTrace, error) {
	model, err := s.buildModel(params)
	if err != nil {
		return nil, err
	}
	if s.classCount() > 0 && !s.isValidTarget(point.Target) {
		return nil, fmt.Errorf("the data has no class %v", point.Target)
	}
	row := lamina.Row{}
	names, cells := s.formatRow(point)
	for i, name := range names {
		row[name] = cells[i]
	}
	result, err := trace.Row(model, row, trace.Options{})
	if err != nil {
		return nil, err
	}
	sections := result.Sections(trace.Style{All: true, Digits: 4})
	forwardCount := 1 + len(result.Layers) + 1 // the inputs, each layer and the prediction
	return &pointTrace{sections[:forwardCount], sections[forwardCount:]}, nil
}

func (s *Setup) exportModel(params []float32) ([]byte, error) {
	model, err := s.buildModel(params)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	_, err = model.WriteTo(&file)
	return file.Bytes(), err
}

// exportPoints returns a CSV file with the columns of the exported model, derived inputs included.
func (s *Setup) exportPoints() ([]byte, error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	header, _ := s.formatRow(Point{})
	cellsByColumn, points := make([][]string, len(header)), s.loadPoints()
	for _, point := range points {
		_, cells := s.formatRow(point)
		for i, cell := range cells {
			cellsByColumn[i] = append(cellsByColumn[i], cell)
		}
	}
	chunk := &table.Chunk{Rows: len(points)}
	for _, cells := range cellsByColumn {
		chunk.Columns = append(chunk.Columns, table.TextColumn(cells))
	}
	var file bytes.Buffer
	writer, err := table.NewWriter(&file, "csv", header) // It escapes labels that a spreadsheet would evaluate.
	if err == nil {
		err = errors.Join(writer.Write(chunk), writer.Close())
	}
	return file.Bytes(), err
}
