package report

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"html/template"
	"image"
	"image/png"
	"io"
	"sync"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed style.css
	styleSource string
)

var pageTemplate = sync.OnceValue(func() *template.Template {
	style := func() template.CSS { return template.CSS(styleSource) }
	return template.Must(template.New("page").Funcs(template.FuncMap{"style": style, "findingText": renderFindingText}).Parse(pageSource))
})

// WriteHTML writes the page. The same model, table and options give the same bytes.
func (r *Report) WriteHTML(w io.Writer) error {
	var page bytes.Buffer
	if err := pageTemplate().Execute(&page, &r.page); err != nil {
		return err
	}
	_, err := page.WriteTo(w)
	return err
}

// page and the types below are what page.html shows. Its template escapes all their text.
type page struct {
	Title, Source, ID string
	Facts             []string
	Findings          []Finding
	Targets           []targetPage
	Sections          []section
	Notes             []string
}

type targetPage struct {
	Name, Summary string
	Sections      []section
}

// A section with no tiles or figures is omitted.
type section struct {
	Title, Intro string
	Tiles        []tile
	Figures      []figure
	// Small lays out three figures per row instead of two.
	Small bool
}

type tile struct{ Label, Value, Aside string }

// figure shows one of Chart, Bars, Table, Images, Passages and Drawing.
type figure struct {
	Title, Caption string
	Wide           bool
	Chart          *chart
	Bars           []bar
	Table          *grid
	Images         []imageItem
	Passages       []passage
	Drawing        template.URL
}

// bar is one labeled row of a bar chart.
type bar struct {
	Label, Value string
	Spans        []span
}

// span is an interval of a bar's track, in percent, drawn in the style that Class names.
type span struct {
	Class       string
	Left, Width string
}

type grid struct {
	Class string
	Head  []cell
	Rows  [][]cell
}

// cell is a heading if it is the first of its row. Shade, from 0 to 1, tints it.
type cell struct {
	Text, Class string
	Shade       string
}

// passage is a text in which the segments that have a Class are highlighted.
type passage struct {
	Title, Caption string
	Segments       []cell
}

type imageItem struct {
	Source         template.URL
	Title, Caption string
}

func dataURL(mediaType string, data []byte) template.URL {
	return template.URL("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(data))
}

func pngURL(img image.Image) template.URL {
	var data bytes.Buffer
	_ = png.Encode(&data, img) // It fails only for an empty image or a failing writer.
	return dataURL("image/png", data.Bytes())
}
