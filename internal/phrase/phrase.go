// Package phrase formats the recurring parts of messages.
package phrase

import (
	"fmt"
	"strconv"
	"strings"
)

// List joins the first few items for a message, and counts the rest.
func List(items []string) string {
	const maxShown = 5
	if len(items) <= maxShown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxShown], ", "), len(items)-maxShown)
}

// Count puts a number before a noun, which it makes plural if need be.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
