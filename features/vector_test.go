package features

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
)

// readListColumn reads a table with the columns a, v, b and y, in which getCell gives v.
func readListColumn(t *testing.T, rowCount int, kind Kind, getCell func(row int) any) (*Data, error) {
	rows := make([][]any, rowCount)
	for row := range rows {
		rows[row] = []any{float64(row%7) / 2, getCell(row), float64(row%5) / 4, float64(row%3) + 0.5}
	}
	options := ReadOptions{Targets: []string{"y"}}
	if kind != "" {
		options.Types = map[string]Kind{"v": kind}
	}
	data, err := Read(t.Context(), testutil.Must(table.FromRows("rows", []string{"a", "v", "b", "y"}, rows)), options)
	if err == nil {
		t.Cleanup(func() { testutil.NoError(t, data.Close()) })
	}
	return data, err
}

func TestVectorFormatsGiveTheSameRows(t *testing.T) {
	expected := testutil.Must(readListColumn(t, 40, "", func(row int) any { return []float32{0.1, -2e-7, float32(row)} }))
	block := testutil.Must(expected.Sample())
	if actual := block.Numbers[5:10]; !slices.Equal(actual, []float64{0.5, float64(float32(0.1)), float64(float32(-2e-7)), 1, 0.25}) {
		t.Errorf("the second row is %v", actual)
	}
	for _, format := range []string{
		"[0.1, -2e-07, %d]", "[ 1.0e-01 -2.0e-07\n  %d. ]", "{0.1,-0.0000002,%d}", "(0.1, -2e-07, %d)", "[[0.1, -2e-07, %d]]",
		"[np.float32(0.1), np.float32(-2e-07), np.float32(%d)]", "[0.10000000149011612, -2.0000000233721948e-07, %d]",
	} {
		actual := testutil.Must(readListColumn(t, 40, "", func(row int) any { return fmt.Sprintf(format, row) }))
		if actual.Fingerprint() != expected.Fingerprint() {
			t.Errorf("%q gives other rows", format)
		}
	}
}

func TestVectorInference(t *testing.T) {
	for name, c := range map[string]struct {
		requested Kind
		getCell   func(row int) any
		length    int
	}{
		"after empty chunks": {"", func(row int) any { return map[bool]any{true: []int{row, 1}}[row > 1200] }, 2},
		"varying lengths":    {"", func(row int) any { return append(make([]int, row%4), row) }, 0},
		"intervals":          {"", func(row int) any { return []int{row % 3, row%3 + 1} }, 0},
		"requested":          {Vector, func(row int) any { return []int{row % 3, row%3 + 1} }, 2},
		"negative amounts":   {"", func(row int) any { return fmt.Sprintf("(%d,50)", 1+row%900) }, 0},
		"words":              {"", func(row int) any { return fmt.Sprintf("[%d, apples]", row) }, 0},
	} {
		data := testutil.Must(readListColumn(t, 1500, c.requested, c.getCell))
		if v := data.Schema.Column("v"); v.Length != c.length || (v.Kind == Vector) != (c.length > 0) {
			t.Errorf("%s: v is a %s of length %d, expected length %d", name, v.Kind, v.Length, c.length)
		}
	}
}

func TestInvalidVectorIsRejected(t *testing.T) {
	valid := testutil.Must(readListColumn(t, 30, "", func(row int) any { return []int{row, 1, 2} })).Schema
	for text, expected := range map[string]string{
		"[1, 2]": "has 2 numbers, expected 3", "[1, 2, 3, 4]": "has 4 numbers, expected 3", "[1, x, 3]": `element 2 of its list, "x", is not`,
		"[1,, 3]": "element 2", "[1, 2, 1e39]": "outside the range", "[1, 2, 3": "not a list", "7": "not a list", "[1 ... 3]": "abbreviated",
	} {
		for _, invalidRow := range []int{0, 700} {
			_, err := readListColumn(t, 800, "", func(row int) any { return map[bool]any{true: text, false: []int{row, 1, 2}}[row == invalidRow] })
			if err == nil || !strings.Contains(err.Error(), expected) || !strings.Contains(err.Error(), fmt.Sprintf(`row %d, column "v"`, invalidRow+1)) {
				t.Errorf("%s in row %d: error %v, expected %q", text, invalidRow+1, err, expected)
			}
		}
		block := valid.NewBlock(1)
		if err := valid.SetText(block, 0, valid.Column("v"), text, nil); err == nil || !strings.Contains(err.Error(), expected) || !areAllMissing(block.Numbers) {
			t.Errorf("SetText(%s): error %v and row %v, expected %q", text, err, block.Numbers, expected)
		}
	}
}

func TestWideVectorFollowsTheValues(t *testing.T) {
	const length, variance = 40, 10
	data := testutil.Must(readListColumn(t, 200, "", func(row int) any {
		var list []float64
		for i := 0; i < length && row != 3; i++ {
			list = append(list, float64(i)+math.Sin(float64(row*(i+1)))/float64(i+1))
		}
		return list
	}))
	encoder := testutil.Must(data.Fit(nil, EncoderOptions{Scaling: "robust", VectorVariance: new(float64(variance))}))
	testutil.NoError(t, encoder.Validate(data.Schema))
	if encoder.ValueCount() != 2 || encoder.ScaledCount() != 2+length || len(encoder.Numbers) != 3+length {
		t.Fatalf("%d values, %d scaled inputs and %d inputs", encoder.ValueCount(), encoder.ScaledCount(), len(encoder.Numbers))
	}
	block, total := testutil.Must(data.Sample()), 0.0
	for row := range block.RowCount {
		for _, in := range encoder.Numbers[2:][:length] {
			total += math.Pow(in.Apply(sliceRow(block.Numbers, row, block.RowCount)[in.Slot]), 2) / 199
		}
	}
	if math.Abs(total-variance) > 0.01 {
		t.Errorf("the total variance is %v, expected %v", total, variance)
	}
}
