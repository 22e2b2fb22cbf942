// Package engine is the code that every Go export carries. It is a package so that it
// is compiled and checked like any other; an export holds the text of its files.
//
// Those files may use only the standard library of Go 1.22.
package engine

import _ "embed"

var (
	//go:embed predict.go
	predictSource string
	//go:embed network.go
	networkSource string
	//go:embed load.go
	loadSource string
	//go:embed derived.go
	derivedSource string
	//go:embed text.go
	textSource string
)

// Sources returns the files that an export holds.
func Sources() []string { return []string{predictSource, networkSource, derivedSource, loadSource} }

// TextSource returns the file that an export of a text model adds. It may also import package ngram.
func TextSource() string { return textSource }

// The rest of an export uses these.
var _ = []any{load, loadText, decompose, (*model).predict, (*head).decide, orNaN, appendElements, appendMissing, (*date).parts, replaceInfinity, localize}

// NormalizeToken is the form in which an export looks up a category that has no exact match.
func NormalizeToken(text string) string { return normalizeToken(text) }

// Panel is how many neurons' weights are stored side by side.
const Panel = panel
