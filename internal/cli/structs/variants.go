package structs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// canDefine reports whether a new type that is defined as the Go type for t is stored as t too.
// It can then have methods, and be told from another variant of the same kind.
func canDefine(t *shape.Type) bool {
	return t.Kind <= shape.Time || t.Kind == shape.List || t.Kind == shape.Map || t.Kind == shape.Struct
}

// hasOwnType reports whether a variant's Go type differs from those of the earlier ones.
func hasOwnType(earlier []*shape.Field, variant *shape.Field) bool {
	if variant.Type.Kind != shape.Pointer {
		return false
	}
	sameType := func(other *shape.Field) bool { return other.Type.String() == variant.Type.String() }
	return canDefine(variant.Type.Elem) || !slices.ContainsFunc(earlier, sameType)
}

// declareInterface declares the interface that is stored as a holder of variants, and their types.
func (g *generator) declareInterface(holder *shape.Type, at place, name string) {
	source := g.newDeclaration()
	var types, entries []string
	sealed := true
	for _, f := range g.membersOf(holder) {
		inner := at.enter(f, name)
		if f.goName == "" {
			g.note("%q: the variant %q is left out, since Go cannot declare it: reading a record that holds it is ErrSchema", at.Name, inner.path)
			continue
		}
		if options := at.fieldTags[inner.path]; len(options) > 0 {
			at.options = append(at.options, tagOption(g.goPath(at.model, inner.path), options))
		}
		goType, zero := g.variantType(f.Type.Elem, inner, types)
		types = append(types, goType)
		entries = append(entries, fmt.Sprintf("%q: %s,\n", f.Name, zero))
		sealed = sealed && canDefine(f.Type.Elem)
	}
	g.variants = append(g.variants, fmt.Sprintf("mapper.Variants(map[string]%s{\n%s})", name, strings.Join(entries, "")))

	fmt.Fprintf(source, "// %s is nil or one of: %s.\n", name, strings.Join(types, ", "))
	if !sealed {
		fmt.Fprintf(source, "type %s any\n", name)
		return
	}
	fmt.Fprintf(source, "type %s interface{ is%[1]s() }\n\n", name)
	for _, goType := range types {
		fmt.Fprintf(source, "func (%s) is%s() {}\n", goType, name)
	}
}

// variantType returns a Go type for a variant that is none of those taken, and a value of that type.
func (g *generator) variantType(t *shape.Type, at place, taken []string) (goType, value string) {
	if !canDefine(t) {
		goType = g.goType(t, at)
		return "*" + goType, "new(" + goType + ")"
	}
	if t.Kind == shape.Struct {
		goType = g.goType(t, at)
	}
	if goType == "" || slices.Contains(taken, goType) {
		goType = g.names.claim(at.name)
		at.name += "Element"
		fmt.Fprintf(g.newDeclaration(), "// %s is the variant %q of %q.\ntype %[1]s %[4]s\n", goType, at.path, at.Name, g.goType(t, at))
	}
	switch {
	case t.Kind == shape.Bool:
		return goType, goType + "(false)"
	case t.Kind == shape.String:
		return goType, goType + `("")`
	case t.Kind <= shape.Float64:
		return goType, goType + "(0)"
	}
	return goType, goType + "{}"
}
