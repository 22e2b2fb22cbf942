package features

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lamina/lamina/nn"
)

const randomSlotCount = 90

var randomSchema = &Schema{slotCounts: slotCounts{numberSlotCount: randomSlotCount}}

type picker struct{ *rand.Rand }

func (p picker) pick(values ...float64) float64 { return values[p.IntN(len(values))] }

// newRandomEncoder returns runs of slots of many lengths, every kind of derived input, and inputs that
// the kernel would overflow on.
func newRandomEncoder(r picker) *Encoder {
	e := &Encoder{
		Categories: []CategoryInput{{Name: "a", Slot: 1, LevelCount: 2, Values: []float64{0, 1}}},
		Codes:      []CategoryInput{{Name: "b", Slot: 2, LevelCount: 2, Values: []float64{0, r.pick(1, 2)}}},
		Tables:     []StatisticTable{{Codes: []int{0, 1}, Keys: []int64{0, 3}, Statistics: [][]float32{{1, 2, 3}, {4, 5, float32(r.pick(6, 7))}}}},
	}
	skipRate := r.pick(0.03, 0.3, 0.95)
	for slot := range randomSlotCount {
		in := NumberInput{Slot: slot, Center: r.pick(0, -3, 1.7e9), Scale: r.pick(1, -1e-3, 1e300), Fill: r.pick(0, 2, 1e200), Clip: r.pick(0, 3)}
		if r.IntN(2) == 0 {
			in.Range = &[2]float64{r.pick(-1, -1e30), r.pick(0.5, 2e9)}
		}
		if r.IntN(4) == 0 {
			in.Correction = &PiecewiseLinear{X: []float64{-2, 0, r.pick(0.3, 0.3, 0.3, 1e-320), 1}, Y: []float64{-1, 0, 0.5, 2}}
		}
		switch r.IntN(50) {
		case 0:
			in.Scale = 1e-320
		case 1:
			in.Clip = 1e-12
		case 2, 3:
			in.Derived = &Derivation{Operator: []string{"+", "-", "*", "/"}[r.IntN(4)], Operands: []Operand{{3, -1, 1}, {5, 0, 2e9}}}
		case 4, 5:
			in.Derived = &Derivation{Statistic: r.IntN(2)}
		}
		if r.Float64() >= skipRate {
			e.Numbers = append(e.Numbers, in)
		}
	}
	e.Numbers = append(e.Numbers, NumberInput{Slot: 4, Flag: true})
	return e
}

func newRandomBlock(r picker, rowCount int) *Block {
	block := &Block{RowCount: rowCount}
	for range rowCount * randomSlotCount {
		block.Numbers = append(block.Numbers, r.pick(0, 1, r.NormFloat64(), 1.7e9+r.NormFloat64(), math.NaN(), -math.MaxFloat64))
	}
	return block
}

func TestTransformAgreesWithApply(t *testing.T) {
	const first, rowCount = 3, stagingRowCount + 9
	r := picker{rand.New(rand.NewPCG(1, 2))}
	for range 40 {
		e, block := newRandomEncoder(r), newRandomBlock(r, first+rowCount)
		var batch, single nn.Batch
		transform := e.NewTransform(randomSchema)
		transform.EncodeInputs(block, first, rowCount, &batch)
		for row := range rowCount {
			inputs := sliceRow(batch.Numbers, row, rowCount)
			if transform.EncodeInputs(block, first+row, 1, &single); !slices.Equal(single.Numbers, inputs) {
				t.Fatalf("row %d alone is %v, expected %v", row, single.Numbers, inputs)
			}
			for i, in := range e.Numbers {
				actual, expected, tolerance := float64(inputs[i]), in.Apply(e.ReadNumber(randomSchema, block, first+row, i)), 1e-40
				if in.Correction != nil { // The sum of two float32 values can cancel.
					tolerance = 1e-6
				}
				if !(math.Abs(actual-expected) <= 3e-7*math.Abs(expected)+tolerance) {
					t.Fatalf("row %d, %+v: got %v, expected %v", row, in, actual, expected)
				}
			}
		}
	}
}

func TestEnsembleTransformAgreesWithItsMembers(t *testing.T) {
	r, sharedCount := picker{rand.New(rand.NewPCG(3, 4))}, 0
	for range 40 {
		var members []*Transform
		pool := []*Encoder{newRandomEncoder(r), newRandomEncoder(r)}
		for range 1 + r.IntN(8) {
			e := *pool[r.IntN(len(pool))]
			e.Numbers = slices.DeleteFunc(slices.Clone(e.Numbers), func(NumberInput) bool { return r.IntN(6) == 0 })
			members = append(members, e.NewTransform(randomSchema))
		}
		ensemble, block := NewEnsembleTransform(members), newRandomBlock(r, 80)
		if ensemble.shared != nil {
			sharedCount++
		}
		encoder := ensemble.NewEncoder()
		for _, rowCount := range []int{0, 1, 70} {
			encoder.SetRows(block, 5, rowCount)
			for i, member := range members {
				var expected nn.Batch
				member.EncodeInputs(block, 5, rowCount, &expected)
				if actual := encoder.EncodeMember(i); !slices.Equal(actual.Numbers, expected.Numbers) || !slices.Equal(actual.IDs, expected.IDs) {
					t.Fatalf("member %d, %d rows: got %v, expected %v", i, rowCount, actual, expected)
				}
			}
		}
	}
	if sharedCount < 10 || sharedCount > 35 {
		t.Errorf("%d of 40 ensembles share inputs, expected both kinds", sharedCount)
	}
}
