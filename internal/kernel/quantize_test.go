package kernel

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestQuantize(t *testing.T) {
	compareWithReference(t, 60, 0, Int16, func(k *Backend, r *trial) {
		// Sums of small integers are exact in any order. Powers of two keep the rounding of their products exact too.
		toPowerOfTwo := func(x float32) float32 { return float32(int(2*x) % 3) }
		rows, cols, width := 2+2*r.size(9), r.cols(160), r.cols(64)
		byColumn := Quantization{Rows: rows, Cols: cols, Src: Panels{Block: r.block(rows, cols)}, Dst: r.block(rows/2, cols), Scales: r.floats(cols)}
		r.each(byColumn.Src.Data, toPowerOfTwo)
		k.QuantizeColumns(&byColumn)
		rows += r.IntN(2)
		byRow := Quantization{rows, cols, r.panels(rows, cols, width), width, r.block(rows, cols/2), r.floats(rows)}
		r.each(byRow.Src.Data, toPowerOfTwo)
		k.QuantizeRows(&byRow)
	})
}

// A vector's product with itself is the largest that a sum can be.
func TestQuantizedProductsDoNotOverflow(t *testing.T) {
	const size, depth = 8, 4096
	random := rand.New(rand.NewPCG(1, 2))
	for name, element := range map[string]func(i int) float64{
		"normal":   func(int) float64 { return random.NormFloat64() },
		"constant": func(int) float64 { return -3e7 },
		"one-hot":  func(i int) float64 { return 1e-9 * float64(boolToInt(i == 5)) },
		"denormal": func(int) float64 { return 1e-40 },
		"zero":     func(int) float64 { return 0 },
		"NaN":      func(i int) float64 { return [2]float64{1, math.NaN()}[boolToInt(i == 9)] },
	} {
		byRow, byColumn, expected := make([]float32, size*depth), make([]float32, size*depth), 0.0
		for i := range depth {
			x := float32(element(i))
			byRow[i], byColumn[i*size], expected = x, x, expected+float64(x)*float64(x)
		}
		for _, k := range append(listAssemblyBackends(), &Backend{Name: "go", Lanes: 4, Int16: true}) {
			if !k.Int16 {
				continue
			}
			a := Quantization{size, depth, Panels{Block: Block{byRow, depth}}, depth, Block{make([]float32, size*depth/2), depth / 2}, make([]float32, size)}
			b := Quantization{depth, size, Panels{Block: Block{byColumn, size}}, size, Block{make([]float32, size*depth/2), size}, make([]float32, size)}
			k.QuantizeRows(&a)
			k.QuantizeColumns(&b)
			p := Product{
				M: 1, N: size, K: depth / 2, A: a.Dst.Data, AStep: 1, B: b.Dst, C: Block{make([]float32, size), size},
				Format: Int16, RowScales: a.Scales, ColumnScales: b.Scales,
			}
			k.Multiply(&p)
			if actual := float64(p.C.Data[0]); math.IsNaN(actual) != math.IsNaN(expected) || math.Abs(actual-expected) > 2e-3*expected+1e-30 {
				t.Errorf("%s, %s: got %g, expected %g", k.Name, name, actual, expected)
			}
		}
	}
}
