package features

import "slices"

// WithVersion1Dates returns the rows of d with the date parts that format version 1 had, so that
// they match a checkpoint of that version. The result shares d's storage and must not be closed.
func (d *Data) WithVersion1Dates() (*Data, error) {
	schema := *d.Schema
	schema.Columns = slices.Clone(schema.Columns)
	var counts slotCounts
	for i := range schema.Columns {
		c := &schema.Columns[i]
		c.Parts = slices.DeleteFunc(slices.Clone(c.Parts), func(p DatePart) bool { return p == DayOfMonth || p == DayOfYear })
		if c.UnboundedTrend = false; c.IsInput() {
			c.Slot, c.TextSlot = counts.allocate(c), counts.allocateText(c)
		}
	}
	converted := d.shareStorage(&schema)
	converted.layout.numbers = slices.Clone(d.layout.numbers)
	for i, source := range converted.layout.numbers {
		if source.date != nil {
			converted.layout.numbers[i].date = schema.Column(source.date.Name)
		}
	}
	return converted, schema.Validate()
}
