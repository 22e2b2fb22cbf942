package fit

import (
	"encoding/csv"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

func TestFiftyStepsMatchPyTorch(t *testing.T) {
	var reference struct {
		Numbers, Targets, Start []float32
		Runs                    map[string]struct {
			Config Config
			Params []float32
		}
	}
	loadJSON(t, "testdata/pytorch.json", &reference)
	last := nn.Layer{Width: 4, Activations: []nn.ActivationRun{{Count: 1, Activation: nn.Identity}, {Count: 3, Activation: nn.Softmax}}}
	n := &nn.Network{Params: reference.Start, Spec: nn.Spec{
		Numbers: 4,
		Layers:  []nn.Layer{nn.Dense(6, nn.Tanh), nn.Dense(5, nn.ReLU), last},
		Heads:   []nn.Head{{Width: 1, Loss: nn.Squared}, {Width: 3, Loss: nn.CrossEntropy}},
	}}
	rows := &nn.Batch{Rows: 40, Numbers: reference.Numbers, Targets: reference.Targets}
	for name, run := range reference.Runs {
		t.Run(name, func(t *testing.T) {
			trainer := runToEnd(t, newTestTrainer(t, n, rows, run.Config, Options{}))
			if steps := trainer.Progress().Step; steps != 50 {
				t.Errorf("took %d steps", steps)
			}
			expectNear(t, trainer.Best().Params, run.Params, 1e-4)
			t.Logf("largest difference %.2g", maxDifference(trainer.Best().Params, run.Params))
		})
	}
}

func TestLBFGSMatchesScikitLearn(t *testing.T) {
	directory := os.Getenv("LAMINA_TESTDATA")
	if directory == "" {
		t.Skip("LAMINA_TESTDATA is not set")
	}
	var fits map[string][]float64
	loadJSON(t, "testdata/coefficients.json", &fits)
	for name, n := range map[string]*nn.Network{
		"concrete": newNetwork(t, 8, nn.Squared, nn.Dense(1, nn.Identity)),
		"phoneme":  newNetwork(t, 5, nn.BinaryCrossEntropy, nn.Dense(1, nn.Sigmoid)),
	} {
		rows := readStandardized(t, filepath.Join(directory, "data", name, name+".csv"))
		trainer := runToEnd(t, newTestTrainer(t, n, rows, Config{Optimizer: LBFGS, Epochs: 500}, Options{}))
		worst := 0.0
		for i, actual := range trainer.Best().Params {
			worst = max(worst, math.Abs(float64(actual)/fits[name][i]-1))
		}
		t.Logf("%s: relative difference %.2g after %d iterations", name, worst, trainer.Progress().Step)
		if !(worst < 1e-3) || trainer.Outcome() != Converged {
			t.Errorf("%s: %v with %v, expected %v", name, trainer.Outcome(), trainer.Best().Params, fits[name])
		}
	}
}

// readStandardized reads a table of numbers whose last column is the target.
func readStandardized(t *testing.T, path string) *nn.Batch {
	file, err := os.Open(path)
	testutil.NoError(t, err)
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	testutil.NoError(t, err)
	if _, err := strconv.ParseFloat(records[0][0], 64); err != nil {
		records = records[1:]
	}
	rows, inputs := len(records), len(records[0])-1
	b := &nn.Batch{Rows: rows, Numbers: make([]float32, rows*inputs)}
	for column := range inputs + 1 {
		values, mean, square := make([]float64, rows), 0.0, 0.0
		for row, record := range records {
			values[row], err = strconv.ParseFloat(record[column], 64)
			testutil.NoError(t, err)
			mean += values[row] / float64(rows)
			square += values[row] * values[row] / float64(rows)
		}
		for row, v := range values {
			if column == inputs {
				b.Targets = append(b.Targets, float32(v))
			} else {
				b.Numbers[row*inputs+column] = float32((v - mean) / math.Sqrt(square-mean*mean))
			}
		}
	}
	return b
}
