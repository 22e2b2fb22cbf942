package fit

import (
	"math/bits"
	"slices"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/nn"
)

const (
	blockBytes  = 32 << 10
	windowBytes = 32 << 20
)

// reader iterates over the rows of an epoch. Blocks of consecutive rows are permuted and partitioned into
// windows, and each window is staged and shuffled in turn. Disk reads are then long, and the order does
// not depend on where the rows are stored.
type reader struct {
	data                             Data
	expanded                         Expanded // data, if it is one
	rowCount, blockRows, windowCount int
	shuffled                         bool

	key    uint64  // of this epoch's order
	blocks []int32 // in this epoch's order
	window int     // the next to stage
	skip   int     // rows still to skip
	spans  [][2]int
	order  []int32 // the staged rows
	unread []int32 // the end of order

	batch, joined, deferred nn.Batch
	view                    nn.Batch  // aliases the data's numbers and tokens, so it must not be passed to Fill
	latest                  *nn.Batch // the last result of nextView
}

func newReader(d Data, shuffled bool) *reader {
	rowBytes := max(d.RowBytes(), 4)
	r := &reader{data: d, rowCount: d.RowCount(), blockRows: max(blockBytes/rowBytes, 1), shuffled: shuffled}
	r.expanded, _ = d.(Expanded)
	r.blocks = make([]int32, ceilDiv(r.rowCount, r.blockRows))
	r.windowCount = ceilDiv(len(r.blocks), max(windowBytes/(r.blockRows*rowBytes), 1))
	return r
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// seek goes to a position in the order that key selects.
func (r *reader) seek(key uint64, position int) {
	r.key, r.window, r.skip, r.unread = key, 0, position, nil
	for i := range r.blocks {
		r.blocks[i] = int32(i)
	}
	if r.shuffled && r.windowCount > 1 {
		shuffle(r.blocks, key)
	}
}

// nextBatch returns the following n rows, which the epoch must still hold. The batch is reused.
func (r *reader) nextBatch(n int, augmentationKey uint64) (*nn.Batch, error) {
	for have := 0; ; {
		for len(r.unread) == 0 {
			if err := r.stageWindow(); err != nil {
				return nil, err
			}
		}
		take := min(n-have, len(r.unread))
		r.data.Fill(&r.batch, r.unread[:take], augmentationKey)
		r.unread = r.unread[take:]
		if take == n {
			return &r.batch, nil
		}
		r.appendToJoined(have == 0)
		if have += take; have == n {
			return &r.joined, nil
		}
	}
}

// nextView is nextBatch for a caller that only reads the batch, which may then alias the data.
func (r *reader) nextView(n int, augmentationKey uint64) (_ *nn.Batch, err error) {
	data := r.data
	if r.expanded != nil {
		data = r.expanded.Unwrap()
	}
	if len(r.unread) < n || !r.readInPlace(data, r.unread[:n], augmentationKey) {
		r.latest, err = r.nextBatch(n, augmentationKey)
		return r.latest, err
	}
	if r.unread = r.unread[n:]; r.expanded != nil {
		r.expanded.ExpandTargets(r.latest)
	}
	return r.latest, nil
}

// readInPlace sets latest to rows without copying their numbers, if data supports that.
func (r *reader) readInPlace(data Data, rows []int32, augmentationKey uint64) bool {
	if resident, ok := data.(Resident); ok {
		if all := resident.AllRows(); all != nil {
			r.latest, r.view.Numbers, r.view.Tokens, r.view.RowIndexes = &r.view, all.Numbers, all.Tokens, rows
			gatherNonNumeric(r.latest, all, rows)
			return true
		}
	}
	deferred, ok := data.(Deferred)
	if ok {
		r.latest = &r.deferred
		deferred.FillDeferred(r.latest, rows, augmentationKey)
	}
	return ok
}

// appendRowIndexes is nextBatch for a caller that needs only the indexes of the rows.
func (r *reader) appendRowIndexes(indexes []int32, n int) ([]int32, error) {
	for n > 0 {
		if len(r.unread) == 0 {
			if err := r.stageWindow(); err != nil {
				return nil, err
			}
		}
		take := min(n, len(r.unread))
		indexes, r.unread, n = append(indexes, r.unread[:take]...), r.unread[take:], n-take
	}
	return indexes, nil
}

// appendToJoined adds the latest rows to a batch that spans windows.
func (r *reader) appendToJoined(first bool) {
	j, b := &r.joined, &r.batch
	if first {
		*j = nn.Batch{Numbers: j.Numbers[:0], IDs: j.IDs[:0], Tokens: j.Tokens, Targets: j.Targets[:0], Weights: j.Weights[:0]}
		j.Tokens.Reset()
	}
	j.Rows += b.Rows
	j.Numbers = append(j.Numbers, b.Numbers...)
	j.IDs = append(j.IDs, b.IDs...)
	j.Tokens.AppendLists(&b.Tokens, 0, len(b.Tokens.Ends))
	j.Targets = append(j.Targets, b.Targets...)
	j.Weights = append(j.Weights, b.Weights...)
}

func (r *reader) stageWindow() error {
	blocks := r.blocks[r.window*len(r.blocks)/r.windowCount : (r.window+1)*len(r.blocks)/r.windowCount]
	r.window++
	slices.Sort(blocks)
	r.spans = r.spans[:0]
	size := 0
	for _, block := range blocks {
		from := int(block) * r.blockRows
		to := min(from+r.blockRows, r.rowCount)
		size += to - from
		if last := len(r.spans) - 1; last >= 0 && r.spans[last][1] == from {
			r.spans[last][1] = to
		} else {
			r.spans = append(r.spans, [2]int{from, to})
		}
	}
	if r.skip >= size {
		r.skip -= size
		return nil
	}
	order := slices.Grow(r.order[:0], size)
	for _, span := range r.spans {
		for row := span[0]; row < span[1]; row++ {
			order = append(order, int32(row))
		}
	}
	if r.shuffled {
		shuffle(order, mathx.SplitMix64(r.key+uint64(r.window)))
	}
	r.order, r.unread, r.skip = order, order[r.skip:], 0
	return r.data.Stage(r.spans)
}

// shuffle is Fisher-Yates. math/rand's makes two indirect calls a row, which shows in a step of a few microseconds.
func shuffle(values []int32, key uint64) {
	for i := 1; i < len(values); i++ {
		key += mathx.SplitMixGamma
		j, _ := bits.Mul64(mathx.SplitMix64(key), uint64(i+1))
		values[i], values[j] = values[j], values[i]
	}
}
