package lamina

import (
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/nn"
)

// textShape is what a preset may know about a table's text.
type textShape struct {
	// The inputs are text columns, categories with n-grams, and others.
	columnCount, categoryCount, otherCount int
	rowBytes                               int // the mean size of a row's text columns
	outputCount                            int
}

func measureText(schema *features.Schema) (shape textShape) {
	for _, column := range schema.Inputs() {
		switch {
		case column.Kind == features.Text:
			shape.columnCount, shape.rowBytes = shape.columnCount+1, shape.rowBytes+column.MeanBytes
		case column.NGrams:
			shape.categoryCount++
		default:
			shape.otherCount++
		}
	}
	for _, column := range schema.Targets() {
		shape.outputCount += max(1, len(column.Levels))
	}
	return shape
}

// chooseBagWidth returns scale times a width that carries the outputs, as a multiple of 8.
func (t textShape) chooseBagWidth(scale float64) *int {
	return new(8 * int(math.Ceil(scale*min(12+1.1*float64(t.outputCount), 128)/8)))
}

const (
	// Past this many bytes a row, character n-grams take most of the time and add little to words.
	maxShortTextBytes = 400
	// Past this many bytes in all, one split scores text as well as five, and epochs start to fall.
	textSaturationBytes = 4 << 20
	maxBagParameters    = 6 << 20
)

// adaptToText gives the families of c embedding bags, and adds families for text columns.
func adaptToText(c Config, p Preset, shape tableShape, text textShape) Config {
	if p == Plain {
		if text.columnCount > 0 {
			c.Families[0] = c.Families[0].With(Settings{TextWidth: text.chooseBagWidth(1), TextCharacters: new(5), TextDropout: new(0.5)})
		}
		if text.categoryCount > 0 {
			c.Families[0].CategoryTextWidth = new(8)
		}
		return c
	}
	if p == Auto && text.columnCount == 0 && text.categoryCount > 0 && 3*text.categoryCount >= text.otherCount && shape.pixelCount+shape.elementCount == 0 {
		// Bags add about half to a step, and a teacher would miss what a quarter of the columns say.
		const maxFamilyCount = 4
		c.Families = slices.DeleteFunc(c.Families, hasTeacher)
		c.Families = c.Families[:min(len(c.Families), maxFamilyCount)]
	}
	for i := 0; i < len(c.Families) && text.categoryCount > 0; i++ {
		s := Settings{CategoryTextWidth: new(8 + 8*(i%2)), TextDropout: new(0.1 + 0.2*float64(i%2)), TextRate: new(0.04)}
		if hasTeacher(c.Families[i]) {
			s.CategoryTextWidth = new(0)
		}
		c.Families[i] = c.Families[i].With(s)
	}
	if text.columnCount == 0 {
		return c
	}
	c.MergeFolds = new(true) // A bag's table is most of a model's size, so each family ships one network.
	// These run for longer than text can bear, so their bags learn slowly and from words alone.
	for i := range c.Families {
		c.Families[i] = c.Families[i].With(Settings{
			TextWidth: text.chooseBagWidth(1), TextCharacters: new(0), TextVocabulary: new(1 << 15), TextDropout: new(0.5), TextRate: new(0.02),
		})
	}
	if shape.pixelCount > 0 {
		return c
	}
	// In case the text is noise, one family goes without.
	withoutText, tableFamilies := c.Families[0], c.Families
	c.Families = listTextFamilies(p, shape, text)
	if text.categoryCount+text.otherCount > 0 {
		count := len(tableFamilies)
		if shape.elementCount == 0 {
			count = min(count, map[Preset]int{Fast: 1, Auto: 2, Best: 8}[p])
		}
		c.Families = append(c.Families, tableFamilies[:count]...)
		if p != Fast {
			c.Families = append(c.Families, withoutText.With(Settings{TextWidth: new(0)}))
		}
	}
	if isLarge := shape.rowCount*text.rowBytes > textSaturationBytes; isLarge && p != Best || p == Fast {
		c.Folds, c.Validation, c.Refit = nil, new(min(max(2000/float64(shape.rowCount), 0.1), 0.2)), new(true)
	}
	return c
}

func hasTeacher(s Settings) bool { return s.Teacher != "" && s.Teacher != "none" }

// listTextFamilies returns the families for text columns. Most of what n-grams tell is linear, and
// dropping most of them at each step regularizes better than any penalty.
func listTextFamilies(p Preset, shape tableShape, text textShape) []Settings {
	batch, maxCharacters := shape.chooseBatchSize(100, 32, 128), 5
	// The vocabulary grows about with the square root of the text's size.
	size := float64(shape.rowCount * text.rowBytes)
	vocabulary := min(max(int(50*math.Sqrt(size/float64(text.columnCount))), 1<<14), 1<<17, maxBagParameters / *text.chooseBagWidth(1))
	newFamily := func(epochs float64, s Settings) Settings {
		if text.categoryCount > 0 {
			s.CategoryTextWidth = new(8)
		}
		if shape.elementCount > 0 { // The vector families read it.
			s.VectorVariance = new(0.0)
		}
		return newBaseSettings().With(Settings{
			Hidden: Widths{}, Scaling: "adaptive", SoftClip: new(3.0), Extrapolation: features.ExtrapolateLinear, MinCount: new(2), OneHotMax: new(32), CategoryWidth: new(8),
			FadeDropout: new(false), Smoothing: new(0.005), Batch: &batch,
			Epochs:         shape.chooseEpochs(epochs, 1+textSaturationBytes/max(1, text.rowBytes), int(20*epochs), batch),
			TextCharacters: &maxCharacters, TextVocabulary: &vocabulary,
		}).With(s)
	}
	characters := 4
	if text.rowBytes > maxShortTextBytes {
		characters = 0
	}
	linear := Settings{TextWidth: text.chooseBagWidth(1), Rate: new(0.005), TextRate: new(0.05), TextDropout: new(0.7)}
	if p == Fast {
		linear.TextDropout, linear.TextCharacters = new(0.55), &characters
		return []Settings{newFamily(10, linear)}
	}
	// A saturating activation fits bounded and bimodal targets, such as ratings.
	saturating := Settings{
		Hidden: Widths{128}, Activation: List[nn.Activation]{nn.Tanh}, Dropout: new(0.1), Rate: new(0.003),
		TextWidth: new(max(*text.chooseBagWidth(0.75), 32)), TextCharacters: &characters, TextRate: new(0.1), TextDropout: new(0.4 + 0.075*float64(characters)),
	}
	// Noisy labels need small steps.
	slow := Settings{TextWidth: text.chooseBagWidth(0.5), Rate: new(0.003), TextRate: new(0.015), TextDropout: new(0.35)}
	if characters == 0 {
		slow.TextCharacters = new(0)
	}
	families := []Settings{newFamily(18, linear), newFamily(16, saturating), newFamily(8, slow)}
	if p == Best {
		normalized := saturating.With(Settings{Activation: List[nn.Activation]{nn.SiLU}, LayerNorm: new(true), TextCharacters: &maxCharacters, TextDropout: new(0.75)})
		families = append(families, newFamily(30, normalized), newFamily(20, linear.With(Settings{TextCharacters: new(0), TextDropout: new(0.45)})),
			newFamily(40, saturating.With(Settings{Hidden: Widths{256}, TextCharacters: &maxCharacters, TextDropout: new(0.8)})))
	}
	return families
}

// adaptStudentToText gives a student narrow bags, since their tables are most of its size. Text is
// slow to train on and quick to learn, so it also gets fewer rows and epochs.
func adaptStudentToText(s Settings, text textShape, rowCount, generatedRowCount int) (Settings, int) {
	const maxEpochs, generatedPerRealRow = 5, 4
	s.CategoryTextWidth = new(8)
	if text.columnCount == 0 {
		return s, generatedRowCount
	}
	s.TextWidth, s.Epochs = text.chooseBagWidth(0.6), new(min(*s.Epochs, maxEpochs))
	return s, min(generatedRowCount, max(generatedPerRealRow*rowCount, minGeneratedRowCount))
}
