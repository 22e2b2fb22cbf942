package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/table"
)

// maxListedInputs is how many inputs train lists one by one.
const maxListedInputs = 40

func describeSource(src table.Source, rows int) string {
	info := src.Info()
	details := []string{info.Format}
	if info.Separator != "" && info.Separator != "," {
		details = append(details, "separator "+strconv.Quote(info.Separator))
	}
	if info.Encoding != "" && !strings.EqualFold(info.Encoding, "utf-8") {
		details = append(details, info.Encoding)
	}
	if info.Sheet != "" {
		details = append(details, "sheet "+strconv.Quote(info.Sheet))
	}
	if !info.Header && (info.Format == "csv" || info.Format == "xlsx") {
		details = append(details, "no header")
	}
	if len(info.Files) > 1 {
		details = append(details, phrase.Count(len(info.Files), "part"))
	}
	return fmt.Sprintf("Read %s: %s, %s (%s).", src.Name(), phrase.Count(rows, "row"), phrase.Count(len(src.Columns()), "column"), strings.Join(details, ", "))
}

// showColumns lists each column's role. Inputs past the limit are only counted.
func showColumns(console *Console, w io.Writer, schema *features.Schema, limit int) {
	cells, unlisted, listed := [][]string{{"column", "role", "kind", "missing", "values"}}, map[features.Kind]int{}, 0
	for i := range schema.Columns {
		column := &schema.Columns[i]
		if column.Role == features.Input {
			if listed++; listed > limit {
				unlisted[column.Kind]++
				continue
			}
		}
		row := []string{phrase.Truncate(column.Name, 40), string(column.Role), string(column.Kind), "", describeValues(column)}
		if column.Role == features.Unused {
			row[1], row[2], row[4] = "left out", "", column.Reason
		} else if column.MissingCount > 0 {
			row[3] = strconv.Itoa(column.MissingCount)
		}
		cells = append(cells, row)
	}
	for _, kind := range slices.Sorted(maps.Keys(unlisted)) {
		cells = append(cells, []string{fmt.Sprintf("and %d more", unlisted[kind]), string(features.Input), string(kind), "", "lamina inspect lists them"})
	}
	console.WriteTable(w, "lllrl", cells)
}

// describeValues summarizes a column's training values and how its cells were read.
func describeValues(column *features.Column) string {
	var text string
	switch column.Kind {
	case features.Category:
		var shown []string
		for _, level := range column.Levels[:min(len(column.Levels), 4)] {
			shown = append(shown, phrase.Truncate(level, 14))
		}
		if len(shown) < len(column.Levels) {
			shown = append(shown[:3], fmt.Sprintf("... (%d in all)", len(column.Levels)))
		}
		if column.NGrams {
			shown = append(shown, "and their words")
		}
		return strings.Join(shown, ", ")
	case features.Text:
		return "word and character n-grams"
	case features.Image:
		return fmt.Sprintf("%dx%d, %s", column.Shape[1], column.Shape[0], map[bool]string{true: "gray", false: "RGB"}[column.Shape[2] == 1])
	case features.Vector:
		return fmt.Sprintf("%s, %.4g to %.4g", phrase.Count(column.Length, "number"), column.Min, column.Max)
	case features.Date:
		day := func(seconds float64) string { return time.Unix(int64(seconds), 0).UTC().Format(time.DateOnly) }
		text = fmt.Sprintf("%s to %s, as %s", day(column.Min), day(column.Max), strings.ReplaceAll(strings.Trim(fmt.Sprint(column.Parts), "[]"), " ", ", "))
	case features.Number:
		text = fmt.Sprintf("%.8g to %.8g", column.Min, column.Max)
	case features.Ignore:
	}
	if column.Min == 0 && column.Max == 0 {
		return ""
	}
	if phrases := column.DescribeReading(); len(phrases) > 0 {
		text += " (" + strings.Join(phrases, ", ") + ")"
	}
	return text
}
