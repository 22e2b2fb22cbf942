package nn

import "github.com/lamina/lamina/internal/kernel"

// passMode selects the buffers that a pass keeps.
type passMode int

const (
	inferenceMode passMode = iota
	trainingMode           // also derivatives and deltas
	tracingMode            // also every pre-activation, separately from its output
)

// pass holds the intermediate values of some rows of a batch. Its matrices have a row for each neuron and
// a column for each sample. Each panel of columns goes through all the layers independently.
type pass struct {
	*layout
	k             *kernel.Backend // a copy of the layout's backend that can record calls
	mode          passMode
	multithreaded bool // run by more than one thread
	params        []float32
	arenaPlan
	values []float32 // the arena of the matrices

	columns panelMatrix // no rows: the panels that all the matrices share
	numbers panelMatrix // the raw inputs of the numeric embedding
	inputs  panelMatrix
	// inputDeltas covers the inputs up to the last one that depends on parameters.
	inputDeltas          panelMatrix
	targets, lossWeights panelMatrix // a row for each target, and for each head
	buffers              []layerBuffers
	oneHotIndex          []int32 // [columns, oneHotCount] rows of the first layer's weights
	zeros, ones          int

	bf16Weights                             []float32 // the arena of the weights in bfloat16
	weightQuantizations, inputQuantizations []quantizationTask

	bagTables    [][]float32
	bagGradients []bagGradient // nil in inference

	dropout      Dropout
	dropoutSeeds []uint32 // one per column
}

// layerBuffers holds a layer's matrices in a pass. Those that need not differ share memory.
type layerBuffers struct {
	*layerLayout
	input            *panelMatrix
	preActivations   panelMatrix
	normalized       panelMatrix
	inverseStdDev    panelMatrix // one row, for layer normalization
	activationInputs panelMatrix // what the activations read
	outputs          panelMatrix
	logSumExps       panelMatrix // a row for each run of the last layer: see kernel.Backend.Softmax
	// derivatives holds each activation's derivative after the forward pass, and the derivative of the loss
	// with respect to activationInputs after the backward pass.
	derivatives panelMatrix
	deltas      panelMatrix // the derivative of the loss with respect to preActivations
	bf16        *bf16Buffers
	int16       *int16Buffers
}

// scratch is one thread's working memory.
type scratch struct {
	transposeBuffer []float32 // [columns, maxOperandStride]: a panel with samples along the rows
	strip           []float32 // [stripRows, maxPanelWidth] of gradient
	pairOperand     []float32 // an operand in bfloat16 or int16
	columnScales    []float32 // [panels, maxPanelWidth], of operands in int16
	copiedOperand   []float32 // a block of a product's B
	partialSums     []float32 // the sums of a product that is taken in blocks
	block           []float32 // a block of a sparse product's A, or of its result
	bagSums         []float32 // [columns, width] of one bag
	sparse          []sparseProduct
	rowProduct      *singleRowProduct
	sourceNumbers   []float32            // a panel's rows from Batch.NumberSource
	lookupIndex     [maxPanelWidth]int32 // of a panel's learned vectors
	rowOffsets      [maxPanelWidth]int   // of the rows that Batch.RowIndexes or a category's ids select
}

// planPass reserves the matrices for this many columns in panels of this width. Width 1 is a single row,
// whose values are contiguous.
func planPass(l *layout, mode passMode, columns, width int) *pass {
	p := &pass{layout: l, k: l.k.NewRecorder(), mode: mode, columns: panelMatrix{cols: columns, width: width}}
	p.zeros, p.ones = p.reserveVector(max(maxPanelWidth, l.maxBandRows())), p.reserveVector(maxPanelWidth)
	p.numbers, p.inputs = p.reserveRows(l.spec.Embedding.Count), p.reserveRows(l.layers[0].in)
	if mode >= trainingMode {
		learned := l.spec.Embedding.Count * (1 + l.spec.Embedding.Width)
		for _, c := range l.categories {
			if c.Width > 0 {
				learned = c.row + c.Width
			}
		}
		if len(l.bags) > 0 {
			learned = l.layers[0].in
		}
		p.inputDeltas, p.targets, p.lossWeights = p.reserveRows(learned), p.reserveRows(l.spec.TargetCount()), p.reserveRows(len(l.spec.Heads))
	}
	p.buffers = make([]layerBuffers, len(l.layers))
	input := &p.inputs
	for i := range p.buffers {
		p.buffers[i] = layerBuffers{layerLayout: &l.layers[i], input: input}
		p.planBuffers(&p.buffers[i], i == len(p.buffers)-1)
		input = &p.buffers[i].outputs
	}
	return p
}

// reserveRows reserves a matrix, with rows of zeros up to a whole vector so that it can be transposed.
func (p *pass) reserveRows(rows int) panelMatrix {
	g := p.reserveMatrix(p.k.Pad(rows), p.columns.cols, p.columns.width)
	g.rows = rows
	return g
}

func (p *pass) planBuffers(s *layerBuffers, last bool) {
	s.preActivations = p.reserveRows(s.Width)
	s.activationInputs = s.preActivations
	if s.LayerNorm {
		s.normalized, s.activationInputs, s.inverseStdDev = p.reserveRows(s.Width), p.reserveRows(s.Width), p.reserveRows(1)
	}
	s.outputs = s.activationInputs
	// Losses read the last pre-activations, and in a single row one activation run's vectors overrun the next.
	if (last || p.isSingleRow() || p.mode == tracingMode) && !s.appliesOnly(kernel.Identity) {
		s.outputs = p.reserveRows(s.Width)
	}
	if last {
		s.logSumExps = p.reserveRows(len(s.Activations))
	}
	if p.mode >= trainingMode {
		s.derivatives = p.reserveRows(s.Width)
		s.deltas = s.derivatives
		if s.LayerNorm {
			s.deltas = p.reserveRows(s.Width)
		}
	}
}

func (p *pass) allocate(params []float32) {
	p.params, p.values = params, allocateAligned(p.size)
	p.oneHotIndex = make([]int32, p.columns.cols*p.oneHotCount)
	for i := range maxPanelWidth {
		p.values[p.ones+i] = 1
	}
}

// newScratch returns working memory for one thread, for tasks of up to this many panels.
func (p *pass) newScratch(panels int) scratch {
	var pairs, partial, sparseDepth int
	for i := range p.buffers {
		s := &p.buffers[i]
		if s.bf16 != nil || s.int16 != nil {
			pairs = max(pairs, ceilDiv(max(s.in, s.Width), 2)*p.chooseOperandStride(p.columns.width), maxPanelWidth*p.columns.cols/2)
		}
		if s.sparseInput || s.sparseDeltas {
			sparseDepth = max(sparseDepth, s.in, s.Width, p.columns.cols)
		}
		if s.in > p.maxBlockDepth() {
			partial = max(partial, s.Width)
		}
		if s.Width > p.maxBlockDepth() {
			partial = max(partial, s.in)
		}
	}
	if p.isSingleRow() {
		return scratch{transposeBuffer: allocateAligned(p.spec.Embedding.Width * kernel.EmbedPitch), rowProduct: p.newSingleRowProduct(), bagSums: p.newBagSums(1)}
	}
	w := scratch{transposeBuffer: allocateAligned(panels * p.columns.cols * maxOperandStride), partialSums: allocateAligned(partial * p.columns.width), sparse: make([]sparseProduct, panels)}
	w.bagSums = p.newBagSums(p.columns.width)
	if stride := p.chooseOperandStride(p.columns.width); stride != p.columns.width {
		w.copiedOperand = allocateAligned((p.maxBlockDepth() + maxPanelWidth) * stride) // A block ends on a panel of A.
	}
	if sparseDepth > 0 {
		w.block = allocateAligned(p.maxBandRows() * maxPanelWidth)
		for i := range w.sparse {
			w.sparse[i] = sparseProduct{nonzeroMasks: make([]uint32, maskWordCount(sparseDepth)), sums: allocateAligned(p.maxBandRows() * maxPanelWidth)}
		}
	}
	if p.mode >= trainingMode {
		w.strip, w.pairOperand, w.columnScales = allocateAligned(stripRows*maxPanelWidth), allocateAligned(pairs), allocateAligned(panels*maxPanelWidth)
	}
	return w
}

// getTransposeBuffer returns the part of transposeBuffer for one of a task's panels.
func (w *scratch) getTransposeBuffer(p *pass, slot, width int) kernel.Block {
	return kernel.Block{Data: w.transposeBuffer[slot*p.columns.cols*maxOperandStride:], Stride: p.chooseOperandStride(width)}
}

func (p *pass) isSingleRow() bool { return p.columns.width == 1 }

// panelPass is one thread's view of one panel of a pass.
type panelPass struct {
	*pass
	*scratch
	panel int
	batch *Batch
	first int // the row of the batch in the panel's first column
	rows  int // of the batch
	cols  int // rows, and padding up to a whole vector
	// keepsZeros rules out sparse products, and hasSkippedZeros is set by one.
	keepsZeros, hasSkippedZeros bool
}

// blockAt returns this panel of g, starting at row.
func (p *panelPass) blockAt(g *panelMatrix, row int) kernel.Block {
	return g.block(p.values, p.panel, row)
}
