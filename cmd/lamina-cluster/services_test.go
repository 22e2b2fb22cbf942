//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"go.temporal.io/sdk/client"

	"github.com/lamina/lamina/cmd/internal/cli"
)

// TestMain puts both commands on the path, and one that claims another version.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"lamina":         func() { os.Exit(cli.Main()) },
		"lamina-cluster": main,
		"older-cluster": func() {
			getVersion = func() string { return "v0.0.1" }
			main()
		},
	})
}

// The dummy credentials of the tests' own servers. Neither may show in a log or a history.
const (
	storeSecret = "dummy-store-secret"
	apiKey      = "dummy-api-key"
)

// services are a real Temporal server and a real S3 store on loopback, and a working directory.
type services struct {
	*testing.T
	directory, address, endpoint string
	env, serverArgs              []string
	server                       *process
}

func startServices(t *testing.T) *services {
	for _, program := range []string{"temporal", "weed"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not on the path; .ci/steps/80-cluster.sh installs it", program)
		}
	}
	ports := findFreePorts(t, 9)
	s := &services{T: t, directory: t.TempDir(), address: "127.0.0.1:" + ports[0], endpoint: "http://127.0.0.1:" + ports[1]}
	// Nothing else is inherited, so no real credential is in reach and nothing calls out.
	s.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.directory, "TMPDIR=" + s.directory, "LAMINA_KERNEL=" + os.Getenv("LAMINA_KERNEL"),
		"TEMPORAL_ADDRESS=" + s.address, "TEMPORAL_API_KEY=" + apiKey, "TEMPORAL_TLS=false", "TEMPORAL_VERSION_CHECK_DISABLED=1",
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=" + storeSecret, "AWS_EC2_METADATA_DISABLED=true",
		"LAMINA_STORE=s3://lamina?region=us-east-1&use_path_style=true&endpoint=" + s.endpoint,
	}
	s.writeFile("s3.json", fmt.Sprintf(`{"identities": [{"name": "anonymous", "actions": ["Admin"]},
		{"name": "tests", "credentials": [{"accessKey": "dummy", "secretKey": %q}], "actions": ["Admin"]}]}`, storeSecret))
	weed := []string{"server", "-dir=" + t.TempDir(), "-ip=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=256",
		"-master.raftHashicorp", "-master.electionTimeout=200ms", "-master.heartbeatInterval=100ms", "-volume.max=20",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"}
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		weed = append(weed, "-"+service+".port="+ports[1+2*i], "-"+service+".port.grpc="+ports[2+2*i])
	}
	store := s.startProcess("weed", weed...)
	s.serverArgs = []string{"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", ports[0], "--db-filename", "temporal.db",
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false"}
	s.startServer()
	s.waitUntil("the bucket", store, func() bool {
		request, _ := http.NewRequest(http.MethodPut, s.endpoint+"/lamina", nil)
		response, err := http.DefaultClient.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return s
}

func findFreePorts(t *testing.T, count int) (ports []string) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

func (s *services) startServer() {
	s.server = s.startProcess("temporal", s.serverArgs...)
	s.waitUntil("Temporal", s.server, func() bool { return strings.Contains(s.server.stdout.String(), "Server:") })
}

func (s *services) dial() client.Client {
	c, err := client.Dial(client.Options{HostPort: s.address, Logger: newDiscardLogger()})
	s.assertNoError(err)
	s.Cleanup(c.Close)
	return c
}

// forSubtest returns the same services for a subtest, whose processes end with it.
func (s *services) forSubtest(t *testing.T) *services {
	sub := *s
	sub.T = t
	return &sub
}

func (s *services) assertNoError(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *services) writeFile(name, content string) {
	s.assertNoError(os.WriteFile(filepath.Join(s.directory, name), []byte(content), 0o600))
}

func (s *services) assertSameFiles(a, b string) {
	s.Helper()
	first, err := os.ReadFile(filepath.Join(s.directory, a))
	s.assertNoError(err)
	second, err := os.ReadFile(filepath.Join(s.directory, b))
	if s.assertNoError(err); !bytes.Equal(first, second) {
		s.Errorf("%s and %s differ", a, b)
	}
}

const timeout = 2 * time.Minute

func (s *services) waitUntil(description string, from *process, ready func() bool) {
	s.Helper()
	for start := time.Now(); !ready(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > timeout {
			s.Fatalf("timed out waiting for %s:\n%s%s", description, &from.stdout, &from.stderr)
		}
	}
}

type process struct {
	*exec.Cmd
	stdout, stderr synchronizedBuffer
}

// synchronizedBuffer can be read while a process writes to it.
type synchronizedBuffer struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (o *synchronizedBuffer) Write(p []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.Write(p)
}

func (o *synchronizedBuffer) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.text.String()
}

func (s *services) startProcess(program string, args ...string) *process {
	s.Helper()
	p := &process{Cmd: exec.Command(program, args...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = s.directory, s.env, &p.stdout, &p.stderr
	s.assertNoError(p.Start())
	s.Cleanup(func() {
		p.kill()
		if text := p.stdout.String() + p.stderr.String(); strings.Contains(program, "cluster") && containsSecret(text) {
			s.Errorf("%s printed a secret:\n%s", program, text)
		}
	})
	return p
}

func containsSecret(text string) bool {
	return strings.Contains(text, storeSecret) || strings.Contains(text, apiKey)
}

func (p *process) kill() {
	_ = p.Process.Kill() // It may have ended.
	_ = p.Wait()
}

// waitForExit checks a process's exit code and standard error, and returns its standard output.
func (s *services) waitForExit(p *process, code int, expectedMessage string) string {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = p.Process.Kill() })()
	if err := p.Wait(); p.ProcessState.ExitCode() != code || !strings.Contains(p.stderr.String(), expectedMessage) {
		s.Fatalf("%v: %v, expected exit code %d and %q:\n%s", p.Args, err, code, expectedMessage, &p.stderr)
	}
	return p.stdout.String()
}

// startCommandLine starts a command line, which has no quoted words.
func (s *services) startCommandLine(line string) *process {
	s.Helper()
	words := strings.Fields(line)
	return s.startProcess(words[0], words[1:]...)
}

func (s *services) runCommandLine(line string) string {
	s.Helper()
	return s.waitForExit(s.startCommandLine(line), 0, "")
}

func (s *services) startWorker(program, queue string) *process {
	s.Helper()
	p := s.startCommandLine(program + " worker --threads 1 --queue " + queue)
	s.waitUntil("a worker", p, func() bool { return strings.Contains(p.stderr.String(), "ready") })
	return p
}

func decodeJSON[T any](s *services, r io.Reader) (value T) {
	s.Helper()
	s.assertNoError(json.NewDecoder(r).Decode(&value))
	return value
}

func (s *services) getStatus(run string) runStatus {
	s.Helper()
	return decodeJSON[runStatus](s, strings.NewReader(s.runCommandLine("lamina-cluster status --json "+run)))
}
