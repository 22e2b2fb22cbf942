package main

import "math"

// These are kernel.QuantizedNorm, kernel.minSquaredNorm and kernel.QuantizeRowCount.
const (
	quantizedNorm    = math.MaxInt16
	minSquaredNorm   = 1e-24
	quantizeRowCount = 4
)

func computeScale(squaredNorm vec) vec {
	return squaredNorm.add(minSquaredNorm).apply(opSqrt).mul(1.0 / quantizedNorm)
}

func quantizeColumns(f *function) {
	// Adding this rounds to an integer, and leaves its two's complement in the low bits.
	const rounder = 0x1.8p23
	forEachRowPair := func(body func(first, second *value)) {
		first, second, remaining, step := f.arg("Src"), f.arg("Src"), f.arg("Rows"), f.bytes("Src.Stride")
		f.addInt(second, step)
		f.doWhile(func() {
			body(first, second)
			f.addScaled(first, step, 2)
			f.addScaled(second, step, 2)
			f.addInt(remaining, -2)
		}, remaining, greater, 0)
	}
	f.withFlushToZero(func() {
		f.forEachSpan("Cols", shortRows, func(s span) {
			even, odd := f.zeros(s.n), f.zeros(s.n)
			addSquare := func(sum, x vec) { sum.set(x.mulAdd(x, sum)) }
			forEachRowPair(func(first, second *value) { addSquare(even, s.load(first)); addSquare(odd, s.load(second)) })
			scale := computeScale(even.add(odd))
			s.store(f.arg("Scales"), scale)
			inverse, offset, dst, step := scale.reciprocal(), f.vec(rounder), f.arg("Dst"), f.bytes("Dst.Stride")
			forEachRowPair(func(first, second *value) {
				a, b := s.load(first).mulAdd(inverse, offset), s.load(second).mulAdd(inverse, offset)
				s.store(dst, f.make(s.n, func(pairs *value, i int) { f.emitter.(int16Emitter).interleaveInt16(pairs, a[i], b[i]) }))
				f.addInt(dst, step)
			})
		})
	})
}

// quantizeRows keeps one chain of sums for each row, so that the panel width cannot change their order.
func quantizeRows(f *function) {
	f.withFlushToZero(func() {
		forEachOverlapping(f, "Rows", quantizeRowCount, func(row *value) {
			srcStep, src := f.bytes("Src.Stride"), f.rowPointer("Src", row)
			forEachVector := func(body func(x vec)) {
				f.forEachPanelVector(rows{"Src": src}, []string{"Src"}, func(here rows) {
					addresses := f.listRowAddresses(here["Src"], srcStep)
					body(f.make(quantizeRowCount, func(dst *value, i int) { f.loadVector(dst, addresses[i]) }))
				})
			}
			sums := f.zeros(quantizeRowCount)
			forEachVector(func(x vec) { sums.set(x.mulAdd(x, sums)) })
			scales := computeScale(sums.sumLanesOfEach())
			f.emitter.(int16Emitter).storeQuad(scales[0], at(f.arg("Scales")).indexed(row, 4))
			var inverse vec
			for i, all := 0, scales.reciprocal(); i < quantizeRowCount; i++ {
				inverse = append(inverse, all.selectLane(i)...)
			}
			dstStep, dst := f.bytes("Dst.Stride"), f.rowPointer("Dst", row)
			forEachVector(func(x vec) {
				rounded := x.mul(inverse)
				for i, to := range f.listRowAddresses(dst, dstStep) {
					f.emitter.(int16Emitter).storeInt16(rounded[i], to)
				}
				f.addInt(dst, f.vectorBytes()/2)
			})
		})
	})
}

// listRowAddresses returns the addresses of four rows that are step bytes apart.
func (f *function) listRowAddresses(first, step *value) []address {
	second := f.variable(first)
	f.addInt(second, step)
	return []address{at(first), at(second), at(first).indexed(step, 2), at(second).indexed(step, 2)}
}
