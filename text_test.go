package lamina_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/testutil"
)

var praise, complaints = []string{"superb", "delicious", "friendly"}, []string{"awful", "bland", "rude"}

// newReviewTable has a review whose last word adds 2 to y or subtracts it, a number that y follows, and the class k of that word.
func newReviewTable(rowCount int) string {
	return newCSV("review,x,k,y", rowCount, func(i int, r *rand.Rand) string {
		words := make([]string, 7)
		for w := range words {
			words[w] = fmt.Sprintf("%c%c%c", 'a'+r.IntN(6), 'g'+r.IntN(6), 'm'+r.IntN(6))
		}
		word, class, effect, x := praise[r.IntN(3)], "good", 2.0, r.NormFloat64()
		if r.IntN(2) == 0 {
			word, class, effect = complaints[r.IntN(3)], "bad", -2
		}
		if i == 0 {
			words[0] = "zanzibar"
		}
		return fmt.Sprintf("%s %s,%.3f,%s,%.3f", strings.Join(words, " "), word, x, class, 10+effect+x)
	})
}

func checkReviewModel(t *testing.T, model *lamina.Model) {
	t.Helper()
	for review, effect := range map[string]float64{"agm bhn cio ahm bgn cip dko DELICIOUS": 2, "agm bhn cio ahm bgn cip dko rude": -2} {
		predictions := testutil.Must(model.PredictRow(lamina.Row{"review": review, "x": 1}))
		if predictions[0].Label != map[float64]string{2: "good", -2: "bad"}[effect] || math.Abs(predictions[1].Value-(11+effect)) > 0.8 {
			t.Errorf("%q: got %s and %.2f, expected about %v", review, predictions[0].Label, predictions[1].Value, 11+effect)
		}
	}
}

func TestTextIsLearnedBesideNumbers(t *testing.T) {
	text := newReviewTable(400)
	model, _ := train(t, text, lamina.Config{Targets: []string{"k", "y"}, Preset: lamina.Fast})
	file := encodeModel(model)
	if bytes.Contains(file, []byte("zanzibar")) || bytes.Contains(file, []byte("superb")) {
		t.Error("the model file has a word in readable form")
	}
	loaded := testutil.Must(lamina.Load(bytes.NewReader(file)))
	checkReviewModel(t, loaded)

	var values []float64
	rows := testutil.Must(features.ReadWithSchema(t.Context(), openCSV(t, text), model.Schema, features.ReadOptions{}))
	defer rows.Close()
	block := testutil.Must(rows.Sample())
	values = append(values, model.NewPredictor().PredictBlock(block)...)
	for row := range 5 {
		if alone := loaded.NewPredictor().PredictBlock(new(model.Schema.SliceInputs(block, row, 1))); alone[2] != values[3*row+2] {
			t.Errorf("row %d is %v alone and %v in a block", row, alone[2], values[3*row+2])
		}
	}
	if warnings := testutil.Must(model.PredictRow(lamina.Row{"review": nil, "x": 1}))[0].Warnings; len(warnings) != 1 || warnings[0].Kind != features.UnexpectedMissing {
		t.Errorf("an empty text gives the warnings %v", warnings)
	}

	continued, _, err := lamina.Train(t.Context(), openCSV(t, newReviewTable(450)), lamina.Config{Settings: lamina.Settings{Epochs: new(2)}}, lamina.Options{From: model})
	testutil.NoError(t, err)
	checkReviewModel(t, continued)
	student, err := model.Distill(t.Context(), openCSV(t, text), lamina.DistillOptions{Hidden: lamina.Widths{16}})
	testutil.NoError(t, err)
	checkReviewModel(t, student)
}

func TestUnseenPhraseIsReadByItsWords(t *testing.T) {
	ranks, roles := []string{"Junior", "Senior", "Chief"}, strings.Fields("Clerk Nurse Driver Cook Analyst Planner Welder Teacher Pilot Guard")
	model, _ := train(t, newCSV("title,y", 600, func(_ int, r *rand.Rand) string {
		rank, role := r.IntN(3), r.IntN(len(roles))
		if role == 4 { // Every analyst is senior.
			rank = 1
		}
		return fmt.Sprintf("%s %s,%d", ranks[rank], roles[role], 50+20*rank+role)
	}), lamina.Config{Targets: []string{"y"}, Preset: lamina.Fast, ScoreUnseen: new(false)})
	predictTitle := func(title string) float64 {
		return testutil.Must(model.PredictRow(lamina.Row{"title": title}))[0].Value
	}
	if junior, chief := predictTitle("Junior Analyst"), predictTitle("Chief Analyst"); chief-junior < 10 {
		t.Errorf("got %.1f for a junior analyst and %.1f for a chief one, whose true salaries differ by 40", junior, chief)
	}
}

// The bags are large enough that a member drops the weights of some snapshots.
func TestTextModelIsIndependentOfThreadsMemoryAndResuming(t *testing.T) {
	text := newReviewTable(150)
	c := lamina.Config{Targets: []string{"k"}, Inputs: []string{"review"}, Folds: new(2), Settings: lamina.Settings{TextWidth: new(300), Epochs: new(4)}}
	expected, _ := train(t, text, c)
	if count := expected.Members[0].Network.Spec.CountBagParams(); count < 1<<18 {
		t.Fatalf("the bag has only %d parameters", count)
	}
	o := lamina.Options{Checkpoint: filepath.Join(t.TempDir(), "checkpoint"), Resume: true, CheckpointOnCancel: true, Memory: 1000}
	_ = interruptTraining(t, text, c, o, func(p lamina.Progress) bool { return p.Member >= 3 })
	if actual, _, err := lamina.Train(t.Context(), openCSV(t, text), c, o); err != nil || actual.ID() != expected.ID() {
		t.Errorf("resumed to another model, or %v", err)
	}
}

func TestEveryOptimizerLearnsText(t *testing.T) {
	text := newReviewTable(120)
	for name, s := range map[string]lamina.Settings{
		"plain":   {Hidden: lamina.Widths{8}},
		"linear":  {Hidden: lamina.Widths{}},
		"clipped": {Hidden: lamina.Widths{8}, Optimizer: "sgd", Clip: new(1.0)},
		"lbfgs":   {Hidden: lamina.Widths{}, Optimizer: "lbfgs"},
	} {
		s.Epochs = new(40)
		_, summary := train(t, text, lamina.Config{Targets: []string{"k"}, Inputs: []string{"review"}, Types: map[string]features.Kind{"review": features.Text}, Settings: s})
		if accuracy := summary.Scores["k"].Metrics["accuracy"]; accuracy < 0.9 {
			t.Errorf("%s: the accuracy is %v", name, accuracy)
		}
	}
}

func TestOmittingTheOnlyTextIsAnError(t *testing.T) {
	c := lamina.Config{Targets: []string{"k"}, Inputs: []string{"review"}, Settings: lamina.Settings{TextWidth: new(0)}}
	_, _, err := lamina.Train(t.Context(), openCSV(t, newReviewTable(60)), c, lamina.Options{})
	assertErrorContains(t, err, "`text_width` is 0")
}
