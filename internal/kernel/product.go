package kernel

import (
	"math"
	"math/bits"
)

// Prologue says what a product's sums begin as.
type Prologue int

// The prologues.
const (
	FromZero  Prologue = iota
	FromRows           // Initial.Data[m] in every column of row m: a bias
	FromBlock          // Initial, which may be C
)

// Epilogue says what happens to a product's sums before they are stored.
type Epilogue int

// The epilogues.
const (
	NoEpilogue Epilogue = iota
	Rectify             // max(sum, 0)
	Gate                // sum where Operand > 0, else 0
	Scale               // sum * Operand, which may be C
)

// Format says what each 32-bit element of a product's A and B holds.
type Format int

// The formats. BF16 and Int16 hold two values, whose two products are both added.
const (
	Float32 Format = iota
	BF16
	Int16 // see Quantization
	formatCount
)

// Supports reports whether products in a format can run.
func (k *Backend) Supports(format Format) bool {
	return format == Float32 || format == BF16 && k.BF16 || format == Int16 && k.Int16
}

// Product is C = epilogue(prologue + A·B), with C [M, N], A [M, K] and B [K, N].
//
// Each element is one chain of multiply-adds in order of k, so its value does
// not depend on M, N or how the work is partitioned.
type Product struct {
	M, N, K int
	// A is read one element at a time, so any layout will do. Element (m, k) is
	//
	//	A[m*ARow + k/Segment*ASegmentStride + k%Segment*AStep]
	//
	// A Segment of zero means all of K.
	A                                    []float32
	ARow, AStep, Segment, ASegmentStride int
	// PrefetchDistance is a hint: how far past A to start fetching the part that a later product reads.
	PrefetchDistance int
	B, C             Block
	Prologue         Prologue
	Initial          Block
	Epilogue         Epilogue
	Operand          Block
	Format           Format
	WritePrefetch    WritePrefetch

	row, col, tiles  int // the part that one call to assembly covers
	prefetchDistance int // PrefetchDistance, on the first pass through A
	segment, skip    int // Segment made positive, and how far A jumps at the end of one

	// With Int16, A·B is summed exactly, and element (m, n) is then multiplied by both scales.
	RowScales, ColumnScales []float32
	integerSums             Block // what those sums begin as, if set
}

// SuspendTo makes the product the first part of a longer one. It stores its unfinished sums in partial.
func (p *Product) SuspendTo(partial Block) { p.C, p.Epilogue, p.RowScales = partial, NoEpilogue, nil }

// ResumeFrom makes the product continue the sums that SuspendTo, or a Sparse, left in partial.
func (p *Product) ResumeFrom(partial Block) {
	if p.Format == Int16 {
		p.integerSums = partial
	} else {
		p.Prologue, p.Initial = FromBlock, partial
	}
}

// SkipRows points everything but A at the rows of C from this one on.
func (p *Product) SkipRows(row int) {
	p.C, p.Initial, p.Operand = p.C.At(row, 0), p.Initial.At(row, 0), p.Operand.At(row, 0)
	p.WritePrefetch.SkipRows(row)
	if p.integerSums = p.integerSums.At(row, 0); p.RowScales != nil {
		p.RowScales = p.RowScales[row:]
	}
}

// tile is a routine that keeps rows × some vectors of C in registers, and
// repeats that down a column of tiles.
type tile struct {
	rows int
	run  routine
}

const (
	maxTileVectors = 8
	// Assembly cannot be preempted. This many vector multiply-adds take about 50 µs.
	workPerCall = 1 << 18
)

// Multiply runs a product.
func (k *Backend) Multiply(p *Product) {
	if p.M == 0 {
		return
	}
	if k.code == nil {
		p.runReference()
		return
	}
	n := k.Pad(p.N)
	p.checkBounds(n)
	if p.segment, p.skip = p.Segment, p.ASegmentStride-p.Segment*p.AStep; p.segment == 0 {
		p.segment = p.K
	}
	byWidth := &k.code.tiles[p.Format]
	for p.col, p.prefetchDistance = 0, p.PrefetchDistance; p.col < n; p.prefetchDistance = 0 {
		vectors := min(maxTileVectors, (n-p.col)>>bits.TrailingZeros(uint(k.Lanes)))
		// The widest tiles are one row high, and are for products of one row.
		for len(byWidth[vectors]) <= boolToInt(p.M > 1) {
			vectors--
		}
		p.row = 0
		for _, t := range byWidth[vectors] {
			for p.M-p.row >= t.rows {
				p.tiles = int(uint32(p.M-p.row) / uint32(t.rows))
				if work := t.rows * vectors * p.K; p.tiles*work > workPerCall {
					p.tiles = max(1, workPerCall/work)
				}
				run(k, t.run, p)
				p.row += p.tiles * t.rows
			}
		}
		p.col += vectors * k.Lanes
	}
}

func (p *Product) checkBounds(n int) {
	if p.K > 0 {
		_ = p.A[(p.M-1)*p.ARow+p.offsetA(p.K-1)]
		p.B.checkBounds(p.K, n)
	}
	p.C.checkBounds(p.M, n)
	switch p.Prologue {
	case FromRows:
		_ = p.Initial.Data[p.M-1]
	case FromBlock:
		p.Initial.checkBounds(p.M, n)
	}
	if p.Epilogue >= Gate {
		p.Operand.checkBounds(p.M, n)
	}
	if p.RowScales != nil {
		_, _ = p.RowScales[p.M-1], p.ColumnScales[n-1]
	}
	if p.integerSums.Data != nil {
		p.integerSums.checkBounds(p.M, n)
	}
}

func (p *Product) offsetA(k int) int {
	if p.Segment == 0 || k < p.Segment {
		return k * p.AStep
	}
	return k/p.Segment*p.ASegmentStride + k%p.Segment*p.AStep
}

func (p *Product) runReference() {
	var buffer [64]float32
	for m := range p.M {
		for col := 0; col < p.N; col += len(buffer) {
			sums := buffer[:min(len(buffer), p.N-col)]
			if p.Format != Int16 {
				p.applyPrologue(sums, m, col)
			} else if clear(sums); p.integerSums.Data != nil {
				copy(sums, p.integerSums.At(m, col).Data)
			}
			for k := range p.K {
				addTerm(sums, p.A[m*p.ARow+p.offsetA(k)], p.B.At(k, col).Data, p.Format)
			}
			if p.RowScales != nil {
				p.dequantize(sums, m, col)
			}
			p.applyEpilogue(sums, m, col)
		}
	}
}

func addTerm(sums []float32, a float32, b []float32, format Format) {
	switch format {
	case Float32:
		addMultiple(sums, a, b)
	case Int16:
		addInt16Term(sums, a, b)
	default:
		a0, a1 := unpackBF16(a)
		for i := range sums {
			b0, b1 := unpackBF16(b[i])
			sums[i] = sums[i] + a1*b1 + a0*b0
		}
	}
}

func (p *Product) dequantize(sums []float32, m, col int) {
	for i, sum := range sums {
		p.applyPrologue(sums[i:i+1], m, col+i)
		sums[i] += float32(toInt32(sum)) * p.ColumnScales[col+i] * p.RowScales[m]
	}
}

func (p *Product) applyPrologue(sums []float32, m, col int) {
	switch p.Prologue {
	case FromZero:
		clear(sums)
	case FromRows:
		for i := range sums {
			sums[i] = p.Initial.Data[m]
		}
	case FromBlock:
		copy(sums, p.Initial.At(m, col).Data)
	}
}

func (p *Product) applyEpilogue(sums []float32, m, col int) {
	for i, sum := range sums {
		switch p.Epilogue {
		case Rectify:
			sum = max(sum, 0)
		case Gate:
			if p.Operand.Data[m*p.Operand.Stride+col+i] <= 0 {
				sum = 0
			}
		case Scale:
			sum *= p.Operand.Data[m*p.Operand.Stride+col+i]
		}
		p.C.Data[m*p.C.Stride+col+i] = sum
	}
}

// packBF16 rounds two numbers to bfloat16 and packs them in one word, first in the low half.
func packBF16(first, second float32) float32 {
	return math.Float32frombits(bfloat16(first) | bfloat16(second)<<16)
}

func unpackBF16(word float32) (first, second float32) {
	bits := math.Float32bits(word)
	return math.Float32frombits(bits << 16), math.Float32frombits(bits &^ 0xffff)
}

// bfloat16 keeps the top half of x, rounding to nearest even.
func bfloat16(x float32) uint32 {
	bits := math.Float32bits(x)
	if x != x {
		return bits>>16 | 0x40
	}
	return (bits + 0x7fff + bits>>16&1) >> 16
}
