package cuda

import (
	"slices"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/nn"
)

// layerBuffers locates what a layer's products read and write.
type layerBuffers struct {
	// In the arena. The transposed inputs and deltas have a column for each row of the batch.
	weights, transposedWeights         planes
	transposedInputs, transposedDeltas planes
	// backwardTiles counts the tiles of inputs that need a gradient.
	backwardTiles int

	// In the scratch of a tile of rows. Deltas first holds the activation's derivatives.
	inputs, deltas                planes
	normalized, inverseDeviations uint32
}

// builder writes the operations of a program, and reserves their memory.
type builder struct {
	*program
	batchTiles     int
	precision      nn.Precision
	arena, scratch region
	// temporaries hold what lives for one stage. A layer reads one and writes the other.
	temporaries [2]uint32
	buffers     []layerBuffers
}

func newBuilder(p *program, o fit.DeviceOptions) *builder {
	return &builder{
		program: p, batchTiles: countTiles(o.Batch), precision: o.Precision,
		arena: region{maxProgramBytes, 256}, scratch: region{tileHeaderBytes, 128},
	}
}

func (b *builder) build() {
	h := &b.header
	h.RowBytes, h.BatchTiles = uint32(b.rows.size), uint32(b.batchTiles)
	h.VectorBytes, h.PlaneBytes = uint32(b.vectorTileCount*floatTileBytes), uint32(b.tileCount*floatTileBytes)
	h.State = b.arena.reserve(planeCount * b.tileCount * floatTileBytes)
	b.oneHotsOffset = b.arena.reserve(8 * roundUp(b.inputCount-b.oneHotColumn, tileSize))
	// The kernel fetches one step, and one batch of indexes, ahead.
	h.Steps = b.arena.reserve((maxRunSteps + 1) * sizeOf[encodedStep]())
	h.RowIndexes = b.arena.reserve(4 * (b.rowIndexCount + b.batchTiles*tileSize))
	b.workspace = uint32(b.arena.size)
	h.Losses, h.SquaredNorms = b.arena.reserve(4*maxRunSteps), b.arena.reserve(4*b.tileCount)
	h.PartialLosses = b.arena.reserve(b.batchTiles * tileSize * len(b.spec.Heads))
	h.PartialGradients = b.arena.reserve(b.batchTiles * b.vectorTileCount * floatTileBytes)
	b.reserveLayers()
	b.heads = b.listHeads()

	for _, vectors := range b.vectorGroups {
		b.updateOps = append(b.updateOps, updateOp{
			Kind: updateVector, RowTiles: uint32(vectors.tileCount), ColumnTiles: 1, FirstTile: uint32(vectors.firstTile), Group: uint32(vectors.group),
		})
	}
	b.addStage(panelOp{Kind: opStartPanel})
	addInputGradients := b.addInputs()
	for i := range b.layers {
		b.addForward(i)
	}
	for i := range slices.Backward(b.layers) {
		b.addBackward(i)
	}
	addInputGradients()
	b.panelOps[len(b.panelOps)-1].EndsStage = 0 // the phase's own barrier follows

	h.TileScratchBytes = uint32(b.scratch.size)
	h.Scratch = b.arena.reserve(b.countScratchBytes(b.batchTiles))
	h.Rows = b.arena.reserve(0)
}

// countScratchBytes returns the size of the scratch for a panel of so many tiles of rows.
func (p *program) countScratchBytes(tileCount int) int {
	return scratchHeaderBytes + int(p.header.VectorBytes) + tileCount*int(p.header.TileScratchBytes)
}

// matrixStride is the row size of a float32 matrix. Its padding spreads a tile's rows over the banks of shared memory.
func matrixStride(columnCount int) uint32 { return uint32(4 * (roundUp(columnCount, tileSize) + 8)) }

func countMatrixBytes(columnCount int) int { return tileSize * int(matrixStride(columnCount)) }

// hasPreciseForward reports whether a layer's forward product adds the low planes. Under Auto these
// are the layers that the CPU keeps in float32. Rounding in the gradient only adds noise to noise.
func (b *builder) hasPreciseForward(layer int) bool {
	return b.precision == nn.F32 || b.precision != nn.BF16 && !b.spec.ToleratesBF16(layer)
}

func (b *builder) reserveLayers() {
	isPrecise, temporaryBytes := b.precision == nn.F32, countMatrixBytes(b.embeddedColumnCount())
	for i, layer := range b.spec.Layers {
		m := b.layers[i].weights
		buffers := layerBuffers{backwardTiles: m.columnTiles}
		if i == 0 {
			buffers.backwardTiles = b.numberColumn / tileSize
		}
		buffers.weights = b.arena.reservePlanes(m.rowTiles*m.columnTiles, b.hasPreciseForward(i))
		buffers.transposedWeights = b.arena.reservePlanes(m.rowTiles*buffers.backwardTiles, isPrecise)
		buffers.transposedInputs = b.arena.reservePlanes(m.columnTiles*b.batchTiles, isPrecise)
		buffers.transposedDeltas = b.arena.reservePlanes(m.rowTiles*b.batchTiles, isPrecise)
		buffers.deltas = b.scratch.reservePlanes(m.rowTiles, isPrecise)
		if layer.LayerNorm {
			buffers.normalized, buffers.inverseDeviations = b.scratch.reserve(countMatrixBytes(layer.Width)), b.scratch.reserve(4*tileSize)
		}
		temporaryBytes = max(temporaryBytes, m.columnTiles*tileBytes<<toFlag(b.hasPreciseForward(i)))
		if layer.LayerNorm || i == len(b.layers)-1 {
			temporaryBytes = max(temporaryBytes, countMatrixBytes(layer.Width))
		}
		b.buffers = append(b.buffers, buffers)
	}
	b.temporaries = [2]uint32{b.scratch.reserve(temporaryBytes), b.scratch.reserve(temporaryBytes)}
	for i := range b.buffers {
		temporary := region{int(b.temporaries[i%2]), tileBytes}
		b.buffers[i].inputs = temporary.reservePlanes(b.layers[i].weights.columnTiles, b.hasPreciseForward(i))
	}
}

// addStage adds operations that may run concurrently, and then a barrier.
func (b *builder) addStage(ops ...panelOp) {
	if len(ops) > 0 {
		b.panelOps = append(b.panelOps, ops...)
		b.panelOps[len(b.panelOps)-1].EndsStage = 1
	}
}

// vectorOffset turns a position in a plane into an offset in the kernel's copy of the vectors.
func vectorOffset(position int) uint32 {
	if position == absent {
		return 0
	}
	return uint32(scratchHeaderBytes + 4*position)
}

func newTileOp(kind uint32, columnCount int) panelOp {
	return panelOp{Kind: kind, ColumnCount: uint32(columnCount), MatrixStride: matrixStride(columnCount)}
}

func newProduct(columnCount, depthTiles int, source, weights planes) panelOp {
	op := newTileOp(opProduct, columnCount)
	op.Depth, op.Source, op.SourceLow, op.Weights, op.WeightsLow = uint32(depthTiles), source.high, source.low, weights.high, weights.low
	return op
}

func newLoad(columnCount int, source uint32) panelOp {
	op := newTileOp(opLoad, columnCount)
	op.Source = source
	return op
}

func (op panelOp) storeTo(operand, transposed planes) panelOp {
	op.Operand, op.OperandLow, op.Transposed, op.TransposedLow = operand.high, operand.low, transposed.high, transposed.low
	return op
}

// newBackwardProduct computes the gradient of a layer's inputs, from a column on.
func (b *builder) newBackwardProduct(layer, firstColumn, columnCount int) panelOp {
	buffers, depth := &b.buffers[layer], b.layers[layer].weights.rowTiles
	return newProduct(columnCount, depth, buffers.deltas, buffers.transposedWeights.skip(firstColumn/tileSize*depth))
}

// addInputs adds the operations that fill the first layer's inputs. It returns a function that adds their backward pass.
func (b *builder) addInputs() (addGradients func()) {
	var forward, backward, afterBackward []panelOp
	addSegment := func(op panelOp, firstColumn int) {
		if first, tile := &b.buffers[0], firstColumn/tileSize; op.ColumnCount > 0 {
			forward = append(forward, op.storeTo(first.inputs.skip(tile), first.transposedInputs.skip(tile*b.batchTiles)))
		}
	}
	if e, columnCount := &b.spec.Embedding, b.embeddedColumnCount(); e.Count > 0 {
		embed := panelOp{
			Kind: opEmbed, ColumnCount: uint32(e.Count), Depth: uint32(b.outputGroups), Source: uint32(b.rows.embeddedNumbers),
			PeriodicCount: uint32(e.PeriodicCount), BasisCount: uint32(b.basisCount),
			Lines: vectorOffset(b.lines), Weights: vectorOffset(b.mixes), Shift: vectorOffset(b.mixBiases), Gain: vectorOffset(b.scale),
			Matrix: b.temporaries[1], MatrixStride: matrixStride(columnCount), Saved: b.scratch.reserve(4 * tileSize * e.Count),
		}
		b.addStage(embed)
		addSegment(newLoad(columnCount, embed.Matrix), 0)
		gradient := b.newBackwardProduct(0, 0, columnCount)
		gradient.Matrix, embed.Kind = embed.Matrix, opEmbedBackward
		backward, afterBackward = append(backward, gradient), append(afterBackward, embed)
	}
	for i, category := range b.spec.Categories {
		idOffset, table := uint32(b.rows.ids+4*i), b.tables[i]
		if category.Width == 0 {
			for id := range uint32(category.LevelCount) {
				b.oneHots = append(b.oneHots, [2]uint32{idOffset, id})
			}
			continue
		}
		lookup := newTileOp(opLookup, category.Width)
		lookup.Source, lookup.Depth = idOffset, uint32(category.LevelCount)
		lookup.Weights, lookup.Saved = b.header.State+uint32(table.firstTile*floatTileBytes), b.arena.reserve(4*tileSize*b.batchTiles)
		addSegment(lookup, b.categoryColumns[i])
		deltas := b.arena.reservePlanes(table.columnTiles*b.batchTiles, b.precision == nn.F32)
		backward = append(backward, b.newBackwardProduct(0, b.categoryColumns[i], category.Width).storeTo(planes{}, deltas))
		b.updateOps = append(b.updateOps, newUpdate(updateTable, table, planes{high: lookup.Saved}, deltas))
	}
	addSegment(newTileOp(opGather, b.plainNumberCount()), b.numberColumn)
	oneHot := newTileOp(opOneHot, len(b.oneHots))
	oneHot.Weights = b.oneHotsOffset
	addSegment(oneHot, b.oneHotColumn)
	b.oneHots = append(b.oneHots, make([][2]uint32, -len(b.oneHots)&(tileSize-1))...)
	b.addStage(forward...)
	return func() {
		b.addStage(backward...)
		b.addStage(afterBackward...)
	}
}

func newUpdate(kind uint32, m tileMatrix, left, right planes) updateOp {
	return updateOp{
		Kind: kind, RowTiles: uint32(m.rowTiles), ColumnTiles: uint32(m.columnTiles), FirstTile: uint32(m.firstTile), Group: weightGroup,
		Left: left.high, LeftLow: left.low, Right: right.high, RightLow: right.low,
	}
}

// addForward ends with the next layer's inputs or, for the last layer, with the gradient of the loss.
func (b *builder) addForward(i int) {
	layer, parameters, buffers := &b.spec.Layers[i], &b.layers[i], &b.buffers[i]
	op := newProduct(layer.Width, parameters.weights.columnTiles, buffers.inputs, buffers.weights)
	op.Shift = vectorOffset(parameters.bias)
	if layer.LayerNorm {
		op.Matrix = buffers.normalized
		b.addStage(op)
		b.addStage(b.newNormalization(opNormalize, i))
		op = newLoad(layer.Width, buffers.normalized)
		op.Gain, op.Shift = vectorOffset(parameters.gain), vectorOffset(parameters.shift)
	}
	if i == len(b.layers)-1 {
		op.Matrix = b.temporaries[(i+1)%2]
		b.addStage(op)
		loss := newTileOp(opLoss, layer.Width)
		loss.Source, loss.Matrix = op.Matrix, b.temporaries[i%2]
		b.addStage(loss)
		return
	}
	op.Activation, op.DropoutKey = 1+activationCodes[layer.ActivationAt(0).KernelKind()], uint32(mathx.SplitMix64(uint64(i)))
	op.Derivative, op.DerivativeLow = buffers.deltas.high, buffers.deltas.low
	b.addStage(op.storeTo(b.buffers[i+1].inputs, b.buffers[i+1].transposedInputs))
}

func (b *builder) newNormalization(kind uint32, layer int) panelOp {
	op := newTileOp(kind, b.spec.Layers[layer].Width)
	op.Normalized, op.Saved = b.buffers[layer].normalized, b.buffers[layer].inverseDeviations
	return op
}

// addBackward computes a layer's deltas, and adds the update of its weights.
func (b *builder) addBackward(i int) {
	layer, parameters, buffers := &b.spec.Layers[i], &b.layers[i], &b.buffers[i]
	op := newLoad(layer.Width, b.temporaries[i%2])
	if i < len(b.layers)-1 {
		op = b.newBackwardProduct(i+1, 0, layer.Width)
		op.Derivative, op.DerivativeLow = buffers.deltas.high, buffers.deltas.low
	}
	if layer.LayerNorm {
		op.ShiftGradient, op.GainGradient, op.Gain = vectorOffset(parameters.shift), vectorOffset(parameters.gain), vectorOffset(parameters.gain)
		op.Normalized, op.Matrix = buffers.normalized, b.temporaries[(i+1)%2]
		b.addStage(op)
		normalization := b.newNormalization(opNormalizeBackward, i)
		normalization.Matrix = op.Matrix
		b.addStage(normalization)
		op = newLoad(layer.Width, op.Matrix)
	}
	op.ShiftGradient, op.TransposedIsLeft = vectorOffset(parameters.bias), 1
	b.addStage(op.storeTo(buffers.deltas, buffers.transposedDeltas))

	update := newUpdate(updateMatrix, parameters.weights, buffers.transposedDeltas, buffers.transposedInputs)
	update.Operand, update.OperandLow = buffers.weights.high, buffers.weights.low
	update.Transposed, update.TransposedLow = buffers.transposedWeights.high, buffers.transposedWeights.low
	update.TransposedTiles = uint32(buffers.backwardTiles)
	b.updateOps = append(b.updateOps, update)
}
