// Package serve serves Lamina models over HTTP.
//
// A [Handler] takes rows as JSON or CSV, or an image, at /predict, and tensors by the Open
// Inference Protocol under /v2. It describes itself at /openapi.json and reports at
// /metrics. Models can be replaced while it runs. docs/serving.md is the reference.
//
// To serve an image model, also import github.com/lamina/lamina/table/images.
package serve

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/phrase"
)

// The limits that apply where Options has zero.
const (
	DefaultMaxBody     = 8 << 20
	DefaultMaxRows     = 10_000
	DefaultMaxInFlight = 256 << 20
)

// Options configure a Handler. The zero value serves only loopback requests, and logs nothing.
type Options struct {
	// Token, if set, must come as "Authorization: Bearer TOKEN" with all but health probes.
	Token string
	// Open serves any address with no token, for a program with its own access control.
	Open bool
	// MaxBody and MaxRows limit the bytes and rows of one request; exceeding them gives a 413.
	MaxBody int64
	MaxRows int
	// MaxInFlight limits the bytes of requests and responses in memory; exceeding it gives a 429.
	MaxInFlight int64
	// AllowIncompatible lets Watch load a model that would reject requests that the old one accepts.
	AllowIncompatible bool
	// Log receives events and failed requests, and at the debug level all predictions.
	// It is never given a cell, or the text of an error that could quote one.
	Log *slog.Logger
	// Version is reported in the server's metadata.
	Version string
}

// Handler serves models. All its methods may be called at any time, from any goroutine.
type Handler struct {
	options       Options
	mux           *http.ServeMux
	models        atomic.Pointer[map[string]*servedModel] // copy-on-write, so that requests take no lock
	inFlight      atomic.Int64
	coreSemaphore chan struct{} // one slot per image being decoded or block being explained

	mu              sync.Mutex
	rejectionCounts map[int]int // by status, the requests that reached no model
	reloadCounts    map[reloadKey]int
}

// New returns a handler with no models.
func New(o Options) *Handler {
	o.MaxBody, o.MaxRows = cmp.Or(o.MaxBody, DefaultMaxBody), cmp.Or(o.MaxRows, DefaultMaxRows)
	o.MaxInFlight = cmp.Or(o.MaxInFlight, max(DefaultMaxInFlight, o.MaxBody))
	o.MaxBody = min(o.MaxBody, o.MaxInFlight) // A larger body could never be admitted.
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	h := &Handler{
		options: o, mux: http.NewServeMux(), coreSemaphore: make(chan struct{}, runtime.GOMAXPROCS(0)),
		rejectionCounts: map[int]int{}, reloadCounts: map[reloadKey]int{},
	}
	h.models.Store(&map[string]*servedModel{})

	for _, path := range []string{"/healthz", "/v2/health/live"} {
		h.addProbe(path, newJSONEndpoint(func(*http.Request) (any, error) { return object{"live": true}, nil }))
	}
	for _, path := range []string{"/readyz", "/v2/health/ready"} {
		h.addProbe(path, newJSONEndpoint(h.getReadiness))
	}
	h.addRoute(http.MethodPost, "/predict", h.newPredictionEndpoint((*requestState).predict))
	h.addRoute(http.MethodPost, "/models/{name}/predict", h.newPredictionEndpoint((*requestState).predict))
	h.addRoute(http.MethodGet, "/{$}", newJSONEndpoint(h.getModelIndex))
	h.addRoute(http.MethodGet, "/models", newJSONEndpoint(h.getModelIndex))
	h.addRoute(http.MethodGet, "/openapi.json", newJSONEndpoint(h.getOpenAPI))
	h.addRoute(http.MethodGet, "/metrics", h.writeMetrics)
	h.addRoute(http.MethodGet, "/v2", newJSONEndpoint(h.getServerMetadata))
	h.addRoute(http.MethodGet, "/v2/{$}", newJSONEndpoint(h.getServerMetadata))
	for _, path := range []string{"/v2/models/{name}", "/v2/models/{name}/versions/{version}"} {
		h.addRoute(http.MethodGet, path, newJSONEndpoint(h.getModelMetadata))
		h.addRoute(http.MethodPost, path+"/infer", h.newPredictionEndpoint((*requestState).infer))
		h.addProbe(path+"/ready", newJSONEndpoint(h.getModelReadiness))
	}
	h.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		h.reject(w, r, statusErrorf(http.StatusNotFound, "there is nothing at this path; see /openapi.json"))
	})
	return h
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.mux.ServeHTTP(w, r) }

// Set serves model under name, replacing any model of that name. Requests in flight finish with the
// model that they started with.
func (h *Handler) Set(name string, model *lamina.Model) error {
	if strings.Trim(name, ".") == "" || strings.ContainsAny(name, "/{}") || strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name) {
		return fmt.Errorf("%q cannot name a model in a URL", name)
	}
	next := newServedModel(name, model, &h.options)
	h.mu.Lock()
	defer h.mu.Unlock()
	models := maps.Clone(*h.models.Load())
	if old := models[name]; old != nil && old.id == next.id {
		return nil // Its metrics continue.
	} else if old != nil {
		next.inheritUsage(old)
	}
	models[name] = next
	h.models.Store(&models)
	return nil
}

func (h *Handler) listModels() []*servedModel {
	return slices.SortedFunc(maps.Values(*h.models.Load()), func(a, b *servedModel) int { return strings.Compare(a.name, b.name) })
}

// findModel returns the model that a request's path names, or else the only one.
func (h *Handler) findModel(r *http.Request) (*servedModel, error) {
	models, name := *h.models.Load(), r.PathValue("name")
	if name == "" && len(models) == 1 {
		for _, only := range models {
			return only, nil
		}
	}
	s := models[name]
	switch version := r.PathValue("version"); {
	case len(models) == 0:
		return nil, statusErrorf(http.StatusServiceUnavailable, "no model is loaded")
	case name == "":
		return nil, statusErrorf(http.StatusNotFound, "there are several models, so use /models/NAME/predict with one of: %s", phrase.List(slices.Sorted(maps.Keys(models))))
	case s == nil:
		return nil, statusErrorf(http.StatusNotFound, "no model is named %s; /models lists them", quote(name))
	case version != "" && version != s.id:
		return nil, statusErrorf(http.StatusNotFound, "version %s is not loaded; give the model's id, or no version", quote(version))
	}
	return s, nil
}

// An endpoint writes a response, or returns an error without writing anything.
type endpoint func(http.ResponseWriter, *http.Request) error

// addRoute registers an endpoint that requires authorization.
func (h *Handler) addRoute(method, path string, handle endpoint) {
	h.handle(method, path, func(w http.ResponseWriter, r *http.Request) error {
		if err := h.authorize(w, r); err != nil {
			return err
		}
		return handle(w, r)
	})
}

// addProbe registers an endpoint that requires no authorization.
func (h *Handler) addProbe(path string, handle endpoint) { h.handle(http.MethodGet, path, handle) }

func (h *Handler) handle(method, path string, handle endpoint) {
	h.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != method && (r.Method != http.MethodHead || method != http.MethodGet) {
			w.Header().Set("Allow", method)
			h.reject(w, r, statusErrorf(http.StatusMethodNotAllowed, "this path takes %s", method))
		} else if err := handle(w, r); err != nil {
			h.reject(w, r, err)
		}
	})
}

func (h *Handler) reject(w http.ResponseWriter, r *http.Request, err error) {
	status := writeError(w, err)
	h.mu.Lock()
	h.rejectionCounts[status]++
	h.mu.Unlock()
	h.options.Log.Warn("request rejected", "route", r.Pattern, "status", status, "client", r.RemoteAddr)
}

// A statusError is an error with an HTTP status. Any other error gives a 400.
type statusError struct {
	error
	status int
}

func statusErrorf(status int, format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), status}
}

// quote quotes and truncates client-supplied text for an error message.
func quote(text string) string { return fmt.Sprintf("%q", phrase.Truncate(text, 80)) }

type object = map[string]any

func writeError(w http.ResponseWriter, err error) (status int) {
	status = http.StatusBadRequest
	if f, ok := errors.AsType[statusError](err); ok {
		status = f.status
	}
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, status, object{"error": err.Error()})
	return status
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // It fails only if the client has gone.
}

// newJSONEndpoint returns an endpoint that responds with the JSON value from build.
func newJSONEndpoint(build func(*http.Request) (any, error)) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		value, err := build(r)
		if err == nil {
			writeJSON(w, http.StatusOK, value)
		}
		return err
	}
}

func (h *Handler) getReadiness(*http.Request) (any, error) {
	if len(*h.models.Load()) == 0 {
		return nil, statusErrorf(http.StatusServiceUnavailable, "no model is loaded")
	}
	return object{"live": true, "ready": true}, nil
}

func (h *Handler) getModelIndex(*http.Request) (any, error) {
	models := []object{}
	for _, s := range h.listModels() {
		models = append(models, object{
			"name": s.name, "id": s.id, "path": s.path(), "inputs": s.model.InputColumns(), "outputs": s.model.Columns(lamina.PredictOptions{}),
		})
	}
	return object{"models": models}, nil
}
