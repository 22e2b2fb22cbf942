package metrics

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"testing"
)

type reference struct {
	Regression []struct {
		Name        string
		Labels      []float64 `json:"truth"`
		Predictions []float64 `json:"pred"`
		Scores      map[string]float64
	}
	Classification []struct {
		Name        string
		Positive    int
		Labels      []int `json:"truth"`
		Predictions []int `json:"pred"`
		Probs       []float64
		Confusion   ConfusionMatrix
		Curve       [][3]float64
		Scores      map[string]float64
	}
}

func loadReference(t *testing.T) (r reference) {
	t.Helper()
	content, err := os.ReadFile("testdata/reference.json")
	if err == nil {
		err = json.Unmarshal(content, &r)
	}
	if err != nil || len(r.Regression) == 0 || len(r.Classification) == 0 {
		t.Fatal("no reference scores:", err)
	}
	return r
}

func assertClose(t *testing.T, name string, actual, expected, tolerance float64) {
	t.Helper()
	if !(math.Abs(actual-expected) <= tolerance) {
		t.Errorf("%s = %v, expected %v", name, actual, expected)
	}
}

func assertScores(t *testing.T, name string, actual, expected map[string]float64) {
	t.Helper()
	if len(actual) != len(expected) {
		t.Errorf("%s: got %v, expected %v", name, actual, expected)
	}
	for key := range expected {
		assertClose(t, name+": "+key, actual[key], expected[key], 1e-9)
	}
}

func TestRegressionMatchesScikitLearn(t *testing.T) {
	for _, c := range loadReference(t).Regression {
		assertScores(t, c.Name, dropUndefined(map[string]float64{
			"rmse": RMSE(c.Labels, c.Predictions), "mae": MAE(c.Labels, c.Predictions), "rmsle": RMSLE(c.Labels, c.Predictions), "r2": R2(c.Labels, c.Predictions),
		}), c.Scores)
	}
}

func TestClassificationMatchesScikitLearn(t *testing.T) {
	for _, c := range loadReference(t).Classification {
		classCount := len(c.Confusion)
		accumulator := NewClassification(classCount, c.Positive)
		for row, label := range c.Labels {
			accumulator.Add(label, c.Predictions[row], c.Probs[row*classCount:][:classCount])
		}
		assertScores(t, c.Name, accumulator.Scores(), c.Scores)
		assertClose(t, c.Name+": LogLoss", LogLoss(c.Labels, c.Probs, classCount), c.Scores["log_loss"], 1e-9)
		if !reflect.DeepEqual(accumulator.Confusion(), c.Confusion) || !reflect.DeepEqual(NewConfusionMatrix(c.Labels, c.Predictions, classCount), c.Confusion) {
			t.Errorf("%s: confusion %v, expected %v", c.Name, accumulator.Confusion(), c.Confusion)
		}
		var curve [][3]float64
		for _, p := range accumulator.Curve() {
			curve = append(curve, [3]float64{p.Threshold, p.Precision(), p.Recall()})
		}
		if !reflect.DeepEqual(curve, c.Curve) {
			t.Errorf("%s: curve %v, expected %v", c.Name, curve, c.Curve)
		}
	}
}

func TestUndefinedScoresAreOmitted(t *testing.T) {
	var r Regression
	assertScores(t, "no rows", r.Scores(), nil)
	r.Add(-1, 1)
	r.Add(-1, -3)
	assertScores(t, "constant labels", r.Scores(), map[string]float64{"rmse": 2, "mae": 2})

	c := NewClassification(2, 1)
	assertScores(t, "no rows", c.Scores(), nil)
	c.Add(0, 0, []float64{0.5, 0.5})
	assertScores(t, "one class", c.Scores(), map[string]float64{"accuracy": 1, "balanced_accuracy": 1, "log_loss": math.Ln2})
}

func TestBinnedRankingIsCloseAndBounded(t *testing.T) {
	const limit = 1 << 12
	random, binned := rand.New(rand.NewPCG(1, 2)), ranking{limit: limit}
	positive, score := []bool{true, false}, []float64{1, 0}
	for range 10 * limit {
		p := 1 / (1 + math.Exp(4-3*random.NormFloat64()))
		positive, score = append(positive, random.Float64() < p), append(score, p)
	}
	for i := range score {
		binned.add(positive[i], score[i], 1)
	}
	if held := len(binned.positives) + len(binned.negatives); held > limit {
		t.Errorf("%d scores are held", held)
	}
	area, precision := integrateCurves(binned.points())
	assertClose(t, "area", area, ROCAUC(positive, score), 1e-5)
	assertClose(t, "average precision", precision, AveragePrecision(positive, score), 1e-3)
}

func ExampleCurve() {
	for _, p := range Curve([]bool{true, false, true, false}, []float64{0.9, 0.6, 0.6, 0.1}) {
		fmt.Printf("%.1f: precision %.2f, recall %.2f, F1 %.2f, lift %.2f\n", p.Threshold, p.Precision(), p.Recall(), p.F1(), p.Lift())
	}
	// Output:
	// 0.9: precision 1.00, recall 0.50, F1 0.67, lift 2.00
	// 0.6: precision 0.67, recall 1.00, F1 0.80, lift 1.33
	// 0.1: precision 0.50, recall 1.00, F1 0.67, lift 1.00
}
