package kernel

// Move names the Rows × Cols elements of Src, and where they go.
type Move struct {
	Rows, Cols int
	Dst, Src   Block
	// Starts, unless nil, gives where in Src.Data each row begins, in place of
	// its stride. Only Transpose reads it.
	Starts []int
}

// TransposeCols is how many columns the assembly transposes at a time, by Lanes rows.
const TransposeCols = 4

// Transpose sets Dst[c, r] = Src[r, c]. It touches nothing beyond the exact
// sizes, so either side may be a caller's unpadded slice.
func (k *Backend) Transpose(m *Move) {
	if k.code == nil || m.Rows < k.Lanes || m.Cols < TransposeCols {
		if k.InvalidateCache(); k.halfWidth != nil {
			k.halfWidth.Transpose(m)
		} else {
			m.transposeReference()
		}
		return
	}
	if m.Starts == nil {
		m.Src.checkBounds(m.Rows, m.Cols)
	} else {
		for _, start := range m.Starts[:m.Rows] {
			_ = m.Src.Data[start:][m.Cols-1]
		}
	}
	m.Dst.checkBounds(m.Cols, m.Rows)
	run(k, k.code.transpose[boolToInt(m.Starts != nil)], m)
}

func (m *Move) transposeReference() {
	if m.Cols == 0 {
		return
	}
	for r := range m.Rows {
		dst, stride, start := m.Dst.Data[r:], m.Dst.Stride, r*m.Src.Stride
		if m.Starts != nil {
			start = m.Starts[r]
		}
		for c, x := range m.Src.Data[start:][:m.Cols] {
			dst[c*stride] = x
		}
	}
}

// PackRowPairs packs Src[2r, c] and Src[2r+1, c] into Dst[r, c] as bfloat16. Rows is even.
func (k *Backend) PackRowPairs(m *Move) {
	if k.code == nil {
		for r := range m.Rows / 2 {
			dst, first, second := m.Dst.Row(r, m.Cols), m.Src.Row(2*r, m.Cols), m.Src.Row(2*r+1, m.Cols)
			for c := range dst {
				dst[c] = packBF16(first[c], second[c])
			}
		}
		return
	}
	m.Src.checkBounds(m.Rows, k.Pad(m.Cols))
	m.Dst.checkBounds(m.Rows/2, k.Pad(m.Cols))
	run(k, k.code.packRowPairs, m)
}

// PackColumnPairs packs Src[r, 2c] and Src[r, 2c+1] into Dst[r, c] as bfloat16. Cols is even.
func (k *Backend) PackColumnPairs(m *Move) {
	if k.code == nil {
		for r := range m.Rows {
			dst, src := m.Dst.Row(r, m.Cols/2), m.Src.Row(r, m.Cols)
			for c := range dst {
				dst[c] = packBF16(src[2*c], src[2*c+1])
			}
		}
		return
	}
	m.Src.checkBounds(m.Rows, k.Pad(m.Cols))
	m.Dst.checkBounds(m.Rows, k.Pad(m.Cols)/2)
	run(k, k.code.packColumnPairs, m)
}

// Lookup links each row of Samples to Count rows of Table. It is a product
// with a one-hot matrix, without the zeros.
type Lookup struct {
	Rows, Cols, Count int
	// Index is [Rows, Count]. The caller guarantees that each entry is a row of Table.
	Index          []int32
	Table, Samples Block
	// Base starts each of Gather's sums.
	Base []float32
	// Factors, unless nil, multiply the Count terms of each sample.
	Factors []float32
}

func (l *Lookup) checkBounds(cols int) {
	_ = l.Index[l.Rows*l.Count-1]
	l.Samples.checkBounds(l.Rows, cols)
	if l.Factors != nil {
		_ = l.Factors[l.Count-1]
	}
}

func (l *Lookup) getFactor(term int) float32 {
	if l.Factors == nil {
		return 1
	}
	return l.Factors[term]
}

// Gather sets each row of Samples to Base plus its rows of Table.
func (k *Backend) Gather(l *Lookup) {
	if k.code == nil {
		for r := range l.Rows {
			copy(l.Samples.Row(r, l.Cols), l.Base)
			for j, i := range l.Index[r*l.Count:][:l.Count] {
				addMultiple(l.Samples.Row(r, l.Cols), l.getFactor(j), l.Table.Row(int(i), l.Cols))
			}
		}
		return
	}
	l.checkBounds(k.Pad(l.Cols))
	_ = l.Base[k.Pad(l.Cols)-1]
	run(k, k.code.gather[boolToInt(l.Factors != nil)], l)
}

// Scatter adds each row of Samples to its rows of Table.
func (k *Backend) Scatter(l *Lookup) {
	if k.code == nil {
		for r := range l.Rows {
			for j, i := range l.Index[r*l.Count:][:l.Count] {
				addMultiple(l.Table.Row(int(i), l.Cols), l.getFactor(j), l.Samples.Row(r, l.Cols))
			}
		}
		return
	}
	l.checkBounds(k.Pad(l.Cols))
	run(k, k.code.scatter[boolToInt(l.Factors != nil)], l)
}

func addMultiple(sum []float32, factor float32, x []float32) {
	x = x[:len(sum)]
	for i := range sum {
		sum[i] += factor * x[i]
	}
}
