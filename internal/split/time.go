package split

import (
	"maps"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/mathx"
)

// Time validates on later rows than it trains on. Rows of one instant stay together, and rows
// with no time are trained on. With several folds it is an expanding-window backtest, as
// scikit-learn's TimeSeriesSplit is.
type Time struct {
	Column string // for errors
	// Axis has the time of each row; nil for Block.Times.
	Axis *SampleColumn
	// FoldCount windows, each of Fraction of the rows, end at the latest row.
	FoldCount int
	Fraction  float64
	// Group, if set, also keeps every group out of the training rows of a fold that validates on it.
	Group KeyFunc
	Seed  uint64
}

// forEachRow visits every row with its time and its group.
func (t Time) forEachRow(data *features.Data, visit func(row int, time float64, group uint64)) error {
	return data.ForEachBlock(func(first int, b *features.Block) error {
		for i := range b.RowCount {
			var group uint64
			if t.Group != nil {
				group = mathx.Mix64(t.Group(b, i, first+i) ^ t.Seed)
			}
			if t.Axis != nil {
				visit(first+i, t.Axis.Value(b, i), group)
			} else {
				visit(first+i, b.Times[i], group)
			}
		}
		return nil
	})
}

// Split returns the folds from the earliest window to the latest.
func (t Time) Split(data *features.Data) ([]Fold, error) {
	var sample []float64
	stride := data.RowCount/MaxStratifiedRowCount + 1
	err := t.forEachRow(data, func(row int, time float64, _ uint64) {
		if row%stride == 0 && !math.IsNaN(time) {
			sample = append(sample, time)
		}
	})
	if err != nil {
		return nil, err
	}
	if len(sample) == 0 {
		return nil, errs.Inputf(errs.InsufficientData, "the time column %q is empty", t.Column).WithColumn(t.Column)
	}
	slices.Sort(sample)
	folds, end := make([]Fold, t.FoldCount), math.Inf(1)
	for f := range slices.Backward(folds) {
		start := sample[min(int((1-float64(t.FoldCount-f)*t.Fraction)*float64(len(sample))), len(sample)-1)]
		start = max(start, math.Nextafter(sample[0], math.Inf(1)))
		if folds[f], err = t.newFold(data, start, end); err != nil {
			return nil, err
		}
		end = start
	}
	return folds, nil
}

// newFold validates on the times in [start, end).
func (t Time) newFold(data *features.Data, start, end float64) (fold Fold, err error) {
	selectRows := func(isHeldOut func(group uint64) bool) error {
		fold = Fold{Train: newEmptyRowSet(data.RowCount), Validation: newEmptyRowSet(data.RowCount)}
		return t.forEachRow(data, func(row int, time float64, group uint64) {
			if !(time >= start) && (isHeldOut == nil || !isHeldOut(group)) {
				fold.Train.add(row)
			} else if time >= start && time < end && (isHeldOut == nil || isHeldOut(group)) {
				fold.Validation.add(row)
			}
		})
	}
	if t.Group == nil {
		err = selectRows(nil)
		return fold, err
	}
	laterGroups, earlierCount := map[uint64]bool{}, 0
	err = t.forEachRow(data, func(_ int, time float64, group uint64) {
		if !(time >= start) {
			earlierCount++
		} else if time < end {
			laterGroups[group] = true
		}
	})
	if err == nil {
		err = selectRows(func(group uint64) bool { return laterGroups[group] })
	}
	if err != nil || 2*fold.Train.Count() >= earlierCount {
		return fold, err
	}
	// In a panel most groups span the whole time, so only a third of them is held out.
	groups := slices.Sorted(maps.Keys(laterGroups))
	last := groups[(len(groups)-1)/3]
	err = selectRows(func(group uint64) bool { return laterGroups[group] && group <= last })
	return fold, err
}
