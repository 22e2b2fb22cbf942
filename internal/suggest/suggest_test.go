package suggest

import "testing"

func TestNearest(t *testing.T) {
	candidates := []string{"price", "size", "median_house_value", "x", "Größe"}
	for word, expected := range map[string]string{
		"prcie": "price", "PRICE": "price", "sizes": "size", "house_value": "median_house_value",
		"größ": "Größe", "X": "x", "y": "", "colour": "", "": "",
	} {
		if actual := Nearest(word, candidates); actual != expected {
			t.Errorf("Nearest(%q) = %q, expected %q", word, actual, expected)
		}
	}
}

func TestDidYouMean(t *testing.T) {
	if actual := DidYouMean("adma", []string{"sgd", "adam", "adamw"}); actual != `; did you mean "adam"?` {
		t.Errorf("got %q", actual)
	}
	if actual := DidYouMean("newton", []string{"sgd"}); actual != "" {
		t.Errorf("got %q for a word that is close to nothing", actual)
	}
}
