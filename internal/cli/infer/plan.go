package infer

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/cli/spelling"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Plan is a new entity, and how the surveyed records become its documents.
type Plan struct {
	Entity *catalog.Entity
	// Record is the struct of a record as the file has it. Unlike the entity's, it lacks a
	// key that was added, and has the parts of a composite key among its other fields.
	Record *shape.Type
	// Columns has the field of each column of a table, or nil for one with no name and no value.
	Columns []*shape.Field
	// Members has the fields of each struct, by their names in the file.
	Members map[*shape.Type]map[string]*shape.Field
	// Styles says how the values of each scalar type are written.
	Styles map[*shape.Type]*spelling.Style
	Report Report
}

// Report tells the user what was chosen.
type Report struct {
	Entity string `json:"entity"`
	Key    string `json:"key"`
	Auto   bool   `json:"auto"`
	// KeyReason says why the key is what it is.
	KeyReason string        `json:"keyReason"`
	Fields    []FieldReport `json:"fields"`
}

// FieldReport describes a field. The name of a nested one has dots.
type FieldReport struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Column is its name in the file, if that is another.
	Column string `json:"column,omitempty"`
	Note   string `json:"note,omitempty"`
}

// planner makes the Plan of a Survey.
type planner struct {
	*Survey
	*Plan
	file *habits
	// decisions has that of each scalar type, and sources the node of each field.
	decisions map[*shape.Type]decision
	sources   map[*shape.Field]*node
}

// Plan chooses the entity for the records that were noted.
func (s *Survey) Plan() (*Plan, error) {
	p := planner{
		Survey:    s,
		Plan:      &Plan{Members: map[*shape.Type]map[string]*shape.Field{}, Styles: map[*shape.Type]*spelling.Style{}},
		file:      s.habits(),
		decisions: map[*shape.Type]decision{},
		sources:   map[*shape.Field]*node{},
	}
	if len(s.root.members) == 0 {
		return nil, errs.New(errs.ErrInvalid, "the input has no record with a field, so there is nothing to make an entity from")
	}
	if err := s.checkTypesUsed(); err != nil {
		return nil, err
	}
	t, err := p.structOf(&s.root)
	if err != nil {
		return nil, err
	}
	p.Record = t
	p.dropUnusedColumns()
	p.Entity = &catalog.Entity{
		Name:   s.opts.Entity,
		Type:   &shape.Type{Kind: shape.Struct, Fields: slices.Clone(t.Fields)},
		Codecs: []string{record.Msgpack},
	}
	if err := p.chooseKey(); err != nil {
		return nil, err
	}
	if err := cmp.Or(p.addIndexes(s.opts.Uniques, true), p.addIndexes(s.opts.Indexes, false)); err != nil {
		return nil, err
	}
	p.Report.Entity = p.Entity.Name
	p.Report.Key = p.Entity.Key
	p.Report.Auto = p.Entity.Auto
	p.describe("", p.Entity.Type)
	return p.Plan, nil
}

func (s *Survey) checkTypesUsed() error {
	for _, name := range slices.Sorted(maps.Keys(s.opts.Types)) {
		if !s.typed[name] {
			return s.errNoColumn("--type", name)
		}
	}
	return nil
}

func (s *Survey) errNoColumn(flag, name string) error {
	var names []string
	s.root.walk(func(n *node) {
		if n.name != "" {
			names = append(names, n.path)
		}
	})
	return errs.New(errs.ErrInvalid, "%s names %q, and the input has no such column%s", flag, name, shape.Suggest(name, names))
}

// dropUnusedColumns leaves out those that have neither a header nor a value, as after a last delimiter.
func (p *planner) dropUnusedColumns() {
	unused := func(f *shape.Field) bool {
		n := p.sources[f]
		return p.root.objects == 0 && n.name == "" && n.declared == 0 && !n.hasValues()
	}
	p.Plan.Columns = slices.Clone(p.Record.Fields)
	for i, f := range p.Plan.Columns {
		if unused(f) {
			p.Plan.Columns[i] = nil
		}
	}
	p.Record.Fields = slices.DeleteFunc(p.Record.Fields, unused)
}

func (p *planner) structOf(n *node) (*shape.Type, error) {
	t := &shape.Type{Kind: shape.Struct}
	headers := make([]string, len(n.members))
	for i, m := range n.members {
		headers[i] = m.name
	}
	p.Members[t] = map[string]*shape.Field{}
	for i, name := range FieldNames(headers) {
		m := n.members[i]
		fieldType, err := p.typeOf(m, m.count < n.objects)
		if err != nil {
			return nil, err
		}
		f := &shape.Field{Name: name, GoName: name, Type: fieldType}
		t.Fields = append(t.Fields, f)
		p.Members[t][m.name] = f
		p.sources[f] = m
	}
	return t, nil
}

// typeOf returns the type of a node's values. Absent says that some objects lack it.
func (p *planner) typeOf(n *node, absent bool) (*shape.Type, error) {
	mixed := n.lists > 0 && n.objects > 0 || n.lists+n.objects > 0 && n.hasValues()
	switch {
	case mixed || n.declared == shape.JSON:
		return rawJSON(), nil
	case n.lists > 0:
		element, err := p.typeOf(n.element, false)
		return &shape.Type{Kind: shape.List, Elem: element}, err
	case n.objects > 0 && n.declared != 0:
		return nil, errs.InField(n.path, errs.New(errs.ErrInvalid, "it has objects, so --type can only make it json"))
	case n.objects > 0 && !slices.ContainsFunc(n.members, hasFieldName):
		p.makeMap(n)
		entry, err := p.typeOf(n.entry, false)
		return &shape.Type{Kind: shape.Map, Key: &shape.Type{Kind: shape.String}, Elem: entry}, err
	case n.objects > 0:
		t, err := p.structOf(n)
		return pointerIf(absent || n.missing.seen(), t), err
	}
	d, err := n.decide(p.file)
	if err != nil {
		return nil, err
	}
	t := &shape.Type{Kind: d.kind}
	p.decisions[t] = d
	p.Plan.Styles[t] = &d.style
	return pointerIf((absent || d.nullable) && !t.Nullable(), t), nil
}

// hasFieldName reports whether a member's name could be a field's. Numbers and dates are data.
func hasFieldName(member *node) bool {
	return member.name == "" || !unicode.IsDigit(rune(member.name[0]))
}

// rawJSON is the type of a json.RawMessage.
func rawJSON() *shape.Type { return &shape.Type{Kind: shape.JSON} }

func pointerIf(nullable bool, t *shape.Type) *shape.Type {
	if nullable {
		return &shape.Type{Kind: shape.Pointer, Elem: t}
	}
	return t
}

// column returns the field that a flag names, by its stored name or as the file does.
func (p *planner) column(flag, name string) (*shape.Field, error) {
	if f := p.Record.Field(name); f != nil {
		return f, nil
	}
	i := slices.IndexFunc(p.Record.Fields, func(f *shape.Field) bool { return p.sources[f].name == name })
	if i < 0 {
		return nil, p.errNoColumn(flag, name)
	}
	return p.Record.Fields[i], nil
}

func (p *planner) addIndexes(indexes [][]string, unique bool) error {
	for _, names := range indexes {
		x := catalog.Index{Unique: unique}
		for _, name := range names {
			f, err := p.column("an index", name)
			if err != nil {
				return err
			}
			path := f.Name
			if !slices.Contains(p.Entity.Type.Fields, f) {
				path = p.Entity.Key + "." + f.Name
			}
			x.Fields = append(x.Fields, path)
		}
		if !slices.ContainsFunc(p.Entity.Indexes, x.SameAs) {
			x.ID = len(p.Entity.Indexes) + 1
			p.Entity.Indexes = append(p.Entity.Indexes, x)
		}
	}
	return nil
}

func (p *planner) describe(prefix string, t *shape.Type) {
	for _, f := range t.Fields {
		inner := f.Type.Innermost()
		report := FieldReport{Name: prefix + f.Name, Type: f.Type.String(), Note: strings.Join(p.decisions[inner].notes, "; ")}
		if n := p.sources[f]; n != nil && n.name != f.Name {
			report.Column = n.name
		}
		p.Report.Fields = append(p.Report.Fields, report)
		p.describe(report.Name+".", inner)
	}
}
