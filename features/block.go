package features

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"math"
	"math/bits"
	"slices"

	"github.com/lamina/lamina/internal/ngram"
)

// A Block holds parsed rows in row-major slices. A slice is empty if the rows have no such field.
type Block struct {
	RowCount int
	Numbers  []float64 // [Rows, number slots]; NaN is missing
	Levels   []int32   // [Rows, categories]: an index in Column.Levels, MissingLevel or UnseenLevel
	Texts    []string  // [Rows, text slots]; "" is missing
	Pixels   []byte    // [Rows, height, width, channels]
	Targets  []float64 // [Rows, targets]: a number, a class index or UnseenLevel; NaN is missing
	Weights  []float64
	Groups   []uint64 // a hash of each row's group
	Times    []float64
}

// NewBlock returns a block of rowCount rows in which every input is missing.
func (s *Schema) NewBlock(rowCount int) *Block {
	b := &Block{Pixels: make([]byte, rowCount*s.pixelCount)}
	s.resize(b, rowCount, optionalFields{})
	fill(b.Numbers, math.NaN())
	fill(b.Levels, MissingLevel)
	return b
}

// optionalFields lists what a block holds besides inputs.
type optionalFields struct{ targets, weights, groups, times bool }

// resize sizes every slice of b except Pixels for the given row count, reusing its buffers.
func (s *Schema) resize(b *Block, rows int, optional optionalFields) {
	sizeIf := func(present bool, n int) int {
		if present {
			return n
		}
		return 0
	}
	b.RowCount = rows
	b.Numbers = resizeSlice(b.Numbers, rows*s.numberSlotCount)
	b.Levels = resizeSlice(b.Levels, rows*s.levelSlotCount)
	b.Texts = resizeSlice(b.Texts, rows*s.textSlotCount)
	b.Targets = resizeSlice(b.Targets, sizeIf(optional.targets, rows*len(s.targets)))
	b.Weights = resizeSlice(b.Weights, sizeIf(optional.weights, rows))
	b.Groups = resizeSlice(b.Groups, sizeIf(optional.groups, rows))
	b.Times = resizeSlice(b.Times, sizeIf(optional.times, rows))
}

// resizeSlice returns a slice of length n with undefined contents, reusing s if it has the
// capacity.
func resizeSlice[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	return make([]T, n)
}

func fill[T any](s []T, v T) {
	for i := range s {
		s[i] = v
	}
}

// sliceRow returns one row of a row-major matrix with the given row count.
func sliceRow[T any](s []T, row, rows int) []T {
	width := len(s) / rows
	return s[row*width : (row+1)*width]
}

// Hash returns a hash of a row's inputs that is the same on every run and machine.
func (b *Block) Hash(row int) uint64 {
	h := mixNumbers(0, sliceRow(b.Numbers, row, b.RowCount))
	for _, level := range sliceRow(b.Levels, row, b.RowCount) {
		h = mix(h, uint64(level))
	}
	for _, text := range sliceRow(b.Texts, row, b.RowCount) {
		h = mix(h, ngram.HashText(text))
	}
	return mixBytes(h, sliceRow(b.Pixels, row, b.RowCount))
}

// mix combines a hash with a word by multiplying and XORing the halves of the 128-bit product.
func mix(h, word uint64) uint64 {
	high, low := bits.Mul64(h^word^0x9e3779b97f4a7c15, 0xd1342543de82ef95)
	high, low = bits.Mul64(high^low, 0xda942042e4dd58b5)
	return high ^ low
}

func mixNumbers(h uint64, values []float64) uint64 {
	for _, v := range values {
		word := math.Float64bits(v + 0) // normalizes negative zero
		if math.IsNaN(v) {
			word = math.MaxUint64
		}
		h = mix(h, word)
	}
	return h
}

func mixBytes(h uint64, data []byte) uint64 {
	for ; len(data) >= 8; data = data[8:] {
		h = mix(h, binary.LittleEndian.Uint64(data))
	}
	for _, c := range data {
		h = mix(h, uint64(c))
	}
	return h
}

// A Digest hashes parsed rows in order, independently of block boundaries. It skips rows with no
// target value, as Read does. The zero value is ready to use.
type Digest struct {
	sum  hash.Hash
	rows []byte
}

// Add hashes the rows of b.
func (d *Digest) Add(b *Block) {
	if d.sum == nil {
		d.sum = sha256.New()
	}
	d.rows = d.rows[:0]
	for row := range b.RowCount {
		targets := sliceRow(b.Targets, row, b.RowCount)
		if areAllMissing(targets) {
			continue
		}
		h := mixNumbers(b.Hash(row), targets)
		h = mixNumbers(h, sliceRow(b.Weights, row, b.RowCount))
		h = mixNumbers(h, sliceRow(b.Times, row, b.RowCount))
		for _, group := range sliceRow(b.Groups, row, b.RowCount) {
			h = mix(h, group)
		}
		d.rows = binary.LittleEndian.AppendUint64(d.rows, h)
	}
	d.sum.Write(d.rows)
}

// Sum returns the hash of the rows so far.
func (d *Digest) Sum() [32]byte {
	d.Add(&Block{})
	return [32]byte(d.sum.Sum(nil))
}

// areAllMissing reports whether targets is not empty and holds only NaN.
func areAllMissing(targets []float64) bool {
	return len(targets) > 0 && !slices.ContainsFunc(targets, func(v float64) bool { return !math.IsNaN(v) })
}
