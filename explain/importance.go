package explain

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/postprocess"
)

// Measure is the quantity that a permutation importance reports.
type Measure string

// The measures.
const (
	// RMSE is the increase in root mean squared error, in the target's units.
	RMSE Measure = "rmse"
	// LogLoss is the increase in log loss.
	LogLoss Measure = "log_loss"
	// Change is used when the table has no labels. It is the root mean square change of the
	// prediction: in the target's units, or as the total variation distance of the probabilities.
	Change Measure = "change"
)

// Describe returns the measure's display name.
func (m Measure) Describe() string {
	return map[Measure]string{RMSE: "rise in RMSE", LogLoss: "rise in log loss", Change: "change in the prediction"}[m]
}

// Ranking orders a model's input columns by their importance to one target.
type Ranking struct {
	Target  string  `json:"target"`
	Measure Measure `json:"measure"`
	// Loss is the measure with no column permuted, on the sample.
	Loss    float64      `json:"loss"`
	Columns []Importance `json:"columns"`
}

// Importance is a column's permutation importance: the increase in loss when its values are shuffled
// among the rows.
type Importance struct {
	Column string `json:"column"`
	// Mean and StandardDeviation are taken over PermutationCount permutations.
	Mean              float64 `json:"importance"`
	StandardDeviation float64 `json:"spread"`
	// RowCount is the number of rows that each permutation was scored on.
	// It is 0 for a column of a very wide table that was scored only as part of a group.
	RowCount int `json:"rows"`
}

// PermutationCount is the number of times that each column is permuted.
const PermutationCount = 5

const (
	// If the budget gives a permutation fewer rows than this, a small screening round first selects
	// the finalistCount columns that change the predictions most.
	minReliableRowCount  = 200
	finalistCount        = 24
	minScreeningRowCount = 6 // per permutation
)

// Importance returns the permutation importance of every input column, for each target.
func (e *Explainer) Importance(ctx context.Context) ([]Ranking, error) {
	if e.Sample.RowCount < 2 {
		return nil, errors.New("permutation importance needs at least 2 rows, got 1")
	}
	inputs, budget, x := e.model.Schema.Inputs(), e.predictionBudget(), e.newPermuter()
	rowsFor := func(predictions, columns, minRowCount int) int {
		return min(max(predictions/(columns*PermutationCount), minRowCount), len(x.rows))
	}
	results, changes := make([][]Importance, len(inputs)), make([]float64, len(inputs))
	candidates, err := x.screenInputs(ctx, inputs, budget, results)
	if err != nil {
		return nil, err
	}
	rows := rowsFor(budget, len(candidates), minScreeningRowCount)
	twoRounds := rows < min(minReliableRowCount, len(x.rows)) && len(candidates) > 2*finalistCount
	if twoRounds {
		rows = rowsFor(budget/2, len(candidates), minScreeningRowCount)
	}
	for _, c := range candidates {
		if results[c], changes[c], err = x.scoreColumns(ctx, inputs[c:c+1], rows); err != nil {
			return nil, err
		}
	}
	if twoRounds {
		for _, c := range topIndexes(changes, finalistCount) {
			if results[c], _, err = x.scoreColumns(ctx, inputs[c:c+1], rowsFor(budget/2, finalistCount, minReliableRowCount)); err != nil {
				return nil, err
			}
		}
	}
	for t := range x.rankings {
		r := &x.rankings[t]
		for c := range inputs {
			r.Columns = append(r.Columns, results[c][t])
			r.Columns[c].Column = inputs[c].Name
		}
		// A column measured only in the screening round is ranked by a lower confidence bound;
		// otherwise some of a thousand columns would rank first by chance.
		rank := func(i Importance) float64 {
			if twoRounds && i.RowCount <= rows {
				return i.Mean - 2*i.StandardDeviation
			}
			return i.Mean
		}
		slices.SortStableFunc(r.Columns, func(a, b Importance) int { return cmp.Compare(rank(b), rank(a)) })
	}
	return x.rankings, nil
}

// screenInputs returns the indexes of the inputs that the budget can score one by one. Each other
// input gets, in results, an equal part of the importance of its last group.
func (x *permuter) screenInputs(ctx context.Context, inputs []*features.Column, budget int, results [][]Importance) ([]int, error) {
	rows := min(minScreeningRowCount, len(x.rows))
	capacity := max(budget/(2*PermutationCount*minScreeningRowCount), 2*minScreeningCapacity)
	if len(inputs) > capacity {
		capacity /= 2 // The groups take the other half of the budget.
	}
	return x.screenColumns(len(inputs), capacity, func(groups [][]int) (changes []float64, err error) {
		for _, group := range groups {
			var columns []*features.Column
			for _, c := range group {
				columns = append(columns, inputs[c])
			}
			importances, change, err := x.scoreColumns(ctx, columns, rows)
			if err != nil {
				return nil, err
			}
			for t, importance := range importances {
				importances[t] = Importance{Mean: importance.Mean / float64(len(group)), StandardDeviation: importance.StandardDeviation / math.Sqrt(float64(len(group)))}
			}
			for _, c := range group {
				results[c] = importances
			}
			changes = append(changes, change)
		}
		return changes, nil
	})
}

// permuter holds the state that the permutations of all columns share.
type permuter struct {
	*Explainer
	rankings   []Ranking
	rows       []int                   // of the sample, that can be scored
	sourceRows [PermutationCount][]int // for each row of the sample, the one whose value it takes
	scales     []float64               // of each head's predictions, so that changes are comparable
}

func (e *Explainer) newPermuter() *permuter {
	x, s := &permuter{Explainer: e}, e.Sample
	scorable := make([]bool, s.RowCount)
	for t := range e.model.Heads {
		r, scale := Ranking{Target: e.model.Heads[t].Target, Measure: LogLoss}, 1.0
		if e.model.Heads[t].Task() == postprocess.Regression {
			predictions := make([]float64, s.RowCount)
			for row := range predictions {
				predictions[row] = e.SelectHead(s.Predictions, row, t)[0]
			}
			_, scale = meanAndDeviation(predictions)
			r.Measure = RMSE
		}
		var losses []float64
		for row := range s.RowCount {
			if loss := e.computeRowLoss(r.Measure, row, t, e.SelectHead(s.Predictions, row, t)); isNumber(loss) {
				losses, scorable[row] = append(losses, loss), true
			}
		}
		if r.Loss = r.Measure.aggregate(losses); len(losses) == 0 {
			r.Measure, scorable = Change, slices.Repeat([]bool{true}, s.RowCount)
		}
		x.rankings, x.scales = append(x.rankings, r), append(x.scales, cmp.Or(scale, 1))
	}
	for row, ok := range scorable {
		if ok {
			x.rows = append(x.rows, row)
		}
	}
	for i := range x.sourceRows {
		// One cycle through all rows, so that none keeps its own value.
		order := e.newRandom(permutationStream, i).Perm(s.RowCount)
		x.sourceRows[i] = make([]int, s.RowCount)
		for index, row := range order {
			x.sourceRows[i][row] = order[(index+1)%s.RowCount]
		}
	}
	return x
}

// scoreColumns permutes columns together, and scores them's importance for each head, and the largest scaled change of any
// head's predictions. Each permutation takes the next rows of the sample, so the standard deviation
// includes the sampling of rows.
func (x *permuter) scoreColumns(ctx context.Context, columns []*features.Column, rows int) (results []Importance, maxChange float64, err error) {
	s, heads, count := x.Sample, len(x.rankings), PermutationCount*rows
	before, after, rowChanges := make([]float64, heads*count), make([]float64, heads*count), make([]float64, heads*count)
	err = x.forEachPrediction(ctx, count, func(i int, destination rowInputs) {
		row := x.rows[i%len(x.rows)]
		destination.copyAll(x.getRowInputs(&s.Block, row))
		source := x.getRowInputs(&s.Block, x.sourceRows[i/rows][row])
		for _, column := range columns {
			destination.copyColumn(source, column)
		}
	}, func(i int, predictions []float64) {
		row := x.rows[i%len(x.rows)]
		for t := range heads {
			measure, prediction := x.rankings[t].Measure, x.SelectHead(predictions, 0, t)
			before[t*count+i] = x.computeRowLoss(measure, row, t, x.SelectHead(s.Predictions, row, t))
			after[t*count+i] = x.computeRowLoss(measure, row, t, prediction)
			rowChanges[t*count+i] = x.computeRowLoss(Change, row, t, prediction)
		}
	})
	for t, r := range x.rankings {
		var increases []float64
		for first := t * count; first < (t+1)*count; first += rows {
			increases = append(increases, r.Measure.aggregate(after[first:][:rows])-r.Measure.aggregate(before[first:][:rows]))
		}
		mean, deviation := meanAndDeviation(increases)
		results = append(results, Importance{Mean: mean, StandardDeviation: deviation, RowCount: rows})
		maxChange = max(maxChange, Change.aggregate(rowChanges[t*count:][:count])/x.scales[t])
	}
	return results, maxChange, err
}

// computeRowLoss returns one row's term of a measure, or NaN if that needs a label which the row
// lacks.
func (e *Explainer) computeRowLoss(m Measure, row, head int, prediction []float64) float64 {
	if m == Change {
		distance := 0.0
		for i, own := range e.SelectHead(e.Sample.Predictions, row, head) {
			distance += math.Abs(prediction[i] - own)
		}
		return distance / float64(min(len(prediction), 2))
	}
	label, known := e.Sample.Label(row, head)
	switch {
	case !known:
		return math.NaN()
	case m == RMSE:
		return prediction[0] - label
	}
	return metrics.ClippedLogLoss(prediction[int(label)], postprocess.MinProbability)
}

// aggregate reduces the rows' losses to the measure. It returns 0 if there are none.
func (m Measure) aggregate(losses []float64) float64 {
	sum, count := 0.0, 0.0
	for _, loss := range losses {
		switch {
		case !isNumber(loss):
			continue
		case m == LogLoss:
			sum += loss
		default:
			sum = math.Hypot(sum, loss)
		}
		count++
	}
	if m == LogLoss {
		return sum / max(count, 1)
	}
	return sum / math.Sqrt(max(count, 1))
}
