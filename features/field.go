package features

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/table"
)

// A field is the state of a column during type inference.
type field struct {
	*Column                     // filled in as inference proceeds
	index           int         // in the source
	requestedKind   Kind        // or empty
	requestedFormat cell.Format // or Unknown
	requestedUnit   string      // or empty
	hint            nameHint
	isVersion1      bool
	classes         []string // from ReadOptions.Classes
	pinned          bool     // never excluded automatically

	plan          parsePlan // how the next pass parses it
	isAmount      bool      // a pass has shown that its numbers are not codes
	parsedStats   cellStats // from the last pass or chunk that parsed it as values
	hasExactStats bool      // parsedStats cover every row

	hasFewRepeats   bool   // its cells are too distinct for a category
	exclusionReason string // that it had before it became text

	// The results of the last pass. A target has a second record field, for its label.
	offset int
	columnProfile
	dictionary   *dictionary
	tooManyCodes atomic.Bool // tells workers to stop counting postal codes

	hasLists                      atomic.Bool // a pass has met a cell in brackets
	isListSampled, hasRaggedLists bool        // see findVectors
}

// A parsePlan says how to parse a column. Passes repeat until every plan is consistent with the
// statistics that it produced.
type parsePlan struct {
	kind          Kind // of a target, always Number: its labels are read as well
	format        cell.Format
	missingPolicy missingPolicy
	dropsInvalid  bool // an invalid target cell counts as missing
	unit          string
	magnitudes    bool
	firstYear     int
	dateEncoding  cell.DateEncoding
}

// newConverter returns the converter that implements the field's plan.
func (f *field) newConverter() converter {
	p := &f.plan
	return converter{
		class: p.kind.cellClass(), syntax: cell.Syntax{Format: p.format, Extended: !f.isVersion1, FirstYear: p.firstYear},
		unit: p.unit, magnitudes: p.magnitudes, allowsInfinity: f.Role == Input, dateEncoding: p.dateEncoding,
	}
}

// A missingPolicy says which ambiguous tokens, such as NA or None, mean a missing target.
type missingPolicy uint8

const (
	allTokensMissing missingPolicy = iota // among numbers
	onlyNAMissing                         // among labels: NA, but not None
	noTokenMissing
)

func (g missingPolicy) isMissing(text string) bool {
	class := cell.ClassifyMissing(text)
	return class == cell.Missing || class == cell.MaybeMissing && (g == allTokensMissing || g == onlyNAMissing && strings.EqualFold(text, "NA"))
}

// assignRoles creates a field for each column, with the requested role and type. It also returns
// the targets in the requested order.
func assignRoles(src table.Source, r ReadOptions) (fields, targets []*field, err error) {
	names := src.Columns()
	a := roleAssigner{source: src.Name(), names: names, index: newNameIndex(names)}
	columns := make([]Column, len(names))
	for i, name := range names {
		columns[i] = Column{Name: name, Kind: Ignore, Role: Input}
		f := &field{Column: &columns[i], index: i, isVersion1: r.Version1, plan: parsePlan{kind: Number}}
		if !r.Version1 {
			f.hint = findNameHint(name)
		}
		a.fields = append(a.fields, f)
	}
	images := src.Info().Shape != [3]int{} && src.Info().Format != "rows"
	label := cmp.Or(src.Info().LabelColumn, "label")
	if images && len(r.Targets) == 0 && slices.Contains(names, label) {
		r.Targets = []string{label}
	}
	for slot, name := range r.Targets {
		f := a.assignRole(name, Target)
		f.Slot, targets = slot, append(targets, f)
		if a.applyTask(f, r.Task); images && f.requestedKind == "" && name == label && !src.Info().IsLabelNumeric {
			f.requestedKind = Category
		}
	}
	for i, name := range []string{r.Weight, r.Group, r.Time} {
		if name != "" {
			a.assignRole(name, []Role{Weight, Group, Time}[i])
		}
	}
	a.applyTypes(r)
	a.applyInputs(r)
	if i := slices.Index(names, src.Info().FileColumn); images && i >= 0 && !a.fields[i].pinned {
		a.fields[i].exclude("names the image's file")
	}
	return a.fields, targets, a.err
}

// A roleAssigner applies ReadOptions to fields and keeps the first error.
type roleAssigner struct {
	source string
	names  []string
	index  nameIndex
	fields []*field
	err    error
}

func (a *roleAssigner) setError(err error) {
	if a.err == nil {
		a.err = err
	}
}

// reject records that the options for f do not suit the table.
func (a *roleAssigner) reject(f *field, format string, args ...any) {
	a.setError(errs.Inputf(errs.InvalidValue, "column %q %s", f.Name, fmt.Sprintf(format, args...)).WithColumn(f.Name))
}

// findField returns the named field. If there is none, it records an error and returns a
// placeholder.
func (a *roleAssigner) findField(name string) *field {
	if i := a.index.find(name); i >= 0 {
		return a.fields[i]
	}
	a.setError(newUnknownColumnError(a.source, name, a.names))
	return &field{Column: &Column{Name: name, Role: Input}}
}

func newUnknownColumnError(source, name string, names []string) error {
	hint := suggest.DidYouMean(name, names)
	if hint == "" && len(names) > 0 {
		hint = "; it has " + quoteAll(names)
	}
	return errs.Inputf(errs.MissingColumn, "%s has no column %q%s", source, name, hint).WithColumn(name)
}

func (a *roleAssigner) assignRole(name string, role Role) *field {
	f := a.findField(name)
	if f.Role == role {
		a.reject(f, "is listed twice as a %s", role)
	} else if f.Role != Input {
		a.reject(f, "cannot be both the %s and the %s", f.Role, role)
	}
	f.Role, f.pinned = role, true
	return f
}

func (a *roleAssigner) applyTask(f *field, task string) {
	switch task {
	case "":
	case Classification:
		f.requestedKind = Category
	case Regression:
		f.requestedKind = Number
	default:
		a.setError(fmt.Errorf("%q is not a task; use %s or %s", task, Classification, Regression))
	}
}

// findTarget returns the named field, which must be a target for the setting to apply.
func (a *roleAssigner) findTarget(name, setting string) *field {
	f := a.findField(name)
	if f.Role != Target {
		a.reject(f, "has %s but is not a target", setting)
	}
	return f
}

func (a *roleAssigner) applyTypes(r ReadOptions) {
	for _, name := range slices.Sorted(maps.Keys(r.Tasks)) {
		a.applyTask(a.findTarget(name, "a task"), r.Tasks[name])
	}
	for _, name := range slices.Sorted(maps.Keys(r.Classes)) {
		f := a.findTarget(name, "classes")
		f.classes = slices.Compact(slices.Sorted(slices.Values(r.Classes[name])))
		if len(f.classes) < 2 || f.requestedKind == Number {
			a.reject(f, "has a list of classes, which requires at least two classes and the task %s", Classification)
		}
		f.requestedKind = Category
	}
	for _, name := range slices.Sorted(maps.Keys(r.Types)) {
		f := a.findField(name)
		full, err := ParseKind(string(r.Types[name]))
		if err != nil {
			a.setError(fmt.Errorf("column %q: %w", f.Name, err))
		}
		kind, format, unit := full.split()
		if f.NGrams = full == CategoryAndText; f.NGrams {
			unit = ""
		}
		switch {
		case f.NGrams && f.Role != Input:
			a.reject(f, "is the %s, so its type cannot be %s", f.Role, full)
		case f.Role == Target && !kind.define().canBeTarget, f.Role == Weight && kind != Number && kind != Ignore,
			f.Role == Time && (kind == Category || kind == Text), kind == Vector && (f.Role == Time || f.Role == Group):
			a.reject(f, "is the %s, so its type cannot be %s", f.Role, kind)
		case kind == Ignore:
			f.exclude("ignored as asked")
		case f.Role == Target && f.requestedKind == Number && kind == Category:
			a.reject(f, "cannot be a category when the task is %s", Regression)
		case f.Role == Target && f.requestedKind != "":
			f.requestedFormat, f.requestedUnit = format, unit // class labels may be formatted as numbers
		default:
			f.requestedKind, f.requestedFormat, f.requestedUnit, f.pinned = kind, format, unit, true
		}
	}
}

func (a *roleAssigner) applyInputs(r ReadOptions) {
	for _, name := range r.Drop {
		f := a.findField(name)
		if f.Role == Target {
			a.reject(f, "is a target, so it cannot be dropped")
		}
		f.exclude("dropped as asked")
	}
	listed := map[*field]bool{}
	for _, name := range r.Inputs {
		f := a.findField(name)
		if !f.IsInput() {
			a.reject(f, "cannot be an input: it is dropped, or has another role")
		}
		f.pinned, listed[f] = true, true
	}
	for _, f := range a.fields {
		if len(r.Inputs) > 0 && !listed[f] {
			f.exclude("not among the inputs")
		}
	}
}

// exclude removes the column from the inputs, if it is one.
func (c *Column) exclude(reason string) {
	switch c.Role {
	case Input:
		c.Role, c.Reason = Unused, reason
	case Time:
		c.Slot = -1
	}
}
