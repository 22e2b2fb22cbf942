package fit

import (
	"cmp"
	"fmt"
	"math"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/nn"
)

// DivergedError reports that the loss or the weights diverged.
type DivergedError struct {
	Step int     // from 1
	Rate float64 // Config.Rate; 0 for L-BFGS
}

func (e *DivergedError) Error() string {
	advice := "scale the inputs and targets"
	if e.Rate > 0 {
		advice = fmt.Sprintf("lower the learning rate from %g, or %s", e.Rate, advice)
	}
	return fmt.Sprintf("training diverged at step %d: %s", e.Step, advice)
}

// A loss can diverge and stay finite, so it is compared with the baseline loss of the same rows.
const (
	divergenceFactor      = 1e6 // a run diverges if its loss exceeds this multiple of the baseline for
	divergenceStepCount   = 3   // this many consecutive steps, since one outlier can inflate one batch,
	finalDivergenceFactor = 100 // or if the loss of its final weights exceeds this multiple
)

type divergenceState struct {
	BaselineLoss float64 // the highest baseline loss computed so far
	StepCount    int64   // consecutive steps above divergenceFactor times BaselineLoss
}

func (t *Trainer) markDiverged() error {
	t.counters.Outcome = Diverged
	return &DivergedError{int(t.counters.Step), t.config.Rate}
}

// detectDivergence records the loss of the latest batch, and reports whether the run has diverged.
func (t *Trainer) detectDivergence(loss float64) bool {
	a := &t.counters.Divergence
	if !mathx.IsFinite(loss) {
		return true
	}
	if loss > divergenceFactor*max(a.BaselineLoss, 1) && t.config.usesGradientDescent() {
		if t.device != nil && !t.device.rereadBatch() {
			return false
		}
		a.BaselineLoss = max(a.BaselineLoss, t.computeBaselineLoss(t.reader.latest, computeExactLoss))
		if loss > divergenceFactor*max(a.BaselineLoss, 1) {
			a.StepCount++
			return a.StepCount >= divergenceStepCount
		}
	}
	a.StepCount = 0
	return false
}

// checkResult checks the final weights for divergence, since no step has measured the last update.
func (t *Trainer) checkResult() error {
	if !t.export(t.scored.Params) {
		return t.markDiverged()
	}
	if !t.config.usesGradientDescent() {
		return nil
	}
	copy(t.scored.Params, t.best)
	b, err := sampleRows(t.reader.data, forwardRows)
	if err != nil {
		return err
	}
	if computeLoss(t.scored, b) <= t.computeBaselineLoss(b, computeLoss) || computeExactLoss(t.scored, b) <= finalDivergenceFactor*t.computeBaselineLoss(b, computeExactLoss) {
		return nil
	}
	return t.markDiverged()
}

// computeBaselineLoss returns the loss of the initial weights plus that of a residual as large as each
// target. The second term keeps the baseline away from 0 when the initial weights already fit.
func (t *Trainer) computeBaselineLoss(b *nn.Batch, loss func(*nn.Network, *nn.Batch) float64) float64 {
	heads, residualSum := listTargetHeads(&t.scored.Spec), 0.0
	for i, target := range b.Targets {
		h, residual := heads[i%len(heads)], 1.0
		if h.Width == 1 && !math.IsNaN(float64(target)) {
			residual += float64(target) * float64(target)
		}
		if len(b.Weights) > 0 {
			residual *= max(1, float64(b.Weights[i/len(heads)]))
		}
		residualSum += residual * float64(cmp.Or(h.Weight, 1))
	}
	return math.Abs(loss(&nn.Network{Spec: t.scored.Spec, Params: t.initial.Params}, b)) + residualSum/float64(b.Rows)
}

func computeLoss(n *nn.Network, b *nn.Batch) float64 {
	return n.Spec.ComputeLoss(nn.Compile(n).NewRunner().Forward(b), b)
}

// computeExactLoss is slower than computeLoss, but unbounded: it computes cross-entropy from the logits,
// not from probabilities that have underflowed to 0.
func computeExactLoss(n *nn.Network, b *nn.Batch) float64 {
	learner, err := nn.NewLearner(n, nn.LearnerOptions{Batch: b.Rows, Threads: 1, Precision: nn.F32})
	if err != nil {
		return math.NaN() // cannot happen: the run has a learner of this shape
	}
	defer learner.Close()
	return learner.Gradient(b, nn.Dropout{})
}
