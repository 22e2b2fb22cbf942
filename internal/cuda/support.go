package cuda

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/lamina/lamina/nn"
)

// These are allowlists, so that a feature added to package nn trains on the CPU until the kernel implements it.
var (
	supportedFields = map[reflect.Type][]string{
		reflect.TypeFor[nn.Spec]():          {"Numbers", "Embedding", "Categories", "Layers", "Heads"},
		reflect.TypeFor[nn.Embedding]():     {"Count", "PeriodicCount", "BinCount", "Width"},
		reflect.TypeFor[nn.Category]():      {"LevelCount", "Width"},
		reflect.TypeFor[nn.Layer]():         {"Width", "Activations", "NoBias", "LayerNorm"},
		reflect.TypeFor[nn.ActivationRun](): {"Count", "Activation"},
		reflect.TypeFor[nn.Head]():          {"Width", "Loss", "Weight", "Param", "LabelSmoothing", "SoftTargets", "ClassWeights"},
	}
	supportedLosses = []nn.Loss{nn.Squared, nn.HalfSum, nn.Absolute, nn.Huber, nn.Quantile, nn.Poisson, nn.BinaryCrossEntropy, nn.CrossEntropy}
)

// fieldDescriptions name unsupported fields in the user's terms.
var fieldDescriptions = map[string]string{"Spec.Bags": "text inputs", "Layer.Mask": "a layer with missing links"}

// findUnsupportedField returns the name of a field under v that is set and not in supportedFields, or "".
func findUnsupportedField(v reflect.Value) string {
	if v.Kind() == reflect.Slice {
		for _, element := range v.Seq2() {
			if name := findUnsupportedField(element); name != "" {
				return name
			}
		}
	}
	if v.Kind() != reflect.Struct {
		return ""
	}
	for field, value := range v.Fields() {
		if value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0 {
			continue
		}
		if !slices.Contains(supportedFields[v.Type()], field.Name) {
			return v.Type().Name() + "." + field.Name
		}
		if name := findUnsupportedField(value); name != "" {
			return name
		}
	}
	return ""
}

// findUnsupportedFeature names a part of spec that the kernel does not implement, or returns "".
func findUnsupportedFeature(spec *nn.Spec) string {
	if field := findUnsupportedField(reflect.ValueOf(spec).Elem()); field != "" {
		return cmp.Or(fieldDescriptions[field], "networks with "+field)
	}
	isMixed := func(layer *nn.Layer, first, count int) bool {
		for i := range count {
			if layer.ActivationAt(first+i) != layer.ActivationAt(first) {
				return true
			}
		}
		return false
	}
	for i := range spec.Layers {
		layer := &spec.Layers[i]
		for _, run := range layer.Activations {
			if _, hasFormula := activationCodes[run.Activation.KernelKind()]; run.Activation == nn.Step || !hasFormula && run.Activation != nn.Softmax {
				return fmt.Sprintf("the %s activation", run.Activation)
			}
		}
		if i < len(spec.Layers)-1 && isMixed(layer, 0, layer.Width) {
			return "several activations in one hidden layer"
		}
	}
	first := 0
	for _, head := range spec.Heads {
		if !slices.Contains(supportedLosses, head.Loss) {
			return fmt.Sprintf("the %s loss", head.Loss)
		}
		if isMixed(&spec.Layers[len(spec.Layers)-1], first, head.Width) {
			return "several activations in one head"
		}
		first += head.Width
	}
	return ""
}
