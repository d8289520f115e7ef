package engine

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Untyped is an entity as documents. Its fields go by their stored names.
type Untyped struct {
	*catalog.Entity
	binding *Binding
	fit     *fit
}

// Document is a record with its encoded key.
type Document struct{ Key, Value []byte }

// Catalog is the entities of a store, in the order of their names.
type Catalog []*Untyped

// Catalog returns the entities that the store has a type for.
func (db *DB) Catalog(ctx context.Context) (Catalog, error) {
	entities, err := catalog.All(ctx, db.store)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entities, func(a, b *catalog.Entity) int { return strings.Compare(a.Name, b.Name) })
	db.mu.Lock()
	defer db.mu.Unlock()
	var all Catalog
	for _, e := range entities {
		if e.Type == nil {
			continue
		}
		t, err := db.install(e)
		if err != nil {
			return nil, errs.InRecord(e.Name, nil, err)
		}
		b := &Binding{db: db, table: t, name: e.Name}
		f, err := b.current()
		if err != nil {
			return nil, err
		}
		all = append(all, &Untyped{f.Entity, b, f})
	}
	return all, nil
}

// Names returns the entities' names.
func (c Catalog) Names() []string {
	names := make([]string, len(c))
	for i, u := range c {
		names[i] = u.Name
	}
	return names
}

// Find returns the entity with a name, or ErrNotFound.
func (c Catalog) Find(name string) (*Untyped, error) {
	if i := slices.IndexFunc(c, func(u *Untyped) bool { return u.Name == name }); i >= 0 {
		return c[i], nil
	}
	return nil, errs.New(errs.ErrNotFound, "the store has no entity %q%s", name, shape.Suggest(name, c.Names()))
}

// Choose returns the named entities, or all if none is named.
func (c Catalog) Choose(names []string) (Catalog, error) {
	for _, name := range names {
		if _, err := c.Find(name); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(c), func(u *Untyped) bool { return len(names) > 0 && !slices.Contains(names, u.Name) }), nil
}

// KeyType returns the type of the entity's key.
func (u *Untyped) KeyType() *shape.Type { return u.fit.key.Type }

// Fail places an error in the record with a key.
func (u *Untyped) Fail(key []byte, err error) error { return u.fit.fail(key, err) }

// Open returns the document of a stored entry.
func (u *Untyped) Open(e stores.Entry) ([]byte, error) { return (&opener{fit: u.fit}).openDoc(e) }

// Each visits every record. The bytes are valid only during the visit, which
// must not call the store.
func (u *Untyped) Each(ctx context.Context, visit func(Document) error) error {
	o := opener{fit: u.fit}
	err := txn.Each(ctx, u.binding.db.store, stores.Range{Space: u.Name}, func(e stores.Entry) error {
		document, err := o.openDoc(e)
		if err != nil {
			return err
		}
		return visit(Document{e.Key, document})
	})
	if err != nil {
		return err
	}
	return u.binding.vouch(ctx, u.fit)
}

// documentRows is a query.Rows of documents.
type documentRows struct{ opener }

func (r *documentRows) Make() (Document, error) {
	document, err := r.Doc()
	return Document{bytes.Clone(r.key), bytes.Clone(document)}, err
}

// Select visits a query's results, a chunk at a time. The caller owns them.
func (u *Untyped) Select(ctx context.Context, spec query.Spec, visit func([]Document) error) error {
	plan, err := u.fit.storedQueries.Plan(spec)
	cursor := query.Cursor[Document]{Plan: plan, Rows: &documentRows{opener{fit: u.fit}}, Chunk: query.StreamChunk}
	for err == nil && !cursor.Done() {
		var chunk []Document
		chunk, err = cursor.Next(ctx, u.binding.db.store)
		if err == nil {
			err = u.binding.vouch(ctx, u.fit)
		}
		if err == nil {
			if err := visit(chunk); err != nil {
				return err
			}
		}
	}
	return errs.InRecord(u.Name, nil, err)
}

// Get returns the records with some keys, in their order, or ErrNotFound.
func (u *Untyped) Get(ctx context.Context, keys [][]byte) ([]Document, error) {
	found := make([]Document, len(keys))
	err := u.binding.db.store.Get(ctx, u.storeKeys(keys), func(i int, e stores.Entry) error {
		document, err := u.Open(e)
		found[i] = Document{keys[i], bytes.Clone(document)}
		return err
	})
	if err == nil {
		err = u.binding.vouch(ctx, u.fit)
	}
	if i := slices.IndexFunc(found, func(d Document) bool { return d.Value == nil }); i >= 0 && err == nil {
		err = u.Fail(keys[i], errs.ErrNotFound)
	}
	return found, err
}

func (u *Untyped) storeKeys(keys [][]byte) []stores.Key {
	request := make([]stores.Key, len(keys))
	for i, key := range keys {
		request[i] = stores.Key{Space: u.Name, Bytes: key}
	}
	return request
}

// Count returns the number of a query's results.
func (u *Untyped) Count(ctx context.Context, spec query.Spec) (int, error) {
	return (&Query{Binding: u.binding, Spec: spec}).Count(ctx)
}

// Explain describes how Select would run.
func (u *Untyped) Explain(spec query.Spec) (string, error) {
	plan, err := u.fit.storedQueries.Plan(spec)
	if err != nil {
		return "", errs.InRecord(u.Name, nil, err)
	}
	return plan.Explain(), nil
}

// Reindex is Binding.Reindex.
func (u *Untyped) Reindex(ctx context.Context, names []string) error {
	return u.binding.Reindex(ctx, names)
}

// Targets returns the keys that a document's ith reference holds.
func (u *Untyped) Targets(i int, document []byte) (keys [][]byte, err error) {
	err = u.fit.refs[i].targets(document, func(key []byte) error {
		keys = append(keys, bytes.Clone(key))
		return nil
	})
	return keys, err
}

// PlainKey returns an encoded key as an error has it where there is no Go type.
func PlainKey(key []byte) any { return plainKey(key) }
