package structs

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// place is where in an entity a value lies.
type place struct {
	*model
	// path is that of its field, and is empty for the entity itself.
	path string
	// name is for a type that is first used here.
	name string
}

func (p place) enter(f member, owner string) place {
	return place{model: p.model, path: within(p.path, f.Name), name: owner + goName(f.goName)}
}

// hasTags reports whether a tag applies to a field inside the value. Its struct then serves this place alone.
func (p place) hasTags() bool {
	for field := range p.fieldTags {
		if strings.HasPrefix(field, p.path+".") {
			return true
		}
	}
	return false
}

// newDeclaration returns where to write the next type.
func (g *generator) newDeclaration() *strings.Builder {
	source := new(strings.Builder)
	g.declarations = append(g.declarations, source)
	return source
}

func (g *generator) declareEntity(m *model) {
	if m.message != nil {
		g.tagMessage(m)
		return
	}
	// A copy of the entity inside itself has the same type, whose tags do not apply there.
	g.untagged[m.Type] = m.typeName
	source := g.newDeclaration()
	fmt.Fprintf(source, "// %s is a record of %q.\ntype %[1]s struct {\n", m.typeName, m.Name)
	fmt.Fprintf(source, "_ struct{} %s\n\n", structTag(m.entityTag))
	g.writeFields(source, m.Type, place{model: m}, m.typeName)
}

// writeFields writes the rest of a struct's declaration.
func (g *generator) writeFields(source *strings.Builder, t *shape.Type, at place, typeName string) {
	taken := namespace{}
	for _, f := range g.membersOf(t) {
		inner := at.enter(f, typeName)
		if f.goName == "" {
			g.noteLeftOut(inner)
			continue
		}
		taken[f.goName] = true
		goType := g.goType(f.Type, inner)
		if inner.path == at.Key {
			at.keyType = goType
		}
		options := at.fieldTags[inner.path]
		if f.goName != f.Name {
			options = slices.Concat(options, []string{"name=" + f.Name})
		}
		fmt.Fprintf(source, "%s %s %s%s\n", f.goName, goType, structTag(options), conversionComment(f.Type))
	}
	relations := at.relations[at.path]
	if len(relations) > 0 {
		source.WriteString("\n")
	}
	for _, backrefs := range []bool{false, true} {
		for _, r := range relations {
			if r.isBackref == backrefs {
				fmt.Fprintf(source, "%s %s %s\n", taken.claim(r.names...), r.goType, structTag([]string{r.tag}))
			}
		}
	}
	source.WriteString("}\n")
}

func (g *generator) noteLeftOut(field place) {
	g.note("%q: the field %q is left out, since Go cannot declare its name or its type: writes keep what is stored in it", field.Name, field.path)
}

// conversionComment points out a value that the application makes from a type of its own.
func conversionComment(t *shape.Type) string {
	t = t.Target()
	if !t.Converted || t.Kind.Exact() || t.Kind.Formatted() || t.Kind.Marshals() {
		return ""
	}
	return " // stored form of a converted type"
}

// structTag returns the literal of a kv tag, or "" for no options.
func structTag(options []string) string {
	if len(options) == 0 {
		return ""
	}
	text := "kv:" + strconv.Quote(strings.Join(options, ","))
	if strconv.CanBackquote(text) {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}

// goType returns the Go type that is stored as t, and declares what that needs.
func (g *generator) goType(t *shape.Type, at place) string {
	switch t.Kind {
	case shape.Struct:
		return g.namedType(t, at, g.declareStruct)
	case shape.Pointer:
		if t.Elem.HoldsVariants() {
			return g.namedType(t.Elem, at, g.declareInterface)
		}
		return "*" + g.goType(t.Elem, at)
	case shape.List:
		return g.listType(t, at)
	case shape.Map:
		at.name = g.singular(at.name)
		return "map[" + g.mapKeyType(t.Key) + "]" + g.goType(t.Elem, at)
	}
	return g.scalarType(t)
}

func (g *generator) listType(t *shape.Type, at place) string {
	brackets := "[]"
	if t.Len > 0 {
		brackets = fmt.Sprintf("[%d]", t.Len)
	}
	if t.Elem.Kind == shape.Uint8 {
		return brackets + g.standInType(octet)
	}
	at.name = g.singular(at.name)
	return brackets + g.goType(t.Elem, at)
}

// namedType returns the name of the type for a stored struct. It calls declare if that is new.
func (g *generator) namedType(t *shape.Type, at place, declare func(t *shape.Type, at place, name string)) string {
	shared := !at.hasTags()
	if name := g.untagged[t]; shared && name != "" {
		return name
	}
	if strings.HasPrefix(at.name, "Null") { // with a field Valid, it would be taken for a wrapper
		at.name = "Stored" + at.name
	}
	name := g.names.claim(at.name)
	if shared {
		g.untagged[t] = name
	}
	declare(t, at, name)
	return name
}

func (g *generator) declareStruct(t *shape.Type, at place, name string) {
	source := g.newDeclaration()
	fmt.Fprintf(source, "// %s is stored in the field %q of %q.\ntype %[1]s struct {\n", name, at.path, at.Name)
	g.writeFields(source, t, at, name)
}

// libraryTypes has the package and the name of the type for some kinds.
var libraryTypes = map[shape.Kind][2]string{
	shape.Time:      {"time", "Time"},
	shape.Decimal:   {"github.com/shopspring/decimal", "Decimal"},
	shape.Decimal19: {"github.com/quagmt/udecimal", "Decimal"},
	shape.BigInt:    {"math/big", "Int"},
	shape.Rational:  {"math/big", "Rat"},
	shape.BigFloat:  {"math/big", "Float"},
	shape.Addr:      {"net/netip", "Addr"},
	shape.Date:      {"cloud.google.com/go/civil", "Date"},
	shape.DateTime:  {"cloud.google.com/go/civil", "DateTime"},
	shape.TimeOfDay: {"cloud.google.com/go/civil", "Time"},
	shape.JSON:      {"encoding/json", "RawMessage"},
}

func (g *generator) scalarType(t *shape.Type) string {
	const uuidLen = 16
	if library, ok := libraryTypes[t.Kind]; ok {
		return g.qualified(library[0], library[1])
	}
	switch {
	case t.Kind == shape.Binary:
		return g.standInType(rawBinary)
	case t.Kind == shape.Text:
		return g.standInType(rawText)
	case t.Kind == shape.Bytes && t.Len == 0:
		return "[]byte"
	case t.Kind == shape.Bytes && t.Len == uuidLen:
		return g.qualified("github.com/google/uuid", "UUID")
	}
	return t.String()
}

func (g *generator) mapKeyType(t *shape.Type) string {
	switch t.Kind {
	case shape.Binary:
		return g.standInType(rawBinaryKey)
	case shape.Text:
		return g.standInType(rawTextKey)
	}
	return g.scalarType(t)
}
