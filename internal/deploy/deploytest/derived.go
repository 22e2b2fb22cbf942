package deploytest

import (
	"math/rand/v2"

	"github.com/lamina/lamina/features"
)

// addDerivedInputs adds every operator and kind of table to an encoder of newMixedColumns. Members
// have some operations in common.
func addDerivedInputs(e *features.Encoder, member int, random *rand.Rand) {
	add := func(d features.Derivation) {
		e.Numbers = append(e.Numbers, features.NumberInput{Column: "size", Center: 0.1, Scale: 2, Fill: -1, Clip: 3, Derived: &d})
	}
	// The size can be 0, so a ratio can be infinite.
	size, month := features.Operand{Slot: 0, Min: 0, Max: 10}, features.Operand{Slot: 3, Min: 2, Max: 11}
	for _, operator := range []string{"+", "-", "*", "/"}[member:] {
		add(features.Derivation{Operator: operator, Operands: []features.Operand{month, size}})
	}
	e.Codes = []features.CategoryInput{{Column: "size", LevelCount: 5, Values: []float64{-3, 0, 1, 2, float64(3 + member)}}}
	const city, pet = 2, 3
	codes := e.ListCodes()
	for _, key := range [][]int{{city}, {len(e.Categories)}, {city, pet}, {len(e.Categories), city}} {
		table, keyCount := features.StatisticTable{Codes: key}, 1
		for _, code := range key {
			keyCount *= codes[code].LevelCount
		}
		for key := range int64(keyCount) {
			if key == 1 || random.IntN(4) > 0 {
				table.Keys = append(table.Keys, key)
			}
		}
		for statistic := range len(key) {
			values := make([]float32, len(table.Keys)+1)
			for i := range values {
				values[i] = float32(random.NormFloat64())
			}
			table.Statistics = append(table.Statistics, values)
			add(features.Derivation{Table: len(e.Tables), Statistic: statistic})
		}
		e.Tables = append(e.Tables, table)
	}
}
