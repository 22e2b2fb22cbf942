package ngram

import (
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// hashValues is the hash of docs/model-format.md.
func hashValues(seed uint64, values ...rune) uint32 {
	state := seed << 32
	for _, value := range values {
		state = (state + uint64(uint32(value))) * 0x9E3779B97F4A7C15
	}
	return uint32(state >> 32)
}

func hashWords(words ...string) (hashes []uint32) {
	previous := uint32(0)
	for _, word := range words {
		hash := hashValues(1, []rune(word)...)
		hashes, previous = append(hashes, hash, hashValues(2, rune(previous), rune(hash))), hash
	}
	return append(hashes, hashValues(2, rune(previous), 0))
}

func hashAll(text string, maxCharacters int) []uint32 {
	return slices.Concat(new(Tokenizer).HashNGrams(text, maxCharacters))
}

func TestWordsOfEachScript(t *testing.T) {
	for text, expected := range map[string][]string{
		"":                      nil,
		" \t\n\x00\xff":         nil,
		"Don't PAY $5.20!":      {"don", "'", "t", "pay", "$", "5", ".", "20", "!"},
		"Café ﬁn Ｘ２":            {"cafe\u0301", "fin", "x2"},
		"“It’s” 1–2":            {`"`, "it", "'", "s", `"`, "1", "-", "2"},
		"ΟΔΟΣ οδος":             {"οδοσ", "οδοσ"},
		"soft\u00adware\u200bx": {"software", "x"},
		"很好吃ok":                 {"很", "好", "吃", "ok"},
		"ｶﾞす":                   {"カ\u3099", "す"},
		"ดีมาก":                 {"ดี", "ม", "า", "ก"},
		"हिन्दी भाषा":           {"हिन्दी", "भाषा"},
		"한 a":                   {"\u1112\u1161\u11ab", "a"},
		"❤\ufe0f👍":              {"❤", "👍"},
	} {
		if !slices.Equal(hashAll(text, 0), hashWords(expected...)) {
			t.Errorf("the words of %q are not %q", text, expected)
		}
	}
}

func TestCharacterNGramsStayWithinSpaces(t *testing.T) {
	var expected []uint32
	for _, nGram := range []string{" a", " ab", "ab", "ab,", "b,", "b, ", ", ", " c", " c ", "c "} {
		expected = append(expected, hashValues(3, []rune(nGram)...))
	}
	if _, actual := new(Tokenizer).HashNGrams("Ab,  c", 3); !slices.Equal(actual, expected) {
		t.Errorf("got %x, expected %x", actual, expected)
	}
}

func TestWeightsAreTFIDF(t *testing.T) {
	v := CountNGrams([]string{"x a b y", "z b a w", "u a v"}, 0).SelectVocabulary(2, 100)
	ids, weights := new(Tokenizer).AppendTokens(NewIndex(&v), "b new a b b", nil, nil)
	a, b := 1.0, (1+math.Log(3))*math.Round(16*(1+math.Log(4.0/3)))/16
	if length := math.Hypot(a, b); !slices.Equal(ids, []int32{1, 0}) || math.Abs(float64(weights[0])-b/length) > 1e-6 || math.Abs(float64(weights[1])-a/length) > 1e-6 {
		t.Errorf("got the ids %v with weights %v, expected [1 0] with [%g %g]", ids, weights, b/length, a/length)
	}
}

func TestVocabularyLimits(t *testing.T) {
	f := CountNGrams([]string{"x a b y", "z b a w", "u a v"}, 0)
	for _, test := range []struct{ minCount, maxTokens, expected int }{{0, 100, 2}, {3, 100, 1}, {2, 1, 1}, {4, 100, 1}} {
		if v := f.SelectVocabulary(test.minCount, test.maxTokens); v.TokenCount() != test.expected || !v.IsValid() {
			t.Errorf("%+v: got %d tokens", test, v.TokenCount())
		}
	}
}

func TestTextPastTheLimitIsIgnored(t *testing.T) {
	head := strings.Repeat("a", MaxBytes-1)
	if !slices.Equal(hashAll(head+"é more", 2), hashAll(head, 2)) {
		t.Error("the text past MaxBytes changed the n-grams")
	}
}

func FuzzTokenizer(f *testing.F) {
	for _, seed := range []string{"", "The cat, the hat.", "\xff\xc3", "e\u0301\u0323 ﷺ", "很好吃ดีมาก", "\u200d\u0301a\u200b", "İẞǅ"} {
		f.Add(seed, uint8(5))
	}
	var reused Tokenizer
	f.Fuzz(func(t *testing.T, text string, characters uint8) {
		maxCharacters := int(characters) % (MaxCharacters + 1)
		const maxExpansion = 6 // code points for each byte, reached by U+FDFA
		hashes := hashAll(text, maxCharacters)
		if len(hashes) > (maxExpansion*len(text)+2)*(maxCharacters+2) {
			t.Fatalf("%d bytes give %d n-grams", len(text), len(hashes))
		}
		// The stream-safe format breaks up longer runs of marks, where it finds them.
		if composed := norm.NFC.String(text); utf8.ValidString(text) && len(text) < 60 && !slices.Equal(hashAll(composed, maxCharacters), hashes) && !strings.ContainsRune(norm.NFKD.String(text), '\u034f') {
			t.Errorf("%q and its composed form %q differ", text, composed)
		}
		v := CountNGrams([]string{text, text}, maxCharacters).SelectVocabulary(2, math.MaxInt)
		ids, weights := reused.AppendTokens(NewIndex(&v), text, nil, nil)
		squares := 0.0
		for _, weight := range weights {
			squares += float64(weight * weight)
		}
		if len(ids) != v.TokenCount() || len(weights) != len(ids) || math.Abs(squares-1) > 1e-3 && math.Abs(squares-2) > 1e-3 {
			t.Errorf("got %d ids and %d weights with the squared length %g, for %d tokens", len(ids), len(weights), squares, v.TokenCount())
		}
		previousEnd := 0
		for start, end := range SplitWords(text) {
			if start < previousEnd || end <= start || end > len(text) {
				t.Fatalf("the word [%d, %d) follows one that ends at %d", start, end, previousEnd)
			}
			previousEnd = end
		}
	})
}

func BenchmarkAppendTokens(b *testing.B) {
	const text = "What can I do if my card still hasn't arrived after 2 weeks?"
	v := CountNGrams([]string{text, text}, 5).SelectVocabulary(2, 1000)
	var (
		tokenizer Tokenizer
		ids       []int32
		weights   []float32
	)
	index := NewIndex(&v)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		ids, weights = tokenizer.AppendTokens(index, text, ids[:0], weights[:0])
	}
}
