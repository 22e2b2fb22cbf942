package screening

import "math"

// An Offset predicts a target as a sum of step functions of numbers. Target encoding subtracts it,
// so that the few rows of a key are not dominated by those numbers' effects.
type Offset []stepFunction

type stepFunction struct {
	number  int
	borders []float64
	values  []float64 // for each result of findBin
}

// Predict returns the offset of a row, given a function that returns its value of Table.Numbers[number].
func (o Offset) Predict(getNumber func(number int) float64) (sum float64) {
	for i := range o {
		sum += o[i].values[findBin(o[i].borders, getNumber(o[i].number))]
	}
	return sum
}

// FitOffset fits target, which has NaN where it is missing, on the given Table.Numbers by backfitting.
func (t *Table) FitOffset(target []float64, numbers []int) Offset {
	const passCount, minBinRows, maxBinCount = 3, 100, 32
	offset, bins := make(Offset, len(numbers)), make([][]uint8, len(numbers))
	for i, number := range numbers {
		values := t.Numbers[number]
		borders := findBorders(len(values), min(max(len(values)/minBinRows, 2), maxBinCount), func(row int) float64 { return values[row] })
		offset[i], bins[i] = stepFunction{number, borders, make([]float64, len(borders)+1)}, make([]uint8, len(values))
		for row, value := range values {
			bins[i][row] = uint8(findBin(borders, value))
		}
	}
	residuals := append([]float64(nil), target...)
	for range passCount {
		for i, f := range offset {
			sums := make([]groupSums, len(f.values))
			for row, bin := range bins[i] {
				if !math.IsNaN(residuals[row]) {
					sums[bin].count, sums[bin].sum = sums[bin].count+1, sums[bin].sum+residuals[row]
				}
			}
			for bin := range sums {
				sums[bin].sum /= sums[bin].count + priorWeight
				f.values[bin] += sums[bin].sum
			}
			for row, bin := range bins[i] {
				residuals[row] -= sums[bin].sum
			}
		}
	}
	return offset
}
