package features

import (
	"encoding/binary"
	"sync"
)

// Augment configures random data augmentation of training images.
type Augment struct {
	Flip  bool `json:"flip,omitempty"`  // flip half of the images horizontally
	Shift int  `json:"shift,omitempty"` // translate by up to this many pixels on each axis, repeating the edge
}

// A pixelTable maps each byte value of each channel to its input.
type pixelTable [4][256]float32

func (p *pixelTable) set(in *ImageInput) {
	for channel, center := range in.Center {
		for value := range p[channel] {
			p[channel][value] = float32((float64(value) - center) / in.Scale[channel])
		}
	}
}

// apply converts len(dst) pixel bytes.
func (p *pixelTable) apply(dst []float32, pixels []byte, channels int) {
	pixels = pixels[:len(dst)]
	if channels == 1 {
		gray := &p[0]
		for ; len(dst) >= 8 && len(pixels) >= 8; dst, pixels = dst[8:], pixels[8:] {
			dst[0], dst[1], dst[2], dst[3] = gray[pixels[0]], gray[pixels[1]], gray[pixels[2]], gray[pixels[3]]
			dst[4], dst[5], dst[6], dst[7] = gray[pixels[4]], gray[pixels[5]], gray[pixels[6]], gray[pixels[7]]
		}
	}
	for channel := range channels {
		values := &p[channel]
		for i := channel; i < len(dst); i += channels {
			dst[i] = values[pixels[i]]
		}
	}
}

// An imageEncoder converts images to inputs, with optional augmentation. It is safe for concurrent use.
type imageEncoder struct {
	Augment
	pixelTable
	shape   [3]int
	buffers sync.Pool // of *[]byte, for an augmented image
}

func newImageEncoder(in *ImageInput, a Augment) *imageEncoder {
	p := &imageEncoder{Augment: a, shape: in.Shape}
	p.buffers.New = func() any { return new(make([]byte, in.PixelCount())) }
	p.Shift = max(0, min(p.Shift, in.Shape[0]-1, in.Shape[1]-1))
	p.set(in)
	return p
}

// encode writes one image. Its augmentation depends only on key and row.
func (p *imageEncoder) encode(dst []float32, pixels []byte, key uint64, row int32) {
	if key != 0 && p.Augment != (Augment{}) {
		draw, choices := mix(key, uint64(row)), uint64(2*p.Shift+1)
		right, down := int(draw>>1&0xffffff%choices)-p.Shift, int(draw>>32%choices)-p.Shift
		augmented := p.buffers.Get().(*[]byte)
		defer p.buffers.Put(augmented)
		p.augment(*augmented, pixels, p.Flip && draw&1 != 0, right, down)
		pixels = *augmented
	}
	p.apply(dst, pixels, p.shape[2])
}

// augment sets dst to the image translated right and down, then flipped if flip is set.
func (p *imageEncoder) augment(dst, pixels []byte, flip bool, right, down int) {
	height, channels := p.shape[0], p.shape[2]
	line, shift := p.shape[1]*channels, right*channels
	for y := range height {
		from, to := pixels[min(max(y-down, 0), height-1)*line:][:line], dst[y*line:][:line]
		copy(to[max(shift, 0):], from[max(-shift, 0):])
		for i := shift - 1; i >= 0; i-- {
			to[i] = to[i+channels]
		}
		for i := line + shift; i < line; i++ {
			to[i] = to[i-channels]
		}
		if flip {
			flipRow(to, channels)
		}
	}
}

func flipRow(line []byte, channels int) {
	for ; channels == 1 && len(line) >= 16; line = line[8 : len(line)-8] {
		end := line[len(line)-8:]
		left, right := binary.BigEndian.Uint64(line), binary.BigEndian.Uint64(end)
		binary.LittleEndian.PutUint64(line, right)
		binary.LittleEndian.PutUint64(end, left)
	}
	for channel := range channels {
		for i, j := channel, len(line)-channels+channel; i < j; i, j = i+channels, j-channels {
			line[i], line[j] = line[j], line[i]
		}
	}
}

// IsStatic reports whether Fill ignores its key. It implements fit.Static.
func (v *View) IsStatic() bool { return v.imageEncoder == nil || v.imageEncoder.Augment == (Augment{}) }
