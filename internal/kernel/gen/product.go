package main

import "strings"

// operandFormat is the name of a kernel.Format.
type operandFormat string

const (
	float32Format operandFormat = "Float32"
	bf16Format    operandFormat = "BF16"
	int16Format   operandFormat = "Int16"
)

// suffix ends the names of the format's routines.
func (o operandFormat) suffix() string {
	return textIf(o != float32Format, "_"+strings.ToLower(string(o)))
}

// tile computes Product.tiles tiles of C, each rows × vectors, one below another.
func tile(rows, vectors int, format operandFormat) func(*function) {
	return func(f *function) {
		row, rowStep := f.arg("row"), f.bytes("ARow")
		// eachRow points at each of the tile's rows in a block.
		eachRow := func(block string, body func(i int, here address)) {
			pointer, stride := f.arg(block), f.bytes(block+".Stride")
			offset := f.variable(row)
			f.mulInt(offset, stride)
			f.addInt(pointer, offset)
			f.advance(pointer, "col")
			for i := range rows {
				if i > 0 {
					f.addInt(pointer, stride)
				}
				body(i, at(pointer))
			}
		}
		f.repeat(f.arg("tiles"), func() {
			if rows >= 4 {
				prefetchRowsForWrite(f, row, rows)
			}
			sums := make([]vec, rows)
			for i := range sums {
				sums[i] = f.zeros(vectors)
			}
			loadSums := func(block string) {
				eachRow(block, func(i int, here address) { sums[i].set(f.load(here, vectors)) })
			}
			if format == int16Format {
				f.when(f.arg("integerSums"), unequal, 0, func() { loadSums("integerSums") })
				accumulate(f, sums, row, rowStep, format)
				dequantize(f, sums, row, eachRow)
			} else {
				start := f.arg("Prologue")
				f.when(start, equal, "$const_FromRows", func() {
					bias := at(f.arg("Initial")).indexed(row, 4)
					for i, sum := range sums {
						sum.set(f.make(vectors, func(dst *value, _ int) { f.loadSplat(dst, bias.plus(4*i)) }))
					}
				})
				f.when(start, equal, "$const_FromBlock", func() { loadSums("Initial") })
				accumulate(f, sums, row, rowStep, format)
			}

			epilogue := f.arg("Epilogue")
			f.when(epilogue, equal, "$const_Rectify", func() {
				zero := f.vec(0)
				for _, sum := range sums {
					sum.set(sum.max(zero))
				}
			})
			with := func(name string, combine func(sum, with vec) vec) {
				f.when(epilogue, equal, "$const_"+name, func() {
					eachRow("Operand", func(i int, here address) {
						for j := range vectors {
							sum := sums[i][j : j+1]
							sum.set(combine(sum, f.load(here.plus(j*f.vectorBytes()), 1)))
						}
					})
				})
			}
			with("Gate", func(sum, with vec) vec { zero := f.vec(0); return f.ifLess(zero, with, sum, zero) })
			with("Scale", func(sum, with vec) vec { return sum.mul(with) })
			eachRow("C", func(i int, here address) { sums[i].store(here) })
			f.addInt(row, rows)
		})
	}
}

// dequantize turns a tile's integer sums into prologue + sum*ColumnScales*RowScales, unless RowScales is nil.
func dequantize(f *function, sums []vec, row *value, eachRow func(block string, body func(i int, here address))) {
	rowScales := f.arg("RowScales")
	f.when(rowScales, unequal, 0, func() {
		columnScales := f.offset(f.arg("ColumnScales"), "col")
		for j := range sums[0] {
			scale := f.load(at(columnScales).plus(j*f.vectorBytes()), 1)
			for _, sum := range sums {
				sum[j : j+1].set(sum[j : j+1].apply(opToFloat).mul(scale))
			}
		}
		loadRow := func(values *value, i int) vec { return f.splat(at(values).indexed(row, 4).plus(4 * i)) }
		prologue := f.arg("Prologue")
		f.when(prologue, equal, "$const_FromZero", func() {
			for i, sum := range sums {
				sum.set(sum.mul(loadRow(rowScales, i)))
			}
		})
		f.when(prologue, equal, "$const_FromRows", func() {
			biases := f.arg("Initial")
			for i, sum := range sums {
				sum.set(sum.mulAdd(loadRow(rowScales, i), loadRow(biases, i)))
			}
		})
		f.when(prologue, equal, "$const_FromBlock", func() {
			eachRow("Initial", func(i int, here address) {
				scale := loadRow(rowScales, i)
				for j := range sums[i] {
					sum := sums[i][j : j+1]
					sum.set(sum.mulAdd(scale, f.load(here.plus(j*f.vectorBytes()), 1)))
				}
			})
		})
	})
}

// accumulate is the loop over k: one row of B, times one element of A for each row of the tile.
func accumulate(f *function, sums []vec, row, rowStep *value, format operandFormat) {
	a := []*value{f.variable(row)}
	f.mulInt(a[0], rowStep)
	f.addInt(a[0], f.arg("A"))
	for len(a)*f.rowsPerPointer < len(sums) {
		next := f.variable(a[len(a)-1])
		f.addScaled(next, rowStep, 2)
		if f.rowsPerPointer == 3 {
			f.addInt(next, rowStep)
		}
		a = append(a, next)
	}
	b := f.arg("B")
	f.advance(b, "col")
	aStep, bStep, remaining := f.bytes("AStep"), f.bytes("B.Stride"), f.arg("K")

	step := func() {
		ofB := make(vec, len(sums[0]))
		for i, sum := range sums {
			ofA := f.make(1, func(dst *value, _ int) {
				f.loadFactor(dst, at(a[i/f.rowsPerPointer]).indexed(rowStep, i%f.rowsPerPointer))
			})
			for j := range sum {
				if i == 0 {
					ofB[j] = f.load(at(b).plus(j*f.vectorBytes()), 1)[0]
				}
				multiplyInto(sum[j:j+1], ofB[j:j+1], ofA, format)
			}
		}
		for _, pointer := range a {
			f.addInt(pointer, aStep)
		}
		f.addInt(b, bStep)
	}
	segments := func(step, between func()) {
		f.while(remaining, greater, 0, func() {
			n := f.arg("segment")
			f.clampMax(n, remaining)
			f.subInt(remaining, n)
			f.repeat(n, step)
			skip := f.arg("skip")
			for _, pointer := range a {
				f.addScaled(pointer, skip, 4)
			}
			between()
		})
	}
	if len(sums) >= 4 {
		accumulateWithPrefetch(f, row, len(sums), segments, step) // leaves nothing, if it runs
	}
	segments(step, func() {})
}

// accumulateWithPrefetch is the loop over k with a pointer that runs through a later part
// of A, at the pace at which the tile reads its own.
func accumulateWithPrefetch(f *function, row *value, rows int, segments func(step, between func()), step func()) {
	ahead := f.bytes("prefetchDistance")
	f.when(ahead, unequal, 0, func() {
		f.addInt(ahead, f.arg("A"))
		done := f.bytes("segment")
		f.mulInt(done, row)
		f.addInt(ahead, done)
		segments(func() {
			f.prefetch(at(ahead))
			f.addInt(ahead, 4*rows)
			step()
		}, func() {
			back := f.arg("segment")
			f.mulInt(back, -4*rows)
			f.addInt(ahead, back)
			f.advance(ahead, "ASegmentStride")
		})
	})
}

func multiplyInto(sum, a, b vec, format operandFormat) {
	switch format {
	case float32Format:
		sum.set(a.mulAdd(b, sum))
	case bf16Format:
		sum[0].f.emitter.(bf16Emitter).multiplyAddPairs(sum[0], a[0], b[0])
	case int16Format:
		addInt16Products(sum, a[0], b)
	}
}

// addInt16Products takes a value or an address as a.
func addInt16Products(sum vec, a any, b vec) {
	f := sum[0].f
	sum.set(sum.with(opAddInt, f.make(1, func(dst *value, _ int) { f.emitter.(int16Emitter).multiplyInt16Pairs(dst, a, b[0]) })))
}

// peak is kernel.peakLoop.
func peak(format operandFormat) func(*function) {
	return func(f *function) {
		const chains = 12 // kernel.peakChainCount
		sums, a, b := f.zeros(chains), f.vec(0.7), f.vec(1e-3)
		f.repeat(f.arg("rounds"), func() {
			for i := range sums {
				multiplyInto(sums[i:i+1], a, b, format)
			}
		})
	}
}
