package features

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/internal/kernel"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/nn"
)

// MaxScaled bounds every scaled number, so that no input can overflow a network's float32
// pre-activations.
const MaxScaled = kernel.MaxScaled

// An Encoder converts parsed rows to the inputs and targets of one network. The network's numeric
// inputs are Numbers followed by the pixels.
type Encoder struct {
	Numbers    []NumberInput   `json:"numbers,omitempty"` // values, then elements, then flags
	Categories []CategoryInput `json:"categories,omitempty"`
	Texts      []TextInput     `json:"texts,omitempty"`
	Image      *ImageInput     `json:"image,omitempty"`
	Targets    []TargetScale   `json:"targets,omitempty"`
	// Tables are read by derived inputs. Codes are further keys for them, which the network does not read.
	Tables []StatisticTable `json:"tables,omitempty"`
	Codes  []CategoryInput  `json:"codes,omitempty"`
	// Linear is added to the unscaled outputs. Encoded targets have it subtracted.
	Linear []LinearTerm `json:"linear,omitempty"`
}

// A NumberInput computes one input from a slot x of Block.Numbers, in float64:
//
//	x = x is missing ? Fill : x, clamped to Range if that is set
//	z = (x - Center) / Scale, clamped to ±MaxScaled
//	z = z / sqrt(1 + (z/Clip)²), if Clip > 0
//	z = z + Correction(x), if that is set
//
// A flag (missing indicator) is instead 1 where x is missing and 0 elsewhere.
type NumberInput struct {
	Name   string  `json:"name"`
	Column string  `json:"column"`
	Slot   int     `json:"slot"`
	Flag   bool    `json:"flag,omitempty"`
	Center float64 `json:"center,omitempty"`
	Scale  float64 `json:"scale,omitempty"`
	Fill   float64 `json:"fill,omitempty"`
	Clip   float64 `json:"clip,omitempty"`

	// Element marks an element of a wide vector, which is neither embedded nor subject to feature selection.
	Element bool `json:"element,omitempty"`

	Range      *[2]float64      `json:"range,omitempty"`
	Correction *PiecewiseLinear `json:"correction,omitempty"`
	// Derived, if set, gives x. Slot is then unused, and Column is the first source.
	Derived *Derivation `json:"derived,omitempty"`
}

// Apply returns the input for x. A Transform gives the same to float32's precision.
func (in *NumberInput) Apply(x float64) float64 {
	missing := x != x
	if in.Flag {
		if missing {
			return 1
		}
		return 0
	}
	if missing {
		x = in.Fill
	}
	if in.Range != nil {
		x = min(max(x, in.Range[0]), in.Range[1])
	}
	z := (x - in.Center) / in.Scale
	if math.Abs(z) > MaxScaled {
		z = math.Copysign(MaxScaled, z)
	}
	if in.Clip > 0 {
		t := z / in.Clip
		z /= math.Sqrt(1 + float64(t*t)) // the conversion prevents a fused multiply-add, which rounds differently
	}
	if in.Correction != nil {
		z += in.Correction.Apply(x)
	}
	return z
}

// GetRange returns Range, or the range of float64 if that is not set.
func (in *NumberInput) GetRange() [2]float64 {
	if in.Range == nil {
		return [2]float64{-math.MaxFloat64, math.MaxFloat64}
	}
	return *in.Range
}

// IsAffine reports whether the input is an affine function of any value that is not missing.
func (in *NumberInput) IsAffine() bool {
	return in.Flag || in.Clip == 0 && in.Range == nil && in.Correction == nil && in.Derived == nil
}

func (in *NumberInput) hasValidScaling() bool {
	return mathx.IsFinite(in.Center, in.Scale, in.Fill, in.Clip) && in.Scale != 0 && in.Clip >= 0 &&
		(in.Range == nil || in.Range[0] <= in.Range[1] && mathx.IsFinite(in.Range[:]...)) && (in.Correction == nil || in.Correction.isValid())
}

// A CategoryInput computes one of a network's category ids, from 0 to LevelCount-1, or -1 for
// none. It maps a slot of Block.Levels through IDs. If Values is set it reads a slot of
// Block.Numbers instead, and the id is the number's index in Values.
type CategoryInput struct {
	Name       string    `json:"name"`
	Column     string    `json:"column"`
	Slot       int       `json:"slot"`
	LevelCount int       `json:"levels"`
	IDs        []int32   `json:"ids,omitempty"` // for each of the column's levels
	MissingID  int32     `json:"missing_id"`
	UnseenID   int32     `json:"unseen_id"`
	Values     []float64 `json:"values,omitempty"` // ascending; any other number, or none, gives -1
}

func (in *CategoryInput) encodeLevel(level int32) int32 {
	switch level {
	case MissingLevel:
		return in.MissingID
	case UnseenLevel:
		return in.UnseenID
	}
	return in.IDs[level]
}

func (in *CategoryInput) encodeNumber(x float64) int32 {
	if index := mathx.FindLastAtMost(in.Values, x); in.Values[index] == x {
		return int32(index)
	}
	return -1
}

// An ImageInput standardizes each pixel byte p as (p - Center) / Scale, per channel.
type ImageInput struct {
	Column string    `json:"column"`
	Shape  [3]int    `json:"shape"` // height, width, channels
	Center []float64 `json:"center"`
	Scale  []float64 `json:"scale"`
}

// PixelCount returns the number of inputs per image, or 0 for a nil ImageInput.
func (in *ImageInput) PixelCount() int {
	if in == nil {
		return 0
	}
	return in.Shape[0] * in.Shape[1] * in.Shape[2]
}

// A TargetScale maps between a network's output and the target's units. A class target has Center
// 0 and Scale 1.
type TargetScale struct {
	Center float64 `json:"center,omitempty"`
	Scale  float64 `json:"scale"`
	Log    bool    `json:"log,omitempty"` // the scale applies to log(1 + target)
}

// Unscale returns Center + Scale*output.
func (t TargetScale) Unscale(output float64) float64 { return t.Center + float64(t.Scale*output) }

// InverseTransform converts a network output to a prediction: Unscale(output), or exp of that
// minus 1 if Log is set. The result is finite.
func (t TargetScale) InverseTransform(output float64) float64 {
	prediction := t.Unscale(output)
	if t.Log {
		prediction = math.Expm1(prediction)
	}
	if math.IsInf(prediction, 0) {
		return math.Copysign(math.MaxFloat64, prediction)
	}
	return prediction
}

// Transform converts a target value to a network output. If Log is set, a negative value is
// treated as 0.
func (t TargetScale) Transform(prediction float64) float64 {
	if t.Log {
		prediction = math.Log1p(max(prediction, 0))
	}
	return min(max((prediction-t.Center)/t.Scale, -MaxScaled), MaxScaled)
}

// Fit sets Center and Scale to standardize values, which it may overwrite.
func (t *TargetScale) Fit(values []float64) {
	for i := 0; t.Log && i < len(values); i++ {
		values[i] = math.Log1p(max(values[i], 0))
	}
	t.Center, t.Scale = computeMeanAndStdDev(values)
	t.Scale = chooseScale(t.Scale, 1e-9*math.Abs(t.Center), 1e-9)
}

// NumericInputCount returns the number of numeric network inputs.
func (e *Encoder) NumericInputCount() int { return len(e.Numbers) + e.Image.PixelCount() }

// ValueCount returns the number of numeric inputs that precede the elements, flags and pixels.
func (e *Encoder) ValueCount() int {
	if i := slices.IndexFunc(e.Numbers, func(in NumberInput) bool { return in.Element }); i >= 0 {
		return i
	}
	return e.ScaledCount()
}

// ScaledCount returns the number of numeric inputs that precede the flags and pixels.
func (e *Encoder) ScaledCount() int {
	if i := slices.IndexFunc(e.Numbers, func(in NumberInput) bool { return in.Flag }); i >= 0 {
		return i
	}
	return len(e.Numbers)
}

// CountStatistics returns the number of inputs that read a statistic table.
func (e *Encoder) CountStatistics() (count int) {
	for _, in := range e.Numbers {
		if in.Derived != nil && in.Derived.Operator == "" {
			count++
		}
	}
	return count
}

// Encode is Transform.Encode, for a caller with one block.
func (e *Encoder) Encode(s *Schema, from *Block, into *nn.Batch) {
	e.NewTransform(s).Encode(from, into)
}

func (e *Encoder) resize(b *nn.Batch, rows, width int, targets, weights bool) {
	b.Rows = rows
	b.Numbers = resizeSlice(b.Numbers, rows*width)
	b.IDs = resizeSlice(b.IDs, rows*len(e.Categories))
	if b.Targets = b.Targets[:0]; targets {
		b.Targets = resizeSlice(b.Targets, rows*len(e.Targets))
	}
	if weights {
		b.Weights = resizeSlice(b.Weights, rows)
	} else {
		b.Weights = nil
	}
}

// Validate checks that the encoder matches s, which must be valid.
func (e *Encoder) Validate(s *Schema) error {
	values := e.ScaledCount()
	for i, in := range e.Numbers {
		if in.Derived == nil && (in.Slot < 0 || in.Slot >= s.numberSlotCount) || in.Flag != (i >= values) || !in.Flag && !in.hasValidScaling() {
			return fmt.Errorf("number input %q has an invalid slot, position or scale", in.Name)
		}
	}
	var levels []int
	var shape [3]int
	for _, c := range s.inputs {
		switch c.Kind {
		case Category:
			levels = append(levels, len(c.Levels))
		case Image:
			shape = c.Shape
		case Number, Date, Text, Vector, Ignore:
		}
	}
	for _, in := range e.ListCodes() {
		if !in.isValid(s.numberSlotCount, levels) {
			return fmt.Errorf("category input %q has an invalid slot or id", in.Name)
		}
	}
	if in := e.Image; in != nil && (in.Shape != shape || s.pixelCount == 0 || len(in.Center) != shape[2] || len(in.Scale) != shape[2] ||
		!mathx.IsFinite(in.Center...) || !mathx.IsFinite(in.Scale...) || slices.Contains(in.Scale, 0)) {
		return errors.New("the image input has an invalid shape or scale")
	}
	if len(e.Targets) != len(s.targets) {
		return fmt.Errorf("there are %d target scales for %d targets", len(e.Targets), len(s.targets))
	}
	for i, t := range e.Targets {
		if !mathx.IsFinite(t.Center, t.Scale) || t.Scale == 0 {
			return fmt.Errorf("target %q has an invalid scale", s.targets[i].Name)
		}
	}
	for _, term := range e.Linear {
		if !term.isValid(s) {
			return fmt.Errorf("linear term %q has an invalid slot, target or range", term.Name)
		}
	}
	return errors.Join(e.validateTexts(s), e.validateDerived(s))
}

func (in *CategoryInput) isValid(numbers int, levels []int) bool {
	isInvalid := func(id int32) bool { return id < -1 || int(id) >= in.LevelCount }
	if in.Slot < 0 || in.LevelCount < 1 {
		return false
	}
	if len(in.Values) > 0 {
		return in.Slot < numbers && in.LevelCount == len(in.Values) && mathx.IsFinite(in.Values...) && slices.IsSorted(in.Values)
	}
	return in.Slot < len(levels) && len(in.IDs) == levels[in.Slot] && in.LevelCount <= len(in.IDs)+2 &&
		!isInvalid(in.MissingID) && !isInvalid(in.UnseenID) && !slices.ContainsFunc(in.IDs, isInvalid)
}
