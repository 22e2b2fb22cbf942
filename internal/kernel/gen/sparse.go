package main

// These are kernel.MaskRows, kernel.SparsePanel and kernel.MaxSparseVectors.
const (
	maskRows         = 32
	sparsePanel      = 64
	maxSparseVectors = 10
)

// maskNonzero goes up each column, shifting in a bit for each row.
func maskNonzero(f *function) {
	step, end := f.bytes("Src.Stride"), f.arg("Rows")
	f.mulInt(end, step)
	f.addInt(end, f.arg("Src"))
	f.forEachSpan("Cols", shortRows, func(s span) {
		masks, row := f.zeros(s.n), f.variable(end)
		f.repeat(f.arg("Rows"), func() {
			f.subInt(row, step)
			// Any magnitude but zero carries into the top bit.
			bit := s.load(row).abs().with(opAddInt, uint32(0x7fffffff)).shifted(opShiftRight, 31)
			masks.set(masks.with(opAddInt, masks).with(opAddInt, bit))
		})
		s.store(f.arg("Masks"), masks)
	})
}

// sparse keeps one row of C in registers while it visits the nonzero rows of B.
func sparse(vectors int, format operandFormat) func(*function) {
	return func(f *function) {
		aStep, bStep, m := f.bytes("A.Stride"), f.bytes("B.Stride"), f.variable(0)
		rowOf := func(block string) *value { return f.rowPointer(block, m) }
		f.repeat(f.arg("M"), func() {
			masks := f.loadMask(m)
			sums := f.load(at(rowOf("Initial")), vectors)
			prefetchPanels(f, rowOf("Next"))
			prefetchRowsForWrite(f, m, 1)
			a, b, jump := f.arg("A"), f.arg("B"), f.bytes("B.PanelStride")
			f.addScaled(a, m, 4)
			f.while(masks, unequal, 0, func() {
				row := f.newValue(integer)
				f.takeLowestBit(row, masks)
				offset := f.variable(row)
				f.mulInt(offset, aStep)
				factor := f.make(1, func(dst *value, _ int) { f.loadFactor(dst, at(a).indexed(offset, 1)) })
				f.mulInt(row, bStep)
				f.addInt(row, b)
				for j, sum := range sums {
					col := j * f.lanes % sparsePanel
					if j > 0 && col == 0 {
						f.addInt(row, jump)
					}
					switch from := at(row).plus(4 * col); format {
					case float32Format:
						f.multiplyAddFrom(sum, from, factor[0])
					case bf16Format:
						multiplyInto(vec{sum}, f.load(from, 1), factor, format)
					case int16Format:
						addInt16Products(vec{sum}, from, factor)
					}
				}
			})
			sums.store(at(rowOf("C")))
			f.addInt(m, 1)
		})
	}
}

// loadMask joins a column's two mask words.
func (f *function) loadMask(column *value) *value {
	low, high := f.arg("Low"), f.arg("High")
	f.loadUint32(low, at(low).indexed(column, 4))
	f.loadUint32(high, at(high).indexed(column, 4))
	f.mulInt(high, 1<<maskRows)
	f.addInt(low, high)
	return low
}

func prefetchPanels(f *function, row *value) {
	for panel := range 2 {
		if panel > 0 {
			f.advance(row, "Next.PanelStride")
		}
		for offset := 0; offset < 4*sparsePanel; offset += 64 {
			f.prefetch(at(row).plus(offset))
		}
	}
}
