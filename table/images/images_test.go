package images

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/bmp"
	"golang.org/x/image/draw"

	"github.com/lamina/lamina/table"
	"github.com/lamina/lamina/table/internal/tabletest"
)

func encodeImage(encode func(io.Writer, image.Image) error, img image.Image) []byte {
	var file bytes.Buffer
	if err := encode(&file, img); err != nil {
		panic(err)
	}
	return file.Bytes()
}

func fillImage(img draw.Image, c color.Color) draw.Image {
	draw.Draw(img, img.Bounds(), image.NewUniform(c), image.Point{}, draw.Src)
	return img
}

func encodeJPEG(w io.Writer, m image.Image) error {
	return jpeg.Encode(w, m, &jpeg.Options{Quality: 100})
}
func encodeGIF(w io.Writer, m image.Image) error { return gif.Encode(w, m, nil) }

func isClose(a, b byte) bool { return max(a, b)-min(a, b) <= 3 }

func TestColorModels(t *testing.T) {
	area, orange := image.Rect(0, 0, 9, 5), color.RGBA{200, 100, 0, 255}
	lossyWebP, _ := base64.StdEncoding.DecodeString("UklGRkIAAABXRUJQVlA4IDYAAABQAgCdASoJAAUAAIAIJaACdLoB+AH6AfwAB5AA/u3O3/+b7tjsdH/5vw//Bl1L0if/4J4AAAA=")
	for name, c := range map[string]struct {
		file     []byte
		expected []byte
	}{
		"PNG":     {encodeImage(png.Encode, fillImage(image.NewRGBA(area), orange)), []byte{200, 100, 0}},
		"16-bit":  {encodeImage(png.Encode, fillImage(image.NewRGBA64(area), orange)), []byte{200, 100, 0}},
		"gray":    {encodeImage(png.Encode, fillImage(image.NewGray16(area), color.Gray{90})), []byte{90, 90, 90}},
		"alpha":   {encodeImage(png.Encode, fillImage(image.NewNRGBA(area), color.NRGBA{0, 0, 0, 128})), []byte{127, 127, 127}},
		"palette": {encodeImage(encodeGIF, image.NewPaletted(area, color.Palette{orange})), []byte{200, 100, 0}},
		"JPEG":    {encodeImage(encodeJPEG, fillImage(image.NewRGBA(area), orange)), []byte{200, 100, 0}},
		"BMP":     {encodeImage(bmp.Encode, fillImage(image.NewRGBA(area), orange)), []byte{200, 100, 0}},
		"WebP":    {lossyWebP, []byte{200, 100, 0}},
		"to gray": {encodeImage(png.Encode, fillImage(image.NewRGBA(area), orange)), []byte{119}},
	} {
		for _, size := range [][2]int{{9, 5}, {2, 3}} {
			r := tabletest.Read(c.file, table.Options{Size: size, Channels: len(c.expected)})
			if r.Err != nil || !slices.EqualFunc([]byte(r.Rows[0][0]), bytes.Repeat(c.expected, size[0]*size[1]), isClose) {
				t.Errorf("%s at %v: %v, %v", name, size, []byte(r.String()), r.Err)
			}
		}
	}
}

func buildExif(orientation byte) []byte {
	return []byte("MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(rune(orientation)) + "\x00\x00\x00\x00\x00\x00")
}

func pngChunk(kind string, data []byte) []byte {
	body := append([]byte(kind), data...)
	return binary.BigEndian.AppendUint32(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), body...), crc32.ChecksumIEEE(body))
}

func buildOrientedFiles(orientation byte) (pngFile, jpegFile []byte) {
	stored := &image.Gray{Pix: []byte{10, 20, 30, 40, 50, 60}, Stride: 3, Rect: image.Rect(0, 0, 3, 2)}
	const afterHeader = 33
	pngFile = slices.Insert(encodeImage(png.Encode, stored), afterHeader, pngChunk("eXIf", buildExif(orientation))...)
	segment := append([]byte(exifSignature), buildExif(orientation)...)
	return pngFile, slices.Insert(encodeImage(encodeJPEG, stored), 2, append([]byte{0xff, 0xe1, 0, byte(2 + len(segment))}, segment...)...)
}

func TestOrientation(t *testing.T) {
	for orientation, expected := range map[byte][]byte{
		1: {10, 20, 30, 40, 50, 60}, 2: {30, 20, 10, 60, 50, 40}, 3: {60, 50, 40, 30, 20, 10}, 4: {40, 50, 60, 10, 20, 30},
		5: {10, 40, 20, 50, 30, 60}, 6: {40, 10, 50, 20, 60, 30}, 7: {60, 30, 50, 20, 40, 10}, 8: {30, 60, 20, 50, 10, 40},
	} {
		pngFile, jpegFile := buildOrientedFiles(orientation)
		for _, file := range [][]byte{pngFile, jpegFile} {
			if got, s, err := table.DecodeImage(file, table.ImageConversion{}); !slices.EqualFunc(got, expected, isClose) || (s[0] == 3) != (orientation > 4) {
				t.Errorf("orientation %d: %v in the shape %v, %v", orientation, got, s, err)
			}
		}
	}
}

func buildGrayPNG(side int, level byte) string {
	return string(encodeImage(png.Encode, fillImage(image.NewGray(image.Rect(0, 0, side, side)), color.Gray{level})))
}

func TestDirectories(t *testing.T) {
	root := tabletest.MakeDirectory(t, map[string]string{
		"zoo/pets/cat/1.png": buildGrayPNG(1, 'a'), "zoo/pets/cat/old/2.PNG": buildGrayPNG(1, 'b'), "zoo/pets/dog/3.jpg": buildGrayPNG(1, 'c'),
		"zoo/pets/dog/4.png": buildGrayPNG(1, 'd')[:45], "zoo/pets/dog/Thumbs.db": "x", "zoo/pets/dog/._3.jpg": "x",
		"mixed/1.png": buildGrayPNG(2, 0), "mixed/2.png": buildGrayPNG(3, 0),
		"sets/train/cat/1.png": buildGrayPNG(1, 0), "sets/test/cat/1.png": buildGrayPNG(1, 0),
	})
	open := func(path string) tabletest.Result {
		r := tabletest.Collect(table.Open(filepath.Join(root, path), table.Options{}))
		for _, row := range r.Rows {
			row[1] = filepath.Base(row[1])
		}
		return r
	}
	for _, path := range []string{"zoo/pets", "zoo"} {
		open(path).Expect(t, "image|file|label;a|1.png|cat;b|2.PNG|cat;c|3.jpg|dog", "Thumbs.db", "4.png: the image is corrupt")
	}
	open("zoo/pets/cat/*.png").Expect(t, "image|file|label;a|1.png|cat")
	open("zoo/pets/cat/1.png").Expect(t, "image|file;a|1.png")
	open("zoo/pets/dog/4.png").ExpectError(t, "4.png: the image is corrupt")
	open("sets").ExpectError(t, "not into classes")
	if r := open("mixed"); r.Info.Shape != (shape{defaultSide, defaultSide, 1}) || len(r.Columns) != 2 {
		t.Errorf("%v, %q", r.Info.Shape, r.Columns)
	}
}

func TestSetImageConversion(t *testing.T) {
	src, err := table.FromRows("rows", []string{"image"}, [][]any{{[]byte(buildGrayPNG(4, 'a'))}, {[]byte(buildGrayPNG(7, 'b'))}})
	table.SetImageConversion(src, table.ImageConversion{Shape: shape{1, 2, 3}})
	tabletest.Collect(src, err).Expect(t, "image;aaaaaa;bbbbbb")
}

func TestHugeImageIsRejectedFromItsHeader(t *testing.T) {
	header := "\x89PNG\r\n\x1a\n" + string(pngChunk("IHDR", []byte("\x00\x01\x00\x00\x00\x01\x00\x00\x08\x00\x00\x00\x00")))
	tabletest.Read(header+string(pngChunk("IDAT", nil)), table.Options{}).ExpectError(t, "65536x65536", "200 megapixels")
}

const idxImages = "\x00\x00\x08\x03\x00\x00\x00\x02\x00\x00\x00\x01\x00\x00\x00\x02aabb"

func TestIDX(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(w, idxImages)
	w.Close()
	root := tabletest.MakeDirectory(t, map[string]string{
		"images": idxImages, "images.gz": zipped.String(), "cut": strings.TrimSuffix(idxImages, "b"), "cut.gz": zipped.String()[:zipped.Len()-2],
		"labels": "\x00\x00\x08\x01\x00\x00\x00\x02\x07\x00", "few": "\x00\x00\x08\x01\x00\x00\x00\x01\x07",
	})
	open := func(images, labels string) tabletest.Result {
		return tabletest.Collect(table.Open(filepath.Join(root, images), table.Options{Labels: filepath.Join(root, labels)}))
	}
	open("images", "labels").Expect(t, "image|label;aa|7;bb|0")
	open("images.gz", "labels").Expect(t, "image|label;aa|7;bb|0")
	open("images", "few").ExpectError(t, "has 1 labels", "2 images")
	open("labels", "images").ExpectError(t, "`labels`")
	open("cut", "labels").ExpectError(t, "truncated")
	open("cut.gz", "labels").ExpectError(t, "truncated")
	tabletest.Read(idxImages, table.Options{Size: [2]int{1, 1}, Channels: 3, Labels: filepath.Join(root, "labels")}).Expect(t, "image;aaa;bbb")
}

func TestPhotographs(t *testing.T) {
	for directory, expected := range map[string][2]int{"pets-64": {370, 64}, "pets-raw": {24, defaultSide}} {
		r := tabletest.Open(t, "data/"+directory, table.Options{})
		if r.Err != nil || len(r.Rows) != expected[0] || r.Info.Shape != (shape{expected[1], expected[1], 3}) || r.Rows[0][2] != "cats" || r.Info.Notes != nil {
			t.Errorf("%s: %d rows, %+v, %v", directory, len(r.Rows), r.Info, r.Err)
		}
	}
}

// FuzzParsers covers the two parsers written here: EXIF and IDX.
func FuzzParsers(f *testing.F) {
	pngFile, jpegFile := buildOrientedFiles(6)
	for _, seed := range [][]byte{pngFile, jpegFile, append([]byte("RIFF\x00\x00\x00\x00WEBPEXIF\x1a\x00\x00\x00"), buildExif(3)...), []byte(idxImages)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		readOrientation(file)
		if !isIDX(file) {
			return
		}
		r := tabletest.Read(file, table.Options{Threads: 1})
		for _, row := range r.Rows {
			if len(row[0]) != byteCount(r.Info.Shape) {
				t.Fatalf("%d bytes for the shape %v", len(row[0]), r.Info.Shape)
			}
		}
	})
}
