package kernel

import "math"

// Columns holds the arguments of the kernels that work down each column: over
// all the neurons of one sample. Each method names the fields it uses.
//
// The forward ones store rows in order and never read Out. So they also serve
// a single sample whose values are adjacent (Cols and Stride 1): what a row's
// spare lanes spill on the next is overwritten in turn.
type Columns struct {
	Rows, Cols     int
	Out, In, Delta Block
	Gain, Shift    []float32 // one per row
	Stat           []float32 // one per column
}

func (c *Columns) run(k *Backend, r routine) {
	c.In.checkBounds(c.Rows, k.Pad(c.Cols))
	c.Out.checkBounds(c.Rows, k.Pad(c.Cols))
	run(k, r, c)
}

// sum adds f over the rows of a column.
func (c *Columns) sum(f func(row int) float64) (total float64) {
	for r := range c.Rows {
		total += f(r)
	}
	return total
}

func (b *Block) get(row, col int) float64    { return float64(b.Data[row*b.Stride+col]) }
func (b *Block) set(row, col int, x float64) { b.Data[row*b.Stride+col] = float32(x) }

// Affine sets Out = Gain*In + Shift.
func (k *Backend) Affine(c *Columns) {
	if k.code != nil {
		_, _ = c.Gain[c.Rows-1], c.Shift[c.Rows-1]
		c.run(k, k.code.affine)
		return
	}
	for r := range c.Rows {
		for col, x := range c.In.Row(r, c.Cols) {
			c.Out.Row(r, c.Cols)[col] = c.Gain[r]*x + c.Shift[r]
		}
	}
}

// Normalize sets Out = (In - mean) * Stat, where Stat = 1/sqrt(variance + 1e-5).
func (k *Backend) Normalize(c *Columns) {
	if k.code != nil {
		_ = c.Stat[k.Pad(c.Cols)-1]
		c.run(k, k.code.normalize)
		return
	}
	n := float64(c.Rows)
	for col := range c.Cols {
		mean := c.sum(func(r int) float64 { return c.In.get(r, col) }) / n
		variance := c.sum(func(r int) float64 { d := c.In.get(r, col) - mean; return d * d }) / n
		inverse := 1 / math.Sqrt(variance+1e-5)
		c.Stat[col] = float32(inverse)
		for r := range c.Rows {
			c.Out.set(r, col, (c.In.get(r, col)-mean)*inverse)
		}
	}
}

// NormalizeBackward backpropagates Delta through Affine and Normalize, whose results
// were In and Stat. With g = Gain*Delta,
//
//	Out = Stat * (g - mean(g) - In*mean(g*In))
func (k *Backend) NormalizeBackward(c *Columns) {
	if k.code != nil {
		_, _ = c.Stat[k.Pad(c.Cols)-1], c.Gain[c.Rows-1]
		c.Delta.checkBounds(c.Rows, k.Pad(c.Cols))
		c.run(k, k.code.normalizeBackward)
		return
	}
	n := float64(c.Rows)
	for col := range c.Cols {
		g := func(r int) float64 { return float64(c.Gain[r]) * c.Delta.get(r, col) }
		mean := c.sum(g) / n
		dot := c.sum(func(r int) float64 { return g(r) * c.In.get(r, col) }) / n
		for r := range c.Rows {
			c.Out.set(r, col, float64(c.Stat[col])*(g(r)-mean-c.In.get(r, col)*dot))
		}
	}
}

// Softmax sets Out = exp(In - Stat), where Stat = log(sum(exp(In))).
func (k *Backend) Softmax(c *Columns) {
	if k.code != nil {
		_ = c.Stat[k.Pad(c.Cols)-1]
		c.run(k, k.code.softmax)
		return
	}
	for col := range c.Cols {
		maximum := math.Inf(-1)
		for r := range c.Rows {
			maximum = max(maximum, c.In.get(r, col))
		}
		shiftedExp := func(r int) float64 { return math.Exp(c.In.get(r, col) - maximum) }
		total := c.sum(shiftedExp)
		c.Stat[col] = float32(maximum + math.Log(total))
		for r := range c.Rows {
			c.Out.set(r, col, shiftedExp(r)/total)
		}
	}
}

// SoftmaxBackward backpropagates Out, in place, through a softmax whose result was In:
//
//	Out = In * (Out - sum(Out*In))
func (k *Backend) SoftmaxBackward(c *Columns) {
	if k.code != nil {
		c.run(k, k.code.softmaxBackward)
		return
	}
	for col := range c.Cols {
		dot := c.sum(func(r int) float64 { return c.Out.get(r, col) * c.In.get(r, col) })
		for r := range c.Rows {
			c.Out.set(r, col, c.In.get(r, col)*(c.Out.get(r, col)-dot))
		}
	}
}

// Panels is a matrix cut into panels of some width: the element at (r, c) is
// Data[c/width*PanelStride + r*Stride + c%width].
type Panels struct {
	Block
	PanelStride int
}

func (p *Panels) offset(row, col, width int) int {
	return col/width*p.PanelStride + row*p.Stride + col%width
}

// RowSums adds to Sums[r] the sum along row r of X, or of X*Y if Y has Data.
// Cols and PanelWidth are whole vectors. The result does not depend on PanelWidth.
type RowSums struct {
	Rows, Cols, PanelWidth int
	X, Y                   Panels
	Sums                   []float32
}

// SumRows runs a RowSums.
func (k *Backend) SumRows(s *RowSums) {
	both := s.Y.Data != nil
	if k.code != nil {
		_, _ = s.Sums[s.Rows-1], s.X.Data[s.X.offset(s.Rows-1, s.Cols-1, s.PanelWidth)]
		if both {
			_ = s.Y.Data[s.Y.offset(s.Rows-1, s.Cols-1, s.PanelWidth)]
		}
		run(k, k.code.rowSums[boolToInt(both)], s)
		return
	}
	for r := range s.Rows {
		var sum float32
		for c := range s.Cols {
			x := s.X.Data[s.X.offset(r, c, s.PanelWidth)]
			if both {
				x *= s.Y.Data[s.Y.offset(r, c, s.PanelWidth)]
			}
			sum += x
		}
		s.Sums[r] += sum
	}
}
