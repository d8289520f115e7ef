package structs

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// message is a protobuf message, with the names that protoc-gen-go gives it. Its struct cannot
// be declared again, since a program may link only one Go type for a message.
type message struct{ *protogen.Message }

var importPath = regexp.MustCompile(`^\w[\w.~/+-]*$`)

// findMessage returns the message of an entity from the descriptor in its entry.
func findMessage(e *catalog.Entity) (*message, error) {
	unknown := unsupported("it is the protobuf message %q, and the store does not say which Go package has that: "+
		"register its generated struct with mapper.Tag", e.Message)
	var files descriptorpb.FileDescriptorSet
	if proto.Unmarshal(e.Descriptor, &files) != nil {
		return nil, unknown
	}
	plugin, err := protogen.Options{}.New(&pluginpb.CodeGeneratorRequest{ProtoFile: files.GetFile()})
	if err != nil {
		return nil, unknown
	}
	for _, file := range plugin.Files {
		if found := messageNamed(file.Messages, e.Message); found != nil && importPath.MatchString(string(file.GoImportPath)) {
			return &message{found}, nil
		}
	}
	return nil, unknown
}

func messageNamed(messages []*protogen.Message, name string) *protogen.Message {
	for _, m := range messages {
		if string(m.Desc.FullName()) == name {
			return m
		}
		if nested := messageNamed(m.Messages, name); nested != nil {
			return nested
		}
	}
	return nil
}

// numbered returns the field of a message that a stored one is, or nil. Either may be nil.
func numbered(m *protogen.Message, stored *shape.Field) *protogen.Field {
	if m == nil || stored == nil {
		return nil
	}
	for _, f := range m.Fields {
		if int32(f.Desc.Number()) == stored.Number {
			return f
		}
	}
	return nil
}

// getterName returns what tags and conditions call a field.
func getterName(f *protogen.Field) string {
	name, older := f.MethodName("Get")
	return strings.TrimPrefix(cmp.Or(older, name), "Get")
}

// fieldsOn returns the fields along a path of the stored type t, or nil if the message lacks one.
func (m *message) fieldsOn(t *shape.Type, path string) (fields []*protogen.Field) {
	owner := m.Message
	for name := range strings.SplitSeq(path, ".") {
		stored := t.Innermost().Field(name)
		f := numbered(owner, stored)
		if f == nil {
			return nil
		}
		fields = append(fields, f)
		owner = valueMessage(f)
		t = stored.Type
	}
	return fields
}

// valueMessage returns the message that a field's values are, or nil.
func valueMessage(f *protogen.Field) *protogen.Message {
	if f.Desc.IsMap() {
		return f.Message.Fields[1].Message
	}
	return f.Message
}

func (m *message) goPath(t *shape.Type, path string) string {
	var names []string
	for _, f := range m.fieldsOn(t, path) {
		names = append(names, getterName(f))
	}
	return strings.Join(names, ".")
}

// tagMessage turns the tags of a message into options, and sets its key's type.
func (g *generator) tagMessage(m *model) {
	g.imports[module+"/codec/protobuf"] = "_"
	g.tagRenamed(m, m.message.Message, m.Type, "", map[*shape.Type]bool{})
	tags := []string{tagOption("_", m.entityTag)}
	for _, field := range slices.Sorted(maps.Keys(m.fieldTags)) {
		tags = append(tags, tagOption(g.goPath(m, field), m.fieldTags[field]))
	}
	m.options = append(tags, m.options...)

	fields := m.message.fieldsOn(m.Type, m.Key)
	if enum := fields[len(fields)-1].Enum; enum != nil {
		m.keyType = g.qualifiedIdent(enum.GoIdent)
		return
	}
	m.keyType = g.scalarType(m.keyShape())
}

// tagRenamed adds name tags inside the message at a path. A stored struct with one is used only there.
func (g *generator) tagRenamed(m *model, owner *protogen.Message, t *shape.Type, path string, seen map[*shape.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	for _, stored := range t.Fields {
		f := numbered(owner, stored)
		if f == nil {
			continue
		}
		field := within(path, stored.Name)
		if getterName(f) != stored.Name {
			g.tagField(m, field, "name="+stored.Name)
		}
		g.tagRenamed(m, valueMessage(f), stored.Type.Innermost(), field, seen)
	}
}

func (g *generator) qualifiedIdent(ident protogen.GoIdent) string {
	g.generated[string(ident.GoImportPath)] = true
	return g.qualified(string(ident.GoImportPath), ident.GoName)
}
