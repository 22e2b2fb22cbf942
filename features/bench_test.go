package features

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

// generateMixedCSV returns a table of decimals, counts, words and dates, six columns to a group.
func generateMixedCSV(rows, groups int) string {
	random := rand.New(rand.NewPCG(1, 2))
	return generateCSV(strings.Repeat("a,b,c,d,e,f,", groups)+"when,y", rows, func(int) string {
		var line []byte
		for range groups {
			line = fmt.Appendf(line, "%.4f,%.2f,%d,%d,color%d,town%d,",
				random.NormFloat64(), 1000*random.Float64(), random.IntN(10), random.IntN(1e5), random.IntN(8), random.IntN(2000))
		}
		return fmt.Sprintf("%s2024-%02d-%02d,%.1f", line, 1+random.IntN(12), 1+random.IntN(28), random.NormFloat64())
	})
}

func BenchmarkRead(b *testing.B) {
	text := generateMixedCSV(200_000, 5)
	src := openCSV(b, text)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		_, err := Read(b.Context(), src, ReadOptions{Targets: []string{"y"}})
		testutil.NoError(b, err)
	}
}

func BenchmarkFitAndView(b *testing.B) {
	d := readCSV(b, generateMixedCSV(20_000, 5), ReadOptions{})
	include := func(row int) bool { return row%5 != 0 }
	for b.Loop() {
		e, err := d.Fit(include, EncoderOptions{Scaling: "robust", Clip: 3, FrequentValues: true})
		testutil.NoError(b, err)
		encodeAllRows(b, d.NewView(e, include, Augment{}))
	}
}

func BenchmarkOneRow(b *testing.B) {
	d := readCSV(b, generateMixedCSV(100, 2), ReadOptions{Inputs: []string{"a", "b", "c", "d", "a_2", "b_2", "c_2", "d_2"}})
	e, err := d.Fit(nil, EncoderOptions{})
	testutil.NoError(b, err)
	inputs, block, batch := d.Schema.Inputs(), d.Schema.NewBlock(1), new(nn.Batch)
	transform := e.NewTransform(d.Schema)
	for b.Loop() {
		for _, c := range inputs {
			if err := d.Schema.SetNumber(block, 0, c, c.Max, nil); err != nil {
				b.Fatal(err)
			}
		}
		transform.Encode(block, batch)
	}
}

func BenchmarkEncode128Images(b *testing.B) {
	in := &ImageInput{Shape: [3]int{28, 28, 1}, Center: []float64{70}, Scale: []float64{90}}
	p, pixels, batch := newImageEncoder(in, Augment{Flip: true, Shift: 1}), make([]byte, 784), make([]float32, 128*784)
	for name, key := range map[string]uint64{"plain": 0, "augmented": 1} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for row := range 128 {
					p.encode(sliceRow(batch, row, 128), pixels, key, int32(row))
				}
			}
		})
	}
}
