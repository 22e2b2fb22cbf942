package fit

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/lamina/lamina/internal/mathx"
)

// A snapshot is, in little-endian order: the header, three float64 for each epoch, the best weights if
// there are any, the optimizer's state, and a CRC-32 of all that. It holds no field names, and the
// storedFields methods fix the order, so renaming or reordering a struct's fields does not change it.
type snapshotHeader struct {
	Magic    [8]byte
	Version  uint32
	RunHash  [sha256.Size]byte
	Counters counters
}

// storedFields is the layout of the header in a version 1 snapshot.
func (h *snapshotHeader) storedFields() []any {
	return append([]any{h.Magic[:], &h.Version, h.RunHash[:]}, h.Counters.storedFields()...)
}

// storedFields is the layout of the counters in a version 1 snapshot.
func (c *counters) storedFields() []any {
	return []any{
		&c.Step, &c.StepCount, &c.RowsRead, &c.LossSum, &c.BestEpoch, &c.BestScore, &c.RateReductions, &c.LastReductionEpoch,
		&c.Divergence.BaselineLoss, &c.Divergence.StepCount, (*int32)(&c.Outcome), &c.EpochCount, &c.HasBestWeights,
	}
}

const snapshotVersion = 1

var snapshotMagic = [8]byte{'L', 'A', 'M', 'I', 'N', 'A', 'f', 't'}

// Snapshot returns the state of the run. A Trainer made from the same network, data and Config that
// restores it goes on to exactly the same weights.
func (t *Trainer) Snapshot() []byte {
	history := make([]float64, 0, 3*len(t.history))
	for _, e := range t.history {
		history = append(history, e.Train, e.Validation, e.Rate)
	}
	header := snapshotHeader{Magic: snapshotMagic, Version: snapshotVersion, RunHash: t.hashRun(), Counters: t.counters}
	state := pack(pack(nil, header.storedFields()...), history, t.best)
	state = append(state, t.algorithm.save()...)
	return pack(state, crc32.ChecksumIEEE(state))
}

// Restore returns the run to a Snapshot. It rejects one that is corrupt, or that has a different nn.Spec,
// Config or row count, and then changes nothing. It cannot detect a change in the rows' values.
func (t *Trainer) Restore(snapshot []byte) error {
	var header snapshotHeader
	end := len(snapshot) - crc32.Size
	body, err := unpackPrefix(snapshot[:max(end, 0)], header.storedFields()...)
	switch {
	case err != nil || header.Magic != snapshotMagic || binary.LittleEndian.Uint32(snapshot[end:]) != crc32.ChecksumIEEE(snapshot[:end]):
		return errors.New("the training snapshot is corrupt")
	case header.Version != snapshotVersion:
		return fmt.Errorf("the training snapshot has version %d, and this program reads version %d", header.Version, snapshotVersion)
	case header.RunHash != t.hashRun():
		return errors.New("the training snapshot is from a run with a different network, config or data")
	case header.Counters.Outcome == Diverged:
		return errors.New("the training snapshot is of a run that had diverged")
	}
	if err := t.restore(header.Counters, body); err != nil {
		return fmt.Errorf("the training snapshot is corrupt: %w", err)
	}
	return nil
}

func (t *Trainer) restore(at counters, body []byte) error {
	if !t.areCountersValid(&at) || at.EpochCount > int64(len(body)) {
		return errors.New("its counters are out of range")
	}
	history, best := make([]float64, 3*at.EpochCount), make([]float32, int(at.HasBestWeights)*len(t.initial.Params))
	split := min(8*len(history)+4*len(best), len(body))
	if err := unpack(body[:split], history, best); err != nil {
		return err
	}
	if firstNonFinite(best) >= 0 || slices.ContainsFunc(history, func(x float64) bool { return !mathx.IsFinite(x) }) {
		return errors.New("a weight or a loss is not finite")
	}
	if err := t.algorithm.load(body[split:]); err != nil {
		return err
	}
	t.counters, t.best, t.history, t.err = at, best, nil, nil
	for e := range slices.Chunk(history, 3) {
		t.history = append(t.history, Epoch{len(t.history) + 1, e[0], e[1], e[2]})
	}
	t.seek()
	return nil
}

// areCountersValid reports whether this run could have reached these counters.
func (t *Trainer) areCountersValid(at *counters) bool {
	inRange := func(n, high int64) bool { return 0 <= n && n <= high }
	return inRange(int64(at.Outcome), int64(Diverged)) &&
		inRange(at.StepCount, t.stepsPerEpoch*int64(t.config.Epochs)) &&
		inRange(at.Step, at.StepCount) && (at.Step < at.StepCount || at.Outcome != Running) &&
		inRange(at.EpochCount, at.Step) && inRange(at.BestEpoch, at.EpochCount) && inRange(at.RateReductions, at.EpochCount) &&
		inRange(at.RowsRead, int64(t.reader.rowCount)-1) && (at.RowsRead == 0 || t.stepsPerEpoch > 1) &&
		inRange(at.HasBestWeights, 1) && mathx.IsFinite(at.LossSum)
}

// hashRun hashes what a snapshot must have in common with the trainer that restores it. The JSON keys
// of Config and nn.Spec are part of the hash, so a new field must be omitted when it is zero.
func (t *Trainer) hashRun() [sha256.Size]byte {
	validationRows := 0
	if t.validator != nil {
		validationRows = t.validator.reader.rowCount
	}
	var text bytes.Buffer
	// Validated settings hold no NaN, so they always encode.
	_ = json.NewEncoder(&text).Encode([]any{t.config, t.initial.Spec, t.reader.rowCount, t.reader.data.RowBytes(), validationRows})
	return sha256.Sum256(text.Bytes())
}

// pack appends fixed-size values and slices of them.
func pack(to []byte, parts ...any) []byte {
	for _, part := range parts {
		var err error
		if to, err = binary.Append(to, binary.LittleEndian, part); err != nil {
			panic(err) // a type without a fixed size, which no input can cause
		}
	}
	return to
}

// unpack is the inverse of pack. The parts must consume all of data.
func unpack(data []byte, parts ...any) error {
	rest, err := unpackPrefix(data, parts...)
	if err == nil && len(rest) > 0 {
		return fmt.Errorf("%d trailing bytes", len(rest))
	}
	return err
}

// unpackPrefix decodes parts from the start of data, and returns the remaining bytes.
func unpackPrefix(data []byte, parts ...any) (rest []byte, err error) {
	for _, part := range parts {
		size, err := binary.Decode(data, binary.LittleEndian, part)
		if err != nil {
			return nil, errors.New("the data is truncated")
		}
		data = data[size:]
	}
	return data, nil
}
