//go:build unix

package main

import (
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/lamina/lamina/tune"
)

var record = flag.Bool("record", false, "add the histories of TestCluster's shortest runs to testdata/histories")

const (
	quickArgs = " houses.csv --target price --preset auto --hidden 8 --epochs 2 --folds 2"
	// A fold of slowArgs takes a few seconds, which is time to save a checkpoint.
	slowArgs = " houses.csv --target price --preset plain --hidden 64,64 --patience 0 --folds 2"
)

func TestCluster(t *testing.T) {
	all := startServices(t)
	houses, err := os.ReadFile("../../examples/houses.csv")
	all.assertNoError(err)
	_, rows, _ := strings.Cut(string(houses), "\n")
	all.writeFile("houses.csv", string(houses))
	all.writeFile("many.csv", string(houses)+strings.Repeat(rows, 30)+"1,huge,3,79,73301,51,287600\n")
	all.startWorker("lamina-cluster", "lamina")
	all.startWorker("lamina-cluster", "lamina")
	all.runCommandLine("lamina train" + quickArgs + " -o houses.lamina")

	t.Run("train gives the local model", func(t *testing.T) {
		s := all.forSubtest(t)
		for _, flags := range []string{
			quickArgs + " --refit",
			" houses.csv --from houses.lamina --epochs 1 --validation-file houses.csv",
		} {
			s.runCommandLine("lamina train" + flags + " -o local.lamina --oof local.csv")
			s.runCommandLine("lamina-cluster train" + flags + " -o cluster.lamina --oof cluster.csv")
			s.assertSameFiles("local.lamina", "cluster.lamina")
			s.assertSameFiles("local.csv", "cluster.csv")
		}
	})
	t.Run("tune gives the local trials and model", func(t *testing.T) {
		s, flags := all.forSubtest(t), quickArgs+" --trials 10 --keep 2 --json"
		s.assertSameSearch(s.runCommandLine("lamina tune"+flags+" -o local.lamina"), s.runCommandLine("lamina-cluster tune"+flags+" -o cluster.lamina"))
		s.assertSameFiles("local.tuned.yaml", "cluster.tuned.yaml")

		// A timed search would differ if it ran again.
		timed := "lamina-cluster tune" + quickArgs + " --time 2s --json"
		s.assertSameSearch(s.runCommandLine(timed+" -o local.lamina"), s.runCommandLine(timed+" -o cluster.lamina"))
	})
	t.Run("predict gives the local rows", func(t *testing.T) {
		s, flags := all.forSubtest(t), " houses.lamina many.csv --keep id,zip --interval 0.9"
		for _, format := range []string{"csv", "jsonl", "parquet"} {
			s.runCommandLine("lamina predict" + flags + " -o local." + format)
			s.waitForExit(s.startCommandLine("lamina-cluster predict"+flags+" --part-rows 5000 -o cluster."+format), 0, `to 24801: column "size": 1 cell that is not a number`)
			s.assertSameFiles("local."+format, "cluster."+format)
		}
	})
	t.Run("a non-retryable job fails once with its original message", func(t *testing.T) {
		s := all.forSubtest(t)
		s.waitForExit(s.startCommandLine("lamina-cluster train houses.csv --target prise"), 1, `did you mean "price"`)
		id := strings.TrimSpace(s.runCommandLine("lamina-cluster train houses.csv --target price --preset plain --optimizer sgd --lr 1e6 --detach"))
		s.waitForExit(s.startCommandLine("lamina-cluster attach "+id), 1, "error: training diverged at step")
		if got := s.getStatus(id); got.State != "failed" || !strings.Contains(got.Failure, "diverged") {
			t.Errorf("%+v", got)
		}
		for _, event := range s.getHistory(id, "").Events {
			if started := event.GetActivityTaskStartedEventAttributes(); started.GetAttempt() > 1 {
				t.Errorf("a job was retried: %v", started)
			}
		}
	})
	t.Run("another version rejects jobs, and a canceled run starts again", func(t *testing.T) {
		s, submit := all.forSubtest(t), "lamina-cluster train"+quickArgs+" --queue mixed --detach"
		older, id := s.startWorker("older-cluster", "mixed"), strings.TrimSpace(s.runCommandLine(submit))
		s.waitUntil("a rejection", older, func() bool { return strings.Contains(s.getStatus(id).Failure, "v0.0.1 rejected") })
		s.assertNoError(older.Process.Signal(syscall.SIGTERM))
		s.waitForExit(older, 0, "")
		s.runCommandLine("lamina-cluster cancel " + id)
		s.waitForExit(s.startCommandLine("lamina-cluster attach "+id), 1, "canceled")
		s.startWorker("lamina-cluster", "mixed")
		s.runCommandLine("lamina-cluster attach -o attached.lamina " + strings.TrimSpace(s.runCommandLine(submit)))
		s.assertSameFiles("houses.lamina", "attached.lamina")
	})
	t.Run("runs outlive a worker, the server and their command", func(t *testing.T) {
		s := all.forSubtest(t)
		s.writeFile("space.yaml", "lr: {min: 0.001, max: 0.01}")
		flags := fmt.Sprintf("%s --epochs %d --space space.yaml --trials 1 --json", slowArgs, s.estimateEpochCount(2))
		local := s.startCommandLine("lamina tune" + flags + " --threads 1 -o local.lamina")
		first := s.startWorker("lamina-cluster", "rough")
		submit := "lamina-cluster tune" + flags + " --queue rough --lost-after 3s -o cluster.lamina"
		command := s.startCommandLine(submit)
		s.waitUntil("a checkpoint", first, s.hasCheckpoint)
		first.kill()
		s.assertNoError(command.Process.Signal(os.Interrupt))
		s.waitForExit(command, 1, "the run continues")

		second, command := s.startWorker("lamina-cluster", "rough"), s.startCommandLine(submit)
		s.waitUntil("a resumed job", second, func() bool { return strings.Contains(second.stderr.String(), "resuming") })
		training := s.runCommandLine("lamina-cluster train" + quickArgs + " --seed 1 --queue rough --lost-after 3s --detach")
		predicting := s.runCommandLine("lamina-cluster predict houses.lamina many.csv --queue rough --lost-after 3s --detach")
		all.server.kill()
		all.startServer()
		s.assertSameSearch(s.waitForExit(local, 0, ""), s.waitForExit(command, 0, ""))
		s.runCommandLine("lamina-cluster attach -o attached.lamina " + training)
		s.assertSameFiles("houses.lamina", "attached.lamina")
		if s.runCommandLine("lamina-cluster attach "+predicting) != s.runCommandLine("lamina predict houses.lamina many.csv") {
			t.Error("the predictions differ")
		}
	})
	t.Run("TLS and the API key come from the environment", func(t *testing.T) {
		s := all.forSubtest(t)
		s.env = append(slices.Clone(s.env), "TEMPORAL_ADDRESS="+s.startAuthenticatingProxy("ca.pem"), "TEMPORAL_TLS=true", "TEMPORAL_TLS_SERVER_CA_CERT_PATH=ca.pem")
		s.runCommandLine("lamina-cluster predict houses.lamina houses.csv")
		s.env = append(s.env, "TEMPORAL_API_KEY=wrong")
		s.waitForExit(s.startCommandLine("lamina-cluster status any"), 1, "401")
	})
	t.Run("every history replays and holds no secret", func(t *testing.T) {
		s := all.forSubtest(t)
		runs, err := s.dial().ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: "ExecutionStatus != 'Terminated'"})
		if s.assertNoError(err); len(runs.Executions) < 9 {
			t.Fatalf("only %d runs", len(runs.Executions))
		}
		for _, run := range runs.Executions {
			h := s.getHistory(run.Execution.WorkflowId, run.Execution.RunId)
			s.assertNoError(newReplayer().ReplayWorkflowHistory(newDiscardLogger(), h))
			if text := h.String(); containsSecret(text) || strings.Contains(text, "s3://") {
				t.Errorf("the history of %s names the store or a secret", run.Execution.WorkflowId)
			}
			if *record && len(h.Events) < 45 {
				data, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(h)
				s.assertNoError(err)
				s.assertNoError(os.WriteFile(filepath.Join("testdata/histories", run.Execution.WorkflowId+".json"), data, 0o600))
			}
		}
	})
}

func (s *services) assertSameSearch(local, cluster string) {
	s.Helper()
	a, b := decodeJSON[tune.Leaderboard](s, strings.NewReader(local)), decodeJSON[tune.Leaderboard](s, strings.NewReader(cluster))
	if len(a.Trials) == 0 || !reflect.DeepEqual(a, b) {
		s.Errorf("the leaderboards differ:\n%s\n%s", local, cluster)
	}
	s.assertSameFiles("local.lamina", "cluster.lamina")
}

// startAuthenticatingProxy puts TLS and a check of the API key in front of Temporal, and writes its certificate to a file.
func (s *services) startAuthenticatingProxy(certificate string) (address string) {
	proxy, plain := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.address}), &http.Protocols{}
	plain.SetUnencryptedHTTP2(true)
	proxy.Transport = &http.Transport{Protocols: plain}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+apiKey {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	s.Cleanup(server.Close)
	s.writeFile(certificate, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return server.Listener.Addr().String()
}

// estimateEpochCount returns the epochs for which a fold of slowArgs takes about seconds on this
// machine.
func (s *services) estimateEpochCount(seconds float64) int {
	const sample = 500
	p := s.startCommandLine(fmt.Sprintf("lamina train%s --epochs %d --threads 1", slowArgs, sample/2))
	s.waitForExit(p, 0, "")
	return int(sample * seconds / p.ProcessState.UserTime().Seconds())
}

func (s *services) hasCheckpoint() bool {
	response, err := http.Get(s.endpoint + "/lamina?prefix=checkpoints/")
	s.assertNoError(err)
	defer response.Body.Close()
	listing, err := io.ReadAll(response.Body)
	s.assertNoError(err)
	return strings.Contains(string(listing), "<Key>")
}

func (s *services) getHistory(id, run string) *history.History {
	h := &history.History{}
	for events := s.dial().GetWorkflowHistory(s.Context(), id, run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		s.assertNoError(err)
		h.Events = append(h.Events, event)
	}
	return h
}
