package untyped

import (
	"bytes"
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// loadTx is one run of the transaction for a Loader's batch.
type loadTx struct {
	*Loader
	tx     *core.Tx
	schema *entity.Schema

	changes []Change
	// found has the records that an earlier run of the load wrote.
	found    []Change
	refusals []refusal

	// mutation and encoded are reused for each document, which saves allocating them.
	mutation core.Mutation
	encoded  entity.Record
}

// refusal is why the document on a line was not written.
type refusal struct {
	line int
	err  error
}

// writeTogether writes the documents, and stops at the first that is refused.
func (l *loadTx) writeTogether(ctx context.Context, documents []Incoming) error {
	if err := l.prefetch(ctx, documents); err != nil {
		return err
	}
	documents, err := l.validated(ctx, documents)
	if err != nil {
		return err
	}
	return l.tx.WriteOnce(ctx, func(w *core.Writer) error {
		w.SkipRefs = true
		w.AlwaysHooks = true
		w.SkipUniqueChecks(l.filter.add)
		for _, d := range documents {
			if err := l.write(ctx, w, d); err != nil {
				return err
			}
		}
		return nil
	})
}

// writeEach writes the documents that the store can take, and notes the others.
func (l *loadTx) writeEach(ctx context.Context, documents []Incoming) error {
	l.tx.ReadBeforeWrite = true
	if err := l.prefetch(ctx, documents); err != nil {
		return err
	}
	for i, d := range documents {
		before := len(l.changes)
		err := l.tx.Undoable(func() error { return l.writeTogether(ctx, documents[i:i+1]) })
		if isRefusal(err) {
			l.changes = l.changes[:before]
			l.refusals = append(l.refusals, refusal{line: d.Line, err: err})
			continue
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// prefetch reads the documents' keys, if any may be taken. Otherwise they are presumed
// free, and the commit checks that.
func (l *loadTx) prefetch(ctx context.Context, documents []Incoming) error {
	if !l.tx.ReadBeforeWrite && !l.Replace && !l.Resumed {
		return nil
	}
	keys := make([]stores.Key, len(documents))
	for i, d := range documents {
		keys[i] = stores.Key{Space: l.schema.Space, Bytes: d.Key}
	}
	return l.tx.Prefetch(ctx, keys)
}

func (l *loadTx) write(ctx context.Context, w *core.Writer, d Incoming) error {
	taken := l.tx.Presume(l.schema.Space, d.Key, false)
	if taken && l.Resumed && l.writtenEarlier(ctx, d) {
		l.found = append(l.found, Change{Key: d.Key, Line: d.Line})
		return nil
	}
	if d.invalid != nil {
		return l.schema.Fail(d.Key, d.invalid)
	}
	if !taken {
		return l.insert(ctx, w, d)
	}
	// In a first run, the record under an auto key can only be someone else's.
	if !l.Replace || d.hasAutoKey && !l.Resumed {
		return l.schema.Fail(d.Key, ErrOccupied)
	}
	return l.replace(ctx, w, d)
}

func (l *loadTx) insert(ctx context.Context, w *core.Writer, d Incoming) (err error) {
	l.encoded, err = l.schema.Encode(d.Value)
	if err != nil {
		return l.schema.Fail(d.Key, err)
	}
	l.changes = append(l.changes, Change{Key: d.Key, Sum: checksum(l.encoded.Payload), Line: d.Line})
	l.mutation = core.Mutation{
		Entity:  l.entity.handle,
		Key:     d.Key,
		Value:   core.Encoded(&l.encoded),
		Expect:  core.NoRecord,
		Version: core.KeepVersion,
	}
	return w.Apply(ctx, &l.mutation)
}

// replace writes a document over a record, even a damaged one.
func (l *loadTx) replace(ctx context.Context, w *core.Writer, d Incoming) error {
	// No earlier document may take a unique value that this one frees. Undo goes back one
	// record at a time, and would find the value taken.
	if err := w.CheckUnique(ctx); err != nil {
		return err
	}
	if _, err := l.tx.Record(ctx, l.schema, d.Key); err != nil && !errors.Is(err, errs.ErrCorrupt) {
		return err
	}
	stored, _, err := l.tx.GetOne(ctx, l.schema.Space, d.Key)
	if err != nil {
		return err
	}
	old := bytes.Clone(stored.Value)
	if len(old) == 0 { // damaged, and Undo would take it for no record
		old = []byte{0}
	}

	l.mutation = core.Mutation{
		Entity:  l.entity.handle,
		Key:     d.Key,
		Value:   core.Document(d.Value),
		Expect:  core.EvenDamaged,
		Version: core.KeepVersionIfLater,
	}
	if err := w.Apply(ctx, &l.mutation); err != nil {
		return err
	}
	written, err := l.tx.Record(ctx, l.schema, d.Key) // the writer may have raised the version
	if err != nil {
		return err
	}
	l.changes = append(l.changes, Change{Key: d.Key, Old: old, Sum: checksum(written.Payload), Line: d.Line})
	return nil
}

// writtenEarlier reports whether the record under a document's key is the work of an
// earlier run, which others may have changed since.
func (l *loadTx) writtenEarlier(ctx context.Context, d Incoming) bool {
	stored, err := l.tx.Record(ctx, l.schema, d.Key)
	if err != nil {
		return false
	}
	// Done is no proof where the run replaced a record, since it may have put the old one back.
	if d.Done && (d.hasAutoKey || !l.Replace) {
		return true
	}
	encoded, err := l.schema.Encode(d.Value)
	if err != nil {
		return false
	}
	return bytes.Equal(encoded.Payload, stored.Payload)
}
