package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lamina/lamina/internal/kernel"
)

var (
	// The long lists of shapes get only the peers that are ever the fastest on a workload.
	fastPeers     = []string{"jax", "jax-bf16", "torch", "torch-bf16"}
	workloadPeers = append(slices.Clone(fastPeers), "sklearn", "gomlx", "gomlx-simd")
	trainingPeers = append(slices.Clone(workloadPeers), "torch-compile") // it compiles for many seconds a shape
)

func (b *bench) trainWorkloads() error {
	b.measureSteps("Training step", b.shapes, workloadPeers)
	return nil
}

func (b *bench) trainSmall() error {
	b.measureSteps("Small networks", smallShapes, fastPeers)
	return nil
}

func (b *bench) trainRandom() error {
	ratios := b.measureSteps(fmt.Sprintf("Random shapes, seed %d", b.seed), randomShapes(b.seed), fastPeers)
	printSection("Random shapes together", "A summary of the ratios above.", "Precision", "Geometric mean", "Lowest")
	for i, precision := range []string{"f32", "default"} {
		printRow(precision, formatNumber(geometricMean(ratios[i])), formatNumber(slices.Min(ratios[i])))
	}
	return nil
}

func geometricMean(values []float64) float64 {
	logSum := 0.0
	for _, value := range values {
		logSum += math.Log(value)
	}
	return math.Exp(logSum / float64(len(values)))
}

// measureSteps prints a table of step times. It returns the fastest peer's time over Lamina's for each
// shape, in float32 and in the default precision.
func (b *bench) measureSteps(title string, shapes []shape, peers []string) (ratios [2][]float64) {
	if b.peers != nil {
		peers = b.peers
	}
	printSection(title, "Microseconds a step through `lamina.Train`, with threads in parentheses. `f32` is compared with the float32 peers, and `default` with all of them.",
		slices.Concat([]string{"Network"}, peers, []string{"Lamina f32", "Ratio", "Lamina default", "Ratio"})...)
	engines := []string{laminaF32, laminaDefault}
	for _, s := range shapes {
		results := b.measureEngines(s.request(s.rowCount(), b.seconds), b.threadCounts(), slices.Concat(engines, peers)...)
		cells := []string{s.String()}
		for _, peer := range peers {
			cells = append(cells, results[peer].String())
		}
		for i, engine := range engines {
			ratio := fastestPeerSeconds(results, peers, engine == laminaDefault) / results[engine].Seconds
			ratios[i] = append(ratios[i], ratio)
			cells = append(cells, results[engine].String(), formatNumber(ratio))
		}
		printRow(cells...)
	}
	return ratios
}

func (r result) String() string {
	if r.threads == 0 {
		return unknown
	}
	return fmt.Sprintf("%s (%d)", formatMicroseconds(r.Seconds), r.threads)
}

// fastestPeerSeconds is the best time among peers. It is NaN if one of them failed, since that one might have been the fastest.
func fastestPeerSeconds(results map[string]result, peers []string, allowBF16 bool) float64 {
	best := math.Inf(1)
	for _, peer := range peers {
		if allowBF16 || !strings.HasSuffix(peer, "bf16") {
			best = min(best, results[peer].Seconds)
		}
	}
	return best
}

// measurePeakFraction uses leaky ReLU, which leaves no zeros to skip, so every counted operation is executed.
func (b *bench) measurePeakFraction() error {
	printSection("Fraction of the FMA peak", "Float32 steps with leaky ReLU through `lamina.Train`, against the measured peak of one core times the threads.",
		"Network", "Kernel", "Threads", "Microseconds", "GFLOP/s", "Peak", "Fraction")
	measure := func(k *kernel.Backend, engine string, threads int, shapes []shape) (fractions []float64) {
		for _, s := range shapes {
			peak := k.MeasurePeak(kernel.Float32, peakTime) * float64(threads)
			request := s.request(s.rowCount(), 2*b.seconds)
			request.Leaky = true
			seconds := b.measureEngines(request, []int{threads}, engine)[engine].Seconds
			flops := s.stepFLOPs() / seconds
			printRow(s.String(), k.Name, fmt.Sprint(threads), formatMicroseconds(seconds), formatNumber(flops/1e9), formatNumber(peak/1e9), formatPercent(flops/peak))
			fractions = append(fractions, flops/peak)
		}
		return fractions
	}
	for _, threads := range b.threadCounts() {
		measure(b.kernel, laminaF32, threads, b.shapes)
	}
	for _, k := range kernel.Available() {
		if k.Name == "avx2" && b.kernel.Name != k.Name {
			measure(k, laminaAVX2, 1, b.shapes)
		}
	}
	mean := geometricMean(measure(b.kernel, laminaF32, 1, randomShapes(b.seed)))
	printRow(fmt.Sprint("Geometric mean of the random shapes, seed ", b.seed), b.kernel.Name, "1", "", "", "", formatPercent(mean))
	return nil
}
