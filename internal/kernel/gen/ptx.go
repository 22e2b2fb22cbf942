package main

import (
	"fmt"
	"math/bits"
	"strings"
)

// ptx emits PTX, NVIDIA's virtual instruction set. A vector has one lane, the thread's own.
// Registers are unlimited: the driver allocates the real ones.
type ptx struct{ f *function }

func newPTXFunction() *function {
	prefixes := map[class]string{integer: "%d", vector: "%r", predicate: "%p"}
	f := &function{unit: &unit{target: &target{
		lanes: 1, maskClass: predicate,
		nameOf: func(c class, number int) string { return fmt.Sprint(prefixes[c], number) },
	}}}
	f.arithmeticEmitter = ptx{f}
	return f
}

// assemblePTX returns the body of a kernel.
func (f *function) assemblePTX() string {
	counts := map[class]int{}
	for _, v := range f.values {
		v.number = counts[v.class]
		counts[v.class]++
	}
	var s strings.Builder
	fmt.Fprintf(&s, ".reg .b64 %%d<%d>;\n.reg .b32 %%r<%d>;\n.reg .pred %%p<%d>;\n", counts[integer], counts[vector], counts[predicate])
	for _, in := range f.code {
		if text := in.text(); text != "" {
			s.WriteString(text + textIf(!strings.HasSuffix(text, ":"), ";") + "\n")
		}
	}
	return s.String()
}

var ptxMnemonics = map[opcode]string{
	opAdd: "add.rn.ftz.f32", opSub: "sub.rn.ftz.f32", opMul: "mul.rn.ftz.f32", opDiv: "div.approx.ftz.f32",
	opMax: "max.NaN.f32", opMin: "min.NaN.f32", opAnd: "and.b32", opXor: "xor.b32",
	opAddInt: "add.u32", opSubInt: "sub.u32", opMulInt: "mul.lo.u32",
	opSqrt: "sqrt.approx.ftz.f32", opToFloat: "cvt.rn.f32.s32", opMove: "mov.b32", opShiftLeft: "shl.b32", opShiftRight: "shr.u32",
	opExp2: "ex2.approx.ftz.f32", opCos: "cos.approx.ftz.f32", opSin: "sin.approx.ftz.f32",
}

func (x ptx) binary(op opcode, dst, a, b *value)       { x.f.emitPTX(ptxMnemonics[op], dst, a, b) }
func (x ptx) unary(op opcode, dst, a *value)           { x.f.emitPTX(ptxMnemonics[op], dst, a) }
func (x ptx) shift(op opcode, dst, a *value, bits int) { x.f.emitPTX(ptxMnemonics[op], dst, a, bits) }
func (x ptx) multiplyAdd(dst, a, b, c *value)          { x.f.emitPTX("fma.rn.ftz.f32", dst, a, b, c) }
func (x ptx) compare(mask, a, b *value)                { x.f.emitPTX("setp.lt.f32", mask, a, b) }
func (x ptx) blend(dst, mask, yes, no *value)          { x.f.emitPTX("selp.b32", dst, yes, no, mask) }
func (x ptx) fill(dst *value, bits uint32)             { x.f.emitPTX("mov.b32", dst, fmt.Sprintf("%#x", bits)) }

// emitPTX appends an instruction. A vec operand is a list of registers.
func (f *function) emitPTX(mnemonic string, operands ...any) {
	f.emitDeferred(func() string { return formatPTX(mnemonic, operands...) })
}

func formatPTX(mnemonic string, operands ...any) string {
	var texts []string
	for _, operand := range operands {
		text := fmt.Sprint(operand)
		if _, isList := operand.(vec); isList {
			text = "{" + strings.ReplaceAll(strings.Trim(text, "[]"), " ", ", ") + "}"
		}
		texts = append(texts, text)
	}
	return strings.TrimSpace(mnemonic + " " + strings.Join(texts, ", "))
}

// compute appends an instruction, and returns its result.
func (f *function) compute(c class, mnemonic string, operands ...any) *value {
	result := f.newValue(c)
	f.emitPTX(mnemonic, append([]any{result}, operands...)...)
	return result
}

// word is an unsigned 32-bit integer of a thread. An operand of type any is a word or a Go integer.
type word struct{ *value }

// word returns a new variable that starts as x, which may also name a special register.
func (f *function) word(x any) word { return word{f.compute(vector, "mov.u32", x)} }

func (w word) with(mnemonic string, operands ...any) word {
	return word{w.f.compute(vector, mnemonic, append([]any{w}, operands...)...)}
}

func (w word) add(x any) word       { return w.with("add.u32", x) }
func (w word) sub(x any) word       { return w.with("sub.u32", x) }
func (w word) mul(x any) word       { return w.with("mul.lo.u32", x) }
func (w word) mulHigh(x any) word   { return w.with("mul.hi.u32", x) }
func (w word) mulAdd(x, y any) word { return w.with("mad.lo.u32", x, y) }
func (w word) min(x any) word       { return w.with("min.u32", x) }
func (w word) and(x any) word       { return w.with("and.b32", x) }
func (w word) or(x any) word        { return w.with("or.b32", x) }
func (w word) shl(count any) word   { return w.with("shl.b32", count) }
func (w word) shr(count any) word   { return w.with("shr.u32", count) }
func (w word) assign(x any)         { w.f.emitPTX("mov.u32", w, x) }
func (w word) bits() vec            { return vec{w.value} }

// div takes a power of two. The driver would not turn div.u32 into a shift.
func (w word) div(divisor int) word { return w.shr(bits.TrailingZeros(uint(divisor))) }

// maxDividend bounds divMod, whose float32 arithmetic has a third of the latency of div.u32.
const maxDividend = 1 << 20

func (w word) divMod(divisor word) (quotient, remainder word) {
	ratio := w.bits().apply(opToFloat).add(0.5).div(divisor.bits().apply(opToFloat))
	quotient = word{ratio[0]}.with("cvt.rzi.u32.f32")
	return quotient, w.sub(quotient.mul(divisor))
}

// condition is a predicate of a thread.
type condition struct{ *value }

func (w word) is(r relation, x any) condition {
	return condition{w.f.compute(predicate, "setp."+strings.ToLower(conditions[r])+".u32", w, x)}
}

func (w word) isSet() condition { return w.is(unequal, 0) }

func (f *function) constantCondition(b bool) condition {
	return f.word(0).is(map[bool]relation{true: equal, false: unequal}[b], 0)
}

func (c condition) and(other condition) condition {
	return condition{c.f.compute(predicate, "and.pred", c, other)}
}

func (c condition) choose(yes, no any) word { return word{c.f.compute(vector, "selp.b32", yes, no, c)} }

func (c condition) chooseVec(yes, no any) vec {
	a, b := c.f.vec(yes), c.f.vec(no)
	return c.f.make(max(len(a), len(b)), func(dst *value, i int) { c.f.blend(dst, c.value, a.copyAt(i), b.copyAt(i)) })
}

// assign overwrites v, as a loop or a branch must.
func (v vec) assign(x vec) {
	for i, dst := range v {
		dst.f.unary(opMove, dst, x.copyAt(i))
	}
}

// declare returns n variables that the code which follows assigns.
func (f *function) declare(n int) vec { return f.make(n, func(*value, int) {}) }

// sum adds up the elements of v.
func (v vec) sum() vec {
	if len(v) == 1 {
		return v
	}
	return v[:len(v)/2].sum().add(v[len(v)/2:].sum())
}

// exchange returns v as the lane at index lane^distance has it. The whole warp must call it.
func (v vec) exchange(distance int) vec {
	return v[0].f.make(len(v), func(dst *value, i int) { dst.f.emitPTX("shfl.sync.bfly.b32", dst, v[i], distance, 31, -1) })
}

// reduceLanes combines v over each aligned group of laneCount lanes.
func (v vec) reduceLanes(op opcode, laneCount int) vec {
	for distance := laneCount / 2; distance > 0; distance /= 2 {
		v = v.with(op, v.exchange(distance))
	}
	return v
}

// pointer is an address in a state space. A generic one, with no space, may be shared or global.
type pointer struct {
	base   *value
	space  string
	offset int
}

func (p pointer) String() string          { return fmt.Sprintf("[%s+%d]", p.base, p.offset) }
func (p pointer) plus(offset int) pointer { p.offset += offset; return p }
func (p pointer) add(offset word) pointer { return p.index(offset, 1) }

// index advances the pointer by count times stride bytes.
func (p pointer) index(count word, stride any) pointer {
	mnemonic := "mad.wide.u32"
	if p.base.class == vector {
		mnemonic = "mad.lo.u32"
	}
	p.base = count.f.compute(p.base.class, mnemonic, count, stride, p.base)
	return p
}

// load reads count adjacent words, with accesses of up to 16 bytes that must be aligned.
func (p pointer) load(count int) vec {
	v := p.base.f.declare(count)
	p.access(v, func(suffix string, part any, from pointer) { p.base.f.emitPTX("ld"+suffix, part, from) })
	return v
}

func (p pointer) store(v vec) {
	p.access(v, func(suffix string, part any, to pointer) { p.base.f.emitPTX("st"+suffix, to, part) })
}

func (p pointer) access(v vec, emit func(suffix string, part any, at pointer)) {
	if len(v) == 1 {
		emit(p.space+".b32", v[0], p)
		return
	}
	for first := 0; first < len(v); first += 4 {
		part := v[first:min(first+4, len(v))]
		emit(fmt.Sprintf("%s.v%d.b32", p.space, len(part)), part, p.plus(4*first))
	}
}

func (p pointer) loadWord() word { return word{p.load(1)[0]} }
func (p pointer) prefetch()      { p.base.f.emitPTX("prefetch.global.L2", p) }
