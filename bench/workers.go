package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lamina/lamina/bench/internal/timing"
)

// A worker is a process that times engines on a fixed number of threads. It lives for the whole run,
// and waits on its input while the others are timed.
type worker struct {
	command *exec.Cmd
	input   io.WriteCloser
	replies *json.Decoder
	failure error
}

type workerKey struct {
	program string
	threads int
}

// programOf names the kind of worker that runs an engine.
func programOf(engine string) string {
	switch {
	case engine == laminaAVX2, strings.HasPrefix(engine, "gomlx"):
		return engine
	case strings.HasPrefix(engine, "lamina"):
		return "lamina"
	}
	return "python"
}

func (b *bench) command(key workerKey) (*exec.Cmd, error) {
	threads := strconv.Itoa(key.threads)
	if key.program == "python" {
		return exec.Command(b.python, "-B", filepath.Join(b.root, "bench", "peers", "serve.py"), threads), nil
	}
	path, err := os.Executable()
	environment := append(os.Environ(), "GOMAXPROCS="+threads)
	switch key.program {
	case "gomlx":
		path, err = b.build(key.program, "bench/gomlx", "GOEXPERIMENT=")
	case "gomlx-simd":
		path, err = b.build(key.program, "bench/gomlx", "GOEXPERIMENT=simd")
	case laminaAVX2:
		environment = append(environment, "LAMINA_KERNEL=avx2")
	}
	command := exec.Command(path, "-worker")
	command.Env = environment
	return command, err
}

// build compiles a directory of the repository into tempDirectory.
func (b *bench) build(name, directory string, environment ...string) (string, error) {
	path := filepath.Join(b.tempDirectory, name+".exe")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	command := exec.Command("go", "build", "-o", path, ".")
	command.Dir, command.Env = filepath.Join(b.root, directory), append(os.Environ(), environment...)
	return path, execute(command)
}

func execute(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", filepath.Base(command.Path), err, output)
	}
	return nil
}

func (w *worker) start(command *exec.Cmd) (err error) {
	command.Stderr = os.Stderr
	if w.input, err = command.StdinPipe(); err != nil {
		return err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	w.command, w.replies = command, json.NewDecoder(output)
	return command.Start()
}

func (w *worker) stop() {
	if w.command != nil {
		w.input.Close()
		_ = w.command.Wait() // a failure has been reported by the request that met it
	}
}

func (b *bench) sendRequest(request timing.Request, threads int) (reply timing.Reply, err error) {
	key := workerKey{programOf(request.Engine), threads}
	w := b.workers[key]
	if w == nil {
		w = new(worker)
		b.workers[key] = w
		command, err := b.command(key)
		if w.failure = err; err == nil {
			w.failure = w.start(command)
		}
	}
	if w.failure == nil {
		w.failure = json.NewEncoder(w.input).Encode(request)
	}
	if w.failure == nil {
		w.failure = w.replies.Decode(&reply)
	}
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, w.failure
}

// result is an engine's best median. Seconds is NaN if it could not be timed.
type result struct {
	timing.Reply
	threads int
}

// measureEngines times each engine on each number of threads, in turn, and keeps each engine's best.
func (b *bench) measureEngines(request timing.Request, threadCounts []int, engines ...string) map[string]result {
	type entry struct {
		engine  string
		threads int
	}
	samples, allocations := map[entry][]float64{}, map[string]float64{}
	for range b.rounds {
		for _, threads := range threadCounts {
			for _, request.Engine = range engines {
				reply, err := b.sendRequest(request, threads)
				if err != nil {
					b.recordFailure(request.Engine, err)
					continue
				}
				if reply.Version != "" {
					b.versions[request.Engine] = reply.Version
				}
				e := entry{request.Engine, threads}
				samples[e], allocations[e.engine] = append(samples[e], reply.Seconds), reply.Allocations
			}
		}
	}
	results := map[string]result{}
	for _, engine := range engines {
		results[engine] = result{Reply: timing.Reply{Seconds: math.NaN()}}
	}
	for e, times := range samples {
		if median := timing.Median(times); !(median >= results[e.engine].Seconds) {
			results[e.engine] = result{timing.Reply{Seconds: median, Allocations: allocations[e.engine]}, e.threads}
		}
	}
	return results
}

func (b *bench) recordFailure(engine string, err error) {
	if _, known := b.failures[engine]; !known {
		log.Printf("%s failed: %v", engine, err)
		b.failures[engine], _, _ = strings.Cut(err.Error(), "\n")
	}
}
