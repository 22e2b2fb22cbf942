package histogram

import (
	"fmt"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/phrase"
)

const (
	// A short table is counted whole, and a longer one at one row in sampleStride. A table's length is
	// unknown until its end, so maxDenseCellCount bounds the work that a long one wastes.
	maxDenseRowCount, maxDenseCellCount, sampleStride = 1000, 1 << 16, 16
	// strongDistance is where a drifted column gets a note.
	strongDistance = 0.25
)

// Sampler detects strong drift in a table that is being predicted, at a small fraction of the
// cost. It is for one goroutine at a time.
type Sampler struct {
	rowCount      int
	dense, sparse *Counter
}

// NewSampler returns a sampler with no rows.
func (r *Reference) NewSampler() *Sampler {
	return &Sampler{dense: r.NewCounter(), sparse: r.NewCounter()}
}

// Add samples a chunk that starts at about the row offset of its table.
func (s *Sampler) Add(b *features.Block, predictions []float64, offset int) {
	s.rowCount += b.RowCount
	if end := offset + b.RowCount; end <= maxDenseRowCount && end*len(s.dense.reference.binners) <= maxDenseCellCount {
		s.dense.AddRows(b, predictions, 0, b.RowCount)
	}
	for first := 0; first < b.RowCount; first += sampleStride {
		// A fixed stride could follow a period of the table.
		if row := first + int(mathx.SplitMix64(uint64(offset+first))%sampleStride); row < b.RowCount {
			s.sparse.AddRows(b, predictions, row, 1)
		}
	}
}

// Merge adds the rows of other, which has the same Reference.
func (s *Sampler) Merge(other *Sampler) {
	s.rowCount += other.rowCount
	s.dense.Merge(other.dense)
	s.sparse.Merge(other.sparse)
}

// Notes describes the inputs that have drifted strongly.
func (s *Sampler) Notes() []string {
	const maxShown, minRowCount = 3, 5
	counter := s.sparse
	if s.dense.RowCount == s.rowCount {
		counter = s.dense
	}
	if counter.RowCount < minRowCount {
		return nil
	}
	var parts []string
	inputs, _ := counter.compare(strongDistance)
	for _, input := range inputs {
		if input.Drifted {
			parts = append(parts, fmt.Sprintf("%q (%s)", input.Reference.Name, input.Change))
		}
	}
	if len(parts) > maxShown {
		parts = append(parts[:maxShown], "and "+phrase.Count(len(parts)-maxShown, "other column"))
	}
	if parts == nil {
		return nil
	}
	return []string{"strong drift from the training data in " + strings.Join(parts, ", ")}
}
