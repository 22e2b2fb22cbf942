package features

import (
	"reflect"
	"slices"

	"github.com/lamina/lamina/nn"
)

// An EnsembleTransform encodes rows for several networks. A number or category id that their encoders
// have in common is computed once. It is immutable and safe for concurrent use.
type EnsembleTransform struct {
	// Members has the Transform of each encoder.
	Members []*Transform

	shared       *Transform   // of the distinct inputs, or nil if too few are repeated
	numbers, ids [][]indexRun // where each member's inputs are among the shared ones
}

// An indexRun maps count adjacent indexes, starting at source, to those starting at target.
type indexRun struct{ source, target, count int }

// NewEnsembleTransform combines the transforms of one schema.
func NewEnsembleTransform(members []*Transform) *EnsembleTransform {
	t := &EnsembleTransform{Members: members}
	if len(members) == 1 {
		return t
	}
	union, inputCount := encoderUnion{numbers: map[numberKey][]int{}, codes: map[string][]int{}}, 0
	for _, member := range members { // Categories precede Codes in the indexes that tables hold.
		t.ids = append(t.ids, listIndexRuns(union.addCodes(member.encoder.Categories)))
	}
	categoryCount := len(union.Codes)
	for _, member := range members {
		t.numbers = append(t.numbers, listIndexRuns(union.addNumbers(member.encoder)))
		inputCount += len(member.encoder.Numbers) + len(member.encoder.Categories)
	}
	union.Categories, union.Codes = union.Codes[:categoryCount], union.Codes[categoryCount:]
	// Sharing adds a copy of every input, which a third of the encoding repays.
	if 3*(len(union.Numbers)+categoryCount) <= 2*inputCount {
		t.shared = union.NewTransform(members[0].schema)
	}
	return t
}

// encoderUnion collects distinct inputs. Until it is complete, Codes also holds the Categories.
type encoderUnion struct {
	Encoder
	numbers map[numberKey][]int
	codes   map[string][]int
}

type numberKey struct {
	name          string
	center, scale float64
}

// findOrAppend returns the index of item in list, given the indexes of all that may equal it.
func findOrAppend[T any, K comparable](list *[]T, candidates map[K][]int, key K, item T) int {
	for _, i := range candidates[key] {
		if reflect.DeepEqual(&(*list)[i], &item) {
			return i
		}
	}
	candidates[key], *list = append(candidates[key], len(*list)), append(*list, item)
	return len(*list) - 1
}

func (u *encoderUnion) addCodes(codes []CategoryInput) (indexes []int) {
	for _, in := range codes {
		indexes = append(indexes, findOrAppend(&u.Codes, u.codes, in.Name, in))
	}
	return indexes
}

func (u *encoderUnion) addNumbers(e *Encoder) (indexes []int) {
	var tables []int
	codes := u.addCodes(slices.Concat(e.Categories, e.Codes))
	for _, table := range e.Tables {
		table.Codes = slices.Clone(table.Codes)
		for i, code := range table.Codes {
			table.Codes[i] = codes[code]
		}
		index := slices.IndexFunc(u.Tables, table.isEqual)
		if index < 0 {
			index, u.Tables = len(u.Tables), append(u.Tables, table)
		}
		tables = append(tables, index)
	}
	for _, in := range e.Numbers {
		if d := in.Derived; d != nil && d.Operator == "" {
			in.Derived = &Derivation{Table: tables[d.Table], Statistic: d.Statistic}
		}
		indexes = append(indexes, findOrAppend(&u.Numbers, u.numbers, numberKey{in.Name, in.Center, in.Scale}, in))
	}
	return indexes
}

func (t *StatisticTable) isEqual(other StatisticTable) bool {
	return slices.Equal(t.Codes, other.Codes) && slices.Equal(t.Keys, other.Keys) && slices.EqualFunc(t.Statistics, other.Statistics, slices.Equal)
}

func listIndexRuns(sources []int) (runs []indexRun) {
	for target, source := range sources {
		if last := len(runs) - 1; last >= 0 && runs[last].source+runs[last].count == source {
			runs[last].count++
		} else {
			runs = append(runs, indexRun{source, target, 1})
		}
	}
	return runs
}

// MaxWidth returns the largest number of numeric inputs that a row is encoded to at once.
func (t *EnsembleTransform) MaxWidth() (width int) {
	for _, member := range t.Members {
		width = max(width, member.width)
	}
	if t.shared != nil {
		width = max(width, t.shared.width)
	}
	return width
}

// An EnsembleEncoder holds one goroutine's buffers for an EnsembleTransform.
type EnsembleEncoder struct {
	transform      *EnsembleTransform
	rows           rowRange
	shared, member nn.Batch
	scratch        scratch
}

// NewEncoder returns an encoder with no rows.
func (t *EnsembleTransform) NewEncoder() *EnsembleEncoder { return &EnsembleEncoder{transform: t} }

// SetRows selects rowCount rows of a block, starting at first, and encodes their shared inputs.
func (e *EnsembleEncoder) SetRows(from *Block, first, rowCount int) {
	e.rows = rowRange{Block: from, first: first, count: rowCount}
	if shared := e.transform.shared; shared != nil {
		shared.encodeInputs(e.rows, &e.shared, &e.scratch)
	}
}

// EncodeMember returns what Transform.EncodeInputs gives one member for the rows. It is valid until the next call.
func (e *EnsembleEncoder) EncodeMember(index int) *nn.Batch {
	t, member := e.transform, e.transform.Members[index]
	if t.shared == nil {
		member.encodeInputs(e.rows, &e.member, &e.scratch)
		return &e.member
	}
	member.encoder.resize(&e.member, e.rows.count, member.width, false, false)
	copyRuns(e.member.Numbers, member.width, e.shared.Numbers, t.shared.width, t.numbers[index])
	copyRuns(e.member.IDs, len(member.encoder.Categories), e.shared.IDs, len(t.shared.encoder.Categories), t.ids[index])
	member.putUnsharedInputs(e.rows, &e.member)
	return &e.member
}

// copyRuns copies runs of columns from each row of src to the same row of dst.
func copyRuns[T any](dst []T, dstStride int, src []T, srcStride int, runs []indexRun) {
	const minCopyCount = 4 // fewer values are assigned faster than copy is called
	for _, r := range runs {
		for column := 0; column < r.count && r.count < minCopyCount && len(src) > 0; column++ {
			copyStrided(dst[r.target+column:], dstStride, src[r.source+column:], srcStride)
		}
		for from, to := r.source, r.target; from < len(src) && r.count >= minCopyCount; from, to = from+srcStride, to+dstStride {
			copy(dst[to:], src[from:from+r.count])
		}
	}
}
