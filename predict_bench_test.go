package lamina_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

// workload is a model, and the same random rows in each form that it can be given them.
type workload struct {
	model           *lamina.Model
	block           *features.Block
	byRow, byColumn table.Source
	set             func(row, column int, x float64)
}

func newWorkload(tb testing.TB, rows, inputs, classes int, config lamina.Config) *workload {
	random := rand.New(rand.NewPCG(1, 1))
	w := &workload{block: &features.Block{RowCount: rows, Numbers: make([]float64, rows*inputs)}}
	names, columns, cells := make([]string, inputs), make([]any, inputs), make([][]any, rows)
	for j := range names {
		names[j], columns[j] = fmt.Sprint("x", j), make([]float64, rows)
	}
	w.set = func(i, j int, x float64) {
		columns[j].([]float64)[i], cells[i][j], w.block.Numbers[i*inputs+j] = x, x, x
	}
	for i := range cells {
		cells[i] = make([]any, inputs+1)
		for j := range inputs {
			w.set(i, j, random.NormFloat64())
		}
		if cells[i][inputs] = random.NormFloat64(); classes > 1 {
			cells[i][inputs] = fmt.Sprint("class", i%classes)
		}
	}
	w.byColumn = testutil.Must(table.FromColumns("columns", names, columns...))
	w.byRow = testutil.Must(table.FromRows("rows", append(names, "y"), cells))
	config.Targets, config.Epochs = []string{"y"}, new(1)
	model, _, err := lamina.Train(tb.Context(), w.byRow, config, lamina.Options{})
	w.model = testutil.Must(model, err)
	return w
}

func plainNetwork(hidden ...int) lamina.Config {
	return lamina.Config{Preset: lamina.Plain, Validation: new(0.0), Settings: lamina.Settings{Hidden: hidden}}
}

func BenchmarkPredict(b *testing.B) {
	for _, widths := range [][]int{{8, 64, 64, 1}, {54, 256, 256, 256, 7}, {784, 256, 128, 10}} {
		b.Run(fmt.Sprint(widths[0]), func(b *testing.B) {
			n, last := widths[0], len(widths)-1
			w := newWorkload(b, 4096, n, widths[last], plainNetwork(widths[1:last]...))
			p := w.model.NewPredictor()
			b.Run("one", func(b *testing.B) {
				inputs := testutil.Must(p.Inputs(w.model.InputColumns()...))
				for turn := 0; b.Loop(); turn++ {
					testutil.NoError(b, inputs.SetNumbers(w.block.Numbers[turn%64*n:][:n]))
					p.Predict()
				}
			})
			b.Run("block", func(b *testing.B) {
				for b.Loop() {
					p.PredictBlock(w.block)
				}
			})
			for _, src := range []table.Source{w.byRow, w.byColumn} {
				b.Run(src.Name(), func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						testutil.Must(w.model.Predict(b.Context(), src, func(*table.Chunk) error { return nil }, lamina.PredictOptions{}))
					}
				})
			}
		})
	}
}

func BenchmarkLoadAndPredictOnce(b *testing.B) {
	file := encodeModel(newWorkload(b, 1000, 8, 1, lamina.Config{}).model)
	b.SetBytes(int64(len(file)))
	b.ReportAllocs()
	for b.Loop() {
		testutil.Must(lamina.Load(bytes.NewReader(file))).NewPredictor().Predict()
	}
}
