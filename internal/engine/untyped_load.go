package engine

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Tally is what a load must know of its documents before the first write.
type Tally struct {
	// Highest is the highest integer key, and Keyless how many need an auto key.
	Highest, Keyless uint64
	records          uint64
}

// Vet returns why the entity cannot hold a document, or else its key, which is
// nil for an auto key. It does not read the store.
func (u *Untyped) Vet(document []byte, t *Tally) ([]byte, error) {
	key, err := u.fit.keyOf(document)
	if err == nil {
		_, _, err = u.fit.encode(document)
	}
	switch t.records++; {
	case err != nil:
	case key == nil:
		t.Keyless++
	case u.Auto:
		t.Highest = max(t.Highest, positive(key))
	}
	return key, err
}

// Incoming is a vetted document, with the line that it came from.
type Incoming struct {
	Document
	Line int

	generated bool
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

// Loader writes documents in batches, as they are but for a version that would not
// rise. It keeps indexes right, and leaves references to CheckRefs.
// On a store that one process owns, nothing else may write the entity meanwhile.
type Loader struct {
	// Replace allows writing over records.
	Replace bool
	// Reject is told of a document that the store cannot take. It returns nil to
	// go on without it, or an error to end the load.
	Reject func(line int, err error) error
	// Committed is told of each commit.
	Committed func([]Change) error

	entity  *Untyped
	sizes   *batcher
	claims  *claimFilter
	nextKey uint64
}

// NewLoader reserves the keys that the tallied documents need.
func (u *Untyped) NewLoader(ctx context.Context, t Tally) (l *Loader, err error) {
	l = &Loader{entity: u, sizes: newBatcher()}
	if u.binding.db.sharded() {
		l.sizes.size, l.sizes.most = 1, 1
	}
	if l.claims, err = u.newClaimFilter(ctx, t.records); err != nil {
		return nil, err
	}
	l.nextKey, err = u.reserveKeys(ctx, t.Highest, t.Keyless)
	return l, err
}

// Load writes documents. Cancelling ctx does not interrupt a commit, whose
// outcome would then be unknown.
func (l *Loader) Load(ctx context.Context, documents []Incoming) (err error) {
	for i := range documents {
		if d := &documents[i]; d.Key == nil {
			if d.Document, err = l.entity.fit.withAutoKey(d.Value, l.nextKey); err != nil {
				return err
			}
			d.generated = true
			l.nextKey++
		}
	}
	_, err = commit(l.sizes, documents, func(batch []Incoming) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return l.commit(context.WithoutCancel(ctx), batch)
	})
	return err
}

// loading is one run of a batch's transaction.
type loading struct {
	*Loader
	*work
	fit      *fit
	changes  []Change
	refusals []refusal
}

type refusal struct {
	line int
	err  error
}

// commit writes a batch. If a document stands in the way, it finds out which by
// settling each on its own.
func (l *Loader) commit(ctx context.Context, batch []Incoming) (bytes int, err error) {
	var run loading
	attempt := func(write func(*loading, context.Context, []Incoming) error) error {
		return l.entity.binding.db.runBatch(ctx, len(batch), func(w *work) (err error) {
			defer func() { w.written = nil }()
			run = loading{Loader: l, work: w, changes: make([]Change, 0, len(batch))}
			if run.fit, err = w.use(l.entity.binding); err != nil {
				return err
			}
			return write(&run, ctx, batch)
		})
	}
	if err = attempt((*loading).together); refusable(err) {
		err = attempt((*loading).singly)
	}
	if err != nil {
		return 0, err
	}
	err = l.Committed(run.changes)
	for i := 0; err == nil && i < len(run.refusals); i++ {
		err = l.Reject(run.refusals[i].line, run.refusals[i].err)
	}
	return run.size, err
}

// refusable reports whether an error is the fault of one record.
func refusable(err error) bool {
	at, ok := errors.AsType[*errs.Error](err)
	return ok && at.Key != nil && (errors.Is(err, errs.ErrExists) || errors.Is(err, errs.ErrTooLarge))
}

func (l *loading) together(ctx context.Context, batch []Incoming) error {
	if err := l.readAhead(ctx, batch); err != nil {
		return err
	}
	x := indexer{work: l.work}
	for _, d := range batch {
		if err := l.write(ctx, &x, d); err != nil {
			return err
		}
	}
	return l.claims.finish(ctx, &x)
}

func (l *loading) singly(ctx context.Context, batch []Incoming) error {
	l.careful = true
	err := l.readAhead(ctx, batch)
	for i := 0; err == nil && i < len(batch); i++ {
		before := len(l.changes)
		if err = l.try(func(*work) error { return l.together(ctx, batch[i:i+1]) }); refusable(err) {
			l.changes, l.refusals, err = l.changes[:before], append(l.refusals, refusal{batch[i].Line, err}), nil
		}
	}
	return err
}

func (l *loading) readAhead(ctx context.Context, batch []Incoming) error {
	if !l.careful && !l.Replace {
		return nil
	}
	keys := make([]stores.Key, len(batch))
	for i, d := range batch {
		keys[i] = stores.Key{Space: l.fit.Name, Bytes: d.Key}
	}
	return l.prefetch(ctx, keys)
}

func (l *loading) write(ctx context.Context, x *indexer, d Incoming) error {
	f, change := l.fit, Change{Key: d.Key, Line: d.Line}
	var old stored
	if l.tx.Presume(f.Name, d.Key, false) {
		if !l.Replace || d.generated {
			return f.fail(d.Key, ErrOccupied)
		}
		err := l.claims.finish(ctx, x) // the batch may have written this key already
		if err == nil {
			old, err = l.read(ctx, f, d.Key)
		}
		if err != nil {
			return err
		}
		if d.Value, err = f.supersede(d.Value, old); err != nil {
			return f.fail(d.Key, err)
		}
		change.Old = f.sealer.Append(nil, d.Key, old.Record)
	}
	rec, document, err := f.encode(d.Value)
	if err != nil {
		return f.fail(d.Key, err)
	}
	change.Sum = crc32.ChecksumIEEE(rec.Payload)
	l.changes = append(l.changes, change)
	return l.put(x, f, d.Key, old, rec, document)
}

// Undo takes back the changes of one commit, and must be given later commits
// first. It leaves a record that someone else has written since.
func (u *Untyped) Undo(ctx context.Context, changes []Change) error {
	slices.Reverse(changes)
	_, err := commit(&batcher{size: len(changes), most: len(changes), room: len(changes)}, changes, func(batch []Change) (int, error) {
		return 0, u.binding.db.runBatch(ctx, len(batch), func(w *work) error {
			defer func() { w.written, w.deleted = nil, nil }()
			return u.undo(ctx, w, batch)
		})
	})
	return err
}

func (u *Untyped) undo(ctx context.Context, w *work, changes []Change) error {
	f, err := w.use(u.binding)
	keys := make([][]byte, len(changes))
	for i, c := range changes {
		keys[i] = c.Key
	}
	if err == nil {
		err = w.prefetch(ctx, u.storeKeys(keys))
	}
	for i := 0; err == nil && i < len(changes); i++ {
		err = w.revert(ctx, f, changes[i])
	}
	return err
}

func (w *work) revert(ctx context.Context, f *fit, c Change) error {
	now, err := w.read(ctx, f, c.Key)
	switch {
	case err != nil || now.document != nil && crc32.ChecksumIEEE(now.Payload) != c.Sum:
		return err
	case len(c.Old) == 0:
		return w.remove(ctx, f, []stores.Key{{Space: f.Name, Bytes: c.Key}})
	}
	o, x := opener{fit: f}, indexer{work: w}
	document, err := o.openDoc(stores.Entry{Key: c.Key, Value: c.Old})
	if err == nil {
		err = w.put(&x, f, c.Key, now, o.rec, document)
	}
	if err == nil {
		err = x.finish(ctx)
	}
	return err
}

// EnforcesRefs reports whether CheckRefs has anything to do.
func (u *Untyped) EnforcesRefs() bool { return u.fit.enforcesRefs() }

// CheckRefs makes sure that the enforced references of the changed records have
// targets. It returns the line of one that does not.
func (u *Untyped) CheckRefs(ctx context.Context, changes []Change) (line int, err error) {
	keys, lines := make([][]byte, len(changes)), map[string]int{}
	for i, c := range changes {
		keys[i], lines[string(c.Key)] = c.Key, c.Line
	}
	store := u.binding.db.store
	var records []stores.Entry
	err = txn.Detached(store).Get(ctx, u.storeKeys(keys), func(_ int, e stores.Entry) error {
		records = append(records, e)
		return nil
	})
	if err != nil {
		return 0, err
	}
	enforced := slices.DeleteFunc(slices.Clone(u.fit.refs), func(r reference) bool { return r.OnDelete == "" })
	found, err := recordAudit{fit: u.fit, refs: enforced}.run(ctx, store, records)
	if err != nil || len(found) == 0 {
		return 0, err
	}
	first := slices.MinFunc(found, func(a, b Finding) int { return lines[string(a.entry.Key)] - lines[string(b.entry.Key)] })
	return lines[string(first.entry.Key)], errs.New(errs.ErrInvalid, "%s", first.Error.Error())
}
