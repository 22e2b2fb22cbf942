package studio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/configfile"
	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/onnx"
	"github.com/lamina/lamina/report"
	"github.com/lamina/lamina/table"
)

// reportPolicy forbids scripts and external resources, because the report contains a file's names and cells.
const reportPolicy = "sandbox allow-same-origin; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"

// trainedModel is a model and its training inputs. It outlives its upload's entry in the cache.
type trainedModel struct {
	upload       *upload
	tableOptions table.Options
	config       lamina.Config
	model        *lamina.Model
	summary      *lamina.Summary // nil if training was stopped
	numberSample numberSample
}

func (s *server) findModel(r *http.Request) (*trainedModel, error) {
	t, ok := s.models.Get(r.PathValue("id"))
	if !ok {
		return nil, statusError{errors.New("the studio no longer has this model, because it was restarted or other tabs trained newer ones; train it again"), http.StatusNotFound}
	}
	return t, nil
}

func (s *server) deleteModel(_ http.ResponseWriter, r *http.Request) error {
	s.models.Pop(r.PathValue("id"))
	return nil
}

func (s *server) sendArtifact(w http.ResponseWriter, r *http.Request) error {
	t, err := s.findModel(r)
	if err != nil {
		return err
	}
	var file bytes.Buffer // so that an error never follows a partial file
	contentType := "application/octet-stream"
	switch artifact := r.PathValue("artifact"); artifact {
	case "model":
		_, err = t.model.WriteTo(&file)
	case "distilled":
		err = t.writeDistilled(r.Context(), &file, s.Threads)
	case "onnx":
		err = onnx.Export(&file, t.model)
	case "config":
		err = configfile.Write(&file, t.config)
	case "report":
		contentType, err = "text/html; charset=utf-8", t.writeReport(r.Context(), &file, s.Threads)
		w.Header().Set("Content-Security-Policy", reportPolicy)
	default:
		err = statusError{fmt.Errorf("unknown artifact %q", artifact), http.StatusNotFound}
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentType)
	_, err = file.WriteTo(w)
	return err
}

func (t *trainedModel) writeDistilled(ctx context.Context, w io.Writer, threads int) error {
	source, err := t.upload.open(t.tableOptions)
	if err != nil {
		return err
	}
	defer source.Close()
	student, err := t.model.Distill(ctx, source, lamina.DistillOptions{Threads: threads})
	if err == nil {
		_, err = student.WriteTo(w)
	}
	return err
}

func (t *trainedModel) writeReport(ctx context.Context, w io.Writer, threads int) error {
	source, err := t.upload.open(t.tableOptions)
	if err != nil {
		return err
	}
	defer source.Close()
	page, err := report.New(ctx, t.model, source, report.Options{Options: explain.Options{Threads: threads}, Summary: t.summary})
	if err != nil {
		return err
	}
	return page.WriteHTML(w)
}
