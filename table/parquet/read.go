// Package parquet lets package table read and write Apache Parquet. Import it for that effect.
package parquet

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/table"
)

func init() {
	table.Register(table.Format{Name: "parquet", Extensions: []string{".parquet", ".pq"}, Match: isParquet, Open: open, NewWriter: newWriter, ReadDeltaLog: readDeltaLog})
}

// isParquet checks more than the magic number, which could also start a CSV header.
func isParquet(head []byte) bool {
	return len(head) > 4 && bytes.HasPrefix(head, []byte("PAR1")) && head[4] < ' ' && !strings.ContainsRune("\t\r\n", rune(head[4]))
}

// Limits on one page. Writers aim for a megabyte.
const (
	maxPageBytes  = 512 << 20
	maxPageValues = 64 << 20
)

type reader struct {
	name     string
	content  *io.SectionReader
	file     *parquet.File
	columns  []*column
	index    *rangeIndex // the last column, if it is set
	rowWidth int         // for the size of a chunk
	names    []string
	notes    []string
	progress func(done, total int64)
}

// recoverError turns the library's errors, and its panics on malformed files, into one message.
func recoverError(name string, err *error) {
	if panicValue := recover(); panicValue != nil {
		*err = fmt.Errorf("%v", panicValue)
	}
	if *err != nil && *err != io.EOF { //nolint:errorlint // a wrapped EOF is a file truncated
		*err = errs.Inputf(errs.MalformedInput, "cannot read %s as Parquet; is it corrupt or truncated? (%w)", name, *err)
	}
}

func open(in *table.Input, o table.Options) (table.Reader, error) {
	content, err := in.Section()
	if err != nil {
		return nil, err
	}
	r := &reader{name: in.Name, content: content, progress: o.Progress}
	if err := r.readSchema(o.IsVersion1()); err != nil {
		return nil, err
	}
	if len(r.columns) == 0 || len(r.columns) > table.MaxColumns {
		return nil, errs.Inputf(errs.MalformedInput, "%s has %d columns of single values; it needs from 1 to %d", r.name, len(r.columns), table.MaxColumns)
	}
	return r, nil
}

func (r *reader) openFile() (err error) {
	if err = r.checkFooter(); err == nil {
		r.file, err = parquet.OpenFile(r.content, r.content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	}
	if err != nil {
		return fmt.Errorf("footer: %w", err)
	}
	return nil
}

func (r *reader) readSchema(isVersion1 bool) (err error) {
	defer recoverError(r.name, &err)
	if err := r.openFile(); err != nil {
		return err
	}
	var leaves []*format.SchemaElement
	for i, element := range r.file.Metadata().Schema {
		if element.Type.Valid && element.NumChildren.V == 0 {
			leaves = append(leaves, &r.file.Metadata().Schema[i])
		}
	}
	var arrowSchema *flatTable
	if !isVersion1 {
		if arrowSchema, err = parseArrowSchema(r.file); err != nil {
			return fmt.Errorf("%s: %w", arrowSchemaKey, err)
		}
	}
	annotations, index := parsePandasMetadata(r.file)
	var names, lists []string
	var walk func(parent *parquet.Column, arrowParent *flatTable, childrenIndex int) error
	walk = func(parent *parquet.Column, arrowParent *flatTable, childrenIndex int) error {
		for i, c := range parent.Columns() {
			name, field := strings.Join(c.Path(), "."), arrowParent.getElement(childrenIndex, i)
			if field != nil && field.getString(fieldName) != c.Name() {
				field = nil
			}
			if isRepeated(c) {
				if leaf, layout := findListLeaf(c); leaf != nil && !isVersion1 {
					if column, err := newColumn(leaf, leaves[leaf.Index()], annotation{}, false); err == nil && column.kind == table.Number {
						column.list = layout
						names, r.columns = append(names, name), append(r.columns, column)
						continue
					}
				}
				lists = append(lists, strconv.Quote(name))
				continue
			}
			if !c.Leaf() {
				if err := walk(c, field, fieldChildren); err != nil {
					return err
				}
				continue
			}
			a := annotations[name]
			if field != nil {
				a = annotation{}
				a.readArrowField(field)
			}
			column, err := newColumn(c, leaves[c.Index()], a, isVersion1)
			if err != nil {
				return fmt.Errorf("column %q: %w", name, err)
			}
			if strings.HasPrefix(name, "__index_level_") { // the unnamed index of a pandas frame
				if column.kind != table.Time && column.annotation == (annotation{}) {
					r.notes = append(r.notes, "skipped the row index "+strconv.Quote(name))
					continue
				}
				name = "index"
			}
			names, r.columns = append(names, name), append(r.columns, column)
		}
		return nil
	}
	if err := walk(r.file.Root(), arrowSchema, schemaFields); err != nil {
		return err
	}
	if index != nil && !slices.Contains(names, index.Name) {
		names, r.index = append(names, index.Name), index
	}
	if lists != nil {
		r.notes = append(r.notes, "skipped "+phrase.Count(len(lists), "column")+" of lists or maps: "+phrase.List(lists))
	}
	r.rowWidth = r.countValuesPerRow()
	names, renamed := table.NormalizeNames(names)
	r.names, r.notes = names, append(r.notes, renamed...)
	return nil
}

// checkFooter walks the footer without keeping any of it. The library allocates each list at the
// length that it claims, and one corrupt byte can claim more than there is memory.
func (r *reader) checkFooter() error {
	var tail [8]byte // the footer's length, then the magic
	end := r.content.Size() - int64(len(tail))
	if _, err := r.content.ReadAt(tail[:], end); err != nil || string(tail[4:]) != "PAR1" {
		return errors.New("it is missing")
	}
	length := min(end, int64(binary.LittleEndian.Uint32(tail[:])))
	return decodeThrift(bufio.NewReader(io.NewSectionReader(r.content, end-length, length)), new(struct{}))
}

func decodeThrift(r *bufio.Reader, into any) error {
	return thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(r)).Decode(into)
}

func isRepeated(c *parquet.Column) bool {
	return c.Repeated() || len(c.Columns()) == 1 && c.Columns()[0].Repeated()
}

func (r *reader) Columns() []string { return r.names }
func (r *reader) Info() table.Info {
	return table.Info{Format: "parquet", Header: true, Notes: r.notes}
}

func (r *reader) Start() (table.Cursor, error) {
	return &cursor{reader: r, groups: r.file.RowGroups()}, nil
}

type cursor struct {
	*reader
	groups                   []parquet.RowGroup // not yet started
	streams                  []pageStream       // by column, in the current row group
	rowOffset, remainingRows int64              // rows taken, and rows left in the group
}

// A pageStream yields the pages of one column in runs of rows.
type pageStream struct {
	pages parquet.Pages
	page  parquet.Page
	used  int64
}

// take returns slices of pages that hold the next rows. Pages are left to the garbage collector,
// since other goroutines are still reading their slices when the stream moves on.
func (s *pageStream) take(rows int64) (pages []parquet.Page, err error) {
	for rows > 0 {
		if s.page == nil || s.used == s.page.NumRows() {
			page, err := s.pages.ReadPage()
			if errors.Is(err, io.EOF) {
				return nil, errors.New("a column ends before its row group")
			}
			if err != nil {
				return nil, err
			}
			s.page, s.used = page, 0
			continue
		}
		n := min(rows, s.page.NumRows()-s.used)
		pages = append(pages, s.page.Slice(s.used, s.used+n))
		s.used, rows = s.used+n, rows-n
	}
	return pages, nil
}

type scratch struct {
	native  []nativeColumn // new for each chunk, since a clone shares it
	values  []parquet.Value
	buffers []buffer
	chunk   table.Chunk
}

func (c *cursor) Next(workerScratch *any) (_ func() (*table.Chunk, error), err error) {
	defer recoverError(c.name, &err)
	for c.remainingRows <= 0 {
		if err := c.nextGroup(); err != nil {
			return nil, err
		}
	}
	s := table.GetScratch[scratch](workerScratch)
	if len(s.buffers) != len(c.columns) {
		s.buffers = make([]buffer, len(c.columns))
	}
	s.native = make([]nativeColumn, len(c.columns))
	rows := min(c.remainingRows, int64(table.ChunkRowCount(c.rowWidth)))
	for j := range c.streams {
		s.native[j] = nativeColumn{column: c.columns[j], rowCount: int(rows)}
		if s.native[j].pages, err = c.streams[j].take(rows); err != nil {
			return nil, err
		}
	}
	s.chunk = table.Chunk{Rows: int(rows), Columns: s.chunk.Columns[:0], Origin: table.Origin{Name: c.name, Before: int(c.rowOffset)}}
	c.rowOffset, c.remainingRows = c.rowOffset+rows, c.remainingRows-rows
	if c.progress != nil {
		total := c.content.Size()
		c.progress(min(total, int64(float64(total)*float64(c.rowOffset)/float64(max(1, c.file.NumRows())))), total)
	}
	return func() (*table.Chunk, error) { return &s.chunk, c.decode(s) }, nil
}

func (c *cursor) nextGroup() error {
	c.Close()
	if len(c.groups) == 0 {
		return io.EOF
	}
	group, index := c.groups[0], len(c.file.RowGroups())-len(c.groups)
	if c.groups, c.remainingRows = c.groups[1:], group.NumRows(); c.remainingRows == 0 {
		return nil
	}
	for _, column := range c.columns {
		if err := c.checkPages(&c.file.Metadata().RowGroups[index].Columns[column.index].MetaData); err != nil {
			return fmt.Errorf("page header: %w", err)
		}
		c.streams = append(c.streams, pageStream{pages: group.ColumnChunks()[column.index].Pages()})
	}
	return nil
}

// checkPages reads the headers of a column's pages, since the library allocates what they claim.
func (r *reader) checkPages(column *format.ColumnMetaData) error {
	at := column.DataPageOffset
	if column.DictionaryPageOffset != 0 {
		at = column.DictionaryPageOffset
	}
	buffered := bufio.NewReaderSize(nil, 512)
	for end := min(at+column.TotalCompressedSize, r.content.Size()); at < end; {
		section := io.NewSectionReader(r.content, at, end-at)
		buffered.Reset(section)
		var header format.PageHeader
		if err := decodeThrift(buffered, &header); err != nil {
			return err
		}
		read, _ := section.Seek(0, io.SeekCurrent)
		at += read - int64(buffered.Buffered()) + int64(header.CompressedPageSize)
		values := max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues, header.DictionaryPageHeader.V.NumValues)
		if header.CompressedPageSize < 0 || at > r.content.Size() || header.UncompressedPageSize > maxPageBytes || values > maxPageValues {
			return fmt.Errorf("it claims %d bytes and %d values, past the file's end or the limit of %d MB", max(header.CompressedPageSize, header.UncompressedPageSize), values, maxPageBytes>>20)
		}
	}
	return nil
}

func (c *cursor) decode(s *scratch) (err error) {
	defer recoverError(c.name, &err)
	for j := range s.native {
		var converted table.Column
		if c.columns[j].list != nil {
			converted, err = s.native[j].readLists()
		} else if s.values, err = s.native[j].readValues(s.values); err == nil {
			converted, err = c.columns[j].convert(s.values, &s.buffers[j])
			converted.Native = &s.native[j]
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", c.names[j], err)
		}
		s.chunk.Columns = append(s.chunk.Columns, converted)
	}
	if c.index != nil {
		values := make([]float64, s.chunk.Rows)
		for row := range values {
			values[row] = float64(c.index.Start + c.index.Step*int64(s.chunk.Origin.Before+row))
		}
		s.chunk.Columns = append(s.chunk.Columns, table.Column{Type: table.Number, Storage: table.Integers, Numbers: values})
	}
	return nil
}

func (c *cursor) Close() []string {
	for _, s := range c.streams {
		s.pages.Close()
	}
	c.streams = c.streams[:0]
	return nil
}
