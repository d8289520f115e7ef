package schema

import (
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

const keyTypes = "a string, integer, []byte, byte array, time or type that marshals itself, or a struct of those with every field stored"

func (f tagged) name() string { return strings.Join(f.names, ".") }

// roles applies a field's key, version, expires and ref tags.
func (b *builder) roles(f tagged) error {
	if f.tag.Ref != "" {
		if !isKey(f.t.Element()) {
			return invalid("ref needs a key, a pointer to one, or a list; a key is %s", keyTypes)
		}
		b.Entity.Refs = append(b.Entity.Refs, catalog.Ref{Field: f.name(), Entity: f.tag.Ref, OnDelete: f.tag.OnDelete})
	}
	if !f.tag.Key && !f.tag.Version && !f.tag.Expires {
		return nil
	}
	if path, _ := doc.Resolve(b.Entity.Type, f.name(), false); path.Many {
		return invalid("key, version and expires do not work inside a list")
	}
	t := f.t
	if b.Message != nil || f.tag.Expires {
		t = t.Target()
	}
	switch {
	case f.tag.Key:
		return b.key(f, t)
	case f.tag.Version && b.Version != nil:
		return invalid("field %s is the version already", b.Version.GoPath)
	case f.tag.Version && !t.Kind.Integer():
		return invalid("version needs an integer, not %s", t)
	case f.tag.Version:
		b.Entity.Version, b.Version = f.name(), b.field(f.names, t)
	case b.Entity.Expires != "":
		return invalid("field %s has expires already", b.Entity.Expires)
	case t.Kind != shape.Time:
		return invalid("expires needs a time.Time, not %s", t)
	default:
		b.Entity.Expires = f.name()
	}
	return nil
}

func (b *builder) key(f tagged, t *shape.Type) (err error) {
	switch {
	case b.Key != nil:
		return invalid("field %s is the key already; for a key of several fields, put them in a struct", b.Key.GoPath)
	case !isKey(t) || b.Message != nil && t.Kind == shape.Struct:
		return invalid("a %s cannot be a key, which is %s", t, keyTypes)
	case f.tag.Auto && !t.Kind.Integer() && t.Kind != shape.String && (t.Kind != shape.Bytes || t.Len != len(uuid.Nil)):
		return invalid("auto needs an integer, a string or a 16-byte array, not %s", t)
	}
	b.Entity.Key, b.Entity.Auto, b.Key = f.name(), f.tag.Auto, b.field(f.names, t)
	if b.Message != nil {
		b.KeyPlan, err = plan.For(t.Go)
	} else {
		b.KeyPlan = b.Plan.Route(f.names).Last().Node
	}
	return err
}

func isKey(t *shape.Type) bool {
	if t.Kind != shape.Struct {
		return t.Kind.Integer() || slices.Contains([]shape.Kind{shape.String, shape.Bytes, shape.Time, shape.Binary, shape.Text}, t.Kind)
	}
	return len(t.Fields) > 0 && !slices.ContainsFunc(t.Fields, func(f *shape.Field) bool { return !isKey(f.Type) }) &&
		t.Go != nil && storesAll(t, t.Go)
}

// storesAll reports whether t stores every field of the struct holder, which is
// t's own or one embedded in it. Keys that differ only in a field left out, or
// in an embedded pointer being nil, would name the same record.
func storesAll(t *shape.Type, holder reflect.Type) bool {
	for f := range holder.Fields() {
		stored := slices.ContainsFunc(t.Fields, func(stored *shape.Field) bool { return strings.HasSuffix("."+stored.GoName, "."+f.Name) })
		promoted := f.Anonymous && f.Type.Kind() == reflect.Struct && storesAll(t, f.Type)
		if f.Name != "_" && !stored && !promoted {
			return false
		}
	}
	return true
}

// indexes declares the indexes, those that ondelete implies last.
func (b *builder) indexes() error {
	for _, f := range b.tagged {
		if f.tag.Index || f.tag.Unique {
			if err := b.index([]string{f.name()}, f.tag.Unique); err != nil {
				return errs.InField(f.goPath, err)
			}
		}
	}
	for _, x := range b.entity.Indexes {
		if err := b.composite(x); err != nil {
			return err
		}
	}
	for _, f := range b.tagged {
		if f.tag.OnDelete == tag.Unlink && b.inKey(f.name()) {
			return errs.InField(f.goPath, invalid("ondelete=unlink would change the record's key: use cascade or restrict"))
		}
		if f.tag.OnDelete != "" && !b.leads(f.name()) {
			b.Entity.Indexes = append(b.Entity.Indexes, catalog.Index{Fields: []string{f.name()}})
		}
	}
	return nil
}

func (b *builder) inKey(field string) bool { return strings.HasPrefix(field+".", b.Entity.Key+".") }

func (b *builder) composite(x tag.Composite) error {
	fields := make([]string, len(x.Fields))
	for i, goPath := range x.Fields {
		names, _, err := b.Entity.Type.Lookup(goPath)
		if err != nil {
			return err
		}
		fields[i] = strings.Join(names, ".")
	}
	if err := b.index(fields, x.Unique); err != nil {
		return errs.InField(strings.Join(x.Fields, "+"), err)
	}
	return nil
}

func (b *builder) index(fields []string, unique bool) error {
	x := catalog.Index{Fields: fields, Unique: unique}
	lists := 0
	for i, field := range fields {
		path, _ := doc.Resolve(b.Entity.Type, field, true) // the names are the type's own
		if path.Many {
			lists++
		}
		switch {
		case path.Type.Width() == 0:
			return invalid("a %s cannot be indexed, since its values have no order", path.Type)
		case lists > 1:
			return invalid("an index can have only one field that is, or lies in, a list")
		case slices.Contains(fields[:i], field):
			return invalid("the index names a field twice")
		case unique && b.Ref(field) != nil:
			x.Optional = append(x.Optional, field)
		}
	}
	if slices.ContainsFunc(b.Entity.Indexes, func(other catalog.Index) bool { return slices.Equal(other.Fields, fields) }) {
		return invalid("the same index is declared twice")
	}
	b.Entity.Indexes = append(b.Entity.Indexes, x)
	return nil
}

// Ref returns the reference that a stored field holds, or nil.
func (m *Model) Ref(field string) *catalog.Ref {
	if i := slices.IndexFunc(m.Entity.Refs, func(r catalog.Ref) bool { return r.Field == field }); i >= 0 {
		return &m.Entity.Refs[i]
	}
	return nil
}

// leads reports whether records can be found by a stored field: it is the
// first of the key, or of an index that every record with a value is in.
func (m *Model) leads(field string) bool {
	first := m.Entity.Key
	if t := m.Key.Type; t.Kind == shape.Struct {
		first += "." + t.Fields[0].Name
	}
	isList := func(field string) bool {
		path, _ := doc.Resolve(m.Entity.Type, field, true)
		return path.Many
	}
	return field == m.Entity.Key || field == first || slices.ContainsFunc(m.Entity.Indexes, func(x catalog.Index) bool {
		return x.Fields[0] == field && !slices.ContainsFunc(x.Fields[1:], isList)
	})
}

// Unique reports whether no two records can share a value of a stored field.
func (m *Model) Unique(field string) bool {
	return field == m.Entity.Key || slices.ContainsFunc(m.Entity.Indexes, func(x catalog.Index) bool {
		return x.Unique && slices.Equal(x.Fields, []string{field})
	})
}
