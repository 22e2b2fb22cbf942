package engine

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// model is an ensemble, with the steps before and after it.
type model struct {
	keys       []key
	members    []member
	heads      []head
	linear     [][]linearTerm // for each head
	maxWidth   int
	scratch    sync.Pool
	fallbacks  []fallback
	operations []operation
	tables     []statisticTable
}

// scratch is the memory of one prediction.
type scratch struct {
	codes   []int32
	in, out []float32
	numbers []float64 // the row's, and then the derived ones
}

// predict averages the members' predictions: for each head a number, or each class's probability.
// texts has the categories, and then the cells that are tokenized.
func (m *model) predict(predictions, numbers []float64, texts []string, pixels []byte) {
	s, _ := m.scratch.Get().(*scratch)
	if s == nil {
		s = &scratch{make([]int32, len(m.keys)), make([]float32, m.maxWidth), make([]float32, m.maxWidth), nil}
	}
	defer m.scratch.Put(s)
	for i := range m.keys {
		s.codes[i] = m.keys[i].code(numbers, texts)
	}
	s.numbers = m.appendDerived(append(s.numbers[:0], numbers...), s.codes)
	fallback := slices.IndexFunc(m.fallbacks, func(f fallback) bool { return f.matches(numbers, s.codes) })
	for i := range m.members {
		member, rest, weight := &m.members[i], predictions, m.getWeight(i, fallback)
		if weight == 0 {
			continue
		}
		outputs := member.forward(s, s.numbers, texts, pixels)
		for t, h := range m.heads {
			values := rest[:max(1, len(h.classes))]
			outputs, rest = outputs[accumulate(values, outputs, member.targets[t], weight):], rest[len(values):]
		}
	}
	for t, h := range m.heads {
		values := predictions[:max(1, len(h.classes))]
		for _, term := range m.linear[t] {
			if x := numbers[term.slot]; !math.IsNaN(x) {
				values[0] += m.getWeight(term.member, fallback) * term.slope * (min(max(x, term.low), term.high) - term.center)
			}
		}
		h.postprocess(values)
		predictions = predictions[len(values):]
	}
}

// getWeight returns a member's weight under a fallback, or its own if that is -1.
func (m *model) getWeight(member, fallback int) float64 {
	if fallback >= 0 {
		return m.fallbacks[fallback].weights[member]
	}
	return m.members[member].weight
}

// fallback gives the members other weights for rows of a new entity, or after the last training time.
type fallback struct {
	key, slot int
	isNew     []bool // by the key's code; empty for a time
	after     float64
	weights   []float64
}

func (f *fallback) matches(numbers []float64, codes []int32) bool {
	if len(f.isNew) > 0 {
		return f.isNew[codes[f.key]]
	}
	return numbers[f.slot] > f.after
}

// linearTerm is added to a number's prediction, and continues past the training range.
type linearTerm struct {
	member, slot             int
	slope, center, low, high float64
}

func orNaN(number *float64) float64 {
	if number == nil {
		return math.NaN()
	}
	return *number
}

func appendElements(numbers []float64, elements []float32) []float64 {
	for _, element := range elements {
		numbers = append(numbers, float64(element))
	}
	return numbers
}

func appendMissing(numbers []float64, count int) []float64 {
	for i := 0; i < count; i++ {
		numbers = append(numbers, math.NaN())
	}
	return numbers
}

// replaceInfinity returns negative for -Inf, positive for +Inf, and otherwise number.
func replaceInfinity(number, negative, positive float64) float64 {
	switch {
	case math.IsInf(number, -1):
		return negative
	case math.IsInf(number, 1):
		return positive
	}
	return number
}

// localize returns the time in UTC that reads as t's clock does. A t in UTC first moves to the
// training column's zone, which is utcOffset seconds east.
func localize(t time.Time, utcOffset int) time.Time {
	if t.IsZero() {
		return t
	}
	if _, offset := t.Zone(); offset != 0 {
		utcOffset = offset
	}
	return t.Add(time.Duration(utcOffset) * time.Second).UTC()
}

// date holds the range that a column's trend is clamped to, in Unix seconds, or zeros.
type date struct{ first, last float64 }

// parts returns the days since 1970, the month, the weekday from Monday, the hour, the day of the
// month and the day of a leap year, in UTC.
func (d *date) parts(t time.Time) [6]float64 {
	if t.IsZero() {
		return [6]float64{math.NaN(), math.NaN(), math.NaN(), math.NaN(), math.NaN(), math.NaN()}
	}
	t = t.UTC()
	seconds := float64(t.Unix()) + float64(t.Nanosecond()/1e6)/1e3
	if *d != (date{}) {
		seconds = min(max(seconds, d.first), d.last)
	}
	inLeapYear := time.Date(2000, t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
	return [6]float64{seconds / 86400, float64(t.Month()), float64((t.Weekday()+6)%7 + 1), float64(t.Hour()), float64(t.Day()), float64(inLeapYear.YearDay())}
}

// key turns a category, or a number that has frequent values, into a code.
type key struct {
	slot, unknownCode int
	values            []float64
	exact, normalized map[string]int32
}

func (k *key) code(numbers []float64, texts []string) int32 {
	if len(k.values) > 0 {
		if index, found := slices.BinarySearch(k.values, numbers[k.slot]); found {
			return int32(index)
		}
		return int32(k.unknownCode)
	}
	if code, found := k.exact[texts[k.slot]]; found {
		return code
	}
	trimmed := strings.Join(strings.Fields(texts[k.slot]), " ")
	if code, found := k.exact[trimmed]; found {
		return code
	}
	if code, found := k.normalized[normalizeToken(trimmed)]; found {
		return code
	}
	return int32(k.unknownCode)
}

// normalizeToken maps texts that differ only in case or number format to one form.
func normalizeToken(text string) string {
	if strings.Trim(text, "0123456789+-.eE") == "" {
		if number, err := strconv.ParseFloat(text, 64); err == nil && number < 1e15 {
			return strconv.FormatFloat(number, 'f', -1, 64)
		}
	}
	return strings.ToLower(text)
}

// target relates a network's output to the units of the training file.
type target struct {
	center, scale float64
	log           bool
}

// accumulate adds a member's weighted prediction for one head, and returns the number of outputs that
// it read.
func accumulate(prediction []float64, outputs []float32, t target, weight float64) int {
	switch len(prediction) {
	case 1:
		value := t.center + t.scale*float64(outputs[0])
		if t.log {
			value = math.Expm1(value)
		}
		prediction[0] += weight * min(max(value, -math.MaxFloat64), math.MaxFloat64)
		return 1
	case 2:
		prediction[0] += weight * (1 - float64(clipToUnit(outputs[0])))
		prediction[1] += weight * float64(clipToUnit(outputs[0]))
		return 1
	}
	sum := 0.0
	for class := range prediction {
		sum += float64(clipToUnit(outputs[class]))
	}
	for class := range prediction {
		if sum == 0 {
			prediction[class] += weight / float64(len(prediction))
		} else {
			prediction[class] += weight / sum * float64(clipToUnit(outputs[class]))
		}
	}
	return len(prediction)
}

func clipToUnit(x float32) float32 { return min(max(x, 0), 1) }

// head holds one target's postprocessing: a lower bound, temperature scaling and a threshold.
type head struct {
	classes                                   []string
	lowerBound, inverseTemperature, threshold float64
	positive                                  int
}

func (h *head) postprocess(prediction []float64) {
	sum := 0.0
	for i := range prediction {
		if prediction[i] = max(prediction[i], h.lowerBound); h.inverseTemperature != 0 {
			prediction[i] = math.Pow(prediction[i], h.inverseTemperature)
			sum += prediction[i]
		}
	}
	for i := 0; i < len(prediction) && h.inverseTemperature != 0; i++ {
		prediction[i] /= sum
	}
}

func (h *head) decide(probabilities []float64) string {
	switch {
	case h.threshold == 0:
		return h.classes[max(0, slices.Index(probabilities, slices.Max(probabilities)))]
	case probabilities[h.positive] >= h.threshold:
		return h.classes[h.positive]
	}
	return h.classes[1-h.positive]
}
