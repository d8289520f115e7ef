package faults

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

func TestRekey(t *testing.T) { rekeying.run(t) }

// Every program of the sweep has both keys, and writes with currentKey.
var (
	currentKey = bytes.Repeat([]byte{1}, 32)
	formerKey  = bytes.Repeat([]byte{2}, 32)
)

type secret struct {
	_       struct{} `kv:"entity=secrets,encrypt"`
	ID      int64    `kv:"key,auto"`
	Text    string
	Version int `kv:"version"`
}

type vault struct {
	db      *mapper.DB
	secrets *mapper.Collection[secret, int64]
}

func startVault(ctx context.Context, db *mapper.DB, _ bool) (*vault, error) {
	secrets, err := mapper.Register[secret, int64](ctx, db)
	return &vault{db: db, secrets: secrets}, err
}

func (v *vault) populate(ctx context.Context) error {
	return v.secrets.Insert(ctx, &secret{Text: "a"}, &secret{Text: "b"}, &secret{Text: "c"})
}

func (v *vault) read(ctx context.Context) (state, error) {
	all, err := v.secrets.Where().List(ctx)
	s := state{}
	for _, one := range all {
		s["secrets "+one.Text] = row{text: fmt.Sprint("version ", one.Version)}
	}
	return s, err
}

var rekeying = suite[*vault]{startVault, []operation[*vault]{
	{name: "Rekey", promise: resumable, prepare: func(w *fixture[*vault]) func(context.Context) (any, error) {
		sound := func() *faultyStore { return &faultyStore{Store: w.store.Store, caps: w.store.caps} }
		earlier, _ := w.open(sound(), mapper.EncryptionKeys(formerKey, currentKey))
		w.must(earlier.Rekey(w.t.Context()))
		return func(ctx context.Context) (any, error) {
			if err := w.db.Rekey(ctx); err != nil {
				return nil, err
			}
			_, later := w.open(sound(), mapper.EncryptionKeys(currentKey))
			s, err := later.read(w.t.Context())
			return len(s), err
		}
	}},
}}
