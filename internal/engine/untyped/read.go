package untyped

import (
	"bytes"
	"context"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/related"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// read is core.Reader.Read with the schema that the entity was loaded with, since
// callers interpret the documents by that one's type.
func (e *Entity) read(ctx context.Context, read func(source txn.Reader) error) error {
	reader, err := e.handle.NewReader(ctx)
	if err != nil {
		return err
	}
	reader.Schema = e.schema
	return reader.Read(ctx, func(source txn.Reader) error { return read(txn.Metered(ctx, source)) })
}

// Get returns the records with some encoded keys, in their order, or ErrNotFound.
func (e *Entity) Get(ctx context.Context, keys [][]byte) ([]Document, error) {
	found := make([]Document, len(keys))
	opener := entity.Opener{Schema: e.schema}
	err := e.read(ctx, func(source txn.Reader) error {
		return source.Get(ctx, e.storeKeys(keys), func(i int, stored stores.Entry) error {
			document, err := opener.OpenDoc(stored)
			if err != nil {
				return err
			}
			found[i] = Document{Key: keys[i], Value: bytes.Clone(document)}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	for i, d := range found {
		if d.Value == nil {
			return nil, e.Fail(keys[i], errs.ErrNotFound)
		}
	}
	return found, nil
}

// Each visits every record. The bytes are valid only during the visit, which must not
// call the store.
func (e *Entity) Each(ctx context.Context, visit func(Document) error) error {
	var visitErr error
	opener := entity.Opener{Schema: e.schema}
	err := e.read(ctx, func(source txn.Reader) error {
		return txn.Each(ctx, source, stores.Range{Space: e.Name}, func(stored stores.Entry) error {
			document, err := opener.OpenDoc(stored)
			if err != nil {
				return err
			}
			visitErr = visit(Document{Key: stored.Key, Value: document, Expires: stored.Expires})
			return visitErr
		})
	})
	if visitErr != nil { // the caller's own error is not the entity's
		return visitErr
	}
	return err
}

// documentRows is a query.Rows whose results are documents.
type documentRows struct{ entity.Opener }

func (r *documentRows) Make() (Document, error) {
	document, err := r.Doc()
	if err != nil {
		return Document{}, err
	}
	return Document{Key: bytes.Clone(r.Key), Value: bytes.Clone(document)}, nil
}

// Select visits a query's results, a chunk at a time. The caller may keep them.
func (e *Entity) Select(ctx context.Context, spec query.Spec, visit func([]Document) error) error {
	rows := &documentRows{entity.Opener{Schema: e.schema}}
	cursor := query.Cursor[Document]{Rows: rows, SpillRows: rows, Chunk: query.StreamChunk}
	if err := start(ctx, e, spec, &cursor); err != nil {
		return err
	}
	defer cursor.Close()
	for !cursor.Done() {
		var chunk []Document
		err := e.read(ctx, func(source txn.Reader) (err error) {
			chunk, err = cursor.Next(ctx, source)
			return err
		})
		if err != nil {
			return err
		}
		if err := visit(chunk); err != nil {
			return err
		}
	}
	return nil
}

// countedRows is a query.Rows whose results are only counted.
type countedRows struct{ entity.Opener }

func (*countedRows) Make() (struct{}, error) { return struct{}{}, nil }

// Count returns the number of a query's results.
func (e *Entity) Count(ctx context.Context, spec query.Spec) (int, error) {
	spec.Counting = true
	newRows := func() query.Rows[struct{}] { return &countedRows{entity.Opener{Schema: e.schema}} }
	cursor := query.Cursor[struct{}]{Rows: newRows(), Chunk: query.BulkChunk}
	if err := startInParallel(ctx, e, spec, &cursor, newRows); err != nil {
		return 0, err
	}
	count := 0
	err := e.read(ctx, func(source txn.Reader) (err error) {
		count, err = cursor.Count(ctx, source)
		return err
	})
	if err != nil {
		return 0, err
	}
	return count, nil
}

// Explain describes how Select would run.
func (e *Entity) Explain(spec query.Spec) (string, error) {
	q, err := related.Bind(e.related, spec)
	if err != nil {
		return "", err
	}
	return q.Explain()
}

// start gives a cursor, which has its Rows, the plan of a query that may cross relations.
func start[R any](ctx context.Context, e *Entity, spec query.Spec, cursor *query.Cursor[R]) error {
	source, err := e.db.SourceOf(ctx)
	if err != nil {
		return errs.InRecord(e.Name, nil, err)
	}
	cursor.Plan = new(query.Plan)
	q, err := related.Plan(ctx, e.related, spec, source, cursor.Plan)
	if err != nil {
		return err
	}
	// Another process may have changed a cached record, which would then not match its index entry.
	cursor.Fresh = !e.db.Capabilities.Owned && cursor.Plan.UsesIndex()
	related.Attach(q, cursor, source)
	return nil
}

// startInParallel is start for a cursor that may divide a large scan among goroutines.
// newRows returns the Rows for one more.
func startInParallel[R any](ctx context.Context, e *Entity, spec query.Spec, cursor *query.Cursor[R], newRows func() query.Rows[R]) error {
	if err := start(ctx, e, spec, cursor); err != nil {
		return err
	}
	reader, err := e.handle.NewReader(ctx)
	if err != nil {
		return err
	}
	if cursor.Filter == nil && e.scansInParallel(&reader) {
		cursor.NewRows = newRows
	}
	return nil
}

// scansInParallel is false in a transaction, which notes what each scan covers, and where
// decoding runs the application's code, which may not be safe for concurrent use.
func (e *Entity) scansInParallel(reader *core.Reader) bool {
	return !reader.InTransaction() && !e.schema.RunsUserCode && stores.ScansInParallel(e.db.Driver)
}
