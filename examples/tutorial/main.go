// Command tutorial writes the tutorial's synthetic tables into examples/, and its
// images into docs/images/. No row describes a real person or thing.
//
//go:generate go run . ../..
package main

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"strings"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: tutorial REPOSITORY")
	}
	exitOnError(os.Chdir(os.Args[1]))
	writeTable("students.csv", "G1,G2,G3,absences,exam,pass", 400, generateStudent)
	writeTable("ring.csv", "x,y,inside", 300, generateRingPoint)
	writeTable("spirals.csv", "x,y,arm", 400, generateSpiralPoint)
	drawImages()
}

func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func writeTable(name, header string, rows int, row func(random *rand.Rand, i int) string) {
	random, lines := rand.New(rand.NewPCG(3, 4)), []string{header}
	for i := range rows {
		lines = append(lines, row(random, i))
	}
	exitOnError(os.WriteFile("examples/"+name, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}

// generateStudent has three marks out of 20 that scatter around an ability. The exam follows the
// later marks most, and absences past four cost marks. Ten is a pass.
func generateStudent(random *rand.Rand, _ int) string {
	ability := 11 + 3*random.NormFloat64()
	mark := func(mean, stdDev float64) float64 {
		return min(max(math.Round(mean+stdDev*random.NormFloat64()), 0), 20)
	}
	g1, g2, g3, absences := mark(ability, 2), mark(ability, 2), mark(ability, 2), math.Floor(min(5*random.ExpFloat64(), 20))
	exam := mark(0.2*g1+0.3*g2+0.5*g3-0.4*max(absences-4, 0), 0.7)
	return fmt.Sprintf("%v,%v,%v,%v,%v,%s", g1, g2, g3, absences, exam, map[bool]string{true: "yes", false: "no"}[exam >= 10])
}

func formatPolar(radius, angle float64, label string) string {
	return fmt.Sprintf("%.2f,%.2f,%s", radius*math.Cos(angle), radius*math.Sin(angle), label)
}

// generateRingPoint lies in turn in a disc and in a ring around it.
func generateRingPoint(random *rand.Rand, i int) string {
	angle := 2 * math.Pi * random.Float64()
	if i%2 == 0 {
		return formatPolar(1.8*math.Sqrt(random.Float64()), angle, "yes")
	}
	return formatPolar(3.8+random.Float64(), angle, "no")
}

// generateSpiralPoint lies in turn on two arms, each of two turns.
func generateSpiralPoint(random *rand.Rand, i int) string {
	along := 0.08 + 0.92*math.Sqrt(random.Float64())
	return formatPolar(4.8*along+0.08*random.NormFloat64(), 4*math.Pi*along+math.Pi*float64(i%2), string("ab"[i%2]))
}
