package nn

import "github.com/lamina/lamina/internal/kernel"

// A ReLU zeroes half of a layer's outputs or more, and their deltas with them. The
// products here skip those terms and keep the order of the rest, so whether one
// is used never changes a result. They work transposed, a band of C's rows along
// the vectors, since each column of B has its zeros at different indexes.

// bandVectors is enough sums in flight to hide a multiply-add's latency.
const bandVectors = 8

// sparseProduct is a product with what it needs to skip the zeros of B.
type sparseProduct struct {
	kernel.Product
	nonzeroMasks []uint32  // [K / kernel.MaskRows, maxPanelWidth]
	sums         []float32 // [N, rows of the band]
}

// leftOperand is the A of a product: a matrix in an arena, or its transpose if rowMajor is false.
type leftOperand struct {
	*panelMatrix
	arena    []float32
	rowMajor bool
}

// maxBandRows is the maximum number of rows in a band. The last band absorbs a short remainder.
func (l *layout) maxBandRows() int { return kernel.MaxSparseVectors * l.k.Lanes }

// nextBandRows returns how many of the rows that are left go in the next band.
func (l *layout) nextBandRows(left int) int {
	if left <= l.maxBandRows() {
		return left
	}
	return bandVectors * l.k.Lanes
}

// breakEvenDensity returns the maximum fraction of nonzero elements in B at which skipping zeros is
// faster, when cols columns of B share each block of A. It is a variable for tests.
var breakEvenDensity = func(k *kernel.Backend, format kernel.Format, m, depth, cols int, transposes bool) float32 {
	// Costs in the time of a dense product's multiply-add, fitted to timings of random shapes.
	const (
		perTerm      = 1.35
		perBlock     = 60 // per column and band, to reload the sums
		perSum       = 13 // per vector, to transpose it back and apply the epilogue
		perTranspose = 8  // of a vector of A
		perMask      = 6  // of a vector of B
	)
	vectors := k.Pad(m) / k.Lanes
	bands := max(1, ceilDiv(vectors-kernel.MaxSparseVectors, bandVectors)+1)
	overhead := float32(perBlock*bands*ceilDiv(depth, kernel.SparseDepth)+perSum*vectors)/float32(depth) + perMask/float32(k.Lanes)
	if transposes {
		overhead += float32(perTranspose*vectors) / float32(cols)
	}
	termCost := float32(perTerm)
	if format == kernel.Int16 { // whose dense multiply-add takes two instructions
		termCost, overhead = 1.05, 0.7*overhead
	}
	return (float32(m)/float32(k.Lanes) - overhead) / (termCost * float32(vectors))
}

// shouldSkipZeros estimates the density of a product's B from its first rows, and compares it with
// breakEvenDensity.
func (p *pass) shouldSkipZeros(product *kernel.Product, m, cols int, transposes bool, masks []uint32) bool {
	// Below this, counting costs more than skipping is likely to save. Pairs are less often zero.
	minDensity := [...]float32{kernel.Float32: 0.4, kernel.BF16: 0.4, kernel.Int16: 0.5}[product.Format]
	limit := breakEvenDensity(p.k, product.Format, m, product.K, cols, transposes)
	if limit < minDensity {
		return false
	}
	rows := min(product.K, kernel.MaskRows)
	nonzero := p.k.CountNonzero(&kernel.NonzeroMask{Rows: rows, Cols: product.N, Src: product.B, Masks: masks})
	return float32(nonzero) <= limit*float32(rows*product.N)
}

func maskWordCount(depth int) int {
	return roundUp(depth, kernel.SparseDepth) / kernel.MaskRows * maxPanelWidth
}

func (p *pass) maskNonzeros(s *sparseProduct) {
	masks := s.nonzeroMasks[:maskWordCount(s.K)]
	for k := 0; k < s.K; k, masks = k+kernel.MaskRows, masks[maxPanelWidth:] {
		p.k.MaskNonzero(&kernel.NonzeroMask{Rows: min(kernel.MaskRows, s.K-k), Cols: s.N, Src: s.B.At(k, 0), Masks: masks})
	}
	clear(masks)
}

// multiplySparse is multiply for a B that may be mostly zeros. It returns false, having done nothing, if B
// is too dense.
func (p *panelPass) multiplySparse(product *kernel.Product, a leftOperand) bool {
	products := p.sparse[:1]
	s := &products[0]
	if p.keepsZeros || !p.shouldSkipZeros(product, product.M, product.N, a.rowMajor, s.nonzeroMasks) {
		return false
	}
	p.hasSkippedZeros = true
	if s.Product = *product; p.multithreaded && !s.WritePrefetch.IsSet() {
		s.WritePrefetch = kernel.NewWritePrefetch(s.M, s.C.Rows(s.M)) // storeBand writes C in one burst
	}
	p.maskNonzeros(s)
	for first, rows := 0, 0; first < product.M; first += rows {
		if rows = p.nextBandRows(product.M - first); first > 0 {
			s.SkipRows(bandVectors * p.k.Lanes)
		}
		p.multiplyBand(p.scratch, products, a, first, rows)
		s.M = rows
		p.storeBand(p.scratch, s, 0, rows)
	}
	return true
}

// multiplyBand computes the sums of products that share A, for its rows from first to first+rows. Each
// product's Initial starts at row first.
func (p *pass) multiplyBand(w *scratch, products []sparseProduct, a leftOperand, first, rows int) {
	stride, depth := p.k.Pad(rows), products[0].K
	if rows < stride {
		clear(w.block[:kernel.SparseDepth*stride])
	}
	for k := 0; k < depth; k += kernel.SparseDepth {
		block := kernel.Sparse{N: rows, K: min(kernel.SparseDepth, depth-k), Format: products[0].Format}
		block.B = p.loadBlock(w, a, first, rows, k, block.K)
		if k+block.K < depth {
			block.Next = a.prefetchRegion(first, k+block.K)
		} else {
			block.Next = a.prefetchRegion(first+rows, 0)
		}
		for i := range products {
			s := &products[i]
			masks := s.nonzeroMasks[k/kernel.MaskRows*maxPanelWidth:]
			block.M, block.A, block.Low, block.High = s.N, s.B.At(k, 0), masks, masks[maxPanelWidth:]
			block.C = kernel.Block{Data: s.sums, Stride: stride}
			switch block.Initial = block.C; {
			case k > 0:
			case s.Prologue == kernel.FromZero || s.Format == kernel.Int16: // storeBand adds its prologue
				block.Initial = kernel.Block{Data: p.values[p.zeros:]}
			case s.Prologue == kernel.FromRows:
				block.Initial = kernel.Block{Data: s.Initial.Data}
			default:
				p.k.Transpose(&kernel.Move{Rows: rows, Cols: s.N, Dst: block.C, Src: s.Initial})
			}
			if s.WritePrefetch.IsSet() {
				block.WritePrefetch = s.WritePrefetch.SliceRows(rows*k/depth, rows*(k+block.K)/depth, s.N)
			}
			p.k.MultiplySparse(&block)
		}
	}
}

// loadBlock returns the transpose of a block of A: in place if it is stored so, or else as a copy.
func (p *pass) loadBlock(w *scratch, a leftOperand, first, rows, k, depth int) kernel.Panels {
	if col := first % a.width; !a.rowMajor && (col+rows <= a.width || col == 0 && a.width == kernel.SparsePanel) {
		return kernel.Panels{Block: a.block(a.arena, first/a.width, k).At(0, col), PanelStride: a.panelStride}
	}
	copied := kernel.Block{Data: w.block, Stride: p.k.Pad(rows)}
	gridRow, gridCol, cols := k, first, rows
	if a.rowMajor {
		gridRow, gridCol, cols = first, k, depth
	}
	for done, n := 0, 0; done < cols; done += n {
		panel, col := (gridCol+done)/a.width, (gridCol+done)%a.width
		src := a.block(a.arena, panel, gridRow).At(0, col)
		if n = min(a.width-col, cols-done); a.rowMajor {
			p.k.Transpose(&kernel.Move{Rows: rows, Cols: n, Dst: copied.At(done, 0), Src: src})
		} else {
			p.k.Activate(&kernel.Activation{Rows: depth, Cols: n, Kind: kernel.Identity, Out: copied.At(0, done), In: src})
		}
	}
	return kernel.Panels{Block: copied, PanelStride: kernel.SparsePanel}
}

// prefetchRegion returns approximately the memory that loadBlock will read for a block.
func (a leftOperand) prefetchRegion(first, k int) kernel.Panels {
	start, jump := a.rowOffset(first/a.width, k), a.panelStride
	if a.rowMajor {
		if start = a.rowOffset(k/a.width, first); a.width > kernel.SparseDepth/2 {
			jump = kernel.SparseDepth * kernel.SparsePanel
		}
	}
	return kernel.Panels{Block: kernel.Block{Data: a.arena[min(start, len(a.arena)-1):], Stride: kernel.SparsePanel}, PanelStride: jump}
}

// storeBand applies the epilogue to M rows of a band's sums, starting at row, and writes them to C.
func (p *pass) storeBand(w *scratch, s *sparseProduct, row, band int) {
	m := kernel.Move{Rows: s.N, Cols: s.M, Dst: s.C, Src: kernel.Block{Data: s.sums[row:], Stride: p.k.Pad(band)}}
	if s.Epilogue == kernel.NoEpilogue && s.Format != kernel.Int16 {
		p.k.Transpose(&m)
		return
	}
	m.Dst.Data = w.block // Operand may alias C
	p.k.Transpose(&m)
	rest := s.Product
	rest.K, rest.WritePrefetch = 0, kernel.WritePrefetch{}
	rest.ResumeFrom(m.Dst)
	p.k.Multiply(&rest)
}
