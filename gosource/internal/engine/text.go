package engine

import (
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/lamina/lamina/internal/ngram"
)

// textModel holds the members' embedding bags.
type textModel struct {
	missingTexts []string
	bags         [][]bag // for each member
	scratch      sync.Pool
}

// bag sums rows of a table, by the weights of a text's tokens.
type bag struct {
	slot, width int
	index       *ngram.Index
	table       []float32
}

type textScratch struct {
	tokenizer ngram.Tokenizer
	ids       []int32
	weights   []float32
}

// loadText reads what follows a model in r, and connects it to the model.
func loadText(m *model, r *reader) *model {
	unicodeForms = r.unicodeForms()
	t := &textModel{missingTexts: list(r, r.string), bags: list(r, func() []bag { return list(r, r.bag) })}
	for i := range m.members {
		m.members[i].appendBags = func(x []float32, texts []string) []float32 { return t.appendBags(x, t.bags[i], texts) }
	}
	return m
}

func (r *reader) bag() bag {
	return bag{r.int(), r.int(), ngram.NewIndex(&ngram.Vocabulary{Characters: r.int(), Hashes: []byte(r.string()), IDF: []byte(r.string())}), r.floats()}
}

func (t *textModel) appendBags(x []float32, bags []bag, texts []string) []float32 {
	s, _ := t.scratch.Get().(*textScratch)
	if s == nil {
		s = new(textScratch)
	}
	defer t.scratch.Put(s)
	for _, b := range bags {
		text := texts[b.slot]
		if slices.Contains(t.missingTexts, text) {
			text = ""
		}
		s.ids, s.weights = s.tokenizer.AppendTokens(b.index, text, s.ids[:0], s.weights[:0])
		x = append(x, make([]float32, b.width)...)
		sums := x[len(x)-b.width:]
		for k, id := range s.ids {
			for j, value := range b.table[int(id)*b.width:][:len(sums)] {
				sums[j] += s.weights[k] * value
			}
		}
	}
	return x
}

// unicodeForms has the tables of NFKD, which the standard library lacks.
var unicodeForms formTables

type formTables struct {
	decompositions   map[rune]string // but not of Hangul syllables
	combiningClasses map[rune]int
}

func (r *reader) unicodeForms() formTables {
	tables := formTables{map[rune]string{}, map[rune]int{}}
	for _, key := range r.string() {
		tables.decompositions[key] = r.string()
	}
	for _, key := range r.string() {
		tables.combiningClasses[key] = r.int()
	}
	return tables
}

// The Hangul syllables are each lead consonant with each vowel and each tail, of which the first is none.
const firstSyllable, lastSyllable, firstLead, firstVowel, noTail, vowelCount, tailCount = 0xAC00, 0xD7A3, 0x1100, 0x1161, 0x11A7, 21, 28

// decompose appends the NFKD form of text to dst.
func decompose(dst []byte, text string) []byte {
	var marks []rune // the current run of non-starters
	flush := func() {
		slices.SortStableFunc(marks, func(a, b rune) int { return unicodeForms.combiningClasses[a] - unicodeForms.combiningClasses[b] })
		dst, marks = append(dst, string(marks)...), marks[:0]
	}
	put := func(r rune) {
		if r >= utf8.RuneSelf && unicodeForms.combiningClasses[r] != 0 {
			marks = append(marks, r)
			return
		}
		if len(marks) > 0 {
			flush()
		}
		dst = utf8.AppendRune(dst, r)
	}
	for _, r := range text {
		switch index := r - firstSyllable; {
		case index >= 0 && r <= lastSyllable:
			put(firstLead + index/tailCount/vowelCount)
			if put(firstVowel + index/tailCount%vowelCount); index%tailCount != 0 {
				put(noTail + index%tailCount)
			}
		case r < utf8.RuneSelf || unicodeForms.decompositions[r] == "":
			put(r)
		default:
			for _, part := range unicodeForms.decompositions[r] {
				put(part)
			}
		}
	}
	flush()
	return dst
}
