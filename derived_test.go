package lamina_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
)

func lookUpEffect(key int) float64 { return 20 * rand.New(rand.NewPCG(uint64(key), 5)).NormFloat64() }

func TestIntegerCodesAreLookedUp(t *testing.T) {
	model, _ := train(t, newCSV("product,x,y", 1500, func(_ int, r *rand.Rand) string {
		product, x := r.IntN(150), 6*r.Float64()
		return fmt.Sprint(product, ",", x, ",", lookUpEffect(product)+30*math.Sin(x)+r.NormFloat64())
	}), newRangeConfig())
	meanSquare := 0.0
	for product := range 150 {
		meanSquare += math.Pow(testutil.Must(model.PredictRow(lamina.Row{"product": product, "x": math.Pi}))[0].Value-lookUpEffect(product), 2) / 150
	}
	assertWithin(t, "the error of effects whose deviation is 20", math.Sqrt(meanSquare), 0, 3)
}

func TestPairsAreLookedUpAndUnknownOnesAreAdditive(t *testing.T) {
	computeFare := func(from, to int) float64 { return 100*float64(from%2) + lookUpEffect(12*from+to) }
	model, _ := train(t, newCSV("from,to,y", 1800, func(_ int, r *rand.Rand) string {
		from, to := r.IntN(12), r.IntN(12)
		if from == to {
			to = (to + 1) % 12
		}
		return fmt.Sprintf("A%d,A%d,%v", from, to, computeFare(from, to)+r.NormFloat64())
	}), newRangeConfig())
	for from := range 12 {
		origin := fmt.Sprint("A", from)
		assertPrediction(t, model, lamina.Row{"from": origin, "to": fmt.Sprint("A", (from+5)%12)}, computeFare(from, (from+5)%12), 5)
		assertPrediction(t, model, lamina.Row{"from": origin, "to": origin}, 100*float64(from%2), 25)
	}
}
