package explain

import (
	"context"
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
)

// The numbers of pairs of column orders, and of word orders, that AttributeBlock samples.
const standalonePairCount, standaloneWordPairCount = 32, 4

// CountRowPredictions returns about the number of predictions that AttributeBlock makes for each row.
func CountRowPredictions(model *lamina.Model) int {
	return 2*standalonePairCount*(len(model.Schema.Inputs())+1) + 2*standaloneWordPairCount*(maxAttributedWords+2)*len(TextColumns(model))
}

// AttributeBlock explains parsed rows without a table to sample, on one thread, and returns each
// row's attribution for each target. The baseline is the mean prediction for synthetic rows
// that follow the model's histograms. Contributions have no Value.
func AttributeBlock(ctx context.Context, model *lamina.Model, rows *features.Block) ([][]Attribution, error) {
	e := newExplainer(model, Options{Threads: 1})
	background, err := e.synthesizeBackground()
	if err != nil {
		return nil, err
	}
	e.Sample = &Sample{Block: *background}
	predictions, err := e.Predict(ctx, rows)
	explained, all := &Sample{Block: *rows, Predictions: predictions}, make([][]Attribution, rows.RowCount)
	for row := 0; row < len(all) && err == nil; row++ {
		all[row], err = e.attributeRow(ctx, explained, row, standalonePairCount, standaloneWordPairCount, func(*features.Column) string { return "" })
	}
	return all, err
}

// synthesizeBackground returns a row for each pair of orders. Without a histogram, a number, a
// vector or a date has the value that replaces a missing one, a category is unknown, and a text is empty.
func (e *Explainer) synthesizeBackground() (*features.Block, error) {
	model := e.model
	background := model.Schema.NewBlock(standalonePairCount)
	for row := range background.RowCount {
		numbers := model.Schema.SliceInputs(background, row, 1).Numbers
		for _, member := range slices.Backward(model.Members) {
			for _, input := range member.Encoder.Numbers[:member.Encoder.ScaledCount()] {
				if input.Slot < len(numbers) {
					numbers[input.Slot] = input.Fill
				}
			}
		}
	}
	for i := range background.Levels {
		background.Levels[i] = features.UnseenLevel
	}
	if model.Profile == nil {
		return background, nil
	}
	reference, err := model.Profile.Bind(model.Schema, model.Heads)
	if err == nil {
		reference.FillRows(background, e.newRandom(samplingStream, 0))
	}
	return background, err
}
