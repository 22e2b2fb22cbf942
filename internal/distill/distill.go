// Package distill trains one small network, the student, to reproduce the predictions of a model,
// the teacher (Hinton et al., 2015). Generated rows that lie between the real ones show the student
// far more of the teacher's function than the real rows alone.
package distill

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// Teacher is the model to reproduce.
type Teacher struct {
	Schema    *features.Schema
	Heads     postprocess.Heads
	Fallbacks postprocess.Fallbacks
	Encoders  []*features.Encoder
	// Weights has the weight of each encoder's member.
	Weights []float64
	// Predict returns calibrated predictions that are not clamped at zero, valid until its next call.
	Predict func(*features.Block) []float64
}

// Options configure a distillation.
type Options struct {
	// Family describes the student. Its Fit.Epochs are passes over the real and generated rows.
	Family            train.Family
	GeneratedRowCount int
	// LogTarget fits regression targets by log(1 + y), unless they have linear terms.
	LogTarget bool
	Seed      uint64
	Threads   int
	// Progress, if set, receives the fraction of the steps that are done.
	Progress func(fraction float64)
}

// NewStudentEncoder returns an encoder that has the inputs of all the teacher's members.
func (t *Teacher) NewStudentEncoder() *features.Encoder {
	e := mergeEncoders(t.Encoders, t.Weights, t.Fallbacks)
	e.Linear = t.mergeLinearTerms(e)
	return e
}

// Train returns a student with encoder, whose target scales it sets. Its outputs are calibrated already.
func (t *Teacher) Train(ctx context.Context, encoder *features.Encoder, rows *features.Block, o Options) (train.Member, error) {
	o.GeneratedRowCount = limitGeneratedRowCount(o.GeneratedRowCount, rows)
	all := &features.Block{}
	for row := range rows.RowCount {
		all.AppendInputs(rows, row)
	}
	predictions, err := t.predictAll(ctx, rows, nil)
	if err != nil {
		return train.Member{}, err
	}
	g := t.newGenerator(rows, o.Seed)
	g.favorTails(predictions)
	g.appendRows(all, o.GeneratedRowCount, true)
	if predictions, err = t.predictAll(ctx, all, predictions); err != nil {
		return train.Member{}, err
	}
	setup := &train.Setup{Revision: train.LatestRevision, Schema: t.Schema, Families: []train.Family{o.Family}, Seed: o.Seed, Memory: train.NewMemoryBudget(0)}
	for _, head := range t.Heads {
		setup.Targets = append(setup.Targets, newTarget(head))
	}
	// The real rows are repeated, since the teacher's finest detail is there.
	for range o.GeneratedRowCount / rows.RowCount {
		for row := range rows.RowCount {
			all.AppendInputs(rows, row)
		}
		predictions = append(predictions, predictions[:rows.RowCount*t.Heads.Width()]...)
	}
	data := t.newSoftData(encoder, all, t.encodeTargets(encoder, all, predictions, o.LogTarget))
	member, err := setup.NewSoftTargetMember(encoder, data)
	if err != nil {
		return member, err
	}
	config := o.Family.Fit
	config.Seed = setup.DeriveSeed("train", 0)
	if member.Network, err = runTrainer(ctx, member.Network, data, config, &o); err != nil {
		return member, err
	}
	for h := range member.Network.Spec.Heads {
		member.Network.Spec.Heads[h].SoftTargets = false
	}
	t.correctMeans(member, rows, predictions)
	return member, nil
}

func newTarget(head postprocess.Head) train.Target {
	switch head.Task() {
	case postprocess.Binary:
		return train.Target{Head: head, OutputActivation: nn.Sigmoid, Loss: nn.BinaryCrossEntropy}
	case postprocess.Multiclass:
		return train.Target{Head: head, OutputActivation: nn.Softmax, Loss: nn.CrossEntropy}
	}
	return train.Target{Head: head, OutputActivation: nn.Identity, Loss: nn.Squared}
}

func runTrainer(ctx context.Context, network *nn.Network, data fit.Data, config fit.Config, o *Options) (*nn.Network, error) {
	const stepsPerReport = 64
	trainer, err := fit.New(network, data, config, fit.Options{Threads: o.Threads})
	if err != nil {
		return nil, err
	}
	defer trainer.Close()
	for step := 0; !trainer.Done(); step++ {
		if err := trainer.Step(); err != nil {
			return nil, err
		}
		if step%stepsPerReport != 0 {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if o.Progress != nil {
			o.Progress(float64(step) / float64(trainer.Progress().StepCount))
		}
	}
	return trainer.Best(), trainer.Err()
}

// predictAll extends predictions, which are the teacher's for the first of rows, to all of them. It works
// in parts so that ctx can cancel it.
func (t *Teacher) predictAll(ctx context.Context, rows *features.Block, predictions []float64) ([]float64, error) {
	const partRowCount = 8192
	predictions = slices.Grow(predictions, rows.RowCount*t.Heads.Width()-len(predictions))
	for first := len(predictions) / t.Heads.Width(); first < rows.RowCount; first += partRowCount {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		predictions = append(predictions, t.Predict(new(t.Schema.SliceInputs(rows, first, min(partRowCount, rows.RowCount-first))))...)
	}
	return predictions, nil
}

// encodeTargets fits the encoder's target scales, and returns the network's soft targets.
func (t *Teacher) encodeTargets(e *features.Encoder, rows *features.Block, predictions []float64, isLog bool) (targets []float32) {
	width := t.Heads.Width()
	residuals := slices.Clone(predictions)
	e.NewTransform(t.Schema).AddLinearTerms(rows, 0, rows.RowCount, residuals, -1)
	e.Targets = make([]features.TargetScale, len(t.Heads))
	for h, head := range t.Heads {
		if e.Targets[h].Scale = 1; head.Task() == postprocess.Regression {
			e.Targets[h].Log = isLog && !slices.ContainsFunc(e.Linear, func(term features.LinearTerm) bool { return term.Target == h })
			e.Targets[h].Fit(mathx.Strided(residuals, t.Heads.Offset(h), width))
		}
	}
	for row := range slices.Chunk(residuals, width) {
		for h := range t.Heads {
			head := &t.Heads[h]
			for _, value := range row[head.Width()-head.OutputCount() : head.Width()] {
				if head.Classes != nil {
					value = min(max(value, 0), 1) // An average of probabilities can round past 1.
				}
				targets = append(targets, float32(e.Targets[h].Transform(value)))
			}
			row = row[head.Width():]
		}
	}
	return targets
}

// correctMeans shifts each regression output so that it adds up to the teacher's on the real rows.
func (t *Teacher) correctMeans(member train.Member, rows *features.Block, predictions []float64) {
	if !slices.ContainsFunc(t.Heads, func(h postprocess.Head) bool { return h.Classes == nil }) {
		return
	}
	var batch nn.Batch
	const partRowCount = 1024
	transform, runner, width := member.Encoder.NewTransform(t.Schema), nn.Compile(member.Network).NewRunner(), t.Heads.Width()
	actual := make([]float64, rows.RowCount*width)
	for first := 0; first < rows.RowCount; first += partRowCount {
		count := min(partRowCount, rows.RowCount-first)
		transform.EncodeInputs(rows, first, count, &batch)
		t.Heads.Accumulate(count, actual[first*width:][:count*width], runner.Forward(&batch), member.Encoder.Targets, 1)
	}
	transform.AddLinearTerms(rows, 0, rows.RowCount, actual, 1)
	for h, head := range t.Heads {
		scale, shift := &member.Encoder.Targets[h], 0.0
		for i := t.Heads.Offset(h); i < len(actual) && head.Classes == nil && !scale.Log; i += width {
			shift += (predictions[i] - actual[i]) / float64(rows.RowCount)
		}
		scale.Center += shift
	}
}

// MeasureDisagreement returns, for each head, the mean squared difference or Kullback-Leibler
// divergence of student from the teacher, on rowCount newly generated rows.
func (t *Teacher) MeasureDisagreement(student func(*features.Block) []float64, rows *features.Block, rowCount int, seed uint64) []float64 {
	var fresh features.Block
	t.newGenerator(rows, ^seed).appendRows(&fresh, rowCount, false)
	expected, actual, means := t.Predict(&fresh), student(&fresh), make([]float64, len(t.Heads))
	for h, head := range t.Heads {
		for start := t.Heads.Offset(h); start < len(expected); start += t.Heads.Width() {
			for i := start; i < start+head.Width(); i++ {
				if p, q := expected[i], actual[i]; head.Classes == nil {
					means[h] += (p - q) * (p - q) / float64(rowCount)
				} else if p > 0 {
					means[h] += p * math.Log(p/max(q, postprocess.MinProbability)) / float64(rowCount)
				}
			}
		}
		means[h] = max(means[h], 0)
	}
	return means
}

func newRandom(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }
