package thresholds

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestFindsThresholdsOfARuleAndFewInNoise(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	columns := [][]float32{make([]float32, 4000), make([]float32, 4000), make([]float32, 4000)}
	rule, noise := make([]float32, 4000), make([]float32, 4000)
	for row := range rule {
		for _, column := range columns {
			column[row] = random.Float32()
		}
		noise[row], rule[row] = float32(random.NormFloat64()), 0.2*float32(random.NormFloat64())
		if columns[0][row] > 0.3 && columns[1][row] < 0.8 {
			rule[row]++
		}
	}
	results := Find(columns, [][]float32{rule}, Significance(len(columns)))
	for c, expected := range []float64{0.3, 0.8} {
		if splits := results[c].Splits; len(splits) == 0 || math.Abs(float64(splits[0].Low)-expected) > 0.01 {
			t.Errorf("column %d: splits %v, expected the first at %v", c, splits, expected)
		}
	}
	if results[2].Gain > results[1].Gain/10 {
		t.Errorf("the unused column gains %v, and a used one %v", results[2].Gain, results[1].Gain)
	}
	for c, column := range Find(columns, [][]float32{noise}, Significance(len(columns))) {
		if len(column.Splits) > 1 {
			t.Errorf("column %d of noise has splits %v", c, column.Splits)
		}
	}
}

func TestNoiseSplitsDoNotGrowWithTheColumnCount(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	columns := make([][]float32, 1501)
	for c := range columns {
		for range 120 {
			columns[c] = append(columns[c], float32(random.NormFloat64()))
		}
	}
	countSplits := func(significance float64) (count int) {
		for _, column := range Find(columns[1:], columns[:1], significance) {
			count += len(column.Splits)
		}
		return count
	}
	if adjusted, fixed := countSplits(Significance(1500)), countSplits(Significance(1)); adjusted > fixed/2 {
		t.Errorf("%d splits on noise, and %d without the adjustment", adjusted, fixed)
	}
}
