package table

// Missingness says whether a cell's text is a token for a missing value.
type Missingness uint8

// The results of [ClassifyMissing].
const (
	NotMissing Missingness = iota
	// AlwaysMissing is an empty cell, or a token such as null that has no other meaning.
	AlwaysMissing
	// AmbiguousMissing is a token such as NA or none: missing among numbers and dates, but
	// possibly a value in a column of categories.
	AmbiguousMissing
)

// ClassifyMissing is the one definition of the missing-value tokens. It ignores letter case,
// and expects text without surrounding whitespace.
func ClassifyMissing[T string | []byte](text T) Missingness {
	var lower [len("undefined")]byte
	if len(text) > len(lower) {
		return NotMissing
	}
	if string(text) == "Nan" || string(text) == "Nat" { // given names, with this capitalization
		return AmbiguousMissing
	}
	for i := range len(text) {
		if lower[i] = text[i]; 'A' <= text[i] && text[i] <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	switch string(lower[:len(text)]) {
	case "", "?", "n/a", "#n/a", "null", "nan", "<na>", `\n`:
		return AlwaysMissing
	case "na", "n.a.", "none", "nil", "nat", "missing", "unknown", "undefined", "-", "--", "–", "—", ".", "..":
		return AmbiguousMissing
	}
	return NotMissing
}

// IsSpreadsheetError reports whether text is an error value of Excel, such as #DIV/0!, which a
// CSV export writes in place of the result of a formula.
func IsSpreadsheetError[T string | []byte](text T) bool {
	if len(text) == 0 || text[0] != '#' {
		return false
	}
	switch string(text) {
	case "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!", "#FIELD!", "#ERROR!":
		return true
	}
	return false
}
