package nn

import "github.com/lamina/lamina/internal/kernel"

// AVX2 multiplies pairs of int16 about 1.5 times as fast as float32. Each operand is quantized along the
// dimension that its product sums over, with a scale for each index of the other: see kernel.Quantization.

// int16Buffers holds the quantized A operands of a layer's products, in the arena pass.values.
type int16Buffers struct {
	forward  quantizedMatrix // the weights, with a scale for each neuron
	backward quantizedMatrix // the weights, with a scale for each input; no rows if no gradient flows to the inputs
	input    quantizedMatrix // the layer's input in all panels, with a scale for each input
}

type quantizedMatrix struct {
	panelMatrix
	scales int // their offset
}

// quantizationTask quantizes count rows of src from first on, or with count 0 the columns of panel first.
type quantizationTask struct {
	src          *panelMatrix
	dst          *quantizedMatrix
	first, count int
}

// benefitsFromInt16 reports whether a layer's products amortize their quantization. It is a variable for tests.
var benefitsFromInt16 = func(inputCount, width, batch int) bool {
	// The costs of quantizing the weights and the activations, over the time saved, fitted to timings of steps.
	return 20/float64(batch)+12/float64(inputCount)+12/float64(width) <= 1
}

// planInt16 chooses the layers whose products run in int16, and partitions their quantization into tasks.
func (p *pass) planInt16(batch int) {
	for i := range p.buffers {
		s := &p.buffers[i]
		if s.transposed || s.in < kernel.QuantizeRowCount || !benefitsFromInt16(s.in, s.Width, batch) {
			continue
		}
		w, q := &s.weights, &int16Buffers{input: p.reserveQuantizedRows(s.in, p.columns.cols)}
		s.int16, q.forward = q, quantizedMatrix{p.reserveMatrix(s.oneHotRow/2, w.cols, w.width), p.reserveVector(w.cols)}
		for panel := range w.panelCount() {
			p.weightQuantizations = append(p.weightQuantizations, quantizationTask{w, &q.forward, panel, 0})
		}
		if i > 0 || p.inputDeltas.rows > 0 {
			q.backward = p.reserveQuantizedRows(s.in, p.k.Pad(s.Width))
			p.weightQuantizations = appendRowTasks(p.weightQuantizations, w, &q.backward)
		}
		p.inputQuantizations = appendRowTasks(p.inputQuantizations, s.input, &q.input)
	}
}

// reserveQuantizedRows reserves a single panel, so that a product reads each row in one loop.
func (p *pass) reserveQuantizedRows(rows, cols int) quantizedMatrix {
	return quantizedMatrix{p.reserveMatrix(rows, cols/2, cols/2), p.reserveVector(rows)}
}

func appendRowTasks(tasks []quantizationTask, src *panelMatrix, dst *quantizedMatrix) []quantizationTask {
	const rowsPerTask = 64
	for first, count := 0, 0; first < dst.rows; first += count {
		if count = dst.rows - first; count >= rowsPerTask+kernel.QuantizeRowCount {
			count = rowsPerTask
		}
		tasks = append(tasks, quantizationTask{src, dst, first, count})
	}
	return tasks
}

func (l *Learner) quantizeWeights(_, task int) {
	p := l.pass
	t := &p.weightQuantizations[task]
	if t.count > 0 {
		p.quantizeRows(t, p.params, t.src.cols)
		return
	}
	first, cols := t.src.columnRange(t.first)
	p.k.QuantizeColumns(&kernel.Quantization{
		Rows: 2 * t.dst.rows, Cols: p.k.Pad(cols), Src: kernel.Panels{Block: t.src.block(p.params, t.first, 0)},
		Dst: t.dst.block(p.values, t.first, 0), Scales: p.values[t.dst.scales+first:],
	})
}

func (l *Learner) quantizeInputs(_, task int) {
	l.pass.quantizeRows(&l.pass.inputQuantizations[task], l.pass.values, l.rowCount)
}

func (p *pass) quantizeRows(t *quantizationTask, arena []float32, cols int) {
	p.k.QuantizeRows(&kernel.Quantization{
		Rows: t.count, Cols: p.k.Pad(cols), Src: t.src.panelsFrom(arena, t.first), PanelWidth: t.src.width,
		Dst: t.dst.block(p.values, 0, t.first), Scales: p.values[t.dst.scales+t.first:],
	})
}

// multiplyInt16 is multiply with a quantized A. It quantizes each sample of B.
func (p *panelPass) multiplyInt16(product *kernel.Product, a *quantizedMatrix, rowMajor, sparse bool) {
	q := kernel.Quantization{
		Rows: roundUp(product.K, 2), Cols: p.cols, Src: kernel.Panels{Block: product.B},
		Dst: kernel.Block{Data: p.pairOperand, Stride: p.chooseOperandStride(product.B.Stride)}, Scales: p.columnScales,
	}
	p.k.QuantizeColumns(&q)
	product.Format, product.B, product.K = kernel.Int16, q.Dst, q.Rows/2
	product.RowScales, product.ColumnScales = p.values[a.scales:], q.Scales
	p.multiply(product, leftOperand{&a.panelMatrix, p.values, rowMajor}, sparse)
}

// quantizeDeltas sets the B of a gradient's product: the deltas of a panel's neurons, with a row for each pair of samples.
func (l *Learner) quantizeDeltas(product *kernel.Product, s *layerBuffers, panel int, w *scratch, slot int) {
	p := l.pass
	first, _ := s.weights.columnRange(panel)
	product.B, product.ColumnScales = w.getTransposeBuffer(p, slot, s.weights.width), w.columnScales[slot*maxPanelWidth:]
	cols := p.k.Pad(l.rowCount)
	q := kernel.Quantization{
		Rows: product.N, Cols: cols, Src: s.deltas.panelsFrom(p.values, first), PanelWidth: s.deltas.width,
		Dst: kernel.Block{Data: w.pairOperand, Stride: cols / 2}, Scales: product.ColumnScales,
	}
	p.k.QuantizeRows(&q)
	p.k.Transpose(&kernel.Move{Rows: q.Rows, Cols: cols / 2, Dst: product.B, Src: q.Dst})
}
