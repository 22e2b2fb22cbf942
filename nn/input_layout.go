package nn

import "iter"

// InputKind is the source of an InputSegment.
type InputKind int

// The kinds of first-layer input.
const (
	NumberInput            InputKind = iota // a number, times its learned scale if it is embedded
	NumberEmbeddingInput                    // the Embedding.Width learned features of a number
	OneHotInput                             // an indicator for each level of a category
	CategoryEmbeddingInput                  // the learned vector of a category
	BagInput                                // the weighted sum of the learned vectors of tokens
)

// InputSegment is a range of consecutive first-layer inputs with one source.
type InputSegment struct {
	Kind InputKind
	// Index is the source's index in a row of Batch.Numbers, in Spec.Categories or in Spec.Bags.
	Index int
	// The segment is the inputs [Offset, Offset+Count).
	Offset, Count int
}

// InputLayout yields the inputs of the first layer in the order of its weights: each number,
// followed by its embedding if it has one, then each category, and then each bag.
func (s *Spec) InputLayout() iter.Seq[InputSegment] {
	return func(yield func(InputSegment) bool) {
		offset := 0
		emit := func(kind InputKind, index, count int) bool {
			offset += count
			return yield(InputSegment{kind, index, offset - count, count})
		}
		for i := range s.Numbers {
			if !emit(NumberInput, i, 1) || i < s.Embedding.Count && !emit(NumberEmbeddingInput, i, s.Embedding.Width) {
				return
			}
		}
		for i, category := range s.Categories {
			kind := OneHotInput
			if category.Width > 0 {
				kind = CategoryEmbeddingInput
			}
			if !emit(kind, i, category.InputCount()) {
				return
			}
		}
		for i, bag := range s.Bags {
			if !emit(BagInput, i, bag.Width) {
				return
			}
		}
	}
}
