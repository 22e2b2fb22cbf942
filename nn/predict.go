package nn

import "github.com/lamina/lamina/internal/kernel"

// Compiled is a network packed for prediction. It never changes, so any number
// of goroutines may share it.
type Compiled struct {
	layout    *layout
	params    []float32
	bagTables [][]float32
}

// Compile packs a valid network. Later changes to n do not reach the result, except those to a bag's
// table, which it shares.
func Compile(n *Network) *Compiled {
	l := newLayout(&n.Spec, false)
	c := &Compiled{l, allocateAligned(l.size), l.shareTables(n.Params)}
	l.pack(c.params, n.Params)
	return c
}

// Runner predicts on one goroutine.
type Runner struct {
	// Threads, if above 1, is the number of threads that may split the large layers of a single row. It never
	// changes a result.
	Threads int

	compiled            *Compiled
	singleRow, multiRow panelPass           // each set up on first use
	callCaches          [3]kernel.CallCache // of a full panel, and of a single row in each direction
	densePanelCount     int                 // of the full panels that are yet to run without looking for zeros
	batch               Batch
	outputs             []float32
}

// NewRunner returns a Runner with buffers of its own.
func (c *Compiled) NewRunner() *Runner {
	return &Runner{compiled: c, densePanelCount: 1} // so that only the first panel allocates, as it fills the call cache
}

// maxUnbatchedRows is the maximum number of rows that run faster one at a time than as a padded panel.
const maxUnbatchedRows = 3

// Forward returns the activated outputs, [Rows, OutputCount], in a buffer that the next call reuses. A
// row's result is the same alone or in any batch. Numbers are clamped to ±1e30.
func (r *Runner) Forward(b *Batch) []float32 {
	width := r.compiled.layout.spec.OutputCount()
	if cap(r.outputs) < b.Rows*width {
		r.outputs = make([]float32, b.Rows*width)
	}
	outputs := kernel.Block{Data: r.outputs[:b.Rows*width], Stride: width}
	r.batch = *b
	for first := 0; first < b.Rows; {
		p := r.selectPass(b.Rows - first)
		p.first = first
		p.loadInputs()
		r.runPanel(p)
		result := p.blockAt(&p.buffers[len(p.buffers)-1].outputs, 0)
		switch {
		case p.isSingleRow() || width == 1:
			copy(outputs.Data[first*width:], result.Data[:p.rows*width])
		default:
			p.k.Transpose(&kernel.Move{Rows: width, Cols: p.rows, Dst: outputs.At(first, 0), Src: result})
		}
		first += p.rows
	}
	return outputs.Data
}

// runPanel looks for zeros to skip only in one full panel of probePeriod, as long as it finds too few. The
// others then need no count, and run from the call cache.
func (r *Runner) runPanel(p *panelPass) {
	const probePeriod = 16
	if p.keepsZeros = p.rows == maxPanelWidth && r.densePanelCount > 0; p.keepsZeros {
		r.densePanelCount--
	} else if p.rows == maxPanelWidth {
		p.hasSkippedZeros = false
		if p.forward(); !p.hasSkippedZeros {
			r.densePanelCount = probePeriod - 1
		}
		return
	}
	p.k.RunCached(r.selectCallCache(p), p.forward)
}

// selectPass returns the pass for the next rows, when left rows remain.
func (r *Runner) selectPass(left int) *panelPass {
	if left <= maxUnbatchedRows {
		if r.singleRow.pass == nil {
			r.singleRow = r.newPanelPass(1)
			r.singleRow.k.RunCached(r.selectCallCache(&r.singleRow), r.singleRow.forward) // so that only the first row allocates
		}
		r.singleRow.rowProduct.prepare(r.Threads)
		return &r.singleRow
	}
	if r.multiRow.pass == nil {
		r.multiRow = r.newPanelPass(maxPanelWidth)
	}
	r.multiRow.rows = min(left, maxPanelWidth)
	r.multiRow.cols = r.multiRow.k.Pad(r.multiRow.rows)
	return &r.multiRow
}

func (r *Runner) selectCallCache(p *panelPass) *kernel.CallCache {
	switch {
	case p.rows == maxPanelWidth:
		return &r.callCaches[0]
	case !p.isSingleRow() || p.rowProduct.threadCount > 1:
		return nil
	case p.rowProduct.reversed:
		return &r.callCaches[1]
	}
	return &r.callCaches[2]
}

func (r *Runner) newPanelPass(width int) panelPass {
	p := planPass(r.compiled.layout, inferenceMode, width, width)
	p.allocate(r.compiled.params)
	p.bagTables = r.compiled.bagTables
	w := p.newScratch(1)
	return panelPass{pass: p, scratch: &w, batch: &r.batch, rows: width, cols: width}
}
