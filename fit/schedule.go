package fit

import (
	"math"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/nn"
)

// Schedule names a learning rate schedule. Each begins after Config.Warmup.
type Schedule string

// The schedules.
const (
	Constant Schedule = "constant"
	Stepped  Schedule = "step"      // times StepFactor every StepEvery epochs
	Cosine   Schedule = "cosine"    // half a cosine, down to 0
	OneCycle Schedule = "one-cycle" // Cosine, with a warm-up that is half a cosine from a 25th of the rate
	Plateau  Schedule = "plateau"   // times StepFactor after StepEvery epochs without a better score
)

// Schedules lists every schedule.
var Schedules = []Schedule{Constant, Stepped, Cosine, OneCycle, Plateau}

// StepPosition is all that the settings of a step depend on, apart from the Config.
type StepPosition struct {
	// Step is the index of the step, from 0 to StepCount-1.
	Step, StepCount int64
	// RateReductions counts the reductions that the Plateau schedule has made.
	RateReductions int64
	// StepsSinceAveraging counts the consecutive steps before this one whose AveragingWeight was 0.
	StepsSinceAveraging int64
	// EndsEpoch is true for the last step of an epoch, and of the run.
	EndsEpoch bool
}

// StepSettings are the hyperparameters and random keys that vary from step to step.
type StepSettings struct {
	LearningRate float64
	// Dropout is the zero value when Config.Dropout and Config.TokenDropout are 0.
	Dropout nn.Dropout
	// AveragingWeight is the value for [nn.Update]. At 0 the step leaves the averaged weights unchanged.
	AveragingWeight float32
	// AugmentationKey is the key for [Data.Fill]. It is never 0.
	AugmentationKey uint64
}

// ScheduleStep returns the settings of one step. It is a pure function, so a trainer on any device can
// evaluate it for any step. c must have its defaults filled in by [Config.WithDefaults].
func (c *Config) ScheduleStep(position StepPosition) (settings StepSettings) {
	c.scheduleStep(&position, &settings)
	return settings
}

// scheduleStep takes pointers because copying either struct is measurable in a step of 200 ns.
func (c *Config) scheduleStep(position *StepPosition, settings *StepSettings) {
	settings.LearningRate, settings.AugmentationKey = c.computeLearningRate(position), deriveKey(c.Seed, augmentationStream, position.Step)
	if c.Dropout > 0 || c.TokenDropout > 0 {
		settings.Dropout = nn.Dropout{Rate: float32(c.computeDropoutRate(position)), TokenRate: float32(c.TokenDropout), Key: deriveKey(c.Seed, dropoutStream, position.Step)}
	}
	if c.Average > 0 {
		settings.AveragingWeight = c.computeAveragingWeight(position)
	}
}

// ShuffleKey returns the random key of the row order in an epoch, counted from 0.
func (c *Config) ShuffleKey(epoch int64) uint64 { return deriveKey(c.Seed, shuffleStream, epoch) }

func (c *Config) computeLearningRate(position *StepPosition) float64 {
	step, stepCount := float64(position.Step), float64(position.StepCount)
	warmupSteps, rate, reductions := c.Warmup*stepCount, c.Rate, position.RateReductions
	switch c.Schedule {
	case Stepped:
		// Epochs are counted as fractions of the run, so that a shortened run makes every reduction.
		reductions = int64(step*float64(c.Epochs)/stepCount) / int64(c.StepEvery)
		fallthrough
	case Plateau:
		rate *= math.Pow(c.StepFactor, float64(reductions))
	case Cosine, OneCycle:
		if step >= warmupSteps {
			return rate * cosineDecay((step-warmupSteps)/(stepCount-warmupSteps))
		}
		if c.Schedule == OneCycle {
			return rate * (1 - 24.0/25*cosineDecay(step/warmupSteps))
		}
	}
	if step+1 < warmupSteps {
		rate *= (step + 1) / warmupSteps
	}
	return rate
}

func (c *Config) computeDropoutRate(position *StepPosition) float64 {
	if c.FadeDropout {
		return c.Dropout * min(1, 2*float64(position.StepCount-position.Step-1)/float64(position.StepCount))
	}
	return c.Dropout
}

// computeAveragingWeight gives an arithmetic mean until the horizon is reached, which removes the bias
// toward the initial weights, and an exponential moving average after it. Updating the average costs a
// pass over memory, so with a long horizon it happens only every few steps.
func (c *Config) computeAveragingWeight(position *StepPosition) float32 {
	horizon := min(c.Average*float64(position.StepCount), float64(position.Step+1))
	interval := float64(position.StepsSinceAveraging + 1)
	if interval < min(horizon/16, 8) && !position.EndsEpoch {
		return 0
	}
	return float32(min(interval/horizon, 1))
}

// cosineDecay goes from 1 to 0 along half a cosine as x goes from 0 to 1.
func cosineDecay(x float64) float64 { return (1 + math.Cos(math.Pi*x)) / 2 }

// The random streams. A seed's results depend on these values.
const (
	shuffleStream      = 1
	augmentationStream = 2
	dropoutStream      = 3
)

// deriveKey returns a nonzero key for one index of a stream, so that a trainer keeps no generator state.
func deriveKey(seed, stream uint64, index int64) uint64 {
	return mathx.SplitMix64(mathx.SplitMix64(mathx.SplitMix64(seed)+stream)+uint64(index)) | 1
}
