package fit

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/parallel"
	"github.com/lamina/lamina/nn"
)

// Predict returns the network's outputs, [rows, outputs]. Zero threads means GOMAXPROCS.
func Predict(n *nn.Network, d Data, threads int) ([]float32, error) {
	if err := n.Validate(); err != nil {
		return nil, err
	}
	if d != nil && d.RowCount() == 0 {
		return nil, nil
	}
	if err := checkData(d, &n.Spec, false); err != nil {
		return nil, fmt.Errorf("data to predict: %w", err)
	}
	width := n.Spec.OutputCount()
	all := make([]float32, d.RowCount()*width)
	err := forwardAll(n, newReader(d, false), threads, func(first int, _ *nn.Batch, outputs []float32) {
		copy(all[first*width:], outputs)
	})
	return all, err
}

// forwardRows is the batch size of forwardAll.
const forwardRows = 256

// forwardAll runs every row through n and passes each batch to use: in order on one thread, else concurrently.
func forwardAll(n *nn.Network, r *reader, threads int, use func(first int, b *nn.Batch, outputs []float32)) error {
	const productsPerThread = 4 << 20 // below this, starting a goroutine costs more than it saves
	threads = min(parallel.ResolveThreadCount(threads), ceilDiv(r.rowCount, forwardRows), 1+r.rowCount*len(n.Params)/productsPerThread)
	var (
		compiled  = nn.Compile(n)
		lock      sync.Mutex
		rowsTaken int
		readErr   error
	)
	// take swaps the reader's filled buffers for the worker's used ones.
	take := func(workerBatch *nn.Batch) (first int, ok bool) {
		lock.Lock()
		defer lock.Unlock()
		if rowsTaken == r.rowCount || readErr != nil {
			return 0, false
		}
		var b *nn.Batch
		if b, readErr = r.nextBatch(min(forwardRows, r.rowCount-rowsTaken), 0); readErr != nil {
			return 0, false
		}
		*workerBatch, *b = *b, *workerBatch
		rowsTaken += workerBatch.Rows
		return rowsTaken - workerBatch.Rows, true
	}
	work := func() {
		runner, b := compiled.NewRunner(), new(nn.Batch)
		for first, ok := take(b); ok; first, ok = take(b) {
			use(first, b, runner.Forward(b))
		}
	}
	r.seek(0, 0)
	var workers parallel.WorkerGroup
	for range threads - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
	return readErr
}

// validator scores weights on held-out rows.
type validator struct {
	reader      *reader
	score       func([]float32) float64
	threads     int
	batchLosses []float64 // per batch, so that the summation order is fixed
	outputs     []float32 // kept only for score
}

func newValidator(o Options, spec *nn.Spec) *validator {
	rows := o.Validation.RowCount()
	v := &validator{reader: newReader(o.Validation, false), score: o.Score, threads: o.Threads}
	v.batchLosses = make([]float64, ceilDiv(rows, forwardRows))
	if v.score != nil {
		v.outputs = make([]float32, rows*spec.OutputCount())
	}
	return v
}

// evaluate returns the validation score of n, whose heads must all average over rows.
func (v *validator) evaluate(n *nn.Network) (float64, error) {
	err := forwardAll(n, v.reader, v.threads, func(first int, b *nn.Batch, outputs []float32) {
		v.batchLosses[first/forwardRows] = n.Spec.ComputeLoss(outputs, b) * float64(b.Rows)
		if v.score != nil {
			copy(v.outputs[first*n.Spec.OutputCount():], outputs)
		}
	})
	if err != nil {
		return 0, err
	}
	if v.score != nil {
		if score := v.score(v.outputs); mathx.IsFinite(score) {
			return score, nil
		}
	}
	sum := 0.0
	for _, loss := range v.batchLosses {
		sum += loss
	}
	return sum / float64(v.reader.rowCount), nil
}

// withMeanLosses rewrites half-sum heads as the mean that has the same loss on a batch of this many rows.
// The loss of any rows is then the weighted mean of the losses of their parts.
func withMeanLosses(spec nn.Spec, batch int) nn.Spec {
	spec.Heads = slices.Clone(spec.Heads)
	for i := range spec.Heads {
		if h := &spec.Heads[i]; h.Loss == nn.HalfSum {
			h.Loss, h.Weight = nn.Squared, cmp.Or(h.Weight, 1)*float32(batch)/2
		}
	}
	return spec
}
