package features

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lamina/lamina/internal/parallel"
)

// Scales are fitted on all rows of a small table, and on a deterministic sample of a large one.
const (
	maxSampleRows   = 1 << 15 // rows
	minSampleRows   = 1 << 10
	maxSampleCells  = 1 << 21
	maxSampleImages = 512
)

// selectSampleRows selects one row from each of equal-length ranges of the table.
func (d *Data) selectSampleRows() []int {
	return selectEvenlySpaced(d.RowCount, min(maxSampleRows, max(minSampleRows, maxSampleCells/max(1, d.records.width+d.getStoredTextBytes()/8))))
}

func selectEvenlySpaced(rows, maxCount int) []int {
	picks := make([]int, min(rows, maxCount))
	for i := range picks {
		start, end := i*rows/len(picks), (i+1)*rows/len(picks)
		picks[i] = start + int(mix(0, uint64(i))%uint64(end-start))
	}
	return picks
}

// A sample holds the rows that all calls of Fit share.
type sample struct {
	Block
	rows []int // in the table

	// ranked gives, for each number slot, the values that are not missing in
	// ascending order. With it a fold's quantiles take one pass and no sort.
	ranked func() [][]rankedValue
}

type rankedValue struct {
	value float64
	row   int32 // in the sample
}

// Sample returns every row of a small table, or evenly spaced rows of a large one, without
// pixels. The block is shared, and must not be modified.
func (d *Data) Sample() (*Block, error) {
	s, err := d.sample()
	if err != nil {
		return nil, err
	}
	return &s.Block, nil
}

func (d *Data) takeSample() (*sample, error) {
	s := &sample{rows: d.selectSampleRows()}
	records, err := d.records.gather(s.rows)
	if err != nil {
		return nil, err
	}
	if err := d.decode(records, len(s.rows), &s.Block); err != nil {
		return nil, err
	}
	s.ranked = sync.OnceValue(func() [][]rankedValue {
		ranked := make([][]rankedValue, d.Schema.numberSlotCount)
		var next atomic.Int64
		var workers sync.WaitGroup
		for range parallel.ResolveThreadCount(d.threads) {
			workers.Go(func() {
				for slot := int(next.Add(1) - 1); slot < len(ranked); slot = int(next.Add(1) - 1) {
					ranked[slot] = s.rank(slot, len(ranked))
				}
			})
		}
		workers.Wait()
		return ranked
	})
	return s, nil
}

func (s *sample) rank(slot, slots int) []rankedValue {
	values := make([]rankedValue, 0, s.RowCount)
	for row := range s.RowCount {
		if v := s.Numbers[row*slots+slot]; !math.IsNaN(v) {
			values = append(values, rankedValue{v, int32(row)})
		}
	}
	slices.SortFunc(values, func(a, b rankedValue) int { return cmp.Compare(a.value, b.value) })
	return values
}

// computeMeanAndStdDev returns the mean and the population standard deviation, without overflow or
// underflow at any magnitude.
func computeMeanAndStdDev(values []float64) (mean, stdDev float64) {
	var span interval
	for _, v := range values {
		span.add(v)
	}
	if span.min == span.max {
		return span.min, 0
	}
	_, exponent := math.Frexp(span.maxAbs())
	unit := math.Ldexp(1, -max(min(exponent, 1000), -1000)) // a power of two, so scaling is exact
	for _, v := range values {
		mean += float64(v * unit)
	}
	mean /= float64(len(values))
	for _, v := range values {
		d := float64(v*unit) - mean
		stdDev += float64(d * d)
	}
	return mean / unit, math.Sqrt(stdDev/float64(len(values))) / unit
}

func (s *sample) getWeight(row int) float64 {
	if len(s.Weights) == 0 {
		return 1
	}
	return s.Weights[row]
}

// selectLabeledRows returns at most maxCount included rows of the sample that have a positive weight
// and a label for the target.
func (f *encoderFitter) selectLabeledRows(target, maxCount int) []int {
	var rows []int
	for row, included := range f.included {
		if included && f.sample.getWeight(row) > 0 && !math.IsNaN(sliceRow(f.sample.Targets, row, len(f.included))[target]) {
			rows = append(rows, row)
		}
	}
	selected := selectEvenlySpaced(len(rows), maxCount)
	for i, index := range selected {
		selected[i] = rows[index]
	}
	return selected
}

// computeShared returns the result of compute, which runs once for each key and set of included
// rows. The members of a fold thereby share it.
func computeShared[T any](f *encoderFitter, key any, compute func() T) T {
	type sharedKey struct {
		key      any
		rowsHash uint64
	}
	once, _ := f.data.sharedFits.LoadOrStore(sharedKey{key, f.rowsHash}, sync.OnceValue(compute))
	return once.(func() T)()
}
