package features

import "math"

// weightedSum accumulates the residuals of a signal.
type weightedSum struct{ weight, sum float64 }

// keySums holds the sums of one statistic of a table, by key and inner fold.
type keySums [][innerFoldCount]weightedSum

const noFold = -1

// sumFolds returns each key's sum over all inner folds but excludedFold, which may be noFold.
func (k keySums) sumFolds(excludedFold int) []weightedSum {
	totals := make([]weightedSum, len(k))
	for key := range k {
		for fold, s := range k[key] {
			if fold != excludedFold {
				totals[key].weight += s.weight
				totals[key].sum += s.sum
			}
		}
	}
	return totals
}

// computeLogWeights returns log(1 + weight) for each key, and last 0 for an unknown key.
func (k keySums) computeLogWeights(excludedFold int) []float32 {
	values := make([]float32, len(k)+1)
	for key, total := range k.sumFolds(excludedFold) {
		values[key] = float32(math.Log1p(total.weight))
	}
	return values
}

// countCoveredRows returns the weight of the rows whose key also occurs in another inner fold.
func (k keySums) countCoveredRows() (count float64) {
	for key, total := range k.sumFolds(noFold) {
		for _, s := range k[key] {
			if s.weight < total.weight {
				count += s.weight
			}
		}
	}
	return count
}

// measure returns the mean and the standard deviation of values over rowCount rows, given the keys' counts.
func (k keySums) measure(values []float32, rowCount float64) (mean, stdDev float64) {
	squares := 0.0
	for key, total := range k.sumFolds(noFold) {
		value := float64(values[key])
		mean, squares = mean+float64(total.weight/rowCount*value), squares+float64(total.weight/rowCount*value*value)
	}
	return mean, chooseScale(math.Sqrt(squares - float64(mean*mean)))
}

// estimateBetweenVariance returns the variance of the keys' means about baselines. Sums in different
// folds have independent noise, so their products estimate it without bias.
func (k keySums) estimateBetweenVariance(baselines []float64) float64 {
	var products, pairWeight float64
	for key, total := range k.sumFolds(noFold) {
		for _, s := range k[key] {
			if other := total.weight - s.weight; s.weight > 0 {
				products += (s.sum - float64(s.weight*baselines[key])) * (total.sum - s.sum - float64(other*baselines[key])) / total.weight
				pairWeight += s.weight * other / total.weight
			}
		}
	}
	return products / pairWeight
}

// pairKeys are the keys of a table of two codes, with those codes' level counts.
type pairKeys struct {
	keys                    []int64
	firstCount, secondCount int
}

// fitMainEffects returns, for each key, the least-squares sum of an effect of each of its two codes.
// For a nil p it returns zeros.
func (p *pairKeys) fitMainEffects(totals []weightedSum) []float64 {
	const passCount = 4
	fitted := make([]float64, len(totals))
	for pass := 0; p != nil && pass < 2*passCount; pass++ {
		getLevel, levelCount := func(key int) int64 { return p.keys[key] / int64(p.secondCount) }, p.firstCount
		if pass%2 == 1 {
			getLevel, levelCount = func(key int) int64 { return p.keys[key] % int64(p.secondCount) }, p.secondCount
		}
		levels := make([]weightedSum, levelCount)
		for key, total := range totals {
			levels[getLevel(key)].weight += total.weight
			levels[getLevel(key)].sum += total.sum - float64(total.weight*fitted[key])
		}
		for key := range totals {
			if level := levels[getLevel(key)]; level.weight > 0 {
				fitted[key] += level.sum / level.weight
			}
		}
	}
	return fitted
}

// A meanEstimator shrinks the keys' means toward zero, by empirical Bayes.
type meanEstimator struct {
	sums keySums
	// If pairs is set, main effects are subtracted.
	pairs       *pairKeys
	priorWeight float64
}

// newMeanEstimator takes the variance of the rows' values, and the mean weight of a row.
func newMeanEstimator(sums keySums, pairs *pairKeys, variance, rowWeight float64) *meanEstimator {
	const minPriorRows, maxPriorRows = 0.05, 20
	within := variance - sums.estimateBetweenVariance(make([]float64, len(sums)))
	priorRows := float64(maxPriorRows)
	if between := sums.estimateBetweenVariance(pairs.fitMainEffects(sums.sumFolds(noFold))); between > 0 {
		priorRows = min(max(within/between, minPriorRows), maxPriorRows)
	}
	return &meanEstimator{sums, pairs, priorRows * rowWeight}
}

// estimate returns the mean of each key without excludedFold, and last 0 for an unknown key.
func (m *meanEstimator) estimate(excludedFold int) []float32 {
	totals := m.sums.sumFolds(excludedFold)
	values, baselines := make([]float32, len(totals)+1), m.pairs.fitMainEffects(totals)
	for key, total := range totals {
		values[key] = float32((total.sum - float64(total.weight*baselines[key])) / (total.weight + m.priorWeight))
	}
	return values
}
