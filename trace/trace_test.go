package trace_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/configfile"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/trace"
)

func parseConfig(text string) lamina.Config {
	return testutil.Must(configfile.Read(strings.NewReader(text)))
}

func trainModel(t *testing.T, settings string) *lamina.Model {
	random, rows := rand.New(rand.NewPCG(1, 2)), [][]any{}
	for i := range 60 {
		a, b := random.NormFloat64(), 100+10*random.NormFloat64()
		rows = append(rows, []any{a, b, []string{"red", "green", "blue"}[i%3], 30 + 4*a + b/10, a > 0, []string{"u", "v", "w"}[random.IntN(3)]})
	}
	rows[0][0] = nil
	src := testutil.Must(table.FromRows("test", []string{"a", "b", "color", "y", "k", "c"}, rows))
	c := parseConfig("preset: plain\ninputs: [a, b, color]\ntargets: [y, k, c]\nhidden: [4, 3]\nactivation: tanh\nepochs: 3\noptimizer: sgd\nlr: 0.02").With(parseConfig(settings))
	model, _, err := lamina.Train(t.Context(), src, c, lamina.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func assertClose[A, B float32 | float64](t *testing.T, name string, got A, expected B, tolerance float64) {
	t.Helper()
	if !(math.Abs(float64(got)-float64(expected)) <= tolerance*max(1, math.Abs(float64(expected)))) {
		t.Errorf("%s is %v, expected %v", name, got, expected)
	}
}

var row = lamina.Row{"a": 0.7, "b": 93, "color": "green", "y": 44, "k": true, "c": "v"}

// Each traced value must follow from the others, and each gradient must match a finite difference.
func TestValuesMatchFormulasAndFiniteDifferences(t *testing.T) {
	for _, settings := range []string{
		"", "activation: [gelu, softplus]\nbias: false", "layer_norm: true", "waves: 2\nsoft_clip: 3\none_hot_max: 2\ncategory_width: 2",
		"heads: {y: {loss: poisson, weight: 2}, k: {loss: half-sum}, c: {loss: squared}}",
		"heads: {y: {loss: huber, output_activation: softplus}, k: {class_weights: {'true': 3}}, c: {loss: half-sum, output_activation: sigmoid}}\nlabel_smoothing: 0.1",
		"layers: [{neurons: [{name: p, reads: color, activation: elu}, {name: q, reads: [b, a]}]}, {neurons: [{reads: p}, {reads: q}]}, {width: 5}]",
	} {
		t.Run(settings, func(t *testing.T) {
			model := trainModel(t, settings)
			tr := testutil.Must(trace.Row(model, row, trace.Options{}))
			var inputs []float32
			for _, in := range tr.Inputs {
				inputs = append(inputs, in.Value)
			}
			for i, layer := range tr.Layers {
				var outputs []float32
				for n, neuron := range layer.Neurons {
					assertNeuronConsistent(t, &neuron, inputs)
					outputs = append(outputs, neuron.Output)
					assertClose(t, neuron.Name+"'s gradient", neuron.Gradient.Weights[0], estimateLossDerivative(model, i, n*len(inputs)+neuron.Sources[0]), 5e-3)
				}
				inputs = outputs
			}
			total := 0.0
			for _, part := range tr.Cost.Targets {
				total += part.Cost
			}
			assertClose(t, "the sum of the losses", total, tr.Cost.Total, 1e-5)
			if small := testutil.Must(trace.Row(model, row, trace.Options{Rate: 1e-4})).Step; small.Cost >= tr.Cost.Total {
				t.Errorf("a small step changed the loss from %v to %v", tr.Cost.Total, small.Cost)
			}
			testutil.Must(json.Marshal(tr))
			for _, section := range tr.Sections(trace.Style{}) {
				for _, cells := range section.Table {
					if len(cells) != len(section.Align) {
						t.Errorf("%s: %q does not fit %q", section.Title, cells, section.Align)
					}
				}
			}
		})
	}
}

func assertNeuronConsistent(t *testing.T, n *trace.Neuron, inputs []float32) {
	var sum float32
	if n.Bias != nil {
		sum = *n.Bias
		assertClose(t, n.Name+"'s new bias", *n.After.Bias, *n.Bias-0.02*n.Backward.Delta, 1e-6)
	}
	for k, source := range n.Sources {
		sum += n.Products[k]
		assertClose(t, n.Name+"'s gradient", n.Gradient.Weights[k], n.Backward.Delta*inputs[source], 1e-5)
		assertClose(t, n.Name+"'s new weight", n.After.Weights[k], n.Weights[k]-0.02*n.Gradient.Weights[k], 1e-6)
	}
	assertClose(t, n.Name+"'s sum", n.Sum, sum, 1e-5)
	if b := n.Backward; b.Slope != nil && n.Normalised == nil {
		assertClose(t, n.Name+"'s delta", b.Delta, *b.ByOutput**b.Slope, 1e-5)
	}
}

func estimateLossDerivative(model *lamina.Model, layer, link int) float64 {
	const epsilon = 2e-3
	computeLoss := func(by float32) float64 {
		d, member := model.Description, model.Members[0]
		member.Network = member.Network.Clone()
		member.Network.Weights(layer)[link] += by
		d.Members = []lamina.Member{member}
		return testutil.Must(trace.Row(testutil.Must(lamina.NewModel(d)), row, trace.Options{})).Cost.Total
	}
	return (computeLoss(epsilon) - computeLoss(-epsilon)) / (2 * epsilon)
}

func TestTracedPredictionMatchesPredictRow(t *testing.T) {
	model := trainModel(t, "folds: 3\ncalibrate: true\nlog_target: true")
	partial := lamina.Row{"a": nil, "b": 93, "color": "mauve", "k": false}
	tr := testutil.Must(trace.Row(model, partial, trace.Options{Member: 2}))
	for i, expected := range testutil.Must(model.PredictRow(partial)) {
		got := tr.Answers[i]
		if got.Label != expected.Label || len(got.Members) != 3 || (expected.Label != "" && fmt.Sprint(got.Values) != fmt.Sprint(expected.Probabilities)) {
			t.Errorf("traced %+v, predicted %+v", got, expected)
		}
	}
	y := tr.Answers[0]
	assertClose(t, "the member's prediction", y.Members[2].Values[0], y.Scale.InverseTransform(float64(y.Outputs[0])), 1e-5)
	assertClose(t, "the average", y.Average[0], y.Values[0], 1e-9)
	if len(tr.Cost.Targets) != 1 || tr.Layers[2].Neurons[0].Backward.Delta != 0 || len(tr.Notes) == 0 {
		t.Errorf("only k has a loss, and mauve needs a note: %+v %v", tr.Cost, tr.Notes)
	}
}

func TestOverflowIsAnError(t *testing.T) {
	model := testutil.Must(lamina.Build(parseConfig("inputs: x\ntargets: y\nlayers: [{weights: [[1e30]]}, {weights: [[1e30]]}]")))
	if tr, err := trace.Row(model, lamina.Row{"x": 1e9, "y": 1}, trace.Options{}); err == nil {
		t.Errorf("got %+v", tr)
	}
}

func TestMarkdownKeepsNamesAsText(t *testing.T) {
	c := lamina.Config{Inputs: []string{"a|b", "<img src=x>"}, Targets: []string{"1. [c](d)\x1b"}, Settings: lamina.Settings{Hidden: lamina.Widths{}}}
	tr := testutil.Must(trace.Row(testutil.Must(lamina.Build(c)), lamina.Row{"a|b": 1, "<img src=x>": 2}, trace.Options{}))
	var out strings.Builder
	if err := trace.Markdown(&out, tr.Sections(trace.Style{})); err != nil {
		t.Fatal(err)
	}
	for _, expected := range []string{`| a\|b | 1 |`, `| \<img src=x\> | 2 |`, "\n" + `1\. \[c\](d)\\x1b = `} {
		if !strings.Contains(out.String(), expected) {
			t.Errorf("no %s in\n%s", expected, &out)
		}
	}
}
