package studio

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/mathx"
)

// Limits on the settings that the page sends.
const (
	maxHiddenLayers = 8
	maxHiddenWidth  = 1024
	maxEpochs       = 10_000
)

// trainRequest holds the page's choices for training.
type trainRequest struct {
	tableRequest
	Preset lamina.Preset `json:"preset"`
	// Hidden has the syntax of --hidden. If it is empty, the preset decides.
	Hidden string `json:"hidden"`
	Epochs *int   `json:"epochs"`
}

// buildConfig returns the config that the equivalent flags give. A model stores its config, so
// an empty list must be nil for the bytes to match.
func (r *trainRequest) buildConfig() (config lamina.Config, err error) {
	config = lamina.Config{Targets: r.Targets, Task: r.Task, Preset: r.Preset}
	config.Epochs = r.Epochs
	if len(r.Drop) > 0 {
		config.Drop = r.Drop
	}
	if len(r.Types) > 0 {
		config.Types = r.Types
	}
	if r.Hidden != "" {
		config.Preset = cmp.Or(r.Preset, lamina.Auto) // as the page shows; hidden layers alone would select plain
		if config.Hidden, err = lamina.ParseWidths(r.Hidden); err != nil {
			return config, fmt.Errorf("hidden layers: %w", err)
		}
	}
	isTooWide := slices.ContainsFunc(config.Hidden, func(width int) bool { return width > maxHiddenWidth })
	if isTooWide || len(config.Hidden) > maxHiddenLayers || r.Epochs != nil && *r.Epochs > maxEpochs {
		return config, fmt.Errorf("the studio trains at most %d hidden layers of %d neurons for %d epochs; for more, use lamina train", maxHiddenLayers, maxHiddenWidth, maxEpochs)
	}
	return config, config.Validate()
}

// trainEvent is one line of the response to a training request. Exactly one field is set.
type trainEvent struct {
	Progress *trainProgress `json:"progress,omitempty"`
	Result   *trainResult   `json:"result,omitempty"`
	Error    string         `json:"error,omitempty"`
}

type trainProgress struct {
	Done        float64 `json:"done"`
	Member      int     `json:"member"`
	MemberCount int     `json:"memberCount"`
	Epoch       int     `json:"epoch"`
	Loss        float64 `json:"loss"`
}

// train streams events until the model is ready. Closing the tab cancels the request's context,
// which stops the training.
func (s *server) train(w http.ResponseWriter, r *http.Request) error {
	request, err := readJSON[trainRequest](w, r)
	if err != nil {
		return err
	}
	t := &trainedModel{tableOptions: request.tableOptions()}
	if t.config, err = request.buildConfig(); err != nil {
		return err
	}
	if t.upload, err = s.findUpload(r); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	if !t.upload.startTraining(cancel) {
		return statusError{errors.New("training on this table is already in progress"), http.StatusConflict}
	}
	sendEvent := func(event trainEvent) {
		if writeJSON(w, event) != nil || http.NewResponseController(w).Flush() != nil {
			cancel()
		}
	}
	err = t.train(ctx, lamina.Options{Threads: s.Threads, Progress: func(p lamina.Progress) {
		if mathx.IsFinite(p.Loss) { // JSON cannot represent the rest, and an error follows.
			sendEvent(trainEvent{Progress: &trainProgress{p.Done, p.Member, p.Members, p.Epoch, p.Loss}})
		}
	}})
	t.upload.finishTraining()
	if err != nil {
		sendEvent(trainEvent{Error: s.formatMessage(err.Error())})
	} else if r.Context().Err() == nil {
		result := s.buildResult(t)
		result.ModelID = rand.Text()
		s.models.Put(result.ModelID, t)
		sendEvent(trainEvent{Result: result})
	}
	return nil
}

// train sets t.model, and also t.summary unless ctx is canceled first.
func (t *trainedModel) train(ctx context.Context, options lamina.Options) error {
	source, err := t.upload.open(t.tableOptions)
	if err != nil {
		return err
	}
	defer source.Close()
	if t.numberSample, err = readNumberSample(ctx, source); err == nil {
		t.model, t.summary, err = lamina.Train(ctx, source, t.config, options)
	}
	if interrupted, ok := errors.AsType[*lamina.InterruptedError](err); ok && interrupted.Partial != nil {
		t.model, err = interrupted.Partial, nil
	}
	if errors.Is(err, context.Canceled) {
		return errors.New("training was stopped before it had produced a model")
	}
	return err
}

func (s *server) stopTraining(w http.ResponseWriter, r *http.Request) error {
	u, err := s.findUpload(r)
	if err != nil {
		return err
	}
	u.stopTraining()
	return writeJSON(w, nil)
}
