package ngram

import _ "embed"

var (
	//go:embed tokenizer.go
	tokenizerSource string
	//go:embed index.go
	indexSource string
)

// Sources returns the files that a Go export holds. They may use only the standard library of Go
// 1.22, and the function decompose.
func Sources() []string { return []string{tokenizerSource, indexSource} }
