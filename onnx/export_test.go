package onnx

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/deploy/deploytest"
	"github.com/lamina/lamina/internal/testutil"
	pb "github.com/lamina/lamina/onnx/internal/onnxpb"
)

func exportModel(t testing.TB, model *lamina.Model) []byte {
	var file bytes.Buffer
	testutil.NoError(t, Export(&file, model))
	return file.Bytes()
}

func TestExportedNamesMatchPredict(t *testing.T) {
	for _, c := range deploytest.Cases(t) {
		data, file := exportModel(t, c.Model), &pb.ModelProto{}
		if !bytes.Equal(data, exportModel(t, c.Model)) {
			t.Errorf("%s: two exports differ", c.Name)
		}
		testutil.NoError(t, proto.Unmarshal(data, file))
		inputs := c.Model.InputColumns()
		switch c.Name {
		case "only-text":
			inputs = []string{"review_ids", "review_counts"}
		case "text-and-columns": // The members have n-grams of two lengths, and review_ids is a column.
			inputs = strings.Split("size,far from zero,city,city_ids,city_counts,city_ids_2,city_counts_2,pet,sold,review_ids_2,review_counts,review_ids_3,review_counts_2,"+
				"review_ids_ids,review_ids_counts,review_ids_ids_2,review_ids_counts_2", ",")
		}
		if index := slices.Index(inputs, "y_pred"); index >= 0 {
			inputs[index] = "y_pred_3" // y_pred is an output, and y_pred_2 another column.
		}
		if actual := mapSlice(file.Graph.Input, (*pb.ValueInfoProto).GetName); !slices.Equal(actual, inputs) {
			t.Errorf("%s: the inputs are %q, expected %q", c.Name, actual, inputs)
		}
		if actual, expected := mapSlice(file.Graph.Output, (*pb.ValueInfoProto).GetName), c.Model.Columns(lamina.PredictOptions{}); !slices.Equal(actual, expected) {
			t.Errorf("%s: the outputs are %q, expected %q", c.Name, actual, expected)
		}
	}
}

// convertToGraphInputs returns a case's rows as the graph takes them.
func convertToGraphInputs(c *deploytest.Case) [][]any {
	return mapSlice(c.Rows, func(row []any) []any {
		row = slices.Clone(row)
		for i, column := range c.Model.Schema.Inputs() {
			switch cell := row[i].(type) {
			case time.Time:
				seconds := float64(cell.UnixMilli()) / 1000
				if _, offset := cell.Zone(); offset != 0 && column.Reading.IsLocal() {
					seconds += float64(offset - column.Reading.UTCOffset) // the same clock time in the column's zone
				}
				row[i] = seconds
			case []byte:
				row[i] = mapSlice(cell, func(pixel byte) int { return int(pixel) })
			case []float32:
				row[i] = mapSlice(cell, func(element float32) any { return float64(element) })
			case nil:
				if column.Kind == features.Vector {
					row[i] = make([]any, column.Length)
				}
				if column.Kind == features.Category {
					row[i] = ""
				}
			}
		}
		return insertTokens(c.Model, row)
	})
}

// insertTokens adds the padded tokens of each text to a row, and removes the cells of text columns.
func insertTokens(model *lamina.Model, row []any) (cells []any) {
	const paddedLength = 256
	inputs := ListTokenInputs(model)
	for i, column := range model.Schema.Inputs() {
		if column.Kind != features.Text {
			cells = append(cells, row[i])
		}
		for _, in := range inputs {
			if text, _ := row[i].(string); in.Column == column.Name {
				ids, counts := in.Tokenize(text)
				paddedIDs, paddedCounts := slices.Repeat([]any{-1.0}, paddedLength), slices.Repeat([]any{0.0}, paddedLength)
				for k := range ids {
					paddedIDs[k], paddedCounts[k] = float64(ids[k]), float64(counts[k])
				}
				cells = append(cells, paddedIDs, paddedCounts)
			}
		}
	}
	return cells
}

func decodeGraph(t testing.TB, model *lamina.Model) *pb.GraphProto {
	file := &pb.ModelProto{}
	testutil.NoError(t, proto.Unmarshal(exportModel(t, model), file))
	return file.Graph
}

func TestInterpretedExportMatchesPredict(t *testing.T) {
	for _, c := range deploytest.Cases(t) {
		c.AssertMatches(t, interpretGraph(decodeGraph(t, c.Model), convertToGraphInputs(&c)))
	}
}

// runtimeRecord holds ONNX Runtime's outputs for the export of recordedModelPath.
type runtimeRecord struct {
	Rows    [][]any `json:"rows"`
	Outputs [][]any `json:"outputs"`
}

const recordedModelPath, runtimeRecordPath = "testdata/export/ensemble.lamina", "testdata/export/ensemble.json"

var recordRuntime = flag.Bool("record-runtime", false, "rewrite testdata/export with the outputs of ONNX Runtime")

func TestExportMatchesRecordedRuntimeOutputs(t *testing.T) {
	var record runtimeRecord
	testutil.NoError(t, json.Unmarshal(readTestFile(t, runtimeRecordPath), &record))
	model := testutil.Must(lamina.LoadFile(recordedModelPath))
	deploytest.AssertClose(t, "recorded", interpretGraph(decodeGraph(t, model), record.Rows), record.Outputs)
}

func TestRuntimeAgreesWithPredict(t *testing.T) {
	python := exec.Command(deploytest.RequirePython(t), "testdata/run.py")
	cases, directory := deploytest.Cases(t), t.TempDir()
	request := testutil.Must(json.Marshal(mapSlice(cases, func(c deploytest.Case) map[string]any {
		path := filepath.Join(directory, c.Name+".onnx")
		testutil.NoError(t, os.WriteFile(path, exportModel(t, c.Model), 0o644))
		return map[string]any{"path": path, "rows": deploytest.ReplaceInfinities(convertToGraphInputs(&c))}
	})))
	python.Stdin, python.Stderr = bytes.NewReader(request), t.Output()
	var results [][2][][]any
	testutil.NoError(t, json.Unmarshal(testutil.Must(python.Output()), &results))
	for i, c := range cases {
		for _, predictions := range results[i] {
			c.AssertMatches(t, predictions)
		}
		if *recordRuntime && c.Name == "ensemble" {
			const rowCount = 16
			record := testutil.Must(json.Marshal(runtimeRecord{convertToGraphInputs(&c)[:rowCount], results[i][1][:rowCount]}))
			testutil.NoError(t, errors.Join(c.Model.Save(recordedModelPath), os.WriteFile(runtimeRecordPath, append(record, '\n'), 0o644)))
		}
	}
}
