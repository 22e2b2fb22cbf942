package kernel

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// trial draws a kernel's arguments. Two with one seed draw the same.
type trial struct {
	*rand.Rand
	t       *testing.T
	lanes   int
	atEnd   bool
	buffers [][]float32
	frees   []func()
}

// size is from 1 to limit.
func (r *trial) size(limit int) int { return 1 + r.IntN(limit) }

// cols is whole vectors, up to about limit floats.
func (r *trial) cols(limit int) int { return r.lanes * r.size(limit/r.lanes) }

func (r *trial) floats(n int) []float32 {
	data, free := allocateGuarded(r.t, n, r.atEnd)
	for i := range data {
		data[i] = float32(r.NormFloat64())
	}
	r.buffers, r.frees = append(r.buffers, data), append(r.frees, free)
	return data
}

func (r *trial) each(data []float32, f func(x float32) float32) []float32 {
	for i, x := range data {
		data[i] = f(x)
	}
	return data
}

// convert replaces each float by an element in a format.
func (r *trial) convert(format Format, operands ...[]float32) {
	for _, data := range operands {
		r.each(data, func(x float32) float32 {
			return [...]float32{Float32: x, BF16: packBF16(x, 1-x), Int16: PackInt16(int16(1000*x), int16(1000-1000*x))}[format]
		})
	}
}

// block may have gaps between its rows, which must come through unchanged.
func (r *trial) block(rows, cols int) Block {
	stride := cols + r.IntN(2)*r.IntN(9)
	return Block{r.floats(max(0, (rows-1)*stride+cols)), stride}
}

func (r *trial) panels(rows, cols, width int) Panels {
	p := Panels{Block{Stride: width + r.IntN(5)}, 0}
	p.PanelStride = rows*p.Stride + r.IntN(5)
	p.Data = r.floats(p.offset(rows-1, cols-1, width) + 1)
	return p
}

func absolute(x float32) float32 { return max(x, -x) }

// compareWithReference runs a kernel and its reference on the same random arguments, and
// compares every buffer afterwards. Tolerance 0 asks for equal bits.
func compareWithReference(t *testing.T, trials int, tolerance float64, format Format, run func(k *Backend, r *trial)) {
	for _, k := range listAssemblyBackends() {
		if !k.Supports(format) {
			continue
		}
		t.Run(k.Name, func(t *testing.T) {
			for seed := range trials {
				var sides [2]trial
				for i, backend := range []*Backend{k, {Lanes: k.Lanes}} {
					sides[i] = trial{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), t: t, lanes: k.Lanes, atEnd: seed%3 > 0}
					run(backend, &sides[i])
				}
				for b, buffer := range sides[1].buffers {
					for i, expected := range buffer {
						actual := sides[0].buffers[b][i]
						if math.Float32bits(actual) != math.Float32bits(expected) && !(math.Abs(float64(actual-expected)) < tolerance*float64(1+absolute(expected))) {
							t.Fatalf("seed %d, buffer %d, element %d: got %g, expected %g", seed, b, i, actual, expected)
						}
					}
					sides[0].frees[b]()
					sides[1].frees[b]()
				}
			}
		})
	}
}

func multiply(format Format) func(k *Backend, r *trial) {
	return func(k *Backend, r *trial) {
		p := Product{M: r.size(r.size(27)), N: r.cols(96), K: r.IntN(20), Prologue: Prologue(r.IntN(3)), Epilogue: Epilogue(r.IntN(4)), Format: format}
		switch r.IntN(3) {
		case 0:
			p.ARow, p.AStep = p.K, 1
		case 1:
			p.ARow, p.AStep = 1, p.M+r.IntN(3)
		default:
			p.Segment = r.size(7)
			p.ARow, p.AStep, p.ASegmentStride = p.Segment, 1, p.M*p.Segment+r.IntN(3)
		}
		p.PrefetchDistance = r.IntN(2) * 5000 // past the guard page, where a prefetch may go
		p.A = r.floats((p.M-1)*p.ARow + p.offsetA(max(p.K-1, 0)) + 1)
		p.B, p.C, p.Initial, p.Operand = r.block(p.K, p.N), r.block(p.M, p.N), r.block(p.M, p.N), r.block(p.M, p.N)
		if p.Prologue == FromRows {
			p.Initial.Data = r.floats(p.M)
		}
		r.convert(format, p.A, p.B.Data)
		if format == Int16 {
			p.RowScales, p.ColumnScales = r.each(r.floats(p.M), func(x float32) float32 { return x / 1e6 }), r.floats(p.N)
			if r.IntN(2) == 0 {
				p.ResumeFrom(r.block(p.M, p.N))
				r.each(p.integerSums.Data, func(x float32) float32 { return math.Float32frombits(uint32(int32(1e6 * x))) })
			}
			if r.IntN(3) == 0 {
				p.SuspendTo(p.C)
			}
		}
		k.Multiply(&p)
	}
}

func TestMultiply(t *testing.T) {
	for format := range formatCount {
		compareWithReference(t, 300, 1e-5, format, multiply(format))
	}
}

func multiplySparse(format Format) func(k *Backend, r *trial) {
	return func(k *Backend, r *trial) {
		s := Sparse{M: r.size(40), N: r.cols(MaxSparseVectors * r.lanes), K: r.size(SparseDepth), Format: format}
		s.A, s.Initial, s.C = r.block(s.K, k.Pad(s.M)), r.block(s.M, s.N), r.block(s.M, s.N)
		s.B, s.Next = r.panels(s.K, s.N, SparsePanel), Panels{s.C, 5000}
		density := r.Float32()
		r.convert(format, s.A.Data, s.B.Data)
		r.each(s.A.Data, func(x float32) float32 { return [2]float32{0, x}[boolToInt(r.Float32() < density)] })
		s.Low, s.High = make([]uint32, k.Pad(s.M)), make([]uint32, k.Pad(s.M))
		k.MaskNonzero(&NonzeroMask{min(s.K, MaskRows), s.M, s.A, s.Low})
		if s.K > MaskRows {
			k.MaskNonzero(&NonzeroMask{s.K - MaskRows, s.M, s.A.At(MaskRows, 0), s.High})
		}
		k.MultiplySparse(&s)
	}
}

func TestMultiplySparse(t *testing.T) {
	for format, tolerance := range map[Format]float64{Float32: 1e-5, BF16: 1e-5, Int16: 0} {
		compareWithReference(t, 200, tolerance, format, multiplySparse(format))
	}
}

func TestMaskSkipsOnlyZeros(t *testing.T) {
	column := []float32{0, 1, float32(math.Copysign(0, -1)), float32(math.NaN()), packBF16(-1, 0), 0, -1e-44}
	for _, k := range Available() {
		m := NonzeroMask{len(column), 1, Block{append(column, make([]float32, k.Lanes)...), 1}, make([]uint32, k.Lanes)}
		if count := k.CountNonzero(&m); count != 4 || m.Masks[0] != 0b1011010 {
			t.Errorf("%s: %d nonzeros, %b", k.Name, count, m.Masks[0])
		}
	}
}

func TestTranspose(t *testing.T) {
	compareWithReference(t, 100, 0, Float32, func(k *Backend, r *trial) {
		rows, cols := r.size(70), r.size(40)
		m := Move{rows, cols, r.block(cols, rows), r.block(rows, cols), nil}
		if r.IntN(2) == 0 {
			for _, row := range r.Perm(rows) {
				m.Starts = append(m.Starts, row*m.Src.Stride)
			}
		}
		k.Transpose(&m)
	})
}

func TestPairs(t *testing.T) {
	compareWithReference(t, 30, 0, BF16, func(k *Backend, r *trial) {
		rows, cols := 2*r.size(9), r.cols(128)
		k.PackRowPairs(&Move{rows, cols, r.block(rows/2, cols), r.block(rows, cols), nil})
		k.PackColumnPairs(&Move{rows, cols, r.block(rows, cols/2), r.block(rows, cols), nil})
	})
}

func TestLookups(t *testing.T) {
	compareWithReference(t, 30, 1e-5, Float32, func(k *Backend, r *trial) {
		l, levels := Lookup{Rows: r.size(9), Cols: r.cols(128), Count: r.size(5)}, r.size(6)
		for range l.Rows * l.Count {
			l.Index = append(l.Index, int32(r.IntN(levels)))
		}
		l.Table, l.Samples, l.Base = r.block(levels, l.Cols), r.block(l.Rows, l.Cols), r.floats(l.Cols)
		if r.IntN(2) == 0 {
			l.Factors = r.floats(l.Count)
		}
		k.Gather(&l)
		k.Scatter(&l)
	})
}

func TestComputeDistances(t *testing.T) {
	compareWithReference(t, 30, 1e-5, Float32, func(k *Backend, r *trial) {
		rows, cols := r.size(9), r.cols(128)
		k.ComputeDistances(&Distances{
			rows, cols, r.block(rows, cols), r.floats(rows), r.each(r.floats(rows), absolute), r.each(r.floats(rows), absolute), r.floats(cols), -r.Float32(),
		})
	})
}

func TestActivate(t *testing.T) {
	compareWithReference(t, 10, 2e-6, Float32, func(k *Backend, r *trial) {
		for kind := range activationCount {
			rows, cols := r.size(4), r.cols(160)
			a := Activation{Rows: rows, Cols: cols, Kind: kind, Out: r.block(rows, cols), In: r.block(rows, cols)}
			r.each(a.In.Data, func(x float32) float32 { return x * []float32{0, 1e-4, 1, 1, 4, 30, 1e6, 1e33}[r.IntN(8)] })
			if r.IntN(3) > 0 {
				a.Derivative = r.block(rows, cols)
			}
			k.Activate(&a)
		}
	})
}

// Divergence is detected through the loss, so no activation may hide a NaN.
func TestActivateKeepsNaN(t *testing.T) {
	for _, k := range Available() {
		for kind := range activationCount {
			x := Block{Data: make([]float32, k.Lanes)}
			x.Data[0] = float32(math.NaN())
			k.Activate(&Activation{Rows: 1, Cols: 1, Kind: kind, Out: x, In: x})
			if kind != Step && !math.IsNaN(float64(x.Data[0])) {
				t.Errorf("%s: activation %d turns NaN into %g", k.Name, kind, x.Data[0])
			}
		}
	}
}

func TestDropout(t *testing.T) {
	compareWithReference(t, 20, 0, Float32, func(k *Backend, r *trial) {
		rows, cols := r.size(9), r.cols(128)
		d := Dropout{Rows: rows, Cols: cols, Out: r.block(rows, cols), Derivative: r.block(rows, cols), Key: r.Uint32(), Rate: new(r.Float32())}
		for range cols {
			d.Seeds = append(d.Seeds, r.Uint32())
		}
		k.ApplyDropout(&d)
	})
}

func TestDropoutIsUniformAndIndependent(t *testing.T) {
	const rows, cols, rate = 64, 2048, 0.25
	ones := func() Block {
		return Block{(&trial{}).each(make([]float32, rows*cols), func(float32) float32 { return 1 }), cols}
	}
	d, random := Dropout{Rows: rows, Cols: cols, Out: ones(), Derivative: ones(), Rate: new(float32(rate))}, rand.New(rand.NewPCG(1, 1))
	for range cols {
		d.Seeds = append(d.Seeds, random.Uint32())
	}
	Available()[0].ApplyDropout(&d)
	for a := range rows {
		for b := range a + 1 {
			both, expected := 0.0, rate*rate
			if a == b {
				expected = rate
			}
			for c := range cols {
				both += float64(boolToInt(d.Out.get(a, c) == 0 && d.Out.get(b, c) == 0))
			}
			if math.Abs(both/cols-expected) > 5*math.Sqrt(expected*(1-expected)/cols) {
				t.Errorf("rows %d and %d are both dropped %.3f of the time, expected %.3f", a, b, both/cols, expected)
			}
		}
	}
}

func TestColumns(t *testing.T) {
	compareWithReference(t, 15, 2e-5, Float32, func(k *Backend, r *trial) {
		for _, run := range []func(*Columns){k.Affine, k.Normalize, k.NormalizeBackward, k.Softmax, k.SoftmaxBackward} {
			rows, cols := 2+r.size(9), r.cols(128)
			run(&Columns{rows, cols, r.block(rows, cols), r.block(rows, cols), r.block(rows, cols), r.floats(rows), r.floats(rows), r.floats(cols)})
		}
	})
}

func TestSumRows(t *testing.T) {
	compareWithReference(t, 40, 2e-5, Float32, func(k *Backend, r *trial) {
		s := RowSums{Rows: r.size(9), Cols: r.cols(160), PanelWidth: r.cols(64)}
		s.X, s.Sums = r.panels(s.Rows, s.Cols, s.PanelWidth), r.floats(s.Rows)
		if r.IntN(2) == 0 {
			s.Y = r.panels(s.Rows, s.Cols, s.PanelWidth)
		}
		k.SumRows(&s)
	})
}

func TestComputeLoss(t *testing.T) {
	compareWithReference(t, 10, 1e-5, Float32, func(k *Backend, r *trial) {
		for kind := range lossCount {
			rows, cols := r.size(4), r.cols(64)
			l := Loss{
				Rows: rows, Cols: cols, Kind: kind, Param: r.Float32(),
				Delta: r.block(rows, cols), Derivative: r.block(rows, cols), Out: r.block(rows, cols), PreActivations: r.block(rows, cols),
				Target: r.each(r.floats(cols), func(float32) float32 { return float32(r.IntN(rows)) }),
				Weight: r.each(r.floats(cols), absolute), RowLoss: r.floats(cols), LogSumExp: r.floats(cols),
			}
			l.Out.Data[0] = l.Target[0]
			k.ComputeLoss(&l)
		}
	})
}

func (r *trial) embedding() Embedding {
	e := Embedding{Count: r.size(EmbedPitch), PeriodicCount: r.IntN(4), BinCount: r.IntN(6), Width: r.size(2*embedGroup + 1)}
	_, _, _, rows := e.RowOffsets()
	e.Params, e.Gradient = r.floats(rows*EmbedPitch), r.floats(rows*EmbedPitch)
	return e
}

func TestEmbed(t *testing.T) {
	compareWithReference(t, 60, 1e-4, Float32, func(k *Backend, r *trial) {
		e := r.embedding()
		e.Cols = r.cols(128)
		e.In.Block, e.Out.Block = r.block(e.Count, e.Cols), r.block(e.Count*e.Width, e.Cols)
		e.OutStep, e.Out.Stride = e.Out.Stride, e.Out.Stride*e.Width
		k.Embed(&e)

		e.Count, e.Cols, e.OutStep = k.Pad(e.Count), 1, EmbedPitch
		e.In.Block, e.Out.Block = Block{r.floats(e.Count), 1}, Block{r.floats((e.Width-1)*EmbedPitch + e.Count), 1}
		k.EmbedSingleRow(&e)
	})
}

func TestEmbedBackward(t *testing.T) {
	compareWithReference(t, 60, 2e-3, Float32, func(k *Backend, r *trial) {
		e := r.embedding()
		e.Cols, e.PanelWidth = r.cols(80), r.cols(64)
		e.In, e.Out = r.panels(e.Count, e.Cols, e.PanelWidth), r.panels(e.Count*e.Width, e.Cols, e.PanelWidth)
		e.OutStep, e.Out.Stride = e.Out.Stride, e.Out.Stride*e.Width
		k.EmbedBackward(&e)
	})
}

func TestOptimize(t *testing.T) {
	compareWithReference(t, 60, 1e-5, Float32, func(k *Backend, r *trial) {
		u := Update{Rows: r.size(4), Cols: r.cols(160)}
		u.Stride = u.Cols + r.IntN(5)
		n := (u.Rows-1)*u.Stride + u.Cols
		u.Weights, u.Gradient, u.FirstMoment, u.SecondMoment, u.Average = r.floats(n), r.floats(n), r.floats(n), r.each(r.floats(n), absolute), r.floats(n)
		u.Weights[0] = 0
		x := r.Float32
		u.Settings = &Settings{Optimizer(r.IntN(int(optimizerCount))), 1, 0, 0, x(), x(), x(), x(), x(), x(), x(), x() * float32(r.IntN(2))}
		if r.IntN(2) == 0 {
			u.Scale, u.L1, u.L2 = x(), x(), x()
		}
		k.Optimize(&u)
	})
}

var minNormal float32 = 0x1p-126

func TestOptimizeFlushesOnlyItsOwnDenormals(t *testing.T) {
	for _, k := range Available() {
		row := func() []float32 { return append([]float32{minNormal}, make([]float32, k.Lanes)...) }
		u := Update{Rows: 1, Cols: 1, Weights: row(), Gradient: row(), FirstMoment: row(), SecondMoment: row(), Average: row()}
		u.Settings = &Settings{Optimizer: Adam, Scale: 1, Beta1: 0.5, Beta2: 0.5, DecayFactor: 0.5, Epsilon: 1}
		k.Optimize(&u)
		if u.FirstMoment[0] != 0 || u.SecondMoment[0] != 0 || u.Weights[0] != 0 {
			t.Errorf("%s left denormals: %g, %g, %g", k.Name, u.FirstMoment[0], u.SecondMoment[0], u.Weights[0])
		}
		if minNormal/2 == 0 {
			t.Errorf("%s left the CPU flushing to zero", k.Name)
		}
	}
}

func TestSelectBackend(t *testing.T) {
	if k, err := selectBackend("go"); k != Reference || err != nil {
		t.Errorf("go gave %s, %v", k.Name, err)
	}
	k, err := selectBackend("sse")
	if k.Name != Available()[0].Name || err == nil || !strings.Contains(err.Error(), k.Name) {
		t.Errorf("an unknown name gave %s, %v", k.Name, err)
	}
}

func TestPeakRuns(t *testing.T) {
	for _, k := range listAssemblyBackends() {
		if k.MeasurePeak(Float32, time.Millisecond) <= 0 || k.BF16 != (k.MeasurePeak(BF16, time.Millisecond) > 0) {
			t.Errorf("%s has no peak, or one for a format it lacks", k.Name)
		}
	}
}

func BenchmarkPeak(b *testing.B) {
	for _, k := range listAssemblyBackends() {
		b.Run(k.Name, func(b *testing.B) {
			var f32, bf16 float64
			for b.Loop() {
				f32, bf16 = max(f32, k.MeasurePeak(Float32, 0)), max(bf16, k.MeasurePeak(BF16, 0))
			}
			b.ReportMetric(f32/1e9, "f32-GFLOP/s")
			b.ReportMetric(bf16/1e9, "bf16-GFLOP/s")
		})
	}
}
