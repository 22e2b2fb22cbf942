package nn

import "github.com/lamina/lamina/internal/kernel"

// stepKind is the cache key of the kernel calls of a full batch's step. All other values that change
// between steps reach the kernels through memory.
type stepKind struct {
	optimizer                                   kernel.Optimizer
	computesGradient, appliesUpdate, hasDropout bool
}

// stepCallCaches holds one kind of step: a call cache for each panel and task, and one for an update of
// the whole arena.
type stepCallCaches struct {
	kind       stepKind
	callCaches []kernel.CallCache
}

// selectCallCaches selects the call caches for the next rounds. There are none for a partial batch, or for
// a step that uses several threads or chunks.
func (l *Learner) selectCallCaches() {
	if l.callCaches = nil; len(l.scratches) > 1 || l.rowCount != l.fullBatchRows || l.offset > 0 {
		return
	}
	kind := stepKind{l.settings[weightGroup].Optimizer, l.computesGradient, l.appliesUpdate, l.pass.dropout.Rate > 0}
	for i := range l.cachesByKind {
		if l.cachesByKind[i].kind == kind {
			l.callCaches = l.cachesByKind[i].callCaches
			return
		}
	}
	l.callCaches = make([]kernel.CallCache, len(l.tasks)+1+l.pass.columns.panelCount())
	l.cachesByKind = append(l.cachesByKind, stepCallCaches{kind, l.callCaches})
}

func (l *Learner) taskCallCache(task int) *kernel.CallCache {
	if l.callCaches == nil {
		return nil
	}
	return &l.callCaches[task]
}

func (l *Learner) arenaCallCache() *kernel.CallCache { return l.taskCallCache(len(l.tasks)) }
func (l *Learner) panelCallCache(panel int) *kernel.CallCache {
	return l.taskCallCache(len(l.tasks) + 1 + panel)
}
