package lamina

import (
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/teacher"
	"github.com/lamina/lamina/nn"
)

// Preset names a set of default values, sized from the table's rows and columns.
type Preset string

// The presets. docs/accuracy.md gives their settings and scores.
const (
	// Auto is a calibrated ensemble over cross-validation folds.
	Auto Preset = "auto"
	// Fast is small, for a quick result and cheap prediction.
	Fast Preset = "fast"
	// Best is a varied portfolio that takes about ten times as long as Auto.
	Best Preset = "best"
	// Plain is the textbook network: standardized numbers, one-hot categories, one
	// member, ReLU, and Adam at a constant 0.001.
	Plain Preset = "plain"
)

// Presets lists every preset.
var Presets = []Preset{Auto, Fast, Best, Plain}

// minSteps is about the fewest updates in which a network converges.
const minSteps = 1000

// tableShape is all that a preset may know about the data.
type tableShape struct {
	rowCount, numberCount, categoryCount, pixelCount int
	// elementCount is the total length of the wide vectors.
	elementCount int
	// regression is set when no target is a class.
	regression bool
	// minorityFraction is the lowest, over the targets, of the rows' weight outside the largest class.
	minorityFraction float64
	// allowsTeacher is set for one target of few classes, and inputs that a teacher reads.
	allowsTeacher bool
	// revision selects the presets of an earlier release, for a run that resumes.
	revision int
}

func measureTable(p problem) tableShape {
	schema, shape := p.schema, tableShape{rowCount: p.rowCount, regression: true, minorityFraction: 1, revision: p.revision}
	for _, column := range schema.Inputs() {
		switch column.Kind {
		case features.Category:
			shape.categoryCount++
		case features.Vector:
			if column.IsWideVector() {
				shape.elementCount += column.Length
			} else {
				shape.numberCount += column.Length
			}
		case features.Image:
			shape.pixelCount += column.Shape[0] * column.Shape[1] * column.Shape[2]
		case features.Number, features.Date, features.Ignore:
			shape.numberCount++
		case features.Text:
		}
	}
	for _, column := range schema.Targets() {
		shape.regression = shape.regression && column.Kind != features.Category
		shape.allowsTeacher = len(schema.Targets()) == 1 && len(column.Levels) <= teacher.MaxClassCount
	}
	shape.allowsTeacher = shape.allowsTeacher && shape.elementCount == 0 && measureText(schema).columnCount == 0
	for _, weights := range p.classWeights {
		total := 0.0
		for _, weight := range weights {
			total += weight
		}
		if total > 0 {
			shape.minorityFraction = min(shape.minorityFraction, 1-slices.Max(weights)/total)
		}
	}
	return shape
}

// countSufficientFolds returns how many of foldCount folds hold out enough rows to select snapshots
// and weights, or an eighth as many outside the largest class if that takes more.
func (t tableShape) countSufficientFolds(p Preset, foldCount int) int {
	validationRowCount := map[Preset]int{Fast: 1500, Auto: 4500, Best: 6000}[p]
	rowsPerFold := float64(t.rowCount) * min(1, 8*t.minorityFraction) / float64(foldCount)
	return int(min(math.Ceil(float64(validationRowCount)/rowsPerFold), float64(foldCount)))
}

// chooseBatchSize returns the power of two, from low to high, that gives about steps steps an epoch.
func (t tableShape) chooseBatchSize(steps int, low, high BatchSize) BatchSize {
	return min(max(BatchSize(math.Exp2(math.Round(math.Log2(float64(t.rowCount)/float64(steps))))), low), high)
}

func (t tableShape) epochsForSteps(steps int, batch BatchSize) int {
	perEpoch := (t.rowCount + int(batch) - 1) / int(batch)
	return (steps + perEpoch - 1) / perEpoch
}

func (p Preset) values(shape tableShape) Config {
	if p == Plain {
		return newPlainPreset(shape)
	}
	if shape.pixelCount > 0 {
		return newImagePreset(p, shape)
	}
	if shape.elementCount > 0 {
		return newVectorPreset(p, shape)
	}
	return newTablePreset(p, shape)
}

func newPlainPreset(shape tableShape) Config {
	batch := shape.chooseBatchSize(100, 32, 256)
	return Config{Blend: new(false), Calibrate: new(false), Families: []Settings{{
		Hidden: Widths{64, 64}, Activation: List[nn.Activation]{nn.ReLU}, Scaling: "standard",
		Optimizer: fit.Adam, Rate: new(0.001), Schedule: fit.Constant, Batch: &batch,
		// At this rate a weight needs thousands of steps to cross the unit range.
		Epochs: new(max(200, shape.epochsForSteps(10*minSteps, batch))), Patience: new(max(15, shape.epochsForSteps(minSteps/2, batch))),
	}}}
}

// newBaseSettings returns what the table and image presets share.
func newBaseSettings() Settings {
	return Settings{
		Activation: List[nn.Activation]{nn.SiLU}, ZeroOutput: new(true),
		Optimizer: fit.AdamW, Beta2: new(0.95), WeightDecay: new(0.05), Schedule: fit.Cosine, Warmup: new(0.05),
		FadeDropout: new(true), Average: new(0.03), Patience: new(0),
	}
}

// chooseEpochs returns epochs, or more if that gives fewer than steps steps. Past saturationRows,
// it falls with the square root of the row count.
func (t tableShape) chooseEpochs(epochs float64, saturationRows, steps int, batch BatchSize) *int {
	epochs *= min(1, math.Sqrt(float64(saturationRows)/float64(t.rowCount)))
	return new(max(int(math.Ceil(epochs)), t.epochsForSteps(steps, batch)))
}

// imageSaturationRows is where the number of epochs starts to fall.
const imageSaturationRows = 100_000

// newImagePreset has no embedding: pixels are many, and all of one kind.
func newImagePreset(p Preset, shape tableShape) Config {
	c := Config{Validation: new(min(0.2, 3000/float64(shape.rowCount))), Blend: new(true), Calibrate: new(true)}
	hidden, members, epochs, dropout := Widths{512, 256}, 2, 30.0, 0.25
	switch p {
	case Fast:
		hidden, members, epochs, dropout = Widths{256, 128}, 1, 5, 0
	case Best:
		hidden, members, epochs, dropout = Widths{768, 384}, 4, 60, 0.3
	}
	if p != Fast && shape.rowCount < 5000 {
		c.Validation, c.Folds, members = nil, new(5), (members+1)/2
	}
	batch := shape.chooseBatchSize(16, 32, 256)
	// Adam moves every weight by about the rate, so a neuron's pre-activation moves with its inputs.
	rate := 0.0025 * min(1, 1000/float64(shape.pixelCount))
	for range members {
		c.Families = append(c.Families, newBaseSettings().With(Settings{
			Hidden: hidden, Activation: List[nn.Activation]{nn.GELU}, Scaling: "standard", Smoothing: new(0.05),
			Rate: &rate, WeightDecay: new(0.2), Dropout: &dropout, Batch: &batch,
			Epochs: shape.chooseEpochs(epochs, imageSaturationRows, minSteps/5, batch),
		}))
	}
	return c
}
