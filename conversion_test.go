package lamina_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

func TestLibraryReadsTablesAsTheModelRequires(t *testing.T) {
	read := func(text string) table.Source {
		src := testutil.Must(table.Read("test", strings.NewReader(text), table.Options{}))
		t.Cleanup(func() { src.Close() })
		return src
	}
	var records strings.Builder
	for i := range 40 {
		fmt.Fprintf(&records, `{"x": %d, "y": %d.5%s}`+"\n", i%7, i%7, strings.Repeat(fmt.Sprintf(`, "coupon": %d`, i%3), i%2))
	}
	model, _, err := lamina.Train(t.Context(), read(records.String()), lamina.Config{Targets: []string{"y"}, Preset: "plain", Epochs: new(2)}, lamina.Options{})
	testutil.NoError(t, err)

	// The source has default options, which would take the first row for units.
	var out bytes.Buffer
	testutil.Must(model.WritePredictions(t.Context(), read("x,coupon\n-,-\n1,1\n2,0\n"), &out, "csv", lamina.PredictOptions{}))
	if got := strings.Count(out.String(), "\n"); got != 4 {
		t.Errorf("wrote %d lines, expected a header and 3 rows", got)
	}
	absent, null := testutil.Must(model.PredictRow(lamina.Row{"x": 1})), testutil.Must(model.PredictRow(lamina.Row{"x": 1, "coupon": nil}))
	if absent[0].Value != null[0].Value {
		t.Errorf("an optional key gives %v if absent and %v if nil", absent[0].Value, null[0].Value)
	}
	if _, err := model.PredictRow(lamina.Row{"coupon": 1}); err == nil {
		t.Error("a row without a required key was accepted")
	}
}
