package nn

import (
	"math"

	"github.com/lamina/lamina/internal/kernel"
	"github.com/lamina/lamina/internal/parallel"
)

// singleRowProduct is a layer's product for one row. It runs transposed, so that the lanes hold neurons.
// Each sum is the same sequence of multiply-adds as in a batch, and so bit-identical. It is memory-bound:
// its time depends on how many weights a core reads.
type singleRowProduct struct {
	pass        *pass
	shardFunc   func(worker, shard int) // a method value, made once
	threadCount int
	// reversed alternates between rows. Weights that just overflow a cache
	// then start with the panels that are still in it.
	reversed    bool
	inputCopies [][]float32 // of a layer's inputs, for each shard but the first

	// The layer in progress, whose panels are split into shardCount shards.
	weights               *panelMatrix
	shardCount            int
	epilogue              kernel.Epilogue
	inputs, initial, sums []float32
	// If zeros are skipped, the indexes and values of the nonzeroCount remaining inputs.
	nonzeroCount  int
	index         []int32
	nonzeroValues []float32
}

const (
	// minSparseWidth is the minimum layer width that amortizes finding the nonzero inputs.
	minSparseWidth = 96
	// weightsPerThread is the minimum number of weights that take longer to read than a thread takes to synchronize.
	weightsPerThread = 1 << 16
)

func (p *pass) newSingleRowProduct() *singleRowProduct {
	maxWidth := 0
	for i := range p.buffers {
		maxWidth = max(maxWidth, p.buffers[i].Width)
	}
	l := &singleRowProduct{pass: p, index: make([]int32, maxWidth), nonzeroValues: make([]float32, maxWidth)}
	l.shardFunc = l.multiplyShard
	return l
}

// prepare must be called before each row.
func (l *singleRowProduct) prepare(threads int) {
	l.reversed, l.threadCount = !l.reversed, min(threads, l.pass.layout.size/weightsPerThread)
	for len(l.inputCopies) < l.threadCount-1 {
		l.inputCopies = append(l.inputCopies, allocateAligned(max(len(l.index), l.pass.buffers[0].in)))
	}
}

// linearForwardSingleRow runs the product of linearForward for a single row.
func (p *panelPass) linearForwardSingleRow(product *kernel.Product, layer int) {
	s, l := &p.buffers[layer], p.rowProduct
	l.weights, l.epilogue, l.nonzeroCount = &s.weights, product.Epilogue, 0
	l.inputs, l.initial, l.sums = product.B.Data[:product.K], product.Initial.Data, product.C.Data
	terms := product.K
	if layer > 0 && s.Width >= minSparseWidth && p.fusesReLU(layer-1) {
		p.k.InvalidateCache()
		l.collectNonzeros()
		terms = l.nonzeroCount
	}
	if l.shardCount = max(1, min(l.threadCount, s.weights.panelCount(), terms*s.Width/weightsPerThread)); l.shardCount > 1 {
		parallel.Run(l.shardCount, l.shardFunc)
	} else {
		l.multiplyShard(0, 0)
	}
	if l.nonzeroCount > 0 && l.epilogue == kernel.Rectify {
		p.k.Activate(&kernel.Activation{Rows: 1, Cols: s.Width, Kind: kernel.ReLU, In: product.C, Out: product.C})
	}
}

// collectNonzeros lists the inputs that are not zero, or one zero if all are.
func (l *singleRowProduct) collectNonzeros() {
	n, index, factors := 0, l.index[:len(l.inputs)], l.nonzeroValues[:len(l.inputs)]
	for i, x := range l.inputs {
		index[n], factors[n] = int32(i), x
		n += int(-uint64(math.Float32bits(x)) >> 63) // no branch to mispredict
	}
	l.nonzeroCount = max(n, 1)
}

func (l *singleRowProduct) multiplyShard(_, shard int) {
	p, panels := l.pass, l.weights.panelCount()
	inputs := l.inputs
	if shard > 0 && l.nonzeroCount == 0 {
		// A copy fetches them from the other core's cache all at once, and a product one line at a time.
		inputs = append(l.inputCopies[shard-1][:0], inputs...)
	}
	from, to := shard*panels/l.shardCount, (shard+1)*panels/l.shardCount
	for i := from; i < to; i++ {
		panel := i
		if l.reversed {
			panel = from + to - 1 - i
		}
		first, cols := l.weights.columnRange(panel)
		weights, initial, sums := l.weights.block(p.params, panel, 0), l.initial[first:], kernel.Block{Data: l.sums[first:]}
		if l.nonzeroCount > 0 {
			p.k.Gather(&kernel.Lookup{Rows: 1, Cols: cols, Count: l.nonzeroCount, Index: l.index, Factors: l.nonzeroValues, Table: weights, Base: initial, Samples: sums})
			continue
		}
		p.k.Multiply(&kernel.Product{
			M: 1, N: cols, K: len(inputs), A: inputs, AStep: 1, B: weights, C: sums,
			Prologue: kernel.FromBlock, Initial: kernel.Block{Data: initial}, Epilogue: l.epilogue,
		})
	}
}
