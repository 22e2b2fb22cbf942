package features

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/testutil"
)

func TestColumnExclusion(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	noise := func(int) any { return random.IntN(2) }
	counter := func(i int) any { return i }
	for name, test := range map[string]struct {
		rows     int
		x, y     func(int) any
		expected Kind
	}{
		"a counter":                 {200, counter, noise, Ignore},
		"a run that predicts":       {200, counter, func(i int) any { return 100000 + 3000*i }, Number},
		"a counter sorted by class": {150, counter, func(i int) any { return string(rune('a' + i/50)) }, Ignore},
		"a tiny table":              {5, counter, func(i int) any { return i % 2 }, Number},
		"a distinct measurement":    {200, func(int) any { return 20000 + random.IntN(900000) }, noise, Number},
		"unique words":              {50, func(i int) any { return fmt.Sprint("user", i) }, noise, Ignore},
		"a constant":                {50, func(int) any { return "same" }, noise, Ignore},
		"leading zeros":             {50, func(i int) any { return []string{"02116", "10001", "94103"}[i%3] }, noise, Category},
		"postal codes":              {50, func(i int) any { return []string{"60601", "10001", "94103"}[i%3] }, noise, Category},
		"round prices":              {50, func(i int) any { return 12000 + i%3*5000 }, noise, Number},
	} {
		d := readCSV(t, generateCSV("x,other,y", test.rows, func(i int) string { return fmt.Sprintf("%v,%v,%v", test.x(i), random.Float64(), test.y(i)) }), ReadOptions{})
		if c := d.Schema.Column("x"); c.Kind != test.expected {
			t.Errorf("%s: got %s (%s), expected %s", name, c.Kind, c.Reason, test.expected)
		}
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	for text, expected := range map[string]string{
		"x,y\n1,5\n2,5\n":                       "5 in every row",
		"x,y\n1,a\n2,a\n":                       `"a" in every row`,
		"x,y\n":                                 "no rows",
		"x,yy\n1,2\n":                           `did you mean "yy"`,
		"x,y\n1,1\n2,2\n3,oops\n4,4\n":          `"oops" (t.csv, line 4)`,
		"x;y\n1.234;1\n2.345;2\n":               "`types: {\"x\": number:comma}`",
		"x,y\n01/02/2024,1\n03/04/2024,2\n":     "`types: {\"x\": date:dmy}`",
		"x,y\n13/1/24,1\n1/13/24,2\n1/2/24,3\n": "has both",
		"x,y\n$1,1\n€2,2\n":                     "mixes currencies",
	} {
		_, err := tryReadCSV(t, text, ReadOptions{})
		assertContains(t, err, expected)
	}
}

func TestMissingTokensAndInvalidCells(t *testing.T) {
	d := readCSV(t, "hp,alley,y\n1,NA,1\n?,None,2\n,Pave,3\n4,pave,NA\nNA,Pave,5\nlots,PAVE,6\n7,NA,7\n8,NA,8\n", ReadOptions{})
	if hp := d.Schema.Column("hp"); hp.Kind != Number || hp.MissingCount != 4 {
		t.Errorf("hp is %+v", hp)
	}
	assertContains(t, d.Schema.Column("alley").Levels, "[NA None Pave]")
	assertContains(t, d.Notes, `"lots" (t.csv, line 7)`)
	assertContains(t, d.Notes, "left out 1 row")
	if d.RowCount != 7 || d.SourceRow(2) != 2 || d.SourceRow(3) != 4 {
		t.Errorf("%d rows; rows 2 and 3 are from %d and %d", d.RowCount, d.SourceRow(2), d.SourceRow(3))
	}
}

func TestNotesStartWithThoseOfTheSource(t *testing.T) {
	src := openCSV(t, "a,a,y\n1,2,3\n4,5,6\n")
	d, err := Read(t.Context(), src, ReadOptions{}) // with no target, as for inspecting a file
	testutil.NoError(t, err)
	if expected := src.Info().Notes; len(expected) == 0 || !slices.Equal(d.Notes, expected) || len(d.Schema.Inputs()) != 3 {
		t.Errorf("got notes %q and columns %+v, expected notes %q", d.Notes, d.Schema.Columns, expected)
	}
}

func TestNoneIsAClassOnlyAmongClasses(t *testing.T) {
	const text = "x,y\n1,1\n2,2\n3,None\n4,3\n"
	assertContains(t, readCSV(t, text, ReadOptions{Task: Classification}).Schema.Column("y").Levels, "[1 2 3 None]")
	assertContains(t, readCSV(t, text, ReadOptions{}).Notes, "left out 1 row")
	assertContains(t, readCSV(t, text, ReadOptions{Classes: map[string][]string{"y": {"1", "2", "3"}}}).Notes, "left out 1 row")
}

func TestDistinctLevelsAreNotMerged(t *testing.T) {
	for _, levels := range [][]string{{"F", "N", "T", "Y"}, {"MW", "mW"}, {"007", "7"}, {"Ab3X", "aB3x"}, {"bIt", "bit", "fUn", "fun", "tOp", "top"},
		{"a", "aa", "aaa", "aaaa", "aaaaa", "aaaaaaaa", "aaaaaaaa1aaaaaaaa", "aaaaaaaa2aaaaaaaa"}} {
		d := readCSV(t, generateCSV("x,y", 40, func(i int) string { return fmt.Sprint(levels[i%len(levels)], ",", i) }), ReadOptions{})
		if actual := d.Schema.Column("x").Levels; !slices.Equal(actual, levels) {
			t.Errorf("got %q, expected %q", actual, levels)
		}
	}
}

const cleanCSV = "n,when,ok,y\n1234.5,2024-01-31,yes,1\n2.125,2024-02-01,no,2\n3000,2024-03-02,yes,3\n"

var reformattedCSVs = []string{
	"n;when;ok;y\n1.234,5;31.01.2024;yes;1\n2,125;01.02.2024;no;2\n3.000;02.03.2024;yes;3\n",
	"N,When,OK,Y\n\"$1,234.50\",1/31/2024,TRUE,1.0\n$2.125,2/1/2024,FALSE,2.0\n\"$3,000\",3/2/2024,Y,3.0\n",
}

func TestFormatsGiveEqualRows(t *testing.T) {
	expected := readCSV(t, cleanCSV, ReadOptions{})
	for _, text := range reformattedCSVs {
		later, err := ReadWithSchema(t.Context(), openCSV(t, text), expected.Schema, ReadOptions{})
		testutil.NoError(t, err)
		if readCSV(t, text, ReadOptions{}).Fingerprint() != expected.Fingerprint() || later.Fingerprint() != expected.Fingerprint() {
			t.Errorf("other rows from %q", text)
		}
	}
}

func TestLateCellsCorrectInitialInference(t *testing.T) {
	const rows = 60_000
	d := readCSV(t, generateCSV("when,code,y", rows, func(i int) string {
		if i == rows-1 {
			return "01/31/2024,01,1"
		}
		return fmt.Sprint("01/02/2024,", 10+i%3, ",", i%2)
	}), ReadOptions{})
	if when, code := d.Schema.Column("when"), d.Schema.Column("code"); when.Max-when.Min != 29*86400 || code.Kind != Category {
		t.Errorf("got %+v and %+v", when, code)
	}
}

// FuzzRead checks that a table is rejected, or else can be fitted, and parses to
// the same rows by its own schema.
func FuzzRead(f *testing.F) {
	for _, text := range append(reformattedCSVs, cleanCSV, "a,b,y\n?,NA,x\n007,5%,z\n1,1e300,NA\n",
		"a,b,c,y\n1 kg,10:30,<3,1h\n750 g,30:15:00,inf,2h 5m\n2kg,0:05,4-6,3h\n",
		"a,time,c,y\n3.1,1700000000,1/31/55 24:00,1.2M\n3.10,1700003600,2024-01-31T10:00-08:00,$5\n3.2,1700007200,0,7k\n") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := tryReadCSV(t, text, ReadOptions{})
		if err != nil {
			return
		}
		e, err := d.Fit(nil, EncoderOptions{Scaling: "robust", Clip: 3, FrequentValues: true})
		testutil.NoError(t, err)
		testutil.NoError(t, e.Validate(d.Schema))
		for _, z := range encodeAllRows(t, d.NewView(e, nil, Augment{})).Numbers {
			if !mathx.IsFinite(float64(z)) {
				t.Fatalf("an input is %v", z)
			}
		}
		if again, err := ReadWithSchema(t.Context(), openCSV(t, text), d.Schema, ReadOptions{}); err == nil && again.Fingerprint() != d.Fingerprint() {
			t.Fatal("its own schema reads other rows")
		}
	})
}
