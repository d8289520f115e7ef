package memtable_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt/internal/memtable"
)

// model has the stored value of each key in one space, which is empty for a delete.
type model map[string]string

// randomKey gives keys that share their first bytes, or differ only in trailing zeros.
func randomKey(random *rand.Rand) []byte {
	key := fmt.Appendf(nil, "%0*d", 1+random.IntN(3)*5, random.IntN(200))
	return append(key, make([]byte, random.IntN(3))...)
}

// randomBatch is unsorted, and may have a key twice.
func (m model) randomBatch(random *rand.Rand) []byte {
	var writes []*stores.Write
	for range 1 + random.IntN(30) {
		w := &stores.Write{Space: []string{"a", "s", "s", "z"}[random.IntN(4)], Key: randomKey(random), Delete: random.IntN(4) == 0}
		stored := ""
		if !w.Delete {
			w.Value = fmt.Append(nil, random.Int())
			stored = "\x00" + string(w.Value)
		}
		if w.Space == "s" {
			m[string(w.Key)] = stored
		}
		writes = append(writes, w)
	}
	return memtable.Encode(writes)
}

func (m model) checkRange(t *testing.T, start, end []byte, reverse bool, tables ...*memtable.Table) {
	t.Helper()
	var want, got []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if stores.Within([]byte(key), start, end) {
			want = append(want, key+"="+m[key])
		}
	}
	if reverse {
		slices.Reverse(want)
	}
	var it memtable.Iterator
	for it.Seek("s", start, end, reverse, tables...); it.Key != nil; it.Next() {
		got = append(got, fmt.Sprintf("%s=%s", it.Key, it.Stored))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("from %q to %q: got %q, want %q", start, end, got, want)
	}
}

func TestATableHasTheLatestWritesAndNeverChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var table, early *memtable.Table
	var earlyModel model
	m := model{}
	for step := range 300 {
		table.With(model{}.randomBatch(random)) // a commit that failed
		table = table.With(m.randomBatch(random))
		m.checkRange(t, randomKey(random), randomKey(random), step%2 == 0, table)
		key := randomKey(random)
		want, wantFound := m[string(key)]
		if got, found := table.Find("s", key); string(got) != want || found != wantFound {
			t.Fatalf("%q is %q, %v; want %q, %v", key, got, found, want, wantFound)
		}
		if step == 100 {
			early = table
			earlyModel = maps.Clone(m)
		}
	}
	earlyModel.checkRange(t, nil, nil, false, early)
	if got := table.Spaces(); !slices.Equal(got, []string{"a", "s", "z"}) {
		t.Errorf("the spaces are %q", got)
	}
}

func TestANewerTableHidesAnOlder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	m := model{}
	var older, newer *memtable.Table
	for range 100 {
		older = older.With(m.randomBatch(random))
	}
	// As the log has them: several batches in one.
	newer = newer.With(slices.Concat(m.randomBatch(random), m.randomBatch(random), m.randomBatch(random)))
	m.checkRange(t, nil, nil, false, newer, older)
	m.checkRange(t, nil, nil, true, nil, newer, older)
}
