package jobs

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"strconv"
	"time"

	"github.com/lamina/lamina/internal/atomicfile"
)

// CheckpointFile is the location and kind of a checkpoint.
type CheckpointFile struct {
	Path string
	Kind Kind
	// Overwrite allows replacing a file of another type, or the checkpoint of another run.
	Overwrite bool
	// Warn, if set, receives what a user should know of the file.
	Warn func(message string)
}

// wireCheckpoint is the first gob value of a checkpoint. Gob matches fields by name and decodes
// an unknown name as zero, so never rename one.
type wireCheckpoint struct {
	Description []byte
	Revision    int
	Round       struct {
		State []byte
		Jobs  [][]byte
		Keep  bool
		Limit time.Duration
		Stage wireStage
	}
	Took time.Duration

	// A version 1 search has the hash of the description, and no wireEntry.
	Work               [sha256.Size]byte
	Kept               [][]byte
	Outputs, Snapshots map[int][]byte
}

type wireStage struct {
	Task, Detail string
	From, To     float64
}

// wireEntry is each further gob value: an output, or the state of a running job.
type wireEntry struct {
	// Job is an index in the round's jobs, or keptOutput.
	Job     int
	IsState bool
	Data    []byte
}

const keptOutput = -1

func (f CheckpointFile) warnf(format string, args ...any) {
	if f.Warn != nil {
		f.Warn(fmt.Sprintf(format, args...))
	}
}

// write streams the checkpoint, encoding one output at a time.
func (f CheckpointFile) write(c *Checkpoint) error {
	wire := wireCheckpoint{Description: c.Description, Revision: c.Revision, Took: c.Elapsed}
	wire.Round.State, wire.Round.Jobs, wire.Round.Keep = c.Round.State, c.Round.Jobs, c.Round.KeepOutputs
	wire.Round.Limit, wire.Round.Stage = c.Round.TimeLimit, wireStage(c.Round.Stage)
	return atomicfile.WriteDisposable(f.Path, func(w io.Writer) error {
		_, _ = io.WriteString(w, formatFirstLine(f.Kind)) // w is buffered, and keeps its error.
		stream := newPlaneWriter(w)
		encoder := gob.NewEncoder(stream)
		err := encoder.Encode(&wire)
		for i := 0; i < len(c.Kept) && err == nil; i++ {
			err = encoder.Encode(wireEntry{Job: keptOutput, Data: c.Kept[i].Encode()})
		}
		for job := 0; job < len(c.Round.Jobs) && err == nil; job++ {
			if output := c.Outputs[job]; output != nil {
				err = encoder.Encode(wireEntry{Job: job, Data: output.Encode()})
			} else if state := c.JobStates[job]; state != nil {
				err = encoder.Encode(wireEntry{Job: job, IsState: true, Data: state})
			}
		}
		if err != nil {
			return err
		}
		return stream.Close()
	})
}

// Open returns the checkpoint to resume from, or nil if resume is false or there is none. It
// rejects a file of another type, which a run would overwrite. A version 1 Training checkpoint
// has a layout of its own, which migrate converts.
func (f CheckpointFile) Open(resume bool, migrate func(*gob.Decoder) (*Checkpoint, error)) (*Checkpoint, error) {
	if f.Path == "" {
		return nil, nil
	}
	var c *Checkpoint
	err := f.read(func(version int, decoder *gob.Decoder) (err error) {
		switch {
		case !resume:
			return nil
		case version == 1 && f.Kind == Training:
			c, err = migrate(decoder)
		default:
			c, err = decodeCheckpoint(decoder)
		}
		if err != nil {
			return fmt.Errorf("%w (%w)", errCorrupt, err)
		}
		c.Revision = max(c.Revision, 1) // Version 1 stores no revision.
		return nil
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if resume {
			f.warnf("there is no checkpoint at %s, so the run starts from the beginning", f.Path)
		}
		return nil, nil
	case errors.Is(err, errOtherType) && (resume || !f.Overwrite):
		name := map[Kind]string{Training: "checkpoint", Search: "search checkpoint"}[f.Kind]
		return nil, fmt.Errorf("%s exists and is not a %s; choose another name", f.Path, name)
	case !resume && !f.Overwrite:
		f.warnf("%s holds an earlier run, which `resume` would continue; this run starts from the beginning", f.Path)
	case resume && err != nil:
		return nil, fmt.Errorf("cannot resume from %s: %w; leave out `resume` to start again", f.Path, err)
	}
	return c, nil
}

var errOtherType = errors.New("not a checkpoint")

// read checks the file's first line and calls decode on the rest. An empty file counts as absent.
func (f CheckpointFile) read(decode func(version int, decoder *gob.Decoder) error) error {
	if info, err := os.Stat(f.Path); err != nil || info.Size() == 0 {
		return fs.ErrNotExist
	}
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	line := formatFirstLine(f.Kind)
	switch prefix, _ := reader.Peek(len(line)); {
	case !bytes.HasPrefix(prefix, []byte("lamina "+f.Kind)):
		return errOtherType
	case string(prefix) == line:
		_, _ = reader.Discard(len(line)) // Peek has buffered it.
		stream, err := newPlaneReader(reader)
		if err != nil {
			return errCorrupt
		}
		return decode(CheckpointVersion, gob.NewDecoder(stream))
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		return err
	}
	version, decoder, err := NewDecoder(f.Kind, data)
	if err != nil {
		return err
	}
	return decode(version, decoder)
}

// ReadHeader returns the checkpoint's Description and Revision, or only revision 1 for a version 1
// file. It does not read the outputs.
func (f CheckpointFile) ReadHeader() (description []byte, revision int, err error) {
	wire := wireCheckpoint{Revision: 1}
	err = f.read(func(version int, decoder *gob.Decoder) error {
		if version == 1 {
			return nil
		}
		return decoder.Decode(&wire)
	})
	return wire.Description, wire.Revision, err
}

// preserveOtherRun renames the file to the first free name of PATH.1, PATH.2 and so on, unless it
// is absent or has this description.
func (f CheckpointFile) preserveOtherRun(description []byte) error {
	saved, _, err := f.ReadHeader()
	if f.Overwrite || errors.Is(err, fs.ErrNotExist) || bytes.Equal(saved, description) {
		return nil
	}
	for number := 1; ; number++ {
		path := f.Path + "." + strconv.Itoa(number)
		if _, err := os.Lstat(path); err == nil {
			continue
		}
		if err := os.Rename(f.Path, path); err != nil {
			return err
		}
		f.warnf("moved another run's checkpoint from %s to %s; `overwrite` would have replaced it", f.Path, path)
		return nil
	}
}

func decodeCheckpoint(decoder *gob.Decoder) (*Checkpoint, error) {
	var wire wireCheckpoint
	if err := decoder.Decode(&wire); err != nil {
		return nil, err
	}
	round := wire.Round
	c := &Checkpoint{
		Description: wire.Description, Revision: wire.Revision, Outputs: map[int]Output{}, JobStates: map[int][]byte{}, Elapsed: wire.Took,
		Round: Round{State: round.State, Jobs: round.Jobs, KeepOutputs: round.Keep, TimeLimit: round.Limit, Stage: Stage(round.Stage)},
	}
	if c.Description == nil {
		c.Description = wire.Work[:]
	}
	for _, output := range wire.Kept {
		c.Kept = append(c.Kept, Bytes(output))
	}
	for job, output := range wire.Outputs {
		c.Outputs[job] = Bytes(output)
	}
	maps.Copy(c.JobStates, wire.Snapshots)
	for {
		var entry wireEntry
		switch err := decoder.Decode(&entry); {
		case errors.Is(err, io.EOF):
			return c, nil
		case err != nil:
			return nil, err
		case entry.IsState:
			c.JobStates[entry.Job] = entry.Data
		case entry.Job == keptOutput:
			c.Kept = append(c.Kept, Bytes(entry.Data))
		default:
			c.Outputs[entry.Job] = Bytes(entry.Data)
		}
	}
}
