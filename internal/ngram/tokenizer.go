package ngram

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

// Limits of the tokenizer.
const (
	MaxBytes      = 1 << 16 // of a text; the rest is ignored
	MaxCharacters = 8       // of a character n-gram
)

// Truncate returns the first MaxBytes of text, without splitting a UTF-8 sequence.
func Truncate[T string | []byte](text T) T {
	if len(text) <= MaxBytes {
		return text
	}
	end := MaxBytes
	for end > MaxBytes-utf8.UTFMax+1 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// A runeClass says how a code point takes part in words.
type runeClass uint8

const (
	separatorClass runeClass = iota
	ignoredClass
	letterClass // continues a run of letters and digits
	markClass   // continues any word
	symbolClass // starts a word: punctuation, a symbol, or a letter of a script without spaces
)

var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
}

func classifyRune(r rune) runeClass {
	const zeroWidthSpace, firstUnspacedLetter = 0x200B, 0x0E01
	switch {
	case unicode.IsLetter(r):
		if r >= firstUnspacedLetter && unicode.In(r, unspacedScripts...) {
			return symbolClass
		}
		return letterClass
	case unicode.IsNumber(r):
		return letterClass
	case unicode.IsSpace(r), unicode.IsControl(r), r == zeroWidthSpace, r == utf8.RuneError:
		return separatorClass
	case r < utf8.RuneSelf:
		return symbolClass
	case unicode.In(r, unicode.Cf, unicode.Variation_Selector):
		return ignoredClass
	case unicode.IsMark(r):
		return markClass
	}
	return symbolClass
}

// A foldedRune is a code point without its case or typographic form.
type foldedRune struct {
	lower rune
	class runeClass
}

func foldRune(r rune) foldedRune {
	switch { // Phones and word processors substitute these as people type.
	case r >= '\u2018' && r <= '\u201B', r == '\u02BC':
		r = '\''
	case r >= '\u201C' && r <= '\u201F':
		r = '"'
	case r >= '\u2010' && r <= '\u2015', r == '\u2212':
		r = '-'
	}
	return foldedRune{unicode.ToLower(unicode.ToUpper(r)), classifyRune(r)}
}

var foldedASCII = func() (table [utf8.RuneSelf]foldedRune) {
	for r := range table {
		table[r] = foldRune(rune(r))
	}
	return table
}()

// continuesWord reports whether a code point of class next extends a word that starts with class first.
func continuesWord(first, next runeClass) bool {
	return first != separatorClass && (next == markClass || next == letterClass && first == letterClass)
}

// A Tokenizer holds the buffers for one text at a time. The zero value is ready to use.
type Tokenizer struct {
	decomposed []byte
	runes      []rune // normalized, with one space at each end and for each run of separators
	classes    []runeClass
	hashes     []uint32
	counts     []int32 // by token id; all zero between calls
}

func (t *Tokenizer) normalize(text string) {
	t.decomposed = decompose(t.decomposed[:0], Truncate(text))
	runes, classes := append(t.runes[:0], ' '), append(t.classes[:0], separatorClass)
	t.decomposed = append(t.decomposed, ' ')
	for _, r := range string(t.decomposed) {
		var folded foldedRune
		if r < utf8.RuneSelf {
			folded = foldedASCII[r]
		} else {
			folded = foldRune(r)
		}
		switch class := folded.class; {
		case class == ignoredClass:
		case class != separatorClass:
			runes, classes = append(runes, folded.lower), append(classes, class)
		case runes[len(runes)-1] != ' ':
			runes, classes = append(runes, ' '), append(classes, class)
		}
	}
	t.runes, t.classes = runes, classes
}

// The initial hash states.
const (
	wordSeed      = 1 << 32
	pairSeed      = 2 << 32
	characterSeed = 3 << 32
)

// extendHash adds a value to a hash state, whose top 32 bits are the hash.
func extendHash(state uint64, value uint32) uint64 {
	return (state + uint64(value)) * 0x9E3779B97F4A7C15
}

func hashPair(first, second uint32) uint32 {
	return uint32(extendHash(extendHash(pairSeed, first), second) >> 32)
}

// HashNGrams returns a hash for each word and pair of adjacent words, and for each run of 2 to
// maxCharacters code points. The results are valid until the next call.
func (t *Tokenizer) HashNGrams(text string, maxCharacters int) (words, characters []uint32) {
	t.normalize(text)
	t.hashes = t.appendWordHashes(t.hashes[:0])
	wordCount := len(t.hashes)
	t.hashes = t.appendCharacterHashes(t.hashes, maxCharacters)
	return t.hashes[:wordCount], t.hashes[wordCount:]
}

// appendWordHashes also pairs the first and last words with the hash 0, so an empty text has one pair.
func (t *Tokenizer) appendWordHashes(hashes []uint32) []uint32 {
	previous := uint32(0)
	for i := 0; i < len(t.runes); {
		first, state := t.classes[i], extendHash(wordSeed, uint32(t.runes[i]))
		if i++; first == separatorClass {
			continue
		}
		for ; continuesWord(first, t.classes[i]); i++ {
			state = extendHash(state, uint32(t.runes[i]))
		}
		word := uint32(state >> 32)
		hashes, previous = append(hashes, word, hashPair(previous, word)), word
	}
	return append(hashes, hashPair(previous, 0))
}

// appendCharacterHashes covers the n-grams that have a space at most as their first and last code point.
func (t *Tokenizer) appendCharacterHashes(hashes []uint32, maxCharacters int) []uint32 {
	if maxCharacters < 2 {
		return hashes
	}
	hashes = slices.Grow(hashes, len(t.runes)*(maxCharacters-1))
	for start, first := range t.runes {
		state := extendHash(characterSeed, uint32(first))
		for _, r := range t.runes[start+1 : min(start+maxCharacters, len(t.runes))] {
			state = extendHash(state, uint32(r))
			if hashes = append(hashes, uint32(state>>32)); r == ' ' {
				break
			}
		}
	}
	return hashes
}
