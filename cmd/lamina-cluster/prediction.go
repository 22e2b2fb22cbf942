package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/table"
)

// predictionWork is one round, with a job for each part of a table.
type predictionWork struct {
	spec  *runSpec
	store *store
	model *lamina.Model
}

// partPredictions is the output for one part.
type partPredictions struct {
	Part  []byte
	Notes []string
}

func (p *predictionWork) Next(_ context.Context, last jobs.Finished) (jobs.Round, error) {
	if last.State != nil {
		return jobs.Round{State: last.State, KeepOutputs: true}, nil
	}
	parts := p.spec.Data.Parts
	state, err := json.Marshal(p.model.Columns(p.spec.Predict))
	round := jobs.Round{State: state, Stage: jobs.Stage{Task: "predicting", Detail: phrase.Count(len(parts), "part"), To: 1}}
	for i := range parts {
		round.Jobs = append(round.Jobs, fmt.Append(nil, i))
	}
	return round, err
}

func (p *predictionWork) Do(ctx context.Context, job []byte, env jobs.Env) (jobs.Output, error) {
	var partIndex int
	if err := json.Unmarshal(job, &partIndex); err != nil {
		return nil, err
	}
	data, options, w := *p.spec.Data, p.spec.Predict, newPartWriter()
	data.Info.Notes, options.Threads = nil, env.Threads // The table's notes are shown once.
	notes, err := p.model.Predict(ctx, storedSource{&data, data.Parts[partIndex : partIndex+1], p.store.get}, func(c *table.Chunk) error {
		return w.write(&table.Chunk{Rows: c.Rows, Columns: c.Columns}, len(options.Keep))
	}, options)
	if err != nil {
		return nil, err
	}
	part, err := w.finish()
	if err != nil {
		return nil, err
	}
	var output bytes.Buffer
	err = gob.NewEncoder(&output).Encode(partPredictions{part, notes})
	return jobs.Bytes(output.Bytes()), err
}

// writePredictions concatenates the parts' predictions, in order.
func writePredictions(data *storedTable, last jobs.Finished, w io.Writer, format string) (notes []string, err error) {
	var columns []string
	if err := json.Unmarshal(last.State, &columns); err != nil {
		return nil, err
	}
	writer, err := table.NewWriter(w, format, columns)
	if err != nil {
		return nil, err
	}
	const maxPartsWithNotes = 3
	notes, partIndex, partsWithNotes := slices.Clone(data.Info.Notes), 0, 0
	for output, err := range last.Outputs {
		var a partPredictions
		if err == nil {
			err = gob.NewDecoder(bytes.NewReader(output.Encode())).Decode(&a)
		}
		if err == nil {
			err = readPart(a.Part, writer.Write)
		}
		if err != nil {
			return nil, err
		}
		p := data.Parts[partIndex]
		partIndex, partsWithNotes = partIndex+1, partsWithNotes+min(1, len(a.Notes))
		for _, note := range a.Notes {
			if len(data.Parts) > 1 {
				note = fmt.Sprintf("rows %d to %d: %s", p.FirstRow, p.FirstRow+p.RowCount-1, note)
			}
			if partsWithNotes <= maxPartsWithNotes {
				notes = append(notes, note)
			}
		}
	}
	if partsWithNotes > maxPartsWithNotes {
		notes = append(notes, "there are notes on "+phrase.Count(partsWithNotes-maxPartsWithNotes, "more part"))
	}
	return notes, writer.Close()
}
