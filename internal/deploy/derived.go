package deploy

import (
	"reflect"
	"slices"

	"github.com/lamina/lamina/features"
)

// Derived adds slots after the schema's numbers: one for each of Operations, and then one for each
// statistic of each of Tables. Members share equal ones.
type Derived struct {
	Operations []*features.Derivation
	Tables     []Table
}

// Table is a features.StatisticTable whose key is the sum of its Digits.
type Table struct {
	Digits     []Digit
	Keys       []float64
	Statistics [][]float32
}

// Digit gives one term of a table's key. A code with no id has a term that makes the sum negative.
type Digit struct {
	Key   int       // in Model.Keys
	Terms []float64 // for each code
}

// findOrAppend returns the index of an item that is equal to item, after appending it if there is none.
func findOrAppend[T any](items *[]T, item T) int {
	if index := slices.IndexFunc(*items, func(other T) bool { return reflect.DeepEqual(other, item) }); index >= 0 {
		return index
	}
	*items = append(*items, item)
	return len(*items) - 1
}

// lowerDerived gives each member an encoder whose derived inputs read slots from slotCount on.
func (m *Model) lowerDerived(keys *keySet, slotCount int) {
	for _, member := range m.Members {
		for _, in := range member.Encoder.Numbers {
			if in.Derived != nil && in.Derived.Operator != "" {
				findOrAppend(&m.Derived.Operations, in.Derived)
			}
		}
	}
	tableSlots := []int{slotCount + len(m.Derived.Operations)} // the first slot of each table
	for i := range m.Members {
		encoder := *m.Members[i].Encoder
		var indexes []int
		for _, table := range encoder.Tables {
			indexes = append(indexes, findOrAppend(&m.Derived.Tables, keys.lowerTable(table, encoder.ListCodes())))
			if len(tableSlots) == len(m.Derived.Tables) {
				tableSlots = append(tableSlots, tableSlots[len(tableSlots)-1]+len(table.Statistics))
			}
		}
		encoder.Numbers = slices.Clone(encoder.Numbers)
		for n, in := range encoder.Numbers {
			if d := in.Derived; d != nil && d.Operator != "" {
				encoder.Numbers[n].Slot = slotCount + findOrAppend(&m.Derived.Operations, d)
			} else if d != nil {
				encoder.Numbers[n].Slot = tableSlots[indexes[d.Table]] + d.Statistic
			}
		}
		m.Members[i].Encoder = &encoder
	}
}

func (s *keySet) lowerTable(from features.StatisticTable, codes []*features.CategoryInput) Table {
	const noID = -(1 << 62)
	table, weight := Table{Statistics: from.Statistics}, 1.0
	for _, key := range from.Keys {
		table.Keys = append(table.Keys, float64(key))
	}
	for _, code := range slices.Backward(from.Codes) {
		lookup := s.lookup(codes[code], nil, 0)
		digit := Digit{Key: lookup.Key}
		for _, id := range lookup.Rows {
			if int(id) == codes[code].LevelCount {
				digit.Terms = append(digit.Terms, noID)
			} else {
				digit.Terms = append(digit.Terms, weight*float64(id))
			}
		}
		table.Digits, weight = append(table.Digits, digit), weight*float64(codes[code].LevelCount)
	}
	return table
}
