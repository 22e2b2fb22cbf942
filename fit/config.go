package fit

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/nn"
)

// Optimizer names an optimization algorithm.
type Optimizer string

// The optimizers. All but the last two follow PyTorch's definitions.
const (
	SGD        Optimizer = "sgd"      // plain gradient descent, unless Momentum is set
	Momentum   Optimizer = "momentum" // SGD with a default Momentum
	Nesterov   Optimizer = "nesterov"
	RMSProp    Optimizer = "rmsprop"
	Adam       Optimizer = "adam"
	AdamW      Optimizer = "adamw"      // the usual name for Adam with a WeightDecay
	LBFGS      Optimizer = "lbfgs"      // an epoch is one iteration on all rows
	Perceptron Optimizer = "perceptron" // one layer of step neurons, a row at a time
)

// Optimizers lists every optimizer.
var Optimizers = []Optimizer{SGD, Momentum, Nesterov, RMSProp, Adam, AdamW, LBFGS, Perceptron}

// Config holds the hyperparameters of a run. A zero field selects the default in its comment, or disables
// the feature if there is none. A setting that the optimizer does not use is an error.
type Config struct {
	Optimizer Optimizer `json:"optimizer"` // Adam
	// Rate is the learning rate: 0.001 for Adam and RMSProp, 0.1 for the perceptron, else 0.01.
	Rate     float64 `json:"rate,omitempty"`
	Momentum float64 `json:"momentum,omitempty"` // 0.9 for Momentum and Nesterov
	Beta1    float64 `json:"beta1,omitempty"`    // 0.9
	Beta2    float64 `json:"beta2,omitempty"`    // 0.999; for RMSProp 0.99
	Epsilon  float64 `json:"epsilon,omitempty"`  // 1e-8
	// WeightDecay is decoupled weight decay: each step subtracts Rate*WeightDecay*w from a weight w. L1 and L2
	// add L1*|w| + L2*w²/2 to the objective, but not to the reported loss. None applies to biases.
	WeightDecay float64 `json:"weight_decay,omitempty"`
	L1          float64 `json:"l1,omitempty"`
	L2          float64 `json:"l2,omitempty"`
	// Clip is the maximum norm of the gradient.
	Clip float64 `json:"clip,omitempty"`

	Schedule Schedule `json:"schedule,omitempty"` // Constant
	// Warmup is the fraction of all steps over which the learning rate rises: 0.3 for OneCycle.
	Warmup float64 `json:"warmup,omitempty"`
	// StepEvery and StepFactor are a number of epochs and a multiplier of the rate: a third of Epochs
	// and 0.1 for Stepped, 5 and 0.5 for Plateau.
	StepEvery  int     `json:"step_every,omitempty"`
	StepFactor float64 `json:"step_factor,omitempty"`

	// Dropout is the dropout rate of the hidden layers. FadeDropout anneals it to 0 over the second half of the run.
	Dropout     float64 `json:"dropout,omitempty"`
	FadeDropout bool    `json:"fade_dropout,omitempty"`
	// EmbeddingRate and ScaleRate multiply Rate for the numeric embedding and for its scales.
	EmbeddingRate float64 `json:"embedding_rate,omitempty"`
	ScaleRate     float64 `json:"scale_rate,omitempty"`
	// BagRate is the learning rate of row-wise Adagrad for the tables of bags: 0.05. It follows the
	// schedule. TokenDropout is the dropout rate of their tokens, and does not fade.
	BagRate      float64 `json:"text_lr,omitempty"`
	TokenDropout float64 `json:"text_dropout,omitempty"`
	// Average makes the result an exponential moving average of the weights, whose horizon is this fraction of
	// all steps.
	Average float64 `json:"average,omitempty"`

	// Batch is the batch size: 32; all rows for LBFGS; 1 for the perceptron. Memory is bounded at any size.
	Batch int `json:"batch,omitempty"`
	// Epochs is the maximum number of passes over the rows. With 0, the initial weights are the result.
	Epochs int `json:"epochs"`
	// Patience enables early stopping after this many epochs without a better validation score or, for the
	// perceptron, without fewer mistakes.
	Patience int `json:"patience,omitempty"`
	// InOrder turns shuffling off.
	InOrder   bool         `json:"in_order,omitempty"`
	Precision nn.Precision `json:"precision,omitempty"`
	Seed      uint64       `json:"seed"`
}

// SettingError is a value in a Config that is out of range or would have no effect.
type SettingError struct {
	Setting string // the field's JSON name
	Problem string
}

func (e *SettingError) Error() string { return e.Setting + " " + e.Problem }

// setting describes a numeric field of a Config, for the optimizer and schedule that the Config names.
type setting struct {
	name         string
	value        *float64
	isUsed       bool
	defaultValue float64
	limit        float64 // values are at least 0 and under this
}

const (
	unbounded    = math.MaxFloat32
	inclusiveOne = 1 + 0x1p-52
	maxCount     = math.MaxInt32
)

func (c *Config) uses(optimizers ...Optimizer) bool {
	return slices.Contains(optimizers, cmp.Or(c.Optimizer, Adam))
}

func (c *Config) usesGradientDescent() bool { return !c.uses(LBFGS, Perceptron) }

func (c *Config) reducesRate() bool { return c.Schedule == Stepped || c.Schedule == Plateau }

func (c *Config) listSettings() []setting {
	adam, rmsprop, isGradientDescent, hasRate := c.uses(Adam, AdamW), c.uses(RMSProp), c.usesGradientDescent(), !c.uses(LBFGS)
	return []setting{
		{"rate", &c.Rate, hasRate, choose(adam || rmsprop, 0.001, choose(isGradientDescent, 0.01, 0.1)), unbounded},
		{"momentum", &c.Momentum, isGradientDescent && !adam, choose(c.uses(Momentum, Nesterov), 0.9, 0), 1},
		{"beta1", &c.Beta1, adam, 0.9, 1},
		{"beta2", &c.Beta2, adam || rmsprop, choose(adam, 0.999, 0.99), 1},
		{"epsilon", &c.Epsilon, adam || rmsprop, 1e-8, unbounded},
		{"weight_decay", &c.WeightDecay, isGradientDescent, 0, unbounded},
		{"l1", &c.L1, isGradientDescent, 0, unbounded},
		{"l2", &c.L2, !c.uses(Perceptron), 0, unbounded},
		{"clip", &c.Clip, isGradientDescent, 0, unbounded},
		{"warmup", &c.Warmup, hasRate, choose(c.Schedule == OneCycle, 0.3, 0), 1},
		{"step_factor", &c.StepFactor, hasRate && c.reducesRate(), choose(c.Schedule == Stepped, 0.1, 0.5), inclusiveOne},
		{"dropout", &c.Dropout, isGradientDescent, 0, 1},
		{"embedding_rate", &c.EmbeddingRate, isGradientDescent, 0, unbounded},
		{"scale_rate", &c.ScaleRate, isGradientDescent, 0, unbounded},
		{"text_lr", &c.BagRate, isGradientDescent, 0, unbounded}, // InitialUpdate has the default, since hashRun must not change.
		{"text_dropout", &c.TokenDropout, isGradientDescent, 0, 1},
		{"average", &c.Average, isGradientDescent, 0, inclusiveOne},
	}
}

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// WithDefaults returns c with each zero that stands for a default filled in.
func (c Config) WithDefaults() Config {
	c.Optimizer = cmp.Or(c.Optimizer, Adam)
	c.Schedule = cmp.Or(c.Schedule, Constant)
	for _, s := range c.listSettings() {
		if s.isUsed {
			*s.value = cmp.Or(*s.value, s.defaultValue)
		}
	}
	if c.reducesRate() {
		c.StepEvery = cmp.Or(c.StepEvery, choose(c.Schedule == Stepped, max(1, (c.Epochs+2)/3), 5))
	}
	if !c.uses(LBFGS) {
		c.Batch = cmp.Or(c.Batch, choose(c.usesGradientDescent(), 32, 1))
	}
	return c
}

// WithoutUnusedSettings returns c with the settings that its optimizer and schedule do not use set to
// zero, so that a preset can be combined with another optimizer.
func (c Config) WithoutUnusedSettings() Config {
	if c.uses(LBFGS) {
		c.Schedule = Constant
	}
	for _, s := range c.listSettings() {
		if !s.isUsed {
			*s.value = 0
		}
	}
	if !c.reducesRate() {
		c.StepEvery = 0
	}
	if !c.usesGradientDescent() {
		c.Batch, c.FadeDropout = 0, false
		c.Precision = choose(c.Precision == nn.BF16, nn.F32, c.Precision)
	}
	return c
}

// Validate returns a [*SettingError] for the first setting that is out of range or would have no effect.
func (c Config) Validate() error {
	c = c.WithDefaults()
	reject := func(name, format string, args ...any) error {
		return &SettingError{name, fmt.Sprintf(format, args...)}
	}
	rejectForOptimizer := func(name string) error {
		return reject(name, "has no effect with the %s optimizer; remove it or choose another optimizer", c.Optimizer)
	}
	rejectForSchedule := func(name string) error {
		return reject(name, "has no effect with the %s schedule; remove it or choose %s or %s", c.Schedule, Stepped, Plateau)
	}
	switch {
	case !slices.Contains(Optimizers, c.Optimizer):
		return reject("optimizer", "%q is not one of %v", c.Optimizer, Optimizers)
	case !slices.Contains(Schedules, c.Schedule):
		return reject("schedule", "%q is not one of %v", c.Schedule, Schedules)
	case !slices.Contains([]nn.Precision{"", nn.Auto, nn.F32, nn.BF16}, c.Precision):
		return reject("precision", "%q is not one of [auto f32 bf16]", c.Precision)
	case c.uses(LBFGS) && c.Schedule != Constant:
		return rejectForOptimizer("schedule")
	case !c.usesGradientDescent() && c.Precision == nn.BF16:
		return rejectForOptimizer("precision")
	case c.uses(Perceptron) && c.Batch != 1:
		return reject("batch", "is %d, but the perceptron rule learns from one row at a time", c.Batch)
	case !c.reducesRate() && c.StepEvery != 0:
		return rejectForSchedule("step_every")
	case !c.reducesRate() && c.StepFactor != 0:
		return rejectForSchedule("step_factor")
	case c.Batch < 0:
		return reject("batch", "is %d; it must be 1 or more", c.Batch)
	}
	for _, s := range c.listSettings() {
		v := *s.value
		switch {
		case !s.isUsed && v != 0:
			return rejectForOptimizer(s.name)
		case !(v >= 0 && v < s.limit) && s.limit == unbounded:
			return reject(s.name, "is %g; it must be a finite number, 0 or more", v)
		case !(v >= 0 && v < s.limit) || s.limit == 1 && float32(v) == 1:
			return reject(s.name, "is %g; it must be from 0 to %s", v, choose(s.limit == 1, "under 1", "1"))
		}
	}
	for i, n := range []int{c.Epochs, c.Patience, c.StepEvery} {
		if n < 0 || n > maxCount {
			return reject([]string{"epochs", "patience", "step_every"}[i], "is %d; it must be from 0 to %d", n, maxCount)
		}
	}
	return nil
}

// batchRows returns the size of a full batch for a table with this many rows.
func (c *Config) batchRows(rows int) int { return min(cmp.Or(c.Batch, rows), rows) }
