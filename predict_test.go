package lamina_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
	"github.com/lamina/lamina/table"
)

func TestEveryInterfaceGivesTheSamePredictions(t *testing.T) {
	text := newMixedTable(80)
	model, _ := train(t, text, newSmallConfig(lamina.Config{Targets: []string{"y", "k"}}))
	loaded := testutil.Must(lamina.Load(bytes.NewReader(encodeModel(model))))
	if loaded.ID() != model.ID() || !bytes.Equal(encodeModel(loaded), encodeModel(model)) {
		t.Error("the model changed on its way through a file")
	}
	var expected [][2]float64
	testutil.Must(model.Predict(t.Context(), openCSV(t, text), func(c *table.Chunk) error {
		for row := range c.Rows {
			expected = append(expected, [2]float64{c.Columns[0].Numbers[row], c.Columns[3].Numbers[row]})
		}
		return nil
	}, lamina.PredictOptions{}))
	var group sync.WaitGroup
	for range 32 {
		group.Go(func() {
			for i, line := range strings.Split(text, "\n")[1:11] {
				cells := strings.Split(line, ",")
				predictions := testutil.Must(loaded.PredictRow(lamina.Row{"a": number(cells[0]), "b": cells[1], "color": cells[2]}))
				if actual := [2]float64{predictions[0].Value, predictions[1].Probabilities[1]}; actual != expected[i] {
					t.Errorf("row %d: %v alone, %v in the table", i, actual, expected[i])
				}
			}
		})
	}
	group.Wait()
}

func TestAPredictorDoesNotAllocate(t *testing.T) {
	model, _ := train(t, newMixedTable(80), newSmallConfig(lamina.Config{Targets: []string{"y", "k"}, Members: new(3)}))
	p, row := model.NewPredictor(), lamina.Row{"a": 0.5, "b": nil, "color": "red"}
	a, color := testutil.Must(p.Input("a")), testutil.Must(p.Input("color"))
	var actual []lamina.Prediction
	allocations := testing.AllocsPerRun(10, func() {
		testutil.Must(p.PredictRow(row))
		testutil.NoError(t, errors.Join(a.SetNumber(1.5), color.SetText("blue")))
		actual = p.Predict()
	})
	if expected := testutil.Must(model.PredictRow(lamina.Row{"a": 1.5, "b": "", "color": "blue"})); allocations != 0 || !reflect.DeepEqual(actual, expected) {
		t.Errorf("%v allocations; %v, expected %v", allocations, actual, expected)
	}
	_, err := p.PredictRow(lamina.Row{"a": 1, "b": 2, "colr": "red"})
	assertErrorContains(t, err, `"colr"`, `"color"`)
}

func TestPredictorThreadsChangeNoPredictionOrCount(t *testing.T) {
	large := lamina.Settings{Hidden: lamina.Widths{600, 600}, Activation: lamina.List[nn.Activation]{nn.Identity}, Rate: new(0.001)}
	model, _ := train(t, linearTable, newPlainConfig(lamina.Config{Settings: large}))
	block := model.Schema.NewBlock(1001)
	for i := range block.Numbers {
		block.Numbers[i] = float64(i - 500)
	}
	alone, shared := model.NewPredictor(), model.NewPredictor()
	shared.Threads = 3
	for _, allow := range []bool{false, true, false} {
		alone.AllowNegative, shared.AllowNegative = allow, allow
		if !slices.Equal(shared.PredictBlock(block), alone.PredictBlock(block)) || !slices.Equal(shared.ClampedCounts, alone.ClampedCounts) || alone.ClampedCounts[0] == 0 {
			t.Errorf("AllowNegative %v: other predictions, or %v clamped where one thread has %v", allow, shared.ClampedCounts, alone.ClampedCounts)
		}
	}
	row, actual := lamina.Row{"x": 7.5}, []lamina.Prediction(nil)
	allocations := testing.AllocsPerRun(10, func() { actual = testutil.Must(shared.PredictRow(row)) })
	if expected := testutil.Must(alone.PredictRow(row)); allocations != 0 || !reflect.DeepEqual(actual, expected) {
		t.Errorf("one row: %v allocations; %v, expected %v", allocations, actual, expected)
	}
}

func TestUnusualCellsGiveFinitePredictionsAndOneNoteEach(t *testing.T) {
	for _, colors := range []int{2, 50} {
		text := newCSV("x,color,y", 400, func(i int, r *rand.Rand) string {
			return fmt.Sprintf("%.3f,shade%d,%s", r.Float64(), i%colors, []string{"p", "q", "r"}[i%colors%3])
		})
		for _, c := range []lamina.Config{newSmallConfig(lamina.Config{Members: new(1)}), newPlainConfig(lamina.Config{})} {
			model, _ := train(t, text, c)
			output, notes := predict(t, model, "x,color\n,shade1\n0.5,green\n0.5,mauve\n1e30,shade1\n", lamina.PredictOptions{})
			rows := strings.Split(strings.TrimSpace(output), "\n")[1:]
			for _, row := range rows {
				sum := 0.0
				for _, cell := range strings.Split(row, ",")[1:] {
					sum += number(cell)
				}
				if !(math.Abs(sum-1) < 1e-6) {
					t.Errorf("probabilities %s", row)
				}
			}
			if rows[1] != rows[2] || len(notes) != 3 {
				t.Errorf("unseen colors give %s and %s, with notes %q", rows[1], rows[2], notes)
			}
		}
	}
}

func TestANonNegativeTargetIsClamped(t *testing.T) {
	model, _ := train(t, linearTable, newPlainConfig(lamina.Config{Settings: lamina.Settings{Hidden: lamina.Widths{}}}))
	const far = "x\n-500\n500\n"
	limited, notes := predict(t, model, far, lamina.PredictOptions{})
	free, _ := predict(t, model, far, lamina.PredictOptions{AllowNegative: true})
	rows := strings.Fields(limited)
	if rows[1] != "0" || number(rows[2]) < 1e6 || number(strings.Fields(free)[1]) >= 0 || !strings.Contains(fmt.Sprint(notes), "1 negative prediction") {
		t.Errorf("limited %q, free %q, notes %q", limited, free, notes)
	}
}

func TestNumbersFarFromZeroKeepTheirDigits(t *testing.T) {
	text := newCSV("x,y", 100, func(i int, _ *rand.Rand) string {
		return fmt.Sprintf("%.1f,%.1f", 1.7e12+float64(i)/2, 5e11+float64(i)/2)
	})
	model, _ := train(t, text, newPlainConfig(lamina.Config{Settings: lamina.Settings{Hidden: lamina.Widths{}, Epochs: new(200)}}))
	if output, _ := predict(t, model, "x\n1700000000010\n", lamina.PredictOptions{}); math.Abs(number(strings.Fields(output)[1])-5e11-10) > 0.5 {
		t.Error(output)
	}
}

func TestACorruptFileIsRejected(t *testing.T) {
	model, _ := train(t, newMixedTable(40), newPlainConfig(lamina.Config{}))
	file := encodeModel(model)
	for at := 10; at < len(file); at += 97 {
		changed := bytes.Clone(file)
		changed[at] ^= 1
		for _, corrupt := range [][]byte{changed, file[:at]} {
			if _, err := lamina.Load(bytes.NewReader(corrupt)); !errors.Is(err, lamina.ErrCorrupt) {
				t.Fatalf("byte %d: %v", at, err)
			}
		}
	}
}

func TestTheLibraryLinksOnlyTheStandardLibraryAndX(t *testing.T) {
	listed := testutil.Must(exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output())
	for path := range strings.FieldsSeq(string(listed)) {
		if !strings.HasPrefix(path, "golang.org/x/") && !strings.HasPrefix(path, "github.com/lamina/lamina") {
			t.Errorf("the root package links %s", path)
		}
	}
}
