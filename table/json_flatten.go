package table

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// Limits on a JSON record.
const (
	maxNestingDepth = 32
	maxKeyBytes     = 4096
)

// A JSONKind is the type of a value that [JSONFlattener.Flatten] yields.
type JSONKind uint8

// The kinds of value, and the form in which each is passed.
const (
	JSONNull   JSONKind = iota // empty; also Python's NaN
	JSONNumber                 // as written; also Python's Infinity
	JSONString                 // unquoted and unescaped
	JSONBool                   // true or false
	JSONArray                  // as written
)

// A JSONFlattener turns JSON objects into cells. Unlike encoding/json it keeps the order of keys,
// allocates nothing for a typical value, and accepts the NaN and Infinity that Python writes.
// The zero value is ready to use.
type JSONFlattener struct {
	data []byte
	pos  int
	key  []byte // the keys down to the current value, joined by dots
}

// A jsonVisitor receives each value of a record.
type jsonVisitor = func(key, value []byte, kind JSONKind) error

// Flatten calls visit for each value of the object at the start of data, in order, and returns the
// first error. The keys of nested objects are joined by dots. Key and value are valid until visit returns.
func (p *JSONFlattener) Flatten(data []byte, visit func(key, value []byte, kind JSONKind) error) error {
	p.data, p.pos, p.key = data, 0, p.key[:0]
	if p.peek() != '{' {
		return p.newSyntaxError("an object")
	}
	return p.parseObject(0, visit)
}

// peek skips whitespace and returns the next byte, or 0 at the end.
func (p *JSONFlattener) peek() byte {
	for ; p.pos < len(p.data); p.pos++ {
		if c := p.data[p.pos]; c > ' ' {
			return c
		}
	}
	return 0
}

func (p *JSONFlattener) newSyntaxError(expected string) error {
	if p.peek() == 0 {
		return errors.New("the text ends inside a record; is it truncated?")
	}
	rest := p.data[p.pos:min(p.pos+200, findLineEnd(p.data, p.pos))]
	return fmt.Errorf("invalid JSON: expected %s, found %s", expected, quotePrefix(string(rest)))
}

// parseObject reads from an opening brace to its closing one.
func (p *JSONFlattener) parseObject(depth int, visit jsonVisitor) error {
	if depth == maxNestingDepth {
		return fmt.Errorf("objects are nested more than %d deep", maxNestingDepth)
	}
	prefixLength := len(p.key)
	for p.pos++; p.peek() != '}'; {
		if p.peek() != '"' {
			return p.newSyntaxError("a key in double quotes")
		}
		key, err := p.parseString()
		if err != nil {
			return err
		}
		if p.key = append(p.key[:prefixLength], key...); len(p.key) > maxKeyBytes {
			return fmt.Errorf("a key is longer than the limit of %d bytes", maxKeyBytes)
		}
		if p.peek() != ':' {
			return p.newSyntaxError("a colon")
		}
		p.pos++
		if err := p.parseValue(depth, visit); err != nil {
			return err
		}
		if c := p.peek(); c == ',' {
			p.pos++
		} else if c != '}' {
			return p.newSyntaxError("a comma or a closing brace")
		}
	}
	p.pos++
	p.key = p.key[:prefixLength]
	return nil
}

func (p *JSONFlattener) parseValue(depth int, visit jsonVisitor) (err error) {
	var value []byte
	kind := JSONString
	switch p.peek() {
	case '{':
		p.key = append(p.key, '.')
		return p.parseObject(depth+1, visit)
	case '"':
		if value, err = p.parseString(); err != nil {
			return err
		}
	case '[':
		end, _ := matchBracket(p.data, p.pos, '[', ']')
		if value, kind = p.data[p.pos:end], JSONArray; !json.Valid(value) {
			return p.newSyntaxError("a complete array")
		}
		p.pos = end
	default:
		end := p.pos
		for end < len(p.data) && p.data[end] > ' ' && p.data[end] != ',' && p.data[end] != '}' {
			end++
		}
		switch value = p.data[p.pos:end]; {
		case isJSONNumber(value) || string(bytes.TrimPrefix(value, []byte("-"))) == "Infinity":
			kind = JSONNumber
		case string(value) == "null" || string(value) == "NaN":
			value, kind = nil, JSONNull
		case string(value) == "true" || string(value) == "false":
			kind = JSONBool
		default:
			return p.newSyntaxError("a value")
		}
		p.pos = end
	}
	if len(value) > MaxCellBytes {
		return errCellTooLong
	}
	return visit(p.key, value, kind)
}

func (p *JSONFlattener) parseString() ([]byte, error) {
	end, escaped := findStringEnd(p.data, p.pos)
	if end == len(p.data) || p.data[end] != '"' {
		return nil, errors.New("a string does not end on its line; is the record truncated?")
	}
	text := p.data[p.pos+1 : end]
	if escaped {
		var unescaped string
		if json.Unmarshal(p.data[p.pos:end+1], &unescaped) != nil {
			return nil, p.newSyntaxError("a string with valid escapes")
		}
		text = []byte(unescaped)
	}
	p.pos = end + 1
	return text, nil
}

// findStringEnd returns the index of the quote that closes the one at open, or of the end of the line.
func findStringEnd(data []byte, open int) (end int, escaped bool) {
	for end = open + 1; end < len(data); end++ {
		switch data[end] {
		case '"', '\n', '\r':
			return end, escaped
		case '\\':
			end, escaped = end+1, true
		}
	}
	return len(data), escaped
}

// matchBracket returns the index after the bracket that closes the one at start, if there is one.
func matchBracket(data []byte, start int, opening, closing byte) (end int, ok bool) {
	depth := 0
	for at := start; at < len(data); at++ {
		switch data[at] {
		case '"':
			at, _ = findStringEnd(data, at)
		case opening:
			depth++
		case closing:
			if depth--; depth == 0 {
				return at + 1, true
			}
		}
	}
	return len(data), false
}

// completeRecordsLength returns the length of the complete objects at the start of data. Where something
// else stands for a record it returns all of data, so that the parser reports the error.
func completeRecordsLength(data []byte) (length int) {
	// A closing brace, a newline and an opening brace can only separate two records.
	if at := bytes.LastIndex(data, []byte("}\n{")); at > len(data)/2 {
		return at + 1
	}
	for at := skipIgnorable(data, 0); at < len(data); at = skipIgnorable(data, length) {
		if data[at] != '{' {
			if length == 0 && data[at] != ']' {
				return findLineEnd(data, at+1)
			}
			break
		}
		end, ok := matchBracket(data, at, '{', '}')
		if !ok {
			break
		}
		length = end
	}
	return length
}

// isJSONNumber reports whether text follows JSON's grammar for a number.
func isJSONNumber(text []byte) bool {
	at := 0
	accept := func(a, b byte) bool {
		ok := at < len(text) && (text[at] == a || text[at] == b)
		if ok {
			at++
		}
		return ok
	}
	digits := func() bool {
		start := at
		for at < len(text) && isDigit(text[at]) {
			at++
		}
		return at > start
	}
	accept('-', '-')
	if !accept('0', '0') && !digits() || accept('.', '.') && !digits() {
		return false
	}
	if accept('e', 'E') {
		if accept('+', '-'); !digits() {
			return false
		}
	}
	return at == len(text)
}
