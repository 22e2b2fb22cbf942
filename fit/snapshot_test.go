package fit

import (
	"bytes"
	"hash/crc32"
	"os"
	"slices"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

var resumableConfigs = []Config{
	{Optimizer: AdamW, WeightDecay: 0.1, Schedule: Cosine, Warmup: 0.2, Dropout: 0.2, FadeDropout: true, Average: 0.9, Batch: 2, Epochs: 5},
	{Optimizer: Nesterov, Rate: 0.5, Schedule: Plateau, StepEvery: 1, Batch: 7, Epochs: 12, Patience: 4},
	{Optimizer: RMSProp, Momentum: 0.5, Clip: 0.1, Batch: 100, Epochs: 4},
	{Optimizer: LBFGS, L2: 0.01, Epochs: 15},
	{Optimizer: Perceptron, Epochs: 3},
}

// newResumableTrainer reads its rows in three windows.
func newResumableTrainer(t testing.TB, c Config) *Trainer {
	n := newNetwork(t, 2, nn.BinaryCrossEntropy, nn.Dense(3, nn.Tanh), nn.Dense(1, nn.Sigmoid))
	if c.Optimizer == Perceptron {
		n = newNetwork(t, 2, nn.Squared, nn.Dense(1, nn.Step))
	}
	data := &fakeDiskData{Data: InMemory(generateRows(1, 23, 2, noisyBinaryTarget)), t: t, rowBytes: 4 << 20}
	trainer, err := New(n, data, c, Options{Threads: 1, Validation: InMemory(generateRows(2, 9, 2, noisyBinaryTarget))})
	testutil.NoError(t, err)
	t.Cleanup(trainer.Close)
	return trainer
}

func TestResumingAtAnyStepGivesTheSameBytes(t *testing.T) {
	for _, c := range resumableConfigs {
		uninterrupted := newResumableTrainer(t, c)
		snapshots := [][]byte{uninterrupted.Snapshot()}
		for !uninterrupted.Done() {
			testutil.NoError(t, uninterrupted.Step())
			snapshots = append(snapshots, uninterrupted.Snapshot())
		}
		expected, best := uninterrupted.Snapshot(), uninterrupted.Best().Params
		for step, snapshot := range snapshots {
			for _, resumed := range []*Trainer{newResumableTrainer(t, c), uninterrupted} {
				testutil.NoError(t, resumed.Restore(snapshot))
				if !bytes.Equal(runToEnd(t, resumed).Snapshot(), expected) || !slices.Equal(resumed.Best().Params, best) {
					t.Fatalf("%s differs when resumed at step %d", c.Optimizer, step)
				}
			}
		}
	}
}

// The files in testdata/v1 were written by version 1 at two thirds of each run. Never regenerate them.
func TestVersion1SnapshotsRestore(t *testing.T) {
	for _, c := range resumableConfigs {
		stored := testutil.Must(os.ReadFile("testdata/v1/" + string(c.Optimizer) + ".snapshot"))
		restored, fresh := newResumableTrainer(t, c), newResumableTrainer(t, c)
		testutil.NoError(t, restored.Restore(stored))
		if !bytes.Equal(restored.Snapshot(), stored) {
			t.Errorf("%s: the restored trainer writes a different snapshot", c.Optimizer)
		}
		for range restored.Progress().Step {
			testutil.NoError(t, fresh.Step())
		}
		// Floating-point values depend on the kernel that wrote the file, so they are compared with a tolerance.
		listValues := func(c counters) []float32 {
			return []float32{
				float32(c.Step), float32(c.StepCount), float32(c.RowsRead), float32(c.LossSum), float32(c.BestEpoch), float32(c.BestScore),
				float32(c.RateReductions), float32(c.LastReductionEpoch), float32(c.Outcome), float32(c.EpochCount), float32(c.HasBestWeights),
			}
		}
		expectNear(t, listValues(restored.counters), listValues(fresh.counters), 1e-2)
		testutil.NoError(t, restored.Step())
		testutil.NoError(t, fresh.Step())
		expectNear(t, restored.Current().Params, fresh.Current().Params, 1e-2)
		expectNear(t, restored.Best().Params, fresh.Best().Params, 1e-2)
	}
}

func TestRestoreRejectsInvalidSnapshotsAtomically(t *testing.T) {
	other := resumableConfigs[0]
	other.Seed++
	trainer, good := newResumableTrainer(t, resumableConfigs[0]), runToEnd(t, newResumableTrainer(t, resumableConfigs[0])).Snapshot()
	before := trainer.Snapshot()
	bad := [][]byte{newResumableTrainer(t, other).Snapshot(), appendChecksum(good[:len(good)-8])}
	for i := range good {
		changed := slices.Clone(good)
		changed[i] ^= 0x10
		bad = append(bad, changed, good[:i])
	}
	for i, snapshot := range bad {
		if trainer.Restore(snapshot) == nil {
			t.Fatalf("bad snapshot %d was accepted", i)
		}
	}
	if !bytes.Equal(trainer.Snapshot(), before) {
		t.Error("the trainer changed")
	}
}

func appendChecksum(body []byte) []byte { return pack(slices.Clone(body), crc32.ChecksumIEEE(body)) }

// FuzzRestore appends a valid checksum to each input, so that it reaches the decoder.
func FuzzRestore(f *testing.F) {
	for i, c := range resumableConfigs {
		trainer := newResumableTrainer(f, c)
		for step := 0; !trainer.Done(); step++ {
			if snapshot := trainer.Snapshot(); step%13 == 2 {
				f.Add(uint8(i), snapshot[:len(snapshot)-crc32.Size])
			}
			testutil.NoError(f, trainer.Step())
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, body []byte) {
		trainer := newResumableTrainer(t, resumableConfigs[int(which)%len(resumableConfigs)])
		if trainer.Restore(appendChecksum(body)) != nil {
			return
		}
		for ok := true; ok; ok = !trainer.Done() && trainer.Step() == nil {
			if p := trainer.Progress(); p.Step > p.StepCount || firstNonFinite(trainer.Best().Params) >= 0 {
				t.Fatalf("at %+v the best weights are %v", p, trainer.Best().Params)
			}
		}
	})
}
