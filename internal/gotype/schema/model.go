// Package schema turns a Go type and its tags into a Model: the entity that it
// declares, and the means to reach its keys, versions and relations.
package schema

import (
	"cmp"
	"encoding"
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/message"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/internal/mem"
)

// Model is an entity as one Go type declares it. It does not change.
type Model struct {
	Go reflect.Type
	// Entity is the declaration, with the type's own fields and one codec.
	Entity *catalog.Entity

	// A struct has a Plan, and a protobuf message a Message.
	Plan    *plan.Node
	Message message.Type

	// Key and Version reach those fields. Version may be nil.
	Key, Version *Field
	// KeyPlan is for a key on its own.
	KeyPlan   *plan.Node
	Relations []*Relation

	Validation Validation
}

// Assign gives the entity at dst the stored fields of the one at src.
func (m *Model) Assign(dst, src mem.Pointer) error {
	if m.Message == nil {
		return m.Plan.Assign(dst, src)
	}
	payload, err := m.Message.Marshal(nil, src)
	if err != nil {
		return err
	}
	return m.Message.Unmarshal(dst, payload)
}

// Field reaches a field of an entity.
type Field struct {
	message.Field
	GoPath string
	Type   *shape.Type
}

// Build returns the model of t. Tags adds to its tags, by dotted Go names.
func Build(t reflect.Type, tags map[string]string) (*Model, error) {
	b := builder{Model: &Model{Go: t, Entity: new(catalog.Entity)}, added: tags}
	if err := b.build(); err != nil {
		return nil, errs.InRecord(t.String(), nil, err)
	}
	return b.Model, nil
}

type builder struct {
	*Model
	added  map[string]string
	entity tag.Entity
	tagged []tagged
}

// tagged is a stored field whose tag says more than its name.
type tagged struct {
	tag    tag.Field
	goPath string
	names  []string
	t      *shape.Type
}

func invalid(format string, args ...any) error { return errs.New(errs.ErrInvalid, format, args...) }

func (b *builder) build() (err error) {
	read := b.readStruct
	switch {
	case b.Go.Kind() != reflect.Struct:
		return invalid("an entity is a struct: register the struct's type, without a *")
	case message.Is(b.Go):
		read = b.readMessage
	}
	if err := read(); err != nil {
		return err
	}
	if err := b.name(); err != nil {
		return errs.InField("_", err)
	}
	for _, f := range b.tagged {
		if err := b.roles(f); err != nil {
			return errs.InField(f.goPath, err)
		}
	}
	if b.Key == nil {
		return invalid(`no field is the key: tag one kv:"key"`)
	}
	if b.Version != nil && b.inKey(b.Entity.Version) {
		return errs.InField(b.Version.GoPath, invalid("each write raises the version, so it cannot be part of the key"))
	}
	b.Validation, err = validation(b.Go)
	if err != nil {
		return err
	}
	return b.indexes()
}

// name settles the entity's name and codec.
func (b *builder) name() error {
	name := cmp.Or(b.entity.Codec, record.Msgpack)
	if b.Message != nil {
		name = cmp.Or(b.entity.Codec, record.Protobuf)
	}
	_, registered := codec.Lookup(name)
	switch {
	case b.entity.Name == "" && b.Message != nil:
		return invalid(`the entity has no name: pass mapper.Tag("_", "entity=NAME") to Register, before any entity that joins to it`)
	case b.entity.Name == "":
		return invalid("the entity has no name: add the field _ struct{} `kv:\"entity=NAME\"`")
	case name == record.Protobuf && b.Message == nil:
		return invalid("codec=protobuf is for generated messages")
	case !registered:
		return invalid("no codec is named %q: call codec.Register first%s", name, shape.Suggest(name, []string{record.Msgpack, record.JSON}))
	case b.entity.Codec == "" && b.Message == nil && hidesState(b.Go):
		return invalid("it has unexported fields that its MarshalBinary may save, and an entity is stored by its exported fields: " +
			"say codec=msgpack if those are all, or register a codec that calls the method")
	}
	b.Entity.Name = b.entity.Name
	b.Entity.Codecs = []string{name}
	return nil
}

func hidesState(t reflect.Type) bool {
	fields := slices.Collect(t.Fields())
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]()) &&
		slices.ContainsFunc(fields, func(f reflect.StructField) bool { return !f.IsExported() && !f.Anonymous && f.Name != "_" })
}

// field returns the accessor for stored names that lead through no list.
func (m *Model) field(names []string, t *shape.Type) *Field {
	f := &Field{GoPath: m.Entity.Type.GoPath(names), Type: t}
	if m.Message != nil {
		f.Field = m.Message.Field(names)
	} else {
		f.Field = m.Plan.Route(names)
	}
	return f
}
