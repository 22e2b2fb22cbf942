package nn

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestValidateErrors(t *testing.T) {
	for expected, corrupt := range map[string]func(s *Spec){
		"has 0 layers":                    func(s *Spec) { s.Layers = nil },
		"has -1 numeric inputs":           func(s *Spec) { s.Numbers = -1 },
		"embedding covers 20":             func(s *Spec) { s.Embedding.Count = 20 },
		"must each be 0 to 64":            func(s *Spec) { s.Embedding.PeriodicCount = math.MaxInt },
		"both a width and some waves":     func(s *Spec) { s.Embedding.Width = 0 },
		"category 2":                      func(s *Spec) { s.Categories[1].LevelCount = 0 },
		"layer 2: the width is 0":         func(s *Spec) { s.Layers[1].Width = 0 },
		`unknown activation "swish"`:      func(s *Spec) { s.Layers[1] = Dense(33, "swish") },
		"softmax belongs on the output":   func(s *Spec) { s.Layers[1] = Dense(33, Softmax) },
		"cover 33 neurons":                func(s *Spec) { s.Layers[1].Width = 34 },
		"layer 1: the mask has 1 entries": func(s *Spec) { s.Layers[0].Mask = []bool{true} },
		"too large":                       func(s *Spec) { s.Layers = []Layer{Dense(1<<20, ReLU), Dense(1<<20, ReLU)} },
		"heads cover 5 outputs":           func(s *Spec) { s.Heads = s.Heads[:3] },
		"exactly one head":                func(s *Spec) { s.Heads[1].Width = 2 },
		"needs a sigmoid output":          func(s *Spec) { s.Heads[0].Loss = BinaryCrossEntropy },
		"needs a softmax output":          func(s *Spec) { s.Heads[0].Loss = CrossEntropy },
		"huber needs one output":          func(s *Spec) { s.Heads[1].Loss = Huber },
		"must be finite":                  func(s *Spec) { s.Heads[0].Weight = float32(math.NaN()) },
		"2 class weights for 3":           func(s *Spec) { s.Heads[1].ClassWeights = []float32{1, 1} },
	} {
		spec := newAllFeaturesSpec()
		corrupt(&spec)
		if err := spec.Validate(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestInitializerVariance(t *testing.T) {
	for init, variance := range map[Init]float64{He: 2.0 / 100, LeCun: 1.0 / 100, Glorot: 2.0 / 400, Uniform: 1.0 / 3, Zero: 0} {
		n, err := New(newDenseSpec(ReLU, 100, 300, 1), Start{Init: init, ZeroLast: true})
		if err != nil {
			t.Fatal(err)
		}
		square := 0.0
		for _, w := range n.Weights(0) {
			square += float64(w*w) / (100 * 300)
		}
		if math.Abs(square-variance) > 0.05*variance {
			t.Errorf("%s: mean square %g, expected %g", init, square, variance)
		}
		if rest := n.Params[len(n.Weights(0)):]; slices.Min(rest) != 0 || slices.Max(rest) != 0 {
			t.Errorf("%s: the biases and the last layer are not initialized to zero", init)
		}
	}
}

func TestPackRoundTrip(t *testing.T) {
	for name, spec := range listTestSpecs() {
		n := randomNetwork(t, spec, 1)
		back := make([]float32, len(n.Params))
		if newTestLearner(t, n, LearnerOptions{Batch: 1}).Export(back, false); !slices.Equal(back, n.Params) {
			t.Errorf("%s: the parameters changed", name)
		}
	}
}

func TestCloneIsDeep(t *testing.T) {
	n := randomNetwork(t, newAllFeaturesSpec(), 1)
	text, _ := json.Marshal(n)
	c := n.Clone()
	c.Params[0]++
	c.Spec.Layers[0].Mask[0] = !c.Spec.Layers[0].Mask[0]
	c.Spec.Layers[0].Activations[0].Count++
	c.Spec.Heads[1].ClassWeights[0]++
	c.Spec.Categories[0].LevelCount++
	var previous Network
	if err := json.Unmarshal(text, &previous); err != nil || !reflect.DeepEqual(n, &previous) {
		t.Errorf("the original changed, or did not survive JSON (%v)", err)
	}
}
