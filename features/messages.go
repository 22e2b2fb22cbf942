package features

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/table"
)

// A location is the position of a cell in its source. The zero value is unknown.
type location struct {
	description string // such as "houses.csv, line 12"
	row         int    // the number in description, or 0
}

func locateRow(c *table.Chunk, row int) location {
	if row < len(c.Origin.Positions) {
		return location{c.Where(row), c.Origin.Positions[row]}
	}
	return location{c.Where(row), c.Origin.Before + row + 1}
}

// newCellError returns an input error for a cell of the named column.
func newCellError(code errs.Code, at location, column, format string, args ...any) error {
	if at.description != "" {
		at.description += ", "
	}
	return errs.Inputf(code, "%scolumn %q: "+format, append([]any{at.description, column}, args...)...).WithColumn(column).WithRow(at.row)
}

// newColumnError returns an input error for a column. source may be empty.
func newColumnError(source, column, format string, args ...any) error {
	return newCellError(errs.InvalidValue, location{description: source}, column, format, args...)
}

// formatTypeSetting returns the marked setting (see package errs) that gives a column a type.
func formatTypeSetting(name string, kind Kind) string {
	return fmt.Sprintf("`types: {%s: %s}`", strings.ReplaceAll(strconv.Quote(name), "`", `\x60`), kind)
}

// A cellExample is a cell to show in a message.
type cellExample struct {
	location location
	text     string
}

func newCellExample(c *table.Chunk, column, row int) cellExample {
	return cellExample{locateRow(c, row), string(c.Columns[column].Text(row))}
}

func (e cellExample) String() string {
	return fmt.Sprintf("%s (%s)", quote(e.text), e.location.description)
}

// maxExamples is the maximum number of cells that a message lists.
const maxExamples = 5

// formatExamples lists examples, which are the first of totalCount cells.
func formatExamples(examples []cellExample, totalCount int) string {
	texts := make([]string, len(examples))
	for i, e := range examples {
		texts[i] = e.String()
	}
	if totalCount > len(examples) {
		return fmt.Sprintf("%s and %d more", strings.Join(texts, ", "), totalCount-len(examples))
	}
	return strings.Join(texts, ", ")
}

// quote truncates and quotes text, escaping unprintable characters.
func quote(text string) string {
	const maxRunes = 40
	if prefix := fmt.Sprintf("%.*s", maxRunes, text); len(prefix) < len(text) {
		text = prefix + "…"
	}
	return strconv.Quote(text)
}

func quoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return phrase.List(quoted)
}

// conjugateBe returns the verb for a subject of count items.
func conjugateBe(count int) string {
	if count == 1 {
		return "is"
	}
	return "are"
}
