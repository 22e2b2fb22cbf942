package kernel

import "unsafe"

// prefetchSpan is the arguments of Prefetch.
type prefetchSpan struct {
	start *byte
	size  int
}

// Prefetch starts to fetch the first lines of data into the cache. The CPU's own prefetcher follows on from there.
func (k *Backend) Prefetch(data []byte) {
	const maxBytes = 1024
	if k.code != nil {
		call(k.code.prefetch, unsafe.Pointer(&prefetchSpan{unsafe.SliceData(data), min(len(data), maxBytes)}))
	}
}

// WritePrefetch is a hint to a product: memory that is written next, and that other cores
// have read. To take a line back from them costs far more than the write, so the
// product takes a few with each of its rows. The zero value asks for nothing.
type WritePrefetch [2]prefetchRange

// prefetchRange is never read or written through, so it may reach past its slice.
type prefetchRange struct {
	start uintptr
	step  int // bytes per row
}

// NewWritePrefetch spreads one slice or two over the given number of rows.
func NewWritePrefetch(rows int, data ...[]float32) (c WritePrefetch) {
	for i, d := range data {
		c[i] = prefetchRange{uintptr(unsafe.Pointer(unsafe.SliceData(d))), 4 * len(d) / rows}
	}
	return c
}

// IsSet reports whether anything is prefetched.
func (c *WritePrefetch) IsSet() bool { return c[0].step > 0 }

// SkipRows drops the prefetches of the first rows.
func (c *WritePrefetch) SkipRows(rows int) {
	for i := range c {
		c[i].start += uintptr(rows * c[i].step)
	}
}

// SliceRows spreads the prefetches of rows [from, to) over another number of rows.
func (c WritePrefetch) SliceRows(from, to, rows int) WritePrefetch {
	c.SkipRows(from)
	for i := range c {
		c[i].step = c[i].step * (to - from) / rows
	}
	return c
}
