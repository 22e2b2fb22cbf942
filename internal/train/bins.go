package train

import (
	"slices"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/thresholds"
	"github.com/lamina/lamina/nn"
)

// fitBins fits the piecewise-linear bins of each embedded number to the training rows. Up to
// half become narrow steps where the target jumps, which a smooth network is slow to find. The
// rest divide the column at its quantiles.
func fitBins(network *nn.Network, data fit.Data, targets []Target, revision int) error {
	spec := &network.Spec
	binCount := spec.Embedding.BinCount
	if binCount == 0 {
		return nil
	}
	columns, err := findSplits(data, spec.Embedding.Count, targets, revision)
	if err != nil {
		return err
	}
	slopes, offsets := network.Tensor("embedding.slope"), network.Tensor("embedding.offset")
	for c, column := range columns {
		bins := column.Splits[:min(len(column.Splits), binCount/2)]
		knots := quantileKnots(column.Sorted, binCount-len(bins))
		for k := 1; k < len(knots); k++ {
			bins = append(bins, thresholds.Interval{Low: knots[k-1], High: knots[k]})
		}
		clear(slopes[c*binCount:][:binCount])
		clear(offsets[c*binCount:][:binCount])
		for r, bin := range bins {
			// A width near float32's rounding would let the bin's position drift.
			width := max(bin.High-bin.Low, 1e-3)
			low := (bin.Low + bin.High - width) / 2
			slopes[c*binCount+r], offsets[c*binCount+r] = 1/width, -low/width
		}
	}
	return nil
}

// quantileKnots cuts sorted into at most binCount bins of about equal counts.
func quantileKnots(sorted []float32, binCount int) []float32 {
	if distinct := slices.Compact(slices.Clone(sorted)); len(distinct) <= binCount+1 {
		return distinct
	}
	knots := make([]float32, binCount+1)
	for k := range knots {
		knots[k] = sorted[k*(len(sorted)-1)/binCount]
	}
	return slices.Compact(knots)
}
