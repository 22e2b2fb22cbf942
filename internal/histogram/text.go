package histogram

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/ngram"
)

// Familiarity is the percentage of a text's words and pairs of words that were frequent in
// training. It falls with a new language or subject.
const Familiarity Statistic = "familiarity"

// isFittingText is isFittingRow for a text. Empty ones are selected by their row.
func isFittingText(text string, row int) bool {
	if text == "" {
		return mathx.Mix64(uint64(row))%3 == 0
	}
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return mathx.SplitMix64(hash.Sum64())%3 == 0
}

// fitFrequentWords sets the words of each variable that measures Familiarity.
func fitFrequentWords(variables []variable, data *features.Data) error {
	const minTextCount, maxWordCount, maxTextCount = 5, 500, 4000
	for i := range variables {
		if variables[i].statistic != Familiarity {
			continue
		}
		sample, err := data.Sample()
		if err != nil {
			return err
		}
		var texts []string
		for row := 0; row < sample.RowCount; row += 1 + sample.RowCount/(3*maxTextCount) {
			if text := data.Schema.GetText(sample, row, variables[i].column); text != "" && isFittingText(text, row) {
				texts = append(texts, text)
			}
		}
		for hash := range slices.Chunk(ngram.CountNGrams(texts, 0).SelectVocabulary(minTextCount, maxWordCount).Hashes, 4) {
			variables[i].words = append(variables[i].words, binary.LittleEndian.Uint32(hash))
		}
		slices.Sort(variables[i].words)
	}
	return nil
}

func measureFamiliarity(text string, frequentWords []uint32) float64 {
	tokenizer := ngram.Tokenizers.Get().(*ngram.Tokenizer)
	defer ngram.Tokenizers.Put(tokenizer)
	words, _ := tokenizer.HashNGrams(text, 0)
	count := 0
	for _, word := range words {
		if _, isFrequent := slices.BinarySearch(frequentWords, word); isFrequent {
			count++
		}
	}
	return math.Round(100 * float64(count) / float64(len(words)))
}
