package kernel

import "unsafe"

// A CallCache keeps the calls to assembly that some work made, with their checked
// arguments. In a small network, computing those takes longer than the calls.
// The zero value is empty.
type CallCache struct {
	calls                 []cachedCall
	isRecorded, isInvalid bool
}

type cachedCall struct {
	routine routine // none: args is a slice to clear
	args    unsafe.Pointer
}

// maxCachedCalls is where the arguments would crowd the data out of the first-level cache.
const maxCachedCalls = 48

// NewRecorder returns a copy of k that can RunCached. It is for one goroutine at a time while it does.
func (k *Backend) NewRecorder() *Backend { return new(*k) }

// RunCached does work: the first time by calling it, and after that from the cache,
// unless that is nil. Work must call k's kernels with the same arguments each
// time, and must call InvalidateCache if it touches their data in any other way.
func (k *Backend) RunCached(t *CallCache, work func()) {
	switch {
	case t == nil || t.isInvalid || k.code == nil:
		work()
	case t.isRecorded:
		t.replay()
	default:
		k.recording = t
		work()
		k.recording, t.isRecorded = nil, true
	}
}

// InvalidateCache says that the work in progress cannot be replayed from a cache.
func (k *Backend) InvalidateCache() {
	if k.recording != nil {
		*k.recording, k.recording = CallCache{isInvalid: true}, nil
	}
}

// Clear is the built-in clear, in a form that a CallCache can record.
func (k *Backend) Clear(data []float32) {
	if k.recording != nil {
		record(k, 0, &data)
	}
	clear(data)
}

func run[Args any](k *Backend, r routine, args *Args) {
	if k.recording != nil {
		record(k, r, args)
	}
	call(r, unsafe.Pointer(args))
}

func record[Args any](k *Backend, r routine, args *Args) {
	if k.recording.calls = append(k.recording.calls, cachedCall{r, unsafe.Pointer(new(*args))}); len(k.recording.calls) > maxCachedCalls {
		k.InvalidateCache()
	}
}

func (t *CallCache) replay() {
	for _, c := range t.calls {
		if c.routine == 0 {
			clear(*(*[]float32)(c.args))
		} else {
			call(c.routine, c.args)
		}
	}
}
