package features

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/parallel"
	"github.com/lamina/lamina/table"
)

// errStopScan ends a scan early without failing it.
var errStopScan = errors.New("scan stopped early")

// scan is table.Map for a caller that may stop early with errStopScan.
func scan[T any](ctx context.Context, src table.Source, threads int, work func(int, *table.Chunk) (T, error), emit func(T) error) error {
	if err := table.Map(ctx, src, threads, work, emit); !errors.Is(err, errStopScan) {
		return err
	}
	return nil
}

// A typeInference parses a table by the plans of its fields and collects their statistics.
type typeInference struct {
	src       table.Source
	options   ReadOptions
	allFields []*field
	fields    []*field // the fields that are parsed
	targets   []*field
	image     *field
	vectors   []*field // not in fields

	recordWidth    int
	data           *Data
	firstDropped   cellExample
	filter         labelFilter
	excludedCounts map[*Column]int // from filter
}

// A parsedChunk is one worker's result for one chunk.
type parsedChunk struct {
	recordBatch
	chunk    *table.Chunk
	allRows  []int32
	excluded []*Column      // an entry for each row or cell that the filter excluded
	profiles []chunkProfile // by field

	vectorStats []vectorStats
}

// inferFromFirstChunk finds the image column and makes an initial plan for every field.
func (v *typeInference) inferFromFirstChunk(ctx context.Context) error {
	return scan(ctx, v.src, 1, func(_ int, c *table.Chunk) (*parsedChunk, error) {
		for _, f := range v.allFields {
			if err := v.addField(f, &c.Columns[f.index]); err != nil {
				return nil, err
			}
		}
		v.resetPass()
		s := new(parsedChunk)
		return s, v.parseChunk(s, c)
	}, func(s *parsedChunk) error {
		v.mergeChunk(s)
		_, err := v.updatePlans(false)
		return cmp.Or(err, errStopScan)
	})
}

func (v *typeInference) addField(f *field, column *table.Column) error {
	isImage := column.Type == table.Image
	switch {
	case f.Role == Unused:
	case !isImage && f.requestedKind == Image:
		return newColumnError(v.src.Name(), f.Name, "it does not hold images")
	case !isImage:
		v.fields = append(v.fields, f)
	case f.Role != Input || f.requestedKind != "" && f.requestedKind != Image || v.image != nil:
		return newColumnError(v.src.Name(), f.Name, "images can only be an input, and of only one column")
	default:
		v.image, f.Kind, f.Shape = f, Image, column.Shape
	}
	return nil
}

// resetPass assigns record offsets and clears the results of the previous pass.
func (v *typeInference) resetPass() {
	v.recordWidth, v.firstDropped = 0, cellExample{}
	v.filter, v.excludedCounts = labelFilter{}, map[*Column]int{}
	for _, f := range v.fields {
		if !f.isVersion1 {
			v.filter.add(f.Column, f.index, f.newConverter())
		}
		f.offset, f.columnProfile, f.dictionary = v.recordWidth, columnProfile{}, nil
		f.tooManyCodes.Store(false)
		v.recordWidth++
		if f.Role == Target {
			f.dictionary = newDictionary(MaxClasses)
			v.recordWidth++
		} else if f.plan.kind == Category && f.Role != Group {
			f.dictionary = newDictionary(MaxLevels)
		} else if f.plan.kind == Text {
			v.recordWidth += textFieldWidth - 1
		}
	}
	v.resetVectors()
}

// runPass reads the whole table into v.data.
func (v *typeInference) runPass(ctx context.Context) error {
	v.resetPass()
	pixels := 0
	if v.image != nil {
		pixels = v.image.Shape[0] * v.image.Shape[1] * v.image.Shape[2]
	}
	v.data = newData(v.options, v.recordWidth, pixels)
	for _, f := range v.fields {
		if f.plan.kind == Text {
			v.data.storedTextOffsets = append(v.data.storedTextOffsets, f.offset)
		}
	}
	chunks := make([]parsedChunk, parallel.ResolveThreadCount(v.options.Threads))
	return table.Map(ctx, v.src, len(chunks), func(worker int, c *table.Chunk) (*parsedChunk, error) {
		return &chunks[worker], v.parseChunk(&chunks[worker], c)
	}, func(s *parsedChunk) error {
		v.mergeChunk(s)
		return v.data.append(&s.recordBatch)
	})
}

// makeIndexes returns 0 to n-1, reusing rows.
func makeIndexes(rows []int32, n int) []int32 {
	for len(rows) < n {
		rows = append(rows, int32(len(rows)))
	}
	return rows[:n]
}

// parseChunk parses c into s. It is called concurrently.
func (v *typeInference) parseChunk(s *parsedChunk, c *table.Chunk) error {
	s.chunk, s.rowCount, s.allRows = c, c.Rows, makeIndexes(s.allRows, c.Rows)
	s.excluded, s.texts = s.excluded[:0], s.texts[:0]
	c = v.filter.apply(c, func(column *Column) { s.excluded = append(s.excluded, column) })
	s.records, s.profiles = resizeSlice(s.records, c.Rows*v.recordWidth), resizeSlice(s.profiles, len(v.fields))
	s.kept = slices.DeleteFunc(append(s.kept[:0], s.allRows...), func(row int32) bool { return v.isUnlabeled(c, int(row)) })
	if v.image != nil {
		column := &c.Columns[v.image.index]
		if s.pixels = column.Pixels; column.Type != table.Image || column.Shape != v.image.Shape {
			return newCellError(errs.InvalidValue, locateRow(c, 0), v.image.Name, "expected images of the shape %v, as in the first row", v.image.Shape)
		}
	}
	for i, f := range v.fields {
		column, dst, r := &c.Columns[f.index], s.records[f.offset:], &s.profiles[i]
		*r = chunkProfile{cellStats: cellStats{notCodes: f.tooManyCodes.Load()}}
		converter := f.newConverter()
		if !f.isListSampled && startsWithList(column, c.Rows) {
			f.hasLists.Store(true)
		}
		switch {
		case f.Role == Target:
			r.parseRows(column, s.allRows, &converter, dst, v.recordWidth)
			f.dictionary.add(column, s.allRows, dst[1:], v.recordWidth)
		case f.Role == Group:
			for _, row := range s.kept {
				dst[int(row)*v.recordWidth] = float64(hashGroup(column.Text(int(row))))
			}
		case f.plan.kind == Text:
			s.addTexts(column, &r.cellStats, dst, v.recordWidth)
		case f.dictionary != nil:
			f.dictionary.add(column, s.kept, dst, v.recordWidth)
		default:
			r.parseRows(column, s.kept, &converter, dst, v.recordWidth)
		}
		if f.Role == Weight || f.Role == Time {
			for _, row := range s.kept {
				if err := v.checkRequired(f, c, int(row), dst[int(row)*v.recordWidth]); err != nil {
					return err
				}
			}
		}
	}
	return v.parseVectors(s, c)
}

// checkRequired rejects a row with no weight or time. The plan may not be final, so a cell that
// another plan could convert is left to describeValueColumn.
func (v *typeInference) checkRequired(f *field, c *table.Chunk, row int, value float64) error {
	if math.IsNaN(value) {
		parsed := parseCell(&c.Columns[f.index], row, f.newConverter().syntax)
		if parsed.Unit != "" || f.Role == Time && (parsed.Class == cell.Number || parsed.Class == cell.Date) {
			return nil
		}
	}
	return checkRequired(f.Column, c, f.index, row, value)
}

// maxWeight keeps sums of weights within float32.
const maxWeight = 1e18

// checkRequired rejects a weight or a time that is missing or out of range.
func checkRequired(c *Column, chunk *table.Chunk, index, row int, value float64) error {
	if c.Role == Weight && value >= 0 && value <= maxWeight || c.Role == Time && !math.IsNaN(value) {
		return nil
	}
	return newRequiredError(c, newCellExample(chunk, index, row))
}

func newRequiredError(c *Column, at cellExample) error {
	need := "a number or a date"
	if c.Role == Weight {
		need = "a number from 0 to 1e18"
	}
	return newCellError(errs.InvalidValue, at.location, c.Name, "the %s is %s, but every row needs %s", c.Role, quote(at.text), need)
}

// hashGroup hashes a group's name to 53 bits, which a record's float64 holds exactly.
func hashGroup(text []byte) uint64 { return mixBytes(uint64(len(text)), text) >> 11 }

// isUnlabeled reports whether there are targets, and a row has a value for none.
func (v *typeInference) isUnlabeled(c *table.Chunk, row int) bool {
	for _, f := range v.targets {
		column := &c.Columns[f.index]
		if f.plan.dropsInvalid {
			converter := f.newConverter()
			if value, _ := converter.convert(new(parseCell(column, row, converter.syntax))); math.IsNaN(value) {
				continue
			}
			return false
		}
		if _, stored := column.Number(row); stored {
			return false
		}
		if text := column.Text(row); cell.ClassifyMissing(text) == cell.Text || !f.plan.missingPolicy.isMissing(string(text)) {
			return false
		}
	}
	return len(v.targets) > 0
}

// mergeChunk adds a chunk to the column profiles. Chunks arrive in order, one at a time.
func (v *typeInference) mergeChunk(s *parsedChunk) {
	for i, f := range v.fields {
		if f.add(&s.profiles[i], s.chunk, f.index); f.notCodes {
			f.tooManyCodes.Store(true)
		}
	}
	v.mergeVectorStats(s)
	for _, column := range s.excluded {
		v.excludedCounts[column]++
	}
	if len(s.kept) < s.rowCount && v.firstDropped == (cellExample{}) {
		v.firstDropped = newCellExample(s.chunk, v.targets[0].index, findFirstDropped(s.kept))
	}
}

// findFirstDropped returns the first row index that is not in kept.
func findFirstDropped(kept []int32) int {
	row := 0
	for row < len(kept) && int(kept[row]) == row {
		row++
	}
	return row
}
