package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
)

// jsonReader reads records, be they one a line or in an array.
type jsonReader struct {
	*textFile
	offset       int    // of the first record, in the decoded text
	closing      string // what must follow the last record
	columns      []string
	keys         []string // the columns as written in the file
	keyIndices   map[string]int
	required     []int // the columns whose key every record must have
	optionalKeys []string
	notes        []string
}

// skipIgnorable returns the index of the first byte from at on that is not whitespace, a comma or part
// of a comment line or a Markdown fence.
func skipIgnorable(data []byte, at int) int {
	for at < len(data) {
		switch c := data[at]; {
		case c <= ' ' && c > 0 || c == ',':
			at++
		case c == '#' || bytes.HasPrefix(data[at:], []byte("//")) || bytes.HasPrefix(data[at:], []byte("```")):
			at = findLineEnd(data, at)
		default:
			return at
		}
	}
	return at
}

// cutTokens returns the index after the tokens if they come next, else -1.
func cutTokens(data []byte, at int, tokens ...string) int {
	for _, token := range tokens {
		for at < len(data) && data[at] <= ' ' {
			at++
		}
		if !bytes.HasPrefix(data[at:], []byte(token)) {
			return -1
		}
		at += len(token)
	}
	return at
}

// findJSON reports whether text is JSON, and where it starts.
func findJSON(head []byte) (start int, ok bool) {
	start = skipIgnorable(head, 0)
	for _, opening := range []string{`{"`, "{}", "{'", "[{", "[[", "[]"} {
		if cutTokens(head, start, opening[:1], opening[1:]) >= 0 {
			return start, true
		}
	}
	return 0, false
}

func openJSON(t *textFile, head []byte, start int, o Options) (Reader, error) {
	r := &jsonReader{textFile: t, offset: start, keyIndices: map[string]int{}}
	if at := cutTokens(head, start, "["); at >= 0 {
		r.offset, r.closing = at, "]"
	} else if at := cutTokens(head, start, "{", `"rows"`, ":", "["); at >= 0 { // a request to the server
		r.offset, r.closing = at, "]}"
	}
	// A key may first appear in any record, so finding the columns takes a pass of its own.
	finder := &keyFinder{jsonReader: r, stats: map[string]*keyStats{}}
	err := (&source{reader: finder, options: o}).Scan(context.Background(), func(c *Chunk) error {
		for row := range c.Rows {
			key := string(c.Columns[0].Text(row))
			r.addKey(key[1 : len(key)-1])
		}
		if len(r.keys) > MaxColumns {
			return newColumnLimitError(t.Name)
		}
		return nil
	})
	records, arrays := finder.recordCount, 0
	for key, stats := range finder.stats {
		if stats.isArray || strings.HasSuffix(key, ".0") {
			arrays++
		}
	}
	switch {
	case err != nil:
		return nil, err
	case len(r.keys) == 0:
		return nil, newEmptyFileError(t.Name)
	case records == 1 && r.closing == "" && (arrays == len(r.keys) || arrays > 0 && strings.HasSuffix(r.keys[0], ".0")):
		return nil, errs.Inputf(errs.MalformedInput, `%s is one object of lists; it must hold records, such as [{"x": 1, "y": 2}, ...] (in pandas, orient="records")`, t.Name)
	}
	var optional []string
	if o.Conversion != nil {
		optional = o.Conversion.OptionalKeys
	}
	isOptional, present, expected := newNameSet(optional), newNameSet(r.keys), newNameSet(o.ExpectedColumns)
	for _, key := range optional {
		if !present.has(key) {
			r.addKey(key)
		}
	}
	r.columns, r.notes = NormalizeNames(r.keys)
	for j, key := range r.keys {
		if stats := finder.stats[key]; stats == nil || stats.recordCount < records {
			r.optionalKeys = append(r.optionalKeys, r.columns[j])
		}
		// Only a model requires keys. A null parent stands for the keys within it.
		if o.Conversion != nil && expected.has(key) && !isOptional.has(key) && !strings.Contains(key, ".") {
			r.required = append(r.required, j)
		}
	}
	return r, nil
}

func (r *jsonReader) addKey(key string) {
	if _, known := r.keyIndices[key]; !known {
		r.keyIndices[key] = len(r.keys)
		r.keys = append(r.keys, key)
	}
}

func (r *jsonReader) Columns() []string { return r.columns }

func (r *jsonReader) Info() Info {
	info := Info{Format: "jsonl", Encoding: r.encoding, Header: true, OptionalKeys: r.optionalKeys, Notes: r.notes}
	if r.closing != "" {
		info.Format = "json"
	}
	return info
}

func (r *jsonReader) Start() (Cursor, error) {
	c := &jsonCursor{jsonReader: r}
	c.decode = c.decodeRows
	var err error
	c.splitter, err = r.split(r.offset, completeRecordsLength, r.progress)
	return c, err
}

// keyFinder reads each block as a list of the keys in it.
type keyFinder struct {
	*jsonReader

	mu          sync.Mutex
	stats       map[string]*keyStats
	recordCount int
}

type keyStats struct {
	recordCount int
	isArray     bool // in the first record that has the key
}

func (r *keyFinder) Start() (Cursor, error) {
	c := &jsonCursor{jsonReader: r.jsonReader}
	c.decode = r.decodeKeys
	var err error
	c.splitter, err = r.split(r.offset, completeRecordsLength, r.progress)
	return c, err
}

type jsonCursor struct {
	*jsonReader
	splitter        *splitter
	decode          func(block, *jsonScratch) (*Chunk, error)
	incompleteCount atomic.Int64 // records without every key
}

type jsonScratch struct {
	buffer   []byte
	builders []Builder
	chunk    Chunk
}

func (c *jsonCursor) Next(scratch *any) (func() (*Chunk, error), error) {
	s := GetScratch[jsonScratch](scratch)
	b, err := c.splitter.next(s.buffer)
	if err != nil {
		return nil, err
	}
	s.buffer = b.data
	return func() (*Chunk, error) { return c.decode(b, s) }, nil
}

func (c *jsonCursor) Close() []string {
	c.splitter.Close()
	if n := int(c.incompleteCount.Load()); n > 0 {
		return []string{"read absent keys as missing values in " + phrase.Count(n, "record")}
	}
	return nil
}

// parse calls visit for each value in a block, and finish after each record.
func (r *jsonReader) parse(b block, visit jsonVisitor, finish func(line int) error) error {
	if err := r.validate(b.data, b.line); err != nil {
		return err
	}
	p := JSONFlattener{data: b.data}
	line, counted := b.line, 0
	lineAt := func(at int) int {
		line, counted = line+countLines(b.data[counted:at]), at
		return line
	}
	for p.pos = skipIgnorable(b.data, 0); p.pos < len(b.data) && b.data[p.pos] == '{'; p.pos = skipIgnorable(b.data, p.pos) {
		lineAt(p.pos)
		if err := p.parseObject(0, visit); err != nil {
			return (&syntaxError{lineAt(min(p.pos, len(b.data))), err}).withFileName(r.Name)
		}
		if err := finish(line); err != nil {
			return (&syntaxError{line, err}).withFileName(r.Name)
		}
	}
	if end := cutTokens(b.data, p.pos, strings.Split(r.closing, "")...); b.last && end >= 0 {
		p.pos = skipIgnorable(b.data, end)
	} else if b.last && p.pos == len(b.data) {
		return errs.Inputf(errs.MalformedInput, "%s ends before its closing %q; is it truncated?", r.Name, r.closing)
	}
	if p.pos < len(b.data) {
		return (&syntaxError{lineAt(p.pos), p.newSyntaxError(`a record such as {"x": 1}`)}).withFileName(r.Name)
	}
	return nil
}

// decodeKeys counts a block's keys, and returns them as one column. Each is between quotes, which
// keep its whitespace.
func (r *keyFinder) decodeKeys(b block, _ *jsonScratch) (*Chunk, error) {
	var keys []string
	stats, recordCount := map[string]*keyStats{}, 0
	err := r.parse(b, func(key, _ []byte, kind JSONKind) error {
		s := stats[string(key)]
		if s == nil {
			s = &keyStats{isArray: kind == JSONArray}
			stats[string(key)], keys = s, append(keys, `"`+string(key)+`"`)
		}
		s.recordCount++
		return nil
	}, func(int) error { recordCount++; return nil })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recordCount += recordCount
	for key, s := range stats {
		if total := r.stats[key]; total != nil {
			total.recordCount += s.recordCount
		} else {
			r.stats[key] = s
		}
	}
	return &Chunk{Rows: len(keys), Columns: []Column{TextColumn(keys)}}, err
}

// maxSparseCells bounds a chunk of records that each have few of very many keys.
const maxSparseCells = 8 << 20

func (c *jsonCursor) decodeRows(b block, s *jsonScratch) (*Chunk, error) {
	if len(s.builders) != len(c.keys) {
		s.builders = make([]Builder, len(c.keys))
	}
	for j := range s.builders {
		s.builders[j].Reset()
	}
	lines, next, given := s.chunk.Origin.Positions[:0], 0, 0
	err := c.parse(b, func(key, value []byte, kind JSONKind) error {
		if next >= len(c.keys) || c.keys[next] != string(key) { // records mostly keep one order
			var known bool
			if next, known = c.keyIndices[string(key)]; !known {
				return errors.New("the file changed while it was being read")
			}
		}
		builder := &s.builders[next]
		if builder.Len() > len(lines) {
			return fmt.Errorf("the record has the key %s twice", quotePrefix(string(key)))
		}
		if kind == JSONNumber {
			v, _ := strconv.ParseFloat(string(value), 64) // too large is infinite
			builder.AppendNumber(v, value)
		} else {
			builder.AppendText(value)
		}
		next, given = next+1, given+1
		return nil
	}, func(line int) error {
		lines = append(lines, line)
		complete := given == len(c.keys)
		if next, given = 0, 0; complete {
			return nil
		}
		for _, j := range c.required {
			if s.builders[j].Len() < len(lines) {
				return fmt.Errorf("the record lacks the key %s; write null for a missing value", quotePrefix(c.keys[j]))
			}
		}
		if len(lines)*len(c.keys) > maxSparseCells {
			return fmt.Errorf("the records have %d different keys, and few in common", len(c.keys))
		}
		for j := range s.builders {
			if s.builders[j].Len() < len(lines) {
				s.builders[j].AppendMissing()
			}
		}
		c.incompleteCount.Add(1)
		return nil
	})
	s.chunk = Chunk{Rows: len(lines), Columns: s.chunk.Columns[:0], Origin: Origin{Name: c.Name, Unit: "line", Positions: lines}}
	for j := range s.builders {
		s.chunk.Columns = append(s.chunk.Columns, s.builders[j].Column())
	}
	return &s.chunk, err
}
