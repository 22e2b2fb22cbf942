package teacher

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/lamina/lamina/nn"
)

var kinds = []Kind{Trees, Neighbors}

func newSpec(head nn.Head, activation nn.Activation) *nn.Spec {
	return &nn.Spec{Numbers: 2, Categories: []nn.Category{{LevelCount: 3}}, Layers: []nn.Layer{nn.Dense(head.Width, activation)}, Heads: []nn.Head{head}}
}

func newRows(count int, getLabel func(numbers []float32, id int32, random *rand.Rand) float32) *nn.Batch {
	b, random := &nn.Batch{Rows: count}, rand.New(rand.NewPCG(1, 2))
	for range count {
		numbers, id := []float32{random.Float32(), random.Float32()}, random.Int32N(3)
		b.Numbers, b.IDs, b.Targets = append(b.Numbers, numbers...), append(b.IDs, id), append(b.Targets, getLabel(numbers, id, random))
	}
	return b
}

// measureError returns the root mean squared difference of one output from its expected value.
func measureError(rows *nn.Batch, output int, getExpected func(numbers []float32, id int32) float32) float64 {
	sum, width := 0.0, len(rows.Targets)/rows.Rows
	for row := range rows.Rows {
		sum += math.Pow(float64(rows.Targets[row*width+output]-getExpected(rows.Numbers[2*row:], rows.IDs[row])), 2)
	}
	return math.Sqrt(sum / float64(rows.Rows))
}

func TestGeneratedLabelsAreCloserToTheMeanThanRealOnes(t *testing.T) {
	const noise = 0.5
	getMean := func(numbers []float32, id int32) float32 {
		return float32(math.Sin(6*float64(numbers[0]))) + float32(id)
	}
	rows := newRows(800, func(numbers []float32, id int32, random *rand.Rand) float32 {
		return getMean(numbers, id) + noise*float32(random.NormFloat64())
	})
	for _, kind := range kinds {
		generated := kind.GenerateRows(newSpec(nn.Head{Width: 1, Loss: nn.Squared}, nn.Identity), rows, 4000, 1)
		if actual := measureError(generated, 0, getMean); generated.Rows != 4000 || actual > noise/2 {
			t.Errorf("%s: %d rows have an error of %.3f, expected 4000 with under %v", kind, generated.Rows, actual, noise/2)
		}
	}
}

func TestClassProbabilitiesAddUpAndFollowTheInputs(t *testing.T) {
	getProbability := func(numbers []float32, _ int32) float32 {
		return 0.1 + 0.8*float32(int(2*min(max(numbers[1], 0), 0.99)))
	}
	rows := newRows(1000, func(numbers []float32, id int32, random *rand.Rand) float32 {
		if random.Float32() < getProbability(numbers, id) {
			return 2
		}
		return float32(random.IntN(2))
	})
	for _, kind := range kinds {
		generated := kind.GenerateRows(newSpec(nn.Head{Width: 3, Loss: nn.CrossEntropy}, nn.Softmax), rows, 3000, 1)
		for p := range slices.Chunk(generated.Targets, 3) {
			if math.Abs(float64(p[0]+p[1]+p[2])-1) > 1e-5 || slices.Min(p) < 0 {
				t.Fatalf("%s: the probabilities are %v", kind, p)
			}
		}
		if actual := measureError(generated, 2, getProbability); actual > 0.17 {
			t.Errorf("%s: the error of a probability is %.3f, expected at most 0.17", kind, actual)
		}
	}
}

func TestRowAndClassWeightsShiftTheProbability(t *testing.T) {
	rows := newRows(1000, func(_ []float32, _ int32, random *rand.Rand) float32 { return float32(random.IntN(2)) })
	weighted := *rows
	for _, label := range rows.Targets {
		weighted.Weights = append(weighted.Weights, 1+2*label)
	}
	for _, kind := range kinds {
		byRow := kind.GenerateRows(newSpec(nn.Head{Width: 1, Loss: nn.BinaryCrossEntropy}, nn.Sigmoid), &weighted, 2000, 1)
		byClass := kind.GenerateRows(newSpec(nn.Head{Width: 1, Loss: nn.BinaryCrossEntropy, ClassWeights: []float32{1, 3}}, nn.Sigmoid), rows, 2000, 1)
		mean := 0.0
		for _, probability := range byRow.Targets {
			mean += float64(probability) / float64(byRow.Rows)
		}
		if math.Abs(mean-0.75) > 0.05 || !reflect.DeepEqual(byRow, byClass) {
			t.Errorf("%s: the mean probability is %.3f, expected 0.75 from either kind of weight", kind, mean)
		}
	}
}

func TestRowsWithoutLabelOrWeightHaveNoEffect(t *testing.T) {
	spec := newSpec(nn.Head{Width: 1, Loss: nn.Squared}, nn.Identity)
	rows := newRows(60, func(numbers []float32, _ int32, _ *rand.Rand) float32 { return numbers[0] })
	padded := nn.Batch{
		Rows: 62, Numbers: slices.Concat(rows.Numbers, []float32{9, 9, 7, 7}), IDs: slices.Concat(rows.IDs, []int32{-1, 0}),
		Targets: slices.Concat(rows.Targets, []float32{100, float32(math.NaN())}), Weights: append(slices.Repeat([]float32{1}, 60), 0, 1),
	}
	for _, kind := range kinds {
		if !reflect.DeepEqual(kind.GenerateRows(spec, rows, 300, 1), kind.GenerateRows(spec, &padded, 300, 1)) {
			t.Errorf("%s: the rows differ", kind)
		}
		if generated := kind.GenerateRows(spec, &nn.Batch{Rows: 1, Numbers: []float32{0, 0}, IDs: []int32{0}, Targets: padded.Targets[61:]}, 10, 1); generated != nil {
			t.Errorf("%s: generated %d rows from none", kind, generated.Rows)
		}
	}
}

func TestConstantInputsGiveTheMean(t *testing.T) {
	for _, count := range []int{1, 50} {
		rows := &nn.Batch{Rows: count, Numbers: make([]float32, 2*count), IDs: slices.Repeat([]int32{-1}, count), Targets: slices.Repeat([]float32{3}, count)}
		for _, kind := range kinds {
			generated := kind.GenerateRows(newSpec(nn.Head{Width: 1, Loss: nn.Squared}, nn.Identity), rows, 100, 1)
			if actual := measureError(generated, 0, func([]float32, int32) float32 { return 3 }); !(actual < 1e-4) {
				t.Errorf("%s, %d rows: the error is %v", kind, count, actual)
			}
		}
	}
}
