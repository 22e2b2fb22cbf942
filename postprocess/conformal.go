package postprocess

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
)

// Conformal gives prediction intervals by split conformal prediction on out-of-fold residuals.
// The residual scale is a piecewise-linear function of the prediction, times a factor for each
// input that the noise depends on. An interval is that scale times quantiles of the normalized residuals.
type Conformal struct {
	// Scales[i] is the mean absolute residual of predictions near Knots[i], which ascend.
	Knots  []float64 `json:"at"`
	Scales []float64 `json:"sizes"`
	// Quantiles of (label - prediction) / scale, evenly spaced from 0 to 1.
	Quantiles     []float64      `json:"quantiles"`
	Factors       []NoiseFactor  `json:"factors,omitempty"`
	MissingErrors []MissingError `json:"missing_errors,omitempty"`
}

// NoiseFactor is the relative residual scale as a function of one input.
type NoiseFactor struct {
	Column string `json:"column"`
	// Slot is in Block.Numbers, whose value interpolates Scales over Knots. With no Knots it is in
	// Block.Levels, whose value indexes Scales.
	Slot   int       `json:"slot"`
	Knots  []float64 `json:"at,omitempty"`
	Scales []float64 `json:"sizes"`
	// Missing is the scale for a missing value or an unseen level.
	Missing float64 `json:"missing"`
}

// ScaleAt returns the factor for a number or a level index; NaN is missing.
func (f *NoiseFactor) ScaleAt(value float64) float64 {
	switch {
	case f.Knots != nil && !math.IsNaN(value):
		return interpolate(f.Knots, f.Scales, value)
	case f.Knots == nil && value >= 0 && int(value) < len(f.Scales):
		return f.Scales[int(value)]
	}
	return f.Missing
}

// WriteIntervalScales sets scales[head] to the factor that a row of b puts on each head's intervals.
func (hs Heads) WriteIntervalScales(scales []float64, fallbacks Fallbacks, b *features.Block, row int) {
	for t := range hs {
		if scales[t] = 1; hs[t].Conformal == nil {
			continue
		}
		scales[t] = fallbacks.FindIntervalScale(b, row, t)
		for i := range hs[t].Conformal.Factors {
			if f := &hs[t].Conformal.Factors[i]; f.Knots != nil {
				scales[t] *= f.ScaleAt(b.Numbers[row*(len(b.Numbers)/b.RowCount)+f.Slot])
			} else {
				scales[t] *= f.ScaleAt(float64(b.Levels[row*(len(b.Levels)/b.RowCount)+f.Slot]))
			}
		}
		for i := range hs[t].Conformal.MissingErrors {
			if m := &hs[t].Conformal.MissingErrors[i]; m.matches(b, row) {
				scales[t] = math.Hypot(scales[t], m.Scale)
			}
		}
	}
}

const (
	conformalRowsPerBin    = 200
	conformalMaxBins       = 8
	conformalQuantileCount = 201
)

// Interval returns bounds that contain the label with about the probability coverage.
// rowScale is from Heads.WriteIntervalScales. h.Conformal must not be nil.
func (h *Head) Interval(prediction, rowScale, coverage float64) (low, high float64) {
	c := h.Conformal
	scale := rowScale * c.ScaleAt(prediction)
	low = prediction + scale*min(0, mathx.Quantile(c.Quantiles, (1-coverage)/2))
	high = prediction + scale*max(0, mathx.Quantile(c.Quantiles, (1+coverage)/2))
	if h.NonNegative {
		low = max(low, 0)
	}
	return low, high
}

// Widen returns a copy of c, which may be nil, with intervals factor times as wide.
func (c *Conformal) Widen(factor float64) *Conformal {
	if c == nil {
		return nil
	}
	widened := *c
	widened.Scales = slices.Clone(c.Scales)
	for i := range widened.Scales {
		widened.Scales[i] = min(factor*widened.Scales[i], math.MaxFloat64)
	}
	return &widened
}

// ScaleAt returns the residual scale at a prediction, before the Factors.
func (c *Conformal) ScaleAt(prediction float64) float64 {
	return interpolate(c.Knots, c.Scales, prediction)
}

// interpolate is piecewise linear between the knots, and constant beyond them.
func interpolate(knots, values []float64, x float64) float64 {
	next := sort.SearchFloat64s(knots, x)
	if next == 0 || next == len(knots) {
		return values[max(next-1, 0)]
	}
	fraction := (x - knots[next-1]) / (knots[next] - knots[next-1])
	return values[next-1] + fraction*(values[next]-values[next-1])
}

// Residual is an out-of-fold prediction and its label minus that prediction.
type Residual struct{ Prediction, Value float64 }

// FitConformal fits intervals to residuals, which it reorders. It returns nil if there are
// fewer than two, or if they are not finite.
func FitConformal(residuals []Residual) *Conformal {
	if len(residuals) < 2 {
		return nil
	}
	slices.SortStableFunc(residuals, func(a, b Residual) int { return cmp.Compare(a.Prediction, b.Prediction) })
	c, overallScale := &Conformal{}, meanAbsolute(residuals)
	binCount := min(max(len(residuals)/conformalRowsPerBin, 1), conformalMaxBins)
	for b := range binCount {
		bin := residuals[b*len(residuals)/binCount : (b+1)*len(residuals)/binCount]
		// The floor keeps a bin of exact predictions from dividing by zero.
		c.Knots, c.Scales = append(c.Knots, bin[len(bin)/2].Prediction), append(c.Scales, max(meanAbsolute(bin), overallScale/100, 1e-300))
	}
	normalized := make([]float64, len(residuals))
	for i, r := range residuals {
		normalized[i] = r.Value / c.ScaleAt(r.Prediction)
	}
	slices.Sort(normalized)
	for i := range conformalQuantileCount {
		c.Quantiles = append(c.Quantiles, float64(float32(mathx.Quantile(normalized, float64(i)/(conformalQuantileCount-1)))))
	}
	if !c.isValid() {
		return nil
	}
	return c
}

func meanAbsolute(residuals []Residual) (mean float64) {
	for _, r := range residuals {
		mean += math.Abs(r.Value) / float64(len(residuals))
	}
	return mean
}

// ConvertLevels reindexes the factors of categories from one schema to another, which has a subset of its levels.
func (hs Heads) ConvertLevels(from, to *features.Schema) {
	for t := range hs {
		for i := 0; hs[t].Conformal != nil && i < len(hs[t].Conformal.Factors); i++ {
			f := &hs[t].Conformal.Factors[i]
			if f.Knots != nil {
				continue
			}
			var scales []float64
			fromLevels := from.Column(f.Column).Levels
			for _, level := range to.Column(f.Column).Levels {
				index, _ := slices.BinarySearch(fromLevels, level)
				scales = append(scales, f.Scales[index])
			}
			f.Scales = scales
		}
	}
}

// ValidateFactors checks that the factors read slots of schema.
func (c *Conformal) ValidateFactors(schema *features.Schema) error {
	numberSlotCount, levelSlotCount, _ := schema.SlotCounts()
	for _, m := range c.MissingErrors {
		if m.Slot < 0 || (m.IsLevel && m.Slot >= levelSlotCount) || (!m.IsLevel && m.Slot >= numberSlotCount) {
			return fmt.Errorf("the missing error of %q has slot %d", m.Column, m.Slot)
		}
	}
	for _, f := range c.Factors {
		isValid := f.Slot < levelSlotCount
		if f.Knots != nil {
			isValid = f.Slot < numberSlotCount && len(f.Knots) > 0 && len(f.Knots) == len(f.Scales) && slices.IsSorted(f.Knots)
		}
		if !isValid || f.Slot < 0 {
			return fmt.Errorf("the interval factor of %q is malformed", f.Column)
		}
	}
	return nil
}

func (c *Conformal) isValid() bool {
	return len(c.Knots) > 0 && len(c.Knots) == len(c.Scales) && len(c.Quantiles) > 0 &&
		slices.IsSorted(c.Knots) && mathx.IsFinite(slices.Concat(c.Knots, c.Scales, c.Quantiles)...)
}
