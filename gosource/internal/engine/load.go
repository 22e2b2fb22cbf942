package engine

import (
	"encoding/base64"
	"encoding/binary"
	"math"
)

// reader takes little-endian values from a model's bytes. A list starts with its length.
type reader struct{ rest []byte }

func (r *reader) take(n int) (taken []byte) {
	taken, r.rest = r.rest[:n], r.rest[n:]
	return taken
}

func (r *reader) int32() int32     { return int32(binary.LittleEndian.Uint32(r.take(4))) }
func (r *reader) int() int         { return int(r.int32()) }
func (r *reader) bool() bool       { return r.take(1)[0] != 0 }
func (r *reader) string() string   { return string(r.take(r.int())) }
func (r *reader) float32() float32 { return math.Float32frombits(uint32(r.int32())) }
func (r *reader) float64() float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(r.take(8)))
}

func (r *reader) floats() []float32 { return list(r, r.float32) }

func list[T any](r *reader, next func() T) []T {
	items := make([]T, r.int())
	for i := range items {
		items[i] = next()
	}
	return items
}

// load returns a model, and a reader of the bytes after it.
func load(text string) (*model, *reader) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		panic("the model's weights have been edited: " + err.Error())
	}
	r := &reader{data}
	return &model{
		maxWidth: r.int(), keys: list(r, r.key), members: list(r, r.member), heads: list(r, r.head), linear: list(r, r.linearTerms),
		fallbacks: list(r, r.fallback), operations: list(r, r.operation), tables: list(r, r.statisticTable),
	}, r
}

func (r *reader) fallback() fallback {
	return fallback{r.int(), r.int(), list(r, r.bool), r.float64(), list(r, r.float64)}
}

func (r *reader) key() key {
	return key{slot: r.int(), unknownCode: r.int(), values: list(r, r.float64), exact: r.codes(), normalized: r.codes()}
}

func (r *reader) codes() map[string]int32 {
	codes := map[string]int32{}
	for _, text := range list(r, r.string) {
		codes[text] = r.int32()
	}
	return codes
}

func (r *reader) member() member {
	return member{
		weight: r.float64(), numbers: list(r, r.number), embeddings: list(r, r.embedding), centers: list(r, r.float64), scales: list(r, r.float64),
		vectors: list(r, r.lookup), oneHots: list(r, r.lookup), layers: list(r, r.layer), targets: list(r, r.target),
	}
}

func (r *reader) number() number {
	return number{r.int(), r.bool(), r.float64(), r.float64(), r.float64(), r.float64(), r.float64(), r.float64(), r.float64(), list(r, r.float64), list(r, r.float64)}
}

func (r *reader) linearTerms() []linearTerm {
	return list(r, func() linearTerm {
		return linearTerm{r.int(), r.int(), r.float64(), r.float64(), r.float64(), r.float64()}
	})
}

func (r *reader) embedding() embedding { return embedding{r.int(), r.floats(), r.floats(), r.floats()} }
func (r *reader) lookup() lookup       { return lookup{r.int(), r.int(), list(r, r.int32), r.floats()} }
func (r *reader) run() run             { return run{r.int(), r.string()} }
func (r *reader) target() target       { return target{r.float64(), r.float64(), r.bool()} }

func (r *reader) layer() layer {
	return layer{list(r, r.panel), r.floats(), r.floats(), r.floats(), r.float64(), list(r, r.run)}
}

func (r *reader) panel() (weights [panel]float32) {
	for i := range weights {
		weights[i] = r.float32()
	}
	return weights
}

func (r *reader) head() head {
	return head{list(r, r.string), r.float64(), r.float64(), r.float64(), r.int()}
}
