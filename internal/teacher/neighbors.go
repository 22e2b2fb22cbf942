package teacher

import (
	"math"
	"slices"

	"github.com/lamina/lamina/internal/kernel"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/nn"
)

const (
	maxNeighborCount = 32
	// An input's weight in the squared distance is its split gain to this power.
	gainExponent = 0.6
	// mismatchDistance is the squared distance of two levels, in units of a number's variance.
	mismatchDistance = 3
	// minProbability bounds the loss where the neighbors agree by chance.
	minProbability = 0.001
)

// interpolator is Gaussian process regression on a row's nearest neighbors (local kriging), with
// the kernel exp(-distance/bandwidth).
type interpolator struct {
	*sample
	backend *kernel.Backend
	// distances has a row for each number and category. Its Points are set for each use.
	distances kernel.Distances
	// points has a column for each row of the sample, and neighborPoints for each in selectNeighbors.
	points, neighborPoints kernel.Block
	// noise is the variance of a label around the process, whose own variance is 1.
	bandwidth, noise float64
	cholesky         [maxNeighborCount][maxNeighborCount]float64
}

func (s *sample) fitNeighbors() *interpolator {
	p, gains, totalGain := &interpolator{sample: s}, s.fitBoosting(boostingOptions{treeCount: 40, depth: 5, learningRate: 0.3}).gains, 1e-30
	for i, gain := range gains {
		gains[i] = math.Pow(gain, gainExponent)
		totalGain += gains[i]
	}
	for number, gain := range gains[:s.spec.Numbers] {
		var mean, meanSquare float64
		for _, value := range mathx.Strided(s.batch.Numbers, number, s.spec.Numbers) {
			x := float64(value)
			mean, meanSquare = mean+x/float64(s.rowCount), meanSquare+x*x/float64(s.rowCount)
		}
		p.addDimension(gain/totalGain/max(meanSquare-mean*mean, 1e-6), math.MaxFloat32)
	}
	for _, gain := range gains[s.spec.Numbers:] {
		p.addDimension(mismatchDistance*gain/totalGain, 1)
	}
	p.storePoints()
	p.selectKernel()
	return p
}

func (p *interpolator) addDimension(weight float64, limit float32) {
	d := &p.distances
	d.Rows, d.Weights, d.Limits = d.Rows+1, append(d.Weights, float32(weight)), append(d.Limits, limit)
}

func (p *interpolator) storePoints() {
	p.backend, _ = kernel.Active()
	// An odd multiple of a cache line keeps the dimensions in different cache sets.
	stride, dimensionCount := (p.rowCount+31)&^31+16, p.distances.Rows
	p.points = kernel.Block{Data: make([]float32, dimensionCount*stride), Stride: stride}
	p.neighborPoints = kernel.Block{Data: make([]float32, dimensionCount*maxNeighborCount), Stride: maxNeighborCount}
	p.distances.Out = make([]float32, stride)
	for row := range p.rowCount {
		p.setQuery(p.getInputs(&p.batch, row))
		for dimension, x := range p.distances.Query {
			p.points.Data[dimension*stride+row] = x
		}
	}
}

// selectKernel sets the bandwidth and noise with the lowest leave-one-out error on some rows.
func (p *interpolator) selectKernel() {
	const maxTestRows = 400
	var neighborLists [][]int
	stride := p.rowCount/maxTestRows + 1
	for row := 0; row < p.rowCount; row += stride {
		neighborLists = append(neighborLists, slices.DeleteFunc(p.findNeighbors(row), func(other int) bool { return other == row }))
	}
	best, minError := [2]float64{1, 1}, math.Inf(1)
	for _, candidate := range [][2]float64{{1, 0.005}, {1, 0.05}, {1, 0.5}, {4, 0.00125}, {4, 0.0125}, {4, 0.125}} {
		p.bandwidth, p.noise = candidate[0], candidate[1]
		squaredError := 0.0
		for i, neighbors := range neighborLists {
			row := i * stride
			for output, prediction := range p.appendPrediction(nil, p.getInputs(&p.batch, row), neighbors, p.solveCoefficients(neighbors)) {
				difference := float64(prediction - p.getLabels(row)[output])
				squaredError += float64(p.weights[row]) * difference * difference
			}
		}
		if squaredError < minError {
			best, minError = candidate, squaredError
		}
	}
	p.bandwidth, p.noise = best[0], best[1]
}

func (p *interpolator) setQuery(in inputs) {
	query := append(p.distances.Query[:0], in.numbers...)
	for _, id := range in.ids {
		query = append(query, float32(id))
	}
	p.distances.Query = query
}

// computeDistances returns factor times the distance from in to each of count points, in a reused buffer.
func (p *interpolator) computeDistances(in inputs, points kernel.Block, count int, factor float32) []float32 {
	d := &p.distances
	p.setQuery(in)
	d.Points, d.Cols, d.Factor = points, count, factor
	p.backend.ComputeDistances(d)
	return d.Out[:count]
}

// selectNeighbors sets the rows that computeSimilarities compares with.
func (p *interpolator) selectNeighbors(rows []int) {
	for dimension := range p.distances.Rows {
		from, to := p.points.Row(dimension, p.rowCount), p.neighborPoints.Row(dimension, len(rows))
		for i, row := range rows {
			to[i] = from[row]
		}
	}
}

// computeSimilarities returns the kernel of in and each of the first count neighbors, in a reused buffer.
func (p *interpolator) computeSimilarities(in inputs, count int) []float32 {
	values := p.computeDistances(in, p.neighborPoints, count, float32(-1/p.bandwidth))
	if block := (kernel.Block{Data: p.distances.Out}); count > 0 {
		p.backend.Activate(&kernel.Activation{Rows: 1, Cols: count, Kind: kernel.Exp, Out: block, In: block})
	}
	return values
}

// findNeighbors returns the rows nearest to row, itself included, farthest first.
func (p *interpolator) findNeighbors(row int) []int {
	count, all := min(maxNeighborCount, p.rowCount), p.computeDistances(p.getInputs(&p.batch, row), p.points, p.rowCount, 1)
	neighbors, distances := make([]int, count), slices.Repeat([]float32{math.MaxFloat32}, count)
	// Starting at row gives each of many equal rows other neighbors.
	for _, span := range [][2]int{{row, p.rowCount}, {0, row}} {
		limit := distances[0]
		for offset, distance := range all[span[0]:span[1]] {
			if distance >= limit {
				continue
			}
			i := 0
			for ; i+1 < count && distances[i+1] > distance; i++ {
				neighbors[i], distances[i] = neighbors[i+1], distances[i+1]
			}
			neighbors[i], distances[i] = span[0]+offset, distance
			limit = distances[0]
		}
	}
	return neighbors
}

// solveCoefficients returns (K + noise/weights)⁻¹ (labels - means) for these rows, as [outputs, rows].
// It selects them as the neighbors.
func (p *interpolator) solveCoefficients(rows []int) []float64 {
	lower := &p.cholesky
	p.selectNeighbors(rows)
	for i, row := range rows {
		for j, similarity := range p.computeSimilarities(p.getInputs(&p.batch, row), i+1) {
			sum := float64(similarity)
			for k, value := range lower[i][:j] {
				sum -= value * lower[j][k]
			}
			if j < i {
				lower[i][j] = sum / lower[j][j]
			} else {
				lower[i][i] = math.Sqrt(max(sum, 0) + max(p.noise/float64(p.weights[row]), 1e-4))
			}
		}
	}
	coefficients := make([]float64, p.outputCount*len(rows))
	for output := range p.outputCount {
		x := coefficients[output*len(rows):][:len(rows)]
		for i, row := range rows {
			x[i] = float64(p.getLabels(row)[output] - p.means[output])
			for k := range i {
				x[i] -= lower[i][k] * x[k]
			}
			x[i] /= lower[i][i]
		}
		for i := range slices.Backward(x) {
			for k := i + 1; k < len(x); k++ {
				x[i] -= lower[k][i] * x[k]
			}
			x[i] /= lower[i][i]
		}
	}
	return coefficients
}

// appendPrediction takes the coefficients of the latest solveCoefficients.
func (p *interpolator) appendPrediction(predictions []float32, in inputs, neighbors []int, coefficients []float64) []float32 {
	predictions = append(predictions, p.means...)
	outputs := predictions[len(predictions)-p.outputCount:]
	for i, similarity := range p.computeSimilarities(in, len(neighbors)) {
		for output := range outputs {
			outputs[output] += float32(float64(similarity) * coefficients[output*len(neighbors)+i])
		}
	}
	sum := float32(0)
	for i := 0; i < len(outputs) && p.isClass; i++ {
		outputs[i] = min(max(outputs[i], minProbability), 1-minProbability)
		sum += outputs[i]
	}
	for i := 0; i < len(outputs) && len(outputs) > 1; i++ {
		outputs[i] /= sum
	}
	return predictions
}

// generateRows mixes each row with its neighbors, so that one solution labels all of its mixtures.
// A fifth are the row itself, where the interpolation peaks.
func (p *interpolator) generateRows(rowCount int) *nn.Batch {
	const maxSwapRate, maxJitter = 0.2, 1.5
	rows, countPerRow := &nn.Batch{}, (rowCount+p.rowCount-1)/p.rowCount
	for row := range p.rowCount {
		neighbors := p.findNeighbors(row)
		coefficients := p.solveCoefficients(neighbors)
		for i := range countPerRow {
			strength := p.random.Float32()
			if i < max(1, countPerRow/5) {
				strength = 0
			}
			mixed := p.appendMixedRow(rows, row, neighbors[p.random.IntN(len(neighbors))], maxSwapRate*strength, maxJitter*strength)
			rows.Targets = p.appendPrediction(rows.Targets, mixed, neighbors, coefficients)
		}
	}
	return rows
}
