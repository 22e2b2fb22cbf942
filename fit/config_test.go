package fit

import (
	"errors"
	"math"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

func TestValidateNamesTheSetting(t *testing.T) {
	for expected, c := range map[string]Config{
		"optimizer":    {Optimizer: "adagrad"},
		"schedule":     {Optimizer: LBFGS, Schedule: Cosine},
		"precision":    {Optimizer: LBFGS, Precision: nn.BF16},
		"dropout":      {Optimizer: LBFGS, Dropout: 0.1},
		"l1":           {Optimizer: LBFGS, L1: 0.1},
		"l2":           {Optimizer: Perceptron, L2: 0.1},
		"batch":        {Optimizer: Perceptron, Batch: 8},
		"momentum":     {Optimizer: Adam, Momentum: 0.9},
		"beta1":        {Optimizer: RMSProp, Beta1: 0.9},
		"epsilon":      {Optimizer: SGD, Epsilon: 1e-8},
		"step_every":   {Schedule: Cosine, StepEvery: 3},
		"step_factor":  {Schedule: Stepped, StepFactor: 2},
		"rate":         {Rate: math.NaN()},
		"beta2":        {Beta2: 1 - 1e-12},
		"weight_decay": {WeightDecay: -1},
		"epochs":       {Epochs: -1},
	} {
		if actual, ok := errors.AsType[*SettingError](c.Validate()); !ok || actual.Setting != expected {
			t.Errorf("%s: got %v", expected, c.Validate())
		}
	}
}

func TestWithoutUnusedSettingsIsValidForAnyOptimizer(t *testing.T) {
	c := Config{
		Rate: 0.1, Momentum: 0.5, Beta1: 0.8, Beta2: 0.9, Epsilon: 1e-6, WeightDecay: 0.1, L1: 0.1, L2: 0.1, Clip: 1, Warmup: 0.1,
		StepEvery: 2, StepFactor: 1, Dropout: 0.1, FadeDropout: true, EmbeddingRate: 2, ScaleRate: 3, Average: 1, Batch: 8, Precision: nn.BF16,
	}
	for _, c.Optimizer = range Optimizers {
		for _, c.Schedule = range Schedules {
			testutil.NoError(t, c.WithoutUnusedSettings().Validate())
		}
	}
}
