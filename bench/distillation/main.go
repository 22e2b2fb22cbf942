// Command distillation prints, as JSON, the microseconds that each model takes to predict one row of a
// table through the library. students.py runs it.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"slices"
	"strconv"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/bench/internal/timing"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/table"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: distillation DATA MODEL...")
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal("distillation: ", err)
	}
}

func run(dataPath string, modelPaths []string) error {
	const seconds = 0.2
	var workloads []func() error
	for _, path := range modelPaths {
		model, err := lamina.LoadFile(path)
		if err != nil {
			return err
		}
		rows, err := readRows(dataPath, model)
		if err != nil {
			return err
		}
		predictor, turn := model.NewPredictor(), 0
		inputs, err := predictor.Inputs(model.InputColumns()...)
		if err != nil {
			return err
		}
		workloads = append(workloads, func() error {
			turn = (turn + 1) % len(rows)
			for i, value := range rows[turn] {
				if err := setInput(inputs[i], value); err != nil {
					return err
				}
			}
			predictor.Predict()
			return nil
		})
	}
	times, err := timing.MeasureMedians(seconds, workloads...)
	if err != nil {
		return err
	}
	for i := range times {
		times[i] *= 1e6
	}
	return json.NewEncoder(os.Stdout).Encode(times)
}

func setInput(input lamina.Input, value any) error {
	if number, ok := value.(float64); ok {
		return input.SetNumber(number)
	}
	return input.Set(value)
}

// readRows returns the model's inputs as a program holds them: numbers as float64, and the rest as strings.
func readRows(path string, model *lamina.Model) (rows [][]any, err error) {
	src, err := table.Open(path, table.Options{})
	if err != nil {
		return nil, err
	}
	defer src.Close()
	err = src.Scan(context.Background(), func(c *table.Chunk) error {
		for row := range c.Rows {
			var values []any
			for _, column := range model.Schema.Inputs() {
				text := string(c.Columns[slices.Index(src.Columns(), column.Name)].Text(row))
				if number, err := strconv.ParseFloat(text, 64); err == nil && column.Kind == features.Number {
					values = append(values, number)
				} else {
					values = append(values, text)
				}
			}
			rows = append(rows, values)
		}
		return nil
	})
	return rows, err
}
