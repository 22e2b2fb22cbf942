package nn

import (
	"cmp"
	"math"

	"github.com/lamina/lamina/internal/kernel"
	"github.com/lamina/lamina/metrics"
)

// lossScale returns the multiplier of the head's per-row losses in a batch of this many rows.
func (h *Head) lossScale(rows int) float64 {
	weight := float64(cmp.Or(h.Weight, 1))
	if h.Loss == HalfSum {
		return weight / 2
	}
	return weight / float64(rows)
}

// paramOrDefault returns Param, or its default.
func (h *Head) paramOrDefault() float32 {
	if h.Loss == Quantile {
		return cmp.Or(h.Param, 0.5)
	}
	return cmp.Or(h.Param, 1)
}

// copyPresentTargets is resolveTarget for an unweighted regression, which may have dozens of heads.
//
//go:noinline
func copyPresentTargets(targets, weights, raw []float32, stride int, weight float32) {
	weights = weights[:len(targets)]
	for row := range targets {
		target := raw[row*stride]
		if targets[row], weights[row] = target, weight; target != target {
			targets[row], weights[row] = 0, 0
		}
	}
}

// resolveTarget returns a row's target after label smoothing, and its weight, which is zero if the target
// is missing or is not a class index of the head.
func (h *Head) resolveTarget(raw, weight float32) (float32, float32) {
	if raw != raw || h.Width > 1 && (raw < 0 || raw >= float32(h.Width)) {
		return 0, 0
	}
	if len(h.ClassWeights) > 0 {
		weight *= h.ClassWeights[int(min(max(raw, 0), float32(len(h.ClassWeights)-1)))]
	}
	if h.Loss == BinaryCrossEntropy {
		raw += h.LabelSmoothing * (0.5 - raw)
	}
	return raw, weight
}

func (b *Batch) rowWeight(row int) float32 {
	if len(b.Weights) == 0 {
		return 1
	}
	return b.Weights[row]
}

// ComputeLoss returns the loss of a batch, given a Runner's outputs for it. It is the loss that a Learner
// reports, except that probabilities are clipped to the range that float32 resolves.
func (s *Spec) ComputeLoss(outputs []float32, b *Batch) float64 {
	loss, first, width := 0.0, 0, s.OutputCount()
	firstTarget, targetCount := 0, s.TargetCount()
	for i := range s.Heads {
		h, sum := &s.Heads[i], 0.0
		for row := range b.Rows {
			targets, predicted := b.Targets[row*targetCount+firstTarget:], outputs[row*width+first:][:h.Width]
			if h.SoftTargets {
				for class, y := range predicted {
					sum += float64(b.rowWeight(row)*targets[class]) * metrics.ClippedLogLoss(float64(y), minProbability)
				}
			} else if t, weight := h.resolveTarget(targets[0], b.rowWeight(row)); weight != 0 {
				sum += float64(weight) * h.computeRowLoss(predicted, float64(t))
			}
		}
		firstTarget += h.TargetCount()
		loss += sum * h.lossScale(max(b.Rows, 1))
		first += h.Width
	}
	return loss
}

func (h *Head) computeRowLoss(outputs []float32, t float64) float64 {
	if h.Width > 1 {
		return h.computeClassLoss(outputs, int(t))
	}
	y, param := float64(outputs[0]), float64(h.paramOrDefault())
	switch d := y - t; h.Loss {
	case Absolute:
		return math.Abs(d)
	case Huber:
		clipped := min(max(d, -param), param)
		return clipped * (d - clipped/2)
	case Quantile:
		return max(-param*d, (1-param)*d)
	case Poisson:
		return y - t*math.Log(max(y, 1e-8))
	case BinaryCrossEntropy:
		return t*metrics.ClippedLogLoss(y, minProbability) + (1-t)*metrics.ClippedLogLoss(1-y, minComplement)
	default:
		return d * d
	}
}

const (
	minProbability = 1e-26   // about exp(-60), the lower bound of the kernels' exponential
	minComplement  = 0x1p-25 // half the float32 spacing below 1
)

func (h *Head) computeClassLoss(outputs []float32, class int) (loss float64) {
	smoothing := float64(h.LabelSmoothing)
	for i, y := range outputs {
		t := 0.0
		if i == class {
			t = 1
		}
		if h.Loss != CrossEntropy {
			loss += (float64(y) - t) * (float64(y) - t)
		} else if t += smoothing * (1/float64(h.Width) - t); t > 0 {
			loss += t * metrics.ClippedLogLoss(float64(y), minProbability)
		}
	}
	return loss
}

// kernelLoss returns the kernel for the head after activation a, and its parameter.
func (h *Head) kernelLoss(a Activation) (kind kernel.LossKind, param float32) {
	switch {
	case h.Loss == CrossEntropy:
		return kernel.CrossEntropy, h.LabelSmoothing
	case h.Width > 1:
		return kernel.SquaredClass, 0
	case h.Loss == BinaryCrossEntropy:
		return kernel.Logistic, 0
	case h.Loss == Poisson && a == Exp:
		return kernel.PoissonExp, 0
	case h.Loss == Poisson:
		return kernel.Poisson, 0
	case h.Loss == Huber:
		return kernel.Huber, h.paramOrDefault()
	case h.Loss == Quantile:
		return kernel.Quantile, h.paramOrDefault()
	case h.Loss == Absolute:
		return kernel.Quantile, 0.5 // half the loss: see kernelScale
	}
	return kernel.Squared, 0
}

// computeLosses sets each column's loss, and multiplies the last layer's derivatives by those of the loss.
// Padding has weight zero, so it adds to no gradient.
func (p *panelPass) computeLosses(rowLosses []float32) {
	last := len(p.buffers) - 1
	s, heads := &p.buffers[last], p.spec.Heads
	p.k.Clear(rowLosses[:p.cols])
	row, target, run, runEnd := 0, 0, 0, s.Activations[0].Count
	for i := range heads {
		for ; row >= runEnd; runEnd += s.Activations[run].Count {
			run++
		}
		h, a := &heads[i], s.Activations[run].Activation
		kind, param := h.kernelLoss(a)
		l := kernel.Loss{
			Rows: h.Width, Cols: p.cols, Kind: kind, Param: param,
			Delta: p.blockAt(&s.derivatives, row), Derivative: p.blockAt(&s.derivatives, row), Out: p.blockAt(&s.outputs, row), PreActivations: p.blockAt(&s.activationInputs, row),
			Target: p.blockAt(&p.targets, target).Data, Weight: p.blockAt(&p.lossWeights, i).Data, RowLoss: rowLosses, LogSumExp: p.blockAt(&s.logSumExps, run).Data,
		}
		if a == Softmax || p.isIdentity(last) {
			l.Derivative = kernel.Block{Data: p.values[p.ones:]}
		}
		if h.SoftTargets {
			p.computeSoftLoss(l, p.blockAt(&p.targets, target))
		} else {
			p.k.ComputeLoss(&l)
		}
		if a == Softmax && kind != kernel.CrossEntropy {
			p.k.SoftmaxBackward(&kernel.Columns{Rows: h.Width, Cols: p.cols, Out: l.Delta, In: l.Out})
		}
		row, target = row+h.Width, target+h.TargetCount()
	}
}

// computeSoftLoss is the cross-entropy of a softmax with targets t that add up to 1. Its gradient y - t is that
// of the Poisson loss y - t*z of each class. Those add up to 1 - Σ t*z, and a first term adds logSumExp - 1.
func (p *panelPass) computeSoftLoss(l kernel.Loss, targets kernel.Block) {
	ones, classCount := kernel.Block{Data: p.values[p.ones:]}, l.Rows
	l.Kind, l.Rows = kernel.PoissonExp, 1
	term := l
	term.Out, term.PreActivations, term.Target = kernel.Block{Data: l.LogSumExp}, ones, ones.Data
	p.k.ComputeLoss(&term)
	for class := range classCount {
		term.Delta, term.Out, term.PreActivations, term.Target = l.Delta.At(class, 0), l.Out.At(class, 0), l.PreActivations.At(class, 0), targets.At(class, 0).Data
		p.k.ComputeLoss(&term)
	}
}

// kernelScale is lossScale for the loss that kernelLoss returns.
func (h *Head) kernelScale(rows int) float32 {
	if h.Loss == Absolute && h.Width == 1 {
		return 2 * float32(h.lossScale(rows))
	}
	return float32(h.lossScale(rows))
}

// loadTargets copies the targets and weights of computeLosses from the batch.
func (p *panelPass) loadTargets() {
	heads, target, targetCount := p.spec.Heads, 0, p.spec.TargetCount()
	for i := range heads {
		h := &heads[i]
		factor, weights := h.kernelScale(p.batch.Rows), p.blockAt(&p.lossWeights, i).Data[:p.cols]
		for end := target + h.TargetCount(); target < end; target++ {
			raw, targets := p.batch.Targets[p.first*targetCount+target:], p.blockAt(&p.targets, target).Data[:p.cols]
			if isRegression := h.Width == 1 && h.Loss != BinaryCrossEntropy && h.ClassWeights == nil; isRegression && len(p.batch.Weights) == 0 {
				copyPresentTargets(targets[:p.rows], weights, raw, targetCount, factor)
			} else {
				for row := range p.rows {
					targets[row], weights[row] = h.resolveTarget(raw[row*targetCount], factor*p.batch.rowWeight(p.first+row))
				}
			}
			clear(targets[p.rows:])
		}
		clear(weights[p.rows:])
	}
}
