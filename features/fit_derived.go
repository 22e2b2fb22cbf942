package features

import (
	"cmp"
	"math"
	"slices"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/screening"
)

// MaxStatisticTables is the maximum number of statistic tables of one encoder.
const MaxStatisticTables = 64

// DerivedOptions limit the derived inputs of an encoder.
type DerivedOptions struct {
	// MaxTables is the number of columns, or pairs of them, with target encodings and counts.
	MaxTables int
	// MaxOperations is the number of sums, differences, products and ratios.
	MaxOperations int
}

const (
	// A table encodes at most maxSignalCount targets or classes, of which screening reads the first
	// few. The tables have about maxStatisticCount statistics in all.
	maxSignalCount, maxScreenedSignals, maxStatisticCount = 16, 6, 48
	// Screening reads at most this many numbers, and as many codes.
	maxScreenedColumns = 128
	minScreeningRows   = 50
)

// A signal is a regression target, or the indicator of one class.
type signal struct {
	name          string
	target, class int // class is -1 for a number
	// A table holds means of the signal minus its mean and its offset, which leaves variance.
	mean, variance float64
	offset         screening.Offset
	offsetSlots    []int // in Block.Numbers, for each number of the offset's table
}

// derivedFit is what the members of a fold share.
type derivedFit struct {
	operations []NumberInput // with no scaling
	statistics []NumberInput
	codes      []CategoryInput
	tables     []StatisticTable
	outOfFold  *OutOfFoldStatistics
	// The network also reads the first embeddedCodeCount codes.
	embeddedCodeCount int
	err               error
}

// Derive returns e with the derived inputs that screening selects on the included rows. They follow
// its other values, with the statistics last. e must have been fitted with the same rows and
// options. Training must read the rows through View.UseOutOfFold, or the statistics leak the labels.
func (d *Data) Derive(e *Encoder, include func(row int) bool, encoding EncoderOptions, options DerivedOptions) (*Encoder, *OutOfFoldStatistics, error) {
	f, err := d.newEncoderFitter(include, encoding)
	if err != nil || options == (DerivedOptions{}) || f.rowCount < minScreeningRows || len(e.Targets) == 0 {
		return e, nil, err
	}
	options.MaxTables = min(options.MaxTables, MaxStatisticTables)
	type fitKey struct {
		DerivedOptions
		minCount, maxLevels int
	}
	// Only categories of levels are the same for all members of a fold.
	var categories []CategoryInput
	var categoryIndexes []int
	for i, in := range e.Categories {
		if len(in.Values) == 0 {
			categories, categoryIndexes = append(categories, in), append(categoryIndexes, i)
		}
	}
	fit := computeShared(f, fitKey{options, f.MinCount, f.MaxLevels}, func() *derivedFit { return f.fitDerived(categories, options) })
	if fit.err != nil {
		return nil, nil, fit.err
	}
	derived, inputs := *e, slices.Clone(fit.operations)
	for i := range inputs {
		f.scaleOperation(&inputs[i])
	}
	derived.Numbers = slices.Insert(slices.Clone(e.Numbers), e.ValueCount(), append(inputs, fit.statistics...)...)
	derived.Categories = slices.Concat(e.Categories, fit.codes[:fit.embeddedCodeCount])
	derived.Codes, derived.Tables = fit.codes[fit.embeddedCodeCount:], slices.Clone(fit.tables)
	for i, table := range fit.tables {
		derived.Tables[i].Codes = nil
		for _, code := range table.Codes {
			if code < len(categories) {
				code = categoryIndexes[code]
			} else {
				code += len(e.Categories) - len(categories)
			}
			derived.Tables[i].Codes = append(derived.Tables[i].Codes, code)
		}
	}
	return &derived, fit.outOfFold, nil
}

// numberSource is a slot of Block.Numbers.
type numberSource struct {
	name      string
	column    *Column
	partIndex int
}

func (n *numberSource) getSlot() int { return n.column.Slot + n.partIndex }

func (f *encoderFitter) fitDerived(categories []CategoryInput, options DerivedOptions) *derivedFit {
	s, schema, signals := f.sample, f.data.Schema, f.listSignals()
	var rows []int
	for row, included := range f.included {
		if included && s.getWeight(row) > 0 {
			rows = append(rows, row)
		}
	}
	fit := &derivedFit{}
	if len(rows) < minScreeningRows || len(signals) == 0 {
		return fit
	}
	var table screening.Table
	options.MaxTables = min(options.MaxTables, maxStatisticCount/len(signals))
	for _, signal := range signals[:min(len(signals), maxScreenedSignals)] {
		table.Targets = append(table.Targets, standardize(mapRows(rows, func(row int) float64 { return signal.read(&s.Block, row) })))
	}
	codes := slices.Clone(categories)
	// A table adds a noisy input for every signal. With many, that costs more than it gives for a number
	// whose few values the network separates anyway.
	minCodeValueCount := 2
	if len(signals) > maxScreenedSignals {
		minCodeValueCount = screening.MaxOneHotCount + 1
	}
	var numbers []numberSource
	numberIndexes := slices.Repeat([]int{-1}, len(codes)) // of each code
	for _, source := range f.listNumberSources(rows, table.Targets) {
		slot := source.getSlot()
		numbers = append(numbers, source)
		table.Numbers = append(table.Numbers, mapRows(rows, func(row int) float64 { return s.Numbers[row*schema.numberSlotCount+slot] }))
		if values := f.findCodeValues(source); len(values) >= minCodeValueCount && options.MaxTables > 0 {
			numberIndexes = append(numberIndexes, len(numbers)-1)
			codes = append(codes, CategoryInput{Name: source.name, Column: source.column.Name, Slot: slot, LevelCount: len(values), MissingID: -1, UnseenID: -1, Values: values})
		}
	}
	var screened []int // in codes
	for i := range codes {
		if in := &codes[i]; i < maxScreenedColumns || i >= len(categories) {
			ids := mapRows(rows, func(row int) int32 { return in.encode(schema, &s.Block, row) })
			screened, table.Codes = append(screened, i), append(table.Codes, screening.Code{IDs: ids, Count: in.LevelCount, Number: numberIndexes[i]})
		}
	}
	selection := screening.Select(&table, options.MaxTables, options.MaxOperations)
	for _, operation := range selection.Operations {
		fit.operations = append(fit.operations, f.newOperation(operation.Operator, numbers[operation.Operands[0]], numbers[operation.Operands[1]]))
	}
	encoder, used := &Encoder{Categories: categories}, map[int]int{}
	for _, key := range selection.Keys {
		var table StatisticTable
		for _, index := range key {
			code := screened[index]
			if _, isUsed := used[code]; code < len(categories) {
				used[code] = code
			} else if !isUsed {
				used[code], encoder.Codes = len(categories)+len(encoder.Codes), append(encoder.Codes, codes[code])
			}
			table.Codes = append(table.Codes, used[code])
		}
		encoder.Tables = append(encoder.Tables, table)
	}
	if len(encoder.Tables) > 0 {
		for i := range signals {
			signals[i].fitOffset(&s.Block, rows, &table, selection.OffsetNumbers, numbers)
		}
		fit.statistics, fit.outOfFold, fit.err = f.fitStatistics(encoder, signals)
		fit.embeddedCodeCount = countCodesToEmbed(schema, encoder, len(signals))
		fit.codes, fit.tables = encoder.Codes, encoder.Tables
	}
	return fit
}

// countCodesToEmbed returns the number of e's Codes that have a table of their own, if there are more
// classes than signals, and otherwise 0. Those come first in Codes.
func countCodesToEmbed(schema *Schema, e *Encoder, signalCount int) (count int) {
	if !slices.ContainsFunc(schema.targets, func(c *Column) bool { return len(c.Levels) > max(signalCount, 2) }) {
		return 0
	}
	for _, table := range e.Tables {
		if len(table.Codes) == 1 && table.Codes[0] >= len(e.Categories) {
			count++
		}
	}
	return count
}

func mapRows[T any](rows []int, read func(row int) T) []T {
	values := make([]T, len(rows))
	for i, row := range rows {
		values[i] = read(row)
	}
	return values
}

// standardize keeps NaN.
func standardize(values []float64) []float32 {
	mean, stdDev := computeMeanAndStdDev(slices.DeleteFunc(slices.Clone(values), math.IsNaN))
	standardized := make([]float32, len(values))
	for i, value := range values {
		standardized[i] = float32((value - mean) / chooseScale(stdDev))
	}
	return standardized
}

// listSignals returns the regression targets, the second class of each binary target, and the
// most frequent classes of the others.
func (f *encoderFitter) listSignals() (signals []signal) {
	const maxMagnitude = 1e30 // statistics are float32
	targets := f.data.Schema.targets
	for _, c := range targets {
		switch {
		case c.Kind != Category && max(-c.Min, c.Max) < maxMagnitude:
			signals = append(signals, signal{name: c.Name, target: c.Slot, class: -1})
		case len(c.Levels) == 2:
			signals = append(signals, signal{name: c.Name + "=" + c.Levels[1], target: c.Slot, class: 1})
		case len(c.Levels) > 2:
			counts, classes := make([]int, len(c.Levels)), make([]int, len(c.Levels))
			for class := range classes {
				classes[class] = class
			}
			for _, label := range f.gatherValues(f.sample.Targets, c.Slot) {
				counts[max(int(label), 0)]++
			}
			slices.SortStableFunc(classes, func(a, b int) int { return counts[b] - counts[a] })
			for _, class := range classes[:min(len(classes), max(1, maxSignalCount/len(targets)))] {
				signals = append(signals, signal{name: c.Name + "=" + c.Levels[class], target: c.Slot, class: class})
			}
		}
	}
	return signals[:min(len(signals), maxSignalCount)]
}

// read returns the signal in a row of a block, or NaN if the row has no label.
func (s *signal) read(b *Block, row int) float64 {
	label := sliceRow(b.Targets, row, b.RowCount)[s.target]
	switch {
	case s.class < 0 || math.IsNaN(label):
		return label
	case label == float64(s.class):
		return 1
	}
	return 0
}

// fitOffset fits the signal's mean, offset and variance on rows of b, of which t holds the numbers.
func (s *signal) fitOffset(b *Block, rows []int, t *screening.Table, offsetNumbers []int, numbers []numberSource) {
	readAll := func() []float64 { return mapRows(rows, func(row int) float64 { return s.readResidual(b, row) }) }
	s.mean, _ = computeMeanAndStdDev(slices.DeleteFunc(readAll(), math.IsNaN))
	for _, source := range numbers {
		s.offsetSlots = append(s.offsetSlots, source.getSlot())
	}
	s.offset = t.FitOffset(readAll(), offsetNumbers)
	_, stdDev := computeMeanAndStdDev(slices.DeleteFunc(readAll(), math.IsNaN))
	s.variance = stdDev * stdDev
}

// readResidual is read minus the mean and the offset.
func (s *signal) readResidual(b *Block, row int) float64 {
	numbers := sliceRow(b.Numbers, row, b.RowCount)
	return s.read(b, row) - s.mean - s.offset.Predict(func(number int) float64 { return numbers[s.offsetSlots[number]] })
}

// listNumberSources returns the numbers and date parts to screen. Of a wide table it keeps those
// that are most correlated with the first target.
func (f *encoderFitter) listNumberSources(rows []int, targets [][]float32) (sources []numberSource) {
	for _, c := range f.data.Schema.inputs {
		switch c.Kind {
		case Number:
			sources = append(sources, numberSource{c.Name, c, 0})
		case Date:
			for i, part := range c.Parts {
				sources = append(sources, numberSource{c.Name + " " + string(part), c, i})
			}
		case Category, Text, Image, Vector, Ignore:
		}
	}
	if len(sources) <= maxScreenedColumns {
		return sources
	}
	slotCount := f.data.Schema.numberSlotCount
	strengths := make([]float64, slotCount)
	for slot := range strengths {
		for i, z := range standardize(mapRows(rows, func(row int) float64 { return f.sample.Numbers[row*slotCount+slot] })) {
			if product := float64(z) * float64(targets[0][i]); !math.IsNaN(product) {
				strengths[slot] += product
			}
		}
	}
	slices.SortStableFunc(sources, func(a, b numberSource) int {
		return cmp.Compare(math.Abs(strengths[b.getSlot()]), math.Abs(strengths[a.getSlot()]))
	})
	return sources[:maxScreenedColumns]
}

// findCodeValues returns the repeated values of a number that may be a code, or else nil.
func (f *encoderFitter) findCodeValues(source numberSource) []float64 {
	c := source.column
	if c.Kind == Number && !c.Integer || c.Kind == Date && c.Parts[source.partIndex] == Trend {
		return nil // Values between or after those of training would have no statistics.
	}
	sorted := f.gatherSorted(source.getSlot())
	values := findRepeatedValues(sorted, max(f.MinCount, 2))
	if 2*len(findRepeatedValues(sorted, 1)) > len(sorted) {
		return nil
	}
	return values
}

func (f *encoderFitter) newOperation(operator screening.Operator, a, b numberSource) NumberInput {
	derivation := &Derivation{Operator: string(operator)}
	for _, source := range []numberSource{a, b} {
		low, high := source.column.getBounds(source.partIndex)
		if bounds := f.fitRange(source.getSlot(), f.gatherSorted(source.getSlot()), low, high); bounds != nil {
			low, high = bounds[0], bounds[1]
		}
		derivation.Operands = append(derivation.Operands, Operand{source.getSlot(), low, high})
	}
	return NumberInput{Name: a.name + " " + string(operator) + " " + b.name, Column: a.column.Name, Derived: derivation}
}

// scaleOperation fits the scaling of an operation's results, as for a column.
func (f *encoderFitter) scaleOperation(in *NumberInput) {
	var values []float64
	for row, included := range f.included {
		if x := in.Derived.computeOperation(sliceRow(f.sample.Numbers, row, len(f.included))); included && !math.IsNaN(x) {
			values = append(values, x)
		}
	}
	values = mathx.Take(values, mathx.Argsort(values))
	if f.fitScaling(in, values, 0); len(values) > 0 {
		in.Range = &[2]float64{values[0], values[len(values)-1]}
	}
}
