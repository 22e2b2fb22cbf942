package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/display"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/postprocess"
)

const (
	maxWordColumns = 2
	// A passage shows about this many bytes of a long text.
	maxPassageBytes = 500
)

// buildWordsSection ranks the words of the most important text columns, and marks them in example rows.
func (t *targetAnalysis) buildWordsSection(ctx context.Context) (section, error) {
	var columns []*features.Column
	textColumns := explain.TextColumns(t.model)
	for _, c := range t.ranking.Columns {
		if column := t.model.Schema.Column(c.Column); slices.Contains(textColumns, column) && len(columns) < maxWordColumns {
			columns = append(columns, column)
		}
	}
	s := section{Title: "Words that drive it"}
	for _, column := range columns {
		rankings, isCached := t.wordRankings[column.Name]
		if !isCached {
			var err error
			if rankings, err = t.RankWords(ctx, column.Name); err != nil {
				return s, err
			}
			t.wordRankings[column.Name] = rankings
		}
		if ranking := &rankings[t.index]; len(ranking.Words) > 0 {
			s.Figures = append(s.Figures, t.buildWordRankingFigure(ranking))
		}
	}
	if len(s.Figures) == 1 {
		s.Figures[0].Wide = true
	}
	if columns == nil {
		return s, nil
	}
	examples, err := t.buildPassageFigure(ctx, columns[0])
	if examples.Passages != nil {
		s.Figures = append(s.Figures, examples)
	}
	return s, err
}

func (t *targetAnalysis) buildWordRankingFigure(ranking *explain.WordRanking) figure {
	words, track := slices.Clone(ranking.Words[:min(len(ranking.Words), maxBars)]), axis{high: math.SmallestNonzeroFloat32}
	slices.SortStableFunc(words, func(a, b explain.WordImportance) int { return cmp.Compare(b.Effect, a.Effect) })
	for _, word := range words {
		track.low, track.high = min(track.low, word.Effect), max(track.high, word.Effect)
	}
	quantity := "the prediction"
	if t.Task() == postprocess.Binary {
		quantity = "the probability of " + display.Quote(t.Classes[t.Positive])
	} else if t.Task() == postprocess.Multiclass {
		quantity = "the probability of the class after the arrow"
	}
	f := figure{Title: display.Truncate(ranking.Column), Caption: fmt.Sprintf(
		"What a word adds to %s, on average over the rows that have it. These have the largest total effect on %s.", quantity, display.Count(ranking.RowCount, "row"))}
	for _, word := range words {
		b := bar{Label: phrase.EscapeControls(display.Truncate(word.Word), ""), Value: display.NumberAtScale(word.Effect, track.high-track.low)}
		if t.Task() != postprocess.Regression {
			b.Value = display.Fixed(100*word.Effect, 1) + " points"
		}
		if t.Task() == postprocess.Multiclass {
			b.Label += " → " + display.Truncate(word.Class)
		}
		b.Spans = []span{track.newSpan("fill "+getSignClass(word.Effect), min(word.Effect, 0), max(word.Effect, 0))}
		f.Bars = append(f.Bars, b)
	}
	return f
}

func getSignClass(effect float64) string {
	if effect < 0 {
		return "lowers"
	}
	return "raises"
}

func (t *targetAnalysis) buildPassageFigure(ctx context.Context, column *features.Column) (figure, error) {
	f := figure{Wide: true, Title: "Examples of " + display.Truncate(column.Name),
		Caption: "Rows that were predicted well, then the worst. Orange words raise the value shown and blue ones lower it, compared with an empty text."}
	for _, row := range t.selectExampleRows() {
		all, err := t.AttributeWords(ctx, t.Sample.RowNumbers[row])
		if err != nil {
			return f, err
		}
		a := &all[t.index]
		if i := slices.IndexFunc(a.Texts, func(text explain.TextAttribution) bool { return text.Column == column.Name }); i >= 0 {
			f.Passages = append(f.Passages, passage{
				Title:    formatExplainedOutput(a.ExplainedOutput),
				Caption:  fmt.Sprintf("actual %s · row %d", t.formatLabel(row), t.Sample.RowNumbers[row]),
				Segments: markWords(t.Sample.Text(row, column), a.Texts[i].Words),
			})
		}
	}
	return f, nil
}

// markWords cuts text into segments that are shaded by the effects of words, which are sorted. Of
// a long text it keeps the part around the first of them.
func markWords(text string, words []explain.WordEffect) (segments []cell) {
	type occurrence struct {
		start, end int
		effect     float64
	}
	first := max(min(words[0].Spans[0][0]-maxPassageBytes/2, len(text)-maxPassageBytes), 0)
	last := min(first+maxPassageBytes, len(text))
	var occurrences []occurrence
	for _, word := range words {
		for _, span := range word.Spans {
			if effect := word.Effect / math.Abs(words[0].Effect); math.Abs(effect) >= 0.05 && span[0] >= first && span[0] < last {
				occurrences = append(occurrences, occurrence{span[0], min(span[1], last), effect})
			}
		}
	}
	slices.SortFunc(occurrences, func(a, b occurrence) int { return a.start - b.start })
	if first > 0 {
		segments = append(segments, cell{Text: "…"})
	}
	cut := func(end int) (part string) { // The passage may begin or end inside a character.
		part, first = phrase.EscapeControls(strings.ToValidUTF8(text[first:end], ""), "\t\r\n"), end
		return part
	}
	for _, o := range occurrences {
		segments = append(segments, cell{Text: cut(o.start)})
		segments = append(segments, cell{cut(o.end), getSignClass(o.effect), strconv.FormatFloat(math.Abs(o.effect), 'f', 2, 64)})
	}
	if segments = append(segments, cell{Text: cut(last)}); last < len(text) {
		segments = append(segments, cell{Text: "…"})
	}
	return segments
}
