package serve

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/sysmem"
	"github.com/lamina/lamina/table"
)

const (
	initialReadBytes = 4 << 10
	maxPooledBytes   = 1 << 20 // a requestState that used more is not reused
	maxBatchRows     = 64
	maxBatchValues   = 1 << 16
	maxMegapixels    = 64
)

// A requestState holds the buffers of one request, and is pooled. Rows are parsed into a small batch,
// which is predicted each time that it fills.
type requestState struct {
	*servedModel
	handler       *Handler
	ctx           context.Context
	reservedBytes int64 // its part of Handler.inFlight
	options       queryOptions
	statistics    *features.ParseStats

	body            []byte
	matcher         nameMatcher
	batch           *features.Block
	batchView       features.Block // the rows being predicted
	pendingRowCount int            // rows in batch
	rowCount        int
	predictions     []float64 // [rows, width]

	group     []*requestState // the micro-batch that it leads, if any
	predicted chan struct{}   // signaled when its leader has stored its predictions

	warnings           []warning      // by row
	warningCount       int            // including those that are not listed
	keptCells          []jsonCell     // [rows, len(options.keep)]
	keepIndexes        map[string]int // in options.keep, or -1, for each JSON key so far
	explanations       []explanation
	explainedTextBytes int

	chunk    table.Chunk
	numbers  []float64
	labels   []table.Builder
	response responseBuffer
}

func newRequestState(s *servedModel) *requestState {
	schema := s.model.Schema
	numbers, levels, pixels := schema.SlotCounts()
	return &requestState{
		servedModel: s, statistics: schema.NewParseStats(), labels: make([]table.Builder, len(s.model.Heads)),
		batch:     schema.NewBlock(min(maxBatchRows, 1+maxBatchValues/(1+numbers+levels+pixels))),
		matcher:   nameMatcher{fields: make([]field, len(s.inputs)), aliases: map[string]int{}},
		predicted: make(chan struct{}, 1),
	}
}

// newPredictionEndpoint wraps a function that computes the response from the request body. It
// must return any error before it appends to the response.
func (h *Handler) newPredictionEndpoint(handle func(*requestState, http.Header, *http.Request) error) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		s, err := h.findModel(r)
		if err != nil {
			return err
		}
		start, status, header := time.Now(), http.StatusOK, w.Header()
		header["Lamina-Model-Id"] = s.idHeader
		state := s.statePool.Get().(*requestState)
		state.handler, state.ctx, state.response.writer = h, r.Context(), w
		defer state.release()

		if err = state.readBody(r); err == nil {
			err = handle(state, header, r)
		}
		level := slog.LevelDebug
		if err != nil {
			status, level = writeError(w, err), slog.LevelWarn
		} else {
			state.response.finish()
		}
		elapsed := time.Since(start)
		s.metrics.add(status, elapsed, state.rowCount, state.statistics)
		if log := h.options.Log; log.Enabled(state.ctx, level) {
			log.Log(state.ctx, level, "request", "route", r.Pattern, "status", status, "model", s.name, "id", s.id,
				"rows", state.rowCount, "seconds", elapsed.Seconds(), "client", r.RemoteAddr)
		}
		return nil
	}
}

// reserveBytes adds bytes to the in-flight total, or returns an error if that exceeds MaxInFlight.
// A request that is alone is always admitted, since retrying it could not help.
func (state *requestState) reserveBytes(bytes int) error {
	state.reservedBytes += int64(bytes)
	limit := state.handler.options.MaxInFlight
	if total := state.handler.inFlight.Add(int64(bytes)); total > limit && total > state.reservedBytes {
		return statusErrorf(http.StatusTooManyRequests, "the server is at its limit of %s for requests in flight; try again", sysmem.FormatSize(limit))
	}
	return nil
}

// reserveResponse reserves and allocates the predictions for up to maxRowCount rows, before any is computed.
func (state *requestState) reserveResponse(maxRowCount int) error {
	// The garbage collector lets the heap grow to twice its live size.
	const valueBytes = 2 * 8
	rowCount, rowBytes := min(maxRowCount, state.maxRows), state.options.layout.rowBytes
	if err := state.reserveBytes(valueBytes*rowCount*state.width + 2*min(rowCount*rowBytes, max(flushBytes, rowBytes))); err != nil {
		return err
	}
	state.predictions = slices.Grow(state.predictions, rowCount*state.width)
	return nil
}

func (state *requestState) release() {
	state.handler.inFlight.Add(-state.reservedBytes)
	if state.reservedBytes > maxPooledBytes {
		return
	}
	state.ctx, state.reservedBytes, state.pendingRowCount, state.rowCount, state.warningCount = nil, 0, 0, 0, 0
	state.body, state.predictions, state.response = state.body[:0], state.predictions[:0], responseBuffer{data: state.response.data[:0]}
	state.options, state.warnings, state.keptCells, state.keepIndexes, state.explanations = queryOptions{}, nil, nil, nil, nil
	state.statistics.Reset()
	state.statePool.Put(state)
}

// readBody reserves memory as bytes arrive, so that a Content-Length header alone reserves nothing.
func (state *requestState) readBody(r *http.Request) error {
	limit := state.handler.options.MaxBody
	tooLarge := func() error {
		return statusErrorf(http.StatusRequestEntityTooLarge, "the body is over the limit of %s; send fewer rows at a time", sysmem.FormatSize(limit))
	}
	if encoding := r.Header["Content-Encoding"]; encoding != nil && encoding[0] != "identity" {
		return statusErrorf(http.StatusUnsupportedMediaType, "send the body without compression")
	}
	if r.ContentLength > limit {
		return tooLarge()
	}
	maxCount := limit
	if r.ContentLength >= 0 {
		maxCount = r.ContentLength
	}
	for capacity := 0; ; {
		if len(state.body) >= capacity {
			growth := int(min(int64(max(initialReadBytes, capacity)), maxCount-int64(capacity)))
			if err := state.reserveBytes(growth); err != nil {
				return err
			}
			capacity += growth
			state.body = slices.Grow(state.body, growth+1) // The extra byte detects a body over the limit.
		}
		n, err := r.Body.Read(state.body[len(state.body) : capacity+1])
		switch state.body = state.body[:len(state.body)+n]; {
		case int64(len(state.body)) > maxCount:
			return tooLarge()
		case err == nil:
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return statusErrorf(http.StatusRequestTimeout, "timeout while reading the body")
		default:
			return errors.New("the body is truncated")
		}
	}
}

func (state *requestState) checkRowCount(rows int) error {
	if rows > state.maxRows {
		return statusErrorf(http.StatusRequestEntityTooLarge, "the request has more than the limit of %d rows; send fewer at a time", state.maxRows)
	}
	if state.options.explain {
		return state.checkExplainLimit(rows)
	}
	return nil
}

// addRow fills the next row, by calling set for each input in order.
func (state *requestState) addRow(set func(input int, c *features.Column) error) error {
	if err := state.checkRowCount(state.rowCount + 1); err != nil {
		return err
	}
	for i, column := range state.inputs {
		if err := set(i, column); err != nil {
			return state.wrapRowError(err)
		}
	}
	if err := state.collectWarnings(state.batch, state.pendingRowCount, func(i int) []byte { return state.matcher.fields[i].cell.text }); err != nil {
		return err
	}
	state.rowCount++
	if state.pendingRowCount++; state.pendingRowCount < state.batch.RowCount {
		return nil
	}
	return cmp.Or(state.flush(), state.ctx.Err())
}

// wrapRowError prefixes err with the 1-based number of the current row.
func (state *requestState) wrapRowError(err error) error {
	return fmt.Errorf("row %d: %w", state.rowCount+1, err)
}

func (state *requestState) setText(c *features.Column, text string) error {
	return state.model.Schema.SetText(state.batch, state.pendingRowCount, c, text, state.statistics)
}

func (state *requestState) setNumber(c *features.Column, v float64) error {
	if c.Kind == features.Number {
		return state.model.Schema.SetNumber(state.batch, state.pendingRowCount, c, v, state.statistics)
	}
	return state.model.Schema.Set(state.batch, state.pendingRowCount, c, v, state.statistics)
}

// setImage limits concurrent decoding to the core count, because a small file can expand to hundreds
// of megabytes.
func (state *requestState) setImage(c *features.Column, file []byte) error {
	if size, _, err := image.DecodeConfig(bytes.NewReader(file)); err == nil && float64(size.Width)*float64(size.Height) > maxMegapixels*1e6 {
		return statusErrorf(http.StatusRequestEntityTooLarge, "column %q: the image is over the limit of %d megapixels", c.Name, maxMegapixels)
	}
	release, err := state.acquireCore()
	if err != nil {
		return err
	}
	defer release()
	return state.model.Schema.Set(state.batch, state.pendingRowCount, c, file, state.statistics)
}

// acquireCore waits until fewer expensive tasks are running than there are cores.
func (state *requestState) acquireCore() (release func(), err error) {
	select {
	case state.handler.coreSemaphore <- struct{}{}:
		return func() { <-state.handler.coreSemaphore }, nil
	case <-state.ctx.Done():
		return nil, state.ctx.Err()
	}
}

// flush predicts the pending rows.
func (state *requestState) flush() (err error) {
	if state.pendingRowCount == 1 && state.useBatcher && !state.options.allowNegative && !state.options.explain {
		state.predictInMicroBatch()
	} else if state.pendingRowCount > 0 {
		err = state.predictRows(state.batch, 0, state.pendingRowCount)
	}
	state.pendingRowCount = 0
	return err
}

// predictRows appends the predictions for some rows of b to state.predictions. It holds a predictor only
// while it computes, so that a few cache-resident predictors serve all connections.
func (state *requestState) predictRows(b *features.Block, first, rowCount int) error {
	state.batchView = state.model.Schema.SliceInputs(b, first, rowCount)
	p := state.predictorPool.Get().(*lamina.Predictor)
	p.AllowNegative, p.Intervals = state.options.allowNegative, true
	start := len(state.predictions)
	state.predictions = append(state.predictions, p.PredictBlock(&state.batchView)...)
	state.predictorPool.Put(p)
	if state.monitor != nil {
		state.monitor.Add(&state.batchView, state.predictions[start:])
	}
	if state.options.explain {
		return state.explainBlock(&state.batchView)
	}
	return nil
}
