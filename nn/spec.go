// Package nn is a feed-forward neural network on plain float32 slices.
//
// A [Spec] gives the shape: an optional embedding of numbers, categories and tokens, a
// chain of dense layers, and heads that pair slices of the last layer with
// losses. A [Network] is a Spec with its parameters, and is plain data.
// [Compile] prepares one for prediction, and [NewLearner] for training.
package nn

// Activation names the function that a neuron applies to its weighted sum z.
type Activation string

// The activations.
const (
	Identity  Activation = "identity"   // z
	Step      Activation = "step"       // 1 when z >= 0, else 0; it has no gradient
	Sigmoid   Activation = "sigmoid"    // 1 / (1 + exp(-z))
	Tanh      Activation = "tanh"       // tanh(z)
	ReLU      Activation = "relu"       // max(z, 0)
	LeakyReLU Activation = "leaky-relu" // max(z, 0.01z)
	ELU       Activation = "elu"        // z when z > 0, else exp(z) - 1
	SELU      Activation = "selu"       // 1.0507 * (z when z > 0, else 1.6733 * (exp(z) - 1))
	GELU      Activation = "gelu"       // z * (1 + erf(z/√2)) / 2
	SiLU      Activation = "silu"       // z * sigmoid(z)
	Mish      Activation = "mish"       // z * tanh(softplus(z))
	Softplus  Activation = "softplus"   // log(1 + exp(z))
	Exp       Activation = "exp"        // exp(z), usually with the Poisson loss
	Softmax   Activation = "softmax"    // exp(z) over its sum across a head
)

// Activations lists every activation.
var Activations = []Activation{
	Identity, Step, Sigmoid, Tanh, ReLU, LeakyReLU, ELU, SELU, GELU, SiLU, Mish, Softplus, Exp, Softmax,
}

// Loss names a loss function of an output y and its target t. Below, d is y - t.
type Loss string

// The losses.
const (
	Squared            Loss = "squared"              // d²
	HalfSum            Loss = "half-sum"             // d²/2, summed over rows where the others are averaged
	Absolute           Loss = "absolute"             // |d|
	Huber              Loss = "huber"                // d²/2 up to |d| = Param, then linear
	Quantile           Loss = "quantile"             // max(-Param*d, (1-Param)*d)
	Poisson            Loss = "poisson"              // y - t*log(y)
	BinaryCrossEntropy Loss = "binary-cross-entropy" // -t*log(y) - (1-t)*log(1-y)
	CrossEntropy       Loss = "cross-entropy"        // -log(y[t])
)

// Losses lists every loss.
var Losses = []Loss{Squared, HalfSum, Absolute, Huber, Quantile, Poisson, BinaryCrossEntropy, CrossEntropy}

// ActivationRun gives an activation to the next Count neurons of a layer.
type ActivationRun struct {
	Count      int        `json:"count"`
	Activation Activation `json:"activation"`
}

// Layer is a dense layer, with an optional connection mask.
type Layer struct {
	Width int `json:"width"`
	// Activations have counts that add up to Width.
	Activations []ActivationRun `json:"activations"`
	NoBias      bool            `json:"no_bias,omitempty"`
	// LayerNorm inserts layer normalization, with a learned gain and shift, between the pre-activations and the
	// activations.
	LayerNorm bool `json:"norm,omitempty"`
	// Mask is [out, in], true where a connection is present. Nil means all are.
	Mask []bool `json:"mask,omitempty"`
}

// NormEpsilon is added to the variance in layer normalization.
const NormEpsilon = 1e-5

// Dense returns a fully connected layer with one activation.
func Dense(width int, a Activation) Layer {
	return Layer{Width: width, Activations: []ActivationRun{{width, a}}}
}

// ActivationAt returns the activation of one neuron.
func (l *Layer) ActivationAt(neuron int) Activation {
	for _, r := range l.Activations {
		if neuron < r.Count {
			return r.Activation
		}
		neuron -= r.Count
	}
	return ""
}

// Head is the next Width outputs of the last layer. It has one target per row: a number when Width is 1,
// and otherwise a class index, which stands for a one-hot vector. A NaN target is missing and has zero
// loss.
//
// The loss of a batch is the sum over heads of
//
//	Weight * sum over rows of (row weight * class weight * loss) / rows
type Head struct {
	Width int  `json:"width"`
	Loss  Loss `json:"loss"`
	// Weight scales the head's loss. Zero means 1.
	Weight float32 `json:"weight,omitempty"`
	// Param is Huber's delta (zero means 1) or the quantile (zero means 0.5).
	Param float32 `json:"param,omitempty"`
	// LabelSmoothing is the fraction of a cross-entropy target that is spread evenly over the classes.
	LabelSmoothing float32 `json:"smoothing,omitempty"`
	// SoftTargets makes a CrossEntropy head read Width targets in each row, the probability of each class, in
	// place of a class index. It is a property of the training data, and is not stored.
	SoftTargets bool `json:"-"`
	// ClassWeights has an entry for each class: two when Width is 1.
	ClassWeights []float32 `json:"class_weights,omitempty"`
}

// Category is an input that takes one of LevelCount ids. Any other id, such as -1
// for unknown, gives zeros.
type Category struct {
	LevelCount int `json:"levels"`
	// Width is the length of the learned vector for each level. Zero means
	// one-hot: the category takes LevelCount first-layer inputs.
	Width int `json:"width,omitempty"`
}

// InputCount returns how many first-layer inputs the category takes.
func (c Category) InputCount() int {
	if c.Width == 0 {
		return c.LevelCount
	}
	return c.Width
}

// Embedding turns each of the first Count numbers z into 1+Width inputs:
//
//	scale * [z, mix·basis + mix_bias]
//
// The basis is a periodic embedding of PeriodicCount values cos(2π(frequency*z + phase)), which are learned, then
// BinCount piecewise-linear bins clamp(slope*z + offset, 0, 1), which are not. mix is their linear
// projection.
type Embedding struct {
	Count         int `json:"count,omitempty"`
	PeriodicCount int `json:"waves,omitempty"`
	BinCount      int `json:"ramps,omitempty"`
	Width         int `json:"width,omitempty"`
}

// Spec is the shape of a network. The first layer reads the embedded numbers,
// the other numbers, each category, and then each bag. A network with no heads can
// predict but not learn.
type Spec struct {
	Numbers    int        `json:"numbers"`
	Embedding  Embedding  `json:"embedding,omitzero"`
	Categories []Category `json:"categories,omitempty"`
	Bags       []Bag      `json:"bags,omitempty"`
	Layers     []Layer    `json:"layers"`
	Heads      []Head     `json:"heads,omitempty"`
}

// InputCount returns the fan-in of the first layer.
func (s *Spec) InputCount() int {
	n := s.Numbers + s.Embedding.Count*s.Embedding.Width
	for _, c := range s.Categories {
		n += c.InputCount()
	}
	for _, bag := range s.Bags {
		n += bag.Width
	}
	return n
}

// OutputCount returns the width of the last layer.
func (s *Spec) OutputCount() int { return s.Layers[len(s.Layers)-1].Width }

// FanIn returns how many inputs each neuron of a layer has.
func (s *Spec) FanIn(layer int) int {
	if layer == 0 {
		return s.InputCount()
	}
	return s.Layers[layer-1].Width
}

// TargetCount returns how many targets a row has: one for each head, or its Width if it has SoftTargets.
func (s *Spec) TargetCount() (count int) {
	for i := range s.Heads {
		count += s.Heads[i].TargetCount()
	}
	return count
}

// TargetCount returns how many of a row's targets the head reads.
func (h *Head) TargetCount() int {
	if h.SoftTargets {
		return h.Width
	}
	return 1
}

// Batch holds rows of inputs and, for training, their targets. Slices that are too short for Rows cause a panic.
type Batch struct {
	Rows    int
	Numbers []float32 // [Rows, Spec.Numbers]
	IDs     []int32   // [Rows, len(Spec.Categories)]
	Tokens  Tokens    // [Rows, len(Spec.Bags)] lists; an id out of range causes a panic
	Targets []float32 // [Rows, Spec.TargetCount()]
	Weights []float32 // [Rows], or nil for all ones
	// RowIndexes, unless nil, gives the row of Numbers and Tokens for each row of the batch. They can then be a whole
	// table, which the threads read in place.
	RowIndexes []int32
	// NumberSource, unless nil, replaces Numbers and RowIndexes.
	NumberSource NumberSource
}

// NumberSource computes the numbers of a batch on the threads that use them, so that they are in those threads' caches.
type NumberSource interface {
	// ReadNumbers fills dst, [rowCount, Spec.Numbers], from row first of the batch on. It is called concurrently.
	ReadNumbers(dst []float32, first, rowCount int)
}
