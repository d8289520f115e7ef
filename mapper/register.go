package mapper

import (
	"context"
	"reflect"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/schema"
)

// RegisterOption is a setting for Register.
type RegisterOption func(*registration)

type registration struct {
	tags    map[string]string
	indexes []schema.Index
}

// Tag adds to the kv tag of a field, for a type that cannot carry tags, such as
// a protobuf message. The field "_" is the entity:
//
//	mapper.Register[pb.User, int64](ctx, db,
//		mapper.Tag("_", "entity=users"), mapper.Tag("Id", "key,auto"))
func Tag(field, tag string) RegisterOption {
	return func(r *registration) {
		if r.tags[field] != "" {
			r.tags[field] += ","
		}
		r.tags[field] += tag
	}
}

// Register returns the collection of the entity T, whose key has the type K. It
// registers every entity that T's join and backref fields reach too.
//
// It adds new fields, indexes and codecs to the store's catalog, and returns
// once new indexes are built. It never drops anything. A bad tag or field is
// ErrInvalid, and a change that would misread stored data is ErrSchema.
//
// Fields that were stored before their type had a conversion, built in or from
// [Convert], are converted first, as by a migration: see [KeepOldForms].
//
// Register belongs to no transaction, whichever ctx it is given.
func Register[T, K any](ctx context.Context, db *DB, opts ...RegisterOption) (*Collection[T, K], error) {
	if db == nil || db.core() == nil {
		return nil, errs.New(ErrInvalid, "the DB is nil or was never opened: get one from Open or New")
	}
	r := registration{tags: map[string]string{}}
	for _, opt := range opts {
		opt(&r)
	}
	source := (*engine.DB)(db).Source(reflect.TypeFor[T](), r.tags)
	source.Indexes = r.indexes
	var records *engine.Collection
	err := db.observe(ctx, "register", func(ctx context.Context) (err error) {
		records, err = migration.Register(ctx, (*engine.DB)(db), source, reflect.TypeFor[K]())
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Collection[T, K]{records: records}, nil
}
