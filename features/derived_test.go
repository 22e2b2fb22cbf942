package features

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

// readLookupTable has a target that an integer code determines, with a shift in the given row.
func readLookupTable(t *testing.T, shiftedRow int, r ReadOptions) *Data {
	random := rand.New(rand.NewPCG(1, 1))
	effects := mapRows(make([]int, 100), func(int) float64 { return 10 * random.NormFloat64() })
	return readCSV(t, generateCSV("code,y", 1000, func(i int) string {
		code, shift := random.IntN(len(effects)), 0.0
		if i == shiftedRow {
			shift = 20
		}
		return fmt.Sprint(code, ",", effects[code]+random.NormFloat64()+shift)
	}), r)
}

func isTrainingRow(row int) bool { return row < 800 }

func deriveEncoder(t *testing.T, d *Data) (*Encoder, *OutOfFoldStatistics) {
	options := EncoderOptions{MinCount: 2}
	e, outOfFold, err := d.Derive(testutil.Must(d.Fit(isTrainingRow, options)), isTrainingRow, options, DerivedOptions{MaxTables: 4})
	testutil.NoError(t, err)
	testutil.NoError(t, e.Validate(d.Schema))
	assertEqual(t, e.NameDerivedInputs(), []string{"effect on y by code", "log count by code"})
	return e, outOfFold
}

func TestStatisticsDoNotLeakLabels(t *testing.T) {
	encode := func(shiftedRow int) (training, stored *nn.Batch) {
		d := readLookupTable(t, shiftedRow, ReadOptions{})
		e, outOfFold := deriveEncoder(t, d)
		return encodeAllRows(t, d.NewView(e, isTrainingRow, Augment{}).UseOutOfFold(outOfFold)), encodeAllRows(t, d.NewView(e, nil, Augment{}))
	}
	const row, index = 5, 3*5 + 1
	training, stored := encode(-1)
	shiftedTraining, shiftedStored := encode(row)
	// The label reaches its own input only through the overall mean and variance.
	if own, inSample := shiftedTraining.Numbers[index]-training.Numbers[index], shiftedStored.Numbers[index]-stored.Numbers[index]; math.Abs(float64(own)) > 0.02 || inSample < 0.1 {
		t.Errorf("a label moves its own input by %v out of fold and %v in sample, expected 0 and over 0.1", own, inSample)
	}
	if _, other := encode(900); !slices.Equal(other.Numbers, stored.Numbers) {
		t.Error("a validation label changes the inputs")
	}
}

func TestDerivedInputsAreTheSameOnDiskAndAfterDecoding(t *testing.T) {
	inMemory, onDisk := readLookupTable(t, -1, ReadOptions{}), readLookupTable(t, -1, ReadOptions{Memory: 1})
	e, outOfFold := deriveEncoder(t, inMemory)
	other, otherOutOfFold := deriveEncoder(t, onDisk)
	var decoded Encoder
	testutil.NoError(t, json.Unmarshal(testutil.Must(json.Marshal(other)), &decoded))
	assertEqual(t, encodeAllRows(t, onDisk.NewView(&decoded, isTrainingRow, Augment{}).UseOutOfFold(otherOutOfFold)).Numbers,
		encodeAllRows(t, inMemory.NewView(e, isTrainingRow, Augment{}).UseOutOfFold(outOfFold)).Numbers)

	decoded.Tables[0].Statistics[0] = decoded.Tables[0].Statistics[0][1:]
	assertContains(t, decoded.Validate(onDisk.Schema), "statistic table")
	decoded.Tables = nil
	assertContains(t, decoded.Validate(onDisk.Schema), `derived input "effect on y by code"`)
}
