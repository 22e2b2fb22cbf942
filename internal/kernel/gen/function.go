package main

import (
	"fmt"
	"slices"
	"strings"
)

// target is an instruction set.
type target struct {
	name  string
	lanes int
	// formats are those that its products can read.
	formats []operandFormat
	// tiles gives the heights of the product tiles for each width in vectors.
	tiles map[int][]int
	// rowsPerPointer is how many rows, a stride apart, one register can address.
	rowsPerPointer int
	// registers lists those of each class that may be handed out. The first
	// integer one arrives holding the pointer to the arguments.
	registers  map[class][]int
	maskClass  class
	nameOf     func(c class, number int) string
	dispatch   string // the source of kernel.call
	newEmitter func(f *function) emitter
}

type class int

const (
	integer class = iota
	vector
	predicate
)

// value stands for a register that is chosen once the whole function is known.
type value struct {
	f           *function
	class       class
	first, last int // the instructions that mention it; first is -1 until one does
	number      int
	alias       *value // set when its result was sent straight to another value
	firstLane   bool   // only lane 0 holds the number
}

func (v *value) resolve() *value {
	if v.alias != nil {
		return v.alias
	}
	return v
}

func (v *value) register() int  { return v.resolve().number }
func (v *value) String() string { return v.f.nameOf(v.class, v.register()) }

// instruction is formatted late, since its text may depend on the registers.
type instruction struct {
	// operands are in order of preference: a new value takes the register of
	// the first one that is not needed again.
	operands []*value
	// keep are operands whose registers a new value must not take.
	keep []*value
	text func() string
}

// function is a routine being written.
type function struct {
	*unit
	arithmeticEmitter
	emitter
	argsType           string
	args               *value
	unroll             int
	frame              int // bytes of stack
	code               []instruction
	values             []*value
	loops              [][2]int
	labelCount         int
	requestedConstants []uint32       // the constants it has asked for
	hoistedConstants   map[uint32]vec // those loaded once, on entry
}

func newFunction(u *unit, argsType string, unroll int, hoist []uint32) *function {
	f := &function{unit: u, argsType: argsType, unroll: unroll, hoistedConstants: map[uint32]vec{}}
	f.emitter = u.newEmitter(f)
	f.arithmeticEmitter = f.emitter.(arithmeticEmitter)
	f.args = f.newValue(integer)
	f.emitDeferred(func() string { return "" }, f.args)
	f.enter()
	for _, bits := range hoist {
		f.hoistedConstants[bits] = f.vec(bits)
	}
	return f
}

func (f *function) newValue(c class) *value {
	v := &value{f: f, class: c, first: -1}
	f.values = append(f.values, v)
	return v
}

// emitDeferred appends an instruction whose text comes from a function.
func (f *function) emitDeferred(text func() string, operands ...*value) *instruction {
	for _, v := range operands {
		if v.first < 0 {
			v.first = len(f.code)
		}
		v.last = len(f.code)
	}
	f.code = append(f.code, instruction{operands: operands, text: text})
	return &f.code[len(f.code)-1]
}

// emit appends an instruction, finding the values among its arguments.
func (f *function) emit(format string, args ...any) {
	var operands []*value
	for _, arg := range args {
		switch arg := arg.(type) {
		case *value:
			operands = append(operands, arg)
		case interface{ values() []*value }:
			operands = append(operands, arg.values()...)
		}
	}
	f.emitDeferred(func() string { return fmt.Sprintf(format, args...) }, operands...)
}

// assemble returns the routine's source, or false if the registers run out.
func (f *function) assemble(name string) (string, bool) {
	f.leave()
	if !f.allocate() {
		return "", false
	}
	var s strings.Builder
	fmt.Fprintf(&s, "\nTEXT %s<>(SB), NOSPLIT, $%d\n", name, f.frame)
	for _, in := range f.code {
		for line := range strings.Lines(in.text()) {
			line = strings.TrimSpace(line)
			s.WriteString(textIf(!strings.HasSuffix(line, ":"), "\t") + line + "\n")
		}
	}
	return s.String(), true
}

// allocate is a linear scan. Nothing is spilled.
func (f *function) allocate() bool {
	for _, v := range f.values {
		for _, loop := range f.loops { // inner loops come first
			if v.first < loop[0] && v.last >= loop[0] {
				v.last = max(v.last, loop[1])
			}
		}
	}
	type register struct {
		class  class
		number int
	}
	busyUntil := map[register]int{}
	for at, in := range f.code {
		for _, v := range in.operands {
			if v.first != at || v.alias != nil {
				continue
			}
			var choices []int
			for _, other := range in.operands {
				if other.class == v.class && other.resolve().first < at {
					choices = append(choices, other.register())
				}
			}
			choices = append(choices, f.registers[v.class]...)
			i := slices.IndexFunc(choices, func(number int) bool {
				return busyUntil[register{v.class, number}] <= at &&
					!slices.ContainsFunc(in.keep, func(kept *value) bool { return kept.register() == number })
			})
			if i < 0 {
				return false
			}
			v.number = choices[i]
			busyUntil[register{v.class, v.number}] = v.last
		}
	}
	return true
}

func listRange(first, end int) (numbers []int) {
	for n := first; n < end; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}
