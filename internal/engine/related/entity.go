// Package related has the paths and conditions that cross relations, with Go types or without.
//
// Each such condition is a semi-join: it holds where a record has a related record that is a
// result of another query. It ends up as an In on the record's ref field or key, whose values
// are found either once, from the related side, or for each chunk of the query's own records.
package related

import (
	"context"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
)

// Entity is an entity with its relations.
type Entity struct {
	Handle *core.Handle
	Schema *entity.Schema
	// The relations come from binding or, without a Go type, from catalog.
	binding *join.Binding
	catalog *Catalog
	// readerOf gives the reader, and so the schema, of a Go type that a relation leads to.
	readerOf func(*core.Handle) (core.Reader, error)
}

// Typed returns an entity whose relations are the join and backref fields of a Go type.
// It serves one read, whose reader is given.
func Typed(ctx context.Context, b *join.Binding, r *core.Reader) *Entity {
	source := r.Source()
	readerOf := func(h *core.Handle) (core.Reader, error) { return h.ReaderFrom(ctx, source) }
	return &Entity{Handle: b.Handle, Schema: r.Schema, binding: b, readerOf: readerOf}
}

// reader returns a reader of the entity's records, with the schema that its queries are planned with.
func (e *Entity) reader(ctx context.Context, source txn.Reader) (core.Reader, error) {
	reader, err := e.Handle.ReaderFrom(ctx, source)
	reader.Schema = e.Schema
	return reader, err
}

// Catalog is entities without Go types. Their relations are named by their ref fields
// and, from the other side, by the referring entity, with or without its field.
type Catalog struct{ entities []*Entity }

// Add returns an entity that is related to all that are added, before it or after.
func (c *Catalog) Add(h *core.Handle, s *entity.Schema) *Entity {
	e := &Entity{Handle: h, Schema: s, catalog: c}
	c.entities = append(c.entities, e)
	return e
}

// Hop is a relation, in one direction.
type Hop struct {
	Name     string
	From, To *Entity
	// Backref says that To has the ref field, and not From.
	Backref bool
	// Many says that a record can have several related ones.
	Many bool
	ref  *entity.Reference
}

// Values visits what the related records of a document of From are found by: the keys in
// its ref field or, for a backref, its own key. A value is valid only during the visit.
func (h *Hop) Values(document []byte, visit func(value []byte) error) error {
	return h.valuesIn(h.From, !h.Backref, document, visit)
}

// relatedValues is Values for a document of To. Related records have a value in common.
func (h *Hop) relatedValues(document []byte, visit func(value []byte) error) error {
	return h.valuesIn(h.To, h.Backref, document, visit)
}

func (h *Hop) valuesIn(e *Entity, hasRef bool, document []byte, visit func(value []byte) error) error {
	if hasRef {
		return h.ref.Targets(document, visit)
	}
	key, err := e.Schema.KeyField.AppendTuple(nil, document)
	if err != nil || e.Schema.ZeroKey.Is(key) {
		return err
	}
	return visit(key)
}

// fields returns the fields of From and of To that have those values, as queries name them.
func (h *Hop) fields() (from, to string) {
	if h.Backref {
		return h.From.Schema.GoName(h.From.Schema.Key), h.To.Schema.GoName(h.ref.Field)
	}
	return h.From.Schema.GoName(h.ref.Field), h.To.Schema.GoName(h.To.Schema.Key)
}

// relation is a hop by its name. Only the one that a path takes is opened.
type relation struct {
	name string
	open func() (*Hop, error)
}

func (e *Entity) relations() []relation {
	if e.binding == nil {
		return e.storedRelations()
	}
	all := make([]relation, len(e.binding.Links))
	for i, link := range e.binding.Links {
		all[i] = relation{name: link.Name, open: func() (*Hop, error) { return e.follow(link) }}
	}
	return all
}

func (e *Entity) follow(link *join.Link) (*Hop, error) {
	reader, err := e.readerOf(link.Target.Handle)
	if err != nil {
		return nil, err
	}
	to := &Entity{Handle: link.Target.Handle, Schema: reader.Schema, binding: link.Target, readerOf: e.readerOf}
	h := &Hop{Name: link.Name, From: e, To: to, Backref: link.IsBackref(), Many: link.Many}
	if h.Backref {
		h.ref = h.To.reference(link.Tag.Backref)
	} else {
		// A join names a field of its own struct or, failing that, of the entity.
		owner := link.Name[:strings.LastIndexByte(link.Name, '.')+1]
		h.ref = e.reference(owner + link.Tag.Join)
		if h.ref == nil {
			h.ref = e.reference(link.Tag.Join)
		}
	}
	if h.ref == nil {
		return nil, errs.New(errs.ErrSchema, "the store no longer has the ref field of %s: register the type again", link.Name)
	}
	h.Many = h.Many || !h.Backref && h.ref.Path.Many
	return h, nil
}

// reference returns the ref field with a Go name, or nil.
func (e *Entity) reference(name string) *entity.Reference {
	f, err := e.Schema.Queries.Fields().Resolve(name)
	if err != nil {
		return nil
	}
	i := slices.IndexFunc(e.Schema.References, func(r entity.Reference) bool { return r.Field == f.Name })
	if i < 0 {
		return nil
	}
	return &e.Schema.References[i]
}

// storedRelations lists the entity's own ref fields first, so that they win over an entity's name.
func (e *Entity) storedRelations() (all []relation) {
	for i := range e.Schema.References {
		ref := &e.Schema.References[i]
		all = append(all, relation{name: ref.Field, open: func() (*Hop, error) { return e.followStored(ref) }})
	}
	for _, other := range e.catalog.entities {
		all = append(all, e.backrefsFrom(other)...)
	}
	return e.withShortNames(all)
}

func (e *Entity) followStored(ref *entity.Reference) (*Hop, error) {
	i := slices.IndexFunc(e.catalog.entities, func(other *Entity) bool { return other.Schema.Name == ref.Entity })
	if i < 0 {
		return nil, errs.New(errs.ErrInvalid, "%s refers to %s, which no program has registered", ref.Field, ref.Entity)
	}
	return &Hop{Name: ref.Field, From: e, To: e.catalog.entities[i], Many: ref.Path.Many, ref: ref}, nil
}

// backrefsFrom returns the relations by which another entity refers to this one.
func (e *Entity) backrefsFrom(other *Entity) (all []relation) {
	var names []string
	for i := range other.Schema.References {
		ref := &other.Schema.References[i]
		if ref.Entity != e.Schema.Name {
			continue
		}
		h := &Hop{Name: other.Schema.Name + "." + ref.Field, From: e, To: other, Backref: true, Many: !refersOnce(other.Schema, ref.Field), ref: ref}
		all = append(all, relation{name: h.Name, open: func() (*Hop, error) { return h, nil }})
		names = append(names, h.Name)
	}
	if len(all) == 0 {
		return nil
	}
	short := relation{name: other.Schema.Name, open: all[0].open}
	if len(all) > 1 {
		short.open = func() (*Hop, error) {
			return nil, errs.New(errs.ErrInvalid, "%s refers to %s by several fields: name one of %s",
				other.Schema.Name, e.Schema.Name, strings.Join(names, ", "))
		}
	}
	return append(all, short)
}
