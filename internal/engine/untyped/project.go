package untyped

import (
	"context"

	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/report"
)

// Project is [Entity.Report] for columns that are not aggregates. It visits the rows a chunk at
// a time, in constant memory, and at least once. The caller may keep them.
func (e *Entity) Project(ctx context.Context, spec query.Spec, columns []report.Column, visit func(row *shape.Type, rows [][]byte) error) error {
	reader, err := e.handle.NewReader(ctx)
	if err != nil {
		return err
	}
	r, err := e.related.Report(columns, reader.Source())
	if err != nil {
		return err
	}
	row := r.RowType()
	var rows [][]byte
	collect := func(values [][]byte) error {
		rows = append(rows, rowDocument(columns, values))
		return nil
	}
	read := func(add func(documents [][]byte) error) error {
		return e.Select(ctx, spec, func(chunk []Document) error {
			documents := make([][]byte, len(chunk))
			for i, d := range chunk {
				documents[i] = d.Value
			}
			rows = make([][]byte, 0, len(chunk))
			if err := add(documents); err != nil {
				return e.Fail(nil, err)
			}
			return visit(row, rows)
		})
	}
	return r.RunOn(ctx, read, collect)
}
