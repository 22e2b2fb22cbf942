package nn

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/lamina/lamina/internal/kernel"
)

// forEachKernel runs a test on every backend that this CPU has.
func forEachKernel(t *testing.T, test func(t *testing.T, k *kernel.Backend)) {
	t.Helper()
	defer func() { activeKernel = kernel.Active }()
	for _, k := range kernel.Available() {
		activeKernel = func() (*kernel.Backend, error) { return k, nil }
		t.Run(k.Name, func(t *testing.T) { test(t, k) })
	}
}

// reference is a network in float64, written straight from the documented formulas.
type reference struct {
	spec    *Spec
	params  []float64
	tensors map[string][]float64
}

func newReference(n *Network) *reference {
	r := &reference{spec: &n.Spec, tensors: map[string][]float64{}}
	for _, x := range n.Params {
		r.params = append(r.params, float64(x))
	}
	rest := r.params
	for _, t := range n.Tensors() {
		r.tensors[t.Name], rest = rest[:len(t.Data)], rest[len(t.Data):]
	}
	return r
}

func (r *reference) inputs(b *Batch, row int) (x []float64) {
	e := r.spec.Embedding
	get := func(name string, i int) float64 { return r.tensors["embedding."+name][i] }
	for n := range r.spec.Numbers {
		z := float64(b.Numbers[row*r.spec.Numbers+n])
		if n >= e.Count {
			x = append(x, z)
			continue
		}
		var basis []float64
		for i := n * e.PeriodicCount; i < (n+1)*e.PeriodicCount; i++ {
			basis = append(basis, math.Cos(2*math.Pi*(get("frequency", i)*z+get("phase", i))))
		}
		for i := n * e.BinCount; i < (n+1)*e.BinCount; i++ {
			basis = append(basis, min(max(get("slope", i)*z+get("offset", i), 0), 1))
		}
		x = append(x, get("scale", n)*z)
		for w := n * e.Width; w < (n+1)*e.Width; w++ {
			sum := get("mix_bias", w)
			for i, value := range basis {
				sum += get("mix", w*len(basis)+i) * value
			}
			x = append(x, get("scale", n)*sum)
		}
	}
	for i, c := range r.spec.Categories {
		values := make([]float64, c.InputCount())
		if id := int(b.IDs[row*len(r.spec.Categories)+i]); id >= 0 && c.Width == 0 {
			values[id] = 1
		} else if id >= 0 {
			copy(values, r.tensors["category."+strconv.Itoa(i)][id*c.Width:])
		}
		x = append(x, values...)
	}
	for i, bag := range r.spec.Bags {
		sums := make([]float64, bag.Width)
		ids, weights := b.Tokens.List(row*len(r.spec.Bags) + i)
		for token, id := range ids {
			for j := range sums {
				sums[j] += float64(weights[token]) * r.tensors["bag."+strconv.Itoa(i)][int(id)*bag.Width+j]
			}
		}
		x = append(x, sums...)
	}
	return x
}

func (r *reference) outputs(b *Batch, row int) []float64 {
	x := r.inputs(b, row)
	for i, l := range r.spec.Layers {
		name := "layer." + strconv.Itoa(i) + "."
		z, weights := make([]float64, l.Width), r.tensors[name+"weight"]
		copy(z, r.tensors[name+"bias"])
		for out := range z {
			for in, value := range x {
				if l.Mask == nil || l.Mask[out*len(x)+in] {
					z[out] += weights[out*len(x)+in] * value
				}
			}
		}
		if l.LayerNorm {
			normalize(z, r.tensors[name+"gain"], r.tensors[name+"shift"])
		}
		x = z
		for _, run := range l.Activations {
			activate(run.Activation, z[:run.Count])
			z = z[run.Count:]
		}
	}
	return x
}

func normalize(z, gain, shift []float64) {
	var mean, variance float64
	for _, v := range z {
		mean += v / float64(len(z))
	}
	for _, v := range z {
		variance += (v - mean) * (v - mean) / float64(len(z))
	}
	for i := range z {
		z[i] = (z[i]-mean)/math.Sqrt(variance+NormEpsilon)*gain[i] + shift[i]
	}
}

var formulas = map[Activation]func(z float64) float64{
	Identity:  func(z float64) float64 { return z },
	Step:      func(z float64) float64 { return max(0, math.Copysign(1, z)) },
	Sigmoid:   func(z float64) float64 { return 1 / (1 + math.Exp(-z)) },
	Tanh:      math.Tanh,
	ReLU:      func(z float64) float64 { return max(z, 0) },
	LeakyReLU: func(z float64) float64 { return max(z, 0.01*z) },
	ELU:       func(z float64) float64 { return max(z, 0) + math.Expm1(min(z, 0)) },
	SELU:      func(z float64) float64 { return 1.05070098 * (max(z, 0) + 1.67326324*math.Expm1(min(z, 0))) },
	GELU:      func(z float64) float64 { return z * (1 + math.Erf(z/math.Sqrt2)) / 2 },
	SiLU:      func(z float64) float64 { return z / (1 + math.Exp(-z)) },
	Mish:      func(z float64) float64 { return z * math.Tanh(math.Log1p(math.Exp(z))) },
	Softplus:  func(z float64) float64 { return math.Log1p(math.Exp(z)) },
	Exp:       math.Exp,
	Softmax:   math.Exp,
}

func activate(a Activation, z []float64) {
	total := 0.0
	for i := range z {
		z[i] = formulas[a](z[i])
		total += z[i]
	}
	for i := 0; a == Softmax && i < len(z); i++ {
		z[i] /= total
	}
}

func (r *reference) computeLoss(b *Batch) (loss float64) {
	for row := range b.Rows {
		y := r.outputs(b, row)
		for i, h := range r.spec.Heads {
			if t := float64(b.Targets[row*len(r.spec.Heads)+i]); !math.IsNaN(t) {
				weight := float64(b.rowWeight(row))
				if h.Weight != 0 {
					weight *= float64(h.Weight)
				}
				if h.ClassWeights != nil {
					weight *= float64(h.ClassWeights[int(t)])
				}
				if h.Loss != HalfSum {
					weight /= float64(b.Rows)
				}
				loss += weight * headLoss(h, y[:h.Width], t)
			}
			y = y[h.Width:]
		}
	}
	return loss
}

func headLoss(h Head, outputs []float64, target float64) (loss float64) {
	param, smoothing := float64(h.Param), float64(h.LabelSmoothing)
	for i, y := range outputs {
		t := target
		if h.Width > 1 {
			t = max(0, 1-math.Abs(target-float64(i)))
		}
		switch d := y - t; h.Loss {
		case Squared:
			loss += d * d
		case HalfSum:
			loss += d * d / 2
		case Absolute:
			loss += math.Abs(d)
		case Huber:
			inner := min(math.Abs(d), param)
			loss += inner*inner/2 + param*(math.Abs(d)-inner)
		case Quantile:
			loss += param*max(-d, 0) + (1-param)*max(d, 0)
		case Poisson:
			loss += y - t*math.Log(y)
		case BinaryCrossEntropy:
			t = t*(1-smoothing) + smoothing/2
			loss -= t*math.Log(y) + (1-t)*math.Log(1-y)
		case CrossEntropy:
			loss -= (t*(1-smoothing) + smoothing/float64(h.Width)) * math.Log(y)
		}
	}
	return loss
}

// computeDerivative is the central difference of the loss by one parameter.
func (r *reference) computeDerivative(b *Batch, i int) float64 {
	const h = 1e-6
	position := r.params[i]
	defer func() { r.params[i] = position }()
	r.params[i] = position + h
	above := r.computeLoss(b)
	r.params[i] = position - h
	return (above - r.computeLoss(b)) / (2 * h)
}

// randomNetwork returns a network in which no parameter but a masked weight is 0 or 1.
func randomNetwork(t testing.TB, spec Spec, seed uint64) *Network {
	t.Helper()
	n, err := New(spec, Start{Init: LeCun, Seed: seed, FrequencyScale: 0.5})
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(seed, 1))
	for _, s := range spec.tensorLayouts() {
		for i := 0; s.kind != weightTensor && i < s.size; i++ {
			s.view(n.Params)[i] += 0.1 * float32(random.NormFloat64())
		}
	}
	return n
}

// randomBatch has row weights, some unknown ids and some missing targets.
func randomBatch(spec *Spec, rows int, seed uint64) *Batch {
	random := rand.New(rand.NewPCG(seed, 2))
	b := &Batch{Rows: rows}
	for row := range rows {
		for range spec.Numbers {
			b.Numbers = append(b.Numbers, float32(random.NormFloat64()))
		}
		for _, c := range spec.Categories {
			b.IDs = append(b.IDs, int32(random.IntN(c.LevelCount+1)-1))
		}
		for _, bag := range spec.Bags {
			for range random.IntN(6) {
				b.Tokens.IDs, b.Tokens.Weights = append(b.Tokens.IDs, int32(random.IntN(bag.TokenCount))), append(b.Tokens.Weights, random.Float32())
			}
			b.Tokens.EndList()
		}
		for i, h := range spec.Heads {
			t := float32(random.IntN(max(h.Width, 2)))
			if (row+i)%7 == 6 {
				t = float32(math.NaN())
			}
			b.Targets = append(b.Targets, t)
		}
		b.Weights = append(b.Weights, 0.5+random.Float32())
	}
	return b
}

func (b *Batch) slice(spec *Spec, first, rows int) *Batch {
	sliced := &Batch{
		Rows: rows, Numbers: b.Numbers[first*spec.Numbers:][:rows*spec.Numbers], IDs: b.IDs[first*len(spec.Categories):][:rows*len(spec.Categories)],
		Targets: b.Targets[first*len(spec.Heads):][:rows*len(spec.Heads)], Weights: b.Weights[first:][:rows],
	}
	sliced.Tokens.AppendLists(&b.Tokens, first*len(spec.Bags), rows*len(spec.Bags))
	return sliced
}

func randomMask(n int) []bool {
	random := rand.New(rand.NewPCG(uint64(n), 3))
	mask := make([]bool, n)
	for i := range mask {
		mask[i] = random.IntN(3) > 0
	}
	return mask
}

// newDenseSpec returns a plain network. One output is a number, and more are classes.
func newDenseSpec(a Activation, widths ...int) Spec {
	spec := Spec{Numbers: widths[0]}
	last := widths[len(widths)-1]
	for _, width := range widths[1 : len(widths)-1] {
		spec.Layers = append(spec.Layers, Dense(width, a))
	}
	if last == 1 {
		spec.Layers, spec.Heads = append(spec.Layers, Dense(1, Identity)), []Head{{Width: 1, Loss: Squared}}
	} else {
		spec.Layers, spec.Heads = append(spec.Layers, Dense(last, Softmax)), []Head{{Width: last, Loss: CrossEntropy}}
	}
	return spec
}

// newAllFeaturesSpec returns a network that uses each feature, at sizes that leave ragged edges.
func newAllFeaturesSpec() Spec {
	spec := Spec{
		Numbers: 19, Embedding: Embedding{Count: 17, PeriodicCount: 2, BinCount: 1, Width: 2},
		Categories: []Category{{LevelCount: 3}, {LevelCount: 5, Width: 2}, {LevelCount: 4}},
		Layers: []Layer{
			{Width: 67, Activations: []ActivationRun{{30, SiLU}, {1, Tanh}, {36, ReLU}}},
			{Width: 33, Activations: []ActivationRun{{33, GELU}}, LayerNorm: true},
			{Width: 35, Activations: []ActivationRun{{35, ReLU}}, NoBias: true},
			{Width: 6, Activations: []ActivationRun{{1, Identity}, {3, Softmax}, {2, Sigmoid}}},
		},
		Heads: []Head{
			{Width: 1, Loss: Huber, Param: 0.5, Weight: 2},
			{Width: 3, Loss: CrossEntropy, LabelSmoothing: 0.1, ClassWeights: []float32{1, 2, 0.5}},
			{Width: 1, Loss: BinaryCrossEntropy, ClassWeights: []float32{1, 3}},
			{Width: 1, Loss: Squared},
		},
	}
	spec.Layers[0].Mask, spec.Layers[3].Mask = randomMask(67*spec.InputCount()), randomMask(6*35)
	return spec
}

// newBagSpec has bags narrower and wider than a vector, after every other kind of input.
func newBagSpec() Spec {
	spec := newDenseSpec(Tanh, 3, 9, 2)
	spec.Embedding, spec.Categories = Embedding{Count: 1, PeriodicCount: 2, Width: 2}, []Category{{LevelCount: 3}, {LevelCount: 4, Width: 2}}
	spec.Bags = []Bag{{TokenCount: 7, Width: 3}, {TokenCount: 11, Width: 70}}
	return spec
}

// listTestSpecs returns small networks that between them take every path of the engine.
func listTestSpecs() map[string]Spec {
	all := map[string]Spec{
		"everything":  newAllFeaturesSpec(),
		"bags":        newBagSpec(),
		"only a bag":  {Bags: []Bag{{TokenCount: 3, Width: 1}}, Layers: []Layer{Dense(1, Identity)}, Heads: []Head{{Width: 1, Loss: Squared}}},
		"linear":      newDenseSpec(ReLU, 70, 1),
		"panels":      newDenseSpec(ReLU, 5, 130, 18, 3),
		"deep sums":   newDenseSpec(Tanh, 2, 3, 530, 2, 2),
		"many inputs": newDenseSpec(Tanh, 1030, 4, 1),
		"sparse":      newDenseSpec(ReLU, 3, 2, 99, 97),
		"category vectors": {
			Categories: []Category{{LevelCount: 3, Width: 8}, {LevelCount: 2, Width: 75}}, Layers: []Layer{Dense(1, Identity)}, Heads: []Head{{Width: 1, Loss: Squared}},
		},
	}
	for _, a := range Activations {
		if a != Step && a != Softmax {
			all[string(a)] = newDenseSpec(a, 3, 5, 2)
		}
	}
	head := func(a Activation, h Head) {
		spec := newDenseSpec(Tanh, 3, 4, h.Width)
		spec.Layers[1], spec.Heads = Dense(h.Width, a), []Head{h}
		all[string(a)+"+"+string(h.Loss)] = spec
	}
	head(Sigmoid, Head{Width: 1, Loss: HalfSum})
	head(Identity, Head{Width: 1, Loss: Absolute})
	head(Identity, Head{Width: 1, Loss: Quantile, Param: 0.8})
	head(Exp, Head{Width: 1, Loss: Poisson})
	head(Softplus, Head{Width: 1, Loss: Poisson})
	head(ReLU, Head{Width: 1, Loss: Squared})
	head(Sigmoid, Head{Width: 1, Loss: BinaryCrossEntropy, LabelSmoothing: 0.2})
	head(Softmax, Head{Width: 3, Loss: Squared})
	head(Sigmoid, Head{Width: 3, Loss: Squared})
	inputs := func(name string, numbers int, e Embedding, c ...Category) {
		spec := newDenseSpec(Tanh, numbers, 5, 1)
		spec.Embedding, spec.Categories = e, c
		all[name] = spec
	}
	inputs("scales", 3, Embedding{Count: 2})
	inputs("periodic", 2, Embedding{Count: 2, PeriodicCount: 5, Width: 7})
	inputs("bins", 3, Embedding{Count: 3, BinCount: 4, Width: 3})
	inputs("one-hots", 0, Embedding{}, Category{LevelCount: 2}, Category{LevelCount: 9})
	inputs("vectors", 0, Embedding{}, Category{LevelCount: 4, Width: 3})
	normed := newDenseSpec(Identity, 3, 6, 4)
	normed.Layers[0].LayerNorm, normed.Layers[1].LayerNorm = true, true
	all["layer norm"] = normed
	return all
}

func isClose(actual, expected, tolerance float64) bool {
	return math.Abs(actual-expected) <= tolerance*(1+math.Abs(expected))
}

func newTestLearner(t testing.TB, n *Network, o LearnerOptions) *Learner {
	t.Helper()
	l, err := NewLearner(n, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

func computeGradient(l *Learner, b *Batch, d Dropout) (float64, []float32) {
	loss, gradient := l.Gradient(b, d), make([]float32, l.pass.spec.ParamCount())
	l.ExportGradient(gradient)
	return loss, gradient
}
