package join

import (
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// Link is one join or backref field, between two bindings.
//
// An owner is a struct that has the field: the entity, or a struct inside it. An owner's
// lookup value says, in msgpack, what to load for it. For a join that is the value of
// its ref field, and for a backref its key.
type Link struct {
	*schema.Relation
	Source *Binding
	Target *Binding
	// Back is the target's ref field for a backref, and nil for a join.
	Back *schema.Field
	// Lookup is the field that has an owner's lookup value, whose keys are of KeyType.
	Lookup  *schema.Field
	KeyType *shape.Type
	// RefZero is the zero key of [Link.RefField].
	RefZero entity.ZeroKey

	lookupZero entity.ZeroKey
}

func newLink(source *Binding, r *schema.Relation, target *Binding) (*Link, error) {
	back, err := source.Model.Link(r, target.Model)
	if err != nil {
		return nil, err
	}
	l := &Link{Relation: r, Source: source, Target: target, Back: back, Lookup: r.Ref}
	if l.IsBackref() {
		l.Lookup = source.Model.Key
	}
	l.KeyType = l.Lookup.Type.Element()
	l.lookupZero = doc.ZeroTuple(l.KeyType)
	l.RefZero = doc.ZeroTuple(l.RefField().Type.Element())
	return l, nil
}

// IsBackref reports whether the related records hold the key, and not the owner.
func (l *Link) IsBackref() bool { return l.Back != nil }

// RefField returns the field that holds the keys: the owner's for a join, and the
// related record's for a backref.
func (l *Link) RefField() *schema.Field {
	if l.IsBackref() {
		return l.Back
	}
	return l.Ref
}

// Fail places an error in the link's field.
func (l *Link) Fail(err error) error {
	return errs.InRecord(l.Source.Name(), nil, errs.InField(l.Name, err))
}

// OwnersIn returns the owners within some records, which may be nil. The result may
// be the same slice.
func (l *Link) OwnersIn(records []mem.Pointer) []mem.Pointer {
	if l.Direct() && !slices.Contains(records, nil) {
		return records
	}
	owners := make([]mem.Pointer, 0, len(records))
	for _, p := range records {
		if p != nil {
			owners = l.Owners(owners, p)
		}
	}
	return owners
}
