package main

// maxScaled is kernel.MaxScaled.
const maxScaled = 1e12

// scalePrefetchDistance, in bytes, covers the memory latency: a large block of rows is read once and is in no cache.
const scalePrefetchDistance = 3072

// scale fuses no multiply-add, so that its reference gives the same bits on any CPU.
func scale(soft bool) func(*function) {
	return func(f *function) {
		src, center, factor, fill := f.arg("Src"), f.arg("Center"), f.arg("Factor"), f.arg("Fill")
		low, high, inverseBound := f.arg("Low"), f.arg("High"), f.arg("InverseClipBound")
		f.forEachRow("Rows", []string{"Dst"}, func(r rows) {
			forEachOverlapping(f, "Cols", f.lanes, func(col *value) {
				wide := func(row *value) vec { return f.load(at(row).indexed(col, 8), 2) }
				single := func(row *value) address { return at(row).indexed(col, 4) }
				for offset := 0; offset < 2*f.vectorBytes(); offset += 64 {
					f.prefetch(at(src).indexed(col, 8).plus(scalePrefetchDistance + offset))
				}
				halves := wide(src).with(opSubWide, wide(center)).with(opMulWide, wide(factor))
				z := f.make(1, func(dst *value, _ int) { f.narrow(dst, halves[0], halves[1]) }).clamp(f.load(single(low), 1), f.load(single(high), 1))
				z = f.ifLess(z, 2*maxScaled, z, f.load(single(fill), 1)) // false only for NaN
				if soft {
					t := z.mul(f.load(single(inverseBound), 1))
					z = z.div(t.mul(t).add(1).apply(opSqrt))
				}
				z.store(single(r["Dst"]))
			})
			f.addScaled(src, f.arg("SrcStride"), 8)
		})
	}
}
