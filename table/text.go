package table

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lamina/lamina/internal/errs"
)

const (
	// blockBytes is the text in one chunk. A block and its cells fit a core's second-level cache.
	blockBytes = 256 << 10
	// lookaheadBytes is the minimum text in a file's last block, which must hold any notes below the table.
	lookaheadBytes = 16 << 10
	// scannerPadding is the spare capacity after a block, for the scanner to read past its end.
	scannerPadding = 65
)

// A textFile is an input that holds text.
type textFile struct {
	*Input
	encoding string
	progress func(done, total int64)
}

func openText(in *Input, o Options) (Reader, error) {
	t := &textFile{Input: in, encoding: "utf-8", progress: o.Progress}
	if o.Encoding != "" {
		encoding, name := findEncoding(o.Encoding)
		if encoding == nil {
			return nil, errs.Inputf(errs.InvalidValue, "unknown `encoding` %q; the usual ones are utf-8, utf-16le, windows-1252, iso-8859-2, shift_jis and gbk", o.Encoding)
		}
		t.encoding = name
	}
	for mark, name := range map[string]string{"\xef\xbb\xbf": "utf-8", "\xff\xfe": "utf-16le", "\xfe\xff": "utf-16be"} {
		if bytes.HasPrefix(in.head, []byte(mark)) {
			t.encoding = name // to report; the decoder reads the mark for itself
		}
	}
	head, complete, err := t.readSample()
	if err != nil {
		return nil, err
	}
	if start, ok := findJSON(head); ok && o.Separator == "" {
		return openJSON(t, head, start, o)
	}
	return openDelimited(t, head, complete, o)
}

// readSample returns the start of the text, and whether that is all of it.
func (t *textFile) readSample() (head []byte, complete bool, err error) {
	s, err := t.split(0, nil, nil)
	if err != nil {
		return nil, false, err
	}
	defer s.Close()
	head, err = s.fill(nil, blockBytes)
	if err == nil && bytes.IndexByte(head[:min(len(head), 4)], 0) >= 0 {
		err = t.newEncodingError(1)
	}
	return head, s.atEOF, err
}

// validate rejects bytes that are not text in the file's encoding. Line is where data starts.
func (t *textFile) validate(data []byte, line int) error {
	at := -1
	if t.encoding == "windows-1252" {
		return nil // WHATWG maps all 256 bytes, though the decoder replaces five control characters
	}
	if t.encoding != "utf-8" {
		at = bytes.IndexRune(data, utf8.RuneError) // what decoders put for such bytes
	} else if !utf8.Valid(data) {
		for at = 0; ; {
			r, size := utf8.DecodeRune(data[at:])
			if r == utf8.RuneError && size <= 1 {
				break
			}
			at += size
		}
	}
	if at < 0 {
		return nil
	}
	return t.newEncodingError(line + countLines(data[:at]))
}

func (t *textFile) newEncodingError(line int) error {
	return errs.Inputf(errs.MalformedInput, "%s, line %d: this is not %s text; name the file's encoding with `encoding` (such as windows-1252 or utf-16le), or save it as UTF-8", t.Name, line, t.encoding)
}

// countLines counts line ends: LF, CRLF and CR.
func countLines(data []byte) int {
	lines := bytes.Count(data, []byte{'\n'})
	for {
		at := bytes.IndexByte(data, '\r')
		if at < 0 {
			return lines
		}
		if data = data[at+1:]; len(data) == 0 || data[0] != '\n' {
			lines++
		}
	}
}

// A splitter splits text into blocks of complete records. That is the serial half of reading it.
type splitter struct {
	io.Closer
	name      string
	text      io.Reader
	cut       func(data []byte) int // the length of the complete records at the start of data
	remainder []byte                // read, but not yet in a block
	line      int                   // where the next block starts
	atEOF     bool
}

// A block is a run of complete records.
type block struct {
	data []byte
	line int
	last bool
}

// split starts reading at an offset in the decoded text.
func (t *textFile) split(offset int, cut func([]byte) int, progress func(done, total int64)) (*splitter, error) {
	stream, err := t.Stream(progress)
	if err != nil {
		return nil, err
	}
	var decoder transform.Transformer = transform.Nop // UTF-8's own decoder would hide bad bytes
	if t.encoding != "utf-8" {
		encoding, _ := findEncoding(t.encoding)
		decoder = encoding.NewDecoder()
	}
	buffered := bufio.NewReaderSize(stream, int(min(t.stored.Size(), 64<<10)))
	s := &splitter{Closer: stream, name: t.Name, cut: cut, text: transform.NewReader(buffered, unicode.BOMOverride(decoder))}
	skipped, err := s.fill(nil, offset)
	if err != nil {
		stream.Close()
		return nil, err
	}
	s.line = 1 + countLines(skipped)
	return s, nil
}

// fill reads until data has size bytes or the text ends.
func (s *splitter) fill(data []byte, size int) ([]byte, error) {
	for len(data) < size && !s.atEOF {
		if cap(data)-len(data) <= scannerPadding {
			data = slices.Grow(data, min(size-len(data), max(3*len(data), 4096))+scannerPadding)
		}
		n, err := s.text.Read(data[len(data):min(size, cap(data)-scannerPadding)])
		data = data[:len(data)+n]
		if s.atEOF = err == io.EOF; err != nil && !s.atEOF {
			return nil, err
		}
	}
	return data, nil
}

// next returns the next block, in buffer if that is large enough, or io.EOF.
func (s *splitter) next(buffer []byte) (block, error) {
	if s.atEOF {
		return block{}, io.EOF
	}
	data := append(buffer[:0], s.remainder...)
	for size := max(blockBytes, len(data)); ; size *= 2 {
		var err error
		if data, err = s.fill(data, size+lookaheadBytes); err != nil {
			return block{}, err
		}
		if s.atEOF {
			s.remainder = nil
			return block{data: data, line: s.line, last: true}, nil
		}
		if end := s.cut(data[:size]); end > 0 {
			b := block{data: data[:end], line: s.line}
			s.remainder = append(s.remainder[:0], data[end:]...)
			s.line += countLines(b.data)
			return b, nil
		}
		if size >= MaxRowBytes {
			return block{}, errs.Inputf(errs.LimitExceeded, "%s, line %d: the row is longer than the limit of %d MB; is a quote left open?", s.name, s.line, MaxRowBytes>>20)
		}
	}
}
