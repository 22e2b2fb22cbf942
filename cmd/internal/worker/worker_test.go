package worker

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
)

func TestRequestsOverAPipe(t *testing.T) {
	requestReader, requestWriter := io.Pipe()
	responseReader, responseWriter := io.Pipe()
	done := make(chan error)
	go func() { done <- Serve(t.Context(), requestReader, responseWriter) }()
	call := func(header fields, numbers ...float64) (response fields, payload []byte) {
		testutil.NoError(t, writeFrame(bufio.NewWriter(requestWriter), "", header, testutil.Must(binary.Append(nil, binary.LittleEndian, numbers))))
		for response == nil || response["type"] == "progress" {
			sizes := testutil.Must(io.ReadAll(io.LimitReader(responseReader, 12)))
			testutil.NoError(t, json.Unmarshal(testutil.Must(io.ReadAll(io.LimitReader(responseReader, int64(binary.LittleEndian.Uint32(sizes))))), &response))
			payload = testutil.Must(io.ReadAll(io.LimitReader(responseReader, int64(binary.LittleEndian.Uint64(sizes[4:])))))
		}
		return response, payload
	}

	trained, _ := call(fields{
		"operation": "train", "rows": 3, "columns": []column{{Name: "x"}, {Name: "y"}}, "config": fields{"targets": "y", "hidden": "none"},
	}, 0.5, 1.5, 3, 2, 4, 7)
	_, payload := call(fields{"operation": "predict", "model": trained["model"], "rows": 1, "columns": []column{{Name: "x"}}}, 2)
	var prediction float64
	if err := binary.Read(bytes.NewReader(payload), binary.LittleEndian, &prediction); err != nil || math.Abs(prediction-5) > 1e-3 {
		t.Errorf("predicted %v, expected 5: %v", prediction, err)
	}
	for expected, header := range map[string]fields{
		"not loaded":         {"operation": "predict", "model": "other"},
		"protocol version 1": {"operation": "other"},
		"ends within column": {"operation": "predict", "model": trained["model"], "rows": 2, "columns": []column{{Name: "x"}}},
	} {
		if response, _ := call(header, 1); response["type"] != "error" || !strings.Contains(response["message"].(string), expected) {
			t.Errorf("response %v, expected an error with %q", response, expected)
		}
	}
	requestWriter.Close()
	testutil.NoError(t, <-done)
}
