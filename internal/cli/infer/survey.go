// Package infer chooses the types, names and key of an entity from all the rows of a table
// or of JSON, in constant memory.
package infer

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kvmap/kvmap/internal/cli/spelling"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Options is what the user has settled.
type Options struct {
	Entity string
	// Key names the columns of the key. AutoKey asks for a new field instead.
	Key     []string
	AutoKey bool
	// Types has the kinds of columns, by their names. Those of nested members are joined by dots.
	Types map[string]shape.Kind
	// Indexes and Uniques name the columns of each index.
	Indexes, Uniques [][]string
	Style            spelling.Style
}

// Survey sums up the records of a file.
type Survey struct {
	opts Options
	root node
	// nodes counts those below root.
	nodes int
	// typed has the names in Options.Types that a column has had.
	typed map[string]bool

	tokens  jsontext.Decoder
	source  bytes.Buffer
	scratch []byte
	line    int
}

// node sums up the values in one place of the records.
type node struct {
	Column
	// name is the header, or the name of the JSON member.
	name string
	// count is how many values there were, and objects and lists how many of them were such.
	count, objects, lists int
	members               []*node
	byName                map[string]*node
	// element has the elements of lists. Entry has the values of objects that are maps.
	element, entry *node
}

// NewSurvey returns a survey of no records. It must be closed.
func NewSurvey(opts Options) *Survey { return &Survey{opts: opts, typed: map[string]bool{}} }

// Close removes the survey's temporary files.
func (s *Survey) Close() {
	for _, m := range s.root.members {
		if m.keys != nil {
			m.keys.close()
		}
	}
}

// Columns makes the records those of a table. It returns where to note each column's cells.
func (s *Survey) Columns(header []string) []*Column {
	columns := make([]*Column, len(header))
	for i, name := range FieldNames(header) {
		m := s.addMember(&s.root, header[i], name)
		columns[i] = &m.Column
	}
	return columns
}

// Declare says that the column's field exists, and has a kind.
func (c *Column) Declare(kind shape.Kind) {
	c.declared = kind
	c.keys = nil
}

// addMember adds a member that the user may also know by the name of its field.
func (s *Survey) addMember(parent *node, name, fieldName string) *node {
	prefix := ""
	if parent != &s.root {
		prefix = parent.path + "."
	}
	m := s.newNode(prefix + name)
	m.name = name
	for _, path := range []string{prefix + fieldName, m.path} {
		kind, ok := s.opts.Types[path]
		if ok && (path == prefix+fieldName || !slices.ContainsFunc(parent.members, func(n *node) bool { return n.name == name })) {
			m.declared = kind
			s.typed[path] = true
		}
	}
	if parent == &s.root && len(s.opts.Key) == 0 && !s.opts.AutoKey && keyRank(s.opts.Entity, name) > 0 {
		m.keys = new(distinct)
	}
	parent.members = append(parent.members, m)
	return m
}

func (s *Survey) newNode(path string) *node {
	s.nodes++
	return &node{Column: Column{path: path, given: &s.opts.Style}}
}

// The limits on what JSON becomes.
const (
	// maxMembers is the most fields of a nested struct. An object with more names is a map.
	maxMembers = 200
	// maxFields is the most fields of the entity itself, and maxNodes of all its structs.
	maxFields = 10_000
	maxNodes  = 50_000
	// maxDepth is how deep values get a type. Deeper ones stay JSON.
	maxDepth = 32
)

// Object notes a record, which must be a valid JSON object.
func (s *Survey) Object(line int, object []byte) error {
	s.line = line
	s.source = *bytes.NewBuffer(object)
	s.tokens.Reset(&s.source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err := s.value(&s.root); err != nil {
		return atLine(line, err)
	}
	return nil
}

func (s *Survey) value(n *node) error {
	n.count++
	next := s.tokens.PeekKind()
	if (next == '{' || next == '[') && s.tokens.StackDepth() >= maxDepth {
		n.declared = shape.JSON
	}
	switch {
	case next == '{' && n.declared != shape.JSON:
		return s.object(n)
	case next == '[' && n.declared != shape.JSON:
		return s.list(n)
	}
	v, err := s.tokens.ReadValue()
	if err != nil {
		return err
	}
	switch next {
	case 'n':
		n.Missing(s.line)
	case '"':
		n.Value(s.line, s.unquote(v))
	case '0':
		n.literal(s.line, v)
	case 't', 'f':
		n.addWord(s.line, v)
	}
	return nil
}

func (s *Survey) unquote(v jsontext.Value) []byte {
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	s.scratch, _ = jsontext.AppendUnquote(s.scratch[:0], v) // the caller has checked it
	return s.scratch
}

func (s *Survey) list(n *node) error {
	n.lists++
	if n.element == nil {
		n.element = s.newNode(n.path)
		n.element.declared = n.declared
	}
	if _, err := s.tokens.ReadToken(); err != nil {
		return err
	}
	for s.tokens.PeekKind() != ']' {
		if err := s.value(n.element); err != nil {
			return err
		}
	}
	_, err := s.tokens.ReadToken()
	return err
}

func (s *Survey) object(n *node) error {
	n.objects++
	if _, err := s.tokens.ReadToken(); err != nil {
		return err
	}
	for i := 0; s.tokens.PeekKind() != '}'; i++ {
		name, err := s.tokens.ReadValue()
		if err != nil {
			return err
		}
		member, err := s.member(n, i, s.unquote(name))
		if err != nil {
			return err
		}
		if err := s.value(member); err != nil {
			return err
		}
	}
	_, err := s.tokens.ReadToken()
	return err
}

// member returns the node for the ith member of an object.
func (s *Survey) member(n *node, i int, name []byte) (*node, error) {
	if i < len(n.members) && n.members[i].name == string(name) {
		return n.members[i], nil
	}
	if m := n.byName[string(name)]; m != nil {
		return m, nil
	}
	switch {
	case n == &s.root && string(name) == "$kvmap":
		return nil, errs.New(errs.ErrInvalid, "this is an export, which names its own entities: import it without naming one")
	case n == &s.root && len(n.members) >= maxFields || s.nodes >= maxNodes:
		return nil, errs.New(errs.ErrTooLarge, "the records have more than %d fields, or %d with the nested ones: "+
			"keep a member as it is with --type NAME=json", maxFields, maxNodes)
	case n != &s.root && len(n.members) >= maxMembers:
		s.makeMap(n)
	}
	if n.entry != nil {
		return n.entry, nil
	}
	m := s.addMember(n, string(name), FieldName(string(name)))
	n.index(m)
	return m, nil
}

func (n *node) index(member *node) {
	if n.byName == nil {
		n.byName = map[string]*node{}
	}
	n.byName[member.name] = member
}

// makeMap takes the names of a node's members for data.
func (s *Survey) makeMap(n *node) {
	if n.entry == nil {
		n.entry = s.newNode(n.path)
	}
	for _, m := range n.members {
		s.merge(n.entry, m)
	}
	n.members = nil
	n.byName = nil
}

// merge adds the values of from to into, and returns that. Either may be nil.
func (s *Survey) merge(into, from *node) *node {
	if into == nil {
		return from
	}
	if from == nil {
		return into
	}
	s.nodes--
	into.merge(&from.Column)
	if from.declared == shape.JSON {
		into.declared = shape.JSON
	}
	into.count += from.count
	into.objects += from.objects
	into.lists += from.lists
	into.element = s.merge(into.element, from.element)
	into.entry = s.merge(into.entry, from.entry)
	for _, m := range from.members {
		if same := into.byName[m.name]; same != nil {
			s.merge(same, m)
			continue
		}
		into.members = append(into.members, m)
		into.index(m)
	}
	if into.entry != nil || len(into.members) > maxMembers {
		s.makeMap(into)
	}
	return into
}

// walk visits n, which may be nil, and all nodes below it.
func (n *node) walk(visit func(*node)) {
	if n == nil {
		return
	}
	visit(n)
	n.element.walk(visit)
	n.entry.walk(visit)
	for _, m := range n.members {
		m.walk(visit)
	}
}

func (s *Survey) habits() *habits {
	file := new(habits)
	s.root.walk(func(n *node) { file.add(&n.Column) })
	return file
}

// Styles returns how to read each column of a table whose columns are all declared.
func (s *Survey) Styles() ([]*spelling.Style, error) {
	file := s.habits()
	styles := make([]*spelling.Style, len(s.root.members))
	for i, m := range s.root.members {
		d, err := m.decide(file)
		if err != nil {
			return nil, err
		}
		styles[i] = &d.style
	}
	return styles, nil
}
