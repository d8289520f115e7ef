package core

import (
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Reader is the one way to read an entity's records for a caller. It picks the
// transaction, the snapshot or the store, and checks after each read that the schema was current.
type Reader struct {
	// Schema is what the reads are planned and decoded with.
	Schema *entity.Schema
	handle *Handle
	source txn.Reader
	// snapshotLayout is the entity's in the snapshot that is read, or nil outside one.
	snapshotLayout *entity.Layout
}

// SourceOf returns what reads made with ctx go to: its transaction or snapshot or,
// outside those, the store, with its cache if it has one.
func (db *DB) SourceOf(ctx context.Context) (txn.Reader, error) {
	s, err := db.scope(ctx)
	if err != nil {
		return nil, err
	}
	switch {
	case s == nil:
		return db.Store, nil
	case s.snapshot != nil:
		return s.snapshot, nil
	}
	return s.tx.Tx, nil
}

// NewReader returns a reader from [DB.SourceOf].
func (h *Handle) NewReader(ctx context.Context) (Reader, error) {
	source, err := h.db.SourceOf(ctx)
	if err != nil {
		return Reader{}, err
	}
	return h.ReaderFrom(ctx, source)
}

// ReaderFrom returns a reader from a given source. A [Snapshot] must be passed as it is,
// unwrapped, since the schema is then the one that it has.
func (h *Handle) ReaderFrom(ctx context.Context, source txn.Reader) (Reader, error) {
	snapshot, ok := source.(*Snapshot)
	if !ok {
		s, err := h.Schema()
		return Reader{Schema: s, handle: h, source: source}, err
	}
	s, err := snapshot.schemaOf(ctx, h)
	if err != nil {
		return Reader{}, err
	}
	return Reader{Schema: s, handle: h, source: source, snapshotLayout: s.Layout}, nil
}

// Source returns where the reader reads, for readers of related entities.
func (r *Reader) Source() txn.Reader { return r.source }

// InTransaction reports whether the source is a transaction.
func (r *Reader) InTransaction() bool {
	_, isTx := r.source.(*txn.Tx)
	return isTx
}

// InSnapshot reports whether the source is a snapshot, which no write changes.
func (r *Reader) InSnapshot() bool { return r.snapshotLayout != nil }

// Read calls read, which opens and decodes records in its visits, with an
// [entity.Opener] of the reader's Schema. If Read fails, the results must be dropped.
func (r *Reader) Read(ctx context.Context, read func(source txn.Reader) error) error {
	source := r.source
	if r.handle.db.Observers != nil {
		source = Counting(ctx, source, *r)
	}
	err := read(r.Schema.ForDecoding(source))
	err = r.checkAfter(ctx, err)
	if err != nil {
		return r.handle.scope.Conceal(errs.InRecord(r.Schema.Name, nil, err))
	}
	return nil
}

// ReadTogether is Read for requests that span the entities of several readers, which
// have one source.
func ReadTogether(ctx context.Context, readers []Reader, read func(source txn.Reader) error) error {
	source := Counting(ctx, readers[0].source, readers...)
	if i := slices.IndexFunc(readers, func(r Reader) bool { return r.Schema.RunsUserCode }); i >= 0 {
		source = readers[i].Schema.ForDecoding(source)
	}
	err := read(source)
	for i := range readers {
		err = readers[i].checkAfter(ctx, err)
	}
	return readers[0].handle.scope.Conceal(errs.InRecord(readers[0].Schema.Name, nil, err))
}

// checkAfter takes the error of a read. A record that does not decode may be one that
// a migration has just replaced, so a stale schema is reported in place of that error.
func (r *Reader) checkAfter(ctx context.Context, readErr error) error {
	if readErr != nil && !errors.Is(readErr, errs.ErrSchema) && !errors.Is(readErr, errs.ErrCorrupt) {
		return readErr
	}
	if err := r.checkSchemaCurrent(ctx); err != nil {
		return err
	}
	return readErr
}

// checkSchemaCurrent returns ErrSchema if a migration or a copy may have replaced
// records or indexes under what was just read.
func (r *Reader) checkSchemaCurrent(ctx context.Context) error {
	if r.InSnapshot() {
		if r.Schema.Generation != r.snapshotLayout.Generation { // the caller has set a Schema of its own
			return errs.InRecord(r.Schema.Name, nil, errSchemaChanged)
		}
		return nil
	}
	wasClosed := r.Schema.State != "" && r.Schema.Readable() != nil
	if err := r.handle.Refresh(ctx, wasClosed); err != nil {
		return err
	}
	latest := r.handle.Layout()
	if latest == r.Schema.Layout && latest.State == "" {
		return nil
	}
	if err := latest.Readable(); err != nil {
		return err
	}
	if latest.Epoch == r.Schema.Epoch && !wasClosed {
		return nil
	}
	if _, err := r.handle.Schema(); err != nil {
		return err
	}
	return errs.InRecord(latest.Name, nil, errSchemaChanged)
}

var errSchemaChanged = errs.New(errs.ErrSchema, "a migration or a copy has changed it since this read was planned: read again")

// Uncached returns the store without its cache, for the reads of a write that its
// transaction cannot hold.
func (db *DB) Uncached() txn.Reader { return uncached{db.Store} }

type uncached struct{ txn.Reader }

func (r uncached) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	keys = slices.Clone(keys)
	for i := range keys {
		keys[i].Fresh = true
	}
	return r.Reader.Get(ctx, keys, visit)
}
