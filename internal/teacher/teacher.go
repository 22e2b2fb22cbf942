// Package teacher lets a network learn from a model that is not a network.
//
// Boosted trees and nearest neighbors make other errors than networks do, which helps an ensemble.
// Neither can be part of a model, and neighbors would disclose rows. So a teacher labels generated
// rows, and an ordinary network trains on those.
package teacher

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/nn"
)

// Kind names a teacher.
type Kind string

// The teachers.
const (
	// Trees is gradient boosting, which suits thresholds and a few strong columns in noise.
	Trees Kind = "trees"
	// Neighbors interpolates between the nearest rows, which suits targets with local structure.
	Neighbors Kind = "neighbors"
)

// MaxClassCount limits the classes of a target, since a teacher's time grows with them.
const MaxClassCount = 10

// Supports reports whether a teacher can label the rows of a network: it must read no text, and
// estimate one mean or one set of probabilities.
func Supports(spec *nn.Spec) bool {
	if len(spec.Heads) != 1 || len(spec.Bags) > 0 || spec.Heads[0].Width > MaxClassCount {
		return false
	}
	activation := spec.Layers[len(spec.Layers)-1].ActivationAt(0)
	switch spec.Heads[0].Loss {
	case nn.Squared:
		return activation == nn.Identity && spec.Heads[0].Width == 1
	case nn.BinaryCrossEntropy, nn.CrossEntropy:
		return true
	}
	return false
}

// GenerateRows fits a teacher to rows, and returns about rowCount rows near them whose targets are
// its predictions: a mean, or a probability for each output. These include the effect of row and
// class weights. The result is nil if no row has both a label and a weight.
func (k Kind) GenerateRows(spec *nn.Spec, rows *nn.Batch, rowCount int, seed uint64) *nn.Batch {
	s := newSample(spec, rows, seed)
	if s.rowCount == 0 {
		return nil
	}
	if k == Neighbors {
		return s.fitNeighbors().generateRows(rowCount)
	}
	return s.fitBoosting(chooseBoosting(s.rowCount)).generateRows(rowCount)
}

// inputs are the encoded inputs of one row.
type inputs struct {
	numbers []float32
	ids     []int32
}

// sample holds the rows that a teacher is fitted to.
type sample struct {
	spec     *nn.Spec
	random   *rand.Rand
	batch    nn.Batch // the inputs
	rowCount int
	// labels are [rowCount, outputCount]: a number, 0 or 1, or one-hot.
	labels      []float32
	outputCount int
	isClass     bool
	// weights have a mean of 1, and means are the weighted means of labels.
	weights, means []float32
	// isDiscrete marks the numbers that have no values between those seen.
	isDiscrete []bool
}

const maxDiscreteCount = 32

func newSample(spec *nn.Spec, rows *nn.Batch, seed uint64) *sample {
	head := &spec.Heads[0]
	s := &sample{spec: spec, random: rand.New(rand.NewPCG(seed, 0)), outputCount: head.Width, isClass: head.Loss != nn.Squared}
	totalWeight := 0.0
	for row, label := range rows.Targets {
		weight := float32(1)
		if len(rows.Weights) > 0 {
			weight = rows.Weights[row]
		}
		if label != label || weight == 0 {
			continue
		}
		if head.ClassWeights != nil {
			weight *= head.ClassWeights[int(label)]
		}
		appendInputs(&s.batch, s.getInputs(rows, row))
		s.weights, totalWeight = append(s.weights, weight), totalWeight+float64(weight)
		if head.Width == 1 {
			s.labels = append(s.labels, label)
		} else {
			s.labels = append(s.labels, make([]float32, head.Width)...)
			s.labels[len(s.labels)-head.Width+int(label)] = 1
		}
	}
	s.rowCount, s.means = s.batch.Rows, make([]float32, head.Width)
	for row := range s.weights {
		s.weights[row] *= float32(float64(s.rowCount) / totalWeight)
		for output, label := range s.getLabels(row) {
			s.means[output] += s.weights[row] * label / float32(s.rowCount)
		}
	}
	for number := 0; number < spec.Numbers && s.rowCount > 0; number++ {
		values := slices.Sorted(slices.Values(mathx.Strided(s.batch.Numbers, number, spec.Numbers)))
		s.isDiscrete = append(s.isDiscrete, len(slices.Compact(values)) <= maxDiscreteCount)
	}
	return s
}

func (s *sample) getInputs(b *nn.Batch, row int) inputs {
	numberCount, idCount := s.spec.Numbers, len(s.spec.Categories)
	return inputs{b.Numbers[row*numberCount:][:numberCount], b.IDs[row*idCount:][:idCount]}
}

func (s *sample) getLabels(row int) []float32 { return s.labels[row*s.outputCount:][:s.outputCount] }

func appendInputs(b *nn.Batch, in inputs) {
	b.Rows, b.Numbers, b.IDs = b.Rows+1, append(b.Numbers, in.numbers...), append(b.IDs, in.ids...)
}

// appendMixedRow appends the row at baseIndex to b, with a fraction swapRate of its inputs from the row at
// donorIndex. Its other numbers move by up to jitter times their difference. It returns the new row.
func (s *sample) appendMixedRow(b *nn.Batch, baseIndex, donorIndex int, swapRate, jitter float32) inputs {
	appendInputs(b, s.getInputs(&s.batch, baseIndex))
	mixed, donor := s.getInputs(b, b.Rows-1), s.getInputs(&s.batch, donorIndex)
	for i, other := range donor.numbers {
		if s.random.Float32() < swapRate {
			mixed.numbers[i] = other
		} else if !s.isDiscrete[i] {
			mixed.numbers[i] += jitter * (2*s.random.Float32() - 1) * (other - mixed.numbers[i])
		}
	}
	for i, other := range donor.ids {
		if s.random.Float32() < swapRate {
			mixed.ids[i] = other
		}
	}
	return mixed
}

// toPrediction replaces logits by probabilities, if the target is a class.
func (s *sample) toPrediction(scores []float32) {
	switch {
	case s.outputCount > 1:
		maxScore, sum := slices.Max(scores), float32(0)
		for i, score := range scores {
			scores[i] = float32(math.Exp(float64(score - maxScore)))
			sum += scores[i]
		}
		for i := range scores {
			scores[i] /= sum
		}
	case s.isClass:
		scores[0] = float32(1 / (1 + math.Exp(-float64(scores[0]))))
	}
}
