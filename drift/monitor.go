package drift

import (
	"sync"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/histogram"
)

const (
	// A Monitor's window has from windowRowCount to twice as many rows, once it has filled.
	windowRowCount = 2000
	// A Monitor counts at most maxCellsPerSecond cells, which takes a few milliseconds, but at least minRowsPerSecond rows.
	maxCellsPerSecond, minRowsPerSecond = 100_000, 20
)

// Monitor compares the latest rows that a model has predicted with its training data. Under heavy
// load it samples them, so its cost is bounded. Any number of goroutines may use it.
type Monitor struct {
	reference     *histogram.Reference
	rowsPerSecond int

	mutex             sync.Mutex
	previous, current *histogram.Counter
	second            int64 // the Unix time of the latest row
	remainingRowCount int   // in that second
}

// NewMonitor returns a monitor with no rows, or [ErrNoHistograms].
func NewMonitor(model *lamina.Model) (*Monitor, error) {
	reference, err := bindProfile(model)
	if err != nil {
		return nil, err
	}
	numbers, levels, pixels := model.Schema.SlotCounts()
	const maxCellsPerImage = 256
	rowsPerSecond := max(maxCellsPerSecond/(numbers+levels+min(pixels, maxCellsPerImage)+model.Heads.Width()), minRowsPerSecond)
	return &Monitor{reference: reference, rowsPerSecond: rowsPerSecond, previous: reference.NewCounter(), current: reference.NewCounter()}, nil
}

// Add counts parsed rows with the predictions that lamina.Predictor.PredictBlock gave for them.
func (m *Monitor) Add(rows *features.Block, predictions []float64) {
	second := time.Now().Unix()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if second != m.second {
		m.second, m.remainingRowCount = second, m.rowsPerSecond
	}
	for row := range min(rows.RowCount, m.remainingRowCount) {
		if m.current.RowCount == windowRowCount {
			m.previous, m.current = m.current, m.reference.NewCounter()
		}
		m.current.AddRows(rows, predictions, row, 1)
		m.remainingRowCount--
	}
}

// Result compares the rows in the window.
func (m *Monitor) Result() *Result {
	window := m.reference.NewCounter()
	m.mutex.Lock()
	window.Merge(m.previous)
	window.Merge(m.current)
	m.mutex.Unlock()
	return newResult(window)
}
