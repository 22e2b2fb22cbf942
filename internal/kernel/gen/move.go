package main

// transpose transposes a strip of lanes rows by four columns at a time. Loading each
// four lanes from another row does half the work, and leaves only shuffles
// within four lanes, which all the targets share.
func transpose(source func(f *function, row *value) stripReader) func(*function) {
	return func(f *function) {
		dstStep := f.bytes("Dst.Stride")
		forEachOverlapping(f, "Rows", f.lanes, func(row *value) {
			read, dstStrip := source(f, row), f.arg("Dst")
			f.addScaled(dstStrip, row, 4)
			forEachOverlapping(f, "Cols", 4, func(col *value) {
				v := f.make(4, func(*value, int) {})
				read(col, func(i int, from address) { f.loadQuad(v[i%4], from, i/4) })
				evens, odds := vec{v[0], v[2]}, vec{v[1], v[3]}
				dst := f.variable(col)
				f.mulInt(dst, dstStep)
				f.addInt(dst, dstStrip)
				for _, half := range []vec{evens.with(opZipLow, odds), evens.with(opZipHigh, odds)} {
					half[:1].with(opZipLow2, half[1:]).store(at(dst))
					half[:1].with(opZipHigh2, half[1:]).store(at(dst).indexed(dstStep, 1))
					f.addScaled(dst, dstStep, 2)
				}
			})
		})
	}
}

// stripReader visits the address of a column in each row of a strip.
type stripReader func(col *value, visit func(i int, from address))

func readStridedRows(f *function, row *value) stripReader {
	step, strip := f.bytes("Src.Stride"), f.variable(row)
	f.mulInt(strip, step)
	f.addInt(strip, f.arg("Src"))
	// Going down columns defeats the CPU's own prefetching. This fetches the next strip of a whole panel.
	ahead := f.variable(step)
	f.mulInt(ahead, f.lanes)
	f.addInt(ahead, strip)
	return func(col *value, visit func(int, address)) {
		for line := range f.lanes / 4 {
			f.prefetch(at(ahead).plus(64 * line))
		}
		f.addInt(ahead, 16*f.lanes)
		src := f.variable(strip)
		f.addScaled(src, col, 4)
		for i := range f.lanes {
			visit(i, at(src).indexed(step, i%2))
			if i%2 == 1 && i < f.lanes-1 {
				f.addScaled(src, step, 2)
			}
		}
	}
}

func readIndexedRows(f *function, row *value) stripReader {
	starts := f.arg("Starts")
	f.addScaled(starts, row, 8)
	return func(col *value, visit func(int, address)) {
		src := f.arg("Src")
		f.addScaled(src, col, 4)
		for i := range f.lanes {
			start := f.newValue(integer)
			f.loadInt(start, at(starts).plus(8*i))
			visit(i, at(src).indexed(start, 4))
		}
	}
}

// forEachOverlapping runs body at 0, step, 2*step and so on, moving the last one back to end at the size.
func forEachOverlapping(f *function, size string, step int, body func(index *value)) {
	index, last := f.variable(-step), f.arg(size)
	f.addInt(last, -step)
	f.doWhile(func() {
		f.addInt(index, step)
		f.clampMax(index, last)
		body(index)
	}, index, less, last)
}

func packRowPairs(f *function) {
	first, dst, remaining := f.arg("Src"), f.arg("Dst"), f.arg("Rows")
	f.doWhile(func() {
		second := f.variable(first)
		f.advance(second, "Src.Stride")
		f.forEachSpan("Cols", shortRows, func(s span) {
			a, b := s.load(first), s.load(second)
			s.store(dst, f.make(s.n, func(pairs *value, i int) { f.emitter.(bf16Emitter).interleaveBF16(pairs, a[i], b[i]) }))
		})
		f.addScaled(first, f.arg("Src.Stride"), 8)
		f.advance(dst, "Dst.Stride")
		f.addInt(remaining, -2)
	}, remaining, greater, 0)
}

func packColumnPairs(f *function) {
	f.forEachRow("Rows", []string{"Src", "Dst"}, func(r rows) {
		dst := f.variable(r["Dst"])
		f.forEachSpan("Cols", shortRows, func(s span) {
			for i, v := range s.load(r["Src"]) {
				f.emitter.(bf16Emitter).storeBF16(v, at(dst).plus(i*f.vectorBytes()/2))
			}
			f.addInt(dst, s.n*f.vectorBytes()/2)
		})
	})
}

// forEachLookup runs body on each span of each sample. Each calls its argument with
// every row of the table that the sample selects.
func forEachLookup(f *function, body func(s span, sample *value, each func(func(row *value)))) {
	table, stride := f.arg("Table"), f.bytes("Table.Stride")
	f.forEachSpan("Cols", shortRows, func(s span) {
		index := f.arg("Index")
		f.forEachRow("Rows", []string{"Samples"}, func(r rows) {
			body(s, r["Samples"], func(visit func(row *value)) {
				f.repeat(f.arg("Count"), func() {
					row := f.newValue(integer)
					f.loadUint32(row, at(index))
					f.mulInt(row, stride)
					f.addInt(row, table)
					visit(row)
					f.addInt(index, 4)
				})
			})
		})
	})
}

func gather(weighted bool) func(*function) {
	return func(f *function) {
		forEachLookup(f, func(s span, sample *value, each func(func(*value))) {
			sum := s.load(f.arg("Base"))
			if weighted {
				factors := f.arg("Factors")
				each(func(row *value) { sum.set(s.load(row).mulAdd(f.loadAndAdvance(factors), sum)) })
			} else {
				each(func(row *value) { sum.set(sum.add(s.load(row))) })
			}
			s.store(sample, sum)
		})
	}
}

func scatter(weighted bool) func(*function) {
	return func(f *function) {
		forEachLookup(f, func(s span, sample *value, each func(func(*value))) {
			x := s.load(sample)
			if weighted {
				factors := f.arg("Factors")
				each(func(row *value) { s.store(row, x.mulAdd(f.loadAndAdvance(factors), s.load(row))) })
			} else {
				each(func(row *value) { s.store(row, s.load(row).add(x)) })
			}
		})
	}
}
