package lamina_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/configfile"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
	_ "github.com/lamina/lamina/table/images"
)

// The files under testdata/v* were written by released versions. They are never
// regenerated: every later version must open them and give the same predictions.

// Tolerances for the differences between kernels, after one forward pass and after training.
const (
	predictionTolerance = 1e-5
	trainingTolerance   = 1e-3
)

func listStoredModels(t *testing.T) []string {
	paths := testutil.Must(filepath.Glob("testdata/v*/*.lamina"))
	if len(paths) == 0 {
		t.Fatal("no stored models")
	}
	return paths
}

// assertStoredPredictions compares model's predictions with those in prefix.answers.csv.
func assertStoredPredictions(t *testing.T, model *lamina.Model, prefix string, tolerance float64) {
	t.Helper()
	input := prefix + ".questions.csv"
	if model.Members[0].Encoder.Image != nil {
		input = filepath.Join(filepath.Dir(prefix), "pictures")
	} else if _, err := os.Stat(input); err != nil {
		input = filepath.Join(filepath.Dir(prefix), "questions.csv")
	}
	src := testutil.Must(table.Open(input, table.Options{}))
	defer src.Close()
	var options lamina.PredictOptions
	if bytes.Contains(testutil.Must(os.ReadFile(prefix+".answers.csv")), []byte("_low,")) {
		options.Interval = 0.8
	}
	var out strings.Builder
	testutil.Must(model.WritePredictions(t.Context(), src, &out, "csv", options))
	testutil.AssertCSVClose(t, out.String(), prefix+".answers.csv", tolerance)
}

// splitModelFile returns the JSON sections and the tensor bytes of a model file.
func splitModelFile(t *testing.T, file []byte) (sections map[string]string, tensors []byte) {
	t.Helper()
	headerEnd := 8 + binary.LittleEndian.Uint64(file)
	var header struct {
		Metadata map[string]string `json:"__metadata__"`
	}
	testutil.NoError(t, json.Unmarshal(file[8:headerEnd], &header))
	for _, key := range []string{"format", "version", "id"} {
		delete(header.Metadata, key)
	}
	return header.Metadata, file[headerEnd:]
}

func saveAndSplitModel(t *testing.T, model *lamina.Model) (sections map[string]string, tensors []byte) {
	t.Helper()
	var file bytes.Buffer
	testutil.Must(model.WriteTo(&file))
	return splitModelFile(t, file.Bytes())
}

func TestStoredModelsKeepTheirPredictions(t *testing.T) {
	for _, path := range listStoredModels(t) {
		assertStoredPredictions(t, testutil.Must(lamina.LoadFile(path)), strings.TrimSuffix(path, ".lamina"), predictionTolerance)
	}
}

// A field that loading ignores, or that saving spells differently, changes its section.
func TestStoredModelsRoundTrip(t *testing.T) {
	for _, path := range listStoredModels(t) {
		expectedSections, expectedTensors := splitModelFile(t, testutil.Must(os.ReadFile(path)))
		sections, tensors := saveAndSplitModel(t, testutil.Must(lamina.LoadFile(path)))
		for name, expected := range expectedSections {
			if sections[name] != expected {
				t.Errorf("%s, section %s: got\n%s\nexpected\n%s", path, name, sections[name], expected)
			}
		}
		if !bytes.Equal(tensors, expectedTensors) {
			t.Errorf("%s: the tensors changed", path)
		}
	}
}

// resumeStoredCheckpoint trains from a copy of prefix.checkpoint, and also returns the first progress report.
func resumeStoredCheckpoint(t *testing.T, prefix string) (model *lamina.Model, first lamina.Progress) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "checkpoint")
	testutil.NoError(t, os.WriteFile(path, testutil.Must(os.ReadFile(prefix+".checkpoint")), 0o600))
	src := testutil.Must(table.Open(filepath.Join(filepath.Dir(prefix), "rows.csv"), table.Options{}))
	defer src.Close()
	model, _, err := lamina.Train(t.Context(), src, testutil.Must(configfile.Load(prefix+".yaml")), lamina.Options{
		Checkpoint: path, Resume: true, Threads: 1, Progress: func(p lamina.Progress) {
			if first.Member == 0 {
				first = p
			}
		},
	})
	testutil.NoError(t, err)
	return model, first
}

// Training is deterministic, so only the first progress report tells resuming from restarting.
func TestStoredCheckpointsResume(t *testing.T) {
	for _, c := range []struct {
		prefix           string
		member, minEpoch int
	}{{"testdata/v1/run", 2, 0}, {"testdata/v1/auto", 4, 6}} {
		model, first := resumeStoredCheckpoint(t, c.prefix)
		if first.Member != c.member || first.Epoch < c.minEpoch {
			t.Errorf("%s: resumed at %+v, expected member %d at epoch %d or later", c.prefix, first, c.member, c.minEpoch)
		}
		assertStoredPredictions(t, model, c.prefix, trainingTolerance)
	}
}

// Gob decodes a renamed field as zero with no error. auto.lamina is the model that version 1
// resumed from auto.checkpoint, so such a field shows as a difference from it.
func TestStoredCheckpointKeepsEveryField(t *testing.T) {
	model, _ := resumeStoredCheckpoint(t, "testdata/v1/auto")
	sections, _ := saveAndSplitModel(t, model)
	expectedSections, _ := splitModelFile(t, testutil.Must(os.ReadFile("testdata/v1/auto.lamina")))
	for name, expected := range expectedSections {
		testutil.AssertJSONClose(t, name, []byte(sections[name]), []byte(expected), trainingTolerance)
	}
	const finishedMemberCount = 3
	for i, expected := range testutil.Must(lamina.LoadFile("testdata/v1/auto.lamina")).Members {
		tolerance := 10 * trainingTolerance
		if i < finishedMemberCount {
			tolerance = 0
		}
		testutil.AssertJSONClose(t, fmt.Sprintf("parameters of member %d", i),
			testutil.Must(json.Marshal(model.Members[i].Network.Params)), testutil.Must(json.Marshal(expected.Network.Params)), tolerance)
	}
}
