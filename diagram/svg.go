package diagram

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/lamina/lamina"
)

// Sizes in pixels.
const (
	margin      = 24
	headerSpace = 92
	rowPitch    = 58
	nodeHeight  = 38
	lineSpace   = 18
	linkSpace   = 110
	labelHeight = 16
	labelPitch  = 19
	labelGap    = 26
)

// Every rule is scoped to the drawing, so that it can be inlined in a page.
const styles = `
.lamina-net { font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; }
.lamina-net text { fill: #1f2328; text-anchor: middle; }
.lamina-net .paper, .lamina-net .tag { fill: #ffffff; }
.lamina-net .title { font-size: 16px; font-weight: 600; text-anchor: start; }
.lamina-net .name { font-weight: 600; }
.lamina-net .detail, .lamina-net .key { font-size: 11px; fill: #59636e; }
.lamina-net .key { text-anchor: start; }
.lamina-net .weight { font-size: 11px; }
.lamina-net .node { fill: #f3f5f8; stroke: #818b98; }
.lamina-net .positive { stroke: ` + positiveColor + `; }
.lamina-net .negative { stroke: ` + negativeColor + `; }
.lamina-net line.negative { stroke-dasharray: 7 4; }
@media (prefers-color-scheme: dark) {
  .lamina-net text { fill: #e6edf3; }
  .lamina-net .paper, .lamina-net .tag { fill: #0d1117; }
  .lamina-net .detail, .lamina-net .key { fill: #a2abb7; }
  .lamina-net .node { fill: #1c232d; stroke: #768290; }
}
`

// SVG writes the network as one svg element, with no script, id or outside resource. It
// follows the viewer's light or dark scheme, and pointing at a link shows its weight.
func SVG(w io.Writer, d *lamina.Description, o Options) error {
	const truncatedNodeCount = 8
	g, err := newGraph(d, o, truncatedNodeCount)
	if err != nil {
		return err
	}
	c := layOutGraph(g)
	c.writeLine(`<svg xmlns="http://www.w3.org/2000/svg" class="lamina-net" role="img" aria-label="%s" width="%.0f" height="%.0f" viewBox="0 0 %.0[2]f %.0[3]f">`, g.title, c.width, c.height)
	c.writeLine(`<style>%s</style>`, styles)
	c.writeLine(`<rect class="paper" width="%.0f" height="%.0f" rx="8"/>`, c.width, c.height)
	c.drawText("title", point{margin, margin + 10}, g.title)
	for i := range g.columns {
		c.drawLinks(i)
	}
	for i := range g.columns {
		c.drawNodes(i)
	}
	c.drawLegend()
	c.writeLine(`</svg>`)
	_, err = io.WriteString(w, c.out.String())
	return err
}

type point struct{ x, y float64 }

// canvas is a graph with coordinates for its columns.
type canvas struct {
	*graph
	centers, widths []float64 // of each column
	pitches         []float64 // from one of its nodes to the next
	contentHeight   float64   // the height that the nodes share
	width, height   float64
	out             strings.Builder
}

func (c *column) rowCount() float64 { return float64(len(c.nodes) + min(c.omittedCount, 1)) }

func layOutGraph(g *graph) *canvas {
	const legendWidth = 400
	c, x := &canvas{graph: g}, float64(margin)
	for i, column := range g.columns {
		pixelWidth := max(64, estimateTextWidth(column.detail, 11))
		for _, node := range column.nodes {
			for k, line := range node.formatLines() {
				pixelWidth = max(pixelWidth, estimateTextWidth(line, []float64{14, 11}[k])+22)
			}
		}
		pitch := float64(rowPitch)
		if i > 0 {
			x += linkSpace
		}
		if column.labeled {
			x, pitch = x+column.labelWidth()+labelGap, max(pitch, (slices.Max(column.countFanIns())+1)*labelPitch)
		}
		c.centers, c.widths = append(c.centers, x+pixelWidth/2), append(c.widths, pixelWidth)
		x, c.contentHeight, c.pitches = x+pixelWidth, max(c.contentHeight, column.rowCount()*pitch), append(c.pitches, pitch)
	}
	for i, column := range g.columns { // Short columns spread out a little.
		c.pitches[i] = max(c.pitches[i], min(c.contentHeight/column.rowCount(), 2*rowPitch))
	}
	c.width = max(x, legendWidth) + margin
	c.height = headerSpace + c.contentHeight + lineSpace*float64(1+len(g.describeOmissions())) + margin
	return c
}

// estimateTextWidth returns an upper estimate, as the viewer chooses the font.
func estimateTextWidth(text string, size float64) (pixels float64) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth || strings.ContainsRune("MWmw@%…", r):
			pixels += size
		case r >= 'A' && r <= 'Z' || r > 127:
			pixels += 0.75 * size
		default:
			pixels += 0.62 * size
		}
	}
	return pixels
}

func (c *canvas) writeLine(format string, args ...any) { fmt.Fprintf(&c.out, format+"\n", args...) }

func (c *canvas) drawText(class string, at point, text string) {
	c.writeLine(`<text class="%s" x="%.1f" y="%.1f">%s</text>`, class, at.x, at.y, escapeXML(text))
}

func escapeXML(text string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(text)) // A Builder never fails.
	return out.String()
}

func (c *canvas) getNodeCenter(column, row int) point {
	return point{c.centers[column], headerSpace + c.contentHeight/2 + (float64(row)-(c.columns[column].rowCount()-1)/2)*c.pitches[column]}
}

func (c *canvas) drawNodes(i int) {
	column := &c.columns[i]
	c.drawText("name", point{c.centers[i], headerSpace - 24}, column.title)
	c.drawText("detail", point{c.centers[i], headerSpace - 9}, column.detail)
	corner := nodeHeight / 2
	if i == 0 {
		corner = 4
	}
	for n, node := range column.nodes {
		at, lines := c.getNodeCenter(i, n), node.formatLines()
		c.writeLine(`<g><title>%s</title><rect class="node" x="%.1f" y="%.1f" width="%.1f" height="%d" rx="%d"/>`,
			escapeXML(node.fullName()), at.x-c.widths[i]/2, at.y-nodeHeight/2, c.widths[i], nodeHeight, corner)
		if at.y += 4.5; len(lines) > 1 {
			c.drawText("detail", point{at.x, at.y + 7}, lines[1])
			at.y -= 7
		}
		c.drawText("name", at, lines[0])
		c.writeLine(`</g>`)
	}
	if column.omittedCount > 0 {
		c.drawText("detail", c.getNodeCenter(i, len(column.nodes)), fmt.Sprintf("and %d more", column.omittedCount))
	}
}

func signClass(weight float64) string {
	if weight < 0 {
		return "negative"
	}
	return "positive"
}

// drawLinks draws the links into a column. Weight labels are stacked in front of each
// neuron, so that each label belongs to one link.
func (c *canvas) drawLinks(i int) {
	column := &c.columns[i]
	fanIns, drawn := column.countFanIns(), make([]float64, len(column.nodes))
	for _, l := range column.links {
		from, to := c.getNodeCenter(i-1, l.from), c.getNodeCenter(i, l.to)
		from.x, to.x = from.x+c.widths[i-1]/2, to.x-c.widths[i]/2
		c.writeLine(`<g><title>%s</title>`, escapeXML(c.columns[i-1].nodes[l.from].fullName()+" to "+column.nodes[l.to].fullName()+": "+l.label()))
		if column.labeled {
			pixelWidth := column.labelWidth()
			tag := point{to.x - labelGap - pixelWidth, to.y + (drawn[l.to]-(fanIns[l.to]-1)/2)*labelPitch}
			c.drawLine(l, from, tag, 1)
			c.drawLine(l, point{tag.x + pixelWidth, tag.y}, to, 1)
			c.writeLine(`<rect class="tag %s" x="%.1f" y="%.1f" width="%.1f" height="%d" rx="4"/>`, signClass(l.weight), tag.x, tag.y-labelHeight/2, pixelWidth, labelHeight)
			c.drawText("weight", point{tag.x + pixelWidth/2, tag.y + 4}, l.label())
			drawn[l.to]++
		} else {
			c.drawLine(l, from, to, 0.15+0.75*l.relativeMagnitude) // Small weights fade.
		}
		c.writeLine(`</g>`)
	}
}

func (c *canvas) drawLine(l link, from, to point, opacity float64) {
	c.writeLine(`<line class="%s" x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke-width="%.2f" opacity="%.2f"/>`,
		signClass(l.weight), from.x, from.y, to.x, to.y, l.width(), opacity)
}

// countFanIns counts the links into each node.
func (c *column) countFanIns() []float64 {
	counts := make([]float64, len(c.nodes))
	for _, l := range c.links {
		counts[l.to]++
	}
	return counts
}

func (c *column) labelWidth() (pixelWidth float64) {
	for _, l := range c.links {
		pixelWidth = max(pixelWidth, estimateTextWidth(l.label(), 11)+8)
	}
	return pixelWidth
}

func (c *canvas) drawLegend() {
	at := point{margin, headerSpace + c.contentHeight + lineSpace}
	for i, weight := range []float64{1, -1} {
		x := at.x + 140*float64(i)
		c.drawLine(link{weight: weight, relativeMagnitude: 0.6}, point{x, at.y - 4}, point{x + 29, at.y - 4}, 1)
		c.drawText("key", point{x + 36, at.y}, signClass(weight)+" weight")
	}
	c.drawText("key", point{at.x + 284, at.y}, "thicker is larger")
	for _, omission := range c.describeOmissions() {
		at.y += lineSpace
		c.drawText("key", at, omission)
	}
}
