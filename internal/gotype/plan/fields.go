package plan

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// embedding is the struct being compiled, or one whose fields it promotes.
type embedding struct {
	types  []reflect.Type // from the outermost to this one
	index  []int
	prefix string // its Go path, with a final dot
	via    []hop
	offset uintptr
}

// fields fills in the fields of the struct n, which is found at path.
func (c *compiler) fields(n *Node, path string) error {
	n.byName = map[string]int{}
	return c.embed(n, path, embedding{types: []reflect.Type{n.Shape.Go}})
}

func (c *compiler) embed(n *Node, path string, e embedding) error {
	t := e.types[len(e.types)-1]
	if err := c.blankField(n, path, e); err != nil {
		return errs.InField(e.prefix+"_", err)
	}
	for sf := range t.Fields() {
		if sf.Name == "_" {
			continue
		}
		if err := c.field(n, path, e, sf); err != nil {
			return err
		}
	}
	return nil
}

// added returns the tag text that Options has for a path, after a comma.
func (c *compiler) added(text, path string) string {
	more := c.Tags[path]
	delete(c.Tags, path)
	if text == "" || more == "" {
		return text + more
	}
	return text + "," + more
}

// blankField reads the tags of a struct's blank fields. An embedded struct's
// entity and codec apply unless the outer one has its own.
func (c *compiler) blankField(n *Node, path string, e embedding) error {
	var text string
	for sf := range e.types[len(e.types)-1].Fields() {
		if sf.Name != "_" {
			continue
		}
		more, err := tag.Of(sf.Tag)
		if err != nil {
			return err
		}
		if text != "" && more != "" {
			text += ","
		}
		text += more
	}
	entity, err := tag.ParseEntity(c.added(text, path+"_"))
	n.Entity = tag.Entity{
		Name:    cmp.Or(n.Entity.Name, entity.Name),
		Codec:   cmp.Or(n.Entity.Codec, entity.Codec),
		Indexes: append(n.Entity.Indexes, entity.Indexes...),
	}
	return err
}

func (c *compiler) field(n *Node, path string, e embedding, sf reflect.StructField) (err error) {
	f := &Field{GoName: sf.Name, Type: sf.Type, via: e.via, offset: e.offset + sf.Offset}
	visible, _ := n.Shape.Go.FieldByName(sf.Name)
	if !slices.Equal(visible.Index, slices.Concat(e.index, sf.Index)) {
		f.GoName = e.prefix + sf.Name
	}
	text, err := tag.Of(sf.Tag)
	if err == nil {
		text = c.added(text, path+f.GoName)
		f.Tag, err = tag.ParseField(text)
	}
	inner := promotable(sf)
	switch {
	case err != nil:
	case inner != nil && text == "" && kindOf(inner) == shape.Struct && refusal(inner, shape.Struct, e.types) == "":
		return c.embed(n, path, e.enter(sf, inner))
	case !sf.IsExported() && (inner == nil || onlyHidden(inner) && kindOf(inner) == shape.Struct):
		if !f.Tag.Skip && (text != "" || inner != nil && hasTags(inner)) {
			err = errs.New(errs.ErrInvalid, "an unexported field is not stored, so it cannot have a kv tag")
		}
	case f.Tag.Skip || f.Tag.Relation():
		n.Unstored = append(n.Unstored, f)
	default:
		err = c.stored(n, path, f, sf)
	}
	if err != nil {
		return errs.InField(f.GoName, err)
	}
	return nil
}

// promotable returns the struct that an anonymous field embeds, or nil.
func promotable(sf reflect.StructField) reflect.Type {
	t := sf.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if !sf.Anonymous || t.Kind() != reflect.Struct {
		return nil
	}
	return t
}

func (e embedding) enter(sf reflect.StructField, inner reflect.Type) embedding {
	e.types, e.index = append(slices.Clip(e.types), inner), slices.Concat(e.index, sf.Index)
	e.prefix += sf.Name + "."
	e.offset += sf.Offset
	if sf.Type != inner {
		e.via = append(slices.Clip(e.via), hop{e.offset, inner})
		e.offset = 0
	}
	return e
}

func (c *compiler) stored(n *Node, path string, f *Field, sf reflect.StructField) (err error) {
	f.name = cmp.Or(f.Tag.Name, sf.Name)
	if other, taken := n.byName[f.name]; taken {
		return errs.New(errs.ErrInvalid, `it would be stored as %s, and so would field %s: tag one with name=… or "-"`, f.name, n.Fields[other].GoName)
	}
	if f.Node, err = c.node(f.Type, path+f.GoName+".", nil); err != nil {
		return err
	}
	f.setHeader()
	n.byName[f.name] = len(n.Fields)
	n.Fields = append(n.Fields, f)
	n.Shape.Fields = append(n.Shape.Fields, &shape.Field{Name: f.name, GoName: f.GoName, Type: f.Node.Shape, Embedded: sf.Anonymous})
	return nil
}
