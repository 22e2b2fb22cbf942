package lamina

import (
	"cmp"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/teacher"
	"github.com/lamina/lamina/nn"
)

// tableFamily is one kind of network for tables. No kind suits every table, so the presets
// train several whose errors differ, and ensemble selection weights them.
type tableFamily struct {
	hidden     Widths
	activation nn.Activation
	// The numeric embedding. Periodic features of low frequency fit smooth targets and those of
	// high frequency fine local structure. Piecewise-linear bins fit thresholds.
	periodic, bins, embeddingWidth int
	frequency                      float64
	// length scales the schedule. Short ones suit noisy tables.
	length, rate, decay, dropout float64
	// minSteps replaces the minimum that follows from length, and the batch has at least 64 rows.
	minSteps int
	// maxNumbers is the count of numeric inputs that feature selection keeps; 0 is all.
	maxNumbers int
	// Derived inputs help many tables and harm a few, so some families go without.
	hasDerivedInputs bool
	extra            Settings
}

// listTableFamilies returns the families of a preset. Each call allocates its own slices and pointers.
func listTableFamilies(p Preset, shape tableShape) []tableFamily {
	small := tableFamily{
		hidden: Widths{64, 64}, activation: nn.SiLU, periodic: 8, bins: 8, embeddingWidth: 3, frequency: 0.3,
		length: 0.6, rate: 0.02, decay: 0.1, maxNumbers: 64, extra: Settings{EmbeddingRate: new(0.3)},
		hasDerivedInputs: true,
	}
	smoothDeep := tableFamily{
		hidden: Widths{128, 128, 128}, activation: nn.SiLU, periodic: 8, bins: 8, embeddingWidth: 3, frequency: 0.25,
		length: 0.6, rate: 0.012, decay: 0.2, dropout: 0.15, maxNumbers: 48, extra: Settings{Smoothing: new(0.005)},
		hasDerivedInputs: true,
	}
	wideEmbedding := tableFamily{
		hidden: Widths{128, 128}, activation: nn.ReLU, periodic: 16, bins: 16, embeddingWidth: 6, frequency: 1.5,
		length: 0.7, rate: 0.012, decay: 0.15, dropout: 0.2, maxNumbers: 64, extra: Settings{Smoothing: new(0.005)},
	}
	normalized := tableFamily{
		hidden: Widths{128, 128, 128}, activation: nn.GELU, periodic: 16, embeddingWidth: 3, frequency: 0.1,
		length: 1.1, rate: 0.008, decay: 0.1, dropout: 0.1, extra: Settings{LayerNorm: new(true)},
	}
	binnedLogTarget := tableFamily{
		hidden: Widths{96, 96}, activation: nn.SiLU, bins: 16, embeddingWidth: 3,
		length: 0.35, rate: 0.006, decay: 0.05, dropout: 0.1, extra: Settings{LogTarget: new(true), FrequentValues: new(false)},
		hasDerivedInputs: true,
	}
	highFrequency := tableFamily{
		hidden: Widths{96, 96, 96}, activation: nn.ReLU, periodic: 24, bins: 8, embeddingWidth: 4, frequency: 4,
		length: 0.6, rate: 0.01, decay: 0.05, dropout: 0.03, maxNumbers: 32,
	}
	narrowFastLearning := tableFamily{
		hidden: Widths{64, 64}, activation: nn.LeakyReLU, periodic: 8, bins: 8, embeddingWidth: 3, frequency: 1.5,
		length: 1, rate: 0.025, decay: 0.1, maxNumbers: 16, extra: Settings{EmbeddingRate: new(0.3)},
		hasDerivedInputs: true,
	}
	normalizedLarge := tableFamily{
		hidden: Widths{192, 192, 192}, activation: nn.GELU, periodic: 16, embeddingWidth: 3, frequency: 0.1,
		length: 2, rate: 0.006, decay: 0.15, dropout: 0.15, extra: Settings{LayerNorm: new(true)},
	}
	wideEmbeddingLarge := tableFamily{
		hidden: Widths{192, 192}, activation: nn.ReLU, periodic: 16, bins: 16, embeddingWidth: 6, frequency: 2.5,
		length: 1.5, rate: 0.012, decay: 0.2, dropout: 0.25, maxNumbers: 48,
		hasDerivedInputs: true,
	}
	narrowLogTarget := tableFamily{
		hidden: Widths{64, 64, 64}, activation: nn.SiLU, periodic: 8, bins: 8, embeddingWidth: 3, frequency: 0.15,
		length: 2, rate: 0.02, decay: 0.25, dropout: 0.05, maxNumbers: 12, extra: Settings{EmbeddingRate: new(0.3), LogTarget: new(true)},
	}
	mish := tableFamily{
		hidden: Widths{192, 192}, activation: nn.Mish, periodic: 16, embeddingWidth: 3, frequency: 0.4,
		length: 1, rate: 0.012, decay: 0.1, dropout: 0.05, maxNumbers: 128, extra: Settings{EmbeddingRate: new(0.3)},
		hasDerivedInputs: true,
	}
	constantDropout := tableFamily{
		hidden: Widths{192, 192}, activation: nn.ReLU, periodic: 16, embeddingWidth: 3, frequency: 0.7,
		length: 1.5, rate: 0.008, decay: 0.1, dropout: 0.3, extra: Settings{FadeDropout: new(false)},
	}
	lowFrequencyLogTarget := tableFamily{
		hidden: Widths{128, 128, 128}, activation: nn.SiLU, periodic: 16, embeddingWidth: 3, frequency: 0.07,
		length: 1, rate: 0.012, decay: 0.4, dropout: 0.02, maxNumbers: 24, extra: Settings{LogTarget: new(true)},
		hasDerivedInputs: true,
	}
	shallowHighFrequency := tableFamily{
		hidden: Widths{128}, activation: nn.ReLU, periodic: 32, embeddingWidth: 8, frequency: 6,
		length: 0.6, rate: 0.015, decay: 0.3, dropout: 0.25, maxNumbers: 16, extra: Settings{EmbeddingRate: new(0.3)},
	}
	shortSchedule := tableFamily{
		hidden: Widths{96, 96}, activation: nn.SiLU, periodic: 8, bins: 8, embeddingWidth: 3, frequency: 0.1,
		length: 0.15, rate: 0.01, decay: 0.1, dropout: 0.1,
		hasDerivedInputs: true,
	}
	treeStudent := tableFamily{
		hidden: Widths{96, 96}, activation: nn.SiLU, bins: 16, embeddingWidth: 3,
		length: 1.2, minSteps: 1000, rate: 0.01, decay: 0.05, maxNumbers: 48, extra: Settings{Teacher: string(teacher.Trees), FrequentValues: new(false)},
	}
	neighborStudent := tableFamily{
		hidden: Widths{128, 128, 128}, activation: nn.SiLU, periodic: 8, bins: 8, embeddingWidth: 4, frequency: 0.7,
		length: 1, minSteps: 4000, rate: 0.012, decay: 0.1, extra: Settings{Teacher: string(teacher.Neighbors), FrequentValues: new(false)},
	}
	nearlyLinear := tableFamily{
		hidden: Widths{32}, activation: nn.SiLU, embeddingWidth: 3,
		length: 0.6, rate: 0.005, decay: 0.3, dropout: 0.1, extra: Settings{FrequentValues: new(false)},
	}
	smallHighFrequency := highFrequency
	smallHighFrequency.hidden, smallHighFrequency.periodic, smallHighFrequency.frequency = Widths{64, 64}, 16, 3
	smallHighFrequency.length, smallHighFrequency.rate = 0.42, 0.015
	if p == Fast && (shape.revision < 2 || shape.rowCount > maxRowsForFolds) {
		return []tableFamily{small}
	} else if p == Fast {
		// A stored config would otherwise inherit the first family's rate.
		binnedLogTarget.extra.EmbeddingRate, smallHighFrequency.extra.EmbeddingRate = new(1.0), new(1.0)
		return []tableFamily{small, binnedLogTarget, smallHighFrequency}
	}
	if shape.revision >= 2 { // SiLU does as well as GELU, in half the time.
		normalized.activation, normalized.periodic, normalizedLarge.activation = nn.SiLU, 8, nn.SiLU
	}
	families := []tableFamily{smoothDeep, wideEmbedding, normalized, binnedLogTarget, highFrequency, narrowFastLearning}
	isSmall := shape.revision >= 2 && shape.rowCount < maxSmallTableRows
	if shape.allowsTeacher && shape.revision >= 2 && shape.rowCount <= maxTreeRows {
		families[1] = treeStudent
		if !isSmall && shape.rowCount <= maxNeighborRows && shape.numberCount+shape.categoryCount <= maxNeighborInputs {
			families = slices.Insert(families, 1, neighborStudent)
		}
	}
	if isSmall {
		families = append(families, nearlyLinear)
	}
	switch {
	case p != Best:
		return families
	case isSmall:
		return append(families, narrowLogTarget, lowFrequencyLogTarget, shallowHighFrequency, shortSchedule)
	}
	return append(families, normalizedLarge, wideEmbeddingLarge, narrowLogTarget, mish, constantDropout, lowFrequencyLogTarget, shallowHighFrequency, shortSchedule)
}

const (
	// A family of length 1 takes this many epochs on a table of up to tableSaturationRows, and at least this many steps.
	tableSteps          = 1500
	tableEpochs         = 48
	tableSaturationRows = 30_000
	// Past this many rows, one split scores as well as five and costs a fifth.
	maxRowsForFolds = 200_000
	// A small table gains nothing from wide networks, which memorize it as a neighbor teacher would.
	maxSmallTableRows = 2000
	// With more rows a student cannot hold the detail, and with more inputs no neighbor is near.
	maxNeighborRows, maxNeighborInputs = 8000, 40
	// A teacher reads only about this many rows, and would waste the rest.
	maxTreeRows = 60_000
	// Past this many numbers, embedding them all would take most of the time.
	maxEmbeddedNumbers = 200
)

func newTablePreset(p Preset, shape tableShape) Config {
	c, families := Config{Folds: new(5), Blend: new(true), Calibrate: new(true)}, listTableFamilies(p, shape)
	if p == Best {
		c.Folds = new(8)
	}
	if shape.rowCount > maxRowsForFolds {
		c.Folds, c.Validation = nil, new(0.1)
	}
	for _, f := range families {
		batch := max(shape.chooseBatchSize(32, 32, 256), shape.chooseBatchSize(1000, 1, 1024))
		if f.minSteps > 0 {
			batch = max(batch, 64)
		}
		s := newBaseSettings().With(Settings{
			Hidden: f.hidden, Activation: List[nn.Activation]{f.activation},
			Scaling: "robust", SoftClip: new(3.0), MaxNumbers: &f.maxNumbers,
			FrequentValues: new(true), MinCount: new(2), OneHotMax: new(32), CategoryWidth: new(8),
			Waves: &f.periodic, Ramps: &f.bins, EmbeddingWidth: &f.embeddingWidth, FrequencyScale: new(cmp.Or(f.frequency, 0.1)),
			Smoothing: new(0.0), Rate: &f.rate, ScaleRate: new(3.0), WeightDecay: &f.decay, Dropout: &f.dropout, Batch: &batch,
			Epochs: shape.chooseEpochs(f.length*tableEpochs, tableSaturationRows, cmp.Or(f.minSteps, int(f.length*tableSteps)), batch),
		}).With(f.extra)
		if shape.revision >= 2 {
			s.Scaling, s.Extrapolation = "adaptive", features.ExtrapolateLinear
			if s.AuxiliaryQuantiles = new(0); s.Teacher == "" {
				s.Teacher, s.AuxiliaryQuantiles = "none", new(15)
			}
			if s.TargetEncodings, s.ArithmeticInputs = new(0), new(0); f.hasDerivedInputs {
				s.TargetEncodings, s.ArithmeticInputs = new(20), new(8)
			}
		}
		if f.maxNumbers == 0 && shape.numberCount > maxEmbeddedNumbers {
			s.Waves, s.Ramps = new(0), new(0)
		}
		c.Families = append(c.Families, s)
	}
	return c
}

// newVectorPreset is for a table with a wide vector. An embedding is close to linearly separable, so
// it needs shallow networks, short schedules and strong regularization. If there are other columns,
// some table families remain, which omit the vector or scale it down.
func newVectorPreset(p Preset, shape tableShape) Config {
	const saturationRows = 5000
	c := newTablePreset(p, shape)
	tableFamilies, batch := c.Families, shape.chooseBatchSize(48, 32, 256)
	newFamily := func(hidden Widths, activation nn.Activation, epochs, rate, decay, dropout float64) Settings {
		decay *= min(1, saturationRows/float64(shape.rowCount)) // More rows need a weaker prior.
		return tableFamilies[0].With(Settings{
			Hidden: hidden, Activation: List[nn.Activation]{activation}, VectorVariance: new(128.0), Smoothing: new(0.0),
			Rate: &rate, WeightDecay: &decay, Dropout: &dropout, Batch: &batch,
			Epochs: shape.chooseEpochs(epochs, saturationRows, int(25*epochs), batch),
		})
	}
	c.Families = []Settings{newFamily(Widths{128}, nn.SiLU, 15, 0.005, 1, 0.5), newFamily(Widths{}, nn.SiLU, 20, 0.01, 0.5, 0)}
	if p != Fast {
		c.Families = append(c.Families, newFamily(Widths{192, 128}, nn.ReLU, 25, 0.003, 0.5, 0.3))
	}
	if p == Best {
		c.Families = append(c.Families, newFamily(Widths{512}, nn.ReLU, 40, 0.003, 1, 0.6), newFamily(Widths{256, 256}, nn.GELU, 50, 0.003, 0.5, 0.3))
	}
	if p == Fast && shape.rowCount > 2*saturationRows { // One split scores well enough, in half the time.
		c.Folds, c.Validation, c.Refit = nil, new(0.1), new(true)
	}
	if shape.numberCount+shape.categoryCount > 0 {
		for i, variance := range map[Preset][]float64{Fast: {0}, Auto: {0, 4, 0}, Best: {0, 4, 0, 1, 0, 16, 0}}[p] {
			c.Families = append(c.Families, tableFamilies[i/2%len(tableFamilies)].With(Settings{VectorVariance: &variance}))
		}
	}
	return c
}
