package report

import (
	"cmp"
	"fmt"

	"github.com/lamina/lamina/internal/display"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/postprocess"
)

func (s *analysis) formatTitle() string {
	var names []string
	for _, name := range s.model.Targets() {
		names = append(names, display.Truncate(name))
	}
	return "Predicting " + phrase.List(names)
}

func (s *analysis) listFacts() []string {
	return []string{
		display.Truncate(s.evaluation.TableName), display.Count(s.RowCount, "row"), display.Count(len(s.model.Schema.Inputs()), "input column"),
		display.Count(len(s.model.Members), "network"), display.Count(s.model.Parameters(), "parameter"),
	}
}

// summarizeScores returns the headline scores as a sentence.
func (t *targetAnalysis) summarizeScores() string {
	scores, rows := t.results.HeadlineScores()
	if scores == nil {
		return "No row of " + display.Truncate(t.evaluation.TableName) + " has a value to score."
	}
	metric, text, baselineText := "accuracy", "On %s, the model is right %s of the time.", " Always predicting the most frequent class would be right %s of the time."
	if t.Task() == postprocess.Regression {
		metric, text, baselineText = "mae", "On %s, the model is off by %s on average.", " Always predicting the mean would be off by %s."
	}
	if t.Quantile > 0 {
		metric, text, baselineText = "pinball", "On %s, the pinball loss is %s.", " Always predicting the training rows’ quantile would give %s."
	}
	text = fmt.Sprintf(text, rows, display.Metric(metric, scores.Metrics[metric]))
	if baseline, ok := scores.Baseline[metric]; ok {
		text += fmt.Sprintf(baselineText, display.Metric(metric, baseline))
	}
	return text
}

func (t *targetAnalysis) buildScoreSection() section {
	scores, _ := t.results.HeadlineScores()
	if scores == nil {
		return section{}
	}
	s, shown := section{Title: "Scores"}, []string{"accuracy", "roc_auc", "log_loss"}
	if t.Task() == postprocess.Regression {
		shown = []string{"r2", "mae", "rmse"}
	}
	if t.Quantile > 0 {
		shown = []string{"pinball"}
	}
	for _, metric := range shown {
		if value, ok := scores.Metrics[metric]; ok {
			s.Tiles = append(s.Tiles, tile{metrics.Get(metric).Label, display.Metric(metric, value), "baseline " + cmp.Or(formatMetricIfPresent(scores.Baseline, metric), "unknown")})
		}
	}
	s.Figures = []figure{{Wide: true, Table: t.buildScoreTable(scores), Caption: t.describeScores()}}
	return s
}

func formatMetricIfPresent(values map[string]float64, metric string) string {
	if value, ok := values[metric]; ok {
		return display.Metric(metric, value)
	}
	return ""
}

func (t *targetAnalysis) buildScoreTable(headline *metrics.Scores) *grid {
	g, columns := &grid{Class: "scores", Head: []cell{{}}}, []map[string]float64{}
	add := func(name string, values map[string]float64) {
		g.Head, columns = append(g.Head, cell{Text: name}), append(columns, values)
	}
	if t.results.TableScores != nil && !t.evaluation.IsTrainingTable {
		add("This table", t.results.TableScores.Metrics)
	}
	if hasPrediction := t.results.ValidationScores(); hasPrediction != nil {
		add("Held out", hasPrediction.Metrics)
	}
	if trained := t.results.TrainingScores(); trained != nil {
		add("Training rows", trained.Metrics)
	}
	add("Baseline", headline.Baseline)
	for _, metric := range metrics.Names() {
		if _, ok := headline.Metrics[metric]; !ok {
			continue
		}
		row := []cell{{Text: metrics.Get(metric).Label + map[bool]string{true: "\u00a0↑", false: "\u00a0↓"}[metrics.Get(metric).HigherIsBetter]}}
		for _, values := range columns {
			row = append(row, cell{Text: cmp.Or(formatMetricIfPresent(values, metric), "–")})
		}
		g.Rows = append(g.Rows, row)
	}
	return g
}

func (t *targetAnalysis) describeScores() string {
	text := "Arrows point the better way. The baseline ignores the inputs and predicts the training rows’ "
	switch t.Task() {
	case postprocess.Regression:
		text += "mean."
		if t.PriorQuantile != nil {
			text += " For the pinball loss it predicts their quantile."
		}
	case postprocess.Binary:
		text += "class frequencies. F1 and precision are for the class " + display.Quote(t.Classes[t.Positive]) + "."
	default:
		text += "class frequencies."
	}
	if t.results.ValidationScores() != nil {
		text += " Held-out scores were taken during training, by networks that never saw the rows they scored."
	}
	return text
}
