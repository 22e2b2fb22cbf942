package cli

import (
	"math"
	"strconv"

	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/internal/phrase"
)

// maxCellLength is how many characters of a text or a word a table shows.
const maxCellLength = 40

func showTextAttribution(console *Console, a *explain.TextAttribution, prediction float64, top int) {
	shown := a.Words[:min(top, len(a.Words))]
	var parts []explain.Contribution
	for _, word := range shown {
		parts = append(parts, explain.Contribution{Column: "word", Value: word.Word, Effect: word.Effect})
	}
	if otherCount := len(a.Words) - len(shown) + a.OtherCount; otherCount > 0 {
		rest := explain.Contribution{Column: phrase.Count(otherCount, "other word"), Value: " ", Effect: a.OtherEffect}
		for _, word := range a.Words[len(shown):] {
			rest.Effect += word.Effect
		}
		parts = append(parts, rest)
	}
	showContributions(console, parts, "an empty text", a.Baseline, prediction)
}

func showWordRanking(console *Console, r *explain.WordRanking, top int) {
	words, largest := r.Words[:min(top, len(r.Words))], math.SmallestNonzeroFloat64
	if len(words) == 0 {
		console.Printf("  No word is in more than one row.")
		return
	}
	for _, word := range words {
		largest = max(largest, math.Abs(word.Effect))
	}
	format, cells := newAlignedFormatter(largest), [][]string{{"word", "rows", "effect", "", ""}}
	if words[0].Class != "" {
		cells[0][4] = "on the probability of"
	}
	for _, word := range words {
		cells = append(cells, []string{
			phrase.Truncate(word.Word, maxCellLength), strconv.Itoa(word.RowCount), addSign(format(word.Effect)), drawSignedBar(word.Effect / largest), word.Class,
		})
	}
	console.WriteTable(console.Out, "lrrll", cells)
}
