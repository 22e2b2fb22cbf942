// Package ngram converts text to TF-IDF weights of hashed word and character n-grams.
// docs/model-format.md specifies it, and stored models depend on every detail.
//
// tokenizer.go and index.go import only the standard library, so that the Go export can embed them.
package ngram

import (
	"sync"

	"golang.org/x/text/unicode/norm"
)

// decompose appends the NFKD form of text to dst.
func decompose(dst []byte, text string) []byte { return norm.NFKD.AppendString(dst, text) }

// Tokenizers pools values of type *Tokenizer, so that callers reuse their buffers.
var Tokenizers = sync.Pool{New: func() any { return new(Tokenizer) }}

// HashText returns a hash of the normalized text, so that texts with the same n-grams count as equal.
func HashText(text string) (hash uint64) {
	t := Tokenizers.Get().(*Tokenizer)
	defer Tokenizers.Put(t)
	t.normalize(text)
	for _, r := range t.runes {
		hash = extendHash(hash^hash>>32, uint32(r))
	}
	return hash
}
