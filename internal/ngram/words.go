package ngram

import (
	"iter"
	"unicode"
)

// SplitWords yields the start and end offset of each word in the first MaxBytes of text. As in the
// tokenizer, a punctuation mark, a symbol, or a letter of a script without spaces is a word by itself.
func SplitWords(text string) iter.Seq2[int, int] {
	text = Truncate(text)
	return func(yield func(start, end int) bool) {
		start, first := 0, separatorClass
		for offset, r := range text {
			class := classifyRune(r)
			if class == ignoredClass || continuesWord(first, class) {
				continue
			}
			if first != separatorClass && !yield(start, offset) {
				return
			}
			start, first = offset, class
		}
		if first != separatorClass {
			yield(start, len(text))
		}
	}
}

// IsUnspacedLetter reports whether r is a letter of a script that is written without spaces.
func IsUnspacedLetter(r rune) bool { return unicode.IsLetter(r) && classifyRune(r) == symbolClass }
