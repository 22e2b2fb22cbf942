package distill

import (
	"slices"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/nn"
)

const (
	maxSampleRowCount = 400_000
	// maxRowBytes bounds the real rows, and again the generated ones.
	maxRowBytes = 96 << 20
	// maxTextBytes does the same for their texts, which take long to train on.
	maxTextBytes = 16 << 20
)

// MaxRowCount returns how many rows of schema a distillation holds, both real and generated.
func MaxRowCount(schema *features.Schema) int {
	numberCount, levelCount, pixelCount := schema.SlotCounts()
	width := 0
	for _, target := range schema.Targets() {
		width += max(1, len(target.Levels))
	}
	return min(maxSampleRowCount, max(1000, maxRowBytes/(8*(numberCount+width)+4*levelCount+pixelCount)))
}

// Sampler keeps a uniform sample of a stream of rows: all of them up to MaxRowCount, and then at
// least about half of that.
type Sampler struct {
	Rows        features.Block
	MaxRowCount int

	hashes    []uint64
	seenCount uint64
	textBytes int
	mask      uint64 // A row is kept if these bits of its hash are zero.
}

// Add offers a row of b.
func (s *Sampler) Add(b *features.Block, row int) {
	s.seenCount++
	hash := mathx.Mix64(s.seenCount)
	if hash&s.mask != 0 {
		return
	}
	s.Rows.AppendRow(b, row)
	for i := len(s.Rows.Texts) - len(b.Texts)/b.RowCount; i < len(s.Rows.Texts); i++ {
		s.Rows.Texts[i] = strings.Clone(s.Rows.Texts[i]) // It may be part of a whole block's buffer.
	}
	s.hashes, s.textBytes = append(s.hashes, hash), s.textBytes+measureTexts(b, row)
	if len(s.hashes) <= s.MaxRowCount && s.textBytes <= maxTextBytes {
		return
	}
	all, hashes := s.Rows, s.hashes
	s.Rows, s.hashes, s.textBytes, s.mask = features.Block{}, nil, 0, s.mask<<1|1
	for row, hash := range hashes {
		if hash&s.mask == 0 {
			s.Rows.AppendRow(&all, row)
			s.hashes, s.textBytes = append(s.hashes, hash), s.textBytes+measureTexts(&all, row)
		}
	}
}

// Split returns the rows of b without every period-th, and those rows.
func Split(b *features.Block, period int) (kept, heldOut *features.Block) {
	kept, heldOut = &features.Block{}, &features.Block{}
	for row := range b.RowCount {
		if mathx.Mix64(uint64(row))%uint64(period) == 0 {
			heldOut.AppendRow(b, row)
		} else {
			kept.AppendRow(b, row)
		}
	}
	return kept, heldOut
}

func (t *Teacher) newSoftData(encoder *features.Encoder, rows *features.Block, targets []float32) fit.Data {
	transform := encoder.NewTransform(t.Schema)
	if encoder.Image != nil || len(encoder.Texts) > 0 {
		return &lazyData{transform: transform, rows: rows, targets: targets}
	}
	var batch nn.Batch
	transform.EncodeInputs(rows, 0, rows.RowCount, &batch)
	batch.Targets = targets
	return fit.InMemory(&batch)
}

// lazyData encodes each batch on demand, since encoded pixels and texts take several times the memory.
type lazyData struct {
	transform *features.Transform
	rows      *features.Block
	targets   []float32
	selected  features.Block
}

func (d *lazyData) RowCount() int { return d.rows.RowCount }

// RowBytes is small, so that an epoch shuffles all rows together.
func (d *lazyData) RowBytes() int { return 4 }

func (d *lazyData) Stage([][2]int) error { return nil }

func (d *lazyData) Fill(b *nn.Batch, rows []int32, _ uint64) {
	d.selected.Reset()
	for _, row := range rows {
		d.selected.AppendInputs(d.rows, int(row))
	}
	d.transform.EncodeInputs(&d.selected, 0, len(rows), b)
	width := len(d.targets) / d.rows.RowCount
	b.Targets = slices.Grow(b.Targets[:0], len(rows)*width)
	for _, row := range rows {
		b.Targets = append(b.Targets, d.targets[int(row)*width:][:width]...)
	}
}
