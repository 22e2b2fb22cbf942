package kernel

import "math"

// LossKind selects a loss of an output y, its pre-activation z and a target t. Below, d is y - t.
type LossKind int

// The losses. The last three are fused with their activation and ignore Derivative.
const (
	Squared      LossKind = iota // d²
	SquaredClass                 // d², with t = 1 in the row that Target names and 0 elsewhere
	Huber                        // d²/2 up to |d| = Param, then linear
	Quantile                     // max(-Param*d, (1-Param)*d)
	Poisson                      // y - t*log(y), with y at least 1e-8
	PoissonExp                   // the same for y = exp(z)
	Logistic                     // cross-entropy of y = sigmoid(z)
	CrossEntropy                 // of a softmax, with t as for SquaredClass but smoothed by Param
	lossCount
)

// Loss adds each column's weighted loss to RowLoss, and sets Delta to its
// gradient with respect to PreActivations. Derivative is that of Out, and may be Delta.
type Loss struct {
	Rows, Cols                             int
	Kind                                   LossKind
	Delta, Derivative, Out, PreActivations Block
	// One per column. LogSumExp is the Stat that Softmax gave.
	Target, Weight, RowLoss, LogSumExp []float32
	Param                              float32

	onValue, offValue float32 // a class's target in its own row and in the others
}

// ClassTargets returns a class's target in its own row and in the others.
func (l *Loss) ClassTargets() (onValue, offValue float32) {
	if l.Kind != CrossEntropy {
		return 1, 0
	}
	offValue = l.Param / float32(l.Rows)
	return 1 - l.Param + offValue, offValue
}

// ComputeLoss runs a Loss.
func (k *Backend) ComputeLoss(l *Loss) {
	l.onValue, l.offValue = l.ClassTargets()
	if k.code == nil {
		for r := range l.Rows {
			for c := range l.Cols {
				loss, delta := l.evaluateReference(r, c)
				l.RowLoss[c] += l.Weight[c] * float32(loss)
				l.Delta.set(r, c, float64(l.Weight[c])*delta)
			}
		}
		return
	}
	cols := k.Pad(l.Cols)
	l.Delta.checkBounds(l.Rows, cols)
	l.Derivative.checkBounds(l.Rows, cols)
	l.Out.checkBounds(l.Rows, cols)
	l.PreActivations.checkBounds(l.Rows, cols)
	_, _, _, _ = l.Target[cols-1], l.Weight[cols-1], l.RowLoss[cols-1], l.LogSumExp[cols-1]
	run(k, k.code.loss[l.Kind], l)
}

func (l *Loss) evaluateReference(r, c int) (loss, delta float64) {
	y, z, derivative := l.Out.get(r, c), l.PreActivations.get(r, c), l.Derivative.get(r, c)
	t, param := float64(l.Target[c]), float64(l.Param)
	if l.Kind == SquaredClass || l.Kind == CrossEntropy {
		t = float64(l.offValue)
		if int(l.Target[c]) == r {
			t = float64(l.onValue)
		}
	}
	d := y - t
	switch l.Kind {
	case Huber:
		clamped := min(max(d, -param), param)
		return clamped * (d - clamped/2), clamped * derivative
	case Quantile:
		side := (1-param)*float64(boolToInt(d > 0)) - param*float64(boolToInt(d < 0))
		return side * d, side * derivative
	case Poisson:
		y = max(y, 1e-8)
		return y - t*math.Log(y), (1 - t/y) * derivative
	case PoissonExp:
		return y - t*z, d
	case Logistic:
		return softplus(z) - t*z, d
	case CrossEntropy:
		return t * (float64(l.LogSumExp[c]) - z), d
	}
	return d * d, 2 * d * derivative
}
