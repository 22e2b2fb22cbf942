package main

// rowLanes is how many lanes share a row in the operations that reduce along it.
const rowLanes = 8

// rowGroup is a lane's view of the four rows that its warp takes.
type rowGroup struct {
	panel
	op      fields
	scratch pointer
	// row is in the tile, and position in the batch.
	row, position word
}

// forEachRowGroup runs body repeatCount times for each group of the panel's rows.
func (p panel) forEachRowGroup(repeatCount word, body func(g rowGroup, repeat word)) {
	const rowsPerWarp = warpSize / rowLanes
	groupCount := p.tileCount.mul(tileSize / rowsPerWarp)
	p.forEachTask(p.share(), groupCount.mul(repeatCount), func(task word) {
		repeat, group := task.divMod(groupCount)
		row := group.mulAdd(rowsPerWarp, p.lane.div(rowLanes))
		body(rowGroup{p, p.readOp(), p.tileScratch(row.div(tileSize)), row.and(tileSize - 1), p.firstTile.mulAdd(tileSize, row)}, repeat)
	})
}

// matrixRow points to the lane's row of a float32 matrix.
func (g rowGroup) matrixRow(field string) pointer {
	return g.scratch.add(g.row.mulAdd(g.op.word("MatrixStride"), g.op.word(field)))
}

// forEachColumn gives each lane of a row runs of so many adjacent columns.
func (g rowGroup) forEachColumn(width word, runLength int, body func(column word)) {
	g.divergent.forRange(g.lane.and(rowLanes-1).mul(runLength), width, rowLanes*runLength, body)
}

// meanOfRow averages terms, which come for runs of four columns.
func (g rowGroup) meanOfRow(count int, terms func(column word) vec) vec {
	total, width := g.f.zeros(count), g.op.word("ColumnCount")
	g.forEachColumn(width, 4, func(column word) { total.assign(total.add(terms(column))) })
	return total.reduceLanes(opAdd, rowLanes).div(width.bits().apply(opToFloat))
}

func (g rowGroup) whenFirstLane(body func()) {
	g.divergent.when(g.lane.and(rowLanes-1).is(equal, 0), body)
}

// normalize is opNormalize. The padding of a row is zero.
func (p panel) normalize() {
	p.forEachRowGroup(p.f.word(1), func(g rowGroup, _ word) {
		row, width := g.matrixRow("Normalized"), g.op.word("ColumnCount")
		load := func(column word) vec { return row.index(column, 4).load(4) }
		mean := g.meanOfRow(1, func(column word) vec { return load(column).sum() })
		variance := g.meanOfRow(1, func(column word) vec {
			d := load(column).sub(mean)
			for i := 1; i < len(d); i++ {
				d[i] = column.add(i).is(less, width).chooseVec(d[i:i+1], 0)[0]
			}
			return d.mul(d).sum()
		})
		inverse := inverseDeviation(variance)
		g.forEachColumn(width, 4, func(column word) { row.index(column, 4).store(load(column).sub(mean).mul(inverse)) })
		g.whenFirstLane(func() { g.scratch.add(g.row.mulAdd(4, g.op.word("Saved"))).store(inverse) })
	})
}

// normalizeBackward is opNormalizeBackward: see kernel.Backend.NormalizeBackward.
func (p panel) normalizeBackward() {
	p.forEachRowGroup(p.f.word(1), func(g rowGroup, _ word) {
		deltas, normalized := g.matrixRow("Matrix"), g.matrixRow("Normalized")
		means := g.meanOfRow(2, func(column word) vec {
			delta := deltas.index(column, 4).load(4)
			return vec{delta.sum()[0], delta.mul(normalized.index(column, 4).load(4)).sum()[0]}
		})
		inverse := g.scratch.add(g.row.mulAdd(4, g.op.word("Saved"))).load(1)
		g.forEachColumn(g.op.word("ColumnCount"), 4, func(column word) {
			delta := deltas.index(column, 4)
			delta.store(delta.load(4).sub(normalized.index(column, 4).load(4).mulAdd(means[1:], means[:1])).mul(inverse))
		})
	})
}

// computeLosses is opLoss. It reads logits from Source and writes their gradient to Matrix.
func (p panel) computeLosses() {
	headCount := p.readProgram().word("HeadCount")
	p.forEachRowGroup(headCount, func(g rowGroup, headIndex word) {
		program := p.readProgram()
		loss := g.computeLoss(headRecord.read(p.programAt(headIndex.mulAdd(headRecord.size(), program.word("Heads")))))
		loss = loss.reduceLanes(opAdd, warpSize)
		slot := g.position.div(warpSize/rowLanes).mulAdd(headCount, headIndex)
		p.divergent.when(p.lane.is(equal, 0), func() { p.arena.add(slot.mulAdd(4, program.word("PartialLosses"))).store(loss) })
	})
}

// computeLoss returns the lane's part of the weighted loss of one head.
func (g rowGroup) computeLoss(head fields) vec {
	f, step, width := g.f, g.readStep(), head.word("Width")
	data := g.encodedRow(g.scratch, g.row)
	targets := data.add(head.word("Target"))
	target, weight := targets.load(1), data.add(head.word("Weight")).load(1)
	logits, deltas := g.matrixRow("Source").index(head.word("FirstColumn"), 4), g.matrixRow("Matrix").index(head.word("FirstColumn"), 4)
	loadLogit := func(column word) vec { return logits.index(column, 4).load(1) }

	isSoftmax, logSumExp := head.word("IsSoftmax").isSet(), f.zeros(1)
	g.when(isSoftmax, func() {
		maximum, total := logits.load(1), f.zeros(1)
		g.forEachColumn(width, 1, func(column word) { maximum.assign(loadLogit(column).max(maximum)) })
		maximum = maximum.reduceLanes(opMax, rowLanes)
		g.forEachColumn(width, 1, func(column word) { total.assign(total.add(loadLogit(column).sub(maximum).exp())) })
		logSumExp.assign(total.reduceLanes(opAdd, rowLanes).log().add(maximum))
	})
	softmax := func(z vec) vec { return z.sub(logSumExp).exp() }

	weight = weight.mul(head.word("IsSummed").isSet().chooseVec(1, step.float("InverseRowCount")))
	weight = g.position.is(less, step.word("RowCount")).chooseVec(weight, 0)
	total, dot := f.zeros(1), f.zeros(1)
	g.forEachColumn(width, 1, func(column word) {
		operands := map[string]vec{
			"PreActivations": loadLogit(column), "Out": f.declare(1), "Derivative": f.vec(1),
			"Target": target, "Param": head.float("Param"), "LogSumExp": logSumExp,
		}
		y := operands["Out"]
		y.assign(operands["PreActivations"])
		g.ifElse(isSoftmax, func() { y.assign(softmax(y)) }, func() { operands["Derivative"].assign(g.activate(head.word("Activation"), y)) })
		probability := f.ifLess(target.sub(column.bits().apply(opToFloat)).abs(), 0.5, 1, 0)
		g.when(head.word("IsSoft").isSet(), func() { probability.assign(targets.index(column, 4).load(1)) })
		operands["ClassTarget"] = probability.mulAdd(head.float("OnValue").sub(head.float("OffValue")), head.float("OffValue"))
		switchOnFormula(g.control, head.word("Loss"), losses, func(formula lossFormula) {
			loss, delta := formula(lossOperands{f, func(name string) vec { return operands[name] }})
			delta = delta.mul(weight)
			deltas.index(column, 4).store(delta)
			total.assign(loss.mulAdd(weight, total))
			dot.assign(delta.mulAdd(y, dot))
		})
	})
	// Cross-entropy's gradient already includes the softmax.
	g.when(isSoftmax.and(head.word("Loss").is(unequal, formulaCode(losses, "CrossEntropy"))), func() {
		dot := dot.reduceLanes(opAdd, rowLanes)
		g.forEachColumn(width, 1, func(column word) {
			delta := deltas.index(column, 4)
			delta.store(delta.load(1).sub(dot).mul(softmax(loadLogit(column))))
		})
	})
	return total
}
