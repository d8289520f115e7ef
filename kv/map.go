package kv

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"regexp"
	"time"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/mapper"
)

// ErrNotFound says that a key has no value. It is [mapper.ErrNotFound].
var ErrNotFound = mapper.ErrNotFound

// Entry is a key with its value, as it is stored and listed.
type Entry[T any] struct {
	Key   string `kv:"key"`
	Value T
	// Expires is the time from which the entry is gone, or zero for never.
	Expires time.Time `kv:"expires"`
}

// Map is a named set of values of one type. A key is any string but the empty
// one, up to the store's limit.
type Map[T any] struct {
	entity  string
	entries *mapper.Collection[Entry[T], string]
	// compared is the plan for a comparand[T].
	compared *plan.Node
}

var namePattern = regexp.MustCompile(`^[\w.-]{1,60}$`)

// Open returns the map with a name of up to 60 ASCII letters, digits, _, - and
// dots. T is any type that a field of an entity can have, and may change as such
// a field may: a type that would misread the stored values is [mapper.ErrSchema].
func Open[T any](ctx context.Context, db *mapper.DB, name string, opts ...MapOption) (*Map[T], error) {
	if !namePattern.MatchString(name) {
		return nil, errs.New(mapper.ErrInvalid, "map name %.70q: use 1 to 60 ASCII letters, digits, _, - and dots", name)
	}
	entity := "kv." + name
	entries, err := mapper.Register[Entry[T], string](ctx, db, registerOptions(entity, opts)...)
	if err != nil {
		return nil, err
	}
	compared, err := plan.Compile(reflect.TypeFor[comparand[T]](), plan.Options{Conversions: (*engine.DB)(db).Conversions()})
	if err != nil {
		return nil, err
	}
	return &Map[T]{entity: entity, entries: entries, compared: compared}, nil
}

// Get returns the value of a key, or [ErrNotFound].
func (m *Map[T]) Get(ctx context.Context, key string) (value T, err error) {
	e, err := m.entries.Get(ctx, key)
	if err != nil {
		return value, err
	}
	return e.Value, nil
}

// GetMany returns the values of those keys that have one, from one bulk get.
func (m *Map[T]) GetMany(ctx context.Context, keys []string) (map[string]T, error) {
	entries, err := m.entries.GetMany(ctx, keys)
	if err != nil {
		return nil, err
	}
	values := make(map[string]T, len(entries))
	for _, e := range entries {
		if e != nil {
			values[e.Key] = e.Value
		}
	}
	return values, nil
}

// Set gives a key a value. Without [TTL] that never expires, even if the value
// it replaces did.
func (m *Map[T]) Set(ctx context.Context, key string, value T, opts ...Option) error {
	e, err := m.newEntry(key, value, opts)
	if err != nil {
		return err
	}
	return m.entries.Put(ctx, e)
}

// SetIfAbsent is Set for a key that has no value, and reports whether it set
// one. Of any number of callers, in any processes, one does.
func (m *Map[T]) SetIfAbsent(ctx context.Context, key string, value T, opts ...Option) (bool, error) {
	e, err := m.newEntry(key, value, opts)
	if err != nil {
		return false, err
	}
	err = m.entries.Insert(ctx, e)
	if keyExists(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, nil
}

// keyExists reports whether an insert failed because of its key. An ErrExists that
// names a field comes instead from a unique tag inside the value.
func keyExists(err error) bool {
	detail, ok := errors.AsType[*mapper.Error](err)
	return ok && detail.Field == "" && errors.Is(err, mapper.ErrExists)
}

func (m *Map[T]) newEntry(key string, value T, opts []Option) (*Entry[T], error) {
	if key == "" {
		return nil, errs.InRecord(m.entity, nil, errs.New(mapper.ErrInvalid, "the key is empty"))
	}
	e := &Entry[T]{Key: key, Value: value}
	if err := m.setExpiry(e, opts...); err != nil {
		return nil, err
	}
	return e, nil
}

// errDiffers makes Modify give up without a write. CompareAndSwap never returns it.
// It is a kind of ErrNotFound so that observers do not count it as a failure.
var errDiffers = errs.New(ErrNotFound, "the value is not the expected one")

// CompareAndSwap replaces a key's value if it equals old, atomically, and
// reports whether it did. A key without a value equals nothing. Without [TTL]
// the entry keeps its expiry.
//
// Values are equal if all that is stored of them is, at any depth. Pointers
// compare by their targets, times by their instant, decimals and big numbers by
// value, and a type that marshals itself by that form. NaN equals NaN, and nil
// differs from empty.
func (m *Map[T]) CompareAndSwap(ctx context.Context, key string, old, value T, opts ...Option) (bool, error) {
	// A bad TTL is an error even if nothing would be swapped.
	if err := m.setExpiry(&Entry[T]{Key: key}, opts...); err != nil {
		return false, err
	}
	expected, err := m.canonical(old)
	if err != nil {
		return false, errs.InRecord(m.entity, key, err)
	}
	if again, _ := m.canonical(old); again != expected {
		return false, errs.InRecord(m.entity, key, errs.InField("Value", plan.ErrFormVaries))
	}
	_, err = m.entries.Modify(ctx, key, func(e *Entry[T]) error {
		stored, err := m.canonical(e.Value)
		if err != nil {
			return errs.InRecord(m.entity, key, err)
		}
		if stored != expected {
			return errDiffers
		}
		e.Value = value
		return m.setExpiry(e, opts...)
	})
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, nil
}

// Delete removes keys, as [mapper.Collection.Delete] does. A missing one is no
// error.
func (m *Map[T]) Delete(ctx context.Context, keys ...string) error {
	return m.entries.Delete(ctx, keys...)
}

// List yields the entries whose keys begin with prefix, in constant memory, and
// in the order of the keys' bytes if the store is ordered. An error is the last
// thing it yields. The loop may use the map freely.
func (m *Map[T]) List(ctx context.Context, prefix string) iter.Seq2[*Entry[T], error] {
	return m.entries.Where(mapper.Prefix("Key", prefix)).All(ctx)
}
