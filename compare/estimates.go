package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/lamina/lamina/metrics"
)

// An estimate is a score with each row's influence: the score's derivative with respect to the log of
// the row's weight. The sum of their squares estimates its variance (the infinitesimal jackknife), and two
// models' influences subtract row by row. An undefined score is NaN.
type estimate struct {
	value     float64
	influence []float64
}

func estimateMean(rows []outcome, of func(outcome) float64) estimate {
	m, totalWeight := estimate{influence: make([]float64, len(rows))}, 0.0
	for i, o := range rows {
		m.influence[i] = of(o)
		m.value += o.weight * m.influence[i]
		totalWeight += o.weight
	}
	m.value /= totalWeight
	for i, v := range m.influence {
		m.influence[i] = rows[i].weight * (v - m.value) / totalWeight
	}
	return m
}

// sqrt takes the square root in place.
func (m estimate) sqrt() estimate {
	if m.value = math.Sqrt(m.value); m.value > 0 {
		for i := range m.influence {
			m.influence[i] /= 2 * m.value
		}
	}
	return m
}

func square(x float64) float64 { return x * x }

func indicator(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (t *targetPair) estimateRegressionMetrics(rows []outcome) map[string]estimate {
	squared := estimateMean(rows, func(o outcome) float64 { return square(o.prediction - o.label) })
	center := estimateMean(rows, func(o outcome) float64 { return o.label }).value
	variance := estimateMean(rows, func(o outcome) float64 { return square(o.label - center) })
	r2 := estimate{1 - squared.value/variance.value, variance.influence}
	for i, influence := range variance.influence {
		r2.influence[i] = ((1-r2.value)*influence - squared.influence[i]) / variance.value
	}
	estimates := map[string]estimate{
		"r2": r2, "rmse": squared.sqrt(),
		"mae":   estimateMean(rows, func(o outcome) float64 { return math.Abs(o.prediction - o.label) }),
		"rmsle": estimateMean(rows, func(o outcome) float64 { return square(math.Log1p(o.prediction) - math.Log1p(o.label)) }).sqrt(),
	}
	if t.quantile > 0 {
		estimates["pinball"] = estimateMean(rows, func(o outcome) float64 { return metrics.RowPinballLoss(o.prediction-o.label, t.quantile) })
	}
	if t.heads[0].Conformal != nil && t.heads[1].Conformal != nil {
		estimates[coverageMetric] = estimateMean(rows, func(o outcome) float64 { return indicator(o.isCovered) })
	}
	return estimates
}

func (t *targetPair) estimateClassificationMetrics(rows []outcome) map[string]estimate {
	estimates := map[string]estimate{"accuracy": estimateMean(rows, func(o outcome) float64 { return indicator(o.prediction == o.label) })}
	rows = slices.DeleteFunc(rows, func(o outcome) bool { return o.label < 0 })
	estimates["log_loss"] = estimateMean(rows, func(o outcome) float64 { return metrics.RowLogLoss(o.labelProbability) })

	classes := make([]classCounts, len(t.labels))
	for _, o := range rows {
		classes[int(o.label)].actual += o.weight
		classes[int(o.prediction)].predicted += o.weight
		classes[int(o.label)].correct += o.weight * indicator(o.prediction == o.label)
	}
	estimates["balanced_accuracy"] = estimateMacroAverage(rows, classes, -1, 0)
	if len(classes) > 2 {
		estimates["f1"] = estimateMacroAverage(rows, classes, -1, 1)
		return estimates
	}
	positive := t.heads[0].Positive
	estimates["f1"] = estimateMacroAverage(rows, classes, positive, 1)
	estimates["roc_auc"], estimates["average_precision"] = estimateRankingMetrics(rows, float64(positive), classes[positive].actual)
	return estimates
}

type classCounts struct{ actual, predicted, correct float64 }

// estimateMacroAverage averages (1+k) correct / (actual + k predicted) over the classes where it is
// defined, or takes only the class with index only. That is recall for k = 0, and F1 for k = 1.
func estimateMacroAverage(rows []outcome, classes []classCounts, only int, k float64) estimate {
	m, counted := estimate{influence: make([]float64, len(rows))}, 0.0
	scores, sizes := make([]float64, len(classes)), make([]float64, len(classes))
	for class, c := range classes {
		sizes[class] = math.Inf(1) // A class that is left out gives no influence.
		if size := c.actual + k*c.predicted; size > 0 && (only < 0 || class == only) {
			scores[class], sizes[class] = (1+k)*c.correct/size, size
			m.value += scores[class]
			counted++
		}
	}
	m.value /= counted
	for i, o := range rows {
		label, prediction := int(o.label), int(o.prediction)
		m.influence[i] = o.weight * (((1+k)*indicator(label == prediction)-scores[label])/sizes[label] - k*scores[prediction]/sizes[prediction]) / counted
	}
	return m
}

// estimateRankingMetrics gives the area under the ROC curve, whose influences are DeLong's, and the average precision.
func estimateRankingMetrics(rows []outcome, positive, positives float64) (area, precision estimate) {
	type ranked struct {
		score float64
		row   int
	}
	type tie struct { // rows of one score
		rows                []ranked
		positives, weight   float64
		hitsSoFar, allSoFar float64 // at this score or above
	}
	order := make([]ranked, len(rows))
	for i, o := range rows {
		order[i] = ranked{o.positiveProbability, i}
	}
	slices.SortFunc(order, func(a, b ranked) int { return cmp.Compare(b.score, a.score) })
	var ties []tie
	var t tie
	negatives := -positives
	for _, o := range rows {
		negatives += o.weight
	}
	// The fraction of negatives that a tie's positives outrank, counting tied negatives as half.
	outrankedFraction := func(t tie) float64 {
		return 1 - (t.allSoFar-t.hitsSoFar-(t.weight-t.positives)/2)/negatives
	}
	for start, end := 0, 0; start < len(order); start = end {
		for t.positives, t.weight = 0, 0; end < len(order) && order[end].score == order[start].score; end++ {
			o := &rows[order[end].row]
			t.positives, t.weight = t.positives+o.weight*indicator(o.label == positive), t.weight+o.weight
		}
		t.rows, t.hitsSoFar, t.allSoFar = order[start:end], t.hitsSoFar+t.positives, t.allSoFar+t.weight
		ties = append(ties, t)
		area.value += t.positives * outrankedFraction(t) / positives
		precision.value += t.positives * t.hitsSoFar / t.allSoFar / positives
	}
	area.influence, precision.influence = make([]float64, len(rows)), make([]float64, len(rows))
	var hitEffect, countEffect float64 // a row's effect on the precision at this and lower scores
	for _, t := range slices.Backward(ties) {
		tiePrecision := t.hitsSoFar / t.allSoFar
		hitEffect += t.positives / t.allSoFar
		countEffect += t.positives * tiePrecision / t.allSoFar
		for _, r := range t.rows {
			if rows[r.row].label == positive {
				area.influence[r.row] = (outrankedFraction(t) - area.value) / positives
				precision.influence[r.row] = (tiePrecision - precision.value + hitEffect - countEffect) / positives
			} else {
				area.influence[r.row] = ((t.hitsSoFar-t.positives/2)/positives - area.value) / negatives
				precision.influence[r.row] = -countEffect / positives
			}
			area.influence[r.row] *= rows[r.row].weight
			precision.influence[r.row] *= rows[r.row].weight
		}
	}
	return area, precision
}
