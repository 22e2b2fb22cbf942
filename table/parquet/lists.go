package parquet

import (
	"errors"
	"io"
	"math"

	"github.com/parquet-go/parquet-go"

	"github.com/lamina/lamina/table"
)

// A listLayout holds the definition levels of a column with a list of numbers in each row.
type listLayout struct {
	// A value below elementLevel stands for no element. One level below, the list is empty, not null.
	elementLevel int
}

// findListLeaf returns the only leaf of a repeated column, or nil if its rows are maps, lists of
// lists or lists of structs.
func findListLeaf(c *parquet.Column) (leaf *parquet.Column, layout *listLayout) {
	layout = new(listLayout)
	for leaf = c; ; leaf = leaf.Columns()[0] {
		if leaf.Repeated() {
			layout.elementLevel = leaf.MaxDefinitionLevel()
		}
		if len(leaf.Columns()) != 1 {
			break
		}
	}
	if !leaf.Leaf() || leaf.MaxRepetitionLevel() != 1 || len(leaf.Path()) > len(c.Path())+2 {
		return nil, nil
	}
	return leaf, layout
}

// countValuesPerRow returns the width of a row, for the size of a chunk.
func (r *reader) countValuesPerRow() (width int) {
	groups := r.file.Metadata().RowGroups
	for _, c := range r.columns {
		var length int64
		for i := 0; i < len(groups) && c.list != nil; i++ {
			length = max(length, groups[i].Columns[c.index].MetaData.NumValues/max(groups[i].NumRows, 1))
		}
		width += int(min(length, maxPageValues)) / 4 // A page is sliced in time linear in its size, so short chunks are slow.
	}
	return width + len(r.columns)
}

// readLists decodes the pages of a list column.
func (n *nativeColumn) readLists() (table.Column, error) {
	if n.parquetType.Kind() == parquet.Float {
		return decodeLists(n, parquet.Value.Float)
	}
	return decodeLists(n, n.number)
}

func decodeLists[T float32 | float64](n *nativeColumn, convert func(parquet.Value) T) (table.Column, error) {
	valueCount := 0
	for _, page := range n.pages {
		valueCount += int(page.NumValues())
	}
	elements, lists, start := make([]T, 0, valueCount), make([][]T, 0, n.rowCount), 0
	buffer := make([]parquet.Value, 512)
	for _, page := range n.pages {
		for reader := page.Values(); ; {
			count, err := reader.ReadValues(buffer)
			if err != nil && !errors.Is(err, io.EOF) {
				return table.Column{}, err
			}
			for _, value := range buffer[:count] {
				if value.RepetitionLevel() == 0 || len(lists) == 0 {
					lists, start = append(lists, nil), len(elements)
				}
				switch level := value.DefinitionLevel(); {
				case level < n.list.elementLevel-1:
					continue
				case level < n.list.elementLevel:
				case value.IsNull():
					elements = append(elements, T(math.NaN()))
				default:
					elements = append(elements, convert(value))
				}
				lists[len(lists)-1] = elements[start:]
			}
			if err != nil || count == 0 {
				break
			}
		}
	}
	if len(lists) != n.rowCount {
		return table.Column{}, errors.New("its lists do not match its rows")
	}
	return table.ListColumn(lists), nil
}
