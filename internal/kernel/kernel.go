// Package kernel is the vector arithmetic under a network.
//
// Each kernel has a struct of arguments, a method on [Backend] that runs it,
// and a reference implementation in Go that defines its result. The assembly is written by
// the generator in ./gen, and reads the same structs.
//
// Matrices of activations hold one neuron per row and one sample per column, so
// every lane of a vector is another sample. Unless a kernel says otherwise, it
// works on whole vectors: it may read and write each row up to Pad(Cols).
package kernel

//go:generate go run -C gen . ..

import (
	"fmt"
	"os"
	"strings"
	"sync"
)

// Block is a matrix whose row r starts at Data[r*Stride].
type Block struct {
	Data   []float32
	Stride int
}

// At returns the block whose first element is b's at (row, col).
func (b Block) At(row, col int) Block { return Block{b.Data[row*b.Stride+col:], b.Stride} }

// Row returns the first cols elements of a row.
func (b Block) Row(row, cols int) []float32 { return b.Data[row*b.Stride:][:cols] }

// Rows returns the first n rows, whole.
func (b Block) Rows(n int) []float32 { return b.Data[:n*b.Stride] }

// checkBounds stands in for the bounds checks that assembly lacks. Rows and cols are positive.
func (b *Block) checkBounds(rows, cols int) { _ = b.Data[(rows-1)*b.Stride+cols-1] }

// Backend is the kernels for one instruction set.
type Backend struct {
	Name string
	// Lanes is the number of float32 values in a vector.
	Lanes int
	// BF16 says that bfloat16 products can run, and FastBF16 that they beat float32.
	BF16, FastBF16 bool
	// Int16 says that int16 products can run, and are meant to replace float32 ones.
	Int16 bool

	code *code // nil for the reference implementations
	// halfWidth, if any, has vectors half as long, for rows that do not fill one of these.
	halfWidth *Backend
	recording *CallCache // being recorded
}

// routine numbers an assembly function. Zero is none.
type routine int

// code lists the routines of one instruction set.
type code struct {
	tiles             [formatCount][maxTileVectors + 1][]tile    // by vectors; tallest first
	sparse            [formatCount][MaxSparseVectors + 1]routine // by vectors
	peak              [formatCount]routine
	activate          [activationCount][2]routine // without and with derivatives
	loss              [lossCount]routine
	update            [optimizerCount]routine
	rowSums           [2]routine // of one block, of a product of two
	gather            [2]routine // without and with factors
	scatter           [2]routine // likewise
	transpose         [2]routine // of strided rows, of indexed rows
	scale             [2]routine // without and with soft clipping
	embed             [embedGroup + 1]routine
	embedSingleRow    [embedGroup + 1]routine
	embedBackward     [embedGroup + 1]routine
	interleave        routine
	prefetch          routine
	distances         routine
	maskNonzero       routine
	dropout           routine
	affine            routine
	normalize         routine
	normalizeBackward routine
	softmax           routine
	softmaxBackward   routine
	quantizeColumns   routine
	quantizeRows      routine
	packRowPairs      routine
	packColumnPairs   routine
}

// Reference is the backend in plain Go. It runs anywhere.
var Reference = &Backend{Name: "go", Lanes: 4, BF16: true}

// Pad rounds n up to a whole number of vectors.
func (k *Backend) Pad(n int) int { return (n + k.Lanes - 1) &^ (k.Lanes - 1) }

// Available returns the backends that this CPU can run, fastest first.
func Available() []*Backend { return append(listAssemblyBackends(), Reference) }

// Active returns the backend that LAMINA_KERNEL names, or else the fastest.
// If the name cannot be honored it returns the fastest, with an error.
func Active() (*Backend, error) { return active() }

var active = sync.OnceValues(func() (*Backend, error) { return selectBackend(os.Getenv("LAMINA_KERNEL")) })

func selectBackend(name string) (*Backend, error) {
	all := Available()
	var names []string
	for _, k := range all {
		if name == "" || strings.EqualFold(name, k.Name) {
			return k, nil
		}
		names = append(names, k.Name)
	}
	return all[0], fmt.Errorf("LAMINA_KERNEL is %q, but this CPU and build offer only %s; choose one or unset it",
		name, strings.Join(names, ", "))
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}
