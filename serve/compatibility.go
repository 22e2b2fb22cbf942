package serve

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/compare"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/postprocess"
)

// usage records which optional forms of request a model has served. A replacement must accept them too.
type usage struct {
	intervals atomic.Bool
	// positional is set by a tensor that is bound by position and not by name.
	positional atomic.Bool
	pixels     atomic.Bool
	outputs    []atomic.Bool // requested by name, for each column of the default layout
}

// inheritUsage copies the usage of the model that s replaces, as far as it applies to s.
func (s *servedModel) inheritUsage(old *servedModel) {
	s.usage.intervals.Store(old.usage.intervals.Load() && hasIntervals(s.model))
	s.usage.positional.Store(old.usage.positional.Load())
	s.usage.pixels.Store(old.usage.pixels.Load())
	for name, index := range s.outputIndexes {
		if oldIndex, ok := old.outputIndexes[name]; ok {
			s.usage.outputs[index].Store(old.usage.outputs[oldIndex].Load())
		}
	}
}

// findIncompatibilities lists the reasons why next would reject requests that s accepts.
func (s *servedModel) findIncompatibilities(next *lamina.Model) []string {
	reasons := compare.FindIncompatibilities(s.model, next)
	if s.usage.intervals.Load() && !hasIntervals(next) {
		reasons = append(reasons, "it has no prediction intervals, which clients request")
	}
	isSameColumn := func(a, b *features.Column) bool { return next.Schema.Column(a.Name) == b }
	if s.usage.positional.Load() && !slices.EqualFunc(s.inputs, next.Schema.Inputs(), isSameColumn) {
		reasons = append(reasons, "its inputs differ in number or order, and clients send them in one tensor")
	}
	for _, column := range s.inputs {
		if other := next.Schema.Column(column.Name); s.usage.pixels.Load() && other != nil && other.Shape != column.Shape {
			reasons = append(reasons, fmt.Sprintf("its images have the shape %v, and clients send pixels of the shape %v", other.Shape, column.Shape))
		}
	}
	nextOutputs := next.Columns(lamina.PredictOptions{})
	for i, output := range s.defaultLayout.outputs {
		if s.usage.outputs[i].Load() && !slices.Contains(nextOutputs, output.Name) {
			reasons = append(reasons, fmt.Sprintf("it has no output %q, which clients request", output.Name))
		}
	}
	return reasons
}

func hasIntervals(model *lamina.Model) bool {
	return slices.ContainsFunc(model.Heads, func(h postprocess.Head) bool { return h.Conformal != nil })
}
