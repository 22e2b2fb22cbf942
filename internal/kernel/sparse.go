package kernel

import (
	"math"
	"math/bits"
)

const (
	// MaskRows is how many rows of a matrix one row of masks covers: a bit each.
	MaskRows = 32
	// SparseDepth is the most terms that a Sparse adds to a sum.
	SparseDepth = 2 * MaskRows
	// SparsePanel is how many adjacent columns of B a Sparse expects.
	SparsePanel = 64
	// MaxSparseVectors is the most vectors in a row of a Sparse's C.
	MaxSparseVectors = 10
)

// NonzeroMask records which of the Rows × Cols elements of Src are not zero.
type NonzeroMask struct {
	Rows, Cols int // at most MaskRows rows
	Src        Block
	// Masks has a word for each column, whose bit r stands for row r.
	Masks []uint32
}

// MaskNonzero runs a NonzeroMask.
func (k *Backend) MaskNonzero(m *NonzeroMask) {
	if k.code == nil {
		clear(m.Masks[:m.Cols])
		for r := range m.Rows {
			for c, x := range m.Src.Row(r, m.Cols) {
				m.Masks[c] |= uint32(boolToInt(math.Float32bits(x)<<1 != 0)) << r
			}
		}
		return
	}
	m.Src.checkBounds(m.Rows, k.Pad(m.Cols))
	_ = m.Masks[k.Pad(m.Cols)-1]
	run(k, k.code.maskNonzero, m)
}

// CountNonzero is MaskNonzero, and returns how many elements are not zero.
func (k *Backend) CountNonzero(m *NonzeroMask) (count int) {
	k.InvalidateCache()
	k.MaskNonzero(m)
	for _, word := range m.Masks[:m.Cols] {
		count += bits.OnesCount32(word)
	}
	return count
}

// Sparse is C = Initial + Aᵀ·B without the zeros of A, for C [M, N], A [K, M] and B [K, N].
// The terms that remain are added in the order of a Product, so the sums are the same.
//
// Every multiply-add loads its own part of B. That keeps pace only while B is in
// the first-level cache, which is why K and N are small.
type Sparse struct {
	M, N, K int
	A       Block
	// Low and High are the masks of A's first MaskRows rows and of the rest.
	Low, High []uint32
	// B is in panels SparsePanel wide.
	B          Panels
	Initial, C Block
	Format     Format // with Int16, Initial and C hold int32 sums
	// Next is a hint: M rows of two panels are fetched for a later product.
	Next          Panels
	WritePrefetch WritePrefetch
}

// MultiplySparse runs a Sparse.
func (k *Backend) MultiplySparse(s *Sparse) {
	if k.code == nil {
		s.runReference()
		return
	}
	n := k.Pad(s.N)
	s.A.checkBounds(s.K, s.M)
	s.Initial.checkBounds(s.M, n)
	s.C.checkBounds(s.M, n)
	_, _, _ = s.Low[s.M-1], s.High[s.M-1], s.B.Data[s.B.offset(s.K-1, n-1, SparsePanel)]
	run(k, k.code.sparse[s.Format][n/k.Lanes], s)
}

func (s *Sparse) runReference() {
	for m := range s.M {
		copy(s.C.Row(m, s.N), s.Initial.Row(m, s.N))
		for masks := uint64(s.Low[m]) | uint64(s.High[m])<<MaskRows; masks != 0; masks &= masks - 1 {
			k := bits.TrailingZeros64(masks)
			for col := 0; col < s.N; col += SparsePanel {
				sums := s.C.At(m, col).Data[:min(SparsePanel, s.N-col)]
				addTerm(sums, s.A.Data[k*s.A.Stride+m], s.B.Data[s.B.offset(k, col, SparsePanel):], s.Format)
			}
		}
	}
}
