package metrics

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

// Point is the confusion matrix when rows that score Threshold or more are predicted positive.
// Its entries are row counts, or sums of row weights.
type Point struct {
	Threshold      float64
	TP, FP, FN, TN float64
}

// Precision is TP / (TP + FP), or 0 if no row is predicted positive.
func (p Point) Precision() float64 { return ratioOrZero(p.TP, p.TP+p.FP) }

// Recall is TP / (TP + FN), or 0 if no row is positive.
func (p Point) Recall() float64 { return ratioOrZero(p.TP, p.TP+p.FN) }

// F1 is the harmonic mean of precision and recall.
func (p Point) F1() float64 { return ratioOrZero(2*p.TP, 2*p.TP+p.FP+p.FN) }

// Lift is precision over the fraction of positives among all rows; 0 if there are none.
func (p Point) Lift() float64 {
	return p.Precision() * ratioOrZero(p.TP+p.FP+p.FN+p.TN, p.TP+p.FN)
}

// Curve returns a point for each distinct score, from the highest down.
func Curve(positive []bool, score []float64) []Point { return newRanking(positive, score).curve() }

// WeightedCurve is Curve with a positive weight for each row.
func WeightedCurve(positive []bool, score, weights []float64) []Point {
	r := &ranking{limit: math.MaxInt}
	for i, p := range positive {
		r.add(p, score[i], weights[i])
	}
	return r.curve()
}

// ROCAUC is the probability that a positive row outscores a negative one, a tie counting half.
// It is undefined unless both kinds occur.
func ROCAUC(positive []bool, score []float64) float64 {
	area, _ := integrateCurves(newRanking(positive, score).points())
	return area
}

// AveragePrecision is the mean of the precision at each positive row's score. It is undefined without one.
func AveragePrecision(positive []bool, score []float64) float64 {
	_, precision := integrateCurves(newRanking(positive, score).points())
	return precision
}

// integrateCurves integrates the ROC curve by trapezoids and the precision-recall curve by steps.
func integrateCurves(points iter.Seq[Point]) (area, precision float64) {
	var last Point
	for p := range points {
		area += (p.FP - last.FP) * (p.TP + last.TP) / 2
		precision += (p.TP - last.TP) * p.Precision()
		last = p
	}
	return area / (last.TP * last.FP), precision / last.TP
}

const (
	maxExactScores = 1 << 20
	minBinCount    = 1 << 10
	logitRange     = 24 // bins are even in log-odds, so they stay fine near 0 and 1
)

// ranking holds the scores of positive and negative rows: each one up to limit, and then that many bins.
type ranking struct {
	limit                int
	positives, negatives []weightedScore // not yet flushed to bins
	bins                 []bin
}

type weightedScore struct{ score, weight float64 }

type bin struct{ minScore, positiveWeight, negativeWeight float64 }

func (b *bin) isEmpty() bool { return b.positiveWeight+b.negativeWeight == 0 }

func newRanking(positive []bool, score []float64) *ranking {
	r := &ranking{limit: math.MaxInt}
	for i, p := range positive {
		r.add(p, score[i], 1)
	}
	return r
}

func (r *ranking) add(positive bool, score, weight float64) {
	if positive {
		r.positives = append(r.positives, weightedScore{score, weight})
	} else {
		r.negatives = append(r.negatives, weightedScore{score, weight})
	}
	if len(r.positives)+len(r.negatives) > r.limit {
		r.flushToBins()
	}
}

// flushToBins moves the held scores, which are probabilities, into bins.
func (r *ranking) flushToBins() {
	if r.bins == nil {
		r.bins = make([]bin, r.limit)
	}
	for _, row := range r.positives {
		r.findBin(row.score).positiveWeight += row.weight
	}
	for _, row := range r.negatives {
		r.findBin(row.score).negativeWeight += row.weight
	}
	r.positives, r.negatives = r.positives[:0], r.negatives[:0]
}

func (r *ranking) findBin(p float64) *bin {
	last, index := len(r.bins)-1, 0
	if position := (math.Log(p/(1-p))/logitRange + 1) / 2; p >= 1 || position >= 1 {
		index = last
	} else if position > 0 {
		index = int(position * float64(last))
	}
	b := &r.bins[index]
	if b.isEmpty() || p < b.minScore {
		b.minScore = p
	}
	return b
}

func (r *ranking) curve() []Point { return slices.Collect(r.points()) }

func (r *ranking) points() iter.Seq[Point] {
	return func(yield func(Point) bool) {
		if r.bins != nil {
			r.flushToBins()
		}
		for _, rows := range [][]weightedScore{r.positives, r.negatives} {
			slices.SortFunc(rows, func(a, b weightedScore) int { return cmp.Compare(a.score, b.score) })
		}
		// The totals are summed in the same order as TP and FP, so that FN and TN end at exactly 0.
		var total bin
		for b := range r.groups {
			total.positiveWeight += b.positiveWeight
			total.negativeWeight += b.negativeWeight
		}
		var tp, fp float64
		for b := range r.groups {
			tp, fp = tp+b.positiveWeight, fp+b.negativeWeight
			if !yield(Point{b.minScore, tp, fp, total.positiveWeight - tp, total.negativeWeight - fp}) {
				return
			}
		}
	}
}

// groups yields the rows that share a score or a bin, from the highest down. The scores must be
// sorted, or flushed to bins.
func (r *ranking) groups(yield func(bin) bool) {
	for _, b := range slices.Backward(r.bins) {
		if !b.isEmpty() && !yield(b) {
			return
		}
	}
	for positives, negatives := r.positives, r.negatives; len(positives)+len(negatives) > 0; {
		top := positives
		if len(positives) == 0 || len(negatives) > 0 && cmp.Less(positives[len(positives)-1].score, negatives[len(negatives)-1].score) {
			top = negatives
		}
		b := bin{minScore: top[len(top)-1].score}
		positives, b.positiveWeight = trimEqual(positives, b.minScore)
		negatives, b.negativeWeight = trimEqual(negatives, b.minScore)
		if !yield(b) {
			return
		}
	}
}

// trimEqual removes the trailing rows that have this score, and sums their weights.
func trimEqual(sorted []weightedScore, score float64) (rest []weightedScore, weight float64) {
	for len(sorted) > 0 && cmp.Compare(sorted[len(sorted)-1].score, score) == 0 {
		sorted, weight = sorted[:len(sorted)-1], weight+sorted[len(sorted)-1].weight
	}
	return sorted, weight
}
