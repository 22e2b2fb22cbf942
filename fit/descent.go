package fit

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/lamina/lamina/nn"
)

// gradientDescent drives SGD, RMSProp and Adam. The Learner does the arithmetic.
type gradientDescent struct {
	*gradientAccumulator
	updateSchedule
	halfSumRows int // the batch size, if every head is a half sum and so does not divide by its rows
}

func newGradientDescent(t *Trainer, threads int) (*gradientDescent, error) {
	c, spec := &t.config, &t.initial.Spec
	g, err := newGradientAccumulator(t, t.batchSize > maxChunkRows(spec), nn.LearnerOptions{Threads: threads, Precision: c.Precision})
	if err != nil {
		return nil, err
	}
	d := &gradientDescent{gradientAccumulator: g, updateSchedule: newUpdateSchedule(c)}
	if !slices.ContainsFunc(spec.Heads, func(h nn.Head) bool { return h.Loss != nn.HalfSum }) {
		d.halfSumRows = t.batchSize
	}
	return d, nil
}

const defaultBagRate = 0.05

// InitialUpdate returns the first step of a gradient optimizer at its full rate, for use on an [nn.Learner].
func (c Config) InitialUpdate() nn.Update {
	c = c.WithDefaults()
	return nn.Update{
		Rule: choose(c.uses(Adam, AdamW), nn.Adam, choose(c.uses(RMSProp), nn.RMSProp, nn.SGD)),
		Step: 1, Rate: float32(c.Rate), Momentum: float32(c.Momentum), Nesterov: c.uses(Nesterov),
		Beta1: float32(c.Beta1), Beta2: float32(c.Beta2), Epsilon: float32(c.Epsilon),
		WeightDecay: float32(c.WeightDecay), L1: float32(c.L1), L2: float32(c.L2), MaxGradientNorm: float32(c.Clip),
		EmbeddingRate: float32(c.EmbeddingRate), ScaleRate: float32(c.ScaleRate), BagRate: float32(cmp.Or(c.BagRate, defaultBagRate)),
	}
}

func (d *gradientDescent) step(s *stepPlan) (float64, error) {
	d.advance(s)
	settings, u := &d.settings, &d.update
	dropout, augmentationKey := settings.Dropout, settings.AugmentationKey
	if d.sum == nil {
		b, err := d.reader.nextView(s.rowCount, augmentationKey)
		if err != nil {
			return 0, err
		}
		return d.learner.Step(b, dropout, u), nil
	}
	loss, err := d.accumulate(d.chunkGradient, s.rowCount, max(s.rowCount, d.halfSumRows), dropout, augmentationKey)
	if err != nil {
		return 0, err
	}
	d.learner.ImportGradient(d.chunkGradient)
	d.learner.Apply(u)
	return loss, nil
}

func (d *gradientDescent) export(params []float32) { d.learner.Export(params, d.config.Average > 0) }

func (d *gradientDescent) save() []byte { return d.packState(d.learner.State()) }

func (d *gradientDescent) load(state []byte) error { return d.unpackState(state, d.learner.SetState) }

// updateSchedule is the part of gradient descent that is the same on any device, its saved state included.
type updateSchedule struct {
	config              *Config
	update              nn.Update
	settings            StepSettings
	bagRateRatio        float32 // of update.BagRate to update.Rate
	stepsSinceAveraging int64   // steps since the averaged weights were last updated
}

func newUpdateSchedule(c *Config) updateSchedule {
	update := c.InitialUpdate()
	return updateSchedule{config: c, update: update, bagRateRatio: update.BagRate / update.Rate}
}

// advance sets update and settings for a step.
func (d *updateSchedule) advance(s *stepPlan) {
	s.StepsSinceAveraging = d.stepsSinceAveraging
	settings, u := &d.settings, &d.update
	d.config.scheduleStep(&s.StepPosition, settings)
	u.Step, u.Rate, u.AveragingWeight = int(s.Step+1), float32(settings.LearningRate), settings.AveragingWeight
	u.BagRate = d.bagRateRatio * u.Rate
	if d.config.Average > 0 {
		d.stepsSinceAveraging = choose(settings.AveragingWeight == 0, d.stepsSinceAveraging+1, 0)
	}
}

func (d *updateSchedule) endEpoch(int, bool) (Outcome, error) { return Running, nil }

func (d *updateSchedule) packState(values []float32) []byte {
	return pack(nil, d.stepsSinceAveraging, values)
}

func (d *updateSchedule) unpackState(state []byte, setValues func([]float32) error) error {
	var stepsSinceAveraging int64
	values := make([]float32, max(len(state)-binary.Size(stepsSinceAveraging), 0)/4)
	if err := unpack(state, &stepsSinceAveraging, values); err != nil {
		return err
	}
	if err := setValues(values); err != nil {
		return err
	}
	d.stepsSinceAveraging = stepsSinceAveraging
	return nil
}
