package lamina_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
)

// knownResult is a table from a known rule, with queries whose right prediction follows from it.
type knownResult struct {
	name, header string
	rowCount     int
	newRow       func(i int, r *rand.Rand) string
	// expected maps a row of inputs to the number, or to the probability of the last class.
	expected  map[string]float64
	tolerance float64
}

func toInt(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

var knownResults = []knownResult{
	{"informative missing value", "x,y", 400, func(i int, r *rand.Rand) string {
		if i%10 == 0 {
			return fmt.Sprintf(",%.2f", 50+r.NormFloat64())
		}
		return fmt.Sprintf("%.2f,%.2f", r.NormFloat64(), r.NormFloat64())
	}, map[string]float64{"NaN": 50, "0": 0}, 2},
	{"Simpson's paradox", "group,x,y", 600, func(i int, r *rand.Rand) string {
		x := 5*float64(i%3) + 1.5*r.NormFloat64()
		return fmt.Sprintf("g%d,%.2f,%.2f", i%3, x, 30*float64(i%3)-2*x+r.NormFloat64())
	}, map[string]float64{"g1,3": 24, "g1,7": 16}, 1.5},
	{"parity among idle bits", "a,b,c,d,e,f,y", 600, func(_ int, r *rand.Rand) string {
		a, b, c := r.IntN(2), r.IntN(2), r.IntN(2)
		return fmt.Sprintf("%d,%d,%d,%d,%d,%d,%d", a, b, c, r.IntN(2), r.IntN(2), r.IntN(2), a^b^c)
	}, map[string]float64{"1,1,1,0,0,0": 1, "1,0,1,1,0,1": 0}, 0.1},
	{"rare level with a large effect", "tier,x,y", 600, func(i int, r *rand.Rand) string {
		if i%60 == 0 {
			return fmt.Sprintf("vip,%.2f,%.2f", r.NormFloat64(), 30+3*r.NormFloat64())
		}
		return fmt.Sprintf("t%d,%.2f,%.2f", i%3, r.NormFloat64(), 3*r.NormFloat64())
	}, map[string]float64{"vip,0": 30, "t1,0": 0}, 5},
	{"ratio", "a,b,y", 800, func(_ int, r *rand.Rand) string {
		a, b := 100+900*r.Float64(), 10+90*r.Float64()
		return fmt.Sprintf("%.1f,%.1f,%.3f", a, b, a/b)
	}, map[string]float64{"500,20": 25, "900,90": 10}, 1},
	{"large offset and tiny scale", "x,y", 400, func(_ int, r *rand.Rand) string {
		x := 6 * r.Float64()
		return fmt.Sprintf("%.3f,%.4e", 1e9+x, 1e-9*math.Sin(x))
	}, map[string]float64{"1000000001.571": 1e-9, "1000000004.712": -1e-9}, 5e-11},
	{"cutoff", "score,y", 1000, func(_ int, r *rand.Rand) string {
		score := 600 + r.IntN(200)
		return fmt.Sprintf("%d,%d", score, toInt(score >= 700))
	}, map[string]float64{"698": 0, "701": 1}, 0.3},
	{"label noise", "x,y", 1000, func(_ int, r *rand.Rand) string {
		x := r.NormFloat64()
		return fmt.Sprintf("%.3f,%d", x, toInt((x > 0) != (r.Float64() < 0.2)))
	}, map[string]float64{"-1": 0.2, "1": 0.8}, 0.08},
	{"unseen level", "site,y", 400, func(i int, r *rand.Rand) string {
		return fmt.Sprintf("s%d,%.2f", i%4, 100*float64(1+i%4)+r.NormFloat64())
	}, map[string]float64{"new": 250}, 50},
	{"rare flag", "promotion,x,y", 800, func(i int, r *rand.Rand) string {
		x := r.NormFloat64()
		return fmt.Sprintf("%d,%.2f,%.2f", toInt(i%50 == 0), x, 20+x+15*float64(toInt(i%50 == 0))+r.NormFloat64())
	}, map[string]float64{"1,0": 35, "0,0": 20}, 1.5},
	{"category lookup", "product,y", 900, func(_ int, r *rand.Rand) string {
		product := r.IntN(60)
		return fmt.Sprintf("P%d,%d", product, toInt(product%3 == 0))
	}, map[string]float64{"P9": 1, "P10": 0, "P33": 1}, 0.05},
	{"pair interaction", "from,to,y", 900, func(_ int, r *rand.Rand) string {
		from, to := r.IntN(8), r.IntN(8)
		return fmt.Sprintf("A%d,A%d,%.1f", from, to, float64(100+(from*37+to*to*53+from*to*29)%200)+3*r.NormFloat64())
	}, map[string]float64{"A1,A2": 207, "A7,A0": 159}, 10},
}

func TestTablesWithAKnownResult(t *testing.T) {
	for _, c := range knownResults {
		model, _ := train(t, newCSV(c.header, c.rowCount, c.newRow), fastConfig)
		for query, expected := range c.expected {
			output, _ := predict(t, model, strings.TrimSuffix(c.header, ",y")+"\n"+query+"\n", lamina.PredictOptions{})
			actual := testutil.Must(strconv.ParseFloat(strings.TrimSpace(output[strings.LastIndexAny(output[:len(output)-1], ",\n")+1:]), 64))
			if !(math.Abs(actual-expected) <= c.tolerance) {
				t.Errorf("%s: %s gives %v, expected %v ± %v", c.name, query, actual, expected, c.tolerance)
			}
		}
	}
}

func TestIntervalsWidenForAnInputThatTrainingAlwaysHad(t *testing.T) {
	model, _ := train(t, newCSV("x,site,y", 500, func(i int, r *rand.Rand) string {
		x := r.NormFloat64()
		return fmt.Sprintf("%.2f,s%d,%.2f", x, i%2, 100+10*x+20*float64(i%2)+r.NormFloat64())
	}), fastConfig)
	// The noise has a standard deviation of 1, and each input's effect one of 10.
	for i, b := range predictIntervals(t, model, "x,site\n0,s1\n,s1\n0,new\n") {
		if expected := 2 * 1.645 * []float64{1, 10, 10}[i]; math.Abs((b[1]-b[0])/expected-1) > 0.35 {
			t.Errorf("row %d: width %.1f, expected %.1f", i, b[1]-b[0], expected)
		}
	}
}
