package nn

import (
	"github.com/lamina/lamina/internal/kernel"
	"github.com/lamina/lamina/internal/mathx"
)

// forward runs the forward pass from the loaded inputs to the last layer's outputs.
func (p *panelPass) forward() {
	if !p.isSingleRow() {
		p.embed()
	}
	for i := range p.buffers {
		s := &p.buffers[i]
		if p.fusesReLU(i) {
			p.linearForward(i, &s.outputs, kernel.Rectify)
			continue
		}
		p.linearForward(i, &s.preActivations, kernel.NoEpilogue)
		if s.LayerNorm {
			p.normalize(s)
		}
		if !p.isIdentity(i) {
			p.activate(s)
		}
		if p.hasDropout(i) {
			p.k.ApplyDropout(&kernel.Dropout{
				Rows: s.Width, Cols: p.cols, Out: p.blockAt(&s.outputs, 0), Derivative: p.blockAt(&s.derivatives, 0),
				Seeds: p.dropoutSeeds[p.panel*p.columns.width:], Key: uint32(mathx.SplitMix64(uint64(i))), Rate: &p.dropout.Rate,
			})
		}
	}
}

// backward backpropagates the derivatives that computeLosses left in the last layer to the inputs.
func (p *panelPass) backward() {
	for i := len(p.buffers) - 1; i >= 0; i-- {
		s := &p.buffers[i]
		if s.LayerNorm {
			p.normalizeBackward(s)
		}
		p.linearBackward(i)
	}
}

func (p *pass) isHidden(layer int) bool   { return layer < len(p.buffers)-1 }
func (p *pass) hasDropout(layer int) bool { return p.dropout.Rate > 0 && p.isHidden(layer) }

// fusesReLU reports whether a layer's ReLU is fused into its products, which need no stored derivatives.
func (p *pass) fusesReLU(layer int) bool {
	return p.isHidden(layer) && !p.hasDropout(layer) && p.mode != tracingMode && p.buffers[layer].appliesOnly(kernel.ReLU)
}

// isIdentity reports whether a layer's outputs are its pre-activations, with every derivative 1.
func (p *pass) isIdentity(layer int) bool {
	return !p.hasDropout(layer) && p.buffers[layer].appliesOnly(kernel.Identity)
}

// linearForward sets sums[out, col] = epilogue(bias[out] + Σ weight[out, in] * input[in, col]).
func (p *panelPass) linearForward(layer int, sums *panelMatrix, epilogue kernel.Epilogue) {
	s := &p.buffers[layer]
	product := kernel.Product{
		M: s.Width, N: p.cols, K: s.in, B: p.blockAt(s.input, 0), C: p.blockAt(sums, 0),
		Prologue: kernel.FromRows, Initial: kernel.Block{Data: p.params[s.bias:], Stride: 1}, Epilogue: epilogue,
	}
	if layer == 0 && p.oneHotCount > 0 {
		p.addOneHots(s, sums)
		product.Prologue, product.Initial = kernel.FromBlock, product.C
	}
	switch {
	case p.isSingleRow():
		p.linearForwardSingleRow(&product, layer)
	case s.bf16 != nil:
		p.linearForwardBF16(&product, s)
	case s.int16 != nil:
		p.multiplyInt16(&product, &s.int16.forward, false, s.sparseInput)
	default:
		p.multiply(&product, leftOperand{&s.weights, p.params, s.transposed}, s.sparseInput)
	}
}

// linearBackward multiplies derivative[in, col] of the previous layer by Σ weight[out, in] * delta[out, col].
func (p *panelPass) linearBackward(layer int) {
	s := &p.buffers[layer]
	product := kernel.Product{M: p.inputDeltas.rows, N: p.cols, K: s.Width, B: p.blockAt(&s.deltas, 0), C: p.blockAt(&p.inputDeltas, 0)}
	if layer > 0 {
		previous := &p.buffers[layer-1]
		product.M, product.C = s.in, p.blockAt(&previous.derivatives, 0)
		if p.fusesReLU(layer - 1) {
			product.Epilogue, product.Operand = kernel.Gate, p.blockAt(&previous.outputs, 0)
		} else if !p.isIdentity(layer - 1) {
			product.Epilogue, product.Operand = kernel.Scale, product.C
		}
	}
	switch {
	case product.M == 0:
	case s.bf16 != nil:
		p.linearBackwardBF16(&product, s)
	case s.int16 != nil:
		p.multiplyInt16(&product, &s.int16.backward, true, s.sparseDeltas)
	default:
		p.multiply(&product, leftOperand{&s.weights, p.params, !s.transposed}, s.sparseDeltas)
	}
}

// prefetchRows is the prefetch distance in each panel of a row-major A: the next tile.
const prefetchRows = 8

// maxBlockDepth returns the maximum number of rows of B in one block of a product. Every tile reads them
// all, and the 128 KB of 512 rows fit in any L2 cache. A narrow tile reads the same line of each row of A,
// which leaves it a quarter of that cache.
func (l *layout) maxBlockDepth() int {
	if l.hasNarrowTiles() {
		return 256
	}
	return 512
}

// hasNarrowTiles reports whether a product's tile reads only one cache line of each row of a panel.
func (l *layout) hasNarrowTiles() bool { return l.k.Lanes < cacheLineFloats }

// maxOperandStride is the largest result of chooseOperandStride.
const maxOperandStride = maxPanelWidth + cacheLineFloats

// chooseOperandStride returns the stride for a copy of a product's B. With an odd number of cache lines, the
// lines that a narrow tile reads fall in all the sets of the L1 cache, not in a quarter of them.
func (l *layout) chooseOperandStride(width int) int {
	if l.hasNarrowTiles() && width == maxPanelWidth {
		return maxOperandStride
	}
	return width
}

// multiply runs a product with a as its A. sparse is true if much of B may be zero.
func (p *panelPass) multiply(product *kernel.Product, a leftOperand, sparse bool) {
	if sparse && p.multiplySparse(product, a) {
		return
	}
	maxBlockDepth := p.maxBlockDepth()
	if product.K <= maxBlockDepth {
		p.multiplyBlock(product, a.panelMatrix, a.arena[a.offset:], a.rowMajor)
		return
	}
	// Partial sums stay in scratch between blocks, since Operand may alias C.
	partial := kernel.Block{Data: p.partialSums, Stride: product.C.Stride}
	step := roundUp(ceilDiv(product.K, ceilDiv(product.K, maxBlockDepth)), a.width)
	for k := 0; k < product.K; k += step {
		block := *product
		block.K, block.B = min(step, product.K-k), product.B.At(k, 0)
		if k > 0 {
			block.ResumeFrom(partial)
		}
		if k+step < product.K {
			block.SuspendTo(partial)
		}
		first := a.rowOffset(0, k)
		if a.rowMajor {
			first = a.rowOffset(k/a.width, 0)
		}
		p.multiplyBlock(&block, a.panelMatrix, a.arena[first:], a.rowMajor)
	}
}

// multiplyBlock is multiply for the block of a that starts at data.
func (p *panelPass) multiplyBlock(product *kernel.Product, a *panelMatrix, data []float32, rowMajor bool) {
	if rowMajor {
		product.A, product.ARow, product.AStep = data, a.width, 1
		product.Segment, product.ASegmentStride, product.PrefetchDistance = a.width, a.panelStride, prefetchRows*a.width
		p.k.Multiply(product)
		return
	}
	// The lines of such an A would evict those of B from their few sets.
	const minCopyDepth, minCopyRows = 129, 96
	if stride := p.chooseOperandStride(product.B.Stride); stride != product.B.Stride && product.K >= minCopyDepth && product.M >= minCopyRows {
		copied := kernel.Block{Data: p.copiedOperand, Stride: stride}
		p.k.Activate(&kernel.Activation{Rows: product.K, Cols: product.N, Kind: kernel.Identity, Out: copied, In: product.B})
		product.B = copied
	}
	product.ARow, product.AStep, product.PrefetchDistance = 1, a.width, a.panelStride
	for panel, left := 0, product.M; ; panel++ {
		product.A, product.M = data[panel*a.panelStride:], min(left, a.width)
		p.k.Multiply(product)
		if left -= a.width; left <= 0 {
			return
		}
		product.SkipRows(a.width)
	}
}

func (p *panelPass) normalize(s *layerBuffers) {
	c := kernel.Columns{Rows: s.Width, Cols: p.cols, In: p.blockAt(&s.preActivations, 0), Out: p.blockAt(&s.normalized, 0), Stat: p.blockAt(&s.inverseStdDev, 0).Data}
	p.k.Normalize(&c)
	c.In, c.Out, c.Gain, c.Shift = c.Out, p.blockAt(&s.activationInputs, 0), p.params[s.gain:], p.params[s.shift:]
	p.k.Affine(&c)
}

func (p *panelPass) normalizeBackward(s *layerBuffers) {
	p.k.NormalizeBackward(&kernel.Columns{
		Rows: s.Width, Cols: p.cols, Out: p.blockAt(&s.deltas, 0), In: p.blockAt(&s.normalized, 0), Delta: p.blockAt(&s.derivatives, 0),
		Gain: p.params[s.gain:], Stat: p.blockAt(&s.inverseStdDev, 0).Data,
	})
}

func (p *panelPass) activate(s *layerBuffers) {
	row := 0
	for i, run := range s.Activations {
		in, out := p.blockAt(&s.activationInputs, row), p.blockAt(&s.outputs, row)
		if run.Activation == Softmax {
			p.k.Softmax(&kernel.Columns{Rows: run.Count, Cols: p.cols, In: in, Out: out, Stat: p.blockAt(&s.logSumExps, i).Data})
		} else {
			a := kernel.Activation{Rows: run.Count, Cols: p.cols, Kind: s.activationKinds[i], In: in, Out: out}
			if p.mode >= trainingMode {
				a.Derivative = p.blockAt(&s.derivatives, row)
			}
			if p.cols == in.Stride {
				a.Rows, a.Cols = 1, run.Count*p.cols
			}
			p.k.Activate(&a)
			if a.Derivative.Data = nil; p.mode == tracingMode { // A prediction's formula rounds differently.
				p.k.Activate(&a)
			}
		}
		row += run.Count
	}
}
