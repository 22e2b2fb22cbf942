package settings_test

import (
	"errors"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/settings"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

func TestDocsListEverySetting(t *testing.T) {
	page := string(testutil.Must(os.ReadFile("../../docs/config.md")))
	keyCells := strings.Join(regexp.MustCompile(`(?m)^\|[^|]*\|`).FindAllString(page, -1), "\n")
	for s := range settings.All(lamina.Config{}) {
		if key := "`" + s.Key + "`"; !strings.Contains(keyCells, key) {
			t.Errorf("no table lists %s", key)
		} else if hasDagger := strings.Contains(keyCells, key+" †"); hasDagger != (s.Flag == "") {
			t.Errorf("%s has flag %q, but marked with † is %v", key, s.Flag, hasDagger)
		}
		for _, choice := range s.Choices {
			if !strings.Contains(page, "`"+choice+"`") {
				t.Errorf("choice %s of %s is not listed", choice, s.Key)
			}
		}
	}
	for s := range settings.All(lamina.HeadConfig{}) {
		if !strings.Contains(page, "`"+s.Key+"`") {
			t.Errorf("head key %s is not listed", s.Key)
		}
	}
}

func TestDeclarationsAreComplete(t *testing.T) {
	for s := range settings.All(lamina.Config{}) {
		if s.Help == "" {
			t.Errorf("%s has no help", s.Key)
		}
		if s.Key == "preset" && !slices.EqualFunc(s.Choices, lamina.Presets, func(a string, b lamina.Preset) bool { return a == string(b) }) {
			t.Errorf("preset has choices %v, expected %v", s.Choices, lamina.Presets)
		}
	}
	// Every number has a range, so -1 is invalid for each.
	var config lamina.Config
	for s := range settings.All(&config) {
		switch field := s.Value.Addr().Interface().(type) {
		case **int:
			*field = new(-1)
		case **float64:
			*field = new(-1.0)
		default:
			continue
		}
		if err, ok := errors.AsType[*lamina.ConfigError](config.Validate()); !ok || err.Key != s.Key {
			t.Errorf("%s: -1 gave %v", s.Key, config.Validate())
		}
		s.Value.SetZero()
	}
}

func TestValidate(t *testing.T) {
	for expected, config := range map[string]lamina.Config{
		"": {Folds: new(2), Dropout: new(0.0), Waves: new(64), Hidden: lamina.Widths{}, Batch: new(lamina.FullBatch)},

		"dropout must be at least 0 and below 1, not 1":       {Dropout: new(1.0)},
		"folds must be at least 2 and at most 100, not 101":   {Folds: new(lamina.MaxFolds + 1)},
		"members must be at least 1 and at most 10000":        {Members: new(lamina.MaxMembers + 1)},
		"lr must be above 0, not 0":                           {Rate: new(0.0)},
		"lr must be above 0 and finite as a float32, not NaN": {Rate: new(math.NaN())},
		"hidden must be at least 1, not 0":                    {Families: []lamina.Settings{{Hidden: lamina.Widths{4, 0}}}},
		`class_weights["b"] must be above 0, not 0`:           {ClassWeights: map[string]float64{"a": 1, "b": 0, "c": -1}},
		"weight must be above 0":                              {Heads: map[string]lamina.HeadConfig{"y": {Weight: new(0.0)}}},
		`did you mean "relu"?`:                                {Activation: []nn.Activation{nn.Tanh, "rellu"}},
		"softmax is for an output layer only":                 {Activation: []nn.Activation{nn.Softmax}},
	} {
		if err := config.Validate(); (err == nil) != (expected == "") || (err != nil && !strings.Contains(err.Error(), expected)) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestFindFixed(t *testing.T) {
	if key := settings.FindFixed(lamina.Config{Epochs: new(3), Validation: new(0.1)}); key != "" {
		t.Errorf("%s is fixed", key)
	}
	if key := settings.FindFixed(lamina.Config{Epochs: new(3), Hidden: lamina.Widths{}}); key != "hidden" {
		t.Errorf("got %q, expected hidden", key)
	}
}
