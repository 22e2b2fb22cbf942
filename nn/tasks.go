package nn

import (
	"cmp"
	"math"
	"slices"
)

// task is a shard of the parameters. One thread sums their gradient and updates them.
type task struct {
	kind taskKind
	// index names a layer, a table of the embedding or a category.
	index int
	// For a layer: some panels of its weights, and some of their rows.
	panel, panelCount, firstRow, rowCount int
	cost                                  int // roughly, in multiply-adds
}

type taskKind int

const (
	weightTask taskKind = iota
	oneHotTask
	embeddingTask
	categoryTask
)

const (
	// stripRows of gradient are summed at a time, and used while still in the
	// L1 cache. Every tile height divides it.
	stripRows = 48
	// updateCost is the approximate cost of the optimizer for one weight, in multiply-adds.
	updateCost = 24
)

// planTasks partitions the parameters into tasks, longest first.
func (p *pass) planTasks(threads int) []task {
	var tasks []task
	cols := p.columns.cols
	for i := range p.buffers {
		tasks = p.planLayer(tasks, i, threads)
	}
	for s, panel := &p.buffers[0], 0; p.oneHotCount > 0 && panel < s.weights.panelCount(); panel++ {
		_, width := s.weights.columnRange(panel)
		oneHot := s.weights.rows - 1 - s.oneHotRow
		tasks = append(tasks, task{oneHotTask, 0, panel, 1, s.oneHotRow, oneHot, width * (oneHot*updateCost + 4*p.oneHotCount*cols)})
	}
	for table := range p.embeddingTableCount() {
		tasks = append(tasks, task{kind: embeddingTask, index: table, cost: p.embedding.panelStride * (4*cols + updateCost)})
	}
	for i, c := range p.categories {
		if c.Width > 0 {
			tasks = append(tasks, task{kind: categoryTask, index: i, cost: c.Width * (c.LevelCount*updateCost + 64*cols)})
		}
	}
	if threads > 1 {
		slices.SortStableFunc(tasks, func(a, b task) int { return cmp.Compare(b.cost, a.cost) })
	}
	return tasks
}

// planLayer partitions a layer's weights into tasks. It splits a panel only if that is a large part of one
// thread's work, since each task transposes its operand again.
func (p *pass) planLayer(tasks []task, layer, threads int) []task {
	s := &p.buffers[layer]
	g, rows, unit := &s.weights, s.in, stripRows
	if s.transposed {
		rows = s.Width
	}
	maxTaskSize, groupSize := math.MaxInt/2, 1
	if threads > 1 {
		maxTaskSize = p.layout.size/(3*threads) + 1
	}
	if s.sparseDeltas {
		// The panels of a task share one transposition of the inputs, so such tasks are about square.
		const maxTransposedColumns = 1024 // columns of the pass, which then fill a quarter of a megabyte
		unit = bandVectors * p.k.Lanes
		for groupSize < min(g.panelCount(), 4) && (groupSize+1)*p.columns.cols <= maxTransposedColumns &&
			(groupSize+1)*g.width*min(rows, groupSize*unit) <= maxTaskSize {
			groupSize++
		}
		groupSize = ceilDiv(g.panelCount(), ceilDiv(g.panelCount(), groupSize))
	}
	for panel := 0; panel < g.panelCount(); panel += groupSize {
		width := min(groupSize*g.width, g.cols-panel*g.width)
		rowsPerTask := roundUp(ceilDiv(max(rows, 1), ceilDiv(max(rows, 1)*width, maxTaskSize)), unit)
		for first, n := 0, 0; first == 0 || first < rows; first += max(n, 1) {
			if n = rowsPerTask; rows-first <= rowsPerTask+unit/4 {
				n = rows - first
			}
			tasks = append(tasks, task{weightTask, layer, panel, ceilDiv(width, g.width), first, n, n * width * (p.columns.cols + updateCost)})
		}
	}
	return tasks
}
