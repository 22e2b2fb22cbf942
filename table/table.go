// Package table gets cells out of files and writes them back.
//
// A [Source] yields its rows as chunks of columns, in constant memory and any number of times.
// The package detects the layout (encoding, separator, header, titles and notes) and leaves the
// meaning of a cell to its caller.
//
// Delimited text, JSON and gzip are built in. Other formats register themselves when imported,
// as image/png does:
//
//	import (
//		_ "github.com/lamina/lamina/table/images"
//		_ "github.com/lamina/lamina/table/parquet"
//		_ "github.com/lamina/lamina/table/xlsx"
//		_ "github.com/lamina/lamina/table/zstd"
//	)
package table

import (
	"context"
	"io"
)

// Limits beyond which a file is rejected.
const (
	MaxColumns     = 100_000
	MaxCellBytes   = 16 << 20
	MaxRowBytes    = 64 << 20
	MaxImagePixels = 200_000_000
	// A compressed file may grow to ExpansionFloor bytes, or to MaxExpansion times its size if that is more.
	MinExpansionLimit = 1 << 30
	MaxExpansion      = 500
)

// Options override what would be inferred from a file. The zero value infers everything.
type Options struct {
	Separator string // one character, or "tab", or "space" for runs of whitespace
	Header    *bool  // whether the first row names the columns
	Quotes    *bool  // whether cells may be quoted; if nil they may, but stray quotes are detected
	Encoding  string // a WHATWG label such as "windows-1252"; a byte-order mark overrides it
	Sheet     string // a worksheet's name, or its position counted from 1
	Labels    string // the path of the label file that goes with a directory of images or an IDX file
	Size      [2]int // the width and height that images are resized to, or that a row of pixel columns has
	Channels  int    // 1 for grayscale, 3 for RGB

	// ExpectedColumns lists columns that the caller will look for: a model's inputs, or the targets to
	// train on. It resolves whether an ambiguous first row is a header.
	ExpectedColumns []string

	// KeepRows skips only the rows that cannot be data, so that each row of data gets a prediction.
	// An image that cannot be decoded keeps its row, with a message in [Origin.Errors].
	KeepRows bool
	// Conversion is that of the model that will read the table. If nil, it is fitted to the table.
	Conversion *Conversion

	Stdin   io.Reader // read for the path "-"; nil means os.Stdin
	Threads int       // used by Scan; 0 means all cores

	// Progress is called by one goroutine at a time, and starts again with each scan. Opening a
	// workbook or JSON takes a pass of its own. It counts bytes, or the images in a directory.
	Progress func(done, total int64)
}

// A Source is a table that can be read any number of times.
type Source interface {
	Name() string
	// Columns returns the names, which are distinct and not empty.
	Columns() []string
	Info() Info
	// Scan calls each with every chunk, in order and one at a time, though not always from the
	// same goroutine. A chunk has at least one row and is valid until each returns.
	Scan(ctx context.Context, each func(*Chunk) error) error
	Close() error
}

// Info describes how a source is read.
type Info struct {
	Format    string   `json:"format"` // "csv" (any delimited text), "json", "jsonl", "parquet", "xlsx", "images", "idx" or "rows"
	Separator string   `json:"separator,omitempty"`
	Encoding  string   `json:"encoding,omitempty"`
	Sheet     string   `json:"sheet,omitempty"`
	Header    bool     `json:"header"`
	Shape     [3]int   `json:"shape,omitzero"`  // height, width and channels of images
	Files     []string `json:"files,omitempty"` // the parts, when there are several
	// FileColumn is the column that names the file of each image, if there is one.
	FileColumn string `json:"file_column,omitempty"`
	// LabelColumn is the default target of a table of images, if it has one. It holds classes, even
	// if they are numbers, unless IsLabelNumeric is set.
	LabelColumn    string `json:"label_column,omitempty"`
	IsLabelNumeric bool   `json:"numeric_label,omitempty"`
	// Image is the conversion of the images.
	Image ImageConversion `json:"image_conversion,omitzero"`
	// OptionalKeys are the JSON keys that some records lack.
	OptionalKeys []string `json:"optional_keys,omitempty"`
	// Notes report what was skipped or renamed. They are complete after a scan.
	Notes []string `json:"notes,omitempty"`
}
