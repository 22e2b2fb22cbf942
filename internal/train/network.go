package train

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/postprocess"
)

// initializeMember fits a member's encoder and initializes its weights, or takes both from
// the pretrained member. It also returns the member's encoded training rows.
func (s *Setup) initializeMember(job Job) (member Member, data fit.Data, err error) {
	family, isTrainRow := &s.Families[job.Family], func(int) bool { return true }
	if job.Fold != NoFold {
		isTrainRow = s.Folds[job.Fold].Train.Contains
	}
	newView := func(encoder *features.Encoder) *features.View {
		return s.Data.NewView(encoder, isTrainRow, family.Augment).MaskPhraseLevels(s.DeriveSeed("mask", job.Index))
	}
	if pretrained := family.Pretrained; pretrained != nil {
		return *pretrained, newView(pretrained.Encoder), nil
	}
	options := family.Encoder
	for t, column := range s.Schema.Targets() {
		options.TargetScaling = append(options.TargetScaling, s.Targets[t].chooseScaling(family, column))
	}
	options.NoDayOfYear = len(family.Hidden) == 0 && len(family.Layers) <= 1 && family.Embedding.PeriodicCount+family.Embedding.BinCount == 0
	if options.Extrapolation == features.ExtrapolateLinear && slices.ContainsFunc(s.Targets, Target.hasBoundedOutput) {
		options.Extrapolation = features.ExtrapolateConstant
	}
	encoder, err := s.Data.Fit(isTrainRow, options)
	if err != nil {
		return member, nil, err
	}
	if family.NoBias {
		removeCentering(encoder)
	}
	data = newView(encoder)
	if family.MaxNumbers > 0 && encoder.ValueCount() > family.MaxNumbers {
		if encoder, err = selectFeatures(encoder, data, s.Targets, family.MaxNumbers, s.Revision); err != nil {
			return member, nil, err
		}
		data = newView(encoder)
	}
	if family.Derived != (features.DerivedOptions{}) {
		var outOfFold *features.OutOfFoldStatistics
		if encoder, outOfFold, err = s.Data.Derive(encoder, isTrainRow, options, family.Derived); err != nil {
			return member, nil, err
		}
		data = newView(encoder).UseOutOfFold(outOfFold)
	}
	if member, err = s.NewMember(job, encoder, data.RowCount()); err != nil {
		return member, nil, err
	}
	if family.Fit.Optimizer == fit.LBFGS && family.Fit.Epochs > 0 && family.Layers == nil && len(encoder.Texts) == 0 && s.Revision >= 2 {
		if err := solveLinear(member.Network, data, family.Fit.L2); err != nil {
			return member, nil, err
		}
	}
	return member, data, fitBins(member.Network, data, s.Targets, s.Revision)
}

// NewSoftTargetMember returns an untrained member of the first family for data, which has a
// probability for each class of a multi-class target.
func (s *Setup) NewSoftTargetMember(encoder *features.Encoder, data fit.Data) (Member, error) {
	member, err := s.NewMember(Job{}, encoder, data.RowCount())
	if err != nil {
		return member, err
	}
	for h, head := range member.Network.Spec.Heads {
		member.Network.Spec.Heads[h].SoftTargets = head.Width > 1
	}
	return member, fitBins(member.Network, data, s.Targets, s.Revision)
}

// WidenPretrainedRanges lets the pretrained members read the range of the new rows.
func (s *Setup) WidenPretrainedRanges() (err error) {
	for i := 0; i < len(s.Families) && err == nil; i++ {
		if member := s.Families[i].Pretrained; member != nil {
			member.Encoder, err = s.Data.WidenRanges(member.Encoder)
		}
	}
	return err
}

// hasBoundedOutput reports whether t is a number whose output activation has an upper bound.
func (t Target) hasBoundedOutput() bool {
	return t.Head.Classes == nil && slices.Contains([]nn.Activation{nn.Sigmoid, nn.Tanh, nn.Step}, t.OutputActivation)
}

// removeCentering leaves numbers scaled but not shifted, since a shift is equivalent to a bias.
func removeCentering(encoder *features.Encoder) {
	for i := range encoder.Numbers {
		encoder.Numbers[i].Center = 0
	}
	if encoder.Image != nil {
		clear(encoder.Image.Center)
	}
}

// builder has all that determines a member's initial network.
type builder struct {
	*Setup
	family  *Family
	encoder *features.Encoder
}

// NewMember returns the job's untrained member. It rejects one that could not be trained on
// rowCount rows, in the memory budget.
func (s *Setup) NewMember(job Job, encoder *features.Encoder, rowCount int) (Member, error) {
	b, member := builder{s, &s.Families[job.Family], encoder}, Member{Encoder: encoder}
	spec := b.newSpec()
	if spec.InputCount() == 0 && b.family.TextWidth == 0 && s.Schema.TextSlotCount() > 0 {
		return member, errs.Configf("text_width", "`text_width` is 0, but the table has no input besides its text")
	}
	var wired *wiring
	if b.family.Layers != nil {
		var err error
		if wired, err = b.wireLayers(&spec); err != nil {
			return member, err
		}
		member.Neurons = wired.names
	}
	if err := spec.Validate(); err != nil {
		return member, err
	}
	if err := s.checkMemory(&spec, encoder, b.family, rowCount); err != nil {
		return member, err
	}
	start := b.family.Start
	start.Seed = s.DeriveSeed("start", job.Index)
	network, err := nn.New(spec, start)
	if err != nil {
		return member, err
	}
	b.initializeOutputBiases(network)
	if wired != nil {
		wired.copyWeights(network)
	}
	member.Network = network
	return member, nil
}

func (b *builder) newSpec() nn.Spec {
	f := b.family
	spec := nn.Spec{Numbers: b.encoder.NumericInputCount()}
	embeddedCount := b.encoder.ValueCount() - b.encoder.CountStatistics() // Statistics are last, and nearly linear in the target.
	if e := f.Embedding; e.PeriodicCount+e.BinCount > 0 && embeddedCount > 0 {
		e.Count, e.Width = embeddedCount, cmp.Or(e.Width, 3)
		spec.Embedding = e
	}
	for _, input := range b.encoder.Categories {
		category := nn.Category{LevelCount: input.LevelCount}
		if f.OneHotMax > 0 && input.LevelCount > f.OneHotMax {
			category.Width = cmp.Or(f.CategoryWidth, 8)
		}
		spec.Categories = append(spec.Categories, category)
	}
	for _, input := range b.encoder.Texts {
		bag := nn.Bag{TokenCount: input.TokenCount(), Width: f.TextWidth}
		if b.Schema.Column(input.Column).NGrams {
			bag.Width = f.CategoryTextWidth
		}
		spec.Bags = append(spec.Bags, bag)
	}
	for i, width := range f.Hidden {
		spec.Layers = append(spec.Layers, b.configureHidden(nn.Dense(width, HiddenActivation(f.Activations, i))))
	}
	output := nn.Layer{NoBias: f.NoBias}
	for t := range b.Targets {
		head := b.Targets[t].newNetworkHead(f)
		spec.Heads = append(spec.Heads, head)
		output.Width += head.Width
		output.Activations = append(output.Activations, nn.ActivationRun{Count: head.Width, Activation: b.Targets[t].OutputActivation})
	}
	spec.Layers = append(spec.Layers, output)
	return spec
}

func (b *builder) configureHidden(layer nn.Layer) nn.Layer {
	layer.NoBias, layer.LayerNorm = b.family.NoBias, b.family.LayerNorm
	return layer
}

func (t *Target) newNetworkHead(f *Family) nn.Head {
	head := nn.Head{Width: t.Head.OutputCount(), Loss: t.Loss, Weight: float32(t.Weight), Param: float32(t.LossParameter)}
	if IsCrossEntropy(t.Loss) {
		head.LabelSmoothing = float32(f.LabelSmoothing)
	}
	for _, weight := range t.ClassWeights {
		head.ClassWeights = append(head.ClassWeights, float32(weight))
	}
	return head
}

// initializeOutputBiases makes a zeroed last layer predict the priors, and keeps a ReLU
// output from starting dead.
func (b *builder) initializeOutputBiases(network *nn.Network) {
	const epsilon = postprocess.MinProbability
	remaining, start := network.Biases(len(network.Spec.Layers)-1), b.family.Start
	if remaining == nil || start.Init == nn.Uniform || start.Init == nn.Zero {
		return
	}
	for t, target := range b.Targets {
		biases, prior := remaining[:target.Head.OutputCount()], target.Head.Prior
		remaining = remaining[len(biases):]
		switch isRegression := target.Head.Task() == postprocess.Regression; {
		case prior == nil:
		case isRegression && target.OutputActivation == nn.ReLU:
			biases[0] = float32(b.encoder.Targets[t].Transform(prior[0]))
		case isRegression && target.OutputActivation == nn.Exp:
			biases[0] = float32(math.Log(max(b.encoder.Targets[t].Transform(prior[0]), epsilon)))
		case !start.ZeroLast || !IsCrossEntropy(target.Loss) || target.ClassWeights != nil:
		case len(biases) == 1:
			biases[0] = float32(math.Log(max(prior[1], epsilon) / max(prior[0], epsilon)))
		default:
			for class := range biases {
				biases[class] = float32(math.Log(max(prior[class], epsilon) * float64(len(biases))))
			}
		}
	}
}

// ToConfigError restates a fit.SettingError with its config key. It returns other errors unchanged.
func ToConfigError(err error) error {
	setting, ok := errors.AsType[*fit.SettingError](err)
	if !ok {
		return err
	}
	if setting.Setting == "rate" {
		return errs.Configf("lr", "lr %s", setting.Problem)
	}
	return errs.Configf(setting.Setting, "%v", err)
}
