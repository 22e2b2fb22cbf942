package train

import (
	"cmp"
	"slices"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/teacher"
	"github.com/lamina/lamina/nn"
)

// A surrogate is what a job trains in place of its member: the same network with other targets,
// and possibly further outputs.
type surrogate struct {
	network    *nn.Network
	data       fit.Data
	epochCount int
}

// newSurrogate returns nil if the member trains on its own loss and rows, as it must if validation
// steers its training or its weights are given.
func (s *Setup) newSurrogate(family *Family, network *nn.Network, data fit.Data, seed uint64) (*surrogate, error) {
	switch {
	case family.snapshotFractions() == nil || family.Fit.Schedule == fit.Plateau || family.Pretrained != nil || family.Layers != nil:
		return nil, nil
	case family.Teacher != "" && teacher.Supports(&network.Spec) && family.Encoder.Scaling != "none":
		return s.newStudent(family, network, data, seed)
	case family.AuxiliaryQuantiles > 0 && len(family.Hidden) > 0:
		return addQuantileHeads(family, network, data), nil
	}
	return nil, nil
}

// copyLeadingParams copies between networks that differ only in their last outputs.
func copyLeadingParams(destination, source *nn.Network) {
	sources := source.Tensors()
	for i, tensor := range destination.Tensors() {
		copy(tensor.Data, sources[i].Data)
	}
}

const (
	// The teacher's rows and the generated ones have at most this many cells each.
	maxTeacherCells = 1 << 23
	// A search for neighbors is quadratic in the rows.
	maxTreeRows, maxNeighborRows = 1 << 16, 1 << 14
	// A teacher generates a multiple of its rows, or at least these counts.
	generatedRowsPerRow, minTreeGeneratedRows, minNeighborGeneratedRows = 3, 12_000, 40_000
)

// newStudent trains on rows that a teacher has generated, for as many steps as on the real ones.
func (s *Setup) newStudent(family *Family, network *nn.Network, data fit.Data, seed uint64) (*surrogate, error) {
	maxRowCount, minGeneratedCount := maxTreeRows, minTreeGeneratedRows
	if family.Teacher == teacher.Neighbors {
		maxRowCount, minGeneratedCount = maxNeighborRows, minNeighborGeneratedRows
	}
	spec := &network.Spec
	rowLimit, visitCount := maxTeacherCells/(spec.Numbers+len(spec.Categories)+1), family.Fit.Epochs*data.RowCount()
	sample, err := sampleEvenly(data, min(maxRowCount, rowLimit))
	if err != nil {
		return nil, err
	}
	rows := family.Teacher.GenerateRows(spec, sample, min(max(generatedRowsPerRow*sample.Rows, minGeneratedCount), rowLimit, visitCount), seed)
	if rows == nil {
		return nil, nil
	}
	student := &surrogate{network.Clone(), fit.InMemory(rows), max(1, (visitCount+rows.Rows/2)/rows.Rows)}
	head := &student.network.Spec.Heads[0]
	head.SoftTargets, head.ClassWeights = head.Width > 1, nil
	return student, fitBins(student.network, student.data, s.Targets, s.Revision)
}

// quantileLossWeight is the total weight of a target's pinball losses, relative to its squared error.
const quantileLossWeight = 10

// addQuantileHeads also predicts evenly spaced quantiles of each standardized mean. Their bounded
// gradients shape the hidden layers, so outliers matter less, while the member's own output still
// estimates the mean. It returns nil if there is no such target.
func addQuantileHeads(family *Family, network *nn.Network, data fit.Data) *surrogate {
	spec, expanded := network.Clone().Spec, &repeatedTargets{Data: data}
	output, count, firstOutput := &spec.Layers[len(spec.Layers)-1], family.AuxiliaryQuantiles, 0
	for target, head := range network.Spec.Heads {
		isMean := head.Loss == nn.Squared && head.Width == 1 && output.ActivationAt(firstOutput) == nn.Identity
		for i := 0; i < count && isMean && family.Encoder.Scaling != "none"; i++ {
			weight := quantileLossWeight * cmp.Or(head.Weight, 1) / float32(count)
			spec.Heads = append(spec.Heads, nn.Head{Width: 1, Loss: nn.Quantile, Param: (float32(i) + 0.5) / float32(count), Weight: weight})
			expanded.sources = append(expanded.sources, target)
		}
		firstOutput += head.Width
	}
	if expanded.sources == nil {
		return nil
	}
	output.Width += len(expanded.sources)
	output.Activations = append(output.Activations, nn.ActivationRun{Count: len(expanded.sources), Activation: nn.Identity})
	wide := &nn.Network{Spec: spec, Params: make([]float32, spec.ParamCount())}
	copyLeadingParams(wide, network)
	return &surrogate{wide, expanded, family.Fit.Epochs}
}

// repeatedTargets appends copies of some targets to those of each row. It implements fit.Expanded.
type repeatedTargets struct {
	fit.Data
	sources []int // the index of each copy's target
	targets []float32
}

func (r *repeatedTargets) Fill(b *nn.Batch, rows []int32, key uint64) {
	r.Data.Fill(b, rows, key)
	r.ExpandTargets(b)
}

func (r *repeatedTargets) Unwrap() fit.Data { return r.Data }

func (r *repeatedTargets) ExpandTargets(b *nn.Batch) {
	r.targets = append(r.targets[:0], b.Targets...)
	count, sources := len(r.targets)/b.Rows, r.sources
	width := count + len(sources)
	b.Targets = slices.Grow(b.Targets[:0], b.Rows*width)[:b.Rows*width]
	for row := range b.Rows {
		from, to := r.targets[row*count:][:count], b.Targets[row*width:]
		copies := to[copy(to, from):][:len(sources)]
		for i, source := range sources {
			copies[i] = from[source]
		}
	}
}
