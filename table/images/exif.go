package images

import (
	"bytes"
	"encoding/binary"
)

// An orientation maps a pixel of the upright image to the stored one: mirror first, then transpose.
type orientation struct{ mirrorX, mirrorY, transposed bool }

// exifOrientations lists EXIF's orientations 1 to 8.
var exifOrientations = [8]orientation{
	{},
	{mirrorX: true},
	{mirrorX: true, mirrorY: true},
	{mirrorY: true},
	{transposed: true},
	{transposed: true, mirrorX: true},
	{transposed: true, mirrorX: true, mirrorY: true},
	{transposed: true, mirrorY: true},
}

func (t orientation) sourcePoint(x, y, width, height int) (int, int) {
	if t.mirrorX {
		x = width - 1 - x
	}
	if t.mirrorY {
		y = height - 1 - y
	}
	if t.transposed {
		return y, x
	}
	return x, y
}

// readOrientation reads the EXIF orientation of a file, which Go's decoders ignore.
func readOrientation(file []byte) orientation {
	const orientationTag, entrySize = 0x0112, 12
	tiff := bytes.TrimPrefix(findExif(file), []byte(exifSignature))
	if len(tiff) < 8 {
		return orientation{}
	}
	order := binary.ByteOrder(binary.BigEndian)
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := skipBytes(tiff, uint64(order.Uint32(tiff[4:])))
	if len(directory) < 2 {
		return orientation{}
	}
	entries := directory[2:]
	for n := order.Uint16(directory); n > 0 && len(entries) >= entrySize; n, entries = n-1, entries[entrySize:] {
		if value := order.Uint16(entries[8:]); order.Uint16(entries) == orientationTag && value >= 1 && value <= 8 {
			return exifOrientations[value-1]
		}
	}
	return orientation{}
}

const exifSignature = "Exif\x00\x00"

// findExif returns a JPEG, PNG, WebP or TIFF file from the start of its EXIF data on, or nil.
func findExif(file []byte) []byte {
	switch {
	case bytes.HasPrefix(file, []byte("II*")), bytes.HasPrefix(file, []byte("MM\x00*")):
		return file // EXIF has the structure of a TIFF file
	case bytes.HasPrefix(file, []byte("\xff\xd8")):
		const app1, startOfScan = 0xe1, 0xda
		for rest := file[2:]; len(rest) >= 4 && rest[0] == 0xff && rest[1] != startOfScan; rest = skipBytes(rest, 2+uint64(binary.BigEndian.Uint16(rest[2:]))) {
			if rest[1] == app1 && bytes.HasPrefix(rest[4:], []byte(exifSignature)) {
				return rest[4:]
			}
		}
	case bytes.HasPrefix(file, []byte("\x89PNG")):
		for rest := skipBytes(file, 8); len(rest) >= 8; rest = skipBytes(rest, 12+uint64(binary.BigEndian.Uint32(rest))) {
			if string(rest[4:8]) == "eXIf" {
				return rest[8:]
			}
		}
	case bytes.HasPrefix(file, []byte("RIFF")):
		for rest := skipBytes(file, 12); len(rest) >= 8; rest = skipBytes(rest, 8+(uint64(binary.LittleEndian.Uint32(rest[4:]))+1)&^1) {
			if string(rest[:4]) == "EXIF" {
				return rest[8:]
			}
		}
	}
	return nil
}

func skipBytes(data []byte, n uint64) []byte { return data[min(n, uint64(len(data))):] }
