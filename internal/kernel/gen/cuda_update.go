package main

import "slices"

// statePlanes are the arrays of a member's state, named as in kernel.Update.
var statePlanes = []string{"Weights", "FirstMoment", "SecondMoment", "Average"}

// updatePass is one pass over the gradient. Clipping needs two: the first only measures its norm.
type updatePass struct {
	*trainKernel
	op            pointer
	isMeasuring   condition
	gradientScale vec
}

func (k *trainKernel) updateShare() taskShare {
	block := k.readBlock()
	return taskShare{block.word("ShareBegin"), block.word("ShareEnd"), block.word("MinUpdateGroups")}
}

// runUpdates is the second phase of a step.
func (k *trainKernel) runUpdates() {
	f, program := k.f, k.readProgram()
	k.forEachTask(k.updateShare(), f.word(1), func(word) {
		count := k.countRowTiles().mul(program.word("HeadCount")).mul(tileSize * rowLanes / warpSize)
		loss := k.sumArray(program.word("PartialLosses"), count)
		k.divergent.when(k.lane.is(equal, 0), func() { k.arena.add(k.stepIndex.mulAdd(4, program.word("Losses"))).store(loss) })
	})
	scale := f.vec(1)
	k.forRange(k.readStep().word("MaxGradientNorm").isSet().choose(0, 1), 2, 1, func(pass word) {
		program := k.readProgram()
		u := updatePass{trainKernel: k, isMeasuring: pass.is(equal, 0), gradientScale: scale}
		k.forRange(program.word("UpdateOps"), program.word("Heads"), updateOpRecord.size(), func(offset word) {
			u.op = k.programAt(offset)
			op := u.readOp()
			k.forEachTile(tileGrid{
				share: k.updateShare(), rowTiles: op.word("RowTiles"), columnTiles: op.word("ColumnTiles"),
				sources: []func(rows, columns []word) []vec{u.multiplyDeltas, u.scatterDeltas, u.sumPartialGradients},
				kind:    op.word("Kind"), groupSourceCount: 1, newEpilogue: u.newEpilogue,
			})
		})
		k.when(u.isMeasuring, func() {
			k.syncTeam(f.word(0))
			program := k.readProgram()
			norm := k.sumArray(program.word("SquaredNorms"), program.word("PlaneBytes").div(floatTileBytes)).apply(opSqrt)
			scale.assign(k.readStep().float("MaxGradientNorm").div(norm.add(1e-6)).min(1))
		})
	})
}

// sumArray gives every lane the sum of count floats in the arena.
func (k *trainKernel) sumArray(offset, count word) vec {
	total := k.f.zeros(1)
	k.divergent.forRange(k.lane, count, warpSize, func(i word) { total.assign(total.add(k.arena.add(i.mulAdd(4, offset)).load(1))) })
	return total.reduceLanes(opAdd, warpSize)
}

func (u updatePass) readOp() fields { return updateOpRecord.read(u.op) }

// transposedOperand returns rows of a matrix that has a column for each row of the batch.
func (u updatePass) transposedOperand(name string, rows []word) productOperand {
	op, batchTiles := u.readOp(), u.readProgram().word("BatchTiles")
	operand := productOperand{high: op.word(name), low: op.word(name + "Low")}
	for _, row := range rows {
		operand.rows = append(operand.rows, newTileReader(u.arena.add(row.mul(batchTiles).mulAdd(tileBytes, u.lane.mul(16)))))
	}
	return operand
}

// prefetchState fetches the weights and moments of some tiles while their gradient is computed.
func (u updatePass) prefetchState(rows, columns []word) {
	op, program := u.readOp(), u.readProgram()
	const linesPerTile = floatTileBytes / 128
	plane := u.lane.div(linesPerTile).min(len(statePlanes) - 2)
	line := plane.mulAdd(program.word("PlaneBytes"), u.lane.and(linesPerTile-1).mulAdd(128, program.word("State")))
	for _, row := range rows {
		for _, column := range columns {
			u.arena.add(stateTile(op, row, column).mulAdd(floatTileBytes, line)).prefetch()
		}
	}
}

func stateTile(op fields, row, column word) word {
	return row.mulAdd(op.word("ColumnTiles"), column).add(op.word("FirstTile"))
}

func (u updatePass) multiplyDeltas(rows, columns []word) []vec {
	u.prefetchState(rows, columns)
	return u.multiply(u.transposedOperand("Left", rows), u.transposedOperand("Right", columns), u.countRowTiles())
}

// scatterDeltas multiplies by a one-hot matrix of the ids. Atomic additions would have no fixed order.
func (u updatePass) scatterDeltas(rows, columns []word) []vec {
	const oneBF16 = 0x3f80
	level := rows[0].mulAdd(tileSize, u.laneRow())
	levels := [2]word{level, level.add(8)}
	readOneHot := func(ids, first word, length int) (tiles []vec) {
		from := u.arena.add(first.mulAdd(tileSize, u.laneColumn()).mulAdd(4, ids))
		for i := range length {
			pairs := [2]vec{from.plus(64 * i).load(2), from.plus(64*i + 32).load(2)}
			tiles = append(tiles, makeTile(func(row, column int) vec {
				isLevel := func(i int) condition { return levels[row].is(equal, pairs[column][i]) }
				return isLevel(0).choose(oneBF16, 0).or(isLevel(1).choose(oneBF16<<16, 0)).bits()
			}))
		}
		return tiles
	}
	u.prefetchState(rows, columns)
	left := productOperand{rows: []tileReader{readOneHot}, high: u.readOp().word("Left"), low: u.f.word(0)}
	return u.multiply(left, u.transposedOperand("Right", columns), u.countRowTiles())
}

func (u updatePass) sumPartialGradients(rows, _ []word) []vec {
	program, sum := u.readProgram(), u.f.zeros(tileElements)
	stride := program.word("VectorBytes")
	start := rows[0].add(u.readOp().word("FirstTile")).mulAdd(floatTileBytes, u.lane.mulAdd(16, program.word("PartialGradients")))
	u.forUnrolled(u.countRowTiles(), 8, func(first word, length int) {
		var parts []vec
		for i := range length {
			parts = append(parts, loadFloatTile(u.arena.add(first.add(i).mulAdd(stride, start))))
		}
		for _, part := range parts {
			sum.assign(sum.add(part))
		}
	})
	return []vec{sum}
}

func (u updatePass) newEpilogue() func(row, column word, gradient vec) {
	op := u.readOp()
	return func(row, column word, gradient vec) {
		u.ifElse(u.isMeasuring, func() {
			squaredNorm := gradient.dot(gradient).reduceLanes(opAdd, warpSize)
			to := u.arena.add(stateTile(op, row, column).mulAdd(4, u.readProgram().word("SquaredNorms")))
			u.divergent.when(u.lane.is(equal, 0), func() { to.store(squaredNorm) })
		}, func() {
			weights, laneOffset := u.optimize(op, stateTile(op, row, column), gradient), u.lane.mul(16)
			isNeeded, isLeft := column.is(less, op.word("TransposedTiles")), u.f.constantCondition(false)
			u.storeOperand(weights, operandPlanes{
				tile: u.arena.add(row.mulAdd(op.word("ColumnTiles"), column).mulAdd(tileBytes, laneOffset)),
				high: op.word("Operand"), low: op.word("OperandLow"), isLeft: isLeft,
			}, operandPlanes{
				tile: u.arena.add(column.mulAdd(op.word("RowTiles"), row).mulAdd(tileBytes, laneOffset)),
				high: isNeeded.choose(op.word("Transposed"), 0), low: isNeeded.choose(op.word("TransposedLow"), 0), isTransposed: true, isLeft: isLeft,
			})
		})
	}
}

// optimize updates one tile of the state, and returns the new weights.
func (u updatePass) optimize(op fields, tile word, gradient vec) vec {
	program := u.readProgram()
	state := u.arena.add(tile.mulAdd(floatTileBytes, u.lane.mulAdd(16, program.word("State"))))
	// Each value is read once in a step, so it would only evict operands from the first-level cache.
	state.space += ".cg"
	plane := func(name string) pointer {
		return state.index(program.word("PlaneBytes"), slices.Index(statePlanes, name))
	}
	loaded := map[string]vec{}
	for _, name := range statePlanes[:3] {
		loaded[name] = loadFloatTile(plane(name))
	}
	settings := settingsRecord.read(u.stepBuffer(u.stepIndex).plus(stepRecord.size()).index(op.word("Group"), settingsRecord.size()))
	s := optimizerOperands{
		setting: settings.float,
		load:    func(name string) vec { return loaded[name] },
		store:   func(name string, x vec) { storeFloatTile(plane(name), x) },
	}
	weights, direction := loaded["Weights"], gradient.mul(u.gradientScale)
	u.when(settings.word("L1").or(settings.word("L2")).isSet(), func() { direction.assign(direction.add(s.penalty(weights))) })
	switchOnFormula(u.control, u.readStep().word("Optimizer"), optimizers, func(formula optimizerFormula) { direction.assign(formula(s, direction)) })
	weights = s.descend(weights, direction)
	s.store("Weights", weights)
	u.when(settings.word("AverageRate").isSet(), func() {
		loaded["Average"] = loadFloatTile(plane("Average"))
		s.updateAverage(weights)
	})
	return weights
}
