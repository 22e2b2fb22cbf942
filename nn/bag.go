package nn

import (
	"math"
	"slices"

	"github.com/lamina/lamina/internal/kernel"
	"github.com/lamina/lamina/internal/mathx"
)

// A bag's table can be a thousand times the size of the layers, and a step reads few of its rows. So it
// is outside the arenas: it has no dense gradient, moments or average, and Adagrad keeps one sum for each row.
//
// Rows are not padded. The kernels' last vector overruns into the next row, whose values Gather
// discards and Scatter adds zero to.

type bagLayout struct {
	Bag
	specIndex int // its first input, as the Spec counts them
	row       int // its first row in the inputs and in the first layer's weights
	offset    int // of its table in Params
}

func (b *bagLayout) size() int { return b.TokenCount * b.Width }

// reserveBags places the bags after in rows of inputs, and returns the new row count.
func (l *layout) reserveBags(in int) int {
	specIndex := l.spec.InputCount()
	for _, bag := range l.spec.Bags {
		specIndex -= bag.Width
	}
	for _, tensor := range l.spec.tensorLayouts() {
		if tensor.kind == bagTensor {
			bag := l.spec.Bags[tensor.index]
			l.bags = append(l.bags, bagLayout{bag, specIndex, in, tensor.offset})
			specIndex, in = specIndex+bag.Width, in+bag.Width
		}
	}
	return in
}

// shareTables returns each bag's table. It aliases params, unless they end too soon for the overrun.
func (l *layout) shareTables(params []float32) (tables [][]float32) {
	for _, bag := range l.bags {
		table := params[bag.offset:]
		if len(table) < bag.size()+cacheLineFloats {
			table = append(slices.Clip(table), make([]float32, cacheLineFloats)...)
		}
		tables = append(tables, table)
	}
	return tables
}

// loadBags sets each bag's inputs to Σ weight * table[id], over the tokens that dropout keeps.
func (p *panelPass) loadBags() {
	for i := range p.bags {
		bag := &p.bags[i]
		sums := kernel.Block{Data: p.bagSums, Stride: p.k.Pad(bag.Width)}
		for row := range p.rows {
			ids, weights := p.batch.getTokens(p.first+row, i, len(p.bags))
			if p.bagGradients != nil {
				ids, weights = p.bagGradients[i].keepTokens(p.first+row, ids, weights, p.dropout)
			}
			if !areTokensInRange(ids, bag.TokenCount) {
				panic("nn: a token id is out of range")
			}
			sum := sums.At(row, 0)
			if clear(sum.Data[:sums.Stride]); len(ids) > 0 {
				p.k.Gather(&kernel.Lookup{
					Rows: 1, Cols: bag.Width, Count: len(ids), Index: ids, Factors: weights,
					Table: kernel.Block{Data: p.bagTables[i], Stride: bag.Width}, Base: sum.Data, Samples: sum,
				})
			}
		}
		clear(sums.Data[p.rows*sums.Stride : p.cols*sums.Stride])
		p.k.Transpose(&kernel.Move{Rows: p.cols, Cols: bag.Width, Dst: p.blockAt(&p.inputs, bag.row), Src: sums})
	}
}

// storeBagDeltas copies the derivatives of the bags' outputs to their gradients.
func (p *panelPass) storeBagDeltas() {
	for i := range p.bags {
		p.k.Transpose(&kernel.Move{Rows: p.bags[i].Width, Cols: p.rows, Dst: p.bagGradients[i].deltas.At(p.first, 0), Src: p.blockAt(&p.inputDeltas, p.bags[i].row)})
	}
}

func (l *layout) newBagSums(columns int) []float32 {
	width := 0
	for _, bag := range l.bags {
		width = max(width, l.k.Pad(bag.Width))
	}
	return make([]float32, columns*width)
}

// A bagGradient is the gradient of a table in factored form: each sample adds weight * its row of
// deltas to the row of each of its tokens.
type bagGradient struct {
	index   int // of the bag
	spans   []tokenSpan
	ids     []int32
	weights []float32
	deltas  kernel.Block // [samples, width], padded with zeros

	squareSums []float32 // Adagrad's, for each row of the table, and last their total
	factors    []float32
}

// A tokenSpan locates a sample's tokens.
type tokenSpan struct{ start, end int }

func (g *bagGradient) getTokens(sample int) ([]int32, []float32) {
	span := g.spans[sample]
	return g.ids[span.start:span.end], g.weights[span.start:span.end]
}

// resize sizes the buffers for g.spans, which hold tokenCount tokens in all.
func (g *bagGradient) resize(tokenCount int) {
	grow := func(s []float32, n int) []float32 { return slices.Grow(s[:0], n)[:n] }
	g.ids = slices.Grow(g.ids[:0], tokenCount)[:tokenCount]
	g.weights, g.factors, g.deltas.Data = grow(g.weights, tokenCount), grow(g.factors, tokenCount), grow(g.deltas.Data, len(g.spans)*g.deltas.Stride)
}

// reserve gives each row of b a span for all its tokens, so that threads can fill the spans independently.
func (g *bagGradient) reserve(b *Batch, bagCount int) {
	end := 0
	g.spans = g.spans[:0]
	for row := range b.Rows {
		ids, _ := b.getTokens(row, g.index, bagCount)
		g.spans, end = append(g.spans, tokenSpan{end, end + len(ids)}), end+len(ids)
	}
	g.resize(end)
}

// keepTokens applies token dropout to a sample, and records and returns the result.
func (g *bagGradient) keepTokens(sample int, ids []int32, weights []float32, d Dropout) ([]int32, []float32) {
	keptIDs, keptWeights := g.getTokens(sample)
	state := mathx.SplitMix64(mathx.SplitMix64(d.Key+uint64(g.index)) + uint64(sample))
	threshold, scale, count := uint64(float64(d.TokenRate)*(1<<32)), 1/(1-d.TokenRate), 0
	for i, id := range ids {
		state = advanceRandomState(state)
		keptIDs[count], keptWeights[count] = id, scale*weights[i]
		count += int((threshold - 1 - state>>32) >> 63) // no branch to mispredict
	}
	g.spans[sample].end = g.spans[sample].start + count
	return keptIDs[:count], keptWeights[:count]
}

// scatter adds factor * deltas[sample] to the table's row for each token.
func (g *bagGradient) scatter(k *kernel.Backend, table []float32, width int, factors []float32) {
	for sample, span := range g.spans {
		if span.start < span.end {
			k.Scatter(&kernel.Lookup{
				Rows: 1, Cols: width, Count: span.end - span.start, Index: g.ids[span.start:], Factors: factors[span.start:],
				Table: kernel.Block{Data: table, Stride: width}, Samples: g.deltas.At(sample, 0),
			})
		}
	}
}

// priorWeight keeps a rare token from taking full steps on a few noisy labels, as in plain Adagrad.
const priorWeight = 3

// apply makes a step of row-wise Adagrad. A row's sum grows by the mean square of each sample's
// gradient, so that the samples' gradients never need adding up:
//
//	row -= rate * gradient * sqrt((1 + priorWeight) / (sum + priorWeight * mean of all rows' sums))
func (g *bagGradient) apply(k *kernel.Backend, table []float32, width int, rate float32) {
	squareSums, total := g.squareSums[:len(g.squareSums)-1], &g.squareSums[len(g.squareSums)-1]
	for sample := range g.spans {
		var squares float32
		for _, delta := range g.deltas.Row(sample, width) {
			squares += delta * delta
		}
		squares /= float32(width)
		ids, weights := g.getTokens(sample)
		var sampleTotal float32
		for i, id := range ids {
			square := weights[i] * weights[i] * squares
			squareSums[id] += square
			sampleTotal += square
		}
		*total += sampleTotal
	}
	prior := priorWeight**total/float32(len(squareSums)) + 1e-20
	rate *= float32(math.Sqrt(1 + priorWeight))
	for sample, span := range g.spans {
		ids, weights := g.getTokens(sample)
		factors := g.factors[span.start:span.end]
		for i, id := range ids {
			factors[i] = -rate * weights[i] / float32(math.Sqrt(float64(squareSums[id]+prior)))
		}
	}
	g.scatter(k, table, width, g.factors)
}

func (l *Learner) allocateBags() {
	p := l.pass
	for i, bag := range p.bags {
		p.bagTables = append(p.bagTables, allocateAligned(bag.size()+cacheLineFloats))
		p.bagGradients = append(p.bagGradients, bagGradient{index: i, deltas: kernel.Block{Stride: p.k.Pad(bag.Width)}, squareSums: make([]float32, bag.TokenCount+1)})
	}
}

func (l *Learner) reserveBagGradients(b *Batch) {
	for i := range l.pass.bagGradients {
		l.pass.bagGradients[i].reserve(b, len(l.pass.bags))
	}
}

func (l *Learner) updateBags(u *Update) {
	p := l.pass
	for i := range p.bags {
		p.bagGradients[i].apply(p.k, p.bagTables[i], p.bags[i].Width, u.BagRate)
	}
}

func (l *Learner) importTables(params []float32) {
	for i, bag := range l.pass.bags {
		copy(l.pass.bagTables[i], params[bag.offset:][:bag.size()])
	}
}

func (l *Learner) exportTables(params []float32) {
	for i, bag := range l.pass.bags {
		copy(params[bag.offset:][:bag.size()], l.pass.bagTables[i])
	}
}

func (l *Learner) exportBagGradients(dst []float32) {
	for i, bag := range l.pass.bags {
		g, table := &l.pass.bagGradients[i], dst[bag.offset:][:bag.size()]
		clear(table)
		g.scatter(kernel.Reference, table, bag.Width, g.weights) // which does not overrun
	}
}

// importBagGradients makes a sample with one token of each row of a dense gradient.
func (l *Learner) importBagGradients(gradient []float32) {
	for i, bag := range l.pass.bags {
		g := &l.pass.bagGradients[i]
		g.spans = slices.Grow(g.spans[:0], bag.TokenCount)[:bag.TokenCount]
		g.resize(bag.TokenCount)
		for id := range bag.TokenCount {
			g.spans[id], g.ids[id], g.weights[id] = tokenSpan{id, id + 1}, int32(id), 1
			copy(g.deltas.Row(id, bag.Width), gradient[bag.offset+id*bag.Width:])
		}
	}
}

// CountBagParams returns the number of parameters in the bags' tables.
func (s *Spec) CountBagParams() (count int) {
	for _, bag := range s.Bags {
		count += bag.TokenCount * bag.Width
	}
	return count
}
