package worker

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/configfile"
	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/onnx"
	"github.com/lamina/lamina/postprocess"
	"github.com/lamina/lamina/report"
	"github.com/lamina/lamina/table"
)

// maxCachedModels bounds the memory of a search, which trains many models. A client loads an evicted one again.
const maxCachedModels = 16

type server struct {
	out *bufio.Writer
	// models are in order of use, the latest last.
	models []*lamina.Model
}

// call is a request with its table and its model, if it names one.
type call struct {
	*request
	server *server
	model  *lamina.Model
	src    table.Source
}

var operations = map[string]struct {
	needsModel bool
	run        func(*call, context.Context) (fields, []byte, error)
}{
	"train":       {false, (*call).train},
	"load":        {false, (*call).load},
	"predict":     {true, (*call).predict},
	"distill":     {true, (*call).distill},
	"importance":  {true, (*call).measureImportance},
	"report":      {true, (*call).writeReport},
	"export_onnx": {true, (*call).exportONNX},
}

func (s *server) respond(ctx context.Context, r *request) error {
	header, payload, err := s.dispatch(ctx, r)
	if err != nil {
		return writeFrame(s.out, "error", describeError(err), nil)
	}
	return writeFrame(s.out, "result", header, payload)
}

func (s *server) dispatch(ctx context.Context, r *request) (_ fields, _ []byte, err error) {
	operation, isKnown := operations[r.Operation]
	if r.Version != Version || !isKnown {
		return nil, nil, fmt.Errorf("this lamina speaks protocol version %d, and got operation %q of version %d", Version, r.Operation, r.Version)
	}
	c := &call{request: r, server: s}
	if operation.needsModel {
		index := slices.IndexFunc(s.models, func(m *lamina.Model) bool { return m.ID() == r.ModelID })
		if index < 0 {
			return nil, nil, errUnknownModel
		}
		c.model = s.models[index]
		s.models = append(slices.Delete(s.models, index, index+1), c.model)
	}
	if r.Columns != nil {
		if c.src, err = r.openTable(); err != nil {
			return nil, nil, err
		}
		defer c.src.Close()
	} else if r.Operation != "load" && r.Operation != "export_onnx" {
		return nil, nil, fmt.Errorf("operation %q needs columns", r.Operation)
	}
	return operation.run(c, ctx)
}

// addModel caches a model and describes it.
func (s *server) addModel(model *lamina.Model) fields {
	s.models = append(s.models[max(0, len(s.models)+1-maxCachedModels):], model)
	var classes [][]string
	for _, head := range model.Heads {
		classes = append(classes, head.Classes)
	}
	return fields{
		"model": model.ID(), "inputs": model.InputColumns(), "targets": model.Targets(), "classes": classes,
		"scores": model.Training.Scores, "metadata": model.Metadata, "distillation": model.Training.Distillation,
	}
}

// returnModel stores the request's metadata in a new model, and returns its file.
func (c *call) returnModel(ctx context.Context, trained *lamina.Model) (header fields, file []byte, err error) {
	description := trained.Description
	description.Metadata = c.Metadata
	var buffer bytes.Buffer
	if c.model, err = lamina.NewModel(description); err == nil {
		_, err = c.model.WriteTo(&buffer)
	}
	if err != nil {
		return nil, nil, err
	}
	return c.server.addModel(c.model), buffer.Bytes(), ctx.Err()
}

func (c *call) reportProgress(p lamina.Progress) {
	// If the pipe is closed, the context ends too.
	_ = writeFrame(c.server.out, "progress", fields{"done": p.Done, "seconds": p.Elapsed.Seconds()}, nil)
}

func (c *call) train(ctx context.Context) (fields, []byte, error) {
	config, err := configfile.Read(bytes.NewReader(c.Config))
	if err != nil {
		return nil, nil, err
	}
	options := lamina.Options{Threads: c.Threads, Time: time.Duration(c.Seconds * float64(time.Second)), Progress: c.reportProgress}
	model, summary, err := lamina.Train(ctx, c.src, config, options)
	if err != nil {
		return nil, nil, err
	}
	header, file, err := c.returnModel(ctx, model)
	if err == nil {
		header["findings"], header["notes"] = summary.Findings, slices.Concat(summary.Notes, summary.Remarks)
	}
	return header, file, err
}

func (c *call) distill(ctx context.Context) (fields, []byte, error) {
	config, err := configfile.Read(bytes.NewReader(c.Config))
	if err != nil {
		return nil, nil, err
	}
	student, err := c.model.Distill(ctx, c.src, lamina.DistillOptions{Hidden: config.Hidden, Threads: c.Threads, Progress: c.reportProgress})
	if err != nil {
		return nil, nil, err
	}
	c.Metadata = c.model.Metadata
	return c.returnModel(ctx, student)
}

func (c *call) load(context.Context) (fields, []byte, error) {
	model, err := lamina.Load(bytes.NewReader(c.payload))
	if err != nil {
		return nil, nil, err
	}
	return c.server.addModel(model), nil, nil
}

// predict returns the model's output columns as a row-major float64 matrix, with each label as its class index.
func (c *call) predict(ctx context.Context) (fields, []byte, error) {
	columns := c.model.Heads.Columns(postprocess.ColumnOptions{Interval: c.Interval})
	payload := make([]byte, 0, 8*c.RowCount*len(columns))
	notes, err := c.model.Predict(ctx, c.src, func(chunk *table.Chunk) error {
		for row := range chunk.Rows {
			for i := range columns {
				value, _ := chunk.Columns[i].Number(row)
				if columns[i].Kind == postprocess.LabelColumn {
					class, _ := slices.BinarySearch(columns[i].Head.Classes, string(chunk.Columns[i].Text(row)))
					value = float64(class)
				}
				payload = binary.LittleEndian.AppendUint64(payload, math.Float64bits(value))
			}
		}
		return nil
	}, lamina.PredictOptions{Interval: c.Interval, NoteDrift: true, Threads: c.Threads})
	return fields{"width": len(columns), "notes": notes}, payload, err
}

// measureImportance returns the permutation importance of each of the table's columns, summed over the targets.
func (c *call) measureImportance(ctx context.Context) (fields, []byte, error) {
	explainer, err := explain.New(ctx, c.model, c.src, explain.Options{Threads: c.Threads})
	if err != nil {
		return nil, nil, err
	}
	rankings, err := explainer.Importance(ctx)
	importances := make([]float64, len(c.Columns))
	for _, ranking := range rankings {
		for _, column := range ranking.Columns {
			importances[features.MatchName(column.Column, c.src.Columns())] += column.Mean
		}
	}
	return fields{"importances": importances}, nil, err
}

func (c *call) writeReport(ctx context.Context) (fields, []byte, error) {
	var page bytes.Buffer
	r, err := report.New(ctx, c.model, c.src, report.Options{Options: explain.Options{Threads: c.Threads}})
	if err == nil {
		err = r.WriteHTML(&page)
	}
	return fields{}, page.Bytes(), err
}

func (c *call) exportONNX(context.Context) (fields, []byte, error) {
	var file bytes.Buffer
	err := onnx.Export(&file, c.model)
	return fields{}, file.Bytes(), err
}
