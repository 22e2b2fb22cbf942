package features

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lamina/lamina/internal/phrase"
)

// ColumnStats counts the cells of one column that differ from the training data.
type ColumnStats struct {
	Name            string `json:"name"`
	MissingCount    int    `json:"missing,omitempty"`
	UnseenCount     int    `json:"unseen,omitempty"`       // levels or labels that training did not have
	OutOfRangeCount int    `json:"out_of_range,omitempty"` // numbers and dates beyond the training values
	InvalidCount    int    `json:"strays,omitempty"`       // text among numbers or dates, read as missing
}

// ParseStats counts unusual cells during parsing. It is not safe for concurrent use. A nil
// *ParseStats counts nothing.
type ParseStats struct {
	schema  *Schema
	columns []columnParseStats
}

type columnParseStats struct {
	ColumnStats
	unseen          map[string]int // the first few texts, and their rows
	invalidExamples []cellExample
	excludedCount   int // see labelFilter.apply
	truncatedCount  int // texts over MaxTextBytes
}

// maxUnseen is the maximum number of distinct unseen texts that are kept for a column.
const maxUnseen = 32

// NewParseStats returns statistics with every count at zero.
func (s *Schema) NewParseStats() *ParseStats {
	return &ParseStats{schema: s, columns: make([]columnParseStats, len(s.Columns))}
}

func (t *ParseStats) addMissing(c *Column) {
	if t != nil {
		t.columns[c.position].MissingCount++
	}
}

func (t *ParseStats) addExcluded(c *Column) {
	if t != nil {
		t.columns[c.position].excludedCount++
	}
}

func (t *ParseStats) addTruncated(c *Column) {
	if t != nil {
		t.columns[c.position].truncatedCount++
	}
}

func (t *ParseStats) addOutOfRange(c *Column) {
	if t != nil {
		t.columns[c.position].OutOfRangeCount++
	}
}

func (t *ParseStats) addUnseen(c *Column, text string) {
	if t != nil {
		t.columns[c.position].UnseenCount++
		t.columns[c.position].addUnseen(text, 1)
	}
}

func (c *columnParseStats) addUnseen(text string, rows int) {
	if c.unseen == nil {
		c.unseen = map[string]int{}
	}
	if len(c.unseen) < maxUnseen || c.unseen[text] > 0 {
		c.unseen[text] += rows
	}
}

func (t *ParseStats) addInvalid(c *Column, at func() cellExample) {
	if t == nil {
		return
	}
	column := &t.columns[c.position]
	if column.InvalidCount++; len(column.invalidExamples) < maxExamples {
		column.invalidExamples = append(column.invalidExamples, at())
	}
}

// Add adds the counts of other, which must belong to the same schema.
func (t *ParseStats) Add(other *ParseStats) {
	for i := range other.columns {
		to, from := &t.columns[i], &other.columns[i]
		to.MissingCount += from.MissingCount
		to.UnseenCount += from.UnseenCount
		to.OutOfRangeCount += from.OutOfRangeCount
		to.excludedCount += from.excludedCount
		to.truncatedCount += from.truncatedCount
		to.InvalidCount += from.InvalidCount
		to.invalidExamples = append(to.invalidExamples, from.invalidExamples[:min(len(from.invalidExamples), maxExamples-len(to.invalidExamples))]...)
		if len(from.unseen) > 0 {
			for _, text := range slices.Sorted(maps.Keys(from.unseen)) {
				to.addUnseen(text, from.unseen[text])
			}
		}
	}
}

// Reset sets every count to zero.
func (t *ParseStats) Reset() { clear(t.columns) }

// Columns returns the counts of each input and target, in file order.
func (t *ParseStats) Columns() []ColumnStats {
	counts := make([]ColumnStats, 0, len(t.columns))
	for i := range t.columns {
		if c := &t.schema.Columns[i]; c.IsInput() || c.Role == Target {
			counts = append(counts, t.columns[i].ColumnStats)
			counts[len(counts)-1].Name = c.Name
		}
	}
	return counts
}

// UnseenValues returns the first 32 distinct texts of a column that training did not
// have, each with its number of rows.
func (t *ParseStats) UnseenValues(c *Column) map[string]int {
	return maps.Clone(t.columns[c.position].unseen)
}

// Notes describes the counts. It omits missing cells in columns that had some in training, because
// the model has learned to handle them.
func (t *ParseStats) Notes() []string {
	var notes, outside []string
	for i := range t.columns {
		c, counts := &t.schema.Columns[i], &t.columns[i]
		note := func(format string, args ...any) {
			notes = append(notes, fmt.Sprintf("column %q: ", c.Name)+fmt.Sprintf(format, args...))
		}
		if counts.MissingCount > 0 && c.MissingCount == 0 && c.Role != Target {
			note("%s, where training had none", phrase.Count(counts.MissingCount, "missing cell"))
		}
		if counts.excludedCount > 0 {
			notes = append(notes, formatExcludedNote(c, counts.excludedCount))
		}
		if counts.truncatedCount > 0 {
			notes = append(notes, formatTruncatedNote(c, counts.truncatedCount))
		}
		if counts.InvalidCount > 0 {
			notes = append(notes, formatInvalidNote(c, counts.InvalidCount, counts.invalidExamples))
		}
		if counts.UnseenCount > 0 && c.Role == Target {
			note("%s with a label that the model never saw: %s; its classes are %s",
				phrase.Count(counts.UnseenCount, "row"), formatCounts(counts.unseen), quoteAll(c.Levels))
		} else if counts.UnseenCount > 0 && c.NGrams {
			note("%s with a value that was absent or too rare in training, read only by its words: %s", phrase.Count(counts.UnseenCount, "row"), formatCounts(counts.unseen))
		} else if counts.UnseenCount > 0 && c.OmitsRareLevels() {
			note("%s with a category that was absent or too rare in training, read as unknown: %s", phrase.Count(counts.UnseenCount, "row"), formatCounts(counts.unseen))
		} else if counts.UnseenCount > 0 {
			note("%s with a category not seen in training, read as unknown: %s", phrase.Count(counts.UnseenCount, "row"), formatCounts(counts.unseen))
		}
		if counts.OutOfRangeCount > 0 {
			outside = append(outside, fmt.Sprintf("%d in %q", counts.OutOfRangeCount, c.Name))
		}
	}
	if len(outside) > 0 {
		notes = append(notes, "values outside the training range: "+strings.Join(outside, ", "))
	}
	return notes
}

func formatInvalidNote(c *Column, count int, cells []cellExample) string {
	return fmt.Sprintf("column %q: %s that %s not a %s, read as missing: %s",
		c.Name, phrase.Count(count, "cell"), conjugateBe(count), c.Kind, formatExamples(cells, count))
}

// formatCounts lists the most frequent texts, each with its count.
func formatCounts(counts map[string]int) string {
	texts := sortByCount(counts)
	shown := texts[:min(len(texts), maxExamples)]
	for i, text := range shown {
		shown[i] = fmt.Sprintf("%s (%d)", quote(text), counts[text])
	}
	if len(shown) < len(texts) {
		return strings.Join(shown, ", ") + " and others"
	}
	return strings.Join(shown, ", ")
}

// sortByCount returns the keys of counts, most frequent first.
func sortByCount(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
}
