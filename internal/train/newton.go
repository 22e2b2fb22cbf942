package train

import (
	"cmp"
	"math"
	"slices"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/nn"
)

// L-BFGS in float32 stalls on nearly collinear inputs, so a linear model starts from the solution
// of Newton's method in float64, if that is cheap enough.
const (
	maxNewtonIterations = 40
	maxNewtonProducts   = 2e9 // multiplications in one iteration
	maxNewtonCells      = 1 << 24
	// An input whose unexplained fraction of variance is below this repeats others up to float32 rounding.
	collinearityTolerance = 1e-12
	// Below this mean loss the classes are separated, and larger weights would change no prediction.
	separatedLoss = 1e-6
)

// linearProblem is the generalized linear model of one head.
type linearProblem struct {
	head *nn.Head
	// Row r has the nonzero inputs values[offsets[r]:offsets[r+1]], at the same range of indexes.
	// With a bias, input 0 is the constant 1.
	offsets, indexes []int32
	values           []float64
	labels, weights  []float64 // the weights add up to the head's loss scale
	inputCount       int
	hasBias          bool
	l2               float64
}

// solveLinear sets the weights of a network with no hidden layer to the minimum of its loss, for
// each head that is a least-squares, logistic, softmax or Poisson regression.
func solveLinear(network *nn.Network, data fit.Data, l2 float64) error {
	spec := &network.Spec
	layer, denseCount := &spec.Layers[0], 1+spec.Numbers+len(spec.Categories)
	if len(spec.Layers) > 1 || layer.Mask != nil || spec.Embedding.Count > 0 || data.RowCount()*denseCount > maxNewtonCells ||
		slices.ContainsFunc(spec.Categories, func(c nn.Category) bool { return c.Width > 0 }) {
		return nil
	}
	if err := data.Stage([][2]int{{0, data.RowCount()}}); err != nil {
		return err
	}
	var batch nn.Batch
	rows := make([]int32, data.RowCount())
	for i := range rows {
		rows[i] = int32(i)
	}
	data.Fill(&batch, rows, 0)
	p, output := newLinearProblem(spec, &batch, l2), 0
	for h := range spec.Heads {
		p.head = &spec.Heads[h]
		size := float64(p.inputCount * p.head.Width)
		products := float64(len(p.values)*denseCount)*float64(p.head.Width*p.head.Width)/2 + size*size*size/6
		if hasCanonicalLink(p.head, layer.ActivationAt(output)) && products <= maxNewtonProducts {
			p.setLabels(&batch, h, len(spec.Heads))
			p.copyParameters(p.minimize(), network, output)
		}
		output += p.head.Width
	}
	return nil
}

func hasCanonicalLink(head *nn.Head, activation nn.Activation) bool {
	links := map[nn.Loss]nn.Activation{nn.Squared: nn.Identity, nn.BinaryCrossEntropy: nn.Sigmoid, nn.CrossEntropy: nn.Softmax, nn.Poisson: nn.Exp}
	return links[head.Loss] == activation && head.LabelSmoothing == 0 && (head.Width == 1 || head.Loss == nn.CrossEntropy)
}

func newLinearProblem(spec *nn.Spec, batch *nn.Batch, l2 float64) *linearProblem {
	p := &linearProblem{offsets: []int32{0}, hasBias: !spec.Layers[0].NoBias, l2: l2}
	segments := slices.Collect(spec.InputLayout())
	add := func(index int, value float32) {
		if value != 0 {
			p.indexes, p.values = append(p.indexes, int32(index)), append(p.values, float64(value))
		}
	}
	for row := range batch.Rows {
		if p.hasBias {
			add(0, 1)
		}
		for _, segment := range segments {
			if segment.Kind == nn.NumberInput {
				add(1+segment.Offset, batch.Numbers[row*spec.Numbers+segment.Index])
			} else if id := int(batch.IDs[row*len(spec.Categories)+segment.Index]); id >= 0 && id < segment.Count {
				add(1+segment.Offset+id, 1)
			}
		}
		p.offsets = append(p.offsets, int32(len(p.values)))
	}
	p.inputCount = 1 + spec.InputCount()
	return p
}

func (p *linearProblem) setLabels(batch *nn.Batch, h, headCount int) {
	p.labels, p.weights = make([]float64, batch.Rows), make([]float64, batch.Rows)
	for row := range batch.Rows {
		label, weight := float64(batch.Targets[row*headCount+h]), float64(cmp.Or(p.head.Weight, 1))/float64(batch.Rows)
		if math.IsNaN(label) {
			continue
		}
		if len(batch.Weights) > 0 {
			weight *= float64(batch.Weights[row])
		}
		if p.head.ClassWeights != nil {
			weight *= float64(p.head.ClassWeights[int(label)])
		}
		p.labels[row], p.weights[row] = label, weight
	}
}

func (p *linearProblem) copyParameters(parameters []float64, network *nn.Network, firstOutput int) {
	for k := range p.head.Width {
		row := parameters[k*p.inputCount:][:p.inputCount]
		if p.hasBias {
			network.Biases(0)[firstOutput+k] = float32(row[0])
		}
		for i, weight := range row[1:] {
			network.Weights(0)[(firstOutput+k)*(p.inputCount-1)+i] = float32(weight)
		}
	}
}

// minimize returns the parameters, [outputs, inputs], by Newton's method with step halving.
func (p *linearProblem) minimize() []float64 {
	size, totalWeight := p.inputCount*p.head.Width, 0.0
	for _, weight := range p.weights {
		totalWeight += weight
	}
	x, trial, gradient, hessian := make([]float64, size), make([]float64, size), make([]float64, size), make([]float64, size*size)
	for iteration := range maxNewtonIterations {
		loss := p.evaluate(x, gradient, hessian)
		step, decrease := solveMinimumNorm(hessian, gradient), 0.0
		for i := range step {
			decrease += step[i] * gradient[i]
		}
		isSeparated := IsCrossEntropy(p.head.Loss) && loss < separatedLoss*totalWeight
		if isSeparated || !(decrease > 1e-10*math.Abs(loss)) {
			break
		}
		for scale := 1.0; scale > 1e-6; scale /= 2 {
			for i := range x {
				trial[i] = x[i] - scale*step[i]
			}
			if p.evaluate(trial, nil, nil) < loss {
				x, trial = trial, x
				break
			}
		}
		if p.head.Loss == nn.Squared && iteration == 1 { // The second step only refines the first.
			break
		}
	}
	return x
}

// evaluate returns the penalized loss at x. Unless they are nil, it writes the gradient and the
// lower triangle of the Hessian.
func (p *linearProblem) evaluate(x, gradient, hessian []float64) (loss float64) {
	clear(gradient)
	clear(hessian)
	width, size := p.head.Width, len(x)
	means := make([]float64, width)
	for row, weight := range p.weights {
		if weight == 0 {
			continue
		}
		indexes, values := p.indexes[p.offsets[row]:p.offsets[row+1]], p.values[p.offsets[row]:p.offsets[row+1]]
		for k := range means {
			means[k] = 0
			for i, index := range indexes {
				means[k] += x[k*p.inputCount+int(index)] * values[i]
			}
		}
		loss += weight * p.applyLink(means, p.labels[row])
		for k := 0; k < width && gradient != nil; k++ {
			residual := p.computeResidual(means, k, p.labels[row])
			for i, index := range indexes {
				gradient[k*p.inputCount+int(index)] += weight * residual * values[i]
			}
			for l := 0; l <= k; l++ {
				curvature := weight * p.computeCurvature(means, k, l)
				for i, index := range indexes {
					line, factor, end := hessian[(k*p.inputCount+int(index))*size+l*p.inputCount:], curvature*values[i], len(indexes)
					if l == k {
						end = i + 1
					}
					for j, other := range indexes[:end] {
						line[other] += factor * values[j]
					}
				}
			}
		}
	}
	for i, value := range x {
		if i%p.inputCount == 0 {
			continue
		}
		if loss += p.l2 / 2 * value * value; gradient != nil {
			gradient[i] += p.l2 * value
			hessian[i*size+i] += p.l2
		}
	}
	return loss
}

// applyLink turns a row's pre-activations into means, in place, and returns its loss.
func (p *linearProblem) applyLink(values []float64, label float64) (loss float64) {
	switch z := values[0]; p.head.Loss {
	case nn.Squared:
		return (z - label) * (z - label)
	case nn.Poisson:
		values[0] = math.Exp(z)
		return values[0] - label*z
	case nn.BinaryCrossEntropy:
		values[0] = 1 / (1 + math.Exp(-z))
		return max(z, 0) - label*z + math.Log1p(math.Exp(-math.Abs(z)))
	}
	top, sum := slices.Max(values), 0.0
	loss = top - values[int(label)]
	for k := range values {
		values[k] = math.Exp(values[k] - top)
		sum += values[k]
	}
	for k := range values {
		values[k] /= sum
	}
	return loss + math.Log(sum)
}

// computeResidual returns the derivative of a row's loss by pre-activation k.
func (p *linearProblem) computeResidual(means []float64, k int, label float64) float64 {
	switch {
	case p.head.Loss == nn.Squared:
		return 2 * (means[0] - label)
	case len(means) == 1:
		return means[0] - label
	case k == int(label):
		return means[k] - 1
	}
	return means[k]
}

// computeCurvature returns the second derivative of a row's loss by pre-activations k and l.
func (p *linearProblem) computeCurvature(means []float64, k, l int) float64 {
	switch {
	case p.head.Loss == nn.Squared:
		return 2
	case p.head.Loss == nn.Poisson:
		return means[0]
	case k == l:
		return means[k] * (1 - means[k])
	}
	return -means[k] * means[l]
}

// solveMinimumNorm solves a·x = b for a positive semidefinite a, given by its lower triangle, which
// it overwrites. Of several solutions it returns the one of least norm, so that duplicate inputs
// share a weight and an unseen level is neutral.
func solveMinimumNorm(a, b []float64) []float64 {
	n := len(b)
	dot := func(u, v []float64) (sum float64) {
		for i := range u {
			sum += u[i] * v[i]
		}
		return sum
	}
	// Cholesky factorization. A dependent variable gets a zero column.
	for i := range n {
		row := a[i*n:][:i+1]
		for j := range i {
			if pivot := a[j*n+j]; pivot > 0 {
				row[j] = (row[j] - dot(row[:j], a[j*n:])) / pivot
			} else {
				row[j] = 0
			}
		}
		if remainder := row[i] - dot(row[:i], row); remainder > collinearityTolerance*row[i] {
			row[i] = math.Sqrt(remainder)
		} else {
			row[i] = 0
		}
	}
	substituteBackward := func(x []float64) []float64 {
		for i := len(x) - 1; i >= 0; i-- {
			if pivot := a[i*n+i]; pivot > 0 {
				x[i] /= pivot
				for j := range i {
					x[j] -= x[i] * a[i*n+j]
				}
			}
		}
		return x
	}
	x := make([]float64, n)
	for i := range n {
		if pivot := a[i*n+i]; pivot > 0 {
			x[i] = (b[i] - dot(x[:i], a[i*n:])) / pivot
		}
	}
	substituteBackward(x)
	// Each dependent variable gives a null vector. Gram-Schmidt removes their span from x.
	var nullSpace [][]float64
	removeNullSpace := func(v []float64, basis [][]float64) {
		for _, u := range basis {
			projection := dot(u, v) / dot(u, u)
			for j := range u {
				v[j] -= projection * u[j]
			}
		}
	}
	for i := range n {
		if a[i*n+i] == 0 {
			v := append(substituteBackward(slices.Clone(a[i*n:][:i])), -1)
			removeNullSpace(v, nullSpace)
			nullSpace = append(nullSpace, v)
		}
	}
	removeNullSpace(x, nullSpace)
	return x
}
