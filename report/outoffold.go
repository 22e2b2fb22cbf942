package report

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/lamina/lamina"
)

// loadOutOfFold replaces the sample's predictions with a run's out-of-fold predictions, and marks
// the rows that have one. It returns nil, and changes nothing, if they belong to other rows, as
// those of a separate validation table do.
func (s *analysis) loadOutOfFold(summary *lamina.Summary) ([]bool, error) {
	in, out := io.Pipe()
	defer in.Close()
	go func() { out.CloseWithError(summary.WriteOutOfFold(out, "csv")) }()
	reader := csv.NewReader(in)
	reader.ReuseRecord = true

	sampleIndexes := make(map[string]int, s.Sample.RowCount)
	for row, position := range s.Sample.RowNumbers {
		sampleIndexes[strconv.Itoa(position)] = row
	}
	predictions, hasPrediction := slices.Clone(s.evaluation.Predictions), make([]bool, s.Sample.RowCount)
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if row, sampled := sampleIndexes[record[0]]; sampled {
			if hasPrediction[row] = s.parseOutOfFoldRecord(record, predictions, row); !hasPrediction[row] {
				return nil, nil
			}
		}
	}
	if !slices.Contains(hasPrediction, true) {
		return nil, nil
	}
	s.evaluation.Predictions, s.evaluation.IsOutOfFold = predictions, true
	return hasPrediction, nil
}

// parseOutOfFoldRecord reads a record of row, fold, labels and predictions, and reports whether
// its labels are those of the sample's row.
func (s *analysis) parseOutOfFoldRecord(record []string, predictions []float64, row int) bool {
	heads := s.model.Heads
	labels, cells := record[2:], record[2+len(heads):]
	for t := range heads {
		actual, known := s.Sample.Label(row, t)
		number, _ := strconv.ParseFloat(labels[t], 64)
		same := number == actual
		if classes := heads[t].Classes; classes != nil {
			// A label that looks like a formula is written with a quote before it.
			same = strings.TrimLeft(labels[t], "'") == strings.TrimLeft(classes[int(actual)], "'")
			cells = cells[1:] // The predicted label comes before the probabilities.
		}
		if known && !same {
			return false
		}
		prediction := s.SelectHead(predictions, row, t)
		for i := range prediction {
			prediction[i], _ = strconv.ParseFloat(cells[i], 64)
		}
		cells = cells[len(prediction):]
	}
	return true
}
