package features

import (
	"testing"

	"github.com/lamina/lamina/internal/testutil"
)

func TestUnusedLevelsArePruned(t *testing.T) {
	text := generateColumnCSV(8, "a", "rare", "b", "b", "a", "once", "", "b")
	d := readCSV(t, text, ReadOptions{})
	encoders := []*Encoder{ // only the second sees both rows of a
		testutil.Must(d.Fit(func(row int) bool { return row > 0 }, EncoderOptions{MinCount: 2})),
		testutil.Must(d.Fit(nil, EncoderOptions{MinCount: 2})),
	}
	assertEqual(t, testutil.Must(FindUsedLevels(d.Schema, encoders[:1])).Schema.Column("x").Levels, []string{"b"})

	subset := testutil.Must(FindUsedLevels(d.Schema, encoders))
	assertEqual(t, subset.Schema.Column("x").Levels, []string{"a", "b"})
	assertEqual(t, d.Schema.Column("x").Levels, []string{"a", "b", "once", "rare"})
	reparsed := testutil.Must(ReadWithSchema(t.Context(), openCSV(t, text), subset.Schema, ReadOptions{}))
	assertEqual(t, subset.ConvertData(d).Fingerprint(), reparsed.Fingerprint())
	assertContains(t, reparsed.Notes, "absent or too rare in training")
	for _, e := range encoders {
		converted := subset.ConvertEncoder(e)
		testutil.NoError(t, converted.Validate(subset.Schema))
		assertEqual(t, encodeAllRows(t, reparsed.NewView(converted, nil, Augment{})), encodeAllRows(t, d.NewView(e, nil, Augment{})))
	}
	keyed := &Encoder{Codes: encoders[1].Categories} // read only by statistic tables
	subset = testutil.Must(FindUsedLevels(d.Schema, []*Encoder{keyed}))
	assertEqual(t, subset.ConvertEncoder(keyed).Codes[0].IDs, []int32{0, 1})
	assertEqual(t, len(keyed.Codes[0].IDs), 4)
	assertEqual(t, testutil.Must(FindUsedLevels(d.Schema, []*Encoder{testutil.Must(d.Fit(nil, EncoderOptions{}))})), nil)
}
