package explain

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

// newReviewExplainer explains a model of y = size + 3 if a review has "superb", and - 2 if it has "awful".
// Row 1 is short, and row 2 has hundreds of distinct words.
func newReviewExplainer(t *testing.T) *Explainer {
	random := rand.New(rand.NewPCG(1, 2))
	drawWords := func(count, vocabularySize int) (text string) {
		for range count {
			text += fmt.Sprintf("w%d ", random.IntN(vocabularySize))
		}
		return text
	}
	rows := [][]any{{"Superb w1 w2, SUPERB", 0.5, 3.5}, {drawWords(300, 1000) + "awful", 0.5, -1.5}}
	for range 600 {
		size, kind := random.Float64(), random.IntN(3)
		rows = append(rows, []any{drawWords(3, 20) + []string{"superb ", "awful ", ""}[kind] + drawWords(2, 20), size, size + []float64{3, -2, 0}[kind]})
	}
	src := testutil.Must(table.FromRows("reviews", []string{"review", "size", "y"}, rows))
	config := lamina.Config{
		Targets: []string{"y"}, Preset: lamina.Plain, Types: map[string]features.Kind{"review": features.Text},
		Settings: lamina.Settings{Hidden: lamina.Widths{8}, Epochs: new(30), Rate: new(0.01)},
	}
	model, _, err := lamina.Train(t.Context(), src, config, lamina.Options{Threads: 1})
	testutil.NoError(t, err)
	return testutil.Must(New(t.Context(), model, src, Options{Effort: 0.1}))
}

func TestWordsExplainPredictions(t *testing.T) {
	e := newReviewExplainer(t)
	for row, expected := range map[int]string{1: "Superb", 2: "awful"} {
		a := testutil.Must(e.Attribute(t.Context(), row))[0]
		text := a.Texts[0]
		sum := text.Baseline + text.OtherEffect
		for _, word := range text.Words {
			sum += word.Effect
		}
		if text.Words[0].Word != expected || math.Abs(sum-a.Prediction) > 1e-5 || (text.OtherCount > 0) != (row == 2) {
			t.Errorf("row %d: %+v adds up to %v, expected %v and first %q", row, text, sum, a.Prediction, expected)
		}
		if spans := fmt.Sprint(text.Words[0].Spans); row == 1 && spans != "[[0 6] [14 20]]" {
			t.Errorf("the spans are %s", spans)
		}
	}
	words := testutil.Must(e.RankWords(t.Context(), "review"))[0].Words
	if words[0].Word != "superb" || words[1].Word != "awful" || math.Abs(words[0].Effect-3) > 1 || math.Abs(words[1].Effect+2) > 1 {
		t.Errorf("the ranking starts with %+v", words[:2])
	}
	if ranking := testutil.Must(e.Importance(t.Context()))[0]; ranking.Columns[0].Column != "review" {
		t.Errorf("the importances are %+v", ranking.Columns)
	}
	if _, err := e.RankWords(t.Context(), "size"); err == nil || !strings.Contains(err.Error(), "no words") {
		t.Errorf("ranking the words of a number gives the error %v", err)
	}
}

func TestNumbersAndContractionsAreOneWord(t *testing.T) {
	var words []string
	for _, word := range splitDistinctWords("Don’t buy 2.8GHz, 'ok'. 東京") {
		words = append(words, word.Word)
	}
	if actual, expected := strings.Join(words, " "), "Don’t buy 2.8GHz , ' ok . 東 京"; actual != expected {
		t.Errorf("the words are %q, expected %q", actual, expected)
	}
}
