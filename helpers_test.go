package lamina_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

// newCSV builds a table whose rows come from a seeded function.
func newCSV(header string, rows int, row func(i int, r *rand.Rand) string) string {
	random, lines := rand.New(rand.NewPCG(7, 7)), []string{header}
	for i := range rows {
		lines = append(lines, row(i, random))
	}
	return strings.Join(lines, "\n") + "\n"
}

func openCSV(t testing.TB, text string) table.Source {
	src := testutil.Must(table.Read("test.csv", strings.NewReader(text), table.Options{}))
	t.Cleanup(func() { src.Close() })
	return src
}

// newSmallConfig is the default preset with a network and schedule that suit a test.
func newSmallConfig(c lamina.Config) lamina.Config {
	return lamina.Config{Targets: []string{"y"}, Preset: lamina.Auto, Settings: lamina.Settings{Hidden: lamina.Widths{16}, Epochs: new(12)}}.With(c)
}

func newPlainConfig(c lamina.Config) lamina.Config {
	return newSmallConfig(lamina.Config{Preset: lamina.Plain, Settings: lamina.Settings{Rate: new(0.02), Epochs: new(30)}}).With(c)
}

func train(t testing.TB, text string, c lamina.Config) (*lamina.Model, *lamina.Summary) {
	t.Helper()
	model, summary, err := lamina.Train(t.Context(), openCSV(t, text), c, lamina.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return model, summary
}

func predict(t testing.TB, model *lamina.Model, text string, o lamina.PredictOptions) (output string, notes []string) {
	t.Helper()
	var out bytes.Buffer
	notes, err := model.WritePredictions(t.Context(), openCSV(t, text), &out, "csv", o)
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), notes
}

func encodeModel(model *lamina.Model) []byte {
	var out bytes.Buffer
	testutil.Must(model.WriteTo(&out))
	return out.Bytes()
}

func assertErrorContains(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %v does not say %q", err, part)
		}
	}
}

// newMixedTable has two numbers with missing values, a category, a number target y and a class target k.
func newMixedTable(rows int) string {
	return newCSV("a,b,color,y,k", rows, func(i int, r *rand.Rand) string {
		a, b, color := r.NormFloat64(), r.NormFloat64(), r.IntN(3)
		y := 50 + 10*a + 5*math.Abs(b) + 4*float64(color) + r.NormFloat64()
		shownB := fmt.Sprintf("%.3f", b)
		if i%17 == 3 {
			shownB = ""
		}
		return fmt.Sprintf("%.3f,%s,%s,%.2f,%s", a, shownB, []string{"red", "green", "blue"}[color], y, map[bool]string{true: "yes", false: "no"}[a+0.5*r.NormFloat64() > 0.6])
	})
}
