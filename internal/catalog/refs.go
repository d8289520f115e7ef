package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// CheckRefs returns why the references of e to target cannot hold, or nil.
func CheckRefs(e, target *Entity) (err error) {
	for i := 0; err == nil && i < len(e.Refs); i++ {
		if e.Refs[i].Entity == target.Name {
			err = checkRef(e, e.Refs[i], target)
		}
	}
	return err
}

// checkRef returns why a reference of e cannot point to target, or nil.
func checkRef(e *Entity, ref Ref, target *Entity) error {
	if target.Type == nil {
		return nil
	}
	field, err := doc.Resolve(e.Type, ref.Field, true)
	if err != nil {
		return err
	}
	key, err := doc.Resolve(target.Type, target.Key, false)
	switch {
	case err != nil:
		return err
	case !slices.Equal(keyKinds(field.Type), keyKinds(key.Type)):
		err = errs.New(errs.ErrInvalid, "it holds %s keys, and the key of %s is %s", describe(field.Type), target.Name, describe(key.Type))
	case ref.OnDelete != "" && target.Expires != "":
		err = errs.New(errs.ErrInvalid, "ondelete cannot be enforced, since records of %s expire: remove one of the two tags", target.Name)
	default:
		return nil
	}
	return &errs.Error{Entity: e.Name, Field: ref.Field, Err: err}
}

// keyKinds lists the parts of a key, with all integers alike, as their bytes are.
func keyKinds(t *shape.Type) (kinds []string) {
	t.Leaves(nil, func(_ []string, leaf *shape.Type) {
		if leaf.Kind.Integer() {
			kinds = append(kinds, "integer")
		} else {
			kinds = append(kinds, leaf.String())
		}
	})
	return kinds
}

func describe(t *shape.Type) string {
	if t.Kind == shape.Struct {
		return fmt.Sprint(keyKinds(t))
	}
	return t.String()
}

// withoutMisspeltRefs leaves out the stored references whose target has never
// been registered, where the program now declares another target.
func (e *Edit) withoutMisspeltRefs(ctx context.Context, stored, declared *Entity) (*Entity, error) {
	for _, ref := range declared.Refs {
		i := slices.IndexFunc(stored.Refs, func(r Ref) bool { return r.Field == ref.Field && r.Entity != ref.Entity })
		if i < 0 {
			continue
		}
		target, err := e.get(ctx, stored.Refs[i].Entity)
		if err != nil {
			return nil, err
		}
		if target.Type == nil {
			stored = stored.Clone()
			stored.Refs = slices.Delete(stored.Refs, i, i+1)
		}
	}
	return stored, nil
}
