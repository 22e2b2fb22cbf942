package gosource_test

import (
	"fmt"
	"log"
	"regexp"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/gosource"
)

func ExampleExport() {
	model, err := lamina.Build(lamina.Config{Inputs: []string{"lot size", "rooms"}, Targets: []string{"price"}, Settings: lamina.Settings{Hidden: lamina.Widths{4}}})
	if err != nil {
		log.Fatal(err)
	}
	var source strings.Builder
	if err := gosource.Export(&source, model, "houses"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(regexp.MustCompile(`type Input struct {[^}]*}`).FindString(source.String()))
	// Output:
	// type Input struct {
	// 	LotSize *float64 `json:"lot size"`
	// 	Rooms   *float64 `json:"rooms"`
	// }
}
