package train

import (
	"encoding/gob"
	"maps"
	"slices"

	"github.com/lamina/lamina/internal/jobs"
)

// The gob types of checkpoint version 1, which are frozen. The JSON tags are the keys of the
// model format, through which an encoder and a network spec migrate.

type checkpointV1 struct {
	Data    [32]byte
	Recipe  []byte
	From    string
	Results []*resultV1
	Running map[int][]byte
}

type resultV1 struct {
	Job     wireJob
	Encoder *encoderV1
	Spec    specV1
	Neurons [][]string
	Stops   []wireSnapshot
	Curve   []wirePoint
	Outcome int32
}

type encoderV1 struct {
	Numbers []struct {
		Name, Column              string
		Slot                      int
		Flag                      bool
		Center, Scale, Fill, Clip float64
	}
	Categories []struct {
		Name, Column string
		Slot, Levels int
		IDs          []int32
		MissingID    int32 `json:"missing_id"`
		UnseenID     int32 `json:"unseen_id"`
		Values       []float64
	}
	Image *struct {
		Column        string
		Shape         [3]int
		Center, Scale []float64
	}
	Targets []struct {
		Center, Scale float64
		Log           bool
	}
}

type specV1 struct {
	Numbers    int
	Embedding  struct{ Count, Waves, Ramps, Width int }
	Categories []struct{ Levels, Width int }
	Layers     []struct {
		Width       int
		Activations []struct {
			Count      int
			Activation string
		}
		NoBias bool `json:"no_bias"`
		Norm   bool
		Mask   []bool
	}
	Heads []struct {
		Width                    int
		Loss                     string
		Weight, Param, Smoothing float32
		ClassWeights             []float32 `json:"class_weights"`
	}
}

// migrate relies on encoding/json matching keys without regard to case.
func (r *resultV1) migrate() *wireResult {
	if r == nil {
		return nil
	}
	return &wireResult{r.Job, marshalJSON(r.Encoder), marshalJSON(r.Spec), r.Neurons, r.Stops, r.Curve, r.Outcome}
}

// Identity is the description of a training run in its checkpoint.
type Identity struct {
	// Data is the fingerprint of the rows, and From the id of the model being continued.
	Data [32]byte `json:"data"`
	From string   `json:"from,omitempty"`
	// Config is the JSON of the config as it was given, which version 1 lacks. ResolvedConfig
	// is that of the config that the run trains with.
	Config         []byte `json:"config,omitempty"`
	ResolvedConfig []byte `json:"resolved_config"`
}

// Encode returns the identity as JSON.
func (i Identity) Encode() []byte { return marshalJSON(i) }

// MigrateCheckpoint converts a version 1 training checkpoint. Its running jobs become the current round.
func MigrateCheckpoint(decoder *gob.Decoder) (*jobs.Checkpoint, error) {
	old, err := decodeGob[checkpointV1](decoder)
	if err != nil {
		return nil, err
	}
	c := &jobs.Checkpoint{Description: Identity{Data: old.Data, From: old.From, ResolvedConfig: old.Recipe}.Encode(), JobStates: map[int][]byte{}}
	for _, finished := range old.Results {
		result, err := finished.migrate().toResult()
		if err != nil {
			return nil, err
		}
		c.Kept = append(c.Kept, result)
	}
	for i, index := range slices.Sorted(maps.Keys(old.Running)) {
		result, _, err := decodeState(old.Running[index])
		if err != nil {
			return nil, err
		}
		c.Round.Jobs, c.JobStates[i] = append(c.Round.Jobs, result.Job.Encode()), old.Running[index]
	}
	return c, nil
}
