package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/kernel"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/sysmem"
	"github.com/lamina/lamina/nn"
)

const (
	// streamBytes is about how much of its rows a learner holds if it does not hold all.
	streamBytes = 32 << 20
	// hostCopies is about how many copies of the weights a job keeps on the host, its snapshots included.
	hostCopies = 24
)

// Learner is one network in training on a Device. It implements fit.DeviceLearner.
type Learner struct {
	*program
	device    *Device
	teams     []team
	arena     address
	footprint footprint
	rowCount  int

	// Buffers for transfers.
	floats []float32
	steps  []encodedStep
}

// NewLearner implements fit.Device.
func (d *Device) NewLearner(n *nn.Network, o fit.DeviceOptions) (fit.DeviceLearner, error) {
	n = n.Clone()
	p, err := newProgram(n, o)
	if err != nil {
		return nil, err
	}
	l := &Learner{program: p, device: d, teams: p.listTeams(d.geometry)}
	for _, rowCount := range []int{o.RowCount, min(streamBytes/p.rows.size, p.rowIndexCount), o.Batch} {
		if rowCount < o.Batch {
			continue
		}
		if err = l.allocate(rowCount); !errors.Is(err, errOutOfMemory) {
			break
		}
	}
	if errors.Is(err, errOutOfMemory) {
		return nil, fmt.Errorf("%w: a network of %d parameters needs %s at a batch size of %d, which %s does not have free",
			err, len(n.Params), sysmem.FormatSize(l.footprint.deviceBytes), o.Batch, d.Name)
	}
	if err != nil {
		return nil, err
	}
	if err := l.initialize(n.Params); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Learner) allocate(rowCount int) error {
	d, size := l.device, l.countArenaBytes(rowCount)
	l.rowCount = rowCount
	// A job's view of the data may cache its encoded rows.
	l.footprint = footprint{deviceBytes: int64(size), hostBytes: int64(rowCount*l.rows.size + 4*hostCopies*len(l.positions))}
	return d.memory.reserve(l.footprint, func() error {
		return d.withContext(func() error {
			code := d.driver.Allocate(&l.arena, size)
			if code == errorNoMemory {
				return errOutOfMemory
			}
			return d.driver.check("allocating GPU memory", code)
		})
	})
}

func (l *Learner) initialize(params []float32) error {
	d, zeros := l.device, make([]float32, len(params))
	// The compute stream orders this before the first launch, and the host need not wait for it.
	err := d.withContext(func() error {
		return d.driver.check("clearing GPU memory", d.driver.Fill(l.arena+address(l.workspace), 0, int(l.header.Rows-l.workspace), d.computeStream))
	})
	if err := cmp.Or(err, l.write(0, l.encode()), l.write(int(l.oneHotsOffset), asBytes(l.oneHots))); err != nil {
		return err
	}
	return l.SetState(slices.Concat(params, zeros, zeros, params))
}

func (l *Learner) write(offset int, data []byte) error {
	return l.device.transfer(l.device.write, l.arena+address(offset), data)
}

func (l *Learner) read(offset int, data []byte) error {
	return l.device.transfer(l.device.read, l.arena+address(offset), data)
}

// Close releases the learner's memory.
func (l *Learner) Close() {
	if d := l.device; l.arena != 0 {
		// Freeing fails only in a broken context, which every other call reports.
		_ = d.withContext(func() error { return d.driver.check("freeing GPU memory", d.driver.Free(l.arena)) })
		d.memory.release(l.footprint)
		l.arena = 0
	}
}

// Limits implements fit.DeviceLearner.
func (l *Learner) Limits() fit.DeviceLimits {
	return fit.DeviceLimits{RowCount: l.rowCount, StepCount: maxRunSteps, RowIndexCount: l.rowIndexCount}
}

// WriteRows implements fit.DeviceLearner.
func (l *Learner) WriteRows(first int, b *nn.Batch) error {
	if first < 0 || first+b.Rows > l.rowCount {
		return fmt.Errorf("rows %d to %d are outside the learner's %d", first, first+b.Rows, l.rowCount)
	}
	l.floats = l.rows.encode(l.floats, b)
	return l.write(int(l.header.Rows)+first*l.rows.size, asBytes(l.floats))
}

// Run implements fit.DeviceLearner.
func (l *Learner) Run(steps []fit.DeviceStep, rowIndexes []int32, remainingSteps int) ([]float32, error) {
	l.steps = l.steps[:0]
	position := 0
	for i := range steps {
		if countTiles(steps[i].RowCount) > int(l.header.BatchTiles) {
			return nil, fmt.Errorf("step %d has %d rows, more than the learner's batch size", i, steps[i].RowCount)
		}
		l.steps = append(l.steps, encodeStep(&steps[i], position))
		position += steps[i].RowCount
	}
	// The kernel checks no bounds.
	if len(steps) == 0 || len(steps) > maxRunSteps || position != len(rowIndexes) || position > l.rowIndexCount ||
		slices.ContainsFunc(rowIndexes, func(row int32) bool { return uint(row) >= uint(l.rowCount) }) {
		return nil, fmt.Errorf("a run of %d steps with %d row indexes does not fit the limits %+v", len(steps), len(rowIndexes), l.Limits())
	}
	if err := l.write(int(l.header.RowIndexes), asBytes(rowIndexes)); err != nil {
		return nil, err
	}
	if err := l.runSteps(l.steps, remainingSteps); err != nil {
		return nil, err
	}
	losses := make([]float32, len(steps))
	return losses, l.read(int(l.header.Losses), asBytes(losses))
}

func (l *Learner) runSteps(steps []encodedStep, remainingSteps int) error {
	if err := l.write(int(l.header.Steps), asBytes(steps)); err != nil {
		return err
	}
	return l.device.execute(&run{learner: l, stepCount: len(steps), laterStepCount: remainingSteps})
}

func encodeStep(step *fit.DeviceStep, firstRow int) encodedStep {
	all := step.Update.KernelSettings()
	encoded := encodedStep{stepRecord: stepRecord{
		RowCount: uint32(step.RowCount), FirstRow: uint32(firstRow), InverseRowCount: 1 / float32(step.RowCount),
		DropoutRate: step.Dropout.Rate, DropoutSeed: mathx.SplitMix64(step.Dropout.Key),
		MaxGradientNorm: step.Update.MaxGradientNorm, Optimizer: optimizerCodes[all.Weight.Optimizer],
	}}
	for group, s := range [...]*kernel.Settings{
		weightGroup: &all.Weight, biasGroup: &all.Bias, projectionGroup: &all.Projection, periodicGroup: &all.Periodic, scaleGroup: &all.Scale,
	} {
		encoded.settings[group] = settingsRecord{
			L1: s.L1, L2: s.L2, Beta1: s.Beta1, Gain1: s.Gain1, Beta2: s.Beta2, Gain2: s.Gain2,
			Epsilon: s.Epsilon, DecayFactor: s.DecayFactor, Rate: s.Rate, AverageRate: s.AverageRate,
		}
	}
	return encoded
}

// readPlanes copies count planes, from the first on, to dst in the layout of Params.
func (l *Learner) readPlanes(dst []float32, first, count int) error {
	planeSize := l.tileCount * tileFloats
	l.floats = slices.Grow(l.floats[:0], count*planeSize)[:count*planeSize]
	err := l.read(int(l.header.State)+4*first*planeSize, asBytes(l.floats))
	for plane := range count {
		for i, position := range l.positions {
			dst[plane*len(l.positions)+i] = l.floats[plane*planeSize+int(position)]
		}
	}
	return err
}

// Export implements fit.DeviceLearner.
func (l *Learner) Export(dst []float32, averaged bool) error {
	return l.readPlanes(dst, int(toFlag(averaged))*(planeCount-1), 1)
}

// State implements fit.DeviceLearner.
func (l *Learner) State() ([]float32, error) {
	state := make([]float32, planeCount*len(l.positions))
	return state, l.readPlanes(state, 0, planeCount)
}

// SetState implements fit.DeviceLearner.
func (l *Learner) SetState(state []float32) error {
	if len(state) != planeCount*len(l.positions) {
		return fmt.Errorf("the training state has %d numbers, but this network needs %d", len(state), planeCount*len(l.positions))
	}
	planeSize := l.tileCount * tileFloats
	planes := make([]float32, planeCount*planeSize)
	for plane := range planeCount {
		for i, position := range l.positions {
			planes[plane*planeSize+int(position)] = state[plane*len(l.positions)+i]
		}
	}
	if err := l.write(int(l.header.State), asBytes(planes)); err != nil {
		return err
	}
	// A step with no rows and no rate only refreshes the bfloat16 copies of the weights.
	return l.runSteps([]encodedStep{encodeStep(&fit.DeviceStep{}, 0)}, 0)
}
