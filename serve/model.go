package serve

import (
	"bytes"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/drift"
	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/table"
)

// maxResponseCells limits a response, which for many classes is far larger than its request.
const maxResponseCells = 4_000_000

// A servedModel is a model with its precomputed request-independent state.
type servedModel struct {
	name, id      string
	idHeader      []string
	model         *lamina.Model
	inputs        []*features.Column
	inputIndexes  map[string]int // in inputs, by exact name; notInput for the model's other columns
	isImageModel  bool           // its only input is an image
	width         int            // values in a row of predictions, with its interval scales
	maxRows       int
	defaultLayout *layout        // for requests with no options
	outputIndexes map[string]int // in defaultLayout.outputs
	explainCost   int            // predictions that explain one row
	monitor       *drift.Monitor // nil if the model has no histograms
	usage         usage
	statePool     sync.Pool
	predictorPool sync.Pool
	metrics       modelMetrics
	useBatcher    bool // single-row requests go through batcher
	batcher       microBatcher
}

const notInput = -1

func newServedModel(name string, model *lamina.Model, o *Options) *servedModel {
	s := &servedModel{
		name: name, id: model.ID(), idHeader: []string{model.ID()}, model: model, inputs: model.Schema.Inputs(),
		inputIndexes: map[string]int{}, defaultLayout: newLayout(model, 0), outputIndexes: map[string]int{},
		explainCost: explain.CountRowPredictions(model), useBatcher: model.Parameters() >= minBatchingParameters,
	}
	for _, column := range model.Schema.Names() {
		s.inputIndexes[column] = notInput
	}
	for i, column := range s.inputs {
		s.inputIndexes[column.Name] = i
	}
	for i, output := range s.defaultLayout.outputs {
		s.outputIndexes[output.Name] = i
	}
	s.usage.outputs = make([]atomic.Bool, len(s.defaultLayout.outputs))
	s.monitor, _ = drift.NewMonitor(model)
	s.width = model.Heads.RowWidth(true)
	s.isImageModel = len(s.inputs) == 1 && s.inputs[0].Kind == features.Image
	s.maxRows = min(o.MaxRows, max(1, maxResponseCells/s.width))
	s.metrics.statuses, s.metrics.cells = map[int]int{}, model.Schema.NewParseStats().Columns()
	s.statePool.New = func() any { return newRequestState(s) }
	s.predictorPool.New = func() any { return model.NewPredictor() }
	s.predictorPool.Put(model.NewPredictor()) // This packs the weights, so that no request waits for that.
	return s
}

func (s *servedModel) path() string { return "/models/" + url.PathEscape(s.name) + "/predict" }

// A layout is the output columns, as in lamina predict, with their encoders.
type layout struct {
	outputs   []postprocess.Column
	json, csv table.Encoder
	csvHeader []byte
	rowBytes  int // about the most that one row takes in a response
}

func newLayout(model *lamina.Model, interval float64) *layout {
	const numberBytes = 24
	l := &layout{outputs: model.Heads.Columns(postprocess.ColumnOptions{Interval: interval})}
	names := postprocess.ColumnNames(l.outputs)
	for _, name := range names {
		l.rowBytes += len(name) + numberBytes
	}
	json, _ := table.NewWriter(nil, "json", names) // The format is built in.
	l.json = json.(table.Encoder)
	l.csv, l.csvHeader = newCSVEncoder(names)
	return l
}

func newCSVEncoder(names []string) (encoder table.Encoder, header []byte) {
	var buffer bytes.Buffer
	csv, _ := table.NewWriter(&buffer, "csv", names) // The format is built in.
	_ = csv.Close()                                  // With no rows, this writes the header.
	return csv.(table.Encoder), buffer.Bytes()
}
