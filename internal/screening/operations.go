package screening

import (
	"math"
	"slices"
)

// Operator is an arithmetic operator, as it is written.
type Operator string

// The operators.
const (
	Difference Operator = "-"
	Product    Operator = "*"
	Ratio      Operator = "/"
	Sum        Operator = "+"
)

// Apply returns the operator's result, or NaN if that is not finite or the operator is unknown.
func (o Operator) Apply(a, b float64) float64 {
	result := math.NaN()
	switch o {
	case Difference:
		result = a - b
	case Product:
		result = a * b
	case Ratio:
		result = a / b
	case Sum:
		result = a + b
	}
	return result + (result - result)
}

// Operation is an operator with two indexes in Table.Numbers.
type Operation struct {
	Operator Operator
	Operands [2]int
}

const (
	// With a few hundred candidates, noise reaches this score about once in ten tables.
	minOperationScore = 5
	maxOperandCount   = 10
	operationBinCount = 16
	maxOperationRows  = 1 << 14
)

// binnedOperation is an operation's quantile bin for every stride-th row.
type binnedOperation struct {
	Operation
	bins   []uint8
	stride int
}

// listOperations returns the operations on pairs of the first numbers in order.
func listOperations(numbers [][]float64, order []int) (operations []*binnedOperation) {
	order = order[:min(len(order), maxOperandCount)]
	for i, second := range order {
		for _, first := range order[:i] {
			candidates := []Operation{{Difference, [2]int{first, second}}, {Sum, [2]int{first, second}}, {Product, [2]int{first, second}}}
			// The two ratios have the same quantile bins, so one with a safe denominator is enough.
			if isOneSigned(numbers[second]) {
				candidates = append(candidates, Operation{Ratio, [2]int{first, second}})
			} else if isOneSigned(numbers[first]) {
				candidates = append(candidates, Operation{Ratio, [2]int{second, first}})
			}
			for _, candidate := range candidates {
				operations = append(operations, binOperation(candidate, numbers[candidate.Operands[0]], numbers[candidate.Operands[1]]))
			}
		}
	}
	return operations
}

func isOneSigned(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return v <= 0 }) || !slices.ContainsFunc(values, func(v float64) bool { return v >= 0 })
}

func binOperation(operation Operation, a, b []float64) *binnedOperation {
	o := &binnedOperation{Operation: operation, stride: 1 + (len(a)-1)/maxOperationRows}
	borders := findBorders(len(a), operationBinCount, func(row int) float64 { return o.Operator.Apply(a[row], b[row]) })
	o.bins = make([]uint8, (len(a)+o.stride-1)/o.stride)
	for i := range o.bins {
		o.bins[i] = uint8(findBin(borders, o.Operator.Apply(a[i*o.stride], b[i*o.stride])))
	}
	return o
}

func (o *binnedOperation) sumBins(residuals []float64) (sums [operationBinCount + 1]groupSums) {
	for i, bin := range o.bins {
		s, residual := &sums[bin], residuals[i*o.stride]
		s.count, s.sum, s.squares = s.count+1, s.sum+residual, s.squares+residual*residual
	}
	return sums
}

// score standardizes a chi-squared statistic that takes each bin's variance from the bin itself.
func (o *binnedOperation) score(residuals [][]float64) float64 {
	var chiSquared, freedom float64
	for _, values := range residuals {
		for _, s := range o.sumBins(values) {
			if s.squares > 0 {
				chiSquared, freedom = chiSquared+s.sum*s.sum/s.squares, freedom+1
			}
		}
	}
	return (chiSquared - freedom) / math.Sqrt(2*max(freedom, 1))
}

func (o *binnedOperation) subtract(residuals [][]float64) {
	for _, values := range residuals {
		sums := o.sumBins(values)
		for i, bin := range o.bins {
			values[i*o.stride] -= sums[bin].sum / sums[bin].count
		}
	}
}
