package lamina

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/settings"
	"github.com/lamina/lamina/internal/suggest"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// Limits on a Config.
const (
	MaxFolds   = 100
	MaxMembers = 10_000
)

// ConfigError is an error in a Config or in options, as opposed to one in the data.
// Match it with errors.As or errors.AsType[*ConfigError]. Its fields are:
//
//	Code  "invalid_setting" or "conflicting_settings"
//	Key   the config key at fault, such as "lr", or empty
//
// Messages and notes name a setting as it is written in YAML, between backticks, such
// as `task: regression`.
type ConfigError = errs.ConfigError

// InputError is an error in the data given for training or prediction, which a service
// reports as HTTP 400. Match it with errors.As or errors.AsType[*InputError]. Its fields are:
//
//	Code    "malformed_input", "missing_column", "invalid_value", "ambiguous_input",
//	        "insufficient_data" or "limit_exceeded"
//	Column  the column at fault, or empty
//	Row     the 1-based line or row number that the message gives, or 0
//	Key     the config key or option that the message suggests as a remedy, or empty
type InputError = errs.InputError

// NewConfigError returns a ConfigError, for packages that read a Config from another format.
func NewConfigError(message string) *ConfigError { return errs.Configf("", "%s", message) }

func configErrorf(format string, args ...any) error { return errs.Configf("", format, args...) }

const (
	classification = features.Classification
	regression     = features.Regression
)

// Validate returns a ConfigError for the first setting that is out of range or in
// conflict with another. It needs no data, and Train calls it before reading any.
func (c Config) Validate() error {
	hasNoValidation := c.Validation != nil && *c.Validation == 0
	err := cmp.Or(
		c.checkConflicts(),
		settings.Validate(c),
		keyConflict("folds", c.Validation != nil && c.Folds != nil && (*c.Validation == 0 || *c.Validation*float64(*c.Folds) >= 1),
			"each fold holds out the `validation` fraction of the rows, which must be above 0 and below 1/`folds`; to hold out every row, give only `folds`"),
		keyConflict("validation", hasNoValidation && c.TimeColumn+c.Group != "", "validation 0 holds no rows out, so there is nothing to split by group or time"),
		keyConflict("patience", hasNoValidation && valueOf(c.Patience) > 0, "patience needs held-out rows, and validation 0 leaves none"),
		keyConflict("members", c.Members != nil && valueOf(c.Folds) > 0 && *c.Members%*c.Folds != 0, "members must be a multiple of folds, so that each fold trains as many"),
		c.validateOutput(),
	)
	for _, target := range slices.Sorted(maps.Keys(c.Heads)) {
		head := c.Heads[target]
		if c.Targets != nil && !slices.Contains(c.Targets, target) {
			return errs.Configf("heads", "heads names %q, which is not a target%s", target, suggest.DidYouMean(target, c.Targets))
		}
		err = cmp.Or(err, settings.Validate(head), head.validateOutput())
	}
	for _, family := range c.Families {
		err = cmp.Or(err, family.checkConflicts(), settings.Validate(family))
	}
	return err
}

// validateOutput checks what the tags of Output cannot express.
func (o Output) validateOutput() error {
	_, thresholdErr := postprocess.ParseThresholdRule(o.Threshold)
	return cmp.Or(
		keyConflict("huber_delta", o.HuberDelta != nil && o.Loss != "" && o.Loss != nn.Huber, "huber_delta applies only to the huber loss"),
		keyConflict("quantile", o.Quantile != nil && o.Loss != "" && o.Loss != nn.Quantile, "quantile applies only to the quantile loss"),
		keyConflict("class_weights", valueOf(o.Balanced) && o.ClassWeights != nil, "class weights are balanced or given, not both"),
		thresholdErr,
	)
}

func (s Settings) checkConflicts() error {
	return cmp.Or(
		keyConflict("activation", slices.Contains(s.Activation, nn.Softmax), "softmax is for an output layer only"),
		keyConflict("layers", s.Hidden != nil && s.Layers != nil, "hidden and layers both describe the network: give one of them"),
	)
}

// keyConflict returns a ConfigError for key if found is true, and otherwise nil.
func keyConflict(key string, found bool, message string) error {
	if found {
		return errs.Conflictf(key, "%s", message)
	}
	return nil
}

// conflict is keyConflict for a conflict that has no single key.
func conflict(found bool, message string) error { return keyConflict("", found, message) }
