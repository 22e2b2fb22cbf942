package distill

import (
	"slices"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/ngram"
)

// mergeTexts adds the text inputs of from to e. For each column it keeps the largest vocabulary.
func mergeTexts(e, from *features.Encoder) {
	for _, in := range from.Texts {
		if i := slices.IndexFunc(e.Texts, func(known features.TextInput) bool { return known.Slot == in.Slot }); i < 0 {
			e.Texts = append(e.Texts, in)
		} else if in.TokenCount() > e.Texts[i].TokenCount() {
			e.Texts[i] = in
		}
	}
}

// mixTexts replaces a random run of the words of text by a run of the words of other.
func (g *generator) mixTexts(text, other string) string {
	start, end := g.drawWordRun(text)
	otherStart, otherEnd := g.drawWordRun(other)
	return ngram.Truncate(strings.Join([]string{text[:start], other[otherStart:otherEnd], text[end:]}, " "))
}

// drawWordRun returns the byte range of up to half of the words of text, which may be none.
func (g *generator) drawWordRun(text string) (start, end int) {
	g.wordStarts = g.wordStarts[:0]
	for wordStart := range ngram.SplitWords(text) {
		g.wordStarts = append(g.wordStarts, wordStart)
	}
	wordCount := len(g.wordStarts)
	g.wordStarts = append(g.wordStarts, len(text))
	length := g.random.IntN((wordCount+1)/2 + 1)
	first := g.random.IntN(wordCount - length + 1)
	return g.wordStarts[first], g.wordStarts[first+length]
}

// measureTexts returns the size of the texts in one row of b.
func measureTexts(b *features.Block, row int) (byteCount int) {
	slotCount := len(b.Texts) / b.RowCount
	for _, text := range b.Texts[row*slotCount:][:slotCount] {
		byteCount += len(text)
	}
	return byteCount
}

// limitGeneratedRowCount returns count, or fewer if that many rows like those of b would have too much text.
func limitGeneratedRowCount(count int, b *features.Block) int {
	byteCount := 0
	for row := range b.RowCount {
		byteCount += measureTexts(b, row)
	}
	return min(count, maxTextBytes/(1+byteCount/max(1, b.RowCount)))
}
