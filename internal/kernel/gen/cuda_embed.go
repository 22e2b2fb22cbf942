package main

import "math"

// embeddedNumber locates the parameters of one embedded number among the vectors. Its outputs are
// the number itself and then the mix, in groups of four. So output 0 has no mix and no bias.
type embeddedNumber struct {
	op    fields
	index word
}

func (n embeddedNumber) line(basis word) word {
	return n.index.mulAdd(n.op.word("BasisCount"), basis).mulAdd(8, n.op.word("Lines"))
}

func (n embeddedNumber) outputGroup(group word) word {
	return n.index.mulAdd(n.op.word("Depth"), group)
}

func (n embeddedNumber) mix(group, basis word) word {
	return n.outputGroup(group).mulAdd(n.op.word("BasisCount"), basis).mulAdd(16, n.op.word("Weights"))
}

func (n embeddedNumber) bias(group word) word {
	return n.outputGroup(group).mulAdd(16, n.op.word("Shift"))
}
func (n embeddedNumber) scale() word { return n.index.mulAdd(4, n.op.word("Gain")) }

// savedRow returns the offset at which the forward pass keeps the number of a row.
func (n embeddedNumber) savedRow(row word) word {
	return n.index.mulAdd(tileSize, row).mulAdd(4, n.op.word("Saved"))
}

// outputs returns the offset of a group of a row in the Matrix.
func (n embeddedNumber) outputs(row, group word) word {
	return row.mulAdd(n.op.word("MatrixStride"), n.outputGroup(group).mulAdd(16, n.op.word("Matrix")))
}

// angle and bin evaluate the basis functions at z, given the slope and the intercept.
func angle(z, line vec) vec { return z.mulAdd(line[:1], line[1:2]).mul(2 * math.Pi) }
func bin(z, line vec) vec   { return z.mulAdd(line[:1], line[1:2]).clamp(0, 1) }

// forEachNumber gives each number of each tile of rows to a group of laneCount lanes. Groups
// beyond the last number repeat it, and must store nothing.
func (p panel) forEachNumber(laneCount int, body func(rowTile word, n embeddedNumber, lane word, whenReal func(func()))) {
	op, perWarp := p.readOp(), warpSize/laneCount
	count := op.word("ColumnCount")
	p.forEachTask(p.share(), count.add(perWarp-1).div(perWarp).mul(p.tileCount), func(task word) {
		first, rowTile := task.divMod(p.tileCount)
		index := first.mulAdd(perWarp, p.lane.div(laneCount))
		whenReal := func(store func()) { p.divergent.when(index.is(less, count), store) }
		body(rowTile, embeddedNumber{op, index.min(count.sub(1))}, p.lane.and(laneCount-1), whenReal)
	})
}

// embed is opEmbed. A lane takes one number of one row.
func (p panel) embed() {
	p.forEachNumber(tileSize, func(rowTile word, n embeddedNumber, row word, whenReal func(func())) {
		scratch, periodicCount := p.tileScratch(rowTile), n.op.word("PeriodicCount")
		z := p.encodedRow(scratch, row).add(n.index.mulAdd(4, n.op.word("Source"))).load(1)
		p.forRange(0, n.op.word("Depth"), 1, func(group word) {
			sums := p.scratch.add(n.bias(group)).load(4)
			addBasis := func(start, count word, evaluate func(line vec) vec) {
				lines, mixes := p.scratch.add(n.line(start)), p.scratch.add(n.mix(group, start))
				p.forUnrolled(count, 4, func(first word, length int) {
					lines, mixes := lines.index(first, 8), mixes.index(first, 16)
					for i := range length {
						sums.assign(evaluate(lines.plus(8*i).load(2)).mulAdd(mixes.plus(16*i).load(4), sums))
					}
				})
			}
			addBasis(p.f.word(0), periodicCount, func(line vec) vec { return angle(z, line).apply(opCos) })
			addBasis(periodicCount, n.op.word("BasisCount").sub(periodicCount), func(line vec) vec { return bin(z, line) })
			sums[:1].assign(group.isSet().chooseVec(sums[:1], z))
			outputs := sums.mul(p.scratch.add(n.scale()).load(1))
			whenReal(func() { scratch.add(n.outputs(row, group)).store(outputs) })
		})
		whenReal(func() { scratch.add(n.savedRow(row)).store(z) })
	})
}

// embedBackward is opEmbedBackward. A lane sums the gradient of one basis function over a tile of rows.
func (p panel) embedBackward() {
	f := p.f
	p.forEachNumber(rowLanes, func(rowTile word, n embeddedNumber, lane word, whenReal func(func())) {
		scratch, gradients := p.tileScratch(rowTile), p.partialGradients(rowTile)
		scale, byScale := p.scratch.add(n.scale()).load(1), f.zeros(1)
		// storeMixed takes the gradient of a group's unscaled weights.
		storeMixed := func(offset, group word, sums vec) {
			sums[:1].assign(group.isSet().chooseVec(sums[:1], 0))
			whenReal(func() { gradients.add(offset).store(sums.mul(scale)) })
		}
		z := scratch.add(n.savedRow(f.word(0))).load(tileSize)
		// addBasis calls useDelta, unless it is nil, with the gradient of each row's value.
		addBasis := func(basis word, values vec, useDelta func(row int, delta vec)) {
			p.forRange(0, n.op.word("Depth"), 1, func(group word) {
				mix, sums, deltas := p.scratch.add(n.mix(group, basis)).load(4), f.zeros(4), scratch.add(n.outputs(f.word(0), group))
				for row := range tileSize {
					delta := deltas.index(n.op.word("MatrixStride"), row).load(4)
					sums.assign(delta.mulAdd(values[row:row+1], sums))
					if useDelta != nil {
						useDelta(row, delta.dot(mix))
					}
				}
				byScale.assign(byScale.add(sums.dot(mix)))
				storeMixed(n.mix(group, basis), group, sums)
			})
		}
		periodicCount := n.op.word("PeriodicCount")
		p.divergent.forRange(lane, periodicCount, rowLanes, func(basis word) {
			angles, byLine := angle(z, p.scratch.add(n.line(basis)).load(2)), f.zeros(2)
			sines := angles.apply(opSin)
			addBasis(basis, angles.apply(opCos), func(row int, delta vec) {
				byLine.assign(delta.mul(sines[row:row+1]).mulAdd(vec{z[row], f.vec(1)[0]}, byLine))
			})
			whenReal(func() { gradients.add(n.line(basis)).store(byLine.mul(scale.mul(-2 * math.Pi))) })
		})
		p.divergent.forRange(lane.add(periodicCount), n.op.word("BasisCount"), rowLanes, func(basis word) {
			addBasis(basis, bin(z, p.scratch.add(n.line(basis)).load(2)), nil)
		})

		// For the bias and for the number itself, a lane takes two rows.
		rows := [2]word{lane, lane.add(rowLanes)}
		for _, row := range rows {
			byScale.assign(scratch.add(n.savedRow(row)).load(1).mulAdd(scratch.add(n.outputs(row, f.word(0))).load(1), byScale))
		}
		p.forRange(0, n.op.word("Depth"), 1, func(group word) {
			sums := scratch.add(n.outputs(rows[0], group)).load(4).add(scratch.add(n.outputs(rows[1], group)).load(4))
			byScale.assign(byScale.add(sums.dot(p.scratch.add(n.bias(group)).load(4))))
			sums = sums.reduceLanes(opAdd, rowLanes)
			p.divergent.when(lane.is(equal, 0), func() { storeMixed(n.bias(group), group, sums) })
		})
		total := byScale.reduceLanes(opAdd, rowLanes)
		p.divergent.when(lane.is(equal, 0), func() { whenReal(func() { gradients.add(n.scale()).store(total) }) })
	})
}

// dot returns the inner product of v and w.
func (v vec) dot(w vec) vec {
	sum := v[:1].mul(w[:1])
	for i := 1; i < len(v); i++ {
		sum = v[i:i+1].mulAdd(w[i:i+1], sum)
	}
	return sum
}
