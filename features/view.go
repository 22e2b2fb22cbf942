package features

import (
	"math/bits"
	"slices"
	"sort"

	"github.com/lamina/lamina/nn"
)

// A View provides a subset of a table's rows to a trainer, encoded. It implements fit.Data and is
// not safe for concurrent use.
//
// A view that is small relative to the memory limit encodes all its rows once. A larger one
// encodes each window when it is staged. Pixels remain bytes until Fill.
type View struct {
	data         *Data
	encoder      *Encoder
	transform    *Transform
	imageEncoder *imageEncoder
	outOfFold    *OutOfFoldStatistics
	maskedSlots  []int // see MaskPhraseLevels
	maskSeed     uint64
	rows         rowSet
	tokenBytes   int  // of a row
	fullyCached  bool // the window holds every row

	window  nn.Batch // without pixels
	spans   []span   // what the window holds, in ascending order
	sources []int32  // each window row's index in the table, for pixels in memory
	pixels  []byte   // each window row's pixels, for a table on disk

	block    Block
	deferred deferredRows
	records  []float64
	scratch  scratch
}

// A span is a range of a view's rows and its offset in the window.
type span struct{ start, end, offset int }

// NewView returns a view of the rows for which include is true, or of all rows if include is nil.
func (d *Data) NewView(e *Encoder, include func(row int) bool, a Augment) *View {
	v := &View{data: d, encoder: e, transform: e.NewTransform(d.Schema), rows: newRowSet(d.RowCount, include), tokenBytes: d.estimateTokenBytes(e)}
	if e.Image != nil {
		v.imageEncoder = newImageEncoder(e.Image, a)
	}
	return v
}

// RowCount returns the number of rows.
func (v *View) RowCount() int { return v.rows.size }

// RowBytes returns the size of an encoded row.
func (v *View) RowBytes() int {
	e := v.encoder
	return 4*(len(e.Numbers)+len(e.Categories)+len(e.Targets)+len(v.data.layout.weight)) + e.Image.PixelCount() + v.tokenBytes
}

// Stage makes the rows in these half-open spans ready for Fill.
func (v *View) Stage(spans [][2]int) error {
	if v.fullyCached {
		return nil
	}
	rowBytes := v.RowBytes()
	if v.data.pixels.file == nil {
		rowBytes -= v.encoder.Image.PixelCount()
	}
	if int64(v.RowCount())*int64(rowBytes) <= v.data.memory/64 {
		spans = [][2]int{{0, v.RowCount()}}
	}
	v.spans = v.spans[:0]
	for _, s := range spans {
		if s[0] < s[1] {
			v.spans = append(v.spans, span{start: s[0], end: s[1]})
		}
	}
	slices.SortFunc(v.spans, func(a, b span) int { return a.start - b.start })
	rows := 0
	for i, s := range v.spans {
		v.spans[i].offset, rows = rows, rows+s.end-s.start
	}
	e, d := v.encoder, v.data
	e.resize(&v.window, rows, len(e.Numbers), len(e.Targets) > 0, len(d.layout.weight) > 0)
	v.window.Tokens.Reset()
	if v.imageEncoder != nil && d.pixels.file == nil {
		v.sources = resizeSlice(v.sources, rows)
	} else if v.imageEncoder != nil {
		v.pixels = resizeSlice(v.pixels, rows*d.pixels.width)
	}
	for _, s := range v.spans {
		if err := v.encode(s); err != nil {
			return err
		}
	}
	v.fullyCached = rows == v.RowCount()
	return nil
}

// encode fills a span's part of the window.
func (v *View) encode(s span) error {
	const stepBytes = 32 << 10 // so that records are still in cache when they are encoded
	d := v.data
	step := max(1, stepBytes/max(8, d.records.rowBytes()))
	at, end := s.offset, v.rows.selectRow(s.end-1)+1
	for first := v.rows.selectRow(s.start); first < end; first += step {
		n := min(step, end-first)
		if !v.rows.mayContainAny(first, first+n) {
			continue
		}
		records, err := d.records.read(first, n, &v.records)
		if err != nil {
			return err
		}
		for row := first; row < first+n; row++ {
			start := row
			for row < first+n && v.rows.contains(row) {
				row++
			}
			if row == start {
				continue
			}
			if err := v.encodeRun(records[(start-first)*d.records.width:], start, row-start, at); err != nil {
				return err
			}
			at += row - start
		}
	}
	return nil
}

// encodeRun encodes consecutive table rows into the window, starting at row offset.
func (v *View) encodeRun(records []float64, first, rows, at int) error {
	if err := v.data.decode(records, rows, &v.block); err != nil {
		return err
	}
	v.maskLevels(first)
	v.transform.appendTokens(&v.block, 0, rows, &v.window.Tokens)
	v.transform.putRows(rowRange{Block: &v.block, count: rows, outOfFold: v.outOfFold, tableRow: first}, &v.window, at, &v.scratch)
	for i := 0; i < rows && v.imageEncoder != nil; i++ {
		if len(v.sources) > 0 {
			v.sources[at+i] = int32(first + i)
		} else if err := v.data.pixels.readInto(sliceRow(v.pixels, at+i, v.window.Rows), first+i); err != nil {
			return err
		}
	}
	return nil
}

// findWindowIndex returns the index of a staged row in the window.
func (v *View) findWindowIndex(row int) int {
	if v.fullyCached {
		return row
	}
	at := 0
	for n := len(v.spans); n > 1; n -= n / 2 {
		if v.spans[at+n/2].start <= row {
			at += n / 2
		}
	}
	return v.spans[at].offset + row - v.spans[at].start
}

// AllRows returns all the encoded rows if they are held at once, or else nil. It
// satisfies fit.Resident.
func (v *View) AllRows() *nn.Batch {
	if !v.fullyCached || v.imageEncoder != nil {
		return nil
	}
	return &v.window
}

// Fill copies staged rows into a batch. A key other than 0 seeds the
// augmentation of images.
func (v *View) Fill(b *nn.Batch, rows []int32, key uint64) {
	v.fillNonNumeric(b, rows, v.encoder.NumericInputCount())
	v.writeNumbers(b.Numbers, rows, key)
}

// FillDeferred is Fill that leaves the numbers to the threads that read them. It implements fit.Deferred.
func (v *View) FillDeferred(b *nn.Batch, rows []int32, key uint64) {
	v.fillNonNumeric(b, rows, 0)
	v.deferred, b.NumberSource = deferredRows{v, rows, key}, &v.deferred
}

// deferredRows implements nn.NumberSource.
type deferredRows struct {
	view *View
	rows []int32
	key  uint64
}

func (d *deferredRows) ReadNumbers(dst []float32, first, rowCount int) {
	d.view.writeNumbers(dst, d.rows[first:][:rowCount], d.key)
}

// fillNonNumeric also gives b room for width numbers a row.
func (v *View) fillNonNumeric(b *nn.Batch, rows []int32, width int) {
	e, w := v.encoder, &v.window
	ids, targets := len(e.Categories), len(e.Targets)
	e.resize(b, len(rows), width, targets > 0, w.Weights != nil)
	b.Tokens.Reset()
	for i, row := range rows {
		at := v.findWindowIndex(int(row))
		copyRow(b.IDs[i*ids:], w.IDs[at*ids:][:ids])
		copyRow(b.Targets[i*targets:], w.Targets[at*targets:][:targets])
		b.Tokens.AppendLists(&w.Tokens, at*len(e.Texts), len(e.Texts))
		if w.Weights != nil {
			b.Weights[i] = w.Weights[at]
		}
	}
}

// writeNumbers is safe for concurrent use.
func (v *View) writeNumbers(dst []float32, rows []int32, key uint64) {
	numbers, width := len(v.encoder.Numbers), v.encoder.NumericInputCount()
	for i, row := range rows {
		at := v.findWindowIndex(int(row))
		copyRow(dst[i*width:], v.window.Numbers[at*numbers:][:numbers])
		if v.imageEncoder != nil {
			if i+1 < len(rows) { // Shuffled images are far apart, and waiting for one takes longer than encoding it.
				v.transform.backend.Prefetch(v.getPixels(v.findWindowIndex(int(rows[i+1]))))
			}
			v.imageEncoder.encode(dst[i*width+numbers:(i+1)*width], v.getPixels(at), key, row)
		}
	}
}

// copyRow is copy, without the call for the most common widths of ids and targets.
func copyRow[T any](dst, src []T) {
	if len(src) == 1 {
		dst[0] = src[0]
	} else if len(src) > 1 {
		copy(dst, src)
	}
}

func (v *View) getPixels(at int) []byte {
	if len(v.sources) > 0 {
		return v.data.pixels.row(int(v.sources[at]))
	}
	return sliceRow(v.pixels, at, v.window.Rows)
}

// A rowSet is a bit set with rank and select, at 1.5 bits per table row.
type rowSet struct {
	words []uint64
	ranks []int32 // members in earlier words
	size  int
}

func newRowSet(rows int, include func(int) bool) rowSet {
	s := rowSet{words: make([]uint64, (rows+63)/64), ranks: make([]int32, (rows+63)/64)}
	for row := range rows {
		if row%64 == 0 {
			s.ranks[row/64] = int32(s.size)
		}
		if include == nil || include(row) {
			s.words[row/64] |= 1 << (row % 64)
			s.size++
		}
	}
	return s
}

func (s *rowSet) contains(row int) bool { return s.words[row/64]>>(row%64)&1 != 0 }

// mayContainAny is false only if no row from start up to end is a member.
func (s *rowSet) mayContainAny(start, end int) bool {
	return slices.Max(s.words[start/64:(end+63)/64]) != 0
}

// selectRow returns the member with rank n.
func (s *rowSet) selectRow(n int) int {
	i := sort.Search(len(s.ranks), func(i int) bool { return int(s.ranks[i]) > n }) - 1
	word := s.words[i]
	for range n - int(s.ranks[i]) {
		word &= word - 1
	}
	return 64*i + bits.TrailingZeros64(word)
}
