package features

import "slices"

// A LevelSubset is the levels that a model's encoders distinguish from an unseen one. A model
// stores only those, because any other value would be revealed without affecting a prediction.
type LevelSubset struct {
	// Schema lists only those levels.
	Schema *Schema
	// remaps has, for each level slot, the new index of each level, or UnseenLevel.
	remaps [][]int32
}

// FindUsedLevels returns the input levels that have their own id in at least one encoder, or nil
// if all of them do.
func FindUsedLevels(s *Schema, encoders []*Encoder) (*LevelSubset, error) {
	isUsed := make([][]bool, s.levelSlotCount)
	for _, c := range s.inputs {
		if c.Kind == Category {
			isUsed[c.Slot] = make([]bool, len(c.Levels))
		}
	}
	for _, e := range encoders {
		for _, in := range e.listLevelInputs() {
			for level, id := range in.IDs {
				isUsed[in.Slot][level] = isUsed[in.Slot][level] || id != in.UnseenID
			}
		}
	}
	if !slices.ContainsFunc(isUsed, func(levels []bool) bool { return slices.Contains(levels, false) }) {
		return nil, nil
	}
	subset := &LevelSubset{Schema: new(*s), remaps: make([][]int32, s.levelSlotCount)}
	subset.Schema.Columns = slices.Clone(s.Columns)
	for _, original := range s.inputs {
		if original.Kind != Category {
			continue
		}
		c, remap := &subset.Schema.Columns[original.position], make([]int32, len(original.Levels))
		c.Levels = nil
		for level, name := range original.Levels {
			if remap[level] = UnseenLevel; isUsed[c.Slot][level] {
				remap[level], c.Levels = int32(len(c.Levels)), append(c.Levels, name)
			}
		}
		subset.remaps[c.Slot] = remap
	}
	return subset, subset.Schema.Validate()
}

// listLevelInputs returns the encoder's inputs that read Block.Levels.
func (e *Encoder) listLevelInputs() []*CategoryInput {
	return slices.DeleteFunc(e.ListCodes(), func(in *CategoryInput) bool { return len(in.Values) > 0 })
}

// ConvertEncoder returns a copy of e that gives the same ids under s.Schema.
func (s *LevelSubset) ConvertEncoder(e *Encoder) *Encoder {
	converted := *e
	converted.Categories, converted.Codes = slices.Clone(e.Categories), slices.Clone(e.Codes)
	for _, in := range converted.listLevelInputs() {
		var ids []int32
		for level, id := range in.IDs {
			if s.remaps[in.Slot][level] != UnseenLevel {
				ids = append(ids, id)
			}
		}
		in.IDs = ids
	}
	return &converted
}

// ConvertData returns the rows of d, which Read returned, as s.Schema parses them. The result
// shares d's storage and must not be closed.
func (s *LevelSubset) ConvertData(d *Data) *Data {
	converted := d.shareStorage(s.Schema)
	converted.layout.levels = slices.Clone(d.layout.levels)
	for slot := range converted.layout.levels {
		source := &converted.layout.levels[slot]
		source.remap = slices.Clone(source.remap)
		for id, level := range source.remap {
			if level >= 0 {
				source.remap[id] = s.remaps[slot][level]
			}
		}
	}
	return converted
}

// OmitsRareLevels reports whether the column had values in training that Levels does not list.
func (c *Column) OmitsRareLevels() bool { return c.Kind == Category && len(c.Levels) < c.DistinctCount }
