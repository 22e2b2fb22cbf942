package lamina

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/nn"
)

// Config specifies the model to train. Only Targets is required. A nil or empty field is
// unset and takes the preset's value; write new(0) for zero. The tags give each
// setting's YAML key, flag, valid range and meaning; "fixed" marks those that
// Model.Continue cannot change. docs/config.md is the reference.
type Config struct {
	Targets List[string] `json:"targets,omitzero" yaml:"targets,omitempty,flow" flag:"--target COL,..." help:"columns to predict"`
	// Preset defaults to Auto, or to Plain if Hidden or Layers is set.
	Preset    Preset                   `json:"preset,omitzero" yaml:"preset,omitempty" flag:"--preset NAME" choices:"auto,fast,best,plain" fixed:"true" help:"default values"`
	Task      string                   `json:"task,omitzero" yaml:"task,omitempty" flag:"--task NAME" choices:"classification,regression" help:"task of every target, if not as inferred"`
	Inputs    List[string]             `json:"inputs,omitzero" yaml:"inputs,omitempty,flow" flag:"--inputs COL,..." fixed:"true" help:"the only columns to read"`
	Drop      List[string]             `json:"drop,omitzero" yaml:"drop,omitempty,flow" flag:"--drop COL,..." fixed:"true" help:"columns to exclude"`
	Types     map[string]features.Kind `json:"types,omitzero" yaml:"types,omitempty" flag:"--type COL=KIND" fixed:"true" help:"a column's kind: number, category, text, date or ignore; date:dmy, number:comma and number:kg give a format or unit"`
	RowWeight string                   `json:"row_weight,omitzero" yaml:"row_weight,omitempty" flag:"--row-weight COL" fixed:"true" help:"column of non-negative row weights"`

	KeepOutliers *bool `json:"keep_outliers,omitzero" yaml:"keep_outliers,omitempty" flag:"--keep-outliers" fixed:"true" help:"keep target values that look like missing-value codes or errors"`

	// Setting one of Validation and Folds replaces both values of a preset. With both, each fold holds out that fraction.
	Validation  *float64 `json:"validation,omitzero" yaml:"validation,omitempty" flag:"--validation FRACTION" range:"[0,1)" help:"fraction of the rows to hold out once; 0 trains on every row"`
	Folds       *int     `json:"folds,omitzero" yaml:"folds,omitempty" flag:"--folds N" range:"[2,100]" fixed:"true" help:"cross-validation folds, with a member for each"`
	Group       string   `json:"group,omitzero" yaml:"group,omitempty" flag:"--group COL" fixed:"true" help:"hold out rows with the same value of this column together"`
	TimeColumn  string   `json:"time_column,omitzero" yaml:"time_column,omitempty" flag:"--time-column COL" fixed:"true" help:"hold out the latest rows by this column"`
	Members     *int     `json:"members,omitzero" yaml:"members,omitempty" flag:"--members N" range:"[1,10000]" fixed:"true" help:"networks in the ensemble"`
	Refit       *bool    `json:"refit,omitzero" yaml:"refit,omitempty" flag:"--refit" help:"after scoring on held-out rows, train again on all rows"`
	MergeFolds  *bool    `json:"merge_folds,omitzero" yaml:"merge_folds,omitempty" flag:"--merge-folds" help:"after scoring, replace each family's networks by one trained on all rows (default under auto and fast)"`
	Race        *bool    `json:"race,omitzero" yaml:"race,omitempty" flag:"--race" help:"train a family on the other folds only if it helps the blend on the first (default for tables)"`
	ValidateAll *bool    `json:"validate_all,omitzero" yaml:"validate_all,omitempty" flag:"--validate-all" help:"train all of a preset's folds, even if fewer hold out enough rows"`
	Blend       *bool    `json:"blend,omitzero" yaml:"blend,omitempty" help:"weight the families by held-out loss instead of equally"`
	Calibrate   *bool    `json:"calibrate,omitzero" yaml:"calibrate,omitempty" help:"calibrate probabilities by temperature scaling on held-out rows"`
	ScoreUnseen *bool    `json:"score_unseen,omitzero" yaml:"score_unseen,omitempty" flag:"--score-unseen" help:"also score later rows and new entities, if the table has a time axis or repeated entities (default true)"`
	Distill     *bool    `json:"distill,omitzero" yaml:"distill,omitempty" flag:"--distill" help:"compress the trained model into one small network"`
	Metric      string   `json:"metric,omitzero" yaml:"metric,omitempty" flag:"--metric NAME" choices:"metrics" help:"score to optimize in place of the loss"`
	Seed        *uint64  `json:"seed,omitzero" yaml:"seed,omitempty" flag:"--seed N" help:"random seed (default 1)"`

	// Output applies to every target, and Heads overrides it for single targets.
	Output `yaml:",inline"`
	Heads  map[string]HeadConfig `json:"heads,omitzero" yaml:"heads,omitempty" fixed:"true" help:"overrides for single targets"`

	// Settings apply on top of every family.
	Settings `yaml:",inline"`
	Families []Settings `json:"families,omitzero" yaml:"families,omitempty" fixed:"true" help:"network configurations of an ensemble, each trained on every fold"`
}

// Output configures how a target is learned and predicted.
type Output struct {
	OutputActivation nn.Activation      `json:"output_activation,omitzero" yaml:"output_activation,omitempty" flag:"--output-activation NAME" choices:"activations" fixed:"true" help:"of the output layer; step makes a perceptron"`
	Loss             nn.Loss            `json:"loss,omitzero" yaml:"loss,omitempty" flag:"--loss NAME" choices:"losses" fixed:"true" help:"loss function"`
	HuberDelta       *float64           `json:"huber_delta,omitzero" yaml:"huber_delta,omitempty" flag:"--huber-delta X" range:"(0,)" fixed:"true" help:"where the huber loss becomes linear, in standard deviations"`
	Quantile         *float64           `json:"quantile,omitzero" yaml:"quantile,omitempty" flag:"--quantile X" range:"(0,1)" fixed:"true" help:"the quantile that the quantile loss predicts"`
	Balanced         *bool              `json:"balanced,omitzero" yaml:"balanced,omitempty" flag:"--balanced" fixed:"true" help:"weight classes inversely to their counts"`
	ClassWeights     map[string]float64 `json:"class_weights,omitzero" yaml:"class_weights,omitempty" flag:"--class-weights LABEL=X,..." range:"(0,)" fixed:"true" help:"class weights by label, 1 where omitted"`
	Positive         string             `json:"positive,omitzero" yaml:"positive,omitempty" flag:"--positive LABEL" fixed:"true" help:"positive class of a binary target (default: yes, true or 1, else the rarer one)"`
	Threshold        string             `json:"threshold,omitzero" yaml:"threshold,omitempty" flag:"--threshold RULE" fixed:"true" help:"decision threshold: a probability, f1, recall=R or cost=FP:FN"`
	AllowNegative    *bool              `json:"allow_negative,omitzero" yaml:"allow_negative,omitempty" flag:"--allow-negative" fixed:"true" help:"allow negative predictions for a target that is never negative"`
}

// HeadConfig is the part of a Config that belongs to one target.
type HeadConfig struct {
	Task string `json:"task,omitzero" yaml:"task,omitempty" choices:"classification,regression"`
	// Classes pins the labels: data with any other label is rejected.
	Classes List[string] `json:"classes,omitzero" yaml:"classes,omitempty,flow"`
	// Weight is this target's weight in the loss, 1 by default.
	Weight *float64 `json:"weight,omitzero" yaml:"weight,omitempty" range:"(0,)"`
	Output `yaml:",inline"`
}

// Settings configure one network and its training. docs/config.md lists the defaults.
type Settings struct {
	// Hidden is Widths{} for no hidden layer.
	Hidden     Widths              `json:"hidden,omitzero" yaml:"hidden,omitempty,flow" flag:"--hidden N,...|none" range:"[1,)" fixed:"true" help:"widths of the hidden layers"`
	Activation List[nn.Activation] `json:"activation,omitzero" yaml:"activation,omitempty,flow" flag:"--activation NAME,..." choices:"hidden activations" fixed:"true" help:"for all hidden layers, or one each"`
	Layers     []Layer             `json:"layers,omitzero" yaml:"layers,omitempty" fixed:"true" help:"explicit layers, output layer included, in place of hidden"`
	Bias       *bool               `json:"bias,omitzero" yaml:"bias,omitempty" flag:"--bias" fixed:"true" help:"give neurons a bias; --bias=false omits it"`
	LayerNorm  *bool               `json:"layer_norm,omitzero" yaml:"layer_norm,omitempty" flag:"--layer-norm" fixed:"true" help:"normalize each hidden layer"`
	Init       nn.Init             `json:"init,omitzero" yaml:"init,omitempty" flag:"--init NAME" choices:"inits" fixed:"true" help:"weight initialization"`
	ZeroOutput *bool               `json:"zero_output,omitzero" yaml:"zero_output,omitempty" fixed:"true" help:"initialize the output layer to predict the mean"`

	// Scaling "none" also leaves targets unscaled.
	Scaling          string                 `json:"scaling,omitzero" yaml:"scaling,omitempty" flag:"--scaling NAME" choices:"none,standard,robust,adaptive" fixed:"true" help:"of numeric inputs"`
	SoftClip         *float64               `json:"soft_clip,omitzero" yaml:"soft_clip,omitempty" range:"[0,)" fixed:"true" help:"bound of the smooth clipping of scaled inputs; 0 is off"`
	VectorVariance   *float64               `json:"vector_variance,omitzero" yaml:"vector_variance,omitempty" range:"[0,)" fixed:"true" help:"total variance of the inputs of a wide vector; 0 leaves it out"`
	Extrapolation    features.Extrapolation `json:"extrapolation,omitzero" yaml:"extrapolation,omitempty" flag:"--extrapolation NAME" choices:"network,constant,linear" fixed:"true" help:"how predictions continue past the training range of a number or date"`
	LogTarget        *bool                  `json:"log_target,omitzero" yaml:"log_target,omitempty" fixed:"true" help:"learn log(1+y) for targets that are never negative"`
	TargetEncodings  *int                   `json:"target_encodings,omitzero" yaml:"target_encodings,omitempty" flag:"--target-encodings N" range:"[0,64]" fixed:"true" help:"maximum number of columns, or pairs of columns, that are target encoded"`
	ArithmeticInputs *int                   `json:"arithmetic_inputs,omitzero" yaml:"arithmetic_inputs,omitempty" flag:"--arithmetic-inputs N" range:"[0,)" fixed:"true" help:"maximum number of sums, differences, products and ratios of two columns to add as inputs"`
	FrequentValues   *bool                  `json:"frequent_values,omitzero" yaml:"frequent_values,omitempty" fixed:"true" help:"also encode a numeric column's frequent exact values as categories"`
	MaxNumbers       *int                   `json:"max_numbers,omitzero" yaml:"max_numbers,omitempty" range:"[0,)" fixed:"true" help:"numeric inputs that feature selection keeps; 0 is all"`
	MinCount         *int                   `json:"min_count,omitzero" yaml:"min_count,omitempty" range:"[1,)" fixed:"true" help:"categories with fewer rows share one input"`
	OneHotMax        *int                   `json:"one_hot_max,omitzero" yaml:"one_hot_max,omitempty" range:"[0,)" fixed:"true" help:"embed columns with more categories than this; 0 is never"`
	CategoryWidth    *int                   `json:"category_width,omitzero" yaml:"category_width,omitempty" range:"[1,1024]" fixed:"true" help:"width of a category embedding"`
	// Waves and Ramps are projected to EmbeddingWidth inputs. See nn.Embedding.
	Waves          *int     `json:"waves,omitzero" yaml:"waves,omitempty" range:"[0,64]" fixed:"true" help:"frequencies in the periodic embedding of each number"`
	Ramps          *int     `json:"ramps,omitzero" yaml:"ramps,omitempty" range:"[0,64]" fixed:"true" help:"piecewise-linear bins for each number"`
	EmbeddingWidth *int     `json:"embedding_width,omitzero" yaml:"embedding_width,omitempty" range:"[1,64]" fixed:"true" help:"width of a numeric embedding"`
	FrequencyScale *float64 `json:"frequency_scale,omitzero" yaml:"frequency_scale,omitempty" range:"[0,)" fixed:"true" help:"scale of the periodic embedding's initial frequencies"`
	Flip           *bool    `json:"flip,omitzero" yaml:"flip,omitempty" flag:"--flip" help:"mirror half of the training images"`
	Shift          *int     `json:"shift,omitzero" yaml:"shift,omitempty" flag:"--shift N" range:"[0,64]" help:"translate training images by up to this many pixels"`

	TextWidth         *int     `json:"text_width,omitzero" yaml:"text_width,omitempty" flag:"--text-width N" range:"[0,1024]" fixed:"true" help:"width of the embedding bag of a text column; 0 omits those columns"`
	CategoryTextWidth *int     `json:"category_text_width,omitzero" yaml:"category_text_width,omitempty" range:"[0,1024]" fixed:"true" help:"width of the embedding bag of a category of phrases; 0 is none"`
	TextCharacters    *int     `json:"text_characters,omitzero" yaml:"text_characters,omitempty" range:"[0,8]" fixed:"true" help:"length of the longest character n-gram; 0 is only words and pairs of words"`
	TextVocabulary    *int     `json:"text_vocabulary,omitzero" yaml:"text_vocabulary,omitempty" flag:"--text-vocabulary N" range:"[1,)" fixed:"true" help:"maximum number of n-grams of a column"`
	TextDropout       *float64 `json:"text_dropout,omitzero" yaml:"text_dropout,omitempty" range:"[0,1)" help:"fraction of the n-grams dropped in training"`
	TextRate          *float64 `json:"text_lr,omitzero" yaml:"text_lr,omitempty" range:"(0,)" help:"learning rate of the embedding bags, which use Adagrad"`

	// These two change what a network trains on, and leave no trace in its shape.
	Teacher            string `json:"teacher,omitzero" yaml:"teacher,omitempty" flag:"--teacher NAME" choices:"none,trees,neighbors" fixed:"true" help:"train on rows that this kind of model generates and labels"`
	AuxiliaryQuantiles *int   `json:"auxiliary_quantiles,omitzero" yaml:"auxiliary_quantiles,omitempty" range:"[0,64]" fixed:"true" help:"quantiles of a regression target that a network also predicts during training"`

	// fit.Config describes the remaining fields in more detail.
	Optimizer     fit.Optimizer `json:"optimizer,omitzero" yaml:"optimizer,omitempty" flag:"--optimizer NAME" choices:"optimizers" help:"weight update algorithm"`
	Rate          *float64      `json:"lr,omitzero" yaml:"lr,omitempty" flag:"--lr X" range:"(0,)" help:"learning rate"`
	Momentum      *float64      `json:"momentum,omitzero" yaml:"momentum,omitempty" flag:"--momentum X" range:"[0,1)" help:"momentum of gradient descent"`
	Beta1         *float64      `json:"beta1,omitzero" yaml:"beta1,omitempty" range:"[0,1)" help:"decay rate of the first moment"`
	Beta2         *float64      `json:"beta2,omitzero" yaml:"beta2,omitempty" range:"[0,1)" help:"decay rate of the second moment"`
	Epsilon       *float64      `json:"epsilon,omitzero" yaml:"epsilon,omitempty" range:"(0,)" help:"added to the denominator of adaptive optimizers"`
	WeightDecay   *float64      `json:"weight_decay,omitzero" yaml:"weight_decay,omitempty" flag:"--weight-decay X" range:"[0,)" help:"decoupled weight decay"`
	L1            *float64      `json:"l1,omitzero" yaml:"l1,omitempty" flag:"--l1 X" range:"[0,)" help:"L1 penalty"`
	L2            *float64      `json:"l2,omitzero" yaml:"l2,omitempty" flag:"--l2 X" range:"[0,)" help:"L2 penalty"`
	Clip          *float64      `json:"clip,omitzero" yaml:"clip,omitempty" flag:"--clip X" range:"[0,)" help:"maximum gradient norm"`
	Dropout       *float64      `json:"dropout,omitzero" yaml:"dropout,omitempty" flag:"--dropout X" range:"[0,1)" help:"fraction of hidden outputs zeroed in training"`
	FadeDropout   *bool         `json:"fade_dropout,omitzero" yaml:"fade_dropout,omitempty" help:"decay dropout to 0 over the second half of training"`
	Smoothing     *float64      `json:"label_smoothing,omitzero" yaml:"label_smoothing,omitempty" flag:"--label-smoothing X" range:"[0,1)" fixed:"true" help:"fraction of a label distributed over all classes"`
	Schedule      fit.Schedule  `json:"schedule,omitzero" yaml:"schedule,omitempty" flag:"--schedule NAME" choices:"schedules" help:"learning rate schedule"`
	Warmup        *float64      `json:"warmup,omitzero" yaml:"warmup,omitempty" flag:"--warmup X" range:"[0,1)" help:"fraction of the steps over which the learning rate rises"`
	StepEvery     *int          `json:"step_every,omitzero" yaml:"step_every,omitempty" range:"[1,)" help:"epochs between reductions of the step and plateau schedules"`
	StepFactor    *float64      `json:"step_factor,omitzero" yaml:"step_factor,omitempty" range:"(0,)" help:"multiplier of the step and plateau schedules"`
	EmbeddingRate *float64      `json:"embedding_rate,omitzero" yaml:"embedding_rate,omitempty" range:"(0,)" help:"multiple of lr for numeric embeddings"`
	ScaleRate     *float64      `json:"scale_rate,omitzero" yaml:"scale_rate,omitempty" range:"(0,)" help:"multiple of lr for input scales"`
	Average       *float64      `json:"average,omitzero" yaml:"average,omitempty" range:"[0,1)" help:"fraction of the steps in the moving average of the weights"`
	Batch         *BatchSize    `json:"batch,omitzero" yaml:"batch,omitempty" flag:"--batch N|full" range:"[1,)" help:"rows in a step"`
	Epochs        *int          `json:"epochs,omitzero" yaml:"epochs,omitempty" flag:"--epochs N" range:"[0,)" help:"maximum passes over the rows; 0 saves the initial weights"`
	// With Patience 0, members run to the end and a family's best epoch is selected on
	// all its folds together.
	Patience  *int         `json:"patience,omitzero" yaml:"patience,omitempty" flag:"--patience N" range:"[0,)" help:"stop after this many epochs without a better validation score"`
	Shuffle   *bool        `json:"shuffle,omitzero" yaml:"shuffle,omitempty" flag:"--shuffle" help:"shuffle each epoch; --shuffle=false keeps the file's order"`
	Precision nn.Precision `json:"precision,omitzero" yaml:"precision,omitempty" flag:"--precision NAME" choices:"auto,f32,bf16" help:"of matrix products in training"`
}

// Layer is one explicitly defined layer: a Width, rows of Weights, or named Neurons.
type Layer struct {
	Width      int           `json:"width,omitzero" yaml:"width,omitempty"`
	Activation nn.Activation `json:"activation,omitzero" yaml:"activation,omitempty"`
	// Weights has a row for each neuron, with one weight for each input.
	Weights [][]float32 `json:"weights,omitzero" yaml:"weights,omitempty,flow"`
	Biases  []float32   `json:"biases,omitzero" yaml:"biases,omitempty,flow"`
	Neurons []Neuron    `json:"neurons,omitzero" yaml:"neurons,omitempty"`
}

// Neuron is one explicitly defined neuron.
type Neuron struct {
	Name string `json:"name,omitzero" yaml:"name,omitempty"`
	// Reads names columns (in the first layer) or neurons of the layer before; by
	// default all. A column stands for all its encoded inputs.
	Reads      List[string]  `json:"reads,omitzero" yaml:"reads,omitempty,flow"`
	Activation nn.Activation `json:"activation,omitzero" yaml:"activation,omitempty"`
	// Weights follow the order of Reads.
	Weights []float32 `json:"weights,omitzero" yaml:"weights,omitempty,flow"`
	Bias    *float32  `json:"bias,omitzero" yaml:"bias,omitempty"`
}

// With returns c overridden by every field that is set in override. Maps merge by key. A
// setting also clears its alternative, such as Folds for Validation.
func (c Config) With(override Config) Config {
	if override.Folds != nil {
		c.Validation = nil
	}
	if override.Validation != nil {
		c.Folds = nil
	}
	c.Settings = c.Settings.With(override.Settings)
	return overlay(c, override)
}

// With returns s overridden by every field that is set in override.
func (s Settings) With(override Settings) Settings {
	if override.Hidden != nil {
		s.Layers = nil
	}
	if override.Layers != nil {
		s.Hidden = nil
	}
	return overlay(s, override)
}

func overlay[T any](base, override T) T {
	overlayFields(reflect.ValueOf(&base).Elem(), reflect.ValueOf(override))
	return base
}

func overlayFields(base, override reflect.Value) {
	for i := range base.NumField() {
		target, source := base.Field(i), override.Field(i)
		switch {
		case source.IsZero():
		case source.Kind() == reflect.Struct:
			overlayFields(target, source)
		case source.Kind() == reflect.Map:
			merged := reflect.MakeMap(source.Type())
			for _, m := range []reflect.Value{target, source} {
				for key, value := range m.Seq2() {
					merged.SetMapIndex(key, value)
				}
			}
			target.Set(merged)
		default:
			target.Set(source)
		}
	}
}

// valueOf dereferences an optional setting, or returns zero if it is unset.
func valueOf[T any](setting *T) (value T) {
	if setting != nil {
		value = *setting
	}
	return value
}

// head returns everything that is set for one target.
func (c *Config) head(target string) HeadConfig {
	return overlay(HeadConfig{Task: c.Task, Output: c.Output}, c.Heads[target])
}

// families returns each family's settings with the shared ones applied.
func (c *Config) families() []Settings {
	if len(c.Families) == 0 {
		return []Settings{c.Settings}
	}
	all := make([]Settings, len(c.Families))
	for i, family := range c.Families {
		all[i] = family.With(c.Settings)
	}
	return all
}

// List is a list of names. A config file may give a single name in its place.
type List[T ~string] []T

// UnmarshalYAML accepts one name or a list.
func (l *List[T]) UnmarshalYAML(decode func(any) error) error {
	var one T
	if decode(&one) == nil {
		*l = List[T]{one}
		return nil
	}
	return decode((*[]T)(l))
}

// Widths are the sizes of hidden layers. Nil is unset; empty is no hidden layer.
type Widths []int

// ParseWidths reads "64,64" or "none".
func ParseWidths(text string) (Widths, error) {
	widths := Widths{}
	if text == "none" {
		return widths, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		width, err := strconv.Atoi(strings.TrimSpace(part))
		if err != nil || width < 1 {
			return nil, fmt.Errorf("%q is not a list of layer widths, such as 64,64, or none", text)
		}
		widths = append(widths, width)
	}
	return widths, nil
}

// String is the inverse of ParseWidths.
func (w Widths) String() string {
	if len(w) == 0 {
		return "none"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(w)), "[]"), " ", ",")
}

// IsZero tells encoders that only nil is unset.
func (w Widths) IsZero() bool { return w == nil }

// UnmarshalYAML accepts a list, or text for ParseWidths.
func (w *Widths) UnmarshalYAML(decode func(any) error) (err error) {
	var text string
	if decode(&text) == nil {
		*w, err = ParseWidths(text)
		return err
	}
	return decode((*[]int)(w))
}

// BatchSize is the number of rows in a step.
type BatchSize int

// FullBatch puts every row in each step.
const FullBatch BatchSize = math.MaxInt32

// ParseBatchSize reads a number of rows or "full".
func ParseBatchSize(text string) (BatchSize, error) {
	if text == "full" {
		return FullBatch, nil
	}
	rows, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number of rows, or full", text)
	}
	return BatchSize(rows), nil
}

// UnmarshalYAML accepts text for ParseBatchSize.
func (b *BatchSize) UnmarshalYAML(decode func(any) error) (err error) {
	var text string
	if err = decode(&text); err == nil {
		*b, err = ParseBatchSize(text)
	}
	return err
}

// MarshalYAML writes FullBatch as "full".
func (b BatchSize) MarshalYAML() (any, error) {
	if b == FullBatch {
		return "full", nil
	}
	return int(b), nil
}
