package core

import (
	"context"
	"errors"
	"sync"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/hooks"
	"github.com/kvmap/kvmap/internal/engine/subset"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// Writer is the one way to change records. For each [Mutation] it
//
//  1. checks that the entity is open,
//  2. reads the old record, if anything depends on it, and checks the expectation,
//  3. sets the version and the times,
//  4. encodes the value, and checks its required references,
//  5. writes the record with its index entries,
//  6. and tells the loops that are under way.
//
// Unique values are checked at the end, so the records of one Writer may swap them.
// Then the hooks are called. References are checked at the end of the transaction.
type Writer struct {
	// KeyTaken is the error for a mutation whose NoRecord does not hold. Nil is ErrExists.
	KeyTaken error
	// SkipRefs leaves the references from and to the records unchecked.
	SkipRefs bool
	// AlwaysHooks calls the hooks even for records that are written verbatim.
	AlwaysHooks bool
	// KeepTimes leaves the created and updated times of the values, unless they are zero.
	KeepTimes bool

	tx      *Tx
	indexes indexWriter
	// keyed are the mutations that AssignKeys was given.
	keyed []*Mutation
	// retrying says that a key which an earlier attempt generated was taken.
	retrying bool
	// lastEntity and lastSchema save a check for each further record of an entity.
	lastEntity *Handle
	lastSchema *entity.Schema
	lastHooks  *hooks.List
	// changes are those whose hooks are to be called, and payloads holds their new records.
	changes  []hooks.Change
	payloads []byte

	// Buffers that one record leaves to the next.
	encoded []byte
	sealed  []byte
	key     []byte
	scratch []byte
}

// Write calls fn with a Writer, and applies all of its mutations or none. It calls fn
// again if a generated key was taken. The Writer is valid only until fn returns.
func (tx *Tx) Write(ctx context.Context, fn func(*Writer) error) (err error) {
	for attempt := range KeyAttempts {
		err = tx.Undoable(func() error {
			w := tx.NewWriter()
			defer w.release()
			w.retrying = attempt > 0
			return w.run(ctx, fn)
		})
		if !errors.Is(err, errGeneratedKeyTaken) {
			break
		}
	}
	return err
}

// WriteOnce is Write for mutations that have their keys already, such as a [Part]'s. It
// undoes nothing, so if it fails, the transaction or an enclosing Undoable must too.
func (tx *Tx) WriteOnce(ctx context.Context, fn func(*Writer) error) error {
	w := tx.NewWriter()
	defer w.release()
	return w.run(ctx, fn)
}

// Apply is Write for mutations whose keys are set.
func (tx *Tx) Apply(ctx context.Context, mutations ...*Mutation) error {
	return tx.Write(ctx, func(w *Writer) error { return w.Apply(ctx, mutations...) })
}

// NewWriter returns a bare Writer. Outside this package it is only for assigning keys to
// mutations that other transactions will apply: [Tx.Write] checks unique values at the
// end, and nothing does for this one.
func (tx *Tx) NewWriter() *Writer {
	w := writerPool.Get().(*Writer)
	w.tx = tx
	w.indexes.tx = tx
	return w
}

var writerPool = sync.Pool{New: func() any { return new(Writer) }}

// release leaves the writer's buffers to a later one.
func (w *Writer) release() {
	*w = Writer{
		indexes:  w.indexes.recycled(),
		changes:  mem.Recycle(w.changes),
		payloads: mem.Recycle(w.payloads),
		encoded:  mem.Recycle(w.encoded),
		sealed:   mem.Recycle(w.sealed),
		key:      mem.Recycle(w.key),
		scratch:  mem.Recycle(w.scratch),
	}
	writerPool.Put(w)
}

// Tx returns the transaction that the writer writes in.
func (w *Writer) Tx() *Tx { return w.tx }

// Deletions returns the mutations that delete the records with some encoded keys.
func Deletions(h *Handle, keys [][]byte) []*Mutation {
	all := make([]Mutation, len(keys))
	mutations := make([]*Mutation, len(keys))
	for i, key := range keys {
		all[i] = Mutation{Entity: h, Key: key}
		mutations[i] = &all[i]
	}
	return mutations
}

// Apply applies mutations in order. It reads the old records in one request.
func (w *Writer) Apply(ctx context.Context, mutations ...*Mutation) error {
	if err := w.Prefetch(ctx, mutations); err != nil {
		return err
	}
	for _, m := range mutations {
		if err := w.apply(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// Prefetch reads, in one request, what the mutations will need. It is for a caller
// that applies them one at a time.
func (w *Writer) Prefetch(ctx context.Context, mutations []*Mutation) error {
	var keys []stores.Key
	for i, m := range mutations {
		if err := w.bind(ctx, m); err != nil {
			return err
		}
		if len(mutations) == 1 || !w.readsKey(m) {
			continue
		}
		if keys == nil {
			keys = make([]stores.Key, 0, len(mutations)-i)
		}
		keys = append(keys, stores.Key{Space: m.Schema.Space, Bytes: m.Key})
	}
	if err := w.tx.Prefetch(ctx, keys); err != nil {
		return errs.InRecord(mutations[0].Schema.Name, nil, err)
	}
	return nil
}

// bind checks that a mutation's entity is open, and sets its Schema.
func (w *Writer) bind(ctx context.Context, m *Mutation) error {
	if m.Entity != w.lastEntity {
		s, err := w.tx.Use(ctx, m.Entity)
		if err != nil {
			return err
		}
		w.lastEntity = m.Entity
		w.lastSchema = s
		w.lastHooks = w.tx.db.Hooks.For(ctx, s.Name)
	}
	m.Schema = w.lastSchema
	w.indexes.hidesHolders = w.indexes.hidesHolders || m.scoped()
	if (w.AlwaysHooks || !m.verbatim()) && !w.tx.SkipHooks {
		m.hooks = w.lastHooks
	}
	return nil
}

func (w *Writer) apply(ctx context.Context, m *Mutation) error {
	old, err := w.readOld(ctx, m)
	if err != nil {
		return m.Entity.scope.ConcealValues(err)
	}
	if old.Exists() {
		err = m.requireWithin(old.Document, subset.ErrOldOutside)
	}
	m.Unchanged = false
	switch {
	case m.Value.form == noValue && errors.Is(err, subset.ErrOldOutside):
		m.Unchanged = true
		return nil
	case err != nil:
	case m.Expect == NoOtherRecord && old.Exists():
		m.Unchanged = true
		err = requireSame(m, &old)
	case m.Value.form == noValue:
		err = w.delete(m, &old)
	default:
		err = w.put(ctx, m, &old)
	}
	return m.Schema.Fail(m.Key, err)
}

func (w *Writer) put(ctx context.Context, m *Mutation, old *oldRecord) error {
	s := m.Schema
	next, err := w.encode(ctx, m, old)
	if err != nil {
		return err
	}
	if err := m.requireWithin(next.Document, subset.ErrNewOutside); err != nil {
		return err
	}
	if err := s.CheckRequired(s.Requirements, next.Document); err != nil {
		return err
	}
	if err := w.seal(m, &next); err != nil {
		return err
	}
	next.Expires, err = s.Expiry(next.Document)
	if err != nil {
		return err
	}
	if err := w.indexes.update(s, m.Key, &old.Record, &next); err != nil {
		return err
	}
	w.beforePut(m, old, &next)
	w.tx.Put(s.Space, m.Key, w.sealed, next.Expires)
	w.tx.Bytes += len(w.sealed)
	if !w.SkipRefs && s.EnforcesRefs() {
		w.tx.refs.Written = append(w.tx.refs.Written, w.tx.changed(m))
	}
	w.afterChange(m, old, &next, w.sealed)
	return nil
}

// seal puts a record in its envelope, in w.sealed, and checks the store's limits.
func (w *Writer) seal(m *Mutation, next *entity.Record) error {
	s := m.Schema
	limits := &w.tx.db.Capabilities
	if w.tx.keyTooLong(m.Key) {
		err := errs.New(errs.ErrTooLarge, "the key has %d bytes, and the store's limit is %d", len(m.Key), limits.MaxKey)
		return errs.InField(s.GoName(s.Key), err)
	}
	next.Generation = s.Generation
	sealed, err := s.Sealer.Seal(w.sealed[:0], m.Key, next.Record)
	if err != nil {
		return err
	}
	w.sealed = sealed
	if limits.MaxValue > 0 && len(w.sealed) > limits.MaxValue {
		return errs.New(errs.ErrTooLarge, "the record has %d bytes, and the store's limit is %d", len(w.sealed), limits.MaxValue)
	}
	return nil
}

func (tx *Tx) keyTooLong(key []byte) bool {
	limit := tx.db.Capabilities.MaxKey
	return limit > 0 && len(key) > limit
}

// beforePut tells the loops over queries of a record that is about to be written.
func (w *Writer) beforePut(m *Mutation, old *oldRecord, next *entity.Record) {
	w.tx.db.Loops.NotePut(w.tx.Tx, m.Schema.Space, m.Key, old.Document, next.Document)
	m.Entity.CountPut()
}

func (w *Writer) delete(m *Mutation, old *oldRecord) error {
	s := m.Schema
	knownAbsent := w.needsOld(m) && !old.Exists() && !old.damaged
	if knownAbsent || w.tx.keyTooLong(m.Key) {
		return nil
	}
	if err := w.indexes.update(s, m.Key, &old.Record, &entity.Record{}); err != nil {
		return err
	}
	w.tx.Delete(s.Space, m.Key)
	if !w.SkipRefs && len(s.Referrers) > 0 {
		w.tx.refs.Deleted = append(w.tx.refs.Deleted, w.tx.changed(m))
	}
	w.afterChange(m, old, nil, nil)
	return nil
}

// CheckUnique checks the unique values of the records so far, and does not wait for the end.
func (w *Writer) CheckUnique(ctx context.Context) error { return w.indexes.flush(ctx) }

func (w *Writer) run(ctx context.Context, fn func(*Writer) error) error {
	if err := fn(w); err != nil {
		return err
	}
	if err := w.indexes.flush(ctx); err != nil {
		return err
	}
	if err := w.noteExplicitKeys(ctx); err != nil {
		return err
	}
	return w.tx.callHooks(ctx, w.changes)
}

// afterChange is called for each record that was put or deleted. next and sealed are nil for a delete.
func (w *Writer) afterChange(m *Mutation, old *oldRecord, next *entity.Record, sealed []byte) {
	if m.hooks != nil {
		w.noteForHooks(m, old, next)
	}
	if w.logsChanges(m) {
		w.logChange(m, old, sealed)
	}
}
