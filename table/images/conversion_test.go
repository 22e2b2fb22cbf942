package images

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/draw"
	"golang.org/x/image/tiff"

	"github.com/lamina/lamina/internal/testutil"
	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/internal/tabletest"
)

func encodeTIFF(w io.Writer, m image.Image) error { return tiff.Encode(w, m, nil) }

func TestConversionKeepsTheSignal(t *testing.T) {
	random, area := rand.New(rand.NewPCG(1, 2)), image.Rect(0, 0, 16, 16)
	getNoisy := func(mean float64) func() color.Color {
		return func() color.Color {
			if random.IntN(200) == 0 { // a hot pixel
				return color.Gray16{uint16(random.Uint32())}
			}
			return color.Gray16{uint16(mean + 10*random.NormFloat64())}
		}
	}
	getConstant := func(c color.Color) func() color.Color { return func() color.Color { return c } }
	for name, c := range map[string]struct {
		canvas                 draw.Image
		foreground, background func() color.Color
		encode                 func(io.Writer, image.Image) error
	}{
		"narrow 16-bit":        {image.NewGray16(area), getNoisy(7600), getNoisy(7450), png.Encode},
		"10-bit TIFF":          {image.NewGray16(area), getNoisy(700), getNoisy(600), encodeTIFF},
		"mask of 0 and 1":      {image.NewGray(area), getConstant(color.Gray{1}), getConstant(color.Gray{0}), png.Encode},
		"white on transparent": {image.NewNRGBA(area), getConstant(color.White), getConstant(color.NRGBA{255, 255, 255, 0}), png.Encode},
		"black on transparent": {image.NewNRGBA(area), getConstant(color.Black), getConstant(color.Transparent), png.Encode},
		"alpha of zero":        {image.NewNRGBA(area), getConstant(color.NRGBA{200, 200, 200, 0}), getConstant(color.NRGBA{10, 10, 10, 0}), png.Encode},
	} {
		files := map[string]string{}
		for i := range 10 {
			for p := range 16 * 16 {
				c.canvas.Set(p%16, p/16, []func() color.Color{c.foreground, c.background}[p/128]())
			}
			files[fmt.Sprint(i, ".png")] = string(encodeImage(c.encode, c.canvas))
		}
		r := tabletest.Collect(table.Open(tabletest.MakeDirectory(t, files), table.Options{Size: [2]int{1, 2}, Channels: 1}))
		testutil.NoError(t, r.Err)
		pixels := []byte(r.Rows[0][0])
		if slices.Max(pixels)-slices.Min(pixels) < 64 {
			t.Errorf("%s: the halves are %v", name, pixels)
		}
		// One image alone must be converted as it was among the others.
		if alone, _, err := table.DecodeImage([]byte(files["0.png"]), r.Info.Image); !bytes.Equal(alone, pixels) {
			t.Errorf("%s: %v alone, %v in the directory; %v", name, alone, pixels, err)
		}
	}
}

func TestFullRangeIsNotStretched(t *testing.T) {
	img := image.NewGray16(image.Rect(0, 0, 64, 64))
	_, _ = rand.NewChaCha8([32]byte{}).Read(img.Pix)
	if c := fitConversion(slices.Values([][]byte{encodeImage(png.Encode, img)})); c.Levels != nil || c.Background != "" {
		t.Errorf("the conversion is %+v", c)
	}
}

func TestListings(t *testing.T) {
	root := tabletest.MakeDirectory(t, map[string]string{
		"photos/1.png": buildGrayPNG(1, 'a'), "photos/2.png": buildGrayPNG(1, 'b'), "photos/3.png": buildGrayPNG(1, 'c'),
		"paths.csv": "file,label\nphotos\\2.png,dog\nphotos/1.png,cat\n",
		"names.csv": "age,image\n3,1.png\n4,2.png\n5,gone.png\n",
		"bare.csv":  "1.png,cat\n2.png,dog\n",
		"ids.csv":   "label,id\n1,2\n1,3\n2,1\n1,9\n",
		"twice.csv": "id,label\n1,cat\n1,dog\n",
		"wide.csv":  "file,a,b,c\n1.png,1,2,3\n",
	})
	open := func(path string, o table.Options) tabletest.Result {
		r := tabletest.Collect(table.Open(filepath.Join(root, path), o))
		for _, row := range r.Rows {
			row[1] = strings.TrimPrefix(row[1], filepath.Join(root, "photos")+string(filepath.Separator))
		}
		return r
	}
	withLabels := func(name string) table.Options { return table.Options{Labels: filepath.Join(root, name)} }
	open("paths.csv", table.Options{ExpectedColumns: []string{"label"}}).Expect(t, `image|file|label;b|photos\2.png|dog;a|photos/1.png|cat`)
	open("names.csv", table.Options{}).Expect(t, "image|age|file;a|3|1.png;b|4|2.png", "gone.png")
	open("bare.csv", table.Options{}).Expect(t, "image|file|label;a|1.png|cat;b|2.png|dog")
	open("wide.csv", table.Options{}).Expect(t, "file|a|b|c;1.png|1|2|3")
	open("wide.csv", table.Options{Size: [2]int{1, 1}}).Expect(t, "image|file|a|b|c;a|1.png|1|2|3")
	open("bare.csv", table.Options{Header: new(false), Conversion: &table.Conversion{}}).Expect(t, "c1|c2;1.png|cat;2.png|dog")
	open("photos", withLabels("bare.csv")).Expect(t, "image|file|label;a|1.png|cat;b|2.png|dog;c|3.png|", "no row in")
	open("photos", withLabels("ids.csv")).Expect(t, "image|file|label;a|1.png|2;b|2.png|1;c|3.png|1", `"9"`)
	open("photos", withLabels("twice.csv")).ExpectError(t, "two different rows")
	// An upload must not open files.
	tabletest.Read("file,x\n"+filepath.Join(root, "photos/1.png")+",1\n", table.Options{}).Expect(t, "file|x;"+filepath.Join(root, "photos/1.png")+"|1")
}

func TestPixelTables(t *testing.T) {
	withSize := func(width, height int, expected ...string) table.Options {
		return table.Options{Size: [2]int{width, height}, ExpectedColumns: expected}
	}
	tabletest.Read("label,pixel0,pixel1,id\n7,97,98,1\n", withSize(2, 1)).Expect(t, "image|label|id;ab|7|1")
	tabletest.Read("y,1x1,1x2,1x3\n7,97,98,99\n", withSize(1, 1, "y")).Expect(t, "image|y;abc|7")
	tabletest.Read("label,p0,p1,p2\n7,1,2,3\n", withSize(2, 1)).ExpectError(t, "`size` is 2x1", "it has 3")
	tabletest.Read("label,p0,p1\n7,1,2\n8,x,3\n", withSize(2, 1)).ExpectError(t, `line 3, column "p0"`)

	training := tabletest.Read("7,-1,0.5\n8,1,0\n", withSize(2, 1, "c1"))
	training.Expect(t, "image|c1;\x00\xbf|7;\xff\x80|8")
	o := table.Options{Conversion: &table.Conversion{Revision: 1, Image: training.Info.Image}, KeepRows: true}
	tabletest.Read("9,0,5\n", o).Expect(t, "image|c1;\x80\xff|9")
	tabletest.Read("0,5\n", o).Expect(t, "image;\x80\xff")
}

func TestUnreadableImageKeepsItsRow(t *testing.T) {
	good, corrupt := buildGrayPNG(1, 'a'), buildGrayPNG(1, 'b')[:45]
	root := tabletest.MakeDirectory(t, map[string]string{"1.png": good, "2.png": corrupt})
	for _, src := range []table.Source{
		testutil.Must(table.OpenFiles([]string{filepath.Join(root, "2.png"), filepath.Join(root, "1.png")}, table.Options{})),
		testutil.Must(table.FromRows("rows", []string{"image"}, [][]any{{[]byte(corrupt)}, {[]byte(good)}})),
	} {
		kept := testutil.Must(table.Reopen(src, table.Conversion{Image: src.Info().Image}, true))
		testutil.NoError(t, kept.Scan(t.Context(), func(c *table.Chunk) error {
			if string(c.Columns[0].Pixels) != "\x00a" || !strings.Contains(c.Origin.Errors[0], "corrupt") || c.Origin.Errors[1] != "" {
				t.Errorf("%s: pixels %v, errors %q", src.Name(), c.Columns[0].Pixels, c.Origin.Errors)
			}
			return nil
		}))
	}
}

// FuzzPixelTable checks that a table of pixels gives an error or images of the requested size.
func FuzzPixelTable(f *testing.F) {
	f.Add("label,p0,p1\n7,0.5,1e9\n8,-3,255\n")
	f.Add("1,2,3,4,5,6\n")
	f.Fuzz(func(t *testing.T, text string) {
		r := tabletest.Read(text, table.Options{Size: [2]int{2, 1}, Threads: 1})
		for _, row := range r.Rows {
			if len(row[0]) != byteCount(r.Info.Shape) {
				t.Fatalf("%d bytes for the shape %v", len(row[0]), r.Info.Shape)
			}
		}
	})
}
