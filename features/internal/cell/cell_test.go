package cell

import (
	"math"
	"strconv"
	"testing"
	"time"
)

var extended = Syntax{Extended: true}

func TestNumbers(t *testing.T) {
	for text, expected := range map[string]float64{
		"12": 12, "-0.5": -0.5, ".5": 0.5, "12.": 12, "+3": 3, "1.5E+03": 1500, "1,5e3": 1500, "1e39": 1e39,
		"1,234.5": 1234.5, "1.234,5": 1234.5, "1 234,5": 1234.5, "1'234.5": 1234.5, "1,23,456": 123456, "1.234.567": 1234567,
		"0,125": 0.125, "$1,200.50": 1200.5, "-$3": -3, "12,5 €": 12.5, "45%": 45, "(7.5)": -7.5, "7-": -7, "−7": -7, "１２．５": 12.5,
	} {
		for _, syntax := range []Syntax{{}, extended} {
			if v := Parse([]byte(text), syntax); v.Number != expected || v.Class != Number {
				t.Errorf("%q: got %+v, expected %v", text, v, expected)
			}
		}
	}
}

// quantities maps a column's unit to cells and their values in it.
var quantities = map[string]map[string]float64{
	"": {
		"1.2M": 1.2e6, "45k": 45e3, "1.1 million": 1.1e6, "$3.5B": 3.5e9, "€110.5M": 110.5e6, "($1.2m)": -1.2e6, "Rs. 5.5 Lakh": 550e3,
		"Rs.500": 500, "1,5 Mio. €": 1.5e6, "$5 CAD": 5, "120 SEK": 120, "inf": math.Inf(1), "-Infinity": math.Inf(-1),
		"<0.3": 0.3, ">= 4": 4, "10,000+": 10000, "under 18": 18, "65 or older": 65, "~7": 7, "<=50K": 50e3, "< -2": -2,
		"10-19": 14.5, "10 – 20": 15, "00-04": 2, "-5 to -1": -3, "$50K-$70K": 60e3, "$50-70K": 60e3, "50-70K": 60e3, "500-1K": 750,
		"10-20%": 15, "(1, 5]": 3, "[70-80)": 75, "(-inf, 2.5]": 2.5, "(1,5]": 3, "1,000-4,999": 2999.5,
		"$75-125k": 100e3, "1991-1993": 1992, "1,234[a]": 1234, "12*": 12, "5.2 ± 0.3": 5.2, "Rs. 500/-": 500,
	},
	"kg":  {"750 g": 0.75, "750g": 0.75, "230 g (8.1 oz)": 0.23, "2.5 KG": 2.5, "3 kgs": 3, "1 lb 4 oz": 0.5669904625, "500 g - 1 kg": 0.75, "1-2 kg": 1.5, "<1kg": 1, "7": 7},
	"km":  {"45,000 kms": 45000, "1.2k miles": 1931.2128, "500m": 0.5, "1 234,5 km": 1234.5},
	"in":  {`5'11"`: 71, "5'11": 71, "5 ft 11 in": 71, `15.6"`: 15.6, "2.54cm": 1},
	"cc":  {"1,248 CC": 1248, "1.6L": 1600},
	"m2":  {"120 m²": 120, "120m2": 120, "1000 sq. ft.": 92.90304},
	"°C":  {"212°F": 100, "-40 °F": -40, "21.5℃": 21.5},
	"MB":  {"2GB": 2000, "512 kb": 0.512},
	"min": {"2h 50m": 170, "2h30": 150, "1 hr 5 mins": 65, "50m": 50, "1m 30s": 1.5, "PT1H30M": 90, "1:30": 90, "1:30.0": 1.5, "90 s": 1.5},
	"h": {
		"30:15:00": 30.25, "10:30": 10.5, "-0:30:00": -0.5, "1 days 02:30:00": 26.5, "-1 days +23:00:00": -1, "2 days, 3:00:00": 51,
		"P2DT3H": 51, "1d 2h 30m": 26.5, "1h0m0s": 1,
	},
	"year":         {"10+ years": 10, "< 1 year": 1, "2y 6m": 2.5, "6M": 0.5, "2 years and 3 months": 2.25},
	MinutesSeconds: {"10:30": 10.5, "1:02:30": 62.5},
	"kmpl":         {"23.4 kmpl": 23.4, "20KMPL": 20},
	"review":       {"1 review": 1, "2.5K reviews": 2500},
	"/5":           {"4.1/5": 4.1, "3.9 /5": 3.9, "4.5 out of 5 stars": 4.5},
	"/hr":          {"$12/hr": 12},
}

func TestQuantities(t *testing.T) {
	for unit, cells := range quantities {
		for text, expected := range cells {
			v := Parse([]byte(text), extended)
			actual, ok := Convert(v.Number, v.Unit, unit)
			if !ok || v.Class != Number || actual != expected && math.Abs(actual-expected) > 1e-12*math.Abs(expected) {
				t.Errorf("%q in %q: got %v from %+v, expected %v", text, unit, actual, v, expected)
			}
		}
	}
}

func TestUnitsOfOtherDimensionsDoNotConvert(t *testing.T) {
	for from, to := range map[string]string{"kg": "m", "h": "", "kmpl": "km/kg", "k": "kg"} {
		if value, ok := Convert(1, from, to); ok {
			t.Errorf("1 %s is %v %s", from, value, to)
		}
	}
}

func TestCurrencies(t *testing.T) {
	for text, expected := range map[string]string{"$5": "$", "5 USD": "$", "C$5": "CAD", "$5 CAD": "CAD", "₹5": "₹", "Rs 5": "₹", "₩5": "₩", "$1M-$2M": "$"} {
		if actual := Parse([]byte(text), extended).Currency; actual != expected {
			t.Errorf("%q: got %q, expected %q", text, actual, expected)
		}
	}
}

func formatSeconds(seconds float64) string {
	return time.Unix(int64(seconds), 0).UTC().Format(time.DateTime)
}

func TestDates(t *testing.T) {
	for text, expected := range map[string]string{
		"2024-01-31": "2024-01-31 00:00:00", "2024/1/31": "2024-01-31 00:00:00", "31.01.2024": "2024-01-31 00:00:00",
		"1/31/2024 1:05 PM": "2024-01-31 13:05:00", "31-Jan-24": "2024-01-31 00:00:00", "January 31st, 2024": "2024-01-31 00:00:00",
		"Wed, 31 Jan 2024 10:00:00 GMT": "2024-01-31 10:00:00", "20141013T000000": "2014-10-13 00:00:00", "2024-02": "2024-02-01 00:00:00",
		"2024-01-31T05:30:00+05:30": "2024-01-31 00:00:00", "2024年1月31日": "2024-01-31 00:00:00", "13:45": "1970-01-01 13:45:00",
		"31/12/68": "2068-12-31 00:00:00", "31/12/69": "1969-12-31 00:00:00",
	} {
		if v := Parse([]byte(text), Syntax{}); formatSeconds(v.Number) != expected || v.Class != Date {
			t.Errorf("%q: got %s from %+v, expected %s", text, formatSeconds(v.Number), v, expected)
		}
	}
}

var extendedDates = map[string]string{
	"2024-01-31 24:00": "2024-02-01 00:00:00", "31/12/2023 24:00:00": "2024-01-01 00:00:00", "20240131:1345": "2024-01-31 13:45:00",
	"20240131_134500": "2024-01-31 13:45:00", "31/Jan/2024:13:45:00 -0100": "2024-01-31 14:45:00", "31JAN2024:13:45:00": "2024-01-31 13:45:00",
	"Wed Jan 31 13:45:00 2024": "2024-01-31 13:45:00", "Wed Jan 31 13:45:00 +0000 2024": "2024-01-31 13:45:00",
	"Wed Jan 31 13:45:00 PST 2024": "2024-01-31 21:45:00", "2024-01-31 13:45:00 +0100 CET": "2024-01-31 12:45:00",
	"Wed Jan 31 2024 13:45:00 GMT-0800 (PST)": "2024-01-31 21:45:00", "2024-01-31T13:45+01:00[Europe/Paris]": "2024-01-31 12:45:00",
	"Jan 31, 2024, 1:45 p.m.": "2024-01-31 13:45:00", "2024:01:31 13:45:00": "2024-01-31 13:45:00", "2024-01-31-13.45.00": "2024-01-31 13:45:00",
	"13:45:00  31 Jan 2024": "2024-01-31 13:45:00", "31 Jan 2024 - 13:45": "2024-01-31 13:45:00", "Aug-91": "1991-08-01 00:00:00",
	"2024-Q2": "2024-04-01 00:00:00", "Q2 2024": "2024-04-01 00:00:00", "2024M02": "2024-02-01 00:00:00", "2020-W01": "2019-12-30 00:00:00",
}

func TestExtendedDates(t *testing.T) {
	for text, expected := range extendedDates {
		if v := Parse([]byte(text), extended); formatSeconds(v.Number) != expected || v.Class != Date {
			t.Errorf("%q: got %s from %+v, expected %s", text, formatSeconds(v.Number), v, expected)
		}
		if v := Parse([]byte(text), Syntax{}); v.Class != Text {
			t.Errorf("%q: version 1 gives %+v", text, v)
		}
	}
}

func TestPlainDatesAgreeWithPackageTime(t *testing.T) {
	for day := time.Date(1896, 1, 1, 23, 59, 59, 0, time.UTC); day.Year() < 2105; day = day.AddDate(0, 0, 1) {
		if seconds, _, ok := ParsePlainDate([]byte(day.Format(time.RFC3339))); !ok || seconds != float64(day.Unix()) {
			t.Fatalf("%v: got %v", day, seconds)
		}
	}
	for _, text := range []string{"1900-02-29", "2024-02-30", "2024-04-31", "2024-13-01", "2O24-01-01", "2024-01-0x", "2024-01-01 10:60:00"} {
		if _, _, ok := ParsePlainDate([]byte(text)); ok {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestDateEncodings(t *testing.T) {
	for number, expected := range map[float64]string{
		2024: "2024-01-01 00:00:00", 45322.5: "2024-01-31 12:00:00", 202402: "2024-02-01 00:00:00", 20240131: "2024-01-31 00:00:00",
		2024013124: "2024-02-01 00:00:00", 202401311345: "2024-01-31 13:45:00", 20240131134507: "2024-01-31 13:45:07",
		1706708700: "2024-01-31 13:45:00", 1706708700e3: "2024-01-31 13:45:00", 1706708700e6: "2024-01-31 13:45:00",
		1706708700e9: "2024-01-31 13:45:00", -315619200: "1960-01-01 00:00:00", -315619200e3: "1960-01-01 00:00:00",
	} {
		if seconds, ok := InferDateEncoding(number).Decode(number); !ok || formatSeconds(seconds) != expected {
			t.Errorf("%f: got %s, expected %s", number, formatSeconds(seconds), expected)
		}
	}
}

func TestOtherClasses(t *testing.T) {
	for expected, texts := range map[Class][]string{
		Missing:      {"", "?", "N/A", "null", "NaN", "#N/A"},
		MaybeMissing: {"NA", "None", "-", "0000-00-00", "0001-01-01T00:00:00Z"},
		Text: {
			"1e999", "0x10", "1_000", "1,23,4", "1.2.10", "2023-02-29", "May", "#DIV/0!", "info", "555-1234", "18-10353780", "ABC-12", "02116-1234", "3-1", "(1, 5)",
			"2024-01-31 24:01", "10:75", "12 Old Mill Road", "5 kg 3 cm", "1e308 trillion $", "P", "P1", "A1", "0<=X<200",
		},
	} {
		for _, text := range texts {
			if v := Parse([]byte(text), extended); v.Class != expected {
				t.Errorf("%q: got %+v, expected class %d", text, v, expected)
			}
		}
	}
}

func TestVersion1ReadsQuantitiesAsText(t *testing.T) {
	for _, text := range []string{"inf", "about 5", "12 kg", "3+", "10-12", "1.2M", "30:15:00", "120 SEK", "$5 CAD", "Rs.500"} {
		if v := Parse([]byte(text), Syntax{}); v.Class != Text {
			t.Errorf("%q: got %+v", text, v)
		}
	}
}

func TestPhoneNumbers(t *testing.T) {
	for expected, texts := range map[bool][]string{
		true:  {"+47 912 34 567", "(555) 123-4567", "555-123-4567", "555.123.4567", "1-555-123-4567 x89", "020 7946 0958", "06 12 34 56 78", "555-0123"},
		false: {"2024-01-31", "01-02-2024", "192.168.100.200", "100-2000", "1234567890", "A-555-123", "01.02.03.04"},
	} {
		for _, text := range texts {
			if IsPhoneNumber(text) != expected {
				t.Errorf("%q: expected %v", text, expected)
			}
		}
	}
}

// FuzzParse checks that values are finite, that numbers agree with strconv, that the extended
// syntax keeps the values of version 1, and that a format affects only ambiguous cells.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"-12.5", "1.234", "($1,234.50)", "1 234,5 €", "1,5E+03", "01/02/24", "31 Jan 2024 1:05 pm +01:00", "２０２４-01", "2024-01-31T13:45:00.1234+00:00"} {
		f.Add([]byte(seed))
	}
	for _, cells := range quantities {
		for text := range cells {
			f.Add([]byte(text))
		}
	}
	for text := range extendedDates {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		v, old := Parse(text, extended), Parse(text, Syntax{})
		if math.IsNaN(v.Number) || math.IsInf(v.Number, 0) != (v.Flags&Infinite != 0) {
			t.Fatalf("%q gave %+v", text, v)
		}
		if expected, err := strconv.ParseFloat(string(text), 64); err == nil && v.Class == Number && v.Number != expected {
			t.Fatalf("%q gave %v, and strconv %v", text, v.Number, expected)
		}
		if seconds, flags, ok := ParsePlainDate(text); ok && v != (Value{Number: seconds, Flags: flags, Class: Date}) {
			t.Fatalf("%q gave %+v, and %v on the fast path", text, v, seconds)
		}
		if old.Class != Text && v.Flags&Clock == 0 && v.Currency == "" && (v.Class != old.Class || v.Number != old.Number) {
			t.Fatalf("%q gave %+v, and %+v in version 1", text, v, old)
		}
		for format := Point; format <= YMD; format++ {
			other := Parse(text, Syntax{Format: format, Extended: true})
			if other.Class != v.Class || other.Flags != v.Flags || other.Number != v.Number && v.Flags&(AmbiguousDot|AmbiguousComma|AmbiguousOrder|ShortYear) == 0 {
				t.Fatalf("%q gave %+v, but as %s %+v", text, v, format, other)
			}
		}
	})
}
