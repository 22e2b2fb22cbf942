package studio

import (
	"github.com/lamina/lamina"
	"github.com/lamina/lamina/metrics"
)

// trainResult describes a trained model to the page.
type trainResult struct {
	ModelID string `json:"modelId"`
	lamina.Training
	Inputs []string `json:"inputs"`
	// Metrics lists the metrics to show, in order.
	Metrics  []metricDescription `json:"metrics"`
	Findings []string            `json:"findings"`
	Remarks  []string            `json:"remarks"`
	// Stopped marks the best model so far of an interrupted run.
	Stopped bool   `json:"stopped"`
	Command string `json:"command"`
}

type metricDescription struct {
	Name   string `json:"name"`
	Label  string `json:"label"`
	Format string `json:"format"`
}

// displayedMetrics are shown if the task defines them. The report has the others.
var displayedMetrics = []string{"accuracy", "roc_auc", "log_loss", "r2", "rmse", "mae"}

var formatNames = map[metrics.Format]string{metrics.Decimal: "decimal", metrics.Percentage: "percentage", metrics.TargetUnits: "units"}

func (s *server) buildResult(t *trainedModel) *trainResult {
	result := &trainResult{Training: t.model.Training, Inputs: t.model.InputColumns(), Stopped: t.summary == nil, Command: s.FormatCommand(t.upload.name, t.tableOptions, t.config)}
	for _, name := range displayedMetrics {
		metric := metrics.Get(name)
		result.Metrics = append(result.Metrics, metricDescription{metric.Name, metric.Label, formatNames[metric.Format]})
	}
	if t.summary != nil {
		result.Training, result.Remarks = t.summary.Training, s.formatMessages(t.summary.Remarks)
		for _, finding := range t.summary.Findings {
			result.Findings = append(result.Findings, s.formatMessage(finding.Message))
		}
	}
	return result
}
