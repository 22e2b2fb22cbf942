package split

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

// readRows parses a table with the target y, whose rows come from a seeded function.
func readRows(t *testing.T, header string, rowCount int, options features.ReadOptions, newRow func(i int, r *rand.Rand) string) (*features.Data, *UnusedID) {
	t.Helper()
	random, lines := rand.New(rand.NewPCG(3, 5)), []string{header}
	for i := range rowCount {
		lines = append(lines, newRow(i, random))
	}
	src := testutil.Must(table.Read("rows.csv", strings.NewReader(strings.Join(lines, "\n")), table.Options{}))
	defer src.Close()
	options.Targets = append([]string{"y"}, options.Targets...)
	data := testutil.Must(features.Read(t.Context(), src, options))
	t.Cleanup(func() { data.Close() })
	return data, testutil.Must(ReadUnusedID(t.Context(), src, data.Schema))
}

// entityRandom returns the same numbers for every row of one entity.
func entityRandom(entity int) *rand.Rand { return rand.New(rand.NewPCG(uint64(entity), 9)) }

func TestPartitionsAreBalancedAndKeepDuplicatesTogether(t *testing.T) {
	const rowCount = 6000
	data, _ := readRows(t, "x,y", rowCount, features.ReadOptions{}, func(i int, _ *rand.Rand) string {
		if i >= rowCount*9/10 {
			return "0.5,a" // A frequent row.
		}
		r := entityRandom(i / 3)
		return fmt.Sprintf("%f,%c", 1+r.Float64(), 'a'+r.IntN(2))
	})
	partition := Partition{Fractions: []float64{0.3, 0.2, 0.5}, Key: KeyByInputs, Seed: 1}
	for _, splitter := range []Splitter{Hash{partition}, Stratified{partition}} {
		folds := testutil.Must(splitter.Split(data))
		for f, fold := range folds {
			if fraction := float64(fold.Validation.Count()) / rowCount; math.Abs(fraction-partition.Fractions[f]) > 0.03 {
				t.Errorf("%T: fold %d validates on %.3f of the rows", splitter, f, fraction)
			}
			frequentCount := 0
			for row := range rowCount {
				isValidation := fold.Validation.Contains(row)
				if isValidation == fold.Train.Contains(row) || (isValidation && folds[1-f].Validation.Contains(row)) {
					t.Fatalf("%T: row %d is not in exactly one set", splitter, row)
				}
				if row < rowCount*9/10 && isValidation != fold.Validation.Contains(row/3*3) {
					t.Fatalf("%T: row %d is apart from its duplicate", splitter, row)
				}
				if row >= rowCount*9/10 && isValidation {
					frequentCount++
				}
			}
			if frequentCount < 60 || frequentCount > 300 {
				t.Errorf("%T: fold %d validates on %d of the 600 frequent rows", splitter, f, frequentCount)
			}
		}
	}
	partition.Seed = 2
	if a, b := testutil.Must(Hash{partition}.Split(data)), testutil.Must(Hash{partition}.Split(data)); !slices.Equal(a[0].Train, b[0].Train) {
		t.Error("the same seed gives other folds")
	}
}

func TestRowsWithoutTheFirstLabelAreAStratum(t *testing.T) {
	data, _ := readRows(t, "x,y,z", 300, features.ReadOptions{Targets: []string{"z"}}, func(i int, r *rand.Rand) string {
		return fmt.Sprintf("%f,%s,%f", r.Float64(), []string{"", "a", "b"}[i%3], r.Float64())
	})
	fold := testutil.Must(Stratified{Partition{Fractions: []float64{0.2, 0.8}, Key: KeyByInputs}}.Split(data))[0]
	var validationCounts [3]int
	for row := range data.RowCount {
		if fold.Validation.Contains(row) {
			validationCounts[row%3]++
		}
	}
	if validationCounts != [3]int{20, 20, 20} {
		t.Errorf("validation rows without a label and of each class: %v, expected 20 each", validationCounts)
	}
}

func TestTimeFoldsExpandAndExcludeValidationGroups(t *testing.T) {
	for name, groupOf := range map[string]func(row int) int{"panel": func(row int) int { return row % 30 }, "short-lived": func(row int) int { return row / 25 }} {
		data, _ := readRows(t, "t,g,y", 900, features.ReadOptions{Time: "t", Group: "g"}, func(i int, r *rand.Rand) string {
			return fmt.Sprintf("%d,g%d,%f", i/10, groupOf(i), r.Float64())
		})
		previousLast := -1
		for f, fold := range testutil.Must(Time{FoldCount: 3, Fraction: 1.0 / 6, Group: KeyByGroup}.Split(data)) {
			var train, validation []int
			for row := range data.RowCount {
				if fold.Train.Contains(row) {
					train = append(train, row)
				} else if fold.Validation.Contains(row) {
					validation = append(validation, row)
				}
			}
			if len(train) < 250 || len(validation) < 40 || slices.Max(train)/10 >= validation[0]/10 || validation[0] <= previousLast {
				t.Fatalf("%s, fold %d: trains on %v and validates on %v", name, f, train, validation)
			}
			previousLast = slices.Max(validation)
			for _, row := range validation {
				if slices.ContainsFunc(train, func(other int) bool { return groupOf(other) == groupOf(row) }) {
					t.Fatalf("%s, fold %d: group %d is on both sides", name, f, groupOf(row))
				}
			}
		}
	}
}

// describeStructure summarizes the entity, the time axis, and whether any two rows share a key.
func describeStructure(data *features.Data, unusedID *UnusedID) string {
	s, keys := testutil.Must(Analyze(data, unusedID)), map[uint64]bool{}
	_ = data.ForEachBlock(func(first int, b *features.Block) error {
		for row := range b.RowCount {
			keys[s.Key(b, row, first+row)] = true
		}
		return nil
	})
	description := "apart"
	if 3*len(keys) < 2*data.RowCount {
		description = "together"
	}
	if e := s.Entity; e != nil {
		description += fmt.Sprintf(", entity %v", e.Columns)
		if e.ID != nil {
			description += " with an id"
		}
	}
	if s.TimeAxis != nil {
		description += ", time " + s.TimeAxis.Name
	}
	return description
}

func TestAnalyzeFindsCopiesEntitiesAndTime(t *testing.T) {
	customer := func(i int, r *rand.Rand) string {
		own := entityRandom(i / 6)
		return fmt.Sprintf("C%d,%d,%d,%d,%f,%d", i/6, 18+own.IntN(60), 10000+own.IntN(90000), own.IntN(120), r.Float64(), own.IntN(2))
	}
	for _, c := range []struct {
		name, header, drop string
		newRow             func(i int, r *rand.Rand) string
		expected           string
	}{
		{"independent", "a,b,c,y", "", func(_ int, r *rand.Rand) string {
			return fmt.Sprintf("%.2f,%.2f,%.2f,%d", r.Float64(), r.Float64(), r.Float64(), r.IntN(2))
		}, "apart"},
		{"pair lookup", "from,to,y", "", func(_ int, r *rand.Rand) string {
			from, to := r.IntN(12), r.IntN(12)
			return fmt.Sprintf("A%d,A%d,%d", from, to, entityRandom(from*12+to).IntN(500))
		}, "apart"},
		{"integer lookup with an attribute", "sku,price,y", "", func(_ int, r *rand.Rand) string {
			sku := r.IntN(100)
			own := entityRandom(sku)
			return fmt.Sprintf("%d,%f,%c", 1000+37*sku, own.Float64(), 'a'+own.IntN(3))
		}, "apart, entity [sku] with an id"},
		{"file appended to itself", "a,b,c,d,y", "", func(i int, _ *rand.Rand) string {
			own := entityRandom(i % 600)
			return fmt.Sprintf("%d,%d,%d,%d,%d", own.IntN(30), own.IntN(30), own.IntN(30), own.IntN(30), own.IntN(2))
		}, "together"},
		{"repeated measurements", "a,b,c,d,y", "", func(_ int, r *rand.Rand) string {
			own := entityRandom(r.IntN(300))
			return fmt.Sprintf("%d,%d,%d,%d,%d", own.IntN(30), own.IntN(30), own.IntN(30), own.IntN(30), r.IntN(2))
		}, "apart"},
		{"perturbed copies", "a,b,c,d,y", "", func(i int, r *rand.Rand) string {
			own := entityRandom(i % 300)
			value := func() float64 { return own.NormFloat64() + 0.005*r.NormFloat64() }
			return fmt.Sprintf("%f,%f,%f,%f,%d", value(), value(), value(), value(), own.IntN(2))
		}, "together, entity [a b c d]"},
		{"customers", "customer,age,income,tenure,amount,y", "", customer, "apart, entity [customer] with an id"},
		{"dropped id", "customer,age,income,tenure,amount,y", "customer", customer, "together, entity [customer]"},
		{"attribute block", "label,age,income,tenure,amount,y", "label", customer, "together, entity [age income tenure]"},
		{"price and tax", "price,tax,z,y", "", func(_ int, r *rand.Rand) string {
			price := float64(r.IntN(300)) * 1.37
			return fmt.Sprintf("%f,%f,%f,%f", price, price/5, r.Float64(), r.Float64())
		}, "apart"},
		{"dates", "birth_date,sold,y", "", func(_ int, r *rand.Rand) string {
			return fmt.Sprintf("%d-01-%02d,2020-%02d-%02d,%f", 1950+r.IntN(80), 1+r.IntN(28), 1+r.IntN(12), 1+r.IntN(28), r.Float64())
		}, "apart, time sold"},
	} {
		data, unusedID := readRows(t, c.header, 1200, features.ReadOptions{Drop: strings.Fields(c.drop)}, c.newRow)
		if actual := describeStructure(data, unusedID); actual != c.expected {
			t.Errorf("%s: %s, expected %s", c.name, actual, c.expected)
		}
	}
}
