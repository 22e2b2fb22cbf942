package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/internal/display"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/postprocess"
)

const (
	maxScatterPoints      = 2000
	maxMatrixClasses      = 12
	maxMatrixHeaderLength = 40 // bytes
	calibrationBinCount   = 10
)

func (t *targetAnalysis) buildRegressionFigures() []figure {
	var predictedByActual, residuals []point
	var values, predictions, errors []float64
	for _, row := range t.results.LabeledRows[:min(len(t.results.LabeledRows), maxScatterPoints)] {
		actual, prediction := t.results.Label(row), t.results.Prediction(row)[0]
		predictedByActual, residuals = append(predictedByActual, point{actual, prediction}), append(residuals, point{prediction, actual - prediction})
		values, predictions, errors = append(values, actual, prediction), append(predictions, prediction), append(errors, actual-prediction, prediction-actual)
	}
	fit := &chart{X: newNumberAxis("Actual", values...), Y: newNumberAxis("Predicted", values...)}
	fit.addLine("guide", point{fit.X.low, fit.X.low}, point{fit.X.high, fit.X.high})
	fit.addScatter(seriesClass(0), predictedByActual)
	left := &chart{X: newNumberAxis("Predicted", predictions...), Y: newNumberAxis("Actual − predicted", errors...)}
	left.addLine("guide", point{left.X.low, 0}, point{left.X.high, 0})
	left.addScatter(seriesClass(0), residuals)
	return []figure{
		{Title: "Predicted against actual", Chart: fit, Caption: "A perfect prediction lies on the dashed line." + t.describeScatterSample()},
		{Title: "Residuals", Chart: left, Caption: "A curve here is a pattern that the model has missed. A funnel means that the errors grow with the prediction."},
	}
}

func (t *targetAnalysis) describeScatterSample() string {
	if len(t.results.LabeledRows) <= maxScatterPoints {
		return ""
	}
	return " A random " + display.Count(maxScatterPoints, "row") + " are drawn."
}

func (t *targetAnalysis) buildClassificationFigures() []figure {
	if t.Task() == postprocess.Regression {
		return nil
	}
	return slices.Concat([]figure{t.buildConfusionFigure()}, t.buildROCAndPrecisionFigures(), []figure{t.buildCalibrationFigure()})
}

// countConfusions counts the labeled rows by true and predicted class. Where scores were taken on the
// same rows, or on the table that they are a sample of, their counts are used.
func (t *targetAnalysis) countConfusions() map[[2]int]int {
	counts, scores := map[[2]int]int{}, t.results.TableScores
	if t.evaluation.IsOutOfFold {
		scores = t.results.StoredScores
	}
	if scores == nil || len(scores.Confusion) != len(t.Classes) {
		for _, row := range t.results.LabeledRows {
			counts[[2]int{int(t.results.Label(row)), t.PredictClass(t.results.Prediction(row))}]++
		}
		return counts
	}
	for actual, row := range scores.Confusion {
		for prediction, n := range row[:min(len(row), len(t.Classes))] {
			counts[[2]int{actual, prediction}] = n
		}
	}
	return counts
}

func (t *targetAnalysis) buildConfusionFigure() figure {
	counts, totals := t.countConfusions(), make([]int, len(t.Classes))
	for pair, n := range counts {
		totals[pair[0]] += n
	}
	if len(t.Classes) > maxMatrixClasses {
		return t.buildTopConfusionsFigure(counts, totals)
	}
	g := &grid{Class: "matrix", Head: []cell{{}}}
	caption := "Each row is an actual class and each column a predicted one. The diagonal is right."
	// Labels that do not fit across a phone's screen stay on the rows, and the columns take their numbers.
	isNumbered := slices.ContainsFunc(t.Classes, func(label string) bool { return len(label)*(len(t.Classes)+1) > maxMatrixHeaderLength })
	if isNumbered {
		g.Class, caption = "matrix numbered", caption+" Columns have the same numbers as rows."
	}
	for actual, label := range t.Classes {
		columnLabel, rowLabel := label, label
		if isNumbered {
			columnLabel = fmt.Sprintf("#%d", actual+1)
			rowLabel = columnLabel + "\u00a0" + display.Truncate(label)
		}
		g.Head = append(g.Head, cell{Text: columnLabel})
		row := []cell{{Text: rowLabel}}
		for prediction := range t.Classes {
			n := counts[[2]int{actual, prediction}]
			c := cell{Text: display.Fixed(float64(n), 0), Class: "wrong", Shade: display.Fixed(math.Sqrt(float64(n)/float64(max(totals[actual], 1))), 2)}
			if n == 0 {
				c.Class = "none"
			} else if prediction == actual {
				c.Class = "right"
			}
			row = append(row, c)
		}
		g.Rows = append(g.Rows, row)
	}
	return figure{Title: "Confusion matrix", Table: g, Wide: len(t.Classes) > 5, Caption: caption}
}

func (t *targetAnalysis) buildTopConfusionsFigure(counts map[[2]int]int, totals []int) figure {
	var pairs [][2]int
	for pair, n := range counts {
		if pair[0] != pair[1] && n > 0 {
			pairs = append(pairs, pair)
		}
	}
	slices.SortFunc(pairs, func(a, b [2]int) int { return cmp.Or(counts[b]-counts[a], slices.Compare(a[:], b[:])) })
	g := &grid{Head: []cell{{Text: "Actual"}, {Text: "Predicted", Class: "text"}, {Text: "Rows"}, {Text: "Of its class"}}}
	for _, pair := range pairs[:min(len(pairs), 8)] {
		g.Rows = append(g.Rows, []cell{
			{Text: display.Truncate(t.Classes[pair[0]])}, {Text: display.Truncate(t.Classes[pair[1]]), Class: "text"},
			{Text: display.Fixed(float64(counts[pair]), 0)}, {Text: display.Percent(float64(counts[pair]) / float64(totals[pair[0]]))},
		})
	}
	return figure{Title: "Most frequent confusions", Table: g, Caption: fmt.Sprintf("The largest of the %s off the diagonal of the confusion matrix, which has %d classes.", display.Count(len(pairs), "filled cell"), len(t.Classes))}
}

// selectPlottedClasses returns the positive class of two; of more, the most frequent that have a color.
func (t *targetAnalysis) selectPlottedClasses() []int {
	if t.Task() == postprocess.Binary {
		return []int{t.Positive}
	}
	counts, classes := make([]int, len(t.Classes)), make([]int, len(t.Classes))
	for _, row := range t.results.LabeledRows {
		counts[int(t.results.Label(row))]++
	}
	for class := range classes {
		classes[class] = class
	}
	slices.SortStableFunc(classes, func(a, b int) int { return counts[b] - counts[a] })
	return slices.Sorted(slices.Values(classes[:min(len(classes), colorCount)]))
}

func (t *targetAnalysis) buildROCAndPrecisionFigures() []figure {
	roc := &chart{X: newPercentAxis("False positive rate", 0, 1), Y: newPercentAxis("Recall", 0, 1)}
	precision := &chart{X: newPercentAxis("Recall", 0, 1), Y: newPercentAxis("Precision", 0, 1)}
	roc.addLine("guide", point{0, 0}, point{1, 1})
	for i, class := range t.selectPlottedClasses() {
		positive, scores := make([]bool, len(t.results.LabeledRows)), make([]float64, len(t.results.LabeledRows))
		for i, row := range t.results.LabeledRows {
			positive[i], scores[i] = int(t.results.Label(row)) == class, t.results.Prediction(row)[class]
		}
		curve := metrics.Curve(positive, scores)
		last := curve[len(curve)-1]
		if last.TP == 0 || last.FP == 0 {
			continue
		}
		rates, steps := []point{{}}, []point{}
		for _, p := range curve {
			// Points that would fall on nearly the same pixel are left out.
			before, rate := rates[len(rates)-1], point{p.FP / last.FP, p.Recall()}
			if p != last && rate.x-before.x+rate.y-before.y < 0.003 {
				continue
			}
			rates, steps = append(rates, rate), append(steps, point{before.y, p.Precision()}, point{rate.y, p.Precision()})
		}
		label := display.Truncate(t.Classes[class])
		if t.Task() == postprocess.Binary {
			label = display.Truncate(t.Target) + " is " + label
			precision.addLine("guide", point{0, last.Precision()}, point{1, last.Precision()})
		}
		roc.addLine(seriesClass(i), rates...)
		precision.addLine(seriesClass(i), steps...)
		roc.Legend = append(roc.Legend, legendEntry{"line " + seriesClass(i), label})
	}
	if precision.Legend = roc.Legend; roc.Legend == nil {
		return nil
	}
	which := " Each class is set against the rest."
	if t.Task() == postprocess.Binary {
		which = " The dashed line is chance."
	} else if len(t.Classes) > colorCount {
		which = fmt.Sprintf(" Each of the %d most frequent classes is set against the rest.", colorCount)
	}
	return []figure{
		{Title: "ROC curve", Chart: roc, Caption: "How much of a class is found for each false positive rate. Top left is best." + which},
		{Title: "Precision and recall", Chart: precision, Caption: "How often a flagged row is right, as more are flagged. Top right is best." + which},
	}
}

// buildCalibrationFigure draws a reliability diagram, with bins of equal size.
func (t *targetAnalysis) buildCalibrationFigure() figure {
	outcomes := make([]point, len(t.results.LabeledRows))
	for i, row := range t.results.LabeledRows {
		class := t.Positive
		if t.Task() == postprocess.Multiclass {
			class = t.PredictClass(t.results.Prediction(row))
		}
		if outcomes[i].x = t.results.Prediction(row)[class]; int(t.results.Label(row)) == class {
			outcomes[i].y = 1
		}
	}
	slices.SortStableFunc(outcomes, func(a, b point) int { return cmp.Compare(a.x, b.x) })
	var means []point
	bins := min(max(len(outcomes)/20, 1), calibrationBinCount)
	for bin := range bins {
		group, mean := outcomes[bin*len(outcomes)/bins:(bin+1)*len(outcomes)/bins], point{}
		for _, outcome := range group {
			mean = point{mean.x + outcome.x/float64(len(group)), mean.y + outcome.y/float64(len(group))}
		}
		means = append(means, mean)
	}
	c := &chart{X: newPercentAxis("Stated probability", 0, 1), Y: newPercentAxis("How often it came true", 0, 1)}
	c.addLine("guide", point{0, 0}, point{1, 1})
	c.addLine(seriesClass(0), means...)
	c.addScatter(seriesClass(0)+" large", means)
	of := "the predicted class"
	if t.Task() == postprocess.Binary {
		of = display.Quote(t.Classes[t.Positive])
	}
	return figure{Title: "Calibration", Chart: c, Caption: fmt.Sprintf("For the probability of %s, with about %s to a dot. On the dashed line, a stated 70%% comes true 70%% of the time.", of, display.Count(len(outcomes)/bins, "row"))}
}
