package features

import (
	"cmp"

	"github.com/lamina/lamina/features/internal/cell"
)

// updatePlans makes each plan consistent with the statistics, and reports whether another pass is
// needed. complete is true if the statistics cover every row.
func (v *typeInference) updatePlans(complete bool) (again bool, err error) {
	kinds := make([]Kind, len(v.fields))
	for i, f := range v.fields {
		if kinds[i] = f.chooseKind(complete); kinds[i] == Category && complete {
			if isAmount, err := v.isAmountAfterAll(f); err != nil {
				return false, err
			} else if isAmount {
				f.isAmount, kinds[i] = true, Number
			} else if f.mayBeOverflowingText() {
				kinds[i] = Text
			}
		}
	}
	file := v.inferDialect(kinds)
	for i, f := range v.fields {
		next := f.choosePlan(kinds[i], file)
		again = again || f.isAffectedBy(next)
		f.plan = next
	}
	return again, nil
}

func (v *typeInference) inferDialect(kinds []Kind) dialect {
	file := dialect{separator: v.src.Info().Separator}
	for i, f := range v.fields {
		if class := kinds[i].cellClass(); class != cell.Text && f.inferValueKind() == kinds[i] {
			file.add(class, f.flags)
		}
	}
	return file
}

// chooseKind returns the kind that the next pass parses the field as.
func (f *field) chooseKind(complete bool) Kind {
	switch {
	case f.Role == Target, f.Role == Weight:
		return Number
	case f.Role == Group:
		return Category
	case f.requestedKind != "":
		return f.requestedKind
	case f.plan.kind == Text:
		return Text
	case f.Role == Time && (f.count[cell.Date] > 0 || f.inferInputKind() == Date):
		return Date
	case f.Role == Time:
		return Number
	case f.dictionary == nil:
		f.parsedStats, f.hasExactStats = f.cellStats, complete
		return f.inferInputKind()
	case f.dictionary.full && f.hasExactStats:
		f.cellStats = f.parsedStats
		return Category
	}
	f.cellStats = f.dictionary.computeStats(cell.Syntax{Extended: !f.isVersion1})
	if f.dictionary.full {
		// The statistics cover few cells. Parse the column as values, unless it is clearly text or
		// codes.
		if pattern := f.findCodePattern(); pattern == leadingZeros || pattern == longIntegers || 10*f.count[cell.Text] > 9*f.countNonMissing() {
			return Category
		}
		return Number
	}
	kind := f.inferInputKind()
	if kind == Category || f.hasExactStats && f.isAmount {
		return Category
	}
	f.isAmount = true // the exact texts outweigh any later suspicion
	return kind
}

// inferInputKind is inferValueKind that also detects dates and codes among numbers.
func (f *field) inferInputKind() Kind {
	kind := f.inferValueKind()
	switch {
	case kind != Number || f.count[cell.Number] == 0:
		return kind
	case f.holdsNumericDates():
		return Date
	case f.findCodePattern() != noCodePattern:
		return Category
	}
	return Number
}

// holdsNumericDates reports whether the numbers are compact dates or Unix times. Any ten-digit
// number could be a Unix time, so that needs a suggestive name, or times in whole minutes.
func (f *field) holdsNumericDates() bool {
	if f.isVersion1 {
		return f.compactDateCount == f.count[cell.Number] && f.numbers.min > 1e7 && f.numbers.max < 1e8
	}
	if f.quantityCount > 0 || f.flags&cell.Currencies != 0 {
		return false
	}
	isAligned := f.hint == noHint && !f.fractional && !f.hasOddSeconds && f.hasManyNumbers()
	return f.hasCompactDates() || (f.hint == timeHint || f.hint == timestampHint || isAligned) && f.looksLikeUnixTimes(f.hint == timestampHint)
}

// choosePlan returns how the next pass parses the field as the given kind.
func (f *field) choosePlan(kind Kind, file dialect) parsePlan {
	plan, class := parsePlan{kind: kind}, kind.cellClass()
	if class == cell.Text {
		return plan
	}
	if plan.format = f.requestedFormat; plan.format == cell.Unknown {
		plan.format = file.resolveTrainingFormat(class, f.flags)
	}
	switch {
	case f.isVersion1:
	case class == cell.Date:
		plan.firstYear, plan.dateEncoding = f.chooseFirstYear(), f.chooseDateEncoding()
	default:
		plan.unit = cmp.Or(f.requestedUnit, f.chooseUnit())
		plan.magnitudes = plan.unit == "" && f.usesMagnitudes()
	}
	if f.Role == Target {
		plan.missingPolicy, plan.dropsInvalid = f.chooseMissingPolicy(), f.canDropInvalidTargets(plan.unit)
	}
	return plan
}

// isAffectedBy reports whether next would parse some cell differently from the current plan.
func (f *field) isAffectedBy(next parsePlan) bool {
	last, class := f.plan, next.kind.cellClass()
	return next.kind != last.kind || next.dropsInvalid != last.dropsInvalid ||
		next.missingPolicy != last.missingPolicy && f.count[cell.MaybeMissing] > 0 ||
		next.format != cell.Unknown && formatOrDefault(next.format, class) != formatOrDefault(last.format, class) && f.flags&getAmbiguityFlags(class) != 0 ||
		(next.unit != last.unit || next.magnitudes != last.magnitudes) && f.unitCellCount > 0 ||
		next.firstYear != last.firstYear || next.dateEncoding != last.dateEncoding
}

// formatOrDefault returns the format that cell.Parse applies when given format.
func formatOrDefault(format cell.Format, class cell.Class) cell.Format {
	switch {
	case format != cell.Unknown:
		return format
	case class == cell.Date:
		return cell.DMY
	}
	return cell.Point
}
