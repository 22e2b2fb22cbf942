package metrics

import "slices"

// Task is the kind of target that a metric scores. The zero value is no task.
type Task int

// The tasks.
const (
	ClassificationTask Task = iota + 1
	RegressionTask
)

// Format is the way to display a metric's value.
type Format int

// The display formats.
const (
	Decimal     Format = iota // a unitless number, with a fixed count of decimals
	Percentage                // a fraction of the rows
	TargetUnits               // in the units of the target, with significant digits
)

// Metric describes one score.
type Metric struct {
	// Name is the key in configs, in JSON and in the maps that Scores methods return.
	Name string
	// Label is the name to display, as at the start of a sentence.
	Label          string
	Task           Task
	HigherIsBetter bool
	Format         Format
}

var table = []Metric{
	{Name: "log_loss", Label: "Log loss", Task: ClassificationTask},
	{Name: "accuracy", Label: "Accuracy", Task: ClassificationTask, HigherIsBetter: true, Format: Percentage},
	{Name: "balanced_accuracy", Label: "Balanced accuracy", Task: ClassificationTask, HigherIsBetter: true, Format: Percentage},
	{Name: "f1", Label: "F1", Task: ClassificationTask, HigherIsBetter: true},
	{Name: "roc_auc", Label: "ROC AUC", Task: ClassificationTask, HigherIsBetter: true},
	{Name: "average_precision", Label: "Average precision", Task: ClassificationTask, HigherIsBetter: true},
	{Name: "pinball", Label: "Pinball loss", Task: RegressionTask, Format: TargetUnits},
	{Name: "rmse", Label: "RMSE", Task: RegressionTask, Format: TargetUnits},
	{Name: "mae", Label: "MAE", Task: RegressionTask, Format: TargetUnits},
	{Name: "rmsle", Label: "RMSLE", Task: RegressionTask},
	{Name: "r2", Label: "R²", Task: RegressionTask, HigherIsBetter: true},
}

// All returns every metric, in display order.
func All() []Metric { return slices.Clone(table) }

// Names returns the name of every metric, in display order.
func Names() []string {
	names := make([]string, len(table))
	for i, metric := range table {
		names[i] = metric.Name
	}
	return names
}

// Get returns the metric with this name, or the zero Metric if there is none.
func Get(name string) Metric {
	for _, metric := range table {
		if metric.Name == name {
			return metric
		}
	}
	return Metric{}
}

// Default returns the metric that ranks models of this task when no other is requested.
func (t Task) Default() Metric {
	if t == RegressionTask {
		return Get("rmse")
	}
	return Get("log_loss")
}
