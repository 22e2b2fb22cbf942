package main

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

var avx512 = &target{
	name: "avx512", lanes: 16, formats: []operandFormat{float32Format, bf16Format}, rowsPerPointer: 3, maskClass: predicate,
	tiles:     map[int][]int{4: {6, 4, 2, 1}, 3: {8, 4, 2, 1}, 2: {8, 4, 2, 1}, 1: {8, 4, 2, 1}},
	registers: map[class][]int{integer: listRange(0, len(amd64Integers)), vector: listRange(0, 32), predicate: listRange(1, 8)},
	nameOf:    amd64Names("Z"), dispatch: amd64Dispatch,
	newEmitter: func(f *function) emitter { return amd64{f, true} },
}

var avx2 = &target{
	name: "avx2", lanes: 8, formats: []operandFormat{float32Format, int16Format}, rowsPerPointer: 3, maskClass: vector,
	tiles:     map[int][]int{8: {1}, 6: {1}, 4: {1}, 2: {6, 4, 2, 1}, 1: {8, 4, 2, 1}},
	registers: map[class][]int{integer: listRange(0, len(amd64Integers)), vector: listRange(0, 16)},
	nameOf:    amd64Names("Y"), dispatch: amd64Dispatch,
	newEmitter: func(f *function) emitter { return amd64{f, false} },
}

var amd64Integers = []string{"DI", "AX", "BX", "CX", "DX", "SI", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"}

const amd64Dispatch = `TEXT ·call(SB), NOSPLIT, $0-16
	MOVQ r+0(FP), AX
	MOVQ args+8(FP), DI
	LEAQ routines<>(SB), BX
	MOVQ (BX)(AX*8), AX
	JMP AX
`

func amd64Names(vectorPrefix string) func(class, int) string {
	return func(c class, number int) string {
		switch c {
		case integer:
			return amd64Integers[number]
		case predicate:
			return fmt.Sprint("K", number)
		}
		return fmt.Sprint(vectorPrefix, number)
	}
}

// amd64 emits AVX-512 if wide, and AVX2 otherwise. Go's assembler lists
// operands in the reverse of Intel's order.
type amd64 struct {
	f    *function
	wide bool
}

// narrowed names the low part of a vector register: X for 128 bits, Y for 256.
type narrowed struct {
	prefix string
	v      *value
}

func (n narrowed) String() string   { return fmt.Sprint(n.prefix, n.v.register()) }
func (n narrowed) values() []*value { return []*value{n.v} }

var amd64Mnemonics = map[opcode]string{
	opAdd: "VADDPS", opSub: "VSUBPS", opMul: "VMULPS", opDiv: "VDIVPS", opMax: "VMAXPS", opMin: "VMINPS",
	opAnd: "VANDPS", opXor: "VXORPS", opAddInt: "VPADDD", opSubInt: "VPSUBD", opMulInt: "VPMULLD",
	opAddWide: "VADDPD", opSubWide: "VSUBPD", opMulWide: "VMULPD", opMaxWide: "VMAXPD", opMinWide: "VMINPD",
	opZipLow: "VUNPCKLPS", opZipHigh: "VUNPCKHPS", opZipLow2: "VUNPCKLPD", opZipHigh2: "VUNPCKHPD",
	opSqrt: "VSQRTPS", opToFloat: "VCVTDQ2PS", opMove: "VMOVAPS", opShiftLeft: "VPSLLD", opShiftRight: "VPSRLD",
}

func (x amd64) pick(wide, narrow string) string {
	if x.wide {
		return wide
	}
	return narrow
}

func (x amd64) enter() {}
func (x amd64) leave() { x.f.emit("VZEROUPPER\nRET") }

func (x amd64) binary(op opcode, dst, a, b *value) {
	if op == opMax || op == opMin {
		a, b = b, a // given a NaN, these return their second source
	}
	x.f.emit("%s %s, %s, %s", amd64Mnemonics[op], b, a, dst)
}

func (x amd64) unary(op opcode, dst, a *value) {
	if op == opRound {
		x.f.emit("%s $8, %s, %s", x.pick("VRNDSCALEPS", "VROUNDPS"), a, dst)
		return
	}
	x.f.emit("%s %s, %s", amd64Mnemonics[op], a, dst)
}

func (x amd64) shift(op opcode, dst, a *value, bits int) {
	x.f.emit("%s $%d, %s, %s", amd64Mnemonics[op], bits, a, dst)
}

func (x amd64) multiplyAdd(dst, a, b, c *value) {
	x.f.emitDeferred(func() string {
		switch dst.register() {
		case c.register():
			return fmt.Sprintf("VFMADD231PS %s, %s, %s", b, a, dst)
		case a.register():
			return fmt.Sprintf("VFMADD213PS %s, %s, %s", c, b, dst)
		case b.register():
			return fmt.Sprintf("VFMADD213PS %s, %s, %s", c, a, dst)
		}
		return fmt.Sprintf("VMOVAPS %s, %s\nVFMADD231PS %s, %s, %[2]s", c, dst, b, a)
	}, c, a, b, dst)
}

func (x amd64) multiplyAddFrom(sum *value, a address, b *value) {
	x.f.emit("VFMADD231PS %s, %s, %s", a, b, sum)
}

func (x amd64) compare(mask, a, b *value) { x.f.emit("VCMPPS $0x11, %s, %s, %s", b, a, mask) }

func (x amd64) blend(dst, mask, yes, no *value) {
	x.f.emit(x.pick("VBLENDMPS %s, %s, %s, %s", "VBLENDVPS %[3]s, %[1]s, %[2]s, %[4]s"), yes, no, mask, dst)
}

func (x amd64) swapLanes(dst, a *value, distance int) {
	x.f.emit(map[int]string{
		8: "VSHUFF32X4 $0x4e, %s, %[1]s, %s",
		4: x.pick("VSHUFF32X4 $0xb1, %s, %[1]s, %s", "VPERM2F128 $1, %s, %[1]s, %s"),
		2: "VPERMILPS $0x4e, %s, %s",
		1: "VPERMILPS $0xb1, %s, %s",
	}[distance], a, dst)
}

func (x amd64) fill(dst *value, bits uint32) {
	if bits == 0 {
		x.f.emit("VXORPS %s, %[1]s, %[1]s", narrowed{"X", dst})
		return
	}
	x.f.emit("VBROADCASTSS constants<>+%d(SB), %s", x.f.constant(bits), dst)
}

func (x amd64) narrow(dst, low, high *value) {
	convert, half, upper := x.pick("VCVTPD2PS", "VCVTPD2PSY"), x.pick("Y", "X"), x.f.newValue(vector)
	x.f.emit("%s %s, %s", convert, high, narrowed{half, upper})
	x.f.emit("%s %s, %s", convert, low, narrowed{half, dst})
	x.f.emit("%s $1, %s, %s, %[3]s", x.pick("VINSERTF32X8", "VINSERTF128"), narrowed{half, upper}, dst)
}

func (x amd64) loadVector(dst *value, at address)  { x.f.emit("VMOVUPS %s, %s", at, dst) }
func (x amd64) loadSplat(dst *value, at address)   { x.f.emit("VBROADCASTSS %s, %s", at, dst) }
func (x amd64) loadFactor(dst *value, at address)  { x.loadSplat(dst, at) }
func (x amd64) storeVector(src *value, at address) { x.f.emit("VMOVUPS %s, %s", src, at) }
func (x amd64) storeLane(src *value, at address)   { x.f.emit("VMOVSS %s, %s", narrowed{"X", src}, at) }
func (x amd64) prefetch(at address)                { x.f.emit("PREFETCHT1 %s", at) }

// prefetchForWrite is PREFETCHW, which Go's assembler lacks. Haswell has AVX2 without it, and ignores it.
func (x amd64) prefetchForWrite(line *value) {
	x.f.emitDeferred(func() string {
		name := strings.ToLower(amd64Integers[line.register()])
		if name[0] != 'r' {
			name = "r" + name
		}
		number := slices.Index(strings.Fields("rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15"), name)
		prefix := []string{"", "BYTE $0x41; "}[number>>3]
		// A scaled-index byte and a zero offset make one form fit every register.
		return fmt.Sprintf("%sLONG $0x%02x4c0d0f; BYTE $0x00 // prefetchw BYTE PTR [%s+riz*1+0x0]", prefix, 0x20|number&7, name)
	}, line)
}

func (x amd64) loadQuad(dst *value, at address, quad int) {
	if quad == 0 {
		x.f.emit("VMOVUPS %s, %s", at, narrowed{"X", dst})
		return
	}
	x.f.emit("%s $%d, %s, %s, %[4]s", x.pick("VINSERTF32X4", "VINSERTF128"), quad, at, dst)
}

// immediate puts the assembler's mark on a Go int, and leaves a value alone.
func immediate(x any) any {
	if n, ok := x.(int); ok {
		return fmt.Sprint("$", n)
	}
	return x
}

func (x amd64) loadInt(dst *value, at address)    { x.f.emit("MOVQ %s, %s", at, dst) }
func (x amd64) loadUint32(dst *value, at address) { x.f.emit("MOVL %s, %s", at, dst) }
func (x amd64) setInt(dst *value, n any)          { x.f.emit("MOVQ %s, %s", immediate(n), dst) }
func (x amd64) subInt(dst, n *value)              { x.f.emit("SUBQ %s, %s", n, dst) }

func (x amd64) addInt(dst *value, n any) {
	if n != 0 {
		x.f.emit("ADDQ %s, %s", immediate(n), dst)
	}
}

func (x amd64) addScaled(dst, n *value, scale int) {
	x.f.emit("LEAQ %s, %s", at(dst).indexed(n, scale), dst)
}

func (x amd64) mulInt(dst *value, n any) {
	if n, ok := n.(int); ok && bits.OnesCount(uint(n)) == 1 {
		x.f.emit("SHLQ $%d, %s", bits.TrailingZeros(uint(n)), dst)
		return
	}
	x.f.emit("IMULQ %s, %s", immediate(n), dst)
}

func (x amd64) takeLowestBit(number, word *value) {
	x.f.emit("TZCNTQ %s, %s", word, number)
	x.f.emit("BLSRQ %s, %[1]s", word)
}

var conditions = map[relation]string{less: "LT", atLeast: "GE", greater: "GT", atMost: "LE", equal: "EQ", unequal: "NE"}

func (x amd64) branch(a *value, r relation, b any, label string) {
	x.f.emit("CMPQ %s, %s\nJ%s %s", a, immediate(b), conditions[r], label)
}

func (x amd64) withFlushToZero(body func()) {
	x.f.frame = 8
	x.f.emit("VSTMXCSR 0(SP)\nMOVL 0(SP), %s\nORL $0x8040, %[1]s\nMOVL %[1]s, 4(SP)\nVLDMXCSR 4(SP)", x.f.newValue(integer))
	body()
	x.f.emit("VLDMXCSR 0(SP)")
}

func (x amd64) multiplyInt16Pairs(dst *value, a any, b *value) {
	x.f.emit("VPMADDWD %s, %s, %s", a, b, dst)
}

func (x amd64) interleaveInt16(dst, first, second *value) {
	x.f.emit("VPBLENDW $0xaa, %s, %s, %s", vec{second}.shifted(opShiftLeft, 16)[0], first, dst)
}

func (x amd64) storeInt16(src *value, at address) {
	upper := narrowed{"X", x.f.newValue(vector)}
	x.f.emit("VCVTPS2DQ %s, %[1]s", src)
	x.f.emit("VEXTRACTI128 $1, %s, %s", src, upper)
	x.f.emit("VPACKSSDW %s, %s, %[1]s", upper, narrowed{"X", src})
	x.storeQuad(upper.v, at)
}

func (x amd64) storeQuad(src *value, at address) { x.f.emit("VMOVUPS %s, %s", narrowed{"X", src}, at) }

// evex encodes a 512-bit instruction of the 0F38 map that Go's assembler lacks.
// The comment is what objdump should make of it.
func evex(prefix, opcode, dst, first, second int, comment string) string {
	not := func(number, bit int) int { return ^number >> bit & 1 }
	p0 := not(dst, 3)<<7 | not(second, 4)<<6 | not(second, 3)<<5 | not(dst, 4)<<4 | 2
	p1 := (^first&15)<<3 | 4 | prefix
	p2 := 0x40 | not(first, 4)<<3
	return fmt.Sprintf("LONG $0x%02x%02x%02x62; WORD $0x%02x%02x // %s", p2, p1, p0, 0xc0|dst&7<<3|second&7, opcode, comment)
}

const prefixF3, prefixF2 = 2, 3

func (x amd64) emitEVEX(name string, prefix, opcode int, dst, first, second *value) {
	x.f.emitDeferred(func() string {
		d, a, b := dst.register(), first.register(), second.register()
		return evex(prefix, opcode, d, a, b, fmt.Sprintf("%s zmm%d, zmm%d, zmm%d", name, d, a, b))
	}, first, second, dst)
}

func (x amd64) multiplyAddPairs(sum, a, b *value) {
	x.emitEVEX("vdpbf16ps", prefixF3, 0x52, sum, a, b)
}

func (x amd64) interleaveBF16(dst, first, second *value) {
	both, order := x.f.newValue(vector), x.f.newValue(vector)
	x.emitEVEX("vcvtne2ps2bf16", prefixF2, 0x72, both, second, first)
	var words []uint32
	for i := range uint32(16) {
		words = append(words, i|(16+i)<<16)
	}
	x.f.emit("VMOVUPS constants<>+%d(SB), %s", x.f.constant(words...), order)
	x.f.emit("VPERMW %s, %s, %s", both, order, dst)
}

func (x amd64) storeBF16(src *value, at address) {
	halves := x.f.newValue(vector)
	x.f.emitDeferred(func() string {
		d, s := halves.register(), src.register()
		return evex(prefixF3, 0x72, d, 0, s, fmt.Sprintf("vcvtneps2bf16 ymm%d, zmm%d", d, s))
	}, src, halves)
	x.f.emit("VMOVUPS %s, %s", narrowed{"Y", halves}, at)
}
