package main

const (
	interleaveRows = 8  // kernel.interleaveRows
	sliceBytes     = 24 // of a slice's header, which starts with its pointer
)

// interleave takes as many columns as a vector holds float64s. Each four lanes are
// two rows of a column, so one zip of the even columns with the odd ones makes a row.
func interleave(f *function) {
	group, dstStep := f.lanes/2, f.arg("DstStride")
	f.mulInt(dstStep, 8)
	forEachOverlapping(f, "Cols", group, func(col *value) {
		headers := func(first *value) *value {
			p := f.variable(first)
			f.mulInt(p, sliceBytes)
			f.addInt(p, f.arg("Src"))
			return p
		}
		next, last := f.variable(col), f.arg("Cols")
		f.addInt(next, group)
		f.addInt(last, -group)
		f.clampMax(next, last)
		own, ahead := headers(col), headers(next)
		ofColumns := func(name string) address { return at(f.arg(name)).indexed(col, 8) }
		low, high := f.load(ofColumns("Low"), 1), f.load(ofColumns("High"), 1)
		minimum, maximum, nonFinite := f.load(ofColumns("High"), 1), f.load(ofColumns("Low"), 1), f.zeros(1)
		forEachOverlapping(f, "Rows", interleaveRows, func(row *value) {
			cell := func(headers *value, c int) address {
				p := f.newValue(integer)
				f.loadInt(p, at(headers).plus(c*sliceBytes))
				f.addScaled(p, row, 8)
				return at(p)
			}
			var halves [2]vec
			for c := range group {
				if c < 2 {
					halves[c] = f.make(interleaveRows/2, func(*value, int) {})
				}
				f.prefetch(cell(ahead, c))
				from := cell(own, c)
				for i, v := range halves[c%2] {
					f.loadQuad(v, from.plus(16*i), c/2)
				}
			}
			dst := f.variable(row)
			f.mulInt(dst, dstStep)
			f.addInt(dst, f.arg("Dst"))
			for i := range interleaveRows {
				zip := []opcode{opZipLow2, opZipHigh2}[i%2]
				x := halves[0][i/2:][:1].with(zip, halves[1][i/2:][:1]).with(opAddWide, 0)
				x.store(at(dst).indexed(col, 8))
				f.addInt(dst, dstStep)
				minimum.set(minimum.with(opMinWide, x))
				maximum.set(maximum.with(opMaxWide, x))
				nonFinite.set(nonFinite.with(opAddWide, x.with(opMulWide, 0))) // NaN unless x is finite
			}
		})
		minimum.with(opSubWide, low).with(opMinWide, high.with(opSubWide, maximum)).with(opAddWide, nonFinite).store(ofColumns("Margin"))
	})
}
