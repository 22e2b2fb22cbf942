package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/tune"
)

// runSpec fully specifies a run. Its hash is the run's identity.
type runSpec struct {
	Command    string       `json:"Command"`
	Version    string       `json:"Version"`
	Data       *storedTable `json:"Data"`
	Validation *storedTable `json:"Validation,omitzero"`
	// Model is the one to predict with, or to train further.
	Model   blobRef               `json:"Model,omitzero"`
	Config  lamina.Config         `json:"Config,omitzero"`
	Search  tune.Options          `json:"Search,omitzero"`
	Predict lamina.PredictOptions `json:"Predict,omitzero"`
	// Time bounds each member of a training.
	Time time.Duration `json:"Time,omitzero"`
	// OutOfFold is the format of the held-out predictions, if they are requested.
	OutOfFold string `json:"OutOfFold,omitzero"`
}

// trainingReport is the last state of a training or a search.
type trainingReport struct {
	Model       blobRef          `json:"Model"`
	OutOfFold   blobRef          `json:"OutOfFold"`
	Summary     *lamina.Summary  `json:"Summary"`
	Config      lamina.Config    `json:"Config"`
	Leaderboard tune.Leaderboard `json:"Leaderboard"`
}

// task is a spec as jobs.Work. It fetches and parses its data when first needed.
type task struct {
	spec  runSpec
	store *store
	// options hold the worker's own memory limit and threads.
	options lamina.Options

	mutex  sync.Mutex
	plan   *lamina.Plan
	work   roundExecutor
	finish func(jobs.Finished) (*tune.Result, error) // nil for a prediction
}

// roundExecutor is the part of jobs.Work that needs the data.
type roundExecutor interface {
	Next(context.Context, jobs.Finished) (jobs.Round, error)
	Do(context.Context, []byte, jobs.Env) (jobs.Output, error)
}

// Describe is the spec, from which any worker can rebuild the task.
func (t *task) Describe() []byte {
	data, _ := json.Marshal(t.spec) // Its numbers have been checked to be finite.
	return data
}

func (t *task) open(ctx context.Context) (err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.work != nil {
		return nil
	}
	var model *lamina.Model
	if t.spec.Model != "" {
		if model, err = t.store.getModel(ctx, t.spec.Model); err != nil {
			return err
		}
	}
	if t.spec.Command == "predict" {
		t.work = &predictionWork{&t.spec, t.store, model}
		return nil
	}
	newFullSource := func(stored *storedTable) storedSource { return storedSource{stored, stored.Parts, t.store.getCached} }
	options := t.options
	if options.From = model; t.spec.Validation != nil {
		options.Validation = newFullSource(t.spec.Validation)
	}
	if t.plan == nil {
		if t.plan, err = lamina.NewPlan(ctx, newFullSource(t.spec.Data), t.spec.Config, options); err != nil {
			return err
		}
	}
	if t.spec.Command == "train" {
		t.work, t.finish = t.plan.Work(), func(last jobs.Finished) (*tune.Result, error) {
			model, summary, err := t.plan.Assemble(last)
			return &tune.Result{Model: model, Summary: summary}, err
		}
		return nil
	}
	search, err := tune.New(t.plan, t.spec.Config, t.spec.Search)
	if err == nil {
		t.work, t.finish = search, search.Finish
	}
	return err
}

func (t *task) close() {
	if t.plan != nil {
		t.plan.Close()
	}
}

// Next plans a round or, when none is left, stores the model.
func (t *task) Next(ctx context.Context, last jobs.Finished) (round jobs.Round, err error) {
	if err = t.open(ctx); err == nil {
		round, err = t.work.Next(ctx, last)
	}
	if err != nil || len(round.Jobs) > 0 || t.finish == nil {
		return round, err
	}
	result, err := t.finish(jobs.Finished{State: round.State, Outputs: last.Outputs})
	if err != nil {
		return round, err
	}
	r := trainingReport{Summary: result.Summary, Config: result.Config, Leaderboard: result.Leaderboard}
	if r.Model, err = t.store.putModel(ctx, result.Model); err != nil {
		return round, err
	}
	if t.spec.OutOfFold != "" {
		var file bytes.Buffer
		if err = result.Summary.WriteOutOfFold(&file, t.spec.OutOfFold); err == nil {
			r.OutOfFold, err = t.store.put(ctx, file.Bytes())
		}
	}
	state, failure := json.Marshal(r)
	return jobs.Round{State: state}, errors.Join(err, failure)
}

// Do runs a job with the code of the local command.
func (t *task) Do(ctx context.Context, job []byte, env jobs.Env) (jobs.Output, error) {
	if err := t.open(ctx); err != nil {
		return nil, err
	}
	if limit := t.spec.Time; limit > 0 {
		if t.plan.Work().Refit {
			limit /= 2
		}
		env.Deadline = time.Now().Add(limit)
	}
	return t.work.Do(ctx, job, env)
}

func (s *store) putModel(ctx context.Context, model *lamina.Model) (blobRef, error) {
	var file bytes.Buffer
	if _, err := model.WriteTo(&file); err != nil {
		return "", err
	}
	return s.put(ctx, file.Bytes())
}

func (s *store) getModel(ctx context.Context, r blobRef) (*lamina.Model, error) {
	file, err := s.getCached(ctx, r)
	if err != nil {
		return nil, err
	}
	return lamina.Load(bytes.NewReader(file))
}
