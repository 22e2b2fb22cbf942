package diagnostics

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lamina/lamina/internal/display"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// estimateBaselineLoss returns the baseline's validation loss, in the units of the learning curves.
func (e *Evaluation) estimateBaselineLoss() (loss float64) {
	for _, t := range e.targets {
		if t.Task() == postprocess.Regression || t.StoredScores == nil {
			loss++
		} else {
			loss += t.StoredScores.Baseline["log_loss"]
		}
	}
	return loss
}

// findPoint returns the last point of curve at or before epoch, or else its first point.
func findPoint(curve metrics.LearningCurve, epoch float64) (found metrics.LearningPoint) {
	for i, p := range curve.Points {
		if i == 0 || p.Epoch <= epoch {
			found = p
		}
	}
	return found
}

// checkCurveGap detects overfitting from the learning curves, for when there are no training
// scores. It applies only if the training loss has the units of the validation loss.
func (t *Target) checkCurveGap() []Finding {
	e, scores := t.evaluation, t.ValidationScores()
	if scores == nil || len(e.targets) > 1 || !t.estimatesMean() ||
		e.Members[0].Network.Spec.Heads[0].Loss == nn.HalfSum || t.Task() == postprocess.Regression && t.IsUnscaled {
		return nil
	}
	var training, validation float64
	for _, curve := range e.Curves {
		p := findPoint(curve, curve.SelectedEpoch)
		training += p.Train / float64(len(e.Curves))
		validation += p.Validation / float64(len(e.Curves))
	}
	baseline := e.estimateBaselineLoss()
	if !exceedsSignificantly(min(validation/baseline, t.relativeLoss(scores)), training/baseline, scores.RowCount) {
		return nil
	}
	return describeOverfitting((validation-training)/baseline,
		fmt.Sprintf("At the epoch that was kept, its loss was %s on the training rows and %s on the held-out ones.", display.Number(training), display.Number(validation)))
}

// checkLearningCurves examines the validation loss of the best family.
func (e *Evaluation) checkLearningCurves() []Finding {
	curves := slices.DeleteFunc(slices.Clone(e.Curves), func(c metrics.LearningCurve) bool { return len(c.Points) < 2 })
	if !e.HasValidation || len(curves) == 0 {
		return nil
	}
	curve := slices.MinFunc(curves, func(a, b metrics.LearningCurve) int {
		return cmp.Compare(findPoint(a, a.SelectedEpoch).Validation, findPoint(b, b.SelectedEpoch).Validation)
	})
	last, selected, baseline := curve.Points[len(curve.Points)-1], findPoint(curve, curve.SelectedEpoch), e.estimateBaselineLoss()
	if earlier := findPoint(curve, 0.75*last.Epoch); selected == last && earlier.Validation-last.Validation > 0.03*baseline {
		return newWarning(Underfitting, "Training ended while the model was still improving",
			"The held-out loss fell from %s to %s after epoch %s of %s. More `epochs` should give a better model.",
			display.Number(earlier.Validation), display.Number(last.Validation), display.Epoch(earlier.Epoch), display.Epoch(last.Epoch))
	}
	if last.Validation-selected.Validation > 0.1*baseline && last.Train < selected.Train {
		return newRemark(Overfitting, "Training continued into overfitting, and an earlier epoch was kept",
			"After epoch %s the training loss kept falling while the held-out loss rose from %s to %s. The model holds the weights from before that.",
			display.Epoch(selected.Epoch), display.Number(selected.Validation), display.Number(last.Validation))
	}
	return nil
}
