package table

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A cellClass is a coarse cell type. It serves only to distinguish headers and notes from
// data; no cell is ever changed because of it.
type cellClass uint8

const (
	emptyCell cellClass = iota // or a missing-value token
	valueCell                  // a number, an amount or a date
	wordCell
)

func classifyCell(text []byte) cellClass {
	if len(text) == 0 {
		return emptyCell
	}
	if isNumericOrDate(text) {
		return valueCell
	}
	if ClassifyMissing(text) != NotMissing || IsSpreadsheetError(text) || len(text) <= 4 && bytes.EqualFold(bytes.TrimLeft(text, "+-"), []byte("inf")) {
		return emptyCell
	}
	return wordCell
}

func isNumericOrDate(text []byte) bool {
	if !isDigit(text[0]) || !isDigit(text[len(text)-1]) {
		text = bytes.TrimFunc(text, func(r rune) bool {
			return strings.ContainsRune("+-−().% Z", r) || unicode.Is(unicode.Sc, r)
		})
	}
	if len(text) == 0 || !isDigit(text[0]) || !isDigit(text[len(text)-1]) {
		return false
	}
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if !isDigit(text[0]) && !strings.ContainsRune(".,:/-+eET' \u00a0\u202f", r) {
			return false
		}
		text = text[size:]
	}
	return true
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// A nameSet holds column names without regard to letter case or Unicode form.
type nameSet map[string]bool

func foldName(name string) string { return strings.ToLower(norm.NFKC.String(strings.TrimSpace(name))) }

func newNameSet(names []string) nameSet {
	set := make(nameSet, len(names))
	for _, name := range names {
		set[foldName(name)] = true
	}
	return set
}

func (s nameSet) has(name string) bool { return len(s) > 0 && s[foldName(name)] }

// countMatches returns how many cells of a row are in the set.
func (s nameSet) countMatches(g *grid, row []span) (n int) {
	for _, cell := range row {
		if len(s) > 0 && s.has(string(g.text(cell))) {
			n++
		}
	}
	return n
}

// isPositional reports whether the names are all of the form c1, c2, ...
func (s nameSet) isPositional() bool {
	for name := range s {
		if digits, ok := strings.CutPrefix(name, "c"); !ok || digits == "" || strings.Trim(digits, "0123456789") != "" {
			return false
		}
	}
	return len(s) > 0
}

// formatExcerpt quotes the start of a row for a message.
func (g *grid) formatExcerpt(row []span) string {
	var words []string
	for _, cell := range row[:min(len(row), 40)] {
		if cell.end > cell.start {
			words = append(words, string(g.text(cell)[:min(cell.end-cell.start, 200)]))
		}
	}
	return quotePrefix(strings.Join(words, " "))
}
