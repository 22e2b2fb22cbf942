package ensemble

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// newBinaryWork returns a work with three folds of random labels, and each row's true probability of class 1.
func newBinaryWork() (w *Work, probabilities [][]float64) {
	target := train.Target{Head: postprocess.Head{Target: "y", Classes: []string{"no", "yes"}, Positive: 1}, Loss: nn.BinaryCrossEntropy}
	w, random := &Work{Setup: &train.Setup{Targets: []train.Target{target}, Folds: make([]train.Fold, 3)}, Blend: true, Calibrate: true}, rand.New(rand.NewPCG(1, 2))
	probabilities = make([][]float64, len(w.Folds))
	for f := range w.Folds {
		for row := range 1000 {
			p, label := 0.05+0.9*random.Float64(), 0.0
			if random.Float64() < p {
				label = 1
			}
			fold := &w.Folds[f]
			fold.Rows, fold.Labels, probabilities[f] = append(fold.Rows, int32(row)), append(fold.Labels, label), append(probabilities[f], p)
		}
	}
	return w, probabilities
}

// newFamily returns a result for each fold, with a snapshot for each function from the true probability to a predicted one.
func newFamily(w *Work, probabilities [][]float64, snapshots ...func(p float64) float64) (folds []*train.Result) {
	for f := range w.Folds {
		result := &train.Result{}
		for _, predict := range snapshots {
			var snapshot train.Snapshot
			for row, p := range probabilities[f] {
				scored := train.SelectScored([]float64{1 - predict(p), predict(p)}, w.Folds[f].Labels[row])
				snapshot.Scored, snapshot.Objective = append(snapshot.Scored, scored), snapshot.Objective-math.Log(scored)
			}
			result.Snapshots = append(result.Snapshots, snapshot)
		}
		folds = append(folds, result)
	}
	return folds
}

func predictExactly(p float64) float64  { return p }
func predictConstant(float64) float64   { return 0.5 }
func predictInverted(p float64) float64 { return 1 - p }

// predictOverconfidently doubles the logit.
func predictOverconfidently(p float64) float64 { return p * p / (p*p + (1-p)*(1-p)) }

func TestEnsembleSelectionPrefersTheBetterFamily(t *testing.T) {
	w, probabilities := newBinaryWork()
	selected := w.newSelection([][]*train.Result{
		newFamily(w, probabilities, predictConstant), newFamily(w, probabilities, predictExactly), newFamily(w, probabilities, predictInverted),
	})
	for excludedFold, weights := range selected.weights {
		if weights[1] < 0.9 || weights[2] != 0 || math.Abs(weights[0]+weights[1]-1) > 1e-12 {
			t.Errorf("without fold %d: weights %v", excludedFold, weights)
		}
	}
}

func TestSnapshotSelectionStopsBeforeOverfitting(t *testing.T) {
	w, probabilities := newBinaryWork()
	family := newFamily(w, probabilities, predictConstant, predictExactly, predictOverconfidently)
	for _, families := range [][][]*train.Result{{family}, {family, family}} {
		if snapshot := w.selectSnapshots(families)(0, train.NoFold); snapshot != 1 {
			t.Errorf("%d families: selected snapshot %d, expected 1", len(families), snapshot)
		}
	}
}

func TestShrinkingMatchesTheBaselineAtWorst(t *testing.T) {
	w, probabilities := newBinaryWork()
	w.Targets[0].Head.Prior = []float64{0.5, 0.5}
	selected := w.newSelection([][]*train.Result{newFamily(w, probabilities, predictInverted)})
	before := selected.computeLoss()
	selected.shrinkToPriors()
	if after, baseline := selected.computeLoss(), selected.computeBaselineLoss(); before <= baseline || after > baseline {
		t.Errorf("loss went from %v to %v, with a baseline of %v", before, after, baseline)
	}
}

func TestTemperatureScalingLowersLogLoss(t *testing.T) {
	w, probabilities := newBinaryWork()
	calibrate := func() (logLoss, inverseTemperature float64) {
		predictions, heads := make([][]float64, len(w.Folds)), w.Heads()
		for f := range predictions {
			for _, p := range probabilities[f] {
				predictions[f] = append(predictions[f], 1-predictOverconfidently(p), predictOverconfidently(p))
			}
		}
		return testutil.Must(w.calibrate(heads, predictions, nil)).Scores()["y"].Metrics["log_loss"], heads[0].InverseTemperature
	}
	after, inverseTemperature := calibrate()
	w.Calibrate = false
	if before, _ := calibrate(); after > 0.93*before || math.Abs(inverseTemperature-0.5) > 0.08 {
		t.Errorf("log loss went from %v to %v at inverse temperature %v, expected 0.5", before, after, inverseTemperature)
	}
}

func TestBiasCorrectionFollowsEachMembersTargetScale(t *testing.T) {
	fold := train.Fold{Rows: []int32{0}, Labels: []float64{999}}
	w := &Work{Setup: &train.Setup{Targets: make([]train.Target, 1), Folds: []train.Fold{fold, fold}}}
	results := []*train.Result{
		{Encoder: &features.Encoder{Targets: []features.TargetScale{{Scale: 1}}}},
		{Encoder: &features.Encoder{Targets: []features.TargetScale{{Scale: 1, Log: true}}}},
	}
	predictions := [][]float64{{949}, {799}}
	corrections := []biasCorrection{w.fitBias(0, results, predictions)}
	for fold, result := range results {
		output := result.Encoder.Targets[0].Transform(predictions[fold][0])
		corrected := withCorrections(train.Member{Encoder: result.Encoder}, corrections).Encoder.Targets[0].InverseTransform(output)
		if math.Abs(corrected-999) > 1e-6 {
			t.Errorf("fold %d predicts %v, expected 999", fold, corrected)
		}
	}
}

func TestHarmfulFamilyIsDroppedEvenAfterFewGreedySteps(t *testing.T) {
	w, probabilities := newBinaryWork()
	w.Revision = train.LatestRevision
	for fold := range w.Folds {
		w.Folds[fold].Rows = w.Folds[fold].Rows[:60]
		probabilities[fold] = w.Folds[fold].Labels[:60]
	}
	selected := w.newSelection([][]*train.Result{newFamily(w, probabilities, predictExactly), newFamily(w, probabilities, predictConstant)})
	if weights := selected.modelWeights(); weights[1] != 0 {
		t.Errorf("the weights are %v", weights)
	}
}
