package cell

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"

	"github.com/lamina/lamina/table"
)

// ClassifyMissing returns Missing or MaybeMissing for a missing-value token, and otherwise Text.
func ClassifyMissing[T string | []byte](text T) Class {
	if len(text) > 0 && isDigit(text[0]) {
		return Text
	}
	return [...]Class{table.NotMissing: Text, table.AlwaysMissing: Missing, table.AmbiguousMissing: MaybeMissing}[table.ClassifyMissing(text)]
}

// ParseBool returns 1 for a token that means true and 0 for one that means false.
func ParseBool[T string | []byte](text T) (value float64, ok bool) {
	var buffer [6]byte
	if len(text) > len(buffer) {
		return 0, false
	}
	switch string(lowerASCII(buffer[:0], text)) {
	case "yes", "y", "true", "t", "on", "1", "1.0":
		return 1, true
	case "no", "n", "false", "f", "off", "0", "0.0":
		return 0, true
	}
	return 0, false
}

func lowerASCII[T string | []byte](dst []byte, text T) []byte {
	for i := range len(text) {
		c := text[i]
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}

// Normalize removes differences in Unicode form, character width and whitespace. It keeps letter
// case.
func Normalize(text string) string {
	for i := range len(text) {
		c := text[i]
		if c >= utf8.RuneSelf || c < ' ' || c == ' ' && (i == 0 || i == len(text)-1 || text[i-1] == ' ') {
			return strings.Join(strings.Fields(norm.NFC.String(width.Fold.String(text))), " ")
		}
	}
	return text
}

// Fold is Normalize in lower case.
func Fold(text string) string { return strings.ToLower(Normalize(text)) }
