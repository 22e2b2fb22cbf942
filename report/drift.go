package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/drift"
	"github.com/lamina/lamina/internal/display"
	"github.com/lamina/lamina/table"
)

const maxDriftColumns, maxDriftPredictions, maxDriftBars = 5, 3, 8

// maxDriftRowCount rows give a distance to about 0.005. All rows would take as long again as the scores.
const maxDriftRowCount = 30_000

// buildDriftSection draws the table's distributions against those of training. It is empty for the training table.
func (s *analysis) buildDriftSection(ctx context.Context, src table.Source, threads int) (section, error) {
	if s.evaluation.IsTrainingTable {
		return section{}, nil
	}
	r, err := drift.Check(ctx, s.model, src, drift.Options{Threads: threads, SampleFraction: maxDriftRowCount / float64(s.RowCount)})
	if errors.Is(err, drift.ErrNoHistograms) {
		return section{}, nil
	} else if err != nil {
		return section{}, err
	}
	isStable := func(d drift.Distribution) bool { return !d.Drifted }
	columns := slices.DeleteFunc(slices.Clone(r.Columns), isStable)
	result := section{Title: "Drift from the training data", Small: true}
	result.Intro = fmt.Sprintf("%d of %s differ from the training data by more than chance. ", len(columns), display.Count(len(r.Columns), "column"))
	if len(columns) == 0 {
		result.Intro = "No column differs from the training data by more than chance. The most distant ones are drawn. "
		columns = r.Columns[:min(len(r.Columns), 2)]
	}
	result.Intro += "A line is the fraction of the rows up to each value."
	if r.RowCount < s.RowCount {
		result.Intro += fmt.Sprintf(" A random %s were compared.", display.Count(r.RowCount, "row"))
	}
	for _, d := range columns[:min(len(columns), maxDriftColumns)] {
		result.Figures = append(result.Figures, buildDriftFigure(display.Truncate(d.Name), &d))
	}
	for _, d := range r.Predictions[:min(len(r.Predictions), maxDriftPredictions)] {
		result.Figures = append(result.Figures, buildDriftFigure("Predicted "+display.Truncate(d.Name), &d))
	}
	return result, nil
}

func buildDriftFigure(title string, d *drift.Distribution) figure {
	f := figure{Title: title, Caption: "Distance " + display.Fixed(d.Distance, 2) + "."}
	if d.Drifted {
		f.Caption += " Now " + d.Change + "."
	}
	if d.Statistic != "" {
		f.Title += " (" + d.Statistic + ")"
	}
	const minLineBinCount = 4
	if len(d.Bins) < minLineBinCount || d.Bins[0].UpperBound == nil {
		f.Bars = buildDriftBars(d)
		f.Caption += " Blue is this table, and orange is training."
		return f
	}
	var edges []float64
	var current, training []point
	var sum, trainingSum float64
	for _, bin := range d.Bins[:len(d.Bins)-1] {
		sum, trainingSum, edges = sum+bin.Fraction, trainingSum+bin.TrainingFraction, append(edges, *bin.UpperBound)
		current, training = append(current, point{*bin.UpperBound, sum}), append(training, point{*bin.UpperBound, trainingSum})
	}
	f.Chart = &chart{X: newNumberAxis("", edges...), Y: newPercentAxis("", 0, 1), Legend: []legendEntry{{"line c0", "this table"}, {"line c1", "training"}}}
	f.Chart.addLine("c1", training...)
	f.Chart.addLine("c0", current...)
	return f
}

// buildDriftBars returns a pair of bars for each of the bins that changed most.
func buildDriftBars(d *drift.Distribution) (bars []bar) {
	bins := append(slices.Clone(d.Bins), drift.Bin{Label: "missing", Fraction: d.MissingRate, TrainingFraction: d.TrainingMissingRate})
	bins = slices.DeleteFunc(bins, func(b drift.Bin) bool { return b.Fraction+b.TrainingFraction == 0 })
	if len(bins) > maxDriftBars {
		slices.SortStableFunc(bins, func(a, b drift.Bin) int {
			return cmp.Compare(math.Abs(b.Fraction-b.TrainingFraction), math.Abs(a.Fraction-a.TrainingFraction))
		})
		bins = bins[:maxDriftBars]
	}
	scale := axis{}
	for _, b := range bins {
		scale.high = max(scale.high, b.Fraction, b.TrainingFraction)
	}
	for _, b := range bins {
		bars = append(bars, bar{
			Label: display.Truncate(b.Label), Value: display.Percent(b.Fraction),
			Spans: []span{scale.newSpan("current", 0, b.Fraction), scale.newSpan("reference", 0, b.TrainingFraction)},
		})
	}
	return bars
}
