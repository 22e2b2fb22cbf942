package deploy

import (
	"slices"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/postprocess"
)

// Key turns one cell into a code, once for all members.
//
// For a category, the code is the level's index, or one of the two that follow the
// levels: Missing, then Other. For a number, it is the index in Values, or Other.
type Key struct {
	Column *features.Column // of a category; nil for a number
	Slot   int
	Values []float64 // every member's frequent values, ascending
}

// MissingCode is the code of a category's empty cell.
func (k *Key) MissingCode() int { return len(k.Column.Levels) }

// UnknownCode is the last code, for a cell that matches nothing.
func (k *Key) UnknownCode() int {
	if k.Column == nil {
		return len(k.Values)
	}
	return k.MissingCode() + 1
}

// Code returns the code of a category's cell, as prediction reads it.
func (k *Key) Code(text string) int {
	switch level := k.Column.LevelIndex(text); level {
	case features.MissingLevel:
		return k.MissingCode()
	case features.UnseenLevel:
		return k.UnknownCode()
	default:
		return int(level)
	}
}

const commonTokens = `|?|n/a|#n/a|null|nan|NaN|<na>|\n|na|n.a.|none|nil|nat|NaT|missing|unknown|undefined|-|--|–|—|.|..|` +
	`yes|y|true|t|on|1|1.0|no|n|false|f|off|0|0.0`

// ListTokens lists the texts that an export matches exactly: a category's levels, then the common
// missing-value and boolean tokens that this column recognizes.
func (k *Key) ListTokens() []string {
	tokens := slices.Clone(k.Column.Levels)
	for word := range strings.SplitSeq(commonTokens, "|") {
		capital := min(1, len(word))
		forms := []string{word, strings.ToUpper(word)}
		if word < "\x80" {
			forms = append(forms, strings.ToUpper(word[:capital])+word[capital:])
		}
		for _, form := range forms {
			if k.Code(form) != k.UnknownCode() && !slices.Contains(tokens, form) {
				tokens = append(tokens, form)
			}
		}
	}
	return tokens
}

// keySet holds the keys that some member reads.
type keySet struct {
	list  []Key
	index map[source]int
}

// source is a slot of a block's numbers or levels.
type source struct {
	number bool
	slot   int
}

func sourceOf(input *features.CategoryInput) source { return source{len(input.Values) > 0, input.Slot} }

func newKeySet(d *lamina.Description) *keySet {
	columns := slices.DeleteFunc(d.Schema.Inputs(), func(c *features.Column) bool { return c.Kind != features.Category })
	s := &keySet{index: map[source]int{}}
	var inputs []features.CategoryInput
	for _, member := range d.Members {
		inputs = append(inputs, slices.Concat(member.Encoder.Categories, member.Encoder.Codes)...)
	}
	for _, f := range d.Fallbacks {
		if f.Weights != nil && f.Condition != postprocess.Later {
			inputs = append(inputs, features.CategoryInput{Slot: f.Slot, Values: f.Known})
		}
	}
	for _, input := range inputs {
		from := sourceOf(&input)
		if _, known := s.index[from]; !known {
			s.index[from], s.list = len(s.list), append(s.list, Key{Slot: input.Slot})
		}
		if key := &s.list[s.index[from]]; from.number {
			key.Values = append(key.Values, input.Values...)
			slices.Sort(key.Values)
			key.Values = slices.Compact(key.Values)
		} else {
			key.Column = columns[input.Slot]
		}
	}
	return s
}

// lookup joins a member's input to its key. The table has a row for each of the input's ids.
func (s *keySet) lookup(input *features.CategoryInput, table []float32, width int) Lookup {
	l := Lookup{Key: s.index[sourceOf(input)], Width: width, Table: slices.Concat(table, make([]float32, width))}
	if key := &s.list[l.Key]; key.Column != nil {
		l.Rows = append(slices.Clone(input.IDs), input.MissingID, input.UnseenID)
	} else {
		l.Rows = slices.Repeat([]int32{-1}, key.UnknownCode()+1)
		for id, value := range input.Values {
			code, _ := slices.BinarySearch(key.Values, value)
			l.Rows[code] = int32(id)
		}
	}
	for code, id := range l.Rows {
		if id < 0 {
			l.Rows[code] = int32(input.LevelCount)
		}
	}
	return l
}

// markNewCodes returns the key of a fallback's id, and whether each of its codes is a new entity.
func (s *keySet) markNewCodes(f *postprocess.Fallback) (keyIndex int, isNew []bool) {
	keyIndex = s.index[source{f.Condition == postprocess.NewNumber, f.Slot}]
	key := &s.list[keyIndex]
	isNew = slices.Repeat([]bool{true}, key.UnknownCode()+1)
	if key.Column != nil {
		clear(isNew[:key.MissingCode()])
	}
	for _, value := range f.Known {
		code, _ := slices.BinarySearch(key.Values, value)
		isNew[code] = false
	}
	return keyIndex, isNew
}
