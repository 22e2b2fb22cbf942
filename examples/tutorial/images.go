package main

import (
	"context"
	"encoding/csv"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/configfile"
	"github.com/lamina/lamina/diagram"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/table"
)

func must[T any](value T, err error) T {
	exitOnError(err)
	return value
}

func loadConfig(name string) lamina.Config { return must(configfile.Load("examples/" + name)) }

func train(file string, c lamina.Config) *lamina.Model {
	src := must(table.Open("examples/"+file, table.Options{}))
	defer src.Close()
	model, _, err := lamina.Train(context.Background(), src, c, lamina.Options{})
	exitOnError(err)
	return model
}

func saveImage(name, svg string) {
	exitOnError(os.MkdirAll("docs/images", 0o755))
	exitOnError(os.WriteFile("docs/images/"+name+".svg", []byte(svg), 0o644))
}

func drawImages() {
	for name, model := range map[string]*lamina.Model{
		"xor-by-hand":      must(lamina.Build(loadConfig("xor-by-hand.yaml"))),
		"worked-3-4-1":     must(lamina.Build(loadConfig("worked-3-4-1.yaml"))),
		"houses-sparse":    train("houses.csv", loadConfig("houses-sparse.yaml")),
		"students-4-3-2-1": train("students.csv", loadConfig("students-4-3-2-1.yaml")),
	} {
		var svg strings.Builder
		exitOnError(diagram.SVG(&svg, &model.Description, diagram.Options{}))
		saveImage(name, svg.String())
	}

	var gates, rings, spirals []panel
	for _, gate := range []string{"and", "or", "xor"} {
		c := lamina.Config{Targets: []string{"y"}, Output: lamina.Output{OutputActivation: nn.Step}}
		gates = append(gates, panel{strings.ToUpper(gate), train(gate+".csv", c), gate + ".csv", -0.4, 1.4})
	}
	for _, width := range []int{1, 2, 3} {
		c := loadConfig("plane.yaml").With(lamina.Config{Targets: []string{"inside"}, Settings: lamina.Settings{Hidden: lamina.Widths{width}, Epochs: new(100)}})
		rings = append(rings, panel{"--hidden " + strconv.Itoa(width), train("ring.csv", c), "ring.csv", -5.2, 5.2})
	}
	for _, hidden := range []lamina.Widths{{90}, {12, 12, 12}} {
		c := loadConfig("plane.yaml").With(lamina.Config{Targets: []string{"arm"}, Settings: lamina.Settings{Hidden: hidden, Schedule: fit.Cosine}})
		spirals = append(spirals, panel{"--hidden " + hidden.String(), train("spirals.csv", c), "spirals.csv", -5.2, 5.2})
	}
	saveImage("gates", drawPanels(gates))
	saveImage("ring", drawPanels(rings))
	saveImage("spirals", drawPanels(spirals))
	saveImage("two-lines", drawPanels(newTwoLinePanels()))
}

// newTwoLinePanels shows each hidden neuron alone, and then the network.
func newTwoLinePanels() (panels []panel) {
	full := loadConfig("two-lines.yaml")
	for i, title := range []string{"line1: 2x + 3y + 6", "line2: 5x + 4y + 3"} {
		single := full
		single.Layers = []lamina.Layer{{Activation: nn.Sigmoid, Neurons: full.Layers[0].Neurons[i : i+1]}}
		panels = append(panels, panel{title, must(lamina.Build(single)), "", -12, 12})
	}
	return append(panels, panel{"above: both", must(lamina.Build(full)), "three-points.csv", -12, 12})
}

// panel is a model's prediction across a square of the plane, under the points of a file.
type panel struct {
	title     string
	model     *lamina.Model
	points    string
	low, high float64
}

const side, gap, top = 220, 16, 34

func drawPanels(panels []panel) string {
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="system-ui, sans-serif" font-size="14">
<style>
.paper { fill: #fff } text { fill: #1f2328 } circle { fill: #2b83ce } .point { fill: #d9730d }
@media (prefers-color-scheme: dark) { .paper { fill: #0d1117 } text { fill: #e6edf3 } }
</style>
<rect class="paper" width="100%%" height="100%%" rx="8"/>
`, len(panels)*(side+gap)+gap, top+side+gap)
	for i, p := range panels {
		fmt.Fprintf(&svg, `<g transform="translate(%d %d)"><text x="%d" y="-11" text-anchor="middle">%s</text>`+"\n", gap+i*(side+gap), top, side/2, p.title)
		p.drawRegions(&svg)
		p.drawPoints(&svg)
		svg.WriteString("</g>\n")
	}
	return svg.String() + "</svg>\n"
}

// predictsSecondClass reports whether the model predicts its second class at a point.
func (p *panel) predictsSecondClass(x, y float64) bool {
	columns := p.model.InputColumns()
	prediction := must(p.model.PredictRow(lamina.Row{columns[0]: x, columns[1]: y}))[0]
	return prediction.Label == prediction.Classes[1]
}

// drawRegions shades each class's part of the square, as runs of pixels.
func (p *panel) drawRegions(svg *strings.Builder) {
	at := func(pixel int) float64 { return p.low + (p.high-p.low)*(float64(pixel)+0.5)/side }
	fmt.Fprintf(svg, `<rect width="%d" height="%[1]d" fill="#fbe6d0"/><path fill="#c5dff5" shape-rendering="crispEdges" d="`, side)
	for row := range side {
		for column, start := 0, 0; column <= side; column++ {
			if column < side && p.predictsSecondClass(at(column), at(side-1-row)) {
				continue
			}
			if column > start {
				fmt.Fprintf(svg, "M%d %dh%dv1H%[1]dz", start, row, column-start)
			}
			start = column + 1
		}
	}
	svg.WriteString("\"/>\n")
}

// drawPoints makes the second class discs and the first squares. A point with no label takes the model's.
func (p *panel) drawPoints(svg *strings.Builder) {
	if p.points == "" {
		return
	}
	rows := must(csv.NewReader(strings.NewReader(string(must(os.ReadFile("examples/" + p.points))))).ReadAll())[1:]
	radius := 2.2
	if len(rows) < 10 {
		radius = 6
	}
	for _, row := range rows {
		x, y := must(strconv.ParseFloat(row[0], 64)), must(strconv.ParseFloat(row[1], 64))
		second := p.predictsSecondClass(x, y)
		if len(row) > 2 {
			second = row[2] == p.model.Heads[0].Classes[1]
		}
		if x, y = side*(x-p.low)/(p.high-p.low), side*(p.high-y)/(p.high-p.low); second {
			fmt.Fprintf(svg, `<circle cx="%.0f" cy="%.0f" r="%g"/>`, x, y, radius)
		} else {
			fmt.Fprintf(svg, `<path class="point" d="M%.0f %.0fh%.0fv%.0[3]fh-%.0[3]fz"/>`, x-radius, y-radius, 1.8*radius)
		}
	}
}
