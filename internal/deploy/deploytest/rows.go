package deploytest

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

// Tolerance is the maximum difference between an export and Predict, as a fraction of the output's
// scale.
const Tolerance = 1e-5

// RequirePython returns the interpreter in LAMINA_PYTHON, and skips the test without one.
func RequirePython(t testing.TB) string {
	python := os.Getenv("LAMINA_PYTHON")
	if python == "" {
		t.Skip("set LAMINA_PYTHON to a Python that has onnx and onnxruntime")
	}
	return python
}

// sampleRows draws rows with missing cells, unseen categories and values past the
// training range. The first row is all missing.
func sampleRows(schema *features.Schema, random *rand.Rand) [][]any {
	rows := make([][]any, 9*7)
	for row := range rows {
		for _, c := range schema.Inputs() {
			cell := sampleCell(c, random)
			if c.Kind != features.Image && (row == 0 || random.IntN(7) == 0) {
				cell = nil
			}
			rows[row] = append(rows[row], cell)
		}
	}
	return rows
}

func sampleCell(c *features.Column, random *rand.Rand) any {
	value := c.Min + (c.Max-c.Min)*(1.4*random.Float64()-0.2)
	switch c.Kind {
	case features.Category:
		texts := slices.Concat(c.Levels, c.Levels, []string{"never seen", "NA", "?", "TRUE"})
		return texts[random.IntN(len(texts))]
	case features.Date:
		timestamp := time.Unix(int64(value), 0).UTC()
		first := time.Date(timestamp.Year(), timestamp.Month(), 1, 0, 0, 0, 0, time.UTC)
		march := time.Date([]int{1900, 2000, 2023, 2024, 2100}[random.IntN(5)], 3, 1, 0, 0, 0, 0, time.UTC)
		return []time.Time{timestamp.In(time.FixedZone("", 9*3600)), first, first.Add(-time.Second), march, march.Add(-time.Millisecond)}[random.IntN(5)]
	case features.Image:
		pixels := make([]byte, c.Shape[0]*c.Shape[1]*c.Shape[2])
		for i := range pixels {
			pixels[i] = byte(random.Uint32())
		}
		return pixels
	case features.Text:
		return sampleText(random)
	case features.Vector:
		elements := make([]float32, c.Length)
		for i := range elements {
			elements[i] = float32(c.Min + (c.Max-c.Min)*random.Float64())
		}
		return elements
	case features.Number, features.Ignore:
	}
	if c.Reading.HasInfinities() && random.IntN(3) == 0 {
		return math.Inf(random.IntN(2) - 1)
	}
	return []float64{value, value, math.Round(value), c.Min}[random.IntN(4)]
}

// trainCases returns models as training makes them, on a small table of every kind of column.
func trainCases(t testing.TB) []Case {
	random := rand.New(rand.NewPCG(1, 2))
	rows := make([][]any, 150)
	for i := range rows {
		size, rooms, city := random.NormFloat64(), random.IntN(4), random.IntN(5)
		rows[i] = []any{
			size, float64(rooms) * math.Round(random.ExpFloat64()*3), string(rune('A' + city)), time.Unix(1.6e9+random.Int64N(1e8), 0).In(time.FixedZone("", -8*3600)),
			math.Exp(size) + float64(rooms+city), []string{"low", "mid", "high"}[(rooms+city)/3], size > 0.3,
		}
		if i%9 == 0 {
			rows[i][random.IntN(4)] = nil
		}
	}
	var cases []Case
	for _, preset := range []lamina.Preset{lamina.Plain, lamina.Auto} {
		src, err := table.FromRows("rows", []string{"size", "rooms", "city", "sold", "price", "band", "large"}, rows)
		testutil.NoError(t, err)
		model, _, err := lamina.Train(t.Context(), src, lamina.Config{
			Targets: []string{"price", "band", "large"}, Preset: preset, Settings: lamina.Settings{Hidden: lamina.Widths{16, 8}, Epochs: new(6)},
		}, lamina.Options{Threads: 1})
		testutil.NoError(t, err)
		cases = append(cases, Case{"trained-" + string(preset), model, sampleRows(model.Schema, random)})
	}
	return cases
}

// Predict returns what the model predicts for each row, in the order of its Columns.
func (c *Case) Predict(t testing.TB) [][]any {
	schema, predictor := c.Model.Schema, c.Model.NewPredictor()
	expected := make([][]any, len(c.Rows))
	for row, cells := range c.Rows {
		block := schema.NewBlock(1)
		for i, column := range schema.Inputs() {
			if pixels, ok := cells[i].([]byte); ok {
				copy(block.Pixels, pixels)
			} else {
				testutil.NoError(t, schema.Set(block, 0, column, cells[i], nil))
			}
		}
		for _, prediction := range predictor.Decode(predictor.PredictBlock(block)) {
			if prediction.Classes == nil {
				expected[row] = append(expected[row], prediction.Value)
				continue
			}
			expected[row] = append(expected[row], prediction.Label)
			for _, p := range prediction.Probabilities {
				expected[row] = append(expected[row], p)
			}
		}
	}
	return expected
}

// AssertMatches checks an export's predictions against Predict.
func (c *Case) AssertMatches(t testing.TB, actual [][]any) {
	t.Helper()
	AssertClose(t, c.Name, actual, c.Predict(t))
}

// AssertClose checks that labels are equal, and that numbers differ by at most Tolerance times
// the root mean square of their column.
func AssertClose(t testing.TB, name string, actual, expected [][]any) {
	t.Helper()
	if len(actual) != len(expected) || len(actual[0]) != len(expected[0]) {
		t.Fatalf("%s: got %v, expected %d rows of %d", name, actual, len(expected), len(expected[0]))
	}
	maxError := 0.0
	for column := range expected[0] {
		scale := 0.0
		for _, row := range expected {
			value, _ := row[column].(float64)
			scale = math.Hypot(scale, value/math.Sqrt(float64(len(expected))))
		}
		for row := range expected {
			if actual[row][column] == expected[row][column] {
				continue
			}
			a, isNumber := actual[row][column].(float64)
			b, _ := expected[row][column].(float64)
			if maxError = max(maxError, math.Abs(a-b)/scale); !isNumber || !(maxError <= Tolerance) {
				t.Errorf("%s: row %d, output %d is %v, expected %v", name, row, column, actual[row][column], expected[row][column])
				return
			}
		}
	}
	t.Logf("%s: maximum error %.1e of scale", name, maxError)
}

// ReplaceInfinities returns rows in which an infinity, which JSON lacks, is a number that overflows.
func ReplaceInfinities(rows [][]any) [][]any {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i] = slices.Clone(rows[i])
		for j, cell := range rows[i] {
			if value, ok := cell.(float64); ok && math.IsInf(value, 0) {
				rows[i][j] = json.Number(fmt.Sprintf("%.0fe999", math.Copysign(1, value)))
			}
		}
	}
	return rows
}
