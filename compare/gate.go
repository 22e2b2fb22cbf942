package compare

import (
	"fmt"
	"strings"

	"github.com/lamina/lamina"
)

const (
	coverageMetric  = "coverage"
	nominalCoverage = 0.9
	// A check other than the verdict fails only if its whole confidence interval is beyond these
	// losses, so that checking more scores does not reject more equally good models.
	decisionTolerance, coverageTolerance = 0.01, 0.05
)

// listFailures returns the reasons to reject newer, given the rest of r.
func (r *Result) listFailures(older, newer *lamina.Model, o *Options) []string {
	reasons := findLostTargets(older, newer)
	for _, t := range r.Targets {
		if t.Verdict == Worse {
			reasons = append(reasons, fmt.Sprintf("its %s for %q is worse", t.Metric, t.Name))
		} else if t.Metric != o.Metric {
			reasons = append(reasons, t.findHiddenRegressions()...)
		}
	}
	if changes := findInputChanges(older, newer); changes != nil && !o.AllowIncompatible {
		reasons = append(reasons, strings.Join(changes, "; ")+" (`allow_incompatible` accepts that)")
	}
	if r.Overlap.New > 0 && !o.AllowOverlap {
		reasons = append(reasons, fmt.Sprintf("it was trained on %s (`allow_overlap` accepts that)", describeOverlap(r.Overlap.New)))
	}
	return reasons
}

// findHiddenRegressions checks thresholds and intervals, on which log loss and RMSE do not depend.
func (t *Target) findHiddenRegressions() []string {
	if c := t.Coverage; c != nil && c.Verdict == Worse && c.High < -coverageTolerance {
		return []string{fmt.Sprintf("its 90%% intervals for %q cover %.0f%% of the labels, down from %.0f%%", t.Name, 100*c.New, 100*c.Old)}
	}
	scores := map[string]Score{}
	for _, score := range t.Scores {
		scores[score.Metric] = score
	}
	if scores["f1"].Verdict == Better { // The threshold trades accuracy for recall, with a net gain.
		return nil
	}
	for _, metric := range []string{"f1", "balanced_accuracy", "accuracy"} {
		if s := scores[metric]; s.High < -decisionTolerance {
			return []string{fmt.Sprintf("its %s for %q fell from %.3f to %.3f (if that is intended, choose the `metric`)", metric, t.Name, s.Old, s.New)}
		}
	}
	return nil
}

func describeOverlap(fraction float64) string {
	if fraction == 1 {
		return "these rows"
	}
	return fmt.Sprintf("about %.0f%% of these rows", 100*fraction)
}
