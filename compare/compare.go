// Package compare evaluates a new model against an old one on the same rows.
//
// Scores are paired, so per-row difficulty cancels and a small real difference is detectable where two
// separate evaluations would hide it in their noise.
package compare

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

// Options adjust a comparison.
type Options struct {
	// Metric is the one of metrics.Names that gives the verdict, for the targets that have
	// it. The default is the one in the new model's config, or else pinball, rmse or log_loss;
	// decisions and interval coverage are then checked too.
	Metric string
	// AllowOverlap accepts a new model that was trained on some of the rows.
	AllowOverlap bool
	// AllowIncompatible accepts a new model that needs inputs that clients of the old one do not send.
	AllowIncompatible bool
	// Threads is the maximum thread count; 0 means all cores.
	Threads int
}

// A Verdict says on which side of zero the confidence interval of a difference lies.
type Verdict string

// The verdicts.
const (
	Better  Verdict = "better"
	Worse   Verdict = "worse"
	Unclear Verdict = "unclear"
	Same    Verdict = "same"
)

// Result is the comparison of two models.
type Result struct {
	Old      string   `json:"old"` // the models' ids
	New      string   `json:"new"`
	RowCount int      `json:"rows"`
	Targets  []Target `json:"targets"`
	Schema   []Change `json:"schema"`
	// Overlap is the estimated fraction of the rows that each model was trained on.
	Overlap struct {
		Old float64 `json:"old"`
		New float64 `json:"new"`
	} `json:"overlap"`
	// Worse lists the reasons to reject the new model. It is empty if the model may replace the old one.
	Worse []string `json:"worse"`
	Notes []string `json:"notes,omitempty"`
}

// Target compares the predictions for a target that both models have.
type Target struct {
	Name string `json:"name"`
	// RowCount is the number of labeled rows.
	RowCount int `json:"rows"`
	// Verdict is that of the score named Metric.
	Metric  string  `json:"metric"`
	Verdict Verdict `json:"verdict"`
	Scores  []Score `json:"scores"`
	// Coverage compares how often the 90% prediction intervals contain the label, if both models have them.
	Coverage *Score `json:"coverage,omitempty"`
	// A class target has Decisions and a numeric one has Shift. Both include unlabeled rows.
	Decisions *Decisions `json:"decisions,omitempty"`
	Shift     *Shift     `json:"shift,omitempty"`
}

// Score is one metric of both models. Low and High bound the 95% confidence interval of Difference,
// which is New minus Old.
type Score struct {
	Metric     string  `json:"metric"`
	Old        float64 `json:"old"`
	New        float64 `json:"new"`
	Difference float64 `json:"difference"`
	Low        float64 `json:"low"`
	High       float64 `json:"high"`
	Verdict    Verdict `json:"verdict"`
}

// Models compares two models on a table that has the inputs and targets of both. It holds
// a few numbers for each row, but not the table.
func Models(ctx context.Context, older, newer *lamina.Model, src table.Source, o Options) (*Result, error) {
	r := &Result{Old: older.ID(), New: newer.ID(), Schema: diffSchemas(older.Schema, newer.Schema), Worse: []string{}}
	var shared []*targetPair
	for i := range older.Heads {
		old := &older.Heads[i]
		if index := findHead(newer, old); index >= 0 {
			t := newTargetPair(older.Schema.Column(old.Target), [2]*postprocess.Head{old, &newer.Heads[index]}, [2]int{i, index})
			t.quantile = newer.Heads[index].Quantile
			shared = append(shared, t)
		}
	}
	if len(shared) == 0 {
		return nil, fmt.Errorf("the models have no target of the same name and kind: the old one predicts %s, and the new one %s",
			phrase.List(older.Targets()), phrase.List(newer.Targets()))
	}
	for side, model := range []*lamina.Model{older, newer} {
		notes, overlap, err := collectOutcomes(ctx, model, side, shared, src, o.Threads)
		if err != nil {
			return nil, fmt.Errorf("the %s model: %w", sideNames[side], err)
		}
		*[]*float64{&r.Overlap.Old, &r.Overlap.New}[side] = overlap
		if r.Notes = append(r.Notes, notes...); overlap > 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("the %s model was trained on %s, which inflates its scores; compare on rows that neither has seen", sideNames[side], describeOverlap(overlap)))
		}
	}
	r.Notes, r.RowCount = slices.Concat(src.Info().Notes, r.Notes), len(shared[0].outcomes[0])
	if len(shared[0].outcomes[1]) != r.RowCount {
		return nil, fmt.Errorf("%s changed while it was being read", src.Name())
	}
	for _, t := range shared {
		result, err := t.compareScores(o.Metric, newer.Config.Metric)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", src.Name(), err)
		}
		r.Targets = append(r.Targets, result)
	}
	r.Worse = append(r.Worse, r.listFailures(older, newer, &o)...)
	if o.Metric != "" && !slices.ContainsFunc(r.Targets, func(t Target) bool { return t.Metric == o.Metric }) {
		var names []string
		for _, score := range r.Targets[0].Scores {
			names = append(names, score.Metric)
		}
		return nil, fmt.Errorf("there is no score %q for these targets and rows; %q has %s", o.Metric, r.Targets[0].Name, strings.Join(names, ", "))
	}
	return r, nil
}

// compareScores scores both models, and takes its verdict from the first of the metrics that applies.
func (t *targetPair) compareScores(preferred ...string) (Target, error) {
	result := Target{Name: t.heads[0].Target}
	t.alignLabels()
	estimates := t.estimateRegressionMetrics
	if t.labels == nil {
		result.Shift = t.measureShift()
	} else {
		result.Decisions, estimates = t.countDecisions(), t.estimateClassificationMetrics
	}
	var sides [2]map[string]estimate
	for side, outcomes := range t.outcomes {
		outcomes = slices.DeleteFunc(outcomes, func(o outcome) bool { return math.IsNaN(o.label) })
		result.RowCount, sides[side] = len(outcomes), estimates(outcomes)
	}
	for _, metric := range metrics.Names() {
		if score, ok := compareEstimates(metric, sides[0][metric], sides[1][metric]); ok {
			result.Scores = append(result.Scores, score)
		}
	}
	if score, ok := compareEstimates(coverageMetric, sides[0][coverageMetric], sides[1][coverageMetric]); ok {
		result.Coverage = &score
	}
	for _, metric := range append(preferred, "pinball", "rmse", "log_loss") {
		if index := slices.IndexFunc(result.Scores, func(s Score) bool { return s.Metric == metric }); index >= 0 {
			result.Metric, result.Verdict = metric, result.Scores[index].Verdict
			return result, nil
		}
	}
	return result, fmt.Errorf("a comparison needs at least two rows with a value of %q that the models can be scored on", result.Name)
}

// compareEstimates computes the paired difference of two estimates. It reports false if either is
// undefined.
func compareEstimates(metric string, older, newer estimate) (Score, bool) {
	rows := len(older.influence)
	if rows < 2 || len(newer.influence) != rows {
		return Score{}, false
	}
	variance := 0.0
	for row, influence := range older.influence {
		d := newer.influence[row] - influence
		variance += d * d
	}
	difference, margin := newer.value-older.value, studentTQuantile(rows-1)*math.Sqrt(variance*float64(rows)/float64(rows-1))
	s := Score{metric, older.value, newer.value, difference, difference - margin, difference + margin, Unclear}
	// Kernels differ in a float32's last digit, which must not fail a release.
	if rounding := 1e-6 * math.Abs(older.value); math.Abs(difference)+margin <= rounding {
		s.Verdict = Same
	} else if s.Low > 0 || s.High < 0 {
		s.Verdict = Worse
		isBetter := (difference > 0) == metrics.Get(metric).HigherIsBetter
		if metric == coverageMetric {
			isBetter = math.Abs(newer.value-nominalCoverage) < math.Abs(older.value-nominalCoverage)
		}
		if isBetter {
			s.Verdict = Better
		}
	}
	return s, !math.IsNaN(s.Low - s.Low)
}

// studentTQuantile returns the 97.5th percentile of Student's t: from a table for few degrees of
// freedom, and otherwise from its series in their inverse.
func studentTQuantile(degreesOfFreedom int) float64 {
	if lookup := [...]float64{1: 12.706, 4.303, 3.182, 2.776, 2.571, 2.447}; degreesOfFreedom < len(lookup) {
		return lookup[degreesOfFreedom]
	}
	f := 1 / float64(degreesOfFreedom)
	return 1.959964 + f*(2.372272+f*(2.822499+f*2.555850))
}
