package features

import (
	"math"
	"slices"
	"strings"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
)

// maxClassLikeIntegers is the largest distinct count at which an integer target may be intended as
// classes.
const maxClassLikeIntegers = 20

// inferTargetKind returns Number, Category or Date, whatever the requested task.
func (f *field) inferTargetKind() Kind {
	kind := f.inferValueKind()
	switch {
	case kind == Date:
		return Date
	case f.findCodePattern() != noCodePattern, f.hasFewQuantities(): // labels such as 0-10 and >50K
		return Category
	case f.hasManyNumbers() && 2*(f.count[cell.Number]-f.countMismatches(f.chooseUnit())) > f.countNonMissing():
		return Number // too many distinct numbers for classes, so any texts are invalid cells
	}
	return kind
}

// canDropInvalidTargets reports whether the target is a number, and its invalid cells are too few
// to matter and cannot be a class.
func (f *field) canDropInvalidTargets(unit string) bool {
	invalidCount := f.count[cell.Text] + f.count[cell.Date] + f.infinityCount + f.countMismatches(unit)
	if invalidCount == 0 || f.isVersion1 || 10*invalidCount > f.countNonMissing() {
		return false
	}
	return f.requestedKind == Number || f.requestedKind == "" && f.inferTargetKind() == Number && (f.fractional || f.hasManyNumbers() || invalidCount <= 2)
}

// worldRegions are labels beside which NA is North America.
var worldRegions = strings.Fields("emea apac apj latam anz mena eu europe asia africa oceania")

// chooseMissingPolicy decides which tokens mean a missing target. Among labels only NA does,
// unless there is evidence that it is a label: another missing token, a None label, a world region,
// or labels that are all short codes.
func (f *field) chooseMissingPolicy() missingPolicy {
	switch {
	case slices.ContainsFunc(f.classes, func(class string) bool { return strings.EqualFold(class, "NA") }):
		return noTokenMissing
	case slices.ContainsFunc(f.classes, allTokensMissing.isMissing):
		return onlyNAMissing
	case f.requestedKind == Number, f.classes != nil, f.requestedKind == "" && f.count[cell.Number] > f.count[cell.Text] && !f.hasFewQuantities():
		return allTokensMissing
	case areBooleanTokens(f.dictionary.texts):
		return onlyNAMissing
	}
	maxCodeLength, naCount := 2, 0
	if i := slices.Index(f.dictionary.texts, "NA"); i >= 0 {
		naCount = f.dictionary.counts[i]
	}
	if !f.isVersion1 && 3*naCount*len(f.dictionary.texts) >= f.countNonMissing()+naCount { // as frequent as a class
		maxCodeLength = 4
	}
	areCodes := f.count[cell.Text] > 0
	for _, text := range f.dictionary.texts {
		areCodes = areCodes && len(text) >= 2 && len(text) <= maxCodeLength && text == strings.ToUpper(text) && !isOrdinalLabel(text)
		if isMissing(text) || strings.EqualFold(text, "none") || !f.isVersion1 && slices.Contains(worldRegions, strings.ToLower(text)) {
			return noTokenMissing
		}
	}
	if areCodes {
		return noTokenMissing
	}
	return onlyNAMissing
}

// isOrdinalLabel reports whether an uppercase label is a common word for an outcome, not a code.
func isOrdinalLabel(text string) bool {
	return slices.Contains([]string{"LOW", "HIGH", "GOOD", "BAD", "PASS", "FAIL", "POS", "NEG", "WIN", "BUY", "SPAM", "DOWN"}, text)
}

// describeTarget infers a target's task: a text or two-valued target is a class, and any other
// number is regression.
func (c *schemaBuilder) describeTarget(f *field) error {
	kind, numbers := f.inferTargetKind(), f.count[cell.Number]
	var l levelSet
	if !f.dictionary.full {
		l = f.dictionary.buildLevels(f.isMissingLabel, f.dictionary.newMergeKey(kind == Number, f.plan.format), f.isVersion1)
	}
	switch {
	case f.countNonMissing() == 0 && len(l.names) == 0:
		return c.newError(f, "the target has no value in any row")
	case f.requestedKind == "" && kind == Date:
		return c.newError(f, "the target holds dates; make it a number, such as the days from another date")
	case f.requestedKind == Category, f.requestedKind == "" && kind == Category:
		return c.describeClasses(f, l)
	case f.invalidCount > 0 && !f.plan.dropsInvalid:
		return newCellError(errs.InvalidValue, f.invalidExamples[0].location, f.Name, "the target has %s that %s not a number: %s; correct or empty them, or use `task: %s`",
			phrase.Count(f.invalidCount, "cell"), conjugateBe(f.invalidCount), formatExamples(f.invalidExamples, f.invalidCount), Classification)
	case f.invalidCount > 0:
		c.notes[f] = append(c.notes[f], formatInvalidNote(f.Column, f.invalidCount, f.invalidExamples))
	}
	if f.requestedKind == "" && len(l.names) == 2 {
		if f.plan.dropsInvalid {
			f.Reading.InvalidHashes = f.listInvalidHashes()
		}
		return c.describeClasses(f, l)
	}
	if err := c.describeValues(f); err != nil {
		return err
	}
	f.MissingCount -= len(c.data.dropped)
	if f.Min == f.Max {
		return c.newConstantTargetError(f, formatNumber(f.Min))
	}
	if f.requestedKind == "" && f.Integer && f.DistinctCount <= maxClassLikeIntegers && numbers >= 2*f.DistinctCount {
		c.addNote(f, "it has only %d integer values and is predicted as a number; if they are classes, use `task: %s`", f.DistinctCount, Classification)
	}
	return nil
}

// isMissingLabel reports whether the field's plan reads a target cell as missing.
func (f *field) isMissingLabel(text string) bool {
	if !f.plan.dropsInvalid {
		return f.plan.missingPolicy.isMissing(text)
	}
	converter := f.newConverter()
	value, _ := converter.convert(new(cell.Parse([]byte(text), converter.syntax)))
	return math.IsNaN(value)
}

func (c *schemaBuilder) newConstantTargetError(f *field, value string) error {
	if c.data.RowCount == 1 {
		return c.newError(f, "there is only one row; training needs rows with different values of the target")
	}
	return c.newError(f, "the target is %s in every row, so there is nothing to learn; training needs at least two different values", value)
}

func (c *schemaBuilder) describeClasses(f *field, l levelSet) error {
	const hint = "if it is an amount, remove what is not a number and use `task: regression`"
	f.Kind = Category
	switch {
	case f.dictionary.full:
		return c.newError(f, "the target has more than %d classes; %s", MaxClasses, hint)
	case f.classes != nil:
		if err := c.pinClasses(f, &l); err != nil {
			return err
		}
	case len(l.names) == 1:
		return c.newConstantTargetError(f, quote(l.names[0]))
	case f.requestedKind == "" && c.data.RowCount >= smallTableRows && 2*l.countSingletons() > c.data.RowCount:
		return c.newError(f, "the target has %d classes in %d rows (%s), too few rows of each to learn from; %s",
			len(l.names), c.data.RowCount, quoteAll(l.names), hint)
	}
	f.DistinctCount, f.MissingCount = len(l.names), l.missingCount-len(c.data.dropped)
	c.setLevels(f, l, f.offset+1)
	if i := slices.Index(f.dictionary.texts, "NA"); i >= 0 && f.classes == nil && f.count[cell.Text] > 0 {
		meaning := "a class"
		if l.remap[i] == MissingLevel {
			meaning = "missing"
		}
		c.addNote(f, "%q is read as %s in %s; if that is wrong, list the labels under `classes` in a config file",
			"NA", meaning, phrase.Count(f.dictionary.counts[i], "row"))
	}
	return nil
}

// pinClasses maps the labels to the requested classes.
func (c *schemaBuilder) pinClasses(f *field, l *levelSet) error {
	pinned := Column{levels: newLevelIndex(f.classes, f.isVersion1)}
	unseen := map[string]int{}
	l.names, l.merged, l.missingCount = f.classes, nil, 0
	for id, text := range f.dictionary.texts {
		switch l.remap[id] = pinned.LevelIndex(text); {
		case l.remap[id] >= 0:
		case f.plan.missingPolicy.isMissing(text):
			l.missingCount += f.dictionary.counts[id]
		default:
			unseen[text] = f.dictionary.counts[id]
		}
	}
	if len(unseen) > 0 {
		return newUnknownClassError(c.src.Name(), f.Name, f.classes, unseen)
	}
	return nil
}

func newUnknownClassError(source, column string, known []string, unseen map[string]int) error {
	return newColumnError(source, column, "it has labels that are not among the classes %s: %s; correct them, or train a new model on all the classes",
		quoteAll(known), formatCounts(unseen))
}
