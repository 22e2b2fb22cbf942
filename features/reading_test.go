package features

import (
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

// setAlone parses text as the only cell of a row, and returns the column's first number slot.
func setAlone(s *Schema, value any) (float64, error) {
	b, c := s.NewBlock(1), s.Column("x")
	err := s.Set(b, 0, c, value, nil)
	return s.Value(b, 0, c), err
}

func formatCells(count int, format func(i int) string) []string {
	cells := make([]string, count)
	for i := range cells {
		cells[i] = format(i)
	}
	return cells
}

func generateAmounts(format string, extra ...string) []string {
	return append(formatCells(60, func(i int) string { return fmt.Sprintf(format, 3*i+1) }), extra...)
}

func TestQuantityColumns(t *testing.T) {
	for _, test := range []struct {
		cells    []string
		unit     string
		expected []float64 // of the first cells
	}{
		{[]string{"1.5 kg", "750 g", "2kg"}, "kg", []float64{1.5, 0.75, 2}},
		{[]string{"50m", "1h", "2h 30m"}, "h", []float64{50.0 / 60, 1, 2.5}},
		{[]string{"50m", "1.2km", "300 m"}, "m", []float64{50, 1200, 300}},
		{[]string{"1.2m", "500k", "70"}, "", []float64{1.2e6, 500e3, 70}},
		{[]string{"512 B", "3 KB", "4 kB"}, "kB", []float64{0.512, 3, 4}},
		{[]string{"3m", "1y", "2y"}, "year", []float64{0.25, 1, 2}},
		{[]string{"10:30", "30:15:00"}, "h", []float64{10.5, 30.25}},
		{[]string{"59:30", "1:07:30"}, cell.MinutesSeconds, []float64{59.5, 67.5}},
		{[]string{"59.5", "1:07.5"}, "s", []float64{59.5, 67.5}},
		{[]string{"<18", "18-24", "25-34", "35+"}, "", []float64{18, 21, 29.5, 35}},
		{[]string{"inf", "-inf", "0", "10"}, "", []float64{11, -1, 0, 10}},
		{generateAmounts("%d kmpl", "17 km/kg"), "kmpl", []float64{1, 4}},
	} {
		d := readCSV(t, generateColumnCSV(122, test.cells...), ReadOptions{})
		if c := d.Schema.Column("x"); c.Kind != Number || c.Reading.Unit != test.unit {
			t.Errorf("%q: got %s with %+v", test.cells, c.Kind, c.Reading)
			continue
		}
		assertEqual(t, collectNumbers(t, d, "x")[:len(test.expected)], test.expected)
	}
}

func TestCodesAndLabelsStayCategories(t *testing.T) {
	for _, cells := range [][]string{
		{"1800000000000000001", "1800000000000000002"}, {"3.1", "3.10", "3.2"}, {"2WD", "4WD"}, {"3G", "4G", "5G"}, {"1st", "2nd", "3rd"},
		{"1 year", "2 years", "< 1 year"}, {"<=50K", ">50K"}, {"2", "3", "4", "5more"}, {">7", ">8", "Norm"}, {"1-0", "1-2", "2-1"},
		{"12A", "12B", "14C"}, {"EMEA", "NA"}, {"-inf", "inf"},
	} {
		assertEqual(t, readCSV(t, generateColumnCSV(60, cells...), ReadOptions{}).Schema.Column("x").Levels, cells)
		text := strings.Replace(generateColumnCSV(60, cells...), "x,z,y", "y,z,x", 1)
		assertEqual(t, readCSV(t, text, ReadOptions{}).Schema.Column("y").Levels, cells)
	}
}

func TestTypedLongIntegersAreCodes(t *testing.T) {
	rows := make([][]any, 40)
	for i := range rows {
		rows[i] = []any{int64(1800000000000000001 + i%4), float64(i)}
	}
	d := testutil.Must(Read(t.Context(), testutil.Must(table.FromRows("t", []string{"x", "y"}, rows)), ReadOptions{Targets: []string{"y"}}))
	assertEqual(t, testutil.Must(setAlone(d.Schema, uint64(1800000000000000003))), 2)
	assertEqual(t, testutil.Must(setAlone(d.Schema, int64(1800000000000000004))), 3)
}

func TestAmountsAreNotCodes(t *testing.T) {
	for _, cells := range [][]string{generateAmounts("%d", "0123"), {"2.5", "2.50", "4.99"}, {"3.1", "3.20", "4.5"}} {
		assertEqual(t, readCSV(t, generateColumnCSV(200, cells...), ReadOptions{}).Schema.Column("x").Kind, Number)
	}
	random := rand.New(rand.NewPCG(1, 2))
	values := formatCells(30, func(int) string { return fmt.Sprint(12001 + random.IntN(48000)) })
	for _, test := range []struct {
		name     string
		isLinear bool
		expected Kind
	}{{"x", true, Number}, {"x", false, Category}, {"list_price", false, Number}, {"ZipCode", true, Category}} {
		text := generateCSV(test.name+",y", 600, func(i int) string {
			if test.isLinear {
				return values[i%30] + "," + values[i%30] + ".5"
			}
			return fmt.Sprint(values[i%30], ",", random.Float64())
		})
		assertEqual(t, readCSV(t, text, ReadOptions{}).Schema.Columns[0].Kind, test.expected)
	}
}

func TestOtherDimensionsAndCurrenciesAreRejected(t *testing.T) {
	for _, test := range []struct{ trained, cell, expected string }{
		{"%d kg", "5 km", `does not convert to "kg"`}, {"%d kg", "5 crates", `does not convert to "kg"`},
		{"$%d", "¥500", "was in $"}, {"₹%d", "₩500", "was in ₹"}, {"%d.5", "1.8m", "without a unit"},
	} {
		s := readCSV(t, generateColumnCSV(60, generateAmounts(test.trained)...), ReadOptions{}).Schema
		_, err := setAlone(s, test.cell)
		assertContains(t, err, test.expected)
		_, _, err = parseCSV(t, s, generateColumnCSV(61, generateAmounts(test.trained, test.cell)...), false)
		assertContains(t, err, test.expected)
	}
}

func TestRequestedUnit(t *testing.T) {
	d := readCSV(t, generateColumnCSV(6, "5m", "90m", "30"), ReadOptions{Types: map[string]Kind{"x": "number:hours"}})
	assertEqual(t, collectNumbers(t, d, "x")[1:3], []float64{1.5, 30})
	assertEqual(t, d.Schema.Column("x").TypeName(), "number:h")
	assertEqual(t, testutil.Must(setAlone(d.Schema, 45*time.Minute)), 0.75)
}

func TestRoundingErrorIsNotVariation(t *testing.T) {
	for expected, columns := range map[Kind][][]string{
		Ignore: {{"0.3", "0.30000000000000004"}, {"0.3", "0.30000001192092896"}, {"0", "5.551115123125783e-17", "-2.220446049250313e-16"}},
		Number: {{"1.6e-19", "3.2e-19"}, {"1700000000000.25", "1700000000000.5"}, {"0.3", "0.3000001"}},
	} {
		for _, cells := range columns {
			assertEqual(t, readCSV(t, generateColumnCSV(20, cells...), ReadOptions{}).Schema.Column("x").Kind, expected)
		}
	}
	d := readCSV(t, generateColumnCSV(20, "0.3", "0.30000000000000004", ""), ReadOptions{})
	assertEqual(t, collectNumbers(t, d, "x")[:3], []float64{0.3, 0.3, math.NaN()})
}

// parseHour returns the hour that a date column reads for a value.
func parseHour(t *testing.T, s *Schema, value any) float64 {
	b, c := s.NewBlock(1), s.Column("x")
	testutil.NoError(t, s.Set(b, 0, c, value, nil))
	return b.Numbers[c.Slot+slices.Index(c.Parts, Hour)]
}

func TestHoursAreLocal(t *testing.T) {
	noon := time.Date(2023, 6, 6, 12, 0, 0, 0, time.UTC)
	for zones, expected := range map[string][3]float64{ // the hours of noon with no zone, in UTC and at +02:00
		"": {12, 12, 12}, "Z": {12, 12, 10}, "-08:00": {12, 4, 12}, "-08:00,-07:00": {12, 4, 12}, "-08:00,+09:00": {12, 12, 12},
	} {
		suffixes := strings.Split(zones, ",")
		cells := formatCells(48, func(i int) string {
			return fmt.Sprintf("2023-06-%02dT%02d:00:00%s", 1+i/2, i%24, suffixes[i%len(suffixes)])
		})
		s := readCSV(t, generateColumnCSV(48, cells...), ReadOptions{}).Schema
		assertEqual(t, [3]float64{parseHour(t, s, "2023-06-06 12:00"), parseHour(t, s, "2023-06-06T12:00Z"), parseHour(t, s, "2023-06-06T12:00+02:00")}, expected)
		assertEqual(t, parseHour(t, s, noon), expected[1])
		assertEqual(t, parseHour(t, s, noon.UnixMilli()), expected[1])
		assertEqual(t, parseHour(t, s, time.Date(2023, 6, 6, 12, 0, 0, 0, time.FixedZone("", 7200))), expected[2])
	}
}

func TestNumericDates(t *testing.T) {
	start := time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, format := range map[string]func(time.Time) any{
		"a": func(t time.Time) any { return t.Format("2006010215") }, "b": func(t time.Time) any { return t.Format("20060102150405") },
		"c": func(t time.Time) any { return t.Unix() }, "createdAt": func(t time.Time) any { return t.UnixMicro() + 7 },
		"event_time": func(t time.Time) any { return t.UnixNano() + 7 },
	} {
		text := generateCSV(name+",y", 50, func(i int) string { return fmt.Sprint(format(start.Add(time.Duration(i)*time.Hour)), ",", i%7) })
		c := readCSV(t, text, ReadOptions{}).Schema.Columns[0]
		assertEqual(t, fmt.Sprint(c.Kind, c.Min, c.Max-c.Min), fmt.Sprint(Date, float64(start.Unix()), 49.0*3600))
	}
	d := readCSV(t, generateColumnCSV(3, "-315619200000", "86400000", "946684800000"), ReadOptions{Types: map[string]Kind{"x": Date}})
	assertEqual(t, collectNumbers(t, d, "x"), []float64{-3653, 1, 10957})
	assertEqual(t, testutil.Must(setAlone(d.Schema, -86400000)), -1)
}

func TestTwoDigitYearsFollowTheTrainingRange(t *testing.T) {
	for cells, expected := range map[string][2]int{
		"14/03/45 14/03/57 14/03/68 14/03/99 14/03/04": {1945, 2004}, "14/03/24 14/03/39 14/03/54": {2024, 2054}, "14/03/70 14/03/24": {1970, 2024},
	} {
		c := readCSV(t, generateColumnCSV(15, strings.Fields(cells)...), ReadOptions{}).Schema.Column("x")
		assertEqual(t, [2]int{getYear(c.Min), getYear(c.Max)}, expected)
	}
	s := readCSV(t, generateColumnCSV(12, "14/03/1920", "14/03/1999"), ReadOptions{}).Schema
	assertEqual(t, getYear(cell.SecondsPerDay*testutil.Must(setAlone(s, "14/03/25"))), 1925)
}

func TestInvalidTargetsAreDropped(t *testing.T) {
	text := strings.Replace(generateColumnCSV(63, generateAmounts("%d", "Ask for price", "inf", "POA")...), "x,z,y", "y,z,x", 1)
	d := readCSV(t, text, ReadOptions{})
	assertEqual(t, d.RowCount, 60)
	assertContains(t, d.Notes, `3 cells that are not a number, read as missing: "Ask for price" (t.csv, line 62)`)
	assertEqual(t, testutil.Must(ReadWithSchema(t.Context(), openCSV(t, text), d.Schema, ReadOptions{})).Fingerprint(), d.Fingerprint())

	binary := strings.Replace(generateColumnCSV(41, append(slices.Repeat([]string{"0", "1"}, 20), "#REF!")...), "x,z,y", "y,z,x", 1)
	d = readCSV(t, binary, ReadOptions{})
	assertEqual(t, d.Schema.Column("y").Levels, []string{"0", "1"})
	assertEqual(t, testutil.Must(ReadWithSchema(t.Context(), openCSV(t, binary), d.Schema, ReadOptions{})).RowCount, 40)

	_, err := tryReadCSV(t, strings.Replace(generateColumnCSV(90, append(slices.Repeat([]string{"1", "2", "3"}, 9), "other")...), "x,z,y", "y,z,x", 1), ReadOptions{})
	assertContains(t, err, "task: classification") // "other" may be a class
}

func TestNAIsAMissingLabelUnlessItIsACode(t *testing.T) {
	for labels, expected := range map[string]int{"NA Europe Asia": 3, "NA ACGT TTGA": 3, "NA LOW HIGH": 2, "NA cat dog": 2, "NA YES NO": 2} {
		text := strings.Replace(generateColumnCSV(30, strings.Fields(labels)...), "x,z,y", "y,z,x", 1)
		assertEqual(t, len(readCSV(t, text, ReadOptions{}).Schema.Column("y").Levels), expected)
	}
}

func TestTrainingCellsAreAcceptedAlone(t *testing.T) {
	for _, cells := range [][]string{
		generateAmounts("%d.5", "tbc", "#DIV/0!", "to  do", "12 kg"), generateAmounts("%d kmpl", "17 km/kg"), {"1.234,5", "3.000", "2,125", "0,5"},
		{"1,234", "2.5", "1.500"}, {"01.02.2024", "01.31.2024"}, {"1/2/55", "1/31/99"}, {"inf", "1", "2"},
		append(formatCells(28, func(i int) string { return fmt.Sprint(20240101 + i) }), "0"),
	} {
		d := readCSV(t, generateColumnCSV(len(cells), cells...), ReadOptions{})
		for row, expected := range collectNumbers(t, d, "x") {
			actual, err := setAlone(d.Schema, cells[row])
			assertEqual(t, fmt.Sprint(cells[row], actual, err), fmt.Sprint(cells[row], expected, nil))
			b, _, err := parseCSV(t, d.Schema, "x;z\n"+cells[row]+";0\n", false)
			testutil.NoError(t, err)
			assertEqual(t, b.Numbers[0], expected)
		}
		_, err := setAlone(d.Schema, "a typo")
		assertContains(t, err, "is not a")
	}
}

func TestGoValues(t *testing.T) {
	type count uint8
	numbers := readCSV(t, generateColumnCSV(9, "1", "5", "9"), ReadOptions{}).Schema
	for _, value := range []any{5, int8(5), uint64(5), count(5), new(5), new(new(5.0)), []byte("5"), sql.NullInt32{Int32: 5, Valid: true}, &sql.Null[string]{V: "5", Valid: true}} {
		assertEqual(t, testutil.Must(setAlone(numbers, value)), 5)
	}
	dates := readCSV(t, generateColumnCSV(9, "1970-01-01", "1970-01-09"), ReadOptions{}).Schema
	for _, value := range []any{nil, time.Time{}, &time.Time{}, (*int)(nil), sql.NullTime{}, (*sql.NullString)(nil)} {
		assertEqual(t, testutil.Must(setAlone(dates, value)), math.NaN())
	}
	assertEqual(t, testutil.Must(setAlone(dates, sql.NullTime{Time: time.Unix(3*86400, 0).UTC(), Valid: true})), 3)
}

func TestContactDetailsAreIdentifiers(t *testing.T) {
	for format, expected := range map[string]string{
		"user%d@example.com": emailReason, "Ann <a%d@example.org>": emailReason, "(555) 010-%04d": phoneReason, "+47400%05d": phoneReason,
		"@user%d": "", "part 555-%d": "",
	} {
		text := generateColumnCSV(600, generateAmounts(format)...)
		assertEqual(t, readCSV(t, text, ReadOptions{}).Schema.Column("x").Reason, expected)
		assertEqual(t, readCSV(t, text, ReadOptions{Types: map[string]Kind{"x": Category}}).Schema.Column("x").Role, Input)
	}
}

func TestVersion1Reading(t *testing.T) {
	for _, cells := range [][]string{{"1 kg", "2 kg"}, {"10-19", "20-29"}, generateAmounts("%d", "0123")} {
		assertEqual(t, readCSV(t, generateColumnCSV(200, cells...), ReadOptions{Version1: true}).Schema.Column("x").Kind, Category)
	}
	s := readCSV(t, generateColumnCSV(9, "1940-01-01T01:00+02:00", "2060-01-01T05:00+02:00"), ReadOptions{Version1: true}).Schema
	assertEqual(t, s.Column("x").Reading, nil)
	assertEqual(t, parseHour(t, s, "2000-01-01T12:00+02:00"), 10)
	assertEqual(t, getYear(cell.SecondsPerDay*testutil.Must(setAlone(s, "14 Mar 55"))), 2055)
}
