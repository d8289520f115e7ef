// Package deferred is the state behind a lazy.Value.
//
// When several entities are read together, each lazy field of their type gets one
// Group, with a member for each entity. The first Get on any member fetches the values
// of its siblings too, so a loop over the entities costs one bulk get.
//
// A member's lookup is a few bytes that say what it loads, such as the keys in its ref
// field. The Loader defines their form.
package deferred

import (
	"reflect"

	"github.com/kvmap/kvmap/internal/mem"
)

// State says where a lazy field's value is, and where it came from.
type State uint8

// The states.
const (
	// Unbound is the zero value: never read, written or set.
	Unbound State = iota
	// Pending values belong to a Group, which has or will have their value.
	Pending
	// Loaded values are in the field itself, as read, saved or unmarshalled.
	Loaded
	// Assigned values are in the field itself. The caller has set them, and not saved them.
	Assigned
)

// Handle is the first field of a lazy.Value. The value is its second.
// It has a Group, whatever its state, once its entity has been read or written.
type Handle struct {
	Group *Group
	Index int32 // of the entity among the group's members
	State State
}

// Peek returns the value of a Pending handle, if its own Get has loaded it.
func (h Handle) Peek() (value any, loaded bool) {
	if h.State != Pending {
		return nil, false
	}
	return h.Group.peek(int(h.Index))
}

// Holder returns the field that holds the value if t is a lazy.Value, else nil.
func Holder(t reflect.Type) *reflect.StructField {
	if t.Kind() != reflect.Struct || t.NumField() != 2 || t.Field(0).Type != reflect.TypeFor[Handle]() {
		return nil
	}
	return new(t.Field(1))
}

// HandleOf returns the handle of a lazy.Value. It copies it member by member, since
// reflection does not give out an unexported field as a whole.
func HandleOf(lazy reflect.Value) Handle {
	h := lazy.Field(0)
	return Handle{
		Group: mem.As[Group](h.Field(0).UnsafePointer()),
		Index: int32(h.Field(1).Int()),
		State: State(h.Field(2).Uint()),
	}
}
