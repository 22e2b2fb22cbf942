package images

import (
	"bytes"
	"image"
	"image/color"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/lamina/lamina/table"
)

// This file fits the reduction of images to opaque 8-bit pixels, so that it keeps their content.
// One conversion serves all images: stretching each alone would erase differences between them.

// backgrounds are the choices for transparent pixels, in order of preference.
var backgrounds = []struct {
	name  string
	level uint8
}{{"", 255}, {"black", 0}, {"gray", 128}}

const (
	ignoreAlpha       = "none"
	maxSampledPixels  = 1 << 16 // of one image
	maxDimSample      = 15 * 257
	levelCount        = 256
	minContrastFactor = 4 // an image is erased if its range is this much smaller than it could be
)

// fitConversion returns the conversion for a sample of image files. It ignores unreadable ones.
func fitConversion(files iter.Seq[[]byte]) (c table.ImageConversion) {
	counts, erasedCounts := make([]int, 1<<16), map[string]int{}
	for data := range files {
		s, err := readShape(bytes.NewReader(data))
		if err != nil {
			continue
		}
		if c.Shape == (shape{}) {
			if readOrientation(data).transposed {
				s[0], s[1] = s[1], s[0]
			}
			c.Shape = chooseShape(shape{}, s)
		}
		if bytes.HasPrefix(data, []byte("\xff\xd8")) { // JPEG is 8-bit and opaque
			counts[math.MaxUint16]++
		} else if img, _, err := image.Decode(bytes.NewReader(data)); err == nil {
			measureImage(img, counts, erasedCounts)
		}
	}
	for _, name := range []string{"black", "gray", ignoreAlpha} {
		if erasedCounts[name] < erasedCounts[c.Background] {
			c.Background = name
		}
	}
	histogram, isDeep, largest := map[float64]int{}, false, 0
	for sample, count := range counts {
		if count > 0 {
			histogram[float64(sample)], isDeep, largest = count, isDeep || sample%257 != 0, sample
		}
	}
	if len(histogram) > 1 && (isDeep || largest <= maxDimSample) {
		if levels := fitLevels(histogram); !isDeep || isNarrow(levels, math.MaxUint16) {
			c.Levels = levels
		}
	}
	return c
}

// measureImage counts an image's samples by value, and the backgrounds that would erase it.
func measureImage(img image.Image, counts []int, erasedCounts map[string]int) {
	bounds := img.Bounds()
	step := 1 + int(math.Sqrt(float64(bounds.Dx()*bounds.Dy()/maxSampledPixels)))
	// The range of each channel over each background, and last with alpha ignored.
	var low, high [4][3]float64
	for y := bounds.Min.Y; y < bounds.Max.Y; y += step {
		for x := bounds.Min.X; x < bounds.Max.X; x += step {
			pixel := getPixel(img, x, y)
			alpha, isFirst := float64(pixel.A)/math.MaxUint16, x == bounds.Min.X && y == bounds.Min.Y
			for channel, sample := range [3]uint16{pixel.R, pixel.G, pixel.B} {
				counts[sample]++
				for k := range low {
					v := float64(sample)
					if k < len(backgrounds) {
						v = alpha*v + (1-alpha)*257*float64(backgrounds[k].level)
					}
					if isFirst || v < low[k][channel] {
						low[k][channel] = v
					}
					high[k][channel] = max(high[k][channel], v)
				}
			}
		}
	}
	var ranges [4]float64
	for k := range ranges {
		ranges[k] = max(high[k][0]-low[k][0], high[k][1]-low[k][1], high[k][2]-low[k][2])
	}
	// Colors under transparent pixels are usually arbitrary, so they count only if nothing is visible.
	best := slices.Max(ranges[:len(backgrounds)])
	if best < 257 {
		best = slices.Max(ranges[:])
	}
	for k, name := range []string{backgrounds[0].name, backgrounds[1].name, backgrounds[2].name, ignoreAlpha} {
		if minContrastFactor*ranges[k] < best {
			erasedCounts[name]++
		}
	}
}

// getPixel returns a pixel that is not premultiplied, so it has its color even if transparent.
func getPixel(img image.Image, x, y int) color.NRGBA64 {
	switch c := img.At(x, y).(type) {
	case color.NRGBA:
		return color.NRGBA64{R: 257 * uint16(c.R), G: 257 * uint16(c.G), B: 257 * uint16(c.B), A: 257 * uint16(c.A)}
	case color.YCbCr, color.NYCbCrA: // 8-bit, although the conversion gives 16
		p, _ := color.NRGBAModel.Convert(c).(color.NRGBA)
		return color.NRGBA64{R: 257 * uint16(p.R), G: 257 * uint16(p.G), B: 257 * uint16(p.B), A: 257 * uint16(p.A)}
	default:
		p, _ := color.NRGBA64Model.Convert(c).(color.NRGBA64)
		return p
	}
}

// fitLevels returns up to levelCount ascending quantiles of a histogram of two or more values.
// Weighting a value by the square root of its count keeps both a uniform background and a few
// outliers from taking most of the levels.
func fitLevels(histogram map[float64]int) []float64 {
	values := slices.Sorted(maps.Keys(histogram))
	if len(values) <= levelCount {
		return values
	}
	total := 0.0
	for _, v := range values {
		total += math.Sqrt(float64(histogram[v]))
	}
	levels, cumulative, step := values[:1:1], 0.0, total/(levelCount-2)
	for _, v := range values[1 : len(values)-1] {
		if cumulative += math.Sqrt(float64(histogram[v])); cumulative >= step {
			levels, cumulative = append(levels, v), math.Mod(cumulative, step)
		}
	}
	return append(levels, values[len(values)-1])
}

// isNarrow reports whether a linear map of a range to bytes would merge most of the levels.
func isNarrow(levels []float64, rangeSize float64) bool {
	gaps := make([]float64, len(levels)-1)
	for i := range gaps {
		gaps[i] = levels[i+1] - levels[i]
	}
	slices.Sort(gaps)
	return 4*gaps[len(gaps)/2] < rangeSize/(levelCount-1)
}

// applyLevels maps a value to a byte by linear interpolation between levels, of which there are at least two.
func applyLevels(levels []float64, v float64) byte {
	i, _ := slices.BinarySearch(levels, v)
	i = min(max(i, 1), len(levels)-1)
	fraction := min(max((v-levels[i-1])/(levels[i]-levels[i-1]), 0), 1)
	return byte(math.Round(255 * (float64(i-1) + fraction) / float64(len(levels)-1)))
}

// convertSamples applies the levels of a conversion, and removes alpha if it is ignored. That must
// precede resizing, which rounds to 8 bits.
func convertSamples(img image.Image, c *table.ImageConversion) image.Image {
	if len(c.Levels) < 2 && c.Background != ignoreAlpha {
		return img
	}
	var cache [1 << 16]uint16 // one more than the byte for each sample
	convert := func(sample uint16) byte {
		if len(c.Levels) < 2 {
			return byte(sample >> 8)
		}
		if cache[sample] == 0 {
			cache[sample] = 1 + uint16(applyLevels(c.Levels, float64(sample)))
		}
		return byte(cache[sample] - 1)
	}
	bounds := img.Bounds()
	converted := image.NewNRGBA(bounds)
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			pixel := getPixel(img, x, y)
			if c.Background == ignoreAlpha {
				pixel.A = math.MaxUint16
			}
			converted.SetNRGBA(x, y, color.NRGBA{R: convert(pixel.R), G: convert(pixel.G), B: convert(pixel.B), A: byte(pixel.A >> 8)})
		}
	}
	return converted
}

func getBackground(name string) image.Image {
	for _, b := range backgrounds[1:] {
		if b.name == name {
			return image.NewUniform(color.Gray{Y: b.level})
		}
	}
	return image.White
}

// describeConversion returns notes on a conversion that differs from the default.
func describeConversion(c *table.ImageConversion) (notes []string) {
	if c.Levels != nil {
		notes = append(notes, "stretched the narrow range of sample values to 8 bits, in the same way for every image")
	}
	switch c.Background {
	case "":
	case ignoreAlpha:
		notes = append(notes, "ignored the alpha channel, which hides the images")
	default:
		notes = append(notes, "composited transparent pixels over "+c.Background+", since white would hide the images")
	}
	return notes
}
