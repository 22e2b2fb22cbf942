package train

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/lamina/lamina/nn"
)

// Snapshot is a point at which a member's training could have stopped.
type Snapshot struct {
	// Fraction is the part of the schedule that had run.
	Fraction, Epoch float64
	// Objective is the validation loss, or Setup.Metric converted so that lower is better.
	Objective float64
	// Scored has, for each target and then each labeled validation row, the predicted
	// number or the probability of the label.
	Scored []float64
	// Params are the weights if they are in memory. They may instead be in a temporary file, or
	// have been omitted from a checkpoint: use Result.LoadMember.
	Params []float32

	spilled *io.SectionReader
}

// HasParams is false if a checkpoint omitted the weights.
func (s *Snapshot) HasParams() bool { return s.Params != nil || s.spilled != nil }

// WithoutParams returns the snapshot without its weights.
func (s Snapshot) WithoutParams() Snapshot {
	s.Params, s.spilled = nil, nil
	return s
}

// WithParamsOf returns the snapshot with the weights of other.
func (s Snapshot) WithParamsOf(other Snapshot) Snapshot {
	s.Params, s.spilled = other.Params, other.spilled
	return s
}

// readParamBytes returns the weights in their stored form, or nil if the snapshot has none.
func (s *Snapshot) readParamBytes() ([]byte, error) {
	if s.spilled == nil {
		return encodeFloat32s(s.Params), nil
	}
	data := make([]byte, s.spilled.Size())
	if _, err := s.spilled.ReadAt(data, 0); err != nil {
		return nil, fmt.Errorf("cannot read weights from their temporary file: %w", err)
	}
	return data, nil
}

// LoadMember returns the member with the weights of one snapshot. If a checkpoint omitted them, it
// takes the nearest snapshot that has weights.
func (r *Result) LoadMember(index int) (Member, error) {
	if r.onLoad != nil {
		if r.onLoad(&r.Snapshots[index]); !r.Snapshots[index].HasParams() {
			return r.newMember(make([]float32, r.Spec.ParamCount())), nil
		}
	}
	for distance := range r.Snapshots {
		for _, i := range []int{index + distance, index - distance} {
			if i < 0 || i >= len(r.Snapshots) || !r.Snapshots[i].HasParams() {
				continue
			}
			if params := r.Snapshots[i].Params; params != nil {
				return r.newMember(params), nil
			}
			data, err := r.Snapshots[i].readParamBytes()
			return r.newMember(decodeFloat32s[float32](data)), err
		}
	}
	return Member{}, fmt.Errorf("member %d has no weights", r.Job.Index+1)
}

func (r *Result) newMember(params []float32) Member {
	return Member{Encoder: r.Encoder, Neurons: r.Neurons, Network: &nn.Network{Spec: r.Spec, Params: params}}
}

// TraceLoads returns a copy whose LoadMember calls onLoad, and returns zeros for omitted weights.
func (r *Result) TraceLoads(onLoad func(*Snapshot)) *Result {
	traced := *r
	traced.onLoad = onLoad
	return &traced
}

// Clone returns a copy whose snapshots can be replaced.
func (r *Result) Clone() *Result {
	clone := *r
	clone.Snapshots = slices.Clone(r.Snapshots)
	return &clone
}

// dropUnlikelyParams bounds the copies of large embedding bags. It keeps the weights of the best
// snapshot, the one after it and the latest. If another is selected, a replay job recomputes it.
func (r *Result) dropUnlikelyParams() {
	const minBagParams = 1 << 18
	if r.Job.Replay || r.Spec.CountBagParams() < minBagParams {
		return
	}
	best := 0
	for i, snapshot := range r.Snapshots {
		if snapshot.Objective <= r.Snapshots[best].Objective {
			best = i
		}
	}
	for i := range len(r.Snapshots) - 1 {
		if i != best && i != best+1 {
			r.Snapshots[i] = r.Snapshots[i].WithoutParams()
		}
	}
}

// SpillSnapshots moves a result's weights to a temporary file if the memory budget calls for it.
// If the file cannot be written, they stay in memory.
func (s *Setup) SpillSnapshots(r *Result) {
	if r.Job.Fold == NoFold || r.Job.Family >= len(s.Families) || !s.spillsSnapshots(&r.Spec, len(s.Families[r.Job.Family].snapshotFractions())) {
		return
	}
	for i := range r.Snapshots {
		snapshot := &r.Snapshots[i]
		if snapshot.Params == nil {
			continue
		}
		if r.spillFile == nil {
			if r.spillFile = createSpillFile(); r.spillFile == nil {
				return
			}
		}
		size := 4 * int64(len(snapshot.Params))
		if _, err := r.spillFile.WriteAt(encodeFloat32s(snapshot.Params), int64(i)*size); err != nil {
			return
		}
		snapshot.Params, snapshot.spilled = nil, io.NewSectionReader(r.spillFile, int64(i)*size, size)
	}
}

// createSpillFile returns a file that disappears when it is garbage collected or the process
// ends, or nil.
func createSpillFile() *os.File {
	flags := os.O_RDWR | os.O_CREATE | os.O_EXCL
	if runtime.GOOS == "windows" {
		const deleteOnClose = 0x04000000
		flags |= deleteOnClose
	}
	file, err := os.OpenFile(filepath.Join(os.TempDir(), "lamina-"+rand.Text()), flags, 0o600)
	if err != nil {
		return nil
	}
	_ = os.Remove(file.Name()) // This fails on Windows, which has the flag instead.
	return file
}
