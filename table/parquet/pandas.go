package parquet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
)

// pandasMetadata is the "pandas" entry of a footer. fastparquet writes it, but no Arrow schema.
type pandasMetadata struct {
	// Indexes holds the name of each stored index, or a rangeIndex.
	Indexes []json.RawMessage `json:"index_columns"`
	Columns []struct {
		FieldName string `json:"field_name"`
		NumpyType string `json:"numpy_type"`
		Metadata  struct{ Timezone string }
	}
}

// A rangeIndex is an arithmetic sequence, which the file has no column for.
type rangeIndex struct {
	Name              string
	Start, Stop, Step int64
}

// parsePandasMetadata returns the annotations by column, and the range index if it has a name.
func parsePandasMetadata(file *parquet.File) (annotations map[string]annotation, index *rangeIndex) {
	var metadata pandasMetadata
	text, _ := file.Lookup("pandas")
	_ = json.Unmarshal([]byte(text), &metadata) // The entry is optional, and so is any part of it.
	annotations = map[string]annotation{}
	for _, c := range metadata.Columns {
		a := annotation{zone: c.Metadata.Timezone}
		switch dtype, parameter, _ := strings.Cut(strings.TrimSuffix(c.NumpyType, "]"), "["); dtype {
		case "period":
			a.periodFrequency = parameter
		case "timedelta64":
			if unit := slices.Index([]string{"s", "ms", "us", "ns"}, parameter); unit >= 0 {
				a.durationTicks = arrowTicks[unit]
			}
		}
		annotations[c.FieldName] = a
	}
	for _, raw := range metadata.Indexes {
		// A tool that filters rows may copy the entry unchanged.
		if r := new(rangeIndex); json.Unmarshal(raw, r) == nil && r.Name != "" && r.Step != 0 && (r.Stop-r.Start+r.Step-int64(cmp.Compare(r.Step, 0)))/r.Step == file.NumRows() {
			index = r
		}
	}
	return annotations, index
}

func parsePeriodMetadata(text string) (frequency string) {
	var metadata struct{ Freq string }
	_ = json.Unmarshal([]byte(text), &metadata) // Without a frequency the ordinals stay integers.
	return metadata.Freq
}

func formatPeriodMetadata(frequency string) string {
	return `{"freq": ` + strconv.Quote(frequency) + `}`
}

// newPeriodDecoder returns a function from the ordinal of a pandas period to its start in Unix seconds.
func newPeriodDecoder(frequency string) (func(ordinal int64) float64, error) {
	// A multiple, as in "2M", does not change the ordinals. The anchor is the period's last month or day.
	unit, anchor, _ := strings.Cut(strings.TrimLeft(frequency, "0123456789"), "-")
	getMonthStart := func(monthsPerPeriod int64) func(int64) float64 {
		shift := strings.Index("JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC", cmp.Or(anchor, "DEC"))/3 - 11
		return func(ordinal int64) float64 {
			return float64(time.Date(1970, time.Month(1+int(ordinal*monthsPerPeriod)+shift), 1, 0, 0, 0, 0, time.UTC).Unix())
		}
	}
	switch unit {
	case "Y", "A":
		return getMonthStart(12), nil
	case "Q":
		return getMonthStart(3), nil
	case "M":
		return getMonthStart(1), nil
	case "W": // week 1 of W-SUN starts on Monday 1969-12-29
		shift := int64(strings.Index("SUNMONTUEWEDTHUFRISAT", cmp.Or(anchor, "SUN")) / 3)
		return func(ordinal int64) float64 { return float64(7*ordinal+shift-10) * secondsPerDay }, nil
	case "B": // business day 0 is Thursday 1970-01-01
		return func(ordinal int64) float64 {
			weekday := ((ordinal+3)%5 + 5) % 5
			return float64((ordinal+3-weekday)/5*7+weekday-3) * secondsPerDay
		}, nil
	}
	seconds, ok := map[string]float64{
		"D": secondsPerDay, "h": 3600, "H": 3600, "min": 60, "T": 60, "s": 1, "S": 1,
		"ms": 1e-3, "L": 1e-3, "us": 1e-6, "U": 1e-6, "ns": 1e-9, "N": 1e-9,
	}[unit]
	if !ok {
		return nil, fmt.Errorf("unknown frequency %q of a pandas period", frequency)
	}
	return func(ordinal int64) float64 { return float64(ordinal) * seconds }, nil
}
