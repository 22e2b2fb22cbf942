package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/internal/display"
	"github.com/lamina/lamina/postprocess"
)

const (
	worstRowCount       = 10
	worstRowColumnCount = 5
)

// sortRowsByError returns the labeled rows from the worst prediction to the best.
func (t *targetAnalysis) sortRowsByError() []int {
	errors := make([]float64, t.Sample.RowCount)
	for _, row := range t.results.LabeledRows {
		if t.Task() == postprocess.Regression {
			errors[row] = math.Abs(t.results.Prediction(row)[0] - t.results.Label(row))
		} else {
			errors[row] = -t.results.Prediction(row)[int(t.results.Label(row))]
		}
	}
	order := slices.Clone(t.results.LabeledRows)
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(errors[b], errors[a]), a-b) })
	return order
}

func (t *targetAnalysis) formatLabel(row int) string {
	if t.Task() == postprocess.Regression {
		return t.formatTargetValue(t.results.Label(row))
	}
	return display.Truncate(t.Classes[int(t.results.Label(row))])
}

// formatTargetValue formats a target value with enough precision to show the model's errors.
func (t *targetAnalysis) formatTargetValue(v float64) string {
	return display.NumberAtScale(v, 10*t.results.TableScores.Metrics["rmse"])
}

func (t *targetAnalysis) buildWorstRowsSection() section {
	columns := selectTopColumns(t.model.Schema, t.ranking, worstRowColumnCount)
	if images := explain.ImageColumn(t.model); images != nil && t.Sample.Text(0, images) != "" {
		columns = append(columns, images)
	}
	g := &grid{Head: []cell{{Text: "Row"}, {Text: "Actual"}, {Text: "Predicted"}, {Text: "Residual"}}}
	if t.Task() != postprocess.Regression {
		g.Head[3].Text = "Probability"
	}
	for _, column := range columns {
		g.Head = append(g.Head, cell{Text: display.Truncate(column.Name), Class: "input"})
	}
	order := t.sortRowsByError()
	for _, row := range order[:min(len(order), worstRowCount)] {
		prediction, cells := t.results.Prediction(row), []cell{{Text: strconv.Itoa(t.Sample.RowNumbers[row])}, {Text: t.formatLabel(row)}}
		if class := t.PredictClass(prediction); t.Task() == postprocess.Regression {
			cells = append(cells, cell{Text: t.formatTargetValue(prediction[0])}, cell{Text: t.formatTargetValue(t.results.Label(row) - prediction[0])})
		} else {
			cells = append(cells, cell{Text: display.Truncate(t.Classes[class])}, cell{Text: display.Percent(prediction[class])})
		}
		for _, column := range columns {
			text := t.Sample.Text(row, column)
			if column == explain.ImageColumn(t.model) {
				text = baseName(text)
			}
			cells = append(cells, cell{Text: cmp.Or(display.Truncate(text), "–"), Class: "input"})
		}
		g.Rows = append(g.Rows, cells)
	}
	intro := "The largest errors"
	if t.Sample.RowCount < t.RowCount {
		intro += " among a random " + display.Count(len(t.results.LabeledRows), "row")
	}
	return section{Title: "The worst rows", Intro: intro + ". Look here for wrong labels and for cases that the columns do not describe.",
		Figures: []figure{{Wide: true, Table: g, Caption: "Rows count from 1, after any header, as in lamina explain."}}}
}
