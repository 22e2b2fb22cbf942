package features

import (
	"fmt"
	"testing"
	"time"
)

func TestDayPartsNeedToRecur(t *testing.T) {
	readParts := func(dayCount int, r ReadOptions) []DatePart {
		return readCSV(t, generateCSV("date,y", dayCount, func(i int) string {
			return fmt.Sprint(time.Date(2023, 1, 1+i, 0, 0, 0, 0, time.UTC).Format(time.DateOnly), ",", i%5)
		}), r).Schema.Column("date").Parts
	}
	assertEqual(t, readParts(30, ReadOptions{}), []DatePart{Trend, Weekday})
	assertEqual(t, readParts(365, ReadOptions{}), []DatePart{Trend, Month, Weekday, DayOfMonth})
	assertEqual(t, readParts(730, ReadOptions{}), []DatePart{Trend, Month, Weekday, DayOfMonth, DayOfYear})
	assertEqual(t, readParts(730, ReadOptions{Version1: true}), []DatePart{Trend, Month, Weekday})
}

func TestDayOfYearIsTheSameInEveryYear(t *testing.T) {
	for _, year := range []int{1900, 2023, 2024} {
		seconds := toUnixSeconds(time.Date(year, 12, 25, 23, 0, 0, 0, time.UTC))
		assertEqual(t, []float64{DayOfMonth.extract(seconds), DayOfYear.extract(seconds)}, []float64{25, 360})
	}
}
