package features

import (
	"math"
	"strconv"
)

// fitVector returns an input for each element of a vector, and reports whether the first is
// missing in any included row.
func (f *encoderFitter) fitVector(c *Column) (inputs []NumberInput, hasMissing bool) {
	if c.IsWideVector() && f.VectorVariance != nil && *f.VectorVariance == 0 {
		return nil, false
	}
	hasMissing = len(f.gatherValues(f.sample.Numbers, c.Slot)) < f.rowCount
	inputs = make([]NumberInput, c.Length)
	if !c.IsWideVector() {
		for i := range inputs {
			inputs[i], _ = f.fitNumber(c, nameElement(c, i), i, 0)
		}
		return inputs, hasMissing
	}
	moments := computeShared(f, vectorMomentsKey{c.Slot}, func() vectorMoments { return f.measureVector(c) })
	// Adam moves each weight at about the same rate, so a pre-activation moves with the sum of its inputs.
	gain := 1.0
	if f.VectorVariance != nil && f.Scaling != "none" {
		gain = min(1, math.Sqrt(*f.VectorVariance/float64(c.Length)))
	}
	for i := range inputs {
		in := &inputs[i]
		*in = NumberInput{Name: nameElement(c, i), Column: c.Name, Slot: c.Slot + i, Element: true, Fill: roundDigits(moments.means[i]), Scale: 1}
		if in.Clip = roundDigits(f.Clip * gain); f.Scaling != "none" {
			in.Center, in.Scale = in.Fill, roundDigits(chooseScale(moments.stdDevs[i], c.Max/2-c.Min/2)/gain)
		}
	}
	return inputs, hasMissing
}

func nameElement(c *Column, index int) string { return c.Name + "[" + strconv.Itoa(index+1) + "]" }

// roundDigits rounds to the digits of a float32, which halves the size of an input in a model's file.
func roundDigits(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 6, 64), 64)
	return rounded
}

type vectorMomentsKey struct{ slot int }

type vectorMoments struct{ means, stdDevs []float64 }

func (f *encoderFitter) measureVector(c *Column) vectorMoments {
	m := vectorMoments{make([]float64, c.Length), make([]float64, c.Length)}
	for i := range c.Length {
		m.means[i], m.stdDevs[i] = computeMeanAndStdDev(f.gatherValues(f.sample.Numbers, c.Slot+i))
	}
	return m
}
