package histogram

import (
	"math"
	"math/rand/v2"

	"github.com/lamina/lamina/features"
)

// FillRows gives the numbers and categories of b their training distributions, independently of
// each other, by Latin hypercube sampling. It leaves any cell that a histogram does not locate.
func (r *Reference) FillRows(b *features.Block, random *rand.Rand) {
	for i := range r.binners {
		binner := &r.binners[i]
		if binner.column == nil {
			continue
		}
		for row, stratum := range random.Perm(b.RowCount) {
			cells := r.schema.SliceInputs(b, row, 1)
			bin, fraction := binner.findQuantile((float64(stratum) + 0.5) / float64(b.RowCount))
			switch binner.column.Kind {
			case features.Number:
				binner.setNumber(&cells.Numbers[binner.column.Slot], bin, fraction)
			case features.Category:
				level := binner.drawLevel(bin, random)
				if cells.Levels[binner.column.Slot] = level; level >= 0 && binner.column.NGrams {
					cells.Texts[binner.column.TextSlot] = binner.column.Levels[level]
				}
			case features.Date, features.Image, features.Text, features.Vector, features.Ignore:
			}
		}
	}
}

// findQuantile returns the bin at quantile q of the counts, and how far into that bin q lies.
func (h *Histogram) findQuantile(q float64) (bin int, fraction float64) {
	rank := q * float64(sum(h.Counts))
	for ; bin < len(h.Counts)-1 && rank >= float64(h.Counts[bin]); bin++ {
		rank -= float64(h.Counts[bin])
	}
	return bin, rank / float64(max(h.Counts[bin], 1))
}

func (b *binner) setNumber(cell *float64, bin int, fraction float64) {
	last := len(b.Edges) - 1
	switch {
	case bin == b.binCount()-1:
		*cell = math.NaN()
	case last < 0:
	case bin == 0: // The extremes would be outliers, so the outer bins are narrow.
		*cell = b.Edges[0]
	case bin > last:
		*cell = math.Nextafter(b.Edges[last], math.Inf(1))
	default:
		*cell = b.Edges[bin-1]*(1-fraction) + b.Edges[bin]*fraction
	}
	if b.Integer {
		*cell = math.Ceil(*cell)
	}
}

func (b *binner) drawLevel(bin int, random *rand.Rand) int32 {
	switch levelCount := len(b.column.Levels); {
	case bin < len(b.Levels):
		return b.column.LevelIndex(b.Levels[bin])
	case bin > len(b.Levels):
		return features.MissingLevel
	case levelCount > len(b.Levels):
		return int32(random.IntN(levelCount))
	}
	return features.UnseenLevel
}
