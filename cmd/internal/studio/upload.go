package studio

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"

	"github.com/lamina/lamina/table"
)

// upload is a file in memory.
type upload struct {
	name    string
	content []byte

	mutex          sync.Mutex
	cancelTraining context.CancelFunc // nil unless training is in progress
}

// readingOptions are the table.Options that the page sets. Zero values mean automatic detection.
type readingOptions struct {
	Separator string `json:"separator"`
	Header    *bool  `json:"header"`
	Quotes    *bool  `json:"quotes"`
	Encoding  string `json:"encoding"`
	Sheet     string `json:"sheet"`
}

// tableOptions returns the options with which lamina train would read the file.
func (r *tableRequest) tableOptions() table.Options {
	o := r.Reading
	return table.Options{Separator: o.Separator, Header: o.Header, Quotes: o.Quotes, Encoding: o.Encoding, Sheet: o.Sheet, ExpectedColumns: r.Targets}
}

func (u *upload) open(options table.Options) (table.Source, error) {
	return table.Read(u.name, bytes.NewReader(u.content), options)
}

var (
	nonTableType = regexp.MustCompile(`^(image/(png|jpeg|gif|webp)|video/(mp4|webm)|application/pdf)$`)
	// http.DetectContentType would also match a table whose first cell starts with a tag.
	markupPrefix = regexp.MustCompile(`(?i)^\x{FEFF}?\s*<(!doctype html|html[\s>]|head>|body[\s>]|\?xml |svg[\s>]|!--)`)
)

// checkContentType rejects common files that package table would read as one image or as lines of text.
func (u *upload) checkContentType() error {
	contentType := nonTableType.FindString(http.DetectContentType(u.content))
	if markupPrefix.Match(u.content[:min(len(u.content), 512)]) {
		contentType = "HTML or XML"
	}
	if contentType == "" {
		return nil
	}
	return fmt.Errorf("%s is not a table (its content is %s); choose a CSV, Excel, Parquet or JSON file", u.name, contentType)
}

func (s *server) createUpload(w http.ResponseWriter, r *http.Request) (err error) {
	u := &upload{name: cmp.Or(r.URL.Query().Get("name"), "data")}
	if u.content, err = readBody(w, r, s.MaxUpload); err != nil {
		return fmt.Errorf("%s: %w; use lamina train, or start the studio with a larger --max-upload", u.name, err)
	}
	if err := u.checkContentType(); err != nil {
		return err
	}
	id := rand.Text()
	s.uploads.Put(id, u)
	return writeJSON(w, id)
}

func (s *server) findUpload(r *http.Request) (*upload, error) {
	u, ok := s.uploads.Get(r.PathValue("id"))
	if !ok {
		return nil, statusError{errors.New("the studio no longer has this file, because it was restarted or other tabs uploaded newer ones; choose the file again"), http.StatusNotFound}
	}
	return u, nil
}

func (s *server) deleteUpload(_ http.ResponseWriter, r *http.Request) error {
	if u, ok := s.uploads.Pop(r.PathValue("id")); ok {
		u.stopTraining()
	}
	return nil
}

// startTraining reports whether no other training was in progress. If so, call finishTraining afterward.
func (u *upload) startTraining(cancel context.CancelFunc) bool {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.cancelTraining != nil {
		return false
	}
	u.cancelTraining = cancel
	return true
}

func (u *upload) finishTraining() {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.cancelTraining = nil
}

func (u *upload) stopTraining() {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.cancelTraining != nil {
		u.cancelTraining()
	}
}
