package serve

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lamina/lamina/drift"
	"github.com/lamina/lamina/features"
)

// durationBounds are the upper bounds of the histogram buckets, in seconds.
var durationBounds = [...]float64{1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.1, 0.5, 2.5, 10}

// modelMetrics belong to one loaded model, so its series end when it is replaced.
type modelMetrics struct {
	mu        sync.Mutex
	statuses  map[int]int
	durations [len(durationBounds) + 1]int
	seconds   float64
	rowCount  int
	cells     []features.ColumnStats
}

// add counts a request. Only a successful one adds to the rows, cells and durations.
func (c *modelMetrics) add(status int, elapsed time.Duration, rows int, statistics *features.ParseStats) {
	cells := statistics.Columns()
	bucket, _ := slices.BinarySearch(durationBounds[:], elapsed.Seconds())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.statuses[status]++; status != http.StatusOK {
		return
	}
	c.durations[bucket]++
	c.seconds += elapsed.Seconds()
	c.rowCount += rows
	for i, from := range cells {
		c.cells[i].MissingCount += from.MissingCount
		c.cells[i].UnseenCount += from.UnseenCount
		c.cells[i].OutOfRangeCount += from.OutOfRangeCount
	}
}

// A metricFamily collects one metric's samples, which the Prometheus text format requires to be
// adjacent. The client library is not used because its initialization would slow the start of every
// lamina command.
type metricFamily struct {
	name, kind, help string
	samples          bytes.Buffer
	escape           *strings.Replacer
}

// add takes labels as names and values in turn.
func (f *metricFamily) add(suffix string, value any, labels ...string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+f.escape.Replace(pair[1])+`"`)
	}
	if pairs != nil {
		suffix += "{" + strings.Join(pairs, ",") + "}"
	}
	fmt.Fprintf(&f.samples, "%s%s %v\n", f.name, suffix, value)
}

func (h *Handler) writeMetrics(w http.ResponseWriter, _ *http.Request) error {
	var families []*metricFamily
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	declare := func(name, contentType, help string) *metricFamily {
		families = append(families, &metricFamily{name: "lamina_" + name, kind: contentType, help: help, escape: escape})
		return families[len(families)-1]
	}
	var (
		info               = declare("model_info", "gauge", "1 for each model that is serving.")
		requests           = declare("requests_total", "counter", "Prediction requests, by HTTP status.")
		durations          = declare("request_duration_seconds", "histogram", "Duration of successful requests.")
		rows               = declare("rows_total", "counter", "Rows predicted.")
		missing            = declare("missing_cells_total", "counter", "Cells with no value.")
		unseen             = declare("unseen_categories_total", "counter", "Cells with a category that training did not have.")
		outOfRange         = declare("out_of_range_total", "counter", "Numbers and dates outside the training range.")
		driftRows          = declare("drift_window_rows", "gauge", "Recent rows that the drift metrics are computed on.")
		columnDistance     = declare("column_drift_distance", "gauge", "Distance of a column's recent values from training, from 0 to 1.")
		columnDrifted      = declare("column_drifted", "gauge", "1 if that difference is significant.")
		predictionDistance = declare("prediction_drift_distance", "gauge", "Distance of a target's recent predictions from those in training, from 0 to 1.")
		predictionDrifted  = declare("prediction_drifted", "gauge", "1 if that difference is significant.")
		rejected           = declare("refused_requests_total", "counter", "Requests that reached no model, by HTTP status.")
		reloads            = declare("reloads_total", "counter", "Changes of a model file, by whether it was loaded or refused.")
	)
	declare("in_flight_bytes", "gauge", "Bytes reserved for requests and responses.").add("", h.inFlight.Load())

	for _, s := range h.listModels() {
		add := func(f *metricFamily, suffix string, value any, labels ...string) {
			f.add(suffix, value, append([]string{"model", s.name, "id", s.id}, labels...)...)
		}
		c := &s.metrics
		c.mu.Lock()
		statuses, buckets, seconds, predicted, cells := maps.Clone(c.statuses), c.durations, c.seconds, c.rowCount, slices.Clone(c.cells)
		c.mu.Unlock()

		add(info, "", 1)
		add(rows, "", predicted)
		for _, status := range slices.Sorted(maps.Keys(statuses)) {
			add(requests, "", statuses[status], "code", strconv.Itoa(status))
		}
		total := 0
		for i, count := range buckets {
			bound := "+Inf"
			if i < len(durationBounds) {
				bound = fmt.Sprint(durationBounds[i])
			}
			total += count
			add(durations, "_bucket", total, "le", bound)
		}
		add(durations, "_sum", seconds)
		add(durations, "_count", total)
		for _, counted := range cells {
			index := s.inputIndexes[counted.Name]
			if index == notInput || s.inputs[index].Kind == features.Image {
				continue
			}
			add(missing, "", counted.MissingCount, "column", counted.Name)
			if s.inputs[index].Kind == features.Category {
				add(unseen, "", counted.UnseenCount, "column", counted.Name)
			} else if kind := s.inputs[index].Kind; kind != features.Vector && kind != features.Text {
				add(outOfRange, "", counted.OutOfRangeCount, "column", counted.Name)
			}
		}
		if s.monitor != nil {
			addDrift := func(distance, drifted *metricFamily, label string, distributions []drift.Distribution) {
				for _, d := range distributions {
					add(distance, "", d.Distance, label, d.Name)
					add(drifted, "", map[bool]int{true: 1}[d.Drifted], label, d.Name)
				}
			}
			window := s.monitor.Result()
			add(driftRows, "", window.RowCount)
			addDrift(columnDistance, columnDrifted, "column", window.Columns)
			addDrift(predictionDistance, predictionDrifted, "target", window.Predictions)
		}
		h.mu.Lock()
		for _, result := range []string{"loaded", "refused"} {
			reloads.add("", h.reloadCounts[reloadKey{s.name, result}], "model", s.name, "result", result)
		}
		h.mu.Unlock()
	}
	h.mu.Lock()
	for _, status := range slices.Sorted(maps.Keys(h.rejectionCounts)) {
		rejected.add("", h.rejectionCounts[status], "code", strconv.Itoa(status))
	}
	h.mu.Unlock()

	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	for _, f := range families {
		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n%s", f.name, f.help, f.kind, f.samples.Bytes())
	}
	return nil
}
