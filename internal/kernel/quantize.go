package kernel

import "math"

const (
	// QuantizedNorm is the Euclidean norm that each vector is scaled to before it is rounded. Every element then
	// fits in an int16 and, by the Cauchy-Schwarz inequality, every dot product of two in an int32.
	QuantizedNorm = math.MaxInt16
	// minSquaredNorm keeps a scale, and the product of two, a normal number.
	minSquaredNorm = 1e-24
	// QuantizeRowCount is how many rows QuantizeRows takes at a time, and so its minimum.
	QuantizeRowCount = 4
)

// Quantization rounds the rows or the columns of Src to int16, as operands of a Product. An element
// is its integer times the scale of its row or column. A vector that is not finite gets a scale that is not.
type Quantization struct {
	Rows, Cols int // Cols is whole vectors
	Src        Panels
	PanelWidth int
	Dst        Block
	Scales     []float32
}

// QuantizeColumns gives each column of one panel a scale, and packs Src[2r, c] and Src[2r+1, c]
// into Dst[r, c]. Rows is even.
func (k *Backend) QuantizeColumns(q *Quantization) {
	if k.code == nil {
		for c := range q.Cols {
			element := func(r int) float32 { return q.Src.Data[r*q.Src.Stride+c] }
			q.Scales[c] = quantizeVector(q.Rows, element, q.Dst.At(0, c))
		}
		return
	}
	q.Src.checkBounds(q.Rows, q.Cols)
	q.Dst.checkBounds(q.Rows/2, q.Cols)
	_ = q.Scales[q.Cols-1]
	run(k, k.code.quantizeColumns, q)
}

// QuantizeRows gives each row a scale, over all panels, and packs Src[r, 2c] and Src[r, 2c+1] into
// Dst[r, c]. The result does not depend on PanelWidth.
func (k *Backend) QuantizeRows(q *Quantization) {
	if k.code == nil {
		for r := range q.Rows {
			element := func(c int) float32 { return q.Src.Data[q.Src.offset(r, c, q.PanelWidth)] }
			q.Scales[r] = quantizeVector(q.Cols, element, Block{q.Dst.At(r, 0).Data, 1})
		}
		return
	}
	q.Dst.checkBounds(q.Rows, q.Cols/2)
	_, _, _ = q.Scales[q.Rows-QuantizeRowCount], q.Scales[q.Rows-1], q.Src.Data[q.Src.offset(q.Rows-1, q.Cols-1, q.PanelWidth)]
	run(k, k.code.quantizeRows, q)
}

// quantizeVector writes length elements, in pairs, down the first column of dst.
func quantizeVector(length int, element func(i int) float32, dst Block) (scale float32) {
	var squaredNorm float32
	for i := range length {
		squaredNorm += element(i) * element(i)
	}
	scale = float32(math.Sqrt(float64(squaredNorm+minSquaredNorm))) * (1.0 / QuantizedNorm)
	round := func(i int) int16 { return int16(math.RoundToEven(float64(element(i)) * float64(1/scale))) }
	for i := 0; i < length; i += 2 {
		dst.Data[i/2*dst.Stride] = PackInt16(round(i), round(i+1))
	}
	return scale
}

// PackInt16 packs two integers in one word, first in the low half.
func PackInt16(first, second int16) float32 {
	return math.Float32frombits(uint32(uint16(first)) | uint32(second)<<16)
}

// addInt16Term is addTerm for pairs of int16. Each sum holds the bits of an int32.
func addInt16Term(sums []float32, a float32, b []float32) {
	for i, sum := range sums {
		x, y := toInt32(a), toInt32(b[i])
		sums[i] = math.Float32frombits(uint32(toInt32(sum) + int32(int16(x))*int32(int16(y)) + (x>>16)*(y>>16)))
	}
}

func toInt32(word float32) int32 { return int32(math.Float32bits(word)) }
