// Package structs writes the Go source of a store's entities: the reverse of package
// gotype/schema. Registering the structs adds nothing to the catalog, so a tag that
// would add something is left out, and the store keeps it up all the same.
//
// The catalog's text reaches the source only as an identifier that names.go has made,
// or through strconv.Quote.
package structs

import (
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/gertd/go-pluralize"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// File is a Go source file.
type File struct {
	Source string `json:"source"`
	// Notes say what could not be derived. Each is one line, and is in the source too.
	Notes []string `json:"notes,omitempty"`
}

// generator is the state of one call of Generate.
type generator struct {
	english *pluralize.Client
	// names has those of the file's types and packages, and imports the name of each package by its path.
	names   namespace
	imports map[string]string
	// generated has the packages of messages, whose names may differ from their paths.
	generated map[string]bool

	models []*model
	// declarations is the source of the types, each before those that it is the first to use.
	declarations []*strings.Builder
	// untagged has the Go type of each stored struct, wherever no tag applies inside it.
	untagged map[*shape.Type]string
	members  map[*shape.Type][]member
	// standIns has the name of each that is used, and standInSources their declarations.
	standIns       map[standIn]string
	standInSources []string
	// variants has a call of mapper.Variants for each interface.
	variants []string
	notes    []string
}

// model is an entity as the file declares it.
type model struct {
	// Entity is a copy, which loses the references and indexes that the file cannot declare.
	*catalog.Entity
	typeName, keyType, collection string
	// message is set for a protobuf message, whose struct is in another package.
	message *message

	// entityTag has the options of the blank field, and fieldTags those of the others, by stored path.
	entityTag []string
	fieldTags map[string][]string
	// relations has the join and backref fields, by the stored path of the struct that holds them.
	relations map[string][]relation
	// options are the arguments of mapper.Register.
	options []string
}

// Generate returns the file for the named entities, or else for all but those of kvmap's own
// packages. An entity that cannot be declared is an error if it is named, and otherwise a note.
func Generate(all untyped.Catalog, packageName string, names ...string) (File, error) {
	if !token.IsIdentifier(packageName) || packageName == "_" {
		return File{}, errs.New(errs.ErrInvalid, "%q cannot be the name of a Go package", packageName)
	}
	chosen, err := all.Choose(names)
	if err != nil {
		return File{}, err
	}
	g := newGenerator()
	for _, e := range chosen {
		if err := g.addEntity(e.Entity, len(names) > 0); err != nil {
			return File{}, err
		}
	}
	for _, m := range g.models {
		g.addTags(m)
	}
	for _, m := range g.models {
		g.addRelations(m, !all.DB().Sharded())
	}
	for _, m := range g.models {
		g.declareEntity(m)
	}
	source, err := g.source(packageName)
	if err != nil {
		return File{}, err
	}
	return File{Source: source, Notes: g.notes}, nil
}

func newGenerator() *generator {
	return &generator{
		english:   newEnglish(),
		names:     namespace{"Collections": true, "Register": true, "Options": true},
		imports:   map[string]string{},
		generated: map[string]bool{},
		untagged:  map[*shape.Type]string{},
		members:   map[*shape.Type][]member{},
		standIns:  map[standIn]string{},
	}
}

func (g *generator) addEntity(e *catalog.Entity, named bool) error {
	if !named && (e.Name == entity.History || e.Name == entity.Locks) {
		return nil
	}
	if name, isMap := strings.CutPrefix(e.Name, "kv."); isMap && !named {
		g.note("the map %q is left out: open it with kv.Open, or name %q to see the type of its values", name, e.Name)
		return nil
	}
	m, err := g.newModel(e)
	if err != nil && named {
		return errs.InRecord(e.Name, nil, err)
	}
	if err != nil {
		g.note("%q is left out: %v", e.Name, err)
		return nil
	}
	g.models = append(g.models, m)
	return nil
}

func (g *generator) newModel(e *catalog.Entity) (m *model, err error) {
	if err := tag.CheckEntity(e.Name); err != nil {
		return nil, err
	}
	if e.NeedsType() {
		return nil, unsupported("its records are in a plugin codec (of %q), and only the program's own types are sure to read them whole", e.Codecs)
	}
	m = &model{Entity: untyped.Declaration(e), fieldTags: map[string][]string{}, relations: map[string][]relation{}}
	if e.Message != "" {
		if m.message, err = findMessage(e); err != nil {
			return nil, err
		}
	}
	if !g.declares(m, m.Key) || !g.canBeKey(m.keyShape()) {
		return nil, unsupported("no Go struct can declare its key %q", m.Key)
	}
	if m.message != nil {
		m.typeName = g.qualifiedIdent(m.message.GoIdent)
		g.note("%q is the protobuf message %q, so this file imports %s", m.Name, m.Message, m.message.GoIdent.GoImportPath)
	} else {
		m.typeName = g.names.claim(g.singular(goName(m.Name)))
	}
	return m, nil
}

func (m *model) keyShape() *shape.Type {
	if m.message != nil { // where any field may track its presence
		return m.FieldType(m.Key).Target()
	}
	return m.FieldType(m.Key)
}

// canBeKey reports whether the Go type for t can be a key or a reference.
func (g *generator) canBeKey(t *shape.Type) bool {
	if t.Kind != shape.Struct {
		return t.Kind < shape.JSON && t.Kind != shape.Bool && !t.Kind.Float()
	}
	members := g.membersOf(t)
	unfit := func(f member) bool { return f.goName == "" || !g.canBeKey(f.Type) }
	return len(members) > 0 && !slices.ContainsFunc(members, unfit)
}

// note adds a line for the user. Stored text in it must be quoted.
func (g *generator) note(format string, args ...any) {
	g.notes = append(g.notes, strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "))
}

func unsupported(format string, args ...any) error {
	return errs.New(errs.ErrUnsupported, format, args...)
}
