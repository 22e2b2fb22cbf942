// Package explain computes permutation importance, Shapley values, partial dependence and
// image saliency for a model.
//
// An [Explainer] keeps a random sample of a table, perturbs its rows, and measures the change
// in the predictions. It uses only the model's predictions, so it works on every model, and
// always in terms of the table's own columns. The work is bounded, and the results
// do not depend on the number of threads.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/table"
)

// Options configure an Explainer. The zero value selects the defaults.
type Options struct {
	// Rows lists the row numbers, from 1, that will be passed to Attribute and Saliency. Rows in the
	// sample need not be listed.
	Rows []int
	// Effort multiplies the number of predictions that are made; 0 means 1. The standard
	// error of a result falls with about its square root.
	Effort float64
	Seed   uint64
	// Threads is the maximum thread count; 0 means all cores.
	Threads int
}

// MaxEffort is the largest Options.Effort.
const MaxEffort = 100

// Explainer explains one model on one table. Any number of goroutines may use it.
type Explainer struct {
	// Sample holds the table's rows, or a random subset of them, in random order.
	Sample *Sample
	// RowCount counts the table's rows, and Notes describe how they were read.
	RowCount int
	Notes    []string

	model         *lamina.Model
	options       Options
	requested     *Sample // the rows of Options.Rows
	digest        train.RowDigest
	meanTextBytes float64 // of a row
	offsets       []int   // the offset of each head in a row of predictions, then the row's width
	workers       sync.Pool
}

// New reads a table once and keeps a sample of it. The table needs the model's inputs;
// its targets are used if they are all there.
func New(ctx context.Context, model *lamina.Model, src table.Source, o Options) (*Explainer, error) {
	if !(o.Effort >= 0 && o.Effort <= MaxEffort) {
		return nil, fmt.Errorf("`effort` must be from 0 to %d, not %v", MaxEffort, o.Effort)
	}
	e := newExplainer(model, o)
	if err := e.readSample(ctx, src); err != nil {
		return nil, err
	}
	if e.RowCount == 0 {
		return nil, fmt.Errorf("%s has no rows", src.Name())
	}
	for _, row := range o.Rows {
		if row < 1 || row > e.RowCount {
			return nil, fmt.Errorf("there is no row %d: %s has %s, counted from 1", row, src.Name(), phrase.Count(e.RowCount, "row"))
		}
	}
	for _, s := range []*Sample{e.Sample, e.requested} {
		var err error
		if s.Predictions, err = e.Predict(ctx, &s.Block); err != nil {
			return nil, err
		}
	}
	return e, nil
}

func newExplainer(model *lamina.Model, o Options) *Explainer {
	e := &Explainer{model: model, options: o, offsets: []int{0}}
	for t := range model.Heads {
		e.offsets = append(e.offsets, e.offsets[t]+model.Heads[t].Width())
	}
	e.workers.New = func() any { return &worker{predictor: model.NewPredictor()} }
	return e
}

// OnTrainingRows reports whether src, the table given to New, is the one that the model trained on.
func (e *Explainer) OnTrainingRows(context.Context, table.Source) (bool, error) {
	return e.digest.String() == e.model.Training.Digest, nil
}

// SelectHead returns one head's values for one row of predictions.
func (e *Explainer) SelectHead(predictions []float64, row, head int) []float64 {
	return predictions[row*e.predictionWidth():][e.offsets[head]:e.offsets[head+1]]
}

func (e *Explainer) predictionWidth() int { return e.offsets[len(e.offsets)-1] }

// Predict is lamina.Predictor.PredictBlock on all of the Explainer's threads.
func (e *Explainer) Predict(ctx context.Context, b *features.Block) ([]float64, error) {
	return e.predictRows(ctx, b.RowCount, func(i int, destination rowInputs) { destination.copyAll(e.getRowInputs(b, i)) })
}

func (e *Explainer) predictRows(ctx context.Context, count int, fill func(i int, destination rowInputs)) ([]float64, error) {
	all := make([]float64, count*e.predictionWidth())
	return all, e.forEachPrediction(ctx, count, fill, func(i int, prediction []float64) { copy(all[i*e.predictionWidth():], prediction) })
}

type worker struct {
	predictor *lamina.Predictor
	block     *features.Block
}

// forEachPrediction predicts count rows that fill generates, and passes each prediction to consume.
// Both are called concurrently.
func (e *Explainer) forEachPrediction(ctx context.Context, count int, fill func(i int, destination rowInputs), consume func(i int, prediction []float64)) error {
	// A task's rows should stay in the cache while each member reads them.
	size := min(max((1<<20)/e.rowBytes(), 32), 128)
	return jobs.Each(ctx, e.options.Threads, (count+size-1)/size, func(_ context.Context, task, _ int) error {
		w := e.workers.Get().(*worker)
		defer e.workers.Put(w)
		first, rows := task*size, min(size, count-task*size)
		if w.block == nil || w.block.RowCount != rows {
			w.block = e.model.Schema.NewBlock(rows)
		}
		for i := range rows {
			fill(first+i, e.getRowInputs(w.block, i))
		}
		predictions := w.predictor.PredictBlock(w.block)
		for i := range rows {
			consume(first+i, predictions[i*e.predictionWidth():][:e.predictionWidth()])
		}
		return nil
	})
}

func (e *Explainer) rowBytes() int {
	numbers, levels, pixels := e.model.Schema.SlotCounts()
	return 8*(numbers+e.predictionWidth()) + 4*levels + pixels + 16*e.model.Schema.TextSlotCount()
}

// predictionBudget returns the approximate number of rows that one explanation may predict. It
// scales with the rows processed in training, and is reduced for a very large model and for long texts.
func (e *Explainer) predictionBudget() int {
	const (
		minRowCount, maxRowCount = 40_000, 200_000
		maxMultiplications       = 2e11
		longTextBytes            = 256
	)
	epochs, weights := 0.0, 0
	for _, curve := range e.model.Training.Curves {
		epochs = max(epochs, curve.SelectedEpoch)
	}
	for _, member := range e.model.Members {
		spec := &member.Network.Spec
		for i, layer := range spec.Layers {
			weights += layer.Width * spec.FanIn(i)
		}
	}
	rows := min(max(float64(e.model.Training.RowCount)*epochs/4, minRowCount), maxRowCount, maxMultiplications/float64(weights+1))
	rows /= 1 + e.meanTextBytes/longTextBytes
	if e.options.Effort > 0 {
		rows *= e.options.Effort
	}
	return int(rows)
}

// newRandom returns an independent generator for each stream and index.
func (e *Explainer) newRandom(stream, index int) *rand.Rand {
	return rand.New(rand.NewPCG(e.options.Seed, uint64(stream)<<32|uint64(index)))
}

const (
	samplingStream = iota
	permutationStream
	shapleyStream
	screeningStream
)

// rowInputs holds the inputs of one row of a block.
type rowInputs struct {
	numbers []float64
	levels  []int32
	pixels  []byte
	texts   []string
}

func (e *Explainer) getRowInputs(b *features.Block, row int) rowInputs {
	cells := e.model.Schema.SliceInputs(b, row, 1)
	return rowInputs{cells.Numbers, cells.Levels, cells.Pixels, cells.Texts}
}

func (c rowInputs) copyAll(from rowInputs) {
	copy(c.numbers, from.numbers)
	copy(c.levels, from.levels)
	copy(c.pixels, from.pixels)
	copy(c.texts, from.texts)
}

// copyColumn copies a date's parts, a vector's elements or an image's pixels, together.
func (c rowInputs) copyColumn(from rowInputs, column *features.Column) {
	if column.HasText() {
		c.texts[column.TextSlot] = from.texts[column.TextSlot]
	}
	switch slot := column.Slot; column.Kind {
	case features.Category:
		c.levels[slot] = from.levels[slot]
	case features.Date, features.Vector:
		copy(c.numbers[slot:][:column.NumberSlotCount()], from.numbers[slot:])
	case features.Image:
		copy(c.pixels, from.pixels)
	case features.Number:
		c.numbers[slot] = from.numbers[slot]
	case features.Text, features.Ignore:
	}
}

// meanAndDeviation returns the mean and the sample standard deviation, which is 0 for a single value.
func meanAndDeviation(values []float64) (mean, deviation float64) {
	for _, v := range values {
		mean += v / float64(len(values))
	}
	for _, v := range values {
		deviation = math.Hypot(deviation, v-mean)
	}
	return mean, deviation / math.Sqrt(float64(max(len(values)-1, 1)))
}

// topIndexes returns the indexes of the largest values, largest first; ties keep their order.
func topIndexes(values []float64, count int) []int {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(values[b], values[a]) })
	return order[:min(count, len(order))]
}
