package upgrade_test

import (
	"errors"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

// sample is some values of one field type, and the roles that they are stored in.
type sample[V any] struct {
	name   string
	values []V
	// show returns all of a value that must come back.
	show  func(V) string
	roles []role[V]
}

// role is one way to use a field type, in entities whose names begin with name.
type role[V any] struct {
	write, check func(t *testing.T, db *mapper.DB, name, codec string, s sample[V])
}

// fieldType is a sample of any type.
type fieldType interface {
	write(t *testing.T, db *mapper.DB, codec string)
	check(t *testing.T, db *mapper.DB, codec string)
}

func (s sample[V]) write(t *testing.T, db *mapper.DB, codec string) {
	t.Run("write "+s.name+" "+codec, func(t *testing.T) {
		for _, r := range s.roles {
			r.write(t, db, s.name+"."+codec, codec, s)
		}
	})
}

func (s sample[V]) check(t *testing.T, db *mapper.DB, codec string) {
	t.Run(s.name+" "+codec, func(t *testing.T) {
		for _, r := range s.roles {
			r.check(t, db, s.name+"."+codec, codec, s)
		}
	})
}

func (s sample[V]) same(t *testing.T, got, want V) {
	t.Helper()
	if s.show(got) != s.show(want) {
		t.Errorf("got %s, want %s", s.show(got), s.show(want))
	}
}

func register[T, K any](t *testing.T, db *mapper.DB, name, codec string, opts ...mapper.RegisterOption) *mapper.Collection[T, K] {
	t.Helper()
	c, err := mapper.Register[T, K](t.Context(), db, append(opts, mapper.Tag("_", "entity="+name+",codec="+codec))...)
	ok(t, err)
	return c
}

func fails(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

type plainRecord[V any] struct {
	ID    int `kv:"key"`
	Value V
	List  []V
	Map   map[string]V
}

// plain stores the values in fields without tags.
func plain[V any]() role[V] {
	return role[V]{
		write: func(t *testing.T, db *mapper.DB, name, codec string, s sample[V]) {
			records := register[plainRecord[V], int](t, db, name+".plain", codec)
			for i, v := range s.values {
				ok(t, records.Put(t.Context(), &plainRecord[V]{ID: i + 1, Value: v, List: []V{v}, Map: map[string]V{"a": v}}))
			}
		},
		check: func(t *testing.T, db *mapper.DB, name, codec string, s sample[V]) {
			records := register[plainRecord[V], int](t, db, name+".plain", codec)
			for i, v := range s.values {
				got, err := records.Get(t.Context(), i+1)
				ok(t, err)
				s.same(t, got.Value, v)
				s.same(t, got.List[0], v)
				s.same(t, got.Map["a"], v)
			}
		},
	}
}

type indexedRecord[V any] struct {
	_       struct{} `kv:"index=Group+Indexed"`
	ID      int      `kv:"key"`
	Group   string
	Indexed V   `kv:"index"`
	Unique  V   `kv:"unique"`
	List    []V `kv:"index"`
}

func writeIndexed[V any](t *testing.T, db *mapper.DB, name, codec string, s sample[V]) {
	records := register[indexedRecord[V], int](t, db, name+".indexed", codec)
	for i, v := range s.values {
		ok(t, records.Put(t.Context(), &indexedRecord[V]{ID: i + 1, Group: "g", Indexed: v, Unique: v, List: []V{v}}))
	}
}

// indexed stores the values in plain, composite, unique and list indexes.
func indexed[V any]() role[V] {
	return role[V]{writeIndexed[V], func(t *testing.T, db *mapper.DB, name, codec string, s sample[V]) {
		records := register[indexedRecord[V], int](t, db, name+".indexed", codec)
		for i, v := range s.values {
			for _, cond := range []mapper.Cond{
				mapper.Eq("Indexed", v),
				mapper.Eq("Unique", v),
				mapper.Contains("List", v),
				mapper.And(mapper.Eq("Group", "g"), mapper.Eq("Indexed", v)),
			} {
				found, err := records.Where(cond).List(t.Context())
				ok(t, err)
				if len(found) != 1 || found[0].ID != i+1 {
					t.Fatalf("%s: found %v, want record %d alone", s.show(v), found, i+1)
				}
				s.same(t, found[0].Indexed, v)
			}
		}
		first := s.values[0]
		fails(t, records.Put(t.Context(), &indexedRecord[V]{ID: 99, Indexed: first, Unique: first}), mapper.ErrExists)
	}}
}

// indexedWithoutLookups is indexed for values that an index cannot tell apart, or find again.
func indexedWithoutLookups[V any]() role[V] {
	return role[V]{writeIndexed[V], func(t *testing.T, db *mapper.DB, name, codec string, s sample[V]) {
		records := register[indexedRecord[V], int](t, db, name+".indexed", codec)
		for i, v := range s.values {
			got, err := records.Get(t.Context(), i+1)
			ok(t, err)
			s.same(t, got.Unique, v)
		}
	}}
}

type keyedRecord[V any] struct {
	Key    V `kv:"key"`
	Number int
}

type referringRecord[V any] struct {
	ID     int `kv:"key"`
	Target V
}

func registerKeyed[V any](t *testing.T, db *mapper.DB, name, codec string) (*mapper.Collection[keyedRecord[V], V], *mapper.Collection[referringRecord[V], int]) {
	targets := register[keyedRecord[V], V](t, db, name+".keyed", codec)
	return targets, register[referringRecord[V], int](t, db, name+".referring", codec, mapper.Tag("Target", "ref="+name+".keyed,ondelete=restrict"))
}

// keyed stores the values as keys, and in enforced references to those.
func keyed[V any]() role[V] {
	return role[V]{
		write: func(t *testing.T, db *mapper.DB, name, codec string, s sample[V]) {
			targets, referrers := registerKeyed[V](t, db, name, codec)
			for i, v := range s.values {
				ok(t, targets.Put(t.Context(), &keyedRecord[V]{Key: v, Number: i + 1}))
				ok(t, referrers.Put(t.Context(), &referringRecord[V]{ID: i + 1, Target: v}))
			}
		},
		check: func(t *testing.T, db *mapper.DB, name, codec string, s sample[V]) {
			targets, referrers := registerKeyed[V](t, db, name, codec)
			for i, v := range s.values {
				referrer, err := referrers.Get(t.Context(), i+1)
				ok(t, err)
				target, err := targets.Get(t.Context(), referrer.Target)
				ok(t, err)
				s.same(t, target.Key, v)
				if target.Number != i+1 {
					t.Errorf("%s leads to record %d, want %d", s.show(v), target.Number, i+1)
				}
				fails(t, targets.Delete(t.Context(), v), mapper.ErrReferenced)
			}
		},
	}
}

func everyRole[V any]() []role[V] { return []role[V]{plain[V](), indexed[V](), keyed[V]()} }

func notAsKey[V any]() []role[V] { return []role[V]{plain[V](), indexed[V]()} }
