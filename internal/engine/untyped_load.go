package engine

import (
	"bytes"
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
	t.records++
	switch {
	case err != nil:
	case key == nil:
		t.Keyless++
	case u.Auto:
		t.Highest = max(t.Highest, u.fit.countedKey(key))
	}
	return key, err
}

// Incoming is a vetted document, with the line that it came from.
type Incoming struct {
	Document
	Line int
	// Done says that an earlier run of the load has been through the document.
	Done bool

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
	// Resumed says that an earlier run may have written any of the documents. What
	// it wrote is left as it is.
	Resumed bool
	// Committed is told of each commit: what it changed, and which records it
	// found written by an earlier run.
	Committed func(changes, found []Change) error

	entity *Untyped
	sizes  *batcher
	claims *claimFilter
	keys   AutoKeys
	// used is how many of the keys have been given out.
	used uint64
}

// NewLoader returns a Loader for the tallied documents, with the keys that were
// reserved for them.
func (u *Untyped) NewLoader(ctx context.Context, t Tally, keys AutoKeys) (l *Loader, err error) {
	l = &Loader{entity: u, sizes: newBatcher(), keys: keys}
	if u.binding.db.sharded() {
		l.sizes.size = 1
		l.sizes.most = 1
	}
	l.claims, err = u.newClaimFilter(ctx, t.records)
	return l, err
}

func (l *Loader) assignKeys(documents []Incoming) (err error) {
	for i := range documents {
		d := &documents[i]
		if d.Key != nil {
			continue
		}
		d.Document, err = l.entity.fit.withAutoKey(d.Value, l.keys, l.used)
		if err != nil {
			return err
		}
		d.generated = true
		l.used++
	}
	return nil
}

// Insertions stands in for Load. It writes nothing, and returns the changes that
// Load makes where no key is taken.
func (l *Loader) Insertions(documents []Incoming) ([]Change, error) {
	if err := l.assignKeys(documents); err != nil {
		return nil, err
	}
	changes := make([]Change, len(documents))
	for i, d := range documents {
		rec, _, err := l.entity.fit.encode(d.Value)
		if err != nil {
			return nil, err
		}
		changes[i] = Change{Key: d.Key, Sum: crc32.ChecksumIEEE(rec.Payload), Line: d.Line}
	}
	return changes, nil
}

// Load writes documents. Cancelling ctx does not interrupt a commit, whose
// outcome would then be unknown.
func (l *Loader) Load(ctx context.Context, documents []Incoming) (err error) {
	if err := l.assignKeys(documents); err != nil {
		return err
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
	found    []Change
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
	err = attempt((*loading).together)
	if refusable(err) {
		err = attempt((*loading).singly)
	}
	if err != nil {
		return 0, err
	}
	err = l.Committed(run.changes, run.found)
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
		err = l.try(func(*work) error { return l.together(ctx, batch[i:i+1]) })
		if refusable(err) {
			l.changes = l.changes[:before]
			l.refusals = append(l.refusals, refusal{batch[i].Line, err})
			err = nil
		}
	}
	return err
}

func (l *loading) readAhead(ctx context.Context, batch []Incoming) error {
	if !l.careful && !l.Replace && !l.Resumed {
		return nil
	}
	keys := make([]stores.Key, len(batch))
	for i, d := range batch {
		keys[i] = stores.Key{Space: l.fit.Name, Bytes: d.Key}
	}
	return l.prefetch(ctx, keys)
}

func (l *loading) write(ctx context.Context, x *indexer, d Incoming) error {
	if l.tx.Presume(l.fit.Name, d.Key, false) {
		return l.writeOver(ctx, x, d)
	}
	return l.store(x, d, stored{}, nil)
}

// writeOver is write for a key that is taken.
func (l *loading) writeOver(ctx context.Context, x *indexer, d Incoming) error {
	f := l.fit
	if l.Resumed && l.writtenBefore(ctx, d) {
		l.found = append(l.found, Change{Key: d.Key, Line: d.Line})
		return nil
	}
	if !l.Replace || d.generated && !l.Resumed {
		return f.fail(d.Key, ErrOccupied)
	}
	if err := l.claims.finish(ctx, x); err != nil { // the batch may have written this key already
		return err
	}
	old, err := l.read(ctx, f, d.Key)
	if errors.Is(err, errs.ErrCorrupt) {
		return l.mend(ctx, x, d)
	}
	if err != nil {
		return err
	}
	d.Value, err = f.supersede(d.Value, old)
	if err != nil {
		return f.fail(d.Key, err)
	}
	return l.store(x, d, old, f.sealer.Append(nil, d.Key, old.Record))
}

// writtenBefore reports whether the record under a document's key is the work of
// an earlier run, which others may have changed since.
func (l *loading) writtenBefore(ctx context.Context, d Incoming) bool {
	now, err := l.read(ctx, l.fit, d.Key)
	if err != nil {
		return false
	}
	// A run that replaced a record may have put the old one back.
	if d.Done && (d.generated || !l.Replace) {
		return true
	}
	rec, _, err := l.fit.encode(d.Value)
	return err == nil && bytes.Equal(rec.Payload, now.Payload)
}

// mend writes a document over a damaged record.
func (l *loading) mend(ctx context.Context, x *indexer, d Incoming) error {
	damaged, _, err := l.tx.One(ctx, l.fit.Name, d.Key)
	if err != nil {
		return err
	}
	if err := l.purgeEntries(ctx, l.fit, d.Key); err != nil {
		return err
	}
	if len(damaged.Value) == 0 { // which Undo would take for no record
		damaged.Value = []byte{0}
	}
	return l.store(x, d, stored{}, bytes.Clone(damaged.Value))
}

// store writes a document over old, whose stored value is replaced.
func (l *loading) store(x *indexer, d Incoming, old stored, replaced []byte) error {
	rec, document, err := l.fit.encode(d.Value)
	if err != nil {
		return l.fit.fail(d.Key, err)
	}
	l.changes = append(l.changes, Change{Key: d.Key, Old: replaced, Sum: crc32.ChecksumIEEE(rec.Payload), Line: d.Line})
	return l.put(x, l.fit, d.Key, old, rec, document)
}

// Undo takes back the changes of one commit, and must be given later commits
// first. It leaves the records that someone else has written since, and returns
// how many those are.
func (u *Untyped) Undo(ctx context.Context, changes []Change) (left int, err error) {
	slices.Reverse(changes)
	size := min(len(changes), batchRecords)
	if u.binding.db.sharded() {
		size = 1
	}
	_, err = commit(&batcher{size: size, most: size, room: size}, changes, func(batch []Change) (int, error) {
		leftInBatch := 0
		err := u.binding.db.runBatch(ctx, len(batch), func(w *work) (err error) {
			defer func() {
				w.written = nil
				w.deleted = nil
			}()
			leftInBatch, err = u.undo(ctx, w, batch)
			return err
		})
		if err != nil {
			return 0, err
		}
		left += leftInBatch
		return 0, nil
	})
	return left, err
}

func (u *Untyped) undo(ctx context.Context, w *work, changes []Change) (left int, err error) {
	f, err := w.use(u.binding)
	if err != nil {
		return 0, err
	}
	keys := make([][]byte, len(changes))
	for i, c := range changes {
		keys[i] = c.Key
	}
	if err := w.prefetch(ctx, u.storeKeys(keys)); err != nil {
		return 0, err
	}
	for _, c := range changes {
		now, err := w.read(ctx, f, c.Key)
		if err != nil {
			return 0, err
		}
		if now.document != nil && crc32.ChecksumIEEE(now.Payload) != c.Sum {
			left++
			continue
		}
		if err := w.revert(ctx, f, c, now); err != nil {
			return 0, err
		}
	}
	return left, nil
}

func (w *work) revert(ctx context.Context, f *fit, c Change, now stored) error {
	key := []stores.Key{{Space: f.Name, Bytes: c.Key}}
	if len(c.Old) == 0 {
		return w.remove(ctx, f, key)
	}
	o := opener{fit: f}
	document, err := o.openDoc(stores.Entry{Key: c.Key, Value: c.Old})
	if errors.Is(err, errs.ErrCorrupt) { // it goes back as it was, so that Verify still finds it
		err := w.remove(ctx, f, key)
		w.tx.Put(f.Name, c.Key, c.Old, 0)
		return err
	}
	if err != nil {
		return err
	}
	x := indexer{work: w}
	if err := w.put(&x, f, c.Key, now, o.rec, document); err != nil {
		return err
	}
	return x.finish(ctx)
}

// EnforcesRefs reports whether CheckRefs has anything to do.
func (u *Untyped) EnforcesRefs() bool { return u.fit.enforcesRefs() }

// CheckRefs makes sure that the enforced references of the changed records have
// targets. It returns the line of one that does not.
func (u *Untyped) CheckRefs(ctx context.Context, changes []Change) (line int, err error) {
	keys := make([][]byte, len(changes))
	lines := map[string]int{}
	for i, c := range changes {
		keys[i] = c.Key
		lines[string(c.Key)] = c.Line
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
