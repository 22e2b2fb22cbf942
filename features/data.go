package features

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/internal/sysmem"
	"github.com/lamina/lamina/table"
)

// MaxRows is the maximum row count of a training table.
const MaxRows = math.MaxInt32

// Data is a parsed table, held in memory or in an unlinked temporary file. It is safe for
// concurrent reads.
type Data struct {
	Schema   *Schema
	RowCount int
	Notes    []string // how the table was read, starting with the source's notes

	memory  int64
	threads int
	layout  recordLayout
	records *store[float64]
	pixels  *store[byte]
	texts   *store[byte] // has a row for each byte
	dropped []int        // for each dropped row, the number of rows kept before it

	storedTextOffsets []int // of the record fields that refer to texts

	sample       func() (*sample, error)
	fingerprint  func() [32]byte
	classWeights func() [][]float64
	sharedFits   sync.Map // see computeShared
}

// newData returns an empty table with the given record width and pixels per row.
func newData(r ReadOptions, width, pixels int) *Data {
	d := &Data{memory: r.Memory, threads: r.Threads}
	if d.memory <= 0 {
		d.memory = sysmem.Limit() / 2
	}
	// Rows get a third of the memory, and texts a sixth. The rest is for windows, networks and garbage collection.
	rows := d.memory / 3 / int64(max(1, 8*width+pixels))
	d.records = newStore[float64](width, rows*8*int64(width))
	d.pixels = newStore[byte](pixels, rows*int64(pixels))
	d.texts = newStore[byte](1, d.memory/6)
	d.resetCaches()
	return d
}

func (d *Data) resetCaches() {
	d.sample = sync.OnceValues(d.takeSample)
	d.fingerprint = sync.OnceValue(d.computeDigest)
	d.classWeights = sync.OnceValue(d.sumClassWeights)
}

// A recordBatch holds the records, pixels and texts of one chunk.
type recordBatch struct {
	rowCount int
	kept     []int32
	records  []float64
	pixels   []byte
	texts    []byte
}

// append adds the kept rows of p.
func (d *Data) append(p *recordBatch) error {
	if d.RowCount+len(p.kept) > MaxRows {
		return errs.Inputf(errs.LimitExceeded, "the table has more than %d rows", MaxRows)
	}
	if err := d.appendTexts(p); err != nil {
		return err
	}
	width, size := d.records.width, d.pixels.width
	next := 0
	for start, end := 0, 1; start < len(p.kept); start, end = end, end+1 {
		for end < len(p.kept) && p.kept[end] == p.kept[end-1]+1 {
			end++
		}
		first, n := int(p.kept[start]), end-start
		d.recordDropped(first - next)
		if err := errors.Join(d.records.append(p.records[first*width:][:n*width]), d.pixels.append(p.pixels[first*size:][:n*size])); err != nil {
			return err
		}
		d.RowCount, next = d.RowCount+n, first+n
	}
	d.recordDropped(p.rowCount - next)
	return nil
}

func (d *Data) recordDropped(rows int) {
	for range rows {
		d.dropped = append(d.dropped, d.RowCount)
	}
}

// checkRows rejects a table with no rows, and adds notes on the rows that were dropped for
// lack of a label. zeroWeightCount others were dropped for their weight.
func (d *Data) checkRows(src table.Source, targets []string, firstDropped cellExample, zeroWeightCount int) error {
	source := src.Name()
	d.Notes = slices.Clone(src.Info().Notes)
	switch {
	case d.RowCount == 0 && len(d.dropped) == 0 && len(d.Notes) > 0:
		return errs.Inputf(errs.InsufficientData, "%s has no rows of data (%s)", source, strings.Join(d.Notes, "; "))
	case d.RowCount == 0 && len(d.dropped) == 0:
		return errs.Inputf(errs.InsufficientData, "%s has no rows of data", source)
	case d.RowCount == 0 && zeroWeightCount > 0:
		return errs.Inputf(errs.InsufficientData, "%s has no row to learn from: every weight is 0 in the rows with a value for %s", source, quoteAll(targets))
	case d.RowCount == 0:
		return errs.Inputf(errs.InsufficientData, "%s has no row with a value for %s", source, quoteAll(targets))
	case len(d.dropped) == zeroWeightCount:
	case zeroWeightCount > 0:
		d.addNote("left out %s with no value for %s", phrase.Count(len(d.dropped)-zeroWeightCount, "row"), quoteAll(targets))
	default:
		d.addNote("left out %s with no value for %s; the first is %s", phrase.Count(len(d.dropped), "row"), quoteAll(targets), firstDropped)
	}
	return nil
}

func (d *Data) addNote(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// SourceRow returns the index of a row in its source, counting dropped rows.
func (d *Data) SourceRow(row int) int { return row + sort.SearchInts(d.dropped, row+1) }

// Close releases the temporary file, if there is one.
func (d *Data) Close() error {
	return errors.Join(d.records.close(), d.pixels.close(), d.texts.close())
}

// ForEachBlock calls visit with every block of rows, in order. first is the index of the block's
// first row. The block is valid until visit returns.
func (d *Data) ForEachBlock(visit func(first int, b *Block) error) error {
	var (
		b      Block
		buffer []float64
	)
	step := min(d.records.pageRows, d.pixels.pageRows, 4096, 1+pageBytes/(1+d.getStoredTextBytes()))
	for first := 0; first < d.RowCount; first += step {
		n := min(step, d.RowCount-first)
		records, err := d.records.read(first, n, &buffer)
		if err != nil {
			return err
		}
		if err := d.decode(records, n, &b); err != nil {
			return err
		}
		b.Pixels = resizeSlice(b.Pixels, n*d.pixels.width)
		if len(b.Pixels) > 0 {
			err = d.pixels.readInto(b.Pixels, first)
		}
		if err == nil {
			err = visit(first, &b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Fingerprint returns the [Digest] of the rows, which is independent of the file and cell formats.
// It is all zeros if the temporary file cannot be read.
func (d *Data) Fingerprint() [32]byte { return d.fingerprint() }

func (d *Data) computeDigest() [32]byte {
	var digest Digest
	if d.ForEachBlock(func(_ int, b *Block) error { digest.Add(b); return nil }) != nil {
		return [32]byte{}
	}
	return digest.Sum()
}

// A recordLayout maps the fields of a record to a Block. Records are written before the schema is
// known, so they may hold unused columns, dates as timestamps and unsorted level ids.
type recordLayout struct {
	numbers, levels, targets []recordField
	texts                    []textField
	weight, group, time      []recordField // zero or one element
}

// A recordField locates one value in a record.
type recordField struct {
	offset    int
	length    int     // if set, the count of values, which are the elements of a vector
	date      *Column // if set, the value is a timestamp that is expanded to this column's parts
	canonical *Column // if set, the value is canonicalized by this column
	remap     []int32 // if set, the value is an index into remap
}

func (o *recordField) getLevel(record []float64) int32 {
	if o.remap == nil {
		return int32(record[o.offset])
	}
	return o.remap[int(record[o.offset])]
}

func (l *recordLayout) addInput(c *Column, source recordField) {
	switch c.Kind {
	case Number:
		l.numbers = append(l.numbers, source)
	case Date:
		source.date = c
		l.numbers = append(l.numbers, source)
	case Vector:
		source.length = c.Length
		l.numbers = append(l.numbers, source)
	case Category:
		l.levels = append(l.levels, source)
	case Text, Image, Ignore:
	}
}

func (l *recordLayout) getOptionalFields() optionalFields {
	return optionalFields{len(l.targets) > 0, len(l.weight) > 0, len(l.group) > 0, len(l.time) > 0}
}

// decode converts n records to a block, without pixels.
func (d *Data) decode(records []float64, n int, b *Block) error {
	s, l, width := d.Schema, &d.layout, d.records.width
	s.resize(b, n, l.getOptionalFields())
	for row := range n {
		record := records[row*width:][:width]
		numbers := b.Numbers[row*s.numberSlotCount:]
		for i := range l.numbers {
			if o := &l.numbers[i]; o.date != nil {
				o.date.WriteDateParts(numbers, record[o.offset])
				numbers = numbers[len(o.date.Parts):]
			} else if o.length > 0 {
				numbers = numbers[copy(numbers, record[o.offset:][:o.length]):]
			} else if o.canonical != nil {
				numbers[0], numbers = o.canonical.canonicalize(record[o.offset]), numbers[1:]
			} else {
				numbers[0], numbers = record[o.offset], numbers[1:]
			}
		}
		for i := range l.levels {
			b.Levels[row*s.levelSlotCount+i] = l.levels[i].getLevel(record)
		}
		for i := range l.targets {
			b.Targets[row*len(l.targets)+i] = l.targets[i].getTarget(record)
		}
		for _, o := range l.weight {
			b.Weights[row] = record[o.offset]
		}
		for _, o := range l.group {
			b.Groups[row] = uint64(record[o.offset])
		}
		for _, o := range l.time {
			b.Times[row] = record[o.offset]
		}
	}
	return d.decodeTexts(records, l.texts, b)
}

func (o *recordField) getTarget(record []float64) float64 {
	if o.remap == nil {
		return record[o.offset]
	}
	if class := o.getLevel(record); class >= 0 {
		return float64(class)
	}
	return math.NaN()
}

// shareStorage returns a table that decodes the records of d under schema.
func (d *Data) shareStorage(schema *Schema) *Data {
	converted := &Data{
		Schema: schema, RowCount: d.RowCount, Notes: d.Notes, memory: d.memory, threads: d.threads,
		layout: d.layout, records: d.records, pixels: d.pixels, texts: d.texts, dropped: d.dropped,
	}
	converted.resetCaches()
	return converted
}
