package nn

import (
	"slices"
	"unsafe"

	"github.com/lamina/lamina/internal/kernel"
)

// activeKernel is a variable so that tests can run on every backend.
var activeKernel = kernel.Active

// Kernel returns the name of the instruction set in use: avx512, avx2, neon or go.
func Kernel() string {
	k, _ := activeKernel()
	return k.Name
}

// CheckKernel reports a LAMINA_KERNEL that is unknown or that this CPU lacks.
func CheckKernel() error {
	_, err := activeKernel()
	return err
}

const (
	// maxPanelWidth is the maximum number of columns in a panel: the width of the widest product tile.
	maxPanelWidth = 64
	// cacheLineFloats is a cache line in floats, and at least a vector on every backend.
	cacheLineFloats = 16
)

// panelMatrix locates a matrix in an arena of floats. Its columns are split into panels, and each panel is
// stored row-major, so the kernels read memory sequentially and nothing is repacked for a product.
type panelMatrix struct {
	offset      int
	rows, cols  int
	width       int // of a panel
	panelStride int // from one panel to the next
}

func (g *panelMatrix) panelCount() int { return ceilDiv(g.cols, g.width) }

// columnRange returns the first column of a panel and how many it has.
func (g *panelMatrix) columnRange(panel int) (first, cols int) {
	return panel * g.width, min(g.width, g.cols-panel*g.width)
}

// rowOffset returns the offset in the arena of a panel's row.
func (g *panelMatrix) rowOffset(panel, row int) int {
	return g.offset + panel*g.panelStride + row*g.width
}

func (g *panelMatrix) index(row, col int) int { return g.rowOffset(col/g.width, row) + col%g.width }

// block returns one panel starting at row.
func (g *panelMatrix) block(arena []float32, panel, row int) kernel.Block {
	return kernel.Block{Data: arena[g.rowOffset(panel, row):], Stride: g.width}
}

// panelsFrom returns every panel starting at row.
func (g *panelMatrix) panelsFrom(arena []float32, row int) kernel.Panels {
	return kernel.Panels{Block: g.block(arena, 0, row), PanelStride: g.panelStride}
}

// arenaPlan assigns offsets in an arena that is allocated afterwards.
type arenaPlan struct{ size int }

// reserveVector reserves n floats that start on a cache line.
func (s *arenaPlan) reserveVector(n int) (offset int) {
	offset = s.size
	s.size += roundUp(n, cacheLineFloats)
	return offset
}

// reserveMatrix reserves a matrix. The extra cache line after each panel absorbs a vector that overruns
// it, and keeps panels from all starting in the same cache set.
func (s *arenaPlan) reserveMatrix(rows, cols, width int) panelMatrix {
	g := panelMatrix{rows: rows, cols: cols, width: width, panelStride: roundUp(rows*width, cacheLineFloats) + cacheLineFloats}
	g.offset = s.reserveVector(g.panelCount() * g.panelStride)
	return g
}

// allocateAligned returns n zeros that start on a cache line.
func allocateAligned(n int) []float32 {
	all := make([]float32, n+cacheLineFloats)
	skip := int(-uintptr(unsafe.Pointer(&all[0])) / 4 % cacheLineFloats)
	return all[skip : skip+n]
}

func ceilDiv(n, by int) int { return (n + by - 1) / by }
func roundUp(n, to int) int { return ceilDiv(n, to) * to }

// layout gives the offsets of a network's parameters for the kernels. Weights, gradients and moments are
// separate arenas with this one layout. Padding stays zero.
type layout struct {
	spec Spec
	k    *kernel.Backend
	arenaPlan

	embedding   panelMatrix // see kernel.Embedding
	categories  []categoryLayout
	oneHotCount int // the number of one-hot categories
	bags        []bagLayout
	layers      []layerLayout
}

type categoryLayout struct {
	Category
	specIndex int // its first input, as the Spec counts them
	// row is its first row in the first layer's weights, and for a learned vector in the inputs too.
	row   int
	table int // offset of the learned vectors, [LevelCount, Width], and then a row of zeros
}

type layerLayout struct {
	*Layer
	in int // the number of inputs of the product: all but the one-hot ones
	// weights is [in, Width], or [Width, in] if transposed. In the first layer the
	// rows of one-hot inputs follow from oneHotRow, and then a row of zeros for unknown ids.
	weights           panelMatrix
	transposed        bool
	oneHotRow         int
	bias, gain, shift int
	activationKinds   []kernel.ActivationKind // of each run
	// Whether the inputs and the deltas have zeros that a product might skip.
	sparseInput, sparseDeltas bool
}

var kernelActivations = [...]Activation{
	kernel.Identity: Identity, kernel.Step: Step, kernel.Sigmoid: Sigmoid, kernel.Tanh: Tanh, kernel.ReLU: ReLU,
	kernel.LeakyReLU: LeakyReLU, kernel.ELU: ELU, kernel.SELU: SELU, kernel.GELU: GELU, kernel.SiLU: SiLU,
	kernel.Mish: Mish, kernel.Softplus: Softplus, kernel.Exp: Exp,
}

// newLayout lays out a valid spec. In training a layer is transposed when that
// wastes less on padding; prediction needs the neurons along the vectors.
func newLayout(spec *Spec, training bool) *layout {
	l := &layout{spec: spec.clone()}
	l.k, _ = activeKernel()
	if spec.Embedding.Count > 0 {
		shape := l.embeddingShape()
		_, _, _, rows := shape.RowOffsets()
		l.embedding = l.reserveMatrix(rows, spec.Embedding.Count, kernel.EmbedPitch)
	}
	in, oneHotRows := l.reserveCategories()
	in = l.reserveBags(in)
	for i := range l.spec.Layers {
		l.reserveLayer(&l.spec.Layers[i], in, oneHotRows, training)
		in, oneHotRows = spec.Layers[i].Width, 0
	}
	for i := range l.categories {
		if c := &l.categories[i]; c.Width == 0 {
			c.row += l.layers[0].oneHotRow
		}
	}
	return l
}

func (l *layout) embeddingShape() kernel.Embedding {
	e := &l.spec.Embedding
	return kernel.Embedding{PeriodicCount: e.PeriodicCount, BinCount: e.BinCount, Width: e.Width}
}

func (l *layout) embeddingTableCount() int { return ceilDiv(l.embedding.cols, kernel.EmbedPitch) }

// numericInputCount returns how many first-layer inputs come from numbers.
func (l *layout) numericInputCount() int {
	return l.spec.Numbers + l.spec.Embedding.Count*l.spec.Embedding.Width
}

func (l *layout) reserveCategories() (in, oneHotRows int) {
	in = l.numericInputCount()
	for segment := range l.spec.InputLayout() {
		if segment.Kind != OneHotInput && segment.Kind != CategoryEmbeddingInput {
			continue
		}
		c := l.spec.Categories[segment.Index]
		category := categoryLayout{Category: c, specIndex: segment.Offset, row: in, table: l.reserveVector(c.LevelCount*c.Width + l.k.Pad(c.Width))}
		if c.Width == 0 {
			category.row = oneHotRows
			oneHotRows += c.LevelCount
			l.oneHotCount++
		}
		in += c.Width
		l.categories = append(l.categories, category)
	}
	return in, oneHotRows
}

func (l *layout) reserveLayer(spec *Layer, in, oneHotRows int, training bool) {
	out := spec.Width
	layer := layerLayout{Layer: spec, in: in, oneHotRow: roundUp(in, 2)} // bfloat16 takes rows in pairs
	layer.transposed = training && oneHotRows == 0 && out < 2*l.k.Lanes && out*l.k.Pad(in) < in*l.k.Pad(out)
	if layer.transposed {
		layer.weights = l.reserveMatrix(out, in, l.panelWidth(in))
	} else {
		layer.weights = l.reserveMatrix(layer.oneHotRow+oneHotRows+min(oneHotRows, 1), out, l.panelWidth(out))
	}
	layer.bias = l.reserveVector(out)
	if spec.LayerNorm {
		layer.gain, layer.shift = l.reserveVector(out), l.reserveVector(out)
	}
	for _, run := range spec.Activations {
		layer.activationKinds = append(layer.activationKinds, run.Activation.KernelKind())
	}
	wide := func(n int) bool { return n >= bandVectors/2*l.k.Lanes }
	layer.sparseInput = len(l.layers) > 0 && l.layers[len(l.layers)-1].hasReLU() && wide(out)
	layer.sparseDeltas = training && layer.hasReLU() && !spec.LayerNorm && wide(in) && !layer.transposed
	l.layers = append(l.layers, layer)
}

// panelWidth divides cols evenly among the minimum number of panels.
func (l *layout) panelWidth(cols int) int {
	if cols <= maxPanelWidth {
		return l.k.Pad(cols)
	}
	return roundUp(ceilDiv(cols, ceilDiv(cols, maxPanelWidth)), cacheLineFloats)
}

func (l *layerLayout) hasReLU() bool { return slices.Contains(l.activationKinds, kernel.ReLU) }

// appliesOnly reports whether the layer applies only the activation c, with no normalization.
func (l *layerLayout) appliesOnly(c kernel.ActivationKind) bool {
	return !l.LayerNorm && len(l.activationKinds) == 1 && l.activationKinds[0] == c
}
