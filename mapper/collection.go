package mapper

import (
	"cmp"
	"context"
	"iter"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/mem"
)

// Collection is the records of the entity T, whose key has the type K.
type Collection[T, K any] struct {
	records      *engine.Collection
	with, saving join.Tree
	// err is that of a bad path given to With or Saving, or of a bad scope. Every call returns it.
	err error
}

// With returns a collection whose reads load relations at once, such as
// "Addresses" or "Orders.Items". Each level costs one bulk get.
func (c *Collection[T, K]) With(joins ...string) *Collection[T, K] {
	with, err := c.records.Extend(c.with, joins)
	return &Collection[T, K]{c.records, with, c.saving, cmp.Or(c.err, err)}
}

// Saving returns a collection whose writes also put the related records on the
// given paths, and set the ref fields to match. It skips a plain field that is
// nil, and a lazy one that is not loaded.
//
// Where a ref field and its relation disagree, the one that differs from the
// stored record wins. If both differ, the write is ErrInvalid.
func (c *Collection[T, K]) Saving(joins ...string) *Collection[T, K] {
	saving, err := c.records.Extend(c.saving, joins)
	return &Collection[T, K]{c.records, c.with, saving, cmp.Or(c.err, err)}
}

func keysOf[K any](keys []K) engine.Keys { return engine.Keys{First: mem.Data(keys), Len: len(keys)} }

// Get returns the record with a key, or ErrNotFound.
func (c *Collection[T, K]) Get(ctx context.Context, key K) (*T, error) {
	if c.err != nil {
		return nil, c.err
	}
	if c.records.Observers() == nil { // even a closure shows in the time of a get
		p, err := c.records.Get(ctx, mem.Of(&key), c.with)
		return mem.As[T](p), err
	}
	var p mem.Pointer
	_, err := c.records.Observe(ctx, "get", func(ctx context.Context) (_ int, err error) {
		p, err = c.records.Get(ctx, mem.Of(&key), c.with)
		return ifDone(1, err)
	})
	return mem.As[T](p), err
}

// GetMany returns the records in the order of keys, with nil where there is
// none, from one bulk get.
func (c *Collection[T, K]) GetMany(ctx context.Context, keys []K) ([]*T, error) {
	if c.err != nil {
		return nil, c.err
	}
	var found []mem.Pointer
	_, err := c.records.Observe(ctx, "get_many", func(ctx context.Context) (_ int, err error) {
		found, err = c.records.GetMany(ctx, keysOf(keys), c.with)
		n := 0
		for _, p := range found {
			if p != nil {
				n++
			}
		}
		return n, err
	})
	return mem.Typed[T](found), err
}

// Put inserts or replaces records, all or none. It sets their auto keys and
// versions, and restores those if it fails. On an unordered store it writes each
// record on its own, as Delete and Import do, and may return a [*PartialError].
//
// If T has a method Validate() error or Validate(context.Context) error, that
// runs before each write, and its error is returned as an ErrConstraint.
//
// A changed join or backref field is ErrInvalid without [Collection.Saving]. A
// join field whose ref field was changed is no longer loaded afterwards.
func (c *Collection[T, K]) Put(ctx context.Context, vs ...*T) error { return c.put(ctx, vs, false) }

// Insert is Put for new records: a key that is taken is ErrExists. So is a
// related record that Saving reaches, if it is stored with other values.
func (c *Collection[T, K]) Insert(ctx context.Context, vs ...*T) error { return c.put(ctx, vs, true) }

func (c *Collection[T, K]) put(ctx context.Context, vs []*T, insert bool) error {
	if c.err != nil {
		return c.err
	}
	op := "put"
	if insert {
		op = "insert"
	}
	_, err := c.records.Observe(ctx, op, func(ctx context.Context) (_ int, err error) {
		return ifDone(len(vs), c.records.Put(ctx, mem.Untyped(vs), c.saving, insert))
	})
	return err
}

// Delete removes records, all or none, with what their deletion cascades to. A
// missing key is no error.
func (c *Collection[T, K]) Delete(ctx context.Context, keys ...K) error {
	if c.err != nil {
		return c.err
	}
	_, err := c.records.Observe(ctx, "delete", func(ctx context.Context) (_ int, err error) {
		return ifDone(len(keys), c.records.Delete(ctx, keysOf(keys)))
	})
	return err
}

// Modify reads a record, lets fn change it, and writes it, atomically. It
// returns the record as written, with the relations of With as they are then. A
// missing record is ErrNotFound, and a changed key is ErrInvalid. fn may run more
// than once.
func (c *Collection[T, K]) Modify(ctx context.Context, key K, fn func(*T) error) (*T, error) {
	return c.modify(ctx, key, fn, false)
}

// Upsert is Modify, but a missing record starts as the zero value with its key.
// A zero key that is tagged auto is ErrInvalid.
func (c *Collection[T, K]) Upsert(ctx context.Context, key K, fn func(*T) error) (*T, error) {
	return c.modify(ctx, key, fn, true)
}

func (c *Collection[T, K]) modify(ctx context.Context, key K, fn func(*T) error, create bool) (*T, error) {
	if c.err != nil {
		return nil, c.err
	}
	if fn == nil {
		return nil, errNilArgument
	}
	op := "modify"
	if create {
		op = "upsert"
	}
	var p mem.Pointer
	_, err := c.records.Observe(ctx, op, func(ctx context.Context) (_ int, err error) {
		p, err = c.records.Modify(ctx, mem.Of(&key), engine.Modification{
			With:   c.with,
			Saving: c.saving,
			Change: func(p mem.Pointer) error { return fn(mem.As[T](p)) },
			Create: create,
		})
		return ifDone(1, err)
	})
	return mem.As[T](p), err
}

// Import puts records in batches that fit the store, and returns how many it
// wrote, also with an error. Unless the store is unordered, those are the first
// ones of the sequence. Each is held until its batch is written, so one that is
// reused or changed meanwhile is ErrInvalid.
func (c *Collection[T, K]) Import(ctx context.Context, vs iter.Seq2[*T, error]) (int, error) {
	if c.err != nil {
		return 0, c.err
	}
	if vs == nil {
		return 0, errNilArgument
	}
	return c.records.Observe(ctx, "import", func(ctx context.Context) (int, error) {
		return c.records.Import(ctx, func(yield func(mem.Pointer, error) bool) {
			vs(func(v *T, err error) bool { return yield(mem.Of(v), err) })
		}, c.saving)
	})
}

// Where returns the query for the records that pass every condition. With none,
// that is every record.
func (c *Collection[T, K]) Where(conds ...Cond) Query[T] {
	all := c.records.NewQuery()
	all.With = c.with
	all.Saving = c.saving
	return Query[T]{query: all, err: c.err}.Where(conds...)
}
