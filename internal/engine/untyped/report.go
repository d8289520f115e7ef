package untyped

import (
	"context"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/report"
	"github.com/kvmap/kvmap/internal/txn"
)

// Report returns some columns of each result of a query, or of each group if a column is an
// aggregate. Each row is a document of the type row, which has a field for each column.
func (e *Entity) Report(ctx context.Context, spec query.Spec, columns []report.Column) (row *shape.Type, rows [][]byte, err error) {
	reader, err := e.handle.NewReader(ctx)
	if err != nil {
		return nil, nil, err
	}
	r, err := e.related.Report(columns, reader.Source())
	if err != nil {
		return nil, nil, err
	}
	collect := func(values [][]byte) error {
		rows = append(rows, rowDocument(columns, values))
		return ctx.Err()
	}
	parallel := e.scansInParallel(&reader)
	err = e.read(ctx, func(source txn.Reader) error {
		options := report.Source{Reader: source, Parallel: parallel, Fresh: !e.db.Capabilities.Owned}
		return e.related.RunReport(ctx, r, r.Spec(spec), options, reader.Source(), collect)
	})
	if err != nil {
		return nil, nil, err
	}
	return r.RowType(), rows, nil
}

func rowDocument(columns []report.Column, values [][]byte) []byte {
	size := msgp.MapHeaderSize
	for i, c := range columns {
		size += msgp.StringPrefixSize + len(c.Name) + len(values[i])
	}
	document := msgp.AppendMapHeader(make([]byte, 0, size), uint32(len(columns)))
	for i, c := range columns {
		document = msgp.AppendString(document, c.Name)
		document = append(document, values[i]...)
	}
	return document
}
