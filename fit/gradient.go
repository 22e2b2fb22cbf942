package fit

import (
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/nn"
)

// EstimateBytes estimates the memory that a Trainer needs for this many training rows, apart from the data.
func EstimateBytes(spec *nn.Spec, c Config, rows int) int64 {
	c = c.WithDefaults()
	copies := int64(4) // initial, scored, best, compiled
	batch, chunk := c.batchRows(max(rows, 1)), maxChunkRows(spec)
	if c.Optimizer == LBFGS {
		copies += 2*historySize + 9
	} else if batch > chunk {
		copies += 3
	}
	return spec.TrainingBytes(min(batch, chunk)) + 4*copies*int64(spec.ParamCount())
}

// maxChunkRows returns the maximum number of rows in one pass through the network. It depends only on
// spec, because it determines the summation order.
func maxChunkRows(spec *nn.Spec) int {
	const values = 8 << 20
	perRow := spec.Numbers + spec.Embedding.Count*(spec.Embedding.Width+spec.Embedding.PeriodicCount+spec.Embedding.BinCount)
	for _, bag := range spec.Bags {
		perRow += bag.Width
	}
	for _, l := range spec.Layers {
		perRow += l.Width
	}
	return min(max(values/perRow, 256), 4096)
}

// gradientAccumulator computes the gradient of a batch of any size, a chunk at a time.
type gradientAccumulator struct {
	learner       *nn.Learner
	reader        *reader
	chunkSize     int
	chunkGradient []float32
	sum           []float64
}

// newGradientAccumulator uses the spec from withMeanLosses if summed is true.
func newGradientAccumulator(t *Trainer, summed bool, o nn.LearnerOptions) (*gradientAccumulator, error) {
	n := t.initial
	g := &gradientAccumulator{reader: t.reader, chunkSize: min(t.batchSize, maxChunkRows(&n.Spec))}
	if summed {
		n = t.scored
		g.chunkGradient, g.sum = make([]float32, len(n.Params)), make([]float64, len(n.Params))
	}
	o.Batch = g.chunkSize
	var err error
	g.learner, err = nn.NewLearner(n, o)
	return g, err
}

// accumulate writes the gradient of the next rows to dst, and returns their loss. Each row has weight 1/divisor.
func (g *gradientAccumulator) accumulate(dst []float32, rows, divisor int, d nn.Dropout, augmentationKey uint64) (float64, error) {
	clear(g.sum)
	loss := 0.0
	for left := rows; left > 0; left -= g.chunkSize {
		b, err := g.reader.nextView(min(left, g.chunkSize), augmentationKey)
		if err != nil {
			return 0, err
		}
		fraction := float64(b.Rows) / float64(divisor)
		loss += fraction * g.learner.Gradient(b, d)
		g.learner.ExportGradient(g.chunkGradient)
		for i, v := range g.chunkGradient {
			g.sum[i] += fraction * float64(v)
		}
		d.Key = mathx.SplitMix64(d.Key)
	}
	for i, v := range g.sum {
		dst[i] = float32(v)
	}
	return loss, nil
}

func (g *gradientAccumulator) close() { g.learner.Close() }
