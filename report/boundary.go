package report

import (
	"context"
	"html/template"
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/display"
	"github.com/lamina/lamina/postprocess"
)

const (
	boundarySide = 192 // pixels
	surfaceBands = 8
)

// palette repeats the series colors of style.css, then its gray.
var palette = [colorCount + 1]color.NRGBA{{0, 114, 178, 0}, {230, 159, 0, 0}, {0, 158, 115, 0}, {204, 121, 167, 0}, {86, 180, 233, 0}, {213, 94, 0, 0}, {140, 140, 140, 0}}

// buildBoundaryFigures plots the prediction over the plane, if the model's inputs are two numbers.
func (t *targetAnalysis) buildBoundaryFigures(ctx context.Context) ([]figure, error) {
	inputs := t.model.Schema.Inputs()
	if len(inputs) != 2 || inputs[0].Kind != features.Number || inputs[1].Kind != features.Number {
		return nil, nil
	}
	styles := t.assignClassStyles()
	var xs, ys []float64
	dots := make([][]point, colorCount+1)
	for _, row := range t.results.LabeledRows[:min(len(t.results.LabeledRows), maxScatterPoints/2)] {
		p, style := point{t.Sample.Value(row, inputs[0]), t.Sample.Value(row, inputs[1])}, colorCount
		if t.Task() != postprocess.Regression {
			style = styles[int(t.results.Label(row))]
		}
		if !math.IsNaN(p.x + p.y) {
			xs, ys, dots[style] = append(xs, p.x), append(ys, p.y), append(dots[style], p)
		}
	}
	if xs == nil {
		return nil, nil
	}
	c := &chart{X: newColumnAxis(display.Truncate(inputs[0].Name), inputs[0], xs), Y: newColumnAxis(display.Truncate(inputs[1].Name), inputs[1], ys)}
	plane := t.model.Schema.NewBlock(boundarySide * boundarySide)
	for i := range plane.RowCount {
		plane.Numbers[2*i] = c.X.low + (float64(i%boundarySide)+0.5)/boundarySide*(c.X.high-c.X.low)
		plane.Numbers[2*i+1] = c.Y.high - (float64(i/boundarySide)+0.5)/boundarySide*(c.Y.high-c.Y.low)
	}
	predictions, err := t.Predict(ctx, plane)
	if err != nil {
		return nil, err
	}
	f := figure{Title: "Decision boundary", Chart: c, Wide: true, Caption: "The background is the model’s prediction, stronger where it is more confident. The dots are actual classes."}
	if t.Task() == postprocess.Regression {
		f.Title, f.Caption = "Prediction surface", "The background is the model’s prediction, in equal steps. The dots are rows."
		t.paintSurface(c, predictions)
		c.addScatter("faint", dots[colorCount])
		return []figure{f}, nil
	}
	t.paintClasses(c, predictions, styles)
	for style, points := range dots {
		label := "others"
		if style < colorCount && points != nil {
			label = display.Truncate(t.Classes[slices.Index(styles, style)])
		}
		if points != nil {
			c.addScatter(seriesClass(style)+" solid", points)
			c.Legend = append(c.Legend, legendEntry{"dots large " + seriesClass(style), label})
		}
	}
	return []figure{f}, nil
}

// assignClassStyles gives each class its series, as the other plots do; the rarest share gray.
func (t *targetAnalysis) assignClassStyles() []int {
	styles := slices.Repeat([]int{colorCount}, len(t.Classes))
	if t.Task() == postprocess.Binary {
		styles[1-t.Positive] = 1
	}
	if t.Task() != postprocess.Regression {
		for style, class := range t.selectPlottedClasses() {
			styles[class] = style
		}
	}
	return styles
}

func (t *targetAnalysis) paintClasses(c *chart, predictions []float64, styles []int) {
	c.Backdrop = renderRegions(func(i int) (int, color.NRGBA) {
		prediction := t.SelectHead(predictions, i, t.index)
		class, uniformProbability := t.PredictClass(prediction), 1/float64(len(prediction))
		shade := palette[styles[class]]
		shade.A = uint8(16 + 64*max(prediction[class]-uniformProbability, 0)/(1-uniformProbability))
		return class, shade
	})
}

func (t *targetAnalysis) paintSurface(c *chart, predictions []float64) {
	values := make([]float64, boundarySide*boundarySide)
	for i := range values {
		values[i] = t.SelectHead(predictions, i, t.index)[0]
	}
	scale := newBlankAxis("", values...)
	c.Backdrop = renderRegions(func(i int) (int, color.NRGBA) {
		band := int(scale.toFraction(values[i]) * surfaceBands)
		distance, shade := float64(2*band+1)/surfaceBands-1, palette[0]
		if distance > 0 {
			shade = palette[1]
		}
		shade.A = uint8(200 * math.Abs(distance))
		return band, shade
	})
	c.Legend = []legendEntry{{"dots large c0", "low, from " + display.Number(slices.Min(values))}, {"dots large c1", "high, to " + display.Number(slices.Max(values))}}
}

// renderRegions colors each pixel of the plane, with a line wherever its region changes. The
// colors are translucent, so that they suit a light page and a dark one.
func renderRegions(at func(pixel int) (region int, shade color.NRGBA)) template.URL {
	img, regions := image.NewNRGBA(image.Rect(0, 0, boundarySide, boundarySide)), make([]int, boundarySide*boundarySide)
	for i := range regions {
		var shade color.NRGBA
		regions[i], shade = at(i)
		x, y := i%boundarySide, i/boundarySide
		if x > 0 && regions[i-1] != regions[i] || y > 0 && regions[i-boundarySide] != regions[i] {
			shade = color.NRGBA{128, 128, 128, 170}
		}
		img.SetNRGBA(x, y, shade)
	}
	return pngURL(img)
}
