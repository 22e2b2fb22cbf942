// Package drift tests whether rows differ from a model's training data, in the distribution of each
// input column and of the predictions. It needs no labels.
//
// [Check] reads a table, and a [Monitor] follows the latest rows of a running service.
// docs/drift.md gives the method.
package drift

import (
	"context"
	"errors"
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/histogram"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/parallel"
	"github.com/lamina/lamina/table"
)

// ErrNoHistograms is returned for a model that was imported, built by hand, or trained by the first version.
var ErrNoHistograms = errors.New("the model stores no histograms of its training data; train it again with this version")

// Options adjust a check.
type Options struct {
	// Threads is the maximum thread count; 0 means all cores.
	Threads int
	// SampleFraction, if between 0 and 1, compares only about this fraction of the rows, chosen at random.
	SampleFraction float64
}

// Result compares some rows with the training data.
type Result struct {
	RowCount int `json:"rows"`
	// Drifted is set if any column or prediction has drifted.
	Drifted bool `json:"drifted"`
	// Columns has each input and Predictions each target, by descending distance.
	Columns     []Distribution `json:"columns"`
	Predictions []Distribution `json:"predictions"`
	Notes       []string       `json:"notes,omitempty"`
}

// Distribution compares one input column, or the predictions for one target.
type Distribution struct {
	Name string `json:"name"`
	// Statistic is what is compared of an image: brightness, contrast or warmth; or of a
	// vector: its norm, a projection, a component or an element; or of a text: its length or familiarity.
	Statistic string `json:"statistic,omitempty"`
	// Distance is the fraction of the rows that would have to change bins to match the training data
	// (the total variation distance), less the part that a sample of this size has by chance.
	Distance float64 `json:"distance"`
	// Drifted is set if the difference is both significant and material. Change then describes it.
	Drifted bool   `json:"drifted"`
	Change  string `json:"change,omitempty"`
	// MissingRate and TrainingMissingRate are fractions of the rows.
	MissingRate         float64 `json:"missing"`
	TrainingMissingRate float64 `json:"training_missing"`
	// Bins are those of the values that are not missing.
	Bins []Bin `json:"bins"`
}

// Bin is a range of numbers or a category, with the fractions of the rows that are in it.
type Bin struct {
	Label string `json:"label"`
	// UpperBound is inclusive. It is nil for a category and for the last range.
	UpperBound       *float64 `json:"upper_bound,omitempty"`
	Fraction         float64  `json:"fraction"`
	TrainingFraction float64  `json:"training_fraction"`
}

func bindProfile(model *lamina.Model) (*histogram.Reference, error) {
	if model.Profile == nil {
		return nil, ErrNoHistograms
	}
	return model.Profile.Bind(model.Schema, model.Heads)
}

// Check compares all rows of a table with the model's training data, in constant memory.
func Check(ctx context.Context, model *lamina.Model, src table.Source, o Options) (*Result, error) {
	reference, err := bindProfile(model)
	if err != nil {
		return nil, err
	}
	if src, err = model.Schema.Reopen(src, false); err != nil {
		return nil, err
	}
	parser, err := model.Schema.NewParser(src, false)
	if err != nil {
		return nil, err
	}
	type worker struct {
		predictor     *lamina.Predictor
		block, sample features.Block
		counter       *histogram.Counter
		stats         *features.ParseStats
	}
	workers := make([]*worker, parallel.ResolveThreadCount(o.Threads))
	err = table.Map(ctx, src, len(workers), func(i int, c *table.Chunk) (none struct{}, err error) {
		if workers[i] == nil {
			workers[i] = &worker{predictor: model.NewPredictor(), counter: reference.NewCounter(), stats: model.Schema.NewParseStats()}
		}
		w := workers[i]
		if err := parser.Parse(c, &w.block, w.stats); err != nil {
			return none, err
		}
		rows := &w.block
		if o.SampleFraction > 0 && o.SampleFraction < 1 {
			rows = sampleRows(&w.sample, rows, &c.Origin, o.SampleFraction)
		}
		const batchRows = 256 // Predictions for many classes are far larger than their inputs.
		for first := 0; first < rows.RowCount; first += batchRows {
			batch := model.Schema.SliceInputs(rows, first, min(batchRows, rows.RowCount-first))
			w.counter.AddRows(&batch, w.predictor.PredictBlock(&batch), 0, batch.RowCount)
		}
		return none, nil
	}, func(struct{}) error { return nil })
	if err != nil {
		return nil, err
	}
	counter, stats := reference.NewCounter(), model.Schema.NewParseStats()
	for _, w := range workers {
		if w != nil {
			counter.Merge(w.counter)
			stats.Add(w.stats)
		}
	}
	if counter.RowCount == 0 {
		return nil, errs.Inputf(errs.InsufficientData, "%s has no rows", src.Name())
	}
	result := newResult(counter)
	result.Notes = slices.Concat(src.Info().Notes, stats.Notes())
	return result, nil
}

// sampleRows fills sample with a fraction of a chunk's rows. The choice depends only on their positions.
func sampleRows(sample, chunk *features.Block, origin *table.Origin, fraction float64) *features.Block {
	sample.Reset()
	for row := range chunk.RowCount {
		position := origin.Before + row
		if row < len(origin.Positions) {
			position = origin.Positions[row]
		}
		if float64(mathx.SplitMix64(uint64(position))) < fraction*(1<<64) {
			sample.AppendInputs(chunk, row)
		}
	}
	return sample
}

func newResult(counter *histogram.Counter) *Result {
	r := &Result{RowCount: counter.RowCount}
	convert := func(comparisons []histogram.Comparison) []Distribution {
		distributions := make([]Distribution, len(comparisons))
		for i, c := range comparisons {
			distributions[i], r.Drifted = newDistribution(&c), r.Drifted || c.Drifted
		}
		return distributions
	}
	inputs, predictions := counter.Compare()
	r.Columns, r.Predictions = convert(inputs), convert(predictions)
	return r
}

func newDistribution(c *histogram.Comparison) Distribution {
	h, last := c.Reference, len(c.Counts)-1
	fractions, training := toFractions(c.Counts), toFractions(h.Counts)
	d := Distribution{
		Name: h.Name, Statistic: string(h.Statistic), Distance: c.Distance, Drifted: c.Drifted, Change: c.Change,
		MissingRate: fractions[last], TrainingMissingRate: training[last], Bins: make([]Bin, last),
	}
	for i := range d.Bins {
		if d.Bins[i] = (Bin{Label: h.LabelBins(i, i+1), Fraction: fractions[i], TrainingFraction: training[i]}); i < len(h.Edges) {
			d.Bins[i].UpperBound = new(h.Edges[i])
		}
	}
	return d
}

func toFractions(counts []int) []float64 {
	total, fractions := 0, make([]float64, len(counts))
	for _, count := range counts {
		total += count
	}
	for i, count := range counts {
		fractions[i] = float64(count) / float64(max(total, 1))
	}
	return fractions
}
