package nn

import (
	"errors"
	"fmt"
	"math"
	"runtime"

	"github.com/lamina/lamina/internal/kernel"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/parallel"
)

// Learner holds a network in training: its weights, their gradient, the
// optimizer's moments and the averaged weights. One goroutine may use it at a time.
//
// A step has two rounds. In the first, threads run the forward and backward passes on panels of rows. In
// the second they partition the parameters, and sum each one's gradient over all rows in order. No sum is
// split among threads, so the thread count never changes a result.
type Learner struct {
	pass *pass
	// Arenas laid out like pass.params. mask is 1 at the connections of a masked layer.
	gradient, firstMoment, secondMoment, average, mask []float32

	pool      *parallel.Pool
	scratches []scratch
	tasks     []task
	rowLosses []float32 // one per column
	// Method values, made once.
	panelFunc, taskFunc, quantizeWeightsFunc, quantizeInputsFunc func(worker, task int)

	fullBatchRows int
	cachesByKind  []stepCallCaches

	// The arguments of the rounds in progress.
	batch                           Batch
	offset, rowCount                int // the chunk of the batch
	computesGradient, appliesUpdate bool
	settings                        [groupCount]kernel.Settings
	callCaches                      []kernel.CallCache
}

const (
	// chunkRows bounds the rows in flight, so that a large batch needs no more
	// memory than a small one. Its gradient adds up chunk by chunk.
	chunkRows = 512
	// arenaCount counts the weights, gradient, two moments and average.
	arenaCount = 5
)

// workPerThread is the minimum number of multiply-adds of a forward pass that amortizes a thread's
// synchronization.
var workPerThread = 1 << 19

// maxThreads is a variable so that tests can have more threads than cores.
var maxThreads = func() int { return runtime.GOMAXPROCS(0) }

// NewLearner starts training a copy of n. Close it to end its threads.
func NewLearner(n *Network, o LearnerOptions) (*Learner, error) {
	if err := errors.Join(n.Validate(), CheckKernel()); err != nil {
		return nil, err
	}
	if len(n.Spec.Heads) == 0 {
		return nil, errors.New("the network has no heads, so there is no loss to minimize")
	}
	if layer := n.Spec.findStepLayer(); layer >= 0 {
		return nil, fmt.Errorf("layer %d has a step activation, whose derivative is zero everywhere, so gradients cannot train it; "+
			"use sigmoid there, or the perceptron rule on a network with no hidden layer", layer+1)
	}
	if o.Batch < 1 {
		return nil, fmt.Errorf("the batch size is %d; it must be at least 1", o.Batch)
	}
	return newLearner(n, o, trainingMode)
}

// findStepLayer returns the first layer with a step activation, or -1.
func (s *Spec) findStepLayer() int {
	for i, l := range s.Layers {
		for _, run := range l.Activations {
			if run.Activation == Step {
				return i
			}
		}
	}
	return -1
}

func newLearner(n *Network, o LearnerOptions, mode passMode) (*Learner, error) {
	layout := newLayout(&n.Spec, true)
	columns := layout.k.Pad(min(o.Batch, chunkRows))
	threads := max(1, min(parallel.ResolveThreadCount(o.Threads), maxThreads(), layout.size*(columns+updateCost)/workPerThread))
	p := planPass(layout, mode, columns, layout.choosePanelWidth(columns, threads))
	p.multithreaded = threads > 1
	bf16Plan, err := p.planBF16(o.Precision, o.Batch)
	if err != nil {
		return nil, err
	}
	if p.k.Int16 && (o.Precision == Auto || o.Precision == "") {
		p.planInt16(o.Batch)
	}
	l := &Learner{pass: p, pool: parallel.NewPool(threads), tasks: p.planTasks(threads), rowLosses: allocateAligned(columns), fullBatchRows: o.Batch}
	l.panelFunc, l.taskFunc, l.quantizeWeightsFunc, l.quantizeInputsFunc = l.runPanel, l.runTask, l.quantizeWeights, l.quantizeInputs
	l.allocate(bf16Plan, threads)
	l.Import(n.Params)
	return l, nil
}

// choosePanelWidth returns the panel width that minimizes the maximum work of a thread. Each panel has a
// fixed overhead, since it reads all the weights.
func (l *layout) choosePanelWidth(columns, threads int) int {
	best, minCost := l.panelWidth(columns), math.MaxInt
	for width := best; width >= cacheLineFloats && threads > 1; width = roundUp(width, cacheLineFloats) - cacheLineFloats {
		maxThreadCost := 0
		for first := 0; first < columns; first += threads * width {
			maxThreadCost += min(width, columns-first) + cacheLineFloats/2
		}
		if maxThreadCost < minCost {
			best, minCost = width, maxThreadCost
		}
	}
	return best
}

func (l *Learner) allocate(bf16Plan, threads int) {
	p := l.pass
	// Staggered, so that the same weight's entries fall in different cache sets.
	size := roundUp(p.layout.size, 1024) + 13*cacheLineFloats
	all := allocateAligned(arenaCount * size)
	p.allocate(all[:size])
	l.gradient, l.firstMoment, l.secondMoment, l.average = all[size:2*size], all[2*size:3*size], all[3*size:4*size], all[4*size:]
	p.bf16Weights, p.dropoutSeeds = allocateAligned(bf16Plan), make([]uint32, p.columns.cols)

	for i, layer := range p.layers {
		if layer.Mask != nil && l.mask == nil {
			l.mask = allocateAligned(size)
		}
		p.forEachConnection(i, func(position int, present bool) {
			if present {
				l.mask[position] = 1
			}
		})
	}
	l.allocateBags()
	panels := 1
	for _, t := range l.tasks {
		panels = max(panels, t.panelCount)
	}
	for range threads {
		l.scratches = append(l.scratches, p.newScratch(panels))
	}
}

// TrainingBytes returns about how much memory a Learner takes for a valid spec.
func (s *Spec) TrainingBytes(batch int) int64 {
	l := newLayout(s, true)
	columns := l.k.Pad(min(max(batch, 1), chunkRows))
	p := planPass(l, trainingMode, columns, l.panelWidth(columns))
	// One more arena accounts for the 16-bit copies or the mask.
	return 4 * ((arenaCount+1)*int64(l.size) + int64(p.size) + int64(s.CountBagParams()))
}

// Close ends the Learner's threads.
func (l *Learner) Close() { l.pool.Close() }

// Step makes one update from a batch, and returns the loss before it. The
// weights come out as from Gradient and then Apply, but the gradient is not kept.
func (l *Learner) Step(b *Batch, d Dropout, u *Update) (loss float64) {
	if u.MaxGradientNorm > 0 || b.Rows == 0 {
		loss = l.Gradient(b, d)
		l.Apply(u)
		return loss
	}
	l.prepareUpdate(u, 1)
	if !l.updatesWholeArena() {
		loss = l.runBatch(b, d, true)
		l.updateBags(u)
		return loss
	}
	loss = l.runBatch(b, d, false)
	l.appliesUpdate = true
	l.pass.k.RunCached(l.arenaCallCache(), func() { l.optimizeVector(weightGroup, 0, l.pass.layout.size) })
	return loss
}

// updatesWholeArena reports whether one call of the optimizer should cover the whole arena, padding and
// all. In a very small network, a call for each tensor costs more than the arithmetic.
func (l *Learner) updatesWholeArena() bool {
	const maxFloats = 2048 // floats, whose arenas all fit in the L1 cache
	p, weights := l.pass, &l.settings[weightGroup]
	return p.layout.size <= maxFloats && len(p.bf16Weights) == 0 && p.spec.Embedding.Count == 0 && len(p.bags) == 0 && weights.L1 == 0 && weights.L2 == 0 && weights.DecayFactor == 1
}

// Gradient computes the loss of a batch and its gradient.
func (l *Learner) Gradient(b *Batch, d Dropout) (loss float64) {
	if b.Rows == 0 {
		clear(l.gradient)
	}
	return l.runBatch(b, d, false)
}

// Apply makes one update from the gradient that Gradient last computed.
func (l *Learner) Apply(u *Update) {
	scale := 1.0
	if u.MaxGradientNorm > 0 {
		scale = min(1, float64(u.MaxGradientNorm)/(l.gradientNorm()+1e-6))
	}
	l.prepareUpdate(u, float32(scale))
	l.computesGradient, l.appliesUpdate, l.rowCount, l.offset = false, true, l.fullBatchRows, 0
	l.selectCallCaches()
	l.pool.Run(len(l.tasks), l.taskFunc)
	l.updateBags(u)
}

func (l *Learner) runBatch(b *Batch, d Dropout, step bool) (loss float64) {
	p := l.pass
	l.batch, p.dropout, l.computesGradient = *b, d, true
	l.reserveBagGradients(b)
	usesInt16 := len(p.weightQuantizations) > 0
	if usesInt16 {
		l.pool.Run(len(p.weightQuantizations), l.quantizeWeightsFunc)
	}
	for l.offset = 0; l.offset < b.Rows; l.offset += l.rowCount {
		l.rowCount = min(p.columns.cols, b.Rows-l.offset)
		l.appliesUpdate = step && l.offset+l.rowCount == b.Rows
		l.selectCallCaches()
		l.pool.Run(ceilDiv(l.rowCount, p.columns.width), l.panelFunc)
		if usesInt16 {
			l.pool.Run(len(p.inputQuantizations), l.quantizeInputsFunc)
		}
		l.pool.Run(len(l.tasks), l.taskFunc)
		for _, c := range l.rowLosses[:l.rowCount] {
			loss += float64(c)
		}
	}
	return loss
}

// newPanelPass returns a worker's view of a panel of the current chunk.
func (l *Learner) newPanelPass(worker, panel int) panelPass {
	column := panel * l.pass.columns.width
	rows := min(l.pass.columns.width, l.rowCount-column)
	return panelPass{pass: l.pass, scratch: &l.scratches[worker], panel: panel, batch: &l.batch, first: l.offset + column, rows: rows, cols: l.pass.k.Pad(rows)}
}

func (l *Learner) runPanel(worker, panel int) {
	p := l.newPanelPass(worker, panel)
	column := panel * p.columns.width
	if p.dropout.Rate > 0 {
		key := mathx.SplitMix64(p.dropout.Key) + uint64(p.first)
		for i := range p.cols { // The padding too, since it counts in the scales of int16.
			p.dropoutSeeds[column+i] = uint32(mathx.SplitMix64(key + uint64(i)))
		}
	}
	p.loadInputs()
	p.loadTargets()
	p.k.RunCached(l.panelCallCache(panel), func() {
		p.forward()
		p.computeLosses(l.rowLosses[column:])
		p.backward()
	})
	if len(p.bags) > 0 {
		p.storeBagDeltas()
	}
}

func (l *Learner) gradientNorm() float64 {
	const block = 1 << 12 // few enough squares to add up in float32
	total := 0.0
	for rest := l.gradient; len(rest) > 0; rest = rest[min(block, len(rest)):] {
		sum := l.rowLosses[:1] // no longer in use
		sum[0] = 0
		g := kernel.Panels{Block: kernel.Block{Data: rest}}
		l.pass.k.SumRows(&kernel.RowSums{Rows: 1, Cols: min(block, len(rest)), PanelWidth: block, X: g, Y: g, Sums: sum})
		total += float64(sum[0])
	}
	return math.Sqrt(total)
}
