package bolt_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
	"github.com/kvmap/kvmap/stores/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *bolt.Store {
	t.Helper()
	s, err := bolt.Open(t.Context(), path, stores.Options{})
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func tempPath(t *testing.T) string { return filepath.Join(t.TempDir(), "test.db") }

func fileWith(t *testing.T, content []byte) string {
	path := tempPath(t)
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func contentOf(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// entries returns a batch of n entries of 200 bytes in the space "s".
func entries(first, n int) *stores.Batch {
	b := &stores.Batch{}
	for i := first; i < first+n; i++ {
		b.Writes = append(b.Writes, stores.Write{Space: "s", Key: fmt.Appendf(nil, "%08d", i), Value: make([]byte, 192)})
	}
	return b
}

func wantCount(t *testing.T, s stores.Store, want int) {
	t.Helper()
	if n, err := s.Count(t.Context(), stores.Range{Space: "s"}); n != want || err != nil {
		t.Errorf("the store has %d entries (%v), want %d", n, err, want)
	}
}

func withBBolt(t *testing.T, path string, fn func(*bbolt.Tx) error) {
	db, err := bbolt.Open(path, 0o600, nil)
	must(t, err)
	must(t, errors.Join(db.Update(fn), db.Close()))
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store { return open(t, tempPath(t)) })
}

func TestAnEmptyFileIsANewStore(t *testing.T) {
	s := open(t, fileWith(t, nil))
	must(t, s.Commit(t.Context(), entries(0, 1)))
	wantCount(t, s, 1)
}

func TestOpenRefusesAndSparesOtherFiles(t *testing.T) {
	foreign := tempPath(t)
	newer := tempPath(t)
	withBBolt(t, foreign, func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucket([]byte("users"))
		return err
	})
	withSequence := tempPath(t)
	withBBolt(t, withSequence, func(tx *bbolt.Tx) error {
		b, err := tx.CreateBucket([]byte("users"))
		must(t, err)
		_, err = b.CreateBucket([]byte("nested"))
		return errors.Join(err, b.SetSequence(7))
	})
	must(t, open(t, newer).Close())
	withBBolt(t, newer, func(tx *bbolt.Tx) error { return tx.Bucket([]byte("\x00kvmap")).SetSequence(3) })

	for path, want := range map[string]error{
		foreign:                      stores.ErrInvalid,
		withSequence:                 stores.ErrInvalid,
		newer:                        stores.ErrUnsupported,
		fileWith(t, []byte("notes")): stores.ErrCorrupt,
		fileWith(t, bytes.Repeat([]byte("notes\n"), 50_000)): stores.ErrCorrupt,
	} {
		before := contentOf(t, path)
		if _, err := bolt.Open(t.Context(), path, stores.Options{}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		if !bytes.Equal(before, contentOf(t, path)) {
			t.Errorf("the file refused with %v was changed", want)
		}
	}
	if _, err := bolt.Open(t.Context(), t.TempDir(), stores.Options{}); !errors.Is(err, stores.ErrInvalid) {
		t.Errorf("a directory gave %v", err)
	}
}

func TestTheFileGrowsBesideReadersWhoSeeEachCommit(t *testing.T) {
	bolt.UseSmallMap(t)
	s := open(t, tempPath(t))
	var committed atomic.Int64
	var done atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer done.Store(true)
	for range 3 {
		readers.Go(func() {
			for !done.Load() {
				least := int(committed.Load())
				if n, err := s.Count(t.Context(), stores.Range{Space: "s"}); err != nil || n < least || n%500 != 0 {
					t.Errorf("counted %d (%v) after %d were committed", n, err, least)
					return
				}
			}
		})
	}
	for range 12 {
		must(t, s.Commit(t.Context(), entries(int(committed.Load()), 500)))
		committed.Add(500)
	}
}

func TestIdleReadersDoNotKeepPagesFromReuse(t *testing.T) {
	path := tempPath(t)
	s := open(t, path)
	for range 100 {
		must(t, s.Commit(t.Context(), entries(0, 500)))
		wantCount(t, s, 500)
	}
	if size := len(contentOf(t, path)); size > 4<<20 {
		t.Errorf("100 kB rewritten 100 times takes %d bytes", size)
	}
}

func TestRenewedAndDeletedEntriesLeaveTheExpiryIndex(t *testing.T) {
	path := tempPath(t)
	s := open(t, path)
	b := entries(0, 2)
	for i := range int64(5) {
		b.Writes[0].Expires = 1<<50 + i
		b.Writes[1].Expires = 1 << 50
		b.Writes[1].Delete = i == 4
		must(t, s.Commit(t.Context(), b))
	}
	must(t, s.Close())
	withBBolt(t, path, func(tx *bbolt.Tx) error {
		if n := tx.Bucket([]byte(" s")).Stats().KeyN; n != 1 {
			t.Errorf("the index lists %d entries, want 1", n)
		}
		return nil
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestABackupIsOfOneMoment(t *testing.T) {
	s := open(t, tempPath(t))
	for n := 100; n <= 200; n += 100 { // from each of the two meta pages
		must(t, s.Commit(t.Context(), entries(0, n)))
		var backup bytes.Buffer
		must(t, s.Backup(t.Context(), writerFunc(func(p []byte) (int, error) {
			dropped := make(chan error)
			go func() { dropped <- s.DropSpace(t.Context(), "s") }()
			must(t, <-dropped)
			return backup.Write(p)
		})))
		wantCount(t, open(t, fileWith(t, backup.Bytes())), n)
		must(t, s.Commit(t.Context(), entries(0, 1)))
	}
}

func TestCompactMakesASmallerFileAndOverwritesNone(t *testing.T) {
	src := tempPath(t)
	dst := tempPath(t)
	s := open(t, src)
	must(t, errors.Join(s.Commit(t.Context(), entries(0, 10_000)), s.DropSpace(t.Context(), "s"), s.Commit(t.Context(), entries(0, 10)), s.Close()))
	must(t, bolt.Compact(src, dst))
	if err := bolt.Compact(src, dst); !errors.Is(err, os.ErrExist) {
		t.Errorf("compacting onto a file gave %v", err)
	}
	if before, after := len(contentOf(t, src)), len(contentOf(t, dst)); after > before/4 {
		t.Errorf("%d bytes became %d", before, after)
	}
	wantCount(t, open(t, dst), 10)
}
