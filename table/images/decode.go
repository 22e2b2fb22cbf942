// Package images lets package table read images: directories of PNG, JPEG, GIF, WebP, BMP and TIFF
// files, one such file, and IDX files such as MNIST's. Import it for that effect.
package images

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	_ "image/gif" // these register their decoders
	_ "image/jpeg"
	_ "image/png"
	"io"

	_ "golang.org/x/image/bmp"
	"golang.org/x/image/draw"
	_ "golang.org/x/image/tiff"
	_ "golang.org/x/image/webp"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/table"
)

func init() {
	table.Register(table.Format{
		Name: "images", Extensions: extensions, Match: table.IsImage, Open: openOne, OpenFiles: openFiles,
		AddImageColumn: addImageColumn, DecodeImage: decode, FitImageConversion: fitConversion,
	})
	table.Register(table.Format{Name: "idx", Match: isIDX, Open: openIDX})
}

var extensions = []string{".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".gif", ".webp", ".bmp", ".tif", ".tiff"}

// A shape is a height, a width and a number of channels.
type shape = [3]int

const (
	// Images of one size with up to maxUnresizedPixels keep it; others become defaultSide square.
	maxUnresizedPixels = 64 * 64
	defaultSide        = 32
	maxSide            = 1024 // of a resized image
	maxFileSize        = 1 << 30
)

var errTooLarge = fmt.Errorf("the limit for an image is %d megapixels and %d MB", table.MaxImagePixels/1_000_000, maxFileSize>>20)

// getRequestedShape returns the shape that the options request, with zero for what they leave open.
func getRequestedShape(o table.Options) (shape, error) {
	s := shape{o.Size[1], o.Size[0], o.Channels}
	if o.Conversion != nil && o.Conversion.Image.Shape != (shape{}) {
		s = o.Conversion.Image.Shape
	}
	return s, checkShape(s)
}

func checkShape(s shape) error {
	if min(s[0], s[1]) < 0 || max(s[0], s[1]) > maxSide || (s[0] == 0) != (s[1] == 0) {
		return errs.Inputf(errs.InvalidValue, "`size` must be from 1x1 to %dx%d, not %dx%d", maxSide, maxSide, s[1], s[0])
	}
	if s[2] != 0 && s[2] != 1 && s[2] != 3 {
		return errs.Inputf(errs.InvalidValue, "images have 1 channel (grayscale) or 3 (RGB), not %d", s[2])
	}
	return nil
}

// chooseShape completes the requested shape from the shapes of some images.
func chooseShape(requested shape, seen ...shape) shape {
	chosen := seen[0]
	for _, s := range seen {
		if s[0] != seen[0][0] || s[1] != seen[0][1] || s[0]*s[1] > maxUnresizedPixels || max(s[0], s[1]) > maxSide {
			chosen[0], chosen[1] = defaultSide, defaultSide
		}
		chosen[2] = max(chosen[2], s[2])
	}
	for i, n := range requested {
		if n != 0 {
			chosen[i] = n
		}
	}
	return chosen
}

// readShape reads an image's shape from its header.
func readShape(r io.Reader) (shape, error) {
	config, _, err := image.DecodeConfig(r)
	switch {
	case errors.Is(err, image.ErrFormat):
		return shape{}, errors.New("it is not a PNG, JPEG, GIF, WebP, BMP or TIFF image")
	case err != nil:
		return shape{}, wrapCorrupt(err)
	case config.Width < 1 || config.Height < 1:
		return shape{}, errors.New("the image has no pixels")
	case config.Width > table.MaxImagePixels/config.Height:
		return shape{}, errs.Inputf(errs.LimitExceeded, "the image is %dx%d; %w", config.Width, config.Height, errTooLarge)
	case isGrayscale(config.ColorModel):
		return shape{config.Height, config.Width, 1}, nil
	}
	return shape{config.Height, config.Width, 3}, nil
}

func isGrayscale(model color.Model) bool {
	palette, ok := model.(color.Palette)
	for _, c := range palette {
		if r, g, b, _ := c.RGBA(); r != g || g != b {
			return false
		}
	}
	return ok || model == color.GrayModel || model == color.Gray16Model
}

func decode(data []byte, c table.ImageConversion) ([]byte, shape, error) {
	requested := c.Shape
	if err := checkShape(requested); err != nil {
		return nil, requested, err
	}
	stored, err := readShape(bytes.NewReader(data))
	if err != nil {
		return nil, requested, err
	}
	img, format, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, requested, wrapCorrupt(err)
	}
	if format == "webp" {
		expandRange(img)
	}
	orient := readOrientation(data)
	if orient.transposed {
		stored[0], stored[1] = stored[1], stored[0]
	}
	s := chooseShape(requested, stored)
	return appendPixels(nil, convertSamples(img, &c), getBackground(c.Background), orient, s), s, nil
}

func wrapCorrupt(err error) error {
	return errs.Inputf(errs.MalformedInput, "the image is corrupt, truncated, or of a rare kind such as animated WebP (%w)", err)
}

// expandRange corrects a lossy WebP image. Its luma runs from 16 to 235 and its chroma from 16 to
// 240, but the decoder returns them as if they used all of 0 to 255, which looks washed out.
func expandRange(img image.Image) {
	planes, ok := img.(*image.YCbCr)
	if withAlpha, hasAlpha := img.(*image.NYCbCrA); hasAlpha {
		planes = &withAlpha.YCbCr
	} else if !ok {
		return
	}
	stretch := func(plane []byte, from, to, width int) {
		for i, v := range plane {
			plane[i] = byte(min(255, max(0, (2*(to*width+(int(v)-from)*255)+width)/(2*width))))
		}
	}
	stretch(planes.Y, 16, 0, 219)
	stretch(planes.Cb, 128, 128, 224)
	stretch(planes.Cr, 128, 128, 224)
}

// appendPixels resizes an image to a shape, composites it over a background, and applies its orientation.
func appendPixels(dst []byte, img, background image.Image, orient orientation, s shape) []byte {
	height, width := s[0], s[1]
	bounds := image.Rect(0, 0, width, height)
	if orient.transposed { // rotating after downscaling moves far fewer pixels
		bounds = image.Rect(0, 0, height, width)
	}
	canvas := image.NewRGBA(bounds)
	draw.Draw(canvas, bounds, background, image.Point{}, draw.Src)
	if from := img.Bounds(); from.Size() == bounds.Size() {
		draw.Draw(canvas, bounds, img, from.Min, draw.Over)
	} else {
		// The scaler's buffer has a row for each row of the image.
		scaler := draw.Interpolator(draw.BiLinear)
		if from.Dy() > 1<<16 || from.Dx() > 1<<16 {
			scaler = draw.ApproxBiLinear
		}
		scaler.Scale(canvas, bounds, img, from, draw.Over, nil)
	}
	for y := range height {
		for x := range width {
			rgb := canvas.Pix[canvas.PixOffset(orient.sourcePoint(x, y, width, height)):][:3]
			if s[2] == 3 {
				dst = append(dst, rgb...)
			} else { // ITU-R BT.601 luma, with weights that add up to 1<<16
				dst = append(dst, byte((19595*int(rgb[0])+38470*int(rgb[1])+7471*int(rgb[2])+1<<15)>>16))
			}
		}
	}
	return dst
}
