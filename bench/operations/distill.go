//go:build linux

package main

import (
	"errors"
	"fmt"
)

// measureDistillation compares a model with a member for each fold, the default one, and its student.
func (b *bench) measureDistillation() error {
	const inputCount, trainingRowCount, predictedRowCount = 12, 5000, 300_000
	if err := errors.Join(b.writeNumbers("train.csv", inputCount, trainingRowCount), b.writeNumbers("new.csv", inputCount, predictedRowCount)); err != nil {
		return err
	}
	fmt.Println("| 5,000 rows of 12 numbers | CPU time to make | File | `predict`, 300,000 rows | `evaluate`, the same | `report`, 5,000 rows |\n|---|--:|--:|--:|--:|--:|")
	for _, c := range []struct {
		name, model string
		args        []string
	}{
		{"`--merge-folds=false`", "folds.lamina", []string{"train", "train.csv", "--target", "y", "--preset", b.preset, "--merge-folds=false"}},
		{"default", "model.lamina", []string{"train", "train.csv", "--target", "y", "--preset", b.preset}},
		{"distilled", "student.lamina", []string{"distill", "model.lamina", "train.csv"}},
	} {
		var seconds []float64
		for _, args := range [][]string{
			append(c.args, "-o", c.model), {"predict", c.model, "new.csv", "-o", "out.csv"}, {"evaluate", c.model, "new.csv"}, {"report", c.model, "train.csv", "-o", "out.html"},
		} {
			u, err := b.run(args...)
			if err != nil {
				return err
			}
			seconds = append(seconds, u.cpuSeconds)
		}
		fmt.Printf("| %s | %.1f s | %d KB | %.2f s | %.2f s | %.2f s |\n", c.name, seconds[0], b.getFileSize(c.model)/1000, seconds[1], seconds[2], seconds[3])
	}
	return nil
}
