package lamina_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/modelfile"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

func collectPredictions(t *testing.T, model *lamina.Model, src table.Source) (predictions []float64) {
	testutil.Must(model.Predict(t.Context(), src, func(c *table.Chunk) error {
		predictions = append(predictions, c.Columns[0].Numbers...)
		return nil
	}, lamina.PredictOptions{}))
	return predictions
}

func TestEveryInputMethodGivesTheSameBits(t *testing.T) {
	const rows = 1100 // more than PredictBlock encodes at once
	for _, n := range []int{3, 9, 37} {
		config := plainNetwork(8)
		config.SoftClip = new(3.0)
		w := newWorkload(t, rows, n, 1, config)
		w.set(600, 1, math.NaN())
		w.set(70, 2, 99)
		p := w.model.NewPredictor()
		expected := slices.Clone(p.PredictBlock(w.block))
		inputs := testutil.Must(p.Inputs(w.model.InputColumns()...))
		for row := range rows {
			testutil.NoError(t, inputs.SetNumbers(w.block.Numbers[row*n:][:n]))
			if actual := p.Predict()[0].Value; actual != expected[row] {
				t.Fatalf("%d inputs, row %d: %v alone, %v in a block", n, row, actual, expected[row])
			}
		}
		for _, src := range []table.Source{w.byRow, w.byColumn, w.byRow} {
			if !slices.Equal(collectPredictions(t, w.model, src), expected) {
				t.Errorf("%d inputs: the table of %s differs from the block", n, src.Name())
			}
		}
	}
}

func TestUnusualNumbersAreCheckedAndCounted(t *testing.T) {
	model := newWorkload(t, 50, 2, 1, plainNetwork(4)).model
	p := model.NewPredictor()
	p.ParseStats = model.Schema.NewParseStats()
	inputs := testutil.Must(p.Inputs("x0", "x1"))
	assertErrorContains(t, inputs.SetNumbers([]float64{1}), "1 number for 2 inputs")
	assertErrorContains(t, inputs.SetNumbers([]float64{0, math.Inf(1)}), "x1", "not a usable")
	_, err := p.Inputs("x0", "x2")
	assertErrorContains(t, err, `no input "x2"`)

	testutil.NoError(t, inputs.SetNumbers([]float64{math.NaN(), 1e300}))
	src := testutil.Must(table.FromColumns("odd", []string{"x0", "x1"}, []float64{math.NaN()}, []string{"1e300"}))
	if actual, expected := collectPredictions(t, model, src)[0], p.Predict()[0].Value; actual != expected {
		t.Errorf("%v from a table, %v from inputs", actual, expected)
	}
	for range 2 { // reused buffers carry no counts over
		notes := testutil.Must(model.Predict(t.Context(), src, func(*table.Chunk) error { return nil }, lamina.PredictOptions{}))
		if len(notes) == 0 || !slices.Equal(notes, p.ParseStats.Notes()) {
			t.Errorf("notes %q from a table, %q from inputs", notes, p.ParseStats.Notes())
		}
	}
	_, err = table.FromColumns("t", []string{"a", "b"}, []float64{1}, []float64{1, 2})
	assertErrorContains(t, err, `column "b" has 2 rows`)
	_, err = table.FromColumns("t", []string{"a"}, []int{1})
	assertErrorContains(t, err, "[]int cannot be a column")
}

func TestTensorsMayBeStoredInAnyOrder(t *testing.T) {
	model := newWorkload(t, 50, 2, 1, plainNetwork(4)).model
	file := testutil.Must(modelfile.Decode(bytes.NewReader(encodeModel(model))))
	slices.Reverse(file.Tensors)
	loaded := testutil.Must(lamina.Load(bytes.NewReader(testutil.Must(modelfile.Encode(file)))))
	if !slices.Equal(loaded.Members[0].Network.Params, model.Members[0].Network.Params) {
		t.Error("the weights changed")
	}
}
