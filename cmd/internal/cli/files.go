package cli

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/atomicfile"
	"github.com/lamina/lamina/table"
)

// TableFlags override how a table is read.
type TableFlags struct{ table.Options }

// Add declares the flags, --threads among them.
func (f *TableFlags) Add(cmd *cobra.Command) {
	addStringFlag(cmd, &f.Separator, "separator", "CHAR", "between cells: one character, tab or space (default: found)")
	addBoolFlag(cmd, &f.Header, "header", "the first row names the columns; --header=false says it does not (default: found)")
	addBoolFlag(cmd, &f.Quotes, "quotes", "cells may be quoted; --quotes=false reads every quote as text (default: found)")
	addStringFlag(cmd, &f.Encoding, "encoding", "NAME", "of text with no byte-order mark, such as windows-1252 (default utf-8)")
	addStringFlag(cmd, &f.Sheet, "sheet", "NAME", "worksheet to read, by name or number")
	addStringFlag(cmd, &f.Labels, "labels", "FILE", "labels of the images: a table of file names and labels, or an IDX file")
	addThreadsFlag(cmd, &f.Threads)
}

// addImageShape declares the flags that only training needs: a model remembers them.
func (f *TableFlags) addImageShape(cmd *cobra.Command) {
	addFuncFlag(cmd, "size", "N|WxH", "size that images are resized to, or that a row of pixel columns has", func(text string) error {
		width, height, found := strings.Cut(text, "x")
		if !found {
			height = width
		}
		for i, side := range []string{width, height} {
			if f.Size[i], _ = strconv.Atoi(side); f.Size[i] < 1 {
				return errors.New("it is not a size such as 32 or 64x48")
			}
		}
		return nil
	})
	cmd.Flags().BoolFunc("grey", "read images as grey", func(text string) error {
		grey, err := strconv.ParseBool(text)
		f.Channels = map[bool]int{true: 1, false: 3}[grey]
		return err
	})
}

// getOptions returns the options for a table in which the caller will look for the expected columns.
// Long reads show progress.
func (f *TableFlags) getOptions(console *Console, expectedColumns []string) table.Options {
	o := f.Options
	o.ExpectedColumns = expectedColumns
	o.Progress = func(done, total int64) {
		if total > 0 {
			console.ShowProgress("reading", float64(done)/float64(total), "")
		}
	}
	return o
}

// Open opens a table in which the caller will look for the expected columns.
func (f *TableFlags) Open(console *Console, path string, expectedColumns []string) (table.Source, error) {
	return table.Open(path, f.getOptions(console, expectedColumns))
}

// OpenWithModel loads a model, and opens one or more files as the table that it will read. Close the table when done.
func (f *TableFlags) OpenWithModel(console *Console, modelPath string, dataPaths ...string) (*lamina.Model, table.Source, error) {
	if modelPath == "-" && slices.Contains(dataPaths, "-") {
		return nil, nil, Usagef("standard input can hold the model or the data, not both")
	}
	model, err := LoadModel(modelPath)
	if err != nil {
		return nil, nil, err
	}
	o := f.getOptions(console, model.InputColumns())
	o.Conversion = new(model.Schema.TableConversion())
	src, err := table.OpenFiles(dataPaths, o)
	return model, src, err
}

// LoadModel reads a model from a file, or from standard input for "-".
func LoadModel(path string) (*lamina.Model, error) {
	if path == "-" {
		return lamina.Load(os.Stdin)
	}
	return lamina.LoadFile(path)
}

// Destination is where a result goes: a file, or standard output for "" and "-".
type Destination string

func (d Destination) isStdout() bool { return d == "" || d == "-" }

// Write makes the file appear whole or not at all.
func (d Destination) Write(console *Console, write func(io.Writer) error) error {
	if d.isStdout() {
		return write(console.Out)
	}
	return atomicfile.Write(string(d), write)
}

// TableFormat is the format that the file's extension asks for; CSV on standard output.
func (d Destination) TableFormat() (string, error) {
	if d.isStdout() {
		return "csv", nil
	}
	format, err := table.FormatForPath(string(d))
	if err != nil {
		return "", usageError{err}
	}
	return format, nil
}

func addOutputFlag(cmd *cobra.Command, destination *Destination, usage string) {
	cmd.Flags().StringVarP((*string)(destination), "output", "o", string(*destination), usage)
}
