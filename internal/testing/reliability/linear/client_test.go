package linear

import (
	"context"
	"errors"
	"testing"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

type account struct {
	_     struct{} `kv:"entity=accounts"`
	ID    string   `kv:"key"`
	Value int64
	Badge *int
}

func keyName(key int) string { return string(rune('a' + key)) }

func newAccount(key int, c cell) *account {
	a := &account{ID: keyName(key), Value: c.value}
	if c.badge != 0 {
		a.Badge = &c.badge
	}
	return a
}

// seeing returns the answer of a call that has read some accounts.
func seeing(found ...*account) (a answer) {
	for _, one := range found {
		if one == nil {
			continue
		}
		c := &a.saw[one.ID[0]-'a']
		c.value = one.Value
		if one.Badge != nil {
			c.badge = *one.Badge
		}
	}
	return a
}

// client is a DB as a program uses it.
type client struct {
	db       *mapper.DB
	atomic   bool
	accounts *mapper.Collection[account, string]
	values   *kv.Map[int64]
	counters *kv.Counters
}

// connect returns a client, which the caller closes.
func connect(t *testing.T, store stores.Store, opts ...mapper.Option) *client {
	t.Helper()
	db, err := mapper.New(t.Context(), store, opts...)
	must(t, err)
	c := &client{db: db, atomic: store.Capabilities().Atomic}
	err = c.register(t.Context())
	if errors.Is(err, mapper.ErrUnknownOutcome) { // a busy etcd may hold an election at any time
		err = c.register(t.Context())
	}
	must(t, err)
	return c
}

func (c *client) register(ctx context.Context) (err error) {
	var tags []mapper.RegisterOption
	if c.atomic {
		tags = append(tags, mapper.Tag("Badge", "unique"))
	}
	if c.accounts, err = mapper.Register[account, string](ctx, c.db, tags...); err != nil {
		return err
	}
	if c.values, err = kv.Open[int64](ctx, c.db, "values"); err != nil {
		return err
	}
	c.counters, err = kv.OpenCounters(ctx, c.db, "counters")
	return err
}

// find returns an account, or nil.
func (c *client) find(ctx context.Context, key int) (*account, error) {
	found, err := c.accounts.Get(ctx, keyName(key))
	return found, unless(mapper.ErrNotFound, err)
}

func unless(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
