package main

import (
	"fmt"
	"math/bits"
	"strings"
)

var neon = &target{
	name: "neon", lanes: 4, formats: []operandFormat{float32Format}, rowsPerPointer: 2, maskClass: vector,
	tiles: map[int][]int{8: {1}, 4: {6, 4, 2, 1}, 3: {8, 4, 2, 1}, 2: {8, 4, 2, 1}, 1: {8, 4, 2, 1}},
	// R18 and R27 on belong to the platform and to Go. R25 points at the
	// constants, and R26 and V31 are for the emitter's own use.
	registers: map[class][]int{integer: append(listRange(0, 18), listRange(19, 25)...), vector: listRange(0, scratchVector)},
	nameOf: func(c class, number int) string {
		return fmt.Sprint(map[class]string{integer: "R", vector: "F"}[c], number)
	},
	dispatch: `TEXT ·call(SB), NOSPLIT, $0-16
	MOVD r+0(FP), R1
	MOVD args+8(FP), R0
	MOVD $routines<>(SB), R2
	MOVD (R2)(R1<<3), R1
	JMP (R1)
`,
	newEmitter: func(f *function) emitter { return arm64{f} },
}

const scratchVector = 31

type arm64 struct{ f *function }

// neonFormats has an instruction for each opcode. Its arguments are the register numbers of the
// destination and then the sources, which Go's assembler lists in reverse.
var neonFormats = map[opcode]string{
	opAdd: neonBinary("VFADD", "S4"), opSub: neonBinary("VFSUB", "S4"),
	opMul: neonBinary("VFMUL", "S4"), opDiv: neonBinary("VFDIV", "S4"),
	opMax: neonBinary("VFMAX", "S4"), opMin: neonBinary("VFMIN", "S4"),
	opAnd: neonBinary("VAND", "B16"), opXor: neonBinary("VEOR", "B16"),
	opAddInt: neonBinary("VADD", "S4"), opSubInt: neonBinary("VSUB", "S4"), opMulInt: neonBinary("VMUL", "S4"),
	opAddWide: neonBinary("VFADD", "D2"), opSubWide: neonBinary("VFSUB", "D2"), opMulWide: neonBinary("VFMUL", "D2"),
	opMaxWide: neonBinary("VFMAX", "D2"), opMinWide: neonBinary("VFMIN", "D2"),
	opZipLow: neonBinary("VZIP1", "S4"), opZipHigh: neonBinary("VZIP2", "S4"),
	opZipLow2: neonBinary("VZIP1", "D2"), opZipHigh2: neonBinary("VZIP2", "D2"),
	opSqrt: neonUnary("VFSQRT"), opRound: neonUnary("VFRINTN"), opToFloat: neonUnary("VSCVTF"),
}

func neonBinary(mnemonic, arrangement string) string {
	return mnemonic + strings.ReplaceAll(" V%[3]d.T, V%[2]d.T, V%[1]d.T\n", "T", arrangement)
}

func neonUnary(mnemonic string) string { return mnemonic + " V%[2]d.S4, V%[1]d.S4\n" }

// formatNEON fills in the registers of an instruction: the destination, then the sources.
func formatNEON(format string, registers ...int) string {
	word, isRaw := rawEncodings[format]
	var numbers []any
	for i, register := range registers {
		word |= register << []int{0, 5, 16}[i]
		numbers = append(numbers, register)
	}
	return textIf(isRaw, fmt.Sprintf("WORD $0x%08x // ", word)) + fmt.Sprintf(format, numbers...)
}

// The two instructions that Go's assembler lacks, in objdump's syntax.
const (
	multiplyAddByElement = "fmla v%d.4s, v%d.4s, v%d.s[0]\n"
	zeroIdiom            = "movi v%d.2d, #0x0\n"
)

var rawEncodings = map[string]int{multiplyAddByElement: 0x4f801000, zeroIdiom: 0x6f00e400}

func moveVector(dst, src int) string {
	return textIf(dst != src, fmt.Sprintf("VMOV V%d.B16, V%d.B16\n", src, dst))
}

func (x arm64) encode(format string, operands ...*value) {
	x.f.emitDeferred(func() string {
		var registers []int
		for _, v := range operands {
			registers = append(registers, v.register())
		}
		return formatNEON(format, registers...)
	}, operands...)
}

// inPlace emits an instruction that overwrites its operand first.
func (x arm64) inPlace(format string, dst, first, a, b *value) {
	x.f.emitDeferred(func() string {
		work := dst.register()
		if work != first.register() && (work == a.register() || work == b.register()) {
			work = scratchVector
		}
		return moveVector(work, first.register()) + formatNEON(format, work, a.register(), b.register()) + moveVector(dst.register(), work)
	}, first, a, b, dst).keep = []*value{a, b}
}

func (x arm64) enter() { x.f.emit("MOVD $constants<>(SB), R25") }
func (x arm64) leave() { x.f.emit("RET") }

func (x arm64) binary(op opcode, dst, a, b *value) { x.encode(neonFormats[op], dst, a, b) }

func (x arm64) unary(op opcode, dst, a *value) {
	if op == opMove {
		x.f.emitDeferred(func() string { return moveVector(dst.register(), a.register()) }, a, dst)
		return
	}
	x.encode(neonFormats[op], dst, a)
}

func (x arm64) shift(op opcode, dst, a *value, bits int) {
	mnemonic := map[opcode]string{opShiftLeft: "VSHL", opShiftRight: "VUSHR"}[op]
	x.encode(neonUnary(fmt.Sprintf("%s $%d,", mnemonic, bits)), dst, a)
}

func (x arm64) multiplyAdd(dst, a, b, c *value) {
	format := neonBinary("VFMLA", "S4")
	if b.firstLane {
		format = multiplyAddByElement
	}
	x.inPlace(format, dst, c, a, b)
}

func (x arm64) multiplyAddFrom(sum *value, a address, b *value) {
	x.multiplyAdd(sum, x.f.load(a, 1)[0], b, sum)
}

func (x arm64) compare(mask, a, b *value) { x.encode(neonBinary("VFCMGT", "S4"), mask, b, a) }

func (x arm64) blend(dst, mask, yes, no *value) {
	x.inPlace(neonBinary("VBSL", "B16"), dst, mask, yes, no)
}

func (x arm64) swapLanes(dst, a *value, distance int) {
	if distance == 1 {
		x.encode(neonUnary("VREV64"), dst, a)
		return
	}
	x.encode(neonBinary("VEXT $8,", "B16"), dst, a, a)
}

func (x arm64) fill(dst *value, bits uint32) {
	if bits == 0 {
		x.encode(zeroIdiom, dst)
		return
	}
	x.f.emit("FMOVQ %d(R25), %s", x.f.constant(bits, bits, bits, bits), dst)
}

func (x arm64) narrow(dst, low, high *value) {
	x.encode("VFCVTN V%[2]d.D2, V%[1]d.S2", dst, low)
	x.encode("VFCVTN2 V%[2]d.D2, V%[1]d.S4", dst, high)
}

// access emits a load or store, whose format takes the address and then v.
// An index is first added into the scratch register.
func (x arm64) access(format string, at address, v *value) {
	if at.index == nil {
		x.f.emit(format, at, v)
		return
	}
	x.f.emit("ADD %s<<%d, %s, R26", at.index, bits.TrailingZeros(uint(at.scale)), at.base)
	x.f.emit(format, fmt.Sprintf("%d(R26)", at.offset), v)
}

func (x arm64) loadVector(dst *value, at address)      { x.access("FMOVQ %s, %s", at, dst) }
func (x arm64) loadQuad(dst *value, at address, _ int) { x.loadVector(dst, at) }
func (x arm64) storeVector(src *value, at address)     { x.access("FMOVQ %[2]s, %[1]s", at, src) }
func (x arm64) storeLane(src *value, at address)       { x.access("FMOVS %[2]s, %[1]s", at, src) }
func (x arm64) prefetchForWrite(line *value)           { x.f.emit("PRFM (%s), PSTL1KEEP", line) }
func (x arm64) prefetch(at address)                    { x.access("PRFM %[1]s, PLDL2KEEP", at, at.base) }

func (x arm64) loadFactor(dst *value, at address) {
	dst.firstLane = true
	if at.index != nil && at.scale == 1 && at.offset == 0 {
		x.f.emit("FMOVS (%s)(%s), %s", at.base, at.index, dst)
		return
	}
	x.access("FMOVS %s, %s", at, dst)
}

func (x arm64) loadSplat(dst *value, at address) {
	lane := x.f.newValue(vector)
	x.loadFactor(lane, at)
	x.encode("VDUP V%[2]d.S[0], V%[1]d.S4", dst, lane)
}

func (x arm64) loadInt(dst *value, at address)    { x.access("MOVD %s, %s", at, dst) }
func (x arm64) loadUint32(dst *value, at address) { x.access("MOVWU %s, %s", at, dst) }
func (x arm64) setInt(dst *value, n any)          { x.f.emit("MOVD %s, %s", immediate(n), dst) }
func (x arm64) subInt(dst, n *value)              { x.f.emit("SUB %s, %s", n, dst) }

func (x arm64) addInt(dst *value, n any) {
	if n != 0 {
		x.f.emit("ADD %s, %s", immediate(n), dst)
	}
}

func (x arm64) addScaled(dst, n *value, scale int) {
	x.f.emit("ADD %s<<%d, %s, %[3]s", n, bits.TrailingZeros(uint(scale)), dst)
}

func (x arm64) mulInt(dst *value, n any) {
	if n, ok := n.(int); ok && bits.OnesCount(uint(n)) == 1 {
		x.f.emit("LSL $%d, %s", bits.TrailingZeros(uint(n)), dst)
		return
	}
	x.f.emit("MOVD %s, R26\nMUL R26, %s", immediate(n), dst)
}

func (x arm64) takeLowestBit(number, word *value) {
	x.f.emit("RBIT %s, %s\nCLZ %[2]s, %[2]s", word, number)
	x.f.emit("SUB $1, %s, R26\nAND R26, %[1]s", word)
}

func (x arm64) branch(a *value, r relation, b any, label string) {
	x.f.emit("CMP %s, %s\nB%s %s", immediate(b), a, conditions[r], label)
}

func (x arm64) withFlushToZero(body func()) {
	mode := x.f.newValue(integer)
	x.f.emit("MRS FPCR, %s\nORR $0x1000000, %[1]s, R26\nMSR R26, FPCR", mode)
	body()
	x.f.emit("MSR %s, FPCR", mode)
}
