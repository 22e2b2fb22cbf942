package nn

import "github.com/lamina/lamina/internal/kernel"

// transfer copies between the stored layout and an arena, in either direction.
type transfer struct {
	*layout
	arena   []float32
	toArena bool
}

// pack fills an arena from stored values. Masked weights become zero.
func (l *layout) pack(arena, stored []float32) {
	clear(arena) // a run that diverged may have left NaN in the padding
	transfer{l, arena, true}.copyAll(stored)
	for i := range l.layers {
		l.forEachConnection(i, func(position int, present bool) {
			if !present {
				arena[position] = 0
			}
		})
	}
}

// unpack is the reverse of pack.
func (l *layout) unpack(stored, arena []float32) { transfer{l, arena, false}.copyAll(stored) }

func (t transfer) copyAll(stored []float32) {
	for _, s := range t.spec.tensorLayouts() {
		data := s.view(stored)
		switch s.kind {
		case categoryTensor:
			t.copyVector(t.categories[s.index].table, data)
		case bagTensor: // outside the arenas
		case weightTensor:
			t.copyWeights(s.index, data)
		case biasTensor:
			t.copyVector(t.layers[s.index].bias, data)
		case gainTensor:
			t.copyVector(t.layers[s.index].gain, data)
		case shiftTensor:
			t.copyVector(t.layers[s.index].shift, data)
		default:
			t.copyEmbeddingTensor(s.kind, data)
		}
	}
}

func (t transfer) copyVector(offset int, stored []float32) {
	if t.toArena {
		copy(t.arena[offset:], stored)
	} else {
		copy(stored, t.arena[offset:])
	}
}

// copyTransposed moves a stored rows × cols block to or from its transpose in the arena.
func (t transfer) copyTransposed(packed, stored kernel.Block, rows, cols int) {
	if t.toArena {
		t.k.Transpose(&kernel.Move{Rows: rows, Cols: cols, Dst: packed, Src: stored})
	} else {
		t.k.Transpose(&kernel.Move{Rows: cols, Cols: rows, Dst: stored, Src: packed})
	}
}

func (t transfer) copyEmbeddingTensor(r tensorKind, data []float32) {
	shape := t.embeddingShape()
	projection, bias, scale, _ := shape.RowOffsets()
	stored := kernel.Block{Data: data, Stride: len(data) / t.embedding.cols}
	// move transfers n values of each number, starting at col, to every step-th row starting at row.
	move := func(col, n, row, step int) {
		for panel := range t.embedding.panelCount() {
			first, count := t.embedding.columnRange(panel)
			packed := t.embedding.block(t.arena, panel, row)
			packed.Stride *= step
			t.copyTransposed(packed, stored.At(first, col), count, n)
		}
	}
	switch basis := shape.PeriodicCount + shape.BinCount; r {
	case frequencyTensor, phaseTensor:
		move(0, shape.PeriodicCount, int(r-frequencyTensor), 2)
	case binSlopeTensor, binOffsetTensor:
		move(0, shape.BinCount, 2*shape.PeriodicCount+int(r-binSlopeTensor), 2)
	case projectionTensor:
		for w := range shape.Width {
			move(w*basis, basis, projection+w, shape.Width)
		}
	case projectionBiasTensor:
		move(0, shape.Width, bias, 1)
	case scaleTensor:
		move(0, 1, scale, 1)
	}
}

func (t transfer) copyWeights(i int, data []float32) {
	layer := &t.layers[i]
	g, stored := &layer.weights, kernel.Block{Data: data, Stride: t.spec.FanIn(i)}
	for panel := range g.panelCount() {
		first, cols := g.columnRange(panel)
		if layer.transposed {
			for out := range layer.Width {
				t.copyVector(g.rowOffset(panel, out), stored.At(out, first).Data[:cols])
			}
			continue
		}
		t.forEachInputRun(i, func(input, row, count int) {
			t.copyTransposed(g.block(t.arena, panel, row), stored.At(first, input), cols, count)
		})
	}
}

// forEachInputRun visits each contiguous range of a layer's inputs: count inputs, starting at index input
// in Params and at row in the arena.
func (l *layout) forEachInputRun(layer int, visit func(input, row, count int)) {
	if layer > 0 {
		visit(0, 0, l.layers[layer].in)
		return
	}
	visit(0, 0, l.numericInputCount())
	for _, c := range l.categories {
		visit(c.specIndex, c.row, c.InputCount())
	}
	for _, bag := range l.bags {
		visit(bag.specIndex, bag.row, bag.Width)
	}
}

// forEachConnection visits the arena offset of every weight of a layer that has a mask.
func (l *layout) forEachConnection(i int, visit func(position int, present bool)) {
	layer, fanIn := &l.layers[i], l.spec.FanIn(i)
	if layer.Mask == nil {
		return
	}
	l.forEachInputRun(i, func(input, row, count int) {
		for out := range layer.Width {
			for j, present := range layer.Mask[out*fanIn+input:][:count] {
				if layer.transposed {
					visit(layer.weights.index(out, row+j), present)
				} else {
					visit(layer.weights.index(row+j, out), present)
				}
			}
		}
	})
}
