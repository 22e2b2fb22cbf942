package fit

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/nn"
)

// Data supplies rows, from memory or from disk. Its methods are called by one goroutine at a time.
// While a Trainer is in the middle of an epoch, nothing else may stage its training Data.
type Data interface {
	RowCount() int
	// RowBytes is the size of a row. It determines how many rows are staged at once, and so the row order of
	// an epoch: it must not depend on where the rows are stored.
	RowBytes() int
	// Stage declares that the following calls of Fill request only rows in these ascending, half-open spans.
	Stage(spans [][2]int) error
	// Fill copies rows into b, setting b.Rows and reslicing or growing its buffers. key seeds the data
	// augmentation; 0 disables it.
	Fill(b *nn.Batch, rows []int32, key uint64)
}

// Resident is Data that may keep all its rows in one batch. Training then reads their numbers in place,
// on all its threads, instead of copying each batch on one.
type Resident interface {
	// AllRows returns every row as Fill would, or nil if they are not all resident. It is called after Stage.
	AllRows() *nn.Batch
}

// Deferred is Data whose numbers are costly to compute. Training then computes them on all its threads.
type Deferred interface {
	// FillDeferred is Fill that may set b.NumberSource in place of b.Numbers. The source is valid until the next
	// call of FillDeferred or Stage, and may keep rows until then.
	FillDeferred(b *nn.Batch, rows []int32, key uint64)
}

// Expanded is Data that adds targets to the rows of other Data, which training may then still read in place.
type Expanded interface {
	// Unwrap returns the other Data.
	Unwrap() Data
	// ExpandTargets completes a batch of its rows.
	ExpandTargets(b *nn.Batch)
}

// InMemory serves the rows of b, which it does not copy. Any number of trainers may share the result.
func InMemory(b *nn.Batch) Data {
	rows := max(b.Rows, 1)
	return &memoryData{*b, len(b.Numbers) / rows, len(b.IDs) / rows, len(b.Targets) / rows}
}

type memoryData struct {
	all                   nn.Batch
	numbers, ids, targets int // per row
}

func (m *memoryData) RowCount() int { return m.all.Rows }
func (m *memoryData) RowBytes() int {
	return 4*(m.numbers+m.ids+m.targets) + 8*len(m.all.Tokens.IDs)/max(m.all.Rows, 1)
}
func (m *memoryData) AllRows() *nn.Batch   { return &m.all }
func (m *memoryData) IsStatic() bool       { return true }
func (m *memoryData) Stage([][2]int) error { return nil }

func (m *memoryData) Fill(b *nn.Batch, rows []int32, _ uint64) {
	b.Numbers = gather(b.Numbers, m.all.Numbers, m.numbers, rows)
	gatherNonNumeric(b, &m.all, rows)
	b.Tokens.Reset()
	bagCount := len(m.all.Tokens.Ends) / m.all.Rows
	for _, row := range rows {
		b.Tokens.AppendLists(&m.all.Tokens, int(row)*bagCount, bagCount)
	}
}

// gatherNonNumeric copies the category ids, targets and weights of rows from all to b.
func gatherNonNumeric(b, all *nn.Batch, rows []int32) {
	b.Rows = len(rows)
	b.IDs = gather(b.IDs, all.IDs, len(all.IDs)/all.Rows, rows)
	b.Targets = gather(b.Targets, all.Targets, len(all.Targets)/all.Rows, rows)
	b.Weights = gather(b.Weights, all.Weights, 1, rows)
}

func gather[T any](dst, from []T, width int, rows []int32) []T {
	if len(from) == 0 {
		return nil
	}
	dst = slices.Grow(dst[:0], width*len(rows))[:width*len(rows)]
	// Narrow rows are moved inline: a call to copy for each costs a tenth of a small step.
	const lane = 4
	switch {
	case width == 1:
		for i, row := range rows {
			dst[i] = from[row]
		}
	case width >= lane && width <= 4*lane:
		for at := 0; at < width; at += lane {
			column := min(at, width-lane)
			for i, row := range rows {
				part := [lane]T(from[int(row)*width+column:])
				*(*[lane]T)(dst[i*width+column:]) = part
			}
		}
	default:
		for i, row := range rows {
			copy(dst[i*width:], from[int(row)*width:][:width])
		}
	}
	return dst
}

// checkData validates d against spec: every row of in-memory data, which comes directly from a caller, and
// the first row of any other source.
func checkData(d Data, spec *nn.Spec, targets bool) error {
	switch {
	case d == nil || d.RowCount() < 1:
		return errors.New("there are no rows")
	case d.RowCount() > maxCount:
		return fmt.Errorf("there are %d rows, and the limit is %d", d.RowCount(), maxCount)
	}
	if m, ok := d.(*memoryData); ok {
		return checkBatch(&m.all, spec, targets)
	}
	first, err := sampleRows(d, 1)
	if err != nil {
		return err
	}
	return checkBatch(first, spec, targets)
}

// sampleRows returns up to count rows, spread evenly since a table may be sorted.
func sampleRows(d Data, count int) (*nn.Batch, error) {
	count = min(count, d.RowCount())
	rows, spans, b := make([]int32, count), make([][2]int, count), new(nn.Batch)
	for i := range rows {
		row := i * d.RowCount() / count
		rows[i], spans[i] = int32(row), [2]int{row, row + 1}
	}
	if err := d.Stage(spans); err != nil {
		return nil, err
	}
	d.Fill(b, rows, 0)
	return b, nil
}

func checkBatch(b *nn.Batch, spec *nn.Spec, targets bool) error {
	for _, part := range []struct {
		name         string
		have, perRow int
		needed       bool
	}{
		{"numbers", len(b.Numbers), spec.Numbers, true},
		{"category ids", len(b.IDs), len(spec.Categories), true},
		{"targets", len(b.Targets), spec.TargetCount(), targets},
		{"weights", len(b.Weights), 1, len(b.Weights) > 0},
	} {
		if part.needed && part.have != b.Rows*part.perRow {
			return fmt.Errorf("%d rows come with %d %s, but the network needs %d a row", b.Rows, part.have, part.name, part.perRow)
		}
	}
	if i := firstNonFinite(b.Numbers); i >= 0 {
		return fmt.Errorf("row %d: number %d is %v", i/spec.Numbers+1, i%spec.Numbers+1, b.Numbers[i])
	}
	if err := b.Tokens.Validate(spec.Bags, b.Rows); err != nil {
		return err
	}
	if i := firstNonFinite(b.Tokens.Weights); i >= 0 {
		return fmt.Errorf("token weight %d is %v", i+1, b.Tokens.Weights[i])
	}
	for row, w := range b.Weights {
		if !(w >= 0 && w <= math.MaxFloat32) {
			return fmt.Errorf("row %d: the weight is %v; it must be a finite number, 0 or more", row+1, w)
		}
	}
	if !targets {
		return nil
	}
	heads := listTargetHeads(spec)
	for i, t := range b.Targets {
		if expected := describeInvalidTarget(heads[i%len(heads)], float64(t)); expected != "" {
			return fmt.Errorf("row %d: target %d is %v; it must be %s", i/len(heads)+1, i%len(heads)+1, t, expected)
		}
	}
	return nil
}

// listTargetHeads returns the head that reads each of a row's targets.
func listTargetHeads(spec *nn.Spec) (heads []*nn.Head) {
	for i := range spec.Heads {
		heads = append(heads, slices.Repeat([]*nn.Head{&spec.Heads[i]}, spec.Heads[i].TargetCount())...)
	}
	return heads
}

// describeInvalidTarget returns the valid range of the head's target if t is outside it, and otherwise "".
func describeInvalidTarget(h *nn.Head, t float64) string {
	switch {
	case h.SoftTargets && !(t >= 0 && t <= 1):
		return "a probability"
	case h.SoftTargets, math.IsNaN(t):
	case h.Width > 1 && (t < 0 || t >= float64(h.Width) || t != math.Trunc(t)):
		return fmt.Sprint("a class index from 0 to ", h.Width-1)
	case h.Loss == nn.BinaryCrossEntropy && (t < 0 || t > 1):
		return "from 0 to 1"
	case h.Loss == nn.Poisson && t < 0:
		return "0 or more"
	case math.IsInf(t, 0):
		return "finite, or NaN for missing"
	}
	return ""
}

func firstNonFinite(values []float32) int {
	const exponent = 0xff << 23
	for i, v := range values {
		if math.Float32bits(v)&exponent == exponent {
			return i
		}
	}
	return -1
}
