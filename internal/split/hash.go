package split

import (
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
)

// Hash assigns each row by the hash of its key, without sorting the table.
type Hash struct{ Partition }

// Split finds frequent rows with a fixed table of counters.
func (h Hash) Split(data *features.Data) ([]Fold, error) {
	foldIDs, counts := make([]uint8, data.RowCount), make([]int32, 1<<20)
	if err := h.forEachKey(data, func(_ int, key uint64, _ float64) { counts[key%uint64(len(counts))]++ }); err != nil {
		return nil, err
	}
	foldCount := len(h.Fractions) - 1
	err := h.forEachKey(data, func(row int, key uint64, _ float64) {
		if h.isFrequentRow(int(counts[key%uint64(len(counts))]), data.RowCount) {
			key = mathx.Mix64(key + uint64(row))
		}
		fold, uniform := 0, float64(key>>11)/(1<<53)
		for ; fold < foldCount && uniform >= h.Fractions[fold]; fold++ {
			uniform -= h.Fractions[fold]
		}
		foldIDs[row] = h.foldID(fold)
	})
	return newFolds(foldIDs, foldCount), err
}
