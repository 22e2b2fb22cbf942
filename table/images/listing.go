package images

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/table"
)

// This file reads tables that name image files.

// maxListingColumns is the widest table in which file names are taken for images unasked. A wider
// one is probably meant to be modeled by its other columns.
const maxListingColumns = 3

// addImageColumn implements table.Format.AddImageColumn.
func addImageColumn(r table.Reader, name, directory string, o table.Options) (table.Reader, error) {
	isRequested := o.Size != [2]int{} || o.Channels != 0
	if o.Conversion != nil {
		if isRequested = o.Conversion.Image.Shape != (shape{}); !isRequested {
			return r, nil
		}
	}
	if directory != "" && (isRequested || len(r.Columns()) <= max(maxListingColumns, len(o.ExpectedColumns)+1)) {
		if column, base := findPathColumn(r, name, directory); column >= 0 {
			return openListing(r, column, base, o)
		}
	}
	if o.Conversion != nil && isRequested || o.Size != [2]int{} {
		return openPixelTable(r, name, o)
	}
	return r, nil
}

func hasImageExtension(path string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

func resolvePath(base, path string) string {
	if path = filepath.FromSlash(strings.ReplaceAll(path, `\`, "/")); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

// findPathColumn returns the first column whose first cells name image files, or -1, and the
// directory that they are relative to.
func findPathColumn(r table.Reader, name, directory string) (column int, base string) {
	const sampleSize = 20
	column = -1
	_, _ = table.ScanReader(r, func(c *table.Chunk) error { // the caller's own scan reports any error
		rowCount := min(c.Rows, sampleSize)
		for j := 0; j < len(c.Columns) && column < 0; j++ {
			var paths []string
			for row := 0; row < rowCount && c.Columns[j].Type == table.Text; row++ {
				if path := string(c.Columns[j].Text(row)); hasImageExtension(path) {
					paths = append(paths, path)
				}
			}
			if 2*len(paths) <= rowCount {
				continue
			}
			if base = findBase(paths, name, directory); base != "" {
				column = j
			}
		}
		return errors.ErrUnsupported
	})
	return column, base
}

// findBase returns the directory in which most of the paths exist, or "". It tries that of the
// table, the working directory, and the subdirectories of the first: one named like the table, then
// the others if only one has the files.
func findBase(paths []string, name, directory string) string {
	hasFiles := func(base string) bool {
		count := 0
		for _, path := range paths {
			if stat, err := os.Stat(resolvePath(base, path)); err == nil && stat.Mode().IsRegular() {
				count++
			}
		}
		return count > 0 && 2*count >= len(paths)
	}
	stem, _, _ := strings.Cut(filepath.Base(name), ".")
	for _, base := range []string{directory, ".", filepath.Join(directory, stem), filepath.Join(directory, stem+"_images")} {
		if hasFiles(base) {
			return base
		}
	}
	var bases []string
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if base := filepath.Join(directory, entry.Name()); !entry.Type().IsRegular() && hasFiles(base) {
			bases = append(bases, base)
		}
	}
	if len(bases) != 1 {
		return ""
	}
	return bases[0]
}

// appendCells adds the text of a chunk to one slice for each column.
func appendCells(columns [][]string, c *table.Chunk) error {
	for j := range columns {
		for row := range c.Rows {
			columns[j] = append(columns[j], string(c.Columns[j].Text(row)))
		}
	}
	return nil
}

// openListing adds the image that each row of a table names.
func openListing(listing table.Reader, pathColumn int, base string, o table.Options) (table.Reader, error) {
	cells := make([][]string, len(listing.Columns()))
	notes, err := table.ScanReader(listing, func(c *table.Chunk) error { return appendCells(cells, c) })
	if err != nil {
		return nil, err
	}
	names, info := slices.Clone(listing.Columns()), listing.Info()
	if hasImageExtension(names[pathColumn]) { // a first row of data, among words alone
		for j := range cells {
			cells[j], names[j] = slices.Insert(cells[j], 0, names[j]), fmt.Sprint("c", j+1)
		}
		info.Header = false
	}
	// The file names resolve any ambiguity about the header.
	info.Notes = slices.DeleteFunc(slices.Clone(info.Notes), func(note string) bool { return strings.Contains(note, "`header: ") })
	r := newFileReader(o)
	r.notes, r.cells = slices.Concat(info.Notes, notes), cells
	for _, path := range cells[pathColumn] {
		r.paths = append(r.paths, resolvePath(base, path))
	}
	if isUnnamedPair(info, names, o) {
		names[1-pathColumn] = "label"
	}
	if names[pathColumn] == "image" || !info.Header {
		names[pathColumn] = "file"
	}
	r.columns, _ = table.NormalizeNames(append([]string{"image"}, names...))
	r.fileColumn = 1 + pathColumn
	return r, r.chooseConversion(o)
}

// isUnnamedPair reports whether a table has two columns, with no header, that the caller does not name either.
func isUnnamedPair(info table.Info, names []string, o table.Options) bool {
	return !info.Header && len(names) == 2 && !slices.Contains(o.ExpectedColumns, names[0]) && !slices.Contains(o.ExpectedColumns, names[1])
}

// A fileIndex finds images by path, by file name, or by either without its extension.
type fileIndex map[string]int

const ambiguousFile = -1

func newFileIndex(root string, paths []string) fileIndex {
	index := fileIndex{}
	for i, path := range paths {
		relative, _ := filepath.Rel(root, path)
		for _, key := range []string{path, relative, filepath.Join(filepath.Base(root), relative), filepath.Base(path)} {
			key = filepath.ToSlash(key)
			for _, key := range []string{key, strings.TrimSuffix(key, filepath.Ext(key))} {
				if previous, ok := index[key]; ok && previous != i {
					index[key] = ambiguousFile
				} else {
					index[key] = i
				}
			}
		}
	}
	return index
}

func (index fileIndex) find(name string) (int, bool) {
	i, ok := index[filepath.ToSlash(resolvePath("", name))]
	return i, ok && i != ambiguousFile
}

// countFiles counts the distinct images that cells name.
func (index fileIndex) countFiles(cells []string) int {
	files := map[int]bool{}
	for _, cell := range cells {
		if i, ok := index.find(cell); ok {
			files[i] = true
		}
	}
	return len(files)
}

// readLabelTable returns the names and cells of a table of labels. A first row that names an image is data.
func readLabelTable(index fileIndex, o table.Options) (info table.Info, names []string, cells [][]string, err error) {
	options := table.Options{Separator: o.Separator, Header: o.Header, Encoding: o.Encoding, Sheet: o.Sheet, Quotes: o.Quotes, Conversion: new(table.NewConversion(table.Info{}))}
	src, err := table.Open(o.Labels, options)
	if err == nil && o.Header == nil && src.Info().Format == "csv" {
		isHeader := src.Info().Header && index.countFiles(src.Columns()) == 0
		src.Close()
		options.Header = &isHeader
		src, err = table.Open(o.Labels, options)
	}
	if err != nil {
		return info, nil, nil, err
	}
	defer src.Close()
	cells = make([][]string, len(src.Columns()))
	err = src.Scan(context.Background(), func(c *table.Chunk) error { return appendCells(cells, c) })
	return src.Info(), slices.Clone(src.Columns()), cells, err
}

// joinLabels adds the columns of the table Options.Labels, matching its rows to the images by file name.
func (r *fileReader) joinLabels(root string, o table.Options) error {
	index := newFileIndex(root, r.paths)
	info, names, cells, err := readLabelTable(index, o)
	if err != nil {
		return err
	}
	keyColumn, matchCount := 0, 0
	for j := range cells {
		if count := index.countFiles(cells[j]); count > matchCount {
			keyColumn, matchCount = j, count
		}
	}
	if matchCount == 0 || len(names) < 2 {
		return errs.Inputf(errs.MissingColumn, "%s needs a column of file names, such as %q, and a column of labels", o.Labels, filepath.Base(r.paths[0]))
	}
	rows := slices.Repeat([]int{-1}, len(r.paths)) // of the label table, by image
	var unmatched []string
	for row, key := range cells[keyColumn] {
		i, ok := index.find(key)
		switch {
		case !ok:
			unmatched = append(unmatched, fmt.Sprintf("%q", key))
		case rows[i] >= 0 && slices.ContainsFunc(cells, func(column []string) bool { return column[rows[i]] != column[row] }):
			return errs.Inputf(errs.AmbiguousInput, "%s has two different rows for %q; keep one row for each image", o.Labels, key)
		default:
			rows[i] = row
		}
	}
	if isUnnamedPair(info, names, o) {
		names[1-keyColumn] = "label"
	}
	for j, column := range cells {
		joined := make([]string, len(rows))
		for i, row := range rows {
			if row >= 0 {
				joined[i] = column[row]
			}
		}
		if j != keyColumn {
			r.columns, r.cells = append(r.columns, names[j]), append(r.cells, joined)
		}
	}
	r.columns, _ = table.NormalizeNames(r.columns)
	r.notes = append(r.notes, info.Notes...)
	if unmatched != nil {
		r.notes = append(r.notes, fmt.Sprintf("found no single image for %s of %s: %s", phrase.Count(len(unmatched), "row"), o.Labels, phrase.List(unmatched)))
	}
	if count := len(r.paths) - matchCount; count > 0 {
		r.notes = append(r.notes, fmt.Sprintf("found no row in %s for %s", o.Labels, phrase.Count(count, "image")))
	}
	return nil
}

// describeLabel sets the default target: the column "label", or the only one besides the image and
// its file. Numbers there are classes only if they are integers under a name such as label.
func describeLabel(info *table.Info, columns []string, getCells func(column int) []string) {
	column := slices.IndexFunc(columns, func(name string) bool { return strings.EqualFold(name, "label") })
	others := slices.DeleteFunc(slices.Clone(columns[1:]), func(name string) bool { return name == info.FileColumn })
	if column < 0 && len(others) == 1 {
		column = slices.Index(columns, others[0])
	}
	if column < 0 {
		return
	}
	info.LabelColumn = columns[column]
	isFraction := func(cell string) bool {
		v, err := strconv.ParseFloat(cell, 64)
		return err == nil && v != math.Trunc(v)
	}
	isClassName := slices.Contains([]string{"label", "class", "category", "digit"}, strings.ToLower(info.LabelColumn)) || info.Format == "csv" && !info.Header
	info.IsLabelNumeric = !isClassName || slices.ContainsFunc(getCells(column), isFraction)
}
