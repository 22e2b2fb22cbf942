package gosource

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/gosource/internal/engine"
	"github.com/lamina/lamina/internal/deploy"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// packer writes the bytes that the engine's reader takes, field for field.
type packer struct{ data []byte }

// put appends values. A string or a list starts with its length.
func (p *packer) put(values ...any) {
	for _, value := range values {
		switch v := value.(type) {
		case int:
			value = int32(v)
		case string:
			p.put(len(v))
			value = []byte(v)
		case []float32:
			p.put(len(v))
		case []float64:
			p.put(len(v))
		case []int32:
			p.put(len(v))
		}
		p.data, _ = binary.Append(p.data, binary.LittleEndian, value) // These types all have a fixed size.
	}
}

func putList[T any](p *packer, items []T, put func(T)) {
	p.put(len(items))
	for _, item := range items {
		put(item)
	}
}

func (p *packer) text(text string) { p.put(text) }

func pack(d *lamina.Description) []byte {
	p, lowered, maxWidth := &packer{}, deploy.New(d), 0
	for _, member := range lowered.Members {
		for _, layer := range member.Layers {
			maxWidth = max(maxWidth, layer.Inputs, layer.Width)
		}
	}
	p.put(maxWidth)
	putList(p, lowered.Keys, p.key)
	putList(p, lowered.Members, p.member)
	putList(p, d.Heads, p.head)
	putList(p, lowered.Linear, func(terms []deploy.LinearTerm) {
		putList(p, terms, func(l deploy.LinearTerm) { p.put(l.Member, l.Slot, l.Slope, l.Center, l.Min, l.Max) })
	})
	putList(p, lowered.Fallbacks, func(f deploy.Fallback) { p.put(f.Key, f.Slot, len(f.IsNew), f.IsNew, f.After, f.Weights) })
	putList(p, lowered.Derived.Operations, func(d *features.Derivation) {
		p.put(d.Operator)
		for _, operand := range d.Operands {
			p.put(operand.Slot, operand.Min, operand.Max)
		}
	})
	putList(p, lowered.Derived.Tables, func(t deploy.Table) {
		putList(p, t.Digits, func(d deploy.Digit) { p.put(d.Key, d.Terms) })
		p.put(t.Keys)
		putList(p, t.Statistics, func(values []float32) { p.put(values) })
	})
	if _, categoryCount, _ := d.Schema.SlotCounts(); d.Schema.TextSlotCount() > 0 {
		p.textModel(lowered.Members, categoryCount)
	}
	return p.data
}

func (p *packer) key(k deploy.Key) {
	var exact, normalized []string
	exactCodes, normalizedCodes := map[string]int{}, map[string]int{}
	if k.Column != nil {
		exact = k.ListTokens()
	}
	for i, text := range exact {
		code, form := k.Code(text), engine.NormalizeToken(text)
		exactCodes[text] = code
		if earlier, taken := normalizedCodes[form]; !taken {
			normalized, normalizedCodes[form] = append(normalized, form), code
		} else if earlier != code && i < k.MissingCode() {
			normalizedCodes[form] = k.UnknownCode() // Two levels normalize to this form, so it matches neither.
		}
	}
	p.put(k.Slot, k.UnknownCode(), k.Values)
	p.codes(exact, exactCodes)
	p.codes(normalized, normalizedCodes)
}

func (p *packer) codes(texts []string, codes map[string]int) {
	putList(p, texts, p.text)
	for _, text := range texts {
		p.put(codes[text])
	}
}

func (p *packer) member(m deploy.Member) {
	p.put(m.Weight)
	putList(p, m.Encoder.Numbers, func(n features.NumberInput) {
		p.put(n.Slot, n.Flag, n.Center, n.Scale, n.Fill, float64(features.MaxScaled), n.Clip, n.GetRange())
		correction := cmp.Or(n.Correction, &features.PiecewiseLinear{})
		p.put(correction.X, correction.Y)
	})
	p.put(m.Embedding.Count)
	for i := range m.Embedding.Count {
		sliceOf := func(all []float32) []float32 { return all[i*len(all)/m.Embedding.Count:][:len(all)/m.Embedding.Count] }
		p.put(m.Embedding.PeriodicCount, slices.Concat(sliceOf(m.Frequency), sliceOf(m.Slope)), slices.Concat(sliceOf(m.Phase), sliceOf(m.Offset)), sliceOf(m.Mix))
	}
	var image features.ImageInput
	if m.Encoder.Image != nil {
		image = *m.Encoder.Image
	}
	p.put(image.Center, image.Scale)
	for _, lookups := range [][]deploy.Lookup{m.Vectors, m.OneHots} {
		putList(p, lookups, func(l deploy.Lookup) { p.put(l.Key, l.Width, l.Rows, l.Table) })
	}
	putList(p, m.Layers, p.layer)
	putList(p, m.Encoder.Targets, func(t features.TargetScale) { p.put(t.Center, t.Scale, t.Log) })
}

func (p *packer) layer(l deploy.Layer) {
	rows := (l.Width + engine.Panel - 1) / engine.Panel * l.Inputs
	weights := make([]float32, rows*engine.Panel)
	for index, weight := range l.Weights {
		input, neuron := index/l.Width, index%l.Width
		weights[(neuron/engine.Panel*l.Inputs+input)*engine.Panel+neuron%engine.Panel] = weight
	}
	p.put(rows)
	p.data, _ = binary.Append(p.data, binary.LittleEndian, weights)
	p.put(l.Biases, l.Gain, l.Shift, float64(nn.NormEpsilon))
	putList(p, l.Runs, func(r nn.ActivationRun) { p.put(r.Count, string(r.Activation)) })
}

func (p *packer) head(h postprocess.Head) {
	lowerBound := math.Inf(-1)
	if h.NonNegative {
		lowerBound = 0
	} else if h.InverseTemperature != 0 {
		lowerBound = postprocess.MinProbability
	}
	putList(p, h.Classes, p.text)
	p.put(lowerBound, h.InverseTemperature, h.Threshold, h.Positive)
}
