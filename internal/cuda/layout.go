package cuda

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/nn"
)

// The kernel works on tiles of 16 × 16 elements: see ../kernel/gen/cuda_tile.go.
const (
	tileSize       = 16
	tileFloats     = tileSize * tileSize
	tileBytes      = 2 * tileFloats // in bfloat16
	floatTileBytes = 4 * tileFloats
)

// The groups of parameters, in the order of a step's settings.
const (
	weightGroup = iota
	biasGroup
	projectionGroup
	periodicGroup
	scaleGroup
)

func ceilDiv(n, by int) int { return (n + by - 1) / by }
func roundUp(n, to int) int { return ceilDiv(n, to) * to }
func countTiles(n int) int  { return ceilDiv(n, tileSize) }

// tileMatrix is a matrix in a plane of the state, as rows of tiles.
type tileMatrix struct{ firstTile, rowTiles, columnTiles int }

// index returns the position of an element in the plane.
func (m tileMatrix) index(row, column int) int {
	tile := m.firstTile + row/tileSize*m.columnTiles + column/tileSize
	lane := row%8*4 + column%8/2
	return tile*tileFloats + column%tileSize/8*(tileFloats/2) + lane*4 + row%tileSize/8*2 + column%2
}

// vectorGroup is the tiles of the vector parameters that share their optimizer settings.
type vectorGroup struct{ group, firstTile, tileCount int }

// layerLayout locates a layer's parameters. Those of vectors are positions in a plane, or absent.
type layerLayout struct {
	weights           tileMatrix
	bias, gain, shift int
}

const absent = -1

// stateLayout places a network's parameters in a plane: first the vectors, then the matrices. The
// weights, the two moments and the average each have a plane. Padding is zero, and stays so.
type stateLayout struct {
	spec                       *nn.Spec
	tileCount, vectorTileCount int
	vectorGroups               []vectorGroup

	// An embedded number has outputGroups groups of four outputs: the number, then its mix.
	outputGroups, basisCount       int
	lines, mixBiases, mixes, scale int

	// The first layer's inputs are reordered into segments that start on a tile: the embedded numbers,
	// each category with a table, the other numbers, and the one-hot categories.
	categoryColumns                        []int
	numberColumn, oneHotColumn, inputCount int

	tables []tileMatrix // by category
	layers []layerLayout
}

func newStateLayout(spec *nn.Spec) *stateLayout {
	e := &spec.Embedding
	l := &stateLayout{spec: spec, outputGroups: ceilDiv(1+e.Width, 4), basisCount: e.PeriodicCount + e.BinCount}
	l.layers, l.tables = make([]layerLayout, len(spec.Layers)), make([]tileMatrix, len(spec.Categories))
	l.placeVectors()
	l.placeInputs()
	for i, category := range spec.Categories {
		l.tables[i] = l.placeMatrix(category.LevelCount, category.Width)
	}
	fanIn := l.inputCount
	for i, layer := range spec.Layers {
		l.layers[i].weights, fanIn = l.placeMatrix(layer.Width, fanIn), layer.Width
	}
	return l
}

func (l *stateLayout) placeVectors() {
	next := 0
	place := func(isPresent bool, size int) int {
		if !isPresent {
			return absent
		}
		start := next
		next += roundUp(size, tileSize)
		return start
	}
	endGroup := func(group int) {
		if end := ceilDiv(next, tileFloats); end > l.tileCount {
			l.vectorGroups = append(l.vectorGroups, vectorGroup{group, l.tileCount, end - l.tileCount})
			l.tileCount, next = end, end*tileFloats
		}
	}
	for i, layer := range l.spec.Layers {
		l.layers[i] = layerLayout{bias: place(!layer.NoBias, layer.Width), gain: place(layer.LayerNorm, layer.Width), shift: place(layer.LayerNorm, layer.Width)}
	}
	endGroup(biasGroup)
	count := l.spec.Embedding.Count
	// The lines of bins are in this group too. They get no gradient, and it has no penalty.
	l.lines, l.mixBiases = place(true, count*l.basisCount*2), place(true, count*l.outputGroups*4)
	endGroup(periodicGroup)
	l.mixes = place(true, count*l.outputGroups*l.basisCount*4)
	endGroup(projectionGroup)
	l.scale = place(true, count)
	endGroup(scaleGroup)
	l.vectorTileCount = l.tileCount
}

func (l *stateLayout) embeddedColumnCount() int { return l.spec.Embedding.Count * l.outputGroups * 4 }
func (l *stateLayout) plainNumberCount() int    { return l.spec.Numbers - l.spec.Embedding.Count }

func (l *stateLayout) placeInputs() {
	l.categoryColumns = make([]int, len(l.spec.Categories))
	next := roundUp(l.embeddedColumnCount(), tileSize)
	for i, category := range l.spec.Categories {
		l.categoryColumns[i], next = next, next+roundUp(category.Width, tileSize)
	}
	l.numberColumn = next
	l.oneHotColumn = next + roundUp(l.plainNumberCount(), tileSize)
	l.inputCount = l.oneHotColumn
	for i, category := range l.spec.Categories {
		if category.Width == 0 {
			l.categoryColumns[i], l.inputCount = l.inputCount, l.inputCount+category.LevelCount
		}
	}
}

func (l *stateLayout) placeMatrix(rowCount, columnCount int) tileMatrix {
	m := tileMatrix{l.tileCount, countTiles(rowCount), countTiles(columnCount)}
	l.tileCount += m.rowTiles * m.columnTiles
	return m
}

// listInputColumns returns the column of each first-layer input.
func (l *stateLayout) listInputColumns() (columns []int, err error) {
	for segment := range l.spec.InputLayout() {
		first := segment.Index * l.outputGroups * 4
		switch segment.Kind {
		case nn.NumberInput:
			if plain := segment.Index - l.spec.Embedding.Count; plain >= 0 {
				first = l.numberColumn + plain
			}
		case nn.NumberEmbeddingInput:
			first++
		case nn.OneHotInput, nn.CategoryEmbeddingInput:
			first = l.categoryColumns[segment.Index]
		default:
			return nil, &fit.UnsupportedError{Feature: "this kind of input"}
		}
		for i := range segment.Count {
			columns = append(columns, first+i)
		}
	}
	return columns, nil
}

// listPositions returns where in a plane each of the network's parameters is.
func (l *stateLayout) listPositions(n *nn.Network) ([]int32, error) {
	inputColumns, err := l.listInputColumns()
	if err != nil {
		return nil, err
	}
	positions := make([]int32, 0, len(n.Params))
	for _, tensor := range n.Tensors() {
		locate := l.newLocator(tensor.Name, inputColumns)
		if locate == nil {
			return nil, &fit.UnsupportedError{Feature: fmt.Sprintf("the parameters %q", tensor.Name)}
		}
		for row := range tensor.Shape[0] {
			for column := range len(tensor.Data) / tensor.Shape[0] {
				positions = append(positions, int32(locate(row, column)))
			}
		}
	}
	return positions, nil
}

// newLocator maps the elements of a tensor, by its first axis and the rest, to a plane. It returns nil for an unknown name.
func (l *stateLayout) newLocator(name string, inputColumns []int) func(row, column int) int {
	// An indexed name is like "category.2" or "layer.0.bias".
	index, parts := 0, strings.Split(name, ".")
	if n, err := strconv.Atoi(parts[1]); err == nil {
		index, parts[1] = n, "I"
	}
	vector := func(start int) func(int, int) int { return func(row, _ int) int { return start + row } }
	line := func(firstBasis, part int) func(int, int) int {
		return func(number, basis int) int { return l.lines + (number*l.basisCount+firstBasis+basis)*2 + part }
	}
	switch strings.Join(parts, ".") {
	case "embedding.frequency":
		return line(0, 0)
	case "embedding.phase":
		return line(0, 1)
	case "embedding.slope":
		return line(l.spec.Embedding.PeriodicCount, 0)
	case "embedding.offset":
		return line(l.spec.Embedding.PeriodicCount, 1)
	case "embedding.mix":
		return func(number, column int) int {
			output, basis := 1+column/l.basisCount, column%l.basisCount
			return l.mixes + ((number*l.outputGroups+output/4)*l.basisCount+basis)*4 + output%4
		}
	case "embedding.mix_bias":
		return func(number, output int) int { return l.mixBiases + number*l.outputGroups*4 + 1 + output }
	case "embedding.scale":
		return vector(l.scale)
	case "category.I":
		return l.tables[index].index
	case "layer.I.weight":
		if index == 0 {
			return func(neuron, input int) int { return l.layers[0].weights.index(neuron, inputColumns[input]) }
		}
		return l.layers[index].weights.index
	case "layer.I.bias":
		return vector(l.layers[index].bias)
	case "layer.I.gain":
		return vector(l.layers[index].gain)
	case "layer.I.shift":
		return vector(l.layers[index].shift)
	}
	return nil
}
