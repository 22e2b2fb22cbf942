package ensemble

import (
	"cmp"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/split"
	"github.com/lamina/lamina/postprocess"
)

// residual is that of one validation row.
type residual struct {
	postprocess.Residual
	row int32
}

// listResiduals returns target t's residuals, fold by fold. Those of a continued model are relative
// to the interval scales of its fallbacks.
func (w *Work) listResiduals(predictions [][]float64, t int) (residuals []residual) {
	heads := w.Heads()
	for f, values := range predictions {
		fold := &w.Folds[f]
		w.ForEachLabel(fold, t, func(row int, label, _ float64) {
			prediction := values[row*heads.Width()+heads.Offset(t)]
			value := label - prediction
			if c := w.Continuation; c != nil {
				value /= c.intervalScales[f][row*len(heads)+t]
			}
			residuals = append(residuals, residual{postprocess.Residual{Prediction: prediction, Value: value}, fold.Rows[row]})
		})
	}
	return residuals
}

func fitConformal(residuals []residual) *postprocess.Conformal {
	plain := make([]postprocess.Residual, len(residuals))
	for i, r := range residuals {
		plain[i] = r.Residual
	}
	return postprocess.FitConformal(plain)
}

// fitIntervals fits conformal intervals whose width follows the prediction and the inputs.
func (w *Work) fitIntervals(residuals []residual) (*postprocess.Conformal, error) {
	conformal := fitConformal(residuals)
	if conformal == nil || w.Revision < 2 {
		return conformal, nil
	}
	factors, err := w.fitNoiseFactors(conformal, residuals)
	if err != nil || factors == nil {
		return conformal, err
	}
	if err := w.divideByFactors(residuals, factors); err != nil {
		return nil, err
	}
	if conformal = fitConformal(residuals); conformal != nil {
		conformal.Factors = factors
	}
	return conformal, nil
}

// divideByFactors sorts residuals by row, and divides each by its row's factors.
func (w *Work) divideByFactors(residuals []residual, factors []postprocess.NoiseFactor) error {
	slices.SortFunc(residuals, func(a, b residual) int { return cmp.Compare(a.row, b.row) })
	heads, scale := postprocess.Heads{{Conformal: &postprocess.Conformal{Factors: factors}}}, make([]float64, 1)
	return w.ValidationData().ForEachBlock(func(first int, b *features.Block) error {
		for ; len(residuals) > 0 && int(residuals[0].row) < first+b.RowCount; residuals = residuals[1:] {
			heads.WriteIntervalScales(scale, nil, b, int(residuals[0].row)-first)
			residuals[0].Value /= scale[0]
		}
		return nil
	})
}

const (
	maxNoiseRows        = 20_000
	maxNoiseFactorCount = 6
	noiseBinCount       = 8
	minRowsPerNoiseBin  = 50
	// noisePriorWeight shrinks a bin's scale toward 1, as so many average rows would.
	noisePriorWeight = 5
)

// fitNoiseFactors fits a multiplicative model of the absolute residuals, by forward selection of
// the inputs whose bins differ significantly.
func (w *Work) fitNoiseFactors(conformal *postprocess.Conformal, residuals []residual) (factors []postprocess.NoiseFactor, err error) {
	if len(residuals) < 2*minRowsPerNoiseBin {
		return nil, nil
	}
	sizeOfRow := map[int32]float64{}
	for i := 0; i < len(residuals); i += len(residuals)/maxNoiseRows + 1 {
		sizeOfRow[residuals[i].row] = math.Abs(residuals[i].Value) / conformal.ScaleAt(residuals[i].Prediction)
	}
	sample, err := split.ReadSample(w.ValidationData(), true, func(row int) bool { _, ok := sizeOfRow[int32(row)]; return ok })
	if err != nil {
		return nil, err
	}
	sizes := make([]float64, len(sample.Rows))
	for i, row := range sample.Rows {
		sizes[i] = sizeOfRow[row]
	}
	limit := mathx.Quantile(slices.Sorted(slices.Values(sizes)), 0.995) // One outlier must not widen its whole bin.
	for i := range sizes {
		sizes[i] = min(sizes[i], limit)
	}
	var candidates []binnedColumn
	for _, column := range sample.Columns {
		// A trend in the noise need not continue, and the fallbacks cover later rows.
		if column.Kind != features.Date || column.Parts[column.Slot-column.Column.Slot] != features.Trend {
			candidates = append(candidates, newBinnedColumn(column))
		}
	}
	for len(factors) < maxNoiseFactorCount && len(candidates) > 0 {
		best, bestExcess := -1, 2*math.Log(float64(len(candidates))) // allows for the number of candidates
		var bestFactor postprocess.NoiseFactor
		for i := range candidates {
			if factor, excess := candidates[i].fitFactor(sizes); excess > bestExcess {
				best, bestExcess, bestFactor = i, excess, factor
			}
		}
		if best < 0 {
			break
		}
		for i, value := range candidates[best].Values {
			sizes[i] /= bestFactor.ScaleAt(value)
		}
		factors, candidates = append(factors, bestFactor), slices.Delete(candidates, best, best+1)
	}
	return factors, nil
}

// binnedColumn has a bin for each level, or for each quantile of a number, and a last one for missing values.
type binnedColumn struct {
	split.SampleColumn
	knots    []float64 // the median of each bin of a number
	bins     []int32   // of each row
	binCount int       // without the last
}

func newBinnedColumn(column split.SampleColumn) binnedColumn {
	c := binnedColumn{SampleColumn: column, binCount: len(column.Levels), bins: make([]int32, len(column.Values))}
	var upperBounds []float64
	if column.Kind != features.Category {
		sorted := slices.DeleteFunc(slices.Sorted(slices.Values(column.Values)), math.IsNaN)
		size := max(minRowsPerNoiseBin, len(sorted)/noiseBinCount)
		for c.knots = []float64{}; len(sorted) > 0; {
			end := min(size, len(sorted))
			// A frequent value gets a bin of its own, and other ties stay with their bin.
			if first, _ := slices.BinarySearch(sorted, sorted[end-1]); first >= minRowsPerNoiseBin/2 && first+size < len(sorted) && sorted[first+size] == sorted[first] {
				end = first
			}
			for end < len(sorted) && sorted[end] == sorted[end-1] {
				end++
			}
			c.knots, upperBounds, sorted = append(c.knots, sorted[end/2]), append(upperBounds, sorted[end-1]), sorted[end:]
		}
		c.binCount = len(c.knots)
	}
	for row, value := range column.Values {
		bin := c.binCount
		if column.Kind == features.Category && !math.IsNaN(value) {
			bin = int(value)
		} else if !math.IsNaN(value) {
			bin, _ = slices.BinarySearch(upperBounds, value)
		}
		c.bins[row] = int32(bin)
	}
	return c
}

// fitFactor returns each bin's relative mean size, and by how much their chi-squared statistic
// exceeds what chance gives.
func (c *binnedColumn) fitFactor(sizes []float64) (factor postprocess.NoiseFactor, excess float64) {
	sums, counts := make([]float64, c.binCount+1), make([]float64, c.binCount+1)
	var mean, meanSquare float64
	for row, size := range sizes {
		sums[c.bins[row]] += size
		counts[c.bins[row]]++
		mean, meanSquare = mean+size/float64(len(sizes)), meanSquare+size*size/float64(len(sizes))
	}
	scales, chiSquared, degrees := make([]float64, len(sums)), 0.0, -1.0
	for bin, count := range counts {
		scales[bin] = float64(float32((sums[bin]/mean + noisePriorWeight) / (count + noisePriorWeight)))
		if count > 0 {
			difference := sums[bin]/count - mean
			chiSquared, degrees = chiSquared+count*difference*difference/(meanSquare-mean*mean), degrees+1
		}
	}
	if degrees < 1 || c.binCount == 0 {
		return factor, 0
	}
	// Twice the degrees of freedom is what estimating the scales costs on new rows.
	excess = chiSquared - 2*degrees - 4*math.Sqrt(2*degrees)
	return postprocess.NoiseFactor{Column: c.Name, Slot: c.Slot, Knots: c.knots, Scales: scales[:c.binCount], Missing: scales[c.binCount]}, excess
}

// fitIntervalScale returns the factor, at least 1, by which head's 90% intervals must widen to cover residuals.
func (w *Work) fitIntervalScale(head *postprocess.Head, residuals []residual) (float64, error) {
	const coverage = 0.9
	if err := w.divideByFactors(residuals, head.Conformal.Factors); err != nil || len(residuals) == 0 {
		return 1, err
	}
	unbounded := postprocess.Head{Conformal: head.Conformal}
	ratios := make([]float64, len(residuals))
	for i, r := range residuals {
		low, high := unbounded.Interval(r.Prediction, 1, coverage)
		ratios[i] = math.Abs(r.Value) / max((high-low)/2, 1e-300)
	}
	slices.Sort(ratios)
	return min(max(mathx.Quantile(ratios, coverage), 1), math.MaxFloat32), nil
}
