package table

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/lamina/lamina/internal/parallel"
)

// A Reader is what a format implements; [Open] wraps it as a [Source].
type Reader interface {
	Columns() []string
	Info() Info
	// Start begins a pass over the rows. Passes are independent of each other.
	Start() (Cursor, error)
}

// A Cursor is one pass over a [Reader]. Reading has a serial half, which should do as little as
// it can, and a parallel half.
type Cursor interface {
	// Next takes the next run of rows, or returns io.EOF. Calls never overlap. The function
	// that it returns decodes the run, while other goroutines call Next. Scratch belongs to
	// the calling goroutine, and holds its buffers from one run to the next.
	Next(scratch *any) (decode func() (*Chunk, error), err error)
	// Close ends the pass, and returns notes on what it skipped.
	Close() (notes []string)
}

// GetScratch returns the *T in a cursor's scratch, and allocates it on first use.
func GetScratch[T any](scratch *any) *T {
	value, ok := (*scratch).(*T)
	if !ok {
		value = new(T)
		*scratch = value
	}
	return value
}

// source is the Source behind every constructor in this package.
type source struct {
	name    string
	reader  Reader
	options Options
	closers []io.Closer

	open        func(Options) (Reader, error) // nil if no option changes the table
	reopenMutex sync.Mutex
	views       []*source // see Reopen

	mu    sync.Mutex
	notes []string // from the last complete pass
}

func newSource(name string, o Options, open func(Options) (Reader, error), closers ...io.Closer) (Source, error) {
	reader, err := open(o)
	if err != nil {
		_ = closeAll(closers) // err is the cause
		return nil, err
	}
	return &source{name: name, reader: reader, options: o, open: open, closers: closers}, nil
}

func (s *source) Name() string      { return s.name }
func (s *source) Columns() []string { return s.reader.Columns() }

func (s *source) Info() Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	info := s.reader.Info()
	info.Notes = append(info.Notes[:len(info.Notes):len(info.Notes)], s.notes...)
	return info
}

func (s *source) Scan(ctx context.Context, each func(*Chunk) error) error {
	return Map(ctx, s, s.options.Threads, func(_ int, c *Chunk) (*Chunk, error) { return c, nil }, each)
}

func (s *source) Close() error {
	err := closeAll(s.closers)
	s.closers = nil
	return err
}

// ScanReader is [Source.Scan] on one goroutine, for a format that builds on another. It returns
// the notes of the pass.
func ScanReader(r Reader, each func(*Chunk) error) (notes []string, err error) {
	s := &source{reader: r, options: Options{Threads: 1}}
	err = s.Scan(context.Background(), each)
	return s.notes, err
}

// Map calls work on each chunk of src from up to threads goroutines (0 means all cores), which
// also share the decoding. It passes the results to emit in order, one at a time, and returns
// the error that comes first in that order.
//
// Workers are numbered from 0. A worker takes no new chunk until emit has returned for its last
// one, so a result may refer to the chunk and to buffers kept per worker. Where chunks begin and
// end does not depend on threads.
func Map[T any](ctx context.Context, src Source, threads int, work func(worker int, c *Chunk) (T, error), emit func(T) error) error {
	prepare := func(worker int, c *Chunk) (func() error, error) {
		result, err := work(worker, c)
		return func() error { return emit(result) }, err
	}
	s, ok := src.(*source)
	if !ok {
		return src.Scan(ctx, func(c *Chunk) error {
			deliver, err := prepare(0, c)
			if err != nil {
				return err
			}
			return deliver()
		})
	}
	cursor, err := s.reader.Start()
	if err != nil {
		return err
	}
	p := &parallelScan{ctx: ctx, cursor: cursor, prepare: prepare, threads: parallel.ResolveThreadCount(threads), previousDelivered: make(chan struct{})}
	close(p.previousDelivered)
	p.run()
	notes := cursor.Close()
	if p.err == nil {
		s.mu.Lock()
		s.notes = notes
		s.mu.Unlock()
	}
	return p.err
}

// A parallelScan distributes one cursor over workers.
type parallelScan struct {
	ctx     context.Context
	prepare func(worker int, c *Chunk) (deliver func() error, err error)
	threads int
	workers parallel.WorkerGroup

	mu                sync.Mutex // guards the fields down to previousDelivered
	cursor            Cursor
	chunkCount        int
	drained           bool
	previousDelivered chan struct{} // closed once every run taken so far is delivered

	// Accessed only after the previous chunk is delivered.
	err      error
	panicked any
}

func (p *parallelScan) run() {
	p.runWorker(0)
	p.workers.Wait()
	if p.panicked != nil {
		panic(p.panicked) // on the caller's goroutine, where it can be recovered
	}
}

func (p *parallelScan) runWorker(worker int) {
	var scratch any
	for p.processChunk(worker, &scratch) {
	}
}

// processChunk takes a run, prepares it, and delivers it in order. It reports whether to continue.
func (p *parallelScan) processChunk(worker int, scratch *any) (more bool) {
	var (
		err     error
		done    = make(chan struct{})
		turn    chan struct{}
		deliver = func() error { return nil }
	)
	defer func() {
		panicked := recover()
		parallel.Await(turn)
		if p.err == nil && panicked != nil {
			p.panicked, err = panicked, errors.New("panic")
		}
		if p.err == nil {
			p.err = err
		}
		more = more && p.err == nil
		close(done)
	}()
	decode, err := p.takeChunk(scratch, &turn, done)
	if decode == nil || err != nil {
		return false
	}
	chunk, err := decode()
	if err == nil && chunk.Rows > 0 {
		deliver, err = p.prepare(worker, chunk)
	}
	parallel.Await(turn)
	if err == nil && p.err == nil {
		err = deliver()
	}
	return true
}

// takeChunk joins the queue for delivery and returns the next run, or nil after the last.
func (p *parallelScan) takeChunk(scratch *any, turn *chan struct{}, done chan struct{}) (func() (*Chunk, error), error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*turn, p.previousDelivered = p.previousDelivered, done
	if p.drained {
		return nil, nil
	}
	p.drained = true // unless Next succeeds
	if err := p.ctx.Err(); err != nil {
		return nil, err
	}
	decode, err := p.cursor.Next(scratch)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a file truncated, not its end
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	p.drained = false
	// Each run starts one more worker, so a small table starts few.
	if p.chunkCount++; p.chunkCount < p.threads {
		worker := p.chunkCount
		p.workers.Go(func() { p.runWorker(worker) })
	}
	return decode, nil
}
