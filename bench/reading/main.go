// Command reading times Lamina on a large synthetic CSV file of 30 mixed columns.
//
//	go build -o lamina ./cmd/lamina
//	go run ./bench/reading -lamina ./lamina -python PYTHON peers   # against pandas and scikit-learn
//	go run ./bench/reading -lamina ./lamina growth                 # ten times the rows
//	go run ./bench/reading -lamina ./lamina memory                 # 4 GB under --memory 512MB
//
// It prints Markdown tables. Each time is the best of -runs, with the file in the page cache.
package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/table"
)

//go:embed peers.py
var peerScript string

type bench struct {
	lamina, python, directory string
	rows, runs                int
	gigabytes                 float64
}

func main() {
	var b bench
	flag.StringVar(&b.lamina, "lamina", "lamina", "the lamina binary")
	flag.StringVar(&b.python, "python", "python3", "a Python with pandas, pyarrow and scikit-learn")
	flag.IntVar(&b.rows, "rows", 1_000_000, "rows, for peers and growth")
	flag.IntVar(&b.runs, "runs", 3, "runs of each timing")
	flag.Float64Var(&b.gigabytes, "gb", 4, "size of the file, for memory")
	flag.Parse()
	measure := map[string]func() error{"peers": b.comparePeers, "growth": b.measureGrowth, "memory": b.measureMemory}[flag.Arg(0)]
	if measure == nil || flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: reading [flags] peers|growth|memory")
		flag.PrintDefaults()
		os.Exit(2)
	}
	var err error
	if b.directory, err = os.MkdirTemp("", "lamina-reading-"); err == nil {
		err = errors.Join(measure(), os.RemoveAll(b.directory))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "reading:", err)
		os.Exit(1)
	}
}

func (b *bench) path(name string) string { return filepath.Join(b.directory, name) }

func (b *bench) writeRows(rows int) (string, error) {
	path := b.path(strconv.Itoa(rows) + ".csv")
	_, err := writeTable(path, rows, math.MaxInt64)
	return path, err
}

// measureMinSeconds returns the minimum seconds that job takes.
func (b *bench) measureMinSeconds(job func() error) (float64, error) {
	minSeconds := math.Inf(1)
	for range b.runs {
		runtime.GC()
		start := time.Now()
		if err := job(); err != nil {
			return 0, err
		}
		minSeconds = min(minSeconds, time.Since(start).Seconds())
	}
	return minSeconds, nil
}

func run(program string, args ...string) ([]byte, *os.ProcessState, error) {
	var stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w\n%s", program, err, &stderr)
	}
	return output, command.ProcessState, nil
}

// A job is work on a data file.
type job func(data string) error

func read(data string) error {
	src, err := table.Open(data, table.Options{})
	if err != nil {
		return err
	}
	defer src.Close()
	parsed, err := features.Read(context.Background(), src, features.ReadOptions{Targets: []string{"y"}})
	if err != nil {
		return err
	}
	return parsed.Close()
}

func (b *bench) trainArgs(data string) []string {
	return []string{"train", data, "--target", "y", "--preset", "plain", "--hidden", "64,64", "--epochs", "1", "--batch", "256", "-o", b.path("model.lamina")}
}

func (b *bench) train(data string) error {
	_, _, err := run(b.lamina, b.trainArgs(data)...)
	return err
}

func (b *bench) predict(data string) error {
	_, _, err := run(b.lamina, "predict", b.path("model.lamina"), data, "-o", b.path("predictions.csv"))
	return err
}

// measureJobs returns the best seconds for each job in turn.
func (b *bench) measureJobs(data string, jobs ...job) ([]float64, error) {
	seconds := make([]float64, len(jobs))
	for i, job := range jobs {
		var err error
		if seconds[i], err = b.measureMinSeconds(func() error { return job(data) }); err != nil {
			return nil, err
		}
	}
	return seconds, nil
}

// comparePeers compares reading and predicting. Lamina's prediction is timed as a whole process, and
// Python's from inside, without its imports.
func (b *bench) comparePeers() error {
	sample, err := b.writeRows(min(b.rows, 20_000))
	if err != nil {
		return err
	}
	data, err := b.writeRows(b.rows)
	if err = errors.Join(err, b.train(sample)); err != nil {
		return err
	}
	laminaSeconds, err := b.measureJobs(data, read, b.predict)
	if err != nil {
		return err
	}
	output, _, err := run(b.python, "-c", peerScript, sample, data, b.path("peer.csv"), strconv.Itoa(b.runs))
	if err != nil {
		return err
	}
	var peerSeconds struct{ Read, Arrow, Predict float64 }
	if err := json.Unmarshal(output, &peerSeconds); err != nil {
		return err
	}
	fmt.Printf("| %d rows | Lamina | Peer | Speed-up |\n|---|---|---|---|\n", b.rows)
	row := func(name string, laminaSeconds, peerSeconds float64) {
		fmt.Printf("| %s | %.2f s | %.2f s | %.1f× |\n", name, laminaSeconds, peerSeconds, peerSeconds/laminaSeconds)
	}
	row("Read and type, against `pandas.read_csv`", laminaSeconds[0], peerSeconds.Read)
	row("The same, against its `pyarrow` engine", laminaSeconds[0], peerSeconds.Arrow)
	row("Predict file to file, against pandas and scikit-learn", laminaSeconds[1], peerSeconds.Predict)
	return nil
}

func (b *bench) measureGrowth() error {
	var seconds [2][]float64
	for i, rows := range []int{b.rows / 10, b.rows} {
		data, err := b.writeRows(rows)
		if err != nil {
			return err
		}
		if seconds[i], err = b.measureJobs(data, read, b.train, b.predict); err != nil {
			return err
		}
	}
	fmt.Printf("| Job | %d rows | %d rows | Ratio |\n|---|---|---|---|\n", b.rows/10, b.rows)
	for i, name := range []string{"Read and type", "Train one epoch", "Predict"} {
		fmt.Printf("| %s | %.3f s | %.3f s | %.1f |\n", name, seconds[0][i], seconds[1][i], seconds[1][i]/seconds[0][i])
	}
	return nil
}

func (b *bench) measureMemory() error {
	data := b.path("large.csv")
	rows, err := writeTable(data, math.MaxInt, int64(b.gigabytes*1e9))
	if err != nil {
		return err
	}
	fmt.Printf("| %g GB, %d rows | Time | Peak memory |\n|---|---|---|\n", b.gigabytes, rows)
	for _, step := range []struct {
		name string
		args []string
	}{
		{"Train one epoch with `--memory 512MB`", append(b.trainArgs(data), "--memory", "512MB")},
		{"Predict", []string{"predict", b.path("model.lamina"), data, "-o", b.path("predictions.csv")}},
		{"Evaluate", []string{"evaluate", b.path("model.lamina"), data}},
	} {
		start := time.Now()
		_, state, err := run(b.lamina, step.args...)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.1f s | %s |\n", step.name, time.Since(start).Seconds(), peakMemory(state))
	}
	return nil
}
