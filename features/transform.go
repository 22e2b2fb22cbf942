package features

import (
	"math"

	"github.com/lamina/lamina/internal/kernel"
	"github.com/lamina/lamina/internal/ngram"
	"github.com/lamina/lamina/nn"
)

// A Transform is an Encoder laid out for the vector kernels. It is immutable and safe for
// concurrent use.
type Transform struct {
	encoder     *Encoder
	schema      *Schema
	backend     *kernel.Backend
	width       int
	numbers     numberLayout
	derived     derivedLayout
	pixelTable  *pixelTable
	textIndexes []*ngram.Index

	// A row of predictions has predictionWidth values, of which each target's start at its offset.
	predictionOffsets []int
	predictionWidth   int
}

// NewTransform prepares the encoder for s, which it must match. The encoder must not be modified
// afterwards.
func (e *Encoder) NewTransform(s *Schema) *Transform {
	t := &Transform{encoder: e, schema: s, width: e.NumericInputCount(), numbers: e.newNumberLayout(), derived: e.newDerivedLayout(), textIndexes: e.indexTexts()}
	t.backend, _ = kernel.Active()
	for _, c := range s.targets {
		t.predictionOffsets = append(t.predictionOffsets, t.predictionWidth)
		t.predictionWidth += max(1, len(c.Levels))
	}
	if e.Image != nil {
		t.pixelTable = new(pixelTable)
		t.pixelTable.set(e.Image)
	}
	return t
}

// Encode transforms the rows of a block, with their targets and weights if it
// has them. It reuses the buffers of into.
func (t *Transform) Encode(from *Block, into *nn.Batch) {
	t.EncodeInputs(from, 0, from.RowCount, into)
	t.encoder.resize(into, from.RowCount, t.width, len(from.Targets) > 0, len(from.Weights) > 0)
	t.putTargets(from, into, 0)
}

// EncodeInputs is Encode for only the inputs of the given number of rows, starting at first.
func (t *Transform) EncodeInputs(from *Block, first, rows int, into *nn.Batch) {
	t.encodeInputs(rowRange{Block: from, first: first, count: rows}, into, new(scratch))
}

func (t *Transform) encodeInputs(rows rowRange, into *nn.Batch, w *scratch) {
	t.encoder.resize(into, rows.count, t.width, false, false)
	if rows.count > 0 {
		t.putNumbers(rows, kernel.Block{Data: into.Numbers, Stride: t.width}, w)
		t.putIDs(rows.Block, rows.first, rows.count, into.IDs)
	}
	t.putUnsharedInputs(rows, into)
}

// putUnsharedInputs writes the inputs that an EnsembleTransform leaves to each member.
func (t *Transform) putUnsharedInputs(rows rowRange, into *nn.Batch) {
	into.Tokens.Reset()
	t.appendTokens(rows.Block, rows.first, rows.count, &into.Tokens)
	if image := t.encoder.Image; image != nil {
		size := image.PixelCount()
		for row := range rows.count {
			t.pixelTable.apply(into.Numbers[(row+1)*t.width-size:][:size], rows.Pixels[(rows.first+row)*size:], image.Shape[2])
		}
	}
}

// putRows encodes a whole block, except its pixels, into a batch without pixel columns, starting at row at.
func (t *Transform) putRows(rows rowRange, into *nn.Batch, at int, w *scratch) {
	t.putNumbers(rows, kernel.Block{Data: into.Numbers, Stride: len(t.encoder.Numbers)}.At(at, 0), w)
	t.putIDs(rows.Block, 0, rows.count, into.IDs[at*len(t.encoder.Categories):])
	t.putTargets(rows.Block, into, at)
}

func (t *Transform) putIDs(from *Block, first, rows int, ids []int32) {
	s, categories := t.schema, t.encoder.Categories
	for i := range categories {
		in := &categories[i]
		for row := range rows {
			if id := &ids[row*len(categories)+i]; len(in.Values) > 0 {
				*id = in.encodeNumber(from.Numbers[(first+row)*s.numberSlotCount+in.Slot])
			} else {
				*id = in.encodeLevel(from.Levels[(first+row)*s.levelSlotCount+in.Slot])
			}
		}
	}
}

// putTargets encodes a block's targets and weights, if it has any, into a batch, starting at row
// offset.
func (t *Transform) putTargets(from *Block, into *nn.Batch, at int) {
	scales := t.encoder.Targets
	for row := 0; row < from.RowCount && len(from.Targets) > 0; row++ {
		for i, scale := range scales {
			y := from.Targets[row*len(scales)+i]
			if y == UnseenLevel && t.schema.targets[i].Kind == Category {
				y = math.NaN()
			}
			if len(t.encoder.Linear) > 0 {
				y -= t.encoder.SumLinearTerms(from.Numbers[row*t.schema.numberSlotCount:], i)
			}
			into.Targets[(at+row)*len(scales)+i] = float32(scale.Transform(y))
		}
	}
	for row, weight := range from.Weights {
		into.Weights[at+row] = float32(weight)
	}
}
