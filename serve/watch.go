package serve

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/lamina/lamina"
)

// Polling, unlike file notification, follows the replaced symlinks of a Kubernetes volume and works on
// network file systems.
var pollInterval = 250 * time.Millisecond

// A reloadKey holds the labels of lamina_reloads_total.
type reloadKey struct{ model, result string }

// Watch serves a model file under a name, and until ctx ends loads it again whenever it
// changes. It returns the error of the first load. Later ones are logged, and the model
// that was loaded last keeps serving. That includes a model that would reject requests that
// the old one accepts, unless Options.AllowIncompatible is set.
func (h *Handler) Watch(ctx context.Context, name, path string) error {
	lastInfo, _ := os.Stat(path) // Before reading, so that a change during the read is noticed.
	if err := h.loadModel(name, path); err != nil {
		return err
	}
	if lastInfo != nil && !lastInfo.Mode().IsRegular() {
		return nil // A pipe can be read only once.
	}
	ticker := time.NewTicker(pollInterval)
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if info, _ := os.Stat(path); !isSameVersion(lastInfo, info) {
				lastInfo = info
				h.reloadModel(name, path)
			}
		}
	}()
	return nil
}

func isSameVersion(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}

func (h *Handler) reloadModel(name, path string) {
	result := "loaded"
	if err := h.loadModel(name, path); err != nil {
		result = "refused"
		h.options.Log.Error("model rejected; the old one keeps serving", "model", name, "error", err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reloadCounts[reloadKey{name, result}]++
}

func (h *Handler) loadModel(name, path string) error {
	model, err := lamina.LoadFile(path)
	if err != nil {
		return err
	}
	if old := (*h.models.Load())[name]; old != nil {
		if reasons := strings.Join(old.findIncompatibilities(model), "; "); reasons != "" && !h.options.AllowIncompatible {
			return fmt.Errorf("%s would reject current requests: %s; a restart loads it, and `allow_incompatible` turns this check off", path, reasons)
		} else if reasons != "" {
			h.options.Log.Warn("the new model is incompatible with the old one", "model", name, "reasons", reasons)
		}
	}
	if err := h.Set(name, model); err != nil {
		return err
	}
	h.options.Log.Info("model loaded", "model", name, "id", model.ID(), "file", path)
	return nil
}
