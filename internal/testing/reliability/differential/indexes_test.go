package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/mapper"
)

// part is a field of an index or of an order.
type part struct {
	field
	descending bool
}

func names(parts []part) []string {
	written := make([]string, len(parts))
	for i, p := range parts {
		written[i] = p.path
		if p.descending {
			written[i] = "-" + p.path
		}
	}
	return written
}

func hasField(parts []part, f field) bool {
	return slices.ContainsFunc(parts, func(p part) bool { return p.path == f.path })
}

type index struct {
	parts  []part
	unique bool
	where  []condition
}

func (x index) fields() string { return strings.Join(names(x.parts), "+") }

func (x index) option() mapper.RegisterOption {
	if x.unique {
		return mapper.Unique(x.fields(), conds(x.where)...)
	}
	return mapper.Index(x.fields(), conds(x.where)...)
}

func (x index) String() string {
	text := x.fields()
	if x.unique {
		text = "unique " + text
	}
	if len(x.where) > 0 {
		text += fmt.Sprint(" where ", x.where)
	}
	return "{" + text + "}"
}

// indexes draws up to most indexes on a few fields, so that several compete for a query.
func (g *generator) indexes(e *entity, most int) []index {
	fields := make([]field, 6)
	for i := range fields {
		fields[i] = pick(g, e.fields[1:]...)
	}
	var indexes []index
	for range g.IntN(most + 1) {
		x := g.index(e, fields)
		isTaken := slices.ContainsFunc(indexes, func(other index) bool { return other.fields() == x.fields() })
		if !isTaken && x.fields() != "CustomerID" { // which has a tag
			indexes = append(indexes, x)
		}
	}
	return indexes
}

func (g *generator) index(e *entity, fields []field) index {
	var x index
	for range 1 + g.IntN(3) {
		f := pick(g, fields...)
		if len(x.parts) > 0 && g.oneIn(12) {
			f = e.fields[0]
		}
		isSecondList := f.list && slices.ContainsFunc(x.parts, func(p part) bool { return p.list })
		if isSecondList || hasField(x.parts, f) {
			continue
		}
		x.parts = append(x.parts, part{f, g.oneIn(5)})
	}
	x.unique = x.parts[0].path == "Code" && !g.oneIn(4)
	if g.oneIn(6) {
		x.where = []condition{g.comparison(pick(g, e.fields...))}
	}
	return x
}
