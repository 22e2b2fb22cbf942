package nn

import (
	"slices"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
)

// Changing one source must change the engine's first-layer inputs in that source's segments, and in no others.
func TestInputLayoutMatchesEngine(t *testing.T) {
	spec := Spec{
		Numbers: 3, Embedding: Embedding{Count: 2, PeriodicCount: 2, Width: 3},
		Categories: []Category{{LevelCount: 3}, {LevelCount: 5, Width: 2}, {LevelCount: 2}},
		Layers:     []Layer{Dense(1, Identity)},
	}
	network := testutil.Must(New(spec, Start{}))
	traceInputs := func(change func(*Batch)) []float32 {
		batch := Batch{Rows: 1, Numbers: []float32{0.1, 0.2, 0.3}, IDs: []int32{0, 0, 0}}
		change(&batch)
		return testutil.Must(network.Trace(&batch)).Inputs
	}
	isNumeric := func(s InputSegment) bool { return s.Kind == NumberInput || s.Kind == NumberEmbeddingInput }
	baseline, end := traceInputs(func(*Batch) {}), 0
	for source := range spec.InputLayout() {
		if source.Offset != end {
			t.Errorf("%+v: expected offset %d", source, end)
		}
		end += source.Count
		inputs := traceInputs(func(batch *Batch) {
			if isNumeric(source) {
				batch.Numbers[source.Index]++
			} else {
				batch.IDs[source.Index]++
			}
		})
		for s := range spec.InputLayout() {
			changed := !slices.Equal(inputs[s.Offset:][:s.Count], baseline[s.Offset:][:s.Count])
			if expected := isNumeric(s) == isNumeric(source) && s.Index == source.Index; changed != expected {
				t.Errorf("changing %+v: %+v changed is %v, expected %v", source, s, changed, expected)
			}
		}
	}
	if end != spec.InputCount() {
		t.Errorf("the segments cover %d inputs, expected %d", end, spec.InputCount())
	}
}
