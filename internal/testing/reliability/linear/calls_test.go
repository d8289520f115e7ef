package linear

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
)

// family is a set of keys that no call goes beyond.
type family int

const (
	accounts family = iota
	values
	counters
)

// call is a use of the public API, beside what it means.
type call struct {
	name string
	family
	do    func(ctx context.Context, c *client, r request) (answer, error)
	means func(s *state, r request) answer
}

// plainReads has the call that reads one key of each family.
var plainReads = []*call{
	{
		name: "Get",
		do: func(ctx context.Context, c *client, r request) (answer, error) {
			found, err := c.find(ctx, r.key)
			return seeing(found), err
		},
		means: meansGet,
	}, {
		name: "Map.Get", family: values,
		do:    func(ctx context.Context, c *client, r request) (answer, error) { return getValue(ctx, c.values, r) },
		means: meansGet,
	}, {
		name: "Counters.Get", family: counters,
		do: func(ctx context.Context, c *client, r request) (answer, error) {
			return getValue(ctx, c.counters.Map, r)
		},
		means: meansGet,
	},
}

var recordCalls = []*call{
	{
		name: "Put",
		do: func(ctx context.Context, c *client, r request) (answer, error) {
			return declinedBy(mapper.ErrExists, c.accounts.Put(ctx, newAccount(r.key, r.cell)))
		},
		means: meansPut,
	}, {
		name: "Insert",
		do: func(ctx context.Context, c *client, r request) (answer, error) {
			return declinedBy(mapper.ErrExists, c.accounts.Insert(ctx, newAccount(r.key, r.cell)))
		},
		means: meansInsert,
	}, {
		name: "Delete",
		do: func(ctx context.Context, c *client, r request) (answer, error) {
			return answer{}, c.accounts.Delete(ctx, keyName(r.key))
		},
		means: meansDelete,
	}, {
		name: "Modify",
		do: func(ctx context.Context, c *client, r request) (a answer, err error) {
			_, err = c.accounts.Modify(ctx, keyName(r.key), func(found *account) error {
				a = seeing(found)
				found.Value = r.value
				return nil
			})
			if err != nil {
				return declinedBy(mapper.ErrNotFound, err)
			}
			return a, nil
		},
		means: func(s *state, r request) answer {
			if s[r.key].value == 0 {
				return answer{declined: true}
			}
			a := meansGet(s, r)
			s[r.key].value = r.value
			return a
		},
	},
}

// spanningCalls need a store that is ordered and atomic.
var spanningCalls = []*call{
	{
		name: "Put of two",
		do: func(ctx context.Context, c *client, r request) (answer, error) {
			return answer{}, c.accounts.Put(ctx, newAccount(r.key, cell{value: r.value}), newAccount(r.other, cell{value: r.value}))
		},
		means: func(s *state, r request) answer {
			s[r.key] = cell{value: r.value}
			s[r.other] = cell{value: r.value}
			return answer{}
		},
	}, {
		// Under snapshot isolation, two of these give write skew.
		name: "Update that reads one key and writes another",
		do: func(ctx context.Context, c *client, r request) (answer, error) {
			return c.readThenPut(ctx, r, func(ctx context.Context) (answer, error) {
				found, err := c.find(ctx, r.other)
				return seeing(found), err
			})
		},
		means: func(s *state, r request) answer {
			a := sawOne(r.other, s[r.other])
			s[r.key] = cell{value: r.value}
			return a
		},
	}, {
		// Without checks of ranges, this misses phantoms.
		name: "Update that queries an index and writes",
		do: func(ctx context.Context, c *client, r request) (answer, error) {
			return c.readThenPut(ctx, r, func(ctx context.Context) (answer, error) { return c.list(ctx, mapper.Ge("Badge", 1)) })
		},
		means: func(s *state, r request) answer {
			a := answer{saw: s.only(func(key int) bool { return s[key].badge != 0 })}
			s[r.key] = cell{value: r.value}
			return a
		},
	}, {
		name: "View of each key in turn",
		do: func(ctx context.Context, c *client, _ request) (answer, error) {
			var found [keys]*account
			err := c.db.View(ctx, func(ctx context.Context) (err error) {
				for key := 0; key < keys && err == nil; key++ {
					found[key], err = c.find(ctx, key)
				}
				return err
			})
			return seeing(found[:]...), err
		},
		means: func(s *state, _ request) answer { return answer{saw: *s} },
	}, {
		name: "View of a scan",
		do: func(ctx context.Context, c *client, _ request) (a answer, err error) {
			err = c.db.View(ctx, func(ctx context.Context) (err error) {
				a, err = c.list(ctx)
				return err
			})
			return a, err
		},
		means: func(s *state, _ request) answer { return answer{saw: *s} },
	}, {
		// Outside a transaction, this could miss a badge that one commit moves
		// from key to key. No call here does that.
		name: "lookup of a unique value",
		do: func(ctx context.Context, c *client, r request) (answer, error) {
			return c.list(ctx, mapper.Eq("Badge", max(r.badge, 1)))
		},
		means: func(s *state, r request) answer {
			return answer{saw: s.only(func(key int) bool { return key == s.holder(max(r.badge, 1)) })}
		},
	},
}

// set reads nothing, and so never conflicts.
var set = &call{
	name: "Map.Set", family: values,
	do: func(ctx context.Context, c *client, r request) (answer, error) {
		return answer{}, c.values.Set(ctx, keyName(r.key), r.value)
	},
	means: meansPut,
}

var kvCalls = []*call{
	set, {
		name: "Map.SetIfAbsent", family: values,
		do: func(ctx context.Context, c *client, r request) (answer, error) {
			set, err := c.values.SetIfAbsent(ctx, keyName(r.key), r.value)
			return answer{declined: !set}, err
		},
		means: meansInsert,
	}, {
		name: "Map.CompareAndSwap", family: values,
		do: func(ctx context.Context, c *client, r request) (answer, error) {
			swapped, err := c.values.CompareAndSwap(ctx, keyName(r.key), r.expected, r.value)
			return answer{declined: !swapped}, err
		},
		means: func(s *state, r request) answer {
			if r.expected == 0 || s[r.key].value != r.expected {
				return answer{declined: true}
			}
			return meansPut(s, r)
		},
	}, {
		name: "Map.Delete", family: values,
		do: func(ctx context.Context, c *client, r request) (answer, error) {
			return answer{}, c.values.Delete(ctx, keyName(r.key))
		},
		means: meansDelete,
	}, {
		name: "Counters.Add", family: counters,
		do: func(ctx context.Context, c *client, r request) (answer, error) {
			sum, err := c.counters.Add(ctx, keyName(r.key), r.value)
			return sawOne(r.key, cell{value: sum}), err
		},
		means: func(s *state, r request) answer {
			s[r.key].value += r.value
			return meansGet(s, r)
		},
	},
}

func meansGet(s *state, r request) answer { return sawOne(r.key, s[r.key]) }

func meansPut(s *state, r request) answer {
	if holder := s.holder(r.badge); holder >= 0 && holder != r.key {
		return answer{declined: true}
	}
	s[r.key] = r.cell
	return answer{}
}

func meansInsert(s *state, r request) answer {
	if s[r.key].value != 0 {
		return answer{declined: true}
	}
	return meansPut(s, r)
}

func meansDelete(s *state, r request) answer {
	s[r.key] = cell{}
	return answer{}
}

func declinedBy(refusal, err error) (answer, error) {
	return answer{declined: errors.Is(err, refusal)}, unless(refusal, err)
}

func getValue(ctx context.Context, m *kv.Map[int64], r request) (answer, error) {
	value, err := m.Get(ctx, keyName(r.key))
	return sawOne(r.key, cell{value: value}), unless(kv.ErrNotFound, err)
}

func (c *client) list(ctx context.Context, conds ...mapper.Cond) (answer, error) {
	found, err := c.accounts.Where(conds...).List(ctx)
	return seeing(found...), err
}

func (c *client) readThenPut(ctx context.Context, r request, read func(context.Context) (answer, error)) (a answer, err error) {
	err = c.db.Update(ctx, func(ctx context.Context) (err error) {
		if a, err = read(ctx); err != nil {
			return err
		}
		return c.accounts.Put(ctx, newAccount(r.key, cell{value: r.value}))
	})
	return a, err
}
