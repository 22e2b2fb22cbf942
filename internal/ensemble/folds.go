package ensemble

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/split"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/postprocess"
)

// SplitOptions are the resolved settings that decide the folds.
type SplitOptions struct {
	// Each of FoldCount folds validates on another Fraction of the rows. A FoldCount of 0 is one
	// fold, and a Fraction of 0 divides all rows among the folds.
	FoldCount int
	Fraction  float64
	// Group and TimeColumn are the columns that the config names, if any.
	Group, TimeColumn string
	// Structure is what was detected in the rows.
	Structure split.Structure
	// AllowedRows, if set, are the only rows to train or validate on.
	AllowedRows split.RowSet
	// ScoresUnseen adds the probes for later rows and new entities.
	ScoresUnseen bool
}

// newPartitioner returns a splitter whose folds validate on the given fractions of the rows.
func (w *Work) newPartitioner(key split.KeyFunc, byGroup bool, fractions ...float64) split.Splitter {
	partition := split.Partition{Fractions: fractions, Key: key, ByGroup: byGroup, Seed: w.DeriveSeed("split", w.probeID), Version1: w.Revision == 1}
	if w.Data.RowCount > split.MaxStratifiedRowCount {
		return split.Hash{Partition: partition}
	}
	return split.Stratified{Partition: partition}
}

// SplitRows sets the folds, and any probes.
func (w *Work) SplitRows(o SplitOptions) error {
	key, entity := o.Structure.Key, o.Structure.Entity
	var groupKey split.KeyFunc // set if whole groups are held out
	if o.Group != "" {
		key, groupKey = split.KeyByGroup, split.KeyByGroup
	} else if entity != nil && entity.IsGrouped {
		groupKey = key
	}
	var splitter split.Splitter
	switch {
	case w.External != nil:
		splitter = split.External{RowCount: w.External.RowCount}
	case o.TimeColumn != "":
		byTime := split.Time{Column: o.TimeColumn, FoldCount: 1, Fraction: o.Fraction, Group: groupKey, Seed: w.DeriveSeed("split", 0)}
		if o.FoldCount > 0 { // The backtest covers the later half, or as much more as equal windows do.
			byTime.FoldCount, byTime.Fraction = o.FoldCount, cmp.Or(o.Fraction, 1/float64(min(2*o.FoldCount, o.FoldCount+3)))
		}
		splitter, w.isForecast = byTime, true
	case o.Fraction == 0:
		splitter = w.newPartitioner(key, groupKey != nil, append(slices.Repeat([]float64{1 / float64(o.FoldCount)}, o.FoldCount), 0)...)
	default:
		foldCount := max(1, o.FoldCount)
		splitter = w.newPartitioner(key, groupKey != nil, append(slices.Repeat([]float64{o.Fraction}, foldCount), 1-float64(foldCount)*o.Fraction)...)
	}
	isValid, err := w.setFolds(splitter, o.AllowedRows, 1)
	switch {
	case err != nil:
		return err
	case !isValid && o.Group == "" && groupKey != nil: // Too few detected entities for the folds.
		o.Structure.Key, o.Structure.Entity = split.KeyByInputs, nil
		return w.SplitRows(o)
	case !isValid:
		units := "values"
		if o.Group+o.TimeColumn != "" {
			units = "groups or times"
		}
		return errs.Inputf(errs.InsufficientData, "the rows have too few distinct %s to hold out as asked; use fewer `folds`, another `validation` fraction, or `validation: 0`", units)
	case !o.ScoresUnseen:
		return nil
	}
	if err := w.addEntityProbe(o); err != nil {
		return err
	}
	return w.addTimeProbe(o, groupKey)
}

// setFolds reports whether every fold has at least minRowCount training and validation rows.
func (w *Work) setFolds(splitter split.Splitter, allowedRows split.RowSet, minRowCount int) (isValid bool, err error) {
	folds, err := splitter.Split(w.Data)
	if err != nil {
		return false, err
	}
	for _, fold := range folds {
		if allowedRows != nil {
			fold.Train.Intersect(allowedRows)
			fold.Validation.Intersect(allowedRows)
		}
		if min(fold.Validation.Count(), fold.Train.Count()) < minRowCount {
			return false, nil
		}
	}
	return true, w.SetFolds(folds)
}

// probe scores the ensemble on rows unlike its training rows: later ones, or those of new entities.
type probe struct {
	metrics.UnseenDetails
	// work trains every family on extra folds, whose members never join the model. It is nil if
	// the model's own folds validate on such rows.
	work *Work
	// fallback has the condition by which a prediction recognizes such a row; nil if there is none.
	fallback *postprocess.Fallback
}

// addProbe gives p the folds of a splitter. It omits a probe that has too few rows.
func (w *Work) addProbe(p probe, o SplitOptions, newSplitter func(*Work) split.Splitter) error {
	setup := *w.Setup
	p.work = &Work{Setup: &setup, Blend: w.Blend, TimeLimit: w.TimeLimit, probeID: len(w.probes) + 1}
	isValid, err := p.work.setFolds(newSplitter(p.work), o.AllowedRows, split.MinRowCount/2)
	if isValid {
		w.probes = append(w.probes, p)
	}
	return err
}

func (w *Work) addEntityProbe(o SplitOptions) error {
	// Few entities need two folds for a steady score.
	const maxEntitiesForTwoFolds, maxKnownIDCount = 1000, 100_000
	p, entity := probe{UnseenDetails: metrics.UnseenDetails{By: "group", Columns: []string{o.Group}}}, o.Structure.Entity
	if o.Group == "" {
		if entity == nil {
			return nil
		}
		p.Columns = entity.Columns
	}
	if o.Group != "" || entity.IsGrouped {
		w.probes = append(w.probes, p)
		return nil
	}
	if id := entity.ID; id != nil && id.Kind == features.Category {
		p.fallback = &postprocess.Fallback{Column: id.Name, Slot: id.Slot, Condition: postprocess.NewLevel}
	} else if id != nil {
		known := map[float64]bool{}
		err := w.forEachValue(id, func(value float64) {
			if len(known) <= maxKnownIDCount {
				known[value] = true
			}
		})
		if err != nil {
			return err
		}
		if len(known) <= maxKnownIDCount {
			p.fallback = &postprocess.Fallback{Column: id.Name, Slot: id.Slot, Condition: postprocess.NewNumber, Known: slices.Sorted(maps.Keys(known))}
		}
	}
	return w.addProbe(p, o, func(work *Work) split.Splitter {
		if entity.Count <= maxEntitiesForTwoFolds {
			return work.newPartitioner(entity.Key, true, 0.25, 0.25, 0.5)
		}
		return work.newPartitioner(entity.Key, true, 0.2, 0.8)
	})
}

// laterFraction is the part of the rows that the time probe validates on.
const laterFraction = 0.2

func (w *Work) addTimeProbe(o SplitOptions, groupKey split.KeyFunc) error {
	axis := o.Structure.TimeAxis
	if o.TimeColumn != "" {
		axis = split.AsTimeAxis(w.Schema.Column(o.TimeColumn))
	} else if axis == nil {
		return nil
	}
	p := probe{UnseenDetails: metrics.UnseenDetails{By: "time", Columns: []string{o.TimeColumn}}}
	if axis != nil {
		first, last := math.Inf(1), math.Inf(-1)
		if err := w.forEachValue(axis, func(time float64) { first, last = min(first, time), max(last, time) }); err != nil {
			return err
		}
		p.Columns[0] = axis.Name
		p.fallback = &postprocess.Fallback{Column: axis.Name, Slot: axis.Slot, Condition: postprocess.Later, After: last, Horizon: laterFraction * (last - first)}
	}
	if o.TimeColumn != "" {
		w.probes = append(w.probes, p)
		return nil
	}
	return w.addProbe(p, o, func(*Work) split.Splitter {
		return split.Time{Column: axis.Name, Axis: axis, FoldCount: 1, Fraction: laterFraction, Group: groupKey, Seed: w.DeriveSeed("split", 0)}
	})
}

// forEachValue visits the column's values that are not missing.
func (w *Work) forEachValue(column *split.SampleColumn, visit func(value float64)) error {
	return w.Data.ForEachBlock(func(_ int, b *features.Block) error {
		for row := range b.RowCount {
			if value := column.Value(b, row); !math.IsNaN(value) {
				visit(value)
			}
		}
		return nil
	})
}

// listWorks returns w, and then the works of its probes.
func (w *Work) listWorks() []*Work {
	works := []*Work{w}
	for _, p := range w.probes {
		if p.work != nil {
			works = append(works, p.work)
		}
	}
	return works
}

// DescribeProbes returns a note for each detected structure that changes the validation.
func (w *Work) DescribeProbes() (notes []string) {
	for _, p := range w.probes {
		switch columns := phrase.List(p.Columns); {
		case p.work == nil && p.By == "group" && w.Schema.Column(p.Columns[0]).Role != features.Group:
			notes = append(notes, "rows that share "+columns+" also share their label, so they are held out together")
		case p.work != nil && p.By == "group":
			notes = append(notes, "rows repeat for each "+columns+", so new entities are scored too")
		case p.work != nil:
			notes = append(notes, columns+" is a time axis, so later rows are scored too")
		}
	}
	return notes
}
