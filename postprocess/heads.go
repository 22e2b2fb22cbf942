package postprocess

import (
	"math"

	"github.com/lamina/lamina/features"
)

// Heads lays the predictions of several targets side by side in one row of values.
type Heads []Head

// Width is the number of values in a row of predictions.
func (hs Heads) Width() int {
	width := 0
	for i := range hs {
		width += hs[i].Width()
	}
	return width
}

// RowWidth is Width, plus an interval scale for each head at the end of the row if intervals is set.
func (hs Heads) RowWidth(intervals bool) int {
	if intervals {
		return hs.Width() + len(hs)
	}
	return hs.Width()
}

// Offset is the index in a row at which the prediction of hs[head] starts.
func (hs Heads) Offset(head int) int { return hs[:head].Width() }

// Accumulate unscales one member's outputs, [rowCount, outputs], and adds them with weight
// to predictions, [rowCount, Width].
func (hs Heads) Accumulate(rowCount int, predictions []float64, outputs []float32, scales []features.TargetScale, weight float64) {
	predictionStride, outputStride := len(predictions)/max(rowCount, 1), len(outputs)/max(rowCount, 1)
	for i := 0; i < len(hs) && rowCount > 0; i++ {
		width, outputCount := hs[i].Width(), hs[i].OutputCount()
		if scale := scales[i]; width == 1 {
			for row := addLinear(rowCount, predictions, predictionStride, outputs, outputStride, scale, weight); row < rowCount; row++ {
				predictions[row*predictionStride] += weight * scale.InverseTransform(float64(outputs[row*outputStride]))
			}
		} else {
			for row := range rowCount {
				addProbabilities(predictions[row*predictionStride:][:width], outputs[row*outputStride:][:outputCount], weight)
			}
		}
		predictions, outputs = predictions[width:], outputs[outputCount:]
	}
}

// addLinear is the fast path of Accumulate for regression. It returns the first row that needs
// more than an affine map. With no call in the loop, all of it stays in registers.
//
//go:noinline
func addLinear(rowCount int, predictions []float64, predictionStride int, outputs []float32, outputStride int, scale features.TargetScale, weight float64) int {
	for row := range rowCount {
		prediction := scale.Unscale(float64(outputs[row*outputStride]))
		if scale.Log || prediction > math.MaxFloat64 || prediction < -math.MaxFloat64 {
			return row
		}
		predictions[row*predictionStride] += weight * prediction
	}
	return rowCount
}

// addProbabilities clamps outputs to [0, 1] and normalizes them. That changes nothing after a
// sigmoid or softmax, and defines a step or linear output. All zeros give equal probabilities.
func addProbabilities(prediction []float64, outputs []float32, weight float64) {
	if len(outputs) == 1 {
		p := float64(clampToUnit(outputs[0]))
		prediction[0] += weight * (1 - p)
		prediction[1] += weight * p
		return
	}
	sum := 0.0
	for _, output := range outputs {
		sum += float64(clampToUnit(output))
	}
	if sum == 0 {
		for class := range outputs {
			prediction[class] += weight / float64(len(outputs))
		}
		return
	}
	weight /= sum
	for class, output := range outputs {
		prediction[class] += weight * float64(clampToUnit(output))
	}
}

// clampToUnit maps NaN to 0.
func clampToUnit(x float32) float32 {
	if x > 1 {
		return 1
	}
	if x > 0 {
		return x
	}
	return 0
}
