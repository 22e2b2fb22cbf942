// Package lamina trains and runs feed-forward neural networks on tables and images.
//
// A table goes into [Train] with a [Config]; a [Model] comes out. The model holds
// everything between a cell and a prediction: column types, scalers, categories, the
// networks, calibration and limits. It predicts in the units and labels of the
// training file, from a whole table ([Model.Predict]), from one named row
// ([Model.PredictRow]) or from reusable buffers ([Predictor]).
//
// This package links only the standard library and golang.org/x. Formats beyond
// text register themselves when their package under table/ is imported. Packages nn
// and fit work alone on plain float32 slices.
package lamina

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/histogram"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/modelfile"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// Model turns column values into predictions. It comes from Train, Load, Build or NewModel.
// Any number of goroutines may use it at once, as long as none writes to its fields.
type Model struct {
	Description

	id         func() string
	compiled   func() compiledMembers
	reference  *histogram.Reference // of Profile, or empty
	predictors sync.Pool
	streamers  sync.Pool
}

// compiledMembers are the members laid out for the kernels.
type compiledMembers struct {
	transform *features.EnsembleTransform
	networks  []*nn.Compiled
}

// Description is a model as plain data. Saving, export and import all work from it.
//
// For each member, a row is encoded, run through the network and unscaled. The
// members' predictions are averaged by weight, and each head then postprocesses its own.
type Description struct {
	Schema *features.Schema `json:"schema"`
	// Heads follow the order of Schema.Targets and of each network's heads.
	Heads   postprocess.Heads `json:"heads"`
	Members []Member          `json:"members"`
	// Fallbacks give other member weights and wider intervals to rows unlike the training rows.
	Fallbacks postprocess.Fallbacks `json:"fallbacks,omitempty"`
	// Metadata is stored for other programs, and has no effect on predictions.
	Metadata map[string]string `json:"metadata,omitempty"`
	// Config is the resolved config that trained the model.
	Config   Config   `json:"recipe"`
	Training Training `json:"training"`
	// Profile has the histograms that package drift compares with. It is nil if the model was not trained on a table.
	Profile *histogram.Profile `json:"profile,omitempty"`
}

// Member is one network of a model, with the encoder fitted on its training rows.
type Member struct {
	// Weight is the member's fraction of the average; the weights add up to 1.
	Weight float64 `json:"weight"`
	// Family indexes the config's families.
	Family  int               `json:"family"`
	Encoder *features.Encoder `json:"encoder"`
	Network *nn.Network       `json:"-"`
	// Neurons holds, for each layer, the names that a config gave; "" where it gave none.
	Neurons [][]string `json:"neurons,omitempty"`
}

// NewModel checks a description and makes it ready to predict. The model keeps d's
// slices and pointers.
func NewModel(d Description) (*Model, error) {
	if err := d.validate(); err != nil {
		return nil, err
	}
	d.Heads = slices.Clone(d.Heads)
	for i := range d.Heads {
		if head := d.Members[0].Network.Spec.Heads[i]; head.Loss == nn.Quantile {
			d.Heads[i].Quantile = cmp.Or(valueOf(d.Config.Heads[d.Heads[i].Target].Quantile), float64(head.Param), 0.5)
		}
	}
	m := &Model{Description: d}
	if err := m.bindProfile(); err != nil {
		return nil, err
	}
	m.id = sync.OnceValue(func() string {
		_, id, _ := m.encode() // A valid description always encodes.
		return id
	})
	m.compiled = sync.OnceValue(func() compiledMembers {
		transforms, networks := make([]*features.Transform, len(d.Members)), make([]*nn.Compiled, len(d.Members))
		_ = jobs.Each(context.Background(), 0, len(networks), func(_ context.Context, i, _ int) error { // No job fails.
			transforms[i], networks[i] = d.Members[i].Encoder.NewTransform(d.Schema), nn.Compile(nn.FoldCategories(d.Members[i].Network))
			return nil
		})
		return compiledMembers{features.NewEnsembleTransform(transforms), networks}
	})
	m.predictors.New = func() any { return m.NewPredictor() }
	m.streamers.New = func() any { return &streamer{Predictor: m.NewPredictor()} }
	return m, nil
}

func (m *Model) bindProfile() (err error) {
	m.reference, err = cmp.Or(m.Profile, &histogram.Profile{}).Bind(m.Schema, m.Heads)
	return err
}

// ID is the SHA-256 of the model's file, in hex, with the id field itself zeroed.
func (m *Model) ID() string { return m.id() }

// Parameters counts the learned numbers of all members.
func (d *Description) Parameters() int {
	count := 0
	for _, member := range d.Members {
		for _, part := range member.Parts() {
			count += part.Parameters()
		}
	}
	return count
}

// Settings returns the resolved settings that trained a member.
func (d *Description) Settings(member int) Settings {
	if distillation := d.Training.Distillation; distillation != nil {
		return distillation.Settings
	}
	families := d.Config.families()
	return families[d.Members[member].Family%len(families)]
}

func (d *Description) validate() error {
	if d.Schema == nil || len(d.Members) == 0 || len(d.Heads) == 0 {
		return errors.New("a model needs a schema, a member and a head")
	}
	if err := d.Schema.Validate(); err != nil {
		return err
	}
	targets := d.Schema.Targets()
	if len(targets) != len(d.Heads) {
		return fmt.Errorf("%d heads for %d targets", len(d.Heads), len(targets))
	}
	for i := range d.Heads {
		err := d.Heads[i].Validate(targets[i])
		if conformal := d.Heads[i].Conformal; err == nil && conformal != nil {
			err = conformal.ValidateFactors(d.Schema)
		}
		if err != nil {
			return fmt.Errorf("head %q: %w", d.Heads[i].Target, err)
		}
	}
	if s := d.Training.Sketch; s != nil && !s.IsValid() {
		return errors.New("the sketch of the training rows is malformed")
	}
	for i := range d.Fallbacks {
		if err := d.Fallbacks[i].Validate(d.Schema, len(d.Members), len(d.Heads)); err != nil {
			return fmt.Errorf("fallback %d: %w", i, err)
		}
	}
	total := 0.0
	for i := range d.Members {
		if err := d.validateMember(&d.Members[i]); err != nil {
			return fmt.Errorf("member %d: %w", i, err)
		}
		total += d.Members[i].Weight
	}
	if !(math.Abs(total-1) < 1e-6) {
		return fmt.Errorf("the members' weights add up to %v, not 1", total)
	}
	return nil
}

func (d *Description) validateMember(m *Member) error {
	if m.Encoder == nil || m.Network == nil || m.Weight < 0 || m.Family < 0 {
		return errors.New("it needs an encoder, a network and a weight of 0 or more")
	}
	spec := &m.Network.Spec
	if err := cmp.Or(spec.Validate(), m.Encoder.Validate(d.Schema)); err != nil {
		return err
	}
	type count struct {
		name             string
		actual, expected int
	}
	counts := []count{
		{"numeric inputs", spec.Numbers, m.Encoder.NumericInputCount()},
		{"category inputs", len(spec.Categories), len(m.Encoder.Categories)},
		{"bags", len(spec.Bags), len(m.Encoder.Texts)},
		{"heads", len(spec.Heads), len(d.Heads)},
		{"target scales", len(m.Encoder.Targets), len(d.Heads)},
		{"parameters", len(m.Network.Params), spec.ParamCount()},
	}
	for i := range min(len(spec.Categories), len(m.Encoder.Categories)) {
		counts = append(counts, count{"levels of " + m.Encoder.Categories[i].Name, spec.Categories[i].LevelCount, m.Encoder.Categories[i].LevelCount})
	}
	for i := range min(len(spec.Bags), len(m.Encoder.Texts)) {
		counts = append(counts, count{"tokens of " + m.Encoder.Texts[i].Name, spec.Bags[i].TokenCount, m.Encoder.Texts[i].TokenCount()})
	}
	for i := range min(len(spec.Heads), len(d.Heads)) {
		counts = append(counts, count{"outputs for " + d.Heads[i].Target, spec.Heads[i].Width, d.Heads[i].OutputCount()})
	}
	for _, c := range counts {
		if c.actual != c.expected {
			return fmt.Errorf("network has %d %s, expected %d", c.actual, c.name, c.expected)
		}
	}
	if !modelfile.AllFinite(m.Network.Params) {
		return errors.New("a weight is not a finite number")
	}
	return nil
}

// InputColumns names the columns that the model reads.
func (d *Description) InputColumns() []string {
	var names []string
	for _, column := range d.Schema.Inputs() {
		names = append(names, column.Name)
	}
	return names
}

// Targets names the columns that the model predicts.
func (d *Description) Targets() []string {
	var names []string
	for _, head := range d.Heads {
		names = append(names, head.Target)
	}
	return names
}

// Build makes an untrained model from a config alone, such as one whose weights are
// written out. The config names its targets and its inputs, which are unscaled numbers.
// A sigmoid, step or softmax output makes a class target, labeled 0, 1, ... unless
// the config gives the classes.
func Build(c Config) (*Model, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	inputs := []string(c.Inputs)
	if inputs == nil {
		inputs = train.ColumnsRead(convertLayers(c.Layers))
	}
	if len(inputs) == 0 || len(c.Targets) == 0 {
		return nil, configErrorf("with no data, the config must name its inputs and targets")
	}
	var columns []features.Column
	encoder := &features.Encoder{}
	for slot, name := range inputs {
		if cmp.Or(c.Types[name], features.Number) != features.Number {
			return nil, configErrorf("with no data, every input is a number, and %q is a %s; train on a table instead", name, c.Types[name])
		}
		columns = append(columns, features.Column{Name: name, Kind: features.Number, Role: features.Input})
		encoder.Numbers = append(encoder.Numbers, features.NumberInput{Name: name, Column: name, Slot: slot, Scale: 1})
	}
	for t := range c.Targets {
		columns = append(columns, c.newTargetColumn(t))
		encoder.Targets = append(encoder.Targets, features.TargetScale{Scale: 1})
	}
	schema, err := features.NewSchema(columns)
	if err != nil {
		return nil, configErrorf("%v", err)
	}
	c.Preset, c.Scaling, c.Validation, c.Folds, c.Members = Plain, "none", new(0.0), nil, nil
	resolved, err := resolve(c, problem{schema: schema, rowCount: 1, revision: train.LatestRevision})
	if err != nil {
		return nil, err
	}
	setup := newSetup(&resolved, schema, nil)
	m, err := setup.NewMember(train.Job{}, encoder, 1)
	if err != nil {
		return nil, err
	}
	member := Member{Weight: 1, Encoder: m.Encoder, Network: m.Network, Neurons: m.Neurons}
	return NewModel(Description{Schema: schema, Heads: setup.Heads(), Members: []Member{member}, Config: resolved})
}

func (c *Config) newTargetColumn(t int) features.Column {
	head := c.head(c.Targets[t])
	activation := cmp.Or(head.OutputActivation, c.wiredOutputActivation(t, len(c.Targets)))
	column := features.Column{Name: c.Targets[t], Kind: features.Number, Role: features.Target, Slot: t}
	isBounded := slices.Contains([]nn.Activation{nn.Sigmoid, nn.Step, nn.Softmax}, activation)
	if head.Task == regression || (head.Task == "" && head.Classes == nil && !isBounded) {
		return column
	}
	column.Kind, column.Levels = features.Category, slices.Clone(head.Classes)
	if column.Levels == nil {
		classes := 2
		if len(c.Layers) > 0 && len(c.Targets) == 1 {
			outputs, _ := convertLayers(c.Layers)[len(c.Layers)-1].ExpandNeurons(1) // Wiring reports any error.
			classes = max(2, len(outputs))
		}
		for class := range classes {
			column.Levels = append(column.Levels, strconv.Itoa(class))
		}
	}
	slices.Sort(column.Levels)
	return column
}
