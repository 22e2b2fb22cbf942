package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/compare"
	"github.com/lamina/lamina/table"
)

// house is a request. Field names match the model's columns without regard to case, and nil is missing.
type house struct {
	Size     *float64 `json:"size"`
	Bedrooms *int     `json:"bedrooms"`
	Age      *int     `json:"age"`
	Zip      string   `json:"zip"`
	Income   *float64 `json:"income"`
}

type estimate struct {
	Price    float64          `json:"price"`
	Low      float64          `json:"low"`
	High     float64          `json:"high"`
	Warnings []lamina.Warning `json:"warnings,omitempty"`
}

// deployment is a model with its predictors, one for each concurrent request.
type deployment struct {
	model      *lamina.Model
	predictors sync.Pool
}

type service struct {
	database *sql.DB
	current  atomic.Pointer[deployment]
	// retraining keeps two new models from being compared with the same old one.
	retraining sync.Mutex
}

// deploy swaps the model in, unless it needs an input that house lacks. Requests in progress finish with the old one.
func (s *service) deploy(model *lamina.Model) error {
	if _, err := lamina.NewStructPredictor[house](model); err != nil {
		return err
	}
	d := &deployment{model: model}
	d.predictors.New = func() any {
		predictor, _ := lamina.NewStructPredictor[house](model)
		return predictor
	}
	s.current.Store(d)
	return nil
}

func (s *service) predict(h house) (estimate, error) {
	d := s.current.Load()
	predictor := d.predictors.Get().(*lamina.StructPredictor[house])
	defer d.predictors.Put(predictor)
	predictions, err := predictor.Predict(h)
	if err != nil {
		return estimate{}, err
	}
	price := predictions[0]
	low, high, _ := price.Interval(0.9)
	return estimate{price.Value, low, high, append([]lamina.Warning(nil), price.Warnings...)}, nil
}

func (s *service) querySales(ctx context.Context, condition string) (table.Source, error) {
	rows, err := s.database.QueryContext(ctx, "SELECT size, bedrooms, age, zip, income, price FROM sales WHERE "+condition)
	if err != nil {
		return nil, err
	}
	return table.FromSQL("sales", rows)
}

// retrain trains on four fifths of the sales, and compares both models on the rest, which no model ever trains on.
func (s *service) retrain(ctx context.Context) (*compare.Result, error) {
	s.retraining.Lock()
	defer s.retraining.Unlock()
	training, err := s.querySales(ctx, "id % 5 != 0")
	if err != nil {
		return nil, err
	}
	test, err := s.querySales(ctx, "id % 5 = 0")
	if err != nil {
		return nil, err
	}
	old := s.current.Load().model
	candidate, _, err := lamina.Train(ctx, training, old.PinnedConfig(), lamina.Options{})
	if err != nil {
		return nil, err
	}
	result, err := compare.Models(ctx, old, candidate, test, compare.Options{})
	if err == nil && len(result.Worse) == 0 {
		err = s.deploy(candidate)
	}
	return result, err
}

func (s *service) newHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /predict", func(w http.ResponseWriter, r *http.Request) {
		var h house
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<16)).Decode(&h); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		result, err := s.predict(h)
		respond(w, result, err)
	})
	mux.HandleFunc("POST /retrain", func(w http.ResponseWriter, r *http.Request) {
		result, err := s.retrain(r.Context())
		respond(w, result, err)
	})
	return mux
}

func respond(w http.ResponseWriter, result any, err error) {
	if _, isInputError := errors.AsType[*lamina.InputError](err); isInputError {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	} else {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // An error means that the client has gone.
	}
}
