package drift

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
	_ "github.com/lamina/lamina/table/images"
)

var customerColumns = []string{"age", "income", "plan", "town", "joined", "y"}

// drawCustomers draws rows, each of which edit may then change.
func drawCustomers(random *rand.Rand, rowCount int, edit func(row []any)) table.Source {
	rows := make([][]any, rowCount)
	for i := range rows {
		age := 18 + float64(random.IntN(50))
		rows[i] = []any{
			age, math.Exp(random.NormFloat64()), []string{"basic", "basic", "plus", "pro"}[random.IntN(4)], fmt.Sprint("t", random.IntN(90)),
			time.Unix(1.6e9+86400*random.Int64N(700), 0), age + 5*random.NormFloat64(),
		}
		if random.IntN(10) == 0 {
			rows[i][1] = nil
		}
		if edit != nil {
			edit(rows[i])
		}
	}
	return testutil.Must(table.FromRows("customers", customerColumns, rows))
}

// trainModel returns a model that has been through a file.
func trainModel(t *testing.T, src table.Source, epochs int) *lamina.Model {
	config := lamina.Config{Targets: []string{"y"}, Preset: lamina.Plain, Settings: lamina.Settings{Hidden: lamina.Widths{4}, Epochs: &epochs, Rate: new(0.02)}}
	model, _, err := lamina.Train(t.Context(), src, config, lamina.Options{Threads: 1})
	testutil.NoError(t, err)
	var file bytes.Buffer
	testutil.Must(model.WriteTo(&file))
	return testutil.Must(lamina.Load(&file))
}

func listDrifted(r *Result) (names []string) {
	for _, d := range slices.Concat(r.Columns, r.Predictions) {
		if d.Drifted {
			names = append(names, d.Name)
		}
	}
	return names
}

func getPredictionNotes(t *testing.T, model *lamina.Model, src table.Source) string {
	return strings.Join(testutil.Must(model.Predict(t.Context(), src, func(*table.Chunk) error { return nil }, lamina.PredictOptions{NoteDrift: true})), "\n")
}

func TestChangedColumnsAreRankedFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	model := trainModel(t, drawCustomers(random, 1500, nil), 10)
	for _, c := range []struct {
		edit            func(row []any)
		drifted, change string
	}{
		{func(row []any) { row[0] = 46 + float64(random.IntN(22)) }, "age y", "above 4"},
		{func(row []any) { row[1] = nil }, "income", "100% missing, was 1"},
		{func(row []any) { row[2] = "enterprise" }, "plan", "100% other or unseen, was 0%"},
		{func(row []any) { row[4] = nil }, "joined", "100% missing"},
		{func(row []any) { row[4] = row[4].(time.Time).AddDate(0, 0, 30) }, "", ""},
	} {
		r := testutil.Must(Check(t.Context(), model, drawCustomers(random, 300, c.edit), Options{}))
		name, _, _ := strings.Cut(c.drifted, " ")
		if drifted := strings.Join(listDrifted(r), " "); !strings.HasPrefix(drifted, c.drifted) || r.Drifted != (name != "") || !strings.Contains(r.Columns[0].Change, c.change) {
			t.Errorf("drift in %q, expected %q; the first column is %+v", drifted, c.drifted, r.Columns[0])
		}
		for _, rowCount := range []int{40, 3000} {
			if notes := getPredictionNotes(t, model, drawCustomers(random, rowCount, c.edit)); strings.Contains(notes, `drift from the training data in "`+name) != (name != "") {
				t.Errorf("drift in %q gives the notes %q", name, notes)
			}
		}
	}
}

func TestChangedRelationShowsInThePredictions(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	drawPairs := func(sign float64) table.Source {
		rows := make([][]any, 2000)
		for i := range rows {
			a := random.NormFloat64()
			b := sign*a + 0.3*random.NormFloat64()
			rows[i] = []any{a, b, a + b + 0.1*random.NormFloat64()}
		}
		return testutil.Must(table.FromRows("pairs", []string{"a", "b", "y"}, rows))
	}
	r := testutil.Must(Check(t.Context(), trainModel(t, drawPairs(1), 5), drawPairs(-1), Options{}))
	if drifted := listDrifted(r); !slices.Equal(drifted, []string{"y"}) {
		t.Errorf("drift in %q", drifted)
	}
}

func TestFreshSamplesRarelyRaiseAnAlarm(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	drawWide := func(rowCount int) table.Source {
		names, rows := []string{"y"}, make([][]any, rowCount)
		for column := range 60 {
			names = append(names, fmt.Sprint("x", column))
		}
		for i := range rows {
			for column := range names {
				rows[i] = append(rows[i], math.Round(random.NormFloat64()*float64(1+column%3*50)))
			}
		}
		return testutil.Must(table.FromRows("wide", names, rows))
	}
	for name, draw := range map[string]func(int) table.Source{"wide": drawWide, "mixed": func(n int) table.Source { return drawCustomers(random, n, nil) }} {
		random = rand.New(rand.NewPCG(2, 2))
		const modelCount, trialCount = 20, 100
		alarmCount := 0
		for i := range modelCount {
			model := trainModel(t, draw(60+10*i), 1)
			for _, rowCount := range []int{5, 20, 60, 100, 300} {
				if testutil.Must(Check(t.Context(), model, draw(rowCount), Options{Threads: 1})).Drifted {
					alarmCount++
				}
			}
		}
		if t.Logf("%s: %d alarms in %d trials", name, alarmCount, trialCount); alarmCount >= trialCount/20 {
			t.Fail()
		}
	}
}

func TestInvertedImagesDrift(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	drawImages := func(rowCount int, mask byte) table.Source {
		rows := make([][]any, rowCount)
		for i := range rows {
			gray := image.NewGray(image.Rect(0, 0, 8, 8))
			for p := range gray.Pix {
				gray.Pix[p] = byte(random.IntN(200)) ^ mask
			}
			var file bytes.Buffer
			testutil.NoError(t, png.Encode(&file, gray))
			rows[i] = []any{file.Bytes(), []string{"a", "b"}[i%2]}
		}
		return testutil.Must(table.FromRows("images", []string{"image", "y"}, rows))
	}
	model := trainModel(t, drawImages(200, 0), 1)
	if notes := getPredictionNotes(t, model, drawImages(20, 255)); !strings.Contains(notes, `"image" (100% with brightness above`) {
		t.Errorf("the notes are %q", notes)
	}
	if r := testutil.Must(Check(t.Context(), model, drawImages(100, 0), Options{})); r.Drifted || len(r.Columns) != 1 {
		t.Errorf("fresh images give %+v", r)
	}
}

func TestMonitorForgetsOldRowsAndBoundsItsWork(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	model := trainModel(t, drawCustomers(random, 500, nil), 1)
	missing := model.Schema.NewBlock(windowRowCount)
	typical := testutil.Must(features.ReadWithSchema(t.Context(), drawCustomers(random, 2*windowRowCount, nil), model.Schema, features.ReadOptions{}))
	defer typical.Close()
	synctest.Test(t, func(t *testing.T) {
		monitor := testutil.Must(NewMonitor(model))
		add := func(_ int, b *features.Block) error {
			monitor.Add(b, model.NewPredictor().PredictBlock(b))
			return nil
		}
		for range 10 {
			testutil.NoError(t, add(0, missing))
		}
		testutil.NoError(t, typical.ForEachBlock(add)) // This second's rows have been counted.
		if r := monitor.Result(); r.Columns[0].MissingRate != 1 || !r.Drifted {
			t.Errorf("rows with no values give %+v", r.Columns[0])
		}
		time.Sleep(time.Second)
		testutil.NoError(t, typical.ForEachBlock(add))
		if r := monitor.Result(); r.Drifted || r.RowCount < windowRowCount || r.RowCount > 2*windowRowCount {
			t.Errorf("%d rows, with drift in %v", r.RowCount, listDrifted(r))
		}
	})
}

func TestModelWithoutHistograms(t *testing.T) {
	model := testutil.Must(lamina.Build(lamina.Config{Inputs: []string{"age"}, Targets: []string{"y"}, Settings: lamina.Settings{Hidden: lamina.Widths{2}}}))
	if _, err := Check(t.Context(), model, drawCustomers(rand.New(rand.NewPCG(5, 5)), 5, nil), Options{}); !errors.Is(err, ErrNoHistograms) {
		t.Error(err)
	}
}

func TestSampleFindsTheSameDrift(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	model := trainModel(t, drawCustomers(random, 1500, nil), 2)
	src := drawCustomers(random, 8000, func(row []any) { row[2] = "pro" })
	all := testutil.Must(Check(t.Context(), model, src, Options{}))
	sampled := testutil.Must(Check(t.Context(), model, src, Options{SampleFraction: 0.25}))
	if first := sampled.Columns[0]; math.Abs(float64(sampled.RowCount-2000)) > 150 || first.Name != "plan" || math.Abs(first.Distance-all.Columns[0].Distance) > 0.03 {
		t.Errorf("%d rows give %q a distance of %v, expected about 2000, plan and %v", sampled.RowCount, first.Name, first.Distance, all.Columns[0].Distance)
	}
}
