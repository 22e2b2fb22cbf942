package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/lamina/lamina/bench/internal/timing"
)

const onnxRuntime = "onnxruntime"

func (b *bench) measurePrediction() error {
	printSection("Predicting one row", "Microseconds. ONNX Runtime is called from Python on a scaled float32 row. Lamina starts from named, unscaled values: "+
		"set on a `Predictor`'s inputs, or as a map for `PredictRow`. Its threads are `Predictor.Threads`.",
		"Network", "ONNX Runtime", "Inputs", "Ratio", "Allocations", "Map", "Ratio")
	for _, s := range b.shapes {
		r := b.measureEngines(s.request(1, b.seconds), b.threadCounts(), onnxRuntime, laminaInputs, laminaRow)
		peer, inputs, byMap := r[onnxRuntime], r[laminaInputs], r[laminaRow]
		allocations := max(inputs.Allocations, byMap.Allocations)
		printRow(s.String(), peer.String(), inputs.String(), formatNumber(peer.Seconds/inputs.Seconds),
			fmt.Sprint(allocations), byMap.String(), formatNumber(peer.Seconds/byMap.Seconds))
	}

	const rows = 4096
	printSection("Predicting 4,096 rows", "Microseconds. ONNX Runtime gets a scaled float32 matrix, `Predictor.PredictBlock` an unscaled float64 one, "+
		"and `Model.Predict` float64 columns from `table.FromColumns` or boxed Go values from `table.FromRows`. The fraction of the peak "+
		"counts the products with zero that Lamina skips, so it can exceed 100%.",
		"Network", "ONNX Runtime", "PredictBlock", "Ratio", "Columns", "Ratio", "Rows", "Ratio", "Columns on one thread, of the FMA peak")
	for _, s := range b.shapes {
		r := b.measureEngines(s.request(rows, b.seconds), b.threadCounts(), onnxRuntime, laminaBlock, laminaColumns, laminaTable)
		cells := []string{s.String(), r[onnxRuntime].String()}
		for _, engine := range []string{laminaBlock, laminaColumns, laminaTable} {
			cells = append(cells, r[engine].String(), formatNumber(r[onnxRuntime].Seconds/r[engine].Seconds))
		}
		oneThread := b.measureEngines(s.request(rows, b.seconds), []int{1}, laminaColumns)[laminaColumns]
		printRow(append(cells, fmt.Sprintf("%.0f%%", 100*2*rows*float64(s.weightCount())/oneThread.Seconds/b.peak[0]))...)
	}
	return nil
}

func (b *bench) measureProcess() error {
	printSection("Predicting one row, whole process", "Milliseconds from start to exit, on a CSV row of 8 numbers. Python loads a pickled 8-64-64-1 scikit-learn model.",
		"Lamina's model", "Python", "`lamina predict`", "Ratio")
	training, one, model := filepath.Join(b.tempDirectory, "train.csv"), filepath.Join(b.tempDirectory, "one.csv"), filepath.Join(b.tempDirectory, "model")
	program, err := b.build("lamina", "cmd/lamina")
	if err := errors.Join(err, writeTable(training, 1000), writeTable(one, 1)); err != nil {
		return err
	}
	script := filepath.Join(b.root, "bench", "peers", "process.py")
	python, err := b.timeCommand([]string{b.python, script, "train", model, training}, []string{b.python, script, "predict", model, one})
	if err != nil {
		b.recordFailure("sklearn as a process", err)
	}
	for _, preset := range []string{"plain", "auto"} {
		ours, err := b.timeCommand([]string{program, "train", training, "--target", "y", "--preset", preset, "--epochs", "2", "-o", model},
			[]string{program, "predict", model, one})
		if err != nil {
			return err
		}
		printRow(preset, formatNumber(python*1e3), formatNumber(ours*1e3), formatNumber(python/ours))
	}
	return nil
}

// timeCommand runs setup once and returns the median seconds of timed.
func (b *bench) timeCommand(setup, timed []string) (float64, error) {
	if err := execute(exec.Command(setup[0], setup[1:]...)); err != nil {
		return math.NaN(), err
	}
	times, err := timing.MeasureMedians(3*b.seconds*float64(b.rounds), func() error { return exec.Command(timed[0], timed[1:]...).Run() })
	if err != nil {
		return math.NaN(), err
	}
	return times[0], nil
}

func writeTable(path string, rows int) error {
	var s laminaEngine
	if err := s.prepare(workloads[0].widths, rows); err != nil {
		return err
	}
	lines := []string{strings.Join(s.columns, ",")}
	for _, cells := range s.rows {
		lines = append(lines, strings.ReplaceAll(strings.Trim(fmt.Sprintf("%.4f", cells), "[]"), " ", ","))
	}
	return os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}
