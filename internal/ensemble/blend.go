package ensemble

import (
	"context"
	"math"
	"slices"

	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/postprocess"
)

// sample is one target of one validation row.
type sample struct {
	target        *train.Target
	label, weight float64
	row           int // in Fold.Rows
}

// blend is a running sum of members' Snapshot.Scored values, for each fold.
type blend struct {
	samples [][]sample
	sums    [][]float64
}

func (w *Work) newBlend() blend {
	samples := make([][]sample, len(w.Folds))
	for fold := range samples {
		for t := range w.Targets {
			w.ForEachLabel(&w.Folds[fold], t, func(row int, label, weight float64) {
				samples[fold] = append(samples[fold], sample{&w.Targets[t], label, weight, row})
			})
		}
	}
	return blend{samples: samples}.emptyCopy()
}

// emptyCopy returns a blend of the same samples with zero sums.
func (b blend) emptyCopy() blend {
	b.sums = make([][]float64, len(b.samples))
	for fold := range b.sums {
		b.sums[fold] = make([]float64, len(b.samples[fold]))
	}
	return b
}

func (b blend) add(fold int, scored []float64, factor float64) {
	for i, value := range scored {
		b.sums[fold][i] += factor * value
	}
}

// lossWith is a fold's loss for the mean of count members: those in the sums, and scored.
func (b blend) lossWith(fold int, scored []float64, count int) (loss float64) {
	// A run of class samples of equal weight shares one logarithm, which would take most of the time.
	const minLikelihood = 1e-200
	sums, likelihood, runWeight := b.sums[fold], 1.0, 0.0
	for i, s := range b.samples[fold] {
		mean := (sums[i] + scored[i]) / float64(count)
		if s.target.Head.Classes == nil {
			loss += s.weight * s.target.ComputeLoss(mean, s.label)
			continue
		}
		if s.weight != runWeight || likelihood < minLikelihood {
			loss, likelihood, runWeight = loss-runWeight*math.Log(likelihood), 1, s.weight
		}
		likelihood *= max(mean, postprocess.MinProbability)
	}
	return loss - runWeight*math.Log(likelihood)
}

// measureHarm returns the rise in the loss, in standard errors, if scored[fold] joins the blend with
// weight. The sums have totalWeight.
func (b blend) measureHarm(scored [][]float64, weight, totalWeight float64, excludedFold int) float64 {
	var sum, squares float64
	for fold, values := range scored {
		for i := 0; i < len(values) && includesFold(fold, excludedFold, len(scored)); i++ {
			s, before := b.samples[fold][i], b.sums[fold][i]/totalWeight
			after := (b.sums[fold][i] + weight*values[i]) / (totalWeight + weight)
			rise := s.weight * (s.target.ComputeLoss(after, s.label) - s.target.ComputeLoss(before, s.label))
			sum, squares = sum+rise, squares+rise*rise
		}
	}
	return sum / math.Sqrt(squares)
}

const (
	// A small table gets few greedy steps, so its weights stay near equal.
	rowsPerGreedyStep       = 40
	maxGreedyStepsPerFamily = 8
	maxGreedySteps          = 60
	// A family below this fraction of an equal weight is not worth its prediction time.
	minRelativeWeight = 0.3
	// A family that was never selected loses its first count if that raises the loss by this many standard errors.
	maxHarm = 2.5
)

// selectGreedily is ensemble selection with replacement (Caruana et al., 2004) on
// scored[family][fold], without excludedFold. Every family starts with a count of one.
func (w *Work) selectGreedily(current blend, scored [][][]float64, excludedFold int) []float64 {
	familyCount, total := len(scored), 0
	counts := make([]int, familyCount)
	add := func(family, count int) {
		counts[family] += count
		total += count
		for fold, values := range scored[family] {
			current.add(fold, values, float64(count))
		}
	}
	for family := range familyCount {
		add(family, 1)
	}
	for range min(max(w.ValidationRowCount()/rowsPerGreedyStep, familyCount), maxGreedyStepsPerFamily*familyCount, max(maxGreedySteps, familyCount)) {
		best, minLoss := 0, math.Inf(1)
		for family := range familyCount {
			loss := 0.0
			for fold, values := range scored[family] {
				if includesFold(fold, excludedFold, len(w.Folds)) {
					loss += current.lossWith(fold, values, total+1)
				}
			}
			if loss < minLoss {
				best, minLoss = family, loss
			}
		}
		add(best, 1)
	}
	for family := 0; family < familyCount && w.Revision >= 2; family++ {
		if counts[family] != 1 {
			continue
		}
		if add(family, -1); !(current.measureHarm(scored[family], 1, float64(total), excludedFold) > maxHarm) {
			add(family, 1)
		}
	}
	minCount, weights := minRelativeWeight*float64(total)/float64(familyCount), make([]float64, familyCount)
	for family, count := range counts {
		if float64(count) < minCount {
			total, counts[family] = total-count, 0
		}
	}
	for family, count := range counts {
		weights[family] = float64(count) / float64(total)
	}
	return weights
}

// selectWeights returns the families' weights without each fold in turn, and last those from all folds.
func (w *Work) selectWeights(families [][]*train.Result, selected snapshotSelection) [][]float64 {
	weights := make([][]float64, len(w.Folds)+1)
	if !w.Blend || len(families) == 1 || len(w.Folds) == 0 {
		fixed := w.FamilyWeights
		if len(fixed) != len(families) {
			fixed = slices.Repeat([]float64{1 / float64(len(families))}, len(families))
		}
		return slices.Repeat([][]float64{fixed}, len(weights))
	}
	empty := w.newBlend()
	_ = jobs.Each(context.Background(), w.Threads, len(weights), func(_ context.Context, excludedFold, _ int) error { // No call fails.
		scored := make([][][]float64, len(families))
		for family, folds := range families {
			for _, result := range folds {
				scored[family] = append(scored[family], result.Snapshots[selected(family, excludedFold)].Scored)
			}
		}
		weights[excludedFold] = w.selectGreedily(empty.emptyCopy(), scored, excludedFold)
		return nil
	})
	return weights
}
