package features

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/table"
)

func TestParserMatchesColumnsAndCountsCells(t *testing.T) {
	d := readCSV(t, "a,color,zip,y\n1,red,02116,p\n3,blue,10001,q\n", ReadOptions{})
	e, err := d.Fit(nil, EncoderOptions{})
	testutil.NoError(t, err)
	b, stats, err := parseCSV(t, d.Schema, "id,zip,Color,a,y\n7,10001,green,,p.\n8,2116,RED,5,q\n", true)
	testutil.NoError(t, err)
	var batch nn.Batch
	e.Encode(d.Schema, b, &batch)
	assertContains(t, fmt.Sprint(batch.Numbers, batch.IDs, batch.Targets), "[0 3] [-1 1 1 0] [NaN 1]")
	for _, note := range []string{"1 missing cell", `"green" (1)`, `never saw: "p." (1)`, `range: 1 in "a"`} {
		assertContains(t, stats.Notes(), note)
	}
	_, _, err = parseCSV(t, d.Schema, "a,zip\n1,2\n", false)
	assertContains(t, err, `no column "color"`)
	_, _, err = parseCSV(t, d.Schema, "a,color,zip\n1 kg,red,2\n", false)
	assertContains(t, err, `"1 kg" is not a number`)
	_, err = ReadWithSchema(t.Context(), openCSV(t, "a,color,zip,y\n1,red,02116,new\n"), d.Schema, ReadOptions{})
	assertContains(t, err, `"new" (1)`)
}

func TestDatesAtPrediction(t *testing.T) {
	const ambiguous = "n,when,ok\n5,01/02/2024,no\n"
	_, _, err := parseCSV(t, readCSV(t, cleanCSV, ReadOptions{}).Schema, ambiguous, false)
	assertContains(t, err, "order of day, month and year")

	s := readCSV(t, reformattedCSVs[1], ReadOptions{}).Schema // month first
	b, _, err := parseCSV(t, s, ambiguous, false)
	testutil.NoError(t, err)
	assertContains(t, b.Numbers, "[5 19724 1 2]") // 2 January was a Tuesday
	b, _, err = parseCSV(t, s, ambiguous+"5,13/02/2024,no\n", false)
	testutil.NoError(t, err)
	assertContains(t, b.Numbers[:4], "[5 19754 2 4]")
}

func TestSetAgreesWithRead(t *testing.T) {
	d := readCSV(t, cleanCSV, ReadOptions{})
	s, b := d.Schema, d.Schema.NewBlock(1)
	for name, value := range map[string]any{"n": int16(3000), "when": time.Date(2024, 3, 2, 0, 0, 0, 0, time.UTC), "ok": true} {
		testutil.NoError(t, s.Set(b, 0, s.Column(name), value, nil))
	}
	testutil.NoError(t, d.ForEachBlock(func(_ int, rows *Block) error {
		if rows.Hash(2) != b.Hash(0) || rows.Hash(1) == b.Hash(0) {
			t.Errorf("got %+v, expected the last row of %+v", b, rows)
		}
		return nil
	}))
	n, ok := s.Column("n"), s.Column("ok")
	assertContains(t, s.SetText(b, 0, n, "many", nil), "not a number")
	assertContains(t, s.SetNumber(b, 0, n, math.Inf(1), nil), "not a usable number")
	if allocations := testing.AllocsPerRun(10, func() {
		testutil.NoError(t, s.SetText(b, 0, n, "12.5", nil))
		testutil.NoError(t, s.SetText(b, 0, ok, "no", nil))
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestLevelMatching(t *testing.T) {
	s := readCSV(t, "city,flag,zip,y\nSão Paulo,yes,02116,1\nOslo,no,10001,2\nNA,no,10001,3\n", ReadOptions{}).Schema
	for _, test := range []struct{ column, text, expected string }{
		{"city", "Oslo", "Oslo"}, {"city", " OSLO ", "Oslo"}, {"city", "Sa\u0303o  Paulo", "São Paulo"}, {"city", "Ｏｓｌｏ", "Oslo"},
		{"city", "NA", "NA"}, {"city", "null", "missing"}, {"city", "None", "missing"}, {"city", "Bergen", "unseen"},
		{"flag", "TRUE", "yes"}, {"flag", "0", "no"}, {"zip", "2116", "02116"}, {"zip", "10001.0", "10001"},
	} {
		c := s.Column(test.column)
		assertEqual(t, append([]string{"unseen", "missing"}, c.Levels...)[c.LevelIndex(test.text)-UnseenLevel], test.expected)
	}
}

func TestMatchName(t *testing.T) {
	names := []string{"unit_price", "X", "x", "Größe"}
	for name, expected := range map[string]int{"Unit Price": 0, "unit-price": 0, "X": 1, "x": 2, "x_": -1, "GRÖßE": 3, "price": -1} {
		assertEqual(t, MatchName(name, names), expected)
	}
}

func TestPercentagesAndFractionsAtPrediction(t *testing.T) {
	fractions := readCSV(t, "x,y\n0.1,1\n0.5,2\n0.9,3\n", ReadOptions{}).Schema
	b, _, err := parseCSV(t, fractions, "x\n45%\n", false)
	testutil.NoError(t, err)
	assertEqual(t, b.Numbers, []float64{0.45})

	percentages := readCSV(t, "x,y\n10%,1\n50%,2\n90%,3\n", ReadOptions{}).Schema
	_, _, err = parseCSV(t, percentages, "x\n0.45\n", false)
	assertContains(t, err, "seems to hold fractions")
}

func TestTrainingRangeResolvesSeparator(t *testing.T) {
	s := readCSV(t, "x;y\n1000;1\n5000;2\n9000;3\n", ReadOptions{}).Schema
	b, _, err := parseCSV(t, s, "x;y\n1.234;1\n", false)
	testutil.NoError(t, err)
	assertEqual(t, b.Numbers, []float64{1234})
}

func TestTypedColumnsAgreeWithText(t *testing.T) {
	s := readCSV(t, "a,b,c,y\n1,10,100,1\n2,20,200,2\n3,30,300,3\n", ReadOptions{}).Schema
	expected, expectedStats, err := parseCSV(t, s, "a,b,c\n1,10,\n2,99,200\n", false)
	testutil.NoError(t, err)
	src := testutil.Must(table.FromColumns("t", []string{"a", "b", "c"}, []float64{1, 2}, []float64{10, 99}, []float64{math.NaN(), 200}))
	p, actual, stats := testutil.Must(s.NewParser(src, false)), new(Block), s.NewParseStats()
	testutil.NoError(t, src.Scan(t.Context(), func(c *table.Chunk) error { return p.Parse(c, actual, stats) }))
	assertEqual(t, actual, expected)
	assertEqual(t, stats.Columns(), expectedStats.Columns())
}

func TestParseStatsAddAndReset(t *testing.T) {
	s := readCSV(t, "a,c,y\n1,p,1\n3,q,2\n", ReadOptions{}).Schema
	_, stats, err := parseCSV(t, s, "a,c\n9,r\n,r\n2,p\noops,q\n", false)
	testutil.NoError(t, err)
	total := s.NewParseStats()
	total.Add(stats)
	total.Add(stats)
	assertEqual(t, total.Columns()[:2], []ColumnStats{{Name: "a", MissingCount: 2, OutOfRangeCount: 2, InvalidCount: 2}, {Name: "c", UnseenCount: 4}})
	assertEqual(t, total.UnseenValues(s.Column("c")), map[string]int{"r": 4})
	total.Reset()
	assertEqual(t, total.Notes(), nil)
}
