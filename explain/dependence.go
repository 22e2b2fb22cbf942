package explain

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/postprocess"
)

// Dependence is partial dependence: the mean prediction when every row is given the same
// value in one column and keeps its others.
type Dependence struct {
	Column string        `json:"column"`
	Kind   features.Kind `json:"kind"`
	// Part is the part of a date that is varied.
	Part features.DatePart `json:"part,omitempty"`
	// Values is the grid: quantiles of a number, or the indexes of a category's most frequent
	// levels. Labels has their text.
	Values []float64 `json:"-"`
	Labels []string  `json:"values"`
	// OmittedCount counts the levels in the sample that are not in the grid.
	OmittedCount int `json:"omitted,omitempty"`
	// RowCount is the number of rows that each mean averages.
	RowCount int     `json:"rows"`
	Curves   []Curve `json:"curves"`
}

// Curve holds a mean prediction for each value. A number target has one, and so has a
// target of two classes, for the positive one. With more, each class has its own.
type Curve struct {
	Target string    `json:"target"`
	Class  string    `json:"class,omitempty"`
	Means  []float64 `json:"means"`
}

// The maximum grid size for a number, and for a category.
const (
	maxGridValues = 24
	maxGridLevels = 12
)

// Dependence returns the partial dependence on an input column: one result, or for a
// date one for each of its parts. A column with no value in the sample gives none.
func (e *Explainer) Dependence(ctx context.Context, name string) ([]Dependence, error) {
	column := e.model.Schema.Column(name)
	switch {
	case column == nil || !column.IsInput():
		return nil, fmt.Errorf("the model has no input %q%s", name, suggest.DidYouMean(name, e.model.InputColumns()))
	case column.Kind == features.Image:
		return nil, fmt.Errorf("%q holds images, which have no dependence plot; use the saliency of one row instead", name)
	case column.Kind == features.Text:
		return nil, fmt.Errorf("%q holds text, which has no dependence plot", name)
	case column.Kind == features.Vector:
		return nil, fmt.Errorf("%q holds vectors, which have no dependence plot", name)
	}
	var all []Dependence
	for part := range max(len(column.Parts), 1) {
		d := Dependence{Column: column.Name, Kind: column.Kind, RowCount: min(max(e.predictionBudget()/(10*maxGridValues), 32), e.Sample.RowCount)}
		switch column.Kind {
		case features.Category:
			e.chooseLevels(&d, column)
		case features.Number, features.Date:
			e.chooseNumbers(&d, column, part)
		case features.Text, features.Image, features.Vector, features.Ignore:
		}
		if len(d.Values) == 0 {
			continue
		}
		if err := e.computeCurves(ctx, &d, column); err != nil {
			return nil, err
		}
		all = append(all, d)
	}
	return all, nil
}

func (e *Explainer) chooseLevels(d *Dependence, column *features.Column) {
	counts := make([]float64, len(column.Levels))
	for row := range e.Sample.RowCount {
		if level := e.Sample.Value(row, column); level >= 0 {
			counts[int(level)]++
		}
	}
	levels := slices.DeleteFunc(topIndexes(counts, len(counts)), func(level int) bool { return counts[level] == 0 })
	d.OmittedCount = max(len(levels)-maxGridLevels, 0)
	for _, level := range slices.Sorted(slices.Values(levels[:len(levels)-d.OmittedCount])) {
		d.Values, d.Labels = append(d.Values, float64(level)), append(d.Labels, column.Levels[level])
	}
}

func (e *Explainer) chooseNumbers(d *Dependence, column *features.Column, part int) {
	var values []float64
	for row := range e.Sample.RowCount {
		if value := e.getRowInputs(&e.Sample.Block, row).numbers[column.Slot+part]; isNumber(value) {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	if d.Values = slices.Compact(slices.Clone(values)); len(d.Values) > maxGridValues {
		if d.Values = selectQuantiles(values); len(d.Values) < maxGridValues/4 {
			d.Values = selectQuantiles(slices.Compact(values)) // One value fills most of the column.
		}
	}
	if column.Kind == features.Date {
		d.Part = column.Parts[part]
	}
	for _, value := range d.Values {
		d.Labels = append(d.Labels, formatGridValue(value, column, d.Part))
	}
}

// selectQuantiles returns quantiles from the 1st to the 99th percentile, so that no outlier
// stretches a plot.
func selectQuantiles(sorted []float64) []float64 {
	selected := make([]float64, maxGridValues)
	for i := range selected {
		selected[i] = sorted[int(math.Round((0.01+0.98*float64(i)/(maxGridValues-1))*float64(len(sorted)-1)))]
	}
	return slices.Compact(selected)
}

func formatGridValue(value float64, column *features.Column, part features.DatePart) string {
	switch part {
	case features.Trend:
		const day = 24 * 60 * 60
		layout := time.DateOnly
		if column.Max-column.Min < 2*maxGridValues*day && slices.Contains(column.Parts, features.Hour) {
			layout = "2006-01-02 15:04"
		}
		return time.Unix(int64(math.Round(value*day)), 0).UTC().Format(layout)
	case features.Month:
		return time.Month(value).String()
	case features.Weekday:
		return time.Weekday(int(value) % 7).String()
	case features.DayOfMonth:
		return fmt.Sprintf("%.0f", value)
	case features.DayOfYear:
		return time.Date(2000, time.January, int(value), 0, 0, 0, 0, time.UTC).Format("Jan 2") // a leap year
	case features.Hour:
		return fmt.Sprintf("%02.0f:00", value)
	}
	return formatNumber(value, column)
}

// computeCurves sets the column, or its part d.Part, to each value in turn, and averages the predictions.
func (e *Explainer) computeCurves(ctx context.Context, d *Dependence, column *features.Column) error {
	var outputIndexes []int
	for t := range e.model.Heads {
		head := &e.model.Heads[t]
		if head.Task() == postprocess.Regression {
			d.Curves, outputIndexes = append(d.Curves, Curve{Target: head.Target}), append(outputIndexes, e.offsets[t])
		}
		for class, label := range head.Classes {
			if head.Task() == postprocess.Multiclass || class == head.Positive {
				d.Curves, outputIndexes = append(d.Curves, Curve{Target: head.Target, Class: label}), append(outputIndexes, e.offsets[t]+class)
			}
		}
	}
	for _, value := range d.Values {
		predictions, err := e.predictRows(ctx, d.RowCount, func(row int, destination rowInputs) {
			destination.copyAll(e.getRowInputs(&e.Sample.Block, row))
			switch {
			case d.Kind == features.Category:
				if destination.levels[column.Slot] = int32(value); column.NGrams {
					destination.texts[column.TextSlot] = column.Levels[int(value)]
				}
			case d.Part != "":
				column.SetDatePart(destination.numbers[column.Slot:], d.Part, value)
			default:
				destination.numbers[column.Slot] = value
			}
		})
		if err != nil {
			return err
		}
		for c, outputIndex := range outputIndexes {
			mean := 0.0
			for row := range d.RowCount {
				mean += predictions[row*e.predictionWidth()+outputIndex] / float64(d.RowCount)
			}
			d.Curves[c].Means = append(d.Curves[c].Means, mean)
		}
	}
	return nil
}

// Range is the distance between the curve's highest and lowest mean.
func (c *Curve) Range() float64 { return slices.Max(c.Means) - slices.Min(c.Means) }

// TopCurves returns up to count of target's curves: those with the largest Range, in their original
// order.
func (d *Dependence) TopCurves(target string, count int) []Curve {
	own := slices.DeleteFunc(slices.Clone(d.Curves), func(c Curve) bool { return c.Target != target })
	ranges := make([]float64, len(own))
	for i := range own {
		ranges[i] = own[i].Range()
	}
	var selected []Curve
	for _, i := range slices.Sorted(slices.Values(topIndexes(ranges, count))) {
		selected = append(selected, own[i])
	}
	return selected
}
