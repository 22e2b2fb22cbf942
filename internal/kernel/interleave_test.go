package kernel

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestInterleave(t *testing.T) {
	edgeCases := []float64{math.NaN(), math.Inf(1), math.Inf(-1), -1.0000001, 2.0000001, -1, 2, math.Copysign(0, -1), -1e308}
	for _, k := range Available() {
		for seed := range uint64(300) {
			random := rand.New(rand.NewPCG(seed, 0))
			m := Interleaving{Rows: 1 + random.IntN(40), Cols: 1 + random.IntN(30)}
			m.DstStride = m.Cols + random.IntN(3)
			m.Dst, m.Margin = make([]float64, m.Rows*m.DstStride), make([]float64, m.Cols)
			for range m.Cols {
				column := make([]float64, m.Rows)
				for r := range column {
					column[r] = random.Float64()
				}
				column[random.IntN(m.Rows)] = edgeCases[random.IntN(len(edgeCases))]
				m.Src, m.Low, m.High = append(m.Src, column), append(m.Low, -float64(random.IntN(2))), append(m.High, 2)
			}
			k.Interleave(&m)
			for c := range m.DstStride {
				within := true
				for r := range m.Rows {
					expected := 0.0
					if c < m.Cols {
						expected = m.Src[c][r] + 0
						within = within && expected >= m.Low[c] && expected <= m.High[c]
					}
					if actual := m.Dst[r*m.DstStride+c]; math.Float64bits(actual) != math.Float64bits(expected) {
						t.Fatalf("%s, seed %d: row %d, column %d is %v, expected %v", k.Name, seed, r, c, actual, expected)
					}
				}
				if c < m.Cols && m.Margin[c] >= 0 != within {
					t.Fatalf("%s, seed %d: column %v has margin %v", k.Name, seed, m.Src[c], m.Margin[c])
				}
			}
		}
	}
}
