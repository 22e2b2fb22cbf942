package features

import (
	"cmp"
	"fmt"
	"math/rand/v2"

	"github.com/lamina/lamina/internal/ngram"
	"github.com/lamina/lamina/nn"
)

// A TextInput computes the tokens of one of a network's bags from a slot of Block.Texts.
type TextInput struct {
	Name   string `json:"name"`
	Column string `json:"column"`
	Slot   int    `json:"slot"`
	ngram.Vocabulary
}

// TextOptions select the text inputs of an Encoder, and their n-grams.
type TextOptions struct {
	// OmitText leaves out the columns of kind Text. IncludeCategories adds the categories that have NGrams.
	OmitText          bool `json:"omit_text,omitempty"`
	IncludeCategories bool `json:"include_categories,omitempty"`
	// Characters is the length of the longest character n-gram of a Text column; 0 is none.
	Characters int `json:"characters,omitempty"`
	// MaxTokens limits the vocabulary of a column; 0 means 65,536.
	MaxTokens int `json:"max_tokens,omitempty"`
}

const defaultMaxTokens = 1 << 16

// addTextInput adds the input of a column, if it has text that the options select.
func (f *encoderFitter) addTextInput(e *Encoder, c *Column) {
	if isSelected := c.Kind == Text && !f.Text.OmitText || c.NGrams && f.Text.IncludeCategories; !isSelected {
		return
	}
	characters := f.Text.Characters
	if c.NGrams { // They would double the time of a step, for little gain.
		characters = 0
	}
	type frequenciesKey struct{ slot, characters int }
	frequencies := computeShared(f, frequenciesKey{c.TextSlot, characters}, func() *ngram.Frequencies {
		var texts []string
		for row, included := range f.included {
			if included {
				texts = append(texts, f.data.Schema.GetText(&f.sample.Block, row, c))
			}
		}
		// CountNGrams favors the first texts, and a table may be sorted.
		rand.New(rand.NewPCG(1, 1)).Shuffle(len(texts), func(i, j int) { texts[i], texts[j] = texts[j], texts[i] })
		return ngram.CountNGrams(texts, characters)
	})
	in := TextInput{Name: c.Name, Column: c.Name, Slot: c.TextSlot, Vocabulary: frequencies.SelectVocabulary(f.MinCount, cmp.Or(f.Text.MaxTokens, defaultMaxTokens))}
	if c.Kind != Text {
		in.Name += " words"
	}
	e.Texts = append(e.Texts, in)
}

func (e *Encoder) validateTexts(s *Schema) error {
	for i := range e.Texts {
		if in := &e.Texts[i]; in.Slot < 0 || in.Slot >= s.textSlotCount || !in.IsValid() {
			return fmt.Errorf("text input %q has an invalid slot or vocabulary", in.Name)
		}
	}
	return nil
}

func (e *Encoder) indexTexts() (indexes []*ngram.Index) {
	for i := range e.Texts {
		indexes = append(indexes, ngram.NewIndex(&e.Texts[i].Vocabulary))
	}
	return indexes
}

// appendTokens appends a list for each text input of the given number of rows, starting at first.
func (t *Transform) appendTokens(from *Block, first, rows int, into *nn.Tokens) {
	if len(t.textIndexes) == 0 {
		return
	}
	tokenizer := ngram.Tokenizers.Get().(*ngram.Tokenizer)
	defer ngram.Tokenizers.Put(tokenizer)
	for row := first; row < first+rows; row++ {
		for i, index := range t.textIndexes {
			text := from.Texts[row*t.schema.textSlotCount+t.encoder.Texts[i].Slot]
			into.IDs, into.Weights = tokenizer.AppendTokens(index, text, into.IDs, into.Weights)
			into.EndList()
		}
	}
}

// MaskPhraseLevels gives a fixed random eighth of the rows an unseen level in each category whose
// n-grams the encoder reads. A network would otherwise learn from the ids, and not know what to do
// with the words of a new value. Call it before Stage.
func (v *View) MaskPhraseLevels(seed uint64) *View {
	for _, in := range v.encoder.Texts {
		if c := v.data.Schema.Column(in.Column); c != nil && c.NGrams {
			v.maskedSlots, v.maskSeed = append(v.maskedSlots, c.Slot), seed
		}
	}
	return v
}

// maskLevels applies MaskPhraseLevels to v.block, which starts at row first of the table.
func (v *View) maskLevels(first int) {
	const maskPeriod = 8
	for _, slot := range v.maskedSlots {
		for row := range v.block.RowCount {
			level := &v.block.Levels[row*v.data.Schema.levelSlotCount+slot]
			if *level != MissingLevel && mix(mix(v.maskSeed, uint64(slot)), uint64(first+row))%maskPeriod == 0 {
				*level = UnseenLevel
			}
		}
	}
}

// estimateTokenBytes returns about how much the tokens of a row take, wherever the rows are stored.
func (d *Data) estimateTokenBytes(e *Encoder) int {
	if len(e.Texts) == 0 {
		return 0
	}
	s, err := d.sample()
	if err != nil {
		return 0 // Stage reports it.
	}
	const bytesPerToken, wordTokensPerByte = 8, 0.4
	tokenCount := 0.0
	for _, in := range e.Texts {
		size := 0
		for row := range s.RowCount {
			size += len(s.Texts[row*d.Schema.textSlotCount+in.Slot])
		}
		tokenCount += 2 + float64(size)/float64(s.RowCount)*(wordTokensPerByte+0.5*float64(in.Characters))
	}
	return bytesPerToken * int(tokenCount)
}
