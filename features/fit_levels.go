package features

import (
	"slices"

	"github.com/lamina/lamina/features/internal/cell"
)

// countLevels counts the included rows of each level of each category. A column's counts start
// with those of UnseenLevel and MissingLevel.
func (f *encoderFitter) countLevels() ([][]int, error) {
	d := f.data
	var counts [][]int
	var recountSlots []int // slots whose counts need a full scan
	for _, c := range d.Schema.inputs {
		if c.Kind != Category {
			continue
		}
		count := make([]int, len(c.Levels)-UnseenLevel)
		for row, kept := range f.included {
			if kept {
				count[f.sample.Levels[row*d.Schema.levelSlotCount+c.Slot]-UnseenLevel]++
			}
		}
		needed := count[MissingLevel-UnseenLevel:]
		if c.MissingCount == 0 {
			needed = needed[1:]
		}
		rare := slices.ContainsFunc(needed, func(n int) bool { return n < max(1, f.MinCount) })
		if f.sample.RowCount < d.RowCount && (rare || f.MaxLevels > 0 && len(c.Levels) > f.MaxLevels) {
			clear(count)
			recountSlots = append(recountSlots, c.Slot)
		}
		counts = append(counts, count)
	}
	var buffer []float64
	for first := 0; first < d.RowCount && len(recountSlots) > 0; first += d.records.pageRows {
		n := min(d.records.pageRows, d.RowCount-first)
		records, err := d.records.read(first, n, &buffer)
		if err != nil {
			return nil, err
		}
		for row := range n {
			if f.include(first + row) {
				for _, slot := range recountSlots {
					counts[slot][d.layout.levels[slot].getLevel(records[row*d.records.width:])-UnseenLevel]++
				}
			}
		}
	}
	return counts, nil
}

// fitCategory assigns an id to each level with at least MinCount rows. The other levels share one
// id if they reach MinCount together, and otherwise get -1, so that no row reads an untrained
// embedding.
func (f *encoderFitter) fitCategory(c *Column, counts []int) CategoryInput {
	minCount := max(1, f.MinCount)
	missing, counts := counts[MissingLevel-UnseenLevel], counts[-UnseenLevel:]
	var frequent []int
	for level, n := range counts {
		if n >= minCount {
			frequent = append(frequent, level)
		}
	}
	if f.MaxLevels > 0 && len(frequent) > f.MaxLevels {
		slices.SortStableFunc(frequent, func(a, b int) int { return counts[b] - counts[a] })
		frequent = frequent[:f.MaxLevels]
		slices.Sort(frequent)
	}
	// A level such as NA gets the id that missing cells would, so that both representations train
	// identically.
	na := slices.IndexFunc(frequent, func(level int) bool {
		return onlyNAMissing.isMissing(c.Levels[level]) && cell.ClassifyMissing(c.Levels[level]) == cell.MaybeMissing
	})
	if na >= 0 {
		level := frequent[na]
		frequent = append(slices.Delete(frequent, na, na+1), level)
	}

	in := CategoryInput{Name: c.Name, Column: c.Name, Slot: c.Slot, IDs: make([]int32, len(counts)), MissingID: -1, UnseenID: -1}
	fill(in.IDs, -1)
	for id, level := range frequent {
		in.IDs[level], counts[level] = int32(id), 0
	}
	in.LevelCount = len(frequent)
	if missing >= minCount {
		in.MissingID, missing = int32(in.LevelCount), 0
		in.LevelCount++
	} else if na >= 0 && c.MissingCount == 0 {
		in.MissingID = int32(in.LevelCount - 1)
	}
	rare := missing
	for _, n := range counts {
		rare += n
	}
	if rare >= minCount {
		in.UnseenID = int32(in.LevelCount)
		in.LevelCount++
	}
	for level, id := range in.IDs {
		if id < 0 {
			in.IDs[level] = in.UnseenID
		}
	}
	if in.MissingID < 0 {
		in.MissingID = in.UnseenID
	}
	in.LevelCount = max(in.LevelCount, 1)
	return in
}
