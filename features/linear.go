package features

import "github.com/lamina/lamina/internal/mathx"

// A LinearTerm is added to a regression target's prediction, in the target's units. The network
// predicts the remainder from clamped inputs, so the term continues past the training range.
type LinearTerm struct {
	Name   string  `json:"name"`
	Column string  `json:"column"`
	Slot   int     `json:"slot"`   // in Block.Numbers
	Target int     `json:"target"` // in Encoder.Targets
	Slope  float64 `json:"slope"`
	Center float64 `json:"center"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

// Apply returns Slope * (clamp(x, Min, Max) - Center), or 0 if x is missing.
func (l *LinearTerm) Apply(x float64) float64 {
	if x != x {
		return 0
	}
	return l.Slope * (mathx.Clamp(x, l.Min, l.Max) - l.Center)
}

func (l *LinearTerm) isValid(s *Schema) bool {
	return l.Slot >= 0 && l.Slot < s.numberSlotCount && l.Target >= 0 && l.Target < len(s.targets) && s.targets[l.Target].Kind == Number &&
		l.Min <= l.Max && mathx.IsFinite(l.Apply(l.Min), l.Apply(l.Max))
}

// SumLinearTerms returns the sum of a target's linear terms for one row of Block.Numbers.
func (e *Encoder) SumLinearTerms(numbers []float64, target int) (sum float64) {
	for i := range e.Linear {
		if term := &e.Linear[i]; term.Target == target {
			sum += term.Apply(numbers[term.Slot])
		}
	}
	return sum
}

// AddLinearTerms adds weight times the linear terms of rowCount rows of a block, starting at
// first, to predictions. Those have, for each row and target, a number or each class's probability.
func (t *Transform) AddLinearTerms(from *Block, first, rowCount int, predictions []float64, weight float64) {
	slotCount := t.schema.numberSlotCount
	for i := range t.encoder.Linear {
		term, offset := &t.encoder.Linear[i], t.predictionOffsets[t.encoder.Linear[i].Target]
		for row := range rowCount {
			predictions[row*t.predictionWidth+offset] += weight * term.Apply(from.Numbers[(first+row)*slotCount+term.Slot])
		}
	}
}

// ComputeLinearTerms returns what Transform.AddLinearTerms adds to the predictions of the view's
// rows, or nil if the encoder has no linear terms.
func (v *View) ComputeLinearTerms() ([]float64, error) {
	if len(v.encoder.Linear) == 0 {
		return nil, nil
	}
	sums, offset := make([]float64, v.RowCount()*v.transform.predictionWidth), 0
	return sums, v.data.ForEachBlock(func(first int, b *Block) error {
		for row := range b.RowCount {
			if v.rows.contains(first + row) {
				v.transform.AddLinearTerms(b, row, 1, sums[offset:], 1)
				offset += v.transform.predictionWidth
			}
		}
		return nil
	})
}
