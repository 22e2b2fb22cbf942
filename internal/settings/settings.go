// Package settings reads the struct tags that declare each setting of lamina.Config, so
// that validation, flags and continued training share one declaration:
//
//	json, yaml  the key
//	help        one line of help
//	flag        the flag and its placeholder, such as "--lr X"; absent if there is no flag
//	range       an interval such as "[0,1)" or "(0,)", for a number or each element
//	choices     comma-separated names, or the name of a list in choiceLists
//	fixed       "true" if continued training must keep the model's value
package settings

import (
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/metrics"
	"github.com/lamina/lamina/nn"
)

// Setting is one declared field of a config struct.
type Setting struct {
	Key, Help string
	// Flag is the flag's name without hyphens, or empty. Placeholder stands for its value in help.
	Flag, Placeholder string
	Choices           []string
	Fixed             bool
	// Value is the field, which is settable if All was given a pointer.
	Value reflect.Value

	interval string
}

// All iterates over the settings of a struct or struct pointer in field order,
// including those of embedded structs.
func All(config any) iter.Seq[Setting] {
	return func(yield func(Setting) bool) {
		value := reflect.Indirect(reflect.ValueOf(config))
		for _, field := range reflect.VisibleFields(value.Type()) {
			if !field.Anonymous && !yield(parseTags(field.Tag, value.FieldByIndex(field.Index))) {
				return
			}
		}
	}
}

// FindFixed returns the key of the first fixed setting that config sets, or "".
func FindFixed(config any) string {
	for setting := range All(config) {
		if setting.Fixed && !setting.Value.IsZero() {
			return setting.Key
		}
	}
	return ""
}

func parseTags(tag reflect.StructTag, value reflect.Value) Setting {
	s := Setting{Help: tag.Get("help"), Fixed: tag.Get("fixed") == "true", Value: value, interval: tag.Get("range")}
	s.Key, _, _ = strings.Cut(tag.Get("json"), ",")
	s.Flag, s.Placeholder, _ = strings.Cut(strings.TrimPrefix(tag.Get("flag"), "--"), " ")
	if choices, ok := tag.Lookup("choices"); ok {
		if s.Choices = choiceLists[choices]; s.Choices == nil {
			s.Choices = strings.Split(choices, ",")
		}
	}
	return s
}

// choiceLists holds the choices that other packages define.
var choiceLists = map[string][]string{
	"activations":        toStrings(nn.Activations),
	"hidden activations": slices.DeleteFunc(toStrings(nn.Activations), func(name string) bool { return name == string(nn.Softmax) }),
	"inits":              toStrings(nn.Inits),
	"losses":             toStrings(nn.Losses),
	"metrics":            metrics.Names(),
	"optimizers":         toStrings(fit.Optimizers),
	"schedules":          toStrings(fit.Schedules),
}

func toStrings[T ~string](values []T) []string {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = string(value)
	}
	return names
}
