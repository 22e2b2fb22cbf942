package serve

import (
	"runtime"
	"sync"
)

// minBatchingParameters is the parameter count above which a single-row prediction is bound by reading
// weights, a cost that a batch amortizes.
const minBatchingParameters = 20_000

// A microBatcher joins concurrent single-row requests into one batch. A row's prediction is the same
// in any batch, and no request waits on a timer.
type microBatcher struct {
	mu     sync.Mutex
	leader *requestState // whose group is still open
}

// predictInMicroBatch predicts the request's single pending row.
func (state *requestState) predictInMicroBatch() {
	g := &state.batcher
	g.mu.Lock()
	if leader := g.leader; leader != nil && len(leader.group) < leader.batch.RowCount {
		leader.group = append(leader.group, state)
		g.mu.Unlock()
		<-state.predicted
		return
	}
	g.leader, state.group = state, append(state.group[:0], state)
	g.mu.Unlock()

	runtime.Gosched() // Runnable requests join the group.

	g.mu.Lock()
	if g.leader == state {
		g.leader = nil
	}
	g.mu.Unlock()
	defer func() {
		for _, member := range state.group[1:] {
			member.predicted <- struct{}{}
		}
		clear(state.group)
	}()
	numbers, levels, pixels := state.model.Schema.SlotCounts()
	texts := state.model.Schema.TextSlotCount()
	for row, member := range state.group {
		copy(state.batch.Numbers[row*numbers:], member.batch.Numbers[:numbers])
		copy(state.batch.Levels[row*levels:], member.batch.Levels[:levels])
		copy(state.batch.Texts[row*texts:], member.batch.Texts[:texts])
		copy(state.batch.Pixels[row*pixels:], member.batch.Pixels[:pixels])
	}
	leaderEnd := len(state.predictions) + state.width       // where the leader's predictions end
	_ = state.predictRows(state.batch, 0, len(state.group)) // Only explaining can fail.
	for row, member := range state.group[1:] {
		member.predictions = append(member.predictions, state.predictions[leaderEnd+row*state.width:][:state.width]...)
	}
	state.predictions = state.predictions[:leaderEnd]
}
