package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/internal/phrase"
)

// explainBarWidth is the length of the longest bar, in characters.
const explainBarWidth = 28

func showExplanation(console *Console, model *lamina.Model, result *explanation, top int) {
	shown := 0
	heading := func(format string, args ...any) {
		if shown++; shown > 1 {
			console.Printf("")
		}
		console.Printf(format, args...)
	}
	for _, r := range result.Importance {
		heading("%s: %s when a column is shuffled", r.Target, r.Measure.Describe())
		showRanking(console, r.Columns, top)
	}
	for _, a := range result.Attribution {
		heading("Row %d, %s:", result.Row, describePrediction(a.Target, a.Class))
		showAttribution(console, &a, top)
		for _, text := range a.Texts {
			heading("The words of %s, with the other columns as they are:", text.Column)
			showTextAttribution(console, &text, a.Prediction, top)
		}
	}
	for _, r := range result.Words {
		heading("%s: what a word of %s adds to a prediction, in %s", r.Target, r.Column, phrase.Count(r.RowCount, "row"))
		showWordRanking(console, &r, top)
	}
	for _, d := range result.Dependence {
		for _, target := range model.Targets() {
			heading("%s: mean prediction over %s as %s varies", target, phrase.Count(d.RowCount, "row"), strings.TrimSuffix(d.Column+" ("+string(d.Part)+")", " ()"))
			showDependence(console, &d, d.TopCurves(target, 6))
		}
	}
	for _, s := range result.Saliency {
		heading("%s: %s is %s, and %s for the mean image", cmp.Or(s.File, fmt.Sprintf("Row %d", result.Row)), describePrediction(s.Target, s.Class), FormatNumber(s.Prediction), FormatNumber(s.Baseline))
		showSaliency(console, &s)
	}
}

func describePrediction(target, class string) string {
	if class == "" {
		return target
	}
	return fmt.Sprintf("the probability that %s is %s", target, class)
}

// newAlignedFormatter writes numbers to the precision that suits the largest, so that they line up.
func newAlignedFormatter(largest float64) func(float64) string {
	sample := FormatNumber(largest)
	if strings.Contains(sample, "e") {
		return FormatNumber
	}
	_, fraction, _ := strings.Cut(sample, ".")
	return func(v float64) string {
		text := strconv.FormatFloat(v, 'f', len(fraction), 64)
		if strings.Trim(text, "-0.") == "" {
			return strings.TrimPrefix(text, "-")
		}
		return text
	}
}

// drawBar draws a fraction, from 0 to 1, of width characters, in eighths of a character.
func drawBar(fraction float64, width int) string {
	if !(fraction > 0) {
		return ""
	}
	eighths := int(math.Round(min(fraction, 1) * float64(8*width)))
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

func showRanking(console *Console, columns []explain.Importance, top int) {
	largest := max(columns[0].Mean, columns[0].StandardDeviation)
	format, cells := newAlignedFormatter(largest), [][]string{{"column", "importance", "spread"}}
	for _, c := range columns[:min(top, len(columns))] {
		cells = append(cells, []string{c.Column, format(c.Mean), "± " + format(c.StandardDeviation), drawBar(c.Mean/largest, explainBarWidth)})
	}
	console.WriteTable(console.Out, "lrll", cells)
	if len(columns) > top {
		console.Printf("  and %s; --top 0 lists all", phrase.Count(len(columns)-top, "more column"))
	}
}

func showAttribution(console *Console, a *explain.Attribution, top int) {
	parts := a.Parts
	if len(parts) > top {
		rest := explain.Contribution{Column: phrase.Count(len(parts)-top, "other column"), Value: " "}
		for _, part := range parts[top:] {
			rest.Effect += part.Effect
		}
		parts = append(slices.Clone(parts[:top]), rest)
	}
	showContributions(console, parts, "mean of "+phrase.Count(a.BaselineRowCount, "row"), a.Baseline, a.Prediction)
}

// showContributions lists the steps from a baseline to a prediction. Only the last may be out of order.
func showContributions(console *Console, parts []explain.Contribution, baselineLabel string, baseline, prediction float64) {
	largest := max(math.Abs(parts[0].Effect), math.Abs(parts[len(parts)-1].Effect), math.SmallestNonzeroFloat64)
	format := newAlignedFormatter(math.Abs(cmp.Or(parts[0].Effect, prediction)))
	cells := [][]string{{"baseline", baselineLabel, format(baseline)}}
	for _, part := range parts {
		value := cmp.Or(phrase.Truncate(part.Value, maxCellLength), "(missing)")
		cells = append(cells, []string{part.Column, value, addSign(format(part.Effect)), drawSignedBar(part.Effect / largest)})
	}
	console.WriteTable(console.Out, "llrl", append(cells, []string{"prediction", "", format(prediction)}))
}

func addSign(number string) string {
	if strings.HasPrefix(number, "-") {
		return number
	}
	return "+" + number
}

// drawSignedBar draws a fraction, from -1 to 1, to the left or the right of an axis.
func drawSignedBar(fraction float64) string {
	const halfWidth = explainBarWidth / 2
	left := int(math.Round(max(-fraction, 0) * halfWidth))
	return strings.Repeat(" ", halfWidth-left) + strings.Repeat("█", left) + "│" + drawBar(fraction, halfWidth)
}

func showDependence(console *Console, d *explain.Dependence, curves []explain.Curve) {
	cells := [][]string{{d.Column}}
	for _, label := range d.Labels {
		cells = append(cells, []string{label})
	}
	align := "lrl"
	for _, curve := range curves {
		cells[0] = append(cells[0], cmp.Or(curve.Class, curve.Target))
		low, format := slices.Min(curve.Means), newAlignedFormatter(1)
		if curve.Class == "" {
			format = newAlignedFormatter(math.Abs(cmp.Or(curve.Range(), low)))
		}
		for i, mean := range curve.Means {
			cells[i+1] = append(cells[i+1], format(mean))
			if len(curves) == 1 {
				cells[i+1] = append(cells[i+1], "█"+drawBar((mean-low)/curve.Range(), explainBarWidth-1))
			} else {
				align = "lr"
			}
		}
	}
	console.WriteTable(console.Out, align, cells)
	if d.OmittedCount > 0 {
		console.Printf("  and %s", phrase.Count(d.OmittedCount, "rarer value"))
	}
}

func showSaliency(console *Console, s *explain.Saliency) {
	marks := []string{"==", "--", "- ", "· ", "░░", "▒▒", "██"}
	for _, row := range s.NormalizeEffects() {
		var line strings.Builder
		for _, strength := range row {
			line.WriteString(marks[3+int(math.Round(3*strength))])
		}
		console.Printf("  %s", strings.TrimRight(line.String(), " "))
	}
	console.Printf("  ░ ▒ █ raise the prediction; - and = lower it")
}
