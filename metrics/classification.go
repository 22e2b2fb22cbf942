package metrics

import "math"

// Classification accumulates scores of predicted classes and their probabilities.
//
// With two classes, "f1", "roc_auc" and "average_precision" are those of the positive class. With more
// they are unweighted means over the classes, each against the rest. The two ranking scores are exact
// up to about a million probabilities, and past that come from fine bins.
type Classification struct {
	confusion         ConfusionMatrix
	totals            classTotals
	positive          int
	logLoss           float64
	probabilityWeight float64   // of the rows that came with probabilities
	rankings          []ranking // per class
	unrankedClasses   []int
}

// NewClassification returns an empty accumulator. positive is the class that Curve describes.
func NewClassification(classCount, positive int) *Classification {
	c := &Classification{confusion: NewConfusionMatrix(nil, nil, classCount), totals: make(classTotals, classCount), positive: positive, rankings: make([]ranking, classCount)}
	for i := range c.rankings {
		c.rankings[i].limit = maxExactScores
		if classCount > 2 {
			c.rankings[i].limit = max(maxExactScores/classCount, minBinCount)
		}
	}
	return c
}

// Add counts one row. probabilities has an entry for each class, or is nil.
func (c *Classification) Add(label, prediction int, probabilities []float64) {
	c.AddWeighted(label, prediction, probabilities, 1)
}

// AddWeighted counts one row as weight rows, except in Confusion. weight is 0 or more.
func (c *Classification) AddWeighted(label, prediction int, probabilities []float64, weight float64) {
	if weight == 0 {
		return
	}
	c.confusion[label][prediction]++
	c.totals.add(label, prediction, weight)
	if probabilities == nil {
		return
	}
	c.probabilityWeight += weight
	c.logLoss += weight * RowLogLoss(probabilities[label])
	for class := range c.rankings {
		if class == c.positive || len(c.rankings) > 2 {
			c.rankings[class].add(class == label, probabilities[class], weight)
		}
	}
}

// ExcludeFromRanking leaves class out of the means of "roc_auc" and "average_precision".
func (c *Classification) ExcludeFromRanking(class int) {
	c.unrankedClasses = append(c.unrankedClasses, class)
}

// Scores returns those of "accuracy", "balanced_accuracy", "f1", "roc_auc", "average_precision" and
// "log_loss" that are defined.
func (c *Classification) Scores() map[string]float64 {
	classCount := len(c.rankings)
	areas, precisions := make([]float64, classCount), make([]float64, classCount)
	for class := range c.rankings {
		areas[class], precisions[class] = integrateCurves(c.rankings[class].points())
	}
	for _, class := range c.unrankedClasses {
		areas[class], precisions[class] = math.NaN(), math.NaN()
	}
	f1 := meanOfDefined(classCount, c.totals.computeF1)
	if classCount == 2 {
		f1 = c.totals.computeF1(c.positive)
	}
	return dropUndefined(map[string]float64{
		"accuracy":          c.totals.computeAccuracy(),
		"balanced_accuracy": c.totals.computeBalancedAccuracy(),
		"f1":                f1,
		"roc_auc":           meanOfDefined(classCount, func(class int) float64 { return areas[class] }),
		"average_precision": meanOfDefined(classCount, func(class int) float64 { return precisions[class] }),
		"log_loss":          c.logLoss / c.probabilityWeight,
	})
}

// Support returns the total weight of the rows whose label is class.
func (c *Classification) Support(class int) float64 { return c.totals[class].actual }

// Confusion returns the row counts so far. Later calls of Add change them.
func (c *Classification) Confusion() ConfusionMatrix { return c.confusion }

// Curve returns the positive class's counts at each threshold, as the function [Curve] does.
func (c *Classification) Curve() []Point { return c.rankings[c.positive].curve() }
