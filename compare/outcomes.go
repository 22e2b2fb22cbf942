package compare

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/parallel"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

// In every pair, the old model is first.
var sideNames = [2]string{"old", "new"}

// A targetPair is a target that both models predict, with each model's outcome for every row.
type targetPair struct {
	heads        [2]*postprocess.Head
	headIndexes  [2]int   // of the heads in their models
	labels       []string // of both models; nil for a number
	labelIndexes [2][]int // each model's classes, as indexes of labels
	quantile     float64  // that the new model predicts, or 0
	outcomes     [2][]outcome
}

// An outcome is one model's prediction for one row. A class is an index into targetPair.labels.
type outcome struct {
	label, prediction   float64 // label is NaN if missing, and UnseenLevel if neither model has it
	weight              float64 // NaN if the model reads no row weights from the table
	labelProbability    float64 // the probability given to the true class
	positiveProbability float64 // and to the class that the old model calls positive
	isCovered           bool    // the prediction interval contains the label
}

// newTargetPair matches the new model's labels to those of the old one's column as a cell
// would be matched, so that "Yes" is still "yes".
func newTargetPair(old *features.Column, heads [2]*postprocess.Head, headIndexes [2]int) *targetPair {
	t := &targetPair{heads: heads, headIndexes: headIndexes, labels: slices.Clone(old.Levels)}
	for side, head := range heads {
		for _, label := range head.Classes {
			index := int(old.LevelIndex(label))
			if index < 0 {
				index, t.labels = len(t.labels), append(t.labels, label)
			}
			t.labelIndexes[side] = append(t.labelIndexes[side], index)
		}
	}
	return t
}

// collectOutcomes predicts the table with one model and records that side's outcomes. It returns
// the fraction of the rows that the model was trained on. The models run
// in turn because they may read the same images at different sizes.
func collectOutcomes(ctx context.Context, model *lamina.Model, side int, targets []*targetPair, src table.Source, threads int) (notes []string, overlap float64, err error) {
	if src, err = model.Schema.Reopen(src, false); err != nil {
		return nil, 0, err
	}
	parser, err := model.Schema.NewParser(src, true)
	if err != nil {
		return nil, 0, err
	}
	bounds := make([][]postprocess.Column, len(model.Heads)) // of each head's interval
	for _, column := range model.Heads.Columns(postprocess.ColumnOptions{Interval: nominalCoverage}) {
		if column.Kind == postprocess.LowColumn || column.Kind == postprocess.HighColumn {
			bounds[column.HeadIndex] = append(bounds[column.HeadIndex], column)
		}
	}
	var digest train.RowDigest
	sample := model.Training.Sketch.NewSample()
	type worker struct {
		predictor   *lamina.Predictor
		block       features.Block
		predictions []float64
	}
	workers, width := make([]worker, parallel.ResolveThreadCount(threads)), model.Heads.RowWidth(true)
	statistics := model.Schema.NewParseStats()
	err = table.MapWide(ctx, src, len(workers), width, func(i int, c *table.Chunk) (*worker, error) {
		w := &workers[i]
		if w.predictor == nil {
			w.predictor = model.NewPredictor()
		}
		w.predictor.ParseStats = model.Schema.NewParseStats()
		if err := parser.Parse(c, &w.block, w.predictor.ParseStats); err != nil {
			return nil, err
		}
		w.predictor.Intervals = true
		w.predictions = w.predictor.PredictBlock(&w.block)
		return w, nil
	}, func(w *worker) error {
		statistics.Add(w.predictor.ParseStats)
		digest.Add(&w.block)
		sample.Add(&w.block)
		for _, t := range targets {
			index := t.headIndexes[side]
			offset := model.Heads.Offset(index)
			for row := range w.block.RowCount {
				label, values := w.block.Targets[row*len(model.Heads)+index], w.predictions[row*width:][:width]
				o := t.newOutcome(side, label, values[offset:][:t.heads[side].Width()])
				if o.weight = math.NaN(); len(w.block.Weights) > 0 {
					o.weight = w.block.Weights[row]
				}
				if interval := bounds[index]; interval != nil {
					o.isCovered = interval[0].Number(values) <= label && label <= interval[1].Number(values)
				}
				t.outcomes[side] = append(t.outcomes[side], o)
			}
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	for _, note := range statistics.Notes() {
		notes = append(notes, "the "+sideNames[side]+" model: "+note)
	}
	if digest.String() == model.Training.Digest { // A version 1 model has only the digest.
		return notes, 1, nil
	}
	return notes, sample.EstimateOverlap(), nil
}

func (t *targetPair) newOutcome(side int, label float64, prediction []float64) outcome {
	o := outcome{label: label, prediction: prediction[0]}
	if labelIndexes := t.labelIndexes[side]; labelIndexes != nil {
		o.prediction = float64(labelIndexes[t.heads[side].PredictClass(prediction)])
		if label >= 0 {
			o.label, o.labelProbability = float64(labelIndexes[int(label)]), prediction[int(label)]
		}
		if len(t.labels) == 2 {
			for class, label := range labelIndexes {
				if label == t.heads[0].Positive {
					o.positiveProbability += prediction[class]
				}
			}
		}
	}
	return o
}

// alignLabels gives both sides the same label for each row. A model that lacks the row's label has
// zero probability for it, so dropping a class cannot improve a score. The row weights are the
// new model's, or else the old one's.
func (t *targetPair) alignLabels() {
	for row := range t.outcomes[0] {
		older, newer := &t.outcomes[0][row], &t.outcomes[1][row]
		if math.IsNaN(older.label) || t.labels != nil && older.label < 0 && newer.label >= 0 {
			older.label = newer.label
		}
		weight := 1.0
		for _, w := range []float64{older.weight, newer.weight} {
			if !math.IsNaN(w) {
				weight = w
			}
		}
		if weight == 0 {
			older.label = math.NaN()
		}
		newer.label, older.weight, newer.weight = older.label, weight, weight
	}
}

// Decisions counts the rows that the models give different labels.
type Decisions struct {
	ChangedCount int `json:"changed"`
	// FixedCount rows were misclassified and are now correct; BrokenCount rows are the reverse.
	FixedCount  int `json:"fixed"`
	BrokenCount int `json:"broken"`
	// Transitions lists each pair of labels, the most frequent first.
	Transitions []Transition `json:"moves"`
}

// Transition counts the rows whose label went from one to another.
type Transition struct {
	From     string `json:"from"`
	To       string `json:"to"`
	RowCount int    `json:"rows"`
}

func (t *targetPair) countDecisions() *Decisions {
	d, transitions := &Decisions{Transitions: []Transition{}}, map[Transition]int{}
	for row, older := range t.outcomes[0] {
		newer := t.outcomes[1][row]
		if older.prediction == newer.prediction {
			continue
		}
		d.ChangedCount++
		transitions[Transition{From: t.labels[int(older.prediction)], To: t.labels[int(newer.prediction)]}]++
		switch older.label {
		case newer.prediction:
			d.FixedCount++
		case older.prediction:
			d.BrokenCount++
		}
	}
	for _, transition := range slices.SortedFunc(maps.Keys(transitions), func(a, b Transition) int {
		return cmp.Or(transitions[b]-transitions[a], cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
	}) {
		d.Transitions = append(d.Transitions, Transition{transition.From, transition.To, transitions[transition]})
	}
	return d
}

// Shift summarizes the differences between the models' numeric predictions.
type Shift struct {
	Mean         float64 `json:"mean"` // of new minus old
	MeanAbsolute float64 `json:"mean_absolute"`
	// Largest is the change of largest magnitude, and Row its 1-based row.
	Largest float64 `json:"largest"`
	Row     int     `json:"row"`
}

func (t *targetPair) measureShift() *Shift {
	s, rows := &Shift{Row: 1}, float64(len(t.outcomes[0]))
	for row, older := range t.outcomes[0] {
		change := t.outcomes[1][row].prediction - older.prediction
		s.Mean += change / rows
		s.MeanAbsolute += math.Abs(change) / rows
		if math.Abs(change) > math.Abs(s.Largest) {
			s.Largest, s.Row = change, row+1
		}
	}
	return s
}
