package features

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

// makeWord returns a distinct pronounceable word for each index.
func makeWord(index int) (word string) {
	for index += 20; index > 0; index /= 20 {
		word += string("bdgkl"[index%5]) + string("aeio"[index/5%4])
	}
	return word
}

func drawWords(random *rand.Rand, count, vocabularySize int) string {
	words := make([]string, count)
	for i := range words {
		words[i] = makeWord(random.IntN(vocabularySize))
	}
	return strings.Join(words, " ")
}

func describeReading(c *Column) string {
	if c.Role == Unused {
		reason, _, _ := strings.Cut(c.Reason, ":")
		return reason
	}
	return string(c.TypeName())
}

func TestTextInference(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	capitalize := func(index int) string { return strings.ToUpper(makeWord(index)[:1]) + makeWord(index)[1:] }
	makeProse := func(int) string { return drawWords(random, 12, 300) }
	makeName := func(i int) string { return capitalize(i%2) + " " + capitalize(100+i) }
	makeNoise := func(int) string { return drawWords(random, 3, 100) }
	for _, test := range []struct {
		name, header string
		makeCell     func(row int) string // The target is row%2.
		options      ReadOptions
		expected     string
	}{
		{name: "prose", makeCell: makeProse, expected: "text"},
		{name: "prose with addresses", makeCell: func(i int) string { return makeProse(i) + " a" + makeWord(i) + "@example.com" }, expected: "text"},
		{name: "prose twice over", makeCell: func(i int) string { return drawWords(rand.New(rand.NewPCG(uint64(i/2), 1)), 7, 300) }, expected: "text"},
		{name: "no spaces", makeCell: func(int) string {
			return strings.Map(func(rune) rune { return '一' + rune(random.IntN(200)) }, "abcdefghijklmn")
		}, expected: "text"},
		{name: "titles that predict", makeCell: func(i int) string { return makeWord(1000+i%6) + " " + drawWords(random, 2, 100) }, expected: "text"},
		{name: "tags that predict", makeCell: func(i int) string { return makeWord(1000+i%6) + "|" + strings.ReplaceAll(makeNoise(i), " ", "|") }, expected: "text"},
		{name: "phrases that predict nothing", makeCell: makeNoise, expected: "identifier"},
		{name: "phrases as the only input", makeCell: makeNoise, options: ReadOptions{Drop: []string{"z"}}, expected: "text"},
		{name: "phrases listed as inputs", makeCell: makeNoise, options: ReadOptions{Inputs: []string{"x", "z"}}, expected: "text"},
		{name: "names", header: "Name", makeCell: makeName, expected: "identifier"},
		{name: "customer names", header: "customer_name", makeCell: makeName, expected: "identifier"},
		{name: "product names", header: "product_name", makeCell: makeName, expected: "text"},
		{name: "codes", makeCell: func(i int) string { return fmt.Sprintf("ORD-%d-%05d", i%2, i) }, expected: "identifier"},
		{name: "account numbers", makeCell: func(i int) string { return fmt.Sprintf("DE%d 3704 0044 %04d 0130 00", i%2, i) }, expected: "free text"},
		{name: "random tokens", makeCell: func(int) string { return drawWords(random, 6, 1<<30) }, expected: "free text"},
		{name: "repeated phrases", makeCell: func(int) string { return drawWords(random, 2, 7) }, expected: "category:text"},
		{name: "repeated phrases without n-grams", makeCell: func(int) string { return drawWords(random, 2, 7) }, options: ReadOptions{NoCategoryNGrams: true}, expected: "category"},
		{name: "few phrases", makeCell: func(int) string { return drawWords(random, 2, 3) }, expected: "category"},
		{name: "repeated words", makeCell: func(int) string { return drawWords(random, 1, 50) }, expected: "category"},
		{name: "prose to avoid", makeCell: makeProse, options: ReadOptions{AvoidText: true}, expected: "free text"},
		{name: "prose to avoid as the only input", makeCell: makeProse, options: ReadOptions{AvoidText: true, Drop: []string{"z"}}, expected: "text"},
		{name: "version 1", makeCell: makeProse, options: ReadOptions{Version1: true}, expected: "free text"},
		{name: "typed as text", makeCell: func(i int) string { return fmt.Sprint(i) }, options: ReadOptions{Types: map[string]Kind{"x": Text}}, expected: "text"},
		{name: "typed as both", makeCell: func(i int) string { return makeWord(i % 3) }, options: ReadOptions{Types: map[string]Kind{"x": CategoryAndText}}, expected: "category:text"},
		{name: "typed as category", makeCell: makeProse, options: ReadOptions{Types: map[string]Kind{"x": Category}}, expected: "category"},
	} {
		header := test.header
		if header == "" {
			header = "x"
		}
		d := readCSV(t, generateCSV(header+",z,y", 400, func(i int) string { return fmt.Sprintf("%s,%.3f,%d", test.makeCell(i), random.Float64(), i%2) }), test.options)
		if actual := describeReading(&d.Schema.Columns[0]); actual != test.expected {
			t.Errorf("%s: read as %s, expected %s", test.name, actual, test.expected)
		}
	}
}

func TestTextCannotHaveAnotherRole(t *testing.T) {
	for _, r := range []ReadOptions{{Types: map[string]Kind{"y": Text}}, {Types: map[string]Kind{"y": CategoryAndText}}, {Time: "x", Types: map[string]Kind{"x": Text}}} {
		_, err := tryReadCSV(t, "x,y\n1,2\n3,4\n", r)
		assertContains(t, err, "so its type cannot be")
	}
}

// The texts come from a dictionary, from memory, from disk, and from a stored schema.
func TestTextsAreTheSameWhereverTheyAreStored(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var expected []string
	text := generateCSV("a,y,b", 300, func(i int) string {
		a, b, label := drawWords(random, 9, 50), drawWords(random, 6, 50), fmt.Sprint(i%2)
		if i%11 == 0 {
			a = ""
		}
		if i%7 == 0 {
			label = ""
		} else {
			expected = append(expected, a, b)
		}
		return strings.Join([]string{strings.Repeat("N/A", 1-min(i%22, 1)) + a, label, b}, ",")
	})
	types := map[string]Kind{"a": Text, "b": Text}
	inferred := readCSV(t, text, ReadOptions{})
	stored := testutil.Must(ReadWithSchema(t.Context(), openCSV(t, text), inferred.Schema, ReadOptions{Memory: 1000}))
	defer stored.Close()
	encoder := testutil.Must(inferred.Fit(nil, EncoderOptions{Text: TextOptions{Characters: 3}}))
	parsed, _, err := parseCSV(t, inferred.Schema, "b,a\n"+expected[1]+","+expected[0]+"\n", false)
	testutil.NoError(t, err)
	var first nn.Batch
	encoder.Encode(inferred.Schema, parsed, &first)
	reference := encodeAllRows(t, inferred.NewView(encoder, nil, Augment{}))
	assertEqual(t, reference.Tokens.IDs[:reference.Tokens.Ends[1]], first.Tokens.IDs)

	for _, d := range []*Data{inferred, stored, readCSV(t, text, ReadOptions{Types: types}), readCSV(t, text, ReadOptions{Types: types, Memory: 1000})} {
		var actual []string
		testutil.NoError(t, d.ForEachBlock(func(_ int, b *Block) error { actual = append(actual, b.Texts...); return nil }))
		assertEqual(t, fmt.Sprintf("%q", actual), fmt.Sprintf("%q", expected))
		assertEqual(t, d.Schema.Columns[0].MissingCount, 24)
		assertEqual(t, d.Fingerprint(), inferred.Fingerprint())
		view, window := d.NewView(encoder, nil, Augment{}), new(nn.Batch)
		assertEqual(t, view.RowBytes(), inferred.NewView(encoder, nil, Augment{}).RowBytes())
		testutil.NoError(t, view.Stage([][2]int{{3, 9}, {40, 50}}))
		view.Fill(window, []int32{41, 4}, 0)
		var rows nn.Tokens
		rows.AppendLists(&reference.Tokens, 2*41, 2)
		rows.AppendLists(&reference.Tokens, 2*4, 2)
		assertEqual(t, window.Tokens, rows)
	}
	if stored.texts.file == nil {
		t.Error("the texts did not spill to disk")
	}
}

func TestTextBeyondTheLimitsOfACategory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	body := drawWords(random, MaxTextBytes/4, 300)
	d := readCSV(t, generateCSV("x,y", MaxLevelBytes/MaxTextBytes+1, func(i int) string { return fmt.Sprintf("%s %s,%d", makeWord(i), body, i%2) }), ReadOptions{})
	assertEqual(t, d.Schema.Columns[0].Kind, Text)
	assertContains(t, d.Notes, `column "x": read only the first 64 KB of 257 longer cells`)
	assertEqual(t, len(testutil.Must(d.Sample()).Texts[256]), MaxTextBytes)
}
