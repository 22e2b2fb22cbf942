package linearity

import (
	"cmp"
	"math"
	"slices"
)

// model is an additive model: a line and a step function of each number, and an effect of each
// level of each category.
type model struct {
	weights   []float64 // with mean 1
	residuals []float64
	columns   []*column
	factors   []*factor
}

// column is a numeric column of a model.
type column struct {
	index                              int
	inliers, lowOutliers, highOutliers []Cell
	center, scale                      float64
	z                                  []float64 // standardized, for each row; 0 if missing or an outlier
	coefficient                        float64
	steps                              *factor
}

// factor is an effect for each level of a category, or each bin of a number.
type factor struct {
	levels  []int32
	effects []float64
}

func newFactor(levels []int32) *factor {
	return &factor{levels, make([]float64, slices.Max(levels)+1)}
}

func newModel(t *Table) *model {
	m := &model{weights: slices.Clone(t.Weights), residuals: slices.Clone(t.Target)}
	total := 0.0
	for _, weight := range m.weights {
		total += weight
	}
	for row := range m.weights {
		m.weights[row] *= float64(len(m.weights)) / total
	}
	m.centerResiduals()
	strengths := make([]float64, len(t.Numbers))
	for index, cells := range t.Numbers {
		if c := m.newColumn(index, cells); c != nil {
			m.columns, strengths[index] = append(m.columns, c), math.Abs(m.computeMeanProduct(c.z, m.residuals))
		}
	}
	slices.SortStableFunc(m.columns, func(a, b *column) int { return cmp.Compare(strengths[b.index], strengths[a.index]) })
	m.columns = m.columns[:min(len(m.columns), maxColumnCount, len(m.weights)/rowsPerColumn)]
	for _, levels := range t.Categories {
		m.factors = append(m.factors, newFactor(levels))
	}
	for _, c := range m.columns {
		// Missing cells and outliers have level 0.
		levels, start := make([]int32, len(m.weights)), 0
		for bin, end := range findBinEnds(len(c.inliers), func(i int) float64 { return c.inliers[i].Value }) {
			for _, cell := range c.inliers[start:end] {
				levels[cell.Row] = int32(bin + 1)
			}
			start = end
		}
		c.steps = newFactor(levels)
		m.factors = append(m.factors, c.steps)
	}
	return m
}

// newColumn returns nil for a column that is constant or too large to square.
func (m *model) newColumn(index int, cells []Cell) *column {
	if len(cells) < minRowCount || max(-cells[0].Value, cells[len(cells)-1].Value) > maxMagnitude {
		return nil
	}
	c := &column{index: index, z: make([]float64, len(m.weights))}
	c.lowOutliers, c.inliers, c.highOutliers = splitOutliers(cells)
	var sums moments
	for _, cell := range c.inliers {
		sums.add(point{x: cell.Value, weight: m.weights[cell.Row]})
	}
	if c.center, c.scale = sums.meanX, math.Sqrt(sums.xx/sums.weight); !(c.scale > 1/maxMagnitude) {
		return nil
	}
	for _, cell := range c.inliers {
		c.z[cell.Row] = (cell.Value - c.center) / c.scale
	}
	return c
}

// splitOutliers separates the few cells at either end that lie far from all others, such as typos,
// which would determine a least-squares slope by themselves.
func splitOutliers(cells []Cell) (low, inliers, high []Cell) {
	const maxFraction, minGapRatio = 0.01, 10
	limit := 1 + int(maxFraction*float64(len(cells)))
	start, end := 0, len(cells)
	for count := 1; count <= limit; count++ {
		last := len(cells) - 1 - count
		if span := cells[last].Value - cells[limit].Value; span > 0 && cells[last+1].Value-cells[last].Value > minGapRatio*span {
			end, high = last+1, cells[last+1:]
		}
		if span := cells[len(cells)-1-limit].Value - cells[count].Value; span > 0 && cells[count].Value-cells[count-1].Value > minGapRatio*span {
			start, low = count, cells[:count]
		}
	}
	return low, cells[start:end], high
}

func (m *model) computeMeanProduct(a, b []float64) (sum float64) {
	for row, weight := range m.weights {
		sum += weight * a[row] * b[row]
	}
	return sum / float64(len(a))
}

func (m *model) computeVariance(values []float64) float64 {
	var sums moments
	for row, value := range values {
		sums.add(point{x: value, weight: m.weights[row]})
	}
	return sums.xx / sums.weight
}

func (m *model) centerResiduals() {
	mean := 0.0
	for row, weight := range m.weights {
		mean += weight * m.residuals[row] / float64(len(m.weights))
	}
	for row := range m.residuals {
		m.residuals[row] -= mean
	}
}

// backfit fits all lines jointly and then each factor, repeatedly. The lines come first, so a
// trend is not attributed to the months that it passes through.
func (m *model) backfit() {
	const passCount, ridge = 10, 0.003
	gram := make([][]float64, len(m.columns))
	for i, a := range m.columns {
		for _, b := range m.columns[:i+1] {
			gram[i] = append(gram[i], m.computeMeanProduct(a.z, b.z))
		}
		gram[i][i] += ridge
	}
	factorCholesky(gram)
	steps := make([]float64, len(m.columns))
	for range passCount {
		for i, c := range m.columns {
			steps[i] = m.computeMeanProduct(c.z, m.residuals)
		}
		solveCholesky(gram, steps)
		for i, c := range m.columns {
			c.coefficient += steps[i]
			for row, z := range c.z {
				m.residuals[row] -= steps[i] * z
			}
		}
		for _, f := range m.factors {
			m.refit(f)
		}
		m.centerResiduals()
	}
}

// refit sets a factor's effects to the means of its partial residuals, with James-Stein shrinkage
// so that an uninformative factor removes nothing.
func (m *model) refit(f *factor) {
	sums, weights, total := make([]float64, len(f.effects)), make([]float64, len(f.effects)), 0.0
	for row, level := range f.levels {
		m.residuals[row] += f.effects[level]
		weighted := m.weights[row] * m.residuals[row]
		sums[level], weights[level], total = sums[level]+weighted, weights[level]+m.weights[row], total+weighted*m.residuals[row]
	}
	between, levelCount := 0.0, 0.0
	for level, weight := range weights {
		if f.effects[level] = 0; weight > 0 {
			f.effects[level] = sums[level] / weight
			between, levelCount = between+sums[level]*f.effects[level], levelCount+1
		}
	}
	shrinkage := 0.0
	if freedom := float64(len(f.levels)) - levelCount; between > 0 && freedom > levelCount/2 {
		shrinkage = min(max(1-levelCount*(total-between)/freedom/between, 0), 1)
	}
	for level := range f.effects {
		f.effects[level] *= shrinkage
	}
	for row, level := range f.levels {
		m.residuals[row] -= f.effects[level]
	}
}

// factorCholesky replaces the lower triangle of a positive definite matrix with its Cholesky factor.
func factorCholesky(lower [][]float64) {
	for i, row := range lower {
		for j := range row {
			for k := range j {
				row[j] -= row[k] * lower[j][k]
			}
			if j < i {
				row[j] /= lower[j][j]
			}
		}
		row[i] = math.Sqrt(row[i])
	}
}

// solveCholesky replaces b with the solution of lower * transpose(lower) * x = b.
func solveCholesky(lower [][]float64, b []float64) {
	for i, row := range lower {
		for k := range i {
			b[i] -= row[k] * b[k]
		}
		b[i] /= row[i]
	}
	for i, row := range slices.Backward(lower) {
		b[i] /= row[i]
		for k := range i {
			b[k] -= row[k] * b[i]
		}
	}
}
