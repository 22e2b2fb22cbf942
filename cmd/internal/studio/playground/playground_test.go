package playground

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

func newSetup(data string, widths ...int) Setup {
	s := Setup{Data: data, Noise: 5, Train: 70, Sample: 1, Seed: 1, Inputs: []string{"x", "y"}, Optimizer: fit.Adam, Rate: 0.01, Batch: 32, Penalty: "none"}
	for _, width := range widths {
		s.Layers = append(s.Layers, slices.Repeat([]nn.Activation{nn.Tanh}, width))
	}
	return s
}

func startRun(t *testing.T, s Setup, params []float32) *run {
	r := testutil.Must(newRun(s, params))
	t.Cleanup(r.close)
	return r
}

func (r *run) mustAdvance(epochCount int) *frame { return testutil.Must(r.advance(epochCount, true)) }

func TestEveryDatasetIsLearned(t *testing.T) {
	for _, g := range generators {
		r := startRun(t, newSetup(g.name, 8, 8), nil)
		initial := r.mustAdvance(0).Test.Loss
		final := initial
		for i := 0; i < 40 && final > initial/5; i++ {
			final = r.mustAdvance(20).Test.Loss
		}
		if final > initial/5 {
			t.Errorf("%s: test loss fell from %.3f only to %.3f", g.name, initial, final)
		}
	}
}

// The page gives a new first hidden layer this width. Narrower layers often reach a local minimum.
func TestOneHiddenLayerSolvesXOR(t *testing.T) {
	const newLayerWidth = 8
	for seed := range uint64(20) {
		s := newSetup("xor", newLayerWidth)
		s.Seed, s.Sample = seed, seed
		r, accuracy := startRun(t, s, nil), 0.0
		for i := 0; i < 10 && accuracy < 0.98; i++ {
			accuracy = *r.mustAdvance(maxFrameEpochs).Train.Accuracy
		}
		if accuracy < 0.98 {
			t.Errorf("seed %d: training accuracy is %.3f after 1,000 epochs", seed, accuracy)
		}
	}
}

func TestPerceptronSeparatesBlobsButNotXOR(t *testing.T) {
	for data, expected := range map[string]fit.Outcome{"blobs": fit.Separated, "xor": fit.NotSeparated} {
		s := newSetup(data)
		s.Optimizer, s.Noise, s.Train = fit.Perceptron, 0, 20
		r := startRun(t, s, nil)
		f := r.mustAdvance(maxFrameEpochs)
		for i := 0; i < 10 && f.Outcome == fit.Running.String(); i++ {
			f = r.mustAdvance(maxFrameEpochs)
		}
		if f.Outcome != expected.String() || (*f.Train.Accuracy == 1) != (expected == fit.Separated) {
			t.Errorf("%s: outcome %s, accuracy %v", data, f.Outcome, *f.Train.Accuracy)
		}
	}
}

func TestEachTabResumesItsOwnOptimizer(t *testing.T) {
	engine := NewEngine()
	train := func(tabID string, params []float32, epochCount int) []float32 {
		body := testutil.Must(json.Marshal(request{TabID: tabID, Setup: newSetup("moons"), Params: params, EpochCount: epochCount}))
		var f frame
		testutil.NoError(t, json.Unmarshal(testutil.Must(engine.Call("frame", body)), &f))
		return f.Params
	}
	first, expected := train("one", nil, 1), train("two", nil, 3)
	if resumed := train("one", train("one", first, 0), 2); !slices.Equal(resumed, expected) {
		t.Errorf("3 epochs in 3 frames give %v, expected %v", resumed, expected)
	}
	if edited := []float32{1, 2, 3}; !slices.Equal(train("one", edited, 0), edited) {
		t.Error("edited weights were ignored")
	}
}

func TestCutLinkStaysZero(t *testing.T) {
	s := newSetup("circles", 3)
	before := startRun(t, s, nil).mustAdvance(2).Params
	s.Cuts = []Link{{Layer: 0, Neuron: 1, Source: 0}}
	after := startRun(t, s, before).mustAdvance(2).Params
	if before[2] == 0 || after[2] != 0 || after[3] == before[3] {
		t.Errorf("weights %v became %v", before[:6], after[:6])
	}
}

func TestHeatmapsShowEachNeuron(t *testing.T) {
	s := newSetup("blobs", 2)
	s.Layers[0][1] = nn.ReLU
	s.Written = []Weight{{Link{0, 0, 0}, 5}, {Link{0, 0, 1}, 0}, {Link{0, 1, 0}, 0}, {Link{0, 1, 1}, 1}, {Link{0, 1, -1}, -1}}
	heatmaps := startRun(t, s, nil).mustAdvance(0).Neurons[0]
	for i, expected := range [][]byte{{0, 255, 0, 255}, {255, 255, 128, 128}} { // tanh(5x), then relu(y - 1)
		h := heatmaps[i]
		if corners := []byte{h[0], h[neuronResolution-1], h[len(h)-neuronResolution], h[len(h)-1]}; !slices.Equal(corners, expected) {
			t.Errorf("neuron %d has corners %v, expected %v", i+1, corners, expected)
		}
	}
}

func TestTraceWithEveryOptimizerAndTask(t *testing.T) {
	for i, optimizer := range fit.Optimizers {
		s := newSetup([]string{"moons", "three", "surface"}[i%3], 2, 2)
		s.Cuts = []Link{{0, 0, 0}, {0, 0, 1}}
		if optimizer == fit.Perceptron {
			s = newSetup("blobs")
		}
		s.Optimizer, s.Penalty, s.Strength = optimizer, "l2", 0.001
		s.Written = []Weight{{Link{0, len(s.Layers) / 2, 0}, 0.25}}
		result := testutil.Must(s.tracePoint(nil, Point{X: 3.5, Y: 1, Target: 1}))
		if !strings.Contains(fmt.Sprint(result.Forward), "0.875") || !strings.Contains(fmt.Sprint(result.Backward), "new weight") {
			t.Errorf("%s: expected the product 0.25 * 3.5 and then an update, got %v", optimizer, result)
		}
	}
}

func TestInvalidSetupsAreRejected(t *testing.T) {
	for expected, modify := range map[string]func(*Setup){
		"unknown dataset": func(s *Setup) { s.Data = "cats" },
		"train is 101":    func(s *Setup) { s.Train = 101 },
		"inputs":          func(s *Setup) { s.Inputs = []string{"x", "x"} },
		"hidden layers":   func(s *Setup) { *s = newSetup("xor", MaxWidth+1) },
		"layer 1":         func(s *Setup) { s.Layers[0] = nil },
		"no link 0_2_0":   func(s *Setup) { s.Cuts = []Link{{0, 2, 0}} },
		"no link 5_0_0":   func(s *Setup) { s.Written = []Weight{{Link{5, 0, -1}, 1}} },
		"added point":     func(s *Setup) { s.Added = [][3]float64{{0, 0, 2}} },
		"hidden layer":    func(s *Setup) { s.Optimizer = fit.Perceptron },
		"luck":            func(s *Setup) { s.Optimizer = "luck" },
		"0 points":        func(s *Setup) { s.File = &File{} },
	} {
		s := newSetup("xor", 2)
		modify(&s)
		if _, err := newRun(s, nil); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an error with %q", err, expected)
		}
	}
}

func generateTable(header string, rowCount int, formatRow func(u, v float64) string) importRequest {
	text := header + "\n"
	for i := range rowCount {
		text += formatRow(math.Mod(float64(i)*math.Phi, 1), math.Mod(float64(i)*math.Sqrt2, 1)) + "\n"
	}
	return importRequest{Name: "points.csv", Content: []byte(text)}
}

func TestImportChoosesColumnsAndTask(t *testing.T) {
	for expected, table := range map[string]importRequest{
		"X Y Label [0 1]": generateTable("Label,z,Y,X", 50, func(u, v float64) string { return fmt.Sprintf("%.0f,%.3f,%.3f,%.3f", u, u*v, v, u) }),
		"a b kind [k0 k1 k2 k3]": generateTable("kind;a;b;c", 50, func(u, v float64) string {
			return strings.ReplaceAll(fmt.Sprintf("k%.0f;%.2f;%.2f;%.2f", 3*u, u, v, u*v), ".", ",")
		}),
		"c1 c2 c3 []":   generateTable("0.1,0.2,0.3", 50, func(u, v float64) string { return fmt.Sprintf("%.2f,%.2f,%.2f", u, v, u+v) }),
		"a b xor [0 1]": {Name: "xor.csv", Content: []byte("a,b,xor\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n")},
	} {
		file, err := importFile(table)
		if err != nil {
			t.Errorf("%s: %v", expected, err)
		} else if got := fmt.Sprintln(file.X.Name, file.Y.Name, file.Target.Name, file.Classes); got != expected+"\n" {
			t.Errorf("got %s, expected %s", got, expected)
		}
	}
}

func TestImportSamplesAndSkipsRows(t *testing.T) {
	table := generateTable("x,y,z\n,0.5,0.5", MaxFilePoints+100, func(u, v float64) string { return fmt.Sprint(u, ",", v, ",", u*v) })
	file := testutil.Must(importFile(table))
	if notes := strings.Join(file.Notes, " "); len(file.decodePoints()) != MaxFilePoints || !strings.Contains(notes, "Skipped 1 row") || !strings.Contains(notes, "2100 points") {
		t.Errorf("%d points, notes %q", len(file.decodePoints()), notes)
	}
	if _, err := importFile(importRequest{Name: "a.csv", Content: []byte("x,name\n1.5,a\n2.5,b\n0.5,a\n")}); err == nil || !strings.Contains(err.Error(), "1 usable numeric column") {
		t.Errorf("a table with one numeric column gives %v", err)
	}
}

func TestImportSkipsInvalidColumnsAndOmitsSettings(t *testing.T) {
	file := testutil.Must(importFile(generateTable("day,a,b,c", 50, func(u, v float64) string {
		return fmt.Sprintf("01/%02.0f/2019,%.2f,%.2f,%.2f", 1+8*u, u, v, u*v)
	})))
	if notes := strings.Join(file.Notes, " "); file.Target.Name != "c" || !strings.Contains(notes, `"day"`) || strings.Contains(notes, "`") {
		t.Errorf("target %q, notes %q", file.Target.Name, notes)
	}
	body := testutil.Must(json.Marshal(request{Table: importRequest{Name: "a.csv", Content: []byte("x,y,caf\xe9\n1,2,a\n")}}))
	if _, err := NewEngine().Call("import", body); err == nil || !strings.HasSuffix(err.Error(), "; save it as UTF-8") {
		t.Errorf("Windows-1252 text gives %v", err)
	}
}

// The exported model must score the exported points, which are in the file's units, as the page does.
func TestExportedModelMatchesTheFrame(t *testing.T) {
	for task, formatTarget := range map[string]func(u, v float64) string{
		"classification": func(u, v float64) string { return []string{"low", "mid", "high"}[int(1.5*(u+v))] },
		"regression":     func(u, v float64) string { return fmt.Sprintf("%.1f", 500+300*u*v) },
	} {
		s := newSetup("", 4)
		s.File = testutil.Must(importFile(generateTable("a1,depth,result", 200, func(u, v float64) string {
			return fmt.Sprintf("%.1f,%.4f,%s", 1000+90*u, v/10, formatTarget(u, v))
		})))
		s.Train, s.Inputs, s.Cuts = 100, []string{"x", "y", "xy"}, []Link{{0, 1, 2}}
		f := startRun(t, s, nil).mustAdvance(20)
		model := testutil.Must(lamina.Load(bytes.NewReader(testutil.Must(s.exportModel(f.Params)))))
		records := testutil.Must(csv.NewReader(bytes.NewReader(testutil.Must(s.exportPoints()))).ReadAll())
		loss := 0.0
		for _, record := range records[1:] {
			prediction := testutil.Must(model.PredictRow(lamina.Row{"a1": record[0], "depth": record[1], "xy/4": record[2]}))[0]
			if task == "regression" {
				loss += math.Pow((prediction.Value-testutil.Must(strconv.ParseFloat(record[3], 64)))/s.File.Target.Scale, 2) / 200
			} else {
				loss -= math.Log(prediction.Probabilities[slices.Index(prediction.Classes, record[3])]) / 200
			}
		}
		if f.Test != nil || math.Abs(loss-f.Train.Loss) > 1e-4 {
			t.Errorf("%s: the model's loss is %g, expected %g", task, loss, f.Train.Loss)
		}
	}
}
