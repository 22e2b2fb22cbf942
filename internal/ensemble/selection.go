package ensemble

import (
	"cmp"
	"math"
	"slices"

	"github.com/lamina/lamina/internal/train"
)

// selection is the choice of snapshots and family weights on one Work's folds.
type selection struct {
	work *Work
	// families has the results of each finished family on each fold.
	families [][]*train.Result
	snapshot snapshotSelection
	// weights has the families' weights without each fold in turn, and last those from all folds.
	// What they leave of 1 goes to the priors.
	weights [][]float64
	// isFallback marks a probe's selection that differs from the model's usual one.
	isFallback bool
}

func (w *Work) newSelection(families [][]*train.Result) selection {
	snapshot := w.selectSnapshots(families)
	return selection{work: w, families: families, snapshot: snapshot, weights: w.selectWeights(families, snapshot)}
}

// modelWeights are the weights from all folds.
func (s *selection) modelWeights() []float64 { return s.weights[len(s.weights)-1] }

// transferTo returns the model's snapshots and weights of s, on the folds of another work.
func (s *selection) transferTo(work *Work, families [][]*train.Result) selection {
	snapshot := s.snapshot
	return selection{
		work: work, families: families, weights: slices.Repeat([][]float64{s.modelWeights()}, len(work.Folds)+1),
		snapshot: func(family, _ int) int { return snapshot(family, train.NoFold) },
	}
}

// computeFoldLoss returns a fold's total loss with the snapshots that were selected without excludedFold.
func (s *selection) computeFoldLoss(b blend, fold, excludedFold int, weights []float64) (loss float64) {
	clear(b.sums[fold])
	for family, weight := range weights {
		b.add(fold, s.families[family][fold].Snapshots[s.snapshot(family, excludedFold)].Scored, weight)
	}
	priorWeight := computePriorWeight(weights)
	for i, sample := range b.samples[fold] {
		scored := b.sums[fold][i] + priorWeight*train.SelectScored(sample.target.Head.Prior, sample.label)
		loss += sample.weight * sample.target.ComputeLoss(scored, sample.label)
	}
	return loss
}

// computePriorWeight returns what weights leave of 1, apart from rounding.
func computePriorWeight(weights []float64) float64 {
	remainder := 1.0
	for _, weight := range weights {
		remainder -= weight
	}
	if remainder < 1e-9 {
		return 0
	}
	return remainder
}

// computeLoss returns the total cross-fitted validation loss of the blend.
func (s *selection) computeLoss() (loss float64) {
	b := s.work.newBlend()
	for fold := range b.samples {
		loss += s.computeFoldLoss(b, fold, fold, s.weights[fold])
	}
	return loss
}

// computeBaselineLoss is computeLoss for predicting the priors.
func (s selection) computeBaselineLoss() float64 {
	s.weights = make([][]float64, len(s.weights))
	return s.computeLoss()
}

// shrinkToPriors scales each set of weights by the factor with the lowest loss, which thus is
// no higher than the baseline's.
func (s *selection) shrinkToPriors() {
	const stepCount = 5
	b := s.work.newBlend()
	for excludedFold, weights := range s.weights {
		minLoss := math.Inf(1)
		for step := stepCount; step >= 0; step-- {
			scaled, loss := make([]float64, len(weights)), 0.0
			for family, weight := range weights {
				scaled[family] = weight * float64(step) / stepCount
			}
			for fold := range b.samples {
				if includesFold(fold, excludedFold, len(b.samples)) {
					loss += s.computeFoldLoss(b, fold, excludedFold, scaled)
				}
			}
			if loss < minLoss {
				s.weights[excludedFold], minLoss = scaled, loss
			}
		}
	}
}

const (
	// A fallback adds networks to the model, so it must cut the loss on its rows to this fraction.
	maxFallbackLossRatio   = 0.97
	maxFallbackFamilyCount = 2
	// baselineTolerance is the noise allowed in a comparison with the baseline.
	baselineTolerance = 1.01
)

// selectAll returns the model's selection among the families whose jobs have all finished, and
// for each probe the selection that predicts its rows; that is zero if the probe has no work.
//
// Members that have memorized entities or dates can be worse than the baseline on new ones. If a
// prediction can recognize such rows, they get a fallback selection. Otherwise all members stop
// as early as it takes to match the baseline.
func (w *Work) selectAll(results []*train.Result, requireRefits bool) (model selection, probes []selection) {
	works := w.listWorks()
	families := make([][][]*train.Result, len(works))
	byIndex := make([][]*train.Result, len(works))
	for i, work := range works {
		byIndex[i] = work.indexResults(results)
	}
	for family := range w.Families {
		isFinished := !requireRefits || w.findRefits(byIndex[0], family) != nil
		for i, work := range works {
			isFinished = isFinished && work.familyResults(byIndex[i], family) != nil
		}
		for i := 0; i < len(works) && isFinished; i++ {
			families[i] = append(families[i], works[i].familyResults(byIndex[i], family))
		}
	}
	if families[0] == nil {
		return model, nil
	}
	model, probes = w.newSelection(families[0]), make([]selection, len(w.probes))
	for i, p := range w.probes { // The entity probe, which may change the model's selection, is first.
		if p.work == nil {
			continue
		}
		probeFamilies := families[slices.Index(works, p.work)]
		if p.fallback == nil {
			model.limitSnapshots(p.work, probeFamilies)
		}
		probes[i] = model.transferTo(p.work, probeFamilies)
		if p.fallback == nil || w.HasFixedMemberCount {
			continue
		}
		fallback := p.work.newSelection(probeFamilies)
		for fold, weights := range fallback.weights {
			fallback.weights[fold] = keepLargest(weights, maxFallbackFamilyCount)
		}
		fallback.shrinkToPriors()
		if fallback.computeLoss() < maxFallbackLossRatio*probes[i].computeLoss() {
			probes[i], probes[i].isFallback = fallback, true
		}
	}
	return model, probes
}

// limitSnapshots moves the selection earlier until it is no worse than the baseline on a probe's folds.
func (s *selection) limitSnapshots(work *Work, families [][]*train.Result) {
	unlimited, limit := s.snapshot, 0
	for family := range s.families {
		limit = max(limit, unlimited(family, train.NoFold))
	}
	for ; limit > 0; limit-- {
		trial := s.transferTo(work, families)
		if trial.computeLoss() <= baselineTolerance*trial.computeBaselineLoss() {
			return
		}
		last := limit - 1
		s.snapshot = func(family, excludedFold int) int { return min(last, unlimited(family, excludedFold)) }
	}
}

// keepLargest returns weights with all but the count largest set to zero, normalized.
func keepLargest(weights []float64, count int) []float64 {
	order := make([]int, len(weights))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(weights[b], weights[a]) })
	order = order[:min(count, len(order))]
	kept, total := make([]float64, len(weights)), 0.0
	for _, i := range order {
		total += weights[i]
	}
	for _, i := range order {
		kept[i] = weights[i] / total
	}
	return kept
}
