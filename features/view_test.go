package features

import (
	"math"
	"os"
	"slices"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

func TestViewAgreesWithTransform(t *testing.T) {
	d := readCSV(t, generateMixedCSV(700, 1), ReadOptions{})
	e := testutil.Must(d.Fit(nil, EncoderOptions{Scaling: "robust", Clip: 3}))
	var expected nn.Batch
	testutil.NoError(t, d.ForEachBlock(func(_ int, b *Block) error { e.Encode(d.Schema, b, &expected); return nil }))
	actual := encodeAllRows(t, d.NewView(e, func(row int) bool { return row%7 == 3 }, Augment{}))
	for row := range 100 {
		assertEqual(t, sliceRow(actual.Numbers, row, 100), sliceRow(expected.Numbers, 7*row+3, 700))
		assertEqual(t, sliceRow(actual.IDs, row, 100), sliceRow(expected.IDs, 7*row+3, 700))
		assertEqual(t, actual.Targets[row], expected.Targets[7*row+3])
	}
}

func TestRowSetSelectsMembersInOrder(t *testing.T) {
	include := func(row int) bool { return row%11 == 0 && row/200 != 2 } // leaves some words empty
	s, rank := newRowSet(1000, include), 0
	for row := range 1000 {
		if assertEqual(t, s.contains(row), include(row)); include(row) {
			assertEqual(t, s.selectRow(rank), row)
			rank++
		}
	}
	assertEqual(t, s.size, rank)
}

func TestStoreReadsAcrossPagesAndAfterSpilling(t *testing.T) {
	const width, rowCount = 1000, 400 // 131 rows per page
	t.Setenv("TMPDIR", t.TempDir())
	for _, limit := range []int64{1 << 30, 2 << 20, 0} {
		s := newStore[float64](width, limit)
		for row := range rowCount {
			testutil.NoError(t, s.append(slices.Repeat([]float64{float64(row)}, width)))
		}
		assertEqual(t, s.file != nil, limit < 8*width*rowCount)
		var buffer []float64
		assertEqual(t, slices.Compact(testutil.Must(s.read(130, 3, &buffer))), []float64{130, 131, 132})
		assertEqual(t, slices.Compact(testutil.Must(s.gather([]int{0, 261, 262, 399}))), []float64{0, 261, 262, 399})
		testutil.NoError(t, s.close())
		assertEqual(t, len(testutil.Must(os.ReadDir(os.Getenv("TMPDIR")))), 0)
	}
}

func TestDigestIsIndependentOfBlockBoundaries(t *testing.T) {
	var oneBlock, twoBlocks, reversed Digest
	first := &Block{RowCount: 1, Numbers: []float64{0}, Targets: []float64{5}}
	second := &Block{RowCount: 2, Numbers: []float64{2, 3}, Targets: []float64{6, math.NaN()}}
	oneBlock.Add(&Block{RowCount: 2, Numbers: []float64{math.Copysign(0, -1), 2}, Targets: []float64{5, 6}})
	twoBlocks.Add(first)
	twoBlocks.Add(second)
	reversed.Add(second)
	reversed.Add(first)
	assertEqual(t, twoBlocks.Sum(), oneBlock.Sum())
	if reversed.Sum() == oneBlock.Sum() {
		t.Error("the digest does not depend on row order")
	}
}
