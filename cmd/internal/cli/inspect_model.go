package cli

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// modelSummary is what inspect shows of a model, and its --json.
type modelSummary struct {
	ID             string            `json:"id"`
	Parameters     int               `json:"parameters"`
	RowCount       int               `json:"rows"`
	HeldOutCount   int               `json:"held_out"`
	FoldCount      int               `json:"folds"`
	Members        []memberSummary   `json:"members"`
	Targets        []targetSummary   `json:"targets"`
	Columns        []features.Column `json:"columns"`
	Equations      []lamina.Equation `json:"equations,omitempty"`
	ResolvedConfig lamina.Config     `json:"recipe"`
}

type memberSummary struct {
	Shape      string        `json:"shape"`
	Depth      int           `json:"depth"`
	Weight     float64       `json:"weight"`
	Family     int           `json:"family"`
	Parameters int           `json:"parameters"`
	Layers     []lamina.Part `json:"layers"`
	Derived    []string      `json:"derived_inputs,omitempty"`
}

type targetSummary struct {
	Name               string             `json:"name"`
	Task               postprocess.Task   `json:"task"`
	Classes            []string           `json:"classes,omitempty"`
	Activation         nn.Activation      `json:"activation"`
	Loss               nn.Loss            `json:"loss"`
	InverseTemperature float64            `json:"sharpness,omitempty"`
	Positive           string             `json:"positive,omitempty"`
	Threshold          float64            `json:"threshold,omitempty"`
	NonNegative        bool               `json:"non_negative"`
	Intervals          bool               `json:"intervals"`
	Slopes             []lamina.EdgeSlope `json:"slopes,omitempty"`
	Scores             *metrics.Scores    `json:"scores,omitempty"`
}

func summarizeModel(model *lamina.Model) *modelSummary {
	t := &model.Training
	summary := &modelSummary{ID: model.ID(), RowCount: t.RowCount, HeldOutCount: t.ValidationRowCount, FoldCount: t.FoldCount, Columns: model.Schema.Columns, ResolvedConfig: model.Config}
	summary.Equations, _ = model.Equations() // Most networks have none.
	for _, m := range model.Members {
		member := memberSummary{Shape: m.Shape(), Depth: len(m.Network.Spec.Layers), Weight: m.Weight, Family: m.Family, Layers: m.Parts(), Derived: m.Encoder.NameDerivedInputs()}
		for _, part := range member.Layers {
			member.Parameters += part.Parameters()
		}
		summary.Members, summary.Parameters = append(summary.Members, member), summary.Parameters+member.Parameters
	}
	spec, output := &model.Members[0].Network.Spec, 0
	for i, head := range model.Heads {
		target := targetSummary{
			Name: head.Target, Task: head.Task(), Classes: head.Classes, Activation: spec.Layers[len(spec.Layers)-1].ActivationAt(output), Loss: spec.Heads[i].Loss,
			InverseTemperature: head.InverseTemperature, Threshold: head.Threshold, NonNegative: head.NonNegative, Intervals: head.Conformal != nil, Scores: t.Scores[head.Target],
			Slopes: model.ListEdgeSlopes(i),
		}
		if target.Task == postprocess.Binary {
			target.Positive = head.Classes[head.Positive]
		}
		summary.Targets, output = append(summary.Targets, target), output+head.OutputCount()
	}
	return summary
}

func inspectModel(console *Console, model *lamina.Model, asJSON bool) error {
	summary := summarizeModel(model)
	if asJSON {
		return console.PrintJSON(summary)
	}
	showNetworks(console, model, summary)
	showEquations(console, model.Schema, summary.Equations)
	console.Printf("\nColumns")
	showColumns(console, console.Out, model.Schema, math.MaxInt)
	console.Printf("\nOutputs")
	var outputs [][]string
	for _, target := range summary.Targets {
		name := target.Name
		for _, line := range target.describe() {
			outputs, name = append(outputs, []string{name, line}), ""
		}
	}
	console.WriteTable(console.Out, "l", outputs)
	showFallbacks(console, model)
	if model.Training.Scores != nil {
		console.Printf("")
		showTrainingScores(console, model)
	}
	console.Printf("\nModel id %s", summary.ID)
	return nil
}

func showFallbacks(console *Console, model *lamina.Model) {
	for _, f := range model.Fallbacks {
		var effects []string
		if f.Weights != nil {
			count := len(slices.DeleteFunc(slices.Clone(f.Weights), func(weight float64) bool { return weight == 0 }))
			effects = append(effects, "are predicted by "+phrase.Count(count, "network")+" selected for them")
		}
		if f.IntervalScales != nil {
			effects = append(effects, "get wider intervals")
		}
		console.Printf("  %s %s", f.Describe(), strings.Join(effects, " and "))
	}
}

// isInGroupWith separates a fallback's members, which have no weight, and its one-layer baseline from their family.
func (m *memberSummary) isInGroupWith(other *memberSummary) bool {
	return m.Family == other.Family && m.Depth == other.Depth && (m.Weight == 0) == (other.Weight == 0)
}

// showNetworks lists the layers of each family's first member; the rest differ at most in their inputs.
func showNetworks(console *Console, model *lamina.Model, summary *modelSummary) {
	if len(summary.Members) > 1 {
		console.Printf("An ensemble of %d networks with %d parameters, whose predictions are averaged.", len(summary.Members), summary.Parameters)
	}
	for first := 0; first < len(summary.Members); {
		member, end, weight := &summary.Members[first], first, 0.0
		for ; end < len(summary.Members) && member.isInGroupWith(&summary.Members[end]); end++ {
			weight += summary.Members[end].Weight
		}
		switch {
		case weight == 0 && end-first > 1:
			console.Printf("\nMembers %d to %d, only for fallbacks. The first:", first+1, end)
		case weight == 0:
			console.Printf("\nMember %d, only for a fallback:", first+1)
		case end-first > 1:
			console.Printf("\nMembers %d to %d, with %.0f%% of the weight. The first:", first+1, end, 100*weight)
		case len(summary.Members) > 1:
			console.Printf("\nMember %d, with %.0f%% of the weight:", end, 100*weight)
		}
		console.Printf("%s with %s.", model.Members[first].Notation(), phrase.Count(member.Parameters, "parameter"))
		showLayers(console, member.Layers)
		if member.Derived != nil {
			console.Printf("  Derived inputs:")
		}
		for _, name := range member.Derived {
			console.Printf("    %s", phrase.EscapeControls(name, ""))
		}
		if model.Training.RowCount > 0 {
			console.Printf("  %s", describeTrainer(model.Trainer(first).WithDefaults()))
		}
		first = end
	}
}

func showLayers(console *Console, parts []lamina.Part) {
	cells := [][]string{{"layer", "activation", "inputs", "outputs", "weights", "biases", "parameters"}}
	for _, p := range parts {
		activations, weights := strings.ReplaceAll(strings.Trim(fmt.Sprint(p.Activations), "[]"), " ", ", "), strconv.Itoa(p.Weights)
		if p.Norm > 0 {
			activations = "layer norm, " + activations
		}
		if p.Absent > 0 {
			weights += " of " + strconv.Itoa(p.Weights+p.Absent)
		}
		cells = append(cells, []string{p.Name, activations, strconv.Itoa(p.Inputs), strconv.Itoa(p.Outputs), weights, strconv.Itoa(p.Biases), strconv.Itoa(p.Parameters())})
	}
	console.WriteTable(console.Out, "llr", cells)
}

func describeTrainer(c fit.Config) string {
	if c.Epochs == 0 {
		return "Not trained: these are the initial weights."
	}
	text := "Trained by " + string(c.Optimizer)
	if c.Optimizer != fit.LBFGS {
		text += " at learning rate " + phrase.Digits(c.Rate, 3)
	}
	return text + " for up to " + phrase.Count(c.Epochs, "epoch") + "."
}

func (t *targetSummary) describe() []string {
	kind := "a number"
	if t.Classes != nil {
		kind = "one of " + phrase.List(t.Classes)
	}
	lines := []string{fmt.Sprintf("%s; %s output, %s loss", kind, t.Activation, t.Loss)}
	if t.InverseTemperature != 0 {
		lines = append(lines, "calibrated by temperature scaling, with inverse temperature "+phrase.Digits(t.InverseTemperature, 4))
	}
	if t.Threshold > 0 {
		lines = append(lines, fmt.Sprintf("%s when its probability is at least %s", t.Positive, phrase.Digits(t.Threshold, 4)))
	}
	for _, slope := range t.Slopes {
		lines = append(lines, describeEdgeSlope(slope))
	}
	if t.NonNegative {
		lines = append(lines, "never below 0; predict --allow-negative lifts that")
	}
	if t.Intervals {
		lines = append(lines, "has conformal intervals, for predict --interval")
	}
	return lines
}

func describeEdgeSlope(slope lamina.EdgeSlope) string {
	side := func(value float64) string {
		if value == 0 {
			return "constant"
		}
		return "slope " + phrase.Digits(value, 3)
	}
	if side(slope.Below) == side(slope.Above) {
		return fmt.Sprintf("past the training range of %s: %s", slope.Name, side(slope.Above))
	}
	return fmt.Sprintf("past the training range of %s: %s below, %s above", slope.Name, side(slope.Below), side(slope.Above))
}

func showEquations(console *Console, schema *features.Schema, equations []lamina.Equation) {
	const maxEquations = 24
	if equations == nil {
		return
	}
	console.Printf("\nEquation")
	var keys []string
	key := func(applies bool, text string) {
		if applies && !slices.Contains(keys, text) {
			keys = append(keys, text)
		}
	}
	for i, e := range equations[:min(len(equations), maxEquations)] {
		if e.Member > 0 && (i == 0 || equations[i-1].Member != e.Member) {
			console.Printf("  Member %d, with weight %s:", e.Member, phrase.Digits(e.Weight, 3))
		}
		for _, line := range wrapEquation(e) {
			console.Printf("  %s", phrase.EscapeControls(line, ""))
		}
		for _, term := range e.Terms {
			column := schema.Column(term.Column)
			isDate := !term.Condition && column != nil && column.Kind == features.Date
			key(isDate, "A date's trend is its days since 1970-01-01.")
			key(isDate && column.ClampsTrend(), "A trend is clamped to the training range.")
			shown := term.Condition && !term.Fallback && term.Coefficient != 0
			key(shown, "[...] is 1 when it holds and 0 when not. A category's levels are relative to its first.")
			key(shown && strings.HasSuffix(term.Name, "=(missing)"), "A missing number counts as 0, and its own term takes over.")
		}
		key(e.Activation == nn.Softmax, "A class's probability is exp(score) over the sum of exp(score) for all classes.")
	}
	key(len(equations) > maxEquations, fmt.Sprintf("--json has all %d equations.", len(equations)))
	for _, text := range keys {
		console.Printf("  %s", text)
	}
}

// wrapEquation gives a long equation a line for each term.
func wrapEquation(e lamina.Equation) []string {
	const maxWidth, maxTerms = 78, 60
	if text := e.String(); len(text) <= maxWidth {
		return []string{text}
	}
	left, terms, right := e.Text()
	if more := len(terms) - maxTerms; more > 1 {
		terms = slices.Replace(terms, maxTerms-1, len(terms)-1, fmt.Sprintf("(%d more terms, which --json lists)", more))
	}
	lines := []string{left + terms[0]}
	for _, term := range terms[1:] {
		lines = append(lines, " "+phrase.JoinTerms([]string{"", term}))
	}
	lines[len(lines)-1] += right
	return lines
}
