package schema

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/internal/mem"
)

// Relation is a field that holds related records: a join or a backref.
//
// Its owner is the struct in which the field that it names is found: the entity
// or, for a join, perhaps a struct inside it. Structs in a list are owners each.
type Relation struct {
	// Name is the field's dotted Go names.
	Name   string
	Tag    tag.Field
	Target reflect.Type
	Many   bool
	Lazy   bool
	// Ref is a join's ref field, from the owner, and the same for all joins of
	// that field. RefEntity is what it refers to.
	Ref       *Field
	RefEntity string

	owners, field plan.Route
	value         reflect.Type // *Target or []*Target
	valueOffset   uintptr      // within a lazy field
}

func (b *builder) relation(at place, f *plan.Field) error {
	r := &Relation{Name: at.prefix + f.GoName, Tag: f.Tag, value: f.Type}
	if holder := deferred.Holder(f.Type); holder != nil {
		r.Lazy = true
		r.value = holder.Type
		r.valueOffset = holder.Offset
	}
	record := r.value
	r.Many = record.Kind() == reflect.Slice
	if r.Many {
		record = record.Elem()
	}
	if record.Kind() != reflect.Pointer || record.Elem().Kind() != reflect.Struct {
		return invalid("related records go in a *T, []*T, lazy.One[T] or lazy.Many[T], not a %s", f.Type)
	}
	r.Target = record.Elem()
	r.field = append(b.Plan.Route(at.names), f)
	b.Relations = append(b.Relations, r)
	if f.Tag.Join != "" {
		return b.join(r, at)
	}
	if r.field.Listed() {
		return invalid("backref does not work inside a list")
	}
	return nil
}

// join finds the ref field: beside the join field, or else from the entity.
func (b *builder) join(r *Relation, at place) error {
	owner := at.node()
	names, t, err := owner.Shape.Lookup(r.Tag.Join)
	if err == nil {
		r.owners = r.field[:len(r.field)-1]
		r.field = r.field[len(r.field)-1:]
	} else if owner = b.Plan; !r.field.Listed() {
		names, t, err = owner.Shape.Lookup(r.Tag.Join)
	}
	if err != nil {
		return invalid("join=%s: %w", r.Tag.Join, err)
	}
	route := owner.Route(names)
	list := t.Target().Kind == shape.List
	r.RefEntity = route.Last().Tag.Ref
	switch {
	case r.RefEntity == "":
		return invalid("join=%s: that field needs a tag ref=ENTITY", r.Tag.Join)
	case route.Listed() || list && t.Target().Elem.Target().Kind == shape.List:
		return invalid("join=%s: those keys lie inside a list; put the join field beside them", r.Tag.Join)
	case list && !r.Many:
		return invalid("join=%s: a list of keys needs a []*T or lazy.Many[T]", r.Tag.Join)
	case !list && r.Many:
		return invalid("join=%s: a single key needs a *T or lazy.One[T]", r.Tag.Join)
	}
	isTwin := func(other *Relation) bool {
		return other.Ref != nil && slices.Equal(other.Ref.Field.(plan.Route), route)
	}
	if i := slices.IndexFunc(b.Relations, isTwin); i >= 0 {
		r.Ref = b.Relations[i].Ref
	} else {
		r.Ref = &Field{Field: route, GoPath: r.Tag.Join, Type: t}
	}
	return nil
}

// Link checks a relation of m against the model of its target. For a backref it
// returns the target's ref field, whose accessor is nil inside a list.
func (m *Model) Link(r *Relation, target *Model) (back *Field, err error) {
	if r.Ref == nil {
		back, err = m.linkBack(r, target)
	} else if r.RefEntity != target.Entity.Name {
		err = invalid("%s refers to %s, and a %s is stored in %s", r.Tag.Join, r.RefEntity, r.Target, target.Entity.Name)
	}
	if err == nil {
		// The catalog compares only as an entry changes, which a new relation does not make it do.
		err = cmp.Or(catalog.CheckRefs(m.Entity, target.Entity), catalog.CheckRefs(target.Entity, m.Entity))
	}
	if err != nil {
		return nil, &errs.Error{Entity: m.Go.String(), Field: r.Name, Err: err}
	}
	return back, nil
}

func (m *Model) linkBack(r *Relation, target *Model) (*Field, error) {
	names, t, err := target.Entity.Type.Lookup(r.Tag.Backref)
	if err != nil {
		return nil, invalid("backref: in %s, %w", r.Target, err)
	}
	name := strings.Join(names, ".")
	switch ref := target.Ref(name); {
	case ref == nil || ref.Entity != m.Entity.Name:
		return nil, invalid("backref: field %s of %s needs the tag ref=%s", r.Tag.Backref, r.Target, m.Entity.Name)
	case !target.leads(name):
		return nil, invalid("backref: field %s of %s must lead an index or the key: tag it index", r.Tag.Backref, r.Target)
	case !r.Many && !target.Unique(name):
		return nil, invalid("backref: a single record needs field %s of %s to be unique", r.Tag.Backref, r.Target)
	}
	if err := target.checkOrder(r.Order()); err != nil {
		return nil, invalid("order: in %s, %w", r.Target, err)
	}
	if path, _ := doc.Resolve(target.Entity.Type, name, false); path.Many {
		return &Field{GoPath: r.Tag.Backref, Type: t}, nil
	}
	return target.field(names, t), nil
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
		if path, _ := doc.Resolve(m.Entity.Type, strings.Join(names, "."), false); path.Many || !path.Type.Ordered() {
			return invalid("field %s has no order", field)
		}
	}
	return nil
}

// Direct reports whether the entity itself is the one owner.
func (r *Relation) Direct() bool {
	return len(r.owners) == 0 && len(r.field) == 1 && !r.field.Indirect()
}

// Owners appends the owners within the entity at p.
func (r *Relation) Owners(dst []mem.Pointer, p mem.Pointer) []mem.Pointer {
	start := len(dst)
	dst = r.owners.Structs(dst, p)
	if len(r.field) == 1 && !r.field.Indirect() {
		return dst
	}
	// Filling the field in must not bring a nil struct into being.
	kept := slices.DeleteFunc(dst[start:], func(owner mem.Pointer) bool { return r.field.In(owner) == nil })
	return dst[:start+len(kept)]
}

// Handle returns the state of an owner's lazy field.
func (r *Relation) Handle(owner mem.Pointer) *deferred.Handle {
	return mem.As[deferred.Handle](r.field.In(owner))
}

func (r *Relation) held(owner mem.Pointer) mem.Pointer {
	return mem.Add(r.field.In(owner), r.valueOffset)
}

// Fill sets an owner's field to records. A lazy field also gets the handle.
func (r *Relation) Fill(owner mem.Pointer, records []mem.Pointer, h deferred.Handle) {
	r.store(r.held(owner), records)
	if r.Lazy {
		*r.Handle(owner) = h
	}
}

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
	records := r.load(r.held(owner))
	var handle deferred.Handle
	if r.Lazy {
		handle = *r.Handle(owner)
	}
	return func() { r.Fill(owner, records, handle) }
}

// Box returns records as the value of the field's type.
func (r *Relation) Box(records []mem.Pointer) any {
	v := reflect.New(r.value)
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

// Records returns what an owner's field holds. It has nothing to say if it is a
// plain field that is nil, or a lazy one that is not loaded.
func (r *Relation) Records(owner mem.Pointer) (records []mem.Pointer, says bool) {
	if !r.Lazy {
		records = r.load(r.held(owner))
		return records, records != nil
	}
	h := r.Handle(owner)
	if fetched, loaded := h.Peek(); loaded {
		v := reflect.New(r.value)
		v.Elem().Set(reflect.ValueOf(fetched))
		return r.load(v.UnsafePointer()), true
	}
	return r.load(r.held(owner)), h.State >= deferred.Loaded
}
