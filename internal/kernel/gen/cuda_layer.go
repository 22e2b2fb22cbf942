package main

// computeTiles runs a panelOp that takes tiles from a source through the stages of the epilogue.
func (p panel) computeTiles() {
	op := p.readOp()
	single := func(source func(rowTile, columnTile word) vec) func(rows, columns []word) []vec {
		return func(rows, columns []word) (tiles []vec) {
			for _, column := range columns {
				for _, row := range rows {
					tiles = append(tiles, source(row, column))
				}
			}
			return tiles
		}
	}
	p.forEachTile(tileGrid{
		share: p.share(), rowTiles: p.tileCount, columnTiles: op.word("ColumnCount").add(tileSize - 1).div(tileSize),
		sources: []func(rows, columns []word) []vec{p.multiplyWeights, single(p.gather), single(p.loadSource), single(p.encodeOneHot), single(p.lookUp)},
		kind:    op.word("Kind"), groupSourceCount: 2, newEpilogue: p.newEpilogue,
	})
}

func (p panel) multiplyWeights(rows, columns []word) []vec {
	op, laneOffset := p.readOp(), p.lane.mul(16)
	left := productOperand{isInScratch: true, high: op.word("Source"), low: op.word("SourceLow")}
	right := productOperand{high: op.word("Weights"), low: op.word("WeightsLow")}
	for i := range rows {
		left.rows = append(left.rows, newTileReader(p.tileScratch(rows[i]).add(laneOffset)))
		right.rows = append(right.rows, newTileReader(p.arena.add(columns[i].mul(op.word("Depth")).mulAdd(tileBytes, laneOffset))))
	}
	return p.multiply(left, right, op.word("Depth"))
}

// firstColumn returns the column of the lane's element 0.
func (p panel) firstColumn(columnTile word) word { return columnTile.mulAdd(tileSize, p.laneColumn()) }

// encodedRows points to an offset in the data of the lane's two rows.
func (p panel) encodedRows(rowTile, offset word) [2]pointer {
	scratch := p.tileScratch(rowTile)
	return [2]pointer{p.encodedRow(scratch, p.laneRow()).add(offset), p.encodedRow(scratch, p.laneRow().add(8)).add(offset)}
}

// matrixRows points to the lane's first element in its two rows of a float32 matrix.
func (p panel) matrixRows(scratch pointer, op fields, matrix string, columnTile word) [2]pointer {
	stride := op.word("MatrixStride")
	first := scratch.add(p.laneRow().mulAdd(stride, p.firstColumn(columnTile).mulAdd(4, op.word(matrix))))
	return [2]pointer{first, first.index(stride, 8)}
}

func (p panel) gather(rowTile, columnTile word) vec {
	return loadRowMajor(p.encodedRows(rowTile, p.firstColumn(columnTile).mulAdd(4, p.readOp().word("Source"))))
}

func (p panel) loadSource(rowTile, columnTile word) vec {
	return loadRowMajor(p.matrixRows(p.tileScratch(rowTile), p.readOp(), "Source", columnTile))
}

func (p panel) encodeOneHot(rowTile, columnTile word) vec {
	op := p.readOp()
	rows, table := p.encodedRows(rowTile, op.word("Source")), p.arena.add(p.firstColumn(columnTile).mulAdd(8, op.word("Weights")))
	entries := [2]vec{table.load(4), table.plus(64).load(4)}
	return makeTile(func(row, column int) (pair vec) {
		for i := range 2 {
			offset, id := word{entries[column][2*i]}, word{entries[column][2*i+1]}
			pair = append(pair, rows[row].add(offset).loadWord().is(equal, id).chooseVec(1, 0)...)
		}
		return pair
	})
}

// lookUp reads a table that is stored as float32 tiles, and saves the ids for its gradient.
func (p panel) lookUp(rowTile, columnTile word) vec {
	op := p.readOp()
	columnTiles := op.word("ColumnCount").add(tileSize - 1).div(tileSize)
	saved := p.arena.add(rowTile.add(p.firstTile).mulAdd(tileSize, p.laneRow()).mulAdd(4, op.word("Saved")))
	var ids [2]word
	for row, from := range p.encodedRows(rowTile, op.word("Source")) {
		ids[row] = from.loadWord()
	}
	var pairs [2][2]vec
	for row, id := range ids {
		isKnown := id.is(less, op.word("Depth"))
		level := isKnown.choose(id, 0)
		tile := level.div(tileSize).mulAdd(columnTiles, columnTile).mulAdd(floatTileBytes, op.word("Weights"))
		from := p.arena.add(level.and(7).mulAdd(4, p.lane.and(3)).mulAdd(16, level.and(8)).add(tile))
		for column := range 2 {
			pairs[row][column] = isKnown.chooseVec(from.plus(column*tileBytes).load(2), 0)
		}
		ids[row] = isKnown.choose(id, -1)
	}
	p.divergent.when(columnTile.or(p.laneColumn()).is(equal, 0), func() {
		saved.store(ids[0].bits())
		saved.plus(32).store(ids[1].bits())
	})
	return makeTile(func(row, column int) vec { return pairs[row][column] })
}

// newEpilogue returns the stages that follow a source. Each runs if its field of the panelOp is set.
func (p panel) newEpilogue() func(rowTile, columnTile word, tile vec) {
	op := p.readOp()
	isSet := func(field string) condition { return op.word(field).isSet() }
	return func(rowTile, columnTile word, tile vec) {
		scratch, column, laneOffset := p.tileScratch(rowTile), p.firstColumn(columnTile), p.lane.mul(16)
		loadVector := func(field string) vec { return loadColumnValues(p.scratch.add(column.mulAdd(4, op.word(field)))) }
		inScratch := scratch.add(columnTile.mulAdd(tileBytes, laneOffset))
		derivatives := operandPlanes{tile: inScratch, high: op.word("Derivative"), low: op.word("DerivativeLow"), isLeft: p.f.constantCondition(true)}

		p.when(isSet("Shift"), func() {
			p.when(isSet("Gain"), func() { tile.assign(tile.mul(loadVector("Gain"))) })
			tile.assign(tile.add(loadVector("Shift")))
		})
		p.ifElse(isSet("Activation"), func() {
			derivative := p.activate(op.word("Activation").sub(1), tile)
			p.applyDropout(scratch, column.mulAdd(dropoutStride, op.word("DropoutKey")), tile, derivative)
			p.storeOperand(derivative, derivatives)
		}, func() {
			p.when(isSet("Derivative"), func() { tile.assign(tile.mul(p.loadOperand(derivatives))) })
		})
		p.when(columnTile.mulAdd(tileSize, tileSize).is(greater, op.word("ColumnCount")), func() {
			for e := range tile {
				tile[e : e+1].assign(column.add(e%2+e/4*8).is(less, op.word("ColumnCount")).chooseVec(tile[e:e+1], 0))
			}
		})
		sumColumns := func(field string, x vec) {
			p.storeColumnSums(p.partialGradients(rowTile).add(column.mulAdd(4, op.word(field))), x)
		}
		p.when(isSet("ShiftGradient"), func() { sumColumns("ShiftGradient", tile) })
		p.when(isSet("GainGradient"), func() {
			sumColumns("GainGradient", tile.mul(loadRowMajor(p.matrixRows(scratch, op, "Normalized", columnTile))))
			tile.assign(tile.mul(loadVector("Gain")))
		})
		p.when(isSet("Matrix"), func() {
			rows := p.matrixRows(scratch, op, "Matrix", columnTile)
			for i := range tileElements / 2 {
				rows[i%2].plus(i / 2 * 32).store(tile[2*i:][:2])
			}
		})
		inArena := p.arena.add(columnTile.mulAdd(p.readProgram().word("BatchTiles"), rowTile.add(p.firstTile)).mulAdd(tileBytes, laneOffset))
		p.storeOperand(tile,
			operandPlanes{tile: inScratch, high: op.word("Operand"), low: op.word("OperandLow"), isLeft: derivatives.isLeft},
			operandPlanes{tile: inArena, high: op.word("Transposed"), low: op.word("TransposedLow"), isTransposed: true, isLeft: isSet("TransposedIsLeft")})
	}
}

// activate replaces z with its activation, and returns the derivative.
func (k *trainKernel) activate(code word, z vec) vec {
	derivative := k.f.declare(len(z))
	switchOnFormula(k.control, code, activations, func(formula activation) {
		y, differentiate := formula(k.f, z)
		derivative.assign(differentiate())
		z.assign(y)
	})
	return derivative
}

// applyDropout drops the elements that the CPU does. Key includes the lane's first column.
func (p panel) applyDropout(scratch pointer, key word, tile, derivative vec) {
	rate := p.readStep().word("DropoutRate")
	p.when(rate.isSet(), func() {
		seeds := scratch.index(p.laneRow(), 4).plus(tileSeeds)
		starts := [2]word{seeds.loadWord().add(key), seeds.plus(32).loadWord().add(key)}
		factor := newDropoutMask(rate.bits())(makeTile(func(row, column int) vec {
			return vec{starts[row].add(dropoutStride * uint32(8*column)).value, starts[row].add(dropoutStride * uint32(8*column+1)).value}
		}))
		tile.assign(tile.mul(factor))
		derivative.assign(derivative.mul(factor))
	})
}

// storeColumnSums adds up the rows of a tile. To points to the sum of the lane's first column.
func (k *trainKernel) storeColumnSums(to pointer, tile vec) {
	sums := append(tile[0:2].add(tile[2:4]), tile[4:6].add(tile[6:8])...)
	// At each exchange a lane passes on half of its columns, and keeps the others.
	for _, distance := range []int{16, 8} {
		isUpper, low, high := k.lane.and(distance).isSet(), sums[:len(sums)/2], sums[len(sums)/2:]
		sums = isUpper.chooseVec(high, low).add(isUpper.chooseVec(low, high).exchange(distance))
	}
	sums = sums.add(sums.exchange(4))
	to = to.add(k.lane.and(16).mulAdd(2, k.lane.and(8).shr(1)))
	k.divergent.when(k.lane.and(4).is(equal, 0), func() { to.store(sums) })
}
