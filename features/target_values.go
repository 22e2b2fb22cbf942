package features

import "math"

// forEachLabel visits every label of every target, with the weight of its row.
func (d *Data) forEachLabel(visit func(target int, label, weight float64)) error {
	var buffer []float64
	step, width := min(d.records.pageRows, 4096), d.records.width
	for first := 0; first < d.RowCount; first += step {
		rowCount := min(step, d.RowCount-first)
		records, err := d.records.read(first, rowCount, &buffer)
		if err != nil {
			return err
		}
		for row := range rowCount {
			record, weight := records[row*width:][:width], 1.0
			for _, field := range d.layout.weight {
				weight = record[field.offset]
			}
			for t := range d.layout.targets {
				if label := d.layout.targets[t].getTarget(record); !math.IsNaN(label) {
					visit(t, label, weight)
				}
			}
		}
	}
	return nil
}

// ClassWeights returns, for each target, the total row weight of each class; none for a number.
// It returns nil if the temporary file cannot be read.
func (d *Data) ClassWeights() [][]float64 { return d.classWeights() }

func (d *Data) sumClassWeights() [][]float64 {
	totals := make([][]float64, len(d.Schema.targets))
	for t, column := range d.Schema.targets {
		totals[t] = make([]float64, len(column.Levels))
	}
	err := d.forEachLabel(func(t int, label, weight float64) {
		if len(totals[t]) > 0 {
			totals[t][int(label)] += weight
		}
	})
	if err != nil {
		return nil
	}
	return totals
}
