package api

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/untyped"
)

// link leads to the record that a reference names.
type link struct {
	Entity  string `json:"entity"`
	Key     string `json:"key"`
	Label   string `json:"label,omitempty"`
	Missing bool   `json:"missing,omitzero"`
}

// linksTo returns a link for each of some encoded keys, with one read for all their labels.
// It returns none if the store has no such entity.
func linksTo(ctx context.Context, all untyped.Catalog, entity string, keys [][]byte) ([]link, error) {
	e, err := all.Find(entity)
	if err != nil {
		return nil, nil //nolint:nilerr // a program may refer to an entity that none has registered
	}
	readable := checkReadable(e) == nil
	links := make([]link, len(keys))
	for i, key := range keys {
		links[i] = link{Entity: entity, Missing: readable}
		links[i].Key, err = keyText(e, key)
		if err != nil { // no record can have it: it is nil, or the reference's type is wider than the key's
			links[i].Missing = true
		}
	}
	if !readable {
		return links, nil
	}
	fields := labelFields(e)
	err = e.Lookup(ctx, keys, func(i int, document []byte, err error) {
		links[i].Missing = false
		if err == nil { // otherwise the record's own page says what is wrong
			links[i].Label = label(e.Type, fields, document)
		}
	})
	return links, err
}
