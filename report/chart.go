package report

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina/internal/display"
)

// chart is a plot of paths on a square canvas that the page stretches to any size. Its
// labels are HTML, so they stay legible on a phone.
type chart struct {
	X, Y     axis
	Marks    []mark
	Legend   []legendEntry
	Backdrop template.URL
}

const (
	canvasSize = 1000
	colorCount = 6 // in style.css; a further one is gray
)

type mark struct{ Class, Path string }

type legendEntry struct{ Class, Label string }

type axis struct {
	Label string
	Ticks []tick

	low, high   float64
	logarithmic bool
}

// tick is positioned At a percentage along its axis.
type tick struct{ At, Text string }

type point struct{ x, y float64 }

// toFraction returns the position of v as a fraction of the axis.
func (a *axis) toFraction(v float64) float64 {
	if a.logarithmic {
		return math.Log(v/a.low) / math.Log(a.high/a.low)
	}
	return (v/2 - a.low/2) / (a.high/2 - a.low/2) // Halves cannot overflow.
}

func (a *axis) addTick(v float64, text string) {
	a.Ticks = append(a.Ticks, tick{formatCSSPercent(a.toFraction(v)), text})
}

// newBlankAxis spans the values with a small margin, and has no ticks.
func newBlankAxis(label string, values ...float64) axis {
	const maxMagnitude = math.MaxFloat64 / 4
	low, high := max(slices.Min(values), -maxMagnitude), min(slices.Max(values), maxMagnitude)
	margin := max((high-low)*0.03, math.Abs(high)*1e-12)
	if low == high {
		margin = max(math.Abs(low)/10, 1)
	}
	return axis{Label: label, low: low - margin, high: high + margin}
}

// newNumberAxis has three to five ticks at round values.
func newNumberAxis(label string, values ...float64) axis {
	a := newBlankAxis(label, values...)
	a.addRoundTicks(0, func(v, step float64) string { return formatTick(v, step, max(-a.low, a.high)) })
	return a
}

// newIntegerAxis has ticks at integers only.
func newIntegerAxis(label string, values ...float64) axis {
	a := newBlankAxis(label, values...)
	a.addRoundTicks(1, func(v, step float64) string { return formatTick(v, step, max(-a.low, a.high)) })
	return a
}

func newPercentAxis(label string, values ...float64) axis {
	a := newBlankAxis(label, values...)
	a.addRoundTicks(0, func(v, step float64) string { return formatTick(100*v, 100*step, 1) + "%" })
	return a
}

func (a *axis) addRoundTicks(minStep float64, format func(v, step float64) string) {
	minSpacing := (a.high - a.low) / 5.4
	step := math.Pow10(int(math.Floor(math.Log10(minSpacing))))
	for _, factor := range []float64{1, 2, 5, 10} {
		if step*factor >= minSpacing {
			step = max(step*factor, minStep)
			break
		}
	}
	for i := range 7 {
		if v := (math.Ceil(a.low/step) + float64(i)) * step; v <= a.high {
			a.addTick(v, format(v, step))
		}
	}
}

// formatTick formats a multiple of step compactly, for an axis whose largest magnitude is size.
func formatTick(v, step, size float64) string {
	if v == 0 {
		return "0"
	}
	if size >= 1e15 || step < 1e-5 {
		return display.ReplaceMinus(strconv.FormatFloat(v, 'g', 6, 64))
	}
	unit := 0
	if size >= 1e4 {
		unit = min(int(math.Log10(size)), int(math.Log10(step)+1.001)) / 3
	}
	scale := math.Pow10(3 * max(unit, 0))
	decimals := max(0, -int(math.Floor(math.Log10(step/scale)+1e-9)))
	return display.ReplaceMinus(strconv.FormatFloat(v/scale, 'f', decimals, 64)) + []string{"", "k", "M", "B", "T"}[max(unit, 0)]
}

// newLossAxis is logarithmic when the losses span more than a factor of twenty.
func newLossAxis(values []float64) axis {
	low, high := slices.Min(values), slices.Max(values)
	if low <= 0 || high < 20*low {
		return newNumberAxis("Loss", values...)
	}
	a := axis{Label: "Loss (log scale)", low: low / 1.15, high: high * 1.15, logarithmic: true}
	decades, factors := int(math.Log10(high)-math.Log10(low)), []float64{1}
	if decades < 3 {
		factors = []float64{1, 3}
	}
	for power := int(math.Floor(math.Log10(a.low))); power <= int(math.Log10(a.high)); power += decades/5 + 1 {
		for _, factor := range factors {
			if v := factor * math.Pow10(power); v >= a.low && v <= a.high {
				a.addTick(v, strconv.FormatFloat(v, 'g', 3, 64))
			}
		}
	}
	return a
}

// formatPixel rounds a point to the canvas.
func (c *chart) formatPixel(p point) string {
	toPixel := func(fraction float64) int { return int(math.Round(canvasSize * min(max(fraction, 0), 1))) }
	return strconv.Itoa(toPixel(c.X.toFraction(p.x))) + " " + strconv.Itoa(canvasSize-toPixel(c.Y.toFraction(p.y)))
}

func (c *chart) addLine(class string, points ...point) {
	if len(points) == 1 {
		c.addScatter(class+" large", points)
		return
	}
	var path []string
	for _, p := range points {
		path = append(path, c.formatPixel(p))
	}
	c.Marks = append(c.Marks, mark{"line " + class, "M" + strings.Join(slices.Compact(path), "L")})
}

// addScatter draws points as strokes of zero length, which keep their shape when the canvas is
// stretched. They are split among several translucent paths, so that dense regions are darker.
func (c *chart) addScatter(class string, points []point) {
	const paths = 8
	for part := range slices.Chunk(points, len(points)/paths+1) {
		var path strings.Builder
		for _, p := range part {
			path.WriteString("M" + c.formatPixel(p) + "h0")
		}
		c.Marks = append(c.Marks, mark{"dots " + class, path.String()})
	}
}

// seriesClass returns the CSS class of the ith series, which sets its color and, for readers
// with a color vision deficiency, its dash or shape.
func seriesClass(i int) string { return fmt.Sprintf("c%d", min(i, colorCount)) }

// newSpan makes a span between two values of an axis.
func (a *axis) newSpan(class string, from, to float64) span {
	left, right := max(a.toFraction(min(from, to)), 0), min(a.toFraction(max(from, to)), 1)
	return span{class, formatCSSPercent(left), formatCSSPercent(max(right-left, 0))}
}

// formatCSSPercent formats a fraction of a length as a CSS percentage, without the % sign.
func formatCSSPercent(fraction float64) string { return fmt.Sprintf("%.2f", 100*fraction) }
