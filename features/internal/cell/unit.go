package cell

import (
	"bytes"
	"cmp"
	"math"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// The symbols of durations in clock notation.
const (
	// TwoPartClock is the unit of a cell such as 10:30, whose number is 10.5. It converts as hours,
	// except to MinutesSeconds.
	TwoPartClock = ":"
	// ThreePartClock is the unit of a cell such as 30:15:00, whose number is in hours.
	ThreePartClock = "::"
	// MinutesSeconds is the unit of a column of minutes in which 10:30 is 10.5 minutes.
	MinutesSeconds = "mmss"
)

// The dimensions that callers refer to.
const (
	Dimensionless = ""
	Duration      = "duration"
)

// A Unit is a unit of measurement.
type Unit struct {
	Name      string
	Dimension string
	// A value v is (v + offset) * factor of the dimension's base unit. Bases are small, so that
	// most factors are integers and conversions round once.
	factor, offset float64
}

// unitTable lists the known units by dimension. Each unit is its factor and its symbols, of which
// the first is its name. If units share a symbol, the earlier one is preferred. A symbol in lower
// case with several characters matches in any case and with a plural s.
var unitTable = []struct {
	dimension string
	units     []unitSymbols
}{
	{"length", []unitSymbols{
		{1e-3, "nm|nanometer|nanometre"}, {1, "µm|μm|um|micron"}, {1e3, "mm|millimeter|millimetre"}, {1e4, "cm|centimeter|centimetre"},
		{1e6, "m|meter|metre|mtr"}, {1e9, "km|kilometer|kilometre"}, {25400, `in|inch|inches|"|''|″|”`}, {304800, "ft|foot|feet|'|′|’"},
		{914400, "yd|yard"}, {1609344e3, "mi|mile"},
	}},
	{Dimensionless, []unitSymbols{
		{1, "1"}, {1e3, "thousand|k|K"}, {1e5, "lakh|lac"}, {1e6, "million|M|m|mn|mil|mln|mio|MM"}, {1e7, "crore|cr"},
		{1e9, "billion|B|b|bn|bil"}, {1e12, "trillion|T|tn"},
	}},
	{"mass", []unitSymbols{
		{1, "µg|μg|ug|mcg"}, {1e3, "mg|milligram"}, {1e6, "g|G|gm|gr|gram|gramme"}, {1e9, "kg|kilo|kilogram"}, {1e12, "t|T|tonne"},
		{28349523.125, "oz|ounce"}, {453592370, "lb|pound"}, {6350293180, "stone"},
	}},
	{Duration, []unitSymbols{
		{1, "ns|nanosecond"}, {1e3, "µs|μs|us|microsecond"}, {1e6, "ms|msec|millisecond"}, {1e9, "s|S|sec|second"},
		{60e9, "min|m|M|minute"}, {60e9, MinutesSeconds}, {3600e9, "h|H|hr|hour|" + TwoPartClock + "|" + ThreePartClock}, {86400e9, "d|D|day"},
		{604800e9, "week|w|wk"}, {2629800e9, "month|mo|mon|mth|m|M"}, {31557600e9, "year|y|Y|yr"},
	}},
	{"volume", []unitSymbols{
		{1, "µl|μl|ul"}, {1e3, "ml|milliliter|millilitre"}, {1e3, "cc|cm3|cm³"}, {1e4, "cl"}, {1e5, "dl"}, {1e6, "l|L|ltr|liter|litre"},
		{1e9, "m3|m³"}, {29573.5295625, "fl oz|floz|fl. oz"}, {3785411.784, "gal|gallon"},
	}},
	{"area", []unitSymbols{
		{100, "cm2|cm²"}, {1e6, "m2|m²|sqm|sq m|sq. m|sq. meter|square meter|square metre"}, {1e10, "ha|hectare"}, {1e12, "km2|km²|sq km"},
		{92903.04, "sqft|sq ft|sq. ft|sq.ft|ft2|ft²|square feet"}, {836127.36, "sq yd|sq. yard|sqyd|square yard"}, {4046856422.4, "acre|ac"},
		{2589988110336, "sq mi|mi²"},
	}},
	{"speed", []unitSymbols{{1000, "km/h|kmh|kph|kmph|km/hr"}, {3600, "m/s"}, {1609.344, "mph"}, {1852, "knot|kn|kt"}}},
	{"data size", []unitSymbols{
		{1, "byte|B"}, {1e3, "kB|kb"}, {1e6, "MB|mb"}, {1e9, "GB|gb"}, {1e12, "TB|tb"},
		{1 << 10, "KiB|kib"}, {1 << 20, "MiB|mib"}, {1 << 30, "GiB|gib"}, {1 << 40, "TiB|tib"},
	}},
	{"data rate", []unitSymbols{{1, "bps"}, {1e3, "kbps"}, {1e6, "Mbps|mbps"}, {1e9, "Gbps|gbps"}}},
	{"power", []unitSymbols{
		{1, "mW"}, {1e3, "W|w|watt"}, {1e6, "kW|kw"}, {1e9, "MW"}, {1e12, "GW"}, {745699.872, "hp|bhp"}, {735498.75, "PS|cv"},
	}},
	{"energy", []unitSymbols{
		{1, "J"}, {1e3, "kJ|kj"}, {1e6, "MJ"}, {4184, "kcal|Cal|calorie"}, {3600, "Wh|wh"}, {3600e3, "kWh|kwh"}, {3600e6, "MWh"}, {3600e9, "GWh"},
	}},
	{"torque", []unitSymbols{{1, "Nm"}, {9.80665, "kgm"}, {1.3558179483314, "lb-ft|lb ft|ft-lb"}}},
	{"frequency", []unitSymbols{{1, "Hz|hz"}, {1e3, "kHz|khz"}, {1e6, "MHz|mhz"}, {1e9, "GHz|ghz"}}},
	{"pressure", []unitSymbols{
		{1, "Pa"}, {100, "hPa|hpa|mbar"}, {1e3, "kPa|kpa"}, {1e6, "MPa"}, {1e5, "bar"}, {101325, "atm"}, {6894.757293168, "psi"},
		{133.322387415, "mmHg|mmhg"}, {3386.389, "inHg|inhg"},
	}},
	{"voltage", []unitSymbols{{1, "mV"}, {1e3, "V|volt"}, {1e6, "kV"}}},
	{"charge", []unitSymbols{{1, "mAh|mah"}, {1e3, "Ah"}}},
	{"temperature", []unitSymbols{{9, "°C|°c|ºc|° c|℃|deg c|celsius"}, {5, "°F|°f|ºf|° f|℉|deg f|fahrenheit"}}},
}

type unitSymbols struct {
	factor  float64
	symbols string
}

// A symbolEntry lists the units that a symbol can mean, the preferred one first.
type symbolEntry struct {
	symbol string
	units  []*Unit
}

var getSymbolIndex = sync.OnceValue(func() map[string]symbolEntry {
	index := map[string]symbolEntry{}
	for _, group := range unitTable {
		for _, u := range group.units {
			symbols := strings.Split(u.symbols, "|")
			unit := &Unit{Name: symbols[0], Dimension: group.dimension, factor: u.factor}
			if unit.Name == "°F" {
				unit.offset = -32
			}
			for _, symbol := range symbols {
				index[symbol] = symbolEntry{symbol, append(index[symbol].units, unit)}
			}
		}
	}
	return index
})

// LookupUnits returns the units that a normalized symbol can mean, the preferred one first, or nil
// if it is not known. The result must not be modified.
func LookupUnits(symbol string) []*Unit { return getSymbolIndex()[symbol].units }

// NormalizeUnit returns the normalized symbol of a known unit.
func NormalizeUnit(text []byte) (symbol string, ok bool) {
	index := getSymbolIndex()
	if len(text) == 0 || len(text) > maxUnitLength || isDigit(text[0]) || text[0] == ':' {
		return "", false
	}
	text = bytes.TrimSuffix(text, []byte("."))
	entry, ok := index[string(text)]
	if ok || len(text) < 2 {
		return entry.symbol, ok
	}
	var buffer [maxUnitLength]byte
	lower := lowerASCII(buffer[:0], text)
	if entry, ok = index[string(lower)]; !ok && len(lower) > 2 {
		entry, ok = index[string(bytes.TrimSuffix(lower, []byte("s")))]
	}
	return entry.symbol, ok
}

const maxUnitLength = 24

// normalizeOtherUnit returns a symbol for a suffix that is not a known unit but could be one, such
// as kmpl, reviews, /5 or per month.
func normalizeOtherUnit(text []byte) (symbol string, ok bool) {
	if scale, ok := cutPrefixFold(text, "out of "); ok && countDigits(scale) > 0 { // 4.5 out of 5 stars
		return "/" + string(scale[:countDigits(scale)]), true
	}
	first, _ := utf8.DecodeRune(text)
	isRate := first == '/'
	if len(text) > maxUnitLength || !isRate && !unicode.IsLetter(first) && first != '°' || bytes.Count(text, []byte(" ")) > 1 ||
		bytes.ContainsAny(text, "@,;:()[]<>=+_-") || findDigit(text) >= 0 && bytes.IndexByte(text, '/') < 0 {
		return "", false
	}
	symbol = strings.TrimSuffix(strings.ToLower(string(text)), ".")
	switch {
	case symbol == "st" || symbol == "nd" || symbol == "rd":
		return "th", true
	case len(symbol) > 3 && !strings.Contains(symbol, "/") && !strings.HasSuffix(symbol, "ss"):
		symbol = strings.TrimSuffix(symbol, "s")
	}
	if LookupUnits(symbol) != nil { // differs from a known symbol only in case
		return string(text), LookupUnits(string(text)) == nil
	}
	return symbol, true
}

// Convert converts a number from the unit with the normalized symbol from to the unit named to,
// which is empty for plain numbers. A number with no unit is unchanged. It fails if the dimensions
// differ.
func Convert(number float64, from, to string) (float64, bool) {
	if from == "" || from == to || from == TwoPartClock && to == MinutesSeconds {
		return number, true
	}
	to = cmp.Or(to, "1")
	for _, target := range LookupUnits(to) {
		if target.Name == to {
			return convertTo(number, from, target)
		}
	}
	return 0, false
}

// convertTo converts a number from the unit with the symbol from. If that has two meanings in the
// dimension, as m has for durations, the larger applies only if target is at least as large.
func convertTo(number float64, from string, target *Unit) (float64, bool) {
	var source *Unit
	for _, unit := range LookupUnits(from) {
		if unit.Dimension == target.Dimension && (source == nil || unit.factor <= target.factor) {
			source = unit
		}
	}
	if source == nil {
		return 0, false
	}
	return source.convert(number, target), true
}

func (u *Unit) convert(number float64, to *Unit) float64 {
	if u.factor == to.factor {
		return number
	}
	return snapToInteger(float64((number+u.offset)*u.factor)/to.factor - to.offset)
}

// snapToInteger removes the rounding error of a product such as 1.1 * 1e6.
func snapToInteger(v float64) float64 {
	if rounded := math.Round(v); math.Abs(v-rounded) <= 0x1p-51*math.Abs(v) {
		return rounded + 0
	}
	return v
}
