package diagram

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/lamina/lamina"
)

const (
	// maxMermaidLinks is Mermaid's default maxEdges.
	maxMermaidLinks = 500
	// Mermaid routes each link separately, so it has room for few nodes of a wide layer.
	mermaidTruncatedNodeCount = 3
)

// Mermaid writes the network as a flowchart, which GitHub and many editors draw.
func Mermaid(w io.Writer, d *lamina.Description, o Options) error {
	g, err := newGraph(d, o, mermaidTruncatedNodeCount)
	if err != nil {
		return err
	}
	var out strings.Builder
	fmt.Fprintf(&out, "---\ntitle: %s\n---\nflowchart LR\n", g.title)
	for _, omission := range g.describeOmissions() {
		fmt.Fprintf(&out, "  %%%% %s\n", omission)
	}
	total := 0
	for i, c := range g.columns {
		fmt.Fprintf(&out, "  subgraph layer%d [\"%s: %s\"]\n", i, c.title, c.detail)
		for n := range c.nodes {
			lines := c.nodes[n].formatLines()
			for k, line := range lines {
				lines[k] = escapeMermaid(line)
			}
			shape := `(["%s"])`
			if i == 0 {
				shape = `["%s"]`
			}
			fmt.Fprintf(&out, "    n%d_%d"+shape+"\n", i, n, strings.Join(lines, "<br>"))
		}
		if c.omittedCount > 0 {
			fmt.Fprintf(&out, "    more%d[\"and %d more\"]\n", i, c.omittedCount)
		}
		fmt.Fprintf(&out, "  end\n  style layer%d fill:none,stroke:#8888\n", i)
		total += len(c.links)
	}
	if total > maxMermaidLinks {
		return fmt.Errorf("the drawing has %d links and Mermaid draws at most %d; use SVG", total, maxMermaidLinks)
	}
	writeMermaidLinks(&out, g)
	_, err = io.WriteString(w, out.String())
	return err
}

func writeMermaidLinks(out *strings.Builder, g *graph) {
	var styles []string
	for i, c := range g.columns {
		for _, l := range c.links {
			arrow, color, label := "-->", positiveColor, ""
			if l.weight < 0 {
				arrow, color = "-.->", negativeColor
			}
			if c.labeled {
				label = `|"` + l.label() + `"|`
			}
			fmt.Fprintf(out, "  n%d_%d %s%s n%d_%d\n", i-1, l.from, arrow, label, i, l.to)
			styles = append(styles, fmt.Sprintf("  linkStyle %d stroke:%s,stroke-width:%.1fpx\n", len(styles), color, l.width()))
		}
		if i > 0 && c.omittedCount > 0 { // An invisible link keeps the note in its column.
			fmt.Fprintf(out, "  n%d_0 ~~~ more%d\n", i-1, i)
			styles = append(styles, "")
		}
	}
	out.WriteString(strings.Join(styles, ""))
}

// escapeMermaid writes as entity codes all characters that Mermaid, Markdown or HTML might interpret.
func escapeMermaid(text string) string {
	var out strings.Builder
	for i, r := range text {
		// A line that starts like "1. a" or "- a" would be a Markdown list.
		inWord := r == '.' && i+1 < len(text) && text[i+1] != ' ' || r == '-' && i > 0
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" ,=…", r) || inWord {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}
