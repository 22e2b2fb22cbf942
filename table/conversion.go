package table

import (
	"reflect"
	"slices"
)

// conversionRevision is the current set of rules for turning stored values into cells.
const conversionRevision = 1

// A Conversion records how a training table was turned into cells. A model stores it, so that
// later tables are read in the same way. The zero value is the reading of format version 1.
type Conversion struct {
	// Revision 1 adds the meaning that number formats, merged cells, Arrow metadata and
	// multi-row headers carry.
	Revision int             `json:"revision,omitempty"`
	Image    ImageConversion `json:"image,omitzero"`
	// OptionalKeys are the JSON keys that some training records lacked. Any record may omit them.
	OptionalKeys []string `json:"optional_keys,omitempty"`
}

// NewConversion returns the conversion that a source applies, given its Info.
func NewConversion(info Info) Conversion {
	c := Conversion{Revision: conversionRevision, Image: info.Image, OptionalKeys: slices.Clone(info.OptionalKeys)}
	c.Image.Shape = [3]int{}
	return c
}

// An ImageConversion maps images to one byte for each pixel and channel.
type ImageConversion struct {
	// Shape is the height, width and channel count. A model stores it with the image column.
	Shape [3]int `json:"-"`
	// Levels are the ascending 16-bit samples that map to evenly spaced bytes from 0 to 255, with
	// linear interpolation between them. If nil, the full range maps linearly.
	Levels []float64 `json:"levels,omitempty"`
	// Background is what transparent pixels are composited over: "" for white, "black", "gray",
	// or "none" to ignore the alpha channel.
	Background string `json:"background,omitempty"`
	// CellLevels is like Levels for a table with one column for each pixel. If nil, its cells are bytes.
	CellLevels []float64 `json:"cell_levels,omitempty"`
	// FirstPixelColumn is the name of the first such column.
	FirstPixelColumn string `json:"first_pixel_column,omitempty"`
}

// IsVersion1 reports whether cells must be read as format version 1 read them.
func (o *Options) IsVersion1() bool { return o.Conversion != nil && o.Conversion.Revision == 0 }

// Reopen returns src as if it had been opened with the given [Options.Conversion] and
// [Options.KeepRows]. The result is valid until src is closed, and needs no Close of its own.
// A Source from another package is returned unchanged.
func Reopen(src Source, conversion Conversion, keepRows bool) (Source, error) {
	s, ok := src.(*source)
	if !ok || s.open == nil {
		return src, nil
	}
	s.reopenMutex.Lock()
	defer s.reopenMutex.Unlock()
	for _, view := range append([]*source{s}, s.views...) {
		if view.options.KeepRows == keepRows && reflect.DeepEqual(view.options.Conversion, &conversion) {
			return view, nil
		}
	}
	o := s.options
	o.Conversion, o.KeepRows = &conversion, keepRows
	reader, err := s.open(o)
	if err != nil {
		return nil, err
	}
	view := &source{name: s.name, reader: reader, options: o}
	s.views = append(s.views, view)
	return view, nil
}

// An imageReader is a Reader of images.
type imageReader interface{ SetImageConversion(ImageConversion) }

// SetImageConversion makes later scans of src apply a conversion to its images. It does nothing
// to a source without images.
func SetImageConversion(src Source, conversion ImageConversion) {
	if s, ok := src.(*source); ok {
		if r, ok := s.reader.(imageReader); ok && (s.options.Conversion == nil || !reflect.DeepEqual(s.reader.Info().Image, conversion)) {
			r.SetImageConversion(conversion)
		}
	}
}
