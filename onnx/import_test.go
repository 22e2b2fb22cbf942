package onnx

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/testutil"
	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
	"github.com/lamina/lamina/table"
)

func readTestFile(t testing.TB, path ...string) []byte {
	data, err := os.ReadFile(filepath.Join(path...))
	testutil.NoError(t, err)
	return data
}

// predictRows returns each row's numbers, or its probabilities in the order of classes.
func predictRows(model *lamina.Model, rows [][]float64, classes []string) [][]float64 {
	return mapSlice(rows, func(row []float64) []float64 {
		block := model.Schema.NewBlock(1)
		copy(block.Numbers, row)
		values := model.NewPredictor().PredictBlock(block)
		if classes == nil {
			return values
		}
		return mapSlice(classes, func(class string) float64 { return values[slices.Index(model.Heads[0].Classes, class)] })
	})
}

func assertClose(t *testing.T, actual, expected [][]float64) {
	t.Helper()
	a, b, maxError := slices.Concat(actual...), slices.Concat(expected...), 0.0
	for i := range min(len(a), len(b)) {
		maxError = max(maxError, math.Abs(a[i]-b[i])/max(1, math.Abs(b[i])))
	}
	if t.Logf("maximum error %.1e", maxError); len(a) != len(b) || !(maxError <= 1e-5) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
}

func TestImportMatchesItsSourceAndContinuesTraining(t *testing.T) {
	var fixtures struct {
		Rows  [][]float64
		Cases map[string]struct {
			Predictions [][]float64
			Classes     []string
		}
	}
	testutil.NoError(t, json.Unmarshal(readTestFile(t, "testdata/import/cases.json"), &fixtures))
	for name, c := range fixtures.Cases {
		t.Run(name, func(t *testing.T) {
			model, err := ImportFile("testdata/import/"+name+".onnx", Options{})
			testutil.NoError(t, err)
			var saved bytes.Buffer
			_, err = model.WriteTo(&saved)
			testutil.NoError(t, err)
			model, err = lamina.Load(&saved)
			testutil.NoError(t, err)
			assertClose(t, predictRows(model, fixtures.Rows, c.Classes), c.Predictions)
			testutil.NoError(t, Export(io.Discard, model))

			rows := mapSlice(fixtures.Rows, func(row []float64) []any {
				cells := mapSlice(row, func(v float64) any { return v })
				for _, head := range model.Heads {
					cells = append(cells, append(slices.Clone(head.Classes), "3.5")[0])
				}
				return cells
			})
			src, err := table.FromRows("rows", append(model.InputColumns(), model.Targets()...), rows)
			testutil.NoError(t, err)
			trained, _, err := model.Continue(t.Context(), src, lamina.Config{Settings: lamina.Settings{Epochs: new(5)}}, lamina.Options{Threads: 1})
			testutil.NoError(t, err)
			if slices.Equal(trained.Members[0].Network.Params, model.Members[0].Network.Params) {
				t.Error("training changed no weight")
			}
		})
	}
}

func TestImportedPipelinesMatchONNXRuntime(t *testing.T) {
	var cases map[string]struct {
		Rows    [][]any
		Outputs [][]float64
		Classes []string
		Options Options
	}
	testutil.NoError(t, json.Unmarshal(readTestFile(t, "testdata/pipelines/cases.json"), &cases))
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			model, err := ImportFile("testdata/pipelines/"+name+".onnx", c.Options)
			testutil.NoError(t, err)
			var actual [][]float64
			for _, row := range c.Rows {
				block := model.Schema.NewBlock(1)
				for i, column := range model.Schema.Inputs() {
					if pixels, isImage := row[i].([]any); isImage {
						copy(block.Pixels, mapSlice(pixels, func(v any) byte { return byte(v.(float64)) }))
					} else {
						testutil.NoError(t, model.Schema.Set(block, 0, column, row[i], nil))
					}
				}
				values := model.NewPredictor().PredictBlock(block)
				if c.Classes != nil {
					values = mapSlice(c.Classes, func(class string) float64 { return values[slices.Index(model.Heads[0].Classes, class)] })
				} else if model.Heads[0].Classes != nil { // The graph outputs only each target's positive class.
					values = mathx.Strided(values, 1, 2)
				}
				actual = append(actual, values)
			}
			assertClose(t, actual, c.Outputs)
			testutil.NoError(t, Export(io.Discard, model))
		})
	}
}

func TestImportedOneHotPipelineContinuesTraining(t *testing.T) {
	model := testutil.Must(ImportFile("testdata/pipelines/one_hot.onnx", Options{}))
	if kinds := mapSlice(model.Schema.Inputs(), func(c *features.Column) string { return c.Name + ":" + string(c.Kind) }); strings.Join(kinds, " ") !=
		"size:number city:category floor:category age:number pet:category" {
		t.Errorf("the inputs are %v", kinds)
	}
	rows := slices.Repeat([][]any{{50, "Oslo", 1, 0.5, "no", "low"}, {40, "Bern", 10, -1, nil, "high"}}, 20)
	src := testutil.Must(table.FromRows("rows", append(model.InputColumns(), "y"), rows))
	trained, _, err := model.Continue(t.Context(), src, lamina.Config{Settings: lamina.Settings{Epochs: new(5)}}, lamina.Options{Threads: 1})
	testutil.NoError(t, err)
	if slices.Equal(trained.Members[0].Network.Params, model.Members[0].Network.Params) {
		t.Error("training changed no weight")
	}
}

func TestDroppedCategoryIsStillALevel(t *testing.T) {
	model := testutil.Must(ImportFile("testdata/pipelines/one_hot_imputed.onnx", Options{}))
	if levels := model.Schema.Column("city").Levels; !slices.Equal(levels, []string{"Bern", "Oslo", "São Paulo"}) {
		t.Errorf("the levels are %q", levels)
	}
}

func TestImageOptions(t *testing.T) {
	const path = "testdata/pipelines/image_gray.onnx"
	if model := testutil.Must(ImportFile(path, Options{Image: ImageOptions{Disabled: true}})); len(model.InputColumns()) != 20 {
		t.Errorf("the inputs are %v", model.InputColumns())
	}
	for expected, image := range map[string]ImageOptions{
		"20 inputs": {Shape: [3]int{5, 5, 1}}, "has 1 channel": {Mean: []float64{1, 2}}, "must be positive": {Std: []float64{0}},
	} {
		if _, err := ImportFile(path, Options{Image: image}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an error with %q", err, expected)
		}
	}
}

func TestImportMatchesONNXsOwnCases(t *testing.T) {
	if os.Getenv("LAMINA_TESTDATA") == "" {
		t.Skip("LAMINA_TESTDATA is not set")
	}
	for _, name := range []string{"pytorch-converted/test_Linear", "pytorch-converted/test_Linear_no_bias", "node/test_relu", "node/test_tanh"} {
		directory := filepath.Join(os.Getenv("LAMINA_TESTDATA"), "formats/onnx", name)
		rows := func(file string) [][]float64 {
			stored := &pb.TensorProto{}
			testutil.NoError(t, proto.Unmarshal(readTestFile(t, directory, "test_data_set_0", file), stored))
			values, err := (&importer{budget: baseBudget}).decodeTensor(stored)
			testutil.NoError(t, err)
			return slices.Collect(slices.Chunk(values.numbers, elementCount(values.shape[1:])))
		}
		model, err := ImportFile(filepath.Join(directory, "model.onnx"), Options{})
		testutil.NoError(t, err)
		assertClose(t, predictRows(model, rows("input_0.pb"), nil), rows("output_0.pb"))
	}
}

// buildGraphFile returns a file whose graph has two input features and the output of build.
func buildGraphFile(t testing.TB, build func(g *graph, x, weights string) string) []byte {
	g := newGraph()
	g.Input = append(g.Input, newValueInfo("x", "", pb.TensorProto_FLOAT, 2))
	g.Output = append(g.Output, newValueInfo(build(g, "x", constant(g, []float32{1, 2, 3, 5}, 2, 2)), "", pb.TensorProto_FLOAT, 2))
	data, err := proto.Marshal(&pb.ModelProto{Graph: &g.GraphProto})
	testutil.NoError(t, err)
	return data
}

func addMatMul(g *graph, x, weights string) string { return g.op("MatMul", x, weights) }

func TestClassesTurnLogitsIntoProbabilities(t *testing.T) {
	model, err := Import(bytes.NewReader(buildGraphFile(t, addMatMul)), Options{Classes: []string{"yes", "no"}})
	testutil.NoError(t, err)
	assertClose(t, predictRows(model, [][]float64{{1, 0}}, []string{"yes", "no"}), [][]float64{{sigmoid(-1), sigmoid(1)}})
}

func TestImportNamesUnsupportedConstructs(t *testing.T) {
	for expected, build := range map[string]func(g *graph, x, w string) string{
		"uses Conv, LSTM": func(g *graph, x, w string) string { return g.op("LSTM", g.op("Conv", x, w)) },
		"two branches":    func(g *graph, x, w string) string { return g.op("Add", x, addMatMul(g, x, w)) },
		"made by Clip":    func(g *graph, x, _ string) string { return g.op("Clip", x, scalar(g, 0.0), scalar(g, 6.0)) },
		"Softmax before":  func(g *graph, x, w string) string { return addMatMul(g, g.op("Softmax", x), w) },
		"along axis 0":    func(g *graph, x, _ string) string { return g.opWithAttribute("Softmax", axis(0), x) },
		"do not fit":      func(g *graph, x, _ string) string { return addMatMul(g, x, constant(g, []float32{1, 2, 3}, 3, 1)) },
		"as a number":     func(g *graph, x, w string) string { return addMatMul(g, g.cast(x, pb.TensorProto_INT64), w) },
		"far more":        func(g *graph, x, _ string) string { return addMatMul(g, x, constant(g, []float32{1}, 1<<30, 1<<30)) },
		"not a finite": func(g *graph, x, _ string) string {
			return addMatMul(g, x, constant(g, []float64{1, math.NaN()}, 2, 1))
		},
	} {
		if _, err := Import(bytes.NewReader(buildGraphFile(t, build)), Options{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an error with %q", err, expected)
		}
	}
}

func TestExternalDataStaysInTheModelDirectory(t *testing.T) {
	outer := t.TempDir()
	directory := filepath.Join(outer, "model")
	testutil.NoError(t, os.Mkdir(directory, 0o755))
	weights := newTensor([]float32{9, 1, 2, 3, 5}).RawData
	testutil.NoError(t, os.WriteFile(filepath.Join(outer, "outside"), weights, 0o644))
	testutil.NoError(t, os.WriteFile(filepath.Join(directory, "inside"), weights, 0o644))
	_ = os.Symlink("../outside", filepath.Join(directory, "link")) // Without links, the name is merely absent.
	for _, location := range []string{"inside", "../outside", filepath.Join(outer, "outside"), "link", "."} {
		testutil.NoError(t, os.WriteFile(filepath.Join(directory, "net.onnx"), buildGraphFile(t, func(g *graph, x, w string) string {
			stored := g.Initializer[0]
			stored.RawData, stored.DataLocation = nil, pb.TensorProto_EXTERNAL.Enum()
			stored.ExternalData = []*pb.StringStringEntryProto{{Key: new("location"), Value: &location}, {Key: new("offset"), Value: new("4")}}
			return addMatMul(g, x, w)
		}), 0o644))
		model, err := ImportFile(filepath.Join(directory, "net.onnx"), Options{})
		if (err == nil) != (location == "inside") {
			t.Errorf("weights in %q: %v", location, err)
		} else if err == nil {
			assertClose(t, predictRows(model, [][]float64{{1, 1}}, nil), [][]float64{{4, 7}})
		}
	}
}

func FuzzImport(f *testing.F) {
	paths, err := filepath.Glob("testdata/*/*.onnx")
	testutil.NoError(f, err)
	for _, path := range paths {
		f.Add(readTestFile(f, path))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if model, err := Import(bytes.NewReader(data), Options{}); err == nil {
			model.NewPredictor().Predict()
			testutil.NoError(t, Export(io.Discard, model))
		}
	})
}
