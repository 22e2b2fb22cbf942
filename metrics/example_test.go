package metrics_test

import (
	"fmt"

	"github.com/lamina/lamina/metrics"
)

// Scores accumulate one row at a time. The table of metrics gives each its label and direction.
func Example() {
	var regression metrics.Regression
	labels, predictions := []float64{3, 5, 7, 9}, []float64{2, 5, 7, 12}
	for row, label := range labels {
		regression.Add(label, predictions[row])
	}
	scores := regression.Scores()
	for _, metric := range metrics.All() {
		if score, ok := scores[metric.Name]; ok {
			fmt.Printf("%s %.3f (higher is better: %v)\n", metric.Label, score, metric.HigherIsBetter)
		}
	}
	// Output:
	// RMSE 1.581 (higher is better: false)
	// MAE 1.000 (higher is better: false)
	// RMSLE 0.195 (higher is better: false)
	// R² 0.500 (higher is better: true)
}

func ExampleROCAUC() {
	isPositive, scores := []bool{false, false, true, true}, []float64{0.1, 0.4, 0.35, 0.8}
	fmt.Println(metrics.ROCAUC(isPositive, scores))
	// Output: 0.75
}
