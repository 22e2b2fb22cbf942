package train

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/sysmem"
	"github.com/lamina/lamina/nn"
)

// MinMemory is the smallest memory limit for networks. A smaller one applies only to rows.
const MinMemory = 256 << 20

// maxResidentSnapshotBytes is the most that an ensemble's snapshots take in memory. They are
// written once and few are read, so a temporary file costs little.
const maxResidentSnapshotBytes = 128 << 20

// MemoryBudget divides the memory of a run, whose rows take up to a third. It affects where
// snapshots are kept and how many members train concurrently, and never the results.
type MemoryBudget struct {
	limit int64
	// trainers admits concurrent members up to trainerLimit bytes.
	trainers     *semaphore.Weighted
	trainerLimit int64
}

// NewMemoryBudget returns a budget of limit bytes, or for 0, of the machine's memory.
func NewMemoryBudget(limit int64) *MemoryBudget {
	if limit <= 0 {
		limit = sysmem.Limit()
	}
	limit = min(max(limit, MinMemory), sysmem.Limit())
	return &MemoryBudget{limit, semaphore.NewWeighted(limit / 3), limit / 3}
}

// spillsSnapshots reports whether an ensemble of members like this one keeps its snapshots on disk.
func (s *Setup) spillsSnapshots(spec *nn.Spec, snapshotCount int) bool {
	size := 4 * int64(spec.ParamCount()) * int64(snapshotCount) * int64(s.MemberCount())
	return snapshotCount > 1 && size > min(s.Memory.limit/8, maxResidentSnapshotBytes)
}

// estimateTrainerBytes includes two job states, each of four copies of the weights outside the bags: the one that
// the checkpoint holds, and its successor.
func estimateTrainerBytes(spec *nn.Spec, family *Family, rowCount int) int64 {
	return fit.EstimateBytes(spec, family.Fit, rowCount) + 2*4*int64(4*spec.ParamCount()-3*spec.CountBagParams())
}

// checkMemory rejects a member that cannot train even alone, beside the finished ensemble.
func (s *Setup) checkMemory(spec *nn.Spec, encoder *features.Encoder, family *Family, rowCount int) error {
	size := float64(estimateTrainerBytes(spec, family, rowCount)) + 4*float64(spec.ParamCount())*float64(s.MemberCount()-1)
	size += 8 * float64(s.ValidationRowCount()) * float64(len(s.Targets)*len(s.Families)*len(family.snapshotFractions())) // Snapshot.Scored
	for _, category := range encoder.Categories {
		size += 16 * float64(len(category.IDs)) * float64(s.MemberCount()) // in memory, and in the model file's header
	}
	if size <= float64(s.Memory.limit) {
		return nil
	}
	limit, remedy := "this machine has", ""
	if s.Memory.limit < sysmem.Limit() {
		limit, remedy = "the limit is", "a larger `memory`, "
	}
	return fmt.Errorf("training %s of %d weights needs about %s, and %s %s; use %snarrower `hidden` layers, a smaller `batch` or fewer `members`",
		phrase.Count(s.MemberCount(), "network"), spec.ParamCount(), sysmem.FormatSize(int64(size)), limit, sysmem.FormatSize(s.Memory.limit), remedy)
}

// reserve waits until a trainer of size bytes fits beside those that are running.
func (b *MemoryBudget) reserve(ctx context.Context, size int64) (release func(), err error) {
	size = min(size, b.trainerLimit)
	if !b.trainers.TryAcquire(size) {
		err = b.trainers.Acquire(ctx, size)
	}
	return func() { b.trainers.Release(size) }, err
}
