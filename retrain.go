package lamina

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/ensemble"
	"github.com/lamina/lamina/internal/settings"
	"github.com/lamina/lamina/internal/sketch"
	"github.com/lamina/lamina/internal/split"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

// Continue trains a copy of the model on new rows. Every member keeps its encoder and
// starts from its weights. Unseen categories are counted, and a new class is rejected.
// The weights move only as far as the new rows justify, and calibration, thresholds and
// intervals are kept unless there are enough rows to fit them again.
// The config may change how to train, but not the network, columns or targets.
func (m *Model) Continue(ctx context.Context, src table.Source, c Config, o Options) (*Model, *Summary, error) {
	o.From = m
	return Train(ctx, src, c, o)
}

// restartRate is the fraction of a decaying schedule's peak rate that training restarts
// at. The full rate would erase what the members had learned.
const restartRate = 0.25

const (
	// A table below maxContinuationFoldRows is cross-validated, so that every row is evidence of a shift.
	continuationFoldCount, maxContinuationFoldRows = 3, 2500
	// assumedRowCount stands in for the training rows of an imported model.
	assumedRowCount = 10_000
)

// resolveContinuation gives each of a model's members a family of its own, and holds
// the same rows out from all of them.
func resolveContinuation(from *Model, c Config, p problem) (Config, error) {
	if err := checkContinuation(from, c); err != nil {
		return c, err
	}
	r := from.Config
	r.Distill, r.MergeFolds, r.Race = nil, nil, nil
	r.Settings, r.Families, r.Folds, r.Validation, r.Refit = Settings{}, nil, nil, nil, nil
	if p.revision >= 2 {
		r.Refit = new(false) // The step is chosen for the weights that were validated.
	}
	holdsOut := c.Validation == nil && !p.external && p.rowCount >= split.MinRowCount && !r.hasOutput(nn.Step)
	usesFolds := holdsOut && p.revision >= 2 && p.rowCount < maxContinuationFoldRows && r.Group+r.TimeColumn == ""
	for i := range from.Members {
		s := from.Settings(i)
		if s.Optimizer != fit.LBFGS && s.Optimizer != fit.Perceptron {
			s.Batch, s.Epochs, s.Patience = nil, nil, nil // The preset sizes them for the new rows.
		}
		if usesFolds && s.Optimizer != fit.LBFGS {
			s.Patience = new(0) // Stopping each fold at its best epoch would bias the evidence.
		}
		if s.Rate != nil && from.Training.EarlierRowCount == 0 && s.Schedule != fit.Constant && s.Schedule != "" {
			if s.Rate = new(*s.Rate * restartRate); s.TextRate != nil {
				s.TextRate = new(*s.TextRate * restartRate)
			}
		}
		if c.Optimizer != "" && c.Optimizer != s.Optimizer {
			s = s.withOptimizer(c.Optimizer, s.isLinear())
		}
		r.Families = append(r.Families, s)
	}
	c.Targets, c.Task = nil, ""
	r = r.With(c)
	if usesFolds {
		r.Folds = new(continuationFoldCount)
	} else if holdsOut {
		r.Validation = new(min(defaultValidation, maxValidationRowCount/float64(p.rowCount)))
	}
	r.Blend = new(false)
	return resolve(r, p)
}

// countAllRows returns the number of rows that a model has been trained on, in all its runs.
func (t *Training) countAllRows() int { return t.RowCount + t.EarlierRowCount }

// addContinuation tells the plan's work which model it fine-tunes.
func (p *Plan) addContinuation() error {
	from := p.options.From
	for _, member := range from.Members {
		p.work.FamilyWeights = append(p.work.FamilyWeights, member.Weight)
	}
	sample := from.Training.Sketch.NewSample()
	if err := p.work.ValidationData().ForEachBlock(func(_ int, b *features.Block) error { sample.Add(b); return nil }); err != nil {
		return err
	}
	isSameTable := p.external == nil && from.Training.Digest == p.digest.String()
	c := &ensemble.Continuation{
		Heads:       from.Heads,
		Fallbacks:   from.Fallbacks,
		MinStep:     float64(p.RowCount) / float64(p.RowCount+cmp.Or(from.Training.countAllRows(), assumedRowCount)),
		HasSeenRows: sample.EstimateOverlap() > 0 || isSameTable,
	}
	// Asking for no validation turns the check off. The perceptron rule has no partial step, and
	// a tiny table that is the model's own has no other rows to forget.
	if validation := p.requested.Validation; validation != nil && *validation == 0 || p.Config.hasOutput(nn.Step) || isSameTable && p.FoldCount() == 0 {
		c.MinStep = 1
	}
	return p.work.SetContinuation(c)
}

// recordHistory adds the sketch of the rows to t, and what is known of the model that it continues.
func (p *Plan) recordHistory(t *Training, data *features.Data) (err error) {
	var earlier *sketch.Sketch
	if from := p.options.From; from != nil {
		earlier, t.EarlierRowCount = from.Training.Sketch, cmp.Or(from.Training.countAllRows(), assumedRowCount)
		if t.PreviousScores, err = p.scoreRows(from); err != nil {
			return err
		}
	}
	sketchedRowCount := 0
	if earlier != nil {
		sketchedRowCount = t.EarlierRowCount
	}
	t.Sketch, err = sketch.New(data, earlier, sketchedRowCount)
	return err
}

// describeContinuation says what fine-tuning changed and what it kept.
func (p *Plan) describeContinuation(a *ensemble.Assembly) (remarks []string) {
	c, outcome := p.work.Continuation, a.Continuation
	if c.HasSeenRows {
		remarks = append(remarks, "the model had already trained on some of these rows, held-out ones included, so the scores are optimistic")
	}
	if outcome.Step == c.MinStep && outcome.Step < 1 {
		remarks = append(remarks, fmt.Sprintf("the rows give no clear evidence of a shift, so the weights moved %.2g%% of the way to the fine-tuned ones, "+
			"which is these rows' share of all so far; `validation: 0` moves them all the way", 100*outcome.Step))
	} else if outcome.Step < 1 {
		remarks = append(remarks, fmt.Sprintf("the weights moved %.0f%% of the way to the fine-tuned ones, as far as the held-out rows support", 100*outcome.Step))
	}
	for t, factor := range outcome.IntervalFactors {
		if factor != 1 {
			remarks = append(remarks, fmt.Sprintf("the intervals of %q were scaled by %.2g to restore their coverage", a.Heads[t].Target, factor))
		}
	}
	isCalibrated := func(h postprocess.Head) bool {
		return h.InverseTemperature != 0 || h.Threshold != 0 || h.Conformal != nil
	}
	if !outcome.IsRecalibrated && slices.ContainsFunc(c.Heads, isCalibrated) {
		remarks = append(remarks, "calibration, thresholds and intervals come from the previous model, as there are too few new held-out rows to fit them again")
	}
	return remarks
}

func checkContinuation(from *Model, c Config) error {
	var targets []string
	for _, name := range c.Targets {
		if column := from.Schema.Column(name); column != nil {
			name = column.Name
		}
		targets = append(targets, name)
	}
	if targets != nil && !slices.Equal(targets, from.Targets()) {
		return configErrorf("the model predicts %q, not %q", from.Targets(), c.Targets)
	}
	key := settings.FindFixed(c)
	return keyConflict(key, key != "",
		"continued training keeps a model's networks, columns, losses and preset; give only how to train, such as `epochs`, `lr` or `validation`")
}

// PinnedConfig returns the model's config with its columns' roles and kinds and its
// classes made explicit. Training newer rows with it cannot quietly change what the model
// reads or predicts, and training the same rows gives the same weights.
func (d *Description) PinnedConfig() Config {
	c := d.Config
	c.Inputs, c.Drop, c.Types = d.InputColumns(), nil, map[string]features.Kind{}
	if d.Config.Inputs != nil {
		c.Inputs = d.Config.Inputs // Written weights follow this order.
	}
	c.Heads = maps.Clone(c.Heads)
	for _, head := range d.Heads {
		if pinned, ok := c.Heads[head.Target]; ok && head.Task() == postprocess.Binary {
			pinned.Positive = head.Classes[head.Positive]
			c.Heads[head.Target] = pinned
		}
	}
	for _, column := range d.Schema.Inputs() {
		if column.Kind != features.Image {
			c.Types[column.Name] = column.TypeName()
		}
	}
	return c
}
