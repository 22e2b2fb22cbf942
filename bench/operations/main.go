//go:build linux

// Command operations measures the peak memory, checkpoint size and growth in CPU time of the lamina
// command on tables that stress them, and prints Markdown tables.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

type bench struct {
	lamina, directory string
	preset, threads   string
}

func main() {
	var b bench
	flag.StringVar(&b.lamina, "lamina", "lamina", "the lamina binary")
	flag.StringVar(&b.preset, "preset", "auto", "the preset, for categories and columns")
	flag.StringVar(&b.threads, "threads", "2", "the thread count")
	flag.Parse()
	parts := map[string]func() error{
		"classes": b.measureManyClasses, "categories": b.measureLargeCategories, "checkpoints": b.measureCheckpoints, "columns": b.measureWideTables,
		"distill": b.measureDistillation,
	}
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"classes", "categories", "checkpoints", "columns", "distill"}
	}
	path, err := exec.LookPath(b.lamina)
	if err == nil {
		b.lamina, err = filepath.Abs(path)
	}
	for i := 0; i < len(names) && err == nil; i++ {
		measure := parts[names[i]]
		if measure == nil {
			fmt.Fprintln(os.Stderr, "usage: operations [flags] [classes|categories|checkpoints|columns|distill ...]")
			flag.PrintDefaults()
			os.Exit(2)
		}
		if b.directory, err = os.MkdirTemp("", "lamina-operations-"); err == nil {
			err = errors.Join(measure(), os.RemoveAll(b.directory))
			fmt.Println()
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "operations:", err)
		os.Exit(1)
	}
}
