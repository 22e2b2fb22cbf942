package distill

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/postprocess"
)

const (
	// A generated row takes up to this fraction of its cells from a second row, and one more in extraSwapPeriod rows.
	maxSwapRate, extraSwapPeriod = 0.08, 6
	// Its other numbers move by about this fraction of their distance to that row at most.
	maxJitter = 0.3
	// These fractions of the generated rows get an unusual cell, and match each fallback.
	unusualRate, fallbackRate = 0.06, 0.12
	secondsPerDay             = 86400
)

// A generator makes rows near the real ones.
type generator struct {
	*Teacher
	source                              *features.Block
	weightSums                          []float64 // of the rows before each row of source, and of all; nil for equal weights
	random                              *rand.Rand
	inputs                              []*features.Column
	numberCount, levelCount, pixelCount int
	wordStarts                          []int // scratch
}

func (t *Teacher) newGenerator(source *features.Block, seed uint64) *generator {
	g := &generator{Teacher: t, source: source, random: newRandom(seed), inputs: t.Schema.Inputs()}
	g.numberCount, g.levelCount, g.pixelCount = t.Schema.SlotCounts()
	return g
}

// favorTails draws a source row more often the further a regression target's prediction lies beyond two
// standard deviations. The few rows of a heavy tail make most of a squared error.
func (g *generator) favorTails(predictions []float64) {
	const minDeviations = 2
	width, extras, headCount := g.Heads.Width(), make([]float64, g.source.RowCount), 0.0
	for h := range g.Heads {
		if g.Heads[h].Task() != postprocess.Regression {
			continue
		}
		var scale features.TargetScale
		values := mathx.Strided(predictions, g.Heads.Offset(h), width)
		scale.Fit(slices.Clone(values))
		for row, value := range values {
			z := scale.Transform(value)
			extras[row] += max(z*z-minDeviations*minDeviations, 0)
		}
		headCount++
	}
	if headCount == 0 {
		return
	}
	// The mean of z² is 1, so the tails get less than half of the weight.
	g.weightSums = make([]float64, len(extras)+1)
	for row, extra := range extras {
		g.weightSums[row+1] = g.weightSums[row] + 1 + extra/headCount
	}
}

func (g *generator) drawRow() int {
	if g.weightSums == nil {
		return g.random.IntN(g.source.RowCount)
	}
	return mathx.FindLastAtMost(g.weightSums[:g.source.RowCount], g.random.Float64()*g.weightSums[g.source.RowCount])
}

// appendRows adds count rows to b. With includeUnusual, some have what real rows may lack but a
// prediction can meet: missing cells, rare or unseen levels, the ends of a range, later dates.
func (g *generator) appendRows(b *features.Block, count int, includeUnusual bool) {
	for range count {
		b.AppendInputs(g.source, g.drawRow())
		numbers, levels := b.Numbers[len(b.Numbers)-g.numberCount:], b.Levels[len(b.Levels)-g.levelCount:]
		donor, rate, extraSwap := g.drawRow(), maxSwapRate*g.random.Float64(), g.random.IntN(extraSwapPeriod*len(g.inputs))
		donorNumbers, donorLevels := g.source.Numbers[donor*g.numberCount:], g.source.Levels[donor*g.levelCount:]
		texts, donorTexts := b.Texts[len(b.Texts)-g.Schema.TextSlotCount():], g.source.Texts[donor*g.Schema.TextSlotCount():]
		jitter := maxJitter * g.random.Float64()
		for c, column := range g.inputs {
			isSwapped := c == extraSwap || g.random.Float64() < rate
			switch slot := column.Slot; column.Kind {
			case features.Number:
				if isSwapped && g.random.IntN(2) == 0 {
					numbers[slot] = donorNumbers[slot]
				} else if isSwapped {
					numbers[slot] = g.interpolate(column, numbers[slot], donorNumbers[slot], g.random.Float64())
				} else {
					numbers[slot] = g.interpolate(column, numbers[slot], donorNumbers[slot], jitter*g.random.NormFloat64())
				}
			case features.Date:
				if isSwapped {
					copy(numbers[slot:][:len(column.Parts)], donorNumbers[slot:])
				}
			case features.Category:
				if isSwapped {
					levels[slot] = donorLevels[slot]
				}
				if isSwapped && column.NGrams {
					texts[column.TextSlot] = donorTexts[column.TextSlot]
				}
			case features.Text:
				texts[column.TextSlot] = g.mixTexts(texts[column.TextSlot], donorTexts[column.TextSlot])
			case features.Image:
				g.mixImages(b.Pixels[len(b.Pixels)-g.pixelCount:], g.source.Pixels[donor*g.pixelCount:])
			case features.Vector:
				g.mixVectors(numbers[slot:][:column.Length], donorNumbers[slot:])
			case features.Ignore:
			}
		}
		if !includeUnusual {
			continue
		}
		if g.random.Float64() < unusualRate {
			g.setUnusualCell(g.inputs[g.random.IntN(len(g.inputs))], numbers, levels, texts)
		}
		for f := range g.Fallbacks {
			if fallback := &g.Fallbacks[f]; fallback.Weights != nil && g.random.Float64() < fallbackRate {
				g.matchFallback(fallback, numbers, levels)
			}
		}
	}
}

// interpolate moves x by fraction of the way to other, within the values that the column can hold.
func (g *generator) interpolate(column *features.Column, x, other, fraction float64) float64 {
	const maxDiscreteCount = 20
	moved := x + fraction*(other-x)
	if math.IsNaN(moved-moved) || column.DistinctCount <= maxDiscreteCount && !column.Integer {
		return x
	}
	if column.Integer {
		moved = math.Round(moved)
	}
	return min(max(moved, min(x, other, column.Min)), max(x, other, column.Max))
}

// mixImages blends up to half of other into pixels, as mixup does.
func (g *generator) mixImages(pixels, other []byte) {
	weight := g.random.IntN(129)
	for i, pixel := range pixels {
		pixels[i] = byte((int(pixel)*(256-weight) + int(other[i])*weight + 128) >> 8)
	}
}

// mixVectors is mixImages for a vector.
func (g *generator) mixVectors(elements, other []float64) {
	weight := g.random.Float64() / 2
	for i, element := range elements {
		if !math.IsNaN(other[i]) {
			elements[i] = element + float64(weight*(other[i]-element))
		}
	}
}

func (g *generator) setUnusualCell(column *features.Column, numbers []float64, levels []int32, texts []string) {
	isMissing := g.random.IntN(4) == 0
	switch column.Kind {
	case features.Number, features.Date:
		value := column.Min + (column.Max-column.Min)*min(max(1.1*g.random.Float64()-0.05, 0), 1)
		if isMissing || math.IsInf(value, 0) {
			value = math.NaN()
		}
		if column.Integer {
			value = math.Round(value)
		}
		if numbers[column.Slot] = value; column.Kind == features.Date {
			column.WriteDateParts(numbers[column.Slot:], value)
		}
	case features.Category:
		if levels[column.Slot] = int32(g.random.IntN(max(1, len(column.Levels)))); isMissing || len(column.Levels) == 0 {
			levels[column.Slot] = []int32{features.MissingLevel, features.UnseenLevel}[g.random.IntN(2)]
		}
		if level := levels[column.Slot]; column.NGrams && level >= 0 {
			texts[column.TextSlot] = column.Levels[level]
		} else if column.NGrams && level == features.MissingLevel {
			texts[column.TextSlot] = ""
		}
	case features.Text:
		if isMissing {
			texts[column.TextSlot] = ""
		}
	case features.Vector:
		for i := 0; i < column.Length && isMissing; i++ {
			numbers[column.Slot+i] = math.NaN()
		}
	case features.Image, features.Ignore:
	}
}

func (g *generator) matchFallback(f *postprocess.Fallback, numbers []float64, levels []int32) {
	switch f.Condition {
	case postprocess.NewLevel:
		levels[f.Slot] = []int32{features.MissingLevel, features.UnseenLevel}[g.random.IntN(2)]
	case postprocess.NewNumber:
		numbers[f.Slot] = f.Known[g.random.IntN(len(f.Known))] + 0.5
		if g.random.IntN(2) == 0 {
			numbers[f.Slot] = f.Known[len(f.Known)-1] + 1
		}
	case postprocess.Later:
		column := g.Schema.Column(f.Column)
		if column == nil {
			return
		}
		// Whole days keep the time of day.
		if x := numbers[f.Slot]; column.Kind == features.Date {
			column.WriteDateParts(numbers[f.Slot:], (x+math.Floor(f.After-x)+float64(1+g.random.IntN(366)))*secondsPerDay)
		} else {
			numbers[f.Slot] = f.After + (column.Max-column.Min)*(1-g.random.Float64())/2
		}
	}
}
