package postprocess

import (
	"maps"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/metrics"
)

// Scorer accumulates every target's scores in bounded memory.
type Scorer struct{ targets []targetScorer }

type targetScorer struct {
	head                                   *Head
	rowCount, unknownLabelCount            int
	scoredWeight, unknownLabelWeight       float64
	regression, baseline, quantileBaseline metrics.Regression
	classification                         *metrics.Classification
}

// NewScorer returns a Scorer with no rows.
func NewScorer(hs Heads) *Scorer {
	s := &Scorer{make([]targetScorer, len(hs))}
	for t := range hs {
		s.targets[t].head = &hs[t]
		s.targets[t].regression.Quantile, s.targets[t].quantileBaseline.Quantile = hs[t].Quantile, hs[t].Quantile
		if hs[t].Task() != Regression {
			s.targets[t].classification = metrics.NewClassification(hs[t].Width(), hs[t].Positive)
		}
	}
	return s
}

// Add scores predictions, [rows, Width], against labels, [rows, targets]. The thresholds
// of hs decide the classes. weights has an entry for each row, or is empty for equal weights.
func (s *Scorer) Add(hs Heads, predictions, labels, weights []float64) {
	for i, label := range labels {
		t, head := &s.targets[i%len(hs)], &hs[i%len(hs)]
		prediction := predictions[:head.Width()]
		predictions = predictions[len(prediction):]
		weight := 1.0
		if len(weights) > 0 {
			weight = weights[i/len(hs)]
		}
		if math.IsNaN(label) || weight == 0 {
			continue
		}
		t.rowCount++
		switch {
		case t.classification == nil:
			t.regression.AddWeighted(label, prediction[0], weight)
			if head.Prior != nil {
				t.baseline.AddWeighted(label, head.Prior[0], weight)
			}
			if head.PriorQuantile != nil {
				t.quantileBaseline.AddWeighted(label, *head.PriorQuantile, weight)
			}
		case label == features.UnseenLevel:
			t.unknownLabelCount++
			t.unknownLabelWeight += weight
		default:
			t.scoredWeight += weight
			t.classification.AddWeighted(int(label), head.PredictClass(prediction), prediction, weight)
		}
	}
}

// ExcludeFromRanking leaves a class of target t out of the mean ROC AUC and average precision.
func (s *Scorer) ExcludeFromRanking(t, class int) {
	s.targets[t].classification.ExcludeFromRanking(class)
}

// IsEmpty reports whether no row so far has a label that can be scored.
func (s *Scorer) IsEmpty() bool {
	return !slices.ContainsFunc(s.targets, func(t targetScorer) bool { return t.rowCount > t.unknownLabelCount })
}

// Scores returns the scores by target name.
func (s *Scorer) Scores() map[string]*metrics.Scores {
	all := make(map[string]*metrics.Scores, len(s.targets))
	for _, t := range s.targets {
		scores := &metrics.Scores{ScoreDetails: metrics.ScoreDetails{RowCount: t.rowCount, UnknownLabelCount: t.unknownLabelCount}}
		all[t.head.Target] = scores
		switch {
		case t.rowCount == t.unknownLabelCount:
		case t.classification == nil:
			scores.Metrics, scores.Baseline = t.regression.Scores(), t.baseline.Scores()
			if loss, ok := t.quantileBaseline.Scores()["pinball"]; ok {
				scores.Baseline["pinball"] = loss
			}
		default:
			t.scoreClasses(scores)
		}
		for _, values := range []map[string]float64{scores.Metrics, scores.Baseline} {
			maps.DeleteFunc(values, func(_ string, v float64) bool { return !mathx.IsFinite(v) })
		}
	}
	return all
}

func (t *targetScorer) scoreClasses(scores *metrics.Scores) {
	head := t.head
	scores.Metrics = t.classification.Scores()
	scores.Metrics["accuracy"] *= t.scoredWeight / (t.scoredWeight + t.unknownLabelWeight)
	if head.Width() <= metrics.MaxConfusionClasses {
		scores.Classes, scores.Confusion = head.Classes, t.classification.Confusion()
	}
	if head.Prior != nil {
		scores.Baseline = t.scoreClassBaseline()
	}
	if head.Task() != Binary {
		return
	}
	scores.Positive = head.Classes[head.Positive]
	curve := t.classification.Curve()
	for tenths := 9; tenths > 0; tenths-- {
		score := metrics.ThresholdScore{Threshold: float64(tenths) / 10}
		if point := findPoint(curve, score.Threshold); point.TP+point.FP > 0 {
			score.Flagged = (point.TP + point.FP) / t.scoredWeight
			score.Precision, score.Recall, score.F1, score.Lift = point.Precision(), point.Recall(), point.F1(), point.Lift()
		}
		scores.Thresholds = append(scores.Thresholds, score)
	}
}

// scoreClassBaseline scores always predicting the majority class, with the training frequencies.
func (t *targetScorer) scoreClassBaseline() map[string]float64 {
	majority := argmax(t.head.Prior)
	baseline, presentClassCount := map[string]float64{"roc_auc": 0.5}, 0.0
	for class, prior := range t.head.Prior {
		weight, presence := t.classification.Support(class), 0.0
		if weight > 0 {
			presence = 1
		}
		presentClassCount += presence
		baseline["log_loss"] += weight / t.scoredWeight * metrics.ClippedLogLoss(prior, MinProbability)
		if class == majority {
			baseline["accuracy"], baseline["balanced_accuracy"] = weight/(t.scoredWeight+t.unknownLabelWeight), presence
		}
		if t.head.Task() == Binary && class == t.head.Positive {
			baseline["average_precision"] = weight / t.scoredWeight
		}
	}
	baseline["balanced_accuracy"] /= presentClassCount
	return baseline
}
