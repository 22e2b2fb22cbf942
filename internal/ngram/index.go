package ngram

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// A Vocabulary lists the n-grams that have a token id. It holds no text.
type Vocabulary struct {
	// Characters is the length of the longest character n-gram; 0 is none.
	Characters int `json:"characters,omitempty"`
	// Hashes has a little-endian uint32 for each token.
	Hashes []byte `json:"hashes"`
	// IDF has each token's inverse document frequency, times idfScale.
	IDF []byte `json:"idf"`
}

const idfScale = 16

// TokenCount returns the number of token ids.
func (v *Vocabulary) TokenCount() int { return len(v.IDF) }

// An Index finds the token ids of a Vocabulary. It is safe for concurrent use.
type Index struct {
	vocabulary *Vocabulary
	entries    []indexEntry // open addressing with linear probing; under half full
	shift      int
}

// An indexEntry with the id -1 is unused.
type indexEntry struct {
	hash uint32
	id   int32
}

// NewIndex indexes a valid vocabulary, which must not be modified afterwards.
func NewIndex(v *Vocabulary) *Index {
	size := bits.Len(uint(2*v.TokenCount() + 1))
	x := &Index{vocabulary: v, entries: make([]indexEntry, 1<<size), shift: 32 - size}
	for i := range x.entries {
		x.entries[i].id = -1
	}
	for id := range v.TokenCount() {
		hash := binary.LittleEndian.Uint32(v.Hashes[4*id:])
		*x.findEntry(hash) = indexEntry{hash, int32(id)}
	}
	return x
}

// findEntry returns the entry of hash, or the unused one where it belongs.
func (x *Index) findEntry(hash uint32) *indexEntry {
	for i := int(hash >> x.shift); ; i = (i + 1) & (len(x.entries) - 1) {
		if entry := &x.entries[i]; entry.hash == hash || entry.id < 0 {
			return entry
		}
	}
}

// AppendTokens appends the distinct tokens of text in order of first occurrence, words first. A
// token that occurs n times has the weight (1 + ln n) * idf. The weights of the words and pairs are
// scaled to unit length, and so are those of the character n-grams.
func (t *Tokenizer) AppendTokens(x *Index, text string, ids []int32, weights []float32) ([]int32, []float32) {
	if count := x.vocabulary.TokenCount(); len(t.counts) < count {
		t.counts = make([]int32, count)
	}
	words, characters := t.HashNGrams(text, x.vocabulary.Characters)
	ids, weights = t.appendGroup(x, words, ids, weights)
	return t.appendGroup(x, characters, ids, weights)
}

func (t *Tokenizer) appendGroup(x *Index, hashes []uint32, ids []int32, weights []float32) ([]int32, []float32) {
	firstID, firstWeight, counts := len(ids), len(weights), t.counts
	for _, hash := range hashes {
		if id := x.findEntry(hash).id; id >= 0 {
			if counts[id]++; counts[id] == 1 {
				ids = append(ids, id)
			}
		}
	}
	squares := 0.0
	for _, id := range ids[firstID:] {
		weight := float32(x.vocabulary.IDF[id]) * scaleCount(counts[id])
		weights, counts[id] = append(weights, weight), 0
		squares += float64(weight) * float64(weight) // the product is exact, fused or not
	}
	scale := float32(1 / math.Sqrt(squares))
	for i := firstWeight; i < len(weights); i++ {
		weights[i] *= scale
	}
	return ids, weights
}

// scaleCount returns 1 + ln(count).
func scaleCount(count int32) float32 {
	if int(count) < len(scaledCounts) {
		return scaledCounts[count]
	}
	return float32(1 + math.Log(float64(count)))
}

var scaledCounts = func() (table [32]float32) {
	for count := range table {
		table[count] = float32(1 + math.Log(float64(count)))
	}
	return table
}()
