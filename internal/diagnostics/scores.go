package diagnostics

import (
	"fmt"
	"math"

	"github.com/lamina/lamina/internal/display"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

func (e *Evaluation) checkTrainingRows() []Finding {
	switch {
	case !e.IsTrainingTable || e.IsOutOfFold:
		return nil
	case e.IsInterrupted:
		return newWarning(TrainingRows, "These scores were taken on training rows",
			"Training was interrupted before any held-out rows were scored, so expect worse scores on new rows. Make a report on new rows, or train to the end.")
	case !e.HasValidation:
		return newWarning(TrainingRows, "These scores were taken on training rows",
			"No rows were held out, so nothing here tells how the model does on rows it has not seen. Make a report on new rows, or train without `validation: 0`.")
	}
	return newRemark(TrainingRows, "This is the table that the model trained on",
		"The headline scores come from rows that were held out, and are unbiased. The plots and the worst rows come from training rows, and are optimistic. For unbiased plots, make the report on new rows or as part of the training run.")
}

// lossMetric returns the metric that the checks compare, and its name within a sentence.
func (t *Target) lossMetric() (metric, name string) {
	if t.Quantile > 0 {
		return "pinball", "pinball loss"
	}
	if t.Task() == postprocess.Regression {
		return "rmse", "RMSE"
	}
	return "log_loss", "log loss"
}

// relativeLoss returns the squared error or log loss as a fraction of the baseline's: 0 is
// perfect, and 1 equals the baseline. If unknown it is NaN, which fails every comparison.
func (t *Target) relativeLoss(scores *metrics.Scores) float64 {
	metric, _ := t.lossMetric()
	if scores == nil || !(scores.Baseline[metric] > 0) {
		return math.NaN()
	}
	ratio := scores.Metrics[metric] / scores.Baseline[metric]
	if t.Task() == postprocess.Regression { // The pinball loss is also in the target's units.
		return ratio * ratio
	}
	return ratio
}

// exceedsSignificantly reports whether a relative loss exceeds reference by 0.1 plus two
// standard errors of a mean of rowCount squares.
func exceedsSignificantly(loss, reference float64, rowCount int) bool {
	return loss-reference > 0.1+2*min(loss, 1)*math.Sqrt(2/float64(rowCount))
}

// isWorse reports whether scores are significantly worse than reference. For classes the ROC
// AUC must also be lower, since a few confident errors are enough to raise a log loss.
func (t *Target) isWorse(scores, reference *metrics.Scores) bool {
	return scores != nil && reference != nil &&
		exceedsSignificantly(t.relativeLoss(scores), t.relativeLoss(reference), min(scores.RowCount, reference.RowCount)) &&
		(t.Task() == postprocess.Regression || scores.Metrics["roc_auc"] < reference.Metrics["roc_auc"]-0.02)
}

func (t *Target) formatLoss(values map[string]float64) string {
	metric, _ := t.lossMetric()
	return display.Metric(metric, values[metric])
}

func (t *Target) checkOverfitting() []Finding {
	training, unseen := t.TrainingScores(), t.TableScores
	if training == nil {
		return t.checkCurveGap()
	}
	if t.evaluation.IsTrainingTable {
		unseen = t.ValidationScores()
	}
	if !t.isWorse(unseen, training) {
		return nil
	}
	_, name := t.lossMetric()
	return describeOverfitting(t.relativeLoss(unseen)-t.relativeLoss(training),
		fmt.Sprintf("Its %s is %s on the rows it trained on, and %s on rows it has not seen.", name, t.formatLoss(training.Metrics), t.formatLoss(unseen.Metrics)))
}

// describeOverfitting returns the finding for a generalization gap, in relative loss.
func describeOverfitting(gap float64, evidence string) []Finding {
	if gap < 0.3 {
		return newRemark(Overfitting, "The model overfits a little", "%s Such a gap is usual on a small or noisy table. Trust the second figure.", evidence)
	}
	return newWarning(Overfitting, "The model overfits",
		"%s It has learned things that are true only of its training rows. More rows, fewer neurons or epochs, `dropout` or `weight_decay` would narrow the gap.", evidence)
}

func (t *Target) checkUnderfitting() []Finding {
	if findings := t.checkResidualPattern(); findings != nil {
		return findings
	}
	return t.checkSignal()
}

// checkSignal reports a target whose loss is close to the baseline's.
func (t *Target) checkSignal() []Finding {
	scores, rows := t.HeadlineScores()
	loss := t.relativeLoss(scores)
	if !(loss > 0.95) || scores.RowCount < 20 {
		return nil
	}
	// A model of the median can be good with no gain in squared error.
	if t.Task() == postprocess.Regression && t.Quantile == 0 && t.evaluation.Members[0].Network.Spec.Heads[t.index].Loss != nn.Squared &&
		scores.Metrics["mae"] < 0.975*scores.Baseline["mae"] {
		return nil
	}
	// A rare class, or weighted ones, can be ranked well with little or no gain in log loss.
	if auc := scores.Metrics["roc_auc"]; auc > 0.6 && (loss < 0.99 || !t.estimatesMean()) || auc > 0.75 {
		return nil
	}
	// A model that scores well on other rows has a different fault, which has its own finding.
	if t.isWorse(scores, t.TrainingScores()) || t.isWorse(scores, t.ValidationScores()) {
		return nil
	}
	_, name := t.lossMetric()
	return newWarning(NoSignal, "The model is hardly better than guessing",
		"On %s its %s is %s, where ignoring the inputs gives %s. Either it underfits, and needs more neurons or epochs, or these columns say little about the target.",
		rows, name, t.formatLoss(scores.Metrics), t.formatLoss(scores.Baseline))
}

// Below these counts the 95% margin of an accuracy or a recall can exceed 0.14 and 0.3.
const (
	minScoredRowCount   = 50
	minMinorityRowCount = 10
)

// checkRowCount reports scores that come from too few rows to be trusted.
func (t *Target) checkRowCount() []Finding {
	const title = "The scores come from too few rows"
	scores, rows := t.HeadlineScores()
	if scores == nil {
		return nil
	}
	advice := "They could be far off on other rows. Add rows."
	if t.evaluation.IsTrainingTable && t.evaluation.TrainingRowCount >= max(minScoredRowCount, 2*scores.RowCount) {
		advice = "They could be far off on other rows. Train with `folds: 5` to score every row."
	}
	if scores.RowCount < minScoredRowCount {
		return newWarning(FewRows, title, "They were computed on %s. %s", rows, advice)
	}
	for class, counts := range scores.Confusion {
		if t.Task() == postprocess.Binary && len(counts) == 2 && class < 2 && counts[0]+counts[1] < minMinorityRowCount {
			return newWarning(FewRows, title, "They were computed on %s, with only %d of the class %s. %s", rows, counts[0]+counts[1], display.Quote(t.Classes[class]), advice)
		}
	}
	return nil
}

func (t *Target) checkShift() []Finding {
	metric, name := t.lossMetric()
	isMuchWorse := func(scores, reference *metrics.Scores) bool {
		return t.isWorse(scores, reference) && scores.Metrics[metric] > 1.2*reference.Metrics[metric]
	}
	switch validation := t.ValidationScores(); {
	case t.evaluation.IsTrainingTable:
	case isMuchWorse(t.TableScores, validation):
		return newWarning(Shift, "This table scores much worse than the held-out rows did",
			"The %s is %s here, and was %s in training. These rows may come from another time, place or source than the training rows, or a column may have changed its units.",
			name, t.formatLoss(t.TableScores.Metrics), t.formatLoss(validation.Metrics))
	case isMuchWorse(validation, t.TableScores):
		return newWarning(Shift, "This table scores much better than the held-out rows did",
			"The %s is %s here, and was %s in training. If some of these rows were trained on, their scores are optimistic.",
			name, t.formatLoss(t.TableScores.Metrics), t.formatLoss(validation.Metrics))
	}
	return nil
}

func (t *Target) checkMissedClasses() []Finding {
	const minClassRowCount = 10
	scores, _ := t.HeadlineScores()
	if scores == nil || len(scores.Confusion) != len(t.Classes) {
		return nil
	}
	actualCounts, predictedCounts := make([]int, len(t.Classes)), make([]int, len(t.Classes))
	for actual, row := range scores.Confusion {
		for predicted, count := range row[:min(len(row), len(t.Classes))] {
			actualCounts[actual] += count
			predictedCounts[predicted] += count
		}
	}
	var missed []string
	for class, label := range t.Classes {
		if actualCounts[class] >= minClassRowCount && predictedCounts[class] == 0 {
			missed = append(missed, display.Quote(label))
		}
	}
	if missed == nil {
		return nil
	}
	setting := "`balanced: true`"
	if t.Task() == postprocess.Binary && predictedCounts[t.Positive] == 0 {
		setting = "`threshold: f1`"
	}
	return newWarning(MissedClass, "The model never predicts "+phrase.List(missed),
		"Such rows occur, but another class is always more probable. The probabilities may still rank them well. To recall some, at the cost of false positives, train with %s.", setting)
}
