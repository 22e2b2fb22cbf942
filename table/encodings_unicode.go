//go:build unicodeonly

package table

import (
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// findEncoding knows only the Unicode encodings under the build tag unicodeonly. The static
// playground sets it, because the tables of the other encodings would enlarge its download.
func findEncoding(name string) (encoding.Encoding, string) {
	return map[string]encoding.Encoding{
		"utf-8":    unicode.UTF8,
		"utf-16le": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"utf-16be": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	}[name], name
}
