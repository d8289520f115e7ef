package entity

import (
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Requirement is the rule of one required reference: wherever a document has the struct
// that declares the field, the field holds at least one key, and no zero or nil.
type Requirement struct {
	// Field is the stored path.
	Field string
	// owners leads to the structs that declare the field. It is nil if the entity does.
	owners *doc.Path
	// keys leads from one of those to its keys.
	keys *doc.Path
	zero ZeroKey
}

func newRequirement(t *shape.Type, field string) (r Requirement, err error) {
	r.Field = field
	dot := strings.LastIndexByte(field, '.')
	if dot >= 0 {
		if r.owners, err = doc.Resolve(t, field[:dot], true); err != nil {
			return Requirement{}, err
		}
		t = r.owners.Type
	}
	if r.keys, err = doc.Resolve(t, field[dot+1:], true); err != nil {
		return Requirement{}, err
	}
	r.zero = doc.ZeroTuple(r.keys.Type)
	return r, nil
}

// holds reports whether a document keeps the rule.
func (r *Requirement) holds(document []byte) (bool, error) {
	if r.owners == nil {
		return r.holdsIn(document)
	}
	all := true
	err := r.owners.Each(document, func(owner []byte) (err error) {
		if all && !msgp.IsNil(owner) {
			all, err = r.holdsIn(owner)
		}
		return err
	})
	return all, err
}

func (r *Requirement) holdsIn(owner []byte) (bool, error) {
	var hasKey, hasZero bool
	var key []byte
	err := r.keys.Each(owner, func(value []byte) (err error) {
		key, err = AppendTarget(key[:0], r.keys.Type, r.zero, value)
		hasKey = hasKey || len(key) > 0
		hasZero = hasZero || len(key) == 0
		return err
	})
	return hasKey && !hasZero, err
}

// CheckRequired returns ErrConstraint if a document breaks one of the rules.
func (s *Schema) CheckRequired(rules []Requirement, document []byte) error {
	for i := range rules {
		rule := &rules[i]
		holds, err := rule.holds(document)
		if err != nil {
			return err
		}
		if holds {
			continue
		}
		found := "is zero or nil"
		if rule.keys.Many {
			found = "is empty, or has a key that is zero or nil"
		}
		return errs.InField(s.GoName(rule.Field), errs.New(errs.ErrConstraint, "it is required, and %s", found))
	}
	return nil
}
