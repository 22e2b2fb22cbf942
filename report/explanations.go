package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/display"
	"github.com/lamina/lamina/postprocess"
)

const (
	maxBars              = 15
	maxDependencePlots   = 6  // of dependence, for one target
	maxDependenceColumns = 16 // columns, for all targets together
	exampleRowCount      = 4  // images or texts that were predicted best, and worst
)

// buildExplanationSections returns the saliency, importance, words and partial dependence sections.
func (t *targetAnalysis) buildExplanationSections(ctx context.Context) (sections []section, err error) {
	if explain.ImageColumn(t.model) != nil {
		saliency, err := t.buildSaliencySection(ctx)
		if sections = append(sections, saliency); err != nil || len(t.ranking.Columns) == 1 {
			return sections, err
		}
	}
	if len(t.ranking.Columns) == 0 {
		return sections, nil
	}
	words, err := t.buildWordsSection(ctx)
	if err != nil {
		return nil, err
	}
	dependence, err := t.buildDependenceSection(ctx)
	return append(sections, t.buildImportanceSection(), words, dependence), err
}

func (t *targetAnalysis) buildImportanceSection() section {
	columns := t.ranking.Columns[:min(len(t.ranking.Columns), maxBars)]
	track := axis{high: math.SmallestNonzeroFloat32}
	for _, c := range columns {
		track.high = max(track.high, c.Mean+c.StandardDeviation)
	}
	f := figure{Wide: true, Caption: fmt.Sprintf("The mean of %d shuffles; a whisker is one standard deviation each way. Columns that tell the same thing can stand in for each other, and then both look less important.", explain.PermutationCount)}
	for _, c := range columns {
		f.Bars = append(f.Bars, bar{Label: display.Truncate(c.Column), Value: display.NumberAtScale(c.Mean, track.high), Spans: []span{
			track.newSpan("fill", 0, max(c.Mean, 0)), track.newSpan("whisker", c.Mean-c.StandardDeviation, c.Mean+c.StandardDeviation),
		}})
	}
	intro := "The " + t.ranking.Measure.Describe() + " when a column’s values are shuffled among the rows."
	if len(columns) < len(t.ranking.Columns) {
		intro += fmt.Sprintf(" These lead among %s.", display.Count(len(t.ranking.Columns), "column"))
	}
	if t.evaluation.IsTrainingTable {
		f.Caption += " These are training rows, so a column that only helped to memorize them can look important."
	}
	return section{Title: "What it relies on", Intro: intro, Figures: []figure{f}}
}

func (t *targetAnalysis) buildDependenceSection(ctx context.Context) (section, error) {
	var plots []explain.Dependence
	for _, column := range selectTopColumns(t.model.Schema, t.ranking, maxDependencePlots) {
		parts, cached := t.dependences[column.Name]
		if !cached && column.Kind != features.Text && len(t.dependences) < maxDependenceColumns {
			var err error
			if parts, err = t.Dependence(ctx, column.Name); err != nil {
				return section{}, err
			}
			t.dependences[column.Name] = parts
		}
		// Of a date's parts, those that matter at least a third as much as the strongest.
		getRange, maxRange := func(d explain.Dependence) float64 { return d.TopCurves(t.Target, 1)[0].Range() }, 0.0
		for _, d := range parts {
			maxRange = max(maxRange, getRange(d))
		}
		for _, d := range parts {
			if len(d.Values) > 1 && getRange(d) >= maxRange/3 && len(plots) < maxDependencePlots {
				plots = append(plots, d)
			}
		}
	}
	var means []float64
	for _, d := range plots {
		for _, curve := range d.TopCurves(t.Target, colorCount) {
			means = append(means, curve.Means...)
		}
	}
	if means == nil {
		return section{}, nil
	}
	s, y := section{Title: "How each column moves the prediction", Small: true}, newPercentAxis("", means...)
	of := "probability of each class"
	switch t.Task() {
	case postprocess.Regression:
		of, y = "prediction", newNumberAxis("", means...)
	case postprocess.Binary:
		of = "probability that " + display.Truncate(t.Target) + " is " + display.Quote(t.Classes[t.Positive])
	}
	s.Intro = "The mean " + of + " when every row is given the same value in one column. The plots share a scale. They show what the model does, not what causes what."
	for _, d := range plots {
		s.Figures = append(s.Figures, t.buildDependenceFigure(&d, y))
	}
	return s, nil
}

func (t *targetAnalysis) buildDependenceFigure(d *explain.Dependence, y axis) figure {
	f, curves := figure{Title: display.Truncate(d.Column)}, d.TopCurves(t.Target, colorCount)
	if d.Kind == features.Category {
		// Bars for several classes would crowd, so the one that moves most stands for them.
		curve := d.TopCurves(t.Target, 1)[0]
		f.Bars = buildLevelBars(d, &curve, y)
		if t.Task() == postprocess.Multiclass {
			f.Caption = "For " + display.Quote(curve.Class) + ", which moves most. "
		}
		if d.OmittedCount > 0 {
			f.Caption += "Leaves out " + display.Count(d.OmittedCount, "rarer value") + "."
		}
		return f
	}
	f.Chart = &chart{X: newColumnAxis("", t.model.Schema.Column(d.Column), d.Values), Y: y}
	if d.Kind == features.Date {
		f.Title += " (" + string(d.Part) + ")"
		f.Chart.X = newDateAxis(d)
	}
	for i, curve := range curves {
		points := make([]point, len(d.Values))
		for i, value := range d.Values {
			points[i] = point{value, curve.Means[i]}
		}
		if f.Chart.addLine(seriesClass(i), points...); len(points) <= 12 && len(curves) == 1 {
			f.Chart.addScatter(seriesClass(i)+" large", points)
		}
		if len(curves) > 1 {
			f.Chart.Legend = append(f.Chart.Legend, legendEntry{"line " + seriesClass(i), display.Truncate(curve.Class)})
		}
	}
	return f
}

func newColumnAxis(label string, column *features.Column, values []float64) axis {
	if column.Integer {
		return newIntegerAxis(label, values...)
	}
	return newNumberAxis(label, values...)
}

// newDateAxis labels a few of the values, as dates are too long for more.
func newDateAxis(d *explain.Dependence) axis {
	a, last := newBlankAxis("", d.Values...), len(d.Values)-1
	if d.Part == features.Trend {
		for _, i := range slices.Compact([]int{last / 6, last - last/6}) {
			a.addTick(d.Values[i], d.Labels[i])
		}
		return a
	}
	for i := 0; i <= last; i += last/4 + 1 {
		label := d.Labels[i]
		if d.Part == features.Month || d.Part == features.Weekday {
			label = label[:3]
		}
		a.addTick(d.Values[i], label)
	}
	return a
}

func buildLevelBars(d *explain.Dependence, curve *explain.Curve, scale axis) (bars []bar) {
	for i, mean := range curve.Means {
		value := display.Percent(mean)
		if curve.Class == "" {
			value = display.NumberAtScale(mean, scale.high-scale.low)
		}
		bars = append(bars, bar{Label: display.Truncate(d.Labels[i]), Value: value, Spans: []span{{"rule", "0", "100"}, scale.newSpan("spot", mean, mean)}})
	}
	return bars
}

// selectExampleRows returns rows that were predicted well, and then the worst.
func (t *targetAnalysis) selectExampleRows() []int {
	order := t.sortRowsByError()
	// Of the rows that were predicted well, one for each class where there are several.
	var good []int
	for _, distinct := range []bool{true, false} {
		for _, row := range slices.Backward(order[len(order)/2:]) {
			same := func(other int) bool {
				return other == row || distinct && t.results.Label(other) == t.results.Label(row)
			}
			if len(good) < exampleRowCount && !slices.ContainsFunc(good, same) {
				good = append(good, row)
			}
		}
	}
	return append(good, order[:min(exampleRowCount, len(order)/2)]...)
}

func formatExplainedOutput(output explain.ExplainedOutput) string {
	if output.Class == "" {
		return display.Number(output.Prediction)
	}
	return display.Truncate(output.Class) + ", " + display.Percent(output.Prediction)
}

func (t *targetAnalysis) buildSaliencySection(ctx context.Context) (section, error) {
	f := figure{Wide: true}
	for _, row := range t.selectExampleRows() {
		all, err := t.Saliency(ctx, t.Sample.RowNumbers[row])
		if err != nil {
			return section{}, err
		}
		s := &all[t.index]
		name := cmp.Or(display.Truncate(baseName(s.File)), fmt.Sprintf("row %d", t.Sample.RowNumbers[row]))
		f.Images = append(f.Images, imageItem{pngURL(s.DrawHeatmap(1)), "Predicted " + formatExplainedOutput(s.ExplainedOutput), "actual " + t.formatLabel(row) + " · " + name})
	}
	return section{Title: "Where it looks", Figures: []figure{f},
		Intro: "Images that were predicted well, then the worst. Beside each, orange marks the parts that speak for the model’s prediction and blue those that speak against it, compared with the mean image."}, nil
}
