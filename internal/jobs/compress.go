package jobs

import (
	"compress/gzip"
	"errors"
	"io"
)

// A checkpoint is mostly float32 values, whose exponent bytes compress well and whose other bytes
// do not. So each chunk is split into four byte planes, and each plane gets its own Huffman code.
const (
	planeCount = 4
	chunkSize  = 32 << 10
)

// forEachPlane calls visit with each plane of a chunk of len(planes) bytes.
func forEachPlane(planes []byte, visit func(index int, plane []byte)) {
	size := len(planes)
	for index := range planeCount {
		length := (size - index + planeCount - 1) / planeCount
		visit(index, planes[:length])
		planes = planes[length:]
	}
}

// planeWriter compresses to a gzip stream.
type planeWriter struct {
	gzip          *gzip.Writer
	chunk, planes []byte
}

func newPlaneWriter(w io.Writer) *planeWriter {
	compressor, _ := gzip.NewWriterLevel(w, gzip.HuffmanOnly) // The level is valid.
	return &planeWriter{compressor, make([]byte, 0, chunkSize), make([]byte, chunkSize)}
}

func (w *planeWriter) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		count := min(len(p)-n, chunkSize-len(w.chunk))
		w.chunk, n = append(w.chunk, p[n:n+count]...), n+count
		if len(w.chunk) == chunkSize {
			err = w.writeChunk()
		}
	}
	return n, err
}

func (w *planeWriter) writeChunk() (err error) {
	forEachPlane(w.planes[:len(w.chunk)], func(index int, plane []byte) {
		for i := range plane {
			plane[i] = w.chunk[index+i*planeCount]
		}
		_, _ = w.gzip.Write(plane) // Flush returns the same error.
		err = w.gzip.Flush()
	})
	w.chunk = w.chunk[:0]
	return err
}

func (w *planeWriter) Close() error {
	if err := w.writeChunk(); err != nil {
		return err
	}
	return w.gzip.Close()
}

// planeReader reads what a planeWriter wrote. At the end it verifies gzip's checksum.
type planeReader struct {
	gzip                  *gzip.Reader
	chunk, planes, unread []byte
	err                   error
}

func newPlaneReader(r io.Reader) (*planeReader, error) {
	decompressor, err := gzip.NewReader(r)
	return &planeReader{gzip: decompressor, chunk: make([]byte, chunkSize), planes: make([]byte, chunkSize)}, err
}

func (r *planeReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		r.readChunk()
	}
	if len(r.unread) == 0 {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// readChunk does not use io.ReadFull, which reports a short last chunk as it does a truncated stream.
func (r *planeReader) readChunk() {
	size := 0
	for size < chunkSize && r.err == nil {
		var n int
		n, r.err = r.gzip.Read(r.planes[size:])
		size += n
	}
	if r.err != nil && !errors.Is(r.err, io.EOF) {
		return
	}
	forEachPlane(r.planes[:size], func(index int, plane []byte) {
		for i, value := range plane {
			r.chunk[index+i*planeCount] = value
		}
	})
	r.unread = r.chunk[:size]
}
