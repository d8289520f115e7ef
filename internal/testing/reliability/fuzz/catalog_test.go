package fuzz

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// FuzzCatalog replaces an entity's entry with one whose checksum is right.
func FuzzCatalog(f *testing.F) {
	names := []string{"orders", "users"}
	sealer := record.NewSealer(catalog.Space)
	for i, name := range names {
		must(0, newShop(f, 0).store.Get(f.Context(), []stores.Key{{Space: catalog.Space, Bytes: catalog.Key(name)}}, func(_ int, e stores.Entry) error {
			f.Add(uint8(i), bytes.Clone(must(sealer.Open(e.Key, e.Value)).Payload))
			return nil
		}))
	}
	for _, entity := range oddEntities {
		f.Add(uint8(1), []byte(`{"format":1,"name":"users","generation":1,`+entity+`}`))
	}
	f.Fuzz(func(t *testing.T, which uint8, entry []byte) {
		ctx := t.Context()
		s := newShop(t, 2)
		key := catalog.Key(names[which%2])
		value := sealer.Append(nil, key, record.Record{Codec: record.JSON, Generation: 1, Payload: entry})
		must(0, s.store.Commit(ctx, &stores.Batch{Writes: []stores.Write{{Space: catalog.Space, Key: key, Value: value}}}))
		db := must(mapper.New(ctx, s.store))
		_, err := db.Verify(ctx)
		refused(t, err)
		_, err = export(t, (*engine.DB)(db).Core())
		refused(t, err)
		if users, err := mapper.Register[user, int64](ctx, db); !refused(t, err) {
			refused(t, users.Put(ctx, &user{Email: "new", Friend: 1}))
			refused(t, users.Delete(ctx, 1))
		}
		_, err = mapper.Register[order, orderKey](ctx, db)
		refused(t, err)
	})
}

// oddEntities are members of an entry that random changes would take long to reach.
var oddEntities = func() (all []string) {
	entity := func(field, rest string) {
		all = append(all, `"type":{"kind":"struct","fields":[{"name":"ID","kind":"int64"},{"name":"X",`+field+`}]},"codecs":["msgpack"]`+rest)
	}
	doubling := `"kind":"struct","fields":[{"name":"n","kind":"int8"}]`
	for same := 42; same > 2; same-- {
		doubling = fmt.Sprintf(`"kind":"struct","fields":[{"name":"a",%s},{"name":"b","kind":"struct","same":%d}]`, doubling, same)
	}
	for _, field := range []string{
		`"kind":"bool"`, `"kind":"any"`, `"kind":"opaque"`, `"kind":"struct"`, doubling, `"kind":"bytes","len":2000000000`,
		`"kind":"list","len":2000000000,"elem":{"kind":"int8"}`, `"kind":"pointer","elem":{"kind":"struct","same":1}`,
		`"kind":"map","key":{"kind":"any"},"elem":{"kind":"time"}`, `"kind":"text","zero":"3Q=="`,
	} {
		for _, rest := range []string{
			``, `,"key":"X"`, `,"key":"X","auto":true`, `,"key":"ID"`, `,"key":"ID","version":"X"`, `,"key":"ID","expires":"X"`,
			`,"key":"ID","indexes":[{"id":1,"fields":["X"],"optional":["X"]},{"id":2,"fields":[]}],"lastIndex":2`,
			`,"key":"ID","refs":[{"field":"X","entity":"users","ondelete":"cascade"}],"referrers":["users"]`,
		} {
			entity(field, rest)
		}
	}
	return all
}()
