package table

import (
	"bytes"
	"math"
	"slices"
	"sync"

	"github.com/lamina/lamina/internal/errs"
)

// delimitedReader reads CSV and other delimited text.
type delimitedReader struct {
	*textFile
	layout
	separator        byte
	offset           int      // of the first row of data, in the decoded text
	commentLineCount int      // lines of a long preamble, skipped before layout detection
	columns          []string // may be fewer than the layout's width
	cellIndices      []int    // each column's index in a row
	sheet            string   // set when the text stands for a worksheet
	quotes           quotePolicy
	headers          *headerMatcher
	hasSeveralBlocks bool
	getTotalLines    func() []int // findTotalLines, called at the first scan
}

func openDelimited(t *textFile, head []byte, complete bool, o Options) (Reader, error) {
	r := &delimitedReader{textFile: t}
	r.quotes.disabled = o.Quotes != nil && !*o.Quotes
	r.separator, r.offset = parseSeparatorLine(head)
	stated := r.offset > 0
	if !stated {
		r.commentLineCount, r.offset = measureCommentPreamble(head)
	}
	if o.Separator != "" {
		var err error
		if r.separator, err = parseSeparator(o.Separator); err != nil {
			return nil, err
		}
	} else if !stated {
		r.separator = detectSeparator(head[r.offset:], newNameSet(o.ExpectedColumns), r.quotes)
	}
	return r, r.detectLayout(o)
}

// measureCommentPreamble measures the comments that open text, if there are enough to be mistaken
// for the table. The last one is left if it may be the header.
func measureCommentPreamble(head []byte) (comments, length int) {
	for at := 0; at < len(head); {
		end := findLineEnd(head, at)
		line := bytes.TrimSpace(head[at:end])
		if len(line) > 0 {
			isComment := string(line) == "#" || bytes.HasPrefix(line, []byte("# ")) || bytes.HasPrefix(line, []byte("##"))
			if !isComment {
				if comments > 5 {
					return comments - 1, length
				}
				break
			}
			comments, length = comments+1, at
		}
		at = end + 1
	}
	return 0, 0
}

func (r *delimitedReader) positionUnit() string {
	if r.sheet != "" {
		return "row"
	}
	return "line"
}

func (r *delimitedReader) splitRows(progress func(done, total int64)) (*splitter, error) {
	return r.split(r.offset, func(data []byte) int {
		if r.quotes.disabled {
			return bytes.LastIndexAny(bytes.TrimSuffix(data, []byte{'\r'}), "\r\n") + 1
		}
		return completeRowsLength(data, r.separator)
	}, progress)
}

// detectLayout reads the first block to find the layout and the columns.
func (r *delimitedReader) detectLayout(o Options) error {
	s, err := r.splitRows(nil)
	if err != nil {
		return err
	}
	defer s.Close()
	b, err := s.next(nil)
	for err == nil && !b.last && s.line-b.line < 20 && len(b.data) < 4<<20 { // very wide rows
		var more block
		more, err = s.next(nil)
		b.data, b.last = append(b.data, more.data...), more.last
	}
	if err != nil {
		return err
	}
	size := len(b.data)
	if err := r.validate(b.data, b.line); err != nil {
		return err
	}
	g := grid{quotes: r.quotes}
	if err := g.parse(b.data, r.separator, b.line, math.MaxInt); err != nil {
		return err.withFileName(r.Name)
	}
	expected := newNameSet(o.ExpectedColumns)
	detector := newLayoutDetector(&g, expected, r.positionUnit())
	detector.keepRows, detector.isWorksheet = o.KeepRows, r.sheet != ""
	if len(detector.nonEmptyRows) == 0 && !b.last {
		return errs.Inputf(errs.MalformedInput, "%s starts with over %d empty rows; delete them", r.Name, g.rowCount()-1)
	}
	if len(detector.nonEmptyRows) == 0 {
		return newEmptyFileError(r.Name)
	}
	r.layout = detector.detect(o, r.commentLineCount)
	r.headers, r.hasSeveralBlocks, r.getTotalLines = detector.newHeaderMatcher(&r.layout), !b.last, sync.OnceValue(r.findTotalLines)
	if o.Quotes == nil && r.sheet == "" {
		r.quotes = newQuotePolicy(&g, r.numeric)
	}
	if r.start > 0 {
		r.offset += min(size, g.next[r.start-1])
	}

	// An unnamed column is dropped if it is seen to be empty to the end of the file.
	used := make([]bool, r.width)
	for i := r.start; i < g.rowCount(); i++ {
		for j, cell := range g.row(i)[:min(r.width, len(g.row(i)))] {
			used[j] = used[j] || cell.end > cell.start
		}
	}
	names := slices.Clone(r.names)
	if names == nil {
		names = make([]string, r.width)
	}
	for j := range names {
		dropped := r.header != nil && names[j] == "" && !used[j] && b.last && !expected.has(positionalName(j))
		if !dropped {
			r.cellIndices = append(r.cellIndices, j)
		}
		if names[j] == "" && (r.header == nil || !used[j]) && !slices.Contains(r.header, positionalName(j)) {
			names[j] = positionalName(j) // not worth a note
		}
	}
	names, notes := NormalizeNames(names)
	r.notes = append(r.notes, notes...)
	for _, j := range r.cellIndices {
		r.columns = append(r.columns, names[j])
	}
	return nil
}

func (r *delimitedReader) Columns() []string { return r.columns }

func (r *delimitedReader) Info() Info {
	if r.sheet != "" {
		return Info{Format: "xlsx", Sheet: r.sheet, Header: r.header != nil, Notes: r.notes}
	}
	info := Info{Format: "csv", Encoding: r.encoding, Header: r.header != nil, Notes: r.notes}
	if r.separator != noSeparator {
		info.Separator = string(rune(r.separator))
	}
	return info
}

func (r *delimitedReader) Start() (Cursor, error) { return r.newCursor(r.getTotalLines(), r.progress) }
