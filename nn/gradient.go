package nn

import "github.com/lamina/lamina/internal/kernel"

func (l *Learner) runTask(worker, i int) {
	l.pass.k.RunCached(l.taskCallCache(i), func() {
		switch t := &l.tasks[i]; t.kind {
		case weightTask:
			l.runWeightTask(t, &l.scratches[worker])
		case oneHotTask:
			l.runOneHotTask(t, &l.scratches[worker])
		case embeddingTask:
			l.runEmbeddingTask(t.index)
		case categoryTask:
			l.runCategoryTask(t.index, &l.scratches[worker])
		}
	})
}

// zeroGradient zeroes n entries of the gradient before the first chunk adds to them.
func (l *Learner) zeroGradient(offset, n int) {
	if l.offset == 0 {
		l.pass.k.Clear(l.gradient[offset:][:n])
	}
}

// transposePanel transposes the rows of g that match a panel of the weights, so that the result has a row
// for each sample. With pairs, two samples share each word.
func (l *Learner) transposePanel(g, weights *panelMatrix, panel int, pairs bool, w *scratch, slot int) kernel.Block {
	p := l.pass
	first, n := weights.columnRange(panel)
	transposed := w.getTransposeBuffer(p, slot, weights.width)
	for from, column := 0, 0; column < l.rowCount; from, column = from+1, column+g.width {
		m := kernel.Move{Rows: p.k.Pad(n), Cols: roundUp(min(g.width, l.rowCount-column), kernel.TransposeCols), Src: g.block(p.values, from, first)}
		row := column
		if pairs {
			m.Cols = p.k.Pad(m.Cols)
			m.Dst = kernel.Block{Data: w.pairOperand, Stride: g.width / 2}
			p.k.PackColumnPairs(&m)
			m.Src, m.Cols, row = m.Dst, m.Cols/2, column/2
		}
		m.Dst = transposed.At(row, 0)
		p.k.Transpose(&m)
	}
	return transposed
}

// runWeightTask computes gradient[in, out] = Σ input[in, col] * delta[out, col] one strip at a time, and
// updates each strip's weights immediately.
func (l *Learner) runWeightTask(t *task, w *scratch) {
	p := l.pass
	s := &p.buffers[t.index]
	products, left := l.prepareGradientProducts(t, w)
	sparse := l.computesGradient && s.sparseDeltas && p.shouldSkipZeros(&products[0].Product, t.rowCount, t.panelCount*products[0].N, true, products[0].nonzeroMasks)
	for i := 0; sparse && i < t.panelCount; i++ {
		p.maskNonzeros(&products[i])
	}
	for first, end := t.firstRow, t.firstRow+t.rowCount; first < end; {
		band := end - first
		if sparse {
			band = p.nextBandRows(band)
			for i := range products {
				products[i].Initial, products[i].WritePrefetch = s.weights.block(l.gradient, t.panel+i, first), l.prefetchWeights(s, t.panel+i, first, band)
			}
			p.multiplyBand(w, products, leftOperand{left, p.values, true}, first, band)
		}
		for i := range products {
			product, panel := &products[i], t.panel+i
			for row := first; row < first+band; row += stripRows {
				l.selectStrip(&product.Product, s, panel, row, min(stripRows, first+band-row), w)
				if sparse {
					p.storeBand(w, product, row-first, band)
				} else if l.computesGradient {
					product.A, product.WritePrefetch = p.values[left.rowOffset(0, row):], l.prefetchWeights(s, panel, row, product.M)
					p.k.Multiply(&product.Product)
				}
				l.optimize(weightGroup, s.weights.rowOffset(panel, row), product.M, product.N, product.C)
				if l.appliesUpdate && s.bf16 != nil {
					p.packBF16Weights(s, panel, row, product.M)
				}
			}
		}
		first += band
	}
	for i := 0; t.firstRow == 0 && i < t.panelCount; i++ {
		l.updateNeuronParams(s, t.panel+i, &products[i].Product)
	}
}

// prepareGradientProducts sets up a product for each of a task's panels, and returns the A that they share.
func (l *Learner) prepareGradientProducts(t *task, w *scratch) (products []sparseProduct, left *panelMatrix) {
	s := &l.pass.buffers[t.index]
	left, right := s.input, &s.deltas
	if s.transposed {
		left, right = right, left
	}
	terms, format := l.rowCount, kernel.Float32
	if s.bf16 != nil {
		left, terms, format = &s.bf16.input, ceilDiv(l.rowCount, 2), kernel.BF16
	} else if s.int16 != nil {
		left, terms, format = &s.int16.input.panelMatrix, ceilDiv(l.rowCount, 2), kernel.Int16
	}
	products = w.sparse[:t.panelCount]
	for i := range products {
		_, cols := s.weights.columnRange(t.panel + i)
		product := &products[i].Product
		*product = kernel.Product{N: l.pass.k.Pad(cols), K: terms, AStep: 1, Format: format}
		if l.offset > 0 {
			product.Prologue = kernel.FromBlock
		}
		if !l.computesGradient {
			continue
		}
		product.ARow, product.Segment, product.ASegmentStride, product.PrefetchDistance = left.width, left.width, left.panelStride, prefetchRows*left.width
		if format == kernel.Int16 {
			l.quantizeDeltas(product, s, t.panel+i, w, i)
		} else {
			product.B = l.transposePanel(right, &s.weights, t.panel+i, format == kernel.BF16, w, i)
		}
	}
	return products, left
}

// selectStrip points a product at some rows of a panel. The last chunk's sums are consumed immediately, so
// they stay in scratch.
func (l *Learner) selectStrip(product *kernel.Product, s *layerBuffers, panel, row, rows int, w *scratch) {
	if product.M, product.C = rows, s.weights.block(l.gradient, panel, row); !l.computesGradient {
		return
	}
	if product.Initial = product.C; l.appliesUpdate {
		product.C.Data = w.strip
	}
	if s.int16 != nil {
		product.RowScales = l.pass.values[s.int16.input.scales+row:]
	}
	if s.Mask != nil {
		product.Epilogue, product.Operand = kernel.Gate, s.weights.block(l.mask, panel, row)
	}
}

// prefetchWeights returns the write prefetch for an update of some rows of a panel, which every thread has read.
func (l *Learner) prefetchWeights(s *layerBuffers, panel, row, rows int) kernel.WritePrefetch {
	p := l.pass
	switch {
	case !p.multithreaded || !l.appliesUpdate:
		return kernel.WritePrefetch{}
	case s.bf16 == nil:
		return kernel.NewWritePrefetch(rows, s.weights.block(p.params, panel, row).Rows(rows))
	}
	var backward []float32
	if s.bf16.backward.rows > 0 {
		backward = s.bf16.backward.block(p.bf16Weights, panel, row).Rows(rows)
	}
	return kernel.NewWritePrefetch(rows, s.bf16.forward.block(p.bf16Weights, panel, row/2).Rows(rows/2), backward)
}

// updateNeuronParams computes the gradients of the biases, gains and shifts of a panel of weights, and
// updates them.
func (l *Learner) updateNeuronParams(s *layerBuffers, panel int, product *kernel.Product) {
	first, n := s.weights.columnRange(panel)
	if s.transposed {
		if first, n = 0, s.Width; panel > 0 {
			return // every panel has all the neurons
		}
	}
	switch {
	case s.NoBias:
	case s.transposed:
		l.updateFromRowSums(s.bias, &s.deltas, nil, first, n)
	default:
		l.updateBiases(product, s.bias+first)
	}
	if s.LayerNorm {
		l.updateFromRowSums(s.gain, &s.derivatives, &s.normalized, first, n)
		l.updateFromRowSums(s.shift, &s.derivatives, nil, first, n)
	}
}

// unitInput is 1 as an element of A, in each format.
var unitInput = [...]float32{kernel.Float32: 1, kernel.BF16: 1 + 0x3f80*0x1p-23, kernel.Int16: kernel.PackInt16(1, 1)}

// updateBiases reuses the product of runWeightTask: a bias is a weight whose input is always 1.
func (l *Learner) updateBiases(product *kernel.Product, offset int) {
	if l.computesGradient {
		if product.A = unitInput[product.Format:]; product.Format == kernel.Int16 {
			product.RowScales = unitInput[kernel.Float32:]
		}
		product.M, product.AStep, product.Segment, product.Epilogue = 1, 0, 0, kernel.NoEpilogue
		product.C.Data, product.Initial.Data = l.gradient[offset:], l.gradient[offset:]
		l.pass.k.Multiply(product)
	}
	l.optimizeVector(biasGroup, offset, product.N)
}

// updateFromRowSums updates one parameter of each of n neurons, whose gradient is the sum over the samples
// of x, or of x*y.
func (l *Learner) updateFromRowSums(offset int, x, y *panelMatrix, first, n int) {
	if p := l.pass; l.computesGradient {
		l.zeroGradient(offset+first, n)
		sums := kernel.RowSums{Rows: n, Cols: p.k.Pad(l.rowCount), PanelWidth: x.width, X: x.panelsFrom(p.values, first), Sums: l.gradient[offset+first:]}
		if y != nil {
			sums.Y = y.panelsFrom(p.values, first)
		}
		p.k.SumRows(&sums)
	}
	l.optimizeVector(biasGroup, offset+first, n)
}

func (l *Learner) runOneHotTask(t *task, w *scratch) {
	p := l.pass
	s := &p.buffers[0]
	g := &s.weights
	_, cols := g.columnRange(t.panel)
	if l.computesGradient {
		l.zeroGradient(g.rowOffset(t.panel, t.firstRow), t.rowCount*g.width)
		table := g.block(l.gradient, t.panel, 0)
		p.k.Scatter(&kernel.Lookup{
			Rows: l.rowCount, Cols: cols, Count: p.oneHotCount, Index: p.oneHotIndex, Table: table, Samples: l.transposePanel(&s.deltas, g, t.panel, false, w, 0),
		})
		p.k.Clear(table.Row(g.rows-1, g.width)) // the row that unknown ids accumulate into
		if oneHot := table.At(t.firstRow, 0); s.Mask != nil {
			p.k.Multiply(&kernel.Product{
				M: t.rowCount, N: cols, C: oneHot, Prologue: kernel.FromBlock, Initial: oneHot, Epilogue: kernel.Gate, Operand: g.block(l.mask, t.panel, t.firstRow),
			})
		}
	}
	l.optimizeVector(weightGroup, g.rowOffset(t.panel, t.firstRow), t.rowCount*g.width)
}

func (l *Learner) runEmbeddingTask(table int) {
	p := l.pass
	shape, g := p.embeddingShape(), &p.embedding
	projection, bias, scale, rows := shape.RowOffsets()
	if l.computesGradient {
		l.zeroGradient(g.rowOffset(table, 0), rows*g.width)
		p.embedBackward(l.gradient, table, p.k.Pad(l.rowCount))
	}
	update := func(in paramGroup, from, to int) { l.optimizeVector(in, g.rowOffset(table, from), (to-from)*g.width) }
	update(periodicGroup, 0, 2*shape.PeriodicCount)
	update(projectionGroup, projection, bias)
	update(periodicGroup, bias, scale)
	update(scaleGroup, scale, rows)
}

func (l *Learner) runCategoryTask(i int, w *scratch) {
	c, n := &l.pass.categories[i], len(l.pass.categories)
	if l.computesGradient {
		l.pass.k.InvalidateCache()
		l.zeroGradient(c.table, c.LevelCount*c.Width)
		l.pass.vectorsBackward(l.gradient, i, l.batch.IDs[l.offset*n:][:l.rowCount*n], w)
	}
	l.optimizeVector(weightGroup, c.table, c.LevelCount*c.Width)
}
