package migrate

import (
	"context"
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// TypeTag is what [Tag] or [Reset] says of a helper's types.
type TypeTag struct {
	field string
	// of and tag are set by Tag, and reset by Reset.
	of    reflect.Type
	tag   string
	reset bool
}

// Tag is [mapper.Tag] for the type T, such as a protobuf message.
func Tag[T any](field, tag string) TypeTag {
	return TypeTag{of: reflect.TypeFor[T](), field: field, tag: tag}
}

// Reset leaves a field whose type changes to the function of [Transform] or [Split].
// The field starts as zero, and may stay so. It goes by its stored name, with dots
// as in the methods of [Migration].
func Reset(field string) TypeTag { return TypeTag{field: field, reset: true} }

// Transform turns each record of the entity that Old names into a New. What New
// declares replaces all that the store knew: name, fields, key, codec, indexes,
// references, version and expiry. Old must have every stored field.
//
// fn gets next with each field filled in, at any depth, that has the same stored
// name as before and can hold the old value exactly. fn sets the rest, which is zero.
// It may be nil if types only become wider. Then a zero auto key is generated, and
// the version is raised if there is an fn. Validate can refuse the result, but what it
// changes is not stored. Join fields are not loaded.
//
// If the new type of a field cannot hold a value and fn leaves it zero, that is
// ErrInvalid. So is appending to a slice whose type has changed. See [Reset].
//
// If fn fails, or the new records break a key, a unique index or an enforced
// reference, the entity is left as it was. Keys cannot change while another
// entity has a ref field to them.
//
// fn may read the DB. After a kill it is called again for the batch that was not
// committed, always with the old record.
func Transform[Old, New any](ctx context.Context, m *Migration, fn func(old *Old, next *New) error, tags ...TypeTag) error {
	var t migration.Transform
	if fn != nil {
		t.Func = func(old, next mem.Pointer, _ func(mem.Pointer) error) error {
			return fn(mem.As[Old](old), mem.As[New](next))
		}
	}
	return m.transform(ctx, t, tags, reflect.TypeFor[Old](), reflect.TypeFor[New]())
}

// Redeclare is [Transform] where only tags change. It rewrites the records by
// what T declares: another key, codec, version field, ref target or ondelete
// action, expiry begun or ended, fewer indexes, no more encryption. It also allows
// again an entity, a field or a tag that an earlier step took away.
func Redeclare[T any](ctx context.Context, m *Migration, tags ...TypeTag) error {
	return Transform[T, T](ctx, m, nil, tags...)
}

// Split is [Transform] that also makes records of Child, an entity that has none
// yet. fn calls add for each, which fills in an auto key for next to refer to.
// One record and its children must fit a commit.
func Split[Old, New, Child any](
	ctx context.Context, m *Migration, fn func(old *Old, next *New, add func(*Child) error) error, tags ...TypeTag,
) error {
	if fn == nil {
		return m.migrator.Fail(errs.New(errs.ErrInvalid, "the function given to Split is nil"))
	}
	t := migration.Transform{Func: func(old, next mem.Pointer, add func(mem.Pointer) error) error {
		return fn(mem.As[Old](old), mem.As[New](next), func(child *Child) error { return add(mem.Of(child)) })
	}}
	return m.transform(ctx, t, tags, reflect.TypeFor[Old](), reflect.TypeFor[New](), reflect.TypeFor[Child]())
}

// transform completes t from the old type, the new one and perhaps the child's, and runs it.
func (m *Migration) transform(ctx context.Context, t migration.Transform, tags []TypeTag, types ...reflect.Type) error {
	for _, tag := range tags {
		if tag.reset {
			t.Reset = append(t.Reset, tag.field)
		} else if !slices.Contains(types, tag.of) {
			return m.migrator.Fail(errs.New(errs.ErrInvalid, "there is a Tag for %s, which is not one of the helper's types", tag.of))
		}
	}
	var models [3]*schema.Model
	for i, goType := range types {
		source := (*engine.DB)(m.db).Source(goType, tagsOf(goType, tags))
		model, err := source.Build(nil)
		if err != nil { // its tags may fit only the old forms that the store has
			model, err = source.Build(catalog.Lookup(ctx, coreOf(m.db).Store))
		}
		if err != nil {
			return m.migrator.Fail(err)
		}
		models[i] = model
	}
	t.Old = models[0]
	t.New = models[1]
	t.Child = models[2]
	return m.migrator.Transform(ctx, t)
}

// tagsOf returns the tags for each field of one type, joined by commas.
func tagsOf(goType reflect.Type, tags []TypeTag) map[string]string {
	byField := map[string]string{}
	for _, tag := range tags {
		if tag.of != goType {
			continue
		}
		if byField[tag.field] != "" {
			byField[tag.field] += ","
		}
		byField[tag.field] += tag.tag
	}
	return byField
}
