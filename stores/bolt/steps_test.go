package bolt

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/internal/boltlimits"
	"github.com/kvmap/kvmap/stores"
)

func TestAFileWithPartOfACommitRefusesALogThatLacksIt(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	read := func(path string) []byte {
		content, err := os.ReadFile(path)
		check(err)
		return content
	}
	t.Cleanup(boltlimits.Lower())
	limits.MinTable = 1 << 20 // so that the only checkpoint is the one below
	limits.MaxTable = 1 << 20
	path := filepath.Join(t.TempDir(), "store")
	s, err := Open(t.Context(), path, stores.Options{})
	check(err)
	defer s.Close()
	commit := func(n int) {
		b := &stores.Batch{}
		for i := range n {
			b.Writes = append(b.Writes, stores.Write{Space: "s", Key: fmt.Append(nil, i), Value: make([]byte, 300)})
		}
		check(s.Commit(t.Context(), b))
	}
	for range minBurst + 1 {
		commit(1)
	}
	olderLog := read(path + logSuffix)
	commit(1000)

	e := s.engine
	defer s.Pause()()
	var midway []byte
	end := marker{needsLog: true, Position: e.logged}
	check(e.file.writeTable(e.checkpointer.tables.Load().active, end, func(float64) { midway = read(path) }))

	left := filepath.Join(t.TempDir(), "left")
	check(errors.Join(os.WriteFile(left, midway, 0o600), os.WriteFile(left+logSuffix, olderLog, 0o600)))
	if _, err := Open(t.Context(), left, stores.Options{}); !errors.Is(err, stores.ErrCorrupt) {
		t.Fatalf("with the older log, Open gave %v", err)
	}
	check(os.WriteFile(left+logSuffix, read(path+logSuffix), 0o600))
	recovered, err := Open(t.Context(), left, stores.Options{})
	check(err)
	defer recovered.Close()
	if n, err := recovered.Count(t.Context(), stores.Range{Space: "s"}); n != 1000 || err != nil {
		t.Errorf("with its own log, the store has %d entries (%v)", n, err)
	}
}
