package fit

import (
	"bytes"
	"errors"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

// fakeDevice runs a CPU learner behind the Device interface, so that results must match to the bit.
type fakeDevice struct {
	*nn.Learner
	limits     DeviceLimits
	inputCount int
	rows       nn.Batch
	runCount   int
	exportErr  error
}

func (d *fakeDevice) NewLearner(n *nn.Network, o DeviceOptions) (_ DeviceLearner, err error) {
	d.inputCount = n.Spec.Numbers
	d.rows = nn.Batch{Rows: d.limits.RowCount, Numbers: make([]float32, d.limits.RowCount*d.inputCount), Targets: make([]float32, d.limits.RowCount)}
	d.Learner, err = nn.NewLearner(n, nn.LearnerOptions{Batch: o.Batch, Precision: o.Precision})
	return d, err
}

func (d *fakeDevice) Limits() DeviceLimits      { return d.limits }
func (d *fakeDevice) State() ([]float32, error) { return d.Learner.State(), nil }

func (d *fakeDevice) Export(dst []float32, averaged bool) error {
	d.Learner.Export(dst, averaged)
	return d.exportErr
}

func (d *fakeDevice) WriteRows(first int, b *nn.Batch) error {
	copy(d.rows.Numbers[first*d.inputCount:][:len(b.Numbers)], b.Numbers)
	copy(d.rows.Targets[first:], b.Targets)
	return nil
}

func (d *fakeDevice) Run(steps []DeviceStep, rowIndexes []int32, _ int) (losses []float32, err error) {
	if len(steps) > d.limits.StepCount || len(rowIndexes) > d.limits.RowIndexCount {
		return nil, errors.New("the run exceeds the limits")
	}
	d.runCount++
	for _, step := range steps {
		var b nn.Batch
		InMemory(&d.rows).Fill(&b, rowIndexes[:step.RowCount], 0)
		losses, rowIndexes = append(losses, float32(d.Step(&b, step.Dropout, &step.Update))), rowIndexes[step.RowCount:]
	}
	return losses, nil
}

func advanceTo(t *testing.T, trainer *Trainer, step int) {
	t.Helper()
	for !trainer.Done() && trainer.Progress().Step < step {
		testutil.NoError(t, trainer.Advance(step-trainer.Progress().Step))
	}
}

func TestDeviceMakesTheStepsOfTheCPU(t *testing.T) {
	rows, validation := generateRows(1, 103, 3, noisyLinearTarget), InMemory(generateRows(2, 40, 3, noisyLinearTarget))
	large := generateRows(1, 103, 3, func(x []float32, _ float32) float32 { return 1e5 * x[0] })
	for name, c := range map[string]struct {
		config     Config
		rows       *nn.Batch
		validation Data
	}{
		"cosine":         {Config{Schedule: Cosine, Dropout: 0.2, FadeDropout: true, Average: 0.5}, rows, nil},
		"early stopping": {Config{Rate: 0.1, Patience: 2}, rows, validation},
		"plateau":        {Config{Rate: 0.2, Schedule: Plateau, StepEvery: 1}, rows, nil},
		"large losses":   {Config{}, large, nil},
	} {
		for _, heldRows := range []int{103, 35} {
			t.Run(name, func(t *testing.T) {
				c.config.Epochs, c.config.Batch = 20, 10
				device := &fakeDevice{limits: DeviceLimits{RowCount: heldRows, StepCount: 30, RowIndexCount: 250}}
				newTrainer := func(device Device) *Trainer {
					return newTestTrainer(t, newRegressor(t, 3), c.rows, c.config, Options{Validation: c.validation, Device: device})
				}
				expected := runToEnd(t, newTrainer(nil))

				// The run moves from the CPU to the device and back, in the middle of epochs.
				first, second, third := newTrainer(nil), newTrainer(device), newTrainer(nil)
				advanceTo(t, first, 7)
				testutil.NoError(t, second.Restore(first.Snapshot()))
				advanceTo(t, second, 150)
				if progress := second.Progress(); progress.Step > 150 || 2*device.runCount > progress.Step {
					t.Errorf("%d runs made %d steps; expected at most 150 steps, several per run", device.runCount, progress.Step)
				}
				testutil.NoError(t, third.Restore(second.Snapshot()))
				actual := runToEnd(t, third)
				if !bytes.Equal(pack(nil, actual.Best().Params), pack(nil, expected.Best().Params)) || len(actual.History()) != len(expected.History()) {
					t.Errorf("the weights after %d epochs differ from the CPU's after %d", len(actual.History()), len(expected.History()))
				}
			})
		}
	}
}

func TestDeviceErrors(t *testing.T) {
	data := InMemory(generateRows(1, 20, 3, linearTarget))
	device := &fakeDevice{limits: DeviceLimits{RowCount: 20, StepCount: 8, RowIndexCount: 100}, exportErr: errors.New("device lost")}
	if _, err := Train(t.Context(), newRegressor(t, 3), data, Config{Epochs: 2}, Options{Device: device}); !errors.Is(err, device.exportErr) {
		t.Errorf("a failed export gave %v", err)
	}
	_, err := New(newRegressor(t, 3), data, Config{Epochs: 2, Optimizer: LBFGS}, Options{Device: device})
	if _, ok := errors.AsType[*UnsupportedError](err); !ok {
		t.Errorf("L-BFGS gave %v, expected an UnsupportedError", err)
	}
}
