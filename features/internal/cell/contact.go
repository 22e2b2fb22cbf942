package cell

import (
	"regexp"
	"strings"
	"sync"
)

var (
	getEmailPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`[\pL\d_+.-]@[\pL\d][\pL\d.-]*\.\pL{2,}`)
	})
	getPhonePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(?:tel:? ?)?(?:` +
			`(?:\+|\(\+)\d[\d ().-]{6,}` + // international
			`|(?:\d{1,3}[ .-]?)?\(\d{2,5}\)[\d .-]{5,}` + // an area code in parentheses
			`|(?:\d{1,3}[ .-])?\d{3}[ .-]\d{3,4}[ .-]\d{3}` + // 555-123-4567
			`|0\d{1,4}[ /-]\d{3,}[\d -]{2,}|0\d(?:[ .]\d\d){3}[ .]\d` + // a trunk prefix
			`|[2-9]\d\d-\d{3}` + // a local number
			`)\d(?: ?(?:x|ext\.?) ?\d+)?$`)
	})
)

// ContainsEmailAddress reports whether text includes an email address.
func ContainsEmailAddress(text string) bool {
	return strings.Contains(text, "@") && getEmailPattern().MatchString(text)
}

// IsPhoneNumber reports whether text is punctuated as a phone number.
func IsPhoneNumber(text string) bool {
	return len(text) >= 8 && len(text) <= 32 && isDigit(text[len(text)-1]) && getPhonePattern().MatchString(text)
}
