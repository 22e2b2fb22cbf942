package features

import (
	"math"
	"slices"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/linearity"
)

// An Extrapolation is how predictions behave past the training range of a number.
type Extrapolation string

// The extrapolations. The zero value means ExtrapolateNetwork.
const (
	// ExtrapolateNetwork passes the value to the network.
	ExtrapolateNetwork Extrapolation = "network"
	// ExtrapolateConstant clamps the value to the training range.
	ExtrapolateConstant Extrapolation = "constant"
	// ExtrapolateLinear also continues each regression target's linear relations, as LinearTerms.
	ExtrapolateLinear Extrapolation = "linear"
)

func (e Extrapolation) clampsInputs() bool { return e == ExtrapolateConstant || e == ExtrapolateLinear }

const (
	// The linearity tests read about this many rows.
	maxLinearityRows = 1 << 13
	// A month is separable from a trend only if it recurs.
	minSeasonalSeconds = 400 * cell.SecondsPerDay
)

// fitRange returns the bounds that a number slot is clamped to, given its included values in
// ascending order and the bounds of the entire column.
func (f *encoderFitter) fitRange(slot int, sorted []float64, low, high float64) *[2]float64 {
	if len(sorted) == 0 {
		return nil
	}
	bounds := [2]float64{sorted[0], sorted[len(sorted)-1]}
	if all := f.sample.ranked()[slot]; f.sample.RowCount < f.data.RowCount && low < high {
		// A sample misses the extremes. They are included too, unless the rows were split by this column.
		margin := len(all) / 1000
		if bounds[0] <= all[margin].value {
			bounds[0] = min(bounds[0], low)
		}
		if bounds[1] >= all[len(all)-1-margin].value {
			bounds[1] = max(bounds[1], high)
		}
	}
	return &bounds
}

// getBounds returns the training range of a number, or of a date's part at index.
func (c *Column) getBounds(index int) (low, high float64) {
	switch {
	case c.Kind != Date:
		return c.Min, c.Max
	case c.Parts[index] == Trend:
		return Trend.extract(c.Min), Trend.extract(c.Max)
	case c.Parts[index] == DayOfMonth || c.Parts[index] == DayOfYear:
		return 1, c.Parts[index].getMax()
	}
	return 0, 0 // A sample has every month, weekday and hour.
}

// WidenRanges returns e, or a copy that is not clamped where many rows of d lie. It is for continued
// training, which could not otherwise learn from those rows. A few rows are too few to train on, and
// a date stays clamped, since new rows always follow its range.
func (d *Data) WidenRanges(e *Encoder) (*Encoder, error) {
	const minRowCount, minFraction = 30, 0.05
	s, err := d.sample()
	if err != nil {
		return nil, err
	}
	widened := *e
	widened.Numbers = slices.Clone(e.Numbers)
	result := e
	for i, in := range e.Numbers {
		if column := d.Schema.Column(in.Column); in.Range == nil || in.Derived != nil || column == nil || column.Kind == Date {
			continue
		}
		values, bounds := s.ranked()[in.Slot], *in.Range
		count := max(minRowCount, int(minFraction*float64(len(values))))
		if len(values) >= count && values[count-1].value < bounds[0] {
			bounds[0] = values[0].value
		}
		if len(values) >= count && values[len(values)-count].value > bounds[1] {
			bounds[1] = values[len(values)-1].value
		}
		if bounds != *in.Range {
			widened.Numbers[i].Range, result = &bounds, &widened
		}
	}
	return result, nil
}

// linearFit holds the linear relations of one target.
type linearFit struct {
	linearity.Result
	terms []LinearTerm // for each relation
}

// addLinearTerms adds the linear terms of a regression target, and reports whether the network is
// to learn their residual. If not, the terms are zero inside the training range.
func (f *encoderFitter) addLinearTerms(e *Encoder, target *Column, scaling string) (isResidual bool) {
	fit := computeShared(f, linearFitKey{target.Slot}, func() linearFit { return f.findLinearRelations(target) })
	// Without the residual, the month and the day of the year would absorb a trend.
	hasTrend := slices.ContainsFunc(fit.Relations, func(r linearity.Relation) bool {
		return r.Global && f.data.Schema.Column(fit.terms[slices.Index(fit.Relations, r)].Column).Kind == Date
	})
	isResidual = (scaling == "" || scaling == "standard") && (fit.Dominant || hasTrend) || scaling == "log" && fit.Dominant
	for i, term := range fit.terms {
		if isResidual && fit.Relations[i].Global {
			e.Linear = append(e.Linear, term)
			continue
		}
		bounds := e.Numbers[slices.IndexFunc(e.Numbers, func(in NumberInput) bool { return in.Slot == term.Slot })].Range
		below, above := term, term
		below.Center, below.Max, above.Center, above.Min = bounds[0], bounds[0], bounds[1], bounds[1]
		for _, part := range []LinearTerm{below, above} {
			if part.Min < part.Max {
				e.Linear = append(e.Linear, part)
			}
		}
	}
	return isResidual
}

type linearFitKey struct{ target int }

func (f *encoderFitter) findLinearRelations(target *Column) linearFit {
	s, schema := f.sample, f.data.Schema
	rows := f.selectLabeledRows(target.Slot, maxLinearityRows)
	var table linearity.Table
	indexes := slices.Repeat([]int32{-1}, s.RowCount) // in rows
	for i, row := range rows {
		indexes[row] = int32(i)
		table.Target, table.Weights = append(table.Target, s.Targets[row*len(schema.targets)+target.Slot]), append(table.Weights, s.getWeight(row))
	}
	var candidates []LinearTerm
	addNumber := func(c *Column, name string) {
		var cells []linearity.Cell
		for _, v := range s.ranked()[c.Slot] {
			if indexes[v.row] >= 0 {
				cells = append(cells, linearity.Cell{Value: v.value, Row: indexes[v.row]})
			}
		}
		table.Numbers, candidates = append(table.Numbers, cells), append(candidates, LinearTerm{Name: name, Column: c.Name, Slot: c.Slot, Target: target.Slot})
	}
	addCategory := func(getLevel func(row int) int32) {
		levels := make([]int32, len(rows))
		for i, row := range rows {
			levels[i] = getLevel(row)
		}
		table.Categories = append(table.Categories, levels)
	}
	addDatePart := func(slot int) {
		addCategory(func(row int) int32 {
			if x := s.Numbers[row*schema.numberSlotCount+slot]; !math.IsNaN(x) {
				return int32(x) + 1
			}
			return 0
		})
	}
	for _, c := range schema.inputs {
		switch c.Kind {
		case Number:
			if c.Role == Time {
				table.Times = append(table.Times, len(table.Numbers))
			}
			addNumber(c, c.Name)
		case Category:
			addCategory(func(row int) int32 { return s.Levels[row*schema.levelSlotCount+c.Slot] - UnseenLevel })
		case Date:
			for i, part := range c.Parts {
				if part == Trend && i == 0 {
					table.Times = append(table.Times, len(table.Numbers))
					addNumber(c, c.Name+" "+string(Trend))
				} else if part == Weekday || part == Hour || part == Month && c.Max-c.Min >= minSeasonalSeconds {
					addDatePart(c.Slot + i)
				}
			}
		case Text, Image, Vector, Ignore:
		}
	}
	fit := linearFit{Result: linearity.Find(&table)}
	for _, r := range fit.Relations {
		term := candidates[r.Column]
		term.Slope, term.Center, term.Min, term.Max = r.Slope, r.Center, r.Min, r.Max
		fit.terms = append(fit.terms, term)
	}
	return fit
}

// fitResidualScale returns the scale of what the linear terms leave of a target.
func (f *encoderFitter) fitResidualScale(e *Encoder, target *Column) TargetScale {
	// The floor keeps the network able to learn other relations in continued training.
	const minScaleFraction = 0.05
	s := f.sample
	var labels, residuals []float64
	for _, row := range f.selectLabeledRows(target.Slot, s.RowCount) {
		label := sliceRow(s.Targets, row, s.RowCount)[target.Slot]
		labels, residuals = append(labels, label), append(residuals, label-e.SumLinearTerms(sliceRow(s.Numbers, row, s.RowCount), target.Slot))
	}
	center, scale := computeMeanAndStdDev(residuals)
	_, labelScale := computeMeanAndStdDev(labels)
	return TargetScale{Center: center, Scale: chooseScale(max(scale, minScaleFraction*labelScale))}
}
