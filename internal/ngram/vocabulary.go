package ngram

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// IsValid reports whether the vocabulary can be indexed.
func (v *Vocabulary) IsValid() bool {
	return v.Characters >= 0 && v.Characters <= MaxCharacters && len(v.IDF) > 0 && len(v.Hashes) == 4*len(v.IDF) && !slices.Contains(v.IDF, 0)
}

// Frequencies has the document frequency of the n-grams that occur in at least two texts.
type Frequencies struct {
	maxCharacters, textCount int
	nGrams                   []nGramCount // most frequent first
}

type nGramCount struct {
	hash            uint32
	count, lastText int32 // lastText counts from 1
}

// maxCountedNGrams bounds the memory of CountNGrams to about 40 MB.
const maxCountedNGrams = 1 << 20

// CountNGrams counts the texts that contain each of the first maxCountedNGrams distinct n-grams.
func CountNGrams(texts []string, maxCharacters int) *Frequencies {
	var tokenizer Tokenizer
	table := countTable{entries: make([]nGramCount, 1<<10), shift: 32 - 10}
	for i, text := range texts {
		tokenizer.HashNGrams(text, maxCharacters)
		for _, hash := range tokenizer.hashes {
			table.add(hash, int32(i+1))
		}
	}
	nGrams := slices.Clone(slices.DeleteFunc(table.entries, func(n nGramCount) bool { return n.count < 2 }))
	slices.SortFunc(nGrams, func(a, b nGramCount) int { return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.hash, b.hash)) })
	return &Frequencies{maxCharacters, len(texts), nGrams}
}

// A countTable is a hash table with linear probing. Unlike a map, it does not hash its keys again.
type countTable struct {
	entries          []nGramCount
	shift, usedCount int
}

func (t *countTable) findEntry(hash uint32) *nGramCount {
	for i := int(hash >> t.shift); ; i = (i + 1) & (len(t.entries) - 1) {
		if entry := &t.entries[i]; entry.hash == hash || entry.count == 0 {
			return entry
		}
	}
}

func (t *countTable) add(hash uint32, text int32) {
	entry := t.findEntry(hash)
	if entry.lastText == text || entry.count == 0 && t.usedCount == maxCountedNGrams {
		return
	}
	if *entry = (nGramCount{hash, entry.count + 1, text}); entry.count > 1 {
		return
	}
	if t.usedCount++; 2*t.usedCount > len(t.entries) {
		previous := t.entries
		t.entries, t.shift = make([]nGramCount, 2*len(previous)), t.shift-1
		for _, n := range previous {
			if n.count > 0 {
				*t.findEntry(n.hash) = n
			}
		}
	}
}

// SelectVocabulary returns the maxTokens most frequent n-grams of those in at least minCount texts.
// If there are none, it has only the token of an empty text.
func (f *Frequencies) SelectVocabulary(minCount, maxTokens int) Vocabulary {
	v := Vocabulary{Characters: f.maxCharacters}
	for _, n := range f.nGrams[:min(len(f.nGrams), maxTokens)] {
		if int(n.count) < minCount {
			break
		}
		idf := 1 + math.Log(float64(1+f.textCount)/float64(1+n.count))
		v.Hashes, v.IDF = binary.LittleEndian.AppendUint32(v.Hashes, n.hash), append(v.IDF, byte(min(math.Round(idfScale*idf), math.MaxUint8)))
	}
	if v.IDF == nil {
		v.Hashes, v.IDF = binary.LittleEndian.AppendUint32(nil, hashPair(0, 0)), []byte{idfScale}
	}
	return v
}
