// Package suggest finds the name that a mistyped word was meant to be.
package suggest

import (
	"fmt"
	"strings"
)

// maxWordLength bounds the quadratic time of editDistance.
const maxWordLength = 128

// Nearest returns the candidate closest to word, or "" if none is close.
// Letter case is ignored and the earlier candidate wins a tie. A candidate is
// close when about a third of its letters differ or, failing that, when one of
// the two contains the other.
func Nearest(word string, candidates []string) string {
	lower := strings.ToLower(word)
	typed := []rune(lower)
	if len(typed) == 0 || len(typed) > maxWordLength {
		return ""
	}
	best, minEdits := "", maxWordLength
	for _, candidate := range candidates {
		name := strings.ToLower(candidate)
		letters := []rune(name)
		if len(letters) > maxWordLength {
			continue
		}
		longer, shorter := max(len(typed), len(letters)), min(len(typed), len(letters))
		edits := editDistance(typed, letters)
		mistyped := edits <= (longer+1)/3
		partial := shorter >= 3 && (strings.Contains(name, lower) || strings.Contains(lower, name))
		if (mistyped || partial) && edits < minEdits {
			best, minEdits = candidate, edits
		}
	}
	return best
}

// DidYouMean returns `; did you mean "x"?` for the end of an error message, or
// "" if no candidate is close.
func DidYouMean(word string, candidates []string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// editDistance counts the insertions, deletions, substitutions and adjacent transpositions that turn a
// into b (the optimal string alignment distance).
func editDistance(a, b []rune) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range b {
			replace := old[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
