package playground

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/lamina/lamina/cmd/internal/studio/lru"
)

// maxRuns is the number of tabs whose optimizer state is cached.
const maxRuns = 16

// Engine handles the page's requests, over HTTP or in a web worker. It is safe for concurrent use.
type Engine struct {
	runs *lru.Cache[*run] // by tab ID
}

// request carries a tab's entire state, so evicting a run loses only its optimizer state.
type request struct {
	TabID      string        `json:"tabId"`
	Setup      Setup         `json:"setup"`
	Params     []float32     `json:"params"`
	EpochCount int           `json:"epochCount"`
	Draft      bool          `json:"draft"`
	Point      Point         `json:"point"`
	Table      importRequest `json:"table"`
}

// NewEngine returns an engine with no runs.
func NewEngine() *Engine { return &Engine{lru.New(maxRuns, (*run).close)} }

// Call runs method on a JSON request and returns the JSON response, in which a file is a base64 string.
func (e *Engine) Call(method string, body []byte) ([]byte, error) {
	var r request
	err := json.Unmarshal(body, &r)
	if err != nil {
		return nil, fmt.Errorf("malformed request: %w", err)
	}
	var response any
	switch method {
	case "previews":
		response = generatePreviews()
	case "frame":
		response, err = e.computeFrame(&r)
	case "trace":
		response, err = r.Setup.tracePoint(r.Params, r.Point)
	case "import":
		if response, err = importFile(r.Table); err != nil {
			err = errors.New(cmp.Or(removeSettingAdvice(err.Error()), err.Error()))
		}
	case "model":
		response, err = r.Setup.exportModel(r.Params)
	case "points":
		response, err = r.Setup.exportPoints()
	default:
		err = fmt.Errorf("unknown method %q", method)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(response)
}

func (e *Engine) computeFrame(r *request) (f *frame, err error) {
	current, found := e.runs.Pop(r.TabID)
	if !found || !current.canResume(r.Setup, r.Params) {
		if found {
			current.close()
		}
		if current, err = newRun(r.Setup, r.Params); err != nil {
			return nil, err
		}
	}
	if f, err = current.advance(r.EpochCount, r.Draft); err != nil {
		current.close()
		return nil, err
	}
	e.runs.Put(r.TabID, current)
	return f, nil
}
