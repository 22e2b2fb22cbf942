package features

import "github.com/lamina/lamina/features/internal/cell"

// The reasons for excluding contact details, whose values a model would otherwise store.
const (
	emailReason = "identifier: email addresses"
	phoneReason = "identifier: phone numbers"
)

// findContactReason returns the reason to exclude a category with these levels, or "".
func (f *field) findContactReason(levels []string) string {
	const minPhoneDigits = 7
	emailCount, phoneCount := 0, 0
	for _, level := range levels {
		if cell.ContainsEmailAddress(level) {
			emailCount++
		} else if cell.IsPhoneNumber(level) || f.hint == phoneHint && countASCIIDigits(level) >= max(minPhoneDigits, len(level)/2) {
			phoneCount++
		}
	}
	switch {
	case f.isVersion1 || emailCount+phoneCount == 0:
		return ""
	case 10*emailCount >= len(levels):
		return emailReason
	case 2*phoneCount >= len(levels):
		return phoneReason
	}
	return ""
}

func countASCIIDigits(text string) (count int) {
	for i := range len(text) {
		if text[i]-'0' < 10 {
			count++
		}
	}
	return count
}

// holdsPhoneNumbers reports whether a number column's cells are like +4712345678, or are long
// integers of similar length under a name such as phone.
func (f *field) holdsPhoneNumbers() bool {
	if f.isVersion1 || f.Kind != Number || !f.Integer || f.flags&cell.Currencies != 0 || f.quantityCount > 0 || f.Max >= minLongInteger {
		return false
	}
	return f.flags&cell.PlusSign != 0 && f.Min >= 1e7 || f.hint == phoneHint && f.Min >= 1e6 && f.Max < 1e4*f.Min
}
