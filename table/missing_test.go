package table

import "testing"

func TestClassifyMissing(t *testing.T) {
	for expected, tokens := range map[Missingness][]string{
		AlwaysMissing:    {"", "NULL", "NaN", "#N/A", `\N`},
		AmbiguousMissing: {"NA", "None", "Nan", "Undefined", "—", ".."},
		NotMissing:       {"0", "inf", "nanny", "undefined value"},
	} {
		for _, token := range tokens {
			if got := ClassifyMissing(token); got != expected || ClassifyMissing([]byte(token)) != expected {
				t.Errorf("ClassifyMissing(%q) = %d, expected %d", token, got, expected)
			}
		}
	}
}
