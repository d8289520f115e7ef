package plan

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// embedding locates a struct whose fields are being added to a node. That is either
// the node's own struct, or one embedded in it at any depth.
type embedding struct {
	types  []reflect.Type // from the node's struct to this one
	index  []int          // as in reflect.StructField
	prefix string         // the Go names that lead to it, each followed by a dot
	// via and offset are as in Field.
	via    []embeddedPointer
	offset uintptr
}

func (e embedding) structType() reflect.Type { return e.types[len(e.types)-1] }

// enter returns the embedding for the struct inner, which the field sf embeds.
func (e embedding) enter(sf reflect.StructField, inner reflect.Type) embedding {
	e.types = append(slices.Clip(e.types), inner)
	e.index = slices.Concat(e.index, sf.Index)
	e.prefix += sf.Name + "."
	e.offset += sf.Offset
	if sf.Type.Kind() == reflect.Pointer {
		e.via = append(slices.Clip(e.via), embeddedPointer{offset: e.offset, target: inner})
		e.offset = 0
	}
	return e
}

// addFields adds the fields of e's struct to n, which is found at path.
func (c *compiler) addFields(n *Node, path string, e embedding) error {
	if isVariantHolder(e.structType()) {
		return c.addVariants(n, path)
	}
	if err := c.addEntityTag(n, path, e.structType()); err != nil {
		return errs.InField(e.prefix+"_", err)
	}
	for sf := range e.structType().Fields() {
		if sf.Name == "_" {
			continue
		}
		if err := c.addField(n, path, e, sf); err != nil {
			return err
		}
	}
	return nil
}

// takeAddedTag removes the tag for a path from Options.Tags, and returns it.
func (c *compiler) takeAddedTag(path string) string {
	text := c.Tags[path]
	delete(c.Tags, path)
	return text
}

func joinTags(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "," + b
}

// addEntityTag adds the tags of t's blank fields to n.Entity. The outer struct comes
// first, so an embedded struct's entity and codec apply only if it has none.
func (c *compiler) addEntityTag(n *Node, path string, t reflect.Type) error {
	var text string
	for sf := range t.Fields() {
		if sf.Name != "_" {
			continue
		}
		more, err := tag.Of(sf.Tag)
		if err != nil {
			return err
		}
		text = joinTags(text, more)
	}
	entity, err := tag.ParseEntity(joinTags(text, c.takeAddedTag(path+"_")))
	if err != nil {
		return err
	}
	n.Entity.Name = cmp.Or(n.Entity.Name, entity.Name)
	n.Entity.Codec = cmp.Or(n.Entity.Codec, entity.Codec)
	n.Entity.Changes = cmp.Or(n.Entity.Changes, entity.Changes)
	n.Entity.Encrypt = n.Entity.Encrypt || entity.Encrypt
	n.Entity.Compress = n.Entity.Compress || entity.Compress
	n.Entity.Indexes = append(n.Entity.Indexes, entity.Indexes...)
	return nil
}

// addField reads the tag of sf, and decides whether the field is promoted, ignored,
// unstored or stored.
func (c *compiler) addField(n *Node, path string, e embedding, sf reflect.StructField) error {
	f := &Field{GoName: sf.Name, Type: sf.Type, via: e.via, offset: e.offset + sf.Offset}
	visible, _ := n.Shape.Go.FieldByName(sf.Name)
	if !slices.Equal(visible.Index, slices.Concat(e.index, sf.Index)) {
		f.GoName = e.prefix + sf.Name // another field shadows it
	}
	text, err := tag.Of(sf.Tag)
	if err != nil {
		return errs.InField(f.GoName, err)
	}
	text = joinTags(text, c.takeAddedTag(path+f.GoName))
	if f.Tag, err = tag.ParseField(text); err != nil {
		return errs.InField(f.GoName, err)
	}

	inner := embeddedStruct(sf)
	byFields := inner != nil && kindOf(inner) == shape.Struct && c.Conversions[inner] == nil && c.Conversions[sf.Type] == nil
	if byFields && text == "" && c.whyUnstorable(inner, shape.Struct, e.types) == "" {
		return c.addFields(n, path, e.enter(sf, inner))
	}
	// An embedded struct whose type is unexported may still have something to store.
	if !sf.IsExported() && (inner == nil || byFields && onlyUnexported(inner)) {
		tagged := text != "" || inner != nil && hasTags(inner)
		if tagged && !f.Tag.Skip {
			return errs.InField(f.GoName, errs.New(errs.ErrInvalid, "an unexported field is not stored, so it cannot have a kv tag"))
		}
		return nil
	}
	if f.Tag.Skip || f.Tag.Relation() {
		n.Unstored = append(n.Unstored, f)
		return nil
	}
	if err := c.addStoredField(n, path, f, sf); err != nil {
		return errs.InField(f.GoName, err)
	}
	return nil
}

// embeddedStruct returns the struct that an anonymous field embeds, or nil.
func embeddedStruct(sf reflect.StructField) reflect.Type {
	t := sf.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if !sf.Anonymous || t.Kind() != reflect.Struct {
		return nil
	}
	return t
}

func (c *compiler) addStoredField(n *Node, path string, f *Field, sf reflect.StructField) (err error) {
	f.setName(cmp.Or(f.Tag.Name, sf.Name))
	if other, taken := n.byName[f.name]; taken {
		return errs.New(errs.ErrInvalid,
			`it would be stored as %s, and so would field %s: tag one with name=… or "-"`, f.name, n.Fields[other].GoName)
	}
	defer c.against(c.storedField(f))()
	if f.Tag.Expires || f.Tag.Created || f.Tag.Updated { // the engine itself reads or sets it
		defer c.keepTimes()()
	}
	if f.Node, err = c.node(f.Type, path+f.GoName+".", nil); err != nil {
		return err
	}
	n.byName[f.name] = len(n.Fields)
	n.Fields = append(n.Fields, f)
	n.Shape.Fields = append(n.Shape.Fields, &shape.Field{
		Name: f.name, GoName: f.GoName, Type: f.Node.Shape, Embedded: sf.Anonymous, ThroughPointer: f.via != nil,
	})
	return nil
}
