package features

import (
	"context"
	"errors"

	"github.com/lamina/lamina/internal/errs"
	"github.com/lamina/lamina/table"
)

// maxPasses exceeds what any table needs: a plan changes once for its kind, its format and its
// unit, once if its codes prove to be amounts, and again if a target's plan changes the kept rows.
const maxPasses = 8

// Read infers the schema of a table and parses every row. Rows with no value for any target are
// dropped, with a note, as are rows of weight 0. The caller closes the result.
//
// It infers each column's kind from the first chunk and verifies it while parsing, so the table is
// read again only if that inference was wrong, or if a target has sentinels or outliers.
func Read(ctx context.Context, src table.Source, r ReadOptions) (*Data, error) {
	data, err := readExcluding(ctx, src, r, nil)
	if err != nil || r.KeepOutliers || r.Version1 {
		return data, err
	}
	invalid, err := data.findInvalidLabels()
	if err == nil && len(invalid) == 0 {
		return data, nil
	}
	if err := errors.Join(err, data.Close()); err != nil {
		return nil, err
	}
	return readExcluding(ctx, src, r, invalid)
}

// readExcluding is Read with the values to read as missing, by target name.
func readExcluding(ctx context.Context, src table.Source, r ReadOptions, excluded map[string][]float64) (*Data, error) {
	fields, targets, err := assignRoles(src, r)
	if err != nil {
		return nil, err
	}
	for _, f := range targets {
		f.ExcludedValues = excluded[f.Name]
	}
	v := &typeInference{src: src, options: r, allFields: fields, targets: targets}
	if err := v.inferFromFirstChunk(ctx); err != nil {
		return nil, err
	}
	if _, err := v.findVectors(ctx); err != nil {
		return nil, err
	}
	for range maxPasses {
		again := false
		if err = v.runPass(ctx); err == nil {
			again, err = v.findVectors(ctx) // in a column that starts empty
		}
		if err == nil && !again {
			again, err = v.updatePlans(true)
		}
		if again && err == nil {
			if err := v.data.Close(); err != nil {
				return nil, err
			}
			continue
		}
		if err == nil {
			err = v.buildSchema()
		}
		if err != nil {
			return nil, errors.Join(err, v.data.Close())
		}
		return v.data, nil
	}
	return nil, errs.Inputf(errs.AmbiguousInput, "%s gives different column types on each pass; if it is not being written to, set them with `types`", src.Name())
}
