package explain_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/explain"
	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
	_ "github.com/lamina/lamina/table/images"
)

func generateTable(columns string, count int, seed uint64, row func(r *rand.Rand) []any) table.Source {
	random, rows := rand.New(rand.NewPCG(seed, 0)), make([][]any, count)
	for i := range rows {
		rows[i] = row(random)
	}
	return testutil.Must(table.FromRows("rows", strings.Fields(columns), rows))
}

func trainModel(t *testing.T, src table.Source, c lamina.Config) *lamina.Model {
	t.Helper()
	model, _, err := lamina.Train(t.Context(), src, c, lamina.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func newLinearConfig(targets ...string) lamina.Config {
	return lamina.Config{Targets: targets, Settings: lamina.Settings{Hidden: lamina.Widths{}, Optimizer: "lbfgs", Epochs: new(50)}}
}

func assertClose(t *testing.T, name string, got, expected, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-expected) <= tolerance) {
		t.Errorf("%s is %v, expected %v ± %v", name, got, expected, tolerance)
	}
}

func generateFormulaTable(seed uint64, rows int) table.Source {
	return generateTable("noise c color a b shade y", rows, seed, func(r *rand.Rand) []any {
		a, b, c, colorIndex := r.NormFloat64(), r.NormFloat64(), r.NormFloat64(), r.IntN(2)
		y := 5*a + 2*b*b + 3*float64(colorIndex) + 0.7*c
		return []any{r.NormFloat64(), c, []string{"blue", "red"}[colorIndex], a, b, []string{"dark", "light"}[r.IntN(2)], y}
	})
}

func TestImportanceMatchesTermVariances(t *testing.T) {
	model := trainModel(t, generateFormulaTable(1, 1000), lamina.Config{Targets: []string{"y"}, Preset: lamina.Plain,
		Settings: lamina.Settings{Hidden: lamina.Widths{16}, Rate: new(0.01), Epochs: new(40)}})
	var first []explain.Ranking
	for _, threads := range []int{1, 3} {
		got := testutil.Must(testutil.Must(explain.New(t.Context(), model, generateFormulaTable(2, 1500), explain.Options{Threads: threads})).Importance(t.Context()))
		if first != nil && !reflect.DeepEqual(got, first) {
			t.Error("the ranking depends on the threads")
		}
		first = got
	}
	// Shuffling a term adds twice its variance to the squared error.
	r := first[0]
	for i, term := range []struct {
		name     string
		variance float64
	}{{"a", 25}, {"b", 8}, {"color", 2.25}, {"c", 0.49}} {
		if r.Columns[i].Column != term.name || r.Columns[i].StandardDeviation <= 0 {
			t.Fatalf("rank %d is %+v, expected %s with a positive standard deviation", i, r.Columns[i], term.name)
		}
		expected := math.Sqrt(r.Loss*r.Loss+2*term.variance) - r.Loss
		assertClose(t, term.name, r.Columns[i].Mean, expected, 0.15*expected)
	}
	for _, noise := range r.Columns[4:] {
		assertClose(t, noise.Column, noise.Mean, 0, 0.03)
	}
}

func TestImportanceAmongManyColumns(t *testing.T) {
	const columns = 80
	names := "y"
	for i := range columns {
		names += fmt.Sprintf(" x%d", i)
	}
	src := generateTable(names, 400, 1, func(r *rand.Rand) []any {
		row := make([]any, columns+1)
		for i := range row {
			row[i] = r.NormFloat64()
		}
		row[0] = 4*row[71].(float64) + 2*row[4].(float64) + row[40].(float64)
		return row
	})
	got := testutil.Must(testutil.Must(explain.New(t.Context(), trainModel(t, src, newLinearConfig("y")), src, explain.Options{})).Importance(t.Context()))[0].Columns
	screenedCount := 0
	for _, column := range got {
		if column.RowCount < got[0].RowCount {
			screenedCount++
		}
	}
	if got[0].Column != "x70" || got[1].Column != "x3" || got[2].Column != "x39" || screenedCount < columns/2 {
		t.Errorf("the top columns are %+v", got[:4])
	}
}

func TestGroupScreeningFindsTheInfluentialColumns(t *testing.T) {
	const columnCount = 1500
	var names []string
	weights := slices.Repeat([]float32{0.01}, columnCount)
	for i := range weights {
		names = append(names, fmt.Sprintf("x%d", i))
	}
	weights[1400], weights[3], weights[700] = 16, -4, 1
	model := testutil.Must(lamina.Build(lamina.Config{
		Targets: []string{"y"}, Inputs: names, Layers: []lamina.Layer{{Weights: [][]float32{weights}, Activation: "identity"}},
	}))
	isFirstRow := true
	src := generateTable(strings.Join(names, " "), 40, 1, func(r *rand.Rand) []any {
		row := make([]any, columnCount)
		for i := range row {
			if row[i] = r.NormFloat64(); isFirstRow {
				row[i] = 3.0
			}
		}
		isFirstRow = false
		return row
	})
	e := testutil.Must(explain.New(t.Context(), model, src, explain.Options{Effort: 0.1}))
	ranking, attribution := testutil.Must(e.Importance(t.Context()))[0], testutil.Must(e.Attribute(t.Context(), 1))[0]
	for i, name := range []string{"x1400", "x3", "x700"} {
		if ranking.Columns[i].Column != name || attribution.Parts[i].Column != name {
			t.Errorf("rank %d is %+v and %+v, expected %s", i, ranking.Columns[i], attribution.Parts[i], name)
		}
	}
	sum, scoredCount := attribution.Baseline, 0
	for c := range columnCount {
		sum += attribution.Parts[c].Effect
		scoredCount += min(ranking.Columns[c].RowCount, 1)
	}
	assertClose(t, "baseline plus effects", sum, attribution.Prediction, 1e-6)
	if scoredCount > columnCount/4 {
		t.Errorf("%d columns were scored one by one", scoredCount)
	}
}

// generateSalesTable has a date, a category of many levels, a number target and a class target.
func generateSalesTable(columns string, rows int) table.Source {
	return generateTable(columns, rows, 1, func(r *rand.Rand) []any {
		day, shop, x := time.Date(2020, 1, 1+r.IntN(700), 0, 0, 0, 0, time.UTC), r.IntN(20), r.Float64()
		row := []any{day.Format(time.DateOnly), fmt.Sprintf("shop %02d", shop), x, 10*x + float64(day.Month()) + float64(shop), []string{"low", "mid", "top"}[int(3*x)]}
		return row[:len(strings.Fields(columns))]
	})
}

func TestAttributionAndDependenceOfLinearModel(t *testing.T) {
	src := generateSalesTable("day shop x y band", 400)
	e := testutil.Must(explain.New(t.Context(), trainModel(t, src, newLinearConfig("y", "band")), src, explain.Options{Rows: []int{7}, Effort: 0.2}))
	all := testutil.Must(e.Attribute(t.Context(), 7))
	for _, a := range all {
		sum := a.Baseline
		for _, part := range a.Parts {
			sum += part.Effect
		}
		assertClose(t, "the baseline and parts of "+a.Target, sum, a.Prediction, 1e-9)
	}
	var own, mean float64
	for row, rowNumber := range e.Sample.RowNumbers {
		x := e.Sample.Value(row, &features.Column{Kind: features.Number, Slot: len(e.Sample.Numbers)/e.Sample.RowCount - 1})
		if mean += x / 400; rowNumber == 7 {
			own = x
		}
	}
	index := slices.IndexFunc(all[0].Parts, func(p explain.Contribution) bool { return p.Column == "x" })
	assertClose(t, "the part of x", all[0].Parts[index].Effect, 10*(own-mean), 0.2)
	if expected := []string{"low", "mid", "top"}[int(3*own)]; all[1].Class != expected || all[1].Parts[0].Column != "x" {
		t.Errorf("the class is explained as %+v, expected %s because of x", all[1], expected)
	}

	x := testutil.Must(e.Dependence(t.Context(), "x"))[0]
	assertClose(t, "the slope of x", x.Curves[0].Range()/(x.Values[len(x.Values)-1]-x.Values[0]), 10, 0.5)
	if shop := testutil.Must(e.Dependence(t.Context(), "shop"))[0]; len(shop.Labels)+shop.OmittedCount != 20 || len(shop.Curves) != 4 {
		t.Errorf("shop gives %+v", shop)
	}
	month := testutil.Must(e.Dependence(t.Context(), "day"))[1]
	assertClose(t, "the range from "+month.Labels[0]+" to December", month.Curves[0].Range(), 11, 0.7)
	if _, err := e.Dependence(t.Context(), "shops"); err == nil || !strings.Contains(err.Error(), `"shop"`) {
		t.Errorf("a misspelled column gives %v", err)
	}
}

func TestLargeTableWithoutTargets(t *testing.T) {
	const rows = 60_000
	model := trainModel(t, generateSalesTable("day shop x y", 200), newLinearConfig("y"))
	e := testutil.Must(explain.New(t.Context(), model, generateSalesTable("day shop x", rows), explain.Options{Rows: []int{rows}, Effort: 0.1}))
	positions := slices.Compact(slices.Sorted(slices.Values(e.Sample.RowNumbers)))
	if e.RowCount != rows || len(positions) != e.Sample.RowCount || e.Sample.RowCount >= rows {
		t.Errorf("%d distinct of %d sampled from %d rows", len(positions), e.Sample.RowCount, e.RowCount)
	}
	assertClose(t, "the median of the first rows sampled", float64(slices.Sorted(slices.Values(e.Sample.RowNumbers[:1000]))[500]), rows/2, 3000)
	if r := testutil.Must(e.Importance(t.Context()))[0]; r.Measure != explain.Change || r.Columns[0].Column != "shop" {
		t.Errorf("got %+v", r)
	}
	testutil.Must(e.Attribute(t.Context(), rows))
}

func TestSaliencyFindsInformativePatch(t *testing.T) {
	src := generateTable("image label", 120, 1, func(r *rand.Rand) []any {
		img, label := image.NewGray(image.Rect(0, 0, 6, 4)), r.IntN(2)
		for i := range img.Pix {
			img.Pix[i] = uint8(100 + r.IntN(50))
		}
		img.Pix[1*6+4] = uint8(255 * label)
		var file bytes.Buffer
		testutil.Must(0, png.Encode(&file, img))
		return []any{file.Bytes(), []string{"off", "on"}[label]}
	})
	s := testutil.Must(testutil.Must(explain.New(t.Context(), trainModel(t, src, newLinearConfig("label")), src, explain.Options{Effort: 0.1})).Saliency(t.Context(), 1))[0]
	sum, normalized := s.Baseline, slices.Concat(s.NormalizeEffects()...)
	for _, effect := range slices.Concat(s.Effects...) {
		sum += effect
	}
	assertClose(t, "the baseline and patches", sum, s.Prediction, 1e-9)
	columnCount, index := len(s.Effects[0]), slices.Index(normalized, 1)
	if x, y := index%columnCount*6/columnCount, index/columnCount*4/len(s.Effects); x != 4 || y != 1 {
		t.Errorf("the strongest patch is at %d, %d, expected 4, 1", x, y)
	}
}
