package table_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina/table/internal/tabletest"
)

// generateTable returns a header and rows of mixed columns, the last of which is the number y.
func generateTable(random *rand.Rand, decimalComma bool) [][]string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	point := map[bool]string{false: ".", true: ","}[decimalComma]
	kinds := []func() string{
		func() string { return fmt.Sprint(random.IntN(90)-9, point, random.IntN(99)) },
		func() string { return fmt.Sprint(random.IntN(3)) },
		func() string { return pick("red", "dark blue", "a;b", "Lee, Ann", `5" pipe`, "two\nlines") },
		func() string { return pick("2024-01-31", "2023-12-01 10:30") },
		func() string { return pick("", "NA", "7", "12", "3") },
	}
	rows := make([][]string, 4+random.IntN(12))
	for j, columns := 0, 2+random.IntN(5); j < columns; j++ {
		name, cell := fmt.Sprint(pick("size", "unit price ", "x"), j), kinds[random.IntN(len(kinds))]
		if j == columns-1 {
			name, cell = "y", kinds[0]
		}
		for i := range rows {
			rows[i] = append(rows[i], cell())
		}
		rows[0][j] = name
	}
	return rows
}

// formatRandomDialect writes a table in one of the many ways that people save one.
func formatRandomDialect(random *rand.Rand, rows [][]string, separator string) string {
	oneInThree := func() bool { return random.IntN(3) == 0 }
	quoteAll, padded, gap, tail := oneInThree(), oneInThree(), "", ""
	if oneInThree() {
		gap = " "
	}
	if oneInThree() {
		tail = separator
	}
	line := func(cells ...string) string {
		cells = slices.Clone(cells)
		for j, cell := range cells {
			if quoteAll || strings.ContainsAny(cell, separator+"\"\n") {
				cells[j] = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
			}
		}
		return strings.Join(cells, separator+gap) + tail
	}
	formatNote := func(text string) string {
		if !padded {
			return text
		}
		return line(append([]string{text}, make([]string, len(rows[0])-1)...)...)
	}
	var lines []string
	if oneInThree() {
		lines = append(lines, formatNote("Sales for 2024"), formatNote(""))
	}
	if oneInThree() {
		lines = append(lines, "# Exported: 2024-10-25")
	}
	for _, row := range rows {
		lines = append(lines, line(row...))
	}
	if oneInThree() {
		lines = append(lines, formatNote(""), formatNote("Source: our shops"))
	}
	end := []string{"\n", "\r\n", "\r"}[random.IntN(3)]
	return strings.Join(lines, end) + strings.Repeat(end, random.IntN(3))
}

func TestEveryDialectGivesTheSameTable(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		separator := []string{",", ";", "\t", "|"}[seed%4]
		rows := generateTable(random, separator != "," && seed%8 < 4)
		text, o := formatRandomDialect(random, rows, separator), expectColumns()
		if seed%3 == 0 {
			o = expectColumns("y")
		}
		r := tabletest.Read(text, o)
		if !slices.EqualFunc(append([][]string{r.Columns}, r.Rows...), rows, slices.Equal) {
			t.Fatalf("seed %d: %q gave %q, %v", seed, text, r, r.Err)
		}
	}
}
