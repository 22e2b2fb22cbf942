package kernel

import "math"

const (
	// EmbedPitch is how many numbers share one table of embedding parameters.
	EmbedPitch = 16
	// embedGroup is how many of a number's values one pass of assembly makes.
	embedGroup = 6
)

// Embedding turns each of Count numbers z, at most EmbedPitch of them, into
// Width values scale*(mix·basis + bias). With u = gradient*z + intercept, the
// basis is PeriodicCount values cos(2πu) and then BinCount values clamp(u, 0, 1).
//
// Params has a column for each number, and these rows of EmbedPitch:
//
//	gradient, intercept   for each basis function
//	Width of mix          for each basis function
//	Width of bias
//	scale
type Embedding struct {
	Count, Cols                    int
	PeriodicCount, BinCount, Width int
	Params                         []float32
	// In has a row for each number. Value w of a number is OutStep*w past its row of Out.
	In, Out Panels
	OutStep int
	// For EmbedBackward only.
	PanelWidth int
	Gradient   []float32

	mix, bias, scale int // where the current group of values starts
}

// RowOffsets returns the row of Params at which each part starts, and the total.
func (e *Embedding) RowOffsets() (mix, bias, scale, total int) {
	basis := e.PeriodicCount + e.BinCount
	bias = (2 + e.Width) * basis
	return 2 * basis, bias, bias + e.Width, bias + e.Width + 1
}

// selectOutput points the unexported offsets at value w.
func (e *Embedding) selectOutput(w int) {
	mix, bias, scale, _ := e.RowOffsets()
	e.mix, e.bias, e.scale = (mix+w)*EmbedPitch, (bias+w)*EmbedPitch, scale*EmbedPitch
}

// run calls a routine for each group of values, given the last element they reach in In and Out.
func (e *Embedding) run(k *Backend, routines *[embedGroup + 1]routine, lastIn, lastOut int) {
	_, _, _, rows := e.RowOffsets()
	_, _, _ = e.Params[rows*EmbedPitch-1], e.In.Data[lastIn], e.Out.Data[lastOut+(e.Width-1)*e.OutStep]
	out := e.Out.Data
	for w := 0; w < e.Width; w += embedGroup {
		e.selectOutput(w)
		e.Out.Data = out[w*e.OutStep:]
		run(k, routines[min(embedGroup, e.Width-w)], e)
	}
	e.Out.Data = out
}

// Embed fills Out from In, within one panel.
func (k *Backend) Embed(e *Embedding) {
	if k.code == nil {
		e.runReference()
		return
	}
	last := k.Pad(e.Cols) - 1
	e.run(k, &k.code.embed, (e.Count-1)*e.In.Stride+last, (e.Count-1)*e.Out.Stride+last)
}

// EmbedSingleRow is Embed for a single sample, with the same result to the bit. Cols
// and both strides are 1, and the lanes run across the numbers.
func (k *Backend) EmbedSingleRow(e *Embedding) {
	if k.code == nil {
		e.runReference()
		return
	}
	last := k.Pad(e.Count) - 1
	e.run(k, &k.code.embedSingleRow, last, last)
}

// EmbedBackward reads derivatives from Out, over all panels, and adds those of
// Params to Gradient. Bins are fixed, so their slopes and intercepts get none. Cols is whole vectors.
func (k *Backend) EmbedBackward(e *Embedding) {
	if k.code == nil {
		e.runBackwardReference()
		return
	}
	_, _, _, rows := e.RowOffsets()
	_ = e.Gradient[rows*EmbedPitch-1]
	e.run(k, &k.code.embedBackward, e.In.offset(e.Count-1, e.Cols-1, e.PanelWidth), e.Out.offset(e.Count-1, e.Cols-1, e.PanelWidth))
}

// evaluateBasis returns member b of number n's basis at z, and its derivative by the intercept.
func (e *Embedding) evaluateBasis(n, b int, z float32) (value, derivative float32) {
	u := float64(e.Params[2*b*EmbedPitch+n])*float64(z) + float64(e.Params[(2*b+1)*EmbedPitch+n])
	if b >= e.PeriodicCount {
		return float32(min(max(u, 0), 1)), 0
	}
	sin, cos := math.Sincos(2 * math.Pi * (u - math.Round(u)))
	return float32(cos), float32(-2 * math.Pi * sin)
}

func (e *Embedding) runReference() {
	e.selectOutput(0)
	for n := range e.Count {
		for c, z := range e.In.Row(n, e.Cols) {
			out := e.Out.At(n, c).Data
			for w := range e.Width {
				out[w*e.OutStep] = e.Params[e.bias+w*EmbedPitch+n]
			}
			for b := range e.PeriodicCount + e.BinCount {
				value, _ := e.evaluateBasis(n, b, z)
				for w := range e.Width {
					out[w*e.OutStep] += e.Params[e.mix+(b*e.Width+w)*EmbedPitch+n] * value
				}
			}
			for w := range e.Width {
				out[w*e.OutStep] *= e.Params[e.scale+n]
			}
		}
	}
}

func (e *Embedding) runBackwardReference() {
	e.selectOutput(0)
	for n := range e.Count {
		params, gradient := e.Params[n:], e.Gradient[n:]
		scale := params[e.scale]
		for c := range e.Cols {
			z, deltas := e.In.Data[e.In.offset(n, c, e.PanelWidth)], e.Out.Data[e.Out.offset(n, c, e.PanelWidth):]
			// mixed handles one term weight*value of each output, and returns the derivative by value.
			mixed := func(weights int, value float32) (byValue float32) {
				for w := range e.Width {
					gradient[weights+w*EmbedPitch] += scale * deltas[w*e.OutStep] * value
					byValue += params[weights+w*EmbedPitch] * deltas[w*e.OutStep]
				}
				gradient[e.scale] += byValue * value
				return scale * byValue
			}
			mixed(e.bias, 1)
			for b := range e.PeriodicCount + e.BinCount {
				value, derivative := e.evaluateBasis(n, b, z)
				derivative *= mixed(e.mix+b*e.Width*EmbedPitch, value)
				gradient[2*b*EmbedPitch] += derivative * z
				gradient[(2*b+1)*EmbedPitch] += derivative
			}
		}
	}
}
