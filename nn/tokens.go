package nn

import (
	"errors"
	"fmt"
	"slices"
)

// Bag is an embedding bag: an input that is the weighted sum of the learned vectors of a row's tokens.
type Bag struct {
	TokenCount int `json:"tokens"`
	Width      int `json:"width"`
}

// Tokens holds a list of weighted token ids for each row and bag, in row-major order.
type Tokens struct {
	// Ends has the offset in IDs and Weights at which each list ends, and the next begins.
	Ends    []int
	IDs     []int32
	Weights []float32
}

func (t *Tokens) getStart(list int) int {
	if list == 0 {
		return 0
	}
	return t.Ends[list-1]
}

// List returns a view of one list.
func (t *Tokens) List(list int) (ids []int32, weights []float32) {
	start, end := t.getStart(list), t.Ends[list]
	return t.IDs[start:end], t.Weights[start:end]
}

func (b *Batch) getTokens(row, bag, bagCount int) (ids []int32, weights []float32) {
	if b.RowIndexes != nil {
		row = int(b.RowIndexes[row])
	}
	return b.Tokens.List(row*bagCount + bag)
}

// Reset removes every list, and keeps the buffers.
func (t *Tokens) Reset() { t.Ends, t.IDs, t.Weights = t.Ends[:0], t.IDs[:0], t.Weights[:0] }

// EndList makes a list of the ids and weights that were appended since the last one.
func (t *Tokens) EndList() { t.Ends = append(t.Ends, len(t.IDs)) }

// AppendLists copies count lists of from, starting at first.
func (t *Tokens) AppendLists(from *Tokens, first, count int) {
	for list := first; list < first+count; list++ {
		ids, weights := from.List(list)
		t.IDs, t.Weights = append(t.IDs, ids...), append(t.Weights, weights...)
		t.EndList()
	}
}

// Validate checks that t has a list for each of bags in each of rowCount rows, with ids in range.
func (t *Tokens) Validate(bags []Bag, rowCount int) error {
	if len(t.Ends) != rowCount*len(bags) {
		return fmt.Errorf("%d rows come with %d lists of tokens, but the network needs %d a row", rowCount, len(t.Ends), len(bags))
	}
	if len(t.Ends) > 0 && (t.Ends[0] < 0 || !slices.IsSorted(t.Ends) || slices.Max(t.Ends) > min(len(t.IDs), len(t.Weights))) {
		return errors.New("the ends of the token lists must be ascending offsets in their ids and weights")
	}
	for list := range t.Ends {
		ids, _ := t.List(list)
		if count := bags[list%len(bags)].TokenCount; !areTokensInRange(ids, count) {
			return fmt.Errorf("row %d: bag %d has a token id outside 0 to %d", list/len(bags)+1, list%len(bags)+1, count-1)
		}
	}
	return nil
}

func areTokensInRange(ids []int32, tokenCount int) bool {
	for _, id := range ids {
		if uint(id) >= uint(tokenCount) {
			return false
		}
	}
	return true
}
