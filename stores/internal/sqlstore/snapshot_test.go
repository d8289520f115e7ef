package sqlstore

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

func TestASharedScanOfLargeValuesIsWholeAndInBoundedPages(t *testing.T) {
	const valueBytes = 1 << 20
	store := memory.New()
	b := &stores.Batch{}
	for i := range 20 {
		b.Writes = append(b.Writes, stores.Write{Space: "a", Key: []byte{byte(i)}, Value: make([]byte, valueBytes)})
	}
	if err := store.Commit(t.Context(), b); err != nil {
		t.Fatal(err)
	}
	tx, err := store.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ranges := []stores.Range{
		{Space: "a", Limit: 3}, {Space: "none"}, {Space: "a", Reverse: true}, {Space: "a", Limit: 8}, {Space: "a", Start: []byte{18}},
	}
	visits := func(s stores.Snapshot) (all []string) {
		scanned, err := s.Scan(t.Context(), ranges, func(i int, e stores.Entry) (bool, error) {
			all = append(all, fmt.Sprintf("%d %x %d", i, e.Key, len(e.Value)))
			return true, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		return append(all, fmt.Sprint(scanned))
	}
	if got, want := visits(Share(tx)), visits(tx); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	pages, err := Share(tx).(*snapshot).Pages(t.Context(), []stores.Range{{Space: "a", Limit: 100}, {Space: "a", Limit: 100}})
	if err != nil || len(pages) != 1 || len(pages[0].Entries) != pageBytes/valueBytes {
		t.Errorf("got %d pages (%v), want one that ends at pageBytes", len(pages), err)
	}
}
