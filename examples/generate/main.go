// Command generate writes the synthetic house-price tables in examples/. No row is a
// real house: each is drawn at random and priced by the formula in computePrice.
//
//go:generate go run . ..
package main

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

type district struct {
	zip     string
	premium float64 // on the price of a square meter
	income  float64 // typical, in thousands
}

var districts = []district{{"02116", 1.5, 110}, {"02134", 1.1, 70}, {"10001", 1.7, 120}, {"60614", 1.0, 90}, {"73301", 0.7, 55}, {"94103", 1.9, 130}}

// computePrice is not linear: location multiplies size, small bedrooms lower the price, and
// the effect of age is lowest at 45 years.
func computePrice(size, bedrooms, age, income float64, d district) float64 {
	cramped := max(0, 28-size/bedrooms) * 4000
	fromWorst := (age - 45) / 25
	wear := 1 - 0.25*math.Exp(-fromWorst*fromWorst)
	return (60000+size*2400*d.premium+income*700)*wear - cramped
}

func generateHouses(random *rand.Rand, firstID, rows int, priced bool) string {
	var out strings.Builder
	out.WriteString("id,size,bedrooms,age,zip,income")
	if priced {
		out.WriteString(",price")
	}
	for id := firstID; id < firstID+rows; id++ {
		d := districts[random.IntN(len(districts))]
		size := math.Round(105 * math.Exp(0.38*random.NormFloat64()))
		bedrooms := min(max(math.Round(size/38+0.7*random.NormFloat64()), 1), 6)
		age, income := float64(random.IntN(100)), math.Round(d.income*math.Exp(0.2*random.NormFloat64()))
		shownAge := fmt.Sprint(age)
		if random.IntN(40) == 0 {
			shownAge = ""
		}
		fmt.Fprintf(&out, "\n%d,%v,%v,%s,%s,%v", id, size, bedrooms, shownAge, d.zip, income)
		if priced {
			fmt.Fprintf(&out, ",%.0f", 100*math.Round(computePrice(size, bedrooms, age, income, d)*math.Exp(0.04*random.NormFloat64())/100))
		}
	}
	return out.String() + "\n"
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate DIRECTORY")
	}
	random := rand.New(rand.NewPCG(1, 2))
	training, unpriced := generateHouses(random, 1, 800, true), generateHouses(random, 801, 5, false)
	for name, text := range map[string]string{"houses.csv": training, "houses-new.csv": unpriced} {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
