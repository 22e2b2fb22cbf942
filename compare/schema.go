package compare

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/postprocess"
)

// Change is a difference between the models in what a column is or holds.
type Change struct {
	Column string `json:"column"`
	Change string `json:"change"`
	// Breaking is set if a client of the old model may have to change.
	Breaking bool `json:"breaking"`
}

// describeRole returns "an input", "a target" or "" for c, which may be nil.
func describeRole(c *features.Column) string {
	switch {
	case c != nil && c.IsInput():
		return "an input"
	case c != nil && c.Role == features.Target:
		return "a target"
	}
	return ""
}

func diffSchemas(older, newer *features.Schema) []Change {
	changes, matched := []Change{}, map[*features.Column]bool{}
	compare := func(name string, oldColumn, newColumn *features.Column) {
		add := func(breaking bool, format string, args ...any) {
			changes = append(changes, Change{name, fmt.Sprintf(format, args...), breaking})
		}
		switch {
		case describeRole(oldColumn) == "" && describeRole(newColumn) == "":
		case describeRole(newColumn) == "":
			add(!oldColumn.IsInput(), "no longer %s", describeRole(oldColumn))
		case describeRole(oldColumn) != describeRole(newColumn):
			add(describeRole(oldColumn) != "" || newColumn.IsInput(), "now %s", describeRole(newColumn))
		case oldColumn.Kind != newColumn.Kind:
			add(true, "changed from %s to %s", oldColumn.Kind, newColumn.Kind)
		case oldColumn.Shape != newColumn.Shape:
			add(false, "height, width and channels changed from %v to %v", oldColumn.Shape, newColumn.Shape)
		default:
			noun := map[bool]string{true: "level", false: "label"}[newColumn.IsInput()]
			if gained := findAbsentLevels(oldColumn, newColumn); len(gained) > 0 {
				add(!newColumn.IsInput(), "gained %s: %s", phrase.Count(len(gained), noun), phrase.List(gained))
			}
			if lost := findAbsentLevels(newColumn, oldColumn); len(lost) > 0 {
				add(!newColumn.IsInput(), "lost %s: %s", phrase.Count(len(lost), noun), phrase.List(lost))
			}
		}
	}
	for i := range older.Columns {
		oldColumn := &older.Columns[i]
		newColumn := newer.Column(oldColumn.Name)
		matched[newColumn] = true
		compare(oldColumn.Name, oldColumn, newColumn)
	}
	for i := range newer.Columns {
		if newColumn := &newer.Columns[i]; !matched[newColumn] {
			compare(newColumn.Name, nil, newColumn)
		}
	}
	return changes
}

// findAbsentLevels returns the levels of other that c does not have. Labels must match exactly, while
// inputs match after normalization.
func findAbsentLevels(c, other *features.Column) []string {
	return slices.DeleteFunc(slices.Clone(other.Levels), func(level string) bool {
		index := c.LevelIndex(level)
		return index >= 0 && (c.IsInput() || c.Levels[index] == level)
	})
}

// FindIncompatibilities lists the reasons why a client of older would fail with newer: an input
// that it does not send, an input whose values are no longer accepted, or a lost target.
func FindIncompatibilities(older, newer *lamina.Model) []string {
	return append(findInputChanges(older, newer), findLostTargets(older, newer)...)
}

func findInputChanges(older, newer *lamina.Model) (reasons []string) {
	var added []string
	for _, input := range newer.Schema.Inputs() {
		switch old := older.Schema.Column(input.Name); {
		case old == nil || !old.IsInput():
			added = append(added, strconv.Quote(input.Name))
		case old.Kind == features.Vector && input.Kind == features.Vector && old.Length != input.Length:
			reasons = append(reasons, fmt.Sprintf("its input %q changed from %d to %d elements", input.Name, old.Length, input.Length))
		case old.Kind != input.Kind && (input.Kind != features.Category && input.Kind != features.Text || old.Kind == features.Image): // A category or a text accepts any cell.
			reasons = append(reasons, fmt.Sprintf("its input %q changed from %s to %s", input.Name, old.Kind, input.Kind))
		}
	}
	if added != nil {
		reasons = append(reasons, fmt.Sprintf("it needs %s that the old one does not: %s", phrase.Count(len(added), "input"), phrase.List(added)))
	}
	return reasons
}

func findLostTargets(older, newer *lamina.Model) (reasons []string) {
	for i := range older.Heads {
		if findHead(newer, &older.Heads[i]) < 0 {
			reasons = append(reasons, fmt.Sprintf("it no longer predicts %q as the old one does", older.Heads[i].Target))
		}
	}
	return reasons
}

// findHead returns the index of the model's head with the same target and task as old, or -1.
func findHead(model *lamina.Model, old *postprocess.Head) int {
	return slices.IndexFunc(model.Heads, func(h postprocess.Head) bool {
		return h.Target == old.Target && (h.Classes == nil) == (old.Classes == nil)
	})
}
