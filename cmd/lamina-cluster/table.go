package main

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/lamina/lamina/table"
)

const (
	// maxPartBytes is the approximate size limit of a part, before compression.
	maxPartBytes = 16 << 20
	// maxConcurrentTransfers limits the uploads or downloads of one command.
	maxConcurrentTransfers = 8
)

// storedTable is a table that is split into parts in the store.
type storedTable struct {
	Name    string     `json:"Name"`
	Columns []string   `json:"Columns"`
	Info    table.Info `json:"Info"`
	Parts   []*part    `json:"Parts"`
}

type part struct {
	Ref blobRef `json:"Ref"`
	// FirstRow counts from 1.
	FirstRow int `json:"First"`
	RowCount int `json:"Rows"`
}

// putTable stores a table in parts of about rowsPerPart rows or maxPartBytes, whichever is less.
func (s *store) putTable(ctx context.Context, src table.Source, rowsPerPart int) (*storedTable, error) {
	t, w, rows := &storedTable{Name: src.Name(), Columns: src.Columns()}, newPartWriter(), 0
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(maxConcurrentTransfers)
	flush := func() {
		full, p := w, &part{FirstRow: rows + 1, RowCount: w.rowCount}
		t.Parts, w, rows = append(t.Parts, p), newPartWriter(), rows+p.RowCount
		uploads.Go(func() error {
			data, err := full.finish()
			if err == nil {
				p.Ref, err = s.put(ctx, data)
			}
			return err
		})
	}
	err := src.Scan(ctx, func(c *table.Chunk) error {
		err := w.write(c, len(c.Columns))
		if w.rowCount >= rowsPerPart || w.byteCount >= maxPartBytes {
			flush()
		}
		return err
	})
	if err == nil && w.rowCount > 0 {
		flush()
	}
	if failure := uploads.Wait(); failure != nil {
		return nil, failure
	}
	t.Info = src.Info() // Its notes are complete only now.
	return t, err
}

// storedSource reads some parts of a stored table.
type storedSource struct {
	table *storedTable
	parts []*part
	fetch func(context.Context, blobRef) ([]byte, error)
}

func (s storedSource) Name() string      { return s.table.Name }
func (s storedSource) Columns() []string { return s.table.Columns }
func (s storedSource) Info() table.Info  { return s.table.Info }
func (storedSource) Close() error        { return nil }

func (s storedSource) Scan(ctx context.Context, yield func(*table.Chunk) error) error {
	for _, p := range s.parts {
		data, err := s.fetch(ctx, p.Ref)
		if err == nil {
			err = readPart(data, yield)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
