package damage

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/upkeep"
	"github.com/kvmap/kvmap/stores"
)

func TestAStoreThatIsBeingWrittenIsNotTakenForDamaged(t *testing.T) {
	for _, scheme := range []string{"bolt:", "sqlite:"} {
		t.Run(scheme, func(t *testing.T) {
			dir := t.TempDir()
			url := scheme + filepath.Join(dir, "data")
			fill(t, url)
			store, err := stores.Open(t.Context(), url, stores.Options{})
			must(t, err)
			defer store.Close()

			written := make(chan error, 1)
			go func() { written <- churn(t, store) }()
			for round := 0; len(written) == 0; round++ {
				if err := upkeep.Backup(t.Context(), store, url, filepath.Join(t.TempDir(), "backup")); err != nil {
					t.Errorf("round %d: %v", round, err)
				}
			}
			must(t, <-written)
		})
	}
}

// churn writes enough for bolt to reuse pages, and SQLite its WAL.
func churn(t *testing.T, store stores.Store) error {
	for n := range 150 {
		w := stores.Write{Space: "scratch", Key: fmt.Append(nil, n%7), Value: make([]byte, n*1000)}
		if err := store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{w}}); err != nil {
			return err
		}
	}
	return nil
}
