package features

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/lamina/lamina/features/internal/cell"
	"github.com/lamina/lamina/table"
)

func TestShortNumbersAgreeWithPlainNumbers(t *testing.T) {
	const alphabet, formatFlags = "000011123456789...--/:,e \x00\xb0\xff", cell.NotComma | cell.AmbiguousDot
	r, cells := rand.New(rand.NewPCG(1, 2)), make([]string, 50_000)
	for row := range cells {
		for range r.IntN(11) {
			i := r.IntN(len(alphabet) - 8*r.IntN(2))
			cells[row] += alphabet[i : i+1]
		}
	}
	column, values := table.TextColumn(cells), make([]float64, len(cells))
	for _, c := range []struct {
		format cell.Format
		known  cell.Flags
		bound  float64
	}{{cell.Point, 0, math.Inf(1)}, {cell.Point, cell.NotComma, 1e6}, {cell.Point, formatFlags, 1e6}, {cell.Comma, formatFlags, 1e6}} {
		b, parsedCount := &binding{Column: &Column{Min: -c.bound, Max: c.bound}, format: c.format}, 0
		parser := b.newShortNumberParser(c.known)
		for row := range cells {
			if parser.parse(values, 1, new(column.Texts()), row, row+1) == row {
				continue
			}
			expected, flags, ok := cell.ParsePlainNumber(column.Text(row), c.format)
			if !ok || math.Float64bits(values[row]) != math.Float64bits(expected) || flags&formatFlags&^c.known != 0 || math.Abs(expected) > c.bound {
				t.Fatalf("%q with %+v: got %v, expected %v, flags %b, %v", cells[row], c, values[row], expected, flags, ok)
			}
			parsedCount++
		}
		if parsedCount < len(cells)/10 {
			t.Errorf("%+v: only %d cells were parsed", c, parsedCount)
		}
	}
}
