// Package postprocess turns network outputs into predictions.
//
// A [Head] holds one target's steps after the ensemble average: temperature scaling, the
// decision threshold, the floor of zero and conformal intervals. [Heads.Columns] defines the
// output columns of every interface.
package postprocess

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/metrics"
)

// Task is what a head predicts.
type Task string

// The tasks.
const (
	Regression Task = "regression"
	Binary     Task = "binary"
	Multiclass Task = "multiclass"
)

// MinProbability is the floor of a probability before calibration takes its logarithm.
const MinProbability = 1e-7

const maxInverseTemperature = 16

// Head holds the steps from the members' averaged outputs to one target's prediction.
type Head struct {
	Target string `json:"target"`
	// Classes are the labels, sorted bytewise; nil for regression. A binary network's
	// one output is the probability of Classes[1].
	Classes []string `json:"classes,omitempty"`
	// InverseTemperature calibrates by temperature scaling: each probability, at least
	// MinProbability, is raised to this power, and the results are normalized. Zero skips the step.
	InverseTemperature float64 `json:"sharpness,omitempty"`
	// A binary head predicts Classes[Positive] when its probability is at least Threshold.
	// With Threshold zero, as for more classes, the first most probable class is predicted.
	Positive  int     `json:"positive,omitempty"`
	Threshold float64 `json:"threshold,omitempty"`
	// NonNegative clamps a negative prediction to zero.
	NonNegative bool `json:"non_negative,omitempty"`
	// Precise prints predictions as float64, for a target whose mean is far from zero.
	Precise bool `json:"precise,omitempty"`
	// Conformal gives prediction intervals; nil without validation rows.
	Conformal *Conformal `json:"spread,omitempty"`
	// Prior is the baseline prediction: the training mean, or each class's frequency.
	Prior []float64 `json:"prior,omitempty"`
	// Quantile is the quantile that the head predicts, or 0. It is stored in the config.
	Quantile float64 `json:"-"`
	// PriorQuantile is that quantile of the training labels: the baseline for the pinball loss.
	PriorQuantile *float64 `json:"prior_quantile,omitempty"`
}

// Task returns what the head predicts.
func (h *Head) Task() Task {
	switch len(h.Classes) {
	case 0:
		return Regression
	case 2:
		return Binary
	}
	return Multiclass
}

// DefaultMetric returns the metric that ranks this head's predictions when no other is requested.
func (h *Head) DefaultMetric() metrics.Metric {
	switch {
	case h.Quantile > 0:
		return metrics.Get("pinball")
	case h.Task() == Regression:
		return metrics.RegressionTask.Default()
	}
	return metrics.ClassificationTask.Default()
}

// OutputCount is the number of network outputs that the head reads.
func (h *Head) OutputCount() int {
	if h.Task() == Multiclass {
		return len(h.Classes)
	}
	return 1
}

// Width is the number of values in the head's prediction: 1, or a probability per class.
func (h *Head) Width() int { return max(1, len(h.Classes)) }

// PredictClass returns the index of the class that the head predicts for probabilities.
func (h *Head) PredictClass(probabilities []float64) int {
	if h.Threshold > 0 {
		if probabilities[h.Positive] >= h.Threshold {
			return h.Positive
		}
		return 1 - h.Positive
	}
	return argmax(probabilities)
}

func argmax(values []float64) int {
	best := 0
	for i, value := range values {
		if value > values[best] {
			best = i
		}
	}
	return best
}

// Apply calibrates or clamps an averaged prediction in place, and reports whether it was clamped.
func (h *Head) Apply(prediction []float64) (clamped bool) {
	if h.NonNegative && prediction[0] < 0 {
		prediction[0] = 0
		return true
	}
	if h.InverseTemperature != 0 && len(prediction) == 2 { // Only the odds matter, which takes one power in place of two.
		odds := math.Exp(h.InverseTemperature * math.Log(max(prediction[1], MinProbability)/max(prediction[0], MinProbability)))
		prediction[0], prediction[1] = 1/(1+odds), odds/(1+odds)
	} else if h.InverseTemperature != 0 {
		sum := 0.0
		for class, p := range prediction {
			prediction[class] = math.Exp(h.InverseTemperature * math.Log(max(p, MinProbability)))
			sum += prediction[class]
		}
		for class := range prediction {
			prediction[class] /= sum
		}
	}
	return false
}

// Validate checks the head against its target column.
func (h *Head) Validate(column *features.Column) error {
	isClass := column.Kind == features.Category
	switch {
	case h.Target != column.Name || (isClass && len(h.Classes) < 2) || !slices.Equal(h.Classes, column.Levels):
		return fmt.Errorf("name or classes differ from those of target column %q", column.Name)
	case !(h.InverseTemperature >= 0 && h.InverseTemperature <= maxInverseTemperature) || (h.InverseTemperature != 0 && !isClass):
		return fmt.Errorf("inverse temperature %v is invalid for a %s head", h.InverseTemperature, h.Task())
	case h.NonNegative && isClass:
		return errors.New("non_negative is set on a classification head")
	case !(h.Threshold >= 0 && h.Threshold <= 1) || h.Positive < 0 || h.Positive > 1 || (h.Threshold != 0 && h.Task() != Binary):
		return fmt.Errorf("threshold %v or positive class %d is invalid for a %s head", h.Threshold, h.Positive, h.Task())
	case h.Prior != nil && (len(h.Prior) != h.Width() || !mathx.IsFinite(h.Prior...)):
		return fmt.Errorf("prior has %d values, expected %d finite ones", len(h.Prior), h.Width())
	case h.Conformal != nil && (isClass || !h.Conformal.isValid()):
		return errors.New("conformal intervals are malformed")
	}
	return nil
}
