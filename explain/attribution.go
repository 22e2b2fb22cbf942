package explain

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/postprocess"
)

// ExplainedOutput is one row's prediction for one target, with its baseline.
type ExplainedOutput struct {
	Target string `json:"target"`
	// Class names the class whose probability is explained; "" for a number. It is the
	// predicted one, but in an Attribution of two classes always the positive one.
	Class      string  `json:"class,omitempty"`
	Baseline   float64 `json:"baseline"`
	Prediction float64 `json:"prediction"`
}

// Attribution splits one prediction into the Shapley values of the row's columns.
// Baseline is the mean prediction over the background rows, and the Parts add up
// to Prediction - Baseline.
type Attribution struct {
	ExplainedOutput
	// BaselineRowCount is the number of background rows that Baseline averages.
	BaselineRowCount int `json:"baseline_rows"`
	// Parts are sorted by absolute Effect, largest first.
	Parts []Contribution `json:"parts"`
	// Texts has an entry for each of the TextColumns that has words in the row.
	Texts []TextAttribution `json:"texts,omitempty"`
}

// Contribution is a column's Shapley value: the mean change in the prediction when the column
// takes the row's value, over the orders in which the columns could do so.
type Contribution struct {
	Column string `json:"column"`
	// Value is the row's cell; "" if it is missing.
	Value  string  `json:"value"`
	Effect float64 `json:"effect"`
	// StandardError is the standard error of Effect that comes from sampling.
	StandardError float64 `json:"spread"`
}

// minPairCount is the fewest pairs of permutations that an attribution averages.
const minPairCount = 8

// sumRelativeEffects scores each of the first count features by its fraction of each output's absolute effects.
func sumRelativeEffects(results []shapleyValues, count int) []float64 {
	scores := make([]float64, count)
	for _, result := range results {
		total := math.SmallestNonzeroFloat64
		for _, effect := range result.effects {
			total += math.Abs(effect)
		}
		for feature := range scores {
			scores[feature] += math.Abs(result.effects[feature]) / total
		}
	}
	return scores
}

// Attribute explains the predictions for a row of the table, counted from 1. In a very wide table,
// the least influential columns get equal parts of their joint effect.
func (e *Explainer) Attribute(ctx context.Context, row int) ([]Attribution, error) {
	s, index, err := e.findRow(row)
	if err != nil {
		return nil, err
	}
	pairCount := max(e.predictionBudget()/(2*(len(e.model.Schema.Inputs())+1)), minPairCount)
	return e.attributeRow(ctx, s, index, pairCount, maxWordPairCount, func(column *features.Column) string { return s.Text(index, column) })
}

// newAttributions returns an empty attribution for each target, and the outputs that they explain.
func (e *Explainer) newAttributions(s *Sample, index int) (all []Attribution, outputIndexes []int) {
	var problem shapleyProblem
	for t := range e.model.Heads {
		head := &e.model.Heads[t]
		class := head.Positive
		if head.Task() == postprocess.Multiclass {
			class = head.PredictClass(e.SelectHead(s.Predictions, index, t))
		}
		all = append(all, Attribution{ExplainedOutput: e.addOutput(&problem, s, index, t, class)})
	}
	return all, problem.outputIndexes
}

func (e *Explainer) attributeRow(ctx context.Context, s *Sample, index, pairCount, wordPairCount int, getText func(*features.Column) string) ([]Attribution, error) {
	inputs, own := e.model.Schema.Inputs(), e.getRowInputs(&s.Block, index)
	all, outputIndexes := e.newAttributions(s, index)
	if err := e.attributeTexts(ctx, all, own, outputIndexes, wordPairCount); err != nil {
		return nil, err
	}
	problem := shapleyProblem{outputIndexes: outputIndexes}
	// estimate treats each group of columns as one feature, and any other columns as one more.
	estimate := func(groups [][]int, pairCount int) ([][]int, []shapleyValues, error) {
		if others := listOthers(len(inputs), groups); others != nil {
			groups = append(slices.Clip(groups), others)
		}
		backgroundCount := min(pairCount, e.Sample.RowCount)
		problem.featureCount = len(groups)
		problem.pairCount = min(pairCount/backgroundCount, 64) * backgroundCount // Each background row has equal weight.
		problem.getBackground = func(pair int) rowInputs { return e.getRowInputs(&e.Sample.Block, pair%backgroundCount) }
		problem.copyFeature = func(feature int, destination rowInputs) {
			for _, c := range groups[feature] {
				destination.copyColumn(own, inputs[c])
			}
		}
		results, err := e.estimateShapleyValues(ctx, &problem)
		return groups, results, err
	}
	budget := e.predictionBudget()
	capacity := max(budget/(2*min(pairCount, minPairCount)), 2*minScreeningCapacity)
	if len(inputs) > capacity {
		capacity /= 4
	}
	candidates, err := e.screenColumns(len(inputs), max(capacity, minScreeningCapacity), func(groups [][]int) ([]float64, error) {
		_, results, err := estimate(groups, minPairCount)
		return sumRelativeEffects(results, len(groups)), err
	})
	if err != nil {
		return nil, err
	}
	if len(candidates) < len(inputs) {
		pairCount = max(budget/(2*(len(candidates)+1)), minPairCount)
	}
	groups, results, err := estimate(slices.Collect(slices.Chunk(candidates, 1)), pairCount)
	if err != nil {
		return nil, err
	}
	for t, result := range results {
		a := &all[t]
		a.Baseline, a.BaselineRowCount = result.baseline, min(pairCount, e.Sample.RowCount)
		for g, group := range groups {
			for _, c := range group {
				size := float64(len(group))
				a.Parts = append(a.Parts, Contribution{inputs[c].Name, getText(inputs[c]), result.effects[g] / size, result.standardErrors[g] / math.Sqrt(size)})
			}
		}
		slices.SortStableFunc(a.Parts, func(a, b Contribution) int { return cmp.Compare(math.Abs(b.Effect), math.Abs(a.Effect)) })
	}
	return all, nil
}

// shapleyProblem is the input of Shapley value estimation by permutation sampling. Starting from a
// background row, the features (columns, words, or patches of an image) take the explained row's values in
// a random order. Each feature's contribution is the change that it causes, so the contributions of
// a permutation sum exactly. Permutations come in antithetic pairs, an order and its reverse, which
// is exact for pairwise interactions.
type shapleyProblem struct {
	featureCount, pairCount int
	getBackground           func(pair int) rowInputs
	copyFeature             func(feature int, destination rowInputs)
	// fillRow, if set, replaces those two. It writes the row in which order[:count] are present.
	fillRow       func(order []int, count int, destination rowInputs)
	outputIndexes []int // indexes into a row of predictions
}

// shapleyValues is the result for one output index.
type shapleyValues struct {
	baseline                float64
	effects, standardErrors []float64 // for each feature
}

// addOutput adds one value of a head's prediction to the outputs that problem explains.
func (e *Explainer) addOutput(problem *shapleyProblem, s *Sample, index, head, class int) ExplainedOutput {
	h := &e.model.Heads[head]
	problem.outputIndexes = append(problem.outputIndexes, e.offsets[head]+class)
	outcome := ExplainedOutput{Target: h.Target, Prediction: e.SelectHead(s.Predictions, index, head)[class]}
	if h.Task() != postprocess.Regression {
		outcome.Class = h.Classes[class]
	}
	return outcome
}

func (e *Explainer) estimateShapleyValues(ctx context.Context, problem *shapleyProblem) ([]shapleyValues, error) {
	orders := make([][]int, 2*problem.pairCount)
	for pair := range problem.pairCount {
		orders[2*pair] = e.newRandom(shapleyStream, pair).Perm(problem.featureCount)
		orders[2*pair+1] = slices.Clone(orders[2*pair])
		slices.Reverse(orders[2*pair+1])
	}
	steps := problem.featureCount + 1
	count := len(orders) * steps
	values := make([]float64, len(problem.outputIndexes)*count) // [output, permutation, step]
	err := e.forEachPrediction(ctx, count, func(i int, destination rowInputs) {
		if problem.fillRow != nil {
			problem.fillRow(orders[i/steps], i%steps, destination)
			return
		}
		destination.copyAll(problem.getBackground(i / steps / 2))
		for _, feature := range orders[i/steps][:i%steps] {
			problem.copyFeature(feature, destination)
		}
	}, func(i int, prediction []float64) {
		for w, outputIndex := range problem.outputIndexes {
			values[w*count+i] = prediction[outputIndex]
		}
	})
	all := make([]shapleyValues, len(problem.outputIndexes))
	for w := range all {
		contributions := make([]float64, problem.featureCount*problem.pairCount) // [feature, pair]
		for permutation, order := range orders {
			path := values[w*count+permutation*steps:][:steps]
			all[w].baseline += path[0] / float64(len(orders))
			for step, feature := range order {
				contributions[feature*problem.pairCount+permutation/2] += (path[step+1] - path[step]) / 2
			}
		}
		for own := range slices.Chunk(contributions, problem.pairCount) {
			mean, deviation := meanAndDeviation(own)
			all[w].effects, all[w].standardErrors = append(all[w].effects, mean), append(all[w].standardErrors, deviation/math.Sqrt(float64(problem.pairCount)))
		}
	}
	return all, err
}
