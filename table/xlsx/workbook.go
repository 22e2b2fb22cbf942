// Package xlsx lets package table read and write Excel workbooks. Import it for that effect.
//
// It works on the XML directly. Excelize's streaming reader gives neither a cell's type nor its
// format, so dates could not be told from numbers, and linking it adds 2 ms to every start.
package xlsx

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/table"
)

func init() {
	table.Register(table.Format{
		Name: "xlsx", Extensions: []string{".xlsx"}, Open: open, NewWriter: newWriter,
		Match: func(head []byte) bool { return bytes.HasPrefix(head, []byte("PK\x03\x04")) },
	})
}

// The size of a worksheet.
const (
	maxRows    = 1 << 20
	maxColumns = 1 << 14
)

type workbook struct {
	parts            map[string]*zip.File // by name in lower case
	sheets           []sheet
	sharedStrings    []string // the shared strings
	styles           []numberStyle
	date1904         bool
	needsCalculation bool                    // the writer asks for the formulas to be computed on opening
	progress         func(done, total int64) // called for each part that is read, if set
}

type sheet struct {
	name, part string
	hidden     bool
}

// readerWithNotes is a reader with notes on the workbook around its sheet.
type readerWithNotes struct {
	table.Reader
	notes []string
}

func (r readerWithNotes) Info() table.Info {
	info := r.Reader.Info()
	info.Notes = slices.Concat(r.notes, info.Notes)
	return info
}

func open(in *table.Input, o table.Options) (table.Reader, error) {
	content, err := in.Section()
	if err != nil {
		return nil, err
	}
	w, err := readWorkbook(content, in.ExpansionLimit())
	if err != nil {
		return nil, errs.Inputf(errs.MalformedInput, "cannot read %s: %w", in.Name, err)
	}
	candidates, err := w.selectSheets(o.Sheet)
	if err != nil {
		return nil, errs.Inputf(errs.MalformedInput, "%s %w", in.Name, err)
	}
	w.progress = o.Progress // parsing the sheet takes far longer than scanning it
	// A cover page often comes before the data. If no sheet has the table, the first sheet's result is returned.
	var first table.Reader
	firstErr := fmt.Errorf("%s %w", in.Name, table.ErrEmpty)
	for _, s := range candidates {
		r, err := w.openSheet(in, s, o)
		if err == nil && hasExpectedColumns(r.Columns(), o.ExpectedColumns) {
			return r, nil
		}
		if errors.Is(firstErr, table.ErrEmpty) {
			if first, firstErr = r, err; err != nil && !errors.Is(err, table.ErrEmpty) {
				break
			}
		}
	}
	return first, firstErr
}

func hasExpectedColumns(columns, expected []string) bool {
	for _, name := range expected {
		if slices.ContainsFunc(columns, func(column string) bool { return strings.EqualFold(column, name) }) {
			return true
		}
	}
	return len(expected) == 0 && len(columns) > 1
}

func (w *workbook) openSheet(in *table.Input, s sheet, o table.Options) (table.Reader, error) {
	var reader sheetReader
	read := func(placeholderColumns map[int]bool) (table.Reader, error) {
		return table.OpenSheet(in, s.name, func(cells *table.Sheet) error {
			reader = sheetReader{workbook: w, cells: cells, isVersion1: o.IsVersion1(), placeholderColumns: placeholderColumns}
			if err := w.readPart(s.part, reader.read); err != nil {
				return errs.Inputf(errs.MalformedInput, "cannot read %s, sheet %q: %w", in.Name, s.name, err)
			}
			return nil
		}, o)
	}
	opened, err := read(nil)
	if columns := reader.findPlaceholderColumns(); err == nil && len(columns) > 0 && !o.IsVersion1() {
		opened, err = read(columns)
	}
	if err != nil {
		return nil, err
	}
	var notes []string
	if o.Sheet == "" && len(w.sheets) > 1 {
		notes = append(notes, fmt.Sprintf("read the sheet %q; choose among %s with `sheet`", s.name, w.formatSheetNames()))
	}
	if reader.uncomputedCount > 0 {
		notes = append(notes, "found no computed result for "+phrase.Count(reader.uncomputedCount, "formula")+"; open and save the workbook to compute them")
	}
	if reader.errorCount > 0 {
		notes = append(notes, "read "+phrase.Count(reader.errorCount, "error cell")+", such as #DIV/0!, as missing")
	}
	return readerWithNotes{opened, notes}, nil
}

// selectSheets returns the requested sheet, or else the visible ones.
func (w *workbook) selectSheets(requested string) ([]sheet, error) {
	if requested == "" {
		return slices.DeleteFunc(slices.Clone(w.sheets), func(s sheet) bool { return s.hidden }), nil
	}
	var names []string
	for _, s := range w.sheets {
		if strings.EqualFold(strings.TrimSpace(s.name), strings.TrimSpace(requested)) {
			return []sheet{s}, nil
		}
		names = append(names, s.name)
	}
	if n, err := strconv.Atoi(requested); err == nil && n >= 1 && n <= len(w.sheets) {
		return w.sheets[n-1 : n], nil
	}
	return nil, errs.Inputf(errs.InvalidValue, "has no sheet %q, only %s%s", requested, w.formatSheetNames(), suggest.DidYouMean(requested, names))
}

func (w *workbook) formatSheetNames() string {
	var names []string
	for _, s := range w.sheets {
		names = append(names, strconv.Quote(s.name))
	}
	return phrase.List(names)
}

func readWorkbook(content *io.SectionReader, limit int64) (*workbook, error) {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return nil, fmt.Errorf("it is corrupt or truncated (%w)", err)
	}
	w := &workbook{parts: map[string]*zip.File{}}
	remainingBytes := uint64(limit)
	for _, f := range archive.File {
		if f.UncompressedSize64 > remainingBytes { // package zip holds each part to the size that it declares
			return nil, fmt.Errorf("it expands to more than %d MB, the limit for a file of its size", limit>>20)
		}
		remainingBytes -= f.UncompressedSize64
		w.parts[strings.ToLower(strings.ReplaceAll(f.Name, `\`, "/"))] = f
	}
	links, err := w.readRelationships("")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	main := links["officeDocument"]
	if !strings.HasPrefix(path.Base(main), "workbook") || path.Ext(main) != ".xml" {
		return nil, errors.New("it is a zip archive, but no .xlsx workbook; unpack it, or save it as .xlsx or CSV")
	}
	if links, err = w.readRelationships(main); err != nil {
		return nil, err
	}
	var listing struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Calculation struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	if err := w.decode(main, &listing); err != nil {
		return nil, err
	}
	w.date1904, w.needsCalculation = listing.Properties.Date1904, listing.Calculation.OnLoad
	for _, s := range listing.Sheets {
		w.sheets = append(w.sheets, sheet{name: s.Name, part: links["#"+s.ID], hidden: s.State != "" && s.State != "visible"})
	}
	if part := links["sharedStrings"]; part != "" {
		err = w.readPart(part, w.readSharedStrings)
	}
	if part := links["styles"]; part != "" && err == nil {
		err = w.readStyles(part)
	}
	return w, err
}

// readRelationships returns the parts that a part refers to, by their type and by "#" and their id.
func (w *workbook) readRelationships(part string) (map[string]string, error) {
	var listing struct {
		Links []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	directory, name := path.Split(part)
	err := w.decode(directory+"_rels/"+name+".rels", &listing)
	links := map[string]string{}
	for _, link := range listing.Links {
		target, absolute := strings.CutPrefix(link.Target, "/")
		if !absolute {
			target = path.Join(directory, target)
		}
		links["#"+link.ID], links[path.Base(link.Type)] = target, target
	}
	return links, err
}

func (w *workbook) decode(part string, into any) error {
	return w.readPart(part, func(d *xml.Decoder) error { return d.Decode(into) })
}

func (w *workbook) readPart(part string, read func(*xml.Decoder) error) error {
	f := w.parts[strings.ToLower(part)]
	if f == nil {
		return fmt.Errorf("its part %q: %w", part, fs.ErrNotExist)
	}
	r, err := f.Open()
	if err == nil {
		defer r.Close()
		err = read(xml.NewDecoder(bufio.NewReaderSize(&progressReader{Reader: r, total: int64(f.UncompressedSize64), report: w.progress}, 32<<10)))
	}
	if err != nil {
		return fmt.Errorf("its part %q is corrupt: %w", part, err)
	}
	return nil
}

type progressReader struct {
	io.Reader
	done, total int64
	report      func(done, total int64)
}

func (m *progressReader) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if m.done += int64(n); m.report != nil {
		m.report(m.done, m.total)
	}
	return n, err
}
