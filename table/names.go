package table

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
)

// NormalizeNames makes column names distinct and non-empty. Whitespace around a name is removed, and a line break within it becomes a
// space. An empty name becomes c1, c2, ... by position, and a repeated one gains _2, _3, ...
// The notes report what was renamed.
func NormalizeNames(header []string) (names, notes []string) {
	names = make([]string, len(header))
	taken := make(map[string]bool, len(header))
	for i, name := range header {
		name = strings.TrimFunc(name, isWhitespace)
		if strings.ContainsAny(name, "\r\n\v") {
			name = strings.Join(strings.Fields(name), " ")
		}
		names[i] = name
		taken[name] = true
	}
	var renamed []string
	uses := make(map[string]int, len(header))
	for i, name := range names {
		if name != "" && uses[name] == 0 {
			uses[name] = 1
			continue
		}
		base := name
		if base == "" {
			base = positionalName(i)
		}
		for names[i] = base; taken[names[i]]; {
			uses[base] = max(uses[base], 1) + 1
			names[i] = base + "_" + strconv.Itoa(uses[base])
		}
		taken[names[i]] = true
		renamed = append(renamed, fmt.Sprintf("column %d is %q", i+1, names[i]))
	}
	if len(renamed) > 0 {
		notes = []string{"named " + phrase.Count(len(renamed), "column") + " whose name was empty or repeated: " + phrase.List(renamed)}
	}
	return names, notes
}

func positionalName(column int) string { return "c" + strconv.Itoa(column+1) }

func newColumnLimitError(name string) error {
	return errs.Inputf(errs.LimitExceeded, "%s has more than %d columns, which is the limit", name, MaxColumns)
}

// quotePrefix quotes text for a message, truncated if it is long.
func quotePrefix(text string) string {
	if runes := []rune(text); len(runes) > 40 {
		text = string(runes[:40]) + "…"
	}
	return strconv.Quote(text)
}
