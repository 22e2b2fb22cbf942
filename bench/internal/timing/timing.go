// Package timing is what the benchmark and its Go workers share: the messages between them, and the
// way a piece of work is timed. bench/peers/serve.py is the same for Python.
package timing

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"time"
)

// Request asks a worker to time one engine on one network.
type Request struct {
	Engine  string  `json:"engine"`
	Widths  []int   `json:"widths"` // inputs first; one output is a regression, and more are classes
	Batch   int     `json:"batch"`
	Rows    int     `json:"rows"` // in the table
	Seconds float64 `json:"seconds"`
	Leaky   bool    `json:"leaky"` // Lamina trains with leaky ReLU; no peer is asked to
}

// Reply is the median time of a step or a call.
type Reply struct {
	Seconds     float64 `json:"seconds"`
	Allocations float64 `json:"allocations"`
	Version     string  `json:"version"`
	Error       string  `json:"error"`
}

// Serve handles requests on standard input until it ends.
func Serve(handle func(Request) (Reply, error)) error {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	os.Stdout, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0) // what a peer prints must not be parsed as a reply
	for {
		var request Request
		if err := in.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		reply, err := handle(request)
		if err != nil {
			reply = Reply{Error: err.Error()}
		}
		if err := out.Encode(reply); err != nil {
			return err
		}
	}
}

// HasEnoughSamples reports whether to stop timing: at three samples and the time asked for, or at fewer if the
// work is so slow that they took three times that.
func HasEnoughSamples(samples int, elapsed time.Duration, seconds float64) bool {
	return samples >= 3 && elapsed.Seconds() >= seconds || samples >= 1 && elapsed.Seconds() >= max(3*seconds, 1)
}

// MeasureMedians returns the median seconds of each workload, after one call that is not counted. The workloads
// are interleaved, so that a change in the machine's speed affects all equally. Short calls are timed in groups.
func MeasureMedians(seconds float64, workloads ...func() error) ([]float64, error) {
	groupSizes, samples := slices.Repeat([]int{1}, len(workloads)), make([][]float64, len(workloads))
	for _, work := range workloads {
		if err := work(); err != nil {
			return nil, err
		}
	}
	for start := time.Now(); !HasEnoughSamples(len(samples[0]), time.Since(start), seconds); {
		for i, work := range workloads {
			groupStart := time.Now()
			for range groupSizes[i] {
				if err := work(); err != nil {
					return nil, err
				}
			}
			elapsed := time.Since(groupStart)
			samples[i] = append(samples[i], elapsed.Seconds()/float64(groupSizes[i]))
			if elapsed < time.Millisecond {
				groupSizes[i] *= 2
			}
		}
	}
	medians := make([]float64, len(workloads))
	for i := range medians {
		medians[i] = Median(samples[i])
	}
	return medians, nil
}

// Median sorts values and returns their middle.
func Median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
