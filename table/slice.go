package table

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/lamina/lamina/internal/parallel"
)

// maxNarrowWidth is the widest result row for which a reader's own chunks are small enough.
const maxNarrowWidth = 32

// MapWide is [Map] for work that produces resultWidth values for each row. If they are many, it
// splits the chunks, so that a worker's memory does not grow with resultWidth.
func MapWide[T any](ctx context.Context, src Source, threads, resultWidth int, work func(worker int, c *Chunk) (T, error), emit func(T) error) error {
	if resultWidth <= maxNarrowWidth {
		return Map(ctx, src, threads, work, emit)
	}
	rowCount := max(16, ChunkRowCount(resultWidth)/16*16) // The kernels work on 16 rows.
	threads = parallel.ResolveThreadCount(threads)
	results, errs := make([]T, threads), make([]error, threads)
	return src.Scan(ctx, func(c *Chunk) error {
		for first := 0; first < c.Rows; first += threads * rowCount {
			if err := ctx.Err(); err != nil {
				return err
			}
			workerCount := min(threads, (c.Rows-first+rowCount-1)/rowCount)
			var next atomic.Int64
			run := func() {
				for worker := int(next.Add(1)) - 1; worker < workerCount; worker = int(next.Add(1)) - 1 {
					start := first + worker*rowCount
					results[worker], errs[worker] = work(worker, c.slice(start, min(start+rowCount, c.Rows)))
				}
			}
			var group parallel.WorkerGroup
			for range workerCount - 1 {
				group.Go(run)
			}
			run()
			group.Wait()
			for worker := range workerCount {
				if errs[worker] != nil {
					return errs[worker]
				}
				if err := emit(results[worker]); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// slice returns the rows from start to end, sharing their cells with c.
func (c *Chunk) slice(start, end int) *Chunk {
	part := &Chunk{Rows: end - start, Columns: slices.Clone(c.Columns), Origin: c.Origin}
	o := &part.Origin
	o.Before += start
	o.Positions, o.Files, o.Errors = sliceRows(o.Positions, start, end), sliceRows(o.Files, start, end), sliceRows(o.Errors, start, end)
	for i := range part.Columns {
		column := &part.Columns[i]
		size := column.Shape[0] * column.Shape[1] * column.Shape[2]
		column.Numbers, column.Pixels = sliceRows(column.Numbers, start, end), sliceRows(column.Pixels, start*size, end*size)
		column.cells = column.cells[min(start*column.stride, len(column.cells)):]
		if column.Native != nil {
			column.Native = column.Native.Slice(start, end)
		}
	}
	return part
}

// sliceRows is values[start:end], or nil if the chunk has no such values.
func sliceRows[T any](values []T, start, end int) []T {
	if len(values) <= start {
		return nil
	}
	return values[start:min(end, len(values))]
}
