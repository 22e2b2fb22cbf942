package postprocess

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

var (
	affirmativeWords = strings.Fields("yes true positive pos present ja oui si sí sim да 是 はい wahr vrai verdadero")
	negativeWords    = strings.Fields("no not non none false negative neg absent without nein não нет 否 いいえ falsch faux falso")
	// Short labels have a meaning only as a pair: F also stands for female, and N for north.
	negativePositivePairs = [][2]string{{"n", "y"}, {"f", "t"}, {"-", "+"}, {"off", "on"}}
)

// ChoosePositive returns the index of the positive class of a binary target: the one that the
// labels mark as such (yes, true, 1, "spam" against "not spam"), or else the one with less weight.
func ChoosePositive(labels [2]string, weights [2]float64) int {
	for positive := range labels {
		if isPositiveLabel(strings.ToLower(labels[positive]), strings.ToLower(labels[1-positive])) {
			return positive
		}
	}
	if weights[0] < weights[1] {
		return 0
	}
	return 1
}

func isPositiveLabel(label, other string) bool {
	value, err := strconv.ParseFloat(label, 64)
	otherValue, otherErr := strconv.ParseFloat(other, 64)
	if err == nil && otherErr == nil {
		return value > 0 && otherValue <= 0
	}
	return slices.Contains(negativePositivePairs, [2]string{other, label}) || findPolarity(label) > findPolarity(other)
}

// findPolarity returns -1 if a label has a word of negation, else 1 if it has one of affirmation, else 0.
func findPolarity(label string) (polarity int) {
	for word := range strings.FieldsFuncSeq(label, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if slices.Contains(negativeWords, word) {
			return -1
		}
		if slices.Contains(affirmativeWords, word) {
			polarity = 1
		}
	}
	return polarity
}
