package lamina_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

func TestModelOmitsValuesWithoutParameters(t *testing.T) {
	rows := make([][]any, 200)
	for i := range rows {
		town := []string{"Oslo", "Bergen", "Molde"}[i%3]
		if i%10 == 0 {
			town = fmt.Sprint("hamlet", i)
		}
		rows[i] = []any{town, fmt.Sprintf("user%d@example.com", i%20), float64(i%17) / 4, float64(i%3) + float64(i%17)/8}
	}
	src := testutil.Must(table.FromRows("rows", []string{"town", "contact", "x", "y"}, rows))
	config := lamina.Config{Targets: []string{"y"}, Preset: lamina.Fast, Settings: lamina.Settings{Epochs: new(2)}}
	model, _, err := lamina.Train(t.Context(), src, config, lamina.Options{Threads: 1})
	testutil.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config.Epochs = new(1000)
	_, _, err = lamina.Train(ctx, src, config, lamina.Options{Threads: 1, Progress: func(lamina.Progress) { cancel() }})
	interrupted, ok := errors.AsType[*lamina.InterruptedError](err)
	if !ok || interrupted.Partial == nil {
		t.Fatalf("expected a partial model, got %v", err)
	}
	if bytes.Contains(encodeModel(interrupted.Partial), []byte("hamlet")) {
		t.Error("the partial model contains a value without parameters")
	}

	var file bytes.Buffer
	testutil.Must(model.WriteTo(&file))
	for text, expected := range map[string]bool{"Bergen": true, "hamlet": false, "example.com": false} {
		if actual := bytes.Contains(file.Bytes(), []byte(text)); actual != expected {
			t.Errorf("the model contains %q: %v, expected %v", text, actual, expected)
		}
	}
	if !testutil.Must(model.Evaluate(t.Context(), src, lamina.PredictOptions{})).TrainingData {
		t.Error("the model does not recognize its training rows")
	}
}
