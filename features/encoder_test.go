package features

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/lamina/lamina/internal/mathx"
	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/nn"
)

func TestDiskAgreesWithMemory(t *testing.T) {
	text := generateCSV("a,c,w,y", 40_000, func(i int) string { return fmt.Sprintf("%d.5,k%d,%d,%d", i%977, i*i%4001, 1+i%4, i%31) })
	include := func(row int) bool { return row%5 != 0 }
	var batches [2]nn.Batch
	for i, r := range []ReadOptions{{Weight: "w", Threads: 1}, {Weight: "w", Threads: 3, Memory: 1 << 16}} {
		d := readCSV(t, text, r)
		if spilled := d.records.file != nil; spilled != (r.Memory > 0) {
			t.Fatalf("spilled is %v with memory %d", spilled, r.Memory)
		}
		e, err := d.Fit(include, EncoderOptions{Scaling: "robust", MinCount: 15})
		testutil.NoError(t, err)
		v := d.NewView(e, include, Augment{})
		testutil.NoError(t, v.Stage([][2]int{{31_000, 32_000}, {7, 300}}))
		v.Fill(&batches[i], []int32{299, 31_999, 7, 31_000}, 0)
	}
	if !reflect.DeepEqual(batches[0], batches[1]) {
		t.Errorf("memory gave %v, and disk %v", batches[0], batches[1])
	}
	assertContains(t, batches[1].Weights, "[3 4 2 4]") // of rows 374, 39999, 9 and 38751
}

func TestFitUsesOnlyIncludedRows(t *testing.T) {
	d := readCSV(t, "a,c,y\n1,p,10\n3,q,30\n1000,r,999\n", ReadOptions{})
	e, err := d.Fit(func(row int) bool { return row < 2 }, EncoderOptions{})
	testutil.NoError(t, err)
	assertContains(t, fmt.Sprint(e.Numbers[0].Center, e.Numbers[0].Scale, e.Categories[0].IDs, e.Targets[0].InverseTransform(1)), "2 1 [0 1 -1] 30")
}

func TestImagesShiftAndFlip(t *testing.T) {
	p := newImageEncoder(&ImageInput{Shape: [3]int{2, 3, 1}, Center: []float64{0}, Scale: []float64{1}}, Augment{Flip: true, Shift: 1})
	pixels := []byte{1, 2, 3, 4, 5, 6}
	augmented := make([]byte, len(pixels))
	p.augment(augmented, pixels, false, 1, 1)
	assertContains(t, augmented, "[1 1 2 1 1 2]")
	p.augment(augmented, pixels, true, -1, 0)
	assertContains(t, augmented, "[3 3 2 6 6 5]")
	line := []byte("abcdefghijklmnopqrstuvwxyz01")
	flipRow(line, 1)
	assertContains(t, string(line), "10zyxwvutsrqponmlkjihgfedcba")
	plain := make([]float32, len(pixels))
	if p.encode(plain, pixels, 0, 0); !slices.Equal(plain, []float32{1, 2, 3, 4, 5, 6}) {
		t.Errorf("without a key, got %v", plain)
	}
}

func TestScalings(t *testing.T) {
	d := readCSV(t, "a,y\n1,1\n2,2\n3,3\n4,4\n90,5\n,6\n", ReadOptions{})
	for scaling, expected := range map[string][3]float64{"standard": {20, math.Sqrt(1226), 20}, "robust": {3, 2, 3}, "none": {0, 1, 20}} {
		e := testutil.Must(d.Fit(nil, EncoderOptions{Scaling: scaling}))
		assertEqual(t, [3]float64{e.Numbers[0].Center, e.Numbers[0].Scale, e.Numbers[0].Fill}, expected)
		assertEqual(t, []bool{e.Numbers[0].Flag, e.Numbers[1].Flag}, []bool{false, true})
	}
	_, err := d.Fit(nil, EncoderOptions{Scaling: "minmax"})
	assertContains(t, err, `"minmax" is not a scaling`)
}

func TestTargetScaleRoundTrip(t *testing.T) {
	d := readCSV(t, "a,y\n1,0\n2,10\n3,1000\n", ReadOptions{})
	for _, scaling := range []string{"standard", "scale", "log", "none"} {
		scale := testutil.Must(d.Fit(nil, EncoderOptions{TargetScaling: []string{scaling}})).Targets[0]
		if actual := scale.InverseTransform(scale.Transform(10)); math.Abs(actual-10) > 1e-9 {
			t.Errorf("%s: 10 became %v", scaling, actual)
		}
		if !mathx.IsFinite(scale.InverseTransform(math.MaxFloat64)) {
			t.Errorf("%s: the prediction overflows", scaling)
		}
	}
	_, err := readCSV(t, "a,y\n1,-1\n2,0\n3,1\n", ReadOptions{}).Fit(nil, EncoderOptions{TargetScaling: []string{"log"}})
	assertContains(t, err, "logarithm")
}

func TestRareLevelsShareAnID(t *testing.T) {
	d := readCSV(t, generateColumnCSV(9, "a", "a", "a", "b", "b", "c", "d", "", "a"), ReadOptions{})
	for _, test := range []struct {
		options  EncoderOptions
		expected []int32 // the ids of a, b, c and d, then those of missing and unseen cells
	}{
		{EncoderOptions{}, []int32{0, 1, 2, 3, 4, -1}},
		{EncoderOptions{MinCount: 2}, []int32{0, 1, 2, 2, 2, 2}},
		{EncoderOptions{MaxLevels: 1}, []int32{0, 2, 2, 2, 1, 2}},
	} {
		in := testutil.Must(d.Fit(nil, test.options)).Categories[0]
		assertEqual(t, append(in.IDs, in.MissingID, in.UnseenID), test.expected)
	}
}

func TestFrequentValuesBecomeACategory(t *testing.T) {
	d := readCSV(t, generateColumnCSV(50, "0", "0", "0", "15", "99"), ReadOptions{})
	in := testutil.Must(d.Fit(nil, EncoderOptions{FrequentValues: true})).Categories[0]
	assertEqual(t, []int32{in.encodeNumber(0), in.encodeNumber(99), in.encodeNumber(16), in.encodeNumber(math.NaN())}, []int32{0, 2, -1, -1})
}

func TestDatePartsAgreeWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		seconds := random.Int64N(8e9) - 4e9
		date := time.Unix(seconds, 0).UTC()
		for part, expected := range map[DatePart]int{Month: int(date.Month()), Weekday: (int(date.Weekday())+6)%7 + 1, Hour: date.Hour()} {
			assertEqual(t, part.extract(float64(seconds)), float64(expected))
		}
	}
}

func TestEncoderValidation(t *testing.T) {
	d := readCSV(t, "a,c,y\n1,p,10\n3,q,30\n5,p,20\n", ReadOptions{})
	for expected, corrupt := range map[string]func(*Encoder){
		`number input "a"`:   func(e *Encoder) { e.Numbers[0].Scale = 0 },
		`category input "c"`: func(e *Encoder) { e.Categories[0].IDs[0] = 7 },
		"0 target scales":    func(e *Encoder) { e.Targets = nil },
		"image input":        func(e *Encoder) { e.Image = &ImageInput{} },
	} {
		e := testutil.Must(d.Fit(nil, EncoderOptions{}))
		testutil.NoError(t, e.Validate(d.Schema))
		corrupt(e)
		assertContains(t, e.Validate(d.Schema), expected)
	}
}
