package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// printSection starts a table. Its rows are printed as they are measured.
func printSection(title, note string, columns ...string) {
	fmt.Printf("\n## %s\n\n%s\n\n", title, note)
	printRow(columns...)
	fmt.Printf("|---|%s\n", strings.Repeat("--:|", len(columns)-1))
}

func printRow(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

const unknown = "-"

// formatNumber has three significant digits, or all the integer digits.
func formatNumber(x float64) string {
	if !(x > 0) || math.IsInf(x, 0) {
		return unknown
	}
	return strconv.FormatFloat(x, 'f', max(0, 2-int(math.Floor(math.Log10(x)))), 64)
}

func formatMicroseconds(seconds float64) string { return formatNumber(seconds * 1e6) }

func formatPercent(fraction float64) string {
	if formatNumber(fraction) == unknown {
		return unknown
	}
	return fmt.Sprintf("%.0f%%", 100*fraction)
}
