package postprocess

import (
	"math"
	"strconv"
	"strings"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/metrics"
)

// ThresholdRule says how to choose the decision threshold of a binary head. At most one kind is set.
type ThresholdRule struct {
	// Fixed is a threshold that needs no validation rows.
	Fixed float64
	// F1 maximizes the F1 score.
	F1                           bool
	recall                       float64
	falsePositive, falseNegative float64 // costs
}

// ParseThresholdRule reads a probability, "f1", "recall=R", "cost=FP:FN", or "" for no rule.
func ParseThresholdRule(text string) (rule ThresholdRule, err error) {
	parseNumber := func(text string, limit float64) float64 {
		v, parseErr := strconv.ParseFloat(text, 64)
		if parseErr != nil || !(v > 0 && v <= limit) {
			return math.NaN()
		}
		return v
	}
	switch kind, value, _ := strings.Cut(text, "="); {
	case text == "":
	case text == "f1":
		rule.F1 = true
	case kind == "recall":
		rule.recall = parseNumber(value, 1)
	case kind == "cost":
		positive, negative, _ := strings.Cut(value, ":")
		rule.falsePositive, rule.falseNegative = parseNumber(positive, math.MaxFloat32), parseNumber(negative, math.MaxFloat32)
	default:
		rule.Fixed = parseNumber(text, 1)
	}
	if !mathx.IsFinite(rule.Fixed, rule.recall, rule.falsePositive, rule.falseNegative) {
		return rule, errs.Configf("threshold", "threshold %q is not a probability above 0, f1, recall=R or cost=FP:FN (such as cost=1:5)", text)
	}
	return rule, nil
}

// IsFitted reports whether the threshold is chosen on validation rows.
func (r ThresholdRule) IsFitted() bool { return r.F1 || r.recall > 0 || r.falsePositive > 0 }

// Fit finds the rule's best point on curve, and returns a threshold halfway from
// there to the next score.
func (r ThresholdRule) Fit(curve []metrics.Point) float64 {
	if len(curve) == 0 {
		return 0.5
	}
	gain := func(p metrics.Point) float64 {
		switch {
		case r.F1:
			return p.F1()
		case r.recall > 0:
			return min(p.Recall(), r.recall)
		}
		return -r.falsePositive*p.FP - r.falseNegative*p.FN
	}
	allNegative := metrics.Point{Threshold: 1, FN: curve[0].TP + curve[0].FN, TN: curve[0].FP + curve[0].TN}
	best, nextScore := allNegative, curve[0].Threshold
	for i, point := range curve {
		if gain(point) > gain(best) {
			best, nextScore = point, 0
			if i+1 < len(curve) {
				nextScore = curve[i+1].Threshold
			}
		}
	}
	return max((best.Threshold+nextScore)/2, math.SmallestNonzeroFloat32)
}

// Smooth improves a threshold from Fit for a cost rule. The cheapest point of a curve with few
// positives is noisy, so it returns the Bayes threshold after Platt scaling instead, unless fitted
// costs less than that by two standard errors.
func (r ThresholdRule) Smooth(fitted float64, curve []metrics.Point) float64 {
	if r.falsePositive == 0 || len(curve) < 3 {
		return fitted
	}
	slope, intercept := fitPlattScaling(curve)
	smoothed := 1 / (1 + math.Exp(-(math.Log(r.falsePositive/r.falseNegative)-intercept)/slope))
	if !(slope > 0 && smoothed > 0) {
		return fitted
	}
	a, b := findPoint(curve, fitted), findPoint(curve, smoothed)
	falsePositives, falseNegatives := b.FP-a.FP, a.TP-b.TP
	// A score test: the variance if the rows between the thresholds break even. The observed
	// variance would be near 0 when they happen to include no positive.
	variance := r.falsePositive * r.falseNegative * (math.Abs(falsePositives) + math.Abs(falseNegatives))
	if r.falsePositive*falsePositives+r.falseNegative*falseNegatives > 2*math.Sqrt(variance) {
		return fitted
	}
	return smoothed
}

// findPoint returns the last point of curve at or above threshold, or one with no positive predictions.
func findPoint(curve []metrics.Point, threshold float64) (point metrics.Point) {
	for _, next := range curve {
		if next.Threshold < threshold {
			break
		}
		point = next
	}
	return point
}

// fitPlattScaling fits the log-odds of a positive label as a line in the log-odds of the score, by
// Newton's method. The result is NaN if that does not converge, as for separated classes.
func fitPlattScaling(curve []metrics.Point) (slope, intercept float64) {
	const maxIterations = 50
	for range maxIterations {
		var bySlope, byIntercept, xx, x1, ones float64
		var last metrics.Point
		for _, point := range curve {
			score := min(max(point.Threshold, MinProbability), 1-MinProbability)
			x, positives, total := math.Log(score/(1-score)), point.TP-last.TP, point.TP-last.TP+point.FP-last.FP
			p := 1 / (1 + math.Exp(-slope*x-intercept))
			residual, curvature := total*p-positives, total*p*(1-p)
			bySlope, byIntercept = bySlope+residual*x, byIntercept+residual
			xx, x1, ones, last = xx+curvature*x*x, x1+curvature*x, ones+curvature, point
		}
		determinant := xx*ones - x1*x1
		slopeStep, interceptStep := (ones*bySlope-x1*byIntercept)/determinant, (xx*byIntercept-x1*bySlope)/determinant
		if slope, intercept = slope-slopeStep, intercept-interceptStep; math.Abs(slopeStep)+math.Abs(interceptStep) < 1e-6 {
			return slope, intercept
		}
	}
	return math.NaN(), math.NaN()
}
