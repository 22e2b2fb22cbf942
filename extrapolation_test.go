package lamina_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
)

// newRangeConfig returns the fast preset on one split, which keeps these tests quick.
func newRangeConfig() lamina.Config {
	return lamina.Config{Targets: []string{"y"}, Preset: lamina.Fast, Validation: new(0.2)}
}

func assertPrediction(t *testing.T, model *lamina.Model, row lamina.Row, expected, tolerance float64) {
	t.Helper()
	if actual := testutil.Must(model.PredictRow(row))[0].Value; !(math.Abs(actual-expected) <= tolerance) {
		t.Errorf("%v gives %.5g, expected %.5g ± %.3g", row, actual, expected, tolerance)
	}
}

func TestDistantModeKeepsItsDifferences(t *testing.T) {
	curve := func(x float64) float64 { return (x - 150) * (x - 150) / 25 }
	model, _ := train(t, newCSV("x,y", 1500, func(i int, r *rand.Rand) string {
		if x := 100 + 100*r.Float64(); i%5 == 0 {
			return fmt.Sprint(x, ",", curve(x))
		}
		return fmt.Sprint(0.5+0.02*r.NormFloat64(), ",50")
	}), newRangeConfig())
	for _, x := range []float64{105, 125, 150, 175, 195} {
		assertPrediction(t, model, lamina.Row{"x": x}, curve(x), 4)
	}
}

func TestLongTailKeepsItsDifferences(t *testing.T) {
	model, _ := train(t, newCSV("x,y", 3000, func(_ int, r *rand.Rand) string {
		x := math.Exp(2 * r.NormFloat64())
		return fmt.Sprint(x, ",", x > 100 && x < 200 || x < 0.02)
	}), newRangeConfig())
	for x, expected := range map[float64]string{0.01: "true", 0.04: "false", 70: "false", 140: "true", 400: "false"} {
		if actual := testutil.Must(model.PredictRow(lamina.Row{"x": x}))[0].Label; actual != expected {
			t.Errorf("x = %v gives %s, expected %s", x, actual, expected)
		}
	}
}

func TestLinesContinueAndPlateausStayConstant(t *testing.T) {
	text := newCSV("a,b,dose,noise,y", 800, func(_ int, r *rand.Rand) string {
		a, b, dose := 100*r.Float64(), 10*r.Float64(), 10*r.Float64()
		return fmt.Sprint(a, ",", b, ",", dose, ",", r.NormFloat64(), ",", 1000+3*a-20*b+100*math.Tanh(dose/2)+r.NormFloat64())
	})
	config := newRangeConfig()
	config.Families = []lamina.Settings{{}, {LogTarget: new(true)}}
	config.Blend = new(false)
	model, summary := train(t, text, config)
	if rmse := summary.Scores["y"].Metrics["rmse"]; rmse > 3 {
		t.Errorf("validation RMSE is %v, expected at most 3", rmse)
	}
	assertPrediction(t, model, lamina.Row{"a": 300, "b": 5, "dose": 8, "noise": 0}, 1900, 10)
	assertPrediction(t, model, lamina.Row{"a": -100, "b": -10, "dose": 8, "noise": 0}, 1000, 10)
	assertPrediction(t, model, lamina.Row{"a": 50, "b": 5, "dose": 100, "noise": 0}, 1150, 5)
	assertPrediction(t, model, lamina.Row{"a": 50, "b": 5, "dose": 8, "noise": 1e9}, 1150, 5)
	slopes := model.ListEdgeSlopes(0)
	if i := slices.IndexFunc(slopes, func(s lamina.EdgeSlope) bool { return s.Name == "a" }); i < 0 || math.Abs(slopes[i].Above-3)+math.Abs(slopes[i].Below-3) > 0.1 {
		t.Errorf("edge slopes are %+v, expected 3 on both sides of a", slopes)
	}

	config.Extrapolation = "constant"
	model, _ = train(t, text, config)
	assertPrediction(t, model, lamina.Row{"a": 300, "b": 5, "dose": 8, "noise": 0}, 1300, 15)
}

func TestTrendContinuesBesideSeasons(t *testing.T) {
	getDate := func(day int) time.Time { return time.Date(2021, 1, 1+day, 0, 0, 0, 0, time.UTC) }
	computeSales := func(day, store int) float64 {
		sales := 200 + 0.3*float64(day) + 80*float64(store) + 40*math.Sin(2*math.Pi*float64(day)/365.25)
		if date := getDate(day); date.Weekday() == time.Saturday {
			sales += 30
		}
		if getDate(day).Day() == 1 {
			sales += 50
		}
		return sales
	}
	const dayCount = 900
	model, _ := train(t, newCSV("date,store,y", 2*dayCount, func(i int, r *rand.Rand) string {
		return fmt.Sprintf("%s,s%d,%.2f", getDate(i/2).Format(time.DateOnly), i%2, computeSales(i/2, i%2)+3*r.NormFloat64())
	}), newRangeConfig())
	for day := dayCount; day < dayCount+200; day += 3 {
		assertPrediction(t, model, lamina.Row{"date": getDate(day), "store": fmt.Sprint("s", day%2)}, computeSales(day, day%2), 15)
	}
}

func TestContinuedTrainingWidensTheRange(t *testing.T) {
	generate := func(low float64) string {
		return newCSV("x,y", 400, func(_ int, r *rand.Rand) string {
			x := low + r.Float64()
			return fmt.Sprint(x, ",", math.Cos(2*math.Pi*x))
		})
	}
	original, _ := train(t, generate(0), newRangeConfig())
	continued, _, err := original.Continue(t.Context(), openCSV(t, generate(0.5)), lamina.Config{}, lamina.Options{})
	testutil.NoError(t, err)
	assertPrediction(t, continued, lamina.Row{"x": 1.4}, math.Cos(2.8*math.Pi), 0.15)
	assertPrediction(t, original, lamina.Row{"x": 1.4}, 1, 0.15)
}
