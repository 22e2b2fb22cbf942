package ensemble

import (
	"math"
	"slices"

	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/postprocess"
)

// calibrate fits every head's temperature scaling, decision threshold and conformal intervals
// on out-of-fold predictions, and applies the heads to them in place. Each choice is also
// cross-fitted without each fold, for that fold's predictions. The temperature must also suit
// the predictions of the fallbacks, which it leaves as they are.
func (w *Work) calibrate(heads postprocess.Heads, predictions [][]float64, fallbacks []*OutOfFold) (_ *OutOfFold, err error) {
	out := &OutOfFold{work: w, predictions: predictions, heads: heads}
	for range predictions {
		out.foldHeads = append(out.foldHeads, slices.Clone(heads))
	}
	crossFit := func(t int, fitHead func(h *postprocess.Head, excludedFold int)) {
		fitHead(&heads[t], train.NoFold)
		for fold := range predictions {
			fitHead(&out.foldHeads[fold][t], fold)
		}
	}
	for t := range heads {
		target := &w.Targets[t]
		if w.Calibrate && train.IsCrossEntropy(target.Loss) {
			losses := w.computeTemperatureLosses(predictions, t)
			var fallbackLosses temperatureLosses
			for _, fallback := range fallbacks {
				fallbackLosses = append(fallbackLosses, fallback.work.computeTemperatureLosses(fallback.predictions, t)...)
			}
			crossFit(t, func(h *postprocess.Head, excludedFold int) {
				h.InverseTemperature = losses.selectBest(excludedFold, fallbackLosses)
			})
		}
		out.applyHead(t)
		if isRegression(heads[t]) {
			if heads[t].Conformal, err = w.fitIntervals(w.listResiduals(predictions, t)); err != nil {
				return nil, err
			}
		}
		if target.Threshold.IsFitted() {
			crossFit(t, func(h *postprocess.Head, excludedFold int) {
				h.Threshold = w.fitThreshold(predictions, t, excludedFold)
			})
		}
	}
	return out, nil
}

func (w *Work) fitThreshold(predictions [][]float64, t, excludedFold int) float64 {
	var isPositive []bool
	var probabilities, weights []float64
	class := w.Targets[t].Head.Positive
	for fold := range predictions {
		if includesFold(fold, excludedFold, len(predictions)) {
			w.ForEachPrediction(&w.Folds[fold], predictions[fold], t, func(prediction []float64, label, weight float64) {
				isPositive, probabilities = append(isPositive, int(label) == class), append(probabilities, prediction[class])
				weights = append(weights, w.ExtractRowWeight(t, label, weight))
			})
		}
	}
	rule, curve := w.Targets[t].Threshold, metrics.WeightedCurve(isPositive, probabilities, weights)
	if w.Revision < 2 {
		return rule.Fit(curve)
	}
	return rule.Smooth(rule.Fit(curve), curve)
}

const (
	// The inverse temperatures tried are 2^(i/temperatureSteps), from a half to two.
	temperatureSteps = 10
	// temperaturePriorStdDev is the prior on the log of the temperature, which keeps small tables near 1.
	temperaturePriorStdDev = 0.15
)

func inverseTemperatureAt(index int) float64 {
	return math.Exp2(float64(index-temperatureSteps) / temperatureSteps)
}

// temperatureLosses has each fold's total log loss at each inverse temperature.
type temperatureLosses [][2*temperatureSteps + 1]float64

func (w *Work) computeTemperatureLosses(predictions [][]float64, t int) temperatureLosses {
	var grid [2*temperatureSteps + 1]float64
	for i := range grid {
		grid[i] = inverseTemperatureAt(i)
	}
	losses, logits := make(temperatureLosses, len(predictions)), make([]float64, 0, w.Targets[t].Head.Width())
	for fold := range predictions {
		w.ForEachPrediction(&w.Folds[fold], predictions[fold], t, func(prediction []float64, label, weight float64) {
			logits = logits[:0]
			for class, probability := range prediction {
				// Negligible classes would cost most of the time when there are many.
				if probability > 1e-5 || class == int(label) {
					logits = append(logits, math.Log(max(probability, postprocess.MinProbability)))
				}
			}
			labelLogit := math.Log(max(prediction[int(label)], postprocess.MinProbability))
			for i, inverseTemperature := range grid {
				sum := 0.0
				for _, logit := range logits {
					sum += math.Exp(inverseTemperature * logit)
				}
				losses[fold][i] += weight * (math.Log(sum) - inverseTemperature*labelLogit)
			}
		})
	}
	return losses
}

// selectBest returns the maximum a posteriori inverse temperature without excludedFold, or 0 if that is 1.
func (losses temperatureLosses) selectBest(excludedFold int, others temperatureLosses) float64 {
	best, minLoss := 1.0, math.Inf(1)
	for i := range losses[0] {
		z := math.Log(inverseTemperatureAt(i)) / temperaturePriorStdDev
		loss := z * z / 2
		for fold := range losses {
			if includesFold(fold, excludedFold, len(losses)) {
				loss += losses[fold][i]
			}
		}
		for _, other := range others {
			loss += other[i]
		}
		if loss < minLoss {
			best, minLoss = inverseTemperatureAt(i), loss
		}
	}
	if best == 1 {
		return 0
	}
	return best
}
