// Package report describes a model on one self-contained HTML page: its scores and the
// baseline's, permutation importance, partial dependence, the largest errors and diagnostics.
// The page runs no script and fetches nothing.
package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/diagnostics"
	"github.com/lamina/lamina/internal/display"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

// Options configure a report. The zero value selects the defaults.
type Options struct {
	explain.Options
	// Summary is that of the run which trained the model. If the table is the one it
	// trained on, the plots then show out-of-fold predictions.
	Summary *lamina.Summary
}

// Report is a finished page.
type Report struct {
	// Findings are those on the page, warnings first. Notes describe how the table was read.
	Findings []Finding
	Notes    []string

	page page
}

// maxPlottedTargets is the number of targets that get plots; all get scores and findings.
const maxPlottedTargets = 12

// New analyzes a model on a table that has its inputs and targets. It reads the table
// up to three times, and holds only a sample of it in memory.
func New(ctx context.Context, model *lamina.Model, src table.Source, o Options) (*Report, error) {
	s, err := newAnalysis(ctx, model, src, o)
	if err != nil {
		return nil, err
	}
	r := &Report{Notes: s.Notes}
	if r.Findings, err = s.evaluation.Diagnose(ctx, o.Threads); err != nil {
		return nil, err
	}
	r.page = page{Title: s.formatTitle(), Source: s.evaluation.TableName, Facts: s.listFacts(), Findings: r.Findings, Notes: r.Notes, ID: model.ID()[:12]}
	for i, t := range s.targets {
		sections := []section{t.buildScoreSection()}
		if i < maxPlottedTargets && len(t.results.LabeledRows) > 0 {
			more, err := t.buildDetailSections(ctx)
			if err != nil {
				return nil, err
			}
			sections = append(sections, more...)
		}
		r.page.Targets = append(r.page.Targets, targetPage{t.Target, t.summarizeScores(), sections})
	}
	drift, err := s.buildDriftSection(ctx, src, o.Threads)
	if err != nil {
		return nil, err
	}
	network, err := s.buildNetworkSection()
	r.page.Sections = []section{drift, s.buildCurveSection(), network}
	return r, err
}

// analysis holds the measurements that the page is built from.
type analysis struct {
	*explain.Explainer
	model        *lamina.Model
	evaluation   diagnostics.Evaluation
	targets      []*targetAnalysis
	dependences  map[string][]explain.Dependence
	wordRankings map[string][]explain.WordRanking
}

// targetAnalysis is the analysis of one head.
type targetAnalysis struct {
	*analysis
	*postprocess.Head
	results *diagnostics.Target
	index   int
	ranking explain.Ranking
}

func newAnalysis(ctx context.Context, model *lamina.Model, src table.Source, o Options) (*analysis, error) {
	scores, err := model.Evaluate(ctx, src, lamina.PredictOptions{Threads: o.Threads})
	if err != nil {
		return nil, err
	}
	s := &analysis{model: model, dependences: map[string][]explain.Dependence{}, wordRankings: map[string][]explain.WordRanking{}}
	if s.Explainer, err = explain.New(ctx, model, src, o.Options); err != nil {
		return nil, err
	}
	rankings := make([]explain.Ranking, len(model.Heads))
	if s.RowCount > 1 {
		if rankings, err = s.Importance(ctx); err != nil {
			return nil, err
		}
	}
	s.evaluation = diagnostics.Evaluation{
		Schema: model.Schema, Curves: model.Training.Curves, HasValidation: model.Training.ValidationRowCount > 0, TrainingRowCount: model.Training.RowCount,
		IsInterrupted: model.Training.ValidationRowCount > 0 && model.Training.Scores == nil,
		TableName:     baseName(src.Name()), IsTrainingTable: scores.TrainingData, Sample: &s.Sample.Block, Predictions: s.Sample.Predictions,
	}
	for _, member := range model.Members {
		s.evaluation.Members = append(s.evaluation.Members, diagnostics.Member{Weight: member.Weight, Encoder: member.Encoder, Network: member.Network})
	}
	var hasPrediction []bool
	if o.Summary != nil && o.Summary.ValidationRowCount > 0 && scores.TrainingData {
		if hasPrediction, err = s.loadOutOfFold(o.Summary); err != nil {
			return nil, err
		}
	}
	for i := range model.Heads {
		head := &model.Heads[i]
		results := s.evaluation.AddTarget(diagnostics.Target{
			Head: head, TableScores: nilIfEmpty(scores.Targets[head.Target]), StoredScores: nilIfEmpty(model.Training.Scores[head.Target]),
			Columns:       selectTopColumns(model.Schema, rankings[i], diagnostics.MaxPatternColumns),
			HasRowWeights: model.Config.RowWeight != "", IsUnscaled: model.Settings(0).Scaling == "none",
		})
		for row := range s.Sample.RowCount {
			if _, known := s.Sample.Label(row, i); known && (hasPrediction == nil || hasPrediction[row]) {
				results.LabeledRows = append(results.LabeledRows, row)
			}
		}
		s.targets = append(s.targets, &targetAnalysis{s, head, results, i, rankings[i]})
	}
	return s, nil
}

func nilIfEmpty(scores *metrics.Scores) *metrics.Scores {
	if scores == nil || len(scores.Metrics) == 0 {
		return nil
	}
	return scores
}

// baseName removes the directories from a path, since reports are shared.
func baseName(path string) string {
	path = strings.TrimRight(path, `/\`)
	return path[strings.LastIndexAny(path, `/\`)+1:]
}

// selectTopColumns returns the count most important columns of ranking, without any image column.
func selectTopColumns(schema *features.Schema, ranking explain.Ranking, count int) (columns []*features.Column) {
	for _, c := range ranking.Columns[:min(count, len(ranking.Columns))] {
		if column := schema.Column(c.Column); column.Kind != features.Image && column.Kind != features.Vector {
			columns = append(columns, column)
		}
	}
	return columns
}

// buildDetailSections returns the sections that follow a target's scores.
func (t *targetAnalysis) buildDetailSections(ctx context.Context) ([]section, error) {
	fit := section{Title: "Predictions", Intro: t.describePlottedRows(), Figures: t.buildClassificationFigures()}
	if t.Task() == postprocess.Regression {
		fit.Figures = t.buildRegressionFigures()
	}
	boundary, err := t.buildBoundaryFigures(ctx)
	if err != nil {
		return nil, err
	}
	fit.Figures = append(boundary, fit.Figures...)
	explanations, err := t.buildExplanationSections(ctx)
	if err != nil {
		return nil, err
	}
	return slices.Concat([]section{fit}, explanations, []section{t.buildWorstRowsSection()}), nil
}

func (t *targetAnalysis) describePlottedRows() string {
	rows := display.Count(len(t.results.LabeledRows), "row")
	if t.Sample.RowCount < t.RowCount {
		rows = "a random " + rows
	}
	switch {
	case t.evaluation.IsOutOfFold:
		return fmt.Sprintf("On %s, each predicted by networks that never trained on it.", rows)
	case t.evaluation.IsTrainingTable:
		return fmt.Sprintf("On %s of the training table. Expect larger errors on new rows.", rows)
	}
	return fmt.Sprintf("On %s of %s.", rows, t.evaluation.TableName)
}
