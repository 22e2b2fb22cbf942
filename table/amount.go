package table

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file has the cell tests behind the detection of totals. They never change a cell.

// An amount is a number with the precision of its text.
type amount struct {
	value      float64 // NaN if the cell is not a number
	resolution float64 // the place value of its last digit
	lastDigit  float64 // the place value of its last nonzero digit
}

// parseAmount reads a decimal number, and ignores digit grouping and currency symbols.
func parseAmount(text []byte, hasDecimalComma bool) amount {
	point, grouping := '.', ','
	if hasDecimalComma {
		point, grouping = grouping, point
	}
	digits, sign, resolution, zeroScale := 0.0, 1.0, 1.0, 1.0
	hasDigit, hasPoint := false, false
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		i += size
		switch {
		case '0' <= r && r <= '9':
			digits, hasDigit = 10*digits+float64(r-'0'), true
			if zeroScale *= 10; r != '0' {
				zeroScale = 1
			}
			if hasPoint {
				resolution /= 10
			}
		case r == point && !hasPoint:
			hasPoint = true
		case (r == '-' || r == '−' || r == '(') && !hasDigit:
			sign = -1
		case r != grouping && !strings.ContainsRune("+)%' \u00a0\u202f", r) && !unicode.Is(unicode.Sc, r):
			return amount{value: math.NaN()}
		}
	}
	if !hasDigit || len(text) > 40 {
		return amount{value: math.NaN()}
	}
	return amount{value: sign * digits * resolution, resolution: resolution, lastDigit: resolution * zeroScale}
}

// isDecimalCommaNumber reports whether text is a number whose comma cannot be digit grouping.
func isDecimalCommaNumber(text []byte) bool {
	at := bytes.LastIndexByte(text, ',')
	if at < 0 || classifyCell(text) != valueCell || bytes.IndexByte(text[at:], '.') >= 0 {
		return false
	}
	fraction := text[at+1:]
	return len(fraction)-len(bytes.TrimLeft(fraction, "0123456789")) != 3
}

// isTotalLabel reports whether text is a short phrase that starts or ends with a word for a total,
// in a common language, or is a word for a mean.
func isTotalLabel(text []byte) bool {
	if len(text) == 0 || len(text) > 64 || isNumericOrDate(text) {
		return false
	}
	words := strings.FieldsFunc(strings.ToLower(string(text)), func(r rune) bool { return !unicode.IsLetter(r) })
	switch {
	case len(words) == 0 || len(words) > 6:
		return false
	case len(words) <= 3 && (words[0] == "all" || words[0] == "sum"):
		return true
	}
	return isTotalWord(words[0]) || isTotalWord(words[len(words)-1]) || isMeanLabel(string(text))
}

func isMeanLabel(text string) bool {
	return slices.Contains([]string{"average", "avg", "mean", "overall", "all"}, strings.ToLower(strings.TrimRight(text, ".:")))
}

func isTotalWord(word string) bool {
	switch word {
	case "total", "totals", "subtotal", "subtotals", "totale", "subtotale", "totales", "totaux", "totaal", "subtotaal", "eindtotaal",
		"totalt", "totalsumma", "summa", "suma", "soma", "somme", "ensemble",
		"gesamt", "insgesamt", "zusammen", "summe", "zwischensumme", "gesamtsumme", "ergebnis", "gesamtergebnis",
		"razem", "ogółem", "celkem", "spolu", "ukupno", "összesen", "yhteensä", "toplam", "jumlah", "итого", "итог", "всего", "всього", "σύνολο",
		"합계", "소계", "총계", "المجموع", "計", "计":
		return true
	}
	// Chinese and Japanese have no spaces between words.
	return word[0] >= utf8.RuneSelf && slices.ContainsFunc([]string{"合計", "小計", "総計", "総数", "集計", "合计", "小计", "总计", "总数", "汇总"}, func(suffix string) bool {
		return strings.HasSuffix(word, suffix)
	})
}
