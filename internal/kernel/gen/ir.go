package main

import (
	"fmt"
	"math"
	"slices"
)

// opcode is an operation on each lane of one or two vectors.
type opcode int

const (
	opAdd opcode = iota
	opSub
	opMul
	opDiv
	opMax // a NaN in the first operand comes through
	opMin
	opAnd
	opXor
	opAddInt
	opSubInt
	opMulInt
	opAddWide // on half as many lanes of float64
	opSubWide
	opMulWide
	opMaxWide
	opMinWide
	// The zips interleave the low or high half of each four lanes, singly or in twos.
	opZipLow
	opZipHigh
	opZipLow2
	opZipHigh2
	opSqrt
	opRound
	opToFloat // from a signed integer
	opMove
	opShiftLeft
	opShiftRight // bringing in zeros
	// Only a GPU has these.
	opExp2
	opCos
	opSin
)

// relation compares two integers.
type relation int

const (
	less relation = iota
	atLeast
	greater
	atMost
	equal
	unequal
)

func (r relation) not() relation { return r ^ 1 }

// arithmeticEmitter is what the formulas of activations, losses and optimizers need
// of a target. Results come first.
type arithmeticEmitter interface {
	binary(op opcode, dst, a, b *value)
	unary(op opcode, dst, a *value)
	shift(op opcode, dst, a *value, bits int)
	multiplyAdd(dst, a, b, c *value) // a*b + c
	compare(mask, a, b *value)       // a < b
	blend(dst, mask, yes, no *value)
	fill(dst *value, bits uint32)
}

// emitter is the rest of what a CPU target provides. An operand of type any is an integer value or a Go int.
type emitter interface {
	enter()
	leave()

	multiplyAddFrom(sum *value, a address, b *value)
	swapLanes(dst, a *value, distance int)
	narrow(dst, low, high *value) // two vectors of float64 to one of float32

	loadVector(dst *value, at address)
	loadSplat(dst *value, at address)
	// loadFactor is loadSplat for a value used only as b in multiplyAdd.
	loadFactor(dst *value, at address)
	loadQuad(dst *value, at address, quad int) // four lanes; quad 0 comes first
	storeVector(src *value, at address)
	storeLane(src *value, at address)
	prefetch(at address)
	// prefetchForWrite is prefetch for a line that will be written, and that other cores may hold.
	prefetchForWrite(line *value)

	loadInt(dst *value, at address)
	loadUint32(dst *value, at address)
	setInt(dst *value, x any)
	addInt(dst *value, x any)
	addScaled(dst, x *value, scale int)
	subInt(dst, x *value)
	mulInt(dst *value, x any)
	// takeLowestBit clears the lowest set bit of word, and gives its number.
	takeLowestBit(number, word *value)
	branch(a *value, r relation, b any, label string)

	// withFlushToZero runs body with results too small to be normal taken as zero.
	withFlushToZero(body func())
}

// bf16Emitter is what a target with bfloat16 adds.
type bf16Emitter interface {
	multiplyAddPairs(sum, a, b *value)
	interleaveBF16(dst, first, second *value)
	storeBF16(src *value, at address)
}

// int16Emitter is what a target with products of int16 adds.
type int16Emitter interface {
	// multiplyInt16Pairs sets each lane to the dot product of two pairs, as an int32. a is a value or an address.
	multiplyInt16Pairs(dst *value, a any, b *value)
	interleaveInt16(dst, first, second *value) // the low halves of their lanes
	storeQuad(src *value, at address)          // the first four lanes
	storeInt16(src *value, at address)         // rounds floats, and overwrites src
}

// address is base + index*scale + field + offset, in bytes.
type address struct {
	base, index *value
	scale       int
	field       string // an expression over the names in go_asm.h
	offset      int
}

func at(base *value) address { return address{base: base} }

func (a address) plus(offset int) address { a.offset += offset; return a }

func (a address) indexed(index *value, scale int) address {
	if scale > 0 {
		a.index, a.scale = index, scale
	}
	return a
}

func (a address) values() []*value {
	if a.index == nil {
		return []*value{a.base}
	}
	return []*value{a.base, a.index}
}

// String gives the address in the syntax that both assemblers share.
func (a address) String() string {
	switch {
	case a.field != "":
		return fmt.Sprintf("(%s)(%s)", a.field, a.base)
	case a.index != nil:
		return fmt.Sprintf("%d(%s)(%s*%d)", a.offset, a.base, a.index, a.scale)
	}
	return fmt.Sprintf("%d(%s)", a.offset, a.base)
}

// vec is the same quantity in several vectors: the copies of an unrolled loop.
// An operand may be a vec, a shorter vec of one shared by all, or a constant:
// a Go number for a float, or a uint32 for its bits.
type vec []*value

func (f *function) vec(x any) vec {
	switch x := x.(type) {
	case vec:
		return x
	case int:
		return f.vec(float64(x))
	case float64:
		return f.vec(math.Float32bits(float32(x)))
	}
	bits := x.(uint32)
	if v, ok := f.hoistedConstants[bits]; ok {
		return v
	}
	if !slices.Contains(f.requestedConstants, bits) {
		f.requestedConstants = append(f.requestedConstants, bits)
	}
	return f.make(1, func(dst *value, _ int) { f.fill(dst, bits) })
}

func (f *function) make(n int, define func(dst *value, i int)) vec {
	result := make(vec, n)
	for i := range result {
		result[i] = f.newValue(vector)
		define(result[i], i)
	}
	return result
}

func (v vec) copyAt(i int) *value { return v[min(i, len(v)-1)] }

func (v vec) with(op opcode, x any) vec {
	f := v[0].f
	w := f.vec(x)
	return f.make(max(len(v), len(w)), func(dst *value, i int) { f.binary(op, dst, v.copyAt(i), w.copyAt(i)) })
}

func (v vec) apply(op opcode) vec {
	return v[0].f.make(len(v), func(dst *value, i int) { dst.f.unary(op, dst, v[i]) })
}

func (v vec) shifted(op opcode, bits int) vec {
	return v[0].f.make(len(v), func(dst *value, i int) { dst.f.shift(op, dst, v[i], bits) })
}

func (v vec) add(x any) vec           { return v.with(opAdd, x) }
func (v vec) sub(x any) vec           { return v.with(opSub, x) }
func (v vec) mul(x any) vec           { return v.with(opMul, x) }
func (v vec) div(x any) vec           { return v.with(opDiv, x) }
func (v vec) max(x any) vec           { return v.with(opMax, x) }
func (v vec) min(x any) vec           { return v.with(opMin, x) }
func (v vec) clamp(low, high any) vec { return v.max(low).min(high) }
func (v vec) subFrom(x any) vec       { return v[0].f.vec(x).sub(v) } // x - v
func (v vec) reciprocal() vec         { return v[0].f.vec(1).div(v) }
func (v vec) abs() vec                { return v.with(opAnd, uint32(0x7fffffff)) }
func (v vec) neg() vec                { return v.with(opXor, uint32(0x80000000)) }

// mulAdd returns v*b + c, rounded once.
func (v vec) mulAdd(b, c any) vec {
	f := v[0].f
	x, y := f.vec(b), f.vec(c)
	return f.make(max(len(v), len(x), len(y)), func(dst *value, i int) { f.multiplyAdd(dst, v.copyAt(i), x.copyAt(i), y.copyAt(i)) })
}

// ifLess returns yes in the lanes where a < b, and no in the others.
func (f *function) ifLess(a, b, yes, no any) vec {
	v := [...]vec{f.vec(a), f.vec(b), f.vec(yes), f.vec(no)}
	return f.make(max(len(v[0]), len(v[1])), func(dst *value, i int) {
		mask := f.newValue(f.maskClass)
		f.compare(mask, v[0].copyAt(i), v[1].copyAt(i))
		f.blend(dst, mask, v[2].copyAt(i), v[3].copyAt(i))
	})
}

// sumLanes returns the sum of v's lanes, in every lane.
func (v vec) sumLanes() vec { return v.sumLanesApart(1) }

// sumLanesApart sums the lanes that are multiples of step apart.
func (v vec) sumLanesApart(step int) vec {
	for distance := v[0].f.lanes / 2; distance >= step; distance /= 2 {
		v = v.add(v[0].f.make(len(v), func(dst *value, i int) { dst.f.swapLanes(dst, v[i], distance) }))
	}
	return v
}

// sumLanesOfEach returns the sum of the lanes of v[i] in lane i of every four. v has up to four vectors.
func (v vec) sumLanesOfEach() vec {
	addZips := func(a, b vec, low, high opcode) vec { return a.with(low, b).add(a.with(high, b)) }
	sumPair := func(i int) vec { return addZips(vec{v.copyAt(i)}, vec{v.copyAt(i + 1)}, opZipLow, opZipHigh) }
	first := sumPair(0)
	second := first
	if len(v) > 2 {
		second = sumPair(2)
	}
	return addZips(first, second, opZipLow2, opZipHigh2).sumLanesApart(4)
}

// selectLane copies lane i of every four to all four.
func (v vec) selectLane(i int) vec {
	pair := v.with([]opcode{opZipLow, opZipHigh}[i/2], v)
	return pair.with([]opcode{opZipLow2, opZipHigh2}[i%2], pair)
}

// set overwrites v, as a loop or a branch must. X is an expression made for the
// purpose: its last operation writes straight to v.
func (v vec) set(x vec) {
	for i, dst := range v {
		if len(x) == len(v) && x[i].first == x[i].last {
			x[i].alias, dst.last = dst, max(dst.last, x[i].last)
		} else {
			dst.f.unary(opMove, dst, x.copyAt(i))
		}
	}
}

func (f *function) zeros(n int) vec { return f.make(n, func(dst *value, _ int) { f.fill(dst, 0) }) }

func (f *function) splat(from address) vec {
	return f.make(1, func(dst *value, _ int) { f.loadSplat(dst, from) })
}

// load reads n adjacent vectors.
func (f *function) load(from address, n int) vec {
	return f.make(n, func(dst *value, i int) { f.loadVector(dst, from.plus(i*f.vectorBytes())) })
}

func (v vec) store(to address) {
	for i, src := range v {
		src.f.storeVector(src, to.plus(i*src.f.vectorBytes()))
	}
}

// addTo adds lane 0 to the float at an address.
func (v vec) addTo(to address) { v[0].f.storeLane(v.add(v[0].f.splat(to))[0], to) }

func (t *target) vectorBytes() int { return 4 * t.lanes }
