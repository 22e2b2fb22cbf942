package main

import "slices"

const (
	// pitch is the bytes in a row of an embedding's parameters: kernel.EmbedPitch floats.
	pitch = 64
	// embedGroup is kernel.embedGroup.
	embedGroup = 6
)

// table walks the rows of one number's parameters, or of a vector of numbers'.
type table struct {
	f         *function
	line, mix *value // at the current basis function
	read      func(address) vec
}

func newTable(f *function, params *value, read func(address) vec) table {
	return table{f, f.variable(params), f.offset(params, "mix"), read}
}

// offset returns a pointer as many floats past another as an argument says.
func (f *function) offset(pointer *value, path string) *value {
	moved := f.arg(path)
	f.mulInt(moved, 4)
	f.addInt(moved, pointer)
	return moved
}

// forEachBasis runs body for as many basis functions as an argument says.
func (t table) forEachBasis(count string, body func()) {
	f, n := t.f, t.f.arg(count)
	f.when(n, greater, 0, func() {
		f.repeat(n, func() {
			body()
			t.advance()
		})
	})
}

// advance goes to the next basis function.
func (t table) advance() {
	t.f.addInt(t.line, 2*pitch)
	step := t.f.arg("Width")
	t.f.mulInt(step, pitch)
	t.f.addInt(t.mix, step)
}

func (t table) row(pointer *value, i int) vec { return t.read(at(pointer).plus(i * pitch)) }
func (t table) evaluateLine(z vec) vec        { return z.mulAdd(t.row(t.line, 0), t.row(t.line, 1)) }

// embedSpan makes width values of the numbers in a span of In.
func embedSpan(s span, width int, in, out, params *value, read func(address) vec) {
	f := s.f
	t, z := newTable(f, params, read), s.load(in)
	sums, bias := make([]vec, width), f.offset(params, "bias")
	for w := range sums {
		sums[w] = f.make(s.n, func(dst *value, _ int) { f.unary(opMove, dst, t.row(bias, w)[0]) })
	}
	add := func(basis vec) {
		for w, sum := range sums {
			sum.set(basis.mulAdd(t.row(t.mix, w), sum))
		}
	}
	t.forEachBasis("PeriodicCount", func() { _, square := t.evaluateLine(z).reduceRange(); add(cosine(square, cosineDegree)) })
	t.forEachBasis("BinCount", func() { add(t.evaluateLine(z).clamp(0, 1)) })
	scale, to := t.row(f.offset(params, "scale"), 0), f.variable(out)
	for _, sum := range sums {
		s.store(to, sum.mul(scale))
		f.advance(to, "OutStep")
	}
}

func embed(width int) func(*function) {
	return func(f *function) {
		params := f.arg("Params")
		f.forEachRow("Count", inAndOut, func(r rows) {
			f.forEachSpan("Cols", shortRows, func(s span) { embedSpan(s, width, r["In"], r["Out"], params, f.splat) })
			f.addInt(params, 4)
		})
	}
}

func embedSingleRow(width int) func(*function) {
	return func(f *function) {
		f.forEachSpan("Count", []int{1}, func(s span) {
			params := f.arg("Params")
			f.addInt(params, s.column)
			embedSpan(s, width, f.arg("In"), f.arg("Out"), params, func(from address) vec { return f.load(from, 1) })
		})
	}
}

// embedBackward sums over the samples in registers, one or two basis functions at a time.
func embedBackward(width int) func(*function) {
	return func(f *function) {
		params := f.arg("Params")
		f.forEachRow("Count", inAndOut, func(r rows) {
			b := backward{f: f, r: r, params: params, width: width, byScale: f.zeros(1)}
			b.recordMix(f.offset(params, "bias"), b.sumSamples(1, func(vec) vec { return f.vec(1) }, nil)[0])
			t := newTable(f, params, f.splat)
			t.forEachBasis("PeriodicCount", func() { b.addPeriodic(t) })
			// One bin's few sums would wait for the latency of their multiply-adds.
			remaining := f.arg("BinCount")
			for count := min(2, embedGroup/width); count > 0; count-- {
				f.while(remaining, atLeast, count, func() {
					b.addBins(t, count)
					f.addInt(remaining, -count)
				})
			}
			b.record(f.offset(params, "scale"), b.byScale)
			f.addInt(params, 4)
		})
	}
}

// backward is the state of embedBackward for one number.
type backward struct {
	f       *function
	r       rows
	params  *value
	width   int
	byScale vec
}

func (b backward) addPeriodic(t table) {
	byFrequency, byPhase := b.f.zeros(1), b.f.zeros(1)
	var z, derivative, byBasis vec
	sums := b.sumSamples(1, func(input vec) vec {
		turn, square := t.evaluateLine(input).reduceRange()
		z, derivative = input, cosineDerivative(turn, square)
		return cosine(square, gradientCosineDegree)
	}, func(w int, delta vec) {
		if w == 0 {
			byBasis = delta.mul(t.row(t.mix, w))
		} else {
			byBasis = delta.mulAdd(t.row(t.mix, w), byBasis)
		}
		if w == b.width-1 {
			byLine := derivative.mul(byBasis)
			byFrequency.set(byLine.mulAdd(z, byFrequency))
			byPhase.set(byPhase.add(byLine))
		}
	})
	b.record(t.line, slices.Concat(byFrequency, byPhase).mul(b.loadScale()))
	b.recordMix(t.mix, sums[0])
}

func (b backward) addBins(t table, count int) {
	evaluate := func(z vec) (values vec) {
		for i := range count {
			values = append(values, z.mulAdd(t.row(t.line, 2*i), t.row(t.line, 2*i+1))...)
		}
		return values.clamp(0, 1)
	}
	for _, sums := range b.sumSamples(count, evaluate, nil) {
		b.recordMix(t.mix, sums)
		t.advance()
	}
}

// sumSamples returns, for each of count basis functions, the sums of its value times each delta. It passes
// each vector of deltas to visit, unless that is nil.
func (b backward) sumSamples(count int, evaluate func(z vec) vec, visit func(w int, delta vec)) []vec {
	f, sums := b.f, make([]vec, count)
	for i := range sums {
		sums[i] = f.zeros(b.width)
	}
	f.forEachPanelVector(b.r, inAndOut, func(here rows) {
		values := evaluate(f.load(at(here["In"]), 1))
		from, step := here["Out"], f.arg("OutStep")
		for w := range b.width {
			if w > 0 && w%3 == 0 {
				from = f.variable(from)
				f.addScaled(from, step, 8)
				f.addScaled(from, step, 4)
			}
			delta := f.load(at(from).indexed(step, w%3*4), 1)
			for i, sum := range sums {
				sum[w : w+1].set(delta.mulAdd(values[i:i+1], sum[w:w+1]))
			}
			if visit != nil {
				visit(w, delta)
			}
		}
	})
	return sums
}

func (b backward) loadScale() vec { return b.f.splat(at(b.f.offset(b.params, "scale"))) }

// recordMix handles the sums of the weights that multiply one basis function.
func (b backward) recordMix(weights *value, sums vec) {
	term := sums[:1].mul(b.f.splat(at(weights)))
	for w := 1; w < len(sums); w++ {
		term = sums[w:w+1].mulAdd(b.f.splat(at(weights).plus(w*pitch)), term)
	}
	b.byScale.set(b.byScale.add(term))
	b.record(weights, sums.mul(b.loadScale()))
}

// record adds the total of each sum to the gradient of a row of parameters, from one on.
func (b backward) record(params *value, sums vec) {
	gradient := b.f.arg("Gradient")
	b.f.subInt(gradient, b.f.arg("Params"))
	b.f.addInt(gradient, params)
	for first := 0; first < len(sums); first += 4 {
		group := sums[first:min(first+4, len(sums))]
		totals := group.sumLanesOfEach()
		for i := range group {
			totals.selectLane(i).addTo(at(gradient).plus((first + i) * pitch))
		}
	}
}
