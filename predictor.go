package lamina

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/parallel"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// Row holds one row's values by column name: numbers, strings, bools, times, or the
// bytes of an image file. Nil and "" are missing. Every input needs its key; other
// keys are ignored.
type Row map[string]any

// Prediction is the result for one target.
type Prediction struct {
	Target string
	// Value is the number, in the units of the training file. For a class it is the
	// probability of Label.
	Value float64
	Label string
	// Probabilities follow the order of Classes.
	Classes       []string
	Probabilities []float64
	// Warnings lists the row's inputs that are unlike those in training. It is the same for every target.
	Warnings []Warning

	head          *postprocess.Head
	intervalScale float64
}

// Warning marks an input whose value makes a prediction less reliable.
type Warning struct {
	Column string
	// Kind is "unseen_category", "out_of_range" or "unexpected_missing".
	Kind features.WarningKind
}

// Probability returns the probability of a class. ok is false if the target has no such class.
func (p Prediction) Probability(class string) (probability float64, ok bool) {
	index, ok := slices.BinarySearch(p.Classes, class)
	if !ok {
		return 0, false
	}
	return p.Probabilities[index], true
}

// Interval returns a conformal interval that contains a number with about the probability coverage.
// ok is false for a class, a coverage outside (0, 1), or a model trained without held-out rows.
func (p Prediction) Interval(coverage float64) (low, high float64, ok bool) {
	if p.head == nil || p.head.Conformal == nil || !(coverage > 0 && coverage < 1) {
		return 0, 0, false
	}
	low, high = p.head.Interval(p.Value, p.intervalScale, coverage)
	return min(low, p.Value), high, true // AllowNegative can leave the value below the floor.
}

// PredictRow returns a prediction for each target. A Predictor does the same with no allocation.
func (m *Model) PredictRow(row Row) ([]Prediction, error) {
	p := m.predictors.Get().(*Predictor)
	defer m.predictors.Put(p)
	predictions, err := p.PredictRow(row)
	predictions = slices.Clone(predictions)
	for i := range predictions {
		predictions[i].Probabilities, predictions[i].Warnings = slices.Clone(predictions[i].Probabilities), slices.Clone(predictions[i].Warnings)
	}
	return predictions, err
}

// Predictor predicts from reusable buffers. It is for one goroutine at a time, and
// what it returns is valid until its next prediction.
type Predictor struct {
	// AllowNegative lifts the floor of zero from targets that have one.
	AllowNegative bool
	// ClampedCounts has, for each head, the count of predictions so far that were raised to zero.
	ClampedCounts []int
	// ParseStats, if set, counts missing cells, unseen categories and values out of range.
	ParseStats *features.ParseStats
	// Threads, if above 1, is the thread count for a large block, or the large layers of one row. No prediction changes.
	Threads int
	// Intervals makes PredictBlock end each row with the scale of each head's interval, which
	// depends on the row's inputs. See postprocess.Head.Interval.
	Intervals bool

	model          *Model
	inputs         []*features.Column
	transforms     []*features.Transform
	encoder        *features.EnsembleEncoder
	runners        []*nn.Runner
	stepRows       int // the maximum row count that is encoded at once
	parameterCount int
	helpers        []*Predictor
	row            *features.Block
	width          int
	values         []float64
	averages       []weightedAverage // by the members' own weights, and then by each fallback's
	averageOfRow   []int
	widened        []float64 // values with interval scales
	predictions    []Prediction
	ranges         []numberRange // of each input
	warnings       []Warning
	intervalScales []float64
}

// panelRows is how many rows a network takes at once.
const panelRows = 64

// NewPredictor returns a predictor whose inputs are all missing.
func (m *Model) NewPredictor() *Predictor {
	p := &Predictor{
		model: m, inputs: m.Schema.Inputs(), row: m.Schema.NewBlock(1), width: m.Heads.Width(),
		ClampedCounts: make([]int, len(m.Heads)), predictions: make([]Prediction, len(m.Heads)),
	}
	compiled := m.compiled()
	p.transforms, p.encoder = compiled.transform.Members, compiled.transform.NewEncoder()
	p.averages = make([]weightedAverage, 1+len(m.Fallbacks))
	for i, member := range m.Members {
		p.runners = append(p.runners, compiled.networks[i].NewRunner())
		p.averages[0].weights = append(p.averages[0].weights, member.Weight)
		p.parameterCount += len(member.Network.Params)
	}
	for f := range m.Fallbacks {
		p.averages[1+f].weights = m.Fallbacks[f].Weights
	}
	// Encoded rows are still in cache when the network reads them, in full panels.
	const cachedInputs, maxPanels = 16 << 10, 16
	p.stepRows = panelRows * min(max(cachedInputs/max(1, compiled.transform.MaxWidth())/panelRows, 1), maxPanels)
	for i, head := range m.Heads {
		p.predictions[i] = Prediction{Target: head.Target, Classes: head.Classes, head: &m.Heads[i], intervalScale: 1}
	}
	p.intervalScales, p.warnings = make([]float64, len(m.Heads)), make([]Warning, 0, len(p.inputs))
	for _, column := range p.inputs {
		in := p.inputOf(column)
		p.ranges = append(p.ranges, numberRange{in.low, in.high, cmp.Or(in.cell, new(0.0))})
	}
	return p
}

// PredictRow sets every input from a row and predicts.
func (p *Predictor) PredictRow(row Row) ([]Prediction, error) {
	for _, column := range p.inputs {
		value, err := row.Cell(column.Name)
		if err == nil || p.model.Schema.IsOptional(column.Name) {
			err = p.model.Schema.Set(p.row, 0, column, value, p.ParseStats)
		}
		if err != nil {
			return nil, err
		}
	}
	return p.Predict(), nil
}

// Cell returns the value for a column, matching its name as a file's header is matched.
// An absent key is an error, never a missing value.
func (r Row) Cell(column string) (any, error) {
	if value, ok := r[column]; ok {
		return value, nil
	}
	keys := slices.Sorted(maps.Keys(r))
	if index := features.MatchName(column, keys); index >= 0 {
		return r[keys[index]], nil
	}
	if nearest := suggest.Nearest(column, keys); nearest != "" {
		return nil, errs.Inputf(errs.MissingColumn, "the row has no column %q; is %q meant to be it?", column, nearest).WithColumn(column)
	}
	return nil, errs.Inputf(errs.MissingColumn, "the row has no column %q; give it an empty value if it is missing", column).WithColumn(column)
}

// Predict returns a prediction for each target from the inputs as they are set.
func (p *Predictor) Predict() []Prediction {
	predictions := p.Decode(p.predictValues(p.row))
	p.model.Heads.WriteIntervalScales(p.intervalScales, p.model.Fallbacks, p.row, 0)
	var warnings []Warning
	for i, r := range p.ranges {
		if *r.cell >= r.low && *r.cell <= r.high {
			continue
		}
		if kind := p.model.Schema.CheckCell(p.row, 0, p.inputs[i]); kind != "" {
			warnings = append(p.warnings[:len(warnings)], Warning{p.inputs[i].Name, kind})
		}
	}
	for t := range predictions {
		predictions[t].Warnings, predictions[t].intervalScale = warnings, p.intervalScales[t]
	}
	return predictions
}

// numberRange lets Predict skip the check of a number in its training range. It is empty for other inputs.
type numberRange struct {
	low, high float64
	cell      *float64
}

// Decode converts one row of PredictBlock's values. Only Predict sets a prediction's warnings and interval.
func (p *Predictor) Decode(values []float64) []Prediction {
	for i := range p.predictions {
		head, prediction := &p.model.Heads[i], &p.predictions[i]
		headValues := values[:head.Width()]
		values = values[len(headValues):]
		if head.Classes == nil {
			prediction.Value = headValues[0]
			continue
		}
		class := head.PredictClass(headValues)
		prediction.Label, prediction.Value, prediction.Probabilities = head.Classes[class], headValues[class], headValues
	}
	return p.predictions
}

// PredictBlock predicts rows that are already parsed. For each row it returns every
// head's Width values: a number, or the probability of each class.
func (p *Predictor) PredictBlock(b *features.Block) []float64 {
	values := p.predictValues(b)
	if !p.Intervals {
		return values
	}
	stride := p.model.Heads.RowWidth(true)
	p.widened = slices.Grow(p.widened[:0], b.RowCount*stride)[:b.RowCount*stride]
	for row := range b.RowCount {
		copy(p.widened[row*stride:], values[row*p.width:][:p.width])
		p.model.Heads.WriteIntervalScales(p.widened[row*stride+p.width:], p.model.Fallbacks, b, row)
	}
	return p.widened
}

func (p *Predictor) predictValues(b *features.Block) []float64 {
	const productsPerThread = 2 << 20 // below this, a helper costs more than it saves
	p.values = slices.Grow(p.values[:0], b.RowCount*p.width)[:b.RowCount*p.width]
	if threads := min(p.Threads, b.RowCount/panelRows, 1+b.RowCount*p.parameterCount/productsPerThread); threads > 1 {
		p.predictInParallel(b, threads)
		return p.values
	}
	for first := 0; first < b.RowCount; first += p.stepRows {
		p.predictRows(b, first, min(p.stepRows, b.RowCount-first), p.Threads, p.values)
	}
	return p.values
}

// predictInParallel has threads take shards of a block, small enough that they finish together.
func (p *Predictor) predictInParallel(b *features.Block, threads int) {
	const shardsPerThread = 16
	var (
		shardRows = min(p.stepRows, panelRows*max(1, b.RowCount/(panelRows*shardsPerThread*threads)))
		nextShard atomic.Int64
		helpers   parallel.WorkerGroup
	)
	work := func(worker *Predictor) {
		for {
			first := int(nextShard.Add(1)-1) * shardRows
			if first >= b.RowCount {
				return
			}
			worker.predictRows(b, first, min(shardRows, b.RowCount-first), 1, p.values)
		}
	}
	for len(p.helpers) < threads-1 {
		p.helpers = append(p.helpers, p.model.NewPredictor())
	}
	for _, helper := range p.helpers[:threads-1] {
		helper.AllowNegative = p.AllowNegative
		helpers.Go(func() { work(helper) })
	}
	work(p)
	helpers.Wait()
	for _, helper := range p.helpers {
		for i := range p.ClampedCounts {
			p.ClampedCounts[i] += helper.ClampedCounts[i]
		}
		clear(helper.ClampedCounts)
	}
}

// predictRows fills in the values of some of a block's rows.
func (p *Predictor) predictRows(b *features.Block, first, rows, threads int, all []float64) {
	hs, values := p.model.Heads, all[first*p.width:][:rows*p.width]
	if len(p.averages) == 1 {
		p.averages[0].values = values
		p.averageMembers(b, first, rows, threads)
	} else {
		p.averageWithFallbacks(b, first, rows, threads, values)
	}
	offset := 0
	for i := range hs {
		head, width := &hs[i], hs[i].Width()
		if head.InverseTemperature != 0 || (head.NonNegative && !p.AllowNegative) {
			for index := offset; index < len(values); index += p.width {
				if head.Apply(values[index:][:width]) {
					p.ClampedCounts[i]++
				}
			}
		}
		offset += width
	}
}

// weightedAverage is the members' predictions for some rows, averaged by one set of weights.
type weightedAverage struct {
	weights []float64
	values  []float64 // empty if no row needs these weights
}

// averageMembers computes the values of p.averages. It runs each network at most once.
func (p *Predictor) averageMembers(b *features.Block, first, rows, threads int) {
	for a := range p.averages {
		clear(p.averages[a].values)
	}
	p.encoder.SetRows(b, first, rows)
	for i, runner := range p.runners {
		var outputs []float32
		for a := range p.averages {
			average := &p.averages[a]
			if len(average.values) == 0 || average.weights[i] == 0 {
				continue
			}
			if outputs == nil {
				runner.Threads = threads
				outputs = runner.Forward(p.encoder.EncodeMember(i))
			}
			p.model.Heads.Accumulate(rows, average.values, outputs, p.model.Members[i].Encoder.Targets, average.weights[i])
			p.transforms[i].AddLinearTerms(b, first, rows, average.values, average.weights[i])
		}
	}
}

// averageWithFallbacks averages all the rows with each set of weights that one of them needs,
// which is faster than predicting scattered rows one by one.
func (p *Predictor) averageWithFallbacks(b *features.Block, first, rows, threads int, values []float64) {
	p.averageOfRow = p.averageOfRow[:0]
	for row := range rows {
		p.averageOfRow = append(p.averageOfRow, 1+p.model.Fallbacks.FindWeights(b, first+row))
	}
	for a := range p.averages {
		average := &p.averages[a]
		if average.values = slices.Grow(average.values[:0], len(values)); slices.Contains(p.averageOfRow, a) {
			average.values = average.values[:len(values)]
		}
	}
	p.averageMembers(b, first, rows, threads)
	for row, a := range p.averageOfRow {
		copy(values[row*p.width:][:p.width], p.averages[a].values[row*p.width:])
	}
}
