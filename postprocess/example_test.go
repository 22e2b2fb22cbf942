package postprocess_test

import (
	"fmt"

	"github.com/lamina/lamina/postprocess"
)

// A row of predictions has each head's values side by side, and the columns read them.
func ExampleHeads_Columns() {
	heads := postprocess.Heads{{Target: "price"}, {Target: "sold", Classes: []string{"no", "yes"}, Positive: 1, Threshold: 0.3}}
	row := []float64{250, 0.6, 0.4}
	for _, column := range heads.Columns(postprocess.ColumnOptions{}) {
		if column.Kind == postprocess.LabelColumn {
			fmt.Println(column.Name, column.Label(row))
		} else {
			fmt.Println(column.Name, column.Number(row))
		}
	}
	// Output:
	// price_pred 250
	// sold_pred yes
	// sold_prob_no 0.6
	// sold_prob_yes 0.4
}
