package features

import (
	"fmt"
	"unsafe"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/internal/ngram"
	"github.com/lamina/lamina/internal/phrase"
	"github.com/lamina/lamina/table"
)

// MaxTextBytes is how much of a text cell is read.
const MaxTextBytes = ngram.MaxBytes

// HasText reports whether the column has a cell in Block.Texts.
func (c *Column) HasText() bool { return c.Kind == Text || c.NGrams }

// TextSlotCount returns the number of entries per row in a Block's Texts.
func (s *Schema) TextSlotCount() int { return s.textSlotCount }

// GetText returns the cell of an input that has text, in one row of b.
func (s *Schema) GetText(b *Block, row int, c *Column) string {
	return b.Texts[row*s.textSlotCount+c.TextSlot]
}

// parseText returns a cell as Block.Texts holds it.
func parseText[T string | []byte](text T) T {
	if cell.ClassifyMissing(text) == cell.Missing {
		return text[:0]
	}
	return ngram.Truncate(text)
}

// putText stores a cell of an input that has text. It keeps a reference to text.
func (s *Schema) putText(b *Block, row int, c *Column, text string, t *ParseStats) {
	if len(text) > MaxTextBytes {
		t.addTruncated(c)
	}
	if text = parseText(text); text == "" && c.Kind == Text {
		t.addMissing(c)
	}
	b.Texts[row*s.textSlotCount+c.TextSlot] = text
}

func (p *Parser) parseTexts(b *binding, column *table.Column, into *Block, t *ParseStats) {
	for row := range into.RowCount {
		p.schema.putText(into, row, b.Column, string(column.Text(row)), t)
	}
}

func formatTruncatedNote(c *Column, count int) string {
	return fmt.Sprintf("column %q: read only the first %d KB of %s", c.Name, MaxTextBytes>>10, phrase.Count(count, "longer cell"))
}

// A textField locates a text. A record holds its offset in Data.texts and then its length, or else
// its index in dictionary.
type textField struct {
	offset     int
	dictionary []string
}

// textFieldWidth is the number of record values for a text in Data.texts.
const textFieldWidth = 2

// addText sets the text field at the start of record to a cell. Data.append makes its offset absolute.
func (p *recordBatch) addText(record []float64, text []byte) {
	record[0], record[1] = float64(len(p.texts)), float64(len(text))
	p.texts = append(p.texts, text...)
}

// addTexts sets the text field at dst[row*stride] for each kept row of a column.
func (p *recordBatch) addTexts(column *table.Column, stats *cellStats, dst []float64, stride int) {
	for _, row := range p.kept {
		text := column.Text(int(row))
		if len(text) > MaxTextBytes {
			stats.truncatedCount++
		}
		if text = parseText(text); len(text) == 0 {
			stats.emptyTextCount++
		}
		p.addText(dst[int(row)*stride:], text)
	}
}

// appendTexts stores the texts of p, and rebases its records on them.
func (d *Data) appendTexts(p *recordBatch) error {
	for _, offset := range d.storedTextOffsets {
		for _, row := range p.kept {
			p.records[int(row)*d.records.width+offset] += float64(d.texts.rowCount)
		}
	}
	return d.texts.append(p.texts)
}

// decodeTexts sets b.Texts, which has its size already, to these fields of records.
func (d *Data) decodeTexts(records []float64, fields []textField, b *Block) error {
	slotCount, width := len(fields), d.records.width
	for slot, field := range fields {
		values := records[field.offset:]
		if field.dictionary != nil {
			for row := range b.RowCount {
				b.Texts[row*slotCount+slot] = parseText(field.dictionary[int(values[row*width])])
			}
			continue
		}
		// The cells of consecutive rows are usually adjacent, and take one read.
		for row := 0; row < b.RowCount; {
			start, size, end := values[row*width], 0.0, row
			for ; end < b.RowCount && values[end*width] == start+size; end++ {
				size += values[end*width+1]
			}
			buffer := make([]byte, int(size))
			if err := d.texts.readInto(buffer, int(start)); err != nil {
				return err
			}
			for rest := unsafe.String(unsafe.SliceData(buffer), len(buffer)); row < end; row++ {
				length := int(values[row*width+1])
				b.Texts[row*slotCount+slot], rest = rest[:length], rest[length:]
			}
		}
	}
	return nil
}

// getStoredTextBytes returns the mean size of a row in d.texts.
func (d *Data) getStoredTextBytes() int { return d.texts.rowCount / max(1, d.RowCount) }
