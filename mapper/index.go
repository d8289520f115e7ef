package mapper

import "github.com/kvmap/kvmap/internal/gotype/schema"

// Index declares an index on fields, which are written as in a tag: "Tenant+-Created".
// With conditions it is a partial index, which has only the records that meet them all.
// A query uses that only if its own conditions imply them.
//
// The conditions are stored with their values, so those must be the same at each start.
// Register returns ErrSchema for a condition that replaces another on the same fields.
func Index(fields string, where ...Cond) RegisterOption { return declareIndex(fields, false, where) }

// Unique is [Index] for values that no two records in the index may share:
//
//	mapper.Unique("Tenant+Email", mapper.Eq("DeletedAt", nil))
func Unique(fields string, where ...Cond) RegisterOption { return declareIndex(fields, true, where) }

func declareIndex(fields string, unique bool, where []Cond) RegisterOption {
	index := schema.Index{Fields: fields, Unique: unique, Where: concat(nil, where)}
	return func(r *registration) { r.indexes = append(r.indexes, index) }
}
