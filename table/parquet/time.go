package parquet

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a static binary may run where there is no zone database

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/internal/duration"
)

const secondsPerDay = 24 * 60 * 60

func ticksPerSecond(unit format.TimeUnit) int64 {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return 1e3
	case *format.MicroSeconds:
		return 1e6
	default:
		return 1e9
	}
}

// loadZone reads a zone as Arrow and pandas name it: by its IANA name or its offset. It returns
// nil for UTC.
func loadZone(name string) (*time.Location, error) {
	name = strings.TrimPrefix(strings.TrimPrefix(name, "dateutil/"), "/usr/share/zoneinfo/")
	if minutes, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, "pytz.FixedOffset("), ")")); err == nil && name[0] == 'p' {
		return time.FixedZone(name, 60*minutes), nil
	}
	switch name {
	case "", "UTC", "utc", "Etc/UTC", "Z", "+00:00":
		return nil, nil
	}
	for _, layout := range []string{"-07:00", "-0700", "-07"} {
		if t, err := time.Parse(layout, strings.TrimPrefix(name, "UTC")); err == nil {
			_, offset := t.Zone()
			return time.FixedZone(name, offset), nil
		}
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("unknown time zone %q", name)
	}
	return zone, nil
}

// useTimestamp sets up a column of instants, or of local times if isUTC is false.
func (c *column) useTimestamp(getTime func(parquet.Value) time.Time, isUTC bool) error {
	zone, err := loadZone(c.zone)
	if zone != nil && isUTC {
		// The hour and weekday are local, so the cell is text with its offset.
		c.kind, c.number = table.Text, nil
		c.text = func(dst []byte, v parquet.Value) []byte {
			return getTime(v).In(zone).AppendFormat(dst, time.RFC3339Nano)
		}
		return nil
	}
	c.isUTC = isUTC
	c.timeText = func(dst []byte, v parquet.Value) []byte {
		t, layout := getTime(v).UTC(), "2006-01-02T15:04:05.999999999"
		if isUTC {
			layout = time.RFC3339Nano
		} else if t.Unix()%secondsPerDay == 0 && t.Nanosecond() == 0 {
			layout = time.DateOnly
		}
		return t.AppendFormat(dst, layout)
	}
	return err
}

func (c *column) useDuration(getTicks func(parquet.Value) int64, ticksPerSecond int64) {
	c.kind, c.storage, c.number = table.Text, table.Mixed, nil
	c.text = func(dst []byte, v parquet.Value) []byte { return duration.Append(dst, getTicks(v), ticksPerSecond) }
}

// getIntervalMilliseconds reads the months, days and milliseconds of an INTERVAL. A month is 30
// days, as in DuckDB and PostgreSQL.
func getIntervalMilliseconds(v parquet.Value) int64 {
	getPart := func(offset int) int64 { return int64(binary.LittleEndian.Uint32(v.ByteArray()[offset:])) }
	days := min(30*getPart(0)+getPart(4), 1<<36) // more would overflow
	return days*secondsPerDay*1e3 + getPart(8)
}

// splitInt96 reads nanoseconds into the day, then the Julian day.
func splitInt96(v parquet.Value) (unixDay int64, nanoseconds uint64) {
	const unixEpochDay = 2440588
	words := v.Int96()
	return int64(words[2]) - unixEpochDay, uint64(words[1])<<32 | uint64(words[0])
}

// annotate adds the meaning that version 1 models did not read to a column that is set up.
func (c *column) annotate(logical any, isInterval bool) error {
	kind := c.parquetType.Kind()
	switch t := logical.(type) {
	case *format.TimestampType:
		ticks := ticksPerSecond(t.Unit)
		return c.useTimestamp(func(v parquet.Value) time.Time { return time.Unix(v.Int64()/ticks, v.Int64()%ticks*(1e9/ticks)) }, t.IsAdjustedToUTC)
	case *format.TimeType:
		if c.durationTicks != 0 { // fastparquet stores a timedelta as a time of day
			c.useDuration(getInteger, ticksPerSecond(t.Unit))
			c.durationTicks, c.parquetType = ticksPerSecond(t.Unit), parquet.Int64Type
		}
		return nil
	case *format.DecimalType:
		if c.isLongDecimal = t.Precision > 15; c.isLongDecimal {
			c.storage = table.Mixed // no other format has a number that holds every digit
		}
		return nil
	}
	switch {
	case isInterval:
		c.useDuration(getIntervalMilliseconds, 1e3)
	case kind == parquet.Int96:
		return c.useTimestamp(func(v parquet.Value) time.Time {
			day, nanoseconds := splitInt96(v)
			return time.Unix(day*secondsPerDay, int64(nanoseconds))
		}, c.zone != "")
	case kind == parquet.Int64 && c.durationTicks != 0:
		c.useDuration(getInteger, c.durationTicks)
	case kind == parquet.Int64 && c.periodFrequency != "":
		getStart, err := newPeriodDecoder(c.periodFrequency)
		c.kind, c.text, c.number = table.Time, nil, func(v parquet.Value) float64 { return getStart(v.Int64()) }
		return err
	default:
		c.annotation = annotation{} // pandas metadata that another tool has outdated
	}
	return nil
}
