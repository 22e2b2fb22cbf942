package lamina

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/split"
	"github.com/lamina/lamina/internal/train"
	"github.com/lamina/lamina/nn"
)

const (
	defaultSeed       = 1
	defaultValidation = 0.2
	// More validation rows than this no longer make a score more precise.
	maxValidationRowCount = 100_000
	maxPlainSteps         = 40_000
)

// problem is all that resolution depends on, apart from the config.
type problem struct {
	schema   *features.Schema
	rowCount int
	// external is set if the validation rows come from another table.
	external bool
	// revision is train.LatestRevision, or that of the checkpoint being resumed.
	revision int
	// classWeights has, for each target, the total row weight of each class. If it is nil, the
	// default positive class is the one that sorts last.
	classWeights [][]float64
}

// resolve completes a config for a table. It is pure, and resolving its result again
// changes nothing, so a stored config retrains the model.
func resolve(c Config, p problem) (Config, error) {
	r, schema, rowCount, external := c, p.schema, p.rowCount, p.external
	r.Preset = cmp.Or(c.Preset, c.impliedPreset(p.revision))
	if p.revision >= 2 && r.Preset == Plain && c.impliesExactSolver() && measureText(schema).columnCount == 0 {
		c.Optimizer, r.Optimizer = fit.LBFGS, fit.LBFGS
	}
	r.Seed = cmp.Or(c.Seed, new(uint64(defaultSeed)))
	if err := r.resolveHeads(p); err != nil {
		return r, err
	}
	shape := measureTable(p)
	preset := adaptToText(r.Preset.values(shape), r.Preset, shape, measureText(schema))
	r.Blend, r.Calibrate = cmp.Or(c.Blend, preset.Blend), cmp.Or(c.Calibrate, preset.Calibrate)
	exact := c.Optimizer == fit.LBFGS && c.isLinear()
	r.Refit = cmp.Or(c.Refit, new(exact || c.TimeColumn != "" || valueOf(preset.Refit)))
	if err := r.resolveSplit(preset, rowCount, external); err != nil {
		return r, err
	}

	if c.Refit == nil && c.Members == nil && c.Families == nil && c.Layers == nil && c.Optimizer != fit.LBFGS && r.Folds != nil && p.revision >= 2 {
		r.resolveEnsemble(preset, shape, c.Folds != nil)
	}
	r.ValidateAll = nil // The resolved split includes its effect.

	bases := preset.Families
	if c.Families != nil || c.Layers != nil || c.Optimizer == fit.LBFGS {
		bases = bases[:1]
	}
	given := c.families()
	count := max(len(bases), len(given))
	if c.Members != nil {
		count = *c.Members / max(1, valueOf(r.Folds))
	}
	r.Settings, r.Families, r.Members = Settings{}, make([]Settings, count), nil
	for i := range r.Families {
		family, err := r.resolveFamily(bases[i%len(bases)], given[i%len(given)], shape)
		if err != nil {
			return r, err
		}
		r.Families[i] = family
	}
	if count == 1 && len(preset.Families) == 1 {
		r.Settings, r.Families = r.Families[0], nil
	}
	return r, nil
}

// resolveEnsemble decides which of a preset's members to train, and which to keep.
func (c *Config) resolveEnsemble(preset Config, shape tableShape, hasGivenFolds bool) {
	hasManyFamilies := len(preset.Families) > 2
	if hasManyFamilies {
		c.Race = cmp.Or(c.Race, new(true))
	}
	// Several families average out each other's variance, so one network of each on all rows matches a member per fold.
	if valueOf(preset.MergeFolds) || c.Preset != Best && hasManyFamilies {
		c.MergeFolds = cmp.Or(c.MergeFolds, new(true))
	}
	if hasGivenFolds || c.Group != "" {
		return
	}
	if c.Preset == Best && hasManyFamilies && c.MergeFolds == nil && shape.rowCount >= maxSmallTableRows && shape.pixelCount == 0 {
		c.Folds, c.Refit = new(5), new(true)
	}
	// Folds that are refitted serve only to select and to score, for which a large table needs fewer.
	count := shape.countSufficientFolds(c.Preset, *c.Folds)
	if (valueOf(c.MergeFolds) || *c.Refit) && !valueOf(c.ValidateAll) && count < *c.Folds {
		if c.Validation, c.Folds = new(1/float64(*c.Folds)), &count; count == 1 {
			c.Folds = nil
		}
	}
}

// impliedPreset is Plain for a network whose layers are given, and Auto for the rest.
func (c *Config) impliedPreset(revision int) Preset {
	if (c.Hidden != nil && revision >= 2) || c.isClassical() {
		return Plain
	}
	return Auto
}

// isClassical reports whether the config names a linear model, a perceptron, explicit wiring or L-BFGS.
func (c *Config) isClassical() bool {
	return c.isLinear() || c.Layers != nil || c.hasOutput(nn.Step) || c.Optimizer == fit.LBFGS || c.Optimizer == fit.Perceptron
}

// impliesExactSolver reports whether the config names a linear model with a smooth loss, and
// gives no setting that belongs to gradient descent.
func (c *Config) impliesExactSolver() bool {
	isSmooth := func(o Output) bool {
		return o.Quantile == nil && o.Loss != nn.Quantile && o.Loss != nn.Absolute && o.OutputActivation != nn.Step && o.OutputActivation != nn.ReLU
	}
	smooth := isSmooth(c.Output) && c.Metric != "mae" && c.Metric != "pinball"
	for _, head := range c.Heads {
		smooth = smooth && isSmooth(head.Output)
	}
	descent := c.Settings
	descent.Hidden, descent.Activation, descent.Bias, descent.Scaling, descent.L2 = nil, nil, nil, "", nil
	descent.SoftClip, descent.LogTarget, descent.FrequentValues, descent.MaxNumbers, descent.MinCount = nil, nil, nil, nil, nil
	descent.Smoothing, descent.VectorVariance = nil, nil
	return smooth && c.Hidden != nil && c.isLinear() && c.Families == nil && reflect.ValueOf(descent).IsZero()
}

func (s *Settings) isLinear() bool {
	return (s.Hidden != nil && len(s.Hidden) == 0) || len(s.Layers) == 1
}

func (c *Config) hasOutput(activation nn.Activation) bool {
	found := c.OutputActivation == activation || c.wiredOutputActivation(0, 1) == activation
	for _, head := range c.Heads {
		found = found || head.OutputActivation == activation
	}
	return found
}

// resolveSplit leaves either Folds or Validation set, or neither for external rows.
func (c *Config) resolveSplit(preset Config, rowCount int, external bool) error {
	perceptron := c.Optimizer == fit.Perceptron || c.hasOutput(nn.Step)
	untrained := c.Epochs != nil && *c.Epochs == 0
	switch {
	case external:
		return conflict(c.Folds != nil || c.Validation != nil || c.Group+c.TimeColumn != "",
			"a validation file takes the place of validation, folds and splits by group or time: give one of them")
	case c.Folds != nil:
		if *c.Folds > rowCount {
			return configErrorf("%d folds need at least as many rows, and there are %d", *c.Folds, rowCount)
		}
	case c.Validation != nil:
		if *c.Validation*float64(rowCount) < 1 {
			c.Validation = new(0.0)
		}
	case rowCount < split.MinRowCount || untrained || (perceptron && c.Group+c.TimeColumn == ""):
		c.Validation = new(0.0)
	case preset.Folds == nil || c.TimeColumn != "" || chooseFoldCount(c.Members, *preset.Folds) < 2:
		c.Validation = new(min(cmp.Or(valueOf(preset.Validation), defaultValidation), maxValidationRowCount/float64(rowCount)))
	default:
		c.Folds = new(chooseFoldCount(c.Members, *preset.Folds))
	}
	return nil
}

// chooseFoldCount returns a fold count that divides members. Two folds would
// leave each member only half of the rows, so it takes none rather than two.
func chooseFoldCount(members *int, preferred int) int {
	if members == nil {
		return preferred
	}
	for _, folds := range []int{preferred, 4, 6, 7, 8, 9, 3} {
		if *members%folds == 0 {
			return folds
		}
	}
	return 0
}

// holdsOut reports whether a resolved config scores on rows that it does not train on.
func (c *Config) holdsOut() bool { return c.Validation == nil || *c.Validation > 0 }

// resolveFamily overrides a preset's values with those given.
func (c *Config) resolveFamily(preset, given Settings, shape tableShape) (Settings, error) {
	if given.Optimizer == "" && c.hasOutput(nn.Step) && (given.Hidden == nil || given.isLinear()) && len(given.Layers) < 2 {
		given.Optimizer = fit.Perceptron
	}
	if given.Optimizer == fit.Perceptron && given.Layers == nil && given.Hidden == nil {
		given.Hidden = Widths{}
	}
	if given.Optimizer == "" && given.Momentum != nil {
		given.Optimizer = fit.Momentum
	}
	if given.Optimizer == "" && valueOf(given.WeightDecay) > 0 {
		given.Optimizer = fit.AdamW
	}
	if given.Optimizer != "" && given.Optimizer != preset.Optimizer {
		preset = preset.withOptimizer(given.Optimizer, given.isLinear())
	}
	if given.Schedule != "" && given.Schedule != preset.Schedule {
		preset.Warmup = nil
	}
	if train.HasWrittenWeights(convertLayers(given.Layers)) {
		preset.Scaling = "none" // Written weights are meant for the file's own units.
	}
	if given.Layers != nil {
		preset.Waves, preset.Ramps, preset.OneHotMax, preset.MaxNumbers, preset.ZeroOutput = nil, nil, nil, nil, nil
	}
	// A linear term would bypass explicit wiring, and with soft_clip 0 inputs are only scaled.
	if given.Layers != nil || given.SoftClip != nil && *given.SoftClip == 0 {
		if preset.Extrapolation = ""; preset.Scaling == "adaptive" {
			preset.Scaling = "robust"
		}
	}
	if given.Layers != nil || given.isLinear() {
		preset.TargetEncodings, preset.ArithmeticInputs = nil, nil
	}
	if given.isLinear() {
		preset.Dropout, preset.FadeDropout = nil, nil
	}
	// Random initial weights would never train out of a linear model's one-hot weights, and is magnified by exp.
	if (given.isLinear() && !train.HasWrittenWeights(convertLayers(given.Layers))) || c.hasOutput(nn.Exp) {
		preset.ZeroOutput = new(true)
	}
	if given.Init != "" {
		preset.ZeroOutput = nil
	}
	if c.Metric == "rmsle" {
		preset.LogTarget = new(true)
	}
	s := preset.With(given)
	if shape.pixelCount == 0 && (valueOf(s.Flip) || valueOf(s.Shift) > 0) {
		return s, configErrorf("flip and shift apply only to images")
	}
	if layers := max(len(s.Hidden), len(s.Layers)-1); len(s.Activation) > 1 && len(s.Activation) != layers {
		return s, configErrorf("%d activations for %d hidden layers: give one for all, or one for each", len(s.Activation), layers)
	}
	if s.Init == "" {
		s.Init = chooseInit(s)
	}
	// A preset's length is in epochs at its own batch size; keep small tables from
	// getting only a few steps when the user raises that size.
	if given.Epochs == nil && given.Batch != nil && s.Optimizer != fit.LBFGS {
		s.Epochs = new(max(*s.Epochs, shape.epochsForSteps(minSteps, *s.Batch)))
	}
	// At its small constant rate the plain network may still improve at the preset's last epoch. Early stopping can decide.
	if c.Preset == Plain && shape.revision >= 2 && c.holdsOut() && given.Epochs == nil && given.Schedule == "" && s.Batch != nil && valueOf(s.Patience) > 0 {
		s.Epochs = new(max(*s.Epochs, shape.epochsForSteps(maxPlainSteps, cmp.Or(valueOf(preset.Batch), *s.Batch))))
	}
	if !c.holdsOut() {
		s.Patience = new(0)
	}
	if err := s.toFitConfig().WithDefaults().Validate(); err != nil {
		return s, train.ToConfigError(err)
	}
	return s, nil
}

// withOptimizer swaps the settings that belong to the preset's optimizer for another's.
func (s Settings) withOptimizer(optimizer fit.Optimizer, linear bool) Settings {
	if optimizer != fit.Adam && optimizer != fit.AdamW {
		s.Beta1, s.Beta2, s.EmbeddingRate, s.ScaleRate = nil, nil, nil, nil
		s.AuxiliaryQuantiles = nil // Only Adam is indifferent to the scale of the loss.
	}
	s.Optimizer, s.WeightDecay = optimizer, nil
	switch optimizer {
	case fit.AdamW:
		s.WeightDecay = new(0.01)
	case fit.SGD:
		s.Rate = new(0.03)
	case fit.Momentum, fit.Nesterov:
		s.Rate, s.Momentum = new(0.005), new(0.9)
	case fit.RMSProp:
		s.Rate = new(0.001)
	case fit.LBFGS, fit.Perceptron:
		s.Rate, s.Batch, s.Epochs, s.Patience = nil, nil, new(1000), new(50)
		s.Schedule, s.Warmup, s.Dropout, s.FadeDropout, s.Average = "", nil, nil, nil, nil
		s.TextRate, s.TextDropout = nil, nil
		if linear {
			s.Patience = new(0)
		}
		if optimizer == fit.Perceptron {
			s.Rate, s.Init, s.Smoothing = new(1.0), nn.Zero, nil
		}
	}
	return s
}

// chooseInit returns the initialization whose variance suits the first activation.
func chooseInit(s Settings) nn.Init {
	first := train.HiddenActivation(s.Activation, 0)
	if len(s.Layers) > 0 {
		first = cmp.Or(s.Layers[0].Activation, first)
	}
	switch {
	case s.isLinear() || slices.Contains([]nn.Activation{nn.Sigmoid, nn.Tanh, nn.Identity, nn.Step}, first):
		return nn.Glorot
	case first == nn.SELU:
		return nn.LeCun
	}
	return nn.He
}
