package lamina_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

func TestEquationIsInTheFilesUnits(t *testing.T) {
	for expected, row := range map[string]func(i int) string{
		"y = 3000*x + 100000":       func(i int) string { return fmt.Sprint(i, ",", 100000+3000*i) },
		"y = -0.5*x + 1012.25":      func(i int) string { return fmt.Sprint(2000+i%25, ",", 12.25-0.5*float64(i%25)) },
		"y = 2*[x=b] - 3*[x=c] + 7": func(i int) string { return []string{"a,7", "b,9", "c,4"}[i%3] },
	} {
		c := lamina.Config{Targets: []string{"y"}, Settings: lamina.Settings{Hidden: lamina.Widths{}, Optimizer: fit.LBFGS}}
		model, _ := train(t, newCSV("x,y", 200, func(i int, _ *rand.Rand) string { return row(i) }), c)
		if actual := testutil.Must(model.Equations())[0].String(); actual != expected {
			t.Errorf("got %s, expected %s", actual, expected)
		}
	}
}

// sumOf works an equation out as its documentation says to.
func sumOf(e lamina.Equation, row lamina.Row) float64 {
	z := e.Intercept
	for _, term := range e.Terms {
		cell := row[term.Column]
		level := map[any]string{nil: "(missing)", "mauve": "(other)"}[cell]
		if level == "" {
			level = fmt.Sprint(cell)
		}
		if number, isNumber := cell.(float64); isNumber && !term.Condition {
			z += term.Coefficient * number
		} else if term.Name == term.Column+"="+level {
			z += term.Coefficient
		}
	}
	return z
}

func TestEquationsGiveThePredictions(t *testing.T) {
	rows := []lamina.Row{
		{"a": 0.3, "b": -1.2, "color": "red", "y": 61.0},
		{"a": -2.0, "b": nil, "color": "blue", "y": 40.0},
		{"a": nil, "b": 4.0, "color": "mauve", "y": 55.0},
		{"a": 1.0, "b": 0.0, "color": nil, "y": nil},
	}
	for name, c := range map[string]lamina.Config{
		"linear":       {},
		"ensemble":     {Folds: new(3)},
		"vectors":      {Settings: lamina.Settings{OneHotMax: new(2), CategoryWidth: new(2), Scaling: "robust"}},
		"log":          {Settings: lamina.Settings{LogTarget: new(true)}, Folds: new(2)},
		"poisson":      {Output: lamina.Output{Loss: nn.Poisson}},
		"relu":         {Output: lamina.Output{OutputActivation: nn.ReLU}},
		"softplus":     {Output: lamina.Output{OutputActivation: nn.Softplus}},
		"logistic":     {Targets: []string{"k"}, Calibrate: new(true)},
		"logistics":    {Targets: []string{"k"}, Folds: new(3)},
		"softmax":      {Targets: []string{"color"}, Calibrate: new(true)},
		"two at once":  {Targets: []string{"color", "y"}},
		"without bias": {Settings: lamina.Settings{Bias: new(false)}},
	} {
		model, _ := train(t, newMixedTable(150), newPlainConfig(lamina.Config{Settings: lamina.Settings{Hidden: lamina.Widths{}, Epochs: new(5)}}).With(c))
		equations := testutil.Must(model.Equations())
		for _, row := range rows {
			row["k"] = "no"
			actual, totals := map[string]float64{}, map[string]float64{}
			for _, e := range equations {
				z := sumOf(e, row)
				y := map[nn.Activation]float64{
					nn.Identity: z, nn.ReLU: max(z, 0), nn.Exp: math.Exp(z), nn.Softmax: math.Exp(z),
					nn.Sigmoid: 1 / (1 + math.Exp(-z)), nn.Softplus: e.Factor * math.Log1p(math.Exp(z)),
				}[e.Activation]
				if e.Log {
					y = math.Expm1(y)
				}
				if e.Member > 0 {
					y *= e.Weight
				}
				actual[e.Target+e.Class] += y
				totals[e.Target] += y
			}
			for _, prediction := range testutil.Must(model.PredictRow(row)) {
				expected, value := prediction.Value, actual[prediction.Target]
				if n := len(prediction.Classes); n > 0 {
					expected, value = prediction.Probabilities[1], actual[prediction.Target+prediction.Classes[1]]
					if n > 2 {
						value /= totals[prediction.Target]
					}
				}
				if math.Abs(value-expected) > 1e-4*max(1, expected) {
					t.Errorf("%s, %v: the equation gives %s %v, and the model %v", name, row, prediction.Target, value, expected)
				}
			}
		}
	}
}

func TestNonlinearNetworksHaveNoEquation(t *testing.T) {
	for _, s := range []lamina.Settings{{}, {Hidden: lamina.Widths{}, SoftClip: new(3.0)}, {Hidden: lamina.Widths{}, Waves: new(2)}} {
		s.Epochs = new(1)
		model, _ := train(t, newMixedTable(40), newPlainConfig(lamina.Config{Settings: s}))
		if _, err := model.Equations(); !errors.Is(err, lamina.ErrNoEquation) {
			t.Errorf("%+v: got %v", s, err)
		}
	}
}

func TestPartsCountEveryLearnedNumber(t *testing.T) {
	s := lamina.Settings{Hidden: lamina.Widths{5, 4}, LayerNorm: new(true), Waves: new(4), Ramps: new(3), OneHotMax: new(2), Epochs: new(1)}
	model, _ := train(t, newMixedTable(40), newPlainConfig(lamina.Config{Settings: s}))
	member := model.Members[0]
	count := len(member.Network.Tensor("embedding.slope")) + len(member.Network.Tensor("embedding.offset"))
	for _, part := range member.Parts() {
		count += part.Parameters()
	}
	if count != len(member.Network.Params) {
		t.Errorf("the parts and the fixed ramps add up to %d, not %d", count, len(member.Network.Params))
	}
}
