// Package diagnostics detects target leakage, overfitting, underfitting, distribution shift,
// classes that are never predicted and dead neurons. It works on plain data, so that both
// training and reports can use it. docs/explain.md gives the rule for each finding.
package diagnostics

import (
	"context"
	"fmt"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/display"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// Kind identifies the check that produced a finding.
type Kind string

// The kinds of finding.
const (
	TrainingRows Kind = "training-rows"
	Overfitting  Kind = "overfitting"
	Underfitting Kind = "underfitting"
	DeadNeurons  Kind = "dead-neurons"
	NoSignal     Kind = "no-signal"
	FewRows      Kind = "few-rows"
	Leak         Kind = "leak"
	Shift        Kind = "shift"
	MissedClass  Kind = "missed-class"
)

// Finding is a likely fault of a model or its data, or a caveat on its scores.
type Finding struct {
	Kind Kind
	// Warning is set for a likely fault, and unset for a remark.
	Warning bool
	// Target is "" for a finding about the whole model.
	Target string
	// Columns names the input columns at fault.
	Columns []string
	// Text marks settings as package errs describes.
	Title, Text string
}

func newWarning(kind Kind, title, format string, args ...any) []Finding {
	return []Finding{{Kind: kind, Warning: true, Title: title, Text: fmt.Sprintf(format, args...)}}
}

func newRemark(kind Kind, title, format string, args ...any) []Finding {
	return []Finding{{Kind: kind, Title: title, Text: fmt.Sprintf(format, args...)}}
}

// Evaluation describes a model and its results on one table.
type Evaluation struct {
	Schema  *features.Schema
	Members []Member
	Curves  []metrics.LearningCurve
	// HasValidation is set if training held rows out.
	HasValidation bool
	// IsInterrupted is set if training ended before the held-out rows were scored.
	IsInterrupted    bool
	TrainingRowCount int

	TableName       string
	IsTrainingTable bool
	// Sample holds rows of the table in random order, with their targets.
	Sample *features.Block
	// Predictions has a row of all heads' values for each row of Sample. IsOutOfFold is set
	// if each row's come from members that did not train on it.
	Predictions []float64
	IsOutOfFold bool

	targets         []*Target
	predictionWidth int
}

// Member is one network of the model, with its weight in the ensemble.
type Member struct {
	Weight  float64
	Encoder *features.Encoder
	Network *nn.Network
}

// Target holds the results for one head.
type Target struct {
	*postprocess.Head
	// TableScores were computed on the table, and StoredScores in training. Either may be nil.
	TableScores, StoredScores *metrics.Scores
	// LabeledRows indexes the rows of the sample that have a label and a prediction.
	LabeledRows []int
	// Columns are the input columns to search for patterns, the most important first, without images.
	Columns []*features.Column
	// HasRowWeights and IsUnscaled describe how the target was trained.
	HasRowWeights, IsUnscaled bool

	evaluation              *Evaluation
	index, predictionOffset int
}

// AddTarget adds the next head, in the order of Schema.Targets.
func (e *Evaluation) AddTarget(t Target) *Target {
	t.evaluation, t.index, t.predictionOffset = e, len(e.targets), e.predictionWidth
	e.targets, e.predictionWidth = append(e.targets, &t), e.predictionWidth+t.Width()
	return &t
}

// Diagnose runs every check, and returns the findings with the warnings first.
func (e *Evaluation) Diagnose(ctx context.Context, threads int) ([]Finding, error) {
	all := e.checkTrainingRows()
	for _, t := range e.targets {
		all = append(all, t.attribute(t.checkLeaks(), t.checkOverfitting(), t.checkUnderfitting(), t.checkRowCount(), t.checkShift(), t.checkMissedClasses())...)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	dead, err := e.checkDeadNeurons(ctx, threads)
	all = slices.Concat(all, e.checkLearningCurves(), dead)
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(all, func(a, b Finding) int { return rank[a.Warning] - rank[b.Warning] })
	return all, err
}

// DiagnoseTraining runs the checks that need only the labels and the stored scores: for leaks,
// for no signal and for too few rows.
func (e *Evaluation) DiagnoseTraining() (all []Finding) {
	for _, t := range e.targets {
		all = append(all, t.attribute(t.checkLeaks(), t.checkSignal(), t.checkRowCount())...)
	}
	return all
}

// attribute joins lists of findings, and marks them as this target's.
func (t *Target) attribute(lists ...[]Finding) []Finding {
	findings := slices.Concat(lists...)
	for i := range findings {
		if findings[i].Target = t.Target; len(t.evaluation.targets) > 1 {
			findings[i].Title = display.Truncate(t.Target) + ": " + findings[i].Title
		}
	}
	return findings
}

// Label returns the number or class index of one of LabeledRows.
func (t *Target) Label(row int) float64 {
	return t.evaluation.Sample.Targets[row*len(t.evaluation.targets)+t.index]
}

// Prediction returns the predicted number or class probabilities of one of LabeledRows.
func (t *Target) Prediction(row int) []float64 {
	return t.evaluation.Predictions[row*t.evaluation.predictionWidth+t.predictionOffset:][:t.Width()]
}

// ValidationScores returns the scores on the rows that training held out, or nil.
func (t *Target) ValidationScores() *metrics.Scores {
	if !t.evaluation.HasValidation {
		return nil
	}
	return t.StoredScores
}

// TrainingScores returns the scores on the rows that the model trained on, or nil.
func (t *Target) TrainingScores() *metrics.Scores {
	switch {
	case t.evaluation.IsTrainingTable:
		return t.TableScores
	case !t.evaluation.HasValidation:
		return t.StoredScores
	}
	return nil
}

// HeadlineScores returns the best available estimate of the generalization error, or nil, and
// a description of the rows that it was computed on.
func (t *Target) HeadlineScores() (scores *metrics.Scores, rows string) {
	switch e := t.evaluation; {
	case e.IsTrainingTable && t.ValidationScores() != nil:
		return t.StoredScores, display.Count(t.StoredScores.RowCount, "held-out row")
	case t.TableScores == nil:
		return nil, ""
	case e.IsTrainingTable:
		return t.TableScores, "the " + display.Count(t.TableScores.RowCount, "row") + " it trained on"
	default:
		return t.TableScores, display.Count(t.TableScores.RowCount, "row") + " of " + display.Truncate(e.TableName)
	}
}

// estimatesMean reports whether the head was trained to estimate the mean or the true
// probabilities, and not a quantile, weighted classes or a hard decision.
func (t *Target) estimatesMean() bool {
	member := &t.evaluation.Members[0]
	spec := &member.Network.Spec
	head, firstOutput := spec.Heads[t.index], 0
	for _, earlier := range spec.Heads[:t.index] {
		firstOutput += earlier.Width
	}
	return head.Loss != nn.Quantile && head.Loss != nn.Absolute && head.ClassWeights == nil && !t.HasRowWeights &&
		!member.Encoder.Targets[t.index].Log && spec.Layers[len(spec.Layers)-1].ActivationAt(firstOutput) != nn.Step
}
