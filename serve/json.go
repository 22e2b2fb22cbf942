package serve

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/lamina/lamina/table"
)

// A jsonValue is valid JSON without surrounding whitespace. Traversing it needs no checks and no
// allocation, unlike decoding it into maps.
type jsonValue []byte

func parseJSON(text []byte) (jsonValue, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff")) // PowerShell writes one.
	if json.Valid(text) {
		return bytes.TrimSpace(text), nil
	}
	if standard := replaceNonFinite(text); json.Valid(standard) {
		return bytes.TrimSpace(standard), nil
	}
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("%w, at byte %d", err, syntax.Offset)
	}
	return nil, fmt.Errorf("the body is not JSON: %w", err)
}

// replaceNonFinite rewrites the NaN and Infinity that Python and Triton's clients write, which are not
// JSON, as null and as a number that overflows.
func replaceNonFinite(text []byte) []byte {
	standard, inString := make([]byte, 0, len(text)), false
	for len(text) > 0 {
		token, replacement := text[:1], text[:1]
		switch {
		case inString && text[0] == '\\':
			token = text[:min(2, len(text))]
			replacement = token
		case text[0] == '"':
			inString = !inString
		case inString:
		case bytes.HasPrefix(text, []byte("NaN")):
			token, replacement = text[:len("NaN")], []byte("null")
		case bytes.HasPrefix(text, []byte("Infinity")):
			token, replacement = text[:len("Infinity")], []byte("1e999")
		}
		standard, text = append(standard, replacement...), text[len(token):]
	}
	return standard
}

// next skips whitespace, commas and colons, and consumes the following value. It returns nil at the
// end of an object or array.
func (v *jsonValue) next() jsonValue {
	rest := *v
	for len(rest) > 0 && (rest[0] <= ' ' || rest[0] == ',' || rest[0] == ':') {
		rest = rest[1:]
	}
	end := 0
	for depth := 0; end < len(rest); end++ {
		switch c := rest[end]; {
		case c == '"':
			for end++; rest[end] != '"'; end++ {
				if rest[end] == '\\' {
					end++
				}
			}
		case c == '{' || c == '[':
			depth++
		case depth > 0:
			if c == '}' || c == ']' {
				depth--
			}
		case c <= ' ' || c == ',' || c == ':' || c == '}' || c == ']':
			if *v = rest[end:]; end == 0 {
				return nil
			}
			return rest[:end]
		}
	}
	if *v = nil; end == 0 {
		return nil
	}
	return rest
}

// nextLeaf is like next, but flattens nested arrays.
func (v *jsonValue) nextLeaf() jsonValue {
	*v = bytes.TrimLeft(*v, "[], \t\r\n")
	return v.next()
}

func (v jsonValue) startsWith(opening byte) bool { return len(v) > 0 && v[0] == opening }

func (v jsonValue) isNumber() bool { return v[0] == '-' || v[0]-'0' < 10 }

func (v jsonValue) elements() iter.Seq[jsonValue] {
	return func(yield func(jsonValue) bool) {
		for rest := v[1:]; ; {
			if element := rest.next(); element == nil || !yield(element) {
				return
			}
		}
	}
}

func (v jsonValue) members() iter.Seq2[[]byte, jsonValue] {
	return func(yield func([]byte, jsonValue) bool) {
		for rest := v[1:]; ; {
			if key := rest.next(); key == nil || !yield(key.text(), rest.next()) {
				return
			}
		}
	}
}

// text returns a string's content, nothing for null, and any other value as it is written.
func (v jsonValue) text() []byte {
	switch {
	case v.startsWith('n'):
		return nil
	case !v.startsWith('"'):
		return v
	case bytes.IndexByte(v, '\\') < 0:
		return v[1 : len(v)-1]
	}
	var text string
	_ = json.Unmarshal(v, &text) // It is valid.
	return []byte(text)
}

// A jsonCell is a value other than an object, in the form that table.JSONFlattener yields.
type jsonCell struct {
	text []byte
	kind table.JSONKind
}

func (v jsonValue) toCell() jsonCell {
	kind := table.JSONNumber
	switch v[0] {
	case '"':
		kind = table.JSONString
	case 'n':
		kind = table.JSONNull
	case 't', 'f':
		kind = table.JSONBool
	}
	return jsonCell{v.text(), kind}
}
