package main

// columns describes a kernel that walks down each span of columns.
type columns struct{ span }

func forEachColumnSpan(f *function, body func(c columns)) {
	f.forEachSpan("Cols", shortRows, func(s span) { body(columns{s}) })
}

// sum adds up a term of each row of some blocks. Term also gets the total so far.
func (c columns) sum(blocks []string, term func(r rows, total vec) vec) vec {
	total := c.f.zeros(c.n)
	c.f.forEachRow("Rows", blocks, func(r rows) { total.set(term(r, total)) })
	return total
}

// mean divides by the number of rows, whose low 32 bits come first in memory.
func (c columns) mean(total vec) vec { return total.div(c.f.loadScalar("Rows").apply(opToFloat)) }

// loadAndAdvance returns the float that a pointer is at, and moves it on.
func (f *function) loadAndAdvance(pointer *value) vec {
	x := f.splat(at(pointer))
	f.addInt(pointer, 4)
	return x
}

var (
	in       = []string{"In"}
	inAndOut = []string{"In", "Out"}
)

func affine(f *function) {
	forEachColumnSpan(f, func(c columns) {
		gain, shift := f.arg("Gain"), f.arg("Shift")
		f.forEachRow("Rows", inAndOut, func(r rows) {
			c.store(r["Out"], c.load(r["In"]).mulAdd(f.loadAndAdvance(gain), f.loadAndAdvance(shift)))
		})
	})
}

func inverseDeviation(variance vec) vec { return variance.add(1e-5).apply(opSqrt).reciprocal() }

func normalize(f *function) {
	forEachColumnSpan(f, func(c columns) {
		mean := c.mean(c.sum(in, func(r rows, total vec) vec { return total.add(c.load(r["In"])) }))
		variance := c.mean(c.sum(in, func(r rows, total vec) vec {
			d := c.load(r["In"]).sub(mean)
			return d.mulAdd(d, total)
		}))
		inverse := inverseDeviation(variance)
		c.store(f.arg("Stat"), inverse)
		f.forEachRow("Rows", inAndOut, func(r rows) { c.store(r["Out"], c.load(r["In"]).sub(mean).mul(inverse)) })
	})
}

func normalizeBackward(f *function) {
	forEachColumnSpan(f, func(c columns) {
		total, dot, gain := f.zeros(c.n), f.zeros(c.n), f.arg("Gain")
		f.forEachRow("Rows", []string{"In", "Delta"}, func(r rows) {
			g := c.load(r["Delta"]).mul(f.loadAndAdvance(gain))
			total.set(total.add(g))
			dot.set(g.mulAdd(c.load(r["In"]), dot))
		})
		mean, meanDot, inverse, gain := c.mean(total), c.mean(dot), c.load(f.arg("Stat")), f.arg("Gain")
		f.forEachRow("Rows", []string{"In", "Delta", "Out"}, func(r rows) {
			shared := c.load(r["In"]).mulAdd(meanDot, mean)
			c.store(r["Out"], c.load(r["Delta"]).mul(f.loadAndAdvance(gain)).sub(shared).mul(inverse))
		})
	})
}

func softmax(f *function) {
	forEachColumnSpan(f, func(c columns) {
		maximum := c.load(f.arg("In"))
		f.forEachRow("Rows", in, func(r rows) { maximum.set(c.load(r["In"]).max(maximum)) })
		shiftedExp := func(r rows) vec { return c.load(r["In"]).sub(maximum).max(-expLimit).exp() }
		total := c.sum(in, func(r rows, total vec) vec { return total.add(shiftedExp(r)) })
		c.store(f.arg("Stat"), total.log().add(maximum))
		inverse := total.reciprocal()
		f.forEachRow("Rows", inAndOut, func(r rows) { c.store(r["Out"], shiftedExp(r).mul(inverse)) })
	})
}

func softmaxBackward(f *function) {
	forEachColumnSpan(f, func(c columns) {
		dot := c.sum(inAndOut, func(r rows, total vec) vec { return c.load(r["In"]).mulAdd(c.load(r["Out"]), total) })
		f.forEachRow("Rows", inAndOut, func(r rows) { c.store(r["Out"], c.load(r["Out"]).sub(dot).mul(c.load(r["In"]))) })
	})
}

func rowSums(ofProduct bool) func(*function) {
	return func(f *function) {
		blocks := []string{"X"}
		if ofProduct {
			blocks = append(blocks, "Y")
		}
		sums := f.arg("Sums")
		f.forEachRow("Rows", blocks, func(r rows) {
			sum := f.zeros(1)
			f.forEachPanelVector(r, blocks, func(here rows) {
				if x := f.load(at(here["X"]), 1); ofProduct {
					sum.set(x.mulAdd(f.load(at(here["Y"]), 1), sum))
				} else {
					sum.set(sum.add(x))
				}
			})
			sum.sumLanes().addTo(at(sums))
			f.addInt(sums, 4)
		})
	}
}
