// Package fit trains an [nn.Network]: batches, optimizers, learning rate schedules, early stopping and snapshots.
//
// [Train] does a whole run. A [Trainer] does one a step at a time, and can be saved and restored
// between any two. The same network, data, Config and kernel give the same weights on any number of
// threads.
package fit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/nn"
)

// Options configure the threads and the validation of a run.
type Options struct {
	// Threads is the maximum thread count; zero means GOMAXPROCS.
	Threads int
	// Validation holds rows that are scored after each epoch, to choose the best weights.
	Validation Data
	// Score replaces the loss as the validation score, whenever it is finite. Lower is better.
	// The outputs are [validation rows, outputs], and are overwritten after the next epoch.
	Score func(outputs []float32) float64
	// Device, if set, makes the updates in place of the CPU. New returns an [*UnsupportedError] if it cannot.
	Device Device
}

// Outcome reports whether a run has ended, and why.
type Outcome int32

// The outcomes. Snapshots store these values, so a new one goes last.
const (
	Running      Outcome = iota
	Finished             // every epoch was run
	StoppedEarly         // no improvement for Config.Patience epochs
	Converged            // L-BFGS can lower the loss no further
	Separated            // the perceptron classifies every training row correctly
	NotSeparated         // the perceptron ended with mistakes
	Diverged             // Step returned a *DivergedError
)

func (o Outcome) String() string {
	return [...]string{"running", "finished", "stopped early", "converged", "separated", "not separated", "diverged"}[o]
}

// Progress is the position of a run.
type Progress struct {
	Step, StepCount   int     // done, and planned
	Epoch, EpochCount int     // completed, and planned
	Loss              float64 // mean loss of the batches so far in the latest epoch
	EpochEnded        bool    // by the latest step
}

// Epoch is the record of one pass over the rows.
type Epoch struct {
	Epoch int `json:"epoch"` // from 1
	// Train is the mean loss of the batches, each before its update. For L-BFGS it is the loss after
	// the iteration, and for the perceptron the mistakes per row.
	Train      float64 `json:"train"`
	Validation float64 `json:"validation,omitempty"`
	Rate       float64 `json:"rate,omitempty"` // at the epoch's last step
}

// algorithm is one family of optimizers.
type algorithm interface {
	// step learns from the next rows of the training data, and returns their loss.
	step(s *stepPlan) (float64, error)
	// endEpoch returns an outcome other than Running if the algorithm's own stopping criterion is met.
	endEpoch(epoch int, last bool) (Outcome, error)
	export(params []float32)
	save() []byte
	// load leaves the algorithm unchanged if it fails.
	load([]byte) error
	close()
}

type stepPlan struct {
	StepPosition
	rowCount int
}

// counters is the fixed-size part of a trainer's state. storedFields gives its layout in a snapshot.
type counters struct {
	Step, StepCount                    int64
	RowsRead                           int64   // read in this epoch
	LossSum                            float64 // over those rows
	BestEpoch                          int64   // 0 before the first
	BestScore                          float64
	RateReductions, LastReductionEpoch int64 // by the Plateau schedule
	Divergence                         divergenceState
	Outcome                            Outcome
	EpochCount, HasBestWeights         int64 // completed; 1 if there are best weights
}

// Trainer is a run in progress. It is for one goroutine at a time.
type Trainer struct {
	config        Config
	initial       *nn.Network
	scored        *nn.Network // the spec from withMeanLosses, with a buffer for the weights being scored
	reader        *reader
	algorithm     algorithm
	device        *deviceDescent // the algorithm, if it runs on a Device
	validator     *validator
	batchSize     int
	stepsPerEpoch int64

	counters counters
	plan     stepPlan
	history  []Epoch
	best     []float32
	err      error
}

// New prepares to train a copy of n. Close the result when done with it.
func New(n *nn.Network, train Data, c Config, o Options) (*Trainer, error) {
	c = c.WithDefaults()
	if err := validateArguments(n, train, &c, o); err != nil {
		return nil, err
	}
	t := &Trainer{config: c, initial: n.Clone(), batchSize: c.batchRows(train.RowCount())}
	t.stepsPerEpoch = int64(ceilDiv(train.RowCount(), t.batchSize))
	t.counters.StepCount = t.stepsPerEpoch * int64(c.Epochs)
	t.reader = newReader(train, !c.InOrder && t.stepsPerEpoch > 1)
	t.scored = &nn.Network{Spec: withMeanLosses(t.initial.Spec, t.batchSize), Params: slices.Clone(n.Params)}
	if o.Validation != nil {
		t.validator = newValidator(o, &n.Spec)
	}

	var err error
	switch {
	case c.Epochs == 0:
		t.algorithm, t.counters.Outcome = noTraining{}, Finished
	case o.Device != nil:
		t.device, err = newDeviceDescent(t, o.Device)
		t.algorithm = t.device
	case c.Optimizer == Perceptron:
		t.scored.Spec = withMistakeLoss(t.initial.Spec)
		t.algorithm, err = newPerceptron(t)
	case c.Optimizer == LBFGS:
		t.algorithm, err = newLBFGS(t, o.Threads)
	default:
		t.algorithm, err = newGradientDescent(t, o.Threads)
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

func validateArguments(n *nn.Network, train Data, c *Config, o Options) error {
	if err := errors.Join(c.Validate(), n.Validate()); err != nil {
		return err
	}
	if i := firstNonFinite(n.Params); i >= 0 {
		return fmt.Errorf("initial parameter %d is %v", i+1, n.Params[i])
	}
	if len(n.Spec.Heads) == 0 {
		return errors.New("the network has no head, so there is no loss to minimize")
	}
	if err := checkData(train, &n.Spec, true); err != nil {
		return fmt.Errorf("training data: %w", err)
	}
	if c.Optimizer == LBFGS && c.batchRows(train.RowCount()) < train.RowCount() {
		return &SettingError{"batch", fmt.Sprintf("is %d, but the lbfgs optimizer uses all %d rows at each step", c.Batch, train.RowCount())}
	}
	if o.Validation == nil {
		if o.Score != nil {
			return errors.New("Options.Score needs Options.Validation")
		}
		return nil
	}
	if err := checkData(o.Validation, &n.Spec, true); err != nil {
		return fmt.Errorf("validation data: %w", err)
	}
	return nil
}

// Train runs a Trainer to its end and returns the best weights. It does not change n.
func Train(ctx context.Context, n *nn.Network, train Data, c Config, o Options) (*nn.Network, error) {
	t, err := New(n, train, c, o)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	for !t.Done() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := t.Advance(maxCount); err != nil {
			return nil, err
		}
	}
	if best := t.Best(); t.err == nil {
		return best, nil
	}
	return nil, t.err
}

// Step makes one update and, if that ends an epoch, validates and decides whether to stop.
// An error, such as a [*DivergedError], ends the run. Once the run is done, Step changes nothing.
func (t *Trainer) Step() error { return t.Advance(1) }

// Advance calls for at least one Step and at most maxSteps. On the CPU it makes one. A Device makes as many as
// it can in a fraction of a second.
func (t *Trainer) Advance(maxSteps int) error {
	stepCount := 1
	if t.device != nil && !t.Done() {
		t.err = t.device.runAhead(maxSteps)
		stepCount = len(t.device.losses)
	}
	for ; stepCount > 0 && !t.Done(); stepCount-- {
		if err := t.step(); err != nil {
			t.err = cmp.Or(t.err, err)
		}
	}
	return t.err
}

// Err returns the error that ended the run, if any. A Device can also fail in Current, Best and Snapshot,
// whose results are then invalid.
func (t *Trainer) Err() error { return t.err }

func (t *Trainer) step() error {
	at, plan := &t.counters, &t.plan
	if at.RowsRead == 0 {
		t.seek()
	}
	t.planStep(at, plan)
	loss, err := t.algorithm.step(plan)
	if err != nil {
		return err
	}
	at.Step++
	if t.detectDivergence(loss) {
		return t.markDiverged()
	}
	at.RowsRead += int64(plan.rowCount)
	at.LossSum += loss * float64(plan.rowCount)
	if plan.EndsEpoch {
		return t.endEpoch()
	}
	return nil
}

func (t *Trainer) planStep(at *counters, plan *stepPlan) {
	plan.rowCount = t.nextBatchSize(at)
	plan.Step, plan.StepCount, plan.RateReductions = at.Step, at.StepCount, at.RateReductions
	plan.EndsEpoch = int(at.RowsRead)+plan.rowCount == t.reader.rowCount || at.Step+1 == at.StepCount
}

func (t *Trainer) seek() {
	t.reader.seek(t.config.ShuffleKey(t.counters.EpochCount), int(t.counters.RowsRead))
}

// nextBatchSize is the size of the coming batch. A last batch of a few rows would end each epoch on its
// noisiest step, so in a shuffled epoch it shares rows with the one before.
func (t *Trainer) nextBatchSize(at *counters) int {
	left := t.reader.rowCount - int(at.RowsRead)
	if t.reader.shuffled && left > t.batchSize && left < t.batchSize+t.batchSize/2 {
		return left / 2
	}
	return min(left, t.batchSize)
}

func (t *Trainer) endEpoch() error {
	at, c := &t.counters, &t.config
	record := Epoch{Epoch: int(at.EpochCount) + 1, Train: at.LossSum / float64(at.RowsRead), Rate: c.computeLearningRate(&t.plan.StepPosition)}
	score := record.Train
	if t.validator != nil {
		if !t.export(t.scored.Params) {
			return t.markDiverged()
		}
		var err error
		if score, err = t.validator.evaluate(t.scored); err != nil {
			return err
		}
		if !mathx.IsFinite(score) {
			return t.markDiverged()
		}
		record.Validation = score
	}
	t.history = append(t.history, record)
	at.EpochCount, at.RowsRead, at.LossSum = at.EpochCount+1, 0, 0

	selectsBest := t.validator != nil && c.Optimizer != Perceptron
	if at.BestEpoch == 0 || score < at.BestScore {
		at.BestEpoch, at.BestScore = at.EpochCount, score
		if selectsBest {
			t.best, at.HasBestWeights = append(t.best[:0], t.scored.Params...), 1
		}
	} else if c.Schedule == Plateau && at.EpochCount-max(at.BestEpoch, at.LastReductionEpoch) >= int64(c.StepEvery) {
		at.RateReductions, at.LastReductionEpoch = at.RateReductions+1, at.EpochCount
	}

	outcome, err := t.algorithm.endEpoch(record.Epoch, at.Step == at.StepCount)
	switch {
	case err != nil:
		return err
	case outcome != Running:
		at.Outcome = outcome
	case at.Step == at.StepCount:
		at.Outcome = Finished
	case selectsBest && c.Patience > 0 && at.EpochCount-at.BestEpoch >= int64(c.Patience):
		at.Outcome = StoppedEarly
	default:
		return nil
	}
	return t.checkResult()
}

// Done reports whether the run has ended.
func (t *Trainer) Done() bool { return t.counters.Outcome != Running || t.err != nil }

// Outcome reports why the run ended.
func (t *Trainer) Outcome() Outcome { return t.counters.Outcome }

// Close stops the trainer's workers. Do not step it afterwards.
func (t *Trainer) Close() { t.algorithm.close() }

// CompletedStepCount is Progress().Step, for a loop whose steps take less than a microsecond.
func (t *Trainer) CompletedStepCount() int { return int(t.counters.Step) }

// Progress is cheap enough to call after every step.
func (t *Trainer) Progress() Progress {
	at := &t.counters
	p := Progress{Step: int(at.Step), StepCount: int(at.StepCount), Epoch: int(at.EpochCount), EpochCount: ceilDiv(int(at.StepCount), int(t.stepsPerEpoch))}
	if at.RowsRead > 0 {
		p.Loss = at.LossSum / float64(at.RowsRead)
	} else if at.EpochCount > 0 {
		p.Loss, p.EpochEnded = t.history[at.EpochCount-1].Train, true
	}
	return p
}

// History returns the completed epochs. Do not change them.
func (t *Trainer) History() []Epoch { return slices.Clip(t.history) }

// SetStepCount makes the run, and its schedule, end after this many steps in total. steps is clamped
// between the next step and the end of Config.Epochs, so a later call may lengthen the run again.
func (t *Trainer) SetStepCount(steps int) {
	if !t.Done() {
		t.counters.StepCount = min(max(int64(steps), t.counters.Step+1), t.stepsPerEpoch*int64(t.config.Epochs))
	}
}

// Current returns a copy of the current weights, averaged if Config.Average is set. If training has
// diverged it returns the initial weights, so the result is always finite.
func (t *Trainer) Current() *nn.Network {
	n := t.initial.Clone()
	if t.counters.Step > 0 && (t.counters.Outcome == Diverged || !t.export(n.Params)) {
		copy(n.Params, t.initial.Params)
	}
	return n
}

// Best returns a copy of the weights of the best validation epoch or, for the perceptron, those that
// made the fewest mistakes. Without either it is Current.
func (t *Trainer) Best() *nn.Network {
	params := t.best
	if p, ok := t.algorithm.(*perceptron); ok && t.counters.EpochCount > 0 {
		params = p.pocket
	}
	if len(params) == 0 {
		return t.Current()
	}
	return (&nn.Network{Spec: t.initial.Spec, Params: params}).Clone()
}

// BestEpoch is the epoch that Best comes from, counted from 1.
func (t *Trainer) BestEpoch() int {
	if p, ok := t.algorithm.(*perceptron); ok {
		return int(p.pocketEpoch)
	}
	return int(choose(len(t.best) > 0, t.counters.BestEpoch, t.counters.EpochCount))
}

// export fetches the current weights and reports whether they are finite.
func (t *Trainer) export(params []float32) bool {
	t.algorithm.export(params)
	return firstNonFinite(params) < 0
}

// noTraining is the algorithm of a run with zero epochs, which is valid for any network.
type noTraining struct{}

func (noTraining) step(*stepPlan) (float64, error)     { return 0, nil }
func (noTraining) endEpoch(int, bool) (Outcome, error) { return Finished, nil }
func (noTraining) export([]float32)                    {}
func (noTraining) save() []byte                        { return nil }
func (noTraining) load(state []byte) error             { return unpack(state) }
func (noTraining) close()                              {}
