package main

import (
	"maps"
	"slices"
)

// control emits branches and loops of PTX.
type control struct {
	f *function
	// isUniform promises that the active threads of a warp all take the same branch.
	isUniform bool
}

func (c control) jump(label string) { c.f.emit("bra%s %s", textIf(c.isUniform, ".uni"), label) }

func (c control) jumpUnless(test condition, label string) {
	c.f.emit("@!%s bra%s %s", test, textIf(c.isUniform, ".uni"), label)
}

func (c control) when(test condition, body func()) {
	end := c.f.newLabel()
	c.jumpUnless(test, end)
	body()
	c.f.emitLabel(end)
}

func (c control) ifElse(test condition, yes, no func()) {
	end := c.f.newLabel()
	c.when(test, func() { yes(); c.jump(end) })
	no()
	c.f.emitLabel(end)
}

// while is never unrolled by the driver, which would only lengthen its compilation.
func (c control) while(test func() condition, body func()) {
	head := c.f.newLabel()
	c.f.emitLabel(head)
	c.f.emit(`.pragma "nounroll"`)
	c.when(test(), func() { body(); c.jump(head) })
}

// forRange runs body for first, first+step and so on, below end.
func (c control) forRange(first, end, step any, body func(index word)) {
	index := c.f.word(first)
	c.while(func() condition { return index.is(less, end) }, func() {
		body(index)
		index.assign(index.add(step))
	})
}

// forUnrolled covers 0 to count in runs of unroll, a power of two, and then in shorter ones.
// A body that loads a whole run before it uses any waits for memory once.
func (c control) forUnrolled(count word, unroll int, body func(first word, length int)) {
	first := c.f.word(0)
	for length := unroll; length > 0; length /= 2 {
		fits := func() condition { return first.add(length).is(atMost, count) }
		run := func() { body(first, length); first.assign(first.add(length)) }
		if length == unroll {
			c.while(fits, run)
		} else {
			c.when(fits(), run)
		}
	}
}

// switchOn runs the case that index selects, by binary search.
func (c control) switchOn(index word, cases ...func()) {
	var search func(first, end int)
	search = func(first, end int) {
		if middle := (first + end) / 2; middle > first {
			c.ifElse(index.is(less, middle), func() { search(first, middle) }, func() { search(middle, end) })
		} else {
			cases[first]()
		}
	}
	search(0, len(cases))
}

// formulaCode returns the code of a formula: its index in the sorted names.
func formulaCode[Formula any](formulas map[string]Formula, name string) int {
	return slices.Index(slices.Sorted(maps.Keys(formulas)), name)
}

// switchOnFormula runs body with the formula that code selects.
func switchOnFormula[Formula any](c control, code word, formulas map[string]Formula, body func(Formula)) {
	var cases []func()
	for _, name := range slices.Sorted(maps.Keys(formulas)) {
		cases = append(cases, func() { body(formulas[name]) })
	}
	c.switchOn(code, cases...)
}
