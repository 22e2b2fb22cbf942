package train

import (
	"cmp"
	"math"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/metrics"
)

// ForEachLabel visits every validation row of fold that has a label for target t. The weight
// is the product of the target's, the row's and the class's.
func (s *Setup) ForEachLabel(fold *Fold, t int, visit func(row int, label, weight float64)) {
	target := &s.Targets[t]
	for row := range fold.Rows {
		label, weight := fold.Labels[row*len(s.Targets)+t], cmp.Or(target.Weight, 1)
		if math.IsNaN(label) {
			continue
		}
		if fold.Weights != nil {
			weight *= fold.Weights[row]
		}
		if target.ClassWeights != nil {
			weight *= target.ClassWeights[int(label)]
		}
		visit(row, label, weight)
	}
}

// ExtractRowWeight returns the row's factor of a weight from ForEachLabel, for scores and
// thresholds. Revision 1 counts their rows equally.
func (s *Setup) ExtractRowWeight(t int, label, weight float64) float64 {
	if s.Revision == 1 {
		return 1
	}
	target := &s.Targets[t]
	factor := cmp.Or(target.Weight, 1)
	if target.ClassWeights != nil {
		factor *= target.ClassWeights[int(label)]
	}
	return weight / factor
}

// ForEachPrediction is ForEachLabel with the target's part of each row of predictions.
func (s *Setup) ForEachPrediction(fold *Fold, predictions []float64, t int, visit func(prediction []float64, label, weight float64)) {
	stride, offset, width := len(predictions)/max(1, len(fold.Rows)), s.Heads().Offset(t), s.Targets[t].Head.Width()
	s.ForEachLabel(fold, t, func(row int, label, weight float64) { visit(predictions[row*stride+offset:][:width], label, weight) })
}

// OptimizesLoss is false when Metric counts decisions or ranks rows, and so is not a sum over rows.
func (s *Setup) OptimizesLoss() bool {
	metric := metrics.Get(s.Metric)
	return metric.Task != metrics.ClassificationTask || !metric.HigherIsBetter
}

// PredictFold returns a member's uncalibrated predictions for the validation rows of fold.
func (s *Setup) PredictFold(member Member, fold *Fold, threads int) ([]float64, error) {
	view, linearTerms, err := s.newValidationView(member.Encoder, fold)
	if err != nil {
		return nil, err
	}
	outputs, err := fit.Predict(member.Network, view, threads)
	if err != nil {
		return nil, err
	}
	return s.toPredictions(member.Encoder, outputs, linearTerms), nil
}

// ScoreFold returns a member's Snapshot.Scored for fold.
func (s *Setup) ScoreFold(member Member, fold *Fold, threads int) (scored []float64, err error) {
	predictions, err := s.PredictFold(member, fold, threads)
	if err == nil {
		_, _, scored = s.evaluate(fold, predictions)
	}
	return scored, err
}

// newValidationView returns the encoded validation rows of fold, and their linear terms for toPredictions.
func (s *Setup) newValidationView(encoder *features.Encoder, fold *Fold) (fit.Data, []float64, error) {
	view := s.ValidationData().NewView(encoder, fold.Validation.Contains, features.Augment{})
	linearTerms, err := view.ComputeLinearTerms()
	return view, linearTerms, err
}

// toPredictions unscales one member's outputs and adds linearTerms, which may be nil.
func (s *Setup) toPredictions(encoder *features.Encoder, outputs []float32, linearTerms []float64) []float64 {
	heads, outputCount := s.Heads(), 0
	for t := range heads {
		outputCount += heads[t].OutputCount()
	}
	predictions := make([]float64, len(outputs)/outputCount*heads.Width())
	copy(predictions, linearTerms)
	heads.Accumulate(len(outputs)/outputCount, predictions, outputs, encoder.Targets, 1)
	return predictions
}

// evaluate returns the mean loss of a fold's predictions, and the objective: the same, unless
// Metric is not the loss. Lower is better for both. For scored, see Snapshot.Scored.
func (s *Setup) evaluate(fold *Fold, predictions []float64) (loss, objective float64, scored []float64) {
	for t := range s.Targets {
		target, sum := &s.Targets[t], 0.0
		var classification *metrics.Classification
		if target.Head.Classes != nil && !s.OptimizesLoss() {
			classification = metrics.NewClassification(target.Head.Width(), target.Head.Positive)
		}
		s.ForEachPrediction(fold, predictions, t, func(prediction []float64, label, weight float64) {
			value := SelectScored(prediction, label)
			sum += weight * target.ComputeLoss(value, label)
			// A checkpoint stores float32 values in half the space.
			if s.Revision >= 2 && !target.Head.Precise && math.Abs(value) <= math.MaxFloat32 {
				value = float64(float32(value))
			}
			scored = append(scored, value)
			if classification != nil {
				classification.AddWeighted(int(label), target.Head.PredictClass(prediction), prediction, s.ExtractRowWeight(t, label, weight))
			}
		})
		mean := sum / float64(len(fold.Rows))
		loss += mean
		if classification != nil {
			mean = 1 - target.computeMetric(classification, s.Metric) + mean/1000 // The loss breaks ties.
		}
		objective += mean
	}
	return loss, objective, scored
}

// computeMetric reads a metric at the threshold that the target's rule would choose.
func (t *Target) computeMetric(classification *metrics.Classification, metric string) float64 {
	if metric == "f1" && t.Threshold.F1 {
		best := 0.0
		for _, point := range classification.Curve() {
			best = max(best, point.F1())
		}
		return best
	}
	return classification.Scores()[metric]
}
