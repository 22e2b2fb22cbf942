package settings

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/suggest"
)

// Validate returns a ConfigError for the first setting of config that is outside its
// range or choices. Unset settings are valid.
func Validate(config any) error {
	for setting := range All(config) {
		if !setting.Value.IsZero() {
			if err := setting.validate(setting.Key, reflect.Indirect(setting.Value)); err != nil {
				return err
			}
		}
	}
	return nil
}

// validate checks a scalar, or each element of a list or map. Messages call it name.
func (s *Setting) validate(name string, value reflect.Value) (err error) {
	switch kind := value.Kind(); {
	case kind == reflect.Slice:
		for _, element := range value.Seq2() {
			err = cmp.Or(err, s.validate(name, element))
		}
	case kind == reflect.Map:
		keys := value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
		for _, key := range keys {
			err = cmp.Or(err, s.validate(fmt.Sprintf("%s[%q]", name, key), value.MapIndex(key)))
		}
	case s.Choices != nil:
		if text := value.String(); text != "" && !slices.Contains(s.Choices, text) {
			return errs.Configf(s.Key, "unknown %s %q (choose from %s)%s", name, text, strings.Join(s.Choices, ", "), suggest.DidYouMean(text, s.Choices))
		}
	case s.interval != "":
		if requirement := checkInterval(s.interval, value); requirement != "" {
			return errs.Configf(s.Key, "%s must be %s, not %v", name, requirement, value)
		}
	}
	return err
}

// checkInterval returns the requirement that an integer or float violates, or "". An
// omitted upper bound is the largest int32 or float32.
func checkInterval(interval string, value reflect.Value) string {
	lowText, highText, _ := strings.Cut(interval[1:len(interval)-1], ",")
	low, _ := strconv.ParseFloat(lowText, 64)
	high, _ := strconv.ParseFloat(highText, 64)
	x := value.Convert(reflect.TypeFor[float64]()).Float()

	lowOK, lowRequirement := x >= low, "at least "+lowText
	if interval[0] == '(' {
		lowOK, lowRequirement = x > low, "above "+lowText
	}
	highOK, highRequirement := x <= high, "at most "+highText
	switch {
	case highText == "" && value.CanInt():
		highOK, highRequirement = x <= math.MaxInt32, "at most "+strconv.Itoa(math.MaxInt32)
	case highText == "":
		highOK, highRequirement = x <= math.MaxFloat32, "finite as a float32"
	case strings.HasSuffix(interval, ")"):
		highOK, highRequirement = x < high, "below "+highText
	}
	switch {
	case lowOK && highOK:
		return ""
	case highText == "" && highOK:
		return lowRequirement
	}
	return lowRequirement + " and " + highRequirement
}
