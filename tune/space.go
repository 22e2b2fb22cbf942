package tune

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/nn"
)

// Space lists the settings that a search varies.
type Space []Dimension

// Dimension is one setting, with a range of numbers or a list of choices.
type Dimension struct {
	// Key is a key of lamina.Settings as in a config file, or Width or Depth.
	Key string  `json:"key"`
	Min float64 `json:"min,omitzero"`
	Max float64 `json:"max,omitzero"`
	// Log samples the range log-uniformly.
	Log bool `json:"log,omitzero"`
	// Relative makes Min and Max factors of the preset's own value.
	Relative bool `json:"relative,omitzero"`
	// Choices hold the setting's values in JSON, and replace the range.
	Choices []json.RawMessage `json:"choices,omitzero"`
}

// Width and Depth are the keys for the width and the number of hidden layers.
const (
	Width = "width"
	Depth = "depth"
)

// settingValues are settings by key, in JSON.
type settingValues map[string]json.RawMessage

// mustMarshal is for the package's own types, whose numbers are all finite.
func mustMarshal(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func toSettingValues(s lamina.Settings) settingValues {
	v := settingValues{}
	_ = json.Unmarshal(mustMarshal(s), &v) // A struct is an object.
	if len(s.Hidden) > 0 {
		v[Width], v[Depth] = mustMarshal(s.Hidden[0]), mustMarshal(len(s.Hidden))
	}
	return v
}

// getNumber returns 0 for a setting that is unset or not a number.
func (v settingValues) getNumber(key string) float64 {
	x, _ := strconv.ParseFloat(string(v[key]), 64)
	return x
}

// toSettings converts the values. A Width or Depth reshapes the given hidden layers.
func (v settingValues) toSettings(hidden lamina.Widths) (s lamina.Settings, err error) {
	if err := json.Unmarshal(mustMarshal(v), &s); err != nil || (v[Width] == nil && v[Depth] == nil) {
		return s, err
	}
	if len(hidden) == 0 {
		hidden = lamina.Widths{64}
	}
	depth, scale := len(hidden), 1.0
	if v[Depth] != nil {
		depth = int(v.getNumber(Depth))
	}
	if v[Width] != nil {
		scale = v.getNumber(Width) / float64(hidden[0])
	}
	s.Hidden = make(lamina.Widths, depth)
	for i := range s.Hidden {
		s.Hidden[i] = max(1, int(math.Round(scale*float64(hidden[min(i, len(hidden)-1)]))))
	}
	return s, nil
}

// newDefaultSpace varies the most influential settings, except those that config fixes and those
// that families do not use.
func newDefaultSpace(config lamina.Config, families []lamina.Settings) Space {
	fixed, first := toSettingValues(config.Settings), families[0]
	all := func(key string) bool {
		return !slices.ContainsFunc(families, func(s lamina.Settings) bool { return toSettingValues(s).getNumber(key) == 0 })
	}
	newRelativeRange := func(key string, low, high float64) Dimension {
		return Dimension{Key: key, Min: low, Max: high, Log: true, Relative: true}
	}
	usesGradientDescent := first.Optimizer != fit.LBFGS && first.Optimizer != fit.Perceptron
	hasHiddenLayers, usesWeightDecay := all(Width), first.Optimizer == fit.AdamW
	var space Space
	for _, d := range []struct {
		Dimension
		applies bool
	}{
		{newRelativeRange("lr", 0.3, 3), usesGradientDescent && all("lr")},
		{newRelativeRange("epochs", 0.5, 3), usesGradientDescent && !all("patience")},
		{newRelativeRange("batch", 0.5, 2), usesGradientDescent && first.Batch != nil && *first.Batch != lamina.FullBatch},
		{newRelativeRange(Width, 0.5, 2), hasHiddenLayers},
		{Dimension{Key: Depth, Min: 1, Max: 4}, hasHiddenLayers && len(first.Activation) < 2},
		{newChoiceDimension("activation", []nn.Activation{nn.SiLU}, []nn.Activation{nn.ReLU}, []nn.Activation{nn.GELU}), hasHiddenLayers},
		{Dimension{Key: "dropout", Min: 0, Max: 0.35}, hasHiddenLayers && usesGradientDescent},
		{Dimension{Key: "weight_decay", Min: 0.01, Max: 0.5, Log: true}, usesWeightDecay},
		{Dimension{Key: "l2", Min: 1e-6, Max: 0.1, Log: true}, !usesWeightDecay && first.Optimizer != fit.Perceptron},
		{newRelativeRange("frequency_scale", 0.25, 4), all("frequency_scale") && slices.ContainsFunc(families, hasPeriodicEmbedding)},
		{newRelativeRange("text_lr", 0.3, 3), usesGradientDescent && all("text_lr")},
		{Dimension{Key: "text_dropout", Min: 0.1, Max: 0.85}, usesGradientDescent && all("text_dropout")},
	} {
		if d.applies && fixed[d.Key] == nil {
			space = append(space, d.Dimension)
		}
	}
	return space
}

func hasPeriodicEmbedding(s lamina.Settings) bool { return s.Waves != nil && *s.Waves > 0 }

func newChoiceDimension[T any](key string, choices ...T) Dimension {
	d := Dimension{Key: key}
	for _, value := range choices {
		d.Choices = append(d.Choices, mustMarshal(value))
	}
	return d
}

// isInteger reports whether the setting takes integers only.
func (d Dimension) isInteger() bool {
	return d.Key == Width || d.Key == Depth || json.Unmarshal(fmt.Appendf(nil, `{%q: 0.5}`, d.Key), new(lamina.Settings)) != nil
}

// axis is a dimension mapped to [0, 1] for one family.
type axis struct {
	Dimension
	low, high float64 // the range, widened so that the integers at its ends are as likely as the others
	integer   bool
}

func (d Dimension) newAxis(family settingValues) axis {
	if d.Relative {
		d.Min, d.Max = d.Min*family.getNumber(d.Key), d.Max*family.getNumber(d.Key)
	}
	a := axis{d, d.Min, d.Max, d.isInteger()}
	if a.integer && d.Choices == nil {
		a.Min, a.Max = math.Ceil(d.Min), max(math.Ceil(d.Min), math.Floor(d.Max))
		a.low, a.high = a.Min-0.49, a.Max+0.49
	}
	if d.Log {
		a.low, a.high = math.Log(a.low), math.Log(a.high)
	}
	return a
}

// valueAt returns the setting at coordinate: a choice index, or a fraction of the range.
func (a axis) valueAt(coordinate float64) json.RawMessage {
	if a.Choices != nil {
		return a.Choices[int(coordinate)]
	}
	x := a.low + coordinate*(a.high-a.low)
	if a.Log {
		x = math.Exp(x)
	}
	switch {
	case a.Relative && (a.Key == Width || a.Key == "batch") && x > 12:
		x = 16 * math.Round(x/16) // The kernels work on 16 lanes.
	case a.integer:
		x = math.Round(x)
	default:
		x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	}
	return mustMarshal(min(max(x, a.Min), a.Max))
}

// coordinateOf is the inverse of valueAt. A value outside the range is clamped.
func (a axis) coordinateOf(v settingValues) float64 {
	if a.Choices != nil {
		return float64(max(0, slices.IndexFunc(a.Choices, func(c json.RawMessage) bool { return string(c) == string(v[a.Key]) })))
	}
	x := min(max(v.getNumber(a.Key), a.Min), a.Max)
	if a.Log {
		x = math.Log(x)
	}
	if a.high == a.low {
		return 0.5
	}
	return (x - a.low) / (a.high - a.low)
}
