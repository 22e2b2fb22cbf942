package features

import (
	"github.com/lamina/lamina/internal/kernel"
	"github.com/lamina/lamina/internal/mathx"
)

const (
	// minRunWidth is the fewest adjacent inputs that kernel.Scale takes as a vector, on every backend.
	minRunWidth = 8
	// stagingRowCount rows are staged at a time, so that they stay in the first-level cache.
	stagingRowCount = 64
)

// numberLayout computes Encoder.Numbers. A long run of adjacent slots is scaled straight from the
// block. The x of every other input is first staged in a dense matrix, so that it too is scaled by vectors.
type numberLayout struct {
	directRuns, stagedRuns []scalingRun
	stagedWidth            int
	cells                  []stagedCell
	operations             []stagedInput
	statistics             []stagedInput
	corrections            []compiledCorrection
	scalarInputs           []int // flags, and inputs that the kernel would overflow on
}

// A scalingRun holds the kernel arguments for count adjacent inputs, which read adjacent slots or
// staged columns from source on. Cols is at least minRunWidth, and so may exceed count.
type scalingRun struct {
	first, count, source int
	kernel.Scaling
}

type stagedCell struct{ column, slot int }

type stagedInput struct {
	*Derivation
	column int
}

// scratch is the working memory of one goroutine's calls to putNumbers.
type scratch struct {
	staged  []float64
	padded  []float32 // the result of a run that is narrower than minRunWidth
	ids     []int32
	indexes []int
}

func (e *Encoder) newNumberLayout() (l numberLayout) {
	for first := 0; first < len(e.Numbers); {
		if !e.Numbers[first].isVectorizable() {
			l.scalarInputs, first = append(l.scalarInputs, first), first+1
			continue
		}
		if count := countAdjacentSlots(e.Numbers[first:]); count >= minRunWidth {
			l.directRuns = append(l.directRuns, e.newScalingRun(first, count, e.Numbers[first].Slot))
			first += count
			continue
		}
		end, source := first, l.stagedWidth
		for ; end < len(e.Numbers) && e.Numbers[end].isVectorizable() && countAdjacentSlots(e.Numbers[end:]) < minRunWidth; end++ {
			l.stage(&e.Numbers[end])
		}
		l.stagedRuns, first = append(l.stagedRuns, e.newScalingRun(first, end-first, source)), end
	}
	l.addCorrections(e, l.directRuns, false)
	l.addCorrections(e, l.stagedRuns, true)
	return l
}

func (l *numberLayout) addCorrections(e *Encoder, runs []scalingRun, isStaged bool) {
	for _, r := range runs {
		for i := range r.count {
			if in := &e.Numbers[r.first+i]; in.Correction != nil {
				l.corrections = append(l.corrections, compileCorrection(in, r.first+i, r.source+i, isStaged))
			}
		}
	}
}

// isVectorizable is false for a flag, and where a reciprocal or a slope would overflow.
func (in *NumberInput) isVectorizable() bool {
	return !in.Flag && mathx.IsFinite(1/in.Scale) && (in.Clip == 0 || in.Clip >= 1e-6) &&
		(in.Correction == nil || in.Correction.hasFiniteSlopes())
}

// countAdjacentSlots returns how many of the first inputs are vectorizable and read adjacent slots.
func countAdjacentSlots(inputs []NumberInput) (count int) {
	for count < len(inputs) && inputs[count].Derived == nil && inputs[count].Slot == inputs[0].Slot+count && inputs[count].isVectorizable() {
		count++
	}
	return count
}

func (l *numberLayout) stage(in *NumberInput) {
	switch d := in.Derived; {
	case d == nil:
		l.cells = append(l.cells, stagedCell{l.stagedWidth, in.Slot})
	case d.Operator != "":
		l.operations = append(l.operations, stagedInput{d, l.stagedWidth})
	default:
		l.statistics = append(l.statistics, stagedInput{d, l.stagedWidth})
	}
	l.stagedWidth++
}

func (e *Encoder) newScalingRun(first, count, source int) scalingRun {
	n := max(count, minRunWidth)
	s := kernel.Scaling{Cols: n, Center: make([]float64, n), Factor: make([]float64, n), Low: make([]float32, n), High: make([]float32, n), Fill: make([]float32, n)}
	inverseClip := make([]float32, n)
	for i := range count {
		in := &e.Numbers[first+i]
		s.Center[i], s.Factor[i], s.Low[i], s.High[i] = in.Center, 1/in.Scale, -MaxScaled, MaxScaled
		scale := func(x float64) float32 { return float32(mathx.Clamp((x-in.Center)*s.Factor[i], -MaxScaled, MaxScaled)) }
		if in.Range != nil {
			low, high := scale(in.Range[0]), scale(in.Range[1])
			s.Low[i], s.High[i] = min(low, high), max(low, high)
		}
		s.Fill[i] = mathx.Clamp(scale(in.Fill), s.Low[i], s.High[i])
		if in.Clip > 0 {
			inverseClip[i], s.InverseClipBound = float32(1/in.Clip), inverseClip
		}
	}
	return scalingRun{first, count, source, s}
}

// A rowRange is count rows of a block, starting at first.
type rowRange struct {
	*Block
	first, count int
	// With outOfFold, statistics come from other inner folds, and the block's row 0 is training row tableRow.
	outOfFold *OutOfFoldStatistics
	tableRow  int
}

// putNumbers writes Encoder.Numbers for rows to the first rows of into.
func (t *Transform) putNumbers(rows rowRange, into kernel.Block, w *scratch) {
	if l := &t.numbers; l.stagedWidth+len(l.corrections)+len(l.scalarInputs) == 0 {
		t.scaleDirectRuns(&rows, into)
		return
	}
	for first, end := rows.first, rows.first+rows.count; rows.first < end; rows.first += rows.count {
		rows.count = min(stagingRowCount, end-rows.first)
		part := into.At(rows.first-first, 0)
		t.scaleDirectRuns(&rows, part)
		t.stageInputs(&rows, w)
		t.scaleStagedRuns(rows.count, part, w)
		t.putScalarInputs(&rows, part, w)
	}
}

func (t *Transform) scaleDirectRuns(rows *rowRange, into kernel.Block) {
	slotCount := t.schema.numberSlotCount
	for i := range t.numbers.directRuns {
		r := &t.numbers.directRuns[i]
		s := r.Scaling
		s.Rows, s.Src, s.SrcStride, s.Dst = rows.count, rows.Numbers[rows.first*slotCount+r.source:], slotCount, into.At(0, r.first)
		t.backend.Scale(&s)
	}
}

func (t *Transform) stageInputs(rows *rowRange, w *scratch) {
	l, slotCount := &t.numbers, t.schema.numberSlotCount
	// A narrow run reads past its row's end.
	w.staged = resizeSlice(w.staged, rows.count*l.stagedWidth+minRunWidth)
	w.ids, w.indexes = resizeSlice(w.ids, len(t.derived.codes)), resizeSlice(w.indexes, len(t.encoder.Tables))
	numbers := rows.Numbers[rows.first*slotCount:][:rows.count*slotCount]
	for _, cell := range l.cells {
		copyStrided(w.staged[cell.column:], l.stagedWidth, numbers[cell.slot:], slotCount)
	}
	for _, in := range l.operations {
		in.computeOperations(w.staged[in.column:], l.stagedWidth, numbers, slotCount)
	}
	for row := 0; row < rows.count && len(l.statistics) > 0; row++ {
		staged, tables := w.staged[row*l.stagedWidth:], t.findStatistics(rows, rows.first+row, w)
		for _, in := range l.statistics {
			staged[in.column] = float64(tables[in.Table].Statistics[in.Statistic][w.indexes[in.Table]])
		}
	}
}

// findStatistics returns the tables for a row of the block, and sets w.indexes to its entry in each.
func (t *Transform) findStatistics(rows *rowRange, row int, w *scratch) []StatisticTable {
	t.derived.findIndexes(t.encoder.Tables, t.schema, rows.Block, row, w.ids, w.indexes)
	if rows.outOfFold != nil {
		return rows.outOfFold.tables[chooseInnerFold(rows.Block, row, rows.tableRow+row)]
	}
	return t.encoder.Tables
}

// copyStrided copies every srcStride-th value of src to every dstStride-th of dst.
func copyStrided[T any](dst []T, dstStride int, src []T, srcStride int) {
	for from, to := 0, 0; from < len(src); from, to = from+srcStride, to+dstStride {
		dst[to] = src[from]
	}
}

func (t *Transform) scaleStagedRuns(rowCount int, into kernel.Block, w *scratch) {
	for i := range t.numbers.stagedRuns {
		r := &t.numbers.stagedRuns[i]
		s := r.Scaling
		s.Rows, s.Src, s.SrcStride, s.Dst = rowCount, w.staged[r.source:], t.numbers.stagedWidth, into.At(0, r.first)
		if r.count == s.Cols {
			t.backend.Scale(&s)
			continue
		}
		w.padded = resizeSlice(w.padded, rowCount*minRunWidth)
		s.Dst = kernel.Block{Data: w.padded, Stride: minRunWidth}
		t.backend.Scale(&s)
		for column := range r.count {
			copyStrided(into.Data[r.first+column:], into.Stride, w.padded[column:], minRunWidth)
		}
	}
}

func (t *Transform) putScalarInputs(rows *rowRange, into kernel.Block, w *scratch) {
	slotCount := t.schema.numberSlotCount
	numbers := rows.Numbers[rows.first*slotCount:][:rows.count*slotCount]
	for i := range t.numbers.corrections {
		if c, width := &t.numbers.corrections[i], t.numbers.stagedWidth; c.isStaged {
			c.add(into.Data[c.input:], into.Stride, w.staged[c.source:rows.count*width], width)
		} else {
			c.add(into.Data[c.input:], into.Stride, numbers[c.source:], slotCount)
		}
	}
	for _, i := range t.numbers.scalarInputs {
		in := &t.encoder.Numbers[i]
		for row := range rows.count {
			var x float64
			switch d := in.Derived; {
			case d == nil:
				x = numbers[row*slotCount+in.Slot]
			case d.Operator != "":
				x = d.computeOperation(numbers[row*slotCount:])
			default:
				x = float64(t.findStatistics(rows, rows.first+row, w)[d.Table].Statistics[d.Statistic][w.indexes[d.Table]])
			}
			into.Data[row*into.Stride+i] = float32(in.Apply(x))
		}
	}
}
