package schema

import (
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/mem"
)

// The methods here read and fill a relation's field in an entity's Go value.

// Direct reports whether the entity is the only owner, with no pointer between it and the field.
func (r *Relation) Direct() bool {
	return len(r.owners) == 0 && len(r.field) == 1 && !r.field.ThroughEmbeddedPointer()
}

// Owners appends the owners within the entity at p.
func (r *Relation) Owners(dst []mem.Pointer, p mem.Pointer) []mem.Pointer {
	start := len(dst)
	dst = r.owners.Structs(dst, p)
	if len(r.field) == 1 && !r.field.ThroughEmbeddedPointer() {
		return dst
	}
	// Leave out the owners whose field is behind a nil pointer. Filling it in would
	// allocate that struct, and so change the entity.
	kept := slices.DeleteFunc(dst[start:], func(owner mem.Pointer) bool { return r.field.In(owner) == nil })
	return dst[:start+len(kept)]
}

// Handle returns the state of an owner's lazy field.
func (r *Relation) Handle(owner mem.Pointer) *deferred.Handle {
	return mem.As[deferred.Handle](r.field.In(owner))
}

// valueAddress returns the address of the *Target or []*Target in an owner's field.
func (r *Relation) valueAddress(owner mem.Pointer) mem.Pointer {
	return mem.Add(r.field.In(owner), r.valueOffset)
}

// Fill sets an owner's field to records. A lazy field also gets the handle.
func (r *Relation) Fill(owner mem.Pointer, records []mem.Pointer, h deferred.Handle) {
	r.store(r.valueAddress(owner), records)
	if r.Lazy {
		*r.Handle(owner) = h
	}
}

// store writes records to the *Target or []*Target at p. Load is its reverse.
func (r *Relation) store(p mem.Pointer, records []mem.Pointer) {
	switch {
	case r.Many:
		*mem.As[[]mem.Pointer](p) = records
	case len(records) > 0:
		*mem.As[mem.Pointer](p) = records[0]
	default:
		*mem.As[mem.Pointer](p) = nil
	}
}

// Snapshot returns a function that puts an owner's field back as it is now.
func (r *Relation) Snapshot(owner mem.Pointer) (restore func()) {
	records := r.load(r.valueAddress(owner))
	var handle deferred.Handle
	if r.Lazy {
		handle = *r.Handle(owner)
	}
	return func() { r.Fill(owner, records, handle) }
}

// AsFieldValue returns records as the value of the field's type.
func (r *Relation) AsFieldValue(records []mem.Pointer) any {
	v := reflect.New(r.valueType)
	r.store(v.UnsafePointer(), records)
	return v.Elem().Interface()
}

func (r *Relation) load(p mem.Pointer) []mem.Pointer {
	if r.Many {
		return *mem.As[[]mem.Pointer](p)
	}
	if record := *mem.As[mem.Pointer](p); record != nil {
		return []mem.Pointer{record}
	}
	return nil
}

// Records returns what an owner's field holds. Known is false for a plain field that is
// nil and for a lazy one that is not loaded: those do not say that there are no records.
func (r *Relation) Records(owner mem.Pointer) (records []mem.Pointer, known bool) {
	if !r.Lazy {
		records = r.load(r.valueAddress(owner))
		return records, records != nil
	}
	h := r.Handle(owner)
	if fetched, loaded := h.Peek(); loaded {
		v := reflect.New(r.valueType)
		v.Elem().Set(reflect.ValueOf(fetched))
		return r.load(v.UnsafePointer()), true
	}
	return r.load(r.valueAddress(owner)), h.State >= deferred.Loaded
}
