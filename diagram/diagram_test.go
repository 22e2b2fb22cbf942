package diagram_test

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/diagram"
)

type writeFunc func(io.Writer, *lamina.Description, diagram.Options) error

func drawNetwork(t *testing.T, write writeFunc, inputs []string, s lamina.Settings) (string, error) {
	t.Helper()
	model, err := lamina.Build(lamina.Config{Inputs: inputs, Targets: []string{"y"}, Settings: s})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = write(&out, &model.Description, diagram.Options{})
	return out.String(), err
}

// parseSVG returns the text in each kind of element of an SVG, which must be well formed.
func parseSVG(t *testing.T, svg string) map[string][]string {
	t.Helper()
	texts, open := map[string][]string{}, ""
	for decoder := xml.NewDecoder(strings.NewReader(svg)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return texts
		}
		if err != nil || strings.Contains(svg, "%!") || strings.Contains(svg, "NaN") {
			t.Fatalf("%v in\n%s", err, svg)
		}
		switch token := token.(type) {
		case xml.StartElement:
			open = token.Name.Local
			texts[open] = append(texts[open], "")
		case xml.CharData:
			if open != "" {
				texts[open][len(texts[open])-1] += string(token)
			}
		case xml.EndElement:
			open = ""
		}
	}
}

var sparse = lamina.Settings{Layers: []lamina.Layer{
	{Neurons: []lamina.Neuron{{Name: "p", Reads: []string{"b"}, Weights: []float32{-2}, Bias: new(float32(0.5))}, {Name: "q", Weights: []float32{0, 1.25}}}},
	{Weights: [][]float32{{0, 0}}},
}}

func TestOnlyPresentLinksAreDrawn(t *testing.T) {
	svg, _ := drawNetwork(t, diagram.SVG, []string{"a", "b"}, sparse)
	texts := parseSVG(t, svg)
	links := slices.DeleteFunc(texts["title"], func(title string) bool { return !strings.Contains(title, " to ") })
	if expected := []string{"b to p: -2", "a to q: 0", "b to q: 1.25", "p to y: 0", "q to y: 0"}; !slices.Equal(links, expected) || !slices.Contains(texts["text"], "bias 0.5") {
		t.Errorf("the links are %q, expected %q; the text is %q", links, expected, texts["text"])
	}
	mermaid, _ := drawNetwork(t, diagram.Mermaid, []string{"a", "b"}, sparse)
	if !strings.Contains(mermaid, `n0_1 -.->|"-2"| n1_0`) || !strings.Contains(mermaid, `n0_1 -->|"1.25"| n1_1`) || strings.Count(mermaid, "->") != 5 {
		t.Error(mermaid)
	}
}

func TestNamesAreEscaped(t *testing.T) {
	names := []string{"</text><script>", `a"]) --> b`, "x\x00\ny\u202e", "%%{init}%% `m` &lt;", "价格\uffff", strings.Repeat("long", 50)}
	svg, _ := drawNetwork(t, diagram.SVG, names, lamina.Settings{Hidden: lamina.Widths{}})
	if texts := parseSVG(t, svg); texts["script"] != nil || !slices.Contains(texts["text"], names[0]) || !slices.Contains(texts["title"], names[5]) {
		t.Error(svg)
	}
	mermaid, _ := drawNetwork(t, diagram.Mermaid, names, lamina.Settings{Hidden: lamina.Widths{}})
	if nodes := regexp.MustCompile(`(?m)^    n0_\d\["([\pL\d ,=…-]|#\d+;)+"\]$`).FindAllString(mermaid, -1); len(nodes) != len(names) {
		t.Error(mermaid)
	}
}

func TestWideLayersKeepLargestWeights(t *testing.T) {
	inputs, weights := make([]string, 1000), make([]float32, 1000)
	for i := range inputs {
		inputs[i] = fmt.Sprint("c", i)
	}
	weights[777] = -3
	s := lamina.Settings{Layers: []lamina.Layer{{Weights: [][]float32{weights}}, {Width: 300}, {Width: 1}}}
	for more, write := range map[string]writeFunc{"and 992 more": diagram.SVG, "and 997 more": diagram.Mermaid} {
		if text, err := drawNetwork(t, write, inputs, s); err != nil || !strings.Contains(text, "c777") || !strings.Contains(text, more) || len(text) > 20_000 {
			t.Errorf("%v:\n%s", err, text)
		}
	}
}

func TestMermaidRejectsTooManyLinks(t *testing.T) {
	if text, err := drawNetwork(t, diagram.Mermaid, []string{"a"}, lamina.Settings{Hidden: lamina.Widths{12, 12, 12, 12, 12}}); err == nil || text != "" {
		t.Errorf("got %v and %d bytes", err, len(text))
	}
}
