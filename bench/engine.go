package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/bench/internal/timing"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/table"
)

// The ways in which Lamina is timed, all through its public library.
const (
	laminaF32     = "lamina-f32"
	laminaDefault = "lamina"
	laminaAVX2    = "lamina-avx2"
	laminaInputs  = "lamina-inputs"  // Predictor: Inputs.SetNumbers, then Predict
	laminaRow     = "lamina-row"     // Predictor.PredictRow on a map
	laminaBlock   = "lamina-block"   // Predictor.PredictBlock on a matrix
	laminaTable   = "lamina-table"   // Model.Predict on rows of Go values
	laminaColumns = "lamina-columns" // Model.Predict on columns of float64
)

// laminaEngine is Lamina inside a worker. It keeps its table between requests for the same one.
type laminaEngine struct {
	key     string
	columns []string // the inputs, then the target
	rows    [][]any
	source  table.Source
}

func (s *laminaEngine) handleRequest(r timing.Request) (reply timing.Reply, err error) {
	if err := s.prepare(r.Widths, max(r.Rows, 1000)); err != nil {
		return reply, err
	}
	runtime.GC()
	switch r.Engine {
	case laminaF32, laminaAVX2:
		reply.Seconds, err = s.timeStep(r, nn.F32)
	case laminaDefault:
		reply.Seconds, err = s.timeStep(r, "")
	default:
		return s.timePrediction(r)
	}
	return reply, err
}

func (s *laminaEngine) prepare(widths []int, rows int) (err error) {
	inputs, outputs := widths[0], widths[len(widths)-1]
	key := fmt.Sprint(inputs, outputs, rows)
	if key == s.key {
		return nil
	}
	*s = laminaEngine{key: key}
	for i := range inputs {
		s.columns = append(s.columns, "x"+strconv.Itoa(i))
	}
	s.columns = append(s.columns, "y")
	random := rand.New(rand.NewPCG(1, 1))
	for i := range rows {
		row := make([]any, inputs+1)
		for j := range row {
			row[j] = random.NormFloat64()
		}
		if outputs > 1 {
			row[inputs] = "class" + strconv.Itoa(i%outputs)
		}
		s.rows = append(s.rows, row)
	}
	s.source, err = table.FromRows("bench", s.columns, s.rows)
	return err
}

// newPlainConfig is `lamina train --preset plain --validation 0`, with the request's widths and batch.
func newPlainConfig(r timing.Request, epochs int) lamina.Config {
	return lamina.Config{Targets: []string{"y"}, Preset: lamina.Plain, Validation: new(0.0), Settings: lamina.Settings{
		Hidden: r.Widths[1 : len(r.Widths)-1], Batch: new(lamina.BatchSize(r.Batch)), Epochs: &epochs,
	}}
}

// timeStep starts a long run of lamina.Train, reads its time per step from the progress reports, and cancels it.
func (s *laminaEngine) timeStep(r timing.Request, precision nn.Precision) (float64, error) {
	const epochs = 1_000_000
	config := newPlainConfig(r, epochs)
	if config.Precision = precision; r.Leaky {
		config.Activation = lamina.List[nn.Activation]{nn.LeakyReLU}
	}
	steps := float64(epochs * ((len(s.rows) + r.Batch - 1) / r.Batch))
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var first, last lamina.Progress
	var stepSeconds []float64
	_, _, err := lamina.Train(ctx, s.source, config, lamina.Options{Progress: func(p lamina.Progress) {
		if last.Done == 0 {
			first = p
		} else if p.Done > last.Done {
			stepSeconds = append(stepSeconds, (p.Elapsed-last.Elapsed).Seconds()/((p.Done-last.Done)*steps))
		}
		if last = p; timing.HasEnoughSamples(len(stepSeconds), p.Elapsed-first.Elapsed, r.Seconds) {
			cancel()
		}
	}})
	stopped, ok := errors.AsType[*lamina.InterruptedError](err)
	if !ok || stopped.Partial == nil {
		return 0, errors.Join(errors.New("training ended before it was timed"), err)
	}
	return timing.Median(stepSeconds), checkShape(stopped.Partial, r.Widths)
}

// checkShape makes sure that the network timed is the one that the peers get.
func checkShape(m *lamina.Model, expected []int) error {
	spec := &m.Members[0].Network.Spec
	if actual := widthsOf(spec); len(m.Members) != 1 || !slices.Equal(actual, expected) {
		return fmt.Errorf("the model has %d networks of %v, not one of %v", len(m.Members), actual, expected)
	}
	return nil
}

func widthsOf(spec *nn.Spec) []int {
	widths := []int{spec.InputCount()}
	for _, layer := range spec.Layers {
		widths = append(widths, layer.Width)
	}
	return widths
}

func (s *laminaEngine) timePrediction(r timing.Request) (reply timing.Reply, err error) {
	model, _, err := lamina.Train(context.Background(), s.source, newPlainConfig(r, 1), lamina.Options{})
	if err != nil {
		return reply, err
	}
	prepare := map[string]func(*lamina.Model) (func() error, error){
		laminaInputs: s.byInputs, laminaRow: s.byRow, laminaBlock: s.byBlock, laminaTable: s.byTable, laminaColumns: s.byColumns,
	}[r.Engine]
	work, err := prepare(model)
	if err := errors.Join(err, checkShape(model, r.Widths)); err != nil {
		return reply, err
	}
	runtime.GC()
	time.Sleep(10 * time.Millisecond) // lets the collector finish sweeping
	times, err := timing.MeasureMedians(r.Seconds, work)
	if err != nil {
		return reply, err
	}
	if r.Rows == 1 {
		reply.Allocations = testing.AllocsPerRun(100, func() { err = work() })
	}
	reply.Seconds = times[0]
	return reply, err
}

// changingRows is how many different rows the one-row timings go through, so that the branch
// predictor cannot learn which neurons fire.
const changingRows = 64

func newPredictor(m *lamina.Model) *lamina.Predictor {
	p := m.NewPredictor()
	p.Threads = runtime.GOMAXPROCS(0)
	return p
}

func (s *laminaEngine) byInputs(m *lamina.Model) (func() error, error) {
	p := newPredictor(m)
	inputs, err := p.Inputs(s.columns[:len(s.columns)-1]...)
	if err != nil {
		return nil, err
	}
	values, turn := s.matrix(s.rows[:changingRows]), 0
	return func() error {
		turn = (turn + 1) % changingRows
		err := inputs.SetNumbers(values[turn*len(inputs):][:len(inputs)])
		p.Predict()
		return err
	}, nil
}

func (s *laminaEngine) byRow(m *lamina.Model) (func() error, error) {
	p, rows, turn := newPredictor(m), make([]lamina.Row, changingRows), 0
	for i := range rows {
		rows[i] = lamina.Row{}
		for j, name := range s.columns {
			rows[i][name] = s.rows[i][j]
		}
	}
	return func() error {
		turn = (turn + 1) % changingRows
		_, err := p.PredictRow(rows[turn])
		return err
	}, nil
}

func (s *laminaEngine) byBlock(m *lamina.Model) (func() error, error) {
	p, block := newPredictor(m), &features.Block{RowCount: len(s.rows), Numbers: s.matrix(s.rows)}
	return func() error { p.PredictBlock(block); return nil }, nil
}

func (s *laminaEngine) byTable(m *lamina.Model) (func() error, error) {
	return newPredictFunc(m, s.source), nil
}

func (s *laminaEngine) byColumns(m *lamina.Model) (func() error, error) {
	columns := make([]any, len(s.columns)-1)
	for j := range columns {
		values := make([]float64, len(s.rows))
		for i, row := range s.rows {
			values[i] = row[j].(float64)
		}
		columns[j] = values
	}
	src, err := table.FromColumns("bench", s.columns[:len(columns)], columns...)
	return newPredictFunc(m, src), err
}

func newPredictFunc(m *lamina.Model, src table.Source) func() error {
	return func() error {
		_, err := m.Predict(context.Background(), src, func(*table.Chunk) error { return nil }, lamina.PredictOptions{})
		return err
	}
}

// matrix returns the inputs of rows, one row after another.
func (s *laminaEngine) matrix(rows [][]any) (values []float64) {
	for _, row := range rows {
		for _, cell := range row[:len(s.columns)-1] {
			values = append(values, cell.(float64))
		}
	}
	return values
}
