package onnx

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/internal/phrase"
)

// ImageOptions describe a network whose input is an image.
type ImageOptions struct {
	// Disabled imports each pixel as a numeric column.
	Disabled bool
	// Shape is the height, width and channels. It is needed only for a flattened input, which is
	// then in PyTorch's order: channel, row, column.
	Shape [3]int
	// Range is the graph's input for a white pixel, before Mean and Std: 1 or 255. The default is 1,
	// as torchvision's ToTensor gives, or 255 if the input is an integer or the graph rescales it.
	Range float64
	// Mean and Std are those of torchvision's Normalize: one value, or one for each channel.
	Mean, Std []float64
}

// findImageLayout returns the shape of the image that the graph reads, or zeros if it reads
// columns, and whether the channel is the innermost axis.
func (im *importer) findImageLayout(o Options) (shape [3]int, isChannelsLast bool, err error) {
	const minSide, minSquareSide = 4, 8 // Smaller inputs are more likely to be tables.
	isChannelCount := func(n int) bool { return n == 1 || n == 3 }
	isRequested := o.Image.Shape != [3]int{} || o.Image.Range != 0 || o.Image.Mean != nil || o.Image.Std != nil
	switch row := im.rowShape; {
	case o.Image.Disabled && isRequested:
		return shape, false, errs.Conflictf("image", "pixel options cannot be combined with `image: none`")
	case o.Image.Disabled, !isRequested && len(o.Columns) > 1:
	case o.Image.Shape != [3]int{}:
		shape = o.Image.Shape
		if slices.Min(shape[:]) < 1 || slices.Max(shape[:]) > maxWidth || !isChannelCount(shape[2]) || elementCount(shape[:]) != len(im.columns) {
			return shape, false, errs.Configf("image", "`image` is %dx%dx%d, expected 1 or 3 channels and the network's %d inputs in all", shape[0], shape[1], shape[2], len(im.columns))
		}
		isChannelsLast = slices.Equal(row, shape[:]) && row[0] != 3
	case len(row) == 3 && isChannelCount(row[0]) && min(row[1], row[2]) >= minSide:
		shape = [3]int{row[1], row[2], row[0]}
	case len(row) == 3 && isChannelCount(row[2]) && min(row[0], row[1]) >= minSide:
		shape, isChannelsLast = [3]int(row), true
	case len(row) == 2 && row[0] == row[1] && row[0] >= minSquareSide:
		shape = [3]int{row[0], row[1], 1}
	case isRequested:
		err = errs.Configf("image", "the input's shape %v is not that of an image; give its size, such as `image: 28x28`", row)
	}
	return shape, isChannelsLast, err
}

// encodeImage reads the graph's inputs from the pixels of one image column.
func (im *importer) encodeImage(inputs []input, o Options, shape [3]int, isChannelsLast bool) (*inputEncoding, error) {
	name, pixelRange, channelCount := "image", o.Image.Range, shape[2]
	if len(o.Columns) > 1 {
		return nil, errs.Configf("columns", "an image is one column, and `columns` has %d names", len(o.Columns))
	} else if len(o.Columns) == 1 {
		name = o.Columns[0]
	}
	if slices.ContainsFunc(inputs, func(in input) bool { return in.lookup != nil || in.isCode || im.columns[in.slot].isText }) {
		return nil, errs.Configf("image", "the network reads categories, not pixels; use `image: none`")
	}
	if pixelRange == 0 {
		const maxRescale = 1.0 / 16 // A graph that shrinks every input this much is dividing by about 255.
		isRescaled := !slices.ContainsFunc(inputs, func(in input) bool { return math.Abs(in.scale) > maxRescale })
		pixelRange = []float64{1, 255}[boolToInt(isRescaled || im.columns[0].isInteger)]
	}
	mean, meanErr := expandChannels("pixel_mean", o.Image.Mean, 0, channelCount)
	std, stdErr := expandChannels("pixel_std", o.Image.Std, 1, channelCount)
	if err := cmp.Or(meanErr, stdErr); err != nil {
		return nil, err
	}
	if !(pixelRange > 0 && slices.Min(std) > 0) {
		return nil, errs.Configf("pixel_std", "`pixel_range` and `pixel_std` must be positive")
	}
	// The encoder yields values of about unit size for further training, and gain restores the graph's.
	gain := 1.0
	if o.Image.Std == nil {
		gain = pixelRange
	}
	e := &inputEncoding{columns: []features.Column{{Name: name, Kind: features.Image, Role: features.Input, Shape: shape}}, width: len(im.columns)}
	e.encoder.Image = &features.ImageInput{Column: name, Shape: shape, Center: scaleValues(mean, 255/pixelRange), Scale: scaleValues(std, gain*255/pixelRange)}
	for _, in := range inputs {
		index := in.slot
		if area := shape[0] * shape[1]; !isChannelsLast {
			index = in.slot%area*channelCount + in.slot/area
		}
		e.terms, e.offsets = append(e.terms, []term{{index, in.scale * gain}}), append(e.offsets, in.shift)
	}
	if o.Note != nil && o.Image.Mean == nil && o.Image.Std == nil && o.Image.Range == 0 {
		o.Note(fmt.Sprintf("the network is given pixels from 0 to %v; if its training images were scaled otherwise, set `pixel_range`, or `pixel_mean` and `pixel_std`", pixelRange))
	}
	return e, nil
}

func expandChannels(key string, values []float64, fallback float64, channelCount int) ([]float64, error) {
	switch len(values) {
	case 0:
		return slices.Repeat([]float64{fallback}, channelCount), nil
	case 1, channelCount:
		return slices.Repeat(values, channelCount/len(values)), nil
	}
	return nil, errs.Configf(key, "`%s` has %d values, and the image has %s", key, len(values), phrase.Count(channelCount, "channel"))
}
