package ensemble

import (
	"cmp"
	"errors"
	"slices"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/postprocess"
)

// Assembly is a trained ensemble.
type Assembly struct {
	Heads     postprocess.Heads
	Members   []Member
	Fallbacks postprocess.Fallbacks
	Curves    []metrics.LearningCurve
	// Scores are the out-of-fold scores by target name, with those of the probes.
	Scores map[string]*metrics.Scores
	// OutOfFold is nil if no rows were held out.
	OutOfFold *OutOfFold
	// FinishedFamilyCount is less than the family count if the time limit or the race omitted some.
	FinishedFamilyCount int
	// First is the result of the first member.
	First *train.Result
	// Continuation is set if the Work has one.
	Continuation *ContinuationOutcome
}

// Member is a trained member with its weight in the average.
type Member struct {
	train.Member
	Family int
	Weight float64
}

// Assemble combines results, in any order. A family that lacks a result is omitted.
//
// Snapshots, weights, calibration and thresholds are selected once on all folds, for the model,
// and once more without each fold, for that fold's predictions. So the scores are not biased by
// those selections. A single fold has no others, and serves for both.
func (w *Work) Assemble(results []*train.Result) (*Assembly, error) {
	model, probes := w.selectAll(results, w.refitsEachFamily())
	if model.families == nil {
		return nil, errors.New("no family of members has finished training")
	}
	finals := slices.Clone(model.families)
	if w.Refit {
		byIndex := w.indexResults(results)
		for f, folds := range finals {
			finals[f] = w.findRefits(byIndex, folds[0].Job.Family)
		}
	}
	if w.Continuation != nil {
		return w.assembleContinuation(model.families, finals)
	}
	a := &Assembly{Heads: w.Heads(), FinishedFamilyCount: len(finals)}
	predictions, corrections, err := model.predictOutOfFold(w, nil)
	if err != nil {
		return nil, err
	}
	for f, weight := range model.modelWeights() {
		if weight == 0 {
			continue
		}
		snapshot := model.snapshot(f, train.NoFold)
		if a.First = cmp.Or(a.First, finals[f][0]); w.Refit {
			err = a.addRefits(w, finals[f], weight)
		} else {
			err = a.addFamily(finals[f], snapshot, corrections[f], weight)
		}
		if err != nil {
			return nil, err
		}
		a.Curves = append(a.Curves, averageCurves(model.families[f], snapshot))
	}
	if len(w.Folds) == 0 {
		return a, nil
	}
	unseen := make([]*OutOfFold, len(probes))
	weights := make([][]float64, len(probes))
	var fallbackPredictions []*OutOfFold
	for i, p := range probes {
		if p.work == nil {
			continue
		}
		unseen[i] = &OutOfFold{work: p.work, heads: a.Heads, foldHeads: slices.Repeat([]postprocess.Heads{a.Heads}, len(p.work.Folds))}
		given := corrections
		if p.isFallback {
			given, fallbackPredictions = nil, append(fallbackPredictions, unseen[i])
		}
		if unseen[i].predictions, given, err = p.predictOutOfFold(w, given); err == nil && p.isFallback {
			weights[i], err = a.addFallbackMembers(&p, model.families, given)
		}
		if err != nil {
			return nil, err
		}
	}
	if a.OutOfFold, err = w.calibrate(a.Heads, predictions, fallbackPredictions); err != nil {
		return nil, err
	}
	a.Scores = a.OutOfFold.Scores()
	for i, p := range w.probes {
		if err := a.addProbe(p, unseen[i], weights[i]); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// addFamily adds a snapshot of each of a family's results, which share weight equally.
func (a *Assembly) addFamily(results []*train.Result, snapshot int, corrections []biasCorrection, weight float64) error {
	for _, result := range results {
		member, err := result.LoadMember(snapshot)
		if err != nil {
			return err
		}
		a.Members = append(a.Members, Member{withCorrections(member, corrections), result.Job.Family, weight / float64(len(results))})
	}
	return nil
}

// addRefits adds a family's refits, which share weight equally.
func (a *Assembly) addRefits(w *Work, refits []*train.Result, weight float64) error {
	for _, refit := range refits {
		member, err := refit.LoadMember(0)
		if err != nil {
			return err
		}
		corrections, err := w.fitRefitBias(refit, member)
		if err != nil {
			return err
		}
		a.Members = append(a.Members, Member{withCorrections(member, corrections), refit.Job.Family, weight / float64(len(refits))})
	}
	return nil
}

// addFallbackMembers adds, with weight zero, the snapshots of families that a probe selected. It
// returns the fallback's weight for each member so far.
func (a *Assembly) addFallbackMembers(p *selection, families [][]*train.Result, corrections [][]biasCorrection) ([]float64, error) {
	weights := make([]float64, len(a.Members))
	for f, weight := range p.modelWeights() {
		if weight == 0 {
			continue
		}
		if err := a.addFamily(families[f], p.snapshot(f, train.NoFold), corrections[f], 0); err != nil {
			return nil, err
		}
		weights = append(weights, slices.Repeat([]float64{weight / float64(len(families[f]))}, len(families[f]))...)
	}
	if weight := computePriorWeight(p.modelWeights()); weight > 0 {
		first := a.Members[0]
		a.Members, weights = append(a.Members, Member{Member: p.work.NewBaselineMember(first.Encoder), Family: first.Family}), append(weights, weight)
	}
	return weights, nil
}

// addProbe adds a probe's scores, and its fallback if that changes anything. The predictions are
// uncalibrated, or nil if the model's own folds are the probe.
func (a *Assembly) addProbe(p probe, predictions *OutOfFold, weights []float64) (err error) {
	scores, scales := a.Scores, slices.Repeat([]float64{1}, len(a.Heads))
	if predictions != nil {
		for t := range a.Heads {
			predictions.applyHead(t)
			if a.Heads[t].Conformal == nil {
				continue
			}
			if scales[t], err = p.work.fitIntervalScale(&a.Heads[t], p.work.listResiduals(predictions.predictions, t)); err != nil {
				return err
			}
		}
		scores = predictions.Scores()
	}
	for target, targetScores := range scores {
		p.RowCount, p.Baseline = targetScores.RowCount, targetScores.Baseline
		a.Scores[target].Unseen = append(a.Scores[target].Unseen, metrics.UnseenScores{Metrics: targetScores.Metrics, UnseenDetails: p.UnseenDetails})
	}
	if p.fallback == nil {
		return nil
	}
	const minIntervalScale = 1.1
	fallback := *p.fallback
	if weights != nil {
		fallback.Weights = append(weights, make([]float64, len(a.Members)-len(weights))...)
	}
	hasIntervals := slices.ContainsFunc(a.Heads, func(h postprocess.Head) bool { return h.Conformal != nil })
	if hasIntervals && (fallback.Horizon > 0 || slices.Max(scales) >= minIntervalScale) {
		fallback.IntervalScales = scales
	}
	if fallback.Weights != nil || fallback.IntervalScales != nil {
		a.Fallbacks = append(a.Fallbacks, fallback)
	}
	return nil
}

// AssemblePartial averages the finished results of a canceled run, uncalibrated. With none, it
// takes the jobs that were interrupted, and may have no members.
func (w *Work) AssemblePartial(results []*train.Result) *Assembly {
	if results = w.indexResults(results); !slices.ContainsFunc(results, func(r *train.Result) bool { return r != nil }) {
		results = w.interrupted
	}
	a := &Assembly{Heads: w.Heads()}
	for _, result := range results {
		if result == nil || (w.Continuation != nil && w.FamilyWeights[result.Job.Family] == 0) { // Such a member serves only a fallback.
			continue
		}
		if member, err := result.LoadMember(bestSnapshot([]*train.Result{result}, train.NoFold)); err == nil {
			a.Members = append(a.Members, Member{Member: member, Family: result.Job.Family})
		}
	}
	for i := range a.Members {
		a.Members[i].Weight = 1 / float64(len(a.Members))
	}
	return a
}

// averageCurves averages the folds' learning curves if they have the same points.
func averageCurves(folds []*train.Result, snapshot int) metrics.LearningCurve {
	first := folds[0]
	curve := metrics.LearningCurve{Family: first.Job.Family, SelectedEpoch: first.Snapshots[snapshot].Epoch, Points: slices.Clone(first.Curve)}
	if len(first.Snapshots) > 1 {
		for i := range curve.Points {
			point := &curve.Points[i]
			point.Train, point.Validation = 0, 0
			for _, result := range folds {
				point.Train += result.Curve[i].Train / float64(len(folds))
				point.Validation += result.Curve[i].Validation / float64(len(folds))
			}
		}
	}
	curve.Points = slices.DeleteFunc(curve.Points, func(p metrics.LearningPoint) bool { return !mathx.IsFinite(p.Train, p.Validation) })
	return curve
}
