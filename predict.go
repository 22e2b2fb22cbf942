package lamina

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/histogram"
	"github.com/lamina/lamina/internal/parallel"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

// PredictOptions choose the columns of a prediction.
type PredictOptions struct {
	// Keep copies columns of the table in front of the predictions.
	Keep []string
	// Interval, between 0 and 1, adds T_low and T_high for each number T.
	Interval float64
	// PredictionOnly gives each target one column, under its own name, and no probabilities.
	PredictionOnly bool
	// AllowNegative lifts the floor of zero from targets that have one.
	AllowNegative bool
	// NoteDrift adds a note on inputs that have drifted strongly. It counts a sample of the cells,
	// which can take half as long as a small network's predictions.
	NoteDrift bool
	// Threads is the maximum thread count; 0 means all cores.
	Threads int
}

// Columns names the columns of a prediction: those kept, then for each target T,
// T_pred and either T_prob_LABEL for each class or any T_low and T_high.
func (d *Description) Columns(o PredictOptions) []string {
	return append(slices.Clone(o.Keep), postprocess.ColumnNames(d.outputColumns(o))...)
}

func (d *Description) outputColumns(o PredictOptions) []postprocess.Column {
	return d.Heads.Columns(postprocess.ColumnOptions{Interval: o.Interval, PredictionOnly: o.PredictionOnly})
}

// Predict streams a table through the model in constant memory. The sink receives a
// row for each of the table's, in order, with the model's Columns; a chunk is valid
// until it returns. A row with an unreadable image has empty predictions, and its reason in
// Origin.Errors. The notes count missing cells, unseen categories and clamped predictions.
func (m *Model) Predict(ctx context.Context, src table.Source, sink func(*table.Chunk) error, o PredictOptions) (notes []string, err error) {
	r, err := m.newPredictionRun(src, o, false)
	if err != nil {
		return nil, err
	}
	return predictChunks(ctx, r, passChunk, sink)
}

func passChunk(_ int, c *table.Chunk) *table.Chunk { return c }

// WritePredictions is Predict into a format that table.NewWriter knows, such as "csv".
func (m *Model) WritePredictions(ctx context.Context, src table.Source, w io.Writer, format string, o PredictOptions) (notes []string, err error) {
	r, err := m.newPredictionRun(src, o, false)
	if err != nil {
		return nil, err // Nothing is written for a table that cannot be predicted.
	}
	writer, err := table.NewWriter(w, format, m.Columns(o))
	if err != nil {
		return nil, err
	}
	if encoder, ok := writer.(table.Encoder); ok {
		buffers := make([][]byte, parallel.ResolveThreadCount(o.Threads))
		notes, err = predictChunks(ctx, r, func(worker int, c *table.Chunk) []byte {
			buffers[worker] = encoder.Encode(buffers[worker][:0], c)
			return buffers[worker]
		}, encoder.WriteEncoded)
	} else {
		notes, err = predictChunks(ctx, r, passChunk, writer.Write)
	}
	if err != nil {
		return nil, err
	}
	return notes, writer.Close()
}

// findKeptColumns checks the options, and finds the kept columns in the table.
func (m *Model) findKeptColumns(src table.Source, o PredictOptions) ([]int, error) {
	if o.Interval != 0 {
		if !(o.Interval > 0 && o.Interval < 1) {
			return nil, configErrorf("an interval's coverage lies between 0 and 1, such as 0.9, not %v", o.Interval)
		}
		if !slices.ContainsFunc(m.Heads, func(h postprocess.Head) bool { return h.Conformal != nil }) {
			return nil, errors.New("intervals need a regression target and a model trained with held-out rows")
		}
	}
	names, kept := m.Columns(o), make([]int, len(o.Keep))
	for i, name := range o.Keep {
		if kept[i] = features.MatchName(name, src.Columns()); kept[i] < 0 {
			return nil, errs.Inputf(errs.MissingColumn, "%s has no column %q to keep%s", src.Name(), name, suggest.DidYouMean(name, src.Columns())).WithColumn(name)
		}
		if slices.Contains(names[i+1:], name) {
			return nil, configErrorf("keeping %q would give two columns of that name", name)
		}
		if column := m.Schema.Column(name); column != nil && column.Kind == features.Image {
			return nil, configErrorf("the pixels of %q cannot be kept; keep \"file\" instead", name)
		}
	}
	return kept, nil
}

// predictionRun is a table that has been matched to a model and to the options.
type predictionRun struct {
	model   *Model
	src     table.Source
	options PredictOptions
	kept    []int
	parser  *features.Parser
}

func (m *Model) newPredictionRun(src table.Source, o PredictOptions, withTargets bool) (r *predictionRun, err error) {
	if src, err = m.Schema.Reopen(src, !withTargets); err != nil {
		return nil, err
	}
	r = &predictionRun{model: m, src: src, options: o}
	if r.kept, err = m.findKeptColumns(src, o); err != nil {
		return nil, err
	}
	r.parser, err = m.Schema.NewParser(src, withTargets)
	return r, err
}

func predictChunks[T any](ctx context.Context, r *predictionRun, finish func(worker int, c *table.Chunk) T, emit func(T) error) ([]string, error) {
	outputs, width := r.model.outputColumns(r.options), r.model.Heads.RowWidth(r.options.Interval > 0)
	chunks := make([]table.Chunk, parallel.ResolveThreadCount(r.options.Threads))
	return streamChunks(ctx, r, func(worker int, in *table.Chunk, _ *features.Block, predictions []float64) T {
		out := &chunks[worker]
		if out.Rows, out.Origin = in.Rows, in.Origin; len(out.Columns) != len(r.kept)+len(outputs) {
			out.Columns = make([]table.Column, len(r.kept)+len(outputs))
		}
		for i, index := range r.kept {
			out.Columns[i] = in.Columns[index]
		}
		for i := range outputs {
			outputs[i].Extract(&out.Columns[len(r.kept)+i], predictions, width)
		}
		out.ClearFailedRows(len(r.kept))
		return finish(worker, out)
	}, emit)
}

// streamer is one worker's buffers, which the model keeps from one table to the next.
type streamer struct {
	*Predictor
	block   features.Block
	sampler *histogram.Sampler
}

// streamChunks parses and predicts each chunk on all cores, and emits what work makes of them in order.
func streamChunks[T any](ctx context.Context, r *predictionRun,
	work func(worker int, in *table.Chunk, parsed *features.Block, predictions []float64) T, emit func(T) error,
) ([]string, error) {
	m, src := r.model, r.src
	workers := make([]*streamer, parallel.ResolveThreadCount(r.options.Threads))
	err := table.MapWide(ctx, src, len(workers), m.Heads.Width(), func(worker int, in *table.Chunk) (none T, err error) {
		w := workers[worker]
		if w == nil {
			w = m.streamers.Get().(*streamer)
			w.AllowNegative, w.ParseStats, workers[worker] = r.options.AllowNegative, m.Schema.NewParseStats(), w
			w.Intervals = r.options.Interval > 0
			clear(w.ClampedCounts)
			if r.options.NoteDrift {
				w.sampler = m.reference.NewSampler()
			}
		}
		if err := r.parser.Parse(in, &w.block, w.ParseStats); err != nil {
			return none, err
		}
		predictions := w.PredictBlock(&w.block)
		if w.sampler != nil {
			w.sampler.Add(&w.block, predictions, in.Origin.Before)
		}
		return work(worker, in, &w.block, predictions), nil
	}, emit)
	if err != nil {
		return nil, err
	}
	stats, clampedCounts := m.Schema.NewParseStats(), make([]int, len(m.Heads))
	var samplers []*histogram.Sampler
	for _, p := range workers {
		if p != nil {
			stats.Add(p.ParseStats)
			if p.sampler != nil {
				samplers = append(samplers, p.sampler)
			}
			for t := range clampedCounts {
				clampedCounts[t] += p.ClampedCounts[t]
			}
			p.sampler = nil
			m.streamers.Put(p)
		}
	}
	notes := slices.Concat(src.Info().Notes, stats.Notes())
	if len(samplers) > 0 {
		for _, other := range samplers[1:] {
			samplers[0].Merge(other)
		}
		notes = append(notes, samplers[0].Notes()...)
	}
	for t, count := range clampedCounts {
		if count > 0 {
			notes = append(notes, fmt.Sprintf("%s: raised %s to 0, as it was never negative in training (`allow_negative` turns this off)",
				m.Heads[t].Target, phrase.Count(count, "negative prediction")))
		}
	}
	return notes, nil
}
