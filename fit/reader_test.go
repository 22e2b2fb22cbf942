package fit

import (
	"errors"
	"slices"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
	"pgregory.net/rapid"
)

// fakeDiskData reports a chosen row size, and fails a test that fills a row which is not staged.
type fakeDiskData struct {
	Data
	t        interface{ Fatalf(string, ...any) }
	rowBytes int
	staged   [][2]int
	stageErr error
}

func (d *fakeDiskData) RowBytes() int { return d.rowBytes }

func (d *fakeDiskData) Stage(spans [][2]int) error {
	d.staged = slices.Clone(spans)
	return d.stageErr
}

func (d *fakeDiskData) Fill(b *nn.Batch, rows []int32, key uint64) {
	for _, row := range rows {
		if !slices.ContainsFunc(d.staged, func(s [2]int) bool { return s[0] <= int(row) && int(row) < s[1] }) {
			d.t.Fatalf("row %d is not in %v", row, d.staged)
		}
	}
	d.Data.Fill(b, rows, key)
}

func TestEpochIsASeekablePermutation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.IntRange(1, 3000).Draw(t, "rows")
		rowBytes := rapid.SampledFrom([]int{0, 100, 15_000, 1 << 20, 1 << 26}).Draw(t, "row bytes")
		batch, from := rapid.IntRange(1, 100).Draw(t, "batch"), rapid.IntRange(0, rows-1).Draw(t, "from")
		shuffled, key := rapid.Bool().Draw(t, "shuffled"), rapid.Uint64().Draw(t, "key")
		all := make([]float32, rows)
		for i := range all {
			all[i] = float32(i)
		}
		r := newReader(&fakeDiskData{Data: InMemory(&nn.Batch{Rows: rows, Numbers: all}), t: t, rowBytes: rowBytes}, shuffled)
		read := func(key uint64, from int) (order []float32) {
			r.seek(key, from)
			for at := from; at < rows; at += batch {
				b, _ := r.nextBatch(min(batch, rows-at), 0)
				order = append(order, b.Numbers...)
			}
			return order
		}
		order := read(key, 0)
		if !slices.Equal(slices.Sorted(slices.Values(order)), all) || !slices.Equal(read(key, from), order[from:]) {
			t.Fatalf("order %v", order)
		}
		if rows > 20 && slices.Equal(read(key+1, 0), order) == shuffled {
			t.Fatalf("shuffled is %v, and order %v", shuffled, order)
		}
	})
}

func TestShuffleIsUniform(t *testing.T) {
	counts := map[[3]int32]int{}
	for epoch := range int64(6000) {
		order := [3]int32{0, 1, 2}
		shuffle(order[:], new(Config).ShuffleKey(epoch))
		counts[order]++
	}
	for order, count := range counts {
		if count < 880 || count > 1120 {
			t.Errorf("%v came %d times in 6000", order, count)
		}
	}
}

func TestPredictAcrossWindows(t *testing.T) {
	n := newNetwork(t, 2, nn.Squared, nn.Dense(2000, nn.ReLU), nn.Dense(1, nn.Identity))
	rows := generateRows(1, 700, 2, linearTarget)
	data := &fakeDiskData{Data: InMemory(rows), t: t, rowBytes: 100_000}
	actual, err := Predict(n, data, 2)
	testutil.NoError(t, err)
	expectNear(t, actual, nn.Compile(n).NewRunner().Forward(rows), 0)

	trainer, err := New(n, data, Config{Epochs: 1}, Options{})
	testutil.NoError(t, err)
	defer trainer.Close()
	data.stageErr = errors.New("disk failed")
	if err := trainer.Step(); !errors.Is(err, data.stageErr) || !trainer.Done() {
		t.Errorf("got %v", err)
	}
}

func TestGatherAtEveryWidth(t *testing.T) {
	for width := 1; width < 20; width++ {
		from := generateRows(1, 3, width, randomBinaryTarget).Numbers
		expectNear(t, gather(nil, from, width, []int32{2, 0}), slices.Concat(from[2*width:], from[:width]), 0)
	}
}

// BenchmarkTinyBatch is what a step of BenchmarkTinyStep spends on shuffling and gathering.
func BenchmarkTinyBatch(b *testing.B) {
	r := newReader(InMemory(generateRows(1, 32_000, 8, linearTarget)), true)
	for step := 0; b.Loop(); step++ {
		if step%1000 == 0 {
			r.seek(uint64(step), 0)
		}
		_, _ = r.nextBatch(32, 0)
	}
}

// doubledTargets is Expanded data.
type doubledTargets struct{ Data }

func (d doubledTargets) Unwrap() Data { return d.Data }

func (d doubledTargets) ExpandTargets(b *nn.Batch) {
	for i := range b.Targets {
		b.Targets[i] *= 2
	}
}

func (d doubledTargets) Fill(b *nn.Batch, rows []int32, key uint64) {
	d.Data.Fill(b, rows, key)
	d.ExpandTargets(b)
}

// deferredData is Deferred, and not Resident.
type deferredData struct {
	Data
	filled nn.Batch
}

func (d *deferredData) FillDeferred(b *nn.Batch, rows []int32, key uint64) {
	d.Fill(&d.filled, rows, key)
	*b = nn.Batch{Rows: len(rows), Targets: d.filled.Targets, NumberSource: d}
}

func (d *deferredData) ReadNumbers(dst []float32, first, _ int) {
	copy(dst, d.filled.Numbers[first*len(d.filled.Numbers)/d.filled.Rows:])
}

func TestRowsReadInPlaceTrainAsCopiedRows(t *testing.T) {
	rows := InMemory(generateRows(1, 300, 3, noisyLinearTarget))
	train := func(data Data) []float32 {
		n, err := Train(t.Context(), newRegressor(t, 3), data, Config{Epochs: 2, Batch: 80}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		return n.Params
	}
	expected := train(struct{ Data }{doubledTargets{rows}})
	for name, data := range map[string]Data{"resident": rows, "deferred": &deferredData{Data: rows}} {
		if !slices.Equal(train(doubledTargets{data}), expected) {
			t.Errorf("%s rows give other weights than copied ones", name)
		}
	}
}
