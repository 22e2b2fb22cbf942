package features

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/ngram"
)

// EncoderOptions control how an Encoder is fitted.
type EncoderOptions struct {
	// Scaling is "standard" (mean and standard deviation; the default), "robust" (median and
	// interquartile range), "adaptive" (robust, with a correction where that compresses the values)
	// or "none".
	Scaling string  `json:"scaling,omitempty"`
	Clip    float64 `json:"clip,omitempty"` // smoothly limits scaled numbers to ±Clip; 0 disables it

	Extrapolation Extrapolation `json:"extrapolation,omitempty"`

	// VectorVariance, if set, bounds the total variance of the inputs of a wide vector. 0 omits them.
	VectorVariance *float64 `json:"vector_variance,omitempty"`

	// NoDayOfYear omits that part of dates. In a linear model it is collinear with the month and the day.
	NoDayOfYear bool `json:"no_day_of_year,omitempty"`

	// FrequentValues adds a category of exact values for each number that is mostly one value.
	FrequentValues bool `json:"frequent_values,omitempty"`

	// Levels in fewer than MinCount rows, and those past the MaxLevels most frequent (if that is
	// not 0), share one id with levels that training never saw.
	MinCount  int `json:"min_count,omitempty"`
	MaxLevels int `json:"max_levels,omitempty"`

	Text TextOptions `json:"text,omitzero"`

	// TargetScaling has, for each target that is a number, "standard" (the default), "scale"
	// (no centering), "log" (standard, of log(1 + target)) or "none". Where linear terms explain most
	// of a target, "log" becomes "standard". "strict-log" does not.
	TargetScaling []string `json:"target_scaling,omitempty"`
}

// Validate checks the names and ranges.
func (e *EncoderOptions) Validate() error {
	if !slices.Contains([]string{"", "standard", "robust", "adaptive", "none"}, e.Scaling) {
		return fmt.Errorf("%q is not a scaling; use standard, robust, adaptive or none", e.Scaling)
	}
	if e.Extrapolation != "" && e.Extrapolation != ExtrapolateNetwork && !e.Extrapolation.clampsInputs() {
		return fmt.Errorf("%q is not an extrapolation; use network, constant or linear", e.Extrapolation)
	}
	for _, scaling := range e.TargetScaling {
		if !slices.Contains([]string{"", "standard", "scale", "log", "strict-log", "none"}, scaling) {
			return fmt.Errorf("%q is not a scaling for a target; use standard, scale, log, strict-log or none", scaling)
		}
	}
	if !mathx.IsFinite(e.Clip) || e.Clip < 0 || e.MinCount < 0 || e.MaxLevels < 0 {
		return errors.New("the encoder options Clip, MinCount and MaxLevels cannot be negative")
	}
	if e.Text.Characters < 0 || e.Text.Characters > ngram.MaxCharacters || e.Text.MaxTokens < 0 {
		return fmt.Errorf("the text option Characters must be 0 to %d, and MaxTokens cannot be negative", ngram.MaxCharacters)
	}
	return nil
}

// An encoderFitter builds one Encoder.
type encoderFitter struct {
	EncoderOptions
	data     *Data
	include  func(int) bool
	sample   *sample
	included []bool // for each row of the sample
	rowCount int    // the number of included sample rows
	rowsHash uint64 // of included
	values   []float64
}

func (d *Data) newEncoderFitter(include func(row int) bool, encoding EncoderOptions) (*encoderFitter, error) {
	if err := encoding.Validate(); err != nil {
		return nil, err
	}
	s, err := d.sample()
	if err != nil {
		return nil, err
	}
	if include == nil {
		include = func(int) bool { return true }
	}
	f := &encoderFitter{EncoderOptions: encoding, data: d, include: include, sample: s, included: make([]bool, s.RowCount)}
	for i, row := range s.rows {
		if f.included[i] = include(row); f.included[i] {
			f.rowCount, f.rowsHash = f.rowCount+1, mix(f.rowsHash, uint64(row))
		}
	}
	return f, nil
}

// Fit returns an encoder fitted on the rows for which include is true, or on all rows if include
// is nil.
func (d *Data) Fit(include func(row int) bool, encoding EncoderOptions) (*Encoder, error) {
	f, err := d.newEncoderFitter(include, encoding)
	if err != nil {
		return nil, err
	}
	counts, err := f.countLevels()
	if err != nil {
		return nil, err
	}
	e := new(Encoder)
	var elements, flags []NumberInput
	for _, c := range d.Schema.inputs {
		hasMissing := false
		switch c.Kind {
		case Category:
			e.Categories = append(e.Categories, f.fitCategory(c, counts[c.Slot]))
		case Image:
			if e.Image, err = f.fitImage(c); err != nil {
				return nil, err
			}
		case Number:
			hasMissing = f.addNumberInputs(e, c)
		case Date:
			hasMissing = f.addDateInputs(e, c)
		case Vector:
			var inputs []NumberInput
			if inputs, hasMissing = f.fitVector(c); c.IsWideVector() {
				elements = append(elements, inputs...)
			} else {
				e.Numbers = append(e.Numbers, inputs...)
			}
		case Text, Ignore:
		}
		f.addTextInput(e, c)
		if hasMissing {
			flags = append(flags, NumberInput{Name: c.Name + " missing", Column: c.Name, Slot: c.Slot, Flag: true})
		}
	}
	e.Numbers = slices.Concat(e.Numbers, elements, flags)
	for _, c := range d.Schema.targets {
		scale, err := f.fitTarget(e, c)
		if err != nil {
			return nil, err
		}
		e.Targets = append(e.Targets, scale)
	}
	return e, nil
}

// gatherValues returns the non-missing values of one matrix column in the included rows.
func (f *encoderFitter) gatherValues(matrix []float64, column int) []float64 {
	f.values = f.values[:0]
	width := len(matrix) / len(f.included)
	for row, kept := range f.included {
		if v := matrix[row*width+column]; kept && !math.IsNaN(v) {
			f.values = append(f.values, v)
		}
	}
	return f.values
}

// gatherSorted is gatherValues for a number slot, in ascending order.
func (f *encoderFitter) gatherSorted(slot int) []float64 {
	f.values = f.values[:0]
	for _, v := range f.sample.ranked()[slot] {
		if f.included[v.row] {
			f.values = append(f.values, v.value)
		}
	}
	return f.values
}

// addNumberInputs adds the inputs of a number column and reports whether any included cell is
// missing.
func (f *encoderFitter) addNumberInputs(e *Encoder, c *Column) (missing bool) {
	in, values := f.fitNumber(c, c.Name, 0, c.Max/2-c.Min/2)
	if e.Numbers = append(e.Numbers, in); f.FrequentValues && c.DistinctCount <= MaxDistinctCount/2 {
		e.addValues(c, c.Name+" value", c.Slot, findFrequentValues(values))
	}
	return len(values) < f.rowCount
}

// addDateInputs is addNumberInputs for a date column.
func (f *encoderFitter) addDateInputs(e *Encoder, c *Column) (missing bool) {
	for i, part := range c.Parts {
		name, slot := c.Name+" "+string(part), c.Slot+i
		switch part {
		case Trend:
			in, values := f.fitNumber(c, name, i, (c.Max-c.Min)/2/cell.SecondsPerDay)
			e.Numbers, missing = append(e.Numbers, in), len(values) < f.rowCount
		case DayOfMonth, DayOfYear:
			if part == DayOfMonth || !f.NoDayOfYear {
				in, _ := f.fitNumber(c, name, i, part.getMax()/2)
				e.Numbers = append(e.Numbers, in)
			}
		case Month, Weekday, Hour:
			// These parts are cyclic, so they are encoded as categories.
			e.addValues(c, name, slot, findRepeatedValues(f.gatherSorted(slot), f.MinCount))
		}
	}
	return missing
}

func (e *Encoder) addValues(c *Column, name string, slot int, values []float64) {
	if len(values) > 0 {
		e.Categories = append(e.Categories, CategoryInput{
			Name: name, Column: c.Name, Slot: slot, LevelCount: len(values), MissingID: -1, UnseenID: -1, Values: values})
	}
}

// fitNumber fits the input of a number, or of a date's part at partIndex, and returns the values
// that it was fitted on. If those are constant, the scale is halfRange, half the range of the
// entire column.
func (f *encoderFitter) fitNumber(c *Column, name string, partIndex int, halfRange float64) (NumberInput, []float64) {
	var values []float64
	slot := c.Slot + partIndex
	if f.isRobust() || f.FrequentValues || f.Extrapolation.clampsInputs() {
		values = f.gatherSorted(slot)
	} else {
		values = f.gatherValues(f.sample.Numbers, slot)
	}
	in := NumberInput{Name: name, Column: c.Name, Slot: slot}
	f.fitScaling(&in, values, halfRange)
	if f.Extrapolation.clampsInputs() {
		low, high := c.getBounds(partIndex)
		in.Range = f.fitRange(slot, values, low, high)
	}
	return in, values
}

func (f *encoderFitter) isRobust() bool { return f.Scaling == "robust" || f.Scaling == "adaptive" }

// fitScaling fits an input to values, which ascend if the scaling is robust.
func (f *encoderFitter) fitScaling(in *NumberInput, values []float64, halfRange float64) {
	in.Clip = f.Clip
	if f.isRobust() && len(values) > 0 {
		in.Center = mathx.Quantile(values, 0.5)
		in.Scale = chooseScale(mathx.Quantile(values, 0.75)-mathx.Quantile(values, 0.25), values[len(values)-1]/2-values[0]/2, halfRange)
	} else {
		in.Center, in.Scale = computeMeanAndStdDev(values)
		in.Scale = chooseScale(in.Scale, halfRange)
	}
	if in.Fill = in.Center; f.Scaling == "none" {
		in.Center, in.Scale = 0, 1
	}
	if f.Scaling == "adaptive" {
		in.Correction = fitCorrection(in, values)
	}
}

// chooseScale returns the first positive finite scale, or 1.
func chooseScale(scales ...float64) float64 {
	for _, scale := range scales {
		if scale > 0 && mathx.IsFinite(scale) {
			return scale
		}
	}
	return 1
}

// findFrequentValues returns the values that occur at least five times, provided that the column
// has 3 to 200 distinct values and one of them fills over half of it. In such a column, for
// example a capital gain, exact values often carry more signal than magnitudes.
func findFrequentValues(sorted []float64) []float64 {
	const minRows, maxValues = 5, 200
	distinct := findRepeatedValues(sorted, 1)
	if len(distinct) < 3 || len(distinct) > maxValues || len(findRepeatedValues(sorted, len(sorted)/2+1)) == 0 {
		return nil
	}
	return findRepeatedValues(sorted, minRows)
}

// findRepeatedValues returns the values that occur at least minCount times.
func findRepeatedValues(sorted []float64, minCount int) []float64 {
	var values []float64
	for start, end := 0, 1; start < len(sorted); start, end = end, end+1 {
		for end < len(sorted) && sorted[end] == sorted[start] {
			end++
		}
		if end-start >= minCount {
			values = append(values, sorted[start])
		}
	}
	return values
}

func (f *encoderFitter) fitTarget(e *Encoder, c *Column) (TargetScale, error) {
	scaling := ""
	if c.Slot < len(f.TargetScaling) {
		scaling = f.TargetScaling[c.Slot]
	}
	if c.Kind == Number && f.Extrapolation == ExtrapolateLinear && f.addLinearTerms(e, c, scaling) {
		return f.fitResidualScale(e, c), nil
	}
	if c.Kind == Category || scaling == "none" {
		return TargetScale{Scale: 1}, nil
	}
	t := TargetScale{Log: scaling == "log" || scaling == "strict-log"}
	values, halfRange := f.gatherValues(f.sample.Targets, c.Slot), c.Max/2-c.Min/2
	if t.Log {
		if c.Min < 0 {
			return t, errs.Inputf(errs.InvalidValue, "target %q has the minimum %v, so it cannot be scaled by its logarithm", c.Name, c.Min).WithColumn(c.Name)
		}
		for i, v := range values {
			values[i] = math.Log1p(v)
		}
		halfRange = math.Log1p(c.Max) / 2
	}
	t.Center, t.Scale = computeMeanAndStdDev(values)
	if scaling == "scale" {
		t.Center, t.Scale = 0, math.Hypot(t.Center, t.Scale)
	}
	t.Scale = chooseScale(t.Scale, halfRange)
	return t, nil
}

// fitImage estimates each channel's mean and standard deviation from a sample of images.
func (f *encoderFitter) fitImage(c *Column) (*ImageInput, error) {
	channels := c.Shape[2]
	in := &ImageInput{Column: c.Name, Shape: c.Shape, Center: make([]float64, channels), Scale: make([]float64, channels)}
	if fill(in.Scale, 1); f.Scaling == "none" {
		return in, nil
	}
	sums, squares, n := make([]int, channels), make([]int, channels), 0.0
	var buffer []byte
	for _, row := range selectEvenlySpaced(f.data.RowCount, maxSampleImages) {
		if !f.include(row) {
			continue
		}
		pixels, err := f.data.pixels.read(row, 1, &buffer)
		if err != nil {
			return nil, err
		}
		for channel := range channels {
			for i := channel; i < len(pixels); i += channels {
				sums[channel] += int(pixels[i])
				squares[channel] += int(pixels[i]) * int(pixels[i])
			}
		}
		n += float64(len(pixels) / channels)
	}
	for channel := range channels {
		mean := float64(sums[channel]) / max(n, 1)
		variance := float64(squares[channel])/max(n, 1) - float64(mean*mean)
		in.Center[channel], in.Scale[channel] = mean, math.Sqrt(max(variance, 1))
	}
	return in, nil
}
