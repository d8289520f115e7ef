// Package browse reads keys, conditions, assignments and joins from the words of a
// command line, and renders documents for people.
package browse

import (
	"context"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// View is an entity's records with all their fields, and one more for each join.
type View struct {
	// Type is the entity's, with a field @NAME for each join.
	Type *shape.Type

	entity *untyped.Entity
	joins  []*join
}

// maxJoins bounds the steps of a path, each of which can multiply the result.
const maxJoins = 8

// NewView returns a view with joins, each a path of steps with slashes between.
func NewView(all untyped.Catalog, e *untyped.Entity, paths []string) (*View, error) {
	root := plainView(e)
	for _, path := range paths {
		steps := strings.Split(path, "/")
		if len(steps) > maxJoins {
			return nil, errs.New(errs.ErrInvalid, "a join has at most %d steps", maxJoins)
		}
		v := root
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

func plainView(e *untyped.Entity) *View {
	return &View{Type: &shape.Type{Kind: shape.Struct, Fields: slices.Clone(e.Type.Fields)}, entity: e}
}

// join returns the view's join with a name, and adds it if it is new.
func (v *View) join(all untyped.Catalog, name string) (*join, error) {
	if i := slices.IndexFunc(v.joins, func(j *join) bool { return j.name == name }); i >= 0 {
		return v.joins[i], nil
	}
	j, err := findJoin(all, v.entity, name)
	if err != nil {
		return nil, err
	}
	target, err := all.Find(j.destination())
	if err != nil {
		return nil, err
	}
	path, err := doc.Resolve(j.owner.Type, j.owner.Refs[j.ref].Field, true)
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

// Complete returns the records as documents of the view's Type. Each join costs one
// query, however many the records are.
func (v *View) Complete(ctx context.Context, records []untyped.Document) ([][]byte, error) {
	documents := make([][]byte, len(records))
	for i, d := range records {
		document, err := v.withAllFields(d.Value)
		if err != nil {
			return nil, v.entity.Fail(d.Key, err)
		}
		documents[i] = document
	}
	for _, j := range v.joins {
		related, err := j.related(ctx, records)
		if err != nil {
			return nil, err
		}
		for i := range documents {
			documents[i], err = j.attach(documents[i], related[i])
			if err != nil {
				return nil, err
			}
		}
	}
	return documents, nil
}

// withAllFields gives a document the fields that it lacks, as zero.
func (v *View) withAllFields(document []byte) ([]byte, error) {
	if v.entity.Message != "" { // a protobuf message shows only the fields that are set
		return document, nil
	}
	return doc.Normalize(nil, v.entity.Type, document)
}
