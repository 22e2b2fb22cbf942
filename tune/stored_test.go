package tune

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/configfile"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

// The checkpoints in storedDirectory were written by version 1 and are never regenerated.
// Each has finished jobs and one in progress: "search" in the second round of a
// time-limited search, and "final" in the refit of the final model.
const (
	storedDirectory = "../testdata/v1/tune/"
	// kernelTolerance covers the differences between kernels after training.
	kernelTolerance = 1e-3
)

func TestStoredCheckpointsResume(t *testing.T) {
	space := testutil.Must(ReadSpace(strings.NewReader("lr: [0.01, 0.05, 1e9]\ndropout: {min: 0, max: 0.3}")))
	for _, c := range []struct {
		name    string
		options Options
		// A restart would run 18 and 10 jobs.
		remainingJobCount int
	}{
		{"search", Options{Trials: 10, Round: 5, Time: time.Hour, Space: space}, 7},
		{"final", Options{Trials: 4}, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			prefix, checkpoint := storedDirectory+c.name, filepath.Join(t.TempDir(), "checkpoint")
			testutil.NoError(t, os.WriteFile(checkpoint, testutil.Must(os.ReadFile(prefix+".checkpoint")), 0o600))
			config := testutil.Must(configfile.Load(prefix + ".yaml"))
			plan := testutil.Must(lamina.NewPlan(t.Context(), openStoredTable(t, "rows.csv"), config, lamina.Options{}))
			defer plan.Close()
			jobCount := 0
			result, err := testutil.Must(New(plan, config, c.options)).Run(t.Context(), Local{
				Threads: 1, Checkpoint: checkpoint, Resume: true, Progress: func(string, float64, string) { jobCount++ },
			})
			testutil.NoError(t, err)
			if jobCount != c.remainingJobCount {
				t.Errorf("ran %d jobs, expected %d", jobCount, c.remainingJobCount)
			}
			assertStoredLeaderboard(t, result.Leaderboard, prefix+".leaderboard.json")
			var options lamina.PredictOptions
			if c.name == "search" {
				options.Interval = 0.8
			}
			var predictions strings.Builder
			testutil.Must(result.Model.WritePredictions(t.Context(), openStoredTable(t, "questions.csv"), &predictions, "csv", options))
			testutil.AssertCSVClose(t, predictions.String(), prefix+".answers.csv", kernelTolerance)
		})
	}
}

func openStoredTable(t *testing.T, name string) table.Source {
	src := testutil.Must(table.Open(storedDirectory+"../"+name, table.Options{}))
	t.Cleanup(func() { src.Close() })
	return src
}

// assertStoredLeaderboard ignores the wording of failure messages.
func assertStoredLeaderboard(t *testing.T, actual Leaderboard, expectedFile string) {
	t.Helper()
	var expected Leaderboard
	testutil.NoError(t, json.Unmarshal(testutil.Must(os.ReadFile(expectedFile)), &expected))
	for _, trials := range [][]Trial{actual.Trials, expected.Trials} {
		for i := range trials {
			if trials[i].Failure != "" {
				trials[i].Failure = "failed"
			}
		}
	}
	testutil.AssertJSONClose(t, expectedFile, testutil.Must(json.Marshal(actual)), testutil.Must(json.Marshal(expected)), kernelTolerance)
}

// A JSON key that no field matches is dropped silently, so it would be absent after a round trip.
func TestStoredSearchStateRoundTrips(t *testing.T) {
	for _, name := range []string{"search", "final"} {
		var stored struct {
			Round struct {
				State []byte
				Jobs  [][]byte
			}
			Outputs map[int][]byte
		}
		body := testutil.Must(os.ReadFile(storedDirectory + name + ".checkpoint"))[len("lamina search 1\n")+sha256.Size:]
		testutil.NoError(t, gob.NewDecoder(bytes.NewReader(body)).Decode(&stored))
		assertRoundTrip[searchState](t, stored.Round.State)
		for _, data := range stored.Round.Jobs {
			assertRoundTrip[job](t, data)
		}
		for _, data := range stored.Outputs {
			if name == "search" { // The outputs of the final training are not JSON.
				assertRoundTrip[evaluationResult](t, data)
			}
		}
	}
}

func assertRoundTrip[T any](t *testing.T, stored []byte) {
	t.Helper()
	var value T
	testutil.NoError(t, json.Unmarshal(stored, &value))
	testutil.AssertJSONClose(t, "state", testutil.Must(json.Marshal(value)), stored, 0)
}
