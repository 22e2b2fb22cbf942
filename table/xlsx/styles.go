package xlsx

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/lamina/lamina/table/internal/duration"
)

// A numberStyle is what a cell's format says about its meaning. Most formats only affect
// display, and are ignored.
type numberStyle struct {
	date, timeOfDay bool
	elapsed         bool // a duration, such as [h]:mm
	percent         bool
	digits          int // a code such as a postal code, padded with zeros to this length
}

func (w *workbook) readStyles(part string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var listing struct {
		Custom []format `xml:"numFmts>numFmt"`
		Cells  []format `xml:"cellXfs>xf"`
	}
	err := w.decode(part, &listing)
	custom := map[int]numberStyle{}
	for _, f := range listing.Custom {
		custom[f.ID] = parseStyle(f.Code)
	}
	for _, f := range listing.Cells {
		style, ok := custom[f.ID]
		if !ok { // built in; 27 to 36 and 50 to 58 are East Asian
			style.date = f.ID >= 14 && f.ID <= 17 || f.ID == 22 || f.ID >= 27 && f.ID <= 31 || f.ID == 36 || f.ID >= 50 && f.ID <= 58
			style.timeOfDay = f.ID >= 18 && f.ID <= 21 || f.ID >= 32 && f.ID <= 35 || f.ID == 45 || f.ID == 47
			style.elapsed, style.percent = f.ID == 46, f.ID == 9 || f.ID == 10
		}
		w.styles = append(w.styles, style)
	}
	return err
}

// parseStyle reads the first section of a format code, without its literal text.
func parseStyle(code string) numberStyle {
	var letters []byte
	code = strings.ToLower(code)
	for i := 0; i < len(code) && code[i] != ';'; i++ {
		switch code[i] {
		case '\\', '_', '*':
			i++
		case '"':
			literal, _, _ := strings.Cut(code[i+1:], `"`)
			i += len(literal) + 1
		case '[':
			inside, _, _ := strings.Cut(code[i+1:], "]")
			if inside != "" && strings.Trim(inside, "hms") == "" {
				return numberStyle{elapsed: true}
			}
			i += len(inside) + 1
		default:
			letters = append(letters, code[i])
		}
	}
	if len(code) >= 3 && len(code) <= 20 && strings.Trim(code, "0") == "" {
		return numberStyle{digits: len(code)}
	}
	clock := strings.ContainsAny(string(letters), "hs")
	return numberStyle{percent: bytes.Contains(letters, []byte("%")), timeOfDay: clock, date: strings.ContainsAny(string(letters), "yd") || !clock && strings.Contains(string(letters), "m")}
}

// isDuration reports whether v days are a length of time. A time of day beyond midnight is one too,
// so that it stays on the scale of the times before midnight; a large value is a date shown as a time.
func (s numberStyle) isDuration(v float64) bool {
	return s.elapsed && math.Abs(v) < 1e5 || s.timeOfDay && !s.date && (v < 0 || math.Round(v*86400e3) >= 86400e3) && math.Abs(v) < 1000
}

func appendDuration(dst []byte, days float64) []byte {
	return duration.Append(dst, int64(math.Round(days*86400e3)), 1e3)
}

// appendPercent rounds to Excel's 15 digits, which removes the error of the multiplication.
func appendPercent(dst []byte, fraction float64) []byte {
	percent, _ := strconv.ParseFloat(strconv.FormatFloat(100*fraction, 'e', 14, 64), 64)
	return append(strconv.AppendFloat(dst, percent, 'f', -1, 64), '%')
}

// appendFormatted appends the text that v stands for, if it is not simply a number.
func (s numberStyle) appendFormatted(dst []byte, v float64, date1904 bool) ([]byte, bool) {
	const lastDay = 2958465 // 9999-12-31
	if s.digits > 0 && v >= 0 && v < 1e15 && v == math.Trunc(v) {
		return fmt.Appendf(dst, "%0*d", s.digits, int64(v)), true
	}
	if !s.date && !s.timeOfDay || math.Abs(v) > lastDay {
		return dst, false
	}
	layout := "2006-01-02T15:04:05.999"
	milliseconds := int64(math.Round(v * 86400e3))
	if !s.date && v >= 0 && v < 1 {
		layout = "15:04:05.999"
	} else if milliseconds%86400e3 == 0 {
		layout = time.DateOnly
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if date1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if v >= 1 && v < 60 { // Excel counts a 29 February 1900 that does not exist
		epoch = epoch.AddDate(0, 0, 1)
	}
	return time.UnixMilli(epoch.UnixMilli()+milliseconds).UTC().AppendFormat(dst, layout), true
}
