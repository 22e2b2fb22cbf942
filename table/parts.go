package table

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
)

// A Dataset is one table in several files.
type Dataset struct {
	Parts []Part
	// PartitionColumns are constant within a part. They follow the columns of the files.
	PartitionColumns []string
	// MayAddColumns is set if a part may lack columns that others have. Those cells are missing.
	MayAddColumns bool
}

// A Part is one file of a [Dataset].
type Part struct {
	Path   string
	Values map[string]string // of the partition columns; an empty or absent one is missing
}

// partsReader reads a Dataset, with one file open at a time.
type partsReader struct {
	*Dataset
	offsets []int64 // bytes before each part, then the total
	options Options
	first   string // the part that gave the columns
	columns []string
	info    Info
}

func openParts(name string, d *Dataset, o Options) (Source, error) {
	if o.Labels != "" && len(d.Parts) > 1 {
		return nil, errs.Inputf(errs.InvalidValue, "`labels` goes with images or one IDX file, but %s names %d other files", name, len(d.Parts))
	}
	return newSource(name, o, func(o Options) (Reader, error) {
		r := &partsReader{Dataset: d, offsets: make([]int64, len(d.Parts)+1), options: o}
		var paths []string
		for i, part := range d.Parts {
			stat, err := os.Stat(part.Path)
			if err != nil {
				return nil, newOpenError(part.Path, err)
			}
			r.offsets[i+1], paths = r.offsets[i]+stat.Size(), append(paths, part.Path)
		}
		if err := r.findColumns(); err != nil {
			return nil, err
		}
		if r.first == "" {
			return nil, newEmptyFileError("each file of " + name)
		}
		r.info.Files, r.info.Notes = paths, nil
		return addImageColumn(r, name, "", o)
	})
}

// findColumns opens the first part that is not empty, or every part if their columns may differ.
func (r *partsReader) findColumns() error {
	partCounts, openedCount := map[string]int{}, 0
	for i := range r.Parts {
		in, part, err := r.open(i)
		if errors.Is(err, ErrEmpty) {
			continue
		}
		if err != nil {
			return err
		}
		in.Close()
		if openedCount++; r.first == "" {
			r.first, r.info = in.Name, part.Info()
		}
		for _, name := range part.Columns() {
			if partCounts[name]++; partCounts[name] == 1 {
				r.columns = append(r.columns, name)
			}
		}
		if _, isText := part.(*delimitedReader); isText {
			// What the first part shows about the header holds for a part too small to show it.
			r.options.Header, r.options.ExpectedColumns = new(r.info.Header), part.Columns()
		}
		if _, isJSON := part.(*jsonReader); isJSON {
			r.info.OptionalKeys = slices.Concat(r.info.OptionalKeys, part.Info().OptionalKeys)
		} else if !r.MayAddColumns {
			break
		}
	}
	if strings.HasPrefix(r.info.Format, "json") {
		keys := slices.DeleteFunc(slices.Clone(r.columns), func(name string) bool { return partCounts[name] == openedCount })
		r.info.OptionalKeys = slices.Compact(slices.Sorted(slices.Values(append(keys, r.info.OptionalKeys...))))
	}
	for _, name := range r.PartitionColumns {
		if partCounts[name] == 0 {
			r.columns = append(r.columns, name)
		}
	}
	return nil
}

func (r *partsReader) open(i int) (*Input, Reader, error) {
	in, err := OpenInput(r.Parts[i].Path)
	if err != nil {
		return nil, nil, err
	}
	o := r.options
	if report := o.Progress; report != nil {
		before, size := r.offsets[i], float64(r.offsets[i+1]-r.offsets[i])
		o.Progress = func(done, total int64) {
			report(before+int64(size*float64(done)/float64(max(total, 1))), r.offsets[len(r.Parts)])
		}
	}
	part, err := openReader(in, o)
	if err != nil {
		in.Close()
	}
	return in, part, err
}

func (r *partsReader) Columns() []string      { return r.columns }
func (r *partsReader) Info() Info             { return r.info }
func (r *partsReader) Start() (Cursor, error) { return &partsCursor{partsReader: r}, nil }

func (r *partsReader) SetImageConversion(c ImageConversion) {
	if r.info.Shape != [3]int{} {
		r.info.Image = c
	}
}

// mayLack reports whether a part need not have a column.
func (r *partsReader) mayLack(name string) bool {
	if !strings.HasPrefix(r.info.Format, "json") {
		return r.MayAddColumns || slices.Contains(r.PartitionColumns, name)
	}
	c := r.options.Conversion
	return c == nil || slices.Contains(c.OptionalKeys, name) || slices.Contains(r.PartitionColumns, name) || !slices.Contains(r.options.ExpectedColumns, name)
}

// matchColumns returns the index in a part of each of the table's columns, or -1.
func (r *partsReader) matchColumns(path string, names []string) ([]int, error) {
	indices := make(map[string]int, len(names))
	for i, name := range names {
		indices[name] = i
	}
	order := make([]int, len(r.columns))
	var absent, extra []string
	for i, name := range r.columns {
		index, ok := indices[name]
		if !ok {
			if index = -1; !r.mayLack(name) {
				absent = append(absent, strconv.Quote(name))
			}
		}
		order[i] = index
		delete(indices, name)
	}
	for _, name := range names {
		if _, ok := indices[name]; ok {
			extra = append(extra, strconv.Quote(name))
		}
	}
	message := ""
	if absent != nil {
		message += "; it lacks " + phrase.List(absent)
	}
	if extra != nil {
		message += "; it adds " + phrase.List(extra)
	}
	if message != "" {
		return nil, errs.Inputf(errs.MalformedInput, "parts must have the same columns, but %s differs from %s%s", path, r.first, message)
	}
	return order, nil
}

type partsCursor struct {
	*partsReader
	next     int
	input    *Input
	cursor   Cursor // of the open part, or nil
	order    []int
	decoding sync.WaitGroup
	notes    []string
}

func (c *partsCursor) Next(scratch *any) (func() (*Chunk, error), error) {
	for {
		if c.cursor == nil {
			if err := c.openNext(); err != nil {
				return nil, err
			}
			continue
		}
		decode, err := c.cursor.Next(scratch)
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a file truncated
			c.closePart()
			continue
		}
		if err != nil {
			return nil, err
		}
		c.decoding.Add(1)
		order, values := c.order, c.Parts[c.next-1].Values
		return func() (*Chunk, error) {
			defer c.decoding.Done()
			chunk, err := decode()
			if err != nil || chunk.Rows == 0 || slices.IsSorted(order) && order[0] >= 0 {
				return chunk, err
			}
			ordered := &Chunk{Rows: chunk.Rows, Columns: make([]Column, len(order)), Origin: chunk.Origin}
			for i, index := range order {
				if index >= 0 {
					ordered.Columns[i] = chunk.Columns[index]
				} else {
					ordered.Columns[i] = newConstantColumn(values[c.columns[i]], chunk.Rows)
				}
			}
			return ordered, nil
		}, nil
	}
}

func newConstantColumn(text string, rowCount int) Column {
	c := TextColumn([]string{text})
	c.cells = slices.Repeat(c.cells, rowCount)
	return c
}

func (c *partsCursor) openNext() error {
	if c.next == len(c.Parts) {
		return io.EOF
	}
	c.next++
	in, part, err := c.open(c.next - 1)
	if errors.Is(err, ErrEmpty) {
		c.notes = append(c.notes, err.Error())
		return nil
	}
	if err != nil {
		return err
	}
	if r, ok := part.(imageReader); ok {
		r.SetImageConversion(c.info.Image)
	}
	if c.order, err = c.matchColumns(in.Name, part.Columns()); err == nil {
		c.cursor, err = part.Start()
	}
	if err != nil {
		c.cursor = nil
		in.Close()
		return err
	}
	c.input = in
	c.addNotes(part.Info().Notes)
	return nil
}

func (c *partsCursor) addNotes(notes []string) {
	for _, note := range notes {
		c.notes = append(c.notes, c.input.Name+": "+note)
	}
}

func (c *partsCursor) closePart() {
	if c.cursor != nil {
		c.decoding.Wait()
		c.addNotes(c.cursor.Close())
		c.input.Close()
		c.cursor = nil
	}
}

func (c *partsCursor) Close() []string {
	c.closePart()
	const shown = 10
	if len(c.notes) > shown+1 {
		return append(c.notes[:shown], fmt.Sprintf("%d more notes on the parts; inspect one part to see its own", len(c.notes)-shown))
	}
	return c.notes
}
