package nn

import (
	"fmt"

	"github.com/lamina/lamina/internal/kernel"
)

// bf16Buffers holds the bfloat16 copies that a layer's products read. Each word
// pairs two neighbors along the dimension that its product sums over.
type bf16Buffers struct {
	forward  panelMatrix // the weights, paired along the inputs
	backward panelMatrix // the weights, paired along the neurons; no rows if no gradient flows to the layer's inputs
	input    panelMatrix // in the pass: the layer's input, paired along the samples
}

// planBF16 chooses the layers whose products run in bfloat16, and returns the
// size of the arena for their weights.
func (p *pass) planBF16(precision Precision, batch int) (int, error) {
	switch precision {
	case F32, Auto, "":
	case BF16:
		if !p.k.BF16 {
			return 0, fmt.Errorf("precision bf16 needs a CPU with AVX512-BF16, and the %s kernels lack it; use auto or f32", p.k.Name)
		}
	default:
		return 0, fmt.Errorf("unknown precision %q; use auto, f32 or bf16", precision)
	}
	var bf16Plan arenaPlan
	for i := range p.buffers {
		s := &p.buffers[i]
		if precision == F32 || s.transposed || s.in == 0 || precision != BF16 && !p.benefitsFromBF16(i, batch) {
			continue
		}
		w := &s.weights
		s.bf16 = &bf16Buffers{
			forward: bf16Plan.reserveMatrix(s.oneHotRow/2, w.cols, w.width),
			input:   p.reserveMatrix(s.in, p.columns.panelCount()*p.columns.width/2, p.columns.width/2),
		}
		if i > 0 || p.inputDeltas.rows > 0 {
			s.bf16.backward = bf16Plan.reserveMatrix(s.oneHotRow, w.panelCount()*w.width/2, w.width/2)
		}
	}
	return bf16Plan.size, nil
}

// benefitsFromBF16 implements the Auto precision. Small products do not amortize the conversions.
func (p *pass) benefitsFromBF16(layer, batch int) bool {
	return p.k.FastBF16 && batch >= 16 && p.spec.ToleratesBF16(layer)
}

// ToleratesBF16 reports whether the Auto precision may round a layer's operands to bfloat16. Eight
// significant bits can be too few for an input or a prediction, so the first and last layers stay in
// float32 unless they are wide.
func (s *Spec) ToleratesBF16(layer int) bool {
	width, inputCount := s.Layers[layer].Width, s.FanIn(layer)
	for _, category := range s.Categories {
		if layer == 0 && category.Width == 0 {
			inputCount -= category.LevelCount
		}
	}
	return width >= 32 && inputCount >= 32 && (layer > 0 || inputCount >= 128) && (layer < len(s.Layers)-1 || width >= 128)
}

// packBF16Weights refreshes the bfloat16 copies of some rows of one panel. first must be even.
func (p *pass) packBF16Weights(s *layerBuffers, panel, first, rows int) {
	_, cols := s.weights.columnRange(panel)
	m := kernel.Move{
		Rows: roundUp(rows, 2), Cols: p.k.Pad(cols),
		Src: s.weights.block(p.params, panel, first), Dst: s.bf16.forward.block(p.bf16Weights, panel, first/2),
	}
	p.k.PackRowPairs(&m)
	if s.bf16.backward.rows > 0 {
		m.Dst = s.bf16.backward.block(p.bf16Weights, panel, first)
		p.k.PackColumnPairs(&m)
	}
}

// packBF16Operand replaces a product's B by its copy in bfloat16.
func (p *panelPass) packBF16Operand(product *kernel.Product) {
	pairs := kernel.Block{Data: p.pairOperand, Stride: product.B.Stride}
	p.k.PackRowPairs(&kernel.Move{Rows: roundUp(product.K, 2), Cols: p.cols, Dst: pairs, Src: product.B})
	product.B, product.K, product.Format = pairs, ceilDiv(product.K, 2), kernel.BF16
}

func (p *panelPass) linearForwardBF16(product *kernel.Product, s *layerBuffers) {
	forGradient := kernel.Move{Rows: s.in, Cols: p.cols, Dst: p.blockAt(&s.bf16.input, 0), Src: product.B}
	if p.packBF16Operand(product); p.multithreaded {
		product.WritePrefetch = kernel.NewWritePrefetch(product.M, forGradient.Dst.Rows(s.in))
	}
	p.multiply(product, leftOperand{&s.bf16.forward, p.bf16Weights, false}, s.sparseInput)
	p.k.PackColumnPairs(&forGradient)
}

func (p *panelPass) linearBackwardBF16(product *kernel.Product, s *layerBuffers) {
	p.packBF16Operand(product)
	p.multiply(product, leftOperand{&s.bf16.backward, p.bf16Weights, true}, s.sparseDeltas)
}
