package cell

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unsafe"
)

// The errors of AppendList, apart from those that name an element.
var (
	ErrNotList = errors.New("it is not a list of numbers, such as [0.1, 0.2]")
	// ErrAbbreviated is returned for what NumPy prints for an array of over 1,000 elements.
	ErrAbbreviated = errors.New(`its list is abbreviated with "...", so most numbers were lost when the file was written; save the arrays as Parquet, or convert them with tolist()`)
)

// TrimList returns the text between the brackets of a list: [1, 2], PostgreSQL's {1,2} or
// Python's (1, 2). Without its space, (1,234) would be a negative amount.
func TrimList(text []byte) (elements []byte, ok bool) {
	for elements = text; len(elements) >= 2; ok = true {
		switch first, last := elements[0], elements[len(elements)-1]; {
		case first == '[' && last == ']', first == '{' && last == '}':
		case first == '(' && last == ')' && bytes.Contains(elements, []byte(", ")):
		default:
			return elements, ok
		}
		elements = bytes.TrimSpace(elements[1 : len(elements)-1])
	}
	return elements, ok
}

// AppendList appends the numbers of a list, with NaN for a missing one. Commas or, as NumPy
// prints them, spaces separate the elements.
func AppendList(dst []float64, text []byte) ([]float64, error) {
	rest, ok := TrimList(text)
	if !ok {
		return dst, ErrNotList
	}
	for index := 1; len(rest) > 0; index++ {
		end := 0
		for end < len(rest) && rest[end] > ' ' && rest[end] != ',' {
			end++
		}
		value, ok := parseElement(rest[:end])
		if !ok && string(rest[:end]) == "..." && index > 1 {
			return dst, ErrAbbreviated
		} else if !ok {
			return dst, fmt.Errorf("element %d of its list, %.20q, is not a number", index, rest[:end])
		}
		dst, rest = append(dst, value), skipSpaces(rest[end:])
		if len(rest) > 0 && rest[0] == ',' {
			rest = skipSpaces(rest[1:])
		}
	}
	return dst, nil
}

func skipSpaces(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

func parseElement(text []byte) (value float64, ok bool) {
	if bytes.HasPrefix(text, []byte("np.")) { // the repr of a NumPy scalar: np.float32(0.1)
		_, text, _ = bytes.Cut(bytes.TrimSuffix(text, []byte(")")), []byte("("))
	}
	value, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), 64)
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return value, true
	}
	return math.NaN(), len(text) > 0 && ClassifyMissing(text) != Text
}
