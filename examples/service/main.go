// Command service is a complete example of Lamina inside a Go service. It embeds a model, predicts
// from a struct, and retrains from a database, swapping the model only if the new one is no worse.
//
//	go run . sales.db
//	curl -d '{"size":120,"bedrooms":3,"zip":"02116","income":110}' 127.0.0.1:8090/predict
//	curl -X POST 127.0.0.1:8090/retrain
package main

import (
	"bytes"
	"database/sql"
	_ "embed"
	"log"
	"net/http"
	"os"
	"time"

	_ "modernc.org/sqlite"

	"github.com/lamina/lamina"
)

//go:generate go run -C ../.. ./cmd/lamina train examples/houses.csv --target price --hidden 16 --drop id -o examples/service/houses.lamina
//go:embed houses.lamina
var modelFile []byte

const schema = `CREATE TABLE IF NOT EXISTS sales (
	id INTEGER PRIMARY KEY, size REAL, bedrooms INTEGER, age INTEGER, zip TEXT, income REAL, price REAL)`

func openService(databasePath string) (*service, error) {
	model, err := lamina.Load(bytes.NewReader(modelFile))
	if err != nil {
		return nil, err
	}
	database, err := sql.Open("sqlite", databasePath)
	if err == nil {
		_, err = database.Exec(schema)
	}
	if err != nil {
		return nil, err
	}
	s := &service{database: database}
	return s, s.deploy(model)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: service DATABASE")
	}
	s, err := openService(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: "127.0.0.1:8090", Handler: s.newHandler(), ReadTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
