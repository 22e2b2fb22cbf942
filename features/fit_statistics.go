package features

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina/internal/screening"
)

const (
	// A training row's statistics come from the rows of the other inner folds.
	innerFoldCount = 10
	// A table keeps at most maxKeyCount keys, the most frequent among the first maxCountedKeys.
	maxKeyCount, maxCountedKeys = 1 << 14, 1 << 17
	// A table is dense if this fraction of the training rows find their key in the other inner folds.
	minDenseFraction = 0.95
)

// OutOfFoldStatistics holds an encoder's statistic tables as they are without each inner fold of
// its training rows. It is not part of a model.
type OutOfFoldStatistics struct {
	tables [innerFoldCount][]StatisticTable
}

// UseOutOfFold makes the view take each row's statistics from the other inner folds, so that they
// do not contain its own label. It must precede Stage. A nil o changes nothing.
func (v *View) UseOutOfFold(o *OutOfFoldStatistics) *View {
	v.outOfFold = o
	return v
}

// chooseInnerFold returns the inner fold of a row of a block, which is row tableRow of its table.
// A group stays in one fold, as it does in validation.
func chooseInnerFold(b *Block, row, tableRow int) int {
	key := uint64(tableRow)
	if len(b.Groups) > 0 {
		key = b.Groups[row]
	}
	return int(mix(1, key) % innerFoldCount)
}

// forEachIncludedRow visits the included rows of the entire table that have a positive weight.
func (f *encoderFitter) forEachIncludedRow(visit func(b *Block, row, tableRow int, weight float64)) error {
	return f.data.ForEachBlock(func(first int, b *Block) error {
		for row := range b.RowCount {
			weight := 1.0
			if len(b.Weights) > 0 {
				weight = b.Weights[row]
			}
			if weight > 0 && f.include(first+row) {
				visit(b, row, first+row, weight)
			}
		}
		return nil
	})
}

// fitKeys gives each of e's tables the keys that occur in enough rows, and removes the tables that have none.
func (f *encoderFitter) fitKeys(e *Encoder) error {
	layout, counts := e.newDerivedLayout(), make([]map[int64]int32, len(e.Tables))
	ids := make([]int32, len(layout.codes))
	for t := range counts {
		counts[t] = map[int64]int32{}
	}
	err := f.forEachIncludedRow(func(b *Block, row, _ int, _ float64) {
		layout.encodeCodes(f.data.Schema, b, row, ids)
		for t := range e.Tables {
			key := e.Tables[t].computeKey(layout.codes, func(code int) int32 { return ids[code] })
			if key >= 0 && (len(counts[t]) < maxCountedKeys || counts[t][key] > 0) {
				counts[t][key]++
			}
		}
	})
	for t, count := range counts {
		// A key of one row would store that row's label.
		maps.DeleteFunc(count, func(_ int64, n int32) bool { return int(n) < max(f.MinCount, 2) })
		keys := slices.Sorted(maps.Keys(count))
		if len(keys) > maxKeyCount {
			slices.SortStableFunc(keys, func(a, b int64) int { return cmp.Compare(count[b], count[a]) })
			keys = slices.Sorted(slices.Values(keys[:maxKeyCount]))
		}
		e.Tables[t].Keys = keys
	}
	e.Tables = slices.DeleteFunc(e.Tables, func(t StatisticTable) bool { return len(t.Keys) == 0 })
	return err
}

// fitStatistics fills e's tables with the smoothed mean of each signal's residual, and with
// the log of the count. It returns an input for each statistic.
func (f *encoderFitter) fitStatistics(e *Encoder, signals []signal) ([]NumberInput, *OutOfFoldStatistics, error) {
	if err := f.fitKeys(e); err != nil {
		return nil, nil, err
	}
	sums := make([][]keySums, len(e.Tables)) // for each signal, and last for the count
	for t := range sums {
		for range len(signals) + 1 {
			sums[t] = append(sums[t], make(keySums, len(e.Tables[t].Keys)))
		}
	}
	var (
		ids                   = make([]int32, len(e.Categories)+len(e.Codes))
		layout, indexes       = e.newDerivedLayout(), make([]int, len(e.Tables))
		residuals             = make([]float64, len(signals))
		totalWeight, rowCount float64
	)
	err := f.forEachIncludedRow(func(b *Block, row, tableRow int, weight float64) {
		layout.findIndexes(e.Tables, f.data.Schema, b, row, ids, indexes)
		fold := chooseInnerFold(b, row, tableRow)
		totalWeight, rowCount = totalWeight+weight, rowCount+1
		for i := range signals {
			residuals[i] = signals[i].readResidual(b, row)
		}
		for t, index := range indexes {
			if index == len(e.Tables[t].Keys) {
				continue
			}
			sums[t][len(signals)][index][fold].weight++
			for i, value := range residuals {
				if !math.IsNaN(value) {
					sum := &sums[t][i][index][fold]
					sum.weight, sum.sum = sum.weight+weight, sum.sum+float64(weight*value)
				}
			}
		}
	})
	if err != nil {
		return nil, nil, err
	}
	var inputs []NumberInput
	outOfFold := &OutOfFoldStatistics{}
	for fold := range outOfFold.tables {
		outOfFold.tables[fold] = make([]StatisticTable, len(e.Tables))
	}
	for t := range e.Tables {
		table, counts := &e.Tables[t], sums[t][len(signals)]
		names := mapRows(table.Codes, func(code int) string { return layout.codes[code].Name })
		addStatistic := func(name string, compute func(excludedFold int) []float32) {
			in := NumberInput{Name: name + " by " + strings.Join(names, ", "), Column: layout.codes[table.Codes[0]].Column, Clip: f.Clip}
			in.Derived = &Derivation{Table: t, Statistic: len(table.Statistics)}
			values := roundStatistics(compute(noFold))
			in.Center, in.Scale = counts.measure(values, rowCount)
			inputs, table.Statistics = append(inputs, in), append(table.Statistics, values)
			for fold, tables := range outOfFold.tables {
				tables[t].Statistics = append(tables[t].Statistics, compute(fold))
			}
		}
		// If training rows nearly always find their pair, the network cannot learn what an unknown one
		// means. So the table then holds only the interaction, and 0 leaves the effects of both columns.
		var pairs *pairKeys
		if len(table.Codes) == 2 && counts.countCoveredRows() > minDenseFraction*rowCount {
			pairs = &pairKeys{table.Keys, layout.codes[table.Codes[0]].LevelCount, layout.codes[table.Codes[1]].LevelCount}
		}
		for i, signal := range signals {
			estimator := newMeanEstimator(sums[t][i], pairs, signal.variance, totalWeight/rowCount)
			addStatistic("effect on "+signal.name, estimator.estimate)
		}
		if pairs == nil && len(table.Keys) > screening.MaxOneHotCount {
			addStatistic("log count", counts.computeLogWeights)
		}
	}
	return inputs, outOfFold, nil
}

// roundStatistics keeps four significant digits, which halves their size in a model file.
func roundStatistics(values []float32) []float32 {
	for i, value := range values {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(float64(value), 'e', 3, 32), 32)
		values[i] = float32(rounded)
	}
	return values
}
