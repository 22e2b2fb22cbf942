package nn

import "slices"

// maxFoldedWeights bounds the lookup tables that FoldCategories makes, so that they stay in the second-level cache.
const maxFoldedWeights = 64 << 10

// FoldCategories returns a network that predicts as n does, up to rounding, and is faster or is n itself.
// A learned vector and its first-layer weights become one-hot weights: one row is then added in place of
// a product. Categories with the fewest levels are folded first.
func FoldCategories(n *Network) *Network {
	spec, width := n.Spec.clone(), n.Spec.Layers[0].Width
	var embedded []int
	for i, c := range spec.Categories {
		if c.Width > 1 {
			embedded = append(embedded, i)
		}
	}
	slices.SortStableFunc(embedded, func(a, b int) int { return spec.Categories[a].LevelCount - spec.Categories[b].LevelCount })
	savedRows, weightCount := 0, 0
	for _, i := range embedded {
		c := &spec.Categories[i]
		if weightCount += c.LevelCount * width; weightCount > maxFoldedWeights {
			break
		}
		savedRows, c.Width = savedRows+c.Width-1, 0
	}
	// The first one-hot category adds a transposition of the sums, which costs about as much as this many inputs.
	const transpositionRows = 10
	hasOneHot := slices.ContainsFunc(n.Spec.Categories, func(c Category) bool { return c.Width == 0 })
	if savedRows == 0 || !hasOneHot && savedRows <= transpositionRows || spec.Layers[0].Mask != nil {
		return n
	}
	folded := &Network{spec, make([]float32, spec.ParamCount())}
	source := map[string][]float32{}
	for _, t := range n.Tensors() {
		source[t.Name] = t.Data
	}
	for _, t := range folded.Tensors() {
		copy(t.Data, source[t.Name])
	}
	from, to := slices.Collect(n.Spec.InputLayout()), slices.Collect(spec.InputLayout())
	oldWeights, newWeights, oldCount, newCount := n.Weights(0), folded.Weights(0), n.Spec.InputCount(), spec.InputCount()
	for i, segment := range from {
		vectors := source[tensorLayout{kind: categoryTensor, index: segment.Index}.name()]
		for neuron := range width {
			weights, result := oldWeights[neuron*oldCount+segment.Offset:][:segment.Count], newWeights[neuron*newCount+to[i].Offset:][:to[i].Count]
			if segment.Kind == to[i].Kind {
				copy(result, weights)
				continue
			}
			for level := range result {
				sum := 0.0
				for j, x := range vectors[level*len(weights):][:len(weights)] {
					sum += float64(weights[j]) * float64(x)
				}
				result[level] = float32(sum)
			}
		}
	}
	return folded
}
