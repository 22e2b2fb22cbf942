package explain

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/ngram"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/postprocess"
)

// TextAttribution splits what a text cell adds to one prediction into the Shapley values of its
// words. The row's other cells keep their values.
type TextAttribution struct {
	Column string `json:"column"`
	// Baseline is the prediction with the text empty. The effects of Words and OtherEffect add up to
	// the prediction minus Baseline.
	Baseline float64 `json:"baseline"`
	// Words are sorted by absolute Effect, largest first.
	Words []WordEffect `json:"words"`
	// OtherEffect is the joint effect of the OtherCount least influential words of a long text.
	OtherCount  int     `json:"other_words,omitempty"`
	OtherEffect float64 `json:"other_effect,omitempty"`
}

// WordEffect is the Shapley value of all occurrences of a word, in any letter case.
type WordEffect struct {
	// Word is the first occurrence.
	Word          string  `json:"word"`
	Effect        float64 `json:"effect"`
	StandardError float64 `json:"spread"`
	// Spans has the start and end offset of each occurrence in the cell, in bytes.
	Spans [][2]int `json:"spans"`
}

const (
	// maxAttributedWords is how many distinct words of a text get their own Shapley value.
	maxAttributedWords = 48
	// A text's attribution tokenizes about maxAttributionBytes, within these counts of pairs of permutations.
	maxAttributionBytes                = 4 << 20
	minWordPairCount, maxWordPairCount = 2, 32
	// A prediction for a text takes about as long as one for a row of numbers, plus one more for
	// each bytesPerPrediction.
	bytesPerPrediction = 64
)

// innerPunctuation matches a decimal mark or an apostrophe, with the character on each side.
var innerPunctuation = regexp.MustCompile(`\d[.,]\d|\pL['’]\pL`)

// findWordSpans returns the tokenizer's words, but keeps such as 2.8GHz and don't in one piece.
func findWordSpans(text string) (spans [][2]int) {
	matches := innerPunctuation.FindAllStringIndex(text, -1)
	for start, end := range ngram.SplitWords(text) {
		for len(matches) > 0 && matches[0][1] <= start {
			matches = matches[1:]
		}
		if len(matches) > 0 && matches[0][0] < start && spans != nil {
			spans[len(spans)-1][1] = end
		} else {
			spans = append(spans, [2]int{start, end})
		}
	}
	return spans
}

// splitDistinctWords returns the words of text in order of first occurrence, with no effects.
func splitDistinctWords(text string) (words []WordEffect) {
	indexes := map[string]int{}
	for _, span := range findWordSpans(text) {
		start, end := span[0], span[1]
		key := strings.ToLower(text[start:end])
		index, isKnown := indexes[key]
		if !isKnown {
			index, indexes[key], words = len(words), len(words), append(words, WordEffect{Word: text[start:end]})
		}
		words[index].Spans = append(words[index].Spans, span)
	}
	return words
}

// blankWords overwrites the words in text with spaces, which keeps the offsets of the others.
func blankWords(text []byte, words ...WordEffect) []byte {
	for _, word := range words {
		for _, span := range word.Spans {
			for i := span[0]; i < span[1]; i++ {
				text[i] = ' '
			}
		}
	}
	return text
}

// AttributeWords is the part of Attribute that fills Texts, for a caller that needs no more.
func (e *Explainer) AttributeWords(ctx context.Context, row int) ([]Attribution, error) {
	s, index, err := e.findRow(row)
	if err != nil {
		return nil, err
	}
	all, outputIndexes := e.newAttributions(s, index)
	return all, e.attributeTexts(ctx, all, e.getRowInputs(&s.Block, index), outputIndexes, maxWordPairCount)
}

// attributeTexts appends to the Texts of each target's attribution.
func (e *Explainer) attributeTexts(ctx context.Context, all []Attribution, own rowInputs, outputIndexes []int, pairCount int) error {
	for _, column := range TextColumns(e.model) {
		text := own.texts[column.TextSlot]
		words := splitDistinctWords(text)
		if len(words) == 0 {
			continue
		}
		groups, err := e.groupWords(ctx, own, column, words, outputIndexes)
		if err != nil {
			return err
		}
		results, err := e.estimateShapleyValues(ctx, &shapleyProblem{
			featureCount: len(groups), outputIndexes: outputIndexes,
			pairCount: min(max(maxAttributionBytes/(2*len(groups)*len(text)), minWordPairCount), pairCount),
			fillRow: func(order []int, count int, destination rowInputs) {
				remaining := []byte(text)
				for _, group := range order[count:] {
					blankWords(remaining, groups[group]...)
				}
				destination.copyAll(own)
				destination.texts[column.TextSlot] = string(remaining)
			},
		})
		if err != nil {
			return err
		}
		for t, result := range results {
			all[t].Texts = append(all[t].Texts, newTextAttribution(column, groups, result))
		}
	}
	return nil
}

// groupWords returns a group for each word. In a long text, only the words that move the prediction
// most when they stand alone have one, and the rest share the last.
func (e *Explainer) groupWords(ctx context.Context, own rowInputs, column *features.Column, words []WordEffect, outputIndexes []int) ([][]WordEffect, error) {
	if len(words) <= maxAttributedWords+1 {
		return slices.Collect(slices.Chunk(words, 1)), nil
	}
	alone := append(slices.Clip(words), WordEffect{})
	predictions, err := e.predictRows(ctx, len(alone), func(i int, destination rowInputs) {
		destination.copyAll(own)
		destination.texts[column.TextSlot] = alone[i].Word
	})
	results := make([]shapleyValues, len(outputIndexes))
	for t, output := range outputIndexes {
		for i, word := range words {
			change := predictions[i*e.predictionWidth()+output] - predictions[len(words)*e.predictionWidth()+output]
			results[t].effects = append(results[t].effects, change*(1+math.Log(float64(len(word.Spans)))))
		}
	}
	var sorted []WordEffect
	for _, i := range topIndexes(sumRelativeEffects(results, len(words)), len(words)) {
		sorted = append(sorted, words[i])
	}
	return append(slices.Collect(slices.Chunk(sorted[:maxAttributedWords], 1)), sorted[maxAttributedWords:]), err
}

func newTextAttribution(column *features.Column, groups [][]WordEffect, result shapleyValues) TextAttribution {
	a := TextAttribution{Column: column.Name, Baseline: result.baseline}
	for g, group := range groups {
		if len(group) > 1 {
			a.OtherCount, a.OtherEffect = len(group), result.effects[g]
		} else {
			a.Words = append(a.Words, WordEffect{group[0].Word, result.effects[g], result.standardErrors[g], group[0].Spans})
		}
	}
	slices.SortStableFunc(a.Words, func(a, b WordEffect) int { return cmp.Compare(math.Abs(b.Effect), math.Abs(a.Effect)) })
	return a
}

// WordRanking lists the words of a column that move one target's predictions most.
type WordRanking struct {
	Target string `json:"target"`
	Column string `json:"column"`
	// RowCount is the number of rows that were examined.
	RowCount int `json:"rows"`
	// Words are sorted by absolute Effect times RowCount, largest first.
	Words []WordImportance `json:"words"`
}

// WordImportance is the mean fall of the prediction when a word is removed from a text that has it.
type WordImportance struct {
	// Word is in lower case.
	Word string `json:"word"`
	// Class names the class whose probability falls: the positive one of two, or else the one that falls most.
	Class    string  `json:"class,omitempty"`
	Effect   float64 `json:"effect"`
	RowCount int     `json:"rows"`
}

const maxRankedWords = 200

// A wordRemoval is a row of the sample without one word.
type wordRemoval struct {
	row  int
	word WordEffect
}

// RankWords returns a ranking of the words of a text column for each target. It omits the words of a single row.
func (e *Explainer) RankWords(ctx context.Context, name string) ([]WordRanking, error) {
	column := e.model.Schema.Column(name)
	if !slices.Contains(TextColumns(e.model), column) {
		return nil, fmt.Errorf("the model reads no words of a column %q%s", name, suggest.DidYouMean(name, e.model.InputColumns()))
	}
	removals, rowCount := e.listWordRemovals(column)
	rankings := make([]WordRanking, len(e.model.Heads))
	for t := range rankings {
		rankings[t] = WordRanking{Target: e.model.Heads[t].Target, Column: column.Name, RowCount: rowCount, Words: []WordImportance{}}
	}
	// A batch of words at a time bounds the memory of the predictions.
	for words := range slices.Chunk(removals, 64) {
		batch, width := slices.Concat(words...), e.predictionWidth()
		predictions, err := e.predictRows(ctx, len(batch), func(i int, destination rowInputs) {
			destination.copyAll(e.getRowInputs(&e.Sample.Block, batch[i].row))
			destination.texts[column.TextSlot] = string(blankWords([]byte(destination.texts[column.TextSlot]), batch[i].word))
		})
		if err != nil {
			return nil, err
		}
		for _, word := range words {
			effects := make([]float64, width)
			for _, removal := range word {
				for k := range effects {
					effects[k] += (e.Sample.Predictions[removal.row*width+k] - predictions[k]) / float64(len(word))
				}
				predictions = predictions[width:]
			}
			for t := range rankings {
				rankings[t].Words = append(rankings[t].Words, newWordImportance(word, &e.model.Heads[t], e.SelectHead(effects, 0, t)))
			}
		}
	}
	for t := range rankings {
		words, getTotal := rankings[t].Words, func(w WordImportance) float64 { return math.Abs(w.Effect) * float64(w.RowCount) }
		slices.SortStableFunc(words, func(a, b WordImportance) int { return cmp.Compare(getTotal(b), getTotal(a)) })
		rankings[t].Words = words[:min(len(words), maxRankedWords)]
	}
	return rankings, nil
}

// listWordRemovals returns the removals of each word that recurs in the first rowCount rows of the
// sample, which are as many as the budget allows.
func (e *Explainer) listWordRemovals(column *features.Column) (removals [][]wordRemoval, rowCount int) {
	const minRowCount = 20
	indexes, totalBudget := map[string]int{}, e.predictionBudget()
	// Of a long text only the first words are examined, as each costs a pass over all of it.
	for budget := totalBudget; rowCount < e.Sample.RowCount && (budget > 0 || rowCount < minRowCount); rowCount++ {
		text := e.model.Schema.GetText(&e.Sample.Block, rowCount, column)
		cost := 1 + len(text)/bytesPerPrediction
		words := splitDistinctWords(text)
		for _, word := range words[:min(len(words), max(totalBudget/minRowCount/cost, maxAttributedWords))] {
			key := strings.ToLower(word.Word)
			if _, isKnown := indexes[key]; !isKnown {
				indexes[key], removals = len(removals), append(removals, nil)
			}
			removals[indexes[key]], budget = append(removals[indexes[key]], wordRemoval{rowCount, word}), budget-cost
		}
	}
	return slices.DeleteFunc(removals, func(word []wordRemoval) bool { return len(word) < 2 }), rowCount
}

func newWordImportance(removals []wordRemoval, head *postprocess.Head, effects []float64) WordImportance {
	class := head.Positive
	if head.Task() == postprocess.Multiclass {
		class = topIndexes(effects, 1)[0]
	}
	importance := WordImportance{Word: strings.ToLower(removals[0].word.Word), Effect: effects[class], RowCount: len(removals)}
	if head.Classes != nil {
		importance.Class = head.Classes[class]
	}
	return importance
}

// TextColumns returns the inputs whose words some member of the model reads.
func TextColumns(model *lamina.Model) []*features.Column {
	return slices.DeleteFunc(model.Schema.Inputs(), func(column *features.Column) bool {
		return !column.HasText() || !slices.ContainsFunc(model.Members, func(member lamina.Member) bool {
			return slices.ContainsFunc(member.Encoder.Texts, func(in features.TextInput) bool { return in.Slot == column.TextSlot })
		})
	})
}
