package main

import "slices"

// A tile is 16 × 16 elements in the registers of a warp, laid out as mma.sync wants them. Element e
// of a lane is at row lane/4 + 8*(e/2%2) and column 2*(lane%4) + e%2 + 8*(e/4). Memory holds tiles in
// that order too, so a lane loads its part with one access and needs no shuffle.
const (
	tileSize       = 16
	tileElements   = 8
	tileBytes      = 16 * warpSize // in bfloat16
	floatTileBytes = 2 * tileBytes // elements 0 to 3 of all lanes, then 4 to 7
)

func loadFloatTile(from pointer) vec {
	return slices.Concat(from.load(4), from.plus(tileBytes).load(4))
}

func storeFloatTile(to pointer, tile vec) {
	to.store(tile[:4])
	to.plus(tileBytes).store(tile[4:])
}

// laneRow and laneColumn give the position of element 0.
func (k *trainKernel) laneRow() word    { return k.lane.shr(2) }
func (k *trainKernel) laneColumn() word { return k.lane.and(3).shl(1) }

// makeTile builds a tile from pairs of adjacent elements. Row and column are 0 or 1, for an offset of 0 or 8.
func makeTile(pair func(row, column int) vec) (tile vec) {
	for i := range tileElements / 2 {
		tile = append(tile, pair(i%2, i/2)...)
	}
	return tile
}

// loadRowMajor reads a tile, given the lane's first element in each of its two rows.
func loadRowMajor(rows [2]pointer) vec {
	return makeTile(func(row, column int) vec { return rows[row].plus(32 * column).load(2) })
}

// loadColumnValues reads a tile with one value per column, given the lane's first.
func loadColumnValues(from pointer) vec {
	pairs := [2]vec{from.load(2), from.plus(32).load(2)}
	return makeTile(func(_, column int) vec { return pairs[column] })
}

func (v vec) packBF16() vec {
	return v[0].f.make(len(v)/2, func(dst *value, i int) { dst.f.emitPTX("cvt.rn.bf16x2.f32", dst, v[2*i+1], v[2*i]) })
}

func (v vec) unpackBF16() (floats vec) {
	for _, pair := range v {
		floats = append(floats, word{pair}.shl(16).value, word{pair}.and(0xffff0000).value)
	}
	return floats
}

// transposeTile takes and returns a packed tile.
func (v vec) transposeTile() vec {
	return v[0].f.make(4, func(dst *value, i int) {
		dst.f.emitPTX("movmatrix.sync.aligned.m8n8.trans.b16", dst, v[i/2+i%2*2])
	})
}

// operandPlanes locates a tile in bfloat16. The optional low plane holds the rounding error of the high one.
type operandPlanes struct {
	tile         pointer // relative to a plane
	high, low    word
	isTransposed bool
	// isLeft selects the order of the registers. mma.sync takes a left operand as four adjacent
	// registers, and a right one as two pairs, of eight rows each.
	isLeft condition
}

// storeOperand rounds a tile and writes it to the planes that are present.
func (k *trainKernel) storeOperand(tile vec, destinations ...operandPlanes) {
	write := func(packed vec, plane func(operandPlanes) word) {
		for _, to := range destinations {
			k.when(plane(to).isSet(), func() {
				v := packed
				if to.isTransposed {
					v = v.transposeTile()
				}
				middle := to.isLeft.chooseVec(v[1:3], vec{v[2], v[1]})
				to.tile.add(plane(to)).store(vec{v[0], middle[0], middle[1], v[3]})
			})
		}
	}
	high := tile.packBF16()
	write(high, func(to operandPlanes) word { return to.high })
	anyLow := k.f.word(0)
	for _, to := range destinations {
		anyLow = anyLow.or(to.low)
	}
	k.when(anyLow.isSet(), func() {
		write(tile.sub(high.unpackBF16()).packBF16(), func(to operandPlanes) word { return to.low })
	})
}

func (k *trainKernel) loadOperand(from operandPlanes) vec {
	tile := from.tile.add(from.high).load(4).unpackBF16()
	k.when(from.low.isSet(), func() { tile.assign(tile.add(from.tile.add(from.low).load(4).unpackBF16())) })
	return tile
}

// tileReader returns length packed tiles of one row of an operand's plane, from the first on.
type tileReader func(plane, first word, length int) []vec

func newTileReader(row pointer) tileReader {
	return func(plane, first word, length int) (tiles []vec) {
		from := row.add(first.mulAdd(tileBytes, plane))
		for i := range length {
			tiles = append(tiles, from.plus(i*tileBytes).load(4))
		}
		return tiles
	}
}

// productOperand is one or two rows of tiles.
type productOperand struct {
	rows        []tileReader
	isInScratch bool
	high, low   word
}

// multiply returns the tiles of left · rightᵀ, column after column. If right has a low
// plane it adds the products with each low plane, which doubles the bits of precision.
func (k *trainKernel) multiply(left, right productOperand, depth word) (sums []vec) {
	for range len(left.rows) * len(right.rows) {
		sums = append(sums, k.f.zeros(tileElements))
	}
	passCount := right.low.isSet().choose(left.low.isSet().choose(3, 2), 1)
	k.forRange(0, passCount, 1, func(pass word) {
		leftPlane, rightPlane := pass.is(equal, 2).choose(left.low, left.high), pass.is(equal, 1).choose(right.low, right.high)
		// A run's operands take 64 registers.
		k.forUnrolled(depth, 8/len(left.rows), func(first word, length int) {
			var lefts, rights [][]vec
			for _, read := range right.rows {
				rights = append(rights, read(rightPlane, first, length))
			}
			// The barrier keeps the driver from moving loads of global memory down to their use.
			if left.isInScratch {
				k.syncWarp()
			}
			for _, read := range left.rows {
				lefts = append(lefts, read(leftPlane, first, length))
			}
			if !left.isInScratch {
				k.syncWarp()
			}
			for step := range length {
				for i, sum := range sums {
					a, b := lefts[i%len(lefts)][step], rights[i/len(lefts)][step]
					for half := range 2 {
						part := sum[4*half:][:4]
						k.f.emitPTX("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", part, a, b[2*half:][:2], part)
					}
				}
			}
		})
	})
	return sums
}

// tileGrid is a matrix of tiles for warps to compute.
type tileGrid struct {
	share                 taskShare
	rowTiles, columnTiles word
	// sources return the tiles at one or two rows and as many columns, column after column. Kind
	// selects one. Only the first groupSourceCount are asked for groups of 2 × 2, which halve the loads of a product.
	sources          []func(rows, columns []word) []vec
	kind             word
	groupSourceCount int
	// newEpilogue loads what the epilogue needs, after the source has released its registers.
	newEpilogue func() (epilogue func(row, column word, tile vec))
}

// forEachTile computes the block's share of a grid. The epilogue is emitted once, in a loop.
func (k *trainKernel) forEachTile(g tileGrid) {
	f := k.f
	groupCount := g.rowTiles.add(1).shr(1).mul(g.columnTiles.add(1).shr(1))
	isGrouped := g.kind.is(less, g.groupSourceCount).and(groupCount.is(atLeast, g.share.minGroups)).and(g.rowTiles.min(g.columnTiles).is(greater, 1))
	shift := isGrouped.choose(1, 0)
	rowTasks := g.rowTiles.add(shift).shr(shift)
	k.forEachTask(g.share, rowTasks.mul(g.columnTiles.add(shift).shr(shift)), func(task word) {
		column, row := task.divMod(rowTasks)
		row, column = row.shl(shift), column.shl(shift)
		tiles := f.declare(4 * tileElements)
		compute := func(sourceCount int, rows, columns []word) {
			var cases []func()
			for _, source := range g.sources[:sourceCount] {
				cases = append(cases, func() { tiles.assign(append(slices.Concat(source(rows, columns)...), f.vec(0)...)) })
			}
			k.switchOn(g.kind, cases...)
		}
		k.ifElse(isGrouped, func() {
			// At an odd edge a group computes its last tile twice.
			compute(g.groupSourceCount, []word{row, row.add(1).min(g.rowTiles.sub(1))}, []word{column, column.add(1).min(g.columnTiles.sub(1))})
		}, func() { compute(len(g.sources), []word{row}, []word{column}) })

		epilogue, tile := g.newEpilogue(), tiles[:tileElements]
		k.forRange(0, shift.mulAdd(3, 1), 1, func(i word) {
			row, column := row.add(i.and(1)), column.add(i.shr(1))
			k.when(row.is(less, g.rowTiles).and(column.is(less, g.columnTiles)), func() { epilogue(row, column, tile) })
			var moves []func()
			for next := range slices.Chunk(tiles[tileElements:], tileElements) {
				moves = append(moves, func() { tile.assign(next) })
			}
			k.switchOn(i, moves...)
		})
	})
}
