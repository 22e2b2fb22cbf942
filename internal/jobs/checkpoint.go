package jobs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
)

// CheckpointVersion is the format version of the checkpoints, job states and results that are written.
const CheckpointVersion = 2

// Checkpoint is all that a run needs to resume after it is killed.
type Checkpoint struct {
	// Revision is that of the presets and the training procedure that the run started with.
	Revision int
	// Description is from Work.Describe. A version 1 search has only its SHA-256.
	Description []byte
	Round       Round
	// Kept are the outputs of earlier rounds.
	Kept []Output
	// Outputs and JobStates are by index in Round.Jobs.
	Outputs   map[int]Output
	JobStates map[int][]byte
	// Elapsed is the time spent on Round.
	Elapsed time.Duration
}

// Matches reports whether the checkpoint was written for work.
func (c *Checkpoint) Matches(work Work) bool {
	description := work.Describe()
	sum := sha256.Sum256(description)
	return bytes.Equal(c.Description, description) || bytes.Equal(c.Description, sum[:])
}

func (c *Checkpoint) collectOutputs() []Output {
	outputs := slices.Clip(c.Kept)
	for i := range c.Round.Jobs {
		if output := c.Outputs[i]; output != nil {
			outputs = append(outputs, output)
		}
	}
	return outputs
}

// ReplaceOutputs calls replace on the kept outputs and then on the round's, in order.
func (c *Checkpoint) ReplaceOutputs(replace func(Output) (Output, error)) (err error) {
	for i := 0; i < len(c.Kept) && err == nil; i++ {
		c.Kept[i], err = replace(c.Kept[i])
	}
	for job := 0; job < len(c.Round.Jobs) && err == nil; job++ {
		if c.Outputs[job] != nil {
			c.Outputs[job], err = replace(c.Outputs[job])
		}
	}
	return err
}

// Replan replaces the round by the one that work plans from the outputs so far, with no State. A job
// that is in both rounds keeps its saved state.
func (c *Checkpoint) Replan(ctx context.Context, work Work) error {
	outputs := c.collectOutputs()
	round, err := work.Next(ctx, Finished{Outputs: iterate(outputs)})
	states := map[int][]byte{}
	for old, state := range c.JobStates {
		if job := slices.IndexFunc(round.Jobs, func(job []byte) bool { return bytes.Equal(job, c.Round.Jobs[old]) }); job >= 0 {
			states[job] = state
		}
	}
	c.Round, c.Kept, c.Outputs, c.JobStates, c.Elapsed = round, outputs, nil, states, 0
	return err
}

// compact returns the checkpoint with the outputs that compactor chooses to store.
func (c Checkpoint) compact(compactor Compactor) *Checkpoint {
	outputs := compactor.Compact(c.collectOutputs(), len(c.JobStates))
	c.Kept, c.Outputs = slices.Clone(c.Kept), maps.Clone(c.Outputs)
	_ = c.ReplaceOutputs(func(Output) (next Output, _ error) { // No call fails.
		next, outputs = outputs[0], outputs[1:]
		return next, nil
	})
	return &c
}

// Kind is the word in the first line of a stored value: "lamina KIND VERSION".
type Kind string

// The kinds of checkpoint. Job states and results are of kind Training.
const (
	Training Kind = "checkpoint"
	Search   Kind = "search"
)

func formatFirstLine(kind Kind) string { return fmt.Sprintf("lamina %s %d\n", kind, CheckpointVersion) }

var errCorrupt = errors.New("the checkpoint is corrupt")

// Marshal returns the line "lamina KIND VERSION", the SHA-256 of the rest, and wire in gob.
func Marshal(kind Kind, wire any) []byte {
	buffer := bytes.NewBufferString(formatFirstLine(kind))
	sumOffset := buffer.Len()
	buffer.Write(make([]byte, sha256.Size))
	if err := gob.NewEncoder(buffer).Encode(wire); err != nil {
		panic(err) // The wire types are fixed, and all of them encode.
	}
	data := buffer.Bytes()
	sum := sha256.Sum256(data[sumOffset+sha256.Size:])
	copy(data[sumOffset:], sum[:])
	return data
}

// NewDecoder verifies data from Marshal, of this or an earlier version.
func NewDecoder(kind Kind, data []byte) (version int, decoder *gob.Decoder, err error) {
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	version, err = strconv.Atoi(string(bytes.TrimPrefix(line, []byte("lamina "+kind+" "))))
	if err != nil || version < 1 || version > CheckpointVersion {
		return 0, nil, errors.New("it is not a checkpoint that this version of Lamina can read")
	}
	if len(rest) < sha256.Size || sha256.Sum256(rest[sha256.Size:]) != [sha256.Size]byte(rest) {
		return 0, nil, errCorrupt
	}
	return version, gob.NewDecoder(bytes.NewReader(rest[sha256.Size:])), nil
}
