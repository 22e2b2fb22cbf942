package features

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lamina/lamina/features/internal/cell"
)

// MatchName returns the index of the name that equals name or, failing that, of the only one that
// differs from it just in letter case, Unicode form, spaces, underscores and hyphens. It returns
// -1 if there is none.
func MatchName(name string, names []string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	return newNameIndex(names).find(name)
}

// A nameIndex implements MatchName for repeated lookups.
type nameIndex struct {
	exact      map[string]int
	normalized func() map[string]int
}

func newNameIndex(names []string) nameIndex {
	return nameIndex{
		exact:      indexBy(names, func(name string) string { return name }),
		normalized: sync.OnceValue(func() map[string]int { return indexBy(names, normalizeName) }),
	}
}

func (x nameIndex) find(name string) int {
	if i, ok := x.exact[name]; ok {
		return i
	}
	if i, ok := x.normalized()[normalizeName(name)]; ok {
		return i
	}
	return -1
}

func normalizeName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '_' || r == '-' {
			return -1
		}
		return r
	}, cell.Fold(name))
}

// indexBy maps each key to the item that has it, or to -1 if several do.
func indexBy(items []string, key func(string) string) map[string]int {
	index := make(map[string]int, len(items))
	for i, item := range items {
		k := key(item)
		if _, taken := index[k]; taken {
			i = -1
		}
		index[k] = i
	}
	return index
}

// The entries of Block.Levels that are not indexes.
const (
	MissingLevel = -1
	UnseenLevel  = -2
)

// A levelIndex maps a cell's text to a level.
type levelIndex struct {
	levels     []string
	exact      map[string]int
	isVersion1 bool

	// Most cells match exactly, so the normalized index is built lazily.
	once           sync.Once
	normalized     map[string]int
	isBoolean      bool
	hasDottedCodes bool
}

func newLevelIndex(levels []string, isVersion1 bool) *levelIndex {
	return &levelIndex{levels: levels, isVersion1: isVersion1, exact: indexBy(levels, func(level string) string { return level })}
}

// LevelIndex returns the index of the level that text matches, MissingLevel or UnseenLevel. The
// rule is in docs/columns.md.
func (c *Column) LevelIndex(text string) int32 {
	if i, ok := c.levels.exact[text]; ok {
		return int32(i)
	}
	return c.searchLevel(text)
}

// searchLevel matches text that is not exactly a level. A label like one that training dropped as
// invalid is missing.
func (c *Column) searchLevel(text string) int32 {
	level := c.levels.search(text)
	if level == UnseenLevel && c.Role == Target && c.Reading.acceptsInvalid(new(cell.Parse([]byte(text), cell.Syntax{Extended: true})), []byte(text)) {
		return MissingLevel
	}
	return level
}

// search matches text that has no exact match.
func (x *levelIndex) search(text string) int32 {
	text = cell.Normalize(text)
	if i, ok := x.exact[text]; ok {
		return int32(i)
	}
	missingClass := cell.ClassifyMissing(text)
	if missingClass == cell.Missing {
		return MissingLevel
	}
	x.once.Do(func() {
		x.isBoolean, x.hasDottedCodes = areBooleanTokens(x.levels), hasDottedCodes(x.levels)
		x.normalized = indexBy(x.levels, x.makeKey)
	})
	if i, ok := x.normalized[x.makeKey(text)]; ok && i >= 0 {
		return int32(i)
	}
	if missingClass == cell.MaybeMissing {
		return MissingLevel
	}
	return UnseenLevel
}

func (x *levelIndex) makeKey(text string) string {
	text = cell.Fold(text)
	if value, ok := cell.ParseBool(text); ok && x.isBoolean {
		return formatNumber(value)
	}
	v := cell.Parse([]byte(text), cell.Syntax{Format: cell.Point})
	isCode := !x.isVersion1 && (v.Number <= -minLongInteger || x.hasDottedCodes && v.Number != math.Trunc(v.Number))
	if v.Class != cell.Number || v.Flags&cell.Currencies != 0 || v.Number >= minLongInteger || isCode {
		return text
	}
	return formatNumber(v.Number)
}

func formatNumber(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

// areBooleanTokens reports whether the non-missing texts are all boolean tokens and include both
// values. Two different letters for one value, such as T and Y, indicate ordinary levels.
func areBooleanTokens(texts []string) bool {
	var seen [2]bool
	var letter [2]string
	for _, text := range texts {
		text = cell.Fold(text)
		if cell.ClassifyMissing(text) != cell.Text {
			continue
		}
		value, ok := cell.ParseBool(text)
		if !ok {
			return false
		}
		side := int(value)
		seen[side] = true
		if len(text) == 1 && text > "9" {
			if letter[side] != "" && letter[side] != text {
				return false
			}
			letter[side] = text
		}
	}
	return seen[0] && seen[1]
}
