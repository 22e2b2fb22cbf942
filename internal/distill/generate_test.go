package distill

import (
	"testing"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/postprocess"
)

func TestRowsInATailAreDrawnMoreOften(t *testing.T) {
	const rowCount, drawCount = 100, 20_000
	g := &generator{Teacher: &Teacher{Heads: postprocess.Heads{{}}}, source: &features.Block{RowCount: rowCount}, random: newRandom(1)}
	predictions := make([]float64, rowCount)
	predictions[rowCount-1] = 50 // z² is 99, so its weight is 96 of 195.
	g.favorTails(predictions)
	counts := make([]int, rowCount)
	for range drawCount {
		counts[g.drawRow()]++
	}
	if first, last := counts[0], counts[rowCount-1]; first < 70 || first > 140 || last < 9500 || last > 10_200 {
		t.Errorf("the first and last rows were drawn %d and %d times, expected about 103 and 9846", first, last)
	}
}

func TestDerivedInputsNeedWeightForTheirCount(t *testing.T) {
	plain := &features.Encoder{Numbers: []features.NumberInput{{Name: "a"}, {Name: "b", Slot: 1}}}
	derived := &features.Encoder{Numbers: plain.Numbers}
	for _, operator := range []string{"+", "*"} {
		derived.Numbers = append(derived.Numbers, features.NumberInput{Name: "a" + operator + "b", Derived: &features.Derivation{Operator: operator}})
	}
	for weight, expected := range map[float64]int{0.2: 2, 0.3: 4} {
		if actual := len(mergeEncoders([]*features.Encoder{plain, derived}, []float64{1 - weight, weight}, nil).Numbers); actual != expected {
			t.Errorf("at weight %v the student has %d numbers, expected %d", weight, actual, expected)
		}
	}
}
