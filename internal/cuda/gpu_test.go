package cuda

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

var problemCount = flag.Int("problems", 120, "how many random problems each GPU test draws")

var openOnce = sync.OnceValues(func() (*Device, error) { return Open(0) })

// requireGPU skips the test if there is no driver. A driver that fails is an error.
func requireGPU(t testing.TB) *Device {
	t.Helper()
	if api, err := loadDriver(driverLibrary); err != nil || api.Init(0) != success {
		t.Skip("no NVIDIA GPU")
	}
	device, err := openOnce()
	testutil.NoError(t, err)
	return device
}

// tolerances bound the relative error against the CPU in float32. Rounding can move an input of a
// ReLU or of an absolute loss across 0, so a few elements are far off in any format.
var tolerances = map[nn.Precision]float64{nn.F32: 0.01, nn.Auto: 0.15, nn.BF16: 0.2}

// expectSmallErrors checks the median, which is far below the bound of a single problem.
func expectSmallErrors(t *testing.T, errors []float64, precision nn.Precision) {
	slices.Sort(errors)
	median, limit := errors[len(errors)/2], map[nn.Precision]float64{nn.F32: 1e-4, nn.Auto: 0.01, nn.BF16: 0.01}[precision]
	t.Logf("%s: the median error is %.2g, and the largest %.2g", precision, median, errors[len(errors)-1])
	if !(median < limit) {
		t.Errorf("%s: the median error is %g, expected under %g", precision, median, limit)
	}
}

func TestGradientsMatchTheCPU(t *testing.T) {
	device := requireGPU(t)
	for precision, tolerance := range tolerances {
		var errors []float64
		for seed := range *problemCount {
			p := drawProblem(seed, precision)
			dropout := nn.Dropout{Rate: float32(p.config.Dropout), Key: p.config.Seed}
			cpu := testutil.Must(nn.NewLearner(p.network, nn.LearnerOptions{Batch: p.rows.Rows, Threads: 1, Precision: nn.F32}))
			expectedLoss, expected := cpu.Gradient(p.rows, dropout), p.network.Clone()
			cpu.ExportGradient(expected.Params)
			cpu.Close()

			actualLoss, actual := computeGradient(t, device, p, dropout)
			if !(math.Abs(actualLoss-expectedLoss) <= tolerance/5*max(math.Abs(expectedLoss), 0.1)) {
				t.Errorf("%s, seed %d: the loss is %g, expected %g", precision, seed, actualLoss, expectedLoss)
			}
			errors = append(errors, measureError(actual.Params, expected.Params))
			for i, tensor := range expected.Tensors() {
				// In bfloat16 a small tensor whose terms cancel has few correct digits.
				if e := measureError(actual.Tensors()[i].Data, tensor.Data); !(e < tolerance) && (precision == nn.F32 || !(errors[seed] < tolerance)) {
					t.Errorf("%s, seed %d: %s %v has error %.3g", precision, seed, tensor.Name, tensor.Shape, e)
				}
			}
		}
		expectSmallErrors(t, errors, precision)
	}
}

// computeGradient reads the gradient from the momentum after one step on all rows.
func computeGradient(t *testing.T, device *Device, p problem, dropout nn.Dropout) (loss float64, gradient *nn.Network) {
	learner, err := device.NewLearner(p.network, fit.DeviceOptions{Batch: p.rows.Rows, RowCount: p.rows.Rows, Precision: p.config.Precision})
	testutil.NoError(t, err)
	defer learner.Close()
	testutil.NoError(t, learner.WriteRows(0, p.rows))
	indexes := make([]int32, p.rows.Rows)
	for i := range indexes {
		indexes[i] = int32(i)
	}
	losses, err := learner.Run([]fit.DeviceStep{{RowCount: p.rows.Rows, Dropout: dropout, Update: nn.Update{Rule: nn.SGD, Momentum: 0.9}}}, indexes, 0)
	testutil.NoError(t, err)
	count := len(p.network.Params)
	return float64(losses[0]), &nn.Network{Spec: p.network.Spec, Params: testutil.Must(learner.State())[count : 2*count]}
}

func TestFiftyStepsMatchTheCPU(t *testing.T) {
	device := requireGPU(t)
	for precision, tolerance := range tolerances {
		errors := make([]float64, *problemCount)
		// The problems share launches.
		t.Run(string(precision), func(t *testing.T) {
			for seed := range errors {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					t.Parallel()
					p := drawProblem(seed, precision)
					measureChange := func(device fit.Device) []float32 {
						change := p.train(t, device, fit.InMemory(p.rows), 50).Current().Params
						for i := range change {
							change[i] -= p.network.Params[i]
						}
						return change
					}
					if errors[seed] = measureError(measureChange(device), measureChange(nil)); !(errors[seed] < 3*tolerance) {
						t.Errorf("the change of the weights has error %.3g with %+v", errors[seed], p.config)
					}
				})
			}
		})
		expectSmallErrors(t, errors, precision)
	}
}

// fixedTeamDevice makes every learner use one team.
type fixedTeamDevice struct {
	*Device
	team team
}

func (d fixedTeamDevice) NewLearner(n *nn.Network, o fit.DeviceOptions) (fit.DeviceLearner, error) {
	learner, err := d.Device.NewLearner(n, o)
	if l, ok := learner.(*Learner); ok {
		chosen := d.team
		chosen.size, chosen.panelTiles = min(chosen.size, d.blockCount), min(chosen.panelTiles, l.countMaxPanelTiles(d.geometry))
		l.teams = []team{chosen}
	}
	return learner, err
}

// streamedData hides that its rows are static.
type streamedData struct{ fit.Data }

func TestTeamsAndStreamingChangeNoBit(t *testing.T) {
	device := requireGPU(t)
	for seed := range *problemCount / 3 {
		p := drawProblem(seed, []nn.Precision{nn.Auto, nn.F32}[seed%2])
		expected := p.train(t, device, streamedData{fit.InMemory(p.rows)}, 6).Snapshot()
		for _, team := range []team{{size: 1}, {size: 7}, {size: 200}, {size: 1, panelTiles: 1}, {size: 2, panelTiles: 3}, {size: 16, panelTiles: 4}} {
			if !bytes.Equal(p.train(t, fixedTeamDevice{device, team}, fit.InMemory(p.rows), 6).Snapshot(), expected) {
				t.Errorf("seed %d: team %+v gives a different state", seed, team)
			}
		}
	}
}
