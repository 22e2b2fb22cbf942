package drift

import (
	"math/rand/v2"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

func TestVectorDriftsAsOneColumn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// The two topics differ by far less than the noise does.
	draw := func(topicFraction float64) table.Source {
		vectors, labels := make([][]float64, 600), make([]float64, 600)
		for row := range vectors {
			offset := map[bool]float64{true: 0.3, false: -0.3}[random.Float64() < topicFraction]
			for i := range 200 {
				vectors[row] = append(vectors[row], random.NormFloat64()+offset*float64(i%3-1))
			}
			labels[row] = random.Float64()
		}
		return testutil.Must(table.FromColumns("rows", []string{"embedding", "y"}, vectors, labels))
	}
	model := trainModel(t, draw(0.5), 1)
	for topicFraction, expected := range map[float64]bool{0.5: false, 0.85: true} {
		random = rand.New(rand.NewPCG(3, 4))
		columns := testutil.Must(Check(t.Context(), model, draw(topicFraction), Options{})).Columns
		if len(columns) != 1 || columns[0].Drifted != expected {
			t.Errorf("with a topic in %v of the rows, the columns are %+v", topicFraction, columns)
		}
	}
}

func TestTextDriftsWithItsWords(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(prefix string) table.Source {
		texts, labels := make([]string, 500), make([]float64, 500)
		for row := range texts {
			for range 8 {
				texts[row] += prefix + string(rune('a'+random.IntN(26))) + string(rune('a'+random.IntN(1+random.IntN(26)))) + " "
			}
			labels[row] = random.Float64()
		}
		return testutil.Must(table.FromColumns("rows", []string{"review", "y"}, texts, labels))
	}
	model := trainModel(t, draw("x"), 1)
	for _, prefix := range []string{"x", "y"} {
		columns := testutil.Must(Check(t.Context(), model, draw(prefix), Options{})).Columns
		if len(columns) != 1 || columns[0].Drifted != (prefix == "y") {
			t.Errorf("with words that start with %s, the columns are %+v", prefix, columns)
		}
	}
}
