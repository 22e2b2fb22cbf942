// Package studio serves the studio's page and its API: a playground of small networks, and
// training on an uploaded table. docs/studio.md describes both.
package studio

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/cmd/internal/studio/lru"
	"github.com/lamina/lamina/cmd/internal/studio/playground"
	"github.com/lamina/lamina/table"
)

//go:embed web
var web embed.FS

const (
	// maxRequestBytes limits the body of every request except an upload.
	maxRequestBytes = 4 << 20
	maxUploads      = 4
	maxModels       = 4
)

// Options configure a studio.
type Options struct {
	// MaxUpload is the maximum size of an uploaded file, in bytes.
	MaxUpload int64
	// Threads is the maximum thread count for training on a table; 0 means all cores.
	Threads int
	// FormatCommand returns the command line that reads file with options and trains with config.
	FormatCommand func(file string, options table.Options, config lamina.Config) string
	// FormatFlags replaces the settings that a library message marks by command-line flags.
	FormatFlags func(message string) string
}

type server struct {
	Options
	engine  *playground.Engine
	uploads *lru.Cache[*upload]
	models  *lru.Cache[*trainedModel]
}

// New returns the studio's handler. It rejects requests whose Host is not a loopback address.
func New(options Options) http.Handler {
	s := &server{options, playground.NewEngine(), lru.New(maxUploads, (*upload).stopTraining), lru.New(maxModels, func(*trainedModel) {})}
	page, _ := fs.Sub(web, "web") // It fails only on a malformed name.
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	for pattern, handle := range map[string]handler{
		"POST /api/playground/{method}":   s.callEngine,
		"POST /api/tables":                s.createUpload,
		"DELETE /api/tables/{id}":         s.deleteUpload,
		"POST /api/tables/{id}/columns":   newJSONHandler(s.describeTable),
		"POST /api/tables/{id}/train":     s.train,
		"POST /api/tables/{id}/stop":      s.stopTraining,
		"DELETE /api/models/{id}":         s.deleteModel,
		"POST /api/models/{id}/predict":   newJSONHandler(s.predict),
		"GET /api/models/{id}/{artifact}": s.sendArtifact,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				s.writeError(w, err)
			}
		})
	}
	return restrictToOwnPage(mux)
}

// handler returns its error, which the page shows to the user, instead of writing it.
type handler func(http.ResponseWriter, *http.Request) error

// statusError is an error with an HTTP status other than 400.
type statusError struct {
	error
	status int
}

func (s *server) writeError(w http.ResponseWriter, err error) {
	status := http.StatusBadRequest
	if withStatus, ok := errors.AsType[statusError](err); ok {
		status = withStatus.status
	}
	http.Error(w, s.formatMessage(err.Error()), status)
}

func (s *server) callEngine(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r, maxRequestBytes)
	if err != nil {
		return err
	}
	response, err := s.engine.Call(r.PathValue("method"), body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, err = w.Write(response)
	return err
}

func newJSONHandler[Request, Response any](respond func(*http.Request, Request) (Response, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		request, err := readJSON[Request](w, r)
		if err != nil {
			return err
		}
		response, err := respond(r, request)
		if err != nil {
			return err
		}
		return writeJSON(w, response)
	}
}

func readJSON[T any](w http.ResponseWriter, r *http.Request) (value T, err error) {
	body, err := readBody(w, r, maxRequestBytes)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return value, fmt.Errorf("malformed request: %w", err)
	}
	return value, nil
}

// writeJSON writes value as one line.
func writeJSON(w http.ResponseWriter, value any) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(value)
}
