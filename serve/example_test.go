package serve_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/serve"
)

// A handler mounts under any prefix of a program's own server.
func Example() {
	handler := serve.New(serve.Options{Token: os.Getenv("LAMINA_TOKEN")})
	if err := handler.Watch(context.Background(), "houses", "houses.lamina"); err != nil {
		log.Fatal(err)
	}
	http.Handle("/ml/", http.StripPrefix("/ml", handler))
	log.Fatal(http.ListenAndServe("127.0.0.1:8080", nil))
}

func ExampleHandler_Set() {
	model, err := lamina.Build(lamina.Config{Inputs: []string{"size", "rooms"}, Targets: []string{"price"}, Settings: lamina.Settings{Hidden: lamina.Widths{4}}})
	if err != nil {
		log.Fatal(err)
	}
	handler := serve.New(serve.Options{})
	if err := handler.Set("houses", model); err != nil {
		log.Fatal(err)
	}
	for _, body := range []string{`{"rows": [{"size": 120, "rooms": 3}]}`, `{"rows": [{"size": 120}]}`} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/predict", strings.NewReader(body)))
		fmt.Println(response.Code, strings.Contains(response.Body.String(), "price_pred"))
	}
	// Output:
	// 200 true
	// 400 false
}
