package postprocess

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/metrics"
)

func TestCostThresholdIsNearTheBayesThreshold(t *testing.T) {
	rule := testutil.Must(ParseThresholdRule("cost=1:50"))
	for seed := range uint64(10) {
		r := rand.New(rand.NewPCG(seed, 1))
		labels, scores := make([]bool, 6000), make([]float64, 6000)
		for i := range labels {
			odds := math.Exp(2*r.NormFloat64() - 6)
			// The scores have three times the true odds, as after class weights.
			labels[i], scores[i] = r.Float64() < odds/(1+odds), 3*odds/(1+3*odds)
		}
		curve := metrics.Curve(labels, scores)
		threshold := rule.Smooth(rule.Fit(curve), curve)
		if ratio := threshold / (1 - threshold) / (3.0 / 50); ratio < 0.6 || ratio > 1.6 {
			t.Errorf("seed %d: the threshold is %v", seed, threshold)
		}
	}
}

func TestAChanceGapInThePositivesDoesNotMoveACostThreshold(t *testing.T) {
	rule := testutil.Must(ParseThresholdRule("cost=1:50"))
	r := rand.New(rand.NewPCG(1, 1))
	labels, scores := make([]bool, 6000), make([]float64, 6000)
	for i := range labels {
		odds := math.Exp(2*r.NormFloat64() - 6)
		scores[i] = odds / (1 + odds)
		labels[i] = r.Float64() < scores[i] && (scores[i] < 0.02 || scores[i] > 0.027)
	}
	curve := metrics.Curve(labels, scores)
	if fitted := rule.Fit(curve); fitted < 0.027 || rule.Smooth(fitted, curve) >= 0.027 {
		t.Errorf("the fitted threshold %v is smoothed to %v, expected one below the end of the gap at 0.027", fitted, rule.Smooth(fitted, curve))
	}
}
