package split

import (
	"cmp"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
)

// Stratified balances the first target across folds: its classes, or bands of its values.
type Stratified struct{ Partition }

// unit is a set of rows that stay in one fold.
type unit struct {
	key     uint64
	stratum float64
	rows    []int32
}

// Split orders units by stratum and then at random, and assigns each to the fold that is
// furthest below its fraction.
func (s Stratified) Split(data *features.Data) ([]Fold, error) {
	units, err := s.collectUnits(data)
	if err != nil {
		return nil, err
	}
	fractions := s.Fractions
	byStratum := func(a, b unit) int { return cmp.Or(cmp.Compare(a.stratum, b.stratum), cmp.Compare(a.key, b.key)) }
	slices.SortFunc(units, byStratum)
	if data.Schema.Targets()[0].Kind != features.Category {
		// Wide bands, so that the seed and not the sorted order decides a row's fold.
		bandSize := max(len(units)/20, 2*len(fractions))
		for i := range units {
			units[i].stratum = float64(i / bandSize)
		}
		slices.SortFunc(units, byStratum)
	}

	foldIDs, sizes, assignedCount := make([]uint8, data.RowCount), make([]float64, len(fractions)), 0.0
	remainder := len(fractions) - 1
	for i, u := range units {
		assignedCount += float64(len(u.rows))
		best := 0
		for f := range fractions {
			if fractions[f]*assignedCount-sizes[f] > fractions[best]*assignedCount-sizes[best] {
				best = f
			}
		}
		isSingleton := (i == 0 || !s.isSameStratum(units[i-1], u)) && (i+1 == len(units) || !s.isSameStratum(units[i+1], u))
		if empty := slices.Index(sizes[:remainder], 0); empty >= 0 && len(units)-i < len(fractions) {
			best = empty // Few units remain, and every fold needs one.
		} else if isSingleton && fractions[remainder] > 0 {
			best = remainder // A class's only unit is needed for training.
		}
		sizes[best] += float64(len(u.rows))
		for _, row := range u.rows {
			foldIDs[row] = s.foldID(best)
		}
	}
	return newFolds(foldIDs, remainder), nil
}

// isSameStratum treats the units whose label is missing (NaN) as one stratum.
func (s Stratified) isSameStratum(a, b unit) bool {
	return a.stratum == b.stratum || (!s.Version1 && math.IsNaN(a.stratum) && math.IsNaN(b.stratum))
}

func (s Stratified) collectUnits(data *features.Data) ([]unit, error) {
	keys, labels, order := make([]uint64, data.RowCount), make([]float64, data.RowCount), make([]int32, data.RowCount)
	err := s.forEachKey(data, func(row int, key uint64, label float64) {
		keys[row], labels[row], order[row] = key, label, int32(row)
	})
	slices.SortFunc(order, func(a, b int32) int { return cmp.Or(cmp.Compare(keys[a], keys[b]), cmp.Compare(a, b)) })
	var runs [][]int32
	for start, end := 0, 1; start < len(order); end++ {
		if end == len(order) || keys[order[end]] != keys[order[start]] {
			runs, start = append(runs, order[start:end]), end
		}
	}
	units := make([]unit, 0, len(runs))
	for _, run := range runs {
		size := len(run)
		if s.isFrequentRow(size, data.RowCount) || (!s.ByGroup && len(runs) < max(MinRowCount, len(s.Fractions))) {
			size = 1
		}
		for rows := range slices.Chunk(run, size) {
			units = append(units, unit{mathx.Mix64(keys[rows[0]] + uint64(len(units))), labels[rows[0]], rows})
		}
	}
	return units, err
}
