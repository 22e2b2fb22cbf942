package nn

// Precision names the number format of the matrix products in training.
// Weights, sums and prediction are always float32.
type Precision string

// The precisions.
const (
	Auto Precision = "auto" // bf16 or int16, where the CPU has it and the layer is large enough to gain
	F32  Precision = "f32"
	BF16 Precision = "bf16"
)

// LearnerOptions size a Learner.
type LearnerOptions struct {
	// Batch is the maximum number of rows in a step.
	Batch int
	// Threads is the maximum thread count of a step; zero means GOMAXPROCS. It never changes a result.
	Threads int
	// Precision is Auto when empty.
	Precision Precision
}

// Dropout zeroes each output of the hidden layers with probability Rate, and scales the rest by
// 1/(1-Rate), so Rate must be under 1. The same Key gives the same mask.
type Dropout struct {
	Rate float32
	// TokenRate does the same for the tokens of bags.
	TokenRate float32
	Key       uint64
}

// Optimizer names an update rule.
type Optimizer string

// The optimizers, as PyTorch defines them.
const (
	SGD     Optimizer = "sgd"     // reads Momentum and Nesterov
	RMSProp Optimizer = "rmsprop" // reads Beta2 (PyTorch's alpha), Epsilon and Momentum
	Adam    Optimizer = "adam"    // reads Beta1, Beta2, Epsilon and Step
)

// Update holds the settings of one optimizer step.
type Update struct {
	Rule Optimizer
	// Step counts updates from 1.
	Step                  int
	Rate, Momentum        float32
	Nesterov              bool
	Beta1, Beta2, Epsilon float32
	// WeightDecay is decoupled weight decay: it subtracts Rate*WeightDecay*w from a weight w. L1 and L2 add
	// L1*sign(w) + L2*w to the gradient. All three apply only to layer weights, the embedding's projection
	// (mix) and category vectors.
	WeightDecay, L1, L2 float32
	// MaxGradientNorm limits the norm of the whole gradient, before L1 and L2. Zero means no limit.
	MaxGradientNorm float32
	// EmbeddingRate multiplies Rate for frequencies, phases and the projection, and ScaleRate for the
	// embedding's scales. Zero means 1.
	EmbeddingRate, ScaleRate float32
	// BagRate is the learning rate of the bags' tables, which row-wise Adagrad updates under any Rule.
	// Penalties and MaxGradientNorm do not cover them.
	BagRate float32
	// AveragingWeight is the weight of the new parameters in their moving average.
	AveragingWeight float32
}

// Trace holds every intermediate value of one row's forward and backward passes.
type Trace struct {
	// Inputs are what the first layer reads.
	Inputs []float32
	Layers []LayerTrace
	Loss   float64
	// Gradient is laid out like Params. It is nil when the row has no targets.
	Gradient []float32
}

// LayerTrace has a value for each neuron of a layer.
type LayerTrace struct {
	PreActivations []float32 // weighted sums, bias included
	Normalized     []float32 // after layer normalization; nil without it
	Outputs        []float32
	Deltas         []float32 // derivatives of the loss with respect to PreActivations; nil without targets
}
