package ngram

import "testing"

func TestHashTextIgnoresOnlyWhatNormalizationRemoves(t *testing.T) {
	expected := HashText("it's a café")
	for text, isEqual := range map[string]bool{"IT\u2019S\u00a0a  cafe\u0301 ": true, "it's a cafe": false, "a it's café": false, "": false} {
		if actual := HashText(text); (actual == expected) != isEqual {
			t.Errorf("%q has the hash %x beside %x, expected equal: %t", text, actual, expected, isEqual)
		}
	}
}
