package fit

import (
	"cmp"
	"fmt"
	"time"

	"github.com/lamina/lamina/nn"
)

// Device is an accelerator for the gradient optimizers.
type Device interface {
	// NewLearner starts training a copy of n. It may wait for other learners to release memory.
	// Its error is an [*UnsupportedError] if the network has to train on the CPU.
	NewLearner(n *nn.Network, o DeviceOptions) (DeviceLearner, error)
}

// DeviceOptions size a DeviceLearner.
type DeviceOptions struct {
	// Batch is the maximum number of rows in a step.
	Batch     int
	Precision nn.Precision
	// RowCount is how many rows the device should hold, if it has the memory.
	RowCount int
}

// DeviceStep is one update of a DeviceLearner.
type DeviceStep struct {
	RowCount int
	Dropout  nn.Dropout
	Update   nn.Update
}

// DeviceLimits are the capacities of a DeviceLearner.
type DeviceLimits struct {
	// RowCount is how many rows it holds: at least a batch.
	RowCount int
	// StepCount and RowIndexCount bound the arguments of Run.
	StepCount, RowIndexCount int
}

// DeviceLearner is an [nn.Learner] on a Device. It holds rows, and makes many steps in one call.
type DeviceLearner interface {
	Limits() DeviceLimits
	// WriteRows stores the rows of b from index first on.
	WriteRows(first int, b *nn.Batch) error
	// Run makes the steps, whose batches are listed one after another in rowIndexes, and returns their
	// losses. remainingSteps estimates how many follow, so that the device can balance its learners.
	Run(steps []DeviceStep, rowIndexes []int32, remainingSteps int) ([]float32, error)
	Export(dst []float32, averaged bool) error
	State() ([]float32, error)
	SetState(state []float32) error
	Close()
}

// UnsupportedError reports that a Device cannot run a job that the CPU can.
type UnsupportedError struct {
	Feature string // such as "the lbfgs optimizer"
}

func (e *UnsupportedError) Error() string { return "the GPU backend does not support " + e.Feature }

// Static is Data that can tell whether Fill ignores its key. A Device copies such rows
// once. It receives any other Data batch by batch.
type Static interface{ IsStatic() bool }

const (
	// A run of steps on a device grows until it takes about this long, which bounds the delay of
	// progress reports and of cancellation.
	deviceRunTime = 100 * time.Millisecond
	uploadBytes   = 4 << 20
)

// deviceDescent is gradientDescent on a Device. runAhead makes a run of steps, and then the
// Trainer records them one by one.
type deviceDescent struct {
	updateSchedule
	trainer *Trainer
	learner DeviceLearner
	// reader is ahead of the trainer's. If the device holds all rows, it only supplies their order.
	reader                     *reader
	holdsAllRows, isPositioned bool

	maxRunLength int
	steps        []DeviceStep
	rowIndexes   []int32
	losses       []float32 // of the steps that the Trainer has yet to record
}

// unstagedData is Data whose rows are never read.
type unstagedData struct{ Data }

func (unstagedData) Stage([][2]int) error { return nil }

func newDeviceDescent(t *Trainer, device Device) (*deviceDescent, error) {
	if !t.config.uses(SGD, Momentum, Nesterov, RMSProp, Adam, AdamW) {
		return nil, &UnsupportedError{fmt.Sprintf("the %s optimizer", t.config.Optimizer)}
	}
	data, options := t.reader.data, DeviceOptions{Batch: t.batchSize, Precision: t.config.Precision}
	if static, ok := data.(Static); ok && static.IsStatic() {
		options.RowCount = data.RowCount()
	}
	learner, err := device.NewLearner(t.initial, options)
	if err != nil {
		return nil, err
	}
	d := &deviceDescent{updateSchedule: newUpdateSchedule(&t.config), trainer: t, learner: learner, maxRunLength: 16}
	if d.holdsAllRows = options.RowCount > 0 && learner.Limits().RowCount >= options.RowCount; d.holdsAllRows {
		if err := uploadRows(learner, data); err != nil {
			learner.Close()
			return nil, err
		}
		data = unstagedData{data}
	}
	d.reader = newReader(data, t.reader.shuffled)
	return d, nil
}

func uploadRows(learner DeviceLearner, data Data) error {
	r, chunkRows := newReader(data, false), max(1, uploadBytes/max(data.RowBytes(), 4))
	r.seek(0, 0)
	for first := 0; first < r.rowCount; first += chunkRows {
		b, err := r.nextBatch(min(chunkRows, r.rowCount-first), 0)
		if err == nil {
			err = learner.WriteRows(first, b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runAhead makes at least one step and at most maxSteps.
func (d *deviceDescent) runAhead(maxSteps int) error {
	t, limits, start := d.trainer, d.learner.Limits(), time.Now()
	at, maxRows := t.counters, limits.RowIndexCount
	if !d.holdsAllRows {
		maxRows = min(maxRows, limits.RowCount)
	}
	d.maxRunLength = min(d.maxRunLength, limits.StepCount)
	d.steps, d.rowIndexes = d.steps[:0], d.rowIndexes[:0]
	for len(d.steps) < min(max(maxSteps, 1), d.maxRunLength) && len(d.rowIndexes)+t.batchSize <= maxRows && at.Step < at.StepCount {
		if at.RowsRead == 0 || !d.isPositioned {
			d.reader.seek(t.config.ShuffleKey(at.EpochCount), int(at.RowsRead))
			d.isPositioned = true
		}
		var plan stepPlan
		t.planStep(&at, &plan)
		d.advance(&plan)
		if err := d.readBatch(plan.rowCount, d.settings.AugmentationKey); err != nil {
			return err
		}
		d.steps = append(d.steps, DeviceStep{plan.rowCount, d.settings.Dropout, d.update})
		at.Step, at.RowsRead = at.Step+1, at.RowsRead+int64(plan.rowCount)
		if plan.EndsEpoch {
			at.EpochCount, at.RowsRead = at.EpochCount+1, 0
			if t.validator != nil || t.config.Schedule == Plateau {
				break // the next step depends on this epoch's score
			}
		}
	}
	var err error
	d.losses, err = d.learner.Run(d.steps, d.rowIndexes, int(at.StepCount-at.Step))
	perStep := max(time.Since(start)/time.Duration(len(d.steps)), 1)
	d.maxRunLength = int(min(max(deviceRunTime/perStep, 1), time.Duration(8*d.maxRunLength)))
	return err
}

func (d *deviceDescent) readBatch(rowCount int, augmentationKey uint64) (err error) {
	if d.holdsAllRows {
		d.rowIndexes, err = d.reader.appendRowIndexes(d.rowIndexes, rowCount)
		return err
	}
	b, err := d.reader.nextBatch(rowCount, augmentationKey)
	if err != nil {
		return err
	}
	first := len(d.rowIndexes)
	for i := range rowCount {
		d.rowIndexes = append(d.rowIndexes, int32(first+i))
	}
	return d.learner.WriteRows(first, b)
}

func (d *deviceDescent) step(*stepPlan) (float64, error) {
	loss := d.losses[0]
	d.losses = d.losses[1:]
	return float64(loss), nil
}

// rereadBatch loads the batch of the step being recorded into the trainer's reader.
func (d *deviceDescent) rereadBatch() bool {
	t := d.trainer
	t.seek()
	d.isPositioned = false
	_, err := t.reader.nextView(t.plan.rowCount, 0)
	d.recordError(err)
	return err == nil
}

// recordError ends the run from a method that cannot return an error.
func (d *deviceDescent) recordError(err error) { d.trainer.err = cmp.Or(d.trainer.err, err) }

func (d *deviceDescent) export(params []float32) {
	d.recordError(d.learner.Export(params, d.config.Average > 0))
}

func (d *deviceDescent) save() []byte {
	state, err := d.learner.State()
	d.recordError(err)
	return d.packState(state)
}

func (d *deviceDescent) load(state []byte) error {
	d.isPositioned = false
	return d.unpackState(state, d.learner.SetState)
}

func (d *deviceDescent) close() { d.learner.Close() }
