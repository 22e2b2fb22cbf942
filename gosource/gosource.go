// Package gosource writes a model as one Go file that needs only the standard library.
package gosource

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"fmt"
	"go/format"
	"go/token"
	"io"
	"slices"
	"strings"
	"text/template"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/gosource/internal/engine"
	"github.com/lamina/lamina/internal/deploy"
	"github.com/lamina/lamina/postprocess"
)

//go:embed model.go.tmpl
var templateText string

// templateData fills the template. Its strings are Go code.
type templateData struct {
	Package, ID, Pixels          string
	Imports, Engine              []string
	Inputs, Outputs              []string // fields
	Numbers, Texts, OutputValues []string
	Slots, Width                 int
	HasText                      bool
}

// Export writes a formatted package with the types Input and Output and the function
// Predict. The weights are one string, which compiles far faster than literals would.
func Export(w io.Writer, model *lamina.Model, packageName string) error {
	if !IsPackageName(packageName) {
		return fmt.Errorf("%q cannot be the name of a Go package", packageName)
	}
	s := &templateData{Package: packageName, ID: model.ID(), HasText: model.Schema.TextSlotCount() > 0}
	if err := s.addEngine(); err != nil {
		return err
	}
	s.addInputs(model.Schema)
	s.addOutputs(model.Heads)
	var text bytes.Buffer
	if err := template.Must(template.New("").Parse(templateText)).Execute(&text, s); err != nil {
		return err
	}
	code, err := format.Source(text.Bytes())
	if err != nil {
		return err
	}
	const bytesPerLine = 90
	code = append(code, "\nconst weights = `\n"...)
	for line := range slices.Chunk(pack(&model.Description), bytesPerLine) {
		code = append(base64.StdEncoding.AppendEncode(code, line), '\n')
	}
	_, err = w.Write(append(code, "`\n"...))
	return err
}

// IsPackageName reports whether a Go package can have this name.
func IsPackageName(name string) bool { return token.IsIdentifier(name) && name != "_" }

// addEngine joins the engine's files, each of which starts with one block of imports.
func (s *templateData) addEngine() error {
	files := engine.Sources()
	if s.HasText {
		textFiles, err := listTextSources()
		if err != nil {
			return err
		}
		files = append(files, textFiles...)
	}
	for _, file := range files {
		_, file, _ = strings.Cut(file, "import (")
		imports, body, _ := strings.Cut(file, ")")
		s.Imports, s.Engine = append(s.Imports, strings.Fields(imports)...), append(s.Engine, body)
	}
	slices.Sort(s.Imports)
	s.Imports = slices.Compact(s.Imports)
	return nil
}

func (s *templateData) addInputs(schema *features.Schema) {
	names := deploy.NameSet{}
	s.Slots, _, _ = schema.SlotCounts()
	var tokenized []string
	for _, c := range schema.Inputs() {
		name, kind := names.Reserve(toIdentifier(c.Name)), "*float64"
		if c.HasText() {
			tokenized = append(tokenized, "in."+name)
		}
		switch c.Kind {
		case features.Text:
			kind = "string"
		case features.Category:
			kind, s.Texts = "string", append(s.Texts, "in."+name)
		case features.Image:
			kind, s.Pixels = fmt.Sprintf("[%d * %d * %d]byte", c.Shape[0], c.Shape[1], c.Shape[2]), "in."+name+"[:]"
		case features.Date:
			value := "in." + name
			if kind = "time.Time"; c.Reading.IsLocal() {
				value = fmt.Sprintf("localize(%s, %d)", value, c.Reading.UTCOffset)
			}
			bounds := ""
			if c.ClampsTrend() {
				bounds = fmt.Sprintf("%v, %v", c.Min, c.Max)
			}
			s.Numbers = append(s.Numbers, fmt.Sprintf("{\nparts := (&date{%s}).parts(%s)", bounds, value))
			for _, part := range c.Parts {
				index := slices.Index(features.ListDateParts(), part)
				s.Numbers = append(s.Numbers, fmt.Sprintf("numbers = append(numbers, parts[%d])", index))
			}
			s.Numbers = append(s.Numbers, "}")
		case features.Vector:
			kind = fmt.Sprintf("*[%d]float32", c.Length)
			s.Numbers = append(s.Numbers, fmt.Sprintf("if in.%s == nil {\nnumbers = appendMissing(numbers, %d)\n} else {\nnumbers = appendElements(numbers, in.%[1]s[:])\n}", name, c.Length))
		case features.Ignore:
		case features.Number:
			value := "orNaN(in." + name + ")"
			if c.Reading.HasInfinities() {
				value = fmt.Sprintf("replaceInfinity(%s, %v, %v)", value, c.Reading.Infinities[0], c.Reading.Infinities[1])
			}
			s.Numbers = append(s.Numbers, "numbers = append(numbers, "+value+")")
		}
		declaration := declareField(name, kind, c.Name)
		if unit := c.DescribeUnit(); unit != "" {
			declaration += fmt.Sprintf(" // in %q", unit)
		}
		s.Inputs = append(s.Inputs, declaration)
	}
	s.Texts = append(s.Texts, tokenized...)
}

func (s *templateData) addOutputs(heads postprocess.Heads) {
	names := deploy.NameSet{}
	s.Width = heads.Width()
	for _, c := range heads.Columns(postprocess.ColumnOptions{}) {
		name, goType, value := names.Reserve(toIdentifier(c.Name)), "float64", fmt.Sprintf("predictions[%d]", c.Offset+c.Class)
		if c.Kind == postprocess.LabelColumn {
			goType, value = "string", fmt.Sprintf("m.heads[%d].decide(predictions[%d:%d])", c.HeadIndex, c.Offset, c.Offset+c.Head.Width())
		}
		s.Outputs, s.OutputValues = append(s.Outputs, declareField(name, goType, c.Name)), append(s.OutputValues, name+": "+value)
	}
}
