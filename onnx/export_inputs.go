package onnx

import (
	"cmp"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/deploy"
	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
)

// graphInputs names the graph's values that correspond to a features.Block. Until the first layer,
// tensors are [features, N], because runtimes are fastest along the last axis.
type graphInputs struct {
	columns   map[string]string // the column that each input of the graph takes
	numbers   []string          // float64 [N] for each slot; see addVectorInput
	codes     []string          // int64 [N] for each key
	pixels    string
	tokens    []TokenInput
	textSlots []int // for each of tokens
}

func (g *graph) addInputs(schema *features.Schema, keys []deploy.Key, tokens []TokenInput) *graphInputs {
	in, columns := &graphInputs{columns: map[string]string{}, tokens: tokens}, schema.Inputs()
	for _, input := range tokens {
		g.names[input.IDs], g.names[input.Counts] = 1, 1
	}
	// Every column that can have its own name gets it before any other is renamed.
	names := make([]string, len(columns))
	for i, c := range columns {
		if g.names[c.Name] == 0 {
			names[i] = g.names.Reserve(c.Name)
		}
	}
	for i, c := range columns {
		if names[i] == "" {
			names[i] = g.names.Reserve(c.Name)
		}
	}
	var texts []string
	for i, c := range columns {
		name := names[i]
		if c.Kind != features.Text {
			in.columns[name] = c.Name
		}
		switch c.Kind {
		case features.Category:
			g.Input = append(g.Input, newValueInfo(name, `a category; "" is missing`, pb.TensorProto_STRING))
			texts = append(texts, name)
		case features.Image:
			g.Input = append(g.Input, newValueInfo(name, "pixels by height, width and channel", pb.TensorProto_UINT8, c.Shape[:]...))
			in.pixels = name
		case features.Date:
			name = g.addDateInput(name, c)
			for _, part := range c.Parts {
				in.numbers = append(in.numbers, g.datePart(name, c, part))
			}
		case features.Vector:
			in.numbers = append(in.numbers, g.addVectorInput(name, c)...)
		case features.Text, features.Ignore:
		case features.Number:
			in.numbers = append(in.numbers, g.addNumberInput(name, c))
		}
		g.addTokenInputs(in, c)
	}
	for _, key := range keys {
		if key.Column != nil {
			aliases := key.ListTokens()
			in.codes = append(in.codes, encodeLabels(g, texts[key.Slot], aliases, mapSlice(aliases, key.Code), key.UnknownCode()))
		} else {
			in.codes = append(in.codes, encodeLabels(g, in.numbers[key.Slot], key.Values, makeRange(len(key.Values)), key.UnknownCode()))
		}
	}
	return in
}

// makeRange returns 0 to n-1.
func makeRange(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func encodeLabels[T string | float64 | int64](g *graph, x string, keys []T, codes []int, other int) string {
	return g.addNode("LabelEncoder", 1, []string{x},
		tensorAttribute("keys_tensor", newTensor(keys, len(keys))),
		tensorAttribute("values_tensor", newTensor(toInt64s(codes), len(codes))),
		tensorAttribute("default_tensor", newTensor([]int64{int64(other)}, 1)))[0]
}

// datePart follows features.Column.WriteDateParts. NaN passes through every step.
func (g *graph) datePart(seconds string, c *features.Column, part features.DatePart) string {
	const day = 86400.0
	by := func(op, x string, n float64) string { return g.op(op, x, scalar(g, n)) }
	quotient := func(x string, n float64) string { return g.op("Floor", by("Div", x, n)) }
	remainder := func(x string, n float64) string { return g.op("Sub", x, by("Mul", quotient(x, n), n)) }
	switch part {
	case features.Hour:
		return quotient(remainder(seconds, day), 3600)
	case features.Weekday:
		return by("Add", remainder(by("Add", quotient(seconds, day), 3), 7), 1) // Day 0 was a Thursday.
	case features.Month, features.DayOfMonth, features.DayOfYear:
		// Counted from 1 March of year 0, leap days come last. In quarters of a day, a
		// century is 146,097 long and a year 1,461; five months take 153 days.
		days := by("Add", quotient(seconds, day), 719468)
		for _, period := range []float64{146097, 1461} {
			days = quotient(remainder(by("Add", by("Mul", days, 4), 3), period), 4)
		}
		sinceMarch := quotient(by("Add", by("Mul", days, 5), 2), 153)
		if part == features.DayOfYear {
			return by("Add", remainder(by("Add", days, 60), 366), 1)
		}
		if part == features.DayOfMonth {
			return by("Add", g.op("Sub", days, quotient(by("Add", by("Mul", sinceMarch, 153), 2), 5)), 1)
		}
		return by("Add", remainder(by("Add", sinceMarch, 2), 12), 1)
	}
	if c.ClampsTrend() {
		// What Clip does with NaN is left to the runtime.
		seconds = g.op("Where", g.op("IsNaN", seconds), seconds, g.clip(seconds, c.Min, c.Max))
	}
	return by("Div", seconds, day)
}

// encodeNumbers returns each member's float32 [numbers, N]. All members are encoded
// at once, since a runtime's cost for one row is mostly its count of nodes.
func (g *graph) encodeNumbers(slots []string, members []deploy.Member) []string {
	var values []features.NumberInput
	var valueCounts []int
	for _, member := range members {
		n := member.Encoder.ScaledCount()
		values, valueCounts = append(values, member.Encoder.Numbers[:n]...), append(valueCounts, n)
	}
	encoded := make([]string, len(members))
	if len(values) > 0 {
		encoded = g.split(g.scale(g.stack(slots), values), 0, valueCounts)
	}
	for i, member := range members {
		flags := member.Encoder.Numbers[valueCounts[i]:]
		if len(flags) == 0 {
			continue
		}
		missing := g.cast(g.op("IsNaN", g.gather(g.stack(slots), listSlots(flags))), pb.TensorProto_FLOAT)
		if encoded[i] != "" {
			missing = g.concat(0, encoded[i], missing)
		}
		encoded[i] = missing
	}
	return encoded
}

func listSlots(inputs []features.NumberInput) []int {
	return mapSlice(inputs, func(in features.NumberInput) int { return in.Slot })
}

// scale follows features.NumberInput.Apply, in float64 so that a column far from zero keeps its digits.
func (g *graph) scale(slots string, inputs []features.NumberInput) string {
	each := func(field func(features.NumberInput) float64) string { return column(g, mapSlice(inputs, field)) }
	x := g.gather(slots, listSlots(inputs))
	x = g.op("Where", g.op("IsNaN", x), each(func(in features.NumberInput) float64 { return in.Fill }), x)
	if slices.ContainsFunc(inputs, func(in features.NumberInput) bool { return in.Range != nil }) {
		x = g.op("Max", x, each(func(in features.NumberInput) float64 { return in.GetRange()[0] }))
		x = g.op("Min", x, each(func(in features.NumberInput) float64 { return in.GetRange()[1] }))
	}
	z := g.op("Sub", x, each(func(in features.NumberInput) float64 { return in.Center }))
	z = g.op("Div", z, each(func(in features.NumberInput) float64 { return in.Scale }))
	z = g.clip(z, -features.MaxScaled, features.MaxScaled)
	if slices.ContainsFunc(inputs, func(in features.NumberInput) bool { return in.Clip > 0 }) {
		t := g.op("Div", z, each(func(in features.NumberInput) float64 { return cmp.Or(in.Clip, math.Inf(1)) }))
		z = g.op("Div", z, g.op("Sqrt", g.op("Add", g.op("Mul", t, t), scalar(g, 1.0))))
	}
	return g.cast(g.addCorrections(z, x, inputs), pb.TensorProto_FLOAT)
}

// addCorrections adds each input's correction of x to z. A piecewise-linear function is its first
// value plus the rise of each interval times the fraction of the interval that x has passed.
func (g *graph) addCorrections(z, x string, inputs []features.NumberInput) string {
	var corrected []int
	// Each input reads a row of the result. The last row is zero, for inputs with no correction.
	rows, intervalCount := make([]int, len(inputs)), 0
	for i, in := range inputs {
		if rows[i] = -1; in.Correction != nil {
			rows[i], corrected, intervalCount = len(corrected), append(corrected, i), max(intervalCount, len(in.Correction.X)-1)
		}
	}
	if corrected == nil {
		return z
	}
	count := len(corrected) + 1
	firsts, starts, rises := make([]float64, count), make([]float64, count*intervalCount), make([]float64, count*intervalCount)
	widths := slices.Repeat([]float64{1}, count*intervalCount)
	for row, i := range corrected {
		p := inputs[i].Correction
		firsts[row] = p.Y[0]
		for k := range len(p.X) - 1 {
			index := row*intervalCount + k
			starts[index], widths[index], rises[index] = p.X[k], p.X[k+1]-p.X[k], p.Y[k+1]-p.Y[k]
		}
	}
	x = g.reshape(g.gather(x, append(corrected, 0)), count, 1, -1)
	fractions := g.clip(g.op("Div", g.op("Sub", x, constant(g, starts, count, intervalCount, 1)), constant(g, widths, count, intervalCount, 1)), 0, 1)
	sums := g.op("Add", g.reshape(g.op("MatMul", constant(g, rises, count, 1, intervalCount), fractions), count, -1), column(g, firsts))
	return g.op("Add", z, g.gather(sums, mapSlice(rows, func(row int) int { return (row + count) % count })))
}

// scalePixels returns float32 [N, pixels].
func (g *graph) scalePixels(pixels string, image *features.ImageInput) string {
	each := func(channels []float64) string {
		return vector(g, slices.Repeat(mapSlice(channels, toFloat32), image.Shape[0]*image.Shape[1]))
	}
	x := g.cast(g.reshape(pixels, -1, image.PixelCount()), pb.TensorProto_FLOAT)
	return g.op("Div", g.op("Sub", x, each(image.Center)), each(image.Scale))
}

func toFloat32(v float64) float32 { return float32(v) }

func double(v float32) float64 { return float64(v) }

// lookUp returns [len(lookups), N, width] for tables of one width.
func (g *graph) lookUp(codes []string, lookups []deploy.Lookup) string {
	var (
		picked  []string
		offsets []int64
		rows    []int32
		table   []float32
	)
	width := lookups[0].Width
	for _, lookup := range lookups {
		picked, offsets = append(picked, codes[lookup.Key]), append(offsets, int64(len(rows)))
		for _, row := range lookup.Rows {
			rows = append(rows, row+int32(len(table)/width))
		}
		table = append(table, lookup.Table...)
	}
	index := g.op("Add", g.stack(picked), column(g, offsets))
	return g.op("Gather", constant(g, table, len(table)/width, width), g.op("Gather", vector(g, rows), index))
}
