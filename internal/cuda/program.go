package cuda

import (
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/kernel"
	"github.com/lamina/lamina/nn"
)

const (
	// maxProgramBytes bounds the copy of a program in shared memory.
	maxProgramBytes = 32 << 10
	// maxArenaBytes bounds all that precedes the rows, which the kernel reaches by 32-bit offsets.
	maxArenaBytes = math.MaxInt32
	// A run has at most this many steps, and about this many rows.
	maxRunSteps = 1024
	maxRunRows  = 1 << 20
	planeCount  = 4
)

// encodedStep is the layout of one step in the arena.
type encodedStep struct {
	stepRecord
	settings [parameterGroupCount]settingsRecord
}

// region hands out offsets in memory that is allocated afterwards.
type region struct{ size, alignment int }

func (r *region) reserve(size int) uint32 {
	offset := r.size
	r.size += roundUp(size, r.alignment)
	return uint32(offset)
}

// planes are the offsets of a matrix in bfloat16. The optional low plane holds the rounding errors.
type planes struct{ high, low uint32 }

func (r *region) reservePlanes(tileCount int, hasLow bool) (p planes) {
	p.high = r.reserve(tileCount * tileBytes)
	if hasLow {
		p.low = r.reserve(tileCount * tileBytes)
	}
	return p
}

// skip returns the planes from a later tile on.
func (p planes) skip(tileCount int) planes {
	p.high += uint32(tileCount * tileBytes)
	if p.low != 0 {
		p.low += uint32(tileCount * tileBytes)
	}
	return p
}

// program is all that the kernel needs to train one network, apart from its state, rows and steps.
type program struct {
	*stateLayout
	rows      rowLayout
	positions []int32 // of each parameter in a plane

	header    programRecord
	panelOps  []panelOp
	updateOps []updateOp
	heads     []headRecord
	size      int // of these four, encoded
	// oneHots lists, for each one-hot input, the offset of its id in a row and the id that sets it.
	oneHots       [][2]uint32
	oneHotsOffset uint32
	// workspace is the start of what only the kernel writes, which ends at header.Rows.
	workspace     uint32
	rowIndexCount int
}

// newProgram returns a [*fit.UnsupportedError] if the kernel cannot train the network.
func newProgram(n *nn.Network, o fit.DeviceOptions) (*program, error) {
	if feature := findUnsupportedFeature(&n.Spec); feature != "" {
		return nil, &fit.UnsupportedError{Feature: feature}
	}
	p := &program{stateLayout: newStateLayout(&n.Spec), rows: newRowLayout(&n.Spec)}
	p.rowIndexCount = max(o.Batch, min(maxRunSteps*o.Batch, maxRunRows))
	b := newBuilder(p, o)
	b.build()
	p.size = len(p.encode())
	switch {
	case b.arena.size > maxArenaBytes:
		return nil, &fit.UnsupportedError{Feature: "a network and batch that need over 2 GiB"}
	case p.countMaxTasks() > maxTaskCount:
		return nil, &fit.UnsupportedError{Feature: fmt.Sprintf("batches of %d rows in this network", o.Batch)}
	case p.size > maxProgramBytes:
		return nil, &fit.UnsupportedError{Feature: "this many layers, embedded categories and targets"}
	}
	var err error
	p.positions, err = p.listPositions(n)
	return p, err
}

// countMaxTasks bounds the tasks of any operation. A task is at least a tile, two embedded
// numbers of a tile of rows, or four rows of a head.
func (p *program) countMaxTasks() int {
	perRowTile := max(countTiles(p.inputCount), p.spec.Embedding.Count, 4*len(p.heads))
	for _, layer := range p.layers {
		perRowTile = max(perRowTile, layer.weights.rowTiles)
	}
	return max(p.tileCount, perRowTile*int(p.header.BatchTiles))
}

// encode returns the bytes that start the arena.
func (p *program) encode() []byte {
	header := p.header
	header.PanelOps = uint32(sizeOf[programRecord]())
	header.UpdateOps = header.PanelOps + uint32(len(asBytes(p.panelOps)))
	header.Heads = header.UpdateOps + uint32(len(asBytes(p.updateOps)))
	header.HeadCount = uint32(len(p.heads))
	return slices.Concat(asBytes([]programRecord{header}), asBytes(p.panelOps), asBytes(p.updateOps), asBytes(p.heads))
}

// countArenaBytes returns the size of an arena that holds rowCount rows. Loads of the last tile of a row run past it.
func (p *program) countArenaBytes(rowCount int) int {
	return int(p.header.Rows) + rowCount*p.rows.size + 4*tileSize
}

func (p *program) listHeads() (heads []headRecord) {
	first := 0
	for i := range p.spec.Heads {
		head := &p.spec.Heads[i]
		activation := p.spec.Layers[len(p.spec.Layers)-1].ActivationAt(first)
		kind, param := head.KernelLoss(activation)
		target := uint32(p.rows.heads[i])
		record := headRecord{
			FirstColumn: uint32(first), Width: uint32(head.Width), Activation: activationCodes[activation.KernelKind()],
			Loss: lossCodes[kind], Param: param, Target: target, Weight: target + uint32(4*head.TargetCount()), IsSoft: toFlag(head.SoftTargets),
			IsSummed: toFlag(head.Loss == nn.HalfSum), IsSoftmax: toFlag(activation == nn.Softmax),
		}
		record.OnValue, record.OffValue = (&kernel.Loss{Kind: kind, Param: param, Rows: head.Width}).ClassTargets()
		heads, first = append(heads, record), first+head.Width
	}
	return heads
}

func toFlag(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}
