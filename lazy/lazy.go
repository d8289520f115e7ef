// Package lazy has fields that load related records on first use.
//
//	type User struct {
//		_           struct{}           `kv:"entity=users"`
//		ID          int64              `kv:"key,auto"`
//		AddressKeys []int64            `kv:"ref=addresses"`
//		Addresses   lazy.Many[Address] `kv:"join=AddressKeys"`
//	}
//
// Entities that were read together load together: the first Get on one of them
// fetches that field for all, in one bulk get. Nothing but Get ever loads.
// A field's first Get sees every write that its DB has made by then.
package lazy

import (
	"context"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
)

// Value is a field that loads on first use. It may be copied; until either is
// Set, a copy loads when the original does.
type Value[T any] struct {
	// handle says whether the value is here or must be fetched. The mapper finds both
	// fields by their position, so add none and keep their order.
	handle deferred.Handle
	// value is unused while the handle is Pending, when the handle's group has it.
	value T
}

// One is a related record, or nil.
type One[T any] = Value[*T]

// Many is a list of related records.
type Many[T any] = Value[[]*T]

var errUnbound = errs.New(errs.ErrInvalid,
	"the lazy field has nothing to load: its entity was never read or written, and the field was never set")

// Get returns the value, and loads it if need be. It follows the keys that the
// entity had when it was last read or written. It is safe for concurrent use,
// and a load that failed is tried again.
//
// Given a transaction's ctx, the load belongs to that transaction. On a field
// that was never read, written or set, Get returns mapper.ErrInvalid.
func (v *Value[T]) Get(ctx context.Context) (T, error) {
	switch v.handle.State {
	case deferred.Unbound:
		return v.value, errUnbound
	case deferred.Pending:
		fetched, err := v.handle.Group.Get(ctx, int(v.handle.Index))
		value, _ := fetched.(T)
		return value, err
	}
	return v.value, nil
}

// Set replaces the value. The entity must then be written with Saving, so that
// the change is not dropped. Like an assignment, Set is not for concurrent use.
func (v *Value[T]) Set(value T) {
	*v = Value[T]{handle: deferred.Handle{State: deferred.Assigned}, value: value}
}

// Peek returns the value, or the zero value if it is not loaded.
func (v Value[T]) Peek() T {
	if fetched, loaded := v.handle.Peek(); loaded {
		return fetched.(T)
	}
	return v.value
}

// Loaded reports whether the value was loaded by With, Set, UnmarshalJSON or
// its own Get. It does not count that Get on another entity of the same read
// fetched the value too.
func (v Value[T]) Loaded() bool {
	_, fetched := v.handle.Peek()
	return fetched || v.handle.State >= deferred.Loaded
}

// IsZero reports whether the value is not loaded, for encoding/json's omitzero.
func (v Value[T]) IsZero() bool { return !v.Loaded() }
