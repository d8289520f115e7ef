package entity

import (
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// Reference is a field that holds keys of another entity.
type Reference struct {
	catalog.Ref
	Path *doc.Path
	zero ZeroKey
}

// Enforced reports whether the field has an ondelete tag.
func (r Reference) Enforced() bool { return r.OnDelete != "" }

// Targets calls visit with each key that the field holds in a document. The key is
// valid only during the call.
func (r *Reference) Targets(document []byte, visit func(key []byte) error) error {
	var key []byte
	return r.Path.Each(document, func(value []byte) (err error) {
		key, err = AppendTarget(key[:0], r.Path.Type, r.zero, value)
		if err != nil || len(key) == 0 {
			return err
		}
		return visit(key)
	})
}

// Without returns a copy of a document in which the field lacks the keys that match.
func (r *Reference) Without(document []byte, match func(key []byte) bool) ([]byte, error) {
	return r.Path.Edit(nil, document, func(value []byte) ([]byte, error) {
		key, err := AppendTarget(nil, r.Path.Type, r.zero, value)
		if err != nil || match(key) {
			return nil, err
		}
		return value, nil
	})
}
