package report

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/lamina/lamina/explain"
)

func TestPassageIsEscapedAndCutAroundItsTopWord(t *testing.T) {
	prefix := strings.Repeat("é", 1000) + "<script>\u202e"
	words := []explain.WordEffect{{Word: "bad", Effect: -2, Spans: [][2]int{{len(prefix), len(prefix) + 3}}}}
	passages := []passage{{Segments: markWords(prefix+"bad"+strings.Repeat("é", 1000), words)}}
	r, page := &Report{page: page{Sections: []section{{Figures: []figure{{Passages: passages}}}}}}, new(strings.Builder)
	if err := r.WriteHTML(page); err != nil {
		t.Fatal(err)
	}
	const expected = `&lt;script&gt;\u202e<mark class="lowers" style="--shade:1.00">bad</mark>é`
	if html := page.String(); !strings.Contains(html, expected) || !utf8.ValidString(html) || strings.Count(html, "é") > maxPassageBytes/2 {
		t.Errorf("the page ends with %s, expected %s", html[len(html)-900:], expected)
	}
}
