package structs

import (
	"fmt"
	"go/format"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"
)

const module = "github.com/kvmap/kvmap"

// fixedNames are those that the source uses as they are, and so no other package may have.
var fixedNames = map[string]string{
	"context": "context", "time": "time", "mapper": module + "/mapper",
	"ctx": "", "db": "", "c": "", "err": "", "init": "", "main": "",
}

// qualified imports a package, and returns how the file refers to one of its names.
func (g *generator) qualified(importPath, name string) string {
	if g.imports[importPath] == "" {
		g.imports[importPath] = g.importName(importPath)
	}
	return g.imports[importPath] + "." + name
}

func (g *generator) importName(importPath string) string {
	name := strings.ToLower(strings.Join(words(path.Base(importPath)), ""))
	owner, isFixed := fixedNames[name]
	if isFixed && owner != importPath || !token.IsIdentifier(name) || types.Universe.Lookup(name) != nil {
		name = "pb" + name
	}
	return g.names.claim(name)
}

// source returns the whole file, formatted.
func (g *generator) source(packageName string) (string, error) {
	var body strings.Builder
	for _, declaration := range g.declarations {
		fmt.Fprintln(&body, declaration)
	}
	g.writeOptions(&body)
	g.writeRegister(&body)
	body.WriteString(strings.Join(g.standInSources, "\n"))

	var file strings.Builder
	file.WriteString("// The entities of a kvmap store, first printed by kvmap structs.\n")
	for _, note := range g.notes {
		fmt.Fprintf(&file, "//\n// Note: %s.\n", note)
	}
	fmt.Fprintf(&file, "\npackage %s\n\n", packageName)
	g.writeImports(&file)
	formatted, err := format.Source([]byte(file.String() + body.String()))
	return string(formatted), err
}

// writeImports writes the standard library's packages, and then the others.
func (g *generator) writeImports(file *strings.Builder) {
	var standard, others strings.Builder
	for _, importPath := range slices.Sorted(maps.Keys(g.imports)) {
		group := &standard
		if host, _, _ := strings.Cut(importPath, "/"); strings.Contains(host, ".") {
			group = &others
		}
		name := g.imports[importPath]
		if name == path.Base(importPath) && !g.generated[importPath] {
			name = ""
		}
		fmt.Fprintf(group, "%s %q\n", name, importPath)
	}
	fmt.Fprintf(file, "import (\n%s\n%s)\n\n", &standard, &others)
}

func (g *generator) writeOptions(body *strings.Builder) {
	if len(g.variants) == 0 {
		return
	}
	body.WriteString("// Options returns what mapper.Open needs for these entities: the types that their interfaces hold.\n")
	fmt.Fprintf(body, "func Options() []mapper.Option {\nreturn []mapper.Option{\n%s,\n}\n}\n\n", strings.Join(g.variants, ",\n"))
}

func (g *generator) writeRegister(body *strings.Builder) {
	body.WriteString("// Collections has the records of each entity.\ntype Collections struct {\n")
	taken := namespace{}
	for _, m := range g.models {
		m.collection = taken.claim(goName(m.Name))
		fmt.Fprintf(body, "%s *mapper.Collection[%s, %s]\n", m.collection, m.typeName, m.keyType)
	}
	body.WriteString("}\n\n// Register registers each entity with db.\n")
	if len(g.variants) > 0 {
		body.WriteString("// Open db with [Options].\n")
	}
	if slices.ContainsFunc(g.models, func(m *model) bool { return m.Encrypted }) {
		body.WriteString("// The encrypted ones need db to be opened with mapper.EncryptionKeys.\n")
	}
	fmt.Fprintf(body, "func Register(ctx %s, db *%s) (c *Collections, err error) {\nc = new(Collections)\n",
		g.qualified("context", "Context"), g.qualified(module+"/mapper", "DB"))
	// A message must be registered before a struct that joins to it.
	for _, messages := range []bool{true, false} {
		for _, m := range g.models {
			if messages == (m.message != nil) {
				writeRegistration(body, m)
			}
		}
	}
	body.WriteString("return c, nil\n}\n\n")
}

func writeRegistration(body *strings.Builder, m *model) {
	arguments := "ctx, db"
	if len(m.options) > 0 {
		arguments += ",\n" + strings.Join(m.options, ",\n") + ",\n"
	}
	fmt.Fprintf(body, "c.%s, err = mapper.Register[%s, %s](%s)\n", m.collection, m.typeName, m.keyType, arguments)
	body.WriteString("if err != nil {\nreturn nil, err\n}\n")
}
