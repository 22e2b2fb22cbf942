package deploytest

import (
	"math/rand/v2"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/ngram"
)

// sampleText draws words that cover each step of the tokenizer: decomposition, the order of
// marks, case, scripts without spaces, and ignored characters.
func sampleText(random *rand.Rand) string {
	words := []string{
		"good ", "good ", "GOOD, ", "not ", "Oslo ", "café ", "cafe\u0301 ", "q\u0307\u0323 ", "q\u0323\u0307 ", "ﬁne ", "Ｆｉｎｅ ", "한국어 ", "가 ", "東京", "ガス",
		"ไม่ดี", "İyi ", "ΟΔΟΣ ", "so\u00adft ", "\u200b", "👍🏽", "½ ", "<b>", "\n", "N/a", "nULl",
	}
	var text strings.Builder
	for range 1 + random.IntN(3)*random.IntN(8) {
		text.WriteString(words[random.IntN(len(words))])
	}
	return text.String()
}

// newTextInput gives the members character n-grams of different lengths.
func newTextInput(c *features.Column, member int, random *rand.Rand) features.TextInput {
	texts := append([]string{"", "", "São Paulo", "São Paulo"}, c.Levels...)
	for range 40 {
		texts = append(texts, sampleText(random))
	}
	vocabulary := ngram.CountNGrams(texts, []int{4, 0, 3}[member%3]).SelectVocabulary(2, 300)
	return features.TextInput{Name: c.Name, Column: c.Name, Slot: c.TextSlot, Vocabulary: vocabulary}
}
