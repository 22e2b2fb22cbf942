package features

import (
	"slices"

	"github.com/lamina/lamina/table"
)

// SetConversion records how the training table was converted, given its Info.
func (s *Schema) SetConversion(info table.Info) {
	s.Conversion = table.NewConversion(info)
	s.Conversion.OptionalKeys = slices.DeleteFunc(s.Conversion.OptionalKeys, func(name string) bool {
		c := s.Column(name)
		return c == nil || c.Role == Unused
	})
	if s.TableConversion().Image.Shape == [3]int{} {
		s.Conversion.Image = table.ImageConversion{}
	}
}

// TableConversion returns the value of table.Options.Conversion for a table that the schema will parse.
func (s *Schema) TableConversion() table.Conversion {
	conversion := s.Conversion
	for i := range s.Columns {
		if c := &s.Columns[i]; c.Kind == Image && c.IsInput() {
			conversion.Image = s.getImageConversion(c)
		}
	}
	return conversion
}

func (s *Schema) getImageConversion(c *Column) table.ImageConversion {
	conversion := s.Conversion.Image
	conversion.Shape = c.Shape
	return conversion
}

// Reopen returns src as the training table was read. See [table.Reopen].
func (s *Schema) Reopen(src table.Source, keepRows bool) (table.Source, error) {
	return table.Reopen(src, s.TableConversion(), keepRows)
}

// IsOptional reports whether a record may omit a column, as some training records did.
func (s *Schema) IsOptional(name string) bool {
	return slices.Contains(s.Conversion.OptionalKeys, name)
}
