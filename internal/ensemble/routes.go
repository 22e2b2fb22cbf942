package ensemble

import (
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/train"
)

// A route is the set of a continued model's members that predicts a row: 0 for the members' own
// weights, and i+1 for those of fallback i. Each route is fine-tuned on the evidence of its own rows.

// SetContinuation makes the work fine-tune a model. The folds must be set.
func (w *Work) SetContinuation(c *Continuation) error {
	w.Continuation, c.routes, c.intervalScales = c, make([][]int, len(w.Folds)), make([][]float64, len(w.Folds))
	return w.ValidationData().ForEachBlock(func(first int, b *features.Block) error {
		for fold := range w.Folds {
			for row := range b.RowCount {
				if !w.Folds[fold].Validation.Contains(first + row) {
					continue
				}
				c.routes[fold] = append(c.routes[fold], c.Fallbacks.FindWeights(b, row)+1)
				for t := range w.Targets {
					c.intervalScales[fold] = append(c.intervalScales[fold], c.Fallbacks.FindIntervalScale(b, row, t))
				}
			}
		}
		return nil
	})
}

// listRouteWeights returns each route's weights for families, normalized. They are all zero if
// the route uses none of them.
func (w *Work) listRouteWeights(families [][]*train.Result) [][]float64 {
	weights := [][]float64{w.FamilyWeights}
	for _, fallback := range w.Continuation.Fallbacks {
		weights = append(weights, fallback.Weights)
	}
	for route, all := range weights {
		weights[route] = make([]float64, len(families))
		total := 0.0
		for f := 0; f < len(families) && all != nil; f++ {
			weights[route][f] = all[families[f][0].Job.Family]
			total += weights[route][f]
		}
		for f := 0; f < len(families) && total > 0; f++ {
			weights[route][f] /= total
		}
	}
	return weights
}

// findRoute returns the first route that gives a family any weight, or 0.
func findRoute(routeWeights [][]float64, family int) int {
	return max(0, slices.IndexFunc(routeWeights, func(weights []float64) bool { return weights[family] > 0 }))
}

// findMostCommonRoute returns the route of the most validation rows.
func (c *Continuation) findMostCommonRoute() int {
	counts := make([]int, len(c.Fallbacks)+1)
	for _, routes := range c.routes {
		for _, route := range routes {
			counts[route]++
		}
	}
	return slices.Index(counts, slices.Max(counts))
}
