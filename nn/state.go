package nn

import (
	"fmt"
	"slices"
)

// Export copies the weights, or their running average, to dst in the layout of Params. A bag's table is never averaged.
func (l *Learner) Export(dst []float32, averaged bool) {
	if averaged {
		l.pass.unpack(dst, l.average)
	} else {
		l.pass.unpack(dst, l.pass.params)
	}
	l.exportTables(dst)
}

// ExportGradient copies the gradient that Gradient last computed to dst, in the layout of Params. It is
// zero for masked weights and for the piecewise-linear bins.
func (l *Learner) ExportGradient(dst []float32) {
	l.pass.unpack(dst, l.gradient)
	l.exportBagGradients(dst)
}

// ImportGradient replaces the gradient that Apply will use. It undoes ExportGradient.
func (l *Learner) ImportGradient(gradient []float32) {
	l.pass.pack(l.gradient, gradient)
	l.importBagGradients(gradient)
}

// Import replaces the weights and restarts their average. The moments stay.
func (l *Learner) Import(params []float32) {
	p := l.pass
	p.pack(p.params, params)
	l.importTables(params)
	copy(l.average, p.params)
	for i := range p.buffers {
		if s := &p.buffers[i]; s.bf16 != nil {
			for panel := range s.weights.panelCount() {
				p.packBF16Weights(s, panel, 0, s.in)
			}
		}
	}
}

// optimizerArenas returns the arenas that State holds after the weights.
func (l *Learner) optimizerArenas() [3][]float32 {
	return [...][]float32{l.firstMoment, l.secondMoment, l.average}
}

// listStateParts returns the parts of params that are not in a bag's table, and the size of a state.
func (l *Learner) listStateParts(params []float32) (parts [2][]float32, stateSize int) {
	start, tableSize := 0, l.pass.spec.CountBagParams()
	stateSize = len(params) + len(l.optimizerArenas())*(len(params)-tableSize)
	for _, bag := range slices.Backward(l.pass.bags) {
		start, stateSize = bag.offset, stateSize+bag.TokenCount+1
	}
	return [...][]float32{params[:start], params[start+tableSize:]}, stateSize
}

// State returns the weights, the two moments and the average, one after another and each in the
// layout of Params, which no kernel or thread count affects. Only the weights include the bags'
// tables. Their Adagrad sums come last.
func (l *Learner) State() []float32 {
	buffer := make([]float32, l.pass.spec.ParamCount())
	parts, size := l.listStateParts(buffer)
	state := make([]float32, len(buffer), size)
	l.Export(state, false)
	for _, arena := range l.optimizerArenas() {
		l.pass.unpack(buffer, arena)
		state = append(append(state, parts[0]...), parts[1]...)
	}
	for _, g := range l.pass.bagGradients {
		state = append(state, g.squareSums...)
	}
	return state
}

// SetState restores what State returned.
func (l *Learner) SetState(state []float32) error {
	buffer := make([]float32, l.pass.spec.ParamCount())
	parts, size := l.listStateParts(buffer)
	if len(state) != size {
		return fmt.Errorf("the training state has %d values, expected %d", len(state), size)
	}
	l.Import(state)
	state = state[len(buffer):]
	for _, arena := range l.optimizerArenas() {
		for _, part := range parts {
			state = state[copy(part, state):]
		}
		l.pass.pack(arena, buffer)
	}
	for _, g := range l.pass.bagGradients {
		state = state[copy(g.squareSums, state):]
	}
	return nil
}
