package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/postprocess"
)

// maxShownClasses is the widest confusion matrix that fits a terminal.
const maxShownClasses = 12

func describeTask(head *postprocess.Head) string {
	switch head.Task() {
	case postprocess.Regression:
		if head.Quantile > 0 {
			return "regression, quantile " + FormatNumber(head.Quantile)
		}
		return "regression"
	case postprocess.Multiclass:
		return fmt.Sprintf("multi-class, %d classes", len(head.Classes))
	}
	task := fmt.Sprintf("binary, positive class %q", head.Classes[head.Positive])
	if head.Threshold > 0 {
		task += " from probability " + FormatNumber(head.Threshold)
	}
	return task
}

// showScores prints a target's metrics beside those of the constant baseline, and of the
// model that was continued if previous is not nil.
func showScores(console *Console, head *postprocess.Head, scores, previous *metrics.Scores, rows string) {
	if scores == nil || len(scores.Metrics) == 0 {
		console.Printf("%s (%s): no row has a value to score", head.Target, describeTask(head))
		return
	}
	console.Printf("%s (%s), on %s:", head.Target, describeTask(head), rows)
	cells := [][]string{{"", "model", "baseline (majority)"}}
	if head.Task() == postprocess.Regression {
		cells[0][2] = "baseline (mean)"
	}
	if head.PriorQuantile != nil {
		cells[0][2] = "baseline (constant)"
	}
	if previous != nil {
		cells[0] = slices.Insert(cells[0], 2, "previous model")
	}
	for _, unseen := range scores.Unseen {
		if !maps.Equal(unseen.Metrics, scores.Metrics) {
			cells[0] = append(cells[0], unseen.Describe(), "baseline there")
		}
	}
	for _, name := range metrics.Names() {
		value, ok := scores.Metrics[name]
		if !ok {
			continue
		}
		row := []string{name, formatScore(name, value)}
		if previous != nil {
			row = append(row, formatIfSet(name, previous.Metrics))
		}
		row = append(row, formatIfSet(name, scores.Baseline))
		for _, unseen := range scores.Unseen {
			if !maps.Equal(unseen.Metrics, scores.Metrics) {
				row = append(row, formatIfSet(name, unseen.Metrics), formatIfSet(name, unseen.Baseline))
			}
		}
		cells = append(cells, row)
	}
	console.WriteTable(console.Out, "lr", cells)
}

func formatIfSet(metric string, values map[string]float64) string {
	if value, ok := values[metric]; ok {
		return formatScore(metric, value)
	}
	return ""
}

func formatScore(metric string, value float64) string {
	if metrics.Get(metric).HigherIsBetter && value > -1000 {
		if value > -0.00005 {
			value = max(value, 0)
		}
		return strconv.FormatFloat(value, 'f', 4, 64)
	}
	return FormatNumber(value)
}

func showConfusion(console *Console, scores *metrics.Scores) {
	if scores.Confusion == nil || len(scores.Classes) > maxShownClasses {
		return
	}
	cells := [][]string{append([]string{"actual \\ predicted"}, scores.Classes...)}
	for class, counts := range scores.Confusion {
		row := []string{scores.Classes[class]}
		for _, count := range counts {
			row = append(row, strconv.Itoa(count))
		}
		cells = append(cells, row)
	}
	console.Printf("")
	console.WriteTable(console.Out, "lr", cells)
}

func showThresholds(console *Console, scores *metrics.Scores) {
	if scores.Thresholds == nil {
		return
	}
	cells := [][]string{{"threshold", "flagged", "precision", "recall", "f1", "lift"}}
	for _, t := range scores.Thresholds {
		row := []string{fmt.Sprintf("%.1f", t.Threshold), fmt.Sprintf("%.1f%%", 100*t.Flagged)}
		if t.Flagged > 0 {
			row = append(row, fmt.Sprintf("%.3f", t.Precision), fmt.Sprintf("%.3f", t.Recall), fmt.Sprintf("%.3f", t.F1), fmt.Sprintf("%.2f", t.Lift))
		}
		cells = append(cells, row)
	}
	console.Printf("")
	console.WriteTable(console.Out, "r", cells)
}
