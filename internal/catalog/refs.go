package catalog

import (
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Ref is a field that holds keys of another entity.
type Ref struct {
	Field  string `json:"field"`
	Entity string `json:"entity"`
	// OnDelete is empty where the reference is not enforced.
	OnDelete string `json:"ondelete,omitempty"`
	// Required has writers refuse a record in which the field is zero or nil.
	Required bool `json:"required,omitempty"`
	// Unchecked says that records from before Required may still break it.
	Unchecked bool `json:"unchecked,omitempty"`
}

func (r Ref) enforced() bool { return r.OnDelete != "" }

// EnforcedTargets returns the targets of the entity's enforced references.
func (e *Entity) EnforcedTargets() (targets []string) {
	for _, ref := range e.Refs {
		if ref.enforced() {
			targets = append(targets, ref.Entity)
		}
	}
	return targets
}

// CheckRefs returns why one of the references of e to target is not valid, or nil.
func CheckRefs(e, target *Entity) error {
	for _, ref := range e.Refs {
		if ref.Entity != target.Name {
			continue
		}
		if err := checkRef(e, ref, target); err != nil {
			return err
		}
	}
	return nil
}

// checkRef returns why a reference of e cannot point to target, or nil. A target that
// has not been registered yet passes.
func checkRef(e *Entity, ref Ref, target *Entity) error {
	if target.Type == nil {
		return nil
	}
	field, err := doc.Resolve(e.Type, ref.Field, true)
	if err != nil {
		return err
	}
	key, err := doc.Resolve(target.Type, target.Key, false)
	if err != nil {
		return err
	}
	if !slices.Equal(keyKinds(field.Type), keyKinds(key.Type)) {
		return e.fieldError(ref.Field, errs.ErrInvalid, "it holds %s keys, and the key of %s is %s",
			describeKey(field.Type), target.Name, describeKey(key.Type))
	}
	if ref.enforced() && target.Expires != "" {
		return e.fieldError(ref.Field, errs.ErrInvalid,
			"ondelete cannot be enforced, since records of %s expire: remove one of the two tags", target.Name)
	}
	return nil
}

// keyKinds names the kind of each part of a key. All integers have one name, since
// equal ones have the same bytes in a key.
func keyKinds(t *shape.Type) (kinds []string) {
	t.Leaves(nil, func(_ []string, part *shape.Type) {
		if part.Kind.Integer() {
			kinds = append(kinds, "integer")
		} else {
			kinds = append(kinds, part.String())
		}
	})
	return kinds
}

func describeKey(t *shape.Type) string {
	if t.Kind == shape.Struct {
		return fmt.Sprint(keyKinds(t))
	}
	return t.String()
}
