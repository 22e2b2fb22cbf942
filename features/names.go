package features

import (
	"strings"
	"unicode"
)

// A nameHint is what a column's name suggests. It is used only where the cells allow two readings.
type nameHint uint8

const (
	noHint nameHint = iota
	amountHint
	timeHint      // a time or a duration
	timestampHint // a point in time
	postalHint
	phoneHint
)

// hintWords lists the words that give each hint. A later hint takes precedence.
var hintWords = [...]string{
	amountHint:    " price cost amount salary income revenue fee rent pay wage total mileage ",
	timeHint:      " time ts stamp when created updated modified utc ",
	timestampHint: " timestamp datetime date epoch unix unixtime ",
	postalHint:    " zip zipcode postal postcode postalcode plz ",
	phoneHint:     " phone telephone tel mobile cellphone phonenumber fax msisdn whatsapp ",
}

// findNameHint splits a name into words at punctuation, digits and capitals, and looks them up.
func findNameHint(name string) (hint nameHint) {
	var words strings.Builder
	previous := ' '
	for _, r := range name {
		if !unicode.IsLetter(r) || unicode.IsUpper(r) && unicode.IsLower(previous) {
			words.WriteByte(' ')
		}
		if previous = r; unicode.IsLetter(r) {
			words.WriteRune(unicode.ToLower(r))
		}
	}
	if strings.HasSuffix(words.String(), " at") { // shipped_at
		hint = timeHint
	}
	for word := range strings.FieldsSeq(words.String()) {
		for candidate, list := range hintWords {
			if strings.Contains(list, " "+word+" ") {
				hint = max(hint, nameHint(candidate))
			}
		}
	}
	return hint
}
