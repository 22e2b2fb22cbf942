package deploy

import (
	"slices"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/table"
)

// Bag sums rows of a table, by the weights of a text's tokens.
type Bag struct {
	*features.TextInput
	Width int
	Table []float32 // [tokens, Width]
}

// ListMissingTexts returns the cells that are read as an empty text, in every letter case.
func ListMissingTexts() (texts []string) {
	for token := range strings.SplitSeq(commonTokens, "|") {
		for mask := 0; mask < 1<<len(token) && table.ClassifyMissing(token) == table.AlwaysMissing; mask++ {
			variant, upper := []byte(token), strings.ToUpper(token)
			for i := range variant {
				if mask>>i&1 != 0 {
					variant[i] = upper[i]
				}
			}
			if table.ClassifyMissing(variant) == table.AlwaysMissing {
				texts = append(texts, string(variant))
			}
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}
