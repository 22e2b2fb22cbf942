package features

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/table"
)

// A dictionary assigns ids to the distinct texts of a column. The ids depend on worker scheduling,
// so they must be remapped before use.
type dictionary struct {
	limit int

	mu        sync.Mutex
	ids       map[string]int32
	cache     []cacheEntry // its length is a power of two
	texts     []string
	counts    []int
	byteCount int
	full      bool // the column exceeded limit or MaxLevelBytes
}

func newDictionary(limit int) *dictionary {
	return &dictionary{limit: limit, ids: map[string]int32{}, cache: make([]cacheEntry, 16)}
}

// add writes the id of each of the given rows to dst[row*stride].
func (d *dictionary) add(column *table.Column, rows []int32, dst []float64, stride int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.full {
		return
	}
	for _, row := range rows {
		text := column.Text(int(row))
		key, short := makeTextKey(text)
		slot := &d.cache[key.hash()&uint64(len(d.cache)-1)]
		id := slot.id
		if !short || slot.key != key {
			if id = d.intern(text); d.full {
				return
			}
			*slot = cacheEntry{key, id}
		}
		d.counts[id]++
		dst[int(row)*stride] = float64(id)
	}
}

// intern returns the id of text, adding it if it is new. It sets d.full if there is no capacity.
func (d *dictionary) intern(text []byte) int32 {
	if id, known := d.ids[string(text)]; known {
		return id
	}
	if d.byteCount += len(text); len(d.texts) == d.limit || d.byteCount > MaxLevelBytes {
		// Keep a few texts, from which the column's kind can still be inferred.
		d.full, d.ids, d.cache = true, nil, nil
		kept := min(len(d.texts), 256)
		d.texts, d.counts = slices.Clone(d.texts[:kept]), slices.Clone(d.counts[:kept])
		return 0
	}
	id := int32(len(d.texts))
	d.texts, d.counts = append(d.texts, string(text)), append(d.counts, 0)
	d.ids[d.texts[id]] = id
	if len(d.cache) < min(8*len(d.texts), maxCacheEntries) {
		d.cache = make([]cacheEntry, 2*len(d.cache))
	}
	return id
}

// A cacheEntry belongs to the direct-mapped cache in front of a dictionary's map. Map lookups took
// a quarter of the time of reading a table.
type cacheEntry struct {
	key textKey
	id  int32
}

const maxCacheEntries = 1 << 13

// A textKey encodes a text of up to 16 bytes without loss. No text has the zero key.
type textKey struct {
	head, tail uint64 // these overlap in a shorter text
	size       uint32
}

func makeTextKey(text []byte) (key textKey, short bool) {
	switch n := len(text); {
	case n > 16:
		return key, false
	case n >= 8:
		key.head, key.tail = binary.LittleEndian.Uint64(text), binary.LittleEndian.Uint64(text[n-8:])
	case n >= 4:
		key.head, key.tail = uint64(binary.LittleEndian.Uint32(text)), uint64(binary.LittleEndian.Uint32(text[n-4:]))
	case n > 0:
		key.head = uint64(text[0]) | uint64(text[n/2])<<8 | uint64(text[n-1])<<16
	}
	key.size = uint32(len(text)) + 1
	return key, true
}

func (k textKey) hash() uint64 { return mix(k.head*0x2545f4914f6cdd1d, k.tail) }

// computeStats returns the statistics that parsing each cell would give.
func (d *dictionary) computeStats(syntax cell.Syntax) cellStats {
	var c cellStats
	var text []byte
	for id, variant := range d.texts {
		text = append(text[:0], variant...)
		v := cell.Parse(text, syntax)
		c.addCell(&v, text, d.counts[id])
	}
	return c
}

// A levelGroup lists the ids of the variants of one level, most frequent first.
type levelGroup struct {
	ids      []int
	rowCount int
}

// A levelSet is a dictionary whose variants are merged and sorted.
type levelSet struct {
	names        []string
	counts       []int
	remap        []int32  // from a dictionary id to an index in names, or MissingLevel
	merged       []string // a description of each merged variant
	missingCount int
}

// buildLevels merges the texts that share a key, unless their letter case is significant. Texts
// for which isMissing is true map to MissingLevel.
func (d *dictionary) buildLevels(isMissing func(string) bool, key func(string) string, isVersion1 bool) levelSet {
	result := levelSet{remap: make([]int32, len(d.texts))}
	groups := map[string][]int{}
	for id, text := range d.texts {
		if isMissing(text) {
			result.remap[id] = MissingLevel
			result.missingCount += d.counts[id]
		} else {
			k := key(text)
			groups[k] = append(groups[k], id)
		}
	}
	all, maxSymbolLength := make([]levelGroup, 0, len(groups)), 2
	if !isVersion1 && d.hasCaseSensitiveCodes(groups) {
		maxSymbolLength = maxCaseSensitiveLength
	}
	for _, ids := range groups {
		all = append(all, d.splitByCase(ids, maxSymbolLength)...)
	}
	slices.SortFunc(all, func(a, b levelGroup) int { return strings.Compare(d.texts[a.ids[0]], d.texts[b.ids[0]]) })
	for i, l := range all {
		name := d.texts[l.ids[0]]
		result.names, result.counts = append(result.names, name), append(result.counts, l.rowCount)
		for _, id := range l.ids {
			if result.remap[id] = int32(i); id != l.ids[0] {
				result.merged = append(result.merged, quote(d.texts[id])+" as "+quote(name))
			}
		}
	}
	return result
}

const maxCaseSensitiveLength = 4

// hasCaseSensitiveCodes reports whether three groups of variants have a short text with only inner
// capitals (hAd beside had). No typist or change of case gives so many.
func (d *dictionary) hasCaseSensitiveCodes(groups map[string][]int) bool {
	count := 0
	for _, ids := range groups {
		if len(ids) > 1 && slices.ContainsFunc(ids, func(id int) bool {
			first, _ := utf8.DecodeRuneInString(d.texts[id])
			return d.counts[id] > 2 && unicode.IsLower(first) && utf8.RuneCountInString(d.texts[id]) <= maxCaseSensitiveLength && !hasRegularCase(d.texts[id])
		}) {
			count++
		}
	}
	return count >= 3
}

// splitByCase returns the levels among texts that share a key: usually one.
func (d *dictionary) splitByCase(ids []int, maxSymbolLength int) []levelGroup {
	if len(ids) == 1 {
		return []levelGroup{{ids, d.counts[ids[0]]}}
	}
	slices.SortFunc(ids, func(a, b int) int {
		return cmp.Or(d.counts[b]-d.counts[a], strings.Compare(d.texts[a], d.texts[b]))
	})
	merged, byCase := levelGroup{ids: ids}, map[string]levelGroup{}
	for _, id := range ids {
		normalized := cell.Normalize(d.texts[id])
		merged.rowCount += d.counts[id]
		byCase[normalized] = levelGroup{append(byCase[normalized].ids, id), byCase[normalized].rowCount + d.counts[id]}
	}
	if isCaseSignificant(byCase, merged.rowCount, maxSymbolLength) && !areBooleanTokens(d.texts) {
		return slices.Collect(maps.Values(byCase))
	}
	return []levelGroup{merged}
}

// isCaseSignificant reports whether texts that differ only in case are distinct levels. They are
// if two have irregular case (aB3x and Ab3X), or if they are symbols of up to maxSymbolLength letters and the
// rarer is too frequent to be a typo (mW and MW).
func isCaseSignificant(byCase map[string]levelGroup, rows, maxSymbolLength int) bool {
	irregular, maxCount, symbol := 0, 0, true
	for text, l := range byCase {
		maxCount = max(maxCount, l.rowCount)
		symbol = symbol && utf8.RuneCountInString(text) <= maxSymbolLength && strings.ContainsFunc(text, unicode.IsLetter)
		if !hasRegularCase(text) {
			irregular++
		}
	}
	others := rows - maxCount
	return irregular > 1 || symbol && 50*others >= maxCount && (others > 1 || maxCount <= 2)
}

// hasRegularCase reports whether each word of text is lowercase, uppercase or capitalized.
func hasRegularCase(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		_, size := utf8.DecodeRuneInString(word)
		if word != strings.ToUpper(word) && word[size:] != strings.ToLower(word[size:]) {
			return false
		}
	}
	return true
}

// newMergeKey returns the function whose result identifies a level. Numbers merge by value only if
// amounts is true: as codes, 007 and 7, or 1.1 and 1.10, are distinct.
func (d *dictionary) newMergeKey(amounts bool, s cell.Format) func(string) string {
	isBoolean := areBooleanTokens(d.texts)
	return func(text string) string {
		folded := cell.Fold(text)
		if v, ok := cell.ParseBool(folded); ok && isBoolean {
			return formatNumber(v)
		}
		v := cell.Parse([]byte(folded), cell.Syntax{Format: s})
		integerWithPoint := v.Number == math.Trunc(v.Number) && strings.HasSuffix(folded, ".0") && folded[0] != '0'
		if v.Class == cell.Number && v.Flags&cell.LeadingZero == 0 && math.Abs(v.Number) < minLongInteger && (amounts || integerWithPoint) {
			return formatNumber(v.Number)
		}
		return folded
	}
}

func isMissing(text string) bool { return cell.ClassifyMissing(text) == cell.Missing }

// countSingletons returns the number of levels that occur in exactly one row.
func (l *levelSet) countSingletons() int {
	n := 0
	for _, count := range l.counts {
		if count == 1 {
			n++
		}
	}
	return n
}
