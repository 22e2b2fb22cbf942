package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/bench/internal/timing"
	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/nn"
)

// setup is a run of a fit.Trainer. Two of those can be interleaved a few steps at a time, which makes
// their ratio far steadier than that of two calls of lamina.Train.
type setup struct {
	spec      nn.Spec
	config    fit.Config
	rows      int
	weighted  bool
	validated bool
}

func plainSetup(s shape) setup {
	p := setup{spec: nn.Spec{Numbers: s.widths[0]}, config: fit.Config{Batch: s.batch, Epochs: 1_000_000, Precision: nn.F32}, rows: s.rowCount()}
	for _, width := range s.widths[1:] {
		p.spec.Layers = append(p.spec.Layers, nn.Dense(width, nn.ReLU))
	}
	if outputs := p.spec.OutputCount(); outputs == 1 {
		p.setHead(1, nn.Identity, nn.Squared)
	} else {
		p.setHead(outputs, nn.Softmax, nn.CrossEntropy)
	}
	return p
}

func (p *setup) setHead(width int, a nn.Activation, loss nn.Loss) {
	p.spec.Layers[len(p.spec.Layers)-1], p.spec.Heads = nn.Dense(width, a), []nn.Head{{Width: width, Loss: loss}}
}

func (p *setup) forEachHidden(change func(index int, layer *nn.Layer)) {
	for i := range len(p.spec.Layers) - 1 {
		change(i, &p.spec.Layers[i])
	}
}

// generateData draws rows whose targets suit any loss: class indexes, or 0 and 1.
func (p *setup) generateData(rows int) fit.Data {
	random, b := rand.New(rand.NewPCG(uint64(rows), 1)), &nn.Batch{Rows: rows}
	for range rows {
		for range p.spec.Numbers {
			b.Numbers = append(b.Numbers, float32(random.NormFloat64()))
		}
		for _, c := range p.spec.Categories {
			b.IDs = append(b.IDs, int32(random.IntN(c.LevelCount)))
		}
		b.Targets = append(b.Targets, float32(random.IntN(max(2, p.spec.OutputCount()))))
		if p.weighted {
			b.Weights = append(b.Weights, 0.5+random.Float32())
		}
	}
	return fit.InMemory(b)
}

func (p *setup) newTrainer() (*fit.Trainer, error) {
	network, err := nn.New(p.spec, nn.Start{Init: nn.LeCun})
	if err != nil {
		return nil, err
	}
	options := fit.Options{Threads: 1}
	if p.validated {
		options.Validation = p.generateData(p.rows / 9)
	}
	return fit.New(network, p.generateData(p.rows), p.config, options)
}

// timeSteps returns the seconds of a step of each setup. A turn is a whole epoch if any is validated.
func timeSteps(seconds float64, setups ...setup) ([]float64, error) {
	steps := 1
	if slices.ContainsFunc(setups, func(p setup) bool { return p.validated }) {
		steps = setups[0].rows / setups[0].config.Batch
	}
	var works []func() error
	for _, p := range setups {
		trainer, err := p.newTrainer()
		if err != nil {
			return nil, err
		}
		defer trainer.Close()
		works = append(works, func() error { return runSteps(trainer, steps) })
	}
	times, err := timing.MeasureMedians(seconds, works...)
	for i := range times {
		times[i] /= float64(steps)
	}
	return times, err
}

func runSteps(t *fit.Trainer, steps int) error {
	for range steps {
		if err := t.Step(); err != nil {
			return err
		}
	}
	if t.Done() {
		return errors.New("training ended before it was timed")
	}
	return nil
}

type option struct {
	name  string
	apply func(*setup)
}

func listOptions() []option {
	var all []option
	for _, a := range nn.Activations {
		if !slices.Contains([]nn.Activation{nn.ReLU, nn.Step, nn.Exp, nn.Softmax}, a) {
			all = append(all, option{"activation " + string(a), func(p *setup) {
				p.forEachHidden(func(_ int, l *nn.Layer) { *l = nn.Dense(l.Width, a) })
			}})
		}
	}
	for _, loss := range nn.Losses {
		all = append(all, option{"loss " + string(loss), func(p *setup) {
			switch loss {
			case nn.CrossEntropy:
				p.setHead(7, nn.Softmax, loss)
			case nn.BinaryCrossEntropy:
				p.setHead(1, nn.Sigmoid, loss)
			case nn.Poisson:
				p.setHead(1, nn.Exp, loss)
			default:
				p.setHead(1, nn.Identity, loss)
			}
		}})
	}
	for _, o := range []fit.Optimizer{fit.SGD, fit.Momentum, fit.Nesterov, fit.RMSProp} {
		all = append(all, option{"optimizer " + string(o), func(p *setup) { p.config.Optimizer = o }})
	}
	return append(all, []option{
		{"optimizer adamw", func(p *setup) { p.config.Optimizer, p.config.WeightDecay = fit.AdamW, 0.01 }},
		{"L1 and L2", func(p *setup) { p.config.L1, p.config.L2 = 1e-5, 1e-5 }},
		{"gradient clipping", func(p *setup) { p.config.Clip = 1 }},
		{"cosine schedule", func(p *setup) { p.config.Schedule = fit.Cosine }},
		{"weight averaging", func(p *setup) { p.config.Average = 0.03 }},
		{"dropout", func(p *setup) { p.config.Dropout = 0.1 }},
		{"row weights", func(p *setup) { p.weighted = true }},
		{"validation on a tenth", func(p *setup) { p.validated = true }},
		{"layer normalization", func(p *setup) { p.forEachHidden(func(_ int, l *nn.Layer) { l.LayerNorm = true }) }},
		{"two activations a layer", func(p *setup) {
			p.forEachHidden(func(_ int, l *nn.Layer) {
				l.Activations = []nn.ActivationRun{{Count: l.Width / 3, Activation: nn.Tanh}, {Count: l.Width - l.Width/3, Activation: nn.ReLU}}
			})
		}},
		{"half the weights masked", func(p *setup) {
			p.forEachHidden(func(i int, l *nn.Layer) {
				for range l.Width * p.spec.FanIn(i) {
					l.Mask = append(l.Mask, rand.IntN(2) == 0)
				}
			})
		}},
		{"4 more inputs, one-hot of 10", func(p *setup) { p.spec.Categories = slices.Repeat([]nn.Category{{LevelCount: 10}}, 4) }},
	}...)
}

func (b *bench) measureOptions() error {
	printSection("Cost of each option", "A `fit.Trainer` step with the option over the plain step, interleaved, in float32 on one thread.",
		"Option", "On tiny", "On table")
	for _, o := range listOptions() {
		var ratios [2]float64
		for i, s := range workloads[:2] {
			changed := plainSetup(s)
			o.apply(&changed)
			times, err := timeSteps(b.seconds*float64(b.rounds)/2, plainSetup(s), changed)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", o.name, s, err)
			}
			ratios[i] = times[1] / times[0]
		}
		printRow(o.name, fmt.Sprintf("%.2f", ratios[0]), fmt.Sprintf("%.2f", ratios[1]))
	}
	return b.measureAutoNetwork()
}

// measureAutoNetwork times the first member that the auto preset makes for tables of several widths.
func (b *bench) measureAutoNetwork() error {
	printSection("The auto network", "A `fit.Trainer` step on one thread, with embedding, dropout, AdamW and averaging, against a plain step of the same layers. "+
		"The fraction of the peak counts only the dense layers' arithmetic.", "Columns", "Dense layers", "Plain", "Auto, f32", "Ratio", "Of peak", "Auto, default")
	for _, columns := range []int{8, 54, 300} {
		var s laminaEngine
		if err := s.prepare([]int{columns, 1}, 10_000); err != nil {
			return err
		}
		config := lamina.Config{Targets: []string{"y"}, Preset: lamina.Auto, Settings: lamina.Settings{Epochs: new(0)}}
		model, _, err := lamina.Train(context.Background(), s.source, config, lamina.Options{})
		if err != nil {
			return err
		}
		dense := shape{widths: widthsOf(&model.Members[0].Network.Spec), batch: 256}
		auto := plainSetup(dense)
		auto.spec = model.Members[0].Network.Spec
		auto.config.Optimizer, auto.config.WeightDecay, auto.config.Dropout, auto.config.Average = fit.AdamW, 0.05, 0.1, 0.03
		byDefault := auto
		byDefault.config.Precision = nn.Auto
		times, err := timeSteps(2*b.seconds*float64(b.rounds), plainSetup(dense), auto, byDefault)
		if err != nil {
			return err
		}
		// An embedding learns through the first layer, so here that layer has all three products.
		fraction := 6 * float64(dense.batch*dense.weightCount()) / times[1] / b.peak[0]
		if slices.ContainsFunc(auto.spec.Layers, func(l nn.Layer) bool { return l.ActivationAt(0) == nn.ReLU }) {
			fraction = math.NaN() // the count would include skipped zeros
		}
		printRow(fmt.Sprint(columns), dense.String(), formatMicroseconds(times[0]), formatMicroseconds(times[1]), formatNumber(times[1]/times[0]), formatPercent(fraction),
			formatMicroseconds(times[2]))
	}
	return nil
}

// measureLateSteps looks for the slowdown that denormal numbers bring once neurons have died.
func (b *bench) measureLateSteps() error {
	const turns, steps = 40, 5
	printSection("Step 50,000 against step 500", "Microseconds a `fit.Trainer` step, from two runs interleaved over the 200 steps around those.",
		"Network", "Step 500", "Step 50,000", "Slowdown")
	for _, s := range []shape{workloads[0], {"", []int{54, 128, 128, 7}, 64}} {
		p := plainSetup(s)
		p.config.Precision = nn.Auto
		var trainers [2]*fit.Trainer
		for i, step := range []int{500, 50_000} {
			var err error
			if trainers[i], err = p.newTrainer(); err != nil {
				return err
			}
			defer trainers[i].Close()
			if err := runSteps(trainers[i], step-turns*steps/2); err != nil {
				return err
			}
		}
		var samples [2][]float64
		for turn := range 2 * turns {
			start := time.Now()
			if err := runSteps(trainers[turn%2], steps); err != nil {
				return err
			}
			samples[turn%2] = append(samples[turn%2], time.Since(start).Seconds()/steps)
		}
		early, late := timing.Median(samples[0]), timing.Median(samples[1])
		printRow(s.String(), formatMicroseconds(early), formatMicroseconds(late), formatNumber(late/early))
	}
	return nil
}
