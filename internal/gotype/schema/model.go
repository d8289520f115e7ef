// Package schema turns a Go type and its tags into a Model: the entity that it
// declares, and the means to reach its keys, versions and relations.
//
// Build first collects the tags, in structs.go or, for a protobuf message, in
// messages.go. It then applies them to a catalog.Entity, in tags.go and indexes.go.
package schema

import (
	"cmp"
	"encoding"
	"reflect"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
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
	// Source is what it was built from.
	Source Source
	// Entity is the declaration, with the type's own fields and one codec.
	Entity *catalog.Entity

	// A struct has a Plan, and a protobuf message a Message.
	Plan    *plan.Node
	Message message.Type

	// Key and Version read and write those fields. Version is nil if there is none.
	Key, Version *Field
	// Created and Updated do the same for the fields with those tags, or are nil.
	Created, Updated *Field
	// KeyPlan encodes and decodes a key that is not inside an entity.
	KeyPlan   *plan.Node
	Relations []*Relation

	Validation Validation

	// formsToCheck are the fields that CheckStableForms looks at.
	formsToCheck []*doc.Path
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

// Field reads and writes one field of an entity.
type Field struct {
	message.Field
	GoPath string
	Type   *shape.Type
}

// Build returns the model of t. Tags adds to its tags, by dotted Go names.
func Build(t reflect.Type, tags map[string]string) (*Model, error) {
	return Source{Go: t, Tags: tags}.Build(nil)
}

// builder is the state of one call of Build.
type builder struct {
	*Model
	addedTags map[string]string
	stored    Lookup
	// entityTag is the tag of the blank field, with the indexes of nested structs added.
	entityTag tag.Entity
	tagged    []taggedField
}

// taggedField is a stored field, at any depth, with a tag that is still to be applied.
type taggedField struct {
	tag    tag.Field
	goPath string
	names  []string // the stored names that lead to it
	typ    *shape.Type
}

// storedPath returns the name by which the catalog knows the field.
func (f taggedField) storedPath() string { return strings.Join(f.names, ".") }

func invalid(format string, args ...any) error { return errs.New(errs.ErrInvalid, format, args...) }

func (b *builder) build() (err error) {
	if b.Go.Kind() != reflect.Struct {
		return invalid("an entity is a struct: register the struct's type, without a *")
	}
	if message.Is(b.Go) {
		err = b.readMessage()
	} else {
		err = b.readStruct()
	}
	if err != nil {
		return err
	}
	if err := b.setNameAndCodec(); err != nil {
		return errs.InField("_", err)
	}
	for _, f := range b.tagged {
		if err := b.applyTag(f); err != nil {
			return errs.InField(f.goPath, err)
		}
	}
	if b.Key == nil {
		return invalid(`no field is the key: tag one kv:"key"`)
	}
	if b.Version != nil && b.inKey(b.Entity.Version) {
		return errs.InField(b.Version.GoPath, invalid("each write raises the version, so it cannot be part of the key"))
	}
	if err := b.checkTimestampsOutsideKey(); err != nil {
		return err
	}
	b.Entity.Changes = b.entityTag.Changes
	b.Validation, err = validation(b.Go)
	if err != nil {
		return err
	}
	if err := b.addIndexes(); err != nil {
		return err
	}
	if err := b.applyEncryption(); err != nil {
		return err
	}
	return b.findFormsToCheck()
}

// setNameAndCodec applies the entity and codec options of the blank field.
func (b *builder) setNameAndCodec() error {
	defaultCodec := record.Msgpack
	if b.Message != nil {
		defaultCodec = record.Protobuf
	}
	codecName := cmp.Or(b.entityTag.Codec, defaultCodec)
	_, registered := codec.Lookup(codecName)
	switch {
	case b.entityTag.Name == "" && b.Message != nil:
		return invalid(`the entity has no name: pass mapper.Tag("_", "entity=NAME") to Register, before any entity that joins to it`)
	case b.entityTag.Name == "":
		return invalid("the entity has no name: add the field _ struct{} `kv:\"entity=NAME\"`")
	case codecName == record.Protobuf && b.Message == nil:
		return invalid("codec=protobuf is for generated messages")
	case !registered:
		suggestion := shape.Suggest(codecName, []string{record.Msgpack, record.JSON})
		return invalid("no codec is named %q: call codec.Register first%s", codecName, suggestion)
	case b.entityTag.Codec == "" && b.Message == nil && mayMarshalUnexported(b.Go):
		return invalid("it has unexported fields that its MarshalBinary may save, and an entity is stored by its exported fields: " +
			"say codec=msgpack if those are all, or register a codec that calls the method")
	}
	b.Entity.Name = b.entityTag.Name
	b.Entity.Codecs = []string{codecName}
	return nil
}

// mayMarshalUnexported reports whether t has unexported fields and a binary form of
// its own. Its author may then expect those fields to be stored.
func mayMarshalUnexported(t reflect.Type) bool {
	fields := slices.Collect(t.Fields())
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]()) &&
		slices.ContainsFunc(fields, func(f reflect.StructField) bool { return !f.IsExported() && !f.Anonymous && f.Name != "_" })
}

// accessor returns the Field that stored names lead to. They must not go through a list.
func (m *Model) accessor(names []string, t *shape.Type) *Field {
	f := &Field{GoPath: m.Entity.Type.GoPath(names), Type: t}
	if m.Message != nil {
		f.Field = m.Message.Field(names)
	} else {
		f.Field = m.Plan.Route(names)
	}
	return f
}

// path returns the document path of a stored field, as doc.Resolve does. The field must
// come from the model's own type, so that this cannot fail.
func (m *Model) path(field string, elements bool) *doc.Path {
	path, _ := doc.Resolve(m.Entity.Type, field, elements)
	return path
}
