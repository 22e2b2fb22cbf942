package gosource

import (
	"fmt"
	"go/token"
	"strings"
	"unicode"
)

// toIdentifier makes an exported name of a column's letters and digits: "lot size" is LotSize.
func toIdentifier(column string) string {
	var name []rune
	for _, word := range strings.FieldsFunc(column, isSeparator) {
		letters := []rune(word)
		name = append(append(name, unicode.ToUpper(letters[0])), letters[1:]...)
	}
	if !token.IsExported(string(name)) {
		return "X" + string(name)
	}
	return string(name)
}

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// declareField declares a struct field. The column's name is its JSON key where encoding/json
// allows that, and otherwise a quoted comment.
func declareField(name, kind, column string) string {
	isInvalid := func(r rune) bool { return isSeparator(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r) }
	if column == "" || column == "-" || strings.ContainsFunc(column, isInvalid) {
		return fmt.Sprintf("%s %s // %+q", name, kind, column)
	}
	return fmt.Sprintf("%s %s `json:\"%s\"`", name, kind, column)
}
