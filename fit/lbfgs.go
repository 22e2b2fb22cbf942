package fit

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/nn"
)

const (
	historySize = 10
	// The run has converged when the gradient norm has fallen to gradientTolerance times its initial value, or
	// after maxStalls iterations without a new minimum of the loss or of the norm.
	gradientTolerance = 1e-8
	maxStalls         = 10
)

// lbfgs is limited-memory BFGS, as in Nocedal and Wright, Numerical Optimization, algorithms 7.4 and 7.5.
// Vectors are float32, as the network's are; sums over them are float64.
type lbfgs struct {
	*gradientAccumulator
	l2             float64
	penalizedSpans [][2]int // spans of the parameters that L2 acts on

	lbfgsState
	trial, trialGradient []float32
	direction            []float64
}

type lbfgsState struct {
	counters       lbfgsCounters
	x, gradient    []float32
	paramDeltas    []float32 // [historySize, parameters]: a ring buffer of the changes of x
	gradientDeltas []float32 // the corresponding changes of the gradient
}

type lbfgsCounters struct {
	Loss                          float64 // with the penalty
	InitialNorm, MinNorm, MinLoss float64 // the norms are of the gradient
	PairCount, StallCount         int64   // PairCount counts the pairs stored since the ring buffer was last cleared
}

func newLBFGSState(size int) lbfgsState {
	return lbfgsState{
		x: make([]float32, size), gradient: make([]float32, size),
		paramDeltas: make([]float32, historySize*size), gradientDeltas: make([]float32, historySize*size),
	}
}

// storedFields is the layout of the state in a version 1 snapshot.
func (s *lbfgsState) storedFields() []any {
	c := &s.counters
	return []any{&c.Loss, &c.InitialNorm, &c.MinNorm, &c.MinLoss, &c.PairCount, &c.StallCount, s.x, s.gradient, s.paramDeltas, s.gradientDeltas}
}

func newLBFGS(t *Trainer, threads int) (*lbfgs, error) {
	g, err := newGradientAccumulator(t, true, nn.LearnerOptions{Threads: threads, Precision: nn.F32})
	if err != nil {
		return nil, err
	}
	size := len(t.initial.Params)
	l := &lbfgs{
		gradientAccumulator: g, l2: t.config.L2, lbfgsState: newLBFGSState(size),
		trial: make([]float32, size), trialGradient: make([]float32, size), direction: make([]float64, size),
	}
	copy(l.x, t.initial.Params)
	offset := 0
	for _, tensor := range t.initial.Tensors() {
		name := tensor.Name
		if l.l2 > 0 && (strings.HasSuffix(name, ".weight") || name == "embedding.mix" || strings.HasPrefix(name, "category.") || strings.HasPrefix(name, "bag.")) {
			l.penalizedSpans = append(l.penalizedSpans, [2]int{offset, offset + len(tensor.Data)})
		}
		offset += len(tensor.Data)
	}
	return l, nil
}

// evaluate returns the loss at x, with the penalty, and writes its gradient.
func (l *lbfgs) evaluate(x, gradient []float32) (float64, error) {
	l.learner.Import(x)
	l.reader.seek(0, 0)
	loss, err := l.accumulate(gradient, l.reader.rowCount, l.reader.rowCount, nn.Dropout{}, 0)
	for _, span := range l.penalizedSpans {
		for i := span[0]; i < span[1]; i++ {
			gradient[i] += float32(l.l2 * float64(x[i]))
		}
	}
	return loss + l.penalty(x), err
}

func (l *lbfgs) penalty(x []float32) float64 {
	sum := 0.0
	for _, span := range l.penalizedSpans {
		sum += dot(x[span[0]:span[1]], x[span[0]:span[1]])
	}
	return l.l2 / 2 * sum
}

func (l *lbfgs) step(s *stepPlan) (float64, error) {
	at := &l.counters
	if s.Step == 0 {
		loss, err := l.evaluate(l.x, l.gradient)
		length := norm(l.gradient)
		if err != nil || !mathx.IsFinite(loss+length) {
			return math.NaN(), err
		}
		*at = lbfgsCounters{Loss: loss, MinLoss: loss, InitialNorm: length, MinNorm: length}
	}
	moved, err := l.iterate()
	if err == nil && !moved && at.PairCount > 0 {
		at.PairCount = 0 // retry without the curvature history, which may be stale
		moved, err = l.iterate()
	}
	length := norm(l.gradient)
	switch {
	case !moved || length <= gradientTolerance*at.InitialNorm:
		at.StallCount = maxStalls
	case length < at.MinNorm || at.Loss < at.MinLoss-lossNoise*math.Abs(at.MinLoss):
		at.StallCount, at.MinLoss, at.MinNorm = 0, min(at.Loss, at.MinLoss), min(length, at.MinNorm)
	default:
		at.StallCount++
	}
	return at.Loss - l.penalty(l.x), err
}

// iterate searches along the quasi-Newton direction, and moves there if it finds a better point.
func (l *lbfgs) iterate() (moved bool, err error) {
	l.computeDirection()
	origin := linePoint{loss: l.counters.Loss, derivative: dot(l.gradient, l.direction)}
	if !(origin.derivative < 0) {
		return false, nil
	}
	found, err := searchLine(origin, func(length float64) (linePoint, error) {
		for i, x := range l.x {
			l.trial[i] = float32(float64(x) + length*l.direction[i])
		}
		loss, err := l.evaluate(l.trial, l.trialGradient)
		return linePoint{length, loss, dot(l.trialGradient, l.direction)}, err
	})
	if err != nil || found.stepSize == 0 || slices.Equal(l.trial, l.x) || firstNonFinite(l.trial) >= 0 {
		return false, err
	}
	// x and gradient hold the differences until the swap below makes them scratch space.
	for i := range l.x {
		l.x[i], l.gradient[i] = l.trial[i]-l.x[i], l.trialGradient[i]-l.gradient[i]
	}
	if dot(l.x, l.gradient) > 0 {
		paramDelta, gradientDelta := l.pair(l.counters.PairCount)
		copy(paramDelta, l.x)
		copy(gradientDelta, l.gradient)
		l.counters.PairCount++
	}
	l.x, l.trial, l.gradient, l.trialGradient = l.trial, l.x, l.trialGradient, l.gradient
	l.counters.Loss = found.loss
	return true, nil
}

func (l *lbfgs) pair(index int64) (paramDelta, gradientDelta []float32) {
	size := len(l.x)
	start := int(index%historySize) * size
	return l.paramDeltas[start : start+size], l.gradientDeltas[start : start+size]
}

// computeDirection sets direction to -H·gradient by the two-loop recursion. With no pairs it has norm 1.
func (l *lbfgs) computeDirection() {
	d := l.direction
	for i, g := range l.gradient {
		d[i] = -float64(g)
	}
	var alpha, curvature [historySize]float64
	count := min(l.counters.PairCount, historySize)
	scale := 1 / norm(l.gradient)
	for age := range count {
		paramDelta, gradientDelta := l.pair(l.counters.PairCount - 1 - age)
		curvature[age] = dot(paramDelta, gradientDelta)
		alpha[age] = dot(paramDelta, d) / curvature[age]
		addScaled(d, -alpha[age], gradientDelta)
		if age == 0 {
			scale = curvature[0] / dot(gradientDelta, gradientDelta)
		}
	}
	for i := range d {
		d[i] *= scale
	}
	for age := count - 1; age >= 0; age-- {
		paramDelta, gradientDelta := l.pair(l.counters.PairCount - 1 - age)
		addScaled(d, alpha[age]-dot(gradientDelta, d)/curvature[age], paramDelta)
	}
}

func (l *lbfgs) endEpoch(int, bool) (Outcome, error) {
	return choose(l.counters.StallCount >= maxStalls, Converged, Running), nil
}

func (l *lbfgs) export(params []float32) { copy(params, l.x) }

func (l *lbfgs) save() []byte { return pack(nil, l.storedFields()...) }

func (l *lbfgs) load(state []byte) error {
	s := newLBFGSState(len(l.x))
	if err := unpack(state, s.storedFields()...); err != nil {
		return err
	}
	if s.counters.PairCount < 0 || s.counters.PairCount > maxCount {
		return fmt.Errorf("the L-BFGS pair count %d is out of range", s.counters.PairCount)
	}
	l.lbfgsState = s
	return nil
}

func dot[T float32 | float64](a []float32, b []T) float64 {
	sum := 0.0
	for i, v := range a {
		sum += float64(v) * float64(b[i])
	}
	return sum
}

func norm(a []float32) float64 { return math.Sqrt(dot(a, a)) }

func addScaled(to []float64, scale float64, from []float32) {
	for i, v := range from {
		to[i] += scale * float64(v)
	}
}
