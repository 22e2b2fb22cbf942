package trace

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/nn"
)

// Input is one of the numbers that the first layer reads.
type Input struct {
	Name   string `json:"name"`
	Column string `json:"column"`
	// Cell is the column's value in the row, and How its transform to Value: "" when
	// they are the same.
	Cell  string  `json:"cell"`
	How   string  `json:"how,omitempty"`
	Value float32 `json:"value"`
}

const (
	oneHotEncoding            = "one-hot"
	numberEmbeddingEncoding   = "learned from the number"
	categoryEmbeddingEncoding = "learned for the category"
	textEmbeddingEncoding     = "summed over the tokens"
	correctionSuffix          = " (correction)"
	encodingDigits            = 6
)

func (r *tracer) readInputs() {
	names := r.model.Inputs(r.memberIndex)
	scales := r.network.Tensor("embedding.scale")
	for segment := range r.network.Spec.InputLayout() {
		var cell, how string
		switch segment.Kind {
		case nn.NumberInput:
			in, x := r.getNumber(segment.Index)
			cell, how = formatNumberCell(x), describeScaling(in, x)
			if bounds := in.GetRange(); in.Derived == nil && (x < bounds[0] || x > bounds[1]) {
				r.Notes = append(r.Notes, fmt.Sprintf("input %q is clamped to this network's training range, %s to %s", in.Name, formatNumberCell(bounds[0]), formatNumberCell(bounds[1])))
			}
			if segment.Index < len(scales) {
				if how != "" {
					how += ", "
				}
				how += "times " + phrase.Digits(float64(scales[segment.Index]), encodingDigits)
			}
		case nn.NumberEmbeddingInput:
			_, x := r.getNumber(segment.Index)
			cell, how = formatNumberCell(x), numberEmbeddingEncoding
		case nn.OneHotInput:
			cell, how = r.formatCategoryCell(&r.member.Encoder.Categories[segment.Index]), oneHotEncoding
		case nn.CategoryEmbeddingInput:
			cell, how = r.formatCategoryCell(&r.member.Encoder.Categories[segment.Index]), categoryEmbeddingEncoding
		case nn.BagInput:
			ids, _ := r.batch.Tokens.List(segment.Index)
			text := cmp.Or(phrase.Truncate(r.block.Texts[r.member.Encoder.Texts[segment.Index].Slot], 40), "(missing)")
			cell, how = fmt.Sprintf("%s (%s)", text, phrase.Count(len(ids), "token")), textEmbeddingEncoding
		}
		for i := segment.Offset; i < segment.Offset+segment.Count; i++ {
			r.Inputs = append(r.Inputs, Input{names[i].Name, names[i].Column, cell, how, r.engineTrace.Inputs[i]})
		}
	}
}

// getNumber returns the scaling and the raw value of the network's number at index. Pixels follow the encoder's numbers.
func (r *tracer) getNumber(index int) (features.NumberInput, float64) {
	encoder := r.member.Encoder
	if index < len(encoder.Numbers) {
		in, x := encoder.Numbers[index], encoder.ReadNumber(r.model.Schema, r.block, 0, index)
		if in.Derived != nil { // shown with the digits of the scaling
			x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', encodingDigits, 64), 64)
		}
		return in, x
	}
	pixel := index - len(encoder.Numbers)
	channel := pixel % encoder.Image.Shape[2]
	return features.NumberInput{Center: encoder.Image.Center[channel], Scale: encoder.Image.Scale[channel]}, float64(r.block.Pixels[pixel])
}

func formatNumberCell(x float64) string {
	if math.IsNaN(x) {
		return "(missing)"
	}
	return phrase.Digits(x, 12)
}

func (r *tracer) formatCategoryCell(in *features.CategoryInput) string {
	if len(in.Values) > 0 {
		return formatNumberCell(r.block.Numbers[in.Slot])
	}
	switch level := r.block.Levels[in.Slot]; level {
	case features.MissingLevel:
		return "(missing)"
	case features.UnseenLevel:
		return "(unknown)"
	default:
		return r.model.Schema.Column(in.Column).Levels[level]
	}
}

// describeScaling returns the formula that features.NumberInput.Apply computes for x.
func describeScaling(in features.NumberInput, x float64) string {
	if in.Flag {
		return "1 if missing"
	}
	how, isReplaced := formatNumberCell(x), math.IsNaN(x)
	if isReplaced {
		x, how = in.Fill, phrase.Digits(in.Fill, encodingDigits)
	}
	if bounds := in.GetRange(); x < bounds[0] || x > bounds[1] {
		x, isReplaced = min(max(x, bounds[0]), bounds[1]), true
		how = formatNumberCell(x)
	}
	if in.Center != 0 {
		// Enough digits to distinguish the center from a value near it.
		digits := encodingDigits + int(math.Log10(max(1, math.Abs(in.Center/in.Scale))))
		how = "(" + phrase.JoinTerms([]string{how, phrase.Digits(-in.Center, digits)}) + ")"
	}
	if in.Scale != 1 {
		how += "/" + phrase.Digits(in.Scale, encodingDigits)
	}
	switch {
	case in.Clip > 0 && in.Scale == 1 && in.Center != 0:
		how = "clip" + how
	case in.Clip > 0:
		how = "clip(" + how + ")"
	case math.Abs((x-in.Center)/in.Scale) > features.MaxScaled:
		return "held at the limit"
	case in.Center == 0 && in.Scale == 1 && !isReplaced && in.Correction == nil:
		return ""
	}
	if in.Correction != nil && in.Correction.Apply(x) != 0 {
		how = phrase.JoinTerms([]string{how, phrase.Digits(in.Correction.Apply(x), encodingDigits)}) + correctionSuffix
	}
	return how
}
