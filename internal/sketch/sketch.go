// Package sketch detects whether a table overlaps a model's training rows, without storing them.
package sketch

import (
	"math"
	"math/bits"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
)

const (
	maxBytes = 16 << 10
	// minBitsPerRow gives a false positive rate of 8% to 15%, so no single row is proved a member.
	minBitsPerRow = 6
	// minSampledBitsPerRow is about 1/ln 2, which gives the most evidence per stored bit.
	minSampledBitsPerRow = 1.4
	minResolution        = 6
)

// Sketch is a Bloom filter with one hash function. A row sets the bit whose index is the top Resolution
// bits of its hash. Bits beyond maxBytes are not stored, which samples the rows of a large table.
type Sketch struct {
	Resolution int    `json:"resolution"`
	Bits       []byte `json:"bits"`
	// RepeatRate is the fraction of the rows that equal another. By the Good-Turing estimate, that is
	// how often a fresh row equals a training row.
	RepeatRate float64 `json:"repeat_rate,omitempty"`
}

// IsValid reports whether a decoded sketch can be used.
func (s *Sketch) IsValid() bool {
	return s.Resolution >= minResolution && s.Resolution < 64 && len(s.Bits) == byteCount(s.Resolution) && s.RepeatRate >= 0 && s.RepeatRate <= 1
}

func byteCount(resolution int) int { return int(min(uint64(1)<<resolution/8, maxBytes)) }

// HashRow returns the hash of a row's inputs and labels, and false if it has no label.
func HashRow(b *features.Block, row int) (hash uint64, hasLabel bool) {
	targetCount := len(b.Targets) / b.RowCount
	hash = b.Hash(row)
	for _, label := range b.Targets[row*targetCount:][:targetCount] {
		if !math.IsNaN(label) {
			hash, hasLabel = mathx.Mix64(hash^math.Float64bits(label)), true
		}
	}
	return hash, hasLabel
}

// Sample counts the labeled rows of a table that fall in the stored part of a sketch, by hash.
type Sample struct {
	sketch *Sketch
	counts map[uint64]int
}

// maxSampleSize bounds the distinct hashes of a Sample. It is more than a sketch is built from.
const maxSampleSize = 8 * maxBytes

// NewSample returns an empty sample for s, which may be nil.
func (s *Sketch) NewSample() *Sample { return &Sample{s, map[uint64]int{}} }

// Add includes the rows of b.
func (sample *Sample) Add(b *features.Block) {
	s := sample.sketch
	for row := 0; s != nil && row < b.RowCount; row++ {
		hash, hasLabel := HashRow(b, row)
		if hasLabel && s.findBit(hash) < uint64(8*len(s.Bits)) && (len(sample.counts) < maxSampleSize || sample.counts[hash] > 0) {
			sample.counts[hash]++
		}
	}
}

func (s *Sketch) findBit(hash uint64) uint64 { return hash >> (64 - s.Resolution) }

func (s *Sketch) hasBit(index uint64) bool { return s.Bits[index/8]&(1<<(index%8)) != 0 }

func (s *Sketch) setBit(index uint64) { s.Bits[index/8] |= 1 << (index % 8) }

// New returns the sketch of data. If earlier is not nil, the result also has its earlierRowCount rows.
func New(data *features.Data, earlier *Sketch, earlierRowCount int) (*Sketch, error) {
	rowCount, s := float64(data.RowCount+earlierRowCount), &Sketch{}
	bitCount := max(min(minBitsPerRow*rowCount, 8*maxBytes), minSampledBitsPerRow*rowCount)
	if s.Resolution = max(minResolution, int(math.Ceil(math.Log2(bitCount)))); earlier != nil {
		s.Resolution = max(s.Resolution, earlier.Resolution)
	}
	s.Bits = make([]byte, byteCount(s.Resolution))
	sample := s.NewSample()
	if err := data.ForEachBlock(func(_ int, b *features.Block) error { sample.Add(b); return nil }); err != nil {
		return nil, err
	}
	total, repeated := 0, 0
	for hash, count := range sample.counts {
		if s.setBit(s.findBit(hash)); count > 1 {
			repeated += count
		}
		total += count
	}
	s.RepeatRate = float64(repeated) / float64(max(total, 1))
	if earlier != nil {
		for index := range uint64(8 * len(s.Bits)) {
			if earlier.hasBit(index >> (s.Resolution - earlier.Resolution)) {
				s.setBit(index)
			}
		}
		// A fresh row can equal a row of either table.
		s.RepeatRate = 1 - (1-s.RepeatRate)*(1-earlier.RepeatRate)
	}
	return s, nil
}

// EstimateOverlap returns the fraction of the sample's rows that are in the sketch, beyond false
// positives and chance repeats. It is 0 unless that excess is significant.
func (sample *Sample) EstimateOverlap() float64 {
	const falseAlarmRate, minOverlap = 1e-4, 0.01
	s := sample.sketch
	if len(sample.counts) == 0 {
		return 0
	}
	var total, squares, hits, setCount int
	for hash, count := range sample.counts {
		if total, squares = total+count, squares+count*count; s.hasBit(s.findBit(hash)) {
			hits += count
		}
	}
	for _, word := range s.Bits {
		setCount += bits.OnesCount8(word)
	}
	// The repeat rate is itself an estimate from about setCount rows, whose repeats come in pairs.
	storedCount := float64(max(setCount, 1))
	repeatRate := min(1, s.RepeatRate+2*math.Sqrt(2*(s.RepeatRate+1/storedCount)*(1-s.RepeatRate)/storedCount))
	expected := 1 - (1-repeatRate)*(1-float64(setCount)/float64(8*len(s.Bits)))
	actual := float64(hits) / float64(total)
	if actual <= expected {
		return 0
	}
	// The Chernoff bound, at the effective sample size, since equal rows hit or miss together.
	divergence := actual * math.Log(actual/expected)
	if actual < 1 {
		divergence += (1 - actual) * math.Log((1-actual)/(1-expected))
	}
	overlap := (actual - expected) / (1 - expected)
	if float64(total)*float64(total)/float64(squares)*divergence < -math.Log(falseAlarmRate) || overlap < minOverlap {
		return 0
	}
	return overlap
}
