package lamina_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

type account struct {
	Joined time.Time
	Plan   sql.NullString
}

type customer struct {
	*account
	Age     uint8             `lamina:"age"`
	Gender  string            `lamina:"gender"`
	Balance *float32          `lamina:"balance"`
	Visits  sql.Null[int]     `lamina:"visits"`
	Active  bool              `lamina:"active"`
	Notes   map[string]string `lamina:"-"`
	Spend   float64           `lamina:"spend"`
	Left    string            `lamina:"left"`
}

// newCustomers returns the same rows as structs and as CSV.
func newCustomers() (customers []customer, text string) {
	text = newCSV("Joined,Plan,age,gender,balance,visits,active,spend,left", 200, func(i int, r *rand.Rand) string {
		c := customer{Age: uint8(20 + r.IntN(40)), Gender: []string{"female", "male"}[i%2], Active: i%3 == 0, Left: "no"}
		c.Spend = float64(c.Age) + float64(r.IntN(9))
		cells := []string{"", "", fmt.Sprint(c.Age), c.Gender, "", "", fmt.Sprint(c.Active), fmt.Sprint(c.Spend), c.Left}
		if i%7 != 0 {
			c.account = &account{time.Date(2024, 1, 1+r.IntN(5), 0, 0, 0, 0, time.UTC), sql.NullString{String: "basic", Valid: i%5 != 0}}
			c.Balance, c.Visits, c.Left = new(float32(r.IntN(1000))/10), sql.Null[int]{V: r.IntN(9), Valid: true}, []string{"no", "yes"}[i%2]
			cells[0], cells[4], cells[5], cells[8] = c.Joined.Format(time.RFC3339), fmt.Sprint(*c.Balance), fmt.Sprint(c.Visits.V), c.Left
			if c.Plan.Valid {
				cells[1] = c.Plan.String
			}
		}
		customers = append(customers, c)
		return strings.Join(cells, ",")
	})
	return customers, text
}

func trainOnCustomers(t testing.TB) (*lamina.Model, []customer) {
	customers, text := newCustomers()
	config := lamina.Config{Targets: []string{"spend", "left"}, Preset: lamina.Fast, Folds: new(2), Settings: lamina.Settings{Epochs: new(10)}}
	expected, _ := train(t, text, config)
	model, _, err := lamina.Train(t.Context(), testutil.Must(table.FromStructs("customers", customers)), config, lamina.Options{})
	if err != nil || !reflect.DeepEqual(model.Members[0].Network.Params, expected.Members[0].Network.Params) {
		t.Fatalf("structs train another model than CSV does, or %v", err)
	}
	return model, customers
}

func TestStructsPredictAsFilesDoWithoutAllocating(t *testing.T) {
	model, customers := trainOnCustomers(t)
	_, text := newCustomers()
	output, _ := predict(t, model, text, lamina.PredictOptions{Interval: 0.8})
	predictor := testutil.Must(lamina.NewStructPredictor[*customer](model))
	for i, expected := range strings.Fields(output)[1:] {
		p := testutil.Must(predictor.Predict(&customers[i]))
		low, high, _ := p[0].Interval(0.8)
		no, _ := p[1].Probability("no")
		yes, _ := p[1].Probability("yes")
		cells := strings.Split(expected, ",")
		for column, actual := range map[int]float64{0: p[0].Value, 1: low, 2: high, 4: no, 5: yes} {
			if float32(actual) != float32(testutil.Must(strconv.ParseFloat(cells[column], 32))) || p[1].Label != cells[3] || p[0].Warnings != nil {
				t.Fatalf("row %d, column %d: %v in %+v, expected %s", i, column, actual, p, expected)
			}
		}
	}
	byValue := testutil.Must(lamina.NewStructPredictor[customer](model))
	if count := testing.AllocsPerRun(10, func() { _, _ = byValue.Predict(customers[1]) }); count != 0 {
		t.Errorf("%v allocations", count)
	}

	unusual := customers[1]
	unusual.Gender, unusual.Age = "femail", 200
	p := testutil.Must(byValue.Predict(unusual))
	if actual := fmt.Sprint(p[1].Warnings); actual != "[{age out_of_range} {gender unseen_category}]" {
		t.Errorf("warnings %s", actual)
	}
	_, hasClass := p[1].Probability("maybe")
	if _, _, hasInterval := p[1].Interval(0.9); hasClass || hasInterval {
		t.Error("a class target has an interval, or the probability of an unknown class")
	}
}

func TestUnsuitableStructsGiveInputErrors(t *testing.T) {
	model, _ := trainOnCustomers(t)
	_, missingErr := lamina.NewStructPredictor[account](model)
	_, notStructErr := lamina.NewStructPredictor[int](model)
	_, fieldErr := table.FromStructs("rows", []struct{ Tags []string }{})
	type overridden struct {
		customer
		Age string `lamina:"age"`
	}
	_, cellErr := testutil.Must(lamina.NewStructPredictor[overridden](model)).Predict(overridden{Age: "old"})
	for expected, err := range map[string]error{`no field for the input "age"`: missingErr, "not a struct": notStructErr, "Tags": fieldErr, `"old"`: cellErr} {
		if _, ok := errors.AsType[*lamina.InputError](err); !ok || !strings.Contains(err.Error(), expected) {
			t.Errorf("error %v, expected an InputError with %s", err, expected)
		}
	}
}

func BenchmarkStructPredictor(b *testing.B) {
	model, customers := trainOnCustomers(b)
	predictor := testutil.Must(lamina.NewStructPredictor[customer](model))
	for b.Loop() {
		_, _ = predictor.Predict(customers[1])
	}
}
