package train

import (
	"cmp"
	"fmt"
	"math"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/sketch"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// Target is the specification of one target. Snapshot selection, ensemble selection and
// calibration all evaluate predictions by its loss.
type Target struct {
	// Head is the head before calibration.
	Head             postprocess.Head
	OutputActivation nn.Activation
	Loss             nn.Loss
	// LossParameter is Huber's delta or the quantile.
	LossParameter float64
	// Weight scales this target's loss; 0 means 1.
	Weight float64
	// Balanced weights classes inversely to their frequencies. ClassWeights is nil for equal weights.
	Balanced     bool
	ClassWeights []float64
	Threshold    postprocess.ThresholdRule
	// LogError evaluates the squared error of log(1 + y), as RMSLE does.
	LogError bool

	// StdDev puts regression targets on one scale. MeasureTargets sets it.
	StdDev float64
}

// IsCrossEntropy reports whether loss is one of the two cross-entropies.
func IsCrossEntropy(loss nn.Loss) bool {
	return loss == nn.CrossEntropy || loss == nn.BinaryCrossEntropy
}

// Heads returns a copy of the targets' heads.
func (s *Setup) Heads() postprocess.Heads {
	heads := make(postprocess.Heads, len(s.Targets))
	for t := range heads {
		heads[t] = s.Targets[t].Head
	}
	return heads
}

// maxQuantileRows bounds the rows that a baseline quantile is estimated from.
const maxQuantileRows = 1 << 17

// MeasureTargets sets each target's mean, standard deviation and any quantile, or its class
// frequencies, all with the row weights. It returns the digest of the rows.
func (s *Setup) MeasureTargets() (digest RowDigest, err error) {
	quantileSamples, stride := make([][]mathx.Weighted, len(s.Targets)), uint64(s.Data.RowCount/maxQuantileRows+1)
	totalWeights, sumsOfSquares := make([]float64, len(s.Targets)), make([]float64, len(s.Targets))
	for t := range s.Targets {
		s.Targets[t].Head.Prior = make([]float64, s.Targets[t].Head.Width())
	}
	err = s.Data.ForEachBlock(func(first int, b *features.Block) error {
		digest.Add(b)
		for i, label := range b.Targets {
			t, row, weight := i%len(s.Targets), i/len(s.Targets), 1.0
			if len(b.Weights) > 0 && s.Revision >= 2 {
				weight = b.Weights[row]
			}
			switch prior := s.Targets[t].Head.Prior; {
			case math.IsNaN(label) || weight == 0:
			case len(prior) > 1:
				totalWeights[t] += weight
				prior[int(label)] += weight
			default: // Welford's update
				totalWeights[t] += weight
				if label < 0 { // A continued model's schema has the range of its old rows.
					s.Targets[t].Head.NonNegative = false
				}
				delta := label - prior[0]
				prior[0] += weight * delta / totalWeights[t]
				sumsOfSquares[t] += weight * delta * (label - prior[0])
				if s.Targets[t].Head.Quantile > 0 && mathx.Mix64(uint64(first+row))%stride == 0 {
					quantileSamples[t] = append(quantileSamples[t], mathx.Weighted{Value: label, Weight: weight})
				}
			}
		}
		return nil
	})
	for t := range s.Targets {
		target := &s.Targets[t]
		prior := target.Head.Prior
		if target.Head.Task() == postprocess.Regression {
			target.StdDev = cmp.Or(math.Sqrt(sumsOfSquares[t]/cmp.Or(totalWeights[t], 1)), 1)
			target.Head.Precise = math.Abs(prior[0]) > 100*target.StdDev || target.StdDev < 1e-30
			if sample := quantileSamples[t]; sample != nil {
				target.Head.PriorQuantile = new(mathx.WeightedQuantile(sample, target.Head.Quantile))
			}
			continue
		}
		for class := range prior {
			if prior[class] /= cmp.Or(totalWeights[t], 1); target.Balanced && prior[class] > 0 {
				target.ClassWeights[class] = 1 / (prior[class] * float64(len(prior)))
			}
		}
	}
	return digest, err
}

// SelectScored returns the one value of a prediction that the loss reads: the number, or the
// probability of the label.
func SelectScored(prediction []float64, label float64) float64 {
	if len(prediction) > 1 {
		return prediction[int(label)]
	}
	return prediction[0]
}

// ComputeLoss returns one row's loss, given the predicted number or the probability of the label.
func (t *Target) ComputeLoss(scored, label float64) float64 {
	if t.Head.Classes != nil {
		return metrics.ClippedLogLoss(scored, postprocess.MinProbability)
	}
	if t.LogError {
		d := math.Log1p(max(scored, 0)) - math.Log1p(max(label, 0))
		return d * d
	}
	d := (scored - label) / t.StdDev
	switch t.Loss {
	case nn.Absolute:
		return math.Abs(d)
	case nn.Quantile:
		return metrics.RowPinballLoss(d, t.LossParameter)
	case nn.Huber:
		inner := min(math.Abs(d), t.LossParameter)
		return inner * (math.Abs(d) - inner/2)
	case nn.Poisson:
		return d - label/t.StdDev*math.Log(max(scored, 1e-12)/max(label, 1e-12))
	}
	return d * d
}

// chooseScaling keeps the meaning of the output activation: only an identity output may be
// centered, and a bounded one already fixes the units.
func (t *Target) chooseScaling(f *Family, column *features.Column) string {
	switch {
	case t.Head.Classes != nil || f.Encoder.Scaling == "none" || t.OutputActivation == nn.Sigmoid || t.OutputActivation == nn.Tanh:
		return "none"
	case t.OutputActivation != nn.Identity || t.Loss == nn.Poisson || f.NoBias:
		return "scale"
	case f.LogTarget && column.Min >= 0 && t.LogError:
		return "strict-log"
	case f.LogTarget && column.Min >= 0:
		return "log"
	}
	return "standard"
}

// RowDigest identifies a set of labeled rows in any order, and reveals none of them.
type RowDigest uint64

// Add includes the rows of b that have a label.
func (d *RowDigest) Add(b *features.Block) {
	for row := range b.RowCount {
		if hash, hasLabel := sketch.HashRow(b, row); hasLabel {
			*d += RowDigest(hash)
		}
	}
}

func (d RowDigest) String() string { return fmt.Sprintf("%016x", uint64(d)) }
