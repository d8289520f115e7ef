package untyped

import (
	"context"
	"errors"
	"hash/crc32"

	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/hooks"
	"github.com/kvmap/kvmap/internal/errs"
)

// Incoming is a validated document, with the line of the input that it came from.
type Incoming struct {
	Document
	Line int
	// Done says that an earlier run of the load has been through the document.
	Done bool

	// hasAutoKey says that the loader has given the document its key.
	hasAutoKey bool
	// invalid is the error of the Validate method of the program's type.
	invalid error
}

// Change is what it takes to undo the write of a record.
type Change struct {
	Key []byte
	// Old is the stored value that was replaced, or empty.
	Old []byte
	// Sum is a checksum of the payload that was written.
	Sum  uint32
	Line int
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(payload []byte) uint32 { return crc32.Checksum(payload, castagnoli) }

// Loader writes documents in batches, as they are but for a version that would not
// rise. It keeps indexes right, and leaves references to [Entity.CheckRefs].
type Loader struct {
	// Replace allows writing over records.
	Replace bool
	// Resumed says that an earlier run may have written any of the documents. What it
	// wrote is left as it is.
	Resumed bool
	// Reject is told of a document that the store cannot take. It returns nil to go on
	// without it, or an error to end the load.
	Reject func(line int, err error) error
	// Committed is told of each commit: what it changed, and which records it found
	// written by an earlier run.
	Committed func(changes, found []Change) error

	entity *Entity
	sizer  *batch.Sizer
	filter *uniqueFilter
	keys   autokey.Series
	// keysUsed is how many of keys have been given out.
	keysUsed uint64
}

// NewLoader returns a Loader for the tallied documents, with the keys that were reserved
// for them. onlyWriter promises that nothing else writes the entity meanwhile.
func (e *Entity) NewLoader(ctx context.Context, tally Tally, keys autokey.Series, onlyWriter bool) (*Loader, error) {
	filter, err := e.newUniqueFilter(ctx, tally.documents, onlyWriter)
	if err != nil {
		return nil, err
	}
	l := &Loader{entity: e, sizer: batch.NewSizer(), filter: filter, keys: keys}
	if e.db.Sharded() {
		l.sizer = batch.SizerUpTo(1)
	}
	return l, nil
}

// Load writes documents. Cancelling ctx does not interrupt a commit, whose outcome would
// then be unknown.
func (l *Loader) Load(ctx context.Context, documents []Incoming) error {
	if err := l.assignKeys(documents); err != nil {
		return err
	}
	_, err := batch.Commit(l.sizer, documents, func(documents []Incoming) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return l.commit(context.WithoutCancel(ctx), documents)
	})
	return err
}

// Insertions is Load that writes nothing. It returns the changes that Load makes where
// no key is taken.
func (l *Loader) Insertions(documents []Incoming) ([]Change, error) {
	if err := l.assignKeys(documents); err != nil {
		return nil, err
	}
	changes := make([]Change, len(documents))
	for i, d := range documents {
		rec, err := l.entity.schema.Encode(d.Value)
		if err != nil {
			return nil, err
		}
		changes[i] = Change{Key: d.Key, Sum: checksum(rec.Payload), Line: d.Line}
	}
	return changes, nil
}

func (l *Loader) assignKeys(documents []Incoming) error {
	for i := range documents {
		d := &documents[i]
		if d.Key != nil {
			continue
		}
		keyed, err := l.entity.withAutoKey(d.Value, l.keys, l.keysUsed)
		if err != nil {
			return err
		}
		d.Document = keyed
		d.hasAutoKey = true
		l.keysUsed++
	}
	return nil
}

// commit writes a batch. If one of its documents is refused, it writes them again one by
// one, to find out which.
func (l *Loader) commit(ctx context.Context, documents []Incoming) (bytes int, _ error) {
	done, err := l.transact(ctx, documents, (*loadTx).writeTogether)
	if isRefusal(err) {
		done, err = l.transact(ctx, documents, (*loadTx).writeEach)
	}
	if err != nil {
		return 0, err
	}
	if err := l.Committed(done.changes, done.found); err != nil {
		return 0, err
	}
	for _, r := range done.refusals {
		if err := l.Reject(r.line, r.err); err != nil {
			return 0, err
		}
	}
	return done.tx.Bytes, nil
}

// writeBatch is a way to write a batch: together, or one by one.
type writeBatch func(*loadTx, context.Context, []Incoming) error

// transact runs write in a transaction, and returns the last run of that.
func (l *Loader) transact(ctx context.Context, documents []Incoming, write writeBatch) (*loadTx, error) {
	var run *loadTx
	err := l.entity.db.RunBatch(ctx, len(documents), func(tx *core.Tx) error {
		s, err := tx.Use(ctx, l.entity.handle)
		if err != nil {
			return err
		}
		run = &loadTx{Loader: l, tx: tx, schema: s, changes: make([]Change, 0, len(documents))}
		return write(run, ctx, documents)
	})
	return run, err
}

// isRefusal reports whether an error is the fault of one document.
func isRefusal(err error) bool {
	_, byHook := errors.AsType[hooks.Refusal](err)
	_, byValidate := errors.AsType[invalidError](err)
	if byHook || byValidate {
		return !errors.Is(err, errs.ErrUnavailable) && !errors.Is(err, errs.ErrClosed)
	}
	placed, ok := errors.AsType[*errs.Error](err)
	return ok && placed.Key != nil && (errors.Is(err, errs.ErrExists) || errors.Is(err, errs.ErrTooLarge))
}
