package lamina_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/metrics"
)

var fastConfig = lamina.Config{Targets: []string{"y"}, Preset: lamina.Fast, Folds: new(3)}

func evaluateTable(t *testing.T, model *lamina.Model, text string) *metrics.Scores {
	return testutil.Must(model.Evaluate(t.Context(), openCSV(t, text), lamina.PredictOptions{})).Targets["y"]
}

// newCustomerTable has six rows for each customer, whose label is a coin toss.
func newCustomerTable(firstCustomer int) string {
	return newCSV("customer,age,income,tenure,amount,y", 900, func(i int, r *rand.Rand) string {
		own := rand.New(rand.NewPCG(uint64(firstCustomer+i/6), 1))
		return fmt.Sprintf("C%d,%d,%d,%d,%.2f,%d", firstCustomer+i/6, 18+own.IntN(60), 10000+own.IntN(90000), own.IntN(120), r.Float64(), own.IntN(2))
	})
}

func TestKnownEntitiesAreLookedUpAndNewOnesMatchTheBaseline(t *testing.T) {
	model, summary := train(t, newCustomerTable(0), fastConfig)
	model = testutil.Must(lamina.Load(bytes.NewReader(encodeModel(model))))
	scores, unseen := summary.Scores["y"], evaluateTable(t, model, newCustomerTable(1000))
	if scores.Metrics["accuracy"] < 0.95 || len(scores.Unseen) != 1 || scores.Unseen[0].By != "group" || scores.Unseen[0].Metrics["roc_auc"] > 0.7 {
		t.Errorf("reported %v, and for new customers %v", scores.Metrics, scores.Unseen)
	}
	if ratio := unseen.Metrics["log_loss"] / unseen.Baseline["log_loss"]; ratio > 1.05 {
		t.Errorf("log loss on new customers is %.2f of the baseline's", ratio)
	}
	var decoded metrics.Scores
	if testutil.NoError(t, json.Unmarshal(testutil.Must(json.Marshal(scores)), &decoded)); !reflect.DeepEqual(decoded.Unseen, scores.Unseen) {
		t.Errorf("JSON gives back %v", decoded.Unseen)
	}

	// A row's prediction does not depend on which fallbacks its neighbors need.
	known, added := strings.Split(newCustomerTable(0), "\n"), strings.Split(newCustomerTable(1000), "\n")
	together, _ := predict(t, model, strings.Join([]string{known[0], known[1], added[1]}, "\n"), lamina.PredictOptions{})
	for i, row := range []string{known[1], added[1]} {
		if alone, _ := predict(t, model, known[0]+"\n"+row, lamina.PredictOptions{}); strings.Split(alone, "\n")[1] != strings.Split(together, "\n")[i+1] {
			t.Errorf("row %d alone gives %q, and in a table %q", i, alone, together)
		}
	}
}

func TestContinuingOnNewEntitiesKeepsKnownOnesAndTheirIntervals(t *testing.T) {
	newTable := func(firstCustomer int) string {
		return newCSV("customer,amount,y", 420, func(i int, r *rand.Rand) string {
			own := rand.New(rand.NewPCG(uint64(firstCustomer+i/6), 1))
			return fmt.Sprintf("C%d,%.3f,%.2f", firstCustomer+i/6, r.Float64(), 50+10*own.NormFloat64()+r.NormFloat64())
		})
	}
	model, _ := train(t, newTable(0), fastConfig)
	next, summary := continueTraining(t, model, newTable(1000))
	if reported, actual := summary.Scores["y"].Metrics["rmse"], evaluateTable(t, next, newTable(1000)).Metrics["rmse"]; math.Abs(reported/actual-1) > 0.03 {
		t.Errorf("reported RMSE %.2f on the new customers, and the model has %.2f", reported, actual)
	}
	if rmse := evaluateTable(t, next, newTable(0)).Metrics["rmse"]; rmse > 3 {
		t.Errorf("RMSE %.2f on known customers, expected under 3", rmse)
	}
	b := predictIntervals(t, next, "customer,amount\nC1,0.5\nC5000,0.5\n")
	if known, unseen := b[0][1]-b[0][0], b[1][1]-b[1][0]; known > 12 || unseen < 20 || unseen > 50 {
		t.Errorf("interval width %.1f for a known customer and %.1f for a new one, expected about 5 and 33", known, unseen)
	}
}

func TestEntitiesWithoutAnIDAreNotMemorized(t *testing.T) {
	model, summary := train(t, newCustomerTable(0), fastConfig.With(lamina.Config{Drop: []string{"customer"}}))
	unseen := evaluateTable(t, model, newCustomerTable(1000))
	if auc, ratio := summary.Scores["y"].Metrics["roc_auc"], unseen.Metrics["log_loss"]/unseen.Baseline["log_loss"]; auc > 0.68 || ratio > 1.05 {
		t.Errorf("reported AUC %.2f, and %.2f of the baseline's log loss on new customers", auc, ratio)
	}
}

func TestAResumedRunKeepsItsFallbacks(t *testing.T) {
	text, options := newCustomerTable(0), lamina.Options{Threads: 1, Checkpoint: filepath.Join(t.TempDir(), "checkpoint"), Resume: true}
	expected, _ := train(t, text, fastConfig)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options.Progress = func(p lamina.Progress) {
		if p.Member == p.Members {
			cancel()
		}
	}
	_, _, err := lamina.Train(ctx, openCSV(t, text), fastConfig, options)
	assertErrorContains(t, err, "interrupted")
	if model, _, err := lamina.Train(t.Context(), openCSV(t, text), fastConfig, options); err != nil || model.Fallbacks == nil || model.ID() != expected.ID() {
		t.Errorf("another model, or %v", err)
	}
}

// predictIntervals returns the bounds of each row's 90% interval.
func predictIntervals(t *testing.T, model *lamina.Model, text string) (bounds [][2]float64) {
	output, _ := predict(t, model, text, lamina.PredictOptions{Interval: 0.9})
	for _, cells := range testutil.Must(csv.NewReader(strings.NewReader(output)).ReadAll())[1:] {
		bounds = append(bounds, [2]float64{testutil.Must(strconv.ParseFloat(cells[1], 64)), testutil.Must(strconv.ParseFloat(cells[2], 64))})
	}
	return bounds
}

func TestLaterRowsAreScoredAndGetWiderIntervals(t *testing.T) {
	level := 0.0
	text := newCSV("date,y", 900, func(i int, r *rand.Rand) string {
		level = 0.99*level + r.NormFloat64()
		return fmt.Sprintf("%s,%.2f", time.Date(2022, 1, 1+i/3, 0, 0, 0, 0, time.UTC).Format(time.DateOnly), 100+level)
	})
	model, summary := train(t, text, fastConfig)
	scores := summary.Scores["y"]
	if len(scores.Unseen) != 1 || scores.Unseen[0].By != "time" || scores.Unseen[0].Metrics["rmse"] < 1.3*scores.Metrics["rmse"] {
		t.Errorf("reported %v, and for later rows %v", scores.Metrics, scores.Unseen)
	}
	b := predictIntervals(t, model, "date\n2022-10-01\n2022-11-10\n2024-01-01\n")
	if inside, near, far := b[0][1]-b[0][0], b[1][1]-b[1][0], b[2][1]-b[2][0]; near < 1.2*inside || far < 1.5*near {
		t.Errorf("interval widths %.1f in the training range, %.1f just past it and %.1f far past it", inside, near, far)
	}

	_, summary = train(t, text, fastConfig.With(lamina.Config{TimeColumn: "date"}))
	if backtest := summary.Scores["y"]; summary.FoldCount != 3 || backtest.RowCount != 450 || backtest.Metrics["rmse"] < 1.3*scores.Metrics["rmse"] {
		t.Errorf("a backtest of %d folds scores %v on %d rows", summary.FoldCount, backtest.Metrics, backtest.RowCount)
	}
}

func TestIntervalsFollowTheInputs(t *testing.T) {
	// The noise has a standard deviation of 1 + 4z, times 3 at a noisy site. Neither moves the mean.
	model, _ := train(t, newCSV("x,z,site,y", 2400, func(i int, r *rand.Rand) string {
		x, z := r.Float64(), r.Float64()
		return fmt.Sprintf("%.3f,%.3f,%s,%.3f", x, z, []string{"quiet", "noisy"}[i%2], 100+20*x+float64(1+2*(i%2))*(1+4*z)*r.NormFloat64())
	}), fastConfig)
	for i, b := range predictIntervals(t, model, "x,z,site\n0.5,0.1,quiet\n0.5,0.9,quiet\n0.5,0.1,noisy\n0.5,0.9,noisy\n") {
		if expected := 2 * 1.645 * []float64{1.4, 4.6, 4.2, 13.8}[i]; math.Abs((b[1]-b[0])/expected-1) > 0.3 {
			t.Errorf("row %d: width %.1f, expected %.1f", i, b[1]-b[0], expected)
		}
	}
}

func TestAClassWithOneRowDoesNotLowerTheROCAUC(t *testing.T) {
	text := newCSV("x,y", 300, func(i int, r *rand.Rand) string {
		x := r.Float64()
		if i == 0 {
			return fmt.Sprintf("%.4f,rare", x)
		}
		return fmt.Sprintf("%.4f,class%d", x, int(3*x))
	})
	for name, config := range map[string]lamina.Config{"folds": {Folds: new(5)}, "one split": {Validation: new(0.3)}} {
		model, _ := train(t, text, fastConfig.With(config))
		if area := model.Training.Scores["y"].Metrics["roc_auc"]; area < 0.97 {
			t.Errorf("with %s, roc_auc is %.3f", name, area)
		}
	}
}

func TestALogTargetPredictsTheTotal(t *testing.T) {
	total := 0.0
	text := newCSV("x,y", 1500, func(_ int, r *rand.Rand) string {
		x := r.Float64()
		y := math.Round(math.Exp(4 + x + 1.2*r.NormFloat64()))
		total += y
		return fmt.Sprintf("%.4f,%g", x, y)
	})
	for _, c := range []struct {
		mergeFolds bool
		tolerance  float64
	}{{false, 0.03}, {true, 0.001}} {
		model, _ := train(t, text, fastConfig.With(lamina.Config{MergeFolds: &c.mergeFolds, Settings: lamina.Settings{LogTarget: new(true)}}))
		output, _ := predict(t, model, text, lamina.PredictOptions{})
		predicted := 0.0
		for _, cell := range strings.Fields(output)[1:] {
			predicted += testutil.Must(strconv.ParseFloat(cell, 64))
		}
		if math.Abs(predicted/total-1) > c.tolerance {
			t.Errorf("with merge_folds=%t, the predictions add up to %.4f of the labels", c.mergeFolds, predicted/total)
		}
	}
}
