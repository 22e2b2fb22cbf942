package nn

import (
	"slices"

	"github.com/lamina/lamina/internal/kernel"
)

// loadInputs copies the inputs of forward from the batch. It never runs from a call cache.
func (p *panelPass) loadInputs() {
	if source := p.batch.NumberSource; source != nil {
		p.sourceNumbers = slices.Grow(p.sourceNumbers[:0], p.rows*p.spec.Numbers)[:p.rows*p.spec.Numbers]
		source.ReadNumbers(p.sourceNumbers, p.first, p.rows)
	}
	e := &p.spec.Embedding
	if e.Count > 0 {
		p.loadNumbers(p.blockAt(&p.numbers, 0), 0, e.Count)
	}
	if p.isSingleRow() {
		p.embed() // ends in Go code, which a call cache cannot replay
	}
	if p.spec.Numbers > e.Count {
		p.loadNumbers(p.blockAt(&p.inputs, e.Count*(1+e.Width)), e.Count, p.spec.Numbers-e.Count)
	}
	if len(p.categories) > 0 {
		p.loadCategories()
	}
	if len(p.bags) > 0 {
		p.loadBags()
	}
}

// loadNumbers transposes count of the batch's numeric columns into rows of dst.
func (p *panelPass) loadNumbers(dst kernel.Block, first, count int) {
	m := kernel.Move{Rows: p.rows, Cols: count, Dst: dst, Src: kernel.Block{Data: p.batch.Numbers, Stride: p.spec.Numbers}}
	switch rowIndexes := p.batch.RowIndexes; {
	case p.batch.NumberSource != nil:
		m.Src.Data = p.sourceNumbers
	case rowIndexes == nil:
		m.Src = m.Src.At(p.first, 0)
	case p.isSingleRow():
		m.Src = m.Src.At(int(rowIndexes[p.first]), 0)
	default:
		m.Starts = p.rowOffsets[:p.rows]
		for i, row := range rowIndexes[p.first:][:p.rows] {
			m.Starts[i] = int(row) * m.Src.Stride
		}
	}
	m.Src.Data = m.Src.Data[first:]
	if p.isSingleRow() {
		copy(dst.Data, m.Src.Data[:count])
		p.k.Activate(&kernel.Activation{Rows: 1, Cols: count, Kind: kernel.Saturate, Out: dst, In: dst})
		return
	}
	p.k.Transpose(&m)
	for i := 0; i < count && p.rows < p.cols; i++ {
		clear(dst.Row(i, p.cols)[p.rows:])
	}
	if p.mode != trainingMode {
		p.k.Activate(&kernel.Activation{Rows: count, Cols: p.cols, Kind: kernel.Saturate, Out: dst, In: dst})
	}
}

// embeddingArguments returns the arguments for one table of the embedding, with Out at
// the numbers' own rows of outputs. Their other values follow.
func (p *pass) embeddingArguments(table, panel int, outputs *panelMatrix) kernel.Embedding {
	e := p.embeddingShape()
	first, count := p.embedding.columnRange(table)
	e.Count, e.Params = count, p.embedding.block(p.params, table, 0).Data
	e.In = kernel.Panels{Block: p.numbers.block(p.values, panel, first), PanelStride: p.numbers.panelStride}
	e.Out = kernel.Panels{Block: outputs.block(p.values, panel, first*(1+e.Width)), PanelStride: outputs.panelStride}
	e.OutStep, e.PanelWidth = outputs.width, outputs.width
	e.Out.Stride *= 1 + e.Width
	return e
}

func (p *panelPass) embed() {
	for table := range p.embeddingTableCount() {
		e := p.embeddingArguments(table, p.panel, &p.inputs)
		e.Cols = p.cols
		_, _, scaleRow, _ := e.RowOffsets()
		scales := e.Params[scaleRow*kernel.EmbedPitch:]
		if p.isSingleRow() {
			p.embedSingleRow(&e, scales)
			continue
		}
		p.k.Affine(&kernel.Columns{Rows: e.Count, Cols: p.cols, Out: e.Out.Block, In: e.In.Block, Gain: scales, Shift: p.values[p.zeros:]})
		if e.Width > 0 {
			e.Out.Data = e.Out.Data[e.OutStep:]
			p.k.Embed(&e)
		}
	}
}

func (p *panelPass) embedSingleRow(e *kernel.Embedding, scales []float32) {
	inputs := e.Out.Block
	if e.Width > 0 {
		e.Out.Block, e.OutStep = kernel.Block{Data: p.transposeBuffer, Stride: 1}, kernel.EmbedPitch
		p.k.EmbedSingleRow(e)
	}
	for n := range e.Count {
		row := inputs.Row(n, 1+e.Width)
		row[0] = scales[n] * e.In.Data[n]
		for w := range e.Width {
			row[1+w] = p.transposeBuffer[w*kernel.EmbedPitch+n]
		}
	}
}

// embedBackward adds to the gradient of one table of the embedding, over cols columns.
func (p *pass) embedBackward(gradient []float32, table, cols int) {
	e := p.embeddingArguments(table, 0, &p.inputDeltas)
	e.Cols, e.Gradient = cols, p.embedding.block(gradient, table, 0).Data
	_, _, scaleRow, _ := e.RowOffsets()
	p.k.SumRows(&kernel.RowSums{Rows: e.Count, Cols: cols, PanelWidth: e.PanelWidth, X: e.In, Y: e.Out, Sums: e.Gradient[scaleRow*kernel.EmbedPitch:]})
	if e.Width > 0 {
		e.Out.Data = e.Out.Data[e.OutStep:]
		p.k.EmbedBackward(&e)
	}
}

// hasLevel reports whether id is one of the category's levels.
func (c *Category) hasLevel(id int32) bool { return uint(id) < uint(c.LevelCount) }

// findVectorRow returns the row of the learned vectors for id. An unknown id has the row of zeros.
func (c *Category) findVectorRow(id int32) int { return int(min(uint(id), uint(c.LevelCount))) }

// loadCategories copies learned vectors into the inputs, and notes the row of
// weights that each one-hot category selects.
func (p *panelPass) loadCategories() {
	n := len(p.categories)
	ids, index := p.batch.IDs[p.first*n:][:p.rows*n], p.panelOneHotIndex()
	oneHot, unknown := 0, int32(p.layers[0].weights.rows-1)
	for i := range p.categories {
		if c := &p.categories[i]; c.Width > 0 {
			p.loadVectors(c, ids[i:])
		} else {
			c.findOneHotRows(index[oneHot:], p.oneHotCount, ids[i:], n, unknown)
			oneHot++
		}
	}
	for i := p.rows * p.oneHotCount; i < len(index); i++ {
		index[i] = unknown
	}
}

// findOneHotRows is not inlined, so that its loop stays in registers.
//
//go:noinline
func (c *categoryLayout) findOneHotRows(dst []int32, dstStride int, ids []int32, idStride int, unknown int32) {
	category, firstRow := c.Category, int32(c.row)
	for from, to := 0, 0; uint(from) < uint(len(ids)); from, to = from+idStride, to+dstStride {
		row := unknown
		if id := ids[from]; category.hasLevel(id) {
			row = firstRow + id
		}
		dst[to] = row
	}
}

func (p *panelPass) panelOneHotIndex() []int32 {
	return p.oneHotIndex[p.panel*p.columns.width*p.oneHotCount:][:p.cols*p.oneHotCount]
}

func (p *panelPass) loadVectors(c *categoryLayout, ids []int32) {
	dst, table, n := p.blockAt(&p.inputs, c.row), p.params[c.table:], len(p.categories)
	if p.isSingleRow() {
		copy(dst.Data, table[c.findVectorRow(ids[0])*c.Width:][:c.Width])
		return
	}
	starts := p.rowOffsets[:p.cols]
	for row := range starts {
		id := int32(-1)
		if row < p.rows {
			id = ids[row*n]
		}
		starts[row] = c.findVectorRow(id) * c.Width
	}
	p.k.Transpose(&kernel.Move{Rows: p.cols, Cols: c.Width, Dst: dst, Src: kernel.Block{Data: table}, Starts: starts})
}

// vectorsBackward adds to the gradient of a category's learned vectors. The ids are
// those of the pass's rows.
func (p *pass) vectorsBackward(gradient []float32, category int, ids []int32, w *scratch) {
	c, n := &p.categories[category], len(p.categories)
	for panel := 0; len(ids) > 0; panel++ {
		rows := min(p.columns.width, len(ids)/n)
		for row := range rows {
			w.lookupIndex[row] = int32(c.findVectorRow(ids[row*n+category]))
		}
		for first := 0; first < c.Width; first += maxPanelWidth {
			cols := min(maxPanelWidth, c.Width-first)
			samples := kernel.Block{Data: w.transposeBuffer, Stride: p.k.Pad(cols)}
			if cols < samples.Stride { // The spare lanes are added to the table's next row.
				clear(samples.Rows(rows))
			}
			p.k.Transpose(&kernel.Move{Rows: cols, Cols: rows, Dst: samples, Src: p.inputDeltas.block(p.values, panel, c.row+first)})
			p.k.Scatter(&kernel.Lookup{
				Rows: rows, Cols: cols, Count: 1, Index: w.lookupIndex[:], Samples: samples, Table: kernel.Block{Data: gradient[c.table+first:], Stride: c.Width},
			})
		}
		ids = ids[rows*n:]
	}
	clear(gradient[c.table+c.LevelCount*c.Width:][:c.Width])
}

// addOneHots initializes the first layer's pre-activations to its biases plus the weights that the one-hot
// categories select.
func (p *panelPass) addOneHots(s *layerBuffers, sums *panelMatrix) {
	for panel := range s.weights.panelCount() {
		first, neurons := s.weights.columnRange(panel)
		l := kernel.Lookup{
			Rows: p.cols, Cols: neurons, Count: p.oneHotCount, Index: p.panelOneHotIndex(), Base: p.params[s.bias+first:],
			Table: s.weights.block(p.params, panel, 0), Samples: kernel.Block{Data: p.transposeBuffer, Stride: s.weights.width},
		}
		if p.isSingleRow() {
			l.Samples = p.blockAt(sums, first)
			p.k.Gather(&l)
			continue
		}
		p.k.Gather(&l)
		p.k.Transpose(&kernel.Move{Rows: p.cols, Cols: neurons, Dst: p.blockAt(sums, first), Src: l.Samples})
	}
}
