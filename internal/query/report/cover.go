package report

import (
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/query"
)

// cover makes a document of an index entry, with just the fields that a report needs.
type cover struct {
	index *index.Index
	// fields are those of the document, in the order in which they are written.
	fields []coveredField
}

// coveredField is a column of the index, or the key, that the document has.
type coveredField struct {
	path *doc.Path
	// tuple is the column's place in the index. The key comes after the last.
	tuple int
	// prefix is what the document has between the value before and this one.
	prefix []byte
}

// coverBy makes a plan read only the entries of an index that has some fields, and those
// of the plan's order. It returns nil if no index will do.
func coverBy(plan *query.Plan, fields []*doc.Path) *cover {
	x := plan.Cover(func(x *index.Index) bool { return newCover(plan, x, fields) != nil })
	if x == nil {
		return nil
	}
	return newCover(plan, x, fields)
}

// newCover returns nil if the entries of x lack something.
func newCover(plan *query.Plan, x *index.Index, fields []*doc.Path) *cover {
	c := &cover{index: x}
	available := append(slices.Clone(x.Columns), plan.Table.KeyPath())
	for i := range x.Columns {
		if x.Hashed(i) {
			available[i] = nil
		}
	}
	for _, f := range fields {
		if !tupleKeeps(f.Type, plan.Spec.Counting) || !c.include(available, f) {
			return nil
		}
	}
	for _, f := range plan.Order {
		if f.Type.Kind == shape.Addr || f.Type.Kind == shape.Struct || !c.include(available, f.Path) {
			return nil
		}
	}
	slices.SortFunc(c.fields, func(a, b coveredField) int { return strings.Compare(a.path.Name, b.path.Name) })
	setPrefixes(c.fields, 0)
	return c
}

// tupleKeeps reports whether a value comes back from its tuple as it was stored. A time
// loses its offset and a decimal its scale. A float loses the sign of 0, which no group shows.
func tupleKeeps(t *shape.Type, grouped bool) bool {
	switch t.Kind {
	case shape.Bool, shape.String, shape.Bytes, shape.Date, shape.DateTime, shape.TimeOfDay:
		return true
	case shape.Struct:
		return !slices.ContainsFunc(t.Fields, func(f *shape.Field) bool { return !tupleKeeps(f.Type, grouped) })
	}
	return t.Kind.Integer() || grouped && t.Kind.Float()
}

// include adds to the document the first of the available paths that is f or holds it. Those of
// hashed columns are nil. It reports whether there is one.
func (c *cover) include(available []*doc.Path, f *doc.Path) bool {
	i := slices.IndexFunc(available, func(p *doc.Path) bool {
		// The tuple of a nil struct is not told from that of a struct of nils.
		usable := p != nil && !p.Many && p.Form == doc.Plain && (p.Type.Kind != shape.Struct || !p.Nullable)
		return usable && holds(p, f)
	})
	if i < 0 {
		return false
	}
	found := available[i]
	if !slices.ContainsFunc(c.fields, func(other coveredField) bool { return holds(other.path, found) }) {
		c.fields = slices.DeleteFunc(c.fields, func(other coveredField) bool { return holds(found, other.path) })
		c.fields = append(c.fields, coveredField{path: found, tuple: i})
	}
	return true
}

// holds reports whether inner is the field outer, or lies in it.
func holds(outer, inner *doc.Path) bool { return strings.HasPrefix(inner.Name+".", outer.Name+".") }

// setPrefixes lays out one struct. The fields are sorted, and share their first depth names.
func setPrefixes(fields []coveredField, depth int) {
	nameOf := func(f coveredField) string { return strings.Split(f.path.Name, ".")[depth] }
	var starts []int
	for i, f := range fields {
		if i == 0 || nameOf(f) != nameOf(fields[i-1]) {
			starts = append(starts, i)
		}
	}
	fields[0].prefix = msgp.AppendMapHeader(fields[0].prefix, uint32(len(starts)))
	starts = append(starts, len(fields))
	for i, start := range starts[:len(starts)-1] {
		f := &fields[start]
		f.prefix = msgp.AppendString(f.prefix, nameOf(*f))
		if strings.Count(f.path.Name, ".") > depth {
			setPrefixes(fields[start:starts[i+1]], depth+1)
		}
	}
}

// cut appends the tuple of each column of an entry, and then the record's key.
func (c *cover) cut(tuples [][]byte, key, entryKey []byte) [][]byte {
	for i := range c.index.Columns {
		var value []byte
		value, entryKey = c.index.CutColumn(i, entryKey)
		tuples = append(tuples, value)
	}
	return append(tuples, key)
}

func (c *cover) appendDocument(dst []byte, tuples [][]byte) (_ []byte, err error) {
	for i := range c.fields {
		f := &c.fields[i]
		dst, _, err = doc.FromTuple(append(dst, f.prefix...), f.path.Type, tuples[f.tuple])
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}
