package onnx

import (
	"encoding/binary"
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/deploy"
	"github.com/lamina/lamina/internal/ngram"
	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
	"github.com/lamina/lamina/table"
)

// A TokenInput is the pair of inputs through which an export takes a text column. No standard
// operator normalizes Unicode or splits a string into characters, so the caller tokenizes.
type TokenInput struct {
	Column string `json:"column"`
	// Characters is the length of the longest character n-gram; 0 is none.
	Characters int `json:"characters"`
	// IDs and Counts name inputs of the shape [N, tokens], in which -1 and 0 pad the shorter rows.
	IDs    string `json:"ids"`
	Counts string `json:"counts"`
}

// characterOffset is added to the hash of a character n-gram, to tell it from that of a word.
const characterOffset int64 = 1 << 32

// ListTokenInputs returns the inputs of the model's export that take tokens, in column order. A
// column has several if the members read character n-grams of different lengths.
func ListTokenInputs(model *lamina.Model) (inputs []TokenInput) {
	names := deploy.NameSet{}
	for _, name := range slices.Concat(model.Columns(lamina.PredictOptions{}), model.InputColumns()) {
		names.Reserve(name)
	}
	for _, column := range model.Schema.Inputs() {
		var lengths []int
		if column.Kind == features.Text {
			lengths = []int{0}
		}
		for _, member := range model.Members {
			for _, in := range member.Encoder.Texts {
				if column.HasText() && in.Slot == column.TextSlot {
					lengths = append(lengths, in.Characters)
				}
			}
		}
		slices.Sort(lengths)
		if lengths = slices.Compact(lengths); len(lengths) > 1 && lengths[0] == 0 { // Any other has the words too.
			lengths = lengths[1:]
		}
		for _, length := range lengths {
			inputs = append(inputs, TokenInput{column.Name, length, names.Reserve(column.Name + "_ids"), names.Reserve(column.Name + "_counts")})
		}
	}
	return inputs
}

// Tokenize returns the distinct ids of a cell's n-grams, ascending, and how often each occurs.
func (in *TokenInput) Tokenize(text string) (ids []int64, counts []float32) {
	if table.ClassifyMissing(text) == table.AlwaysMissing {
		text = ""
	}
	words, characters := new(ngram.Tokenizer).HashNGrams(text, in.Characters)
	all := slices.Concat(mapSlice(words, func(hash uint32) int64 { return int64(hash) }), mapSlice(characters, func(hash uint32) int64 { return int64(hash) + characterOffset }))
	slices.Sort(all)
	for i, id := range all {
		if i == 0 || id != all[i-1] {
			ids, counts = append(ids, id), append(counts, 0)
		}
		counts[len(counts)-1]++
	}
	return ids, counts
}

// addTokenInputs declares the inputs of one column.
func (g *graph) addTokenInputs(in *graphInputs, c *features.Column) {
	for _, tokens := range in.tokens {
		if tokens.Column != c.Name {
			continue
		}
		for _, info := range []*pb.ValueInfoProto{
			newValueInfo(tokens.IDs, "the distinct token ids of a text, from lamina tokenize; -1 pads a row", pb.TensorProto_INT64, 0),
			newValueInfo(tokens.Counts, "how often each of those tokens occurs; 0 pads a row", pb.TensorProto_FLOAT, 0),
		} {
			info.Type.GetTensorType().Shape.Dim[1].Value = &pb.TensorShapeProto_Dimension_DimParam{DimParam: tokens.IDs + "_length"}
			g.Input, in.columns[info.GetName()] = append(g.Input, info), c.Name
		}
		in.textSlots = append(in.textSlots, c.TextSlot)
	}
}

// sumBag returns a bag's output, [N, width]. It follows ngram.Tokenizer.AppendTokens.
func (g *graph) sumBag(in *graphInputs, bag *deploy.Bag) string {
	var tokens TokenInput
	for i, candidate := range slices.Backward(in.tokens) {
		if in.textSlots[i] == bag.Slot && (bag.Characters == 0 || bag.Characters == candidate.Characters) {
			tokens = candidate
		}
	}
	// An unknown token reads a last row, with an inverse document frequency of 0.
	tokenCount := bag.TokenCount()
	hashes, frequencies := make([]int64, tokenCount), make([]float32, tokenCount+1)
	for id := range hashes {
		hashes[id], frequencies[id] = int64(binary.LittleEndian.Uint32(bag.Hashes[4*id:])), float32(bag.IDF[id])
	}
	offset, one := scalar(g, characterOffset), scalar[float32](g, 1)
	isCharacter := g.op("GreaterOrEqual", tokens.IDs, offset)
	indexes := encodeLabels(g, g.op("Where", isCharacter, g.op("Sub", tokens.IDs, offset), tokens.IDs), hashes, makeRange(tokenCount), tokenCount)
	scaledCounts := g.op("Add", g.op("Log", g.op("Max", tokens.Counts, one)), one)
	weights := g.op("Mul", g.op("Gather", vector(g, frequencies), indexes), scaledCounts)

	// A known token's weight is at least 1, so the bound applies only where there is none.
	normalize := func(x string) string {
		return g.op("Div", x, g.op("Max", g.op("Sqrt", g.sum(g.op("Mul", x, x), 1, true)), one))
	}
	characters := g.op("Mul", weights, g.cast(isCharacter, pb.TensorProto_FLOAT))
	if weights = normalize(g.op("Sub", weights, characters)); bag.Characters > 0 {
		weights = g.op("Add", weights, normalize(characters))
	}
	rows := g.op("Gather", constant(g, slices.Concat(bag.Table, make([]float32, bag.Width)), tokenCount+1, bag.Width), indexes)
	return g.op("Flatten", g.op("MatMul", g.op("Unsqueeze", weights, g.ints(1)), rows))
}
