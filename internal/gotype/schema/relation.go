package schema

import (
	"reflect"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// Relation is a field that holds related records: a join or a backref.
//
// Its methods work on an owner: the struct that has both the relation's field and the
// keys that it is filled by. For a backref, that is the entity. For a join it may be a
// struct inside the entity, and if that is in a list, each element is an owner.
type Relation struct {
	// Name is the field's dotted Go names.
	Name   string
	Tag    tag.Field
	Target reflect.Type // the struct type of the related records
	Many   bool         // the field holds a list of them
	Lazy   bool         // the field is a lazy.One or a lazy.Many
	// Ref is a join's ref field, relative to the owner, and nil for a backref. All joins
	// of one ref field share it. RefEntity is the entity that it refers to.
	Ref       *Field
	RefEntity string

	owners      plan.Route   // from the entity to the owners
	field       plan.Route   // from an owner to the relation's field
	valueType   reflect.Type // *Target or []*Target
	valueOffset uintptr      // within a lazy field
}

// addRelation declares the join or backref f, which is a field of the struct at.
func (b *builder) addRelation(at nestedStruct, f *plan.Field) error {
	r := &Relation{Name: at.prefix + f.GoName, Tag: f.Tag, valueType: f.Type}
	if holder := deferred.Holder(f.Type); holder != nil {
		r.Lazy = true
		r.valueType = holder.Type
		r.valueOffset = holder.Offset
	}
	record := r.valueType
	r.Many = record.Kind() == reflect.Slice
	if r.Many {
		record = record.Elem()
	}
	if record.Kind() != reflect.Pointer || record.Elem().Kind() != reflect.Struct {
		return invalid("related records go in a *T, []*T, lazy.One[T] or lazy.Many[T], not a %s", f.Type)
	}
	r.Target = record.Elem()
	r.field = append(b.Plan.Route(at.names), f)
	if r.field.ThroughConversion() {
		return invalid("join and backref do not work inside a value that is stored through a conversion")
	}
	b.Relations = append(b.Relations, r)
	if f.Tag.Join != "" {
		return b.resolveJoin(r, at)
	}
	if r.field.ThroughList() {
		return invalid("backref does not work inside a list")
	}
	return nil
}

// resolveJoin finds the ref field that a join names, and checks that the two agree. It
// looks in the join's own struct first and then, unless that is in a list, in the entity.
func (b *builder) resolveJoin(r *Relation, at nestedStruct) error {
	owner := at.node()
	names, t, err := owner.Shape.Lookup(r.Tag.Join)
	ownedByEntity := err != nil && !r.field.ThroughList()
	if ownedByEntity {
		owner = b.Plan
		names, t, err = owner.Shape.Lookup(r.Tag.Join)
	}
	if err != nil {
		return invalid("join=%s: %w", r.Tag.Join, err)
	}
	if !ownedByEntity {
		last := len(r.field) - 1
		r.owners = r.field[:last]
		r.field = r.field[last:]
	}
	route := owner.Route(names)
	list := t.Target().Kind == shape.List
	r.RefEntity = route.Last().Tag.Ref
	switch {
	case r.RefEntity == "":
		return invalid("join=%s: that field needs a tag ref=ENTITY", r.Tag.Join)
	case route.ThroughConversion():
		return invalid("join=%s: that field lies inside a value that is stored through a conversion", r.Tag.Join)
	case route.ThroughList() || list && t.Target().Elem.Target().Kind == shape.List:
		return invalid("join=%s: those keys lie inside a list; put the join field beside them", r.Tag.Join)
	case list && !r.Many:
		return invalid("join=%s: a list of keys needs a []*T or lazy.Many[T]", r.Tag.Join)
	case !list && r.Many:
		return invalid("join=%s: a single key needs a *T or lazy.One[T]", r.Tag.Join)
	}
	joinsSameField := func(other *Relation) bool {
		return other.Ref != nil && slices.Equal(other.Ref.Field.(plan.Route), route)
	}
	if i := slices.IndexFunc(b.Relations, joinsSameField); i >= 0 {
		r.Ref = b.Relations[i].Ref
	} else {
		r.Ref = &Field{Field: route, GoPath: r.Tag.Join, Type: t}
	}
	return nil
}

// Link checks a relation of m against the model of its target. For a backref it returns
// the target's ref field. If that lies inside a list or a converted value, it cannot be
// read or set, and its embedded message.Field is nil.
func (m *Model) Link(r *Relation, target *Model) (back *Field, err error) {
	if back, err = m.link(r, target); err != nil {
		return nil, &errs.Error{Entity: m.Go.String(), Field: r.Name, Err: err}
	}
	return back, nil
}

func (m *Model) link(r *Relation, target *Model) (back *Field, err error) {
	if r.Ref == nil {
		if back, err = m.linkBackref(r, target); err != nil {
			return nil, err
		}
	} else if r.RefEntity != target.Entity.Name {
		return nil, invalid("%s refers to %s, and a %s is stored in %s", r.Tag.Join, r.RefEntity, r.Target, target.Entity.Name)
	}
	// The catalog checks refs against their target's key only when an entry changes.
	// A new relation changes no entry, so they are checked here too.
	if err := catalog.CheckRefs(m.Entity, target.Entity); err != nil {
		return nil, err
	}
	if err := catalog.CheckRefs(target.Entity, m.Entity); err != nil {
		return nil, err
	}
	return back, nil
}

// linkBackref checks that the target's records can be found, and sorted, by what a backref names.
func (m *Model) linkBackref(r *Relation, target *Model) (*Field, error) {
	names, t, err := target.Entity.Type.Lookup(r.Tag.Backref)
	if err != nil {
		return nil, invalid("backref: in %s, %w", r.Target, err)
	}
	name := strings.Join(names, ".")
	switch ref := target.Ref(name); {
	case ref == nil || ref.Entity != m.Entity.Name:
		return nil, invalid("backref: field %s of %s needs the tag ref=%s", r.Tag.Backref, r.Target, m.Entity.Name)
	case !target.Entity.CanLookUpBy(name):
		return nil, invalid("backref: field %s of %s must lead an index or the key: tag it index", r.Tag.Backref, r.Target)
	case !r.Many && !target.Entity.IsUnique(name):
		return nil, invalid("backref: a single record needs field %s of %s to be unique", r.Tag.Backref, r.Target)
	}
	if err := target.checkOrder(r.Order()); err != nil {
		return nil, invalid("order: in %s, %w", r.Target, err)
	}
	if target.path(name, false).Many || target.insideConversion(names) {
		return &Field{GoPath: r.Tag.Backref, Type: t}, nil
	}
	return target.accessor(names, t), nil
}

// Order returns the fields that a backref sorts by.
func (r *Relation) Order() []string {
	return slices.Collect(strings.FieldsFuncSeq(r.Tag.Order, func(c rune) bool { return c == '+' || c == ' ' }))
}

func (m *Model) checkOrder(fields []string) error {
	for _, field := range fields {
		names, _, err := m.Entity.Type.Lookup(strings.TrimPrefix(field, "-"))
		if err != nil {
			return err
		}
		if path := m.path(strings.Join(names, "."), false); path.Many || !path.Type.Ordered() {
			return invalid("field %s has no order: %s", field, path.Type.OrderAdvice())
		}
	}
	return nil
}
