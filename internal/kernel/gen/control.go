package main

import (
	"fmt"
	"strings"
)

// field returns the address of a field of the arguments. A path such as
// "B.Stride" reaches into a struct. A slice's address is that of its pointer.
func (f *function) field(path string) address {
	owners := map[string]string{"Stride": "Block", "PanelStride": "Panels"}
	outer, inner, _ := strings.Cut(path, ".")
	name := f.argsType + "_" + outer
	if owner, ok := owners[inner]; ok {
		name += "+" + owner + "_" + inner
	}
	return address{base: f.args, field: name}
}

// arg loads an integer or pointer argument.
func (f *function) arg(path string) *value {
	v := f.newValue(integer)
	f.loadInt(v, f.field(path))
	return v
}

// bytes loads an argument that counts floats, as bytes.
func (f *function) bytes(path string) *value {
	v := f.arg(path)
	f.mulInt(v, 4)
	return v
}

// loadScalar loads a 32-bit argument into every lane.
func (f *function) loadScalar(path string) vec { return f.splat(f.field(path)) }

// variable returns a new integer that starts as x.
func (f *function) variable(x any) *value {
	v := f.newValue(integer)
	f.setInt(v, x)
	return v
}

// rowPointer returns a pointer to a row of a block.
func (f *function) rowPointer(block string, row *value) *value {
	pointer := f.bytes(block + ".Stride")
	f.mulInt(pointer, row)
	f.addInt(pointer, f.arg(block))
	return pointer
}

// advance moves a pointer on by as many floats as an argument says.
func (f *function) advance(pointer *value, path string) { f.addScaled(pointer, f.arg(path), 4) }

func (f *function) newLabel() string {
	f.labelCount++
	return fmt.Sprint("l", f.labelCount)
}

func (f *function) emitLabel(label string) { f.emit("%s:", label) }

// when runs body if the relation holds.
func (f *function) when(a *value, r relation, b any, body func()) {
	end := f.newLabel()
	f.branch(a, r.not(), b, end)
	body()
	f.emitLabel(end)
}

// doWhile runs body, and again as long as the relation holds.
func (f *function) doWhile(body func(), a *value, r relation, b any) {
	head, start := f.newLabel(), len(f.code)
	f.emitLabel(head)
	body()
	f.branch(a, r, b, head)
	f.loops = append(f.loops, [2]int{start, len(f.code)})
}

func (f *function) while(a *value, r relation, b any, body func()) {
	f.when(a, r, b, func() { f.doWhile(body, a, r, b) })
}

// repeat runs body n times, at least once, and uses n up.
func (f *function) repeat(n *value, body func()) {
	f.doWhile(func() { body(); f.addInt(n, -1) }, n, greater, 0)
}

// clampMax lowers v to limit.
func (f *function) clampMax(v, limit *value) {
	f.when(v, greater, limit, func() { f.setInt(v, limit) })
}

// span is some adjacent vectors at the same column of any row.
type span struct {
	f      *function
	column *value // in bytes
	n      int
}

func (s span) of(row *value) address   { return at(row).indexed(s.column, 1) }
func (s span) load(row *value) vec     { return s.f.load(s.of(row), s.n) }
func (s span) store(row *value, v vec) { v.store(s.of(row)) }

// forEachSpan runs body over as many columns as an argument says, rounded up to
// whole vectors: as many vectors at a time as each step allows, in turn.
func (f *function) forEachSpan(cols string, steps []int, body func(s span)) {
	column, done := f.variable(0), 0
	for _, n := range steps {
		if n = min(n, f.unroll); n == done {
			continue
		}
		limit := f.bytes(cols)
		f.addInt(limit, -(n-1)*f.vectorBytes())
		f.while(column, less, limit, func() {
			body(span{f, column, n})
			f.addInt(column, n*f.vectorBytes())
		})
		done = n
	}
}

// Steps for forEachSpan. Rows that are seldom longer than a panel need the middle one.
var (
	longRows  = []int{4, 1}
	shortRows = []int{4, 2, 1}
)

// rows holds a pointer to the current row of some blocks, by field name.
type rows map[string]*value

// forEachRow runs body on each row of the named blocks.
func (f *function) forEachRow(count string, blocks []string, body func(r rows)) {
	r := rows{}
	for _, name := range blocks {
		r[name] = f.arg(name)
	}
	f.repeat(f.arg(count), func() {
		body(r)
		for _, name := range blocks {
			f.advance(r[name], name+".Stride")
		}
	})
}

// forEachPanelVector runs body on each vector of the rows that r points to, through
// all the panels of the named blocks. Body gets pointers to the vector.
func (f *function) forEachPanelVector(r rows, blocks []string, body func(here rows)) {
	here := rows{}
	for _, name := range blocks {
		here[name] = f.variable(r[name])
	}
	remaining := f.arg("Cols")
	f.doWhile(func() {
		n := f.arg("PanelWidth")
		f.clampMax(n, remaining)
		f.subInt(remaining, n)
		f.doWhile(func() {
			body(here)
			for _, name := range blocks {
				f.addInt(here[name], f.vectorBytes())
			}
			f.addInt(n, -f.lanes)
		}, n, greater, 0)
		for _, name := range blocks {
			f.advance(here[name], name+".PanelStride")
			f.subInt(here[name], f.bytes("PanelWidth"))
		}
	}, remaining, greater, 0)
}
