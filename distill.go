package lamina

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/distill"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/parallel"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

// DistillOptions configure Model.Distill.
type DistillOptions struct {
	// Hidden sets the student's hidden layers. By default they follow the size of the table.
	Hidden Widths
	// Validation is a labeled table that the teacher did not train on, to compare both models on.
	Validation table.Source
	// Threads is the maximum thread count; 0 means all cores. It does not change the model.
	Threads int
	// Progress is called as the student trains. Only Done and Elapsed are set.
	Progress func(Progress)
}

// Distillation is a student's record of the model that it was distilled from.
type Distillation struct {
	TeacherID             string `json:"teacher"`
	TeacherMemberCount    int    `json:"teacher_members"`
	TeacherParameterCount int    `json:"teacher_parameters"`
	// The student trained on RowCount real rows and GeneratedRowCount others.
	RowCount          int `json:"rows"`
	GeneratedRowCount int `json:"generated_rows"`
	// Settings are the student's. The model's Config and the rest of its Training are the teacher's.
	Settings Settings `json:"settings"`
	// Errors has an entry for each target that has a score.
	Errors []DistillationError `json:"errors"`
}

// DistillationError compares the errors of a teacher and its student, on rows that neither trained on.
type DistillationError struct {
	Target string `json:"target"`
	// Metric is "log_loss", "rmse" or "pinball".
	Metric   string  `json:"metric"`
	Teacher  float64 `json:"teacher"`
	Student  float64 `json:"student"`
	RowCount int     `json:"rows"`
	// IsEstimate is set if there were no such rows with labels. Teacher is then its score from
	// training, and Student adds the disagreement of both models on generated rows.
	IsEstimate bool `json:"estimated"`
}

// Distill returns a model of one small network that predicts as m does, from rows like those that
// it will predict. src needs no labels. Thresholds, calibration and intervals carry over, and
// Training.Distillation compares both models.
func (m *Model) Distill(ctx context.Context, src table.Source, o DistillOptions) (*Model, error) {
	if err := (Config{Hidden: o.Hidden}).Validate(); err != nil {
		return nil, err
	}
	// Labels serve only to compare the models, so a table whose labels cannot be read does without.
	rows, err := m.sampleRows(ctx, src, true, o.Threads)
	if _, isInputError := errors.AsType[*InputError](err); isInputError {
		rows, err = m.sampleRows(ctx, src, false, o.Threads)
	}
	if err != nil {
		return nil, err
	}
	var test *features.Block
	if o.Validation != nil {
		if test, err = m.sampleRows(ctx, o.Validation, true, o.Threads); err != nil {
			return nil, err
		}
		if m.overlapsTraining(test) {
			return nil, errs.Inputf(errs.InvalidValue, "the model was trained on rows of %s, so they cannot compare it with its student", o.Validation.Name())
		}
	} else if len(rows.Targets) > 0 && rows.RowCount >= minRowsToHoldOut && m.Training.Sketch != nil && !m.overlapsTraining(rows) {
		rows, test = distill.Split(rows, max(5, rows.RowCount/maxComparisonRowCount))
	}
	return m.distillRows(ctx, rows, test, o)
}

const (
	minRowsToHoldOut      = 500
	maxComparisonRowCount = 10_000
	disagreementRowCount  = 2048
)

// sampleRows parses src, and returns all of its rows or a sample that fits in memory.
func (m *Model) sampleRows(ctx context.Context, src table.Source, withTargets bool, threads int) (*features.Block, error) {
	r, err := m.newPredictionRun(src, PredictOptions{}, withTargets)
	if err != nil {
		return nil, err
	}
	sampler, blocks := distill.Sampler{MaxRowCount: distill.MaxRowCount(m.Schema)}, make([]features.Block, parallel.ResolveThreadCount(threads))
	err = table.Map(ctx, r.src, len(blocks), func(worker int, c *table.Chunk) (*features.Block, error) {
		return &blocks[worker], r.parser.Parse(c, &blocks[worker], nil)
	}, func(b *features.Block) error {
		for row := range b.RowCount {
			sampler.Add(b, row)
		}
		return nil
	})
	if err == nil && sampler.Rows.RowCount == 0 {
		err = errs.Inputf(errs.InsufficientData, "%s has no rows of data", src.Name())
	}
	return &sampler.Rows, err
}

func (m *Model) overlapsTraining(labeled *features.Block) bool {
	var digest train.RowDigest
	digest.Add(labeled)
	sample := m.Training.Sketch.NewSample()
	sample.Add(labeled)
	return digest.String() == m.Training.Digest || sample.EstimateOverlap() > 0
}

// distill returns the student of a model that the plan trained.
func (p *Plan) distill(ctx context.Context, teacher *Model) (*Model, error) {
	// Only a single fold with no refit leaves rows that no member trained on.
	hasTestRows := p.FoldCount() == 1 && !p.work.Refit
	rows, test := distill.Sampler{MaxRowCount: distill.MaxRowCount(teacher.Schema)}, distill.Sampler{MaxRowCount: 2 * maxComparisonRowCount}
	for _, data := range []*features.Data{p.data, p.external} {
		if data == nil {
			continue
		}
		err := data.ForEachBlock(func(first int, b *features.Block) error {
			for row := range b.RowCount {
				if hasTestRows && data == p.work.ValidationData() && p.work.Folds[0].Validation.Contains(first+row) {
					test.Add(b, row)
				} else if data == p.data {
					rows.Add(b, row)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return teacher.distillRows(ctx, &rows.Rows, &test.Rows, DistillOptions{Threads: p.options.Threads, Progress: p.options.Progress})
}

// distillRows trains a student on rows, and compares it with m on test, which may be nil or empty.
func (m *Model) distillRows(ctx context.Context, rows, test *features.Block, o DistillOptions) (*Model, error) {
	teacher := &distill.Teacher{Schema: m.Schema, Heads: m.Heads, Fallbacks: m.Fallbacks, Predict: m.newUnclampedPredictor(o.Threads)}
	for _, member := range m.Members {
		teacher.Encoders, teacher.Weights = append(teacher.Encoders, member.Encoder), append(teacher.Weights, member.Weight)
	}
	encoder := teacher.NewStudentEncoder()
	settings, generatedRowCount := newStudentSettings(m, encoder, rows.RowCount, o.Hidden)
	options := distill.Options{
		Family: settings.toFamily(), GeneratedRowCount: generatedRowCount, LogTarget: m.Config.Metric == "rmsle",
		Seed: cmp.Or(valueOf(m.Config.Seed), defaultSeed), Threads: o.Threads,
	}
	if start := time.Now(); o.Progress != nil {
		options.Progress = func(fraction float64) { o.Progress(Progress{Done: fraction, Elapsed: time.Since(start)}) }
	}
	member, err := teacher.Train(ctx, encoder, rows, options)
	if err != nil {
		return nil, err
	}
	record := &Distillation{
		TeacherID: m.ID(), TeacherMemberCount: len(m.Members), TeacherParameterCount: m.Parameters(),
		RowCount: rows.RowCount, GeneratedRowCount: generatedRowCount, Settings: settings, Errors: []DistillationError{},
	}
	student, err := NewModel(m.describeStudent(member, record))
	if err != nil {
		return nil, err
	}
	disagreements := teacher.MeasureDisagreement(student.newUnclampedPredictor(o.Threads), rows, disagreementRowCount, options.Seed)
	measured := [2]map[string]*metrics.Scores{m.scoreBlock(test, o.Threads), student.scoreBlock(test, o.Threads)}
	for h, head := range m.Heads {
		metric, stored := head.DefaultMetric().Name, cmp.Or(m.Training.Scores[head.Target], &metrics.Scores{})
		// The student's differences from the teacher are independent of the teacher's residuals.
		estimate, ratio := stored.Metrics[metric]+disagreements[h], 1.0
		if rmse := stored.Metrics["rmse"]; rmse > 0 {
			ratio = math.Sqrt(1 + disagreements[h]/rmse/rmse)
		}
		if head.Task() == postprocess.Regression {
			estimate = stored.Metrics[metric] * ratio
			student.Heads[h].Conformal = head.Conformal.Widen(ratio)
		}
		if scores := measured[0][head.Target]; scores != nil && scores.Metrics != nil {
			record.Errors = append(record.Errors, DistillationError{head.Target, metric, scores.Metrics[metric], measured[1][head.Target].Metrics[metric], scores.RowCount, false})
		} else if stored.Metrics[metric] > 0 && mathx.IsFinite(estimate) {
			record.Errors = append(record.Errors, DistillationError{head.Target, metric, stored.Metrics[metric], estimate, disagreementRowCount, true})
		}
	}
	return NewModel(student.Description)
}

func (m *Model) newUnclampedPredictor(threads int) func(*features.Block) []float64 {
	p := m.NewPredictor()
	p.AllowNegative, p.Threads = true, parallel.ResolveThreadCount(threads)
	return p.PredictBlock
}

// scoreBlock returns the scores on labeled rows, or nil if there are none.
func (m *Model) scoreBlock(b *features.Block, threads int) map[string]*metrics.Scores {
	if b == nil || b.RowCount == 0 {
		return nil
	}
	p, scorer := m.NewPredictor(), postprocess.NewScorer(m.Heads)
	p.Threads = parallel.ResolveThreadCount(threads)
	scorer.Add(m.Heads, p.PredictBlock(b), b.Targets, b.Weights)
	return scorer.Scores()
}

// describeStudent returns d with member as its only network, which has learned the calibration
// and the fallbacks' weights.
func (d Description) describeStudent(member train.Member, record *Distillation) Description {
	d.Heads = slices.Clone(d.Heads)
	for h := range d.Heads {
		d.Heads[h].InverseTemperature = 0
		// The loss says what the output estimates, such as a quantile, and continued training uses it.
		original, head := d.Members[0].Network.Spec.Heads[h], &member.Network.Spec.Heads[h]
		if head.ClassWeights = original.ClassWeights; slices.Contains([]nn.Loss{nn.Quantile, nn.Absolute, nn.Huber}, original.Loss) {
			head.Loss, head.Param = original.Loss, original.Param
		}
	}
	fallbacks := d.Fallbacks
	d.Fallbacks = nil
	for _, f := range fallbacks {
		if f.Weights = nil; f.IntervalScales != nil {
			d.Fallbacks = append(d.Fallbacks, f)
		}
	}
	d.Members = []Member{{Weight: 1, Encoder: member.Encoder, Network: member.Network}}
	d.Config.Distill, d.Training.Distillation, d.Training.Curves = new(true), record, nil
	return d
}

const (
	// maxStudentParameters keeps a student's file under 200 KB, apart from category tables.
	maxStudentParameters             = 36_000
	minStudentWidth, maxStudentWidth = 80, 176
	minGeneratedRowCount             = 10_000
	// With this few first-layer inputs, the next width costs no more than the smallest does on a usual table.
	maxNarrowInputCount = 28
	// maxImageStudentWeights is about the size of the first layer, for large images.
	maxImageStudentWeights = 400_000
	// Fewer real images are supplemented to about minGeneratedPixels in all, and at least minGeneratedImageCount.
	minGeneratedPixels, minGeneratedImageCount = 4_000_000, 1000
	// A student's training passes over at most this many rows in all.
	maxStudentRowVisits = 5e6
)

// chooseStudentRowVisits returns how many rows a student's training passes over, for a table of rowCount rows. Past
// baseVisits it also follows the fraction of the baseline's loss that the teacher leaves, since noise hides a student's own error.
func chooseStudentRowVisits(teacher *Model, rowCount float64) float64 {
	const baseVisits, usualNoise = 1e6, 0.12
	noise := math.Inf(1)
	for _, head := range teacher.Heads {
		scores := cmp.Or(teacher.Training.Scores[head.Target], &metrics.Scores{})
		if r2, ok := scores.Metrics["r2"]; ok {
			noise = min(noise, 1-r2)
		} else if baseline := scores.Baseline["log_loss"]; baseline > 0 {
			noise = min(noise, scores.Metrics["log_loss"]/baseline)
		} else {
			noise = min(noise, usualNoise)
		}
	}
	visits := 15_000 * math.Sqrt(max(rowCount, 400))
	if visits > baseVisits {
		visits = baseVisits + (visits-baseVisits)*min(max(usualNoise/noise, 0.25), 2)
	}
	return min(visits, maxStudentRowVisits)
}

// newStudentSettings returns the settings of a student with encoder, and how many rows to generate
// beside rowCount real ones. Its targets have no noise, so it needs fine detail and little regularization.
func newStudentSettings(teacher *Model, encoder *features.Encoder, rowCount int, hidden Widths) (s Settings, generatedRowCount int) {
	const embeddingWidth, categoryWidth, maxEpochs, visitsPerGeneratedRow = 3, 8, 16, 27
	// More rows let the teacher learn more detail, and take it longer to train.
	size := float64(max(rowCount, teacher.Training.RowCount))
	rowVisits := chooseStudentRowVisits(teacher, size)
	generatedRowCount = min(int(max(rowVisits/visitsPerGeneratedRow, size, minGeneratedRowCount)), distill.MaxRowCount(teacher.Schema))
	epochs := min(int(math.Round(rowVisits/float64(generatedRowCount+max(rowCount, generatedRowCount)))), maxEpochs)

	basisCount, embeddedCount := 16, encoder.ValueCount()-encoder.CountStatistics()
	if embeddedCount > maxEmbeddedNumbers || (hidden != nil && len(hidden) == 0) {
		basisCount, embeddedCount = 0, 0
	}
	// The second layer takes most of a prediction's time, and needs to be as wide as the first only for many outputs.
	outputCount := teacher.Heads.Width()
	outputWidth := 16 * int(math.Ceil(math.Sqrt(2.4*float64(outputCount))))
	width := min(max(16*int(math.Round(math.Log2(size/256))), outputWidth, minStudentWidth), maxStudentWidth)
	if width == minStudentWidth { // A small table has less detail, and the embedding is a larger part of a row's time.
		basisCount = min(basisCount, 12)
	}
	chooseSecondWidth := func() int { return min(max(16*(width/32+1), outputWidth), width) }
	inputCount := encoder.NumericInputCount() + embeddingWidth*embeddedCount + categoryWidth*len(encoder.Categories)
	if inputCount <= maxNarrowInputCount {
		width = max(width, minStudentWidth+16)
	}
	isTooLarge := func() bool {
		return inputCount*width+(width+outputCount)*chooseSecondWidth()+2*basisCount*(2+embeddingWidth)*embeddedCount > maxStudentParameters
	}
	for width > minStudentWidth && isTooLarge() {
		if width <= 128 && basisCount > 4 { // From here on, width is worth more than basis functions.
			basisCount /= 2
		} else {
			width -= 16
		}
	}
	s = newBaseSettings().With(Settings{
		Hidden: Widths{width, chooseSecondWidth()}, Scaling: teacher.Settings(0).Scaling, OneHotMax: new(32), CategoryWidth: new(categoryWidth),
		Waves: new(basisCount), Ramps: new(basisCount), EmbeddingWidth: new(embeddingWidth), FrequencyScale: new(3.0),
		Rate: new(min(1.2/float64(width), 0.015)), ScaleRate: new(3.0), Batch: new(BatchSize(128)), Epochs: &epochs,
	})
	s.FadeDropout = nil
	if pixelCount := encoder.Image.PixelCount(); pixelCount > 0 {
		width = min(16*(maxImageStudentWeights/pixelCount/16+1), 192)
		s.Hidden, s.Rate, s.Epochs = Widths{max(width, 32), 96}, new(0.0025*min(1, 1000/float64(pixelCount))), new(8)
		generatedRowCount = min(generatedRowCount, max(rowCount, minGeneratedImageCount, min(minGeneratedPixels/pixelCount, minGeneratedRowCount)))
	}
	if encoder.ScaledCount() > encoder.ValueCount() { // A wide vector has too many directions to cover with generated rows.
		s.Rate, s.WeightDecay = new(0.005), new(0.2)
	}
	if len(encoder.Texts) > 0 {
		s, generatedRowCount = adaptStudentToText(s, measureText(teacher.Schema), rowCount, generatedRowCount)
	}
	if hidden != nil {
		s.Hidden = hidden
	}
	s.Init = chooseInit(s)
	return s, generatedRowCount
}
