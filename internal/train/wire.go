package train

import (
	"encoding/binary"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/fit"
	"github.com/lamina/lamina/internal/jobs"
	"github.com/lamina/lamina/metrics"
)

// The wire types are the stored forms of a result and of a job's state. Gob matches fields by
// name and decodes an unknown name as zero, so never rename one.

type wireResult struct {
	Job wireJob
	// Encoder and Spec are in the JSON of the model format.
	Encoder, Spec []byte
	Neurons       [][]string
	Stops         []wireSnapshot
	Curve         []wirePoint
	Outcome       int32
}

type wireJob struct {
	Index, Family, Fold int
	Until               float64
	Replay              bool
	Probe               int
}

type wireSnapshot struct {
	Share, Epoch, Objective float64
	// Judged is used if a value is not a float32, and Params in version 1.
	Judged []float64
	Params []float32
	// The bytes are little-endian float32 values, which gob would store in five or six bytes each.
	JudgedBytes, ParamBytes []byte
}

type wirePoint struct{ Epoch, Train, Validation float64 }

type wireJobState[R any] struct {
	Result  *R
	Trainer []byte
}

// marshalJSON is for values whose numbers are all finite.
func marshalJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func encodeFloat32s[T float32 | float64](values []T) []byte {
	data := make([]byte, 4*len(values))
	for i, value := range values {
		binary.LittleEndian.PutUint32(data[4*i:], math.Float32bits(float32(value)))
	}
	return data
}

func decodeFloat32s[T float32 | float64](data []byte) []T {
	values := make([]T, len(data)/4)
	for i := range values {
		values[i] = T(math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:])))
	}
	return values
}

// Encode returns the job as JSON.
func (j Job) Encode() []byte { return marshalJSON(j) }

func (r *Result) toWire(withParams bool) *wireResult {
	w := &wireResult{Job: wireJob(r.Job), Encoder: marshalJSON(r.Encoder), Spec: marshalJSON(r.Spec), Neurons: r.Neurons, Outcome: int32(r.Outcome)}
	for _, s := range r.Snapshots {
		stop := wireSnapshot{Share: s.Fraction, Epoch: s.Epoch, Objective: s.Objective, Judged: s.Scored}
		if !slices.ContainsFunc(s.Scored, func(v float64) bool { return float64(float32(v)) != v }) {
			stop.Judged, stop.JudgedBytes = nil, encodeFloat32s(s.Scored)
		}
		if withParams {
			stop.ParamBytes, _ = s.readParamBytes() // Weights that cannot be read are recomputed.
		}
		w.Stops = append(w.Stops, stop)
	}
	for _, point := range r.Curve {
		w.Curve = append(w.Curve, wirePoint(point))
	}
	return w
}

func (w *wireResult) toResult() (*Result, error) {
	if w == nil {
		return nil, errors.New("the saved state has no result")
	}
	r := &Result{Job: Job(w.Job), Neurons: w.Neurons, Outcome: fit.Outcome(w.Outcome)}
	for _, s := range w.Stops {
		if s.JudgedBytes != nil {
			s.Judged = decodeFloat32s[float64](s.JudgedBytes)
		}
		if s.ParamBytes != nil {
			s.Params = decodeFloat32s[float32](s.ParamBytes)
		}
		r.Snapshots = append(r.Snapshots, Snapshot{Fraction: s.Share, Epoch: s.Epoch, Objective: s.Objective, Scored: s.Judged, Params: s.Params})
	}
	for _, point := range w.Curve {
		r.Curve = append(r.Curve, metrics.LearningPoint(point))
	}
	return r, errors.Join(json.Unmarshal(w.Encoder, &r.Encoder), json.Unmarshal(w.Spec, &r.Spec))
}

// Encode implements jobs.Output.
func (r *Result) Encode() []byte { return jobs.Marshal(jobs.Training, r.toWire(true)) }

// DecodeResult returns the result that output is, or encodes.
func DecodeResult(output jobs.Output) (*Result, error) {
	if result, ok := output.(*Result); ok {
		return result, nil
	}
	wire, err := decodeVersioned(output.Encode(), (*resultV1).migrate)
	if err != nil {
		return nil, err
	}
	return wire.toResult()
}

// decodeVersioned decodes a Current, or a V1 that it then migrates.
func decodeVersioned[V1, Current any](data []byte, migrate func(*V1) *Current) (*Current, error) {
	version, decoder, err := jobs.NewDecoder(jobs.Training, data)
	if err != nil {
		return nil, err
	}
	if version == 1 {
		old, err := decodeGob[V1](decoder)
		return migrate(old), err
	}
	return decodeGob[Current](decoder)
}

func decodeGob[T any](decoder *gob.Decoder) (*T, error) {
	value := new(T)
	return value, decoder.Decode(value)
}

func (r *runningJob) encodeState() []byte {
	return jobs.Marshal(jobs.Training, wireJobState[wireResult]{r.result.toWire(!r.env.CompactState), r.trainer.Snapshot()})
}

func decodeState(data []byte) (result *Result, trainerState []byte, err error) {
	state, err := decodeVersioned(data, func(old *wireJobState[resultV1]) *wireJobState[wireResult] {
		return &wireJobState[wireResult]{old.Result.migrate(), old.Trainer}
	})
	if err != nil {
		return nil, nil, err
	}
	result, err = state.Result.toResult()
	return result, state.Trainer, err
}

func (r *runningJob) restoreState(data []byte) error {
	saved, trainerState, err := decodeState(data)
	if err != nil {
		return err
	}
	if saved.Job != r.result.Job {
		return fmt.Errorf("the saved state is of job %+v, expected %+v", saved.Job, r.result.Job)
	}
	r.result.Snapshots, r.result.Curve = saved.Snapshots, saved.Curve
	r.setup.SpillSnapshots(r.result)
	return r.trainer.Restore(trainerState)
}
