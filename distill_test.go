package lamina_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

var tinyStudent = lamina.DistillOptions{Hidden: lamina.Widths{16}}

// newDistillTable has a number, a binary and a three-class target. Its first rows are skipped.
func newDistillTable(first, rowCount int) string {
	lines := strings.SplitAfter(newCSV("x,c,y,b,k", first+rowCount, func(i int, r *rand.Rand) string {
		x := r.Float64()
		noisy := x + 0.3*r.NormFloat64()
		return fmt.Sprint(x, ",c", i%3, ",", 30*x+float64(5*(i%3))+r.NormFloat64(), ",", noisy > 0.7, ",k", min(max(int(3*noisy), 0), 2))
	}), "\n")
	return lines[0] + strings.Join(lines[1+first:], "")
}

func TestStudentFollowsTheTeacher(t *testing.T) {
	training, fresh := newDistillTable(0, 400), newDistillTable(400, 600)
	teacher, _ := train(t, training, lamina.Config{
		Targets: []string{"y", "b", "k"}, Preset: lamina.Fast, Folds: new(2), Epochs: new(15), Heads: map[string]lamina.HeadConfig{"b": {Threshold: "recall=0.9"}},
	})
	student := testutil.Must(teacher.Distill(t.Context(), openCSV(t, fresh), tinyStudent))
	student = testutil.Must(lamina.Load(bytes.NewReader(encodeModel(student))))
	for _, e := range student.Training.Distillation.Errors {
		if e.IsEstimate || e.RowCount < 80 || math.Abs(e.Student/e.Teacher-1) > 0.04 {
			t.Errorf("%+v", e)
		}
	}
	if len(student.Members) != 1 || len(student.Training.Distillation.Errors) != 3 || student.Heads[1].Threshold != teacher.Heads[1].Threshold {
		t.Errorf("%d members, with the heads %+v", len(student.Members), student.Heads)
	}
	for _, row := range []lamina.Row{{"x": 0.3, "c": "c1"}, {"x": 2.5, "c": "c0"}, {"x": -1, "c": "c2"}, {"x": 0.6, "c": "new"}} {
		expected, actual := testutil.Must(teacher.PredictRow(row)), testutil.Must(student.PredictRow(row))
		assertWithin(t, fmt.Sprint(row), actual[0].Value, expected[0].Value, 0.7)
		assertWithin(t, fmt.Sprint(row), actual[2].Probabilities[1], expected[2].Probabilities[1], 0.05)
	}
	low, high := teacher.Heads[0].Interval(20, 1, 0.9)
	studentLow, studentHigh := student.Heads[0].Interval(20, 1, 0.9)
	assertWithin(t, "the ratio of interval widths", (studentHigh-studentLow)/(high-low), 1.02, 0.02)
	if _, _, err := student.Continue(t.Context(), openCSV(t, fresh), lamina.Config{Epochs: new(1)}, lamina.Options{}); err != nil {
		t.Error(err)
	}

	options := tinyStudent
	options.Validation = openCSV(t, training)
	_, err := teacher.Distill(t.Context(), openCSV(t, fresh), options)
	assertErrorContains(t, err, "was trained on rows of")
	ctx, cancel := context.WithCancel(t.Context())
	options.Validation, options.Progress = nil, func(lamina.Progress) { cancel() }
	if _, err := teacher.Distill(ctx, openCSV(t, fresh), options); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancellation", err)
	}
}

func TestDistillationNeedsNoLabelsAndIgnoresThreads(t *testing.T) {
	teacher, _ := train(t, newDistillTable(0, 100), newPlainConfig(lamina.Config{Drop: []string{"b", "k"}, Quantile: new(0.8)}))
	unlabeled := strings.Replace(newDistillTable(0, 100), ",y,", ",other,", 1)
	first := testutil.Must(teacher.Distill(t.Context(), openCSV(t, unlabeled), lamina.DistillOptions{Hidden: lamina.Widths{4}, Threads: 1}))
	second := testutil.Must(teacher.Distill(t.Context(), openCSV(t, newDistillTable(0, 100)), lamina.DistillOptions{Hidden: lamina.Widths{4}, Threads: 3}))
	if e := first.Training.Distillation.Errors[0]; first.ID() != second.ID() || !e.IsEstimate || e.Metric != "pinball" || first.Heads[0].Quantile != 0.8 {
		t.Errorf("the students differ, or %+v is wrong", e)
	}
}

func TestStudentFollowsTheTeachersFallbacks(t *testing.T) {
	text := newCSV("day,id,shop,y", 60, func(i int, _ *rand.Rand) string { return fmt.Sprint(i/2, ",", 10*(i%7), ",s", i%4, ",", i%5) })
	base, _ := train(t, text, newPlainConfig(lamina.Config{Epochs: new(1), Extrapolation: "constant"}))
	d := base.Description
	d.Members = []lamina.Member{d.Members[0]}
	for shift := range 3 {
		encoder := *d.Members[0].Encoder
		encoder.Targets = []features.TargetScale{{Center: encoder.Targets[0].Center + float64(10+10*shift), Scale: 1}}
		d.Members = append(d.Members, lamina.Member{Encoder: &encoder, Network: d.Members[0].Network})
	}
	d.Fallbacks = postprocess.Fallbacks{
		{Column: "day", Slot: 0, Condition: postprocess.Later, After: 29, Weights: []float64{0, 1, 0, 0}},
		{Column: "id", Slot: 1, Condition: postprocess.NewNumber, Known: []float64{0, 10, 20, 30, 40, 50, 60}, Weights: []float64{0, 0, 1, 0}},
		{Column: "shop", Slot: 0, Condition: postprocess.NewLevel, Weights: []float64{0, 0, 0, 1}},
	}
	teacher := testutil.Must(lamina.NewModel(d))
	student := testutil.Must(teacher.Distill(t.Context(), openCSV(t, text), tinyStudent))
	for _, row := range []lamina.Row{
		{"day": 29, "id": 20, "shop": "s1"}, {"day": 30, "id": 20, "shop": "s1"}, {"day": 5, "id": 23, "shop": "s1"}, {"day": 5, "id": 20, "shop": "new"},
	} {
		assertWithin(t, fmt.Sprint(row), testutil.Must(student.PredictRow(row))[0].Value, testutil.Must(teacher.PredictRow(row))[0].Value, 1)
	}
}

func TestImageModelIsDistilled(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var rows [][]any
	for i := range 150 {
		img := image.NewGray(image.Rect(0, 0, 4, 4))
		for p := range img.Pix {
			img.Pix[p] = byte(r.IntN(150))
		}
		img.Pix[i%3] += 100
		var file bytes.Buffer
		testutil.NoError(t, png.Encode(&file, img))
		rows = append(rows, []any{file.Bytes(), fmt.Sprint("k", i%3)})
	}
	src := testutil.Must(table.FromRows("images", []string{"image", "y"}, rows))
	model, _, err := lamina.Train(t.Context(), src, newPlainConfig(lamina.Config{}), lamina.Options{})
	testutil.NoError(t, err)
	student := testutil.Must(model.Distill(t.Context(), src, tinyStudent))
	computeLoss := func(m *lamina.Model) float64 {
		return testutil.Must(m.Evaluate(t.Context(), src, lamina.PredictOptions{})).Targets["y"].Metrics["log_loss"]
	}
	assertWithin(t, "log loss", computeLoss(student), computeLoss(model), 0.05)
}
