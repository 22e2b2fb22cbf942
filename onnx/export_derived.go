package onnx

import (
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/deploy"
)

// addDerived appends the slots of derived inputs to in.numbers.
func (g *graph) addDerived(in *graphInputs, derived *deploy.Derived) {
	for _, operation := range derived.Operations {
		operands := mapSlice(operation.Operands, func(o features.Operand) string {
			x := in.numbers[o.Slot]
			return g.op("Where", g.op("IsNaN", x), x, g.clip(x, o.Min, o.Max))
		})
		result := g.op(map[string]string{"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}[operation.Operator], operands...)
		// Adding result - result turns an infinity into NaN.
		in.numbers = append(in.numbers, g.op("Add", result, g.op("Sub", result, result)))
	}
	for _, table := range derived.Tables {
		terms := mapSlice(table.Digits, func(d deploy.Digit) string { return g.op("Gather", vector(g, d.Terms), in.codes[d.Key]) })
		key := terms[0]
		for _, term := range terms[1:] {
			key = g.op("Add", key, term)
		}
		index := encodeLabels(g, key, table.Keys, makeRange(len(table.Keys)), len(table.Keys))
		for _, values := range table.Statistics {
			in.numbers = append(in.numbers, g.op("Gather", vector(g, mapSlice(values, double)), index))
		}
	}
}
