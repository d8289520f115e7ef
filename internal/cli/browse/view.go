package browse

import (
	"context"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// View is an entity's records with all their fields, and one more for each join.
type View struct {
	Type *shape.Type

	entity *untyped.Entity
	joins  []*join
}

// join follows the reference owner.Refs[ref], from its owner or back to it.
type join struct {
	name       string
	owner      *untyped.Entity
	ref        int
	back, many bool
	to         *View

	// scanned says that the owner was scanned once for want of an index, and
	// holders has what that index would: the owners' keys, by their targets'.
	scanned bool
	holders map[string][][]byte
}

// maxJoins bounds the steps of a path, each of which can multiply the result.
const maxJoins = 8

// NewView returns a view with joins, each a path of steps with slashes between.
func NewView(all untyped.Catalog, u *untyped.Entity, paths []string) (*View, error) {
	root := plainView(u)
	for _, path := range paths {
		steps := strings.Split(path, "/")
		v := root
		if len(steps) > maxJoins {
			return nil, errs.New(errs.ErrInvalid, "a join has at most %d steps", maxJoins)
		}
		for _, name := range steps {
			j, err := v.join(all, name)
			if err != nil {
				return nil, errs.InRecord(v.entity.Name, nil, err)
			}
			v = j.to
		}
	}
	return root, nil
}

func plainView(u *untyped.Entity) *View {
	return &View{Type: &shape.Type{Kind: shape.Struct, Fields: slices.Clone(u.Type.Fields)}, entity: u}
}

func (v *View) join(all untyped.Catalog, name string) (*join, error) {
	if i := slices.IndexFunc(v.joins, func(j *join) bool { return j.name == name }); i >= 0 {
		return v.joins[i], nil
	}
	j, err := findJoin(all, v.entity, name)
	if err != nil {
		return nil, err
	}
	ref := j.owner.Refs[j.ref]
	target := j.owner
	if !j.back {
		if target, err = all.Find(ref.Entity); err != nil {
			return nil, err
		}
	}
	path, err := doc.Resolve(j.owner.Type, ref.Field, true)
	if err != nil {
		return nil, err
	}
	j.name = name
	j.to = plainView(target)
	j.many = j.back || path.Many
	t := &shape.Type{Kind: shape.Pointer, Elem: j.to.Type}
	if j.many {
		t.Kind = shape.List
	}
	v.joins = append(v.joins, j)
	v.Type.Fields = append(v.Type.Fields, &shape.Field{Name: "@" + name, GoName: "@" + name, Type: t})
	return j, nil
}

// findJoin takes a ref field of u, ENTITY.FIELD for a reference to u, or the name
// of an entity that only one of those leads to.
func findJoin(all untyped.Catalog, u *untyped.Entity, name string) (*join, error) {
	var known []string
	var byEntity []*join
	for _, owner := range all {
		for i, ref := range owner.Refs {
			for _, j := range []*join{{name: ref.Field, owner: owner, ref: i}, {name: owner.Name + "." + ref.Field, owner: owner, ref: i, back: true}} {
				from := owner.Name
				to := ref.Entity
				if j.back {
					from, to = to, from
				}
				switch {
				case from != u.Name:
					continue
				case j.name == name:
					return j, nil
				case to == name:
					byEntity = append(byEntity, j)
				}
				known = append(known, j.name)
			}
		}
	}
	switch {
	case len(byEntity) == 1:
		return byEntity[0], nil
	case len(known) == 0:
		return nil, errs.New(errs.ErrInvalid, "no reference leads from it or to it")
	}
	return nil, errs.New(errs.ErrInvalid, "%q does not name one join: give one of %s", name, strings.Join(known, ", "))
}

// Complete returns the records as documents of the view's Type. Each join costs
// one query, however many the records are.
func (v *View) Complete(ctx context.Context, records []untyped.Document) (out [][]byte, err error) {
	out = make([][]byte, len(records))
	for i, d := range records {
		out[i] = d.Value
		if v.entity.Message == "" { // a message shows only the fields that are set
			if out[i], err = doc.Normalize(nil, v.entity.Type, d.Value); err != nil {
				return nil, v.entity.Fail(d.Key, err)
			}
		}
	}
	for _, j := range v.joins {
		related, err := j.related(ctx, records)
		if err != nil {
			return nil, err
		}
		for i := range out {
			if out[i], err = j.attach(out[i], related[i]); err != nil {
				return nil, err
			}
		}
	}
	return out, nil
}

func (j *join) attach(document []byte, related [][]byte) ([]byte, error) {
	n, fields, err := doc.MapHeader(document)
	out := msgp.AppendString(append(msgp.AppendMapHeader(nil, uint32(n+1)), fields...), "@"+j.name)
	switch {
	case j.many:
		out = msgp.AppendArrayHeader(out, uint32(len(related)))
	case len(related) == 0:
		out = msgp.AppendNil(out)
	}
	return append(out, slices.Concat(related...)...), err
}
