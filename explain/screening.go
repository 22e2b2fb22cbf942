package explain

import "slices"

// Every prediction reads all columns, so a fixed number of predictions for each column would take
// time quadratic in the column count. Past the budget, columns are first screened in groups.

// minScreeningCapacity lets at least minScreeningCapacity/4 influential columns survive every round.
const minScreeningCapacity = 192

// screenColumns narrows columnCount columns to at most capacity by group testing. Each round splits
// the remaining columns into capacity/2 random groups, and keeps the half with the highest scores.
func (e *Explainer) screenColumns(columnCount, capacity int, scoreGroups func(groups [][]int) ([]float64, error)) ([]int, error) {
	random := e.newRandom(screeningStream, 0)
	remaining := random.Perm(columnCount)
	for len(remaining) > capacity {
		groups := make([][]int, capacity/2)
		for i, column := range remaining {
			groups[i%len(groups)] = append(groups[i%len(groups)], column)
		}
		scores, err := scoreGroups(groups)
		if err != nil {
			return nil, err
		}
		remaining = nil
		for _, group := range topIndexes(scores, len(groups)/2) {
			remaining = append(remaining, groups[group]...)
		}
		random.Shuffle(len(remaining), func(i, j int) { remaining[i], remaining[j] = remaining[j], remaining[i] })
	}
	slices.Sort(remaining)
	return remaining, nil
}

// listOthers returns the columns below columnCount that are in none of the groups.
func listOthers(columnCount int, groups [][]int) (others []int) {
	isListed := make([]bool, columnCount)
	for _, column := range slices.Concat(groups...) {
		isListed[column] = true
	}
	for column, listed := range isListed {
		if !listed {
			others = append(others, column)
		}
	}
	return others
}
