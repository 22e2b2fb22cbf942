package onnx

import (
	"cmp"
	"errors"
	"math"
	"slices"
)

// A categoryLookup is a numeric function of a category: values[category], or else fallback.
// The key of a missing cell is "".
type categoryLookup struct {
	values   map[string]float64
	fallback float64
}

// An imputation replaces a missing category, or any of tokens, with fill.
type imputation struct {
	tokens []string
	fill   string
}

// getRawInputs returns the first input, which must be graph inputs that no arithmetic has changed.
func (c *nodeCall) getRawInputs() ([]input, []int, error) {
	from, shape, err := c.getChain()
	if err != nil {
		return nil, nil, err
	}
	if from.last != nil || !from.isIdentityAffine() || slices.ContainsFunc(from.inputs, func(in input) bool { return in.lookup != nil }) {
		return nil, nil, errors.New("it must read the graph's inputs unchanged")
	}
	return from.inputs, shape, nil
}

// getLabels returns the first attribute among names that is present, as text.
func (c *nodeCall) getLabels(names ...string) []string {
	for _, name := range names {
		if texts := c.getAttribute(name).GetStrings(); len(texts) > 0 {
			return toStrings(texts)
		}
		if numbers := c.getNumbers(name); numbers != nil {
			return newVector(numbers).labels()
		}
	}
	return nil
}

// withLookup returns the input that maps in's categories through values, after any imputation.
func (in input) withLookup(values map[string]float64, fallback float64) input {
	imputed := in.imputation
	if !math.IsNaN(in.fill) {
		imputed = &imputation{fill: newVector([]float64{math.Trunc(in.fill)}).labels()[0]}
	}
	if imputed != nil {
		if value, found := values[imputed.fill]; found {
			for _, token := range append([]string{""}, imputed.tokens...) {
				values[token] = value
			}
		}
	}
	return input{slot: in.slot, fill: math.NaN(), lookup: &categoryLookup{values, fallback}}
}

func (c *nodeCall) oneHotEncoder() (any, error) {
	columns, shape, err := c.getRawInputs()
	categories := c.getLabels("cats_strings", "cats_int64s")
	if err = cmp.Or(err, c.budget.reserve(len(columns), len(categories), lookupCost)); err != nil {
		return nil, err
	}
	if len(categories) == 0 || len(columns)*len(categories) > maxWidth || len(shape) == maxRank {
		return nil, errors.New("its number of categories is out of range")
	}
	var indicators []input
	for _, column := range columns {
		c.columns[column.slot].categories = categories
		for _, category := range categories {
			indicators = append(indicators, column.withLookup(map[string]float64{category: 1}, 0))
		}
	}
	return &symbol{chain: newChain(indicators, nil, len(indicators)), shape: append(slices.Clone(shape), len(categories))}, nil
}

// labelEncoder implements OrdinalEncoder, and the constants and conditions of a SimpleImputer for text.
func (c *nodeCall) labelEncoder() (any, error) {
	keys := c.getLabels("keys_strings", "keys_int64s", "keys_floats")
	if constant, ok := c.arg(0).(*tensor); ok {
		texts, labels := c.getLabels("values_strings"), constant.labels()
		if len(labels) != 1 || len(texts) != len(keys) || !slices.Contains(keys, labels[0]) {
			return nil, errors.New("it must map one constant to a string")
		}
		return &tensor{shape: constant.shape, texts: texts[slices.Index(keys, labels[0]):][:1]}, nil
	}
	codes, fallback := c.getNumbers("values_int64s"), c.getNumber("default_int64", -1)
	if codes == nil {
		codes, fallback = c.getNumbers("values_floats"), c.getNumber("default_float", 0)
	}
	columns, shape, err := c.getRawInputs()
	if err = cmp.Or(err, c.budget.reserve(len(columns), len(keys)+lookupCost)); err != nil {
		return nil, err
	}
	if len(keys) == 0 || len(codes) != len(keys) {
		return nil, errors.New("it must map each category to a number")
	}
	encoded := mapSlice(columns, func(column input) input {
		values := make(map[string]float64, len(keys))
		for i, key := range keys {
			values[key] = codes[i]
		}
		return column.withLookup(values, fallback)
	})
	return &symbol{chain: newChain(encoded, nil, len(encoded)), shape: shape}, nil
}

// imputeText implements Where(LabelEncoder(x), fill, x) for one column x of text.
func (c *nodeCall) imputeText(fill string) (any, error) {
	errPattern := errors.New("it must replace the missing categories of one column")
	condition, isSymbol := c.arg(0).(*symbol)
	columns, shape, err := (&nodeCall{c.importer, c.node, []any{c.arg(2)}}).getRawInputs()
	if err != nil || !isSymbol || len(columns) != 1 || condition.samples != nil || condition.chain.last != nil || !condition.chain.isIdentityAffine() {
		return nil, errPattern
	}
	test, imputed := condition.chain.inputs[0], columns[0]
	if test.lookup == nil || test.lookup.fallback != 0 || test.slot != imputed.slot || imputed.imputation != nil {
		return nil, errPattern
	}
	imputed.imputation = &imputation{fill: fill}
	for token, value := range test.lookup.values {
		if value != 0 {
			imputed.imputation.tokens = append(imputed.imputation.tokens, token)
		}
	}
	return &symbol{chain: newChain([]input{imputed}, nil, 1), shape: shape}, nil
}

// castCategories implements a Cast of category codes to an integer, a string or a boolean. It
// reports false if the first input is anything else.
func (c *nodeCall) castCategories(isBoolean bool) (any, bool) {
	x, ok := c.arg(0).(*symbol)
	if !ok || x.samples != nil || x.chain.last != nil || !x.chain.isIdentityAffine() {
		return nil, false
	}
	inputs := slices.Clone(x.chain.inputs)
	for i, in := range inputs {
		if in.lookup == nil {
			inputs[i].isCode, ok = in.isCode || !c.columns[in.slot].isInteger, ok && !isBoolean
			continue
		}
		isExact := func(v float64) bool { return v == math.Trunc(v) && (!isBoolean || v == 0 || v == 1) }
		ok = ok && isExact(in.lookup.fallback) && c.budget.reserve(len(in.lookup.values)) == nil
		for _, value := range in.lookup.values {
			if ok = ok && isExact(value); !ok {
				break
			}
		}
	}
	return &symbol{chain: newChain(inputs, nil, len(inputs)), shape: x.shape}, ok
}
