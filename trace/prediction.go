package trace

import (
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
)

// Prediction holds each step from the network's outputs to the model's prediction for one target.
// Its values are one number, or a probability for each class.
type Prediction struct {
	Target  string   `json:"target"`
	Classes []string `json:"classes,omitempty"`
	// Outputs are the traced network's, and Scale converts a number's to the file's units.
	Outputs []float32             `json:"outputs"`
	Scale   *features.TargetScale `json:"scale,omitempty"`
	// Linear has the traced network's linear terms that are not zero. They are added after Scale.
	Linear []LinearTerm `json:"linear,omitempty"`
	// Members has each network's own prediction, and Average their weighted mean.
	Members []MemberPrediction `json:"members"`
	Average []float64          `json:"average"`
	// Fallback, if set, describes the kind of row whose weights Members has, in place of the usual ones.
	Fallback string `json:"fallback,omitempty"`
	// Sharpness, if not 0, is the inverse temperature that calibrates Average. Limited reports that
	// a negative Average was clamped to zero.
	Sharpness float64 `json:"sharpness,omitempty"`
	Limited   bool    `json:"limited,omitempty"`
	// Values and Label are what the model predicts. With a Threshold, the label is
	// Positive when its probability reaches that.
	Values    []float64 `json:"values"`
	Label     string    `json:"label,omitempty"`
	Positive  string    `json:"positive,omitempty"`
	Threshold float64   `json:"threshold,omitempty"`
}

// LinearTerm is a features.LinearTerm with the row's clamped Input and the term's Value.
type LinearTerm struct {
	features.LinearTerm
	Input float64 `json:"input"`
	Value float64 `json:"value"`
}

// MemberPrediction is the prediction of one network.
type MemberPrediction struct {
	Weight float64   `json:"weight"`
	Values []float64 `json:"values"`
}

// readPredictions gets each stage from the real predictor, by building models without the later
// stages.
func (r *tracer) readPredictions() error {
	predictor := r.model.NewPredictor()
	final := predictor.PredictBlock(r.block)
	outputs := r.engineTrace.Layers[len(r.engineTrace.Layers)-1].Outputs
	description := r.model.Description
	description.Heads, description.Fallbacks = slices.Clone(description.Heads), nil
	for t, predicted := range predictor.Decode(final) {
		head := &description.Heads[t]
		a := Prediction{
			Target: head.Target, Classes: head.Classes, Outputs: outputs[:head.OutputCount()], Average: make([]float64, head.Width()),
			Sharpness: head.InverseTemperature, Limited: predictor.ClampedCounts[t] > 0, Values: final[:head.Width()], Label: predicted.Label, Threshold: head.Threshold,
		}
		for _, term := range r.member.Encoder.Linear {
			if x := r.block.Numbers[term.Slot]; term.Target == t && term.Apply(x) != 0 {
				a.Linear = append(a.Linear, LinearTerm{term, min(max(x, term.Min), term.Max), term.Apply(x)})
			}
		}
		if scale := r.member.Encoder.Targets[t]; scale != (features.TargetScale{Scale: 1}) || a.Linear != nil {
			a.Scale = &scale
		}
		if head.Threshold > 0 {
			a.Positive = head.Classes[head.Positive]
		}
		r.Answers, outputs, final = append(r.Answers, a), outputs[head.OutputCount():], final[head.Width():]
		head.InverseTemperature, head.NonNegative = 0, false
	}
	fallback := r.model.Fallbacks.FindWeights(r.block, 0)
	for m, member := range r.model.Members {
		if fallback >= 0 {
			member.Weight = r.model.Fallbacks[fallback].Weights[m]
		}
		description.Members = []lamina.Member{member}
		description.Members[0].Weight = 1
		isolated, err := lamina.NewModel(description)
		if err != nil {
			return err
		}
		values := isolated.NewPredictor().PredictBlock(r.block)
		for t := range r.Answers {
			a := &r.Answers[t]
			if fallback >= 0 {
				a.Fallback = r.model.Fallbacks[fallback].Describe()
			}
			own := values[:len(a.Average)]
			for i, value := range own {
				a.Average[i] += member.Weight * value
			}
			a.Members, values = append(a.Members, MemberPrediction{member.Weight, own}), values[len(own):]
		}
	}
	return nil
}
