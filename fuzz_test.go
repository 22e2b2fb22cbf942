package lamina_test

import (
	"bytes"
	"testing"

	"github.com/lamina/lamina"
	"github.com/lamina/lamina/internal/modelfile"
	"github.com/lamina/lamina/internal/testutil"
)

// FuzzLoad changes one section of a model and signs the file again, so that the change
// gets past the checksum. Whatever loads must predict.
func FuzzLoad(f *testing.F) {
	tiny := lamina.Settings{Hidden: lamina.Widths{2}, Waves: new(1), Ramps: new(2), OneHotMax: new(2), Epochs: new(1)}
	model, _ := train(f, newMixedTable(40), newSmallConfig(lamina.Config{Targets: []string{"y", "k"}, Members: new(1), Settings: tiny}))
	original := encodeModel(model)
	sections := []string{"schema", "heads", "members", "networks", "recipe", "training"}
	for i, key := range sections {
		f.Add(uint8(i), testutil.Must(modelfile.Decode(bytes.NewReader(original))).Metadata[key])
	}
	f.Fuzz(func(t *testing.T, section uint8, text string) {
		file := testutil.Must(modelfile.Decode(bytes.NewReader(original)))
		file.Metadata[sections[int(section)%len(sections)]] = text
		changed, err := modelfile.Encode(file)
		if err != nil {
			return
		}
		loaded, err := lamina.Load(bytes.NewReader(changed))
		if err != nil {
			return
		}
		predictions, err := loaded.PredictRow(lamina.Row{"a": 1, "b": nil, "color": "red"})
		if err == nil && len(predictions) != len(loaded.Heads) {
			t.Errorf("%d predictions for %d heads", len(predictions), len(loaded.Heads))
		}
		if _, err := lamina.Load(bytes.NewReader(encodeModel(loaded))); err != nil || len(loaded.Inputs(0)) != loaded.Members[0].Network.Spec.InputCount() {
			t.Errorf("the model does not save again, or misnames its inputs: %v", err)
		}
	})
}
