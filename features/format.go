package features

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/errs"
)

// The flags of a cell that has more than one interpretation.
const (
	numberAmbiguities = cell.AmbiguousDot | cell.AmbiguousComma
	dateAmbiguities   = cell.AmbiguousOrder | cell.ShortYear
)

func getAmbiguityFlags(class cell.Class) cell.Flags {
	if class == cell.Date {
		return dateAmbiguities
	}
	return numberAmbiguities
}

// A dialect holds the file-wide evidence about number and date formats.
type dialect struct {
	separator      string
	numbers, dates cell.Flags // from all the columns of each kind
}

func (d *dialect) add(class cell.Class, flags cell.Flags) {
	if class == cell.Date {
		d.dates |= flags
	} else {
		d.numbers |= flags
	}
}

// listCandidateFormats returns the formats that are consistent with a column's flags.
func listCandidateFormats(class cell.Class, flags cell.Flags) []cell.Format {
	candidates := []cell.Format{cell.Point, cell.Comma}
	if class == cell.Date {
		candidates = []cell.Format{cell.DMY, cell.MDY}
		// By convention a two-digit year comes last, except possibly between dashes.
		const neither = cell.NotDMY | cell.NotMDY
		if flags&cell.Dashed != 0 || flags&neither == neither {
			candidates = append(candidates, cell.YMD)
		}
	}
	return removeConflicting(candidates, flags)
}

func removeConflicting(formats []cell.Format, flags cell.Flags) []cell.Format {
	return slices.DeleteFunc(formats, func(s cell.Format) bool { return flags&s.Conflict() != 0 })
}

// findProvenFormat returns the only format that is consistent with the column's flags or, failing
// that, with the file's other columns as well. Otherwise it returns Unknown.
func (d dialect) findProvenFormat(class cell.Class, flags cell.Flags) cell.Format {
	candidates := listCandidateFormats(class, flags)
	if len(candidates) > 1 && class == cell.Date {
		candidates = removeConflicting(candidates, d.dates)
	} else if len(candidates) > 1 {
		candidates = removeConflicting(candidates, d.numbers)
	}
	if len(candidates) != 1 {
		return cell.Unknown
	}
	return candidates[0]
}

// findConventionalFormat returns the format that an established convention implies, or Unknown.
func (d dialect) findConventionalFormat(class cell.Class, flags cell.Flags) cell.Format {
	switch {
	case class == cell.Date && flags&(cell.Dotted|cell.Dashed) == cell.Dotted:
		return cell.DMY
	case class == cell.Date:
		return cell.Unknown
	case flags&(cell.Dollar|cell.Pound|cell.Yen) != 0, d.separator == ",", d.separator != ";" && flags&cell.AmbiguousComma == 0:
		return cell.Point
	}
	return cell.Unknown
}

// resolveTrainingFormat returns the format of a training column, or Unknown.
func (d dialect) resolveTrainingFormat(class cell.Class, flags cell.Flags) cell.Format {
	if s := d.findProvenFormat(class, flags); s != cell.Unknown || len(listCandidateFormats(class, flags)) == 0 {
		return s
	}
	return d.findConventionalFormat(class, flags)
}

// resolvePredictionFormat returns the format of a column at prediction, or Unknown. If the file
// does not prove one, the training column decides. ambiguous is one of the ambiguous cells.
func (d dialect) resolvePredictionFormat(c *Column, flags cell.Flags, ambiguous string) cell.Format {
	class := c.Kind.cellClass()
	candidates := listCandidateFormats(class, flags)
	if s := d.findProvenFormat(class, flags); s != cell.Unknown || len(candidates) == 0 {
		return s
	}
	stored, conventional := cell.ParseFormat(c.Format), d.findConventionalFormat(class, flags)
	switch trained := c.findTrainedFormat(flags); {
	case trained != cell.Unknown && slices.Contains(candidates, trained) && (class == cell.Date || c.checkFormatAgainstRange(trained, ambiguous) == trained):
		return trained
	case class == cell.Number && stored != cell.Unknown:
		return c.checkFormatAgainstRange(stored, ambiguous)
	case class == cell.Number:
		return c.checkFormatAgainstRange(conventional, ambiguous)
	case stored == cell.Unknown:
		return conventional
	case !slices.Contains(candidates, stored), conventional != cell.Unknown && conventional != stored:
		return cell.Unknown
	}
	return stored
}

// findTrainedFormat returns the format by which training resolved ambiguous cells with the same
// separator as these, or Unknown.
func (c *Column) findTrainedFormat(flags cell.Flags) cell.Format {
	r := c.Reading
	hasDot, hasComma := flags&(cell.AmbiguousDot|cell.Dotted) != 0, flags&cell.AmbiguousComma != 0
	if r == nil || !hasDot && !hasComma || hasDot && !strings.Contains(r.Separators, ".") || hasComma && !strings.Contains(r.Separators, ",") {
		return cell.Unknown
	}
	return cell.ParseFormat(r.Format)
}

// checkFormatAgainstRange compares the two interpretations of a number, which differ by a factor
// of 1,000, with the training range. The range chooses the format if expected is Unknown, and
// otherwise can only reject expected.
func (c *Column) checkFormatAgainstRange(expected cell.Format, text string) cell.Format {
	fits := func(s cell.Format) bool {
		converter := c.newConverter(s)
		value, _ := converter.convert(new(cell.Parse([]byte(text), converter.syntax)))
		return !c.isOutOfRange(value)
	}
	best := cell.Unknown
	if point, comma := fits(cell.Point), fits(cell.Comma); point && !comma {
		best = cell.Point
	} else if comma && !point {
		best = cell.Comma
	}
	switch {
	case expected == cell.Unknown:
		return best
	case best == cell.Unknown || best == expected:
		return expected
	case expected == cell.Point && !c.Integer && strings.Contains(text, "."):
		return expected // an ordinary decimal below the training range
	}
	return cell.Unknown
}

// newAmbiguityError explains why a column's format cannot be resolved. It suggests a column type
// only in training, where one can be set.
func newAmbiguityError(name string, class cell.Class, f *columnProfile, training bool) error {
	ambiguous := f.findExample(getAmbiguityFlags(class))
	first, second := cell.Point, cell.Comma
	problem, hint := "may have a decimal mark or a thousands separator", "write the numbers without thousands separators and with a fourth decimal, as in 1234 or 1.2340"
	if class == cell.Date {
		first, second = cell.DMY, cell.MDY
		problem, hint = "does not show the order of day, month and year", "write the dates as year-month-day, as in 2024-01-31"
	}
	if both := first.Conflict() | second.Conflict(); f.flags&both == both {
		problem += fmt.Sprintf(", and the column has both %s and %s", f.findExample(second.Conflict()), f.findExample(first.Conflict()))
	}
	if training && class == cell.Date {
		hint = fmt.Sprintf("set the order with %s, date:mdy or date:ymd", formatTypeSetting(name, "date:dmy"))
	} else if training {
		hint = fmt.Sprintf("set the decimal mark with %s or %s", formatTypeSetting(name, "number:point"), formatTypeSetting(name, "number:comma"))
	}
	return newCellError(errs.AmbiguousInput, ambiguous.location, name, "%s %s; %s", quote(ambiguous.text), problem, hint)
}
