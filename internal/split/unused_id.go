package split

import (
	"context"
	"errors"
	"hash/fnv"
	"regexp"

	"github.com/lamina/lamina/features"
	"github.com/lamina/lamina/table"
)

// UnusedID is a repeated id that is not an input. It still tells which rows are of one entity.
type UnusedID struct {
	name string
	// hashes has an entry for each row of the source, dropped ones included.
	hashes []uint64
}

var contactNamePattern = regexp.MustCompile(`(?i)e-?mail|phone|user_?name`)

// ReadUnusedID returns the unused column of src that is named as an id and has the most repeated
// values, or nil. It reads the whole source again only if the first rows show one.
func ReadUnusedID(ctx context.Context, src table.Source, schema *features.Schema) (*UnusedID, error) {
	var candidates []string
	for _, column := range schema.Columns {
		if column.Role == features.Unused && (idNamePattern.MatchString(column.Name) || contactNamePattern.MatchString(column.Name)) {
			candidates = append(candidates, column.Name)
		}
	}
	if candidates == nil {
		return nil, nil
	}
	heads, err := hashColumns(ctx, src, candidates, maxStructureRows)
	if err != nil {
		return nil, err
	}
	var best *UnusedID
	maxEntropy := 0.0
	for i, hashes := range heads {
		g := groupByKey(len(hashes), func(row int) uint64 { return hashes[row] })
		if entropy := g.collisionEntropy(); g.isRepeatedID(entropy) && entropy > maxEntropy {
			best, maxEntropy = &UnusedID{candidates[i], hashes}, entropy
		}
	}
	if best == nil || len(best.hashes) < maxStructureRows {
		return best, nil
	}
	all, err := hashColumns(ctx, src, []string{best.name}, features.MaxRows)
	best.hashes = all[0]
	return best, err
}

// hashColumns hashes the cells of the named columns, in at least the first minRowCount rows.
func hashColumns(ctx context.Context, src table.Source, names []string, minRowCount int) ([][]uint64, error) {
	hashes, errEnough, hasher := make([][]uint64, len(names)), errors.New("enough rows"), fnv.New64a()
	err := table.Map(ctx, src, 1, func(_ int, chunk *table.Chunk) (*table.Chunk, error) { return chunk, nil }, func(chunk *table.Chunk) error {
		for i, name := range names {
			column := &chunk.Columns[features.MatchName(name, src.Columns())]
			for row := range chunk.Rows {
				hasher.Reset()
				hasher.Write(column.Text(row))
				hashes[i] = append(hashes[i], hasher.Sum64())
			}
		}
		if len(hashes[0]) >= minRowCount {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return hashes, err
}

func (id *UnusedID) newEntity(data *features.Data, a *analysis) (entity *Entity, entropy float64) {
	keyOf := func(row int) uint64 { return id.hashes[data.SourceRow(row)] }
	g := groupByKey(len(a.Rows), keyOf)
	return &Entity{
		Columns: []string{id.name}, Count: g.count(), IsGrouped: g.labelAgreement(a.Labels, a.isClass) >= copyLabelAgreement,
		Key: func(_ *features.Block, _, tableRow int) uint64 { return keyOf(tableRow) },
	}, g.collisionEntropy()
}
