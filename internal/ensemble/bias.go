package ensemble

import (
	"math"
	"slices"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/nn"
)

// Networks that stop early, and above all those that learn log(1 + y), do not predict the mean
// on average. Each family is shifted so that its out-of-fold predictions add up to the labels.
// In log space that is Duan's smearing estimate.

// biasCorrection is one family's, for one regression target. It is added to the target's center.
// Each encoder decides from its own rows whether to take the logarithm, so a family may need both shifts.
type biasCorrection struct{ shift, logShift float64 }

func (c biasCorrection) apply(prediction float64, isLog bool) float64 {
	if isLog {
		return (prediction+1)*math.Exp(c.logShift) - 1
	}
	return prediction + c.shift
}

// correctsBias reports whether target t is predicted as a mean.
func (w *Work) correctsBias(t int) bool {
	target := &w.Targets[t]
	return w.Revision >= 2 && w.Calibrate && target.Head.Classes == nil && !target.LogError && target.Loss == nn.Squared && target.OutputActivation == nn.Identity
}

// fitBias fits target t's correction to the predictions, [fold][rows], of one family's results.
func (w *Work) fitBias(t int, results []*train.Result, predictions [][]float64) biasCorrection {
	fitShift := func(isLog bool) (shift float64) {
		var totalWeight, labelSum, predictionSum float64
		for fold, values := range predictions {
			if values != nil && results[fold].Encoder.Targets[t].Log == isLog {
				w.ForEachLabel(&w.Folds[fold], t, func(row int, label, weight float64) {
					totalWeight, labelSum, predictionSum = totalWeight+weight, labelSum+weight*label, predictionSum+weight*values[row]
				})
			}
		}
		switch {
		case isLog:
			shift = math.Log((labelSum + totalWeight) / (predictionSum + totalWeight))
		case len(w.Folds) > 1 && !w.isForecast: // The mean residual of a single or later fold is mostly noise or drift.
			shift = (labelSum - predictionSum) / totalWeight
		}
		if !mathx.IsFinite(shift) {
			return 0
		}
		return shift
	}
	return biasCorrection{shift: fitShift(false), logShift: fitShift(true)}
}

// fitRefitBias fits a refit's corrections to its own predictions for the validation rows. Most of a
// network's bias is random, so the corrections of its family's other members do not carry over.
func (w *Work) fitRefitBias(refit *train.Result, member train.Member) ([]biasCorrection, error) {
	heads := w.Heads()
	corrections, predictions := make([]biasCorrection, len(heads)), make([][]float64, len(w.Folds))
	for t := range heads {
		if !w.correctsBias(t) {
			continue
		}
		targetPredictions := make([][]float64, len(w.Folds))
		for fold := range w.Folds {
			if predictions[fold] == nil {
				var err error
				if predictions[fold], err = w.PredictFold(member, &w.Folds[fold], w.Threads); err != nil {
					return nil, err
				}
			}
			targetPredictions[fold] = mathx.Strided(predictions[fold], heads.Offset(t), heads.Width())
		}
		corrections[t] = w.fitBias(t, slices.Repeat([]*train.Result{refit}, len(w.Folds)), targetPredictions)
	}
	return corrections, nil
}

// withCorrections returns the member with its targets' centers shifted.
func withCorrections(member train.Member, corrections []biasCorrection) train.Member {
	if !slices.ContainsFunc(corrections, func(c biasCorrection) bool { return c != biasCorrection{} }) {
		return member
	}
	encoder := *member.Encoder
	encoder.Targets = slices.Clone(encoder.Targets)
	for t, c := range corrections {
		if target := &encoder.Targets[t]; target.Log {
			target.Center += c.logShift
		} else {
			target.Center += c.shift
		}
	}
	member.Encoder = &encoder
	return member
}
