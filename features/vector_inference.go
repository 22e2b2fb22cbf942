package features

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/table"
)

// listSampleSize is how many cells decide whether a column is a vector.
const listSampleSize = 100

// A listSample summarizes the first cells of a column that are not missing.
type listSample struct {
	*field
	cellCount    int
	lengthCounts map[int]int
	hashes       map[uint64]bool
	abbreviated  error // for the first such cell
}

// startsWithList reports whether the first cell that is not missing has the brackets of a list.
func startsWithList(column *table.Column, rowCount int) bool {
	if column.Type != table.Text || column.HoldsLists() {
		return column.HoldsLists()
	}
	for row := range rowCount {
		if text := column.Text(row); len(text) > 0 && cell.ClassifyMissing(text) == cell.Text {
			_, ok := cell.TrimList(text)
			return ok
		}
	}
	return false
}

// findVectors samples the fields in which a pass met lists, and moves those that are vectors to
// v.vectors. It reports whether there were any, since they need another pass.
func (v *typeInference) findVectors(ctx context.Context) (found bool, err error) {
	var samples []*listSample
	for _, f := range v.fields {
		if !f.isListSampled && (f.requestedKind == Vector || f.requestedKind == "" && f.Role == Input && !f.isVersion1 && f.hasLists.Load()) {
			f.isListSampled = true
			samples = append(samples, &listSample{field: f, lengthCounts: map[int]int{}, hashes: map[uint64]bool{}})
		}
	}
	if samples == nil {
		return false, nil
	}
	err = scan(ctx, v.src, 1, func(_ int, c *table.Chunk) (*table.Chunk, error) { return c, nil }, func(c *table.Chunk) error {
		for _, s := range samples {
			s.addChunk(c)
		}
		if slices.ContainsFunc(samples, func(s *listSample) bool { return s.cellCount < listSampleSize }) {
			return nil
		}
		return errStopScan
	})
	for i := 0; i < len(samples) && err == nil; i++ {
		f := samples[i].field
		if f.Length, err = samples[i].chooseLength(v.src.Name()); f.Length > 0 {
			f.Kind, found = Vector, true
			v.vectors, v.fields = append(v.vectors, f), slices.DeleteFunc(v.fields, func(other *field) bool { return other == f })
		}
	}
	return found, err
}

func (s *listSample) addChunk(c *table.Chunk) {
	var list []float64
	for row := 0; row < c.Rows && s.cellCount < listSampleSize; row++ {
		var err error
		switch list, err = readList(list[:0], &c.Columns[s.index], row); {
		case err == nil && (len(list) == 0 || areAllMissing(list)):
			continue
		case err == nil:
			s.lengthCounts[len(list)]++
			s.hashes[mixNumbers(0, list)] = true
		case errors.Is(err, cell.ErrAbbreviated) && s.abbreviated == nil:
			s.abbreviated = newCellError(errs.InvalidValue, locateRow(c, row), s.Name, "%w", err)
		}
		s.cellCount++
	}
}

// chooseLength returns the most frequent length, or 0 if the column is not a vector. Lists that
// vary in length are not, nor are a few short ones that repeat, such as the intervals of a binning.
func (s *listSample) chooseLength(source string) (int, error) {
	length, listCount := 0, 0
	for candidate, count := range s.lengthCounts {
		if listCount += count; count > s.lengthCounts[length] || count == s.lengthCounts[length] && candidate > length {
			length = candidate
		}
	}
	// One odd cell is an error to report, even in a small table.
	isFixed := s.cellCount-s.lengthCounts[length] <= max(s.cellCount/10, min(s.cellCount/3, 1))
	isRepetitive := length < minWideLength && 2*len(s.hashes) <= s.cellCount
	switch {
	case s.abbreviated != nil && (listCount == 0 || s.requestedKind == Vector):
		return 0, s.abbreviated
	case s.requestedKind == Vector && length == 0:
		return 0, newColumnError(source, s.Name, "it holds no list of numbers, such as [0.1, 0.2]")
	case s.requestedKind != Vector && (length < 2 || !isFixed || isRepetitive):
		s.hasRaggedLists = !isFixed && 10*listCount >= 9*s.cellCount
		return 0, nil
	case length > MaxVectorLength:
		return 0, newColumnError(source, s.Name, "its lists have %d numbers, more than the limit of %d; shorten them, or leave the column out with `drop`", length, MaxVectorLength)
	}
	return length, nil
}

// vectorStats are the statistics of a vector column in some rows.
type vectorStats struct {
	elements     interval
	missingCount int
}

// parseVectors parses the vectors of a chunk into its records.
func (v *typeInference) parseVectors(s *parsedChunk, c *table.Chunk) error {
	s.vectorStats = resizeSlice(s.vectorStats, len(v.vectors))
	clear(s.vectorStats)
	for i, f := range v.vectors {
		stats := &s.vectorStats[i]
		for _, row := range s.kept {
			slots := s.records[int(row)*v.recordWidth+f.offset:][:f.Length:f.Length]
			isMissing, err := readVector(slots, &c.Columns[f.index], int(row))
			if err != nil {
				return newCellError(errs.InvalidValue, locateRow(c, int(row)), f.Name, "%w; correct or empty the cell, or leave the column out with `drop`", err)
			}
			if isMissing {
				stats.missingCount++
			}
			for _, value := range slots {
				if !math.IsNaN(value) {
					stats.elements.add(value)
				}
			}
		}
	}
	return nil
}

// resetVectors assigns the record offsets of the vectors, which follow the other fields.
func (v *typeInference) resetVectors() {
	for _, f := range v.vectors {
		f.offset, f.MissingCount, f.numbers = v.recordWidth, 0, interval{}
		v.recordWidth += f.Length
	}
}

func (v *typeInference) mergeVectorStats(s *parsedChunk) {
	for i, f := range v.vectors {
		if stats := s.vectorStats[i]; stats.elements.nonEmpty {
			f.numbers.add(stats.elements.min)
			f.numbers.add(stats.elements.max)
		}
		f.MissingCount += s.vectorStats[i].missingCount
	}
}

func (c *schemaBuilder) describeVector(f *field) {
	f.Min, f.Max, c.sources[f] = table.WidenFloat32(float32(f.numbers.min)), table.WidenFloat32(float32(f.numbers.max)), recordField{offset: f.offset}
	if !f.pinned && f.MissingCount == c.data.RowCount {
		f.exclude("empty")
	}
}
