// Package metrics scores predictions, with the definitions of scikit-learn.
//
// The functions take whole slices, which must be of equal length, and return NaN for a score that the
// data leaves undefined. [Regression] and [Classification] take a row at a time in bounded memory, and
// leave an undefined score out.
package metrics

import "math"

// Regression accumulates scores of numeric predictions. The zero value is ready to use.
type Regression struct {
	// Quantile, if between 0 and 1, is the quantile that is predicted. Scores then include "pinball".
	Quantile float64

	totalWeight, pinballLoss                     float64
	squaredError, absoluteError, squaredLogError float64
	labelMean, labelSumOfSquares                 float64 // by Welford's method
}

// Add counts one row.
func (r *Regression) Add(label, prediction float64) { r.AddWeighted(label, prediction, 1) }

// AddWeighted counts one row as weight rows. weight is 0 or more.
func (r *Regression) AddWeighted(label, prediction, weight float64) {
	if weight == 0 {
		return
	}
	r.totalWeight += weight
	residual := prediction - label
	r.squaredError += weight * residual * residual
	r.absoluteError += weight * math.Abs(residual)
	r.pinballLoss += weight * RowPinballLoss(residual, r.Quantile)
	logResidual := math.NaN()
	if label > -1 && prediction > -1 {
		logResidual = math.Log1p(prediction) - math.Log1p(label)
	}
	r.squaredLogError += weight * logResidual * logResidual
	offset := label - r.labelMean
	r.labelMean += weight * offset / r.totalWeight
	r.labelSumOfSquares += weight * offset * (label - r.labelMean)
}

// Scores returns those of "pinball", "rmse", "mae", "rmsle" and "r2" that are defined.
func (r *Regression) Scores() map[string]float64 {
	scores := map[string]float64{
		"rmse":  math.Sqrt(r.squaredError / r.totalWeight),
		"mae":   r.absoluteError / r.totalWeight,
		"rmsle": math.Sqrt(r.squaredLogError / r.totalWeight),
		"r2":    1 - r.squaredError/r.labelSumOfSquares,
	}
	if r.Quantile > 0 {
		scores["pinball"] = r.pinballLoss / r.totalWeight
	}
	return dropUndefined(scores)
}

// RowPinballLoss is the quantile loss of residual, which is the prediction minus the label.
func RowPinballLoss(residual, quantile float64) float64 {
	return max(-quantile*residual, (1-quantile)*residual)
}

// RMSE is the root of the mean squared error.
func RMSE(labels, predictions []float64) float64 { return regressionScore("rmse", labels, predictions) }

// MAE is the mean absolute error.
func MAE(labels, predictions []float64) float64 { return regressionScore("mae", labels, predictions) }

// RMSLE is the RMSE of log(1+x). It is undefined if any value is -1 or less.
func RMSLE(labels, predictions []float64) float64 {
	return regressionScore("rmsle", labels, predictions)
}

// R2 is the fraction of the labels' variance that the predictions explain. It is undefined for constant labels.
func R2(labels, predictions []float64) float64 { return regressionScore("r2", labels, predictions) }

func regressionScore(name string, labels, predictions []float64) float64 {
	var r Regression
	for i, t := range labels {
		r.Add(t, predictions[i])
	}
	if score, ok := r.Scores()[name]; ok {
		return score
	}
	return math.NaN()
}

func dropUndefined(scores map[string]float64) map[string]float64 {
	for name, score := range scores {
		if math.IsNaN(score) || math.IsInf(score, 0) {
			delete(scores, name)
		}
	}
	return scores
}

// meanOfDefined averages score(0) to score(n-1), skipping NaN.
func meanOfDefined(n int, score func(int) float64) float64 {
	var sum, count float64
	for i := range n {
		if s := score(i); !math.IsNaN(s) {
			sum += s
			count++
		}
	}
	return sum / count
}

// ratioOrZero is a / b, or 0 if b is 0.
func ratioOrZero(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}
