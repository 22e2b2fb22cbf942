package lamina

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/diagnostics"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

// Evaluation holds a model's scores on a table.
type Evaluation struct {
	RowCount int                        `json:"rows"`
	Targets  map[string]*metrics.Scores `json:"targets"`
	// TrainingData is set when the rows are those that the model trained on, in any order.
	TrainingData bool     `json:"training_data"`
	Notes        []string `json:"notes,omitempty"`
}

// Evaluate scores the model on a table that has its targets, in constant memory, with the
// row weights if the table has their column. Of the options it reads Threads and AllowNegative.
func (m *Model) Evaluate(ctx context.Context, src table.Source, o PredictOptions) (*Evaluation, error) {
	type scored struct {
		block       *features.Block
		predictions []float64
	}
	e, scorer := &Evaluation{}, postprocess.NewScorer(m.Heads)
	var digest train.RowDigest
	r, err := m.newPredictionRun(src, PredictOptions{Threads: o.Threads, AllowNegative: o.AllowNegative, NoteDrift: o.NoteDrift}, true)
	if err != nil {
		return nil, err
	}
	notes, err := streamChunks(ctx, r, func(_ int, _ *table.Chunk, b *features.Block, predictions []float64) scored {
		return scored{b, predictions}
	}, func(s scored) error {
		e.RowCount += s.block.RowCount
		digest.Add(s.block)
		scorer.Add(m.Heads, s.predictions, s.block.Targets, s.block.Weights)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if scorer.IsEmpty() {
		return nil, errs.Inputf(errs.InsufficientData, "%s has no row with a target that the model can score%s", src.Name(), strings.Join(append([]string{""}, notes...), "\n  "))
	}
	e.Targets, e.Notes, e.TrainingData = scorer.Scores(), notes, digest.String() == m.Training.Digest
	for _, target := range m.Targets() {
		if scores := e.Targets[target]; scores.UnknownLabelCount > 0 {
			e.Notes = append(e.Notes, fmt.Sprintf("%s: the %d of %d rows with a label that the model never saw count as wrong in accuracy, and are left out of the other scores",
				target, scores.UnknownLabelCount, scores.RowCount))
		}
	}
	if column := m.Config.RowWeight; column != "" && features.MatchName(column, src.Columns()) < 0 {
		e.Notes = append(e.Notes, fmt.Sprintf("%s has no column %q of row weights, so these scores count rows equally, unlike those of training", src.Name(), column))
	}
	if e.TrainingData {
		e.Notes = append(e.Notes, "this is the training data, so these scores are optimistic; `lamina inspect` shows any taken on held-out rows")
	}
	return e, nil
}

// Finding is a reason to distrust the scores of a training run.
type Finding struct {
	// Kind is "leak", "no-signal" or "few-rows".
	Kind   string `json:"kind"`
	Target string `json:"target"`
	// Columns names the leaking input; it is empty for the other kinds.
	Columns []string `json:"columns"`
	// Message has config keys between backticks.
	Message string `json:"message"`
}

// diagnose checks a model that was trained on the plan's rows.
func (p *Plan) diagnose(model *Model) ([]Finding, error) {
	sample, err := p.data.Sample()
	if err != nil {
		return nil, err
	}
	e := diagnostics.Evaluation{
		Schema: p.Schema, Members: []diagnostics.Member{{Encoder: model.Members[0].Encoder, Network: model.Members[0].Network}},
		HasValidation: p.FoldCount() > 0, TrainingRowCount: p.RowCount, IsTrainingTable: true, Sample: sample,
	}
	order := rand.New(rand.NewPCG(0, 0)).Perm(sample.RowCount)
	for t := range model.Heads {
		target := diagnostics.Target{Head: &model.Heads[t], StoredScores: model.Training.Scores[model.Heads[t].Target]}
		if !e.HasValidation {
			target.TableScores = target.StoredScores
		}
		target.LabeledRows = slices.DeleteFunc(slices.Clone(order), func(row int) bool { return math.IsNaN(sample.Targets[row*len(model.Heads)+t]) })
		e.AddTarget(target)
	}
	findings := []Finding{}
	for _, f := range e.DiagnoseTraining() {
		findings = append(findings, Finding{string(f.Kind), f.Target, append([]string{}, f.Columns...), f.Title + ". " + f.Text})
	}
	return findings, nil
}
