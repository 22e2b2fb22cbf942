package mathx

import (
	"math"
	"slices"
	"testing"
)

func TestSplitMix64MatchesReferenceOutput(t *testing.T) {
	if actual := SplitMix64(0); actual != 0xe220a8397b1dcdaf {
		t.Errorf("SplitMix64(0) = %#x", actual)
	}
}

func TestIsFinite(t *testing.T) {
	if !IsFinite(0, -math.MaxFloat64) || IsFinite(1, math.NaN()) || IsFinite(float32(math.Inf(-1))) {
		t.Error("IsFinite misclassifies a value")
	}
}

func TestQuantileInterpolatesLinearly(t *testing.T) {
	for q, expected := range map[float64]float64{0: 1, 0.25: 1.5, 0.75: 6, 1: 10} {
		if actual := Quantile([]float64{1, 2, 10}, q); actual != expected {
			t.Errorf("Quantile(%v) = %v, expected %v", q, actual, expected)
		}
	}
}

func TestStrided(t *testing.T) {
	if actual := Strided([]int{0, 1, 2, 3, 4, 5}, 1, 3); !slices.Equal(actual, []int{1, 4}) {
		t.Errorf("Strided = %v", actual)
	}
}

func TestFindLastAtMost(t *testing.T) {
	for x, expected := range map[float64]int{0: 0, 1: 0, 2: 2, 4: 2, 5: 3, 9: 4, math.NaN(): 0} {
		if actual := FindLastAtMost([]float64{1, 2, 2, 5, 7}, x); actual != expected {
			t.Errorf("x = %v gives %d, expected %d", x, actual, expected)
		}
	}
}
