package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/lamina/lamina/bench/internal/timing"
)

// shape is a ReLU network and a batch size. One output is a regression, and more are classes.
type shape struct {
	name   string
	widths []int
	batch  int
}

var workloads = []shape{
	{"tiny", []int{8, 64, 64, 1}, 32},
	{"table", []int{54, 256, 256, 256, 7}, 256},
	{"image", []int{784, 256, 128, 10}, 128},
	{"wide", []int{1024, 1024, 1024, 1024, 10}, 512},
}

// smallShapes have under 10,000 weights, and span the corners: one row, odd widths, deep, and the largest.
var smallShapes = []shape{
	{"", []int{3, 4, 1}, 1},
	{"", []int{4, 32, 16, 4}, 256},
	{"", []int{13, 50, 27, 3}, 10},
	{"", []int{20, 33, 33, 33, 33, 1}, 100},
	{"", []int{300, 30, 5}, 64},
	{"", []int{30, 80, 80, 10}, 256},
}

func randomShapes(seed uint64) []shape {
	random := rand.New(rand.NewPCG(seed, 0))
	between := func(low, high int) int { return low + random.IntN(high-low+1) }
	shapes := make([]shape, 12)
	for i := range shapes {
		s := &shapes[i]
		for range between(2, 4) {
			s.widths = append(s.widths, between(3, 700))
		}
		s.widths = append(s.widths, []int{1, between(3, 30)}[i%2])
		s.batch = between(16, 1000)
	}
	return shapes
}

func parseShape(text string) (shape, error) {
	for _, s := range workloads {
		if s.name == text {
			return s, nil
		}
	}
	var s shape
	widths, batch, _ := strings.Cut(text, "@")
	s.batch, _ = strconv.Atoi(batch)
	valid := s.batch > 0
	for width := range strings.SplitSeq(widths, "-") {
		n, _ := strconv.Atoi(width)
		s.widths, valid = append(s.widths, n), valid && n > 0
	}
	if !valid || len(s.widths) < 2 || s.widths[len(s.widths)-1] == 2 {
		return s, fmt.Errorf("%q is neither a workload nor like 30-100-4@200 (two classes take one output)", text)
	}
	return s, nil
}

func (s shape) String() string {
	if s.name != "" {
		return s.name
	}
	return fmt.Sprintf("%s@%d", strings.ReplaceAll(strings.Trim(fmt.Sprint(s.widths), "[]"), " ", "-"), s.batch)
}

func (s shape) weightCount() int {
	n := 0
	for i, width := range s.widths[1:] {
		n += s.widths[i] * width
	}
	return n
}

// stepFLOPs counts three products a layer, less the first layer's gradient by its inputs, which nobody needs.
func (s shape) stepFLOPs() float64 {
	return 2 * float64(s.batch) * float64(3*s.weightCount()-s.widths[0]*s.widths[1])
}

// rowCount makes an epoch long enough to hide a peer's cost of starting one, within a few million cells.
func (s shape) rowCount() int {
	steps := min(1000, 1_000_000_000/(s.weightCount()*s.batch), 2_000_000/(s.widths[0]*s.batch))
	return s.batch * max(steps, 8)
}

func (s shape) request(rows int, seconds float64) timing.Request {
	return timing.Request{Widths: s.widths, Batch: s.batch, Rows: rows, Seconds: seconds}
}
