// Package train trains one member of an ensemble: it fits the member's encoder, selects
// features, builds the network, and keeps snapshots that are scored on the validation rows.
package train

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/split"
	"github.com/lamina/lamina/internal/teacher"
	"github.com/lamina/lamina/nn"
)

// LatestRevision identifies the presets and the training procedure. A run that resumes from a
// checkpoint keeps the revision that it started with, so that its members stay comparable.
const LatestRevision = 2

// Setup is the resolved data and settings that all jobs of one ensemble share.
type Setup struct {
	Revision int
	Schema   *features.Schema
	// Data has the training rows. External, if set, is a separate table of validation rows.
	Data, External *features.Data
	Targets        []Target
	Families       []Family
	// Folds is empty if no rows are held out.
	Folds []Fold
	// Metric is the name of the metric to optimize; empty for the loss.
	Metric string
	Seed   uint64
	// InputOrder, if set, is the order of the columns in written weights.
	InputOrder []string
	// Threads is the thread limit of the whole run.
	Threads int
	Memory  *MemoryBudget
}

// Family is the resolved settings of one kind of network.
type Family struct {
	Hidden []int
	// Activations has one entry for all hidden layers, or one for each.
	Activations []nn.Activation
	// Layers, if set, wires the network by hand, output layer included, in place of Hidden.
	Layers            []Layer
	NoBias, LayerNorm bool
	// Start has no seed; each member derives its own.
	Start nn.Start

	// Encoder has no TargetScaling, which follows from the targets and LogTarget.
	Encoder   features.EncoderOptions
	LogTarget bool
	Derived   features.DerivedOptions
	// MaxNumbers is the count of numeric inputs that feature selection keeps; 0 is all.
	MaxNumbers int
	// A category with more than OneHotMax levels gets an embedding of CategoryWidth; 0 is never.
	OneHotMax, CategoryWidth int
	// TextWidth and CategoryTextWidth are the widths of the bags of text columns and of categories.
	TextWidth, CategoryTextWidth int
	// Embedding has no Count, which is the encoder's.
	Embedding nn.Embedding
	Augment   features.Augment

	LabelSmoothing float64
	// Teacher, if set, labels the rows that the members train on. Otherwise, they also learn
	// AuxiliaryQuantiles quantiles of each regression target.
	Teacher            teacher.Kind
	AuxiliaryQuantiles int
	// Fit has no seed; each member derives its own.
	Fit fit.Config
	// Pretrained, if set, is the member whose encoder and weights training continues from.
	Pretrained *Member
}

// Member is a network with the encoder fitted on its training rows.
type Member struct {
	Encoder *features.Encoder
	Network *nn.Network
	// Neurons has, for each hand-wired layer, the names that the config gave.
	Neurons [][]string
}

// Fold is a split.Fold with the labels of its validation rows.
type Fold struct {
	split.Fold
	// Rows are the validation rows, ascending.
	Rows    []int32
	Labels  []float64 // [len(Rows), targets]
	Weights []float64 // nil without row weights
}

// ValidationData is the table that the folds' validation rows index.
func (s *Setup) ValidationData() *features.Data { return cmp.Or(s.External, s.Data) }

// SetFolds stores folds with the labels and weights of their validation rows.
func (s *Setup) SetFolds(folds []split.Fold) error {
	s.Folds = make([]Fold, len(folds))
	for i, fold := range folds {
		s.Folds[i].Fold = fold
	}
	targetCount := len(s.Targets)
	err := s.ValidationData().ForEachBlock(func(first int, b *features.Block) error {
		for f := range s.Folds {
			fold := &s.Folds[f]
			for i := range b.RowCount {
				if !fold.Validation.Contains(first + i) {
					continue
				}
				fold.Rows = append(fold.Rows, int32(first+i))
				fold.Labels = append(fold.Labels, b.Targets[i*targetCount:][:targetCount]...)
				if len(b.Weights) > 0 {
					fold.Weights = append(fold.Weights, b.Weights[i])
				}
			}
		}
		return nil
	})
	if s.Revision >= 2 {
		s.normalizeFoldWeights()
	}
	return err
}

// normalizeFoldWeights scales the validation weights to a mean of 1, so that their unit does not
// change how a summed loss compares with a prior.
func (s *Setup) normalizeFoldWeights() {
	total := 0.0
	for _, fold := range s.Folds {
		for _, weight := range fold.Weights {
			total += weight
		}
	}
	mean := total / float64(s.ValidationRowCount())
	for _, fold := range s.Folds {
		for i := range fold.Weights {
			fold.Weights[i] /= mean
		}
	}
}

// ValidationRowCount is the number of validation rows of all folds.
func (s *Setup) ValidationRowCount() (count int) {
	for i := range s.Folds {
		count += len(s.Folds[i].Rows)
	}
	return count
}

// MembersPerFamily is one member for each fold, or one if there are no folds.
func (s *Setup) MembersPerFamily() int { return max(1, len(s.Folds)) }

// MemberCount is the number of networks that are trained before any refit.
func (s *Setup) MemberCount() int { return len(s.Families) * s.MembersPerFamily() }

// DeriveSeed returns the seed of an independent random stream for one purpose and member.
// Model bytes depend on the spelling of purpose.
func (s *Setup) DeriveSeed(purpose string, member int) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d/%s/%d", s.Seed, purpose, member))
	return binary.LittleEndian.Uint64(sum[:])
}

// HiddenActivation returns the activation of a hidden layer, given one for all layers or one for each.
func HiddenActivation(activations []nn.Activation, layer int) nn.Activation {
	if len(activations) == 0 {
		return nn.ReLU
	}
	return activations[min(layer, len(activations)-1)]
}
