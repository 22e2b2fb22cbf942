package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/atomicfile"
	"github.com/lamina/lamina/internal/jobs"
)

// defaultCheckpoint is the checkpoint that a run keeps beside its model when --checkpoint is absent.
type defaultCheckpoint struct {
	path string
	// foreign is the file that an earlier run left at path, unless this run resumes from it.
	foreign fs.FileInfo
}

// useDefaultCheckpoint names the checkpoint after the model, unless --checkpoint has named it or
// the model goes to a device.
func (f *TrainFlags) useDefaultCheckpoint(suffix string) {
	if f.Options.Checkpoint != "" || atomicfile.IsStream(string(f.Output)) {
		return
	}
	f.checkpoint.path = string(f.Output) + suffix
	if info, err := os.Stat(f.checkpoint.path); err == nil && !f.Options.Resume {
		f.checkpoint.foreign = info
	}
	f.Options.Checkpoint, f.Options.TemporaryCheckpoint = f.checkpoint.path, true
}

// stat describes the checkpoint if this run wrote it or resumed from it, and otherwise returns nil.
func (c defaultCheckpoint) stat() fs.FileInfo {
	info, err := os.Stat(c.path)
	if err != nil || (c.foreign != nil && os.SameFile(info, c.foreign) && info.ModTime().Equal(c.foreign.ModTime())) {
		return nil
	}
	return info
}

func (c defaultCheckpoint) remove() {
	if c.stat() != nil {
		_ = os.Remove(c.path) // A leftover costs only disk space.
	}
}

// saveModel gives up the default checkpoint if that makes room for the model on a full disk.
func (f *TrainFlags) saveModel(model *lamina.Model) error {
	err := model.Save(string(f.Output))
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		if info := f.checkpoint.stat(); info != nil && info.Size() > 4*int64(model.Parameters()) {
			f.checkpoint.remove()
			err = model.Save(string(f.Output))
		}
	}
	return err
}

// describeInterruption saves the partial model, if any, and returns an error that says what a
// canceled run has left.
func (f *TrainFlags) describeInterruption(console *Console, cause error, partial *lamina.Model) error {
	var outcomes []string
	if path := string(f.Output) + ".partial"; partial != nil && !atomicfile.IsStream(string(f.Output)) {
		err := console.CheckOutput(Destination(path), ModelType)
		if err == nil {
			err = partial.Save(path)
		}
		if err != nil {
			outcomes = append(outcomes, err.Error())
		} else {
			outcomes = append(outcomes, "the best model so far is in "+path)
		}
	}
	if writeErr, ok := errors.AsType[*jobs.WriteError](cause); ok {
		outcomes = append(outcomes, writeErr.Error())
	} else if f.Options.Checkpoint != "" {
		outcomes = append(outcomes, fmt.Sprintf("the checkpoint is in %s; run the same command with --resume to continue", f.Options.Checkpoint))
	}
	return errors.New(strings.TrimSuffix("interrupted: "+strings.Join(outcomes, ", and "), ": "))
}
