package histogram

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
)

// Norm is a vector's Euclidean length. Its other statistics are "projection 1", "component 1"
// and so on or, for a short vector, "element 1" and so on.
const Norm Statistic = "norm"

// Random projections show a shift in any direction, as from another pretrained model. Principal
// components are more sensitive to a change in the mix of topics.
const projectionCount, componentCount = 8, 4

func listVectorVariables(column *features.Column) []variable {
	variables := []variable{{column: column, statistic: Norm}}
	for k := range min(column.Length, projectionCount) {
		v := variable{column: column, statistic: Statistic("projection " + strconv.Itoa(k+1)), direction: make([]float64, column.Length)}
		if column.Length <= projectionCount {
			v.statistic, v.direction[k] = Statistic("element "+strconv.Itoa(k+1)), 1
		}
		for i := 0; i < column.Length && column.Length > projectionCount; i++ {
			v.direction[i] = 1 - 2*float64(mathx.SplitMix64(uint64(i))>>k&1)
		}
		variables = append(variables, v)
	}
	for k := 0; k < componentCount && column.Length > projectionCount; k++ {
		variables = append(variables, variable{column: column, statistic: Statistic("component " + strconv.Itoa(k+1)), isComponent: true})
	}
	return variables
}

// measureVector returns the dot product with direction, or the norm if that is nil. It is NaN if
// any element is missing.
func measureVector(elements, direction []float64) float64 {
	if direction != nil {
		return computeDot(elements, direction)
	}
	// Without rounding, the bins of unit vectors would follow the precision of their file.
	fraction, exponent := math.Frexp(math.Sqrt(computeDot(elements, elements)))
	return math.Ldexp(math.Round(fraction*128)/128, exponent)
}

func computeDot(a, b []float64) (sum float64) {
	for i, value := range a {
		sum += float64(value * b[i])
	}
	return sum
}

// isFittingRow selects the third of the rows that components are fitted on. Those are not counted,
// since they vary more along the components than new rows would.
func isFittingRow(elements []float64) bool {
	hash := uint64(0)
	for _, element := range elements {
		hash = hash*31 + math.Float64bits(element)>>29
	}
	return mathx.SplitMix64(hash)%3 == 0
}

// isUncounted also skips a third of the incomplete vectors, which keeps their fraction.
func isUncounted(elements []float64, row int) bool {
	if !mathx.IsFinite(elements...) {
		return mathx.Mix64(uint64(row))%3 == 0
	}
	return isFittingRow(elements)
}

// fitComponents sets the direction of each principal component among variables, and removes those
// that have too few rows.
func fitComponents(variables []variable, data *features.Data) ([]variable, error) {
	const minRowCount, maxRowCount = 50, 500
	for i := 0; i < len(variables); i++ {
		if !variables[i].isComponent {
			continue
		}
		sample, err := data.Sample()
		if err != nil {
			return nil, err
		}
		var rows [][]float64
		for _, row := range rand.New(rand.NewPCG(0, 0)).Perm(sample.RowCount) {
			if elements := data.Schema.Elements(sample, row, variables[i].column); len(rows) < maxRowCount && mathx.IsFinite(elements...) && isFittingRow(elements) {
				rows = append(rows, slices.Clone(elements))
			}
		}
		if len(rows) >= minRowCount {
			for k, direction := range findComponents(rows) {
				variables[i+k].direction = direction
			}
		}
		i += componentCount - 1
	}
	return slices.DeleteFunc(variables, func(v variable) bool { return v.isComponent && v.direction == nil }), nil
}

// findComponents approximates the leading principal components by power iteration with deflation.
// It overwrites rows.
func findComponents(rows [][]float64) (directions [][]float64) {
	const iterationCount = 6
	addScaled := func(dst, x []float64, factor float64) {
		for i := range dst {
			dst[i] += float64(factor * x[i])
		}
	}
	mean := make([]float64, len(rows[0]))
	for _, row := range rows {
		addScaled(mean, row, 1/float64(len(rows)))
	}
	for _, row := range rows {
		addScaled(row, mean, -1)
	}
	for k := range componentCount {
		direction := rows[k]
		for range iterationCount {
			sum := make([]float64, len(mean))
			for _, row := range rows {
				addScaled(sum, row, computeDot(row, direction))
			}
			norm := math.Sqrt(computeDot(sum, sum))
			if direction = make([]float64, len(mean)); !mathx.IsFinite(norm, 1/norm) {
				return directions
			}
			addScaled(direction, sum, 1/norm)
		}
		for _, row := range rows {
			addScaled(row, direction, -computeDot(row, direction))
		}
		for i, value := range direction {
			direction[i] = math.Round(value*1e4) / 1e4 // It is stored as text.
		}
		directions = append(directions, direction)
	}
	return directions
}
