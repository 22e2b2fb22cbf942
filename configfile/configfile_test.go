package configfile

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/lamina/lamina"
)

func TestConfigRoundTrips(t *testing.T) {
	first, err := Read(strings.NewReader(`
targets: price
hidden: none
batch: full
epochs: 0
bias: false
lr: 1e-3
heads: {price: {classes: [0, 1, "no"], weight: 2, threshold: 0.25}}
families:
  - {hidden: "8,4", activation: tanh}
  - layers: [{neurons: [{name: n, reads: a, weights: [0.1]}]}]
`))
	if err != nil {
		t.Fatal(err)
	}
	if first.Hidden == nil || *first.Batch != lamina.FullBatch || *first.Epochs != 0 || first.Families[0].Hidden.String() != "8,4" {
		t.Errorf("read as %+v", first)
	}
	var text bytes.Buffer
	if err := Write(&text, first); err != nil {
		t.Fatal(err)
	}
	if second, err := Read(&text); err != nil || !reflect.DeepEqual(first, second) {
		t.Errorf("read back as %+v, %v", second, err)
	}
}

func TestErrorsNameTheirLine(t *testing.T) {
	for text, expected := range map[string]string{
		"lr: 0.1\nepochz: 3":           `line 2: unknown key "epochz"; did you mean "epochs"?`,
		"layers:\n  - {weghts: [[1]]}": `line 2: unknown key "weghts"; did you mean "weights"?`,
		"epochs: many":                 "line 1: the value \"many\" has the wrong type",
		"epochs: 1\nepochs: 2":         "line 2",
		"dropout: 1.5":                 "dropout must be",
		"hidden: [4]\nlayers: [{}]":    "give one of them",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %v, expected %q", text, err, expected)
		}
	}
}
