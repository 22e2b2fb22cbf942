// Package histogram summarizes the distributions of a model's inputs and predictions, and tests
// other rows against them.
package histogram

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/postprocess"
)

// Profile is the histograms that a model stores.
type Profile struct {
	Inputs      []Histogram `json:"inputs"`
	Predictions []Histogram `json:"predictions"`
}

// Histogram counts the training rows by one variable. It has a bin for each of Edges or of
// Levels, then one for all other values, then one for missing values.
type Histogram struct {
	Name string `json:"name"`
	// Statistic is what is measured of an image, a vector or a text.
	Statistic Statistic `json:"statistic,omitempty"`
	// Direction is the principal component that a vector is projected on, if Statistic is one.
	Direction []float64 `json:"direction,omitempty"`
	// Words are the ascending hashes that Familiarity counts.
	Words []uint32 `json:"words,omitempty"`
	// Edges ascend, and each is the inclusive upper bound of its bin.
	Edges []float64 `json:"edges,omitempty"`
	// Integer is set if every training value was an integer.
	Integer bool     `json:"integer,omitempty"`
	Levels  []string `json:"levels,omitempty"`
	Counts  []int    `json:"counts"`
	// ValidationCounts are those of the out-of-fold predictions, if there were any.
	ValidationCounts []int `json:"validation_counts,omitempty"`
}

// Statistic is a number that summarizes an image, a vector or a text.
type Statistic string

// The statistics. Those of an image are in units of pixel values.
const (
	Brightness Statistic = "brightness" // the mean
	Contrast   Statistic = "contrast"   // the standard deviation
	Warmth     Statistic = "warmth"     // the mean of red minus blue
	Length     Statistic = "length"     // of a text, in characters
)

// maxBinCount bounds the bins of a stored histogram, so that an index fits a byte.
const maxBinCount = 128

func (h *Histogram) binCount() int { return len(h.Edges) + len(h.Levels) + 2 }

func (h *Histogram) isValid() bool {
	areCountsValid := func(counts []int) bool {
		return len(counts) == h.binCount() && slices.Min(counts) >= 0 && slices.Max(counts) <= math.MaxInt32/maxBinCount
	}
	return h.binCount() <= maxBinCount && (len(h.Edges) == 0 || len(h.Levels) == 0) && slices.IsSorted(h.Edges) && mathx.IsFinite(h.Edges...) &&
		areCountsValid(h.Counts) && (h.ValidationCounts == nil || areCountsValid(h.ValidationCounts))
}

// A variable is an input, a statistic of an image, a vector or a text, or a head's prediction.
type variable struct {
	column      *features.Column // nil for a prediction
	statistic   Statistic
	direction   []float64 // that a vector is projected on
	words       []uint32  // see Histogram.Words
	isComponent bool      // the direction is fitted, and stored
	head        *postprocess.Head
	offset      int // of the head in a row of predictions
}

func listInputVariables(schema *features.Schema) (variables []variable) {
	for _, column := range schema.Inputs() {
		switch column.Kind {
		case features.Number, features.Category, features.Date:
			variables = append(variables, variable{column: column})
		case features.Image:
			variables = append(variables, variable{column: column, statistic: Brightness}, variable{column: column, statistic: Contrast})
			if column.Shape[2] >= 3 {
				variables = append(variables, variable{column: column, statistic: Warmth})
			}
		case features.Vector:
			variables = append(variables, listVectorVariables(column)...)
		case features.Text:
			variables = append(variables, variable{column: column, statistic: Length}, variable{column: column, statistic: Familiarity})
		case features.Ignore:
		}
	}
	return variables
}

func listPredictionVariables(heads postprocess.Heads) []variable {
	variables, offset := make([]variable, len(heads)), 0
	for t := range heads {
		variables[t], offset = variable{head: &heads[t], offset: offset}, offset+heads[t].Width()
	}
	return variables
}

// isCounted is false for a row of the kind that the variable was fitted on. cells holds that row.
func (v *variable) isCounted(cells *features.Block, row int) bool {
	switch {
	case v.isComponent:
		return !isUncounted(cells.Numbers[v.column.Slot:][:v.column.Length], row)
	case v.statistic == Familiarity:
		return !isFittingText(cells.Texts[v.column.TextSlot], row)
	}
	return true
}

func (v *variable) name() string {
	if v.head != nil {
		return v.head.Target
	}
	return v.column.Name
}

// levels returns the texts that the variable's values index, or nil if they are numbers.
func (v *variable) levels() []string {
	if v.head == nil {
		return v.column.Levels
	} else if v.head.Task() == postprocess.Multiclass {
		return v.head.Classes
	}
	return nil
}

func (v *variable) findLevel(text string) int {
	if v.head != nil {
		return slices.Index(v.head.Classes, text)
	}
	return int(v.column.LevelIndex(text))
}

// read returns the variable in one row of inputs, or of predictions: a number, a level's index,
// features.UnseenLevel, or NaN if it is missing.
func (v *variable) read(row *features.Block, predictions []float64) float64 {
	if v.head != nil {
		if v.head.Task() == postprocess.Multiclass {
			return float64(v.head.PredictClass(predictions[v.offset:][:v.head.Width()]))
		}
		return predictions[v.offset+v.head.Positive]
	}
	switch v.column.Kind {
	case features.Number, features.Date:
		return row.Numbers[v.column.Slot]
	case features.Category:
		if level := row.Levels[v.column.Slot]; level != features.MissingLevel {
			return float64(level)
		}
	case features.Image:
		return measureImage(row.Pixels, v.column.Shape, v.statistic)
	case features.Vector:
		return measureVector(row.Numbers[v.column.Slot:][:v.column.Length], v.direction)
	case features.Text:
		if text := row.Texts[v.column.TextSlot]; text != "" && v.statistic == Familiarity {
			return measureFamiliarity(text, v.words)
		} else if text != "" {
			return float64(utf8.RuneCountInString(text))
		}
	case features.Ignore:
	}
	return math.NaN()
}

// measureImage reads at most a few hundred pixels, at a stride that does not align with the rows.
func measureImage(pixels []byte, shape [3]int, statistic Statistic) float64 {
	const maxPixelCount = 256
	stride, channelCount := shape[0]*shape[1]/maxPixelCount+1, shape[2]
	for stride > 1 && (shape[1]%stride == 0 || stride%2 == 0) {
		stride++
	}
	var count, sum, squares, warmth int
	for i := 0; i < len(pixels); i += stride * channelCount {
		for _, value := range pixels[i:][:min(channelCount, 3)] {
			count, sum, squares = count+1, sum+int(value), squares+int(value)*int(value)
		}
		if channelCount >= 3 {
			warmth += 3 * (int(pixels[i]) - int(pixels[i+2]))
		}
	}
	switch statistic {
	case Contrast:
		return math.Sqrt(float64(int64(count)*int64(squares)-int64(sum)*int64(sum))) / float64(count)
	case Warmth:
		return float64(warmth) / float64(count)
	default:
		return float64(sum) / float64(count)
	}
}

// A binner maps a variable's values to the bins of its histogram.
type binner struct {
	variable
	*Histogram
	levelBins []uint8 // for each level of the variable; nil if it is numeric
}

func newBinner(v variable, h *Histogram) binner {
	b := binner{variable: v, Histogram: h}
	if levels := v.levels(); levels != nil {
		b.levelBins = slices.Repeat([]uint8{uint8(len(h.Levels))}, len(levels))
		for bin, text := range h.Levels {
			if level := v.findLevel(text); level >= 0 {
				b.levelBins[level] = uint8(bin)
			}
		}
	}
	return b
}

func (b *binner) findBin(value float64) (bin int) {
	switch {
	case math.IsNaN(value):
		return b.binCount() - 1
	case b.levelBins == nil:
		// Counting every edge compiles without a branch, where an early exit is mispredicted.
		for _, edge := range b.Edges {
			if value > edge {
				bin++
			}
		}
		return bin
	case value < 0:
		return len(b.Levels)
	}
	return int(b.levelBins[int(value)])
}

// Reference is a Profile bound to its model. Any number of goroutines may use it.
type Reference struct {
	schema   *features.Schema
	binners  []binner // the inputs, then the predictions
	binCount int
}

// Bind checks a profile against its model. It ignores a histogram that no variable matches.
func (p *Profile) Bind(schema *features.Schema, heads postprocess.Heads) (*Reference, error) {
	type key struct {
		name      string
		statistic Statistic
	}
	r := &Reference{schema: schema}
	for part, variables := range [][]variable{listInputVariables(schema), listPredictionVariables(heads)} {
		histograms, byKey := [][]Histogram{p.Inputs, p.Predictions}[part], map[key]*Histogram{}
		for i := range histograms {
			if !histograms[i].isValid() {
				return nil, fmt.Errorf("the histogram of %q is malformed", histograms[i].Name)
			}
			byKey[key{histograms[i].Name, histograms[i].Statistic}] = &histograms[i]
		}
		for _, v := range variables {
			if h := byKey[key{v.name(), v.statistic}]; h != nil {
				if v.words = h.Words; v.isComponent {
					if v.direction = h.Direction; len(v.direction) != v.column.Length {
						return nil, fmt.Errorf("the histogram of %q has a direction of %d elements, expected %d", h.Name, len(v.direction), v.column.Length)
					}
				}
				r.binners, r.binCount = append(r.binners, newBinner(v, h)), r.binCount+h.binCount()
			}
		}
	}
	return r, nil
}

// Counter counts rows in the bins of a Reference. It is for one goroutine at a time.
type Counter struct {
	RowCount int

	reference *Reference
	counts    []int // of each histogram in turn
}

// NewCounter returns a counter with no rows.
func (r *Reference) NewCounter() *Counter {
	return &Counter{reference: r, counts: make([]int, r.binCount)}
}

// AddRows counts rowCount rows of b, starting at first. The predictions are [b.RowCount, any width].
func (c *Counter) AddRows(b *features.Block, predictions []float64, first, rowCount int) {
	for row := first; row < first+rowCount; row++ {
		inputs, counts := c.reference.schema.SliceInputs(b, row, 1), c.counts
		rowPredictions := predictions[row*(len(predictions)/b.RowCount):]
		for i := range c.reference.binners {
			binner := &c.reference.binners[i]
			counts[binner.findBin(binner.read(&inputs, rowPredictions))]++
			counts = counts[binner.binCount():]
		}
	}
	c.RowCount += rowCount
}

// Merge adds the rows of other, which has the same Reference.
func (c *Counter) Merge(other *Counter) {
	c.RowCount += other.RowCount
	for i, count := range other.counts {
		c.counts[i] += count
	}
}
