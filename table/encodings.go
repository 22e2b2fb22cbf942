//go:build !unicodeonly

package table

import (
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
)

// findEncoding returns the encoding with a WHATWG label and its canonical name, or nil.
func findEncoding(label string) (encoding.Encoding, string) {
	found, err := htmlindex.Get(label)
	if err != nil {
		return nil, ""
	}
	name, _ := htmlindex.Name(found)
	return found, name
}
