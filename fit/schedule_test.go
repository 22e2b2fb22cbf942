package fit

import (
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

func TestScheduleStepGivesLearningAndDropoutRates(t *testing.T) {
	const stepCount = 6
	for _, test := range []struct {
		config                      Config
		learningRates, dropoutRates [stepCount]float32
	}{
		{config: Config{Warmup: 0.5}, learningRates: [...]float32{1.0 / 3, 2.0 / 3, 1, 1, 1, 1}},
		{config: Config{Schedule: Stepped, Epochs: 3}, learningRates: [...]float32{1, 1, 0.1, 0.1, 0.01, 0.01}},
		{config: Config{Schedule: Cosine, Warmup: 0.5}, learningRates: [...]float32{1.0 / 3, 2.0 / 3, 1, 1, 0.75, 0.25}},
		{config: Config{Schedule: OneCycle, Warmup: 0.5}, learningRates: [...]float32{0.04, 0.28, 0.76, 1, 0.75, 0.25}},
		{Config{Dropout: 0.3, FadeDropout: true}, [...]float32{1, 1, 1, 1, 1, 1}, [...]float32{0.3, 0.3, 0.3, 0.2, 0.1, 0}},
	} {
		test.config.Rate = 1
		config := test.config.WithDefaults()
		var learningRates, dropoutRates []float32
		for step := range int64(stepCount) {
			settings := config.ScheduleStep(StepPosition{Step: step, StepCount: stepCount})
			learningRates, dropoutRates = append(learningRates, float32(settings.LearningRate)), append(dropoutRates, settings.Dropout.Rate)
		}
		expectNear(t, learningRates, test.learningRates[:], 1e-6)
		expectNear(t, dropoutRates, test.dropoutRates[:], 1e-6)
	}
}

// A trainer for another device needs only InitialUpdate and ScheduleStep to reproduce a Trainer's steps.
func TestScheduleStepReproducesTheTrainer(t *testing.T) {
	const batchSize, stepsPerEpoch, epochCount = 2, 30, 5
	config := Config{
		Schedule: Cosine, Warmup: 0.1, Dropout: 0.2, FadeDropout: true, Average: 0.8,
		Batch: batchSize, Epochs: epochCount, InOrder: true, Seed: 7,
	}.WithDefaults()
	n, rows := newRegressor(t, 2), generateRows(1, batchSize*stepsPerEpoch, 2, noisyLinearTarget)
	expected := runToEnd(t, newTestTrainer(t, n, rows, config, Options{})).Best().Params

	learner := testutil.Must(nn.NewLearner(n, nn.LearnerOptions{Batch: batchSize}))
	defer learner.Close()
	update, position, skipCount := config.InitialUpdate(), StepPosition{StepCount: stepsPerEpoch * epochCount}, 0
	for step := range stepsPerEpoch * epochCount {
		position.Step, position.EndsEpoch = int64(step), (step+1)%stepsPerEpoch == 0
		settings, first := config.ScheduleStep(position), step%stepsPerEpoch*batchSize
		update.Step, update.Rate, update.AveragingWeight = step+1, float32(settings.LearningRate), settings.AveragingWeight
		learner.Step(&nn.Batch{Rows: batchSize, Numbers: rows.Numbers[2*first:], Targets: rows.Targets[first:]}, settings.Dropout, &update)
		if settings.AveragingWeight > 0 {
			position.StepsSinceAveraging = 0
		} else {
			position.StepsSinceAveraging++
			skipCount++
		}
	}
	actual := make([]float32, len(expected))
	learner.Export(actual, true)
	expectNear(t, actual, expected, 0)
	if skipCount == 0 {
		t.Error("no step skipped averaging, so StepsSinceAveraging was not exercised")
	}
}
