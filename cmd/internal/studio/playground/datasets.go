package playground

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/lamina/lamina/nn"
)

// Extent bounds the plane: x and y are in [-Extent, Extent].
const Extent = 4

const generatedPointCount = 500

// Point is an example in plane coordinates. Target is a class index, or a number in [-1, 1].
type Point struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Target float64 `json:"target"`
	Test   bool    `json:"test"`
}

// generator defines a synthetic dataset, before noise is added.
type generator struct {
	name       string
	classCount int // 0 for regression
	// sample maps u and v, which are uniform in [0, 1), to a point of the class.
	sample func(class, u, v float64) (x, y float64)
}

var generators = []generator{
	{"blobs", 2, func(class, u, v float64) (float64, float64) {
		return sampleDisk(2.6*class-0.9, 2*class-1.4, 1.5, u, v)
	}},
	{"xor", 2, func(class, u, v float64) (float64, float64) {
		x := math.Copysign(0.2+6.6*math.Abs(u-0.5), u-0.5)
		return x, math.Copysign(0.2+3.3*v, x*(0.5-class))
	}},
	{"valley", 2, func(class, u, v float64) (float64, float64) {
		x := (2*u - 1) * (3.2 - 0.7*class)
		parabola := 0.45*x*x - 1.5
		if class == 1 {
			return x, parabola + 0.5 + v*(3-parabola)
		}
		return x, parabola - 0.5 - v*(3+parabola)
	}},
	{"circles", 2, func(class, u, v float64) (float64, float64) {
		if class == 1 {
			return sampleDisk(0, 0, 1.6, u, v)
		}
		return fromPolar(2.4+u, v)
	}},
	{"moons", 2, func(class, u, v float64) (float64, float64) {
		x, y := fromPolar(1.8+0.7*v, u/2)
		sign := 2*class - 1
		return sign * (x - 1.1), sign * (y - 0.5)
	}},
	{"spirals", 2, func(class, u, _ float64) (float64, float64) {
		return fromPolar(0.5+3.1*u, 1.5*u+class/2)
	}},
	{"three", 3, func(class, u, v float64) (float64, float64) {
		distance := math.Sqrt(u)
		return fromPolar(0.3+3.2*distance, 0.45*distance+class/3+0.2*v)
	}},
	{"surface", 0, func(_, u, v float64) (float64, float64) { return 7.4*u - 3.7, 7.4*v - 3.7 }},
}

func fromPolar(radius, turns float64) (x, y float64) {
	sin, cos := math.Sincos(2 * math.Pi * turns)
	return radius * cos, radius * sin
}

func sampleDisk(centerX, centerY, radius, u, v float64) (x, y float64) {
	x, y = fromPolar(radius*math.Sqrt(u), v)
	return centerX + x, centerY + y
}

func findGenerator(name string) *generator {
	if index := slices.IndexFunc(generators, func(g generator) bool { return g.name == name }); index >= 0 {
		return &generators[index]
	}
	return nil
}

// generate draws the same random numbers for every noise level, so that changing the noise moves
// the points instead of replacing them.
func (g *generator) generate(random *rand.Rand, noisePercent int) []Point {
	addNoise := func(coordinate float64) float64 {
		return min(max(coordinate+random.NormFloat64()*float64(noisePercent)/100, -Extent), Extent)
	}
	points, classCount, offset := make([]Point, generatedPointCount), max(g.classCount, 1), random.Float64()
	for i := range points {
		// A golden-ratio sequence covers a spiral's arm evenly in any prefix, so also in the training set.
		target, u := float64(i%classCount), math.Mod(offset+float64(i/classCount)*math.Phi, 1)
		x, y := g.sample(target, u, random.Float64())
		if g.classCount == 0 {
			target = math.Sin(0.9*x) * math.Cos(0.7*y)
		}
		points[i] = Point{X: addNoise(x), Y: addNoise(y), Target: target}
	}
	return points
}

// labels returns the column names, units and classes of the generated points.
func (g *generator) labels() Labels {
	labels := Labels{X: Axis{Name: "x", Scale: 1}, Y: Axis{Name: "y", Scale: 1}, Target: Axis{Name: "height", Scale: 1}}
	if g.classCount > 0 {
		labels.Target.Name, labels.Classes = "class", []string{"A", "B", "C"}[:g.classCount]
	}
	return labels
}

// loadPoints returns the training points, the test points and then the added points.
func (s *Setup) loadPoints() []Point {
	var points []Point
	random := rand.New(rand.NewPCG(s.Sample, 0))
	if s.File != nil {
		points = s.File.decodePoints()
		random.Shuffle(len(points), func(i, j int) { points[i], points[j] = points[j], points[i] })
	} else {
		points = findGenerator(s.Data).generate(random, s.Noise)
	}
	for i := range points {
		points[i].Test = 100*i >= s.Train*len(points)
	}
	for _, added := range s.Added {
		points = append(points, Point{X: added[0], Y: added[1], Target: added[2]})
	}
	return points
}

// generatePreviews returns a sample of each synthetic dataset, by name.
func generatePreviews() map[string][]Point {
	previews := map[string][]Point{}
	for _, g := range generators {
		previews[g.name] = g.generate(rand.New(rand.NewPCG(0, 0)), 0)[:generatedPointCount/2]
	}
	return previews
}

func newBatch(points []Point, inputs []input) *nn.Batch {
	batch := &nn.Batch{Rows: len(points)}
	for _, point := range points {
		for _, in := range inputs {
			batch.Numbers = append(batch.Numbers, float32(in.compute(point.X, point.Y)))
		}
		batch.Targets = append(batch.Targets, float32(point.Target))
	}
	return batch
}

// newGrid returns the centers of resolution × resolution cells, row by row from the top left.
func newGrid(resolution int) []Point {
	center := func(cell int) float64 { return Extent * (float64(2*cell+1)/float64(resolution) - 1) }
	points := make([]Point, resolution*resolution)
	for i := range points {
		points[i] = Point{X: center(i % resolution), Y: -center(i / resolution)}
	}
	return points
}
