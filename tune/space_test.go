package tune

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
)

func TestReadSpaceErrors(t *testing.T) {
	for text, expected := range map[string]string{
		"":                                 "a space names settings",
		"lr: [":                            "line 1",
		"lr: [1]\ndropuot: [0]":            `line 2: "dropuot" is not a setting that can be searched; did you mean "dropout"?`,
		"lr: 0.1":                          "needs a list of choices, such as [0.1]",
		"lr: []":                           "has no choices",
		"lr: [fast]":                       "choice 1 is of the wrong type",
		"lr: [.inf]":                       "choice 1 is of the wrong type",
		"lr: {min: 1}":                     "needs a max",
		"lr: {low: 1, max: 2}":             `not "low"`,
		"lr: {min: 2, max: 1}":             "must be finite with min <= max",
		"lr: {min: 1, max: .inf}":          "must be finite with min <= max",
		"l2: {min: 0, max: 1, log: true}":  "must have min > 0",
		"dropout: {min: 0, max: 1}":        "dropout must be at least 0 and below 1",
		"activation: [relu, rleu]":         `did you mean "relu"`,
		"activation: {min: 1, max: 2}":     "give a list of its choices",
		"depth: {min: 1, max: 1000000000}": "depth cannot be",
		"lr: [1]\nlr: [2]":                 "line 2: lr is given twice",
		"hidden: [[4]]\nwidth: [4]":        "not both",
	} {
		if _, err := ReadSpace(strings.NewReader(text)); !errors.As(err, new(*lamina.ConfigError)) || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %v, expected %s", text, err, expected)
		}
	}
}

func TestSamplesAreWithinSpace(t *testing.T) {
	axes := parseSpace(t, "epochs: {min: 1, max: 3}\nlr: {min: 0.0012345, max: 0.1, log: true}\nhidden: [none, '4,4', [2]]\nbatch: [full]\ndropout: [0]")
	epochs := map[int]int{}
	for _, p := range (sampler{[]int{0, 0, 3, 1, 1}, rand.New(rand.NewPCG(1, 1))}).sampleLatinHypercube(300) {
		v := settingValues{}
		for i, d := range axes {
			v[d.Key] = d.newAxis(nil).valueAt(p[i])
		}
		s := testutil.Must(v.toSettings(nil))
		if epochs[*s.Epochs]++; *s.Rate < 0.0012345 || *s.Rate > 0.1 || s.Hidden == nil || *s.Batch != lamina.FullBatch || *s.Dropout != 0 {
			t.Fatalf("%s", mustMarshal(s))
		}
	}
	if len(epochs) != 3 || min(epochs[1], epochs[2], epochs[3]) < 95 {
		t.Errorf("the integers are not sampled uniformly: %v", epochs)
	}
}

func TestDefaultSpaceOmitsFixedSettings(t *testing.T) {
	c := newSmallConfig().With(lamina.Config{Settings: lamina.Settings{Rate: new(0.01)}})
	keys := newSearch(t, generateRows(40, 1, 1), c, Options{}).Keys()
	if !slices.Contains(keys, "dropout") || slices.ContainsFunc(keys, func(key string) bool { return slices.Contains([]string{"lr", "epochs", Width, Depth}, key) }) {
		t.Error(keys)
	}
}

func TestSamplerOutperformsLatinHypercube(t *testing.T) {
	loss := func(p point) (sum float64) {
		for _, x := range p[:5] {
			sum += (x - 0.3) * (x - 0.3)
		}
		return sum + 0.1*p[5]
	}
	compareLoss := func(a, b point) int { return cmp.Compare(loss(a), loss(b)) }
	var modeledLoss, hypercubeLoss float64
	for seed := range uint64(20) {
		s := sampler{[]int{0, 0, 0, 0, 0, 3}, rand.New(rand.NewPCG(seed, 1))}
		var ranked []point
		for range 6 {
			ranked = append(ranked, s.proposePoints(ranked, 8)...)
			slices.SortFunc(ranked, compareLoss)
		}
		modeledLoss, hypercubeLoss = modeledLoss+loss(ranked[0]), hypercubeLoss+loss(slices.MinFunc(s.sampleLatinHypercube(48), compareLoss))
	}
	if t.Logf("%.3f against %.3f", modeledLoss, hypercubeLoss); modeledLoss > 0.6*hypercubeLoss {
		t.Fail()
	}
}
