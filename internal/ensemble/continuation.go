package ensemble

import (
	"math"
	"slices"
	"sync"

	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// Continuation describes the model that a Work fine-tunes, with one family for each of its members.
//
// Fine-tuning on a few rows overfits them. So each member's new weights are the pretrained ones
// plus a step toward the mean of its fine-tuned weights over the folds (weight interpolation). The step
// exceeds MinStep only as far as the out-of-fold loss gives significant evidence for that.
type Continuation struct {
	Heads     postprocess.Heads
	Fallbacks postprocess.Fallbacks
	// MinStep, from 0 to 1, is the step for rows that are like the earlier ones.
	MinStep float64
	// HasSeenRows is set if the model was already trained on some of the rows, so that
	// its validation residuals are too small.
	HasSeenRows bool

	routes         [][]int     // [fold][row]
	intervalScales [][]float64 // of the fallbacks, [fold][rows, targets]

	mutex            sync.Mutex
	pretrainedScored map[int][][]float64 // [family][fold], as in train.Snapshot.Scored
}

// ContinuationOutcome tells what fine-tuning changed.
type ContinuationOutcome struct {
	// Step is that of the members that predict most of the rows.
	Step float64
	// IsRecalibrated is set if temperatures, thresholds and intervals were fitted again.
	IsRecalibrated bool
	// IntervalFactors has the factor by which each head's intervals were otherwise scaled.
	IntervalFactors []float64
}

// An update is a snapshot, shared by the members of a route, and the step toward it.
type update struct {
	snapshot int
	step     float64
}

// A larger step must lower the loss by stepConfidence standard errors. Once some step lowers it by
// shiftConfidence, the shift is established, and only shiftedStepConfidence is needed.
const stepConfidence, shiftConfidence, shiftedStepConfidence = 2, 3, 0.5

func (w *Work) scorePretrained(family int) [][]float64 {
	c := w.Continuation
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.pretrainedScored == nil {
		c.pretrainedScored = map[int][][]float64{}
	}
	for fold := len(c.pretrainedScored[family]); fold < len(w.Folds); fold++ {
		// The jobs have read the same rows, and assembly reports any error when it reads them again.
		scored, _ := w.ScoreFold(*w.Families[family].Pretrained, &w.Folds[fold], w.Threads)
		c.pretrainedScored[family] = append(c.pretrainedScored[family], scored)
	}
	return c.pretrainedScored[family]
}

// selectUpdates returns, for each route, the update without each fold in turn, and last the one from all folds.
func (w *Work) selectUpdates(families [][]*train.Result, routeWeights [][]float64) (updates [][]update) {
	for route, weights := range routeWeights {
		updates = append(updates, w.selectRouteUpdates(families, route, weights))
	}
	return updates
}

func (w *Work) selectRouteUpdates(families [][]*train.Result, route int, weights []float64) []update {
	minStep := w.Continuation.MinStep
	if len(w.Folds) == 0 || len(families) == 0 || slices.Max(weights) == 0 {
		return slices.Repeat([]update{{0, minStep}}, len(w.Folds)+1)
	}
	snapshotCount := 0
	for _, folds := range families {
		snapshotCount = max(snapshotCount, len(folds[0].Snapshots))
	}
	// Interpolated predictions stand in for the predictions of interpolated weights.
	pretrained := w.newBlend()
	tuned := make([]blend, snapshotCount)
	for s := range tuned {
		tuned[s] = pretrained.emptyCopy()
	}
	for f, weight := range weights {
		if weight == 0 {
			continue
		}
		for fold, result := range families[f] {
			pretrained.add(fold, w.scorePretrained(result.Job.Family)[fold], weight)
			for s := range tuned {
				tuned[s].add(fold, result.Snapshots[min(s, len(result.Snapshots)-1)].Scored, weight)
			}
		}
	}
	updates := make([]update, len(w.Folds)+1)
	for excludedFold := range updates {
		computeLosses := func(u update) (losses []float64) {
			for fold, samples := range pretrained.samples {
				for i := 0; i < len(samples) && includesFold(fold, excludedFold, len(w.Folds)); i++ {
					if w.Continuation.routes[fold][samples[i].row] != route {
						continue
					}
					scored := (1-u.step)*pretrained.sums[fold][i] + u.step*tuned[u.snapshot].sums[fold][i]
					losses = append(losses, samples[i].weight*samples[i].target.ComputeLoss(scored, samples[i].label))
				}
			}
			return losses
		}
		best := update{0, minStep}
		baseline := computeLosses(best)
		for s := 1; s < snapshotCount; s++ {
			losses := computeLosses(update{s, minStep})
			if gain, standardError := measureGain(baseline, losses); gain > standardError {
				best, baseline = update{s, minStep}, losses
			}
		}
		type candidate struct {
			update
			gain, standardError float64
		}
		var candidates []candidate
		confidence, maxBound := float64(stepConfidence), 0.0
		for s := range snapshotCount {
			for _, fraction := range []float64{0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 1} {
				c := candidate{update: update{s, minStep + float64(fraction*(1-minStep))}}
				if c.gain, c.standardError = measureGain(baseline, computeLosses(c.update)); c.gain > shiftConfidence*c.standardError {
					confidence = shiftedStepConfidence
				}
				candidates = append(candidates, c)
			}
		}
		for _, c := range candidates {
			if bound := c.gain - confidence*c.standardError; bound > maxBound {
				best, maxBound = c.update, bound
			}
		}
		updates[excludedFold] = best
	}
	return updates
}

// measureGain returns the mean of baseline minus losses, with its standard error. That is inflated
// for few rows, as in Student's t but more, since losses have heavy tails.
func measureGain(baseline, losses []float64) (mean, standardError float64) {
	count := float64(len(losses))
	for i, loss := range losses {
		mean += (baseline[i] - loss) / count
	}
	for i, loss := range losses {
		deviation := baseline[i] - loss - mean
		standardError += deviation * deviation
	}
	return mean, math.Sqrt(standardError/(count*(count-1))) * (1 + 15/count)
}

func (w *Work) selectContinuationSnapshots(families [][]*train.Result) snapshotSelection {
	routeWeights := w.listRouteWeights(families)
	updates := w.selectUpdates(families, routeWeights)
	return func(family, excludedFold int) int {
		if excludedFold == train.NoFold {
			excludedFold = len(w.Folds)
		}
		return min(updates[findRoute(routeWeights, family)][excludedFold].snapshot, len(families[family][0].Snapshots)-1)
	}
}

// interpolate returns the pretrained member of a family, moved by u toward the mean of results.
func (w *Work) interpolate(results []*train.Result, u update) (train.Member, error) {
	member := *w.Families[results[0].Job.Family].Pretrained
	start := member.Network.Params
	sums := make([]float64, len(start))
	for _, result := range results {
		tuned, err := result.LoadMember(min(u.snapshot, len(result.Snapshots)-1))
		if err != nil {
			return member, err
		}
		for i, value := range tuned.Network.Params {
			sums[i] += float64(value)
		}
	}
	member.Network = &nn.Network{Spec: member.Network.Spec, Params: make([]float32, len(start))}
	for i, sum := range sums {
		// The conversions forbid a fused multiply-add, which would round differently on some processors.
		member.Network.Params[i] = float32(float64((1-u.step)*float64(start[i])) + float64(u.step*(sum/float64(len(results)))))
	}
	return member, nil
}

// assembleContinuation is Assemble for a Work with a Continuation. The model keeps its number of members.
func (w *Work) assembleContinuation(families, finals [][]*train.Result) (*Assembly, error) {
	c, routeWeights := w.Continuation, w.listRouteWeights(families)
	routeUpdates := w.selectUpdates(families, routeWeights)
	step := routeUpdates[c.findMostCommonRoute()][len(w.Folds)].step
	a := &Assembly{Heads: slices.Clone(c.Heads), Fallbacks: c.Fallbacks, FinishedFamilyCount: len(families), First: finals[0][0]}
	a.Continuation = &ContinuationOutcome{Step: step}
	predictions, width := make([][]float64, len(w.Folds)), a.Heads.Width()
	for f, folds := range families {
		updates := routeUpdates[findRoute(routeWeights, f)]
		final := updates[len(w.Folds)]
		member, err := w.interpolate(finals[f], final)
		if err != nil {
			return nil, err
		}
		a.Members = append(a.Members, Member{member, folds[0].Job.Family, routeWeights[0][f]})
		a.Curves = append(a.Curves, averageCurves(folds, min(final.snapshot, len(folds[0].Snapshots)-1)))
		for fold := range predictions {
			if member, err = w.interpolate(folds[fold:fold+1], updates[fold]); err != nil {
				return nil, err
			}
			values, err := w.PredictFold(member, &w.Folds[fold], w.Threads)
			if err != nil {
				return nil, err
			}
			if predictions[fold] == nil {
				predictions[fold] = make([]float64, len(values))
			}
			for i, value := range values {
				predictions[fold][i] += routeWeights[c.routes[fold][i/width]][f] * value
			}
		}
	}
	for t := range a.Heads {
		head, measured := &a.Heads[t], &w.Targets[t].Head
		head.NonNegative, head.Precise = head.NonNegative && measured.NonNegative, head.Precise || measured.Precise
		prior := slices.Clone(measured.Prior)
		for i, old := range head.Prior {
			prior[i] = float64((1-step)*old) + float64(step*prior[i])
		}
		head.Prior = prior
	}
	if len(w.Folds) == 0 {
		return a, nil
	}
	if err := w.updateCalibration(a, predictions); err != nil {
		return nil, err
	}
	a.Scores = a.OutOfFold.Scores()
	return a, nil
}

const (
	// With this many residuals, the coverage of a 90% interval has a standard error of 1.3 points.
	minRecalibrationRowCount = 500
	minThresholdClassCount   = 50
)

// canRecalibrate reports whether every target has enough validation labels to fit its calibration again.
func (w *Work) canRecalibrate() bool {
	for t := range w.Targets {
		labelCount, classCounts := 0, make([]int, w.Targets[t].Head.Width())
		for fold := range w.Folds {
			w.ForEachLabel(&w.Folds[fold], t, func(_ int, label, _ float64) {
				if labelCount++; len(classCounts) > 1 {
					classCounts[int(label)]++
				}
			})
		}
		if labelCount < minRecalibrationRowCount || w.Targets[t].Threshold.IsFitted() && slices.Min(classCounts) < minThresholdClassCount {
			return false
		}
	}
	return !w.Continuation.HasSeenRows
}

// updateCalibration sets a.OutOfFold. It keeps the calibration of a.Heads unless it can be fitted again.
func (w *Work) updateCalibration(a *Assembly, predictions [][]float64) (err error) {
	if a.Continuation.IsRecalibrated = w.canRecalibrate(); a.Continuation.IsRecalibrated {
		a.OutOfFold, err = w.calibrate(a.Heads, predictions, nil)
		return err
	}
	a.OutOfFold = &OutOfFold{work: w, predictions: predictions, heads: a.Heads, foldHeads: slices.Repeat([]postprocess.Heads{a.Heads}, len(predictions))}
	for t := range a.Heads {
		a.OutOfFold.applyHead(t)
		head, factor := &a.Heads[t], 1.0
		var residuals []residual
		if isRegression(*head) {
			residuals = w.listResiduals(predictions, t)
		}
		if head.Conformal == nil {
			head.Conformal = fitConformal(residuals)
		} else if err := w.divideByFactors(residuals, head.Conformal.Factors); err != nil {
			return err
		} else if factor = measureIntervalFactor(head, residuals); factor < 1 && w.Continuation.HasSeenRows {
			factor = 1
		} else {
			scaled := *head.Conformal
			scaled.Quantiles, head.Conformal = slices.Clone(scaled.Quantiles), &scaled
			for i := range scaled.Quantiles {
				scaled.Quantiles[i] *= factor
			}
		}
		a.Continuation.IntervalFactors = append(a.Continuation.IntervalFactors, factor)
	}
	return nil
}

// measureIntervalFactor returns the factor that restores the coverage of a head's intervals on
// residuals, or 1 if that coverage does not differ significantly from the nominal one.
func measureIntervalFactor(head *postprocess.Head, residuals []residual) float64 {
	const coverage, confidence = 0.75, 3.5
	ratios, coveredCount := make([]float64, len(residuals)), 0.0
	for i, r := range residuals {
		bound, high := head.Interval(r.Prediction, 1, coverage)
		if r.Value > 0 {
			bound = high
		}
		if r.Value != 0 {
			ratios[i] = math.Abs(r.Value / (bound - r.Prediction))
		}
		if ratios[i] <= 1 {
			coveredCount++
		}
	}
	count := float64(len(ratios))
	if math.Abs(coveredCount-coverage*count) <= confidence*math.Sqrt(count*coverage*(1-coverage)) {
		return 1
	}
	slices.Sort(ratios)
	if factor := ratios[min(int(coverage*(count+1)), len(ratios)-1)]; factor > 0 && !math.IsInf(factor, 0) {
		return factor
	}
	return 1
}
