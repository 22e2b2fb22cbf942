package features

import (
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/lamina/lamina/internal/ngram"
)

// The thresholds that tell text from categories and identifiers. docs/text.md gives the rules.
const (
	// A cell's length is in the terms that countTerms finds.
	minPhraseLength, minProseLength = 1.8, 5
	// Codes have few words with letters, and few that recur in other cells.
	minLetteredFraction, minSharedFraction = 0.4, 0.2
	// With fewer levels than this, a category has enough rows to learn each.
	minNGramLevels = 24

	maxProfileTexts, maxProfileBytes = 4096, 1024
)

// countTerms counts the parts of text between spaces and list separators. A letter of a script
// without spaces counts as half.
func countTerms(text string) (count float64) {
	isInTerm := false
	for _, r := range text[:min(len(text), maxProfileBytes)] {
		switch {
		case unicode.IsSpace(r) || r == ',' || r == ';' || r == '|':
			isInTerm = false
		case r > unicode.MaxLatin1 && ngram.IsUnspacedLetter(r):
			count, isInTerm = count+0.5, true
		case !isInTerm:
			count, isInTerm = count+1, true
		}
	}
	return count
}

// mayBeOverflowingText reports whether a column with too many values for a category is worth reading as text.
func (f *field) mayBeOverflowingText() bool {
	return f.infersText() && f.dictionary != nil && f.dictionary.full && slices.ContainsFunc(f.dictionary.texts, func(text string) bool { return countTerms(text) > 1 })
}

func (f *field) infersText() bool {
	return !f.isVersion1 && !f.hasRaggedLists && f.requestedKind == "" && (f.Role == Input || f.Role == Unused)
}

// A textProfile describes the words of a column's distinct cells.
type textProfile struct {
	texts      []string
	rows       []int // of each text in the sample
	meanLength float64
	// textsOfWord lists the indexes of the texts that contain each word with a letter.
	textsOfWord [][]int32
	wordCount   int // occurrences of all words, numbers included
}

// newTextProfile returns nil for cells that are mostly single terms, or codes.
func newTextProfile(cells []string) *textProfile {
	p, isSeen := new(textProfile), map[string]bool{"": true}
	for _, row := range selectEvenlySpaced(len(cells), maxProfileTexts) {
		if text := cells[row]; !isSeen[text] {
			p.texts, p.rows, isSeen[text] = append(p.texts, text), append(p.rows, row), true
			p.meanLength += countTerms(text)
		}
	}
	if p.meanLength /= float64(max(1, len(p.texts))); p.meanLength < minPhraseLength {
		return nil
	}
	p.indexWords()
	letteredCount, sharedCount := 0.0, 0.0
	for _, texts := range p.textsOfWord {
		if letteredCount += float64(len(texts)); texts[0] != texts[len(texts)-1] {
			sharedCount += float64(len(texts))
		}
	}
	if letteredCount == 0 || letteredCount < minLetteredFraction*float64(p.wordCount) || sharedCount < minSharedFraction*letteredCount {
		return nil
	}
	for word, texts := range p.textsOfWord {
		p.textsOfWord[word] = slices.Compact(texts)
	}
	return p
}

func (p *textProfile) indexWords() {
	ids := map[string]int{}
	for i, text := range p.texts {
		text = strings.ToLower(text[:min(len(text), maxProfileBytes)])
		for start, end := range ngram.SplitWords(text) {
			word := text[start:end]
			if strings.ContainsFunc(word, unicode.IsLetter) {
				id, isKnown := ids[word]
				if !isKnown {
					id, ids[word], p.textsOfWord = len(ids), len(ids), append(p.textsOfWord, nil)
				}
				p.textsOfWord[id] = append(p.textsOfWord[id], int32(i))
			} else if !strings.ContainsFunc(word, unicode.IsDigit) {
				continue
			}
			p.wordCount++
		}
	}
}

// isRepeatedProse reports whether a category's levels are sentences that happen to repeat, which a
// model should not store.
func (p *textProfile) isRepeatedProse(rowCount, levelCount int) bool {
	const maxCopyCount = 4
	return p.meanLength >= 2*minProseLength || p.meanLength >= minProseLength && rowCount <= maxCopyCount*levelCount
}

var personHeader = regexp.MustCompile(`^(first|last|full|given|family|sur|middle|maiden|customer|client|patient|passenger|employee|student|user|member|person|contact|applicant|owner)name$`)

// holdsPersonNames reports whether the header names a person, or is just "name" above a few
// capitalized words of which one is usually unique.
func (p *textProfile) holdsPersonNames(header string) bool {
	if header = normalizeName(header); header != "name" {
		return personHeader.MatchString(header)
	}
	hasUniqueWord := make([]bool, len(p.texts))
	for _, texts := range p.textsOfWord {
		hasUniqueWord[texts[0]] = hasUniqueWord[texts[0]] || len(texts) == 1
	}
	capitalizedCount, uniqueCount := 0, 0
	for i, text := range p.texts {
		isLowercase := func(word string) bool { return len(word) > 3 && unicode.IsLower([]rune(word)[0]) } // unlike "van" or "de"
		if !strings.ContainsFunc(text, unicode.IsDigit) && !slices.ContainsFunc(strings.Fields(text), isLowercase) {
			capitalizedCount++
		}
		if hasUniqueWord[i] {
			uniqueCount++
		}
	}
	return p.meanLength < minProseLength && 100*capitalizedCount >= 95*len(p.texts) && 3*uniqueCount > len(p.texts)
}

// predictsClasses is a permutation test of whether texts that share a word also share a class more
// often than chance. classes has an entry for each text, below classCount. It shuffles them.
func (p *textProfile) predictsClasses(classes []int, classCount int) bool {
	const permutationCount, minZScore, priorCount = 40, 4, 5
	counts := make([]int, classCount)
	measureAgreement := func() (total float64) {
		for _, texts := range p.textsOfWord {
			pairCount := 0
			for _, text := range texts {
				pairCount += counts[classes[text]]
				counts[classes[text]]++
			}
			for _, text := range texts {
				counts[classes[text]] = 0
			}
			total += float64(pairCount) / float64(len(texts)+priorCount)
		}
		return total
	}
	observed, null, random := measureAgreement(), make([]float64, permutationCount), rand.New(rand.NewPCG(1, 1))
	for i := range null {
		random.Shuffle(len(classes), func(a, b int) { classes[a], classes[b] = classes[b], classes[a] })
		null[i] = measureAgreement()
	}
	mean, stdDev := computeMeanAndStdDev(null)
	return observed > mean+minZScore*stdDev
}

// predictsAnyTarget tests the words against each target. A number counts as the class of its quartile.
func (c *schemaBuilder) predictsAnyTarget(p *textProfile) bool {
	const quantileCount = 4
	return slices.ContainsFunc(c.targets, func(f *field) bool {
		source, labels, classes := c.sources[f], make([]float64, len(p.rows)), make([]int, len(p.rows))
		for i, row := range p.rows {
			labels[i] = source.getTarget(c.sample.records[row*c.recordWidth:])
		}
		sorted := sortedValues(labels)
		for i, label := range labels {
			if rank, _ := slices.BinarySearch(sorted, label); f.Kind == Number && !math.IsNaN(label) {
				label = float64(quantileCount * rank / len(sorted))
			}
			if !math.IsNaN(label) { // Missing labels form class 0.
				classes[i] = 1 + int(label)
			}
		}
		return p.predictsClasses(classes, 1+max(quantileCount, len(f.Levels)))
	})
}

// describeText describes a column that was read as text. Unless its type was given, it stays
// excluded until inferTexts has seen its words.
func (c *schemaBuilder) describeText(f *field) {
	f.MissingCount, f.hasFewRepeats = f.emptyTextCount, true
	switch {
	case f.requestedKind == "":
		f.exclude(tooManyLevelsReason)
	case f.truncatedCount > 0:
		c.notes[f] = append(c.notes[f], formatTruncatedNote(f.Column, f.truncatedCount))
	}
}

// inferTexts finds the text among the categories and the columns that were excluded for their
// distinct values. It returns those to exclude again if the table has other inputs.
func (c *schemaBuilder) inferTexts() (doubtful []*field, err error) {
	for _, f := range c.fields {
		isCategory := f.Kind == Category && f.dictionary != nil && !f.dictionary.full
		isCandidate := isCategory && f.infersText() && (f.hasFewRepeats || f.Role == Input && len(f.Levels) >= minNGramLevels)
		if f.Kind != Text && !isCandidate {
			continue
		}
		cells, err := c.data.readSampleTexts(c.sample, f.getTextField())
		if err != nil {
			return nil, err
		}
		if f.requestedKind == Text {
			f.MeanBytes = computeMeanBytes(cells)
			continue
		}
		p := newTextProfile(cells)
		isText := p != nil && (f.pinned || !p.holdsPersonNames(f.Name) && (p.meanLength >= minProseLength || f.Reason != emailReason && f.Reason != phoneReason))
		switch {
		case !isText && f.pinned && !isCategory:
			return nil, c.newTooManyLevelsError(f)
		case !isText, isCategory && c.options.AvoidText && f.Role == Input:
		case !f.hasFewRepeats && !p.isRepeatedProse(c.data.RowCount-f.MissingCount, len(f.Levels)):
			f.NGrams = !c.options.NoCategoryNGrams
		default:
			if !f.pinned && len(c.targets) > 0 && (c.options.AvoidText || p.meanLength < minProseLength && !c.predictsAnyTarget(p)) {
				doubtful = append(doubtful, f)
			}
			f.MeanBytes = computeMeanBytes(cells)
			c.convertToText(f)
		}
	}
	return doubtful, nil
}

func computeMeanBytes(texts []string) int {
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	return size / len(texts)
}

func (c *schemaBuilder) convertToText(f *field) {
	f.Kind, f.Role, f.Levels, c.notes[f] = Text, Input, nil, nil
	f.exclusionReason, f.Reason = f.Reason, ""
	if f.dictionary != nil {
		for id, text := range f.dictionary.texts {
			if len(text) > MaxTextBytes {
				f.truncatedCount += f.dictionary.counts[id]
			}
		}
	}
	if f.truncatedCount > 0 {
		c.notes[f] = []string{formatTruncatedNote(f.Column, f.truncatedCount)}
	}
}

// excludeDoubtful excludes the columns that inferTexts returned, unless they are the only inputs.
func (c *schemaBuilder) excludeDoubtful(doubtful []*field) {
	if slices.ContainsFunc(c.allFields, func(f *field) bool { return f.IsInput() && !slices.Contains(doubtful, f) }) {
		for _, f := range doubtful {
			f.exclude(f.exclusionReason)
		}
	}
}

func (f *field) getTextField() textField {
	if f.dictionary != nil {
		return textField{f.offset, f.dictionary.texts}
	}
	return textField{offset: f.offset}
}

// readSampleTexts returns one field of each record of the sample.
func (d *Data) readSampleTexts(sample recordSample, field textField) ([]string, error) {
	rowCount := len(sample.records) / sample.width
	b := Block{RowCount: rowCount, Texts: make([]string, rowCount)}
	return b.Texts, d.decodeTexts(sample.records, []textField{field}, &b)
}
