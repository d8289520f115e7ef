package schema

import (
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/plan"
)

// keyTypes ends the errors about what can be a key.
const keyTypes = "a string, integer, decimal, []byte, byte array, time or type that marshals itself, " +
	"or a struct of those with every field stored"

// applyTag checks a field's ref, key, version and time options against its type, and
// enters them in the entity. Indexes come later, once the key and all refs are known.
func (b *builder) applyTag(f taggedField) error {
	if f.tag.Ref != "" {
		if err := b.addRef(f); err != nil {
			return err
		}
	}
	if f.tag.Created || f.tag.Updated {
		return b.setTimestamp(f)
	}
	if !f.tag.Key && !f.tag.Version && !f.tag.Expires {
		return nil
	}
	if b.path(f.storedPath(), false).Many {
		return invalid("key, version and expires do not work inside a list")
	}
	if !f.tag.Expires && b.insideConversion(f.names) {
		return invalid("key and version do not work inside a value that is stored through a conversion")
	}
	// An expiry may be a pointer. So is any field of a message that tracks presence.
	t := f.typ
	if b.Message != nil || f.tag.Expires {
		t = t.Target()
	}
	switch { // package tag allows only one of the three on a field
	case f.tag.Key:
		return b.setKey(f, t)
	case f.tag.Version:
		return b.setVersion(f, t)
	default:
		return b.setExpires(f, t)
	}
}

func (b *builder) addRef(f taggedField) error {
	if !canBeKey(f.typ.Element()) {
		return invalid("ref needs a key, a pointer to one, or a list; a key is %s", keyTypes)
	}
	ref := catalog.Ref{Field: f.storedPath(), Entity: f.tag.Ref, OnDelete: f.tag.OnDelete, Required: f.tag.Required}
	b.Entity.Refs = append(b.Entity.Refs, ref)
	return nil
}

func (b *builder) setKey(f taggedField, t *shape.Type) (err error) {
	switch {
	case b.Key != nil:
		return invalid("field %s is the key already; for a key of several fields, put them in a struct", b.Key.GoPath)
	case !canBeKey(t) || b.Message != nil && t.Kind == shape.Struct:
		return invalid("a %s cannot be a key, which is %s", t, keyTypes)
	case f.tag.Auto && !canBeAuto(t):
		return invalid("auto needs an integer, a string or a 16-byte array, not %s", t)
	}
	b.Entity.Key = f.storedPath()
	b.Entity.Auto = f.tag.Auto
	b.Key = b.accessor(f.names, t)
	if b.Message != nil {
		b.KeyPlan, err = plan.For(t.Go)
		return err
	}
	b.KeyPlan = b.Plan.Route(f.names).Last().Node
	return nil
}

func (b *builder) setVersion(f taggedField, t *shape.Type) error {
	if b.Version != nil {
		return invalid("field %s is the version already", b.Version.GoPath)
	}
	if !t.Kind.Integer() {
		return invalid("version needs an integer, not %s", t)
	}
	b.Entity.Version = f.storedPath()
	b.Version = b.accessor(f.names, t)
	return nil
}

func (b *builder) setExpires(f taggedField, t *shape.Type) error {
	if b.Entity.Expires != "" {
		return invalid("field %s has expires already", b.Entity.Expires)
	}
	if t.Kind != shape.Time {
		return invalid("expires needs a time.Time, not %s", t)
	}
	b.Entity.Expires = f.storedPath()
	return nil
}

// insideConversion reports whether stored names lead to a field that exists only in the
// stored form of a converted value, so that it cannot be read or set in a struct.
func (m *Model) insideConversion(names []string) bool {
	return m.Plan != nil && m.Plan.Route(names).ThroughConversion()
}

// inKey reports whether a stored field is the key or a part of it.
func (b *builder) inKey(field string) bool { return strings.HasPrefix(field+".", b.Entity.Key+".") }

func canBeAuto(t *shape.Type) bool {
	return t.Kind.Integer() || t.Kind == shape.String || t.Kind == shape.Bytes && t.Len == len(uuid.Nil)
}

// canBeKey reports whether t is one of keyTypes.
func canBeKey(t *shape.Type) bool {
	switch t.Kind {
	case shape.String, shape.Bytes, shape.Time, shape.Binary, shape.Text:
		return true
	case shape.Addr, shape.Date, shape.DateTime, shape.TimeOfDay:
		return true
	case shape.Struct:
		for _, f := range t.Fields {
			if !canBeKey(f.Type) {
				return false
			}
		}
		for t.Stored != nil {
			t = t.Stored
		}
		return len(t.Fields) > 0 && t.Go != nil && storesAll(t, t.Go)
	}
	return t.Kind.Integer() || t.Kind.Exact()
}

// storesAll reports whether t stores every field of the struct holder, which is
// t's own or one embedded in it. Keys that differ only in a field left out, or
// in an embedded pointer being nil, would name the same record.
func storesAll(t *shape.Type, holder reflect.Type) bool {
	for f := range holder.Fields() {
		stored := slices.ContainsFunc(t.Fields, func(stored *shape.Field) bool {
			return strings.HasSuffix("."+stored.GoName, "."+f.Name) // a shadowed field's GoName is a path
		})
		promoted := f.Anonymous && f.Type.Kind() == reflect.Struct && storesAll(t, f.Type)
		if f.Name != "_" && !stored && !promoted {
			return false
		}
	}
	return true
}

// Ref returns the reference that a stored field holds, or nil.
func (m *Model) Ref(field string) *catalog.Ref {
	if i := slices.IndexFunc(m.Entity.Refs, func(r catalog.Ref) bool { return r.Field == field }); i >= 0 {
		return &m.Entity.Refs[i]
	}
	return nil
}
