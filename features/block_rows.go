package features

// AppendRow adds a row of from to b, which must have the same fields or no rows.
func (b *Block) AppendRow(from *Block, row int) {
	b.AppendInputs(from, row)
	b.Targets = append(b.Targets, sliceRow(from.Targets, row, from.RowCount)...)
	b.Weights = append(b.Weights, sliceRow(from.Weights, row, from.RowCount)...)
	b.Groups = append(b.Groups, sliceRow(from.Groups, row, from.RowCount)...)
	b.Times = append(b.Times, sliceRow(from.Times, row, from.RowCount)...)
}

// AppendInputs is AppendRow for a block that holds only inputs.
func (b *Block) AppendInputs(from *Block, row int) {
	b.Numbers = append(b.Numbers, sliceRow(from.Numbers, row, from.RowCount)...)
	b.Levels = append(b.Levels, sliceRow(from.Levels, row, from.RowCount)...)
	b.Texts = append(b.Texts, sliceRow(from.Texts, row, from.RowCount)...)
	b.Pixels = append(b.Pixels, sliceRow(from.Pixels, row, from.RowCount)...)
	b.RowCount++
}

// Reset removes every row, and keeps the buffers.
func (b *Block) Reset() {
	*b = Block{Numbers: b.Numbers[:0], Levels: b.Levels[:0], Texts: b.Texts[:0], Pixels: b.Pixels[:0], Targets: b.Targets[:0], Weights: b.Weights[:0], Groups: b.Groups[:0], Times: b.Times[:0]}
}
