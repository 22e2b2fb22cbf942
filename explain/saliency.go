package explain

import (
	"context"
	"errors"
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
)

// Saliency splits one prediction among the patches of its image. The Baseline is the
// prediction for the sample's mean image, and the Effects add up to Prediction - Baseline.
type Saliency struct {
	ExplainedOutput
	// File is the image's name, if it has one.
	File string `json:"file,omitempty"`
	// Patch is the side of a patch in pixels. Effects has a row of patches in each entry.
	Patch   int         `json:"patch"`
	Effects [][]float64 `json:"effects"`
	// Image is the image after conversion to the model's shape.
	Image image.Image `json:"-"`
}

// maxPatchesPerSide is the maximum number of patches along a side of an image.
const maxPatchesPerSide = 16

// ImageColumn returns the model's column of images, or nil.
func ImageColumn(model *lamina.Model) *features.Column {
	inputs := model.Schema.Inputs()
	if index := slices.IndexFunc(inputs, func(c *features.Column) bool { return c.Kind == features.Image }); index >= 0 {
		return inputs[index]
	}
	return nil
}

// Saliency explains the predictions for the image in a row of the table, counted from 1.
func (e *Explainer) Saliency(ctx context.Context, row int) ([]Saliency, error) {
	column := ImageColumn(e.model)
	if column == nil {
		return nil, errors.New("saliency needs a model that reads images")
	}
	s, index, err := e.findRow(row)
	if err != nil {
		return nil, err
	}
	height, width, channels := column.Shape[0], column.Shape[1], column.Shape[2]
	patch := (max(height, width) + maxPatchesPerSide - 1) / maxPatchesPerSide
	columnCount, patchRowCount := (width+patch-1)/patch, (height+patch-1)/patch
	own := e.getRowInputs(&s.Block, index)
	start := rowInputs{own.numbers, own.levels, e.computeMeanImage(), own.texts}
	problem := shapleyProblem{
		featureCount: columnCount * patchRowCount, pairCount: max(e.predictionBudget()/(32*columnCount*patchRowCount), 4),
		getBackground: func(int) rowInputs { return start },
		copyFeature: func(feature int, destination rowInputs) {
			left, top := feature%columnCount*patch, feature/columnCount*patch
			for y := top; y < min(top+patch, height); y++ {
				from, to := (y*width+left)*channels, (y*width+min(left+patch, width))*channels
				copy(destination.pixels[from:to], own.pixels[from:to])
			}
		},
	}
	all := make([]Saliency, len(e.model.Heads))
	for t := range all {
		class := e.model.Heads[t].PredictClass(e.SelectHead(s.Predictions, index, t))
		all[t] = Saliency{ExplainedOutput: e.addOutput(&problem, s, index, t, class), File: s.Text(index, column), Patch: patch, Image: s.Image(index, column)}
	}
	results, err := e.estimateShapleyValues(ctx, &problem)
	if err != nil {
		return nil, err
	}
	for t, result := range results {
		all[t].Baseline, all[t].Effects = result.baseline, slices.Collect(slices.Chunk(result.effects, columnCount))
	}
	return all, nil
}

// computeMeanImage averages the first images of the sample. For a single image it returns gray.
func (e *Explainer) computeMeanImage() []byte {
	_, _, size := e.model.Schema.SlotCounts()
	rows, sums, mean := min(e.Sample.RowCount, 500), make([]int, size), slices.Repeat([]byte{128}, size)
	if rows == 1 {
		return mean
	}
	for pixels := range slices.Chunk(e.Sample.Pixels[:rows*size], size) {
		for i, p := range pixels {
			sums[i] += int(p)
		}
	}
	for i, sum := range sums {
		mean[i] = byte((sum + rows/2) / rows)
	}
	return mean
}

// Image returns a row's image from a column of images.
func (s *Sample) Image(row int, column *features.Column) image.Image {
	height, width, channels := column.Shape[0], column.Shape[1], column.Shape[2]
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	for i := range height * width {
		p := s.Pixels[(row*height*width+i)*channels:][:channels]
		pixelColor := color.RGBA{p[0], p[0], p[0], 255}
		if channels >= 3 {
			pixelColor.G, pixelColor.B = p[1], p[2]
		}
		img.SetRGBA(i%width, i/width, pixelColor)
	}
	return img
}

// NormalizeEffects returns Effects divided by the largest absolute effect, so from -1 to 1.
func (s *Saliency) NormalizeEffects() [][]float64 {
	largest := math.SmallestNonzeroFloat64
	for _, row := range s.Effects {
		largest = max(largest, slices.Max(row), -slices.Min(row))
	}
	normalized := make([][]float64, len(s.Effects))
	for y, row := range s.Effects {
		for _, effect := range row {
			normalized[y] = append(normalized[y], effect/largest)
		}
	}
	return normalized
}

// DrawHeatmap draws the image and, beside it, a faded copy that is orange where the image
// raises the prediction and blue where it lowers it. Each is about side pixels across.
func (s *Saliency) DrawHeatmap(side int) image.Image {
	size, normalized := s.Image.Bounds().Size(), s.NormalizeEffects()
	zoom := max(side/max(size.X, size.Y), 1)
	img := image.NewRGBA(image.Rect(0, 0, 2*size.X*zoom, size.Y*zoom))
	for y := range size.Y * zoom {
		for x := range size.X * zoom {
			pixel, effect := s.Image.At(x/zoom, y/zoom), normalized[y/zoom/s.Patch][x/zoom/s.Patch]
			faded, tint := 255-0.4*float64(255-color.GrayModel.Convert(pixel).(color.Gray).Y), [3]float64{213, 94, 0}
			if effect < 0 {
				tint = [3]float64{0, 114, 178}
			}
			mix := func(channel int) uint8 { return uint8(faded + math.Abs(effect)*(tint[channel]-faded)) }
			img.Set(x, y, pixel)
			img.SetRGBA(size.X*zoom+x, y, color.RGBA{mix(0), mix(1), mix(2), 255})
		}
	}
	return img
}
