package kernel

import "math"

// Distances is the weighted distance from Query to each column of Points:
//
//	Out[c] = Factor * sqrt(Σ Weights[r] * min((Points[r, c] - Query[r])², Limits[r]))
//
// A limit of 1 makes a row of integer ids count only whether they differ.
type Distances struct {
	Rows, Cols                  int
	Points                      Block
	Query, Weights, Limits, Out []float32
	Factor                      float32
}

// ComputeDistances runs a Distances.
func (k *Backend) ComputeDistances(d *Distances) {
	if k.code != nil && d.Rows > 0 && d.Cols > 0 {
		d.Points.checkBounds(d.Rows, k.Pad(d.Cols))
		_, _, _, _ = d.Query[d.Rows-1], d.Weights[d.Rows-1], d.Limits[d.Rows-1], d.Out[k.Pad(d.Cols)-1]
		run(k, k.code.distances, d)
		return
	}
	for c := range d.Cols {
		var sum float32
		for r, query := range d.Query[:d.Rows] {
			difference := d.Points.Data[r*d.Points.Stride+c] - query
			sum += d.Weights[r] * min(difference*difference, d.Limits[r])
		}
		d.Out[c] = d.Factor * float32(math.Sqrt(float64(sum)))
	}
}
