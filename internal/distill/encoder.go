package distill

import (
	"cmp"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/postprocess"
)

// mergeEncoders returns an encoder that separates whatever one of encoders does. It takes each
// number's scaling from the first member that has it, by descending weight, and likewise
// all derived inputs, if they are worth their cost.
func mergeEncoders(encoders []*features.Encoder, weights []float64, fallbacks postprocess.Fallbacks) *features.Encoder {
	order := make([]int, len(encoders))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(weights[b], weights[a]) })
	merged := &features.Encoder{}
	numberIndexes, categoryIndexes := map[string]int{}, map[string]int{}
	var categories [][]*features.CategoryInput
	for _, member := range order {
		e := encoders[member]
		merged.Image = cmp.Or(merged.Image, e.Image)
		mergeTexts(merged, e)
		for _, in := range e.Numbers {
			if in.Derived != nil || in.Flag && in.Name == in.Column { // The flag is a constant member's placeholder.
				continue
			}
			if i, ok := numberIndexes[in.Name]; !ok {
				numberIndexes[in.Name], merged.Numbers = len(merged.Numbers), append(merged.Numbers, in)
			} else if known := merged.Numbers[i].Range; known != nil && in.Range != nil {
				merged.Numbers[i].Range = &[2]float64{min(known[0], in.Range[0]), max(known[1], in.Range[1])}
			}
		}
		for c := range e.Categories {
			in := &e.Categories[c]
			if _, ok := categoryIndexes[in.Name]; !ok {
				categoryIndexes[in.Name], categories = len(categories), append(categories, nil)
			}
			categories[categoryIndexes[in.Name]] = append(categories[categoryIndexes[in.Name]], in)
		}
	}
	// Adjacent slots are scaled by one kernel call.
	slices.SortStableFunc(merged.Numbers, func(a, b features.NumberInput) int {
		return cmp.Or(cmp.Compare(rankInput(&a), rankInput(&b)), cmp.Compare(a.Slot, b.Slot))
	})
	for _, inputs := range categories {
		merged.Categories = append(merged.Categories, mergeCategories(inputs))
	}
	addFallbackInputs(merged, fallbacks)
	if from := selectDerivedInputs(merged, encoders, weights, order); from != nil {
		copyDerivedInputs(merged, from)
	}
	return merged
}

// selectDerivedInputs returns the first encoder in order that has derived inputs. It returns nil if the weight
// of all such members is under half of the fraction of the student's inputs that these would be.
func selectDerivedInputs(student *features.Encoder, encoders []*features.Encoder, weights []float64, order []int) (selected *features.Encoder) {
	totalWeight := 0.0
	for _, member := range order {
		if e := encoders[member]; e.NameDerivedInputs() != nil {
			selected, totalWeight = cmp.Or(selected, e), totalWeight+weights[member]
		}
	}
	if selected == nil {
		return nil
	}
	count := len(selected.NameDerivedInputs())
	if 2*totalWeight*float64(count+len(student.Numbers)+len(student.Categories)) < float64(count) {
		return nil
	}
	return selected
}

// copyDerivedInputs adds the derived inputs of from to e, with the codes that key their tables.
func copyDerivedInputs(e, from *features.Encoder) {
	for _, in := range from.Numbers {
		if in.Derived != nil {
			e.Numbers = slices.Insert(e.Numbers, e.ValueCount(), in)
		}
	}
	codes, indexes := from.ListCodes(), map[int]int{}
	for _, table := range from.Tables {
		table.Codes = slices.Clone(table.Codes)
		for i, code := range table.Codes {
			if _, ok := indexes[code]; !ok {
				indexes[code], e.Codes = len(e.Categories)+len(e.Codes), append(e.Codes, *codes[code])
			}
			table.Codes[i] = indexes[code]
		}
		e.Tables = append(e.Tables, table)
	}
}

// rankInput orders the kinds of numeric input as an Encoder requires.
func rankInput(in *features.NumberInput) int {
	switch {
	case in.Flag:
		return 2
	case in.Element:
		return 1
	}
	return 0
}

// mergeCategories gives two levels the same id only if every one of inputs does.
func mergeCategories(inputs []*features.CategoryInput) features.CategoryInput {
	merged := *inputs[0]
	if len(merged.Values) > 0 {
		merged.Values = nil
		for _, in := range inputs {
			merged.Values = append(merged.Values, in.Values...)
		}
		slices.Sort(merged.Values)
		merged.Values = slices.Compact(merged.Values)
		merged.LevelCount = len(merged.Values)
		return merged
	}
	// The last two entries are for a missing and an unseen level.
	ids := make([]int32, len(merged.IDs)+2)
	for _, in := range inputs {
		refined := map[[2]int32]int32{}
		for level, id := range slices.Concat(in.IDs, []int32{in.MissingID, in.UnseenID}) {
			key := [2]int32{ids[level], id}
			if _, ok := refined[key]; !ok {
				refined[key] = int32(len(refined))
			}
			ids[level] = refined[key]
		}
		merged.LevelCount = len(refined)
	}
	merged.IDs, merged.MissingID, merged.UnseenID = ids[:len(ids)-2], ids[len(ids)-2], ids[len(ids)-1]
	return merged
}

// addFallbackInputs lets the network see which rows the teacher predicts with other weights.
func addFallbackInputs(e *features.Encoder, fallbacks postprocess.Fallbacks) {
	for _, f := range fallbacks {
		switch {
		case f.Weights == nil:
		case f.Condition == postprocess.Later:
			// A ramp this short is an indicator.
			end := f.After + max(1e-10*math.Abs(f.After), 1e-10)
			e.Numbers = slices.Insert(e.Numbers, e.ValueCount(), features.NumberInput{
				Name: f.Column + " is later", Column: f.Column, Slot: f.Slot, Center: f.After, Scale: end - f.After, Fill: f.After, Range: &[2]float64{f.After, end},
			})
		case f.Condition == postprocess.NewNumber:
			e.Categories = append(e.Categories, features.CategoryInput{
				Name: f.Column + " id", Column: f.Column, Slot: f.Slot, LevelCount: len(f.Known), MissingID: -1, UnseenID: -1, Values: f.Known,
			})
		default:
			separateNewLevels(e, f.Slot)
		}
	}
}

// separateNewLevels gives missing and unseen levels of a slot ids that no known level shares.
func separateNewLevels(e *features.Encoder, slot int) {
	for i, in := range e.Categories {
		if in.Slot == slot && len(in.Values) == 0 {
			isNew := &features.CategoryInput{IDs: make([]int32, len(in.IDs)), MissingID: 1, UnseenID: 1}
			e.Categories[i] = mergeCategories([]*features.CategoryInput{&in, isNew})
		}
	}
}

// slopes are those of the sum of a slot's linear terms: throughout, and in addition below and
// above the training range.
type slopes struct{ global, below, above float64 }

// mergeLinearTerms returns terms with the teacher's slopes past the range of each input of e. The
// network learns what they leave inside the range.
func (t *Teacher) mergeLinearTerms(e *features.Encoder) (terms []features.LinearTerm) {
	for _, in := range e.Numbers {
		if in.Range == nil || in.Derived != nil || in.Name == in.Column+" is later" {
			continue
		}
		laterWeights := t.Weights
		for _, f := range t.Fallbacks {
			if f.Condition == postprocess.Later && f.Slot == in.Slot && f.Weights != nil {
				laterWeights = f.Weights
			}
		}
		for target := range t.Heads {
			usual, bounds := t.sumSlopes(in.Slot, target, t.Weights)
			later, _ := t.sumSlopes(in.Slot, target, laterWeights)
			low, high := min(max(in.Range[0], bounds[0]), bounds[1]), max(min(in.Range[1], bounds[1]), bounds[0])
			for _, term := range []features.LinearTerm{
				{Slope: usual.global, Center: min(max(in.Center, low), high), Min: bounds[0], Max: bounds[1]},
				{Slope: usual.below, Center: low, Min: bounds[0], Max: low},
				{Slope: later.above + later.global - usual.global, Center: high, Min: high, Max: bounds[1]},
			} {
				if term.Name, term.Column, term.Slot, term.Target = in.Name, in.Column, in.Slot, target; term.Slope != 0 && term.Min < term.Max {
					terms = append(terms, term)
				}
			}
		}
	}
	return terms
}

// sumSlopes averages the members' linear terms for one slot and target, and returns the widest of their bounds.
func (t *Teacher) sumSlopes(slot, target int, weights []float64) (sum slopes, bounds [2]float64) {
	bounds = [2]float64{math.Inf(1), math.Inf(-1)}
	for member, e := range t.Encoders {
		for _, term := range e.Linear {
			if term.Slot != slot || term.Target != target {
				continue
			}
			bounds = [2]float64{min(bounds[0], term.Min), max(bounds[1], term.Max)}
			switch slope := weights[member] * term.Slope; term.Center {
			case term.Max:
				sum.below += slope
			case term.Min:
				sum.above += slope
			default:
				sum.global += slope
			}
		}
	}
	return sum, bounds
}
