package histogram

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/postprocess"
)

const (
	// falseAlarmRate bounds the probability that any variable of a fresh sample is reported as drifted.
	falseAlarmRate = 0.04
	// A significant change must also move this fraction of the rows. Predictions need more, because
	// no stored histogram is exactly that of the final model on unseen rows.
	minInputChange, minPredictionChange = 0.02, 0.05
	minValidationRowCount               = 300
)

// Comparison is one variable of the counted rows against its stored histogram.
type Comparison struct {
	Reference *Histogram
	Counts    []int
	// Distance is the total variation distance, less the part that sampling alone would give.
	Distance float64
	Drifted  bool
	// Change describes the most significant difference, if Drifted.
	Change string
}

// Compare returns a comparison for each input column and each target, by descending distance.
// An image or vector column is represented by its most distant statistic.
func (c *Counter) Compare() (inputs, predictions []Comparison) { return c.compare(0) }

// compare tests only the variables with at least minDistance.
func (c *Counter) compare(minDistance float64) (inputs, predictions []Comparison) {
	counts, binners := c.counts, c.reference.binners
	for i := range binners {
		b := &binners[i]
		comparison := b.compare(counts[:b.binCount()], falseAlarmRate/float64(len(binners)), minDistance)
		counts = counts[b.binCount():]
		switch last := len(inputs) - 1; {
		case b.head != nil:
			// Without enough out-of-fold predictions, drift cannot be told from overfitting.
			if sum(b.ValidationCounts) < minValidationRowCount && !slices.ContainsFunc(inputs, func(c Comparison) bool { return c.Drifted }) {
				comparison.Drifted, comparison.Change = false, ""
			}
			predictions = append(predictions, comparison)
		case last < 0 || inputs[last].Reference.Name != b.Name:
			inputs = append(inputs, comparison)
		case comparison.Drifted && !inputs[last].Drifted, comparison.Drifted == inputs[last].Drifted && comparison.Distance > inputs[last].Distance:
			inputs[last] = comparison
		}
	}
	for _, comparisons := range [][]Comparison{inputs, predictions} {
		slices.SortStableFunc(comparisons, func(a, b Comparison) int { return cmp.Compare(b.Distance, a.Distance) })
	}
	return inputs, predictions
}

// A binRange is the bins [first, end).
type binRange struct{ first, end int }

// listTestedRanges returns each bin and, of a number, the values on each side of each edge.
func (h *Histogram) listTestedRanges() (ranges []binRange) {
	for end := 2; end <= len(h.Edges); end++ {
		ranges = append(ranges, binRange{0, end}, binRange{end - 1, len(h.Edges) + 1})
	}
	for bin := range h.binCount() {
		ranges = append(ranges, binRange{bin, bin + 1})
	}
	return ranges
}

// compare applies Fisher's exact test to each range of bins, with the Bonferroni correction. A
// prediction must differ in the same direction from both of its histograms.
func (b *binner) compare(counts []int, significance, minDistance float64) Comparison {
	result := Comparison{Reference: b.Histogram, Counts: slices.Clone(counts), Distance: 1}
	references, minChange := [][]int{b.Counts}, minInputChange
	if b.ValidationCounts != nil {
		references = append(references, b.ValidationCounts)
	}
	if b.head != nil {
		minChange = minPredictionChange
	}
	for _, reference := range references {
		result.Distance = min(result.Distance, measureDistance(reference, counts))
	}
	if result.Distance < minDistance {
		return result
	}
	ranges, total, maxEffect := b.listTestedRanges(), sum(counts), 0.0
	for _, r := range ranges {
		count, direction, effect := sum(counts[r.first:r.end]), 0.0, 1.0
		for _, reference := range references {
			referenceCount, referenceTotal := sum(reference[r.first:r.end]), sum(reference)
			change := float64(count)/float64(total) - float64(referenceCount)/float64(referenceTotal)
			if !(math.Abs(change) >= minChange) || change*direction < 0 ||
				!isSignificant(count, total, referenceCount, referenceTotal, significance/float64(len(ranges))) {
				effect = 0
				break
			}
			direction, effect = change, min(effect, math.Abs(change))
		}
		if direction > 0 { // Of equal changes, an increase is the clearer to describe.
			effect *= 1.001
		}
		if effect > maxEffect {
			result.Drifted, maxEffect = true, effect
			result.Change = fmt.Sprintf("%s %s, was %s", formatPercent(count, total), b.describeRange(r), formatPercent(sum(b.Counts[r.first:r.end]), sum(b.Counts)))
		}
	}
	return result
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

func formatPercent(count, total int) string {
	return strconv.FormatFloat(100*float64(count)/float64(total), 'f', 0, 64) + "%"
}

func (b *binner) describeRange(r binRange) string {
	label := b.LabelBins(r.first, r.end)
	switch {
	case r.end == b.binCount():
	case b.Statistic != "":
		return "with " + string(b.Statistic) + " " + label
	case b.head != nil && b.head.Task() == postprocess.Binary:
		return fmt.Sprintf("with probability of %q %s", b.head.Classes[b.head.Positive], label)
	case r.first < len(b.Levels):
		return strconv.Quote(phrase.Truncate(label, 40))
	}
	return label
}

// LabelBins returns a label for the values in the bins [first, end).
func (h *Histogram) LabelBins(first, end int) string {
	format := func(edge float64) string {
		if size := math.Abs(edge); size == 0 || size >= 1e-4 && size < 1e15 {
			return strconv.FormatFloat(edge, 'f', -1, 64)
		}
		return strconv.FormatFloat(edge, 'g', -1, 64)
	}
	switch {
	case end == h.binCount():
		return "missing"
	case first < len(h.Levels):
		return h.Levels[first]
	case len(h.Levels) > 0:
		return "other or unseen"
	case len(h.Edges) == 0:
		return "present"
	case first == 0:
		return "up to " + format(h.Edges[end-1])
	case end > len(h.Edges):
		return "above " + format(h.Edges[first-1])
	}
	low, high := h.Edges[first-1], h.Edges[end-1]
	if h.Integer {
		if low, high = math.Floor(low)+1, math.Floor(high); low == high {
			return "equal to " + format(low)
		}
	}
	return "from " + format(low) + " to " + format(high)
}

// measureDistance returns the total variation distance between two histograms, rescaled so that
// its expectation for two samples of one distribution maps to 0.
func measureDistance(a, b []int) float64 {
	totalA, totalB := float64(sum(a)), float64(sum(b))
	if totalA == 0 || totalB == 0 {
		return 0
	}
	var distance, noise float64
	for bin := range a {
		pooled := float64(a[bin]+b[bin]) / (totalA + totalB)
		distance += math.Abs(float64(a[bin])/totalA-float64(b[bin])/totalB) / 2
		// The mean absolute deviation of a normal, or of a count that is almost always zero.
		noise += min(math.Sqrt(2/math.Pi*pooled*(1-pooled)*(1/totalA+1/totalB)), 2*pooled*(1-pooled)) / 2
	}
	return min(max((distance-noise)/(1-noise), 0), 1)
}

// isSignificant reports whether count of total and otherCount of otherTotal differ by Fisher's
// exact test, with the one-sided probability doubled.
func isSignificant(count, total, otherCount, otherTotal int, significance float64) bool {
	k, n, otherK, otherN := float64(count), float64(total), float64(otherCount), float64(otherTotal)
	if k/n < otherK/otherN {
		k, otherK = n-k, otherN-otherK
	}
	probability := math.Exp(logChoose(n, k) + logChoose(otherN, otherK) - logChoose(n+otherN, k+otherK))
	tail := probability
	for ; k < n && otherK > 0 && 2*tail < significance && probability > 1e-9*tail; k, otherK = k+1, otherK-1 {
		probability *= (n - k) * otherK / ((k + 1) * (otherN - otherK + 1))
		tail += probability
	}
	return 2*tail < significance
}

func logChoose(n, k float64) float64 {
	all, _ := math.Lgamma(n + 1)
	chosen, _ := math.Lgamma(k + 1)
	rest, _ := math.Lgamma(n - k + 1)
	return all - chosen - rest
}
