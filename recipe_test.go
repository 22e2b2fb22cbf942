package lamina_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
)

func TestAutoHoldsOutAsManyFoldsAsTheTableNeeds(t *testing.T) {
	for _, test := range []struct {
		rowCount, positivePeriod, foldCount int
		config                              lamina.Config
	}{
		{3000, 2, 5, lamina.Config{}},
		{12_000, 2, 2, lamina.Config{}},
		{24_000, 2, 1, lamina.Config{}},
		{24_000, 100, 5, lamina.Config{}},
		{24_000, 2, 5, lamina.Config{ValidateAll: new(true)}},
		{24_000, 2, 5, lamina.Config{MergeFolds: new(false)}},
		{3000, 2, 3, lamina.Config{Folds: new(3), Validation: new(0.2)}},
	} {
		text := newCSV("x,y", test.rowCount, func(i int, r *rand.Rand) string {
			return fmt.Sprintf("%.6f,%t", r.Float64(), i%test.positivePeriod == 0)
		})
		plan := testutil.Must(lamina.NewPlan(t.Context(), openCSV(t, text), test.config.With(lamina.Config{Targets: []string{"y"}}), lamina.Options{}))
		for _, p := range []*lamina.Plan{plan, testutil.Must(plan.With(plan.Config))} {
			if expected := test.rowCount * test.foldCount / 5; p.FoldCount() != test.foldCount || math.Abs(float64(p.ValidationRowCount()-expected)) > 10 {
				t.Errorf("%+v: %d folds hold out %d rows, expected %d", test, p.FoldCount(), p.ValidationRowCount(), expected)
			}
		}
		plan.Close()
	}
}

func newSkewedTable(rowCount int) string {
	return newCSV("x,group,y", rowCount, func(i int, r *rand.Rand) string {
		x := r.Float64()
		return fmt.Sprintf("%.4f,%c,%.4f", x, 'a'+i%2, (1+4*math.Floor(2*x))*math.Pow(r.ExpFloat64(), float64(i%2)))
	})
}

// The noise of group b is exponential, so its median is 0.69 of its mean.
func TestTeachersAndQuantilesKeepTheMeanAndTheNetworkShape(t *testing.T) {
	text := newSkewedTable(2000)
	for _, settings := range []lamina.Settings{{AuxiliaryQuantiles: new(15)}, {Teacher: "trees"}, {Teacher: "neighbors"}} {
		settings.Epochs = new(10)
		config := lamina.Config{Targets: []string{"y"}, Preset: lamina.Fast, Folds: new(3), Settings: settings}
		model, summary := train(t, text, config)
		for _, group := range []string{"a", "b"} {
			mean := 0.0
			for i := range 20 {
				mean += testutil.Must(model.PredictRow(lamina.Row{"x": 0.6 + 0.02*float64(i), "group": group}))[0].Value / 20
			}
			assertWithin(t, settings.Teacher+" "+group, mean, 5, 0.6)
		}
		if outputCount := model.Members[0].Network.Spec.OutputCount(); outputCount != 1 {
			t.Errorf("%s: a network has %d outputs", settings.Teacher, outputCount)
		}
		points := summary.Curves[0].Points
		assertWithin(t, settings.Teacher+" training loss", points[len(points)-1].Train, points[len(points)-1].Validation, 0.25)
		config.Teacher, config.AuxiliaryQuantiles = "none", new(0)
		if other, _ := train(t, text, config); other.Members[0].Network.Params[0] == model.Members[0].Network.Params[0] {
			t.Errorf("%s: the setting has no effect", settings.Teacher)
		}
	}
}

func TestRaceResumesToTheSameModel(t *testing.T) {
	text := newSkewedTable(2600)
	config := lamina.Config{Targets: []string{"y"}, Settings: lamina.Settings{Epochs: new(2)}}
	expected, _ := train(t, text, config)
	for _, fraction := range []float64{0.1, 0.5} {
		options := lamina.Options{Checkpoint: t.TempDir() + "/run.checkpoint", Threads: 1}
		_ = interruptTraining(t, text, config, options, func(p lamina.Progress) bool { return p.Done > fraction })
		options.Resume, options.Threads = true, 3
		actual, _, err := lamina.Train(t.Context(), openCSV(t, text), config, options)
		if err != nil || !bytes.Equal(encodeModel(actual), encodeModel(expected)) {
			t.Errorf("after an interruption at %v: the model differs, or error %v", fraction, err)
		}
	}
}
